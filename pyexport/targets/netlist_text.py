"""Runs Yosys on the core, and makes its output stand in for the RTL."""

import re
from collections.abc import Mapping

from pyexport.core.config import CoreConfig
from pyexport.targets.design import TOP, Design


def reading(design: Design, top: str = TOP, more_parameters: Mapping[str, int] = {}) -> list[str]:
    """The Yosys commands that read a design in its build folder."""
    settings = " ".join(f"-set {name} {value}" for name, value in {**design.parameters, **more_parameters}.items())
    return [f"read_verilog -defer -Irtl {' '.join(design.compiled)}", f"chparam {settings} {top}"]


def with_parameters(netlist: str, core: CoreConfig) -> str:
    """A netlist has its parameters built in, but a bench still sets them. The driver reads the real ones back."""
    declared = "".join(f"  parameter {name} = 0;\n" for name in (*core.parameters, "PRELOAD"))
    return "`timescale 1ns / 1ps\n" + re.sub(
        rf"(module {TOP}\(.*?\);\n)", rf"\1{declared}", netlist, count=1, flags=re.S
    )
