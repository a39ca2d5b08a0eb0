"""Builds integer layers. ``affine`` has a scale for each neuron and zero points; ``qmn`` only binary points."""

from functools import cache
from typing import Any

import numpy as np

from pyexport.memories.words import ROUND_REALS, RealRounding
from pyexport.model import arithmetic
from pyexport.model.arithmetic import BiasFormat, BiasOrder, Format, Overflow, Rounding, q_parts
from pyexport.model.layer import Accumulation, Layer, Operation, Requantiser
from pyexport.model.network import Dense, Function, Network
from pyexport.model.window import Kind, Window
from pyexport.quantiser import own_arithmetic
from pyexport.quantiser import weights as weight_rules
from pyexport.quantiser.activations import Stage, stage_for
from pyexport.quantiser.options import FormatOptions, LayerOptions, Width, q_format
from pyexport.quantiser.ranges import binary_covering, covering, fitted_format
from pyexport.quantiser.weightless import weightless_layer
from pyexport.support.arrays import Floats, Ints
from pyexport.support.errors import InputError

# A bias may be this many bits wider than one product, and a shift this many longer.
_BIAS_HEADROOM, _SHIFT_HEADROOM = 6, 14
_PATCHES = 20_000  # of a convolution, to compensate its rounding on
_ROUNDERS: dict[str | None, Any] = {each: ROUND_REALS[each] for each in (RealRounding.FLOOR, RealRounding.TOWARDS_ZERO)}


def _finest_scales(dense: Dense, bits: int, takes: Format, scaled: Format | None) -> Floats:
    """Floors for the weights' scales.

    Weight decay leaves dead neurons with weights near 1e-30. At their own scale the bias would need a
    hundred bits and the shift more, for precision that can't reach the output.
    """
    product_bits = bits + takes.bits
    for_bias = np.abs(dense.biases) / takes.scale / 2.0 ** (product_bits + _BIAS_HEADROOM)
    for_shift = (
        scaled.scale / takes.scale / 2.0 ** (product_bits + _SHIFT_HEADROOM) if scaled else np.finfo(np.float32).tiny
    )
    return np.asarray(np.maximum(for_bias, for_shift))


