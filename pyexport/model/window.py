"""Which inputs meet in each output of a convolution, a pool or an Add.

Every tensor is a flat row of values, ordered by row, then column, then channel.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyexport.support.arrays import Ints
from pyexport.support.errors import InputError

Shape = tuple[int, int, int]  # rows, columns, channels
_VALUES_AT_ONCE = 1 << 20


class Kind(StrEnum):
    CONVOLUTION = "conv"
    DEPTHWISE = "depthwise"
    AVERAGE = "average pool"
    MAX = "max pool"
    ADD = "add"


@dataclass(frozen=True)
class Axis:
    """The window's walk along the rows or the columns. Whatever it reaches outside the input is padding."""

    size: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0  # padding ahead of the first input
    counted: tuple[int, int] = (0, 0)  # the padding, before and after, that an average divides by as well

    def __post_init__(self) -> None:
        if min(self.size, self.outputs, self.kernel, self.stride, self.dilation) < 1 or self.before < 0:
            raise InputError(
                f"a window of {self.kernel} with stride {self.stride} does not fit an input of {self.size}. "
                "Check the model's input size."
            )

    @classmethod
    def each(cls, size: int) -> Self:
        return cls(size, size)

    @property
    def places(self) -> Ints:
        """Of shape [outputs, kernel]: the input under each tap."""
        return np.arange(self.outputs)[:, None] * self.stride + np.arange(self.kernel) * self.dilation - self.before

    @property
    def after(self) -> int:
        return max(
            (self.outputs - 1) * self.stride + (self.kernel - 1) * self.dilation + 1 - self.before - self.size, 0
        )

    def taps_within(self, before: int = 0, after: int = 0) -> Ints:
        """For each output, how many taps lie in the input or in that much of the padding."""
        return np.asarray(((self.places >= -before) & (self.places < self.size + after)).sum(axis=1))

    def slice_of(self, tap: int) -> slice:
        """Of the padded input: what lies under a tap at each output."""
        return slice(tap * self.dilation, tap * self.dilation + (self.outputs - 1) * self.stride + 1, self.stride)


