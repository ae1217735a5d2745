"""Two-dimensional convolution, in float32."""

from __future__ import annotations

import functools
import itertools
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensorlab.core.devices.buffer import Buffer, Operand
from tensorlab.core.layouts.layout import NC4HW4, NCHW, NHWC, Layout, address
from tensorlab.core.layouts.shape import Array, Shape, ShapeLike, arrange
from tensorlab.core.layouts.spec import Spec, make_spec
from tensorlab.core.routine import Routine
from tensorlab.core.tensors.dispatch import Writing
from tensorlab.core.tensors.tensor import Tensor, require_tensor
from tensorlab.errors import InvalidTypeError, InvalidValueError
from tensorlab.ops.running import on_arrays, run
from tensorlab.ops.staging import in_layout
from tensorlab.ops.windows import reaching, window_sizes

if TYPE_CHECKING:
    from tensorlab.core.devices.opencl.device import OpenCLDevice

FLOAT32 = np.dtype(np.float32)
MAX_COUNT = 2**28  # the kernels count in 32 bits, and a tile may look a few strides past the end
# The weights are a tensor too, with the filters as N. Each kernel wants them in its own layout.
WEIGHT_LAYOUTS = {NCHW: "NCHW", NHWC: "NHWC", NC4HW4: "NCHW4n"}


class Conv(NamedTuple):
    """The sizes of one convolution. The struct in convolution.cl has the same fields."""

    images: int
    channels: int
    height: int
    width: int
    out_channels: int
    out_height: int
    out_width: int
    kernel_height: int
    kernel_width: int
    stride_h: int
    stride_w: int
    dilation_h: int
    dilation_w: int
    pad_top: int
    pad_left: int
    groups: int
    low: float
    high: float

    @property
    def depth(self) -> int:
        """The channels that one filter reads."""
        return self.channels // self.groups

    @property
    def filters(self) -> int:
        """The filters in one group."""
        return self.out_channels // self.groups

    @property
    def is_depthwise(self) -> bool:
        return self.depth == self.filters == 1


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: ShapeLike = 1,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
    residual: Tensor | None = None,
    clamp: tuple[float | None, float | None] | None = None,
    tuned: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """ONNX's Conv, in float32: `clamp(conv(x, weight) + bias + residual)`, in a single pass.

    Axes are found by name, and the weight's N counts its filters. `stride`, `dilation` and
    `padding` are one number or (h, w); `padding` may also be (top, left, bottom, right).
    `clamp=(0, None)` is a Relu. On OpenCL, NCHW, NHWC and NC4HW4 each have a tuned kernel and,
    with `tuned=False`, a plain one. The weights are repacked there once, until they change.

    >>> conv2d(Tensor([[[[1.0, 2.0, 3.0]]]]), Tensor([[[[1.0, 10.0]]]]), padding=(0, 1)).numpy()
    array([[[[10., 21., 32.,  3.]]]], dtype=float32)
    """
    extras = {"bias": bias, "residual": residual}
    reads = {"x": x, "weight": weight} | {k: t for k, t in extras.items() if t is not None}
    tensors = reads if out is None else reads | {"out": out}
    for name, tensor in tensors.items():
        if require_tensor("conv2d", tensor).dtype != FLOAT32:
            raise InvalidTypeError(
                f'conv2d works in float32, and {name} is {tensor.dtype}. Use to(dtype="float32").'
            )
    window = (
        window_sizes("conv2d", "stride", stride, 1),
        window_sizes("conv2d", "dilation", dilation, 1),
    )
    conv, shape = _measure(
        x.spec,
        weight.spec,
        *window,
        window_sizes("conv2d", "padding", padding, 0, most=4),
        *window_sizes("conv2d", "groups", groups, 1, most=1),
        *_bounds(clamp),
    )
    _check_shapes(tensors, conv, shape)
    result = Tensor.empty(shape, layout=x.layout) if out is None else out
    # Only the residual is read at the very place that is then written.
    is_read = any(t.shared is result.shared for name, t in reads.items() if name != "residual")
    writing: Writing = "at once" if is_read else "in place"
    routine = CONVOLUTION if tuned else Routine("conv2d", **CONVOLUTION.plain)
    axes = {name: tensor.spec.shape.axes for name, tensor in reads.items()}
    return run("conv2d", routine, [*reads.values()], result, writing, conv=conv, axes=axes)


