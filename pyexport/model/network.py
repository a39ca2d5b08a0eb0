"""The float network: what every importer produces and the quantiser consumes."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from pyexport.model.grid import Grid
from pyexport.model.window import Geometry, Kind, Window
from pyexport.support.arrays import Floats
from pyexport.support.errors import InputError

# A source counts back from its layer, so any run of layers keeps its meaning when it is taken out of a model.
PREVIOUS = (-1,)
_VALUES_IN_A_BATCH = 1 << 21


class Function(StrEnum):
    NONE = "none"
    RELU = "relu"
    RELU6 = "relu6"
    LEAKY_RELU = "leaky-relu"
    SIGMOID = "sigmoid"
    TANH = "tanh"
    GELU = "gelu"
    GELU_TANH = "gelu-tanh"  # the approximation
    ELU = "elu"
    SELU = "selu"
    SILU = "silu"
    SOFTPLUS = "softplus"
    HARD_SIGMOID = "hard-sigmoid"
    HARD_SWISH = "hard-swish"


CLAMPS = {Function.NONE: (-math.inf, math.inf), Function.RELU: (0.0, math.inf), Function.RELU6: (0.0, 6.0)}
SLOPED = (Function.LEAKY_RELU, Function.ELU)
SELU_ALPHA, SELU_GAIN = 1.6732632423543772, 1.0507009873554805


def erf(values: Floats) -> Floats:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(values), np.float64)


class Head(StrEnum):
    """What the host applies to the last layer's outputs."""

    NONE = "none"
    SOFTMAX = "softmax"
    LOG_SOFTMAX = "log-softmax"

    def __call__(self, outputs: Floats) -> Floats:
        if self is Head.NONE:
            return outputs
        shifted = outputs - outputs.max(axis=-1, keepdims=True)
        logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
        return logs if self is Head.LOG_SOFTMAX else np.exp(logs)


@dataclass(frozen=True)
class Activation:
    function: Function = Function.NONE
    slope: float = 0.0  # of a leaky ReLU below zero, or an ELU's alpha

    def __call__(self, values: Floats) -> Floats:
        match self.function:
            case Function.NONE:
                return values
            case Function.RELU:
                return np.maximum(values, 0.0)
            case Function.RELU6:
                return np.clip(values, 0.0, 6.0)
            case Function.LEAKY_RELU:
                return np.where(values < 0, values * self.slope, values)
            case Function.SIGMOID:
                return np.exp(-np.logaddexp(0.0, -values))
            case Function.TANH:
                return np.tanh(values)
            case Function.GELU:
                return np.asarray(values * (1 + erf(values / math.sqrt(2))) / 2)
            case Function.GELU_TANH:
                return np.asarray(values * (1 + np.tanh(math.sqrt(2 / math.pi) * (values + 0.044715 * values**3))) / 2)
            case Function.ELU:
                return np.where(values < 0, self.slope * np.expm1(np.minimum(values, 0.0)), values)
            case Function.SELU:
                return SELU_GAIN * Activation(Function.ELU, SELU_ALPHA)(values)
            case Function.SILU:
                return values * Activation(Function.SIGMOID)(values)
            case Function.SOFTPLUS:
                return np.asarray(np.logaddexp(0.0, values))
            case Function.HARD_SIGMOID:
                return np.clip(values / 6 + 0.5, 0.0, 1.0)
            case Function.HARD_SWISH:
                return values * Activation(Function.HARD_SIGMOID)(values)

    def __str__(self) -> str:
        return f"{self.function}:{self.slope:g}" if self.function in SLOPED else self.function


