"""Installs a missing tool from conda-forge into the cache, with no root and no conda."""

import subprocess
import sys
from pathlib import Path

from pyexport.errors import ToolError
from pyexport.tools.cache import cache_root, cached_folder
from pyexport.tools.programs import Installation, Tool, find, prefix_name, require, tail

# conda-forge's Verilator brings make and its own C++ compiler.
_PACKAGES = {"iverilog": "iverilog>=12", "verilator": "verilator>=5.036", "yosys": "yosys>=0.40"}


def install(tool: Tool) -> Installation:
    """The tool as it is found, after installing it if it wasn't."""
    if found := find(tool):
        return found

    def fill(prefix: Path) -> None:
        # In its own process, so that Ctrl-C stops rattler's download threads at once.
        command = [sys.executable, "-m", __name__, _PACKAGES[tool.program], str(prefix)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise ToolError(
                f"couldn't install {tool.program} from conda-forge: {tail(done.stderr, 1)}. "
                f"Check the network, or put {tool.program} {tool.oldest} or later on PATH."
            )

    cached_folder(prefix_name(tool), fill)
    return require(tool)


async def _fetch(package: str, prefix: Path) -> None:
    import rattler

    downloads = cache_root() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    import asyncio

    asyncio.run(_fetch(sys.argv[1], Path(sys.argv[2])))
