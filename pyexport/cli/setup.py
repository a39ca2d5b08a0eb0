"""The command that checks and installs tools."""

import click

import pyexport
from pyexport.cli.output import console
from pyexport.reports.text import show_table
from pyexport.simulators.catalogue import TOOLS
from pyexport.simulators.icarus import ICARUS
from pyexport.support.cache import cache_root


@click.command()
@click.argument("tools", nargs=-1, metavar="[TOOL]...")
@click.option("--install", is_flag=True, help="Install what is missing from conda-forge, with no root.")
@click.option("--quiet", is_flag=True, help="Say nothing unless a tool is missing.")
def doctor(tools: tuple[str, ...], install: bool, quiet: bool) -> int:
    """Show which tools were found, or install them.

    Exits with 3 if a named tool is missing, or with none named, if Icarus is. --install with no tool
    named installs both simulators.

    Example: pyexport doctor --install icarus
    """
    found = pyexport.doctor(tools)
    for name in (tools or ("icarus", "verilator")) if install else ():
        if not found[name]:
            if not TOOLS[name].by_hand:
                console(stderr=True).print(f"Installing {name} from conda-forge into {cache_root()} ...")
            pyexport.doctor([name], install=True)
            found = pyexport.doctor(tools)  # one package can serve two names
    complete = all(found[name] for name in tools or (ICARUS.name,))
    if not (quiet and complete):
        show_table(
            console(),
            ("Tool", "Version", "For", "Where"),
            (
                (name, each.version, TOOLS[name].purpose, each.program)
                if each
                else (name, "missing", TOOLS[name].purpose, f"run: {TOOLS[name].remedy}")
                for name, each in found.items()
            ),
        )
    return 0 if complete else pyexport.ToolError.exit_code
