"""A cocotb bench of the designer's own, with pyexport as its reference model and scoreboard."""

import sys
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge
from cocotb_tools.runner import get_results, get_runner

import pyexport

HERE = Path(__file__).resolve().parent


@cocotb.test(timeout_time=1_000_000)
async def outputs_are_exact(dut):
    board = pyexport.Scoreboard(HERE.parent / "bundle", HERE.parent / "test.csv", samples=20)
    Clock(dut.clk, 2).start()
    dut.rst.value = 1
    await RisingEdge(dut.clk)
    await RisingEdge(dut.clk)
    dut.rst.value = 0

    for inputs in board.inputs:
        dut.x.value = int.from_bytes(inputs.astype("<i2").tobytes(), "little")
        dut.start.value = 1
        await RisingEdge(dut.clk)
        dut.start.value = 0
        await FallingEdge(dut.done)
        board.observe(dut.y.value[low + 15 : low] for low in range(0, len(dut.y), 16))
    pyexport.assert_passed(board.result())


if __name__ == "__main__":
    runner = get_runner("icarus")
    sizes = {"INPUTS": 16, "HIDDEN": 12, "OUTPUTS": 4}
    runner.build(sources=[HERE / "mlp.v"], hdl_toplevel="mlp", parameters=sizes, always=True)
    # The design reads its memory files from the folder that it runs in.
    pyexport.emit(HERE.parent / "bundle", "memories", layout="neuron-major")
    for memory in Path("memories").glob("layer*.mem"):
        Path("sim_build", memory.name).write_bytes(memory.read_bytes())
    tests, failures = get_results(runner.test(Path(__file__).stem, "mlp"))
    sys.exit(failures > 0 or tests == 0)
