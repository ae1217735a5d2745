"""MobileNet v2, built from its architecture with seeded weights, so that nothing is downloaded."""

import math
from typing import Any

import numpy as np

from tensorlab.course.small_models import parse
from tensorlab.models.model import Model, load_model
from tensorlab.planning.lifetime import whole_number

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
    size = whole_number(size, "The size", least=1)
    shape = (1, 3, size, size)
    return load_model(mobilenet_v2_onnx(seed=seed), inputs={"image": shape}, optimize=optimize)


def mobilenet_v2_onnx(*, seed: int = 0) -> Any:
    """The same network as an `onnx.ModelProto`, to save or to give to another engine."""
    random = np.random.default_rng(whole_number(seed, "The seed"))
    weights = {"zero": np.array(0, np.float32), "six": np.array(6, np.float32)}
    lines, channels = [], {"image": 3}

    def node(op: str, name: str, *inputs: str) -> str:
        operands = ", ".join(f'"{each}"' for each in inputs)
        lines.append(f'["{name}"] "{name}" = {op}({operands})')  # named like its result
        channels.setdefault(name, channels[inputs[0]])
        return name

    def relu6(x: str) -> str:
        return node("Clip", f"{x}.relu6", x, "zero", "six")

    def conv(name: str, x: str, out: int, kernel: int = 1, stride: int = 1, group: int = 1) -> str:
        shape, channels[name] = (out, channels[x] // group, kernel, kernel), out
        spread = math.sqrt(1.5 / math.prod(shape[1:]))  # Keeps the values alive through 53 layers.
        weights[f"{name}.weight"] = random.standard_normal(shape, np.float32) * spread
        weights[f"{name}.bias"] = random.standard_normal(out, np.float32) * 0.05
        op = f"Conv<group={group}, pads={[kernel // 2] * 4}, strides={[stride] * 2}>"
        return node(op, name, x, f"{name}.weight", f"{name}.bias")

    x = relu6(conv("stem", "image", 32, kernel=3, stride=2))
    blocks = [
        (expansion, out, stride if repeat == 0 else 1)
        for expansion, out, count, stride in _STAGES
        for repeat in range(count)
    ]
    for number, (expansion, out, stride) in enumerate(blocks, start=1):
        # Widen, filter each channel alone, narrow again, and add the input if the shapes agree.
        name, width = f"block{number}", channels[x] * expansion
        y = x if expansion == 1 else relu6(conv(f"{name}.expand", x, width))
        y = relu6(conv(f"{name}.depthwise", y, width, kernel=3, stride=stride, group=width))
        y = conv(f"{name}.project", y, out)
        x = node("Add", f"{name}.add", y, x) if stride == 1 and out == channels[x] else y
    x = node("GlobalAveragePool", "pool", relu6(conv("head", x, _FEATURES)))
    node("Softmax", "probabilities", node("Flatten", "logits", conv("classifier", x, _CLASSES)))
    ends = f"(float[N, 3, H, W] image) => (float[N, {_CLASSES}] probabilities)"
    return parse(f"mobilenet_v2 {ends} {{ {' '.join(lines)} }}", weights)
