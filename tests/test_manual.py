"""The commands and code in the manual run as they are written."""

import re

import numpy as np
import pytest
from cocotb.types import LogicArray
from support import ROOT

import pyexport


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_guide_goes_from_a_model_and_verilog_to_a_verdict(shell):
    export, dump, bench, bug, plugin, cocotb = blocks("docs/your-rtl.md", "sh")
    assert shell(export)[0] == 0
    for script, said in ((dump, "800 outputs are exact"), (bench, "PASSED"), (plugin, "2 passed"), (cocotb, "PASS=1")):
        code, output = shell(script)
        assert (code, said in output) == (0, True), output

    code, output = shell(bug)
    assert code == 1
    for line in blocks("docs/your-rtl.md", "text")[0].splitlines():
        assert line in output
    for script in (plugin, cocotb):
        code, output = shell(script)
        assert (code, "every layer truncates" in output) == (1, True), output


def test_a_scoreboard_that_saw_nothing_fails(example_bundles):
    board = pyexport.Scoreboard(example_bundles / "sequential", samples=3)
    with pytest.raises(AssertionError, match="0 outputs came where 12 were due"):
        pyexport.assert_passed(board.result())
    first, *rest = board.expected().ravel().tolist()
    board.observe(LogicArray.from_signed(first, 16))
    board.observe(np.array(rest)[None])
    assert board.result().passed
    board.observe([0], layer=0)
    assert not board.result().passed
