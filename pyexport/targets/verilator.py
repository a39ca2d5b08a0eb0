"""The core in Verilator, under the native harness."""

from collections.abc import Sequence
from pathlib import Path

from pyexport.errors import ToolError
from pyexport.targets.design import TOP, Design, packaged
from pyexport.targets.simulation import Launch
from pyexport.tools.programs import VERILATOR, Installation, require, usable_cores

BUILD = ["--cc", "--exe", "-O3", "-Mdir", "obj", "-o", "harness", "--x-assign", "unique", "--x-initial", "unique"]
# Lint is a separate job: a user's RTL should run despite its warnings.
LENIENT = ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--no-timing", "--timescale", "1ns/1ps"]
# The core's own logic is where the time goes. Verilator's library and start-up code can build quickly.
_MAKE_FLAGS = ["OPT_FAST=-O3", "OPT_SLOW=-O0", "OPT_GLOBAL=-O1"]


def _newer_flags(verilator: Installation, folder: Path) -> list[str]:
    """Recent versions compare every input on every evaluation, which costs this core a fifth of its speed."""
    flags = ["-fno-ico-change-detect"]
    try:
        verilator.run([*flags, "--getenv", "VERILATOR_ROOT"], folder)
    except ToolError:
        return []
    return flags


def make(verilator: Installation, top: str, folder: Path) -> None:
    verilator.run(["-C", "obj", "-f", f"V{top}.mk", f"-j{usable_cores()}", *_MAKE_FLAGS], folder, "make")


def launch(verilator: Installation, build: Path, seed: int) -> Launch:
    """``seed`` sets the power-up value of every register and memory."""
    # Verilator takes seeds from 1 to 2**31 - 1, and picks its own for 0.
    randomised = ["+verilator+rand+reset+2", f"+verilator+seed+{seed % 0x7FFFFFFE + 1}"]
    return Launch(f"Verilator {verilator.version}", [str(build / "obj/harness"), *randomised], verilator.environment)


def prepare(
    design: Design, seed: int, waves: bool, more_flags: Sequence[str] = (), tool: Installation | None = None
) -> Launch:
    """Only a ``waves`` build can dump."""
    verilator = tool or require(VERILATOR)
    flags = [*BUILD, *LENIENT, "--top-module", TOP, "-Irtl", *(["--trace"] if waves else []), *more_flags]
    flags += [f"-G{name}={value}" for name, value in design.parameters.items()]
    flags += design.compiled

    def compile_in(folder: Path) -> None:
        verilator.run([*flags, *_newer_flags(verilator, folder), str(folder / "tb/harness.cpp")], folder)
        make(verilator, TOP, folder)

    build = design.build(verilator, packaged("tb", ".cpp", ".h"), flags + _MAKE_FLAGS, compile_in)
    return launch(verilator, build, seed)