@dataclass(frozen=True)
class Window:
    kind: Kind
    rows: Axis
    columns: Axis
    channels: int  # of the input

    def __post_init__(self) -> None:
        if self.is_pool and min(self.rows.taps_within().min(), self.columns.taps_within().min()) == 0:
            raise InputError("a pool has a window that lies wholly in its padding. Use less padding.")

    @classmethod
    def pointwise(cls, kind: Kind, shape: Shape) -> Self:
        return cls(kind, Axis.each(shape[0]), Axis.each(shape[1]), shape[2])

    @property
    def is_pool(self) -> bool:
        return self.kind in (Kind.AVERAGE, Kind.MAX)

    @property
    def has_weights(self) -> bool:
        """False for a pool or an Add, whose weights are all 1 and are never stored."""
        return self.kind in (Kind.CONVOLUTION, Kind.DEPTHWISE)

    @property
    def input_shape(self) -> Shape:
        return self.rows.size, self.columns.size, self.channels

    @property
    def inputs(self) -> int:
        return math.prod(self.input_shape)

    @property
    def positions(self) -> int:
        return self.rows.outputs * self.columns.outputs

    @property
    def taps(self) -> int:
        """The rows of the weight matrix, which run by kernel row, kernel column and, in a convolution, channel."""
        each = {Kind.CONVOLUTION: self.channels, Kind.ADD: 2}.get(self.kind, 1)
        return self.rows.kernel * self.columns.kernel * each

    @property
    def divisors(self) -> Ints:
        """Of an average: one for all positions, or if the border's differ, one for each. Otherwise 1."""
        if self.kind is not Kind.AVERAGE:
            return np.ones(1, np.int64)
        counts = np.outer(*(axis.taps_within(*axis.counted) for axis in (self.rows, self.columns))).ravel()
        return counts if np.ptp(counts) else counts[:1]

    def require_weights(self, shape: tuple[int, ...]) -> None:
        multiplier, rest = divmod(shape[1], self.channels)
        fits = self.kind is Kind.CONVOLUTION or (not rest and (multiplier == 1 or self.kind is Kind.DEPTHWISE))
        if shape[0] != self.taps or not fits:
            raise InputError(f"weights of shape {shape} don't suit a {self} on {self.channels} channels")

    def under_taps(self, values: NDArray[Any], padding: float = 0) -> Iterator[NDArray[Any]]:
        """For each place in the kernel, the pixels under it, of shape [samples, rows, columns, channels]."""
        borders = [(0, 0), *((axis.before, axis.after) for axis in (self.rows, self.columns)), (0, 0)]
        padded = values.reshape(len(values), *self.input_shape)
        padded = np.pad(padded, borders, constant_values=padding) if np.any(borders) else padded
        for row, column in np.ndindex(self.rows.kernel, self.columns.kernel):
            yield padded[:, self.rows.slice_of(row), self.columns.slice_of(column)]

    def patches(self, values: NDArray[Any], padding: float = 0) -> NDArray[Any]:
        """A row for each position of each sample, with every channel under every place in the kernel."""
        stacked = np.stack(list(self.under_taps(values, padding)), axis=3)
        return stacked.reshape(-1, self.rows.kernel * self.columns.kernel * self.channels)

    def in_pieces(self, values: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """Few enough samples at a time that their patches stay small."""
        size = max(_VALUES_AT_ONCE // (self.positions * self.taps), 1)
        return (values[at : at + size] for at in range(0, len(values) or 1, size))

    def combine(self, values: NDArray[Any], weights: NDArray[Any], padding: float = 0) -> NDArray[Any]:
        """Each output's sum of products, or its largest input, in the arithmetic of the arrays' own type."""
        if self.kind is Kind.CONVOLUTION:
            totals = np.concatenate([self.patches(piece, padding) @ weights for piece in self.in_pieces(values)])
        elif self.kind is Kind.MAX:
            totals, *others = self.under_taps(values, values.min(initial=0))
            for pixels in others:
                totals = np.maximum(totals, pixels)
        else:
            multiplier = weights.shape[1] // self.channels
            pairs = zip(self.under_taps(values, padding), weights, strict=True)
            totals = np.asarray(sum(pixels.repeat(multiplier, axis=3) * row for pixels, row in pairs))
        return np.asarray(totals.reshape(len(values), self.positions * weights.shape[1]))

    def sources(self, channels: int) -> Ints:
        """Of shape [positions, taps, 1 or channels]: the input that meets each weight, or -1 for padding."""
        indices = self.patches(np.arange(self.inputs)[None], -1)
        if self.kind is Kind.CONVOLUTION:
            return indices[:, :, None]
        return indices.reshape(self.positions, -1, self.channels).repeat(channels // self.channels, axis=2)

    def __str__(self) -> str:
        """Such as ``conv 3x3/2``."""
        if self.kind is Kind.ADD:
            return str(self.kind)
        strides = dict.fromkeys(str(axis.stride) for axis in (self.rows, self.columns) if axis.outputs > 1)
        stride = "" if set(strides) <= {"1"} else f"/{','.join(strides)}"
        return f"{self.kind} {self.rows.kernel}x{self.columns.kernel}{stride}"


@dataclass(frozen=True)
class Geometry:
    """The sizes of a layer, float or integer. With no window it is dense: one position, which taps every input."""

    window: Window | None
    taps: int
    channels: int

    @property
    def positions(self) -> int:
        return self.window.positions if self.window else 1

    @property
    def inputs(self) -> int:
        return self.window.inputs if self.window else self.taps

    @property
    def outputs(self) -> int:
        return self.positions * self.channels

    @property
    def output_shape(self) -> Shape:
        rows, columns = (self.window.rows.outputs, self.window.columns.outputs) if self.window else (1, 1)
        return rows, columns, self.channels

    @property
    def kind(self) -> Kind | None:
        return self.window.kind if self.window else None

    @property
    def has_weights(self) -> bool:
        return self.window is None or self.window.has_weights

    @property
    def operation_name(self) -> str:
        return self.window.kind.replace(" ", "-") if self.window else "matmul"

    @property
    def stored_weights(self) -> int:
        return self.taps * self.channels * self.has_weights

    @property
    def products(self) -> int:
        """For one sample. A pool's taps count, and so does padding."""
        return self.taps * self.outputs

    @property
    def by_position(self) -> bool:
        """Whether each position has a bias, a multiplier and a shift, and not each channel."""
        return self.window is not None and len(self.window.divisors) > 1

    @property
    def entries(self) -> int:
        """How many biases, multipliers and shifts there are."""
        return self.positions if self.by_position else self.channels

    def for_outputs(self, entries: NDArray[Any]) -> NDArray[Any]:
        """Repeats the layer's biases, multipliers or shifts so that each output has its own."""
        if self.window is None:
            return entries
        return entries.repeat(self.channels, axis=-1) if self.by_position else np.tile(entries, self.positions)

    def __str__(self) -> str:
        """Such as ``500``, or ``conv 5x5 to 24x24x20``."""
        return f"{self.window} to {'x'.join(map(str, self.output_shape))}" if self.window else str(self.channels)
