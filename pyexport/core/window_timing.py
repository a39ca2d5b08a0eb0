"""The timing of a core with a tensor memory. It skips nothing, so the shapes alone decide it."""

from functools import lru_cache

from pyexport.core import windows
from pyexport.core.config import CoreConfig
from pyexport.model.layer import Layer
from pyexport.model.window import Geometry, Kind

FETCH = 29  # from a layer's end to the start of the next, or to the first input of the next sample
_SUMS_READY = 10  # from a tile's last step to the first cycle in which its lanes can drain
_BACK_PIPELINE = 19  # from draining a layer's last output to the layer's end
_ADD_PIPELINE = 4


@lru_cache(maxsize=1024)
def _cycles(shape: Geometry, lanes: int) -> int:
    steps, widths = windows.steps_a_tile(shape), [min(left, lanes) for left in range(shape.channels, 0, -lanes)]
    fed, drained, drained_before = 0, -1, -1
    for width in widths * shape.positions:
        # There are two banks of sums, so a tile's last step waits for the last tile but one.
        fed = max(fed + steps, drained_before + 1)
        drained_before, drained = drained, max(fed + _SUMS_READY, drained + 1) + width - 1
    return drained + _BACK_PIPELINE + _ADD_PIPELINE * (shape.kind is Kind.ADD)


def layer_cycles(layer: Layer, core: CoreConfig) -> int:
    """From its start to its end."""
    return _cycles(windows.as_run(layer, core), core.lanes)


def mac_cycles(layer: Layer, core: CoreConfig) -> int:
    shape = windows.as_run(layer, core)
    return shape.positions * core.tiles(shape.channels) * windows.steps_a_tile(shape)
