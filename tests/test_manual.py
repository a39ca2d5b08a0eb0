"""The commands and code in the manual run as they are written."""

import re
import shlex

import numpy as np
import pytest
from cocotb.types import LogicArray
from support import ROOT

import pyexport
from pyexport import cli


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


PAGES = [path.relative_to(ROOT) for path in (ROOT / "README.md", ROOT / "examples/README.md", *ROOT.glob("docs/*.md"))]


def test_every_command_in_the_manual_and_the_help_has_flags_that_exist():
    scripts = [block for page in PAGES for block in blocks(page, "sh")]
    scripts += [command.help.partition("Example: ")[2] for command in cli.commands.commands.values()]
    lines = [line for script in scripts for line in script.splitlines() if line.startswith("pyexport ")]
    assert len(lines) > 30
    for line in lines:
        _, name, *arguments = shlex.split(line.replace("$K", "1"), comments=True)
        cli.commands.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", sorted(PAGES), ids=str)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/python.md", "python")[0])
    assert 'failures="0"' in (tmp_path / "results.xml").read_text()
