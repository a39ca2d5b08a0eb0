"""The command that describes a design."""

import shlex

import click

import pyexport
from pyexport.cli.output import console
from pyexport.reports.text import show_line


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--top", metavar="NAME", help="The module or entity.  [default: the one that only testbenches use]")
@click.option("-o", "--output", default="dut.toml", metavar="FILE", show_default=True, help="The file to write.")
@click.option("--force", is_flag=True, help="Replace the output if it exists.")
def init(files: tuple[str, ...], top: str | None, output: str, force: bool) -> None:
    """Write a dut.toml from your design's ports.

    Takes Verilog, SystemVerilog or VHDL files, or folders of them. What it can't tell it leaves as "?",
    and verify won't run until you have answered.

    Example: pyexport init rtl/*.v
    """
    draft, out = pyexport.init(files, output, top=top, force=force), console()
    show_line(out, "Wrote", output, style="bold")
    for key in ("top", "interface", "clock", "reset"):
        if value := draft.found.get(key):
            level = draft.found.get("reset_active") if key == "reset" else None
            show_line(out, key.capitalize(), f"{value}, active {level}" if level else str(value))
    if draft.warning:
        show_line(out, "Warning", draft.warning)
    if draft.questions:
        show_line(out, "Next", f'answer the "?" at {", ".join(draft.questions)}. The comments say how.')
    else:
        show_line(out, "Next", f"pyexport verify BUNDLE --dut {shlex.quote(output)}")
