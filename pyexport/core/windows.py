"""How a layer lies on a core with a tensor memory, and where in that memory each tensor goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyexport.core.config import CoreConfig
from pyexport.model.layer import Layer
from pyexport.model.window import Geometry, Kind, Window
from pyexport.support.arrays import Ints


def as_run(layer: Layer, core: CoreConfig) -> Geometry:
    """The layer as the lanes run it. A dense one is a convolution on one pixel.

    Lanes can share an input channel only in groups of a power of two. A depthwise layer with any other multiplier
    runs as a convolution whose other weights are zero.
    """
    shape = layer.geometry
    if shape.window is None:
        return replace(shape, window=Window.pointwise(Kind.CONVOLUTION, (1, 1, shape.taps)))
    multiplier = shape.channels // shape.window.channels
    if shape.kind is Kind.DEPTHWISE and (multiplier.bit_count() > 1 or multiplier > core.lanes):
        window = replace(shape.window, kind=Kind.CONVOLUTION)
        return Geometry(window, window.taps, shape.channels)
    return shape


def stored_weights(layer: Layer, core: CoreConfig) -> Ints:
    """Of shape [taps, channels], for the layer ``as_run``. A pool or an Add has no taps here."""
    shape, weights = as_run(layer, core), layer.weights
    if not shape.has_weights:
        return weights[:0]
    if (sources := shape.taps // len(weights)) == 1:
        return weights
    is_own = np.eye(sources, dtype=np.int64).repeat(shape.channels // sources, axis=1)
    return np.asarray((weights[:, None] * is_own).reshape(shape.taps, shape.channels))


def weight_rows(layer: Layer, core: CoreConfig) -> int:
    shape = as_run(layer, core)
    return core.tiles(shape.channels) * shape.taps * shape.has_weights


def steps_a_tile(shape: Geometry) -> int:
    if shape.window and shape.kind is Kind.CONVOLUTION:
        return shape.taps // shape.window.channels * -(-shape.window.channels // 2)
    return shape.taps


@dataclass(frozen=True)
class Placement:
    bases: tuple[int, ...]  # of the model's input, and then of each layer's output
    depth: int  # that they need


def place_tensors(layers: Sequence[Layer]) -> Placement:
    """A tensor's room is used again after its last reader. The last layer's outputs go to the result port instead."""
    sizes = [layers[0].inputs, *(layer.outputs for layer in layers)]
    last_read = list(range(len(sizes)))
    for index, layer in enumerate(layers, 1):
        for back in layer.sources:
            last_read[index + back] = index
    # The core checks even the last tensor's place, so it must be no larger than the memory.
    bases, depth = {len(layers): 0}, sizes[-1]
    for tensor in sorted(range(len(layers)), key=lambda each: -sizes[each]):
        rivals = (
            each for each in bases if each < len(layers) and each <= last_read[tensor] and tensor <= last_read[each]
        )
        base = 0
        for start, size in sorted((bases[each], sizes[each]) for each in rivals):
            if base + sizes[tensor] > start:
                base = max(base, start + size)
        bases[tensor], depth = base, max(depth, base + sizes[tensor])
    return Placement(tuple(bases[each] for each in range(len(sizes))), depth)
