"""Choosing a tuned convolution kernel, and sharing its work out."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from tensorlab.core.devices.buffer import Operand
from tensorlab.core.layouts.layout import NC4HW4, NHWC
from tensorlab.ops.convolution import Conv, kernel_layout, staged
from tensorlab.tuned.mobile import Choice, pointwise, windowed
from tensorlab.tuned.spans import launch_spans

if TYPE_CHECKING:
    from tensorlab.core.devices.opencl.device import OpenCLDevice

WEIGHT_LAYOUT = "NHWC16n"
BANK = 16  # the filters that a work-item of a tuned kernel computes
CPU_SPAN = 50  # its pixels; on a GPU it has one tile of them
CPU_DEPTHWISE_SPAN = 400


def convolve(device: OpenCLDevice, *operands: Operand, conv: Conv, axes: dict[str, str]) -> None:
    layout = kernel_layout(operands[0].spec, operands[-1].spec)
    splits_blocks = conv.groups > 1 and (conv.depth % 4 or conv.filters % 4)
    if layout == NC4HW4 and splits_blocks and not conv.is_depthwise:
        layout = NHWC  # where a group can start anywhere; converting twice is soon repaid
    choice = _choose(conv, layout.name, device.is_cpu, device.vector_lanes)
    kernel = device.kernel(choice.module, choice.kernel, **choice.macros)
    zeros = [device.table((0, 0))] if choice.kernel == "conv_tuned" else []
    with staged(device, operands, conv, axes, layout, choice.weights, choice.weight_sets) as shared:
        launch_spans(device, kernel, choice.work_items, *shared, choice.span, *zeros)


@functools.lru_cache(maxsize=1024)
def _choose(conv: Conv, layout: str, on_cpu: bool, lanes: int) -> Choice:
    pixels = conv.out_height * conv.out_width
    for mobile in windowed, pointwise:
        if layout == "NC4HW4" and (choice := mobile(conv, on_cpu, lanes)):
            return choice
    banks = math.ceil(conv.filters / BANK)
    tile, together = (7, 2) if on_cpu and lanes >= 16 and banks > 1 else (5, 1)
    macros = {layout: 1, "TILE": tile, "BANKS": together}
    if conv.is_depthwise:
        span = CPU_DEPTHWISE_SPAN if on_cpu else 1
        count = conv.images * math.ceil(conv.channels / BANK) * math.ceil(pixels / span)
        return Choice(__file__, "conv_depthwise", macros, WEIGHT_LAYOUT, 1, count, span)
    span = CPU_SPAN // tile * tile if on_cpu else tile
    count = conv.images * conv.groups * math.ceil(banks / together) * math.ceil(pixels / span)
    return Choice(__file__, "conv_tuned", macros, WEIGHT_LAYOUT, conv.groups, count, span)
