"""Takes an int8 TFLite model's integers as they are, so that the core computes what LiteRT does."""

from typing import Any

import numpy as np

from pyexport.importers.graph.walker import Role, Walk
from pyexport.importers.tflite.graph import TfliteGraph
from pyexport.model.arithmetic import MIN_SHIFT, Format, split_gain
from pyexport.model.layer import Accumulation, Layer, Operation, Requantiser, Table
from pyexport.model.network import Function
from pyexport.support.arrays import Ints
from pyexport.support.errors import InputError

_UNCHANGED = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "DEQUANTIZE")
_SINGLE_VALUE = ("LOGISTIC", "TANH", "LEAKY_RELU", "RELU", "RELU6")


def _format(graph: TfliteGraph, index: int) -> Format:
    scales = graph.scales(index)
    if scales is None or graph.type_of(index) != "INT8":
        raise InputError(
            f"{graph.names[index]} is {graph.type_of(index)}, and only int8 activations are taken as they are. "
            "Convert the model as float or as full int8."
        )
    return Format(8, True, float(scales[0]), int(graph.zeros(index)[0]))


def _dense(graph: TfliteGraph, operator: Any) -> Layer:
    takes, scaled = _format(graph, operator.inputs[0]), _format(graph, operator.outputs[0])
    weights, scales = graph.stored(operator.inputs[1]), graph.scales(operator.inputs[1])
    if weights is None or scales is None or weights.dtype != np.int8 or graph.zeros(operator.inputs[1]).any():
        raise InputError(f"{graph.names[operator.inputs[1]]} is not symmetric int8. Convert the model again.")
    biases = next((graph.stored(index) for index in operator.inputs[2:] if index >= 0), None)
    weight_scales = np.broadcast_to(scales, len(weights)).astype(np.float64)
    multipliers, shifts = split_gain(takes.scale * weight_scales / scaled.scale)
    # TFLite takes a gain below 2**-32 as zero.
    negligible = shifts > 62
    function = graph.fused(operator).function
    if function not in (Function.NONE, Function.RELU, Function.RELU6) or shifts.min() < MIN_SHIFT:
        raise InputError(f"{graph.names[operator.outputs[0]]} has a fused activation or scale that int8 can't express.")
    six = min(scaled.high, scaled.zero + int(np.floor(np.float32(6) / np.float32(scaled.scale) + 0.5)))
    clamp = (
        scaled.low if function is Function.NONE else scaled.zero,
        six if function is Function.RELU6 else scaled.high,
    )
    return Layer(
        takes,
        Operation(weights.T.astype(np.int64), 8, weight_scales),
        Accumulation(np.zeros(len(weights), np.int64) if biases is None else biases.astype(np.int64)),
        Requantiser(np.where(negligible, 0, multipliers), np.where(negligible, 0, shifts), scaled, clamp),
    )


def _table(graph: TfliteGraph, operator: Any, layer: Layer) -> Table:
    """An activation's 256 answers, from LiteRT's own kernel: each rounds in a way of its own."""
    every_value = np.arange(layer.requantiser.scaled.low, layer.requantiser.scaled.high + 1)
    rows = np.resize(every_value, (-(-len(every_value) // layer.outputs), layer.outputs))
    answers: Ints = graph.run(graph.names[operator.inputs[0]], graph.names[operator.outputs[0]], rows).astype(np.int64)
    points = answers.ravel()[: len(every_value)]
    return Table(np.append(points, points[-1]), _format(graph, operator.outputs[0]))


def integer_layers(graph: TfliteGraph, found: Walk) -> tuple[tuple[Layer, ...], str, str]:
    """The layers, and the tensors at which their integers enter and leave."""
    layers: list[Layer] = []
    start = end = ""
    for node in found.chain:
        operator = graph.makers[node.name]
        if node.role is Role.DENSE:
            start, end = start or node.sources[0], node.name
            layers.append(_dense(graph, operator))
        elif node.op in _SINGLE_VALUE and layers and not layers[-1].requantiser.table:
            end = node.name
            layers[-1] = layers[-1].with_requantiser(table=_table(graph, operator, layers[-1]))
        elif node.role is Role.HEAD:
            break
        elif node.op not in (*_UNCHANGED, "QUANTIZE"):
            raise InputError(
                f"{node.name} ({node.op}) requantises between layers, so the integers can't be kept as they are. "
                "Export the float model, or select the dense layers with --from and --to."
            )
    return tuple(layers), start, end