class Quantiser:
    """Calibrates once. Each layer is then quantised on its own, so a search can try widths cheaply.

    ``notices`` says where a format that the user gave cut values off.
    """

    def __init__(
        self,
        network: Network,
        calibration: Floats,
        options: FormatOptions,
        *,
        real_data: bool = True,
        whole_range: bool = False,
    ) -> None:
        """``whole_range`` keeps all of the inputs' range, where otherwise rare extremes may be clipped."""
        self._network, self._binary, self._real_data = network, options.scheme == "qmn", real_data
        self._values = [calibration, *network.activations(calibration)]
        self._whole_range = whole_range
        self.notices: list[str] = []
        for dense, values in zip(network.layers, self._values[1:], strict=True):
            if not np.isfinite(values).all():
                raise InputError(f"layer {dense.name} overflows a float on this data. Check --input-scale.")
        # A search asks for the same formats and roundings again and again.
        self._stage, self._inputs, self._compensated = (
            cache(self._fit_stage),
            cache(self._fit_inputs),
            cache(self._round),
        )
        self._calibrate(options)

    def _calibrate(self, options: FormatOptions) -> None:
        count = len(self._network.layers)
        self._stages, self._takes = [], [self._inputs(options.input_bits, bool(options.every_layer.unsigned))]
        for at, dense in enumerate(self._network.layers):
            asked, is_last = options.of_layer(at, count), at == count - 1
            stage = own_arithmetic.own_stage(at, dense.activation, asked, is_last)
            # A pool stays within its input's range, and in the same format a max pool rounds nothing.
            only_pools = dense.window and dense.window.is_pool and dense.activation.function is Function.NONE
            takes, width = self._takes[dense.sources[0]], asked.activation_bits or 8
            if only_pools and width == takes.bits and (self._binary or dense.geometry.kind is Kind.MAX):
                stage = stage or Stage(takes, (takes.low, takes.high))
            self._stages.append(stage or self._stage(at, width, bool(asked.unsigned)))
            self._takes.append(self._stages[-1].output)

    def _source(self, index: int, operand: int = 0) -> int:
        """Where a layer's operand is in the values and in the formats."""
        return index + 1 + self._network.layers[index].sources[operand]

    def _taps(self, index: int) -> Floats:
        """What meets the layer's weights, a row for each use of them."""
        window, values = self._network.layers[index].window, self._values[self._source(index)]
        return window.patches(values[: max(_PATCHES // window.positions, 1)]) if window else values

    def _fit_stage(self, index: int, width: Width, unsigned: bool) -> Stage:
        return stage_for(self._network.layers[index].activation, self._values[index + 1], width, unsigned, self._binary)

    def _round(self, index: int, bits: int, scales: tuple[float, ...]) -> Ints:
        weights = self._network.layers[index].weights
        return weight_rules.compensated(weights, np.array(scales), bits, self._taps(index))

    def _fit_inputs(self, width: Width, unsigned: bool) -> Format:
        if isinstance(width, str):
            return q_format(width)
        values = self._values[0]
        signed = not unsigned or (self._binary and bool(values.min() < 0))
        if self._whole_range:
            return (binary_covering if self._binary else covering)(values.min(), values.max(), width, signed)
        return fitted_format(values, width, signed, self._binary, headroom=False)

    def _weight_scales(self, index: int, asked: LayerOptions) -> tuple[int, Floats]:
        dense, width, is_raw = self._network.layers[index], asked.weight_bits or 8, own_arithmetic.is_raw(asked)
        if isinstance(width, str):
            form = q_format(width)
            if not form.signed:
                raise InputError(f"weights are signed, so they can't be {width}. Give a Qm.n format.")
            self._note_clipped(index, "weights", form.steps(dense.weights), form.low, form.high, width)
            return form.bits, np.full(len(dense.biases), form.scale)
        floors = _finest_scales(
            dense, width, self._takes[self._source(index)], None if is_raw else self._stages[index].scaled
        )
        if self._binary:
            scale = max(weight_rules.layer_scale(dense.weights, width), 2.0 ** np.ceil(np.log2(floors.max())))
            return width, np.full(len(dense.biases), scale)
        scales = np.maximum(weight_rules.neuron_scales(dense.weights, width), floors)
        # Raw outputs are compared with each other, so they share a scale.
        return width, np.full(len(scales), scales.max()) if is_raw else scales

    def _note_clipped(self, index: int, kind: str, steps: Floats, low: int, high: int, name: str) -> None:
        if clipped := np.count_nonzero((steps < low) | (steps > high)):
            self.notices.append(f"CLIPPED {clipped:,} of layer {index}'s {kind}, which {name} can't hold.")

    def _biases(self, index: int, biases: Floats, steps: Floats, asked: LayerOptions) -> tuple[Ints, BiasFormat | None]:
        """At the accumulator's scale, whose ``steps`` a given format must be a whole number of."""
        limit, form = 2.0 ** (arithmetic.MAX_ACCUMULATOR_BITS - 1), None
        given, whole = asked.bias_bits, _ROUNDERS.get(asked.weight_rounding, np.rint)
        integers = whole(biases / steps)
        if given is not None:
            bits, fraction, signed = q_parts(given)
            shift = round(-np.log2(steps[0])) - fraction
            if shift < 0 or not signed or not 2 <= bits <= arithmetic.MAX_ACCUMULATOR_BITS:
                raise InputError(
                    f"layer {index}'s bias can't be {given}: it must be signed, of 2 to 48 bits, with at most the "
                    f"{fraction + shift} fraction bits of the sums."
                )
            form, low = BiasFormat(bits, shift), -(1 << bits - 1)
            integers = whole(biases * 2.0**fraction)
            self._note_clipped(index, "biases", integers, low, ~low, given)
            integers = np.clip(integers, low, ~low) * 2.0**shift
        if np.abs(integers).max() >= limit:
            raise InputError(
                f"layer {index}'s biases need over 48 bits at the products' scale. Use fewer fraction bits."
            )
        return integers.astype(np.int64), form

    def _gains_by_compensating(self, index: int, bits: int) -> bool:
        shape = self._network.layers[index].geometry
        samples, inputs = min(len(self._values[0]) * shape.positions, _PATCHES), shape.taps
        # At 8 bits the gain is small, and with few samples it would not carry over to others.
        well_sampled = bits == weight_rules.NARROW_BITS and not self._binary and samples >= 4 * inputs
        narrow = bits < weight_rules.NARROW_BITS
        return (narrow or well_sampled) and self._real_data and inputs <= weight_rules.WIDEST_COMPENSATED

    def _weightless(self, index: int, window: Window, asked: LayerOptions) -> Layer:
        dense, stage = self._network.layers[index], self._stages[index]
        operands = [self._takes[self._source(index, at)] for at in range(len(dense.sources))]
        layer = weightless_layer(window, dense.sources, operands, stage)
        return layer.with_requantiser(
            rounding=asked.rounding or Rounding.HALF_UP, overflow=asked.overflow or Overflow.SATURATE
        )

    def layer(self, index: int, options: FormatOptions) -> Layer:
        dense, takes, stage = self._network.layers[index], self._takes[self._source(index)], self._stages[index]
        asked = options.of_layer(index, len(self._stages))
        if dense.window and not dense.window.has_weights:
            return self._weightless(index, dense.window, asked)
        bits, scales = self._weight_scales(index, asked)
        # Someone who names the format expects each weight to be its own nearest value.
        worthwhile = not isinstance(asked.weight_bits, str) and self._gains_by_compensating(index, bits)
        biases = dense.biases
        # A depthwise layer's channels share no inputs, and have too few taps to gain.
        may_compensate = dense.geometry.kind is not Kind.DEPTHWISE
        if may_compensate and (
            asked.weight_rounding == "compensated" or (asked.weight_rounding is None and worthwhile)
        ):
            weights = self._compensated(index, bits, tuple(scales))
            biases = biases + self._taps(index).mean(axis=0) @ (dense.weights - weights * scales)
        else:
            whole, form = _ROUNDERS.get(asked.weight_rounding, np.rint), Format(bits)
            weights = np.clip(whole(dense.weights / scales), form.low, form.high).astype(np.int64)

        product_shift = own_arithmetic.product_shift(index, asked, scales[0] * takes.scale, stage.scaled, self._binary)
        sum_scales = scales * takes.scale * 2.0**product_shift
        if own_arithmetic.is_raw(asked):
            stage = own_arithmetic.at_scale(stage, float(sum_scales[0]))
        gains = sum_scales / stage.scaled.scale
        if self._binary or own_arithmetic.is_raw(asked):
            multipliers, shifts = np.ones(len(gains), np.int64), -np.rint(np.log2(gains)).astype(np.int64)
        else:
            multipliers, shifts = arithmetic.split_gain(gains)
        if shifts.min() < arithmetic.MIN_SHIFT or shifts.max() > arithmetic.MAX_SHIFT:
            raise InputError(
                f"layer {index}'s outputs are on too different a scale from its products for any shift. "
                "Calibrate on more typical data, or choose closer formats."
            )
        integer_biases, bias_format = self._biases(index, biases, sum_scales, asked)
        layer = Layer(
            takes,
            Operation(weights, bits, scales, window=dense.window),
            Accumulation(
                biases=integer_biases,
                bits=own_arithmetic.accumulator_bits(asked),
                bias_format=bias_format,
                product_shift=product_shift,
                product_rounding=asked.product_rounding or Rounding.FLOOR,
                overflow=asked.accumulator_overflow or Overflow.WRAP,
                bias_order=asked.bias_order or BiasOrder.FIRST,
            ),
            Requantiser(
                multipliers=multipliers,
                shifts=shifts,
                scaled=stage.scaled,
                clamp=stage.clamp,
                rounding=asked.rounding or Rounding.HALF_UP,
                overflow=asked.overflow or Overflow.SATURATE,
                table=stage.table,
            ),
            dense.sources,
        )
        if layer.proved_accumulator_bits > layer.needed_accumulator_bits:
            overflows = f"{layer.accumulation.overflow}s"
            self.notices.append(
                f"{overflows.upper()}: layer {index}'s sums can need {layer.proved_accumulator_bits} bits, and its "
                f"accumulator was given {layer.accumulation.bits}. The reference {overflows} as it would."
            )
        return layer

    def layers(self, options: FormatOptions) -> tuple[Layer, ...]:
        self.notices.clear()
        self._calibrate(options)
        return tuple(self.layer(index, options) for index in range(len(self._stages)))


def quantise(network: Network, calibration: Floats, options: FormatOptions) -> tuple[Layer, ...]:
    """Integer layers for ``network``, calibrated on preprocessed samples."""
    return Quantiser(network, calibration, options).layers(options)


def with_weights(layer: Layer, dense: Dense) -> Layer:
    """The same formats and scales, with these weights and biases rounded to them."""
    if not layer.geometry.has_weights:
        return layer
    form = layer.accumulation.bias_format or BiasFormat(arithmetic.MAX_ACCUMULATOR_BITS, 0)
    scales = layer.operation.weight_scales
    steps, low = layer.accumulator_scales * 2.0**form.shift, -(1 << form.bits - 1)
    biases = np.clip(np.rint(dense.biases / steps), low, ~low).astype(np.int64) << form.shift
    weights = weight_rules.nearest(dense.weights, scales, layer.operation.weight_bits)
    return layer.with_operation(weights=weights).with_accumulation(biases=biases)
