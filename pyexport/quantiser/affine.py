"""The affine scheme: a scale for each neuron, and zero points for activations."""

import numpy as np

from pyexport import arithmetic
from pyexport.arithmetic import Format, Overflow, Rounding
from pyexport.arrays import Floats, Ints
from pyexport.bundle import Layer
from pyexport.errors import InputError
from pyexport.network import Dense, Function, Network
from pyexport.quantiser.options import FormatOptions

# A bias may be this many bits wider than one product. See ``_weight_scales``.
_BIAS_HEADROOM = 6


def covering(low: float, high: float, bits: int) -> Format:
    """The signed format whose range is ``low`` to ``high``, stretched so that zero is exact."""
    low, high = min(low, 0.0), max(high, 0.0)
    scale = (high - low) / ((1 << bits) - 1) or 1.0
    return Format(bits, True, float(scale), Format(bits).low + round(-low / scale))


def split_gain(gains: Floats) -> tuple[Ints, Ints]:
    """Each real gain as ``multiplier / 2**shift``, with all 31 bits of the multiplier in use.

    >>> [part.tolist() for part in split_gain(np.array([0.75, 2.0]))]
    [[1610612736, 1073741824], [31, 29]]
    """
    fractions, exponents = np.frexp(gains)
    multipliers = np.floor(fractions * 2.0**arithmetic.MULTIPLIER_BITS + 0.5).astype(np.int64)
    carried = multipliers >> arithmetic.MULTIPLIER_BITS
    return multipliers >> carried, arithmetic.MULTIPLIER_BITS - exponents - carried


def _weight_scales(dense: Dense, bits: int, takes: Format, scaled: Format) -> Floats:
    """The finest scale for each neuron, within two floors.

    Weight decay leaves dead neurons with weights near 1e-30. At their own scale the bias would need a
    hundred bits and the shift more, for precision that can't reach the output.
    """
    product_bits = bits + takes.bits
    own = np.abs(dense.weights).max(axis=0) / Format(bits).high
    for_bias = np.abs(dense.biases) / takes.scale / 2.0 ** (product_bits + _BIAS_HEADROOM)
    for_shift = scaled.scale / takes.scale / 2.0 ** (product_bits + 14)
    scales: Floats = np.maximum(np.maximum(own, for_bias), for_shift)
    return scales


def _clamp(dense: Dense, scaled: Format) -> tuple[int, int]:
    match dense.activation.function:
        case Function.NONE:
            return scaled.low, scaled.high
        case Function.RELU:
            return scaled.zero, scaled.high
        case Function.RELU6:
            return scaled.zero, int(scaled.quantise(np.array(6.0)))
    raise InputError(
        f"layer {dense.name} uses {dense.activation}, which can't be exported. Use ReLU or ReLU6."
    )


def _layer(dense: Dense, takes: Format, scaled: Format, options: FormatOptions) -> Layer:
    scales = _weight_scales(dense, options.weight_bits, takes, scaled)
    multipliers, shifts = split_gain(scales * takes.scale / scaled.scale)
    if shifts.min() < arithmetic.MIN_SHIFT:
        raise InputError(
            f"layer {dense.name} gives values far smaller than its weights and inputs allow, so its scale "
            "can't be represented. Calibrate on more typical data."
        )
    return Layer(
        weights=np.rint(dense.weights / scales).astype(np.int64),
        biases=np.rint(dense.biases / (scales * takes.scale)).astype(np.int64),
        multipliers=multipliers,
        shifts=shifts,
        weight_bits=options.weight_bits,
        weight_scales=scales,
        input=takes,
        scaled=scaled,
        clamp=_clamp(dense, scaled),
        rounding=Rounding(options.rounding),
        overflow=Overflow(options.overflow),
    )


def quantise(network: Network, calibration: Floats, options: FormatOptions) -> tuple[Layer, ...]:
    """Integer layers for ``network``, with ranges taken from preprocessed ``calibration`` samples."""
    takes = covering(calibration.min(), calibration.max(), options.activation_bits)
    layers = []
    for dense, values in zip(network.layers, network.activations(calibration), strict=True):
        if not np.isfinite(values).all():
            raise InputError(f"layer {dense.name} overflows a float on this data. Check --input-scale.")
        bits = options.output_bits if dense is network.layers[-1] else options.activation_bits
        # Wide formats can spare a bit for samples beyond the calibrated range.
        headroom = 2.0 if bits >= 12 else 1.0
        scaled = covering(values.min() * headroom, values.max() * headroom, bits)
        layers.append(_layer(dense, takes, scaled, options))
        takes = layers[-1].output
    return tuple(layers)