def _bounds(clamp: tuple[float | None, float | None] | None) -> tuple[float, float]:
    try:
        low, high = (None, None) if clamp is None else clamp
        bounds = float(-math.inf if low is None else low), float(math.inf if high is None else high)
    except (TypeError, ValueError):
        raise InvalidTypeError(f"clamp is a pair such as (0, None), not {clamp!r}.") from None
    if not bounds[0] <= bounds[1]:
        raise InvalidValueError(f"clamp is (low, high) with low at most high, not {clamp!r}.")
    return bounds


@functools.lru_cache(maxsize=1024)
def _measure(
    x: Spec,
    weight: Spec,
    stride: tuple[int, int],
    dilation: tuple[int, int],
    padding: tuple[int, int, int, int],
    groups: int,
    low: float,
    high: float,
) -> tuple[Conv, Shape]:
    """The sizes of the convolution, and the shape of its result."""
    images, channels, *sides = x.shape.with_axes("NCHW")
    filters, depth, *window = weight.shape.with_axes("NCHW")
    if depth * groups != channels or filters % groups:
        raise InvalidValueError(
            f"conv2d cannot apply {filters} filters of {depth} channels to {channels} channels "
            f"with groups={groups}. The weight's N must be a multiple of groups and its C must be "
            f"channels / groups; it is {weight.shape.axes} {weight.shape}, "
            f"and x is {x.shape.axes} {x.shape}."
        )
    padded = [side + padding[i] + padding[i + 2] for i, side in enumerate(sides)]
    reach = [(taps - 1) * gap + 1 for taps, gap in zip(window, dilation, strict=True)]
    if 0 in window or reach[0] > padded[0] or reach[1] > padded[1]:
        raise InvalidValueError(
            f"A window of {window[0]} x {window[1]} with dilation {dilation} does not fit an image "
            f"of {padded[0]} x {padded[1]}, padding included. Check the axes, or add padding."
        )
    if max(images, channels, filters, math.prod(padded), *stride, *dilation) > MAX_COUNT:
        raise InvalidValueError(
            f"conv2d's limit is {MAX_COUNT:,} for the pixels of a padded image, the images, the "
            "channels, the stride and the dilation. Split the tensor, or use smaller options."
        )
    out_sides = [(p - r) // step + 1 for p, r, step in zip(padded, reach, stride, strict=True)]
    sizes = images, channels, *sides, filters, *out_sides, *window, *stride, *dilation
    with np.errstate(over="ignore"):  # a bound beyond float32 is no bound
        bounds = np.array([low, high], np.float32).tolist()
    conv = Conv._make([*sizes, *padding[:2], groups, *bounds])
    return conv, Shape((images, filters, *out_sides)).with_axes(x.shape.axes)


def _check_shapes(tensors: dict[str, Tensor], conv: Conv, shape: Shape) -> None:
    for name, tensor in tensors.items():
        found = tensor.spec.shape
        if name == "bias" and found != (conv.out_channels,):
            raise InvalidValueError(
                f"conv2d's bias needs one value for each filter, ({conv.out_channels},), "
                f"not {found}."
            )
        if name in ("residual", "out") and (found, found.axes) != (shape, shape.axes):
            raise InvalidValueError(
                f"conv2d's {name} must be {shape.axes} {shape} like its result, "
                f"not {found.axes} {found}."
            )


def _with_numpy(*arrays: Array, conv: Conv, axes: dict[str, str]) -> Array:
    """One matrix product for each tap of the window. `axes` names the arrays, and their axes."""
    given = {
        name: array.reshape(-1, 1, 1) if name == "bias" else arrange(array, axes[name], "NCHW")
        for name, array in zip(axes, arrays, strict=True)
    }
    groups = (conv.images, conv.groups)
    x = given["x"].reshape(*groups, conv.depth, conv.height, conv.width)
    taps = np.moveaxis(given["weight"], (2, 3), (0, 1)).copy()
    taps = taps.reshape(*taps.shape[:2], conv.groups, conv.filters, conv.depth)
    y: Array = np.zeros((*groups, conv.filters, conv.out_height, conv.out_width), np.float32)
    multiply = np.multiply if conv.depth == 1 else np.matmul  # the same, but much quicker
    for kh, kw in itertools.product(range(conv.kernel_height), range(conv.kernel_width)):
        top, left = kh * conv.dilation_h - conv.pad_top, kw * conv.dilation_w - conv.pad_left
        out_rows, rows = reaching(conv.height, top, conv.stride_h, conv.out_height)
        out_columns, columns = reaching(conv.width, left, conv.stride_w, conv.out_width)
        seen, sums = x[..., rows, columns], y[..., out_rows, out_columns]
        if seen.size:
            pixels = seen.reshape(*groups, conv.depth, -1)
            sums += multiply(taps[kh, kw], pixels).reshape(sums.shape)
    y = y.reshape(conv.images, conv.out_channels, conv.out_height, conv.out_width)
    for name in ("bias", "residual"):
        if name in given:
            y += given[name]
    return arrange(np.clip(y, conv.low, conv.high, out=y), "NCHW", axes["x"])


def _with_opencl(
    device: OpenCLDevice, *operands: Operand, conv: Conv, axes: dict[str, str]
) -> None:
    layout = kernel_layout(operands[0].spec, operands[-1].spec)
    kernel = device.kernel(__file__, f"conv_{layout}".lower())
    blocks = math.ceil(conv.out_channels / (4 if layout == NC4HW4 else 1))
    count = conv.images * blocks * conv.out_height * conv.out_width
    with staged(device, operands, conv, axes, layout, WEIGHT_LAYOUTS[layout]) as arguments:
        device.launch_over(kernel, count, *arguments)


def kernel_layout(x: Spec, y: Spec) -> Layout:
    """Which of the layouts that have kernels stores the result, or else the input, as it is."""
    for spec in (y, x):
        if spec.layout in WEIGHT_LAYOUTS:
            return spec.layout
        for layout in WEIGHT_LAYOUTS:
            if _is_in(spec, layout):
                return layout
    return NC4HW4


@contextmanager
def staged(
    device: OpenCLDevice,
    operands: Sequence[Operand],
    conv: Conv,
    names: Iterable[str],
    layout: Layout,
    weight_layout: str,
    weight_sets: int = 1,
) -> Iterator[tuple[Any, ...]]:
    """What CONV_PARAMETERS declares, in a kernel's layouts. The result is in place afterwards."""
    given, y = dict(zip(names, operands, strict=False)), operands[-1]
    bias, residual = given.get("bias"), given.get("residual")
    result = y if _is_in(y.spec, layout) else device.scratch(make_spec(y.spec.shape, layout=layout))
    yield (
        _read_in(device, given["x"], layout),
        _packed(device, conv, given["weight"], weight_layout, weight_sets),
        bias and _read_in(device, bias, NCHW),
        residual and _read_in(device, residual, layout),
        result.buffer,
        device.table(struct.unpack("9q", struct.pack("16i2f", *conv))),  # by value costs 25 µs
    )
    if result is not y:
        device.copy(result, y)


def _packed(device: OpenCLDevice, conv: Conv, weights: Operand, layout: str, sets: int) -> Buffer:
    """The filters in a layout, in so many sets that are each packed by themselves."""
    buffer, spec = weights
    key = layout, sets, spec.shape, spec.shape.axes, spec.layout  # aliases see a buffer differently
    if (packed := buffer.derived.get(key)) is None:
        shape = (sets, conv.out_channels // sets, conv.depth, conv.kernel_height, conv.kernel_width)
        in_order = Operand(_read_in(device, weights, NCHW), make_spec(shape, axes="RNCHW"))
        packed = _read_in(device, in_order, Layout(layout))
        if buffer.lender is None and packed is not buffer:  # a lender can change its memory unseen
            buffer.derived[key] = packed
    return packed


def _is_in(spec: Spec, layout: Layout) -> bool:
    return spec.layout == layout or spec.addressing.stores_like(address(layout, spec.shape))


def _read_in(device: OpenCLDevice, operand: Operand, layout: Layout) -> Buffer:
    """A buffer with the operand's values in `layout`: its own, or else a converted copy."""
    return (operand if _is_in(operand.spec, layout) else in_layout(device, operand, layout)).buffer


CONVOLUTION = Routine("conv2d", cpu=on_arrays(_with_numpy), opencl=_with_opencl)
