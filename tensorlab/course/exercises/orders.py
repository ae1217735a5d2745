"""Lesson 2: undoing a misreading, and moving a dense layer from NCHW to NHWC."""

from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.course.checking import Call, drawn

SHAPES = [(1, 2, 2), (1, 2, 3), (2, 3, 2), *drawn(30, *[range(1, 8)] * 3)]  # H, W, C


def check_repair(repair: Any) -> str:
    for h, w, c in SHAPES:
        Call(f"repair(np.arange({h * w * c}).reshape{h, w, c})", repair=repair).expect(
            tl.NCHW.unpack(np.arange(h * w * c), (h, w, c), axes="HWC"),
            "It takes two steps. First give the memory the shape that its writer meant, "
            "channels first. Then reorder the axes. Take the extents from scrambled.shape.",
        )
    return f"It restores pictures of {len(SHAPES)} shapes, exactly."


def check_dense_weights(convert: Any) -> str:
    for number, (h, w, c) in enumerate(SHAPES):
        outputs = 1 + number % 4
        weights = np.arange(outputs * c * h * w).reshape(outputs, c, h, w)
        text = f"weights_for_nhwc(np.arange({weights.size}).reshape({outputs}, -1), {c}, {h}, {w})"
        Call(text, weights_for_nhwc=convert).expect(
            tl.NHWC.pack(weights).reshape(outputs, -1),
            "Each row has one weight for each input, so a row is a flattened (c, h, w) "
            "tensor. Move each weight just as its input moved, and keep the rows apart.",
        )
    return "Every weight meets the input that it was trained for."
