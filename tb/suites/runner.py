"""Builds the core for cocotb and runs suites on it, each run in its own process and folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from pyexport.core.config import CoreConfig, parse_core
from pyexport.core.design import TOP, Design
from pyexport.simulators.catalogue import SIMULATORS
from pyexport.simulators.cocotb_launch import with_tests
from pyexport.simulators.interface import Build, Launch
from pyexport.simulators.process import run_to_end, tail
from pyexport.support.errors import ToolError

SUITES = ("bus", "faults", "corners", "shapes", "resets")
# Small enough to fill in a test. Its memories are not powers of two, and rows and biases take two words.
SMALL_CORE = parse_core(
    "default,lanes=3,weight_w=12,acc_w=36,max_layers=128,max_width=128,max_neurons=200,weight_depth=4200,tables=3"
)


@dataclass(frozen=True)
class Case:
    name: str
    nanoseconds: float
    failure: str | None


@dataclass(frozen=True)
class Built:
    core: CoreConfig
    launch: Launch
    top: str = TOP

    def run(
        self, suites: Sequence[str], folder: Path, settings: Mapping[str, str] = {}, arguments: Sequence[str] = ()
    ) -> list[Case]:
        """``settings`` join the environment. Raises unless at least one test ran to its end."""
        results = folder / "results.xml"
        results.unlink(missing_ok=True)
        modules = (f"pyexport.tb.suites.{each}" for each in suites)
        launch = with_tests(self.launch.extended(*arguments), self.top, *modules)
        environment = {**launch.environment, "PYEXPORT_CORE": self.core.name, "COCOTB_RESULTS_FILE": str(results)}
        environment |= {"COCOTB_RANDOM_SEED": os.environ.get("SEED") or "1", **settings}
        _, log = run_to_end(launch.command, environment, folder)
        (folder / "simulator.log").write_text(log)
        if not (cases := _cases(results) if results.exists() else []):
            raise ToolError(f"no cocotb test ran. The simulator's log ends:\n{tail(log)}")
        return cases


def _cases(results: Path) -> list[Case]:
    cases = []
    for case in ElementTree.parse(results).iter("testcase"):
        properties = {each.get("name"): each.get("value", "") for each in case.iter("property")}
        problems = [each for each in case if each.tag in ("failure", "error", "skipped")]
        failure = f"{problems[0].get('message')}\n{problems[0].text or ''}" if problems else None
        cases.append(
            Case(f"{case.get('classname')}.{case.get('name')}", float(properties["sim_time_duration"]), failure)
        )
    return cases


def build(
    simulator: str, design: Design, flags: Sequence[str] = (), top: str = TOP, parameters: Mapping[str, int] = {}
) -> Built:
    """``top`` may be a wrapper, with ``parameters`` of its own."""
    asked = Build(design.hdl, top, {**design.parameters, **parameters}, cocotb=True, flags=flags)
    return Built(design.core, SIMULATORS[simulator].build(asked), top)
