"""Pools and Adds, whose integers follow from their formats alone."""

from collections.abc import Sequence

import numpy as np

from pyexport.model import arithmetic
from pyexport.model.arithmetic import Format
from pyexport.model.layer import Accumulation, Addend, Layer, Operation, Requantiser, sum_scales
from pyexport.model.window import Geometry, Kind, Window
from pyexport.quantiser.activations import Stage
from pyexport.support.errors import InputError


def _addend(takes: Format, other: Format) -> Addend:
    (multiplier,), (shift,) = (
        each.tolist() for each in arithmetic.split_gain(np.array([other.scale / (2 * takes.scale)]))
    )
    negligible = shift >= 2 * arithmetic.MULTIPLIER_BITS + 1
    return Addend(other, 0, arithmetic.MULTIPLIER_BITS) if negligible else Addend(other, multiplier, shift)


def weightless_layer(window: Window, sources: Sequence[int], operands: Sequence[Format], stage: Stage) -> Layer:
    """An Add takes the operand with the larger step first, and brings the other to it."""
    pairs = sorted(zip(operands, sources, strict=True), key=lambda pair: -pair[0].scale)
    takes, shape = pairs[0][0], Geometry(window, window.taps, window.channels)
    addend = _addend(takes, pairs[1][0]) if window.kind is Kind.ADD else None
    gains = np.resize(sum_scales(window, takes), shape.entries) / stage.scaled.scale
    multipliers, shifts = arithmetic.split_gain(gains)
    if shifts.min() < arithmetic.MIN_SHIFT or shifts.max() > arithmetic.MAX_SHIFT:
        raise InputError(
            f"a {window.kind}'s outputs are on too different a scale from its inputs. Choose closer formats."
        )
    # A power of two needs no multiplier, and a design in Qm.n has none.
    spare = np.where(
        multipliers == 1 << arithmetic.MULTIPLIER_BITS - 1,
        np.minimum(shifts - arithmetic.MIN_SHIFT, arithmetic.MULTIPLIER_BITS - 1),
        0,
    )
    return Layer(
        takes,
        Operation(
            np.ones((shape.taps, shape.channels), np.int64), 2, np.ones(shape.channels), window=window, addend=addend
        ),
        Accumulation(np.zeros(shape.entries, np.int64)),
        Requantiser(multipliers >> spare, shifts - spare, stage.scaled, stage.clamp, table=stage.table),
        tuple(source for _, source in pairs),
    )
