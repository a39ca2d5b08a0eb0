"""The integer reference: what the hardware must compute, bit for bit.

It reads the bundle's logical tensors and shares no code with the packer, so a packing mistake can't
cancel itself out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyexport.model import arithmetic, sums
from pyexport.model.arithmetic import Exact
from pyexport.model.layer import ADD_LIFT, Accumulation, Layer, LayerFunction, Operation, Requantiser
from pyexport.model.window import Kind, Window
from pyexport.support.arrays import Bools, Ints
from pyexport.support.errors import InputError


@dataclass(frozen=True, eq=False)
class LayerValues:
    """Arrays of shape [samples, neurons]."""

    accumulators: Exact
    activations: Ints
    too_low: Bools  # the rounded value was below the clamp
    too_high: Bools  # or above it

    def __getitem__(self, samples: slice) -> "LayerValues":
        return LayerValues(*(array[samples] for array in vars(self).values()))

    @staticmethod
    def joined(batches: Sequence["LayerValues"]) -> "LayerValues":
        return LayerValues(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))


def _each_position(window: Window, weights: Ints, how: Accumulation, values: Ints, reach: int) -> Exact:
    """As a dense layer on every patch, so that it has all of a dense layer's choices of arithmetic."""
    if window.kind is Kind.CONVOLUTION:
        # Narrow values make the patches quicker to copy.
        narrow = values.astype(np.int32) if arithmetic.magnitude(values) < 1 << 31 else values
        totals = sums.accumulators(how, window.patches(narrow), weights, how.biases, reach)
    else:
        taps = window.patches(values).reshape(-1, window.taps, window.channels)
        groups = np.arange(weights.shape[1]).reshape(window.channels, -1)
        each = (
            sums.accumulators(how, taps[:, :, channel], weights[:, group], how.biases[group], reach)
            for channel, group in enumerate(groups)
        )
        totals = np.concatenate(list(each), axis=1)
    return totals.reshape(len(values), window.positions * weights.shape[1])


def _with_biases(operation: Operation, how: Accumulation, totals: Ints) -> Exact:
    totals = totals + operation.geometry.for_outputs(how.biases)
    return np.asarray(totals if how.bits is None else arithmetic.wrap(totals, how.bits))


def sums_of(operation: Operation, how: Accumulation, values: Ints, reach: int) -> Exact:
    """``values`` have their zero point taken off, and no sum of products is larger than ``reach``."""
    window, weights = operation.window, operation.weights
    if window is None:
        return sums.accumulators(how, values, weights, how.biases, reach)
    is_plain = not how.product_shift and how.bits is None and reach < 1 << 61
    if window.kind is Kind.CONVOLUTION or (window.kind is Kind.DEPTHWISE and not is_plain):
        return np.concatenate([_each_position(window, weights, how, each, reach) for each in window.in_pieces(values)])
    return _with_biases(operation, how, window.combine(values, weights))


def accumulate(layer: Layer, *operands: Ints) -> Exact:
    """The accumulators, given the activations of each of the layer's sources."""
    operation, values = layer.operation, operands[0] - layer.input.zero
    if addend := operation.addend:
        return _with_biases(operation, layer.accumulation, (values << ADD_LIFT - 1) + addend.term(operands[1]))
    return sums_of(operation, layer.accumulation, values, layer.reach)


def requantise_layer(layer: Layer, accumulators: Exact) -> LayerValues:
    return requantise(layer.requantiser.spread(layer.geometry), accumulators)


def requantise(requantiser: Requantiser, accumulators: Exact) -> LayerValues:
    scaled, (low, high) = requantiser.scaled, requantiser.clamp
    rounded = arithmetic.scale_and_round(
        accumulators, requantiser.multipliers, requantiser.shifts, requantiser.rounding
    )
    rounded += requantiser.zero
    too_low, too_high = rounded < low, rounded > high
    if requantiser.overflow is arithmetic.Overflow.WRAP:
        rounded = arithmetic.wrap(rounded, scaled.bits, scaled.signed)
    # The clamp lies within the format, so it saturates too.
    activations = np.clip(rounded, low, high).astype(np.int64, copy=False)
    if requantiser.table:
        activations = requantiser.table.look_up(activations, scaled)
    if requantiser.units:
        activations = requantiser.units.on_integers(activations, scaled)
    return LayerValues(accumulators, activations, too_low, too_high)


def call_function(layer: Layer, function: LayerFunction, inputs: Ints) -> Ints:
    given = np.asarray(function(inputs.copy(), layer.weights.copy(), layer.accumulation.biases.copy()))
    form, shape = layer.output, (len(inputs), layer.outputs)
    is_whole = given.dtype.kind in "bui" or all(isinstance(value, int | np.integer) for value in given.flat)
    if given.shape != shape or not is_whole:
        raise InputError(
            f"a layer's function gave {given.dtype} of shape {given.shape}. Return integers of shape {shape}."
        )
    if int(given.min()) < form.low or int(given.max()) > form.high:
        raise InputError(
            f"a layer's function gave {given.min()} to {given.max()}, and the layer's outputs are {form.low} to "
            f"{form.high}. Limit them as the design does, or widen activation_bits."
        )
    return given.astype(np.int64)


def run_layer(layer: Layer, *operands: Ints) -> LayerValues:
    values = requantise_layer(layer, accumulate(layer, *operands))
    if layer.function is None or not len(values.activations):
        return values
    return replace(values, activations=call_function(layer, layer.function, *operands))


def run_layers(layers: Sequence[Layer], inputs: Ints) -> list[LayerValues]:
    """Every accumulator and activation for integer ``inputs`` of shape [samples, inputs].

    ``layers`` may be a part of a model. Then ``inputs`` is the one tensor that feeds the part from outside. A lone Add
    takes one operand after the other in each row.
    """
    if len(layers) == 1:
        return [run_layer(layers[0], *np.split(inputs, len(layers[0].sources), axis=1))]
    sources = [[index + back for back in layer.sources] for index, layer in enumerate(layers)]
    if len({source for each in sources for source in each if source < 0}) > 1:
        raise InputError("these layers can't be run alone: more than one earlier layer feeds them")
    values: list[LayerValues] = []
    for layer, each in zip(layers, sources, strict=True):
        operands = (values[source].activations if source >= 0 else inputs for source in each)
        values.append(run_layer(layer, *operands))
    return values


def outputs(layers: Sequence[Layer], inputs: Ints) -> Ints:
    return run_layers(layers, inputs)[-1].activations
