"""``synth``: what a core costs on an FPGA, how fast it runs there, and its bitstream."""

import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from pyexport import files
from pyexport.board import DEFAULT_BAUD
from pyexport.bundle import Bundle, Layer, as_bundle
from pyexport.core import timing
from pyexport.core.config import CoreConfig, parse_core
from pyexport.core.fit import check_fit, fits, resolve_core, smallest_core
from pyexport.data import Data
from pyexport.errors import InputError
from pyexport.files import PathLike
from pyexport.prediction import predict
from pyexport.synthesis.devices import Area, Device, find_device
from pyexport.synthesis.flow import Announce, map_to_cells, place_and_route
from pyexport.targets.design import Design, read_rtl
from pyexport.tools.synthesis_programs import find_program

_TIMED_SAMPLES = 10_000


@dataclass(frozen=True)
class Synthesis:
    """The area is Yosys's, and the highest clock nextpnr's. What was not measured is None."""

    device: str
    core: str
    board: str | None  # whose top, with the bridge, was synthesised; None for the core alone
    tools: tuple[str, ...]
    area: Area
    capacity: Area
    cycles_per_sample: float | None  # on the data, or with no input skipped
    highest_hz: float | None = None
    clock_hz: int | None = None  # what the bitstream runs at
    bitstream: str | None = None

    @property
    def fits(self) -> bool:
        return all(used <= held for used, held in zip(astuple(self.area), astuple(self.capacity), strict=True))

    @property
    def passed(self) -> bool:
        """It fits, and if it was routed, it is fast enough for its board's clock."""
        return self.fits and (self.highest_hz or 0) >= (self.clock_hz or 0)

    @property
    def samples_per_second(self) -> float | None:
        """At the highest clock, with the core fed at full rate."""
        return self.highest_hz / self.cycles_per_sample if self.highest_hz and self.cycles_per_sample else None


def _core_for(layers: Sequence[Layer], device: Device) -> CoreConfig:
    usual = parse_core(device.usual_core)
    if not layers or fits(layers, usual):
        return usual
    return smallest_core(layers, usual.lanes)


def _cycles(bundle: Bundle, core: CoreConfig, data: Data | None) -> float:
    if data is None:
        return timing.dense_cycles(bundle.layers, core)
    return timing.sustained_cycles(bundle.layers, core, predict(bundle, data, samples=_TIMED_SAMPLES).inputs)


def synth(
    bundle: Bundle | PathLike | None = None,
    output: PathLike | None = None,
    *,
    device: str,
    data: Data | None = None,
    core: CoreConfig | str | None = None,
    rtl: PathLike | None = None,
    baud: int = DEFAULT_BAUD,
    route: bool = True,
    seed: int = 1,
    announce: Announce = lambda step: None,
) -> Synthesis:
    """Synthesise a core, and where the device has a board, place and route it.

    The arguments are the flags of ``pyexport synth``. ``output`` gets the bitstream, only if it meets timing.
    A ``bundle`` chooses the core and gives the samples a second; it is loaded later, over the serial port.
    """
    chip, model = find_device(device), None if bundle is None else as_bundle(bundle)
    layers, board = model.layers if model else (), chip.family.board
    if data is not None and model is None:
        raise InputError("--data needs a bundle to run on. Give one.")
    if output is not None and not (board and route):
        raise InputError("a bitstream needs place and route, for ECP5 or iCE40. Leave out -o.")
    if board and not board.takes(baud):
        raise InputError(f"the {board.name}'s {board.clock_hz:,} Hz clock can't make {baud:,} baud. Try 115200.")
    config = _core_for(layers, chip) if core is None else resolve_core(core, layers)
    if model:
        check_fit(layers, config)
    chip.require_room(config)
    cycles = _cycles(model, config, data) if model else None

    if board and route:
        # A missing router should not show only after Yosys has run.
        for program in ("yosys", chip.family.router, chip.family.packer):
            find_program(program)
    mapped = map_to_cells(Design(config, read_rtl(rtl)), chip, baud, announce)
    name = board.name if board else None
    result = Synthesis(chip.name, config.name, name, (mapped.tool,), mapped.area, chip.capacity, cycles)
    if not (board and route and result.fits):
        return result
    routed = place_and_route(mapped, chip, board.pins, seed, announce)
    result = replace(result, tools=(mapped.tool, routed.tool), highest_hz=routed.highest_hz, clock_hz=board.clock_hz)
    if result.passed and output is not None:
        with files.atomic_file(output) as stream:
            stream.write(routed.bitstream.read_bytes())
    return replace(result, bitstream=os.fspath(output or routed.bitstream)) if result.passed else result
