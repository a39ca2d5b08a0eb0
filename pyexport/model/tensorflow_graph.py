"""The float network as TensorFlow operations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyexport.model.network import Activation, Dense, Function, Head, Network
from pyexport.model.window import Kind, Window
from pyexport.support.arrays import Floats
from pyexport.support.tensorflow_runtime import silenced, tensorflow


def activate(values: Any, activation: Activation) -> Any:
    nn, name = tensorflow().nn, str(activation.function)
    match activation.function:
        case Function.NONE:
            return values
        case Function.LEAKY_RELU:
            return nn.leaky_relu(values, activation.slope, name=name)
        case Function.ELU if activation.slope != 1:
            return nn.relu(values) + activation.slope * nn.elu(tensorflow().minimum(values, 0.0), name=name)
        case Function.GELU | Function.GELU_TANH:
            return nn.gelu(values, approximate=activation.function is Function.GELU_TANH, name=name)
        case Function.SILU:
            return values * nn.sigmoid(values, name=name)
        case Function.HARD_SIGMOID:
            return nn.relu6(values + 3, name=name) / 6
        case Function.HARD_SWISH:
            return values * nn.relu6(values + 3, name=name) / 6
    return getattr(nn, name)(values, name=name)


def _slide(window: Window, values: Any, weights: Any) -> Any:
    tf, axes = tensorflow(), (window.rows, window.columns)
    name, kernel = window.kind.replace(" ", "-"), [axis.kernel for axis in axes]
    borders = [(0, 0), *((axis.before, axis.after) for axis in axes), (0, 0)]
    lowest = np.finfo(np.float32).min if window.kind is Kind.MAX else 0
    image = tf.pad(tf.reshape(values, [-1, *window.input_shape]), borders, constant_values=lowest)
    # TensorFlow lacks some mixtures of strides and dilations, so for those it computes every position.
    strides, dilations = [axis.stride for axis in axes], [axis.dilation for axis in axes]
    taken = strides if strides[0] == strides[1] and dilations == [1, 1] else [1, 1]
    if window.is_pool:
        image = tf.nn.pool(image, kernel, "MAX" if lowest else "AVG", [1, 1], "VALID", dilations=dilations, name=name)
        taken = [1, 1]
    else:
        convolve = tf.nn.conv2d if window.kind is Kind.CONVOLUTION else tf.nn.depthwise_conv2d
        filters = tf.reshape(weights, [*kernel, window.channels, -1])
        image = convolve(image, filters, [1, *taken, 1], "VALID", dilations=dilations, name=name)
    image = image[:, :: strides[0] // taken[0], :: strides[1] // taken[1]][:, : axes[0].outputs, : axes[1].outputs]
    image = tf.reshape(image, [-1, window.positions, image.shape[-1]])
    return image * (window.taps / window.divisors)[:, None] if window.kind is Kind.AVERAGE else image


def _linear(dense: Dense, operands: Sequence[Any], weights: Any, biases: Any) -> Any:
    tf = tensorflow()
    if dense.window is None:
        return tf.nn.bias_add(tf.matmul(operands[0], weights, name="matmul"), biases, name="bias")
    if dense.window.kind is Kind.ADD:
        return tf.add(*operands, name="add")
    totals = _slide(dense.window, operands[0], weights)
    totals = tf.nn.bias_add(totals, biases, name="bias") if dense.window.has_weights else totals
    return tf.reshape(totals, [-1, dense.geometry.outputs])


@contextmanager
def network_session(network: Network, batch: int | None = None) -> Iterator[tuple[Any, Any, Any]]:
    """A TF1 session with its inputs and outputs. Operations are named ``layer0/matmul`` and so on, and never fused."""
    tf = tensorflow().compat.v1
    with silenced(), tf.Graph().as_default():
        values = inputs = tf.placeholder(tf.float32, [batch, network.sizes[0]], name="inputs")
        stored: dict[Any, Floats] = {}
        tensors = [inputs]
        for index, dense in enumerate(network.layers):
            with tf.variable_scope(f"layer{index}"):
                weights, biases = (
                    tf.get_variable(name, array.shape, initializer=tf.zeros_initializer())
                    for name, array in (("weights", dense.weights), ("biases", dense.biases))
                )
                stored |= {weights.initializer: dense.weights, biases.initializer: dense.biases}
                values = _linear(dense, [tensors[back] for back in dense.sources], weights, biases)
                values = activate(values, dense.activation)
                tensors.append(values)
                if dense is network.layers[-1] and network.head is not Head.NONE:
                    values = getattr(tf.nn, network.head.replace("-", "_"))(values, name=str(network.head))
        config = tf.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Session(config=config) as session:
            # Fed in, so that the graph doesn't hold a second copy of every weight.
            session.run(list(stored), {load.inputs[1]: array.astype(np.float32) for load, array in stored.items()})
            yield session, inputs, values
