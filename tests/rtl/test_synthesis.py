"""Yosys must infer the memories and multipliers, within each named core's budget."""

import json

from pyexport.core.config import parse_core
from pyexport.targets.design import TOP, Design, read_rtl
from pyexport.tools.programs import YOSYS, require


def cells(core, synthesis, folder):
    design = Design(parse_core(core), read_rtl(None))
    for name, content in design.sources.items():
        (folder / name).write_bytes(content)
    settings = " ".join(f"-set {name} {value}" for name, value in design.parameters.items())
    script = [
        f"read_verilog {' '.join(design.sources)}",
        f"chparam {settings} {TOP}",
        f"hierarchy -check -top {TOP}",
        "proc",
        "check -assert",
        "select -assert-none t:$*latch*",
        f"{synthesis} -top {TOP}",
        "tee -o cells.json stat -json",
    ]
    require(YOSYS).run(["-q", "-p", "; ".join(script)], folder)
    return json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"]


def test_default_fits_the_block_ram_of_an_ecp5(tmp_path):
    found = cells("default", "synth_ecp5 -run :map_ffram", tmp_path)
    weight_bits, block_bits = 13312 * 32 * 8, 18 * 1024
    assert weight_bits / block_bits < found["DP16KD"] <= 204
    assert 32 <= found["MULT18X18D"] <= 40
    assert not {"$mem", "$mem_v2", "$mul"} & set(found)


def test_tiny_fits_the_ram_and_dsps_of_a_up5k(tmp_path):
    found = cells("tiny", "synth_ice40 -dsp -run :map_ffram", tmp_path)
    assert 12 < found["SB_RAM40_4K"] <= 30
    assert 3 <= found["SB_MAC16"] <= 8
    assert not {"$mem", "$mem_v2", "$mul"} & set(found)


def test_narrow_weights_take_less_memory(tmp_path):
    assert cells("default,weight_w=4", "synth_ecp5 -run :map_ffram", tmp_path)["DP16KD"] < 120
