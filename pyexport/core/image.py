"""Packs layers into the image of docs/image.md."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyexport.core.config import CoreConfig
from pyexport.core.fit import check_fit, distinct_tables
from pyexport.model.arithmetic import MIN_SHIFT, Overflow, Rounding
from pyexport.model.layer import Layer
from pyexport.support.arrays import Ints, Words
from pyexport.support.errors import InputError

MAGIC = int.from_bytes(b"MLP1", "little")
DESCRIPTOR_WORDS = 6
ROUNDING_CODES = {
    Rounding.HALF_UP: 0,
    Rounding.FLOOR: 1,
    Rounding.HALF_AWAY: 2,
    Rounding.HALF_EVEN: 3,
    Rounding.DOUBLE: 4,
}


class WeightFault(NamedTuple):
    """One bit to flip in the image, to show that the checks notice."""

    layer: int
    input: int
    neuron: int
    bit: int

    def require_within(self, layers: Sequence[Layer], bits: int | None) -> None:
        """``bits`` is the width of a stored weight, or None for the layer's own."""

        def within(name: str, count: int) -> None:
            if not 0 <= getattr(self, name) < count:
                raise InputError(f"can't inject a fault at {name} {getattr(self, name)}. Choose from 0 to {count - 1}.")

        within("layer", len(layers))
        layer = layers[self.layer]
        within("input", layer.inputs)
        within("neuron", layer.outputs)
        within("bit", bits or layer.operation.weight_bits)


@dataclass(frozen=True, eq=False)
class PackedLayer:
    descriptor: Words  # [6]
    neurons: Words  # [outputs, 3]
    rows: Words  # [tiles * inputs, words a row]


@dataclass(frozen=True, eq=False)
class Image:
    core: CoreConfig
    tables: Words  # [tables, 256]
    layers: tuple[PackedLayer, ...]

    @cached_property
    def words(self) -> Words:
        """The whole stream, checksum last."""
        header = _words([MAGIC, self.core.geometry, len(self.layers) | len(self.tables) << 16])
        sections = [header, self.tables]
        for layer in self.layers:
            sections += [layer.descriptor, layer.neurons, layer.rows]
        return with_checksum(np.concatenate([section.ravel() for section in sections]))

    @property
    def checksum(self) -> int:
        return int(self.words[-1])


def with_checksum(body: Words) -> Words:
    return np.append(body, np.uint32(zlib.crc32(body.astype("<u4").tobytes())))


def _words(values: Sequence[int] | Ints) -> Words:
    return (np.asarray(values, dtype=np.int64) & 0xFFFFFFFF).astype(np.uint32)


def _halves(low: int, high: int) -> int:
    return low & 0xFFFF | (high & 0xFFFF) << 16


def _descriptor(layer: Layer, core: CoreConfig, neuron_base: int, row_base: int, table: int) -> Words:
    requantiser = layer.requantiser
    modes = (
        min(layer.accumulation.bits or core.acc_w, core.acc_w)
        | requantiser.scaled.bits << 8
        | ROUNDING_CODES[requantiser.rounding] << 16
        | (requantiser.overflow is Overflow.WRAP) << 19
        | layer.input.signed << 24
        | requantiser.scaled.signed << 25
        | layer.output.signed << 26
        | (requantiser.table is not None) << 27
    )
    return _words(
        [
            _halves(layer.inputs, layer.outputs),
            _halves(layer.input.zero, layer.output.zero),
            _halves(*requantiser.clamp),
            _halves(requantiser.scaled.zero, neuron_base),
            row_base | table << 24,
            modes,
        ]
    )


def _neurons(layer: Layer) -> Words:
    third = (layer.accumulation.biases >> 32) & 0xFFFF | (layer.requantiser.shifts - MIN_SHIFT) << 16
    return _words(np.stack([layer.accumulation.biases, layer.requantiser.multipliers, third], axis=1))


def _rows(weights: Ints, core: CoreConfig) -> Words:
    inputs, outputs = weights.shape
    padded = np.zeros((inputs, core.tiles(outputs) * core.lanes), dtype="<i2")
    padded[:, :outputs] = weights
    by_tile = np.ascontiguousarray(padded.reshape(inputs, -1, core.lanes).swapaxes(0, 1))
    bits = np.unpackbits(by_tile.view(np.uint8), bitorder="little").reshape(-1, core.lanes, 16)
    row_bits = bits[:, :, : core.weight_w].reshape(len(bits), -1)
    row_bits = np.pad(row_bits, ((0, 0), (0, -row_bits.shape[1] % 32)))
    return np.packbits(row_bits, axis=1, bitorder="little").view("<u4")


def _flip(packed: Sequence[PackedLayer], layers: Sequence[Layer], core: CoreConfig, fault: WeightFault) -> None:
    fault.require_within(layers, core.weight_w)
    layer = layers[fault.layer]
    tile, lane = divmod(fault.neuron, core.lanes)
    word, bit = divmod(lane * core.weight_w + fault.bit, 32)
    packed[fault.layer].rows[tile * layer.inputs + fault.input, word] ^= np.uint32(1 << bit)


def pack(layers: Sequence[Layer], core: CoreConfig, fault: WeightFault | None = None) -> Image:
    """Lay a model out for ``core``, or say why it does not fit."""
    check_fit(layers, core)
    tables = distinct_tables(layers)
    packed = []
    neuron_base = row_base = 0
    for layer in layers:
        table = tables.index(tuple(layer.requantiser.table.points.tolist())) if layer.requantiser.table else 0
        descriptor = _descriptor(layer, core, neuron_base, row_base, table)
        packed.append(PackedLayer(descriptor, _neurons(layer), _rows(layer.weights, core)))
        neuron_base += layer.outputs
        row_base += len(packed[-1].rows)
    if fault:
        _flip(packed, layers, core, fault)
    points = np.array(tables, dtype=np.int64).reshape(len(tables), 257) & 0xFFFF
    return Image(core, _words(points[:, :-1] | points[:, 1:] << 16), tuple(packed))
