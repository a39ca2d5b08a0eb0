"""The order in which a design streams an image and stores its weights. Ours is by row, column and channel."""

import math
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from pyexport.model.layer import Layer
from pyexport.model.window import Geometry, Kind, Shape
from pyexport.support.arrays import Ints


class ChannelOrder(StrEnum):
    LAST = "last"  # a pixel's channels together, as in Keras and TensorFlow Lite
    FIRST = "first"  # one whole channel after another, as in PyTorch, ONNX and Caffe

    def places(self, shape: Shape) -> Ints:
        """For each value in this order, its place in ours.

        >>> ChannelOrder.FIRST.places((1, 3, 2)).tolist()
        [0, 2, 4, 1, 3, 5]
        """
        ours = np.arange(math.prod(shape))
        return ours.reshape(-1, shape[2]).T.ravel() if self is ChannelOrder.FIRST else ours


def taps_shape(geometry: Geometry, takes: Shape) -> Shape:
    """What a layer's rows of weights range over: its kernel, or for a dense layer all that it ``takes``."""
    if (window := geometry.window) is None:
        return takes
    depth = geometry.taps // (window.rows.kernel * window.columns.kernel) if window.kind is Kind.CONVOLUTION else 1
    return window.rows.kernel, window.columns.kernel, depth


def input_shape(layers: Sequence[Layer], index: int) -> Shape:
    layer = layers[index]
    if layer.operation.window:
        return layer.operation.window.input_shape
    source = index + layer.sources[0]
    return layers[source].geometry.output_shape if source >= 0 else (1, 1, layer.inputs)
