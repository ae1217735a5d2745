"""When a convolution in NC4HW4 can take a kernel of mobile.cl, and how its work is shared out."""

import math
from typing import NamedTuple

from tensorlab.ops.convolution import Conv

CPU_WORK = 2**17  # multiplications for one work-item: some microseconds
DEEPEST = 150  # channels; past it, the larger tile of convolution.cl wins, if it can be filled


class Choice(NamedTuple):
    """A tuned kernel, and what it needs."""

    module: str
    kernel: str
    macros: dict[str, int]
    weights: str  # their layout
    weight_sets: int  # how many sets of filters are packed, each by itself
    work_items: int
    span: int  # the pixels, or the rows, for each


def windowed(conv: Conv, on_cpu: bool) -> Choice | None:
    size, stride = conv.kernel_width, conv.stride_w
    is_square = (conv.kernel_height, conv.stride_h) == (size, stride)
    if not is_square or size not in (3, 5) or stride > 2 or conv.dilation_h * conv.dilation_w > 1:
        return None
    macros = {"SIZE": size, "STRIDE": stride}
    if conv.is_depthwise:
        kernel, weights, filters = "depthwise", "NCHW4n", 4
    elif conv.groups == 1 and 0 < conv.channels <= 4:
        kernel, weights, filters = "shallow", "NHWC16n", 16
        macros |= {"CHANNELS": conv.channels, "BLOCKS": 4, "QUADS": 1}
    else:
        return None
    per_row = filters * conv.depth * size**2 * conv.out_width
    rows = math.ceil(CPU_WORK / per_row) if on_cpu else 1
    count = conv.images * math.ceil(conv.out_channels / filters) * math.ceil(conv.out_height / rows)
    return Choice(__file__, kernel, macros, weights, 1, count, rows)


def pointwise(conv: Conv, on_cpu: bool, lanes: int) -> Choice | None:
    """`lanes` is the floats in a register. A tile's sums fill half of the registers."""
    window = conv.kernel_height, conv.kernel_width, conv.stride_h, conv.stride_w, conv.groups
    blocks = 2 if conv.out_channels <= 8 else 4
    quads = 4 // blocks * (4 if lanes >= 16 and on_cpu else 1)
    pixels, tile = conv.height * conv.width, 4 * quads
    is_padded = (conv.out_height, conv.out_width) != (conv.height, conv.width)
    is_deep = conv.channels > DEEPEST and conv.out_channels > 8 and pixels > 16
    if max(window) > 1 or is_padded or is_deep or pixels < tile or not conv.channels:
        return None
    span = tile * (math.ceil(CPU_WORK / (16 * conv.channels * tile)) if on_cpu else 1)
    count = conv.images * math.ceil(conv.out_channels / 16) * math.ceil(pixels / span)
    macros = {"BLOCKS": blocks, "QUADS": quads}
    return Choice(__file__, "pointwise", macros, "NHWC16n", 1, count, span)
