"""MobileNet v2, built from its architecture with seeded weights, so that nothing is downloaded."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tensorlab.planning.lifetime import whole_number

if TYPE_CHECKING:
    from tensorlab.models.model import Model

# Each stage's expansion factor, output channels, number of blocks and first stride.
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_FEATURES = 1280
_CLASSES = 1001  # ImageNet's thousand and "background", as in the TensorFlow Lite release.


def mobilenet_v2(*, size: int = 224, seed: int = 0, optimize: bool = False) -> Model:
    """MobileNet v2 for an `image` of `size` by `size` pixels. Its weights are random.

    >>> model = mobilenet_v2()
    >>> len(model.lifetimes())
    102
    >>> len(model.lifetimes(fuse_activations=True, include_io=False))
    65
    """
    from tensorlab.models.model import load_model

    size = whole_number(size, "The size", least=1)
    shape = (1, 3, size, size)
    return load_model(mobilenet_v2_onnx(seed=seed), inputs={"image": shape}, optimize=optimize)


def mobilenet_v2_onnx(*, seed: int = 0) -> Any:
    """The same network as an `onnx.ModelProto`, to save or to give to another engine."""
    net = _Builder(whole_number(seed, "The seed"))
    x = net.relu6(net.conv("stem", "image", 32, kernel=3, stride=2))
    blocks = [
        (expansion, channels, stride if repeat == 0 else 1)
        for expansion, channels, count, stride in _STAGES
        for repeat in range(count)
    ]
    for number, (expansion, channels, stride) in enumerate(blocks, start=1):
        x = _inverted_residual(net, f"block{number}", x, expansion, channels, stride)
    x = net.relu6(net.conv("head", x, _FEATURES))
    x = net.node("GlobalAveragePool", "pool", x)
    x = net.node("Flatten", "logits", net.conv("classifier", x, _CLASSES))
    net.node("Softmax", "probabilities", x)
    return net.model()


def _inverted_residual(
    net: _Builder, name: str, x: str, expansion: int, channels: int, stride: int
) -> str:
    """Widen, filter each channel alone, narrow again, and add the input where the shapes agree."""
    width = net.channels[x] * expansion
    wide = x if expansion == 1 else net.relu6(net.conv(f"{name}.expand", x, width))
    wide = net.conv(f"{name}.depthwise", wide, width, kernel=3, stride=stride, groups=width)
    narrow = net.conv(f"{name}.project", net.relu6(wide), channels)
    if stride == 1 and channels == net.channels[x]:
        return net.node("Add", f"{name}.add", narrow, x)
    return narrow


class _Builder:
    """Collects nodes and weights. Each node has the name of its result."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[tuple[str, str, tuple[str, ...], dict[str, Any]]] = []
        self.weights: dict[str, NDArray[np.float32]] = {
            "zero": np.array(0, np.float32),
            "six": np.array(6, np.float32),
        }
        self.channels = {"image": 3}

    def node(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append((op, name, inputs, attributes))
        self.channels[name] = self.channels[inputs[0]]
        return name

    def relu6(self, x: str) -> str:
        return self.node("Clip", f"{x}.relu6", x, "zero", "six")

    def conv(
        self, name: str, x: str, channels: int, *, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> str:
        shape = (channels, self.channels[x] // groups, kernel, kernel)
        spread = math.sqrt(1.5 / math.prod(shape[1:]))  # Keeps the values alive through 53 layers.
        weights = {
            f"{name}.weight": self.random.standard_normal(shape, np.float32) * spread,
            f"{name}.bias": self.random.standard_normal(channels, np.float32) * 0.05,
        }
        self.weights.update(weights)
        window = {"strides": [stride] * 2, "pads": [kernel // 2] * 4}
        self.node("Conv", name, x, *weights, group=groups, **window)
        self.channels[name] = channels
        return name

    def model(self) -> Any:
        from onnx import TensorProto, helper, numpy_helper

        graph = helper.make_graph(
            [
                helper.make_node(op, inputs, [name], name=name, **attributes)
                for op, name, inputs, attributes in self.nodes
            ],
            "mobilenet_v2",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["N", 3, "H", "W"])],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", _CLASSES])],
            [numpy_helper.from_array(array, name) for name, array in self.weights.items()],
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
