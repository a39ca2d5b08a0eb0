"""Where the core runs. A target builds and starts it; it never sees a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

from pyexport.errors import InputError
from pyexport.targets import icarus, verilator
from pyexport.targets.design import Design
from pyexport.targets.simulation import Launch


@dataclass(frozen=True)
class Target:
    prepare: Callable[[Design, int, bool], Launch]  # takes a design, a seed and whether to record waves
    batch: int  # samples in one unit of work


TARGETS = {"icarus": Target(icarus.prepare, batch=25), "verilator": Target(verilator.prepare, batch=250)}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"there is no target named {name!r}. Choose from {', '.join(TARGETS)}.")
    return TARGETS[name]
