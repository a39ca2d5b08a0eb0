"""A bundle's formats in words, so that a result can be reported without its bundle."""

from dataclasses import dataclass, replace

import numpy as np

from pyexport.model.arithmetic import Format
from pyexport.model.bundle import Bundle
from pyexport.model.layer import Layer


@dataclass(frozen=True)
class FormatSummary:
    text: str
    low: float  # the real values that it holds
    high: float


@dataclass(frozen=True)
class LayerSummary:
    name: str
    shape: str
    activation: str
    weights: str
    bias: str
    accumulator: str
    output: FormatSummary
    rounding: str
    overflow: str


@dataclass(frozen=True)
class Summary:
    input: FormatSummary
    layers: tuple[LayerSummary, ...]
    class_names: tuple[str, ...]


def _weights(form: Format, scheme: str) -> str:
    return (scheme != "affine" and form.q_name) or f"{'int' if form.signed else 'uint'}{form.bits}"


def _bias(bundle: Bundle, index: int) -> str:
    how, keys = bundle.layers[index].accumulation, bundle.design.layers[index].keys if bundle.design else None
    if not (stored := how.bias_format):
        return "none" if keys else "aligned"
    times = f" x {keys.bias_multiplier}" if keys and keys.bias_multiplier != 1 else ""
    order = f", {how.bias_order}" if how.saturates else ""
    return f"{stored.bits} bits{times} {'<<' if stored.shift >= 0 else '>>'} {abs(stored.shift)}{order}"


def _accumulator(layer: Layer) -> str:
    how = layer.accumulation
    products = f", of products >> {how.product_shift}" if how.product_shift else ""
    return f"{how.bits or layer.proved_accumulator_bits} bits{', saturating' * how.saturates}{products}"


def _format(form: Format, by_table: bool = False) -> FormatSummary:
    text = form.q_name or f"{'int' if form.signed else 'uint'}{form.bits}, step {form.scale:.4g}, zero {form.zero}"
    low, high = ((end - form.zero) * form.scale for end in (form.low, form.high))
    return FormatSummary(text + ", by table" * by_table, low, high)


def summarise(bundle: Bundle) -> Summary:
    layers = tuple(
        LayerSummary(
            name=dense.name,
            shape=str(layer.geometry) if dense.window else f"{layer.inputs} x {layer.outputs}",
            activation=str(dense.activation),
            weights=_weights(layer.operation.weight_format, bundle.scheme) if layer.geometry.has_weights else "none",
            bias=_bias(bundle, index),
            accumulator=_accumulator(layer),
            output=_format(layer.output, by_table=layer.requantiser.table is not None),
            rounding=str(layer.requantiser.rounding),
            overflow=str(layer.requantiser.overflow),
        )
        for index, (layer, dense) in enumerate(zip(bundle.layers, bundle.network.layers, strict=True))
    )
    if scaling := bundle.output_scaling:
        form = bundle.layers[-1].output
        ends = scaling(form.dequantise(np.array([[form.low], [form.high]])))
        output = FormatSummary(
            f"{layers[-1].output.text}, then each output's own", float(ends.min()), float(ends.max())
        )
        layers = (*layers[:-1], replace(layers[-1], output=output))
    return Summary(_format(bundle.layers[0].input), layers, bundle.class_names)
