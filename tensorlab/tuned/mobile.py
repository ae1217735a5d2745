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


def windowed(conv: Conv, on_cpu: bool, lanes: int) -> Choice | None:
    size, stride = conv.kernel_width, conv.stride_w
    is_square = (conv.kernel_height, conv.stride_h) == (size, stride)
    if not is_square or size not in (3, 5) or stride > 2 or conv.dilation_h * conv.dilation_w > 1:
        return None
    macros = {"SIZE": size, "STRIDE": stride}
    if conv.is_depthwise:
        kernel, weights, filters, tile = "depthwise", "NCHW4n", 4, 4 if on_cpu else 1
    elif conv.groups == 1 and 0 < conv.channels <= 4 and conv.height:
        blocks, tile = _tile(conv, on_cpu, lanes)
        kernel, weights, filters, tile = "shallow", "NHWC16n", 16, min(tile, 4)
        macros |= {"CHANNELS": conv.channels, "BLOCKS": blocks}
    else:
        return None
    per_tile = filters * conv.depth * size**2 * conv.out_width * tile
    rows = tile * (math.ceil(CPU_WORK / per_tile) if on_cpu else 1)
    count = conv.images * math.ceil(conv.out_channels / filters) * math.ceil(conv.out_height / rows)
    return Choice(__file__, kernel, macros | {"ROWS": tile}, weights, 1, count, rows)


def pointwise(conv: Conv, on_cpu: bool, lanes: int) -> Choice | None:
    window = conv.kernel_height, conv.kernel_width, conv.stride_h, conv.stride_w, conv.groups
    blocks, quads = _tile(conv, on_cpu, lanes)
    pixels, tile = conv.height * conv.width, 4 * quads
    is_padded = (conv.out_height, conv.out_width) != (conv.height, conv.width)
    is_deep = conv.channels > DEEPEST and conv.out_channels > 8 and pixels > 16
    if max(window) > 1 or is_padded or is_deep or pixels < tile or not conv.channels:
        return None
    span = tile * (math.ceil(CPU_WORK / (16 * conv.channels * tile)) if on_cpu else 1)
    count = conv.images * math.ceil(conv.out_channels / 16) * math.ceil(pixels / span)
    macros = {"BLOCKS": blocks, "QUADS": quads}
    return Choice(__file__, "pointwise", macros, "NHWC16n", 1, count, span)


def _tile(conv: Conv, on_cpu: bool, lanes: int) -> tuple[int, int]:
    """The blocks of filters and the quads of pixels that fill half of the registers of `lanes`."""
    blocks = 2 if conv.out_channels <= 8 else 4
    return blocks, 4 // blocks * (4 if lanes >= 16 and on_cpu else 1)