@dataclass(frozen=True, eq=False)
class Dense:
    """A layer. With a window it is applied at each position, as a convolution, a pool or an Add."""

    name: str
    weights: Floats  # [taps, channels]
    biases: Floats  # [channels]
    activation: Activation
    window: Window | None = None
    sources: tuple[int, ...] = PREVIOUS  # one for each operand. The model's inputs come just before its first layer
    grids: tuple[Grid | None, Grid | None] = (None, None)  # quantisers of its own, before and after the activation

    def __post_init__(self) -> None:
        if self.weights.ndim != 2 or not self.weights.size or self.biases.shape != self.weights.shape[1:]:
            raise InputError(
                f"layer {self.name} has weights of shape {self.weights.shape} and biases of shape "
                f"{self.biases.shape}. A dense layer needs (inputs, outputs) and (outputs,)."
            )
        if self.window:
            self.window.require_weights(self.weights.shape)
        for kind, values in (("weights", self.weights), ("biases", self.biases)):
            if bad := np.count_nonzero(~np.isfinite(values)):
                raise InputError(
                    f"layer {self.name} has NaN or infinity in {bad} of its {kind}. "
                    "Training diverged or the file is damaged: export an earlier checkpoint."
                )

    @property
    def threshold(self) -> float:
        """If this is the last layer and it has one output: the value above which that means class 1."""
        return 0.5 if self.activation.function is Function.SIGMOID else 0.0

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.window, *self.weights.shape)

    @property
    def after_sums(self) -> list[Grid | Activation]:
        return [step for step in (self.grids[0], self.activation, self.grids[1]) if step]

    def activate(self, sums: Floats) -> Floats:
        for step in self.after_sums:
            sums = step(sums)
        return sums

    def linear(self, *operands: Floats) -> Floats:
        if self.window is None:
            return operands[0] @ self.weights + self.biases
        if self.window.kind is Kind.ADD:
            return np.asarray(np.add(*operands))
        totals = self.window.combine(operands[0], self.weights)
        if self.window.kind is Kind.AVERAGE:
            return np.asarray(
                totals / self.geometry.for_outputs(np.resize(self.window.divisors, self.geometry.entries))
            )
        return np.asarray(totals + self.geometry.for_outputs(self.biases))


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[Dense, ...]
    head: Head = Head.NONE

    def __post_init__(self) -> None:
        if not self.layers:
            raise InputError("the model has no dense layer. Run `pyexport inspect` to see what it holds.")
        for index, layer in enumerate(self.layers):
            for source in (index + 1 + back for back in layer.sources):
                if not 0 <= source <= index:
                    raise InputError(f"layer {layer.name} has a source that does not come before it")
                if self.sizes[source] != layer.geometry.inputs:
                    name = f"layer {self.layers[source - 1].name}" if source else "the input"
                    raise InputError(
                        f"{name} gives {self.sizes[source]} values but {layer.name} takes {layer.geometry.inputs}. "
                        "Run `pyexport inspect` to see what the model holds."
                    )

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return (self.layers[0].geometry.inputs, *(layer.geometry.outputs for layer in self.layers))

    @property
    def is_mlp(self) -> bool:
        """Whether it is a plain chain of dense layers."""
        return all(layer.window is None and layer.sources == PREVIOUS for layer in self.layers)

    def require_mlp(self, use: str, instead: str) -> None:
        if other := next((each for each in self.layers if each.window or each.sources != PREVIOUS), None):
            what = f"is of type {other.window.kind}" if other.window else "has a skip connection"
            raise InputError(f"{use} takes only a chain of dense layers, and {other.name} {what}. {instead}")

    @property
    def has_quantisers(self) -> bool:
        return any(any(layer.grids) for layer in self.layers)

    def at_once(self, most: int) -> int:
        """How many samples to compute together, so that all of their values take little memory."""
        return most if self.is_mlp else min(max(_VALUES_IN_A_BATCH // sum(self.sizes), 1), most)

    def activations(self, inputs: Floats) -> list[Floats]:
        """Each layer's output, before the head."""
        values = [inputs]
        for layer in self.layers:
            values.append(layer.activate(layer.linear(*(values[back] for back in layer.sources))))
        return values[1:]

    def __call__(self, inputs: Floats) -> Floats:
        return self.head(self.activations(inputs)[-1])

    def __str__(self) -> str:
        """Such as ``784-500 relu-10 softmax``."""
        first = self.layers[0].window
        parts = ["x".join(map(str, first.input_shape if first else self.sizes[:1]))]
        for layer in self.layers:
            plain = layer.activation.function is Function.NONE
            parts.append(str(layer.geometry) if plain else f"{layer.geometry} {layer.activation}")
        return ("-" if self.is_mlp else ", ").join(parts) + ("" if self.head is Head.NONE else f" {self.head}")
