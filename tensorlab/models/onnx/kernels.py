"""Which ONNX nodes have a kernel. `KERNELS`, at the end, is the whole list.

Every kernel takes float32 tensors that are not empty, and gives one result. A node with another
dtype, an attribute that its row does not list, or a value that a `require` rules out is computed
on the host.
"""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from tensorlab import ops
from tensorlab.core.tensors.tensor import Tensor
from tensorlab.models.calls import Call, NoKernel
from tensorlab.models.graph import Graph, Value
from tensorlab.models.onnx.nodes import OnnxNode
from tensorlab.ops.elementwise import in_floats
from tensorlab.ops.gathering import gather

LARGEST_FLOAT = float(np.finfo(np.float32).max)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise NoKernel(otherwise)


class Site:
    """One node at one input size. Inputs go by position, as in ONNX's description of each."""

    def __init__(
        self, node: OnnxNode, graph: Graph, activations: Mapping[str, Value], made: Collection[str]
    ) -> None:
        self.node, self.attributes = node, node.attributes
        self._graph, self._activations, self._made = graph, activations, made
        self._parameters: list[str] = []  # the activations that `parameter` took on trust

    @property
    def result_shape(self) -> tuple[int, ...]:
        return self._activations[self.node.writes[0]].shape

    def describe(self, name: str) -> Value:
        if name in self._activations:
            return self._activations[name]
        return self._graph.describe(name, self._graph.constants[name])

    def shape(self, position: int) -> tuple[int, ...]:
        return self.describe(self.node.inputs[position]).shape

    def parameter(self, position: int, attribute: str = "", default: Any = None) -> Any:
        """A small input as Python numbers, or the attribute that it was in older opsets.

        If it is not a constant, this is the value that loading found, and each run checks it.
        """
        if position >= len(self.node.inputs) or not self.node.inputs[position]:
            return self.attributes.get(attribute, default)
        name = self.node.inputs[position]
        sample = self.describe(name).sample
        require(sample is not None and name not in self._made, "parameters made on the device")
        if name in self._activations:
            self._parameters.append(name)
        return np.asarray(sample).tolist()

    def scalar(self, position: int, attribute: str = "", default: Any = None) -> Any:
        value = self.parameter(position, attribute, default)
        return None if value is None else np.asarray(value).item()

    def compute(self, given: dict[str, Any]) -> Any:
        """The host's result for other values of some inputs. The rest must be parameters."""
        samples = {name: self.describe(name).sample for name in self.node.reads}
        return self._graph.compute(self.node, samples | given)[self.node.writes[0]]

    def call(self, function: Callable[..., Tensor], count: int | None, **options: Any) -> Call:
        """Call `function` on the first `count` inputs, or all, if they are what kernels take."""
        operands = tuple(name for name in self.node.inputs[:count] if name)
        for value in map(self.describe, (*operands, *self.node.writes)):
            require(value.fits_a_tensor, "values that only the host can hold")
            require(value.dtype == np.float32, str(value.dtype))
            require(all(value.shape), "empty tensors")
        return Call(function, operands, options, tuple(self._parameters))


def kernel_for(site: Site) -> Call:
    """The call that computes a node. Raises `NoKernel` if there is none."""
    node = site.node
    require(node.kind in KERNELS, node.op)
    require(len(node.writes) == 1, f"the further results of {node.op}")
    understood, bind = KERNELS[node.op]
    for attribute in site.attributes:
        require(attribute in understood.split(), f"the attribute {attribute}")
    return bind(site)


def _window(site: Site, size: tuple[int, ...]) -> dict[str, Any]:
    """The stride, dilation and (top, left, bottom, right) padding of a sliding window."""
    require(len(site.shape(0)) == 4, "windows that are not 2-D")
    stride = tuple(site.attributes.get("strides", (1, 1)))
    dilation = tuple(site.attributes.get("dilations", (1, 1)))
    padding = tuple(site.attributes.get("pads", (0, 0, 0, 0)))
    auto_pad = site.attributes.get("auto_pad", b"NOTSET")
    if auto_pad == b"VALID":
        padding = (0, 0, 0, 0)
    elif auto_pad.startswith(b"SAME"):
        axes = zip(site.shape(0)[2:], site.result_shape[2:], size, stride, strict=True)
        totals = [(out - 1) * step + span - extent for extent, out, span, step in axes]
        require(min(totals) >= 0 and dilation == (1, 1), "auto_pad with gaps in the window")
        halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
        before, after = halves if auto_pad == b"SAME_UPPER" else reversed(halves)
        padding = (*before, *after)
    for axis, extent in enumerate(site.shape(0)[2:]):
        reach = (size[axis] - 1) * dilation[axis] + 1
        require(reach <= extent + sum(padding[axis::2]), "a window larger than the image")
    return {"stride": stride, "dilation": dilation, "padding": padding}


def _conv(site: Site) -> Call:
    window = _window(site, site.shape(1)[2:])
    return site.call(ops.conv2d, 3, groups=site.attributes.get("group", 1), **window)


def _pool(site: Site) -> Call:
    size = tuple(site.attributes["kernel_shape"])
    options = _window(site, size)
    options["ceil_mode"] = bool(site.attributes.get("ceil_mode"))
    require(max(*size, *options["stride"], *options["dilation"]) <= 2**16, "so large a window")
    if site.node.op == "MaxPool":
        return site.call(ops.max_pool2d, 1, size=size, **options)
    count_padding = bool(site.attributes.get("count_include_pad"))
    return site.call(ops.average_pool2d, 1, size=size, count_padding=count_padding, **options)


def _global_pool(site: Site) -> Call:
    require(3 <= len(site.shape(0)) <= 6, "more than four spatial axes")
    is_max = site.node.op == "GlobalMaxPool"
    return site.call(ops.global_max_pool if is_max else ops.global_average_pool, 1)


def _mean(site: Site) -> Call:
    axes = sorted(axis % 4 for axis in site.parameter(1, "axes", ()))
    require(len(site.shape(0)) == 4 and axes == [2, 3], "a mean over other axes than H and W")
    return site.call(_mean_of_pixels, 1)


def _mean_of_pixels(x: Tensor, *, out: Tensor) -> Tensor:
    means = out if out.ndim == 4 else out.reshape((*out.shape, 1, 1), copy=False)
    return ops.global_average_pool(x, out=means)


def _gemm(site: Site) -> Call:
    get = site.attributes.get
    require(len(site.shape(0)) == len(site.shape(1)) == 2, "Gemm of what is not a matrix")
    transposes = {"transpose_a": bool(get("transA")), "transpose_b": bool(get("transB"))}
    return site.call(ops.gemm, 3, alpha=get("alpha", 1.0), beta=get("beta", 1.0), **transposes)


def _batch_norm(site: Site) -> Call:
    get = site.attributes.get
    require(get("spatial", 1) and not get("training_mode"), "training or per-element statistics")
    require(2 <= len(site.shape(0)) <= 6, "a tensor whose second axis is not its channels")
    return site.call(ops.batch_norm, 5, epsilon=get("epsilon", 1e-5))


def _clip(site: Site) -> Call:
    # A bound that is left out still makes an infinity finite. One that is NaN bounds nothing.
    low, high = site.scalar(1, "min", -LARGEST_FLOAT), site.scalar(2, "max", LARGEST_FLOAT)
    low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
    call = site.call(ops.clip, 1, low=low, high=high)
    return call._replace(as_clamp=(low, high) if low <= high else None)


def _sum(site: Site) -> Call:
    call = site.call(ops.add, None)
    shapes = [site.shape(position) for position in range(len(site.node.inputs))]
    is_plain_pair = shapes == [site.result_shape] * 2 and len(set(call.operands)) == 2
    return call._replace(as_residual=is_plain_pair)


def _formula(name: str, **defaults: float) -> tuple[str, Callable[[Site], Call]]:
    """The row for a formula of `ops.elementwise`, whose numbers are these attributes."""

    def bind(site: Site) -> Call:
        require(site.node.opset >= 7, "the broadcasting of early opsets")
        numbers = [site.attributes.get(*each) for each in defaults.items()]
        return site.call(partial(in_floats, name), None, numbers=numbers)

    return " ".join(defaults), bind


def _softmax(site: Site) -> Call:
    rank = len(site.shape(0))
    if site.node.opset >= 13:
        return site.call(ops.softmax, 1, axis=site.attributes.get("axis", -1) % rank)
    # Older opsets flatten the tensor to a matrix first.
    return site.call(ops.softmax, 1, axis=tuple(range(site.attributes.get("axis", 1) % rank, rank)))


def _pad(site: Site) -> Call:
    rank = len(site.shape(0))
    pads, axes = site.parameter(1, "pads"), site.parameter(3, default=range(rank))
    widths = [(0, 0)] * rank
    for position, axis in enumerate(axes):
        widths[axis] = pads[position], pads[position + len(axes)]
    mode = site.attributes.get("mode", b"constant").decode()
    return site.call(ops.pad, 1, widths=widths, mode=mode, value=site.scalar(2, "value", 0.0))


def _transpose(site: Site) -> Call:
    order = site.attributes.get("perm", reversed(range(len(site.shape(0)))))
    return site.call(ops.transpose, 1, order=tuple(order))


def _concat(site: Site) -> Call:
    return site.call(_concat_all, None, axis=site.attributes["axis"])


def _concat_all(*parts: Tensor, axis: int, out: Tensor) -> Tensor:
    return ops.concat(parts, axis=axis, out=out)


def _reshape(site: Site) -> Call:
    site.parameter(1)  # The result's shape holds only while the new shape or the axes do.
    return site.call(ops.reshape, 1, shape=site.result_shape)


def _resize(site: Site) -> Call:
    require(site.attributes.get("mode") != b"cubic", "cubic Resize")
    rule = site.attributes.get("coordinate_transformation_mode")
    require(rule != b"tf_crop_and_resize", "Resize that extrapolates")
    return _pick(site)


def _pick(site: Site) -> Call:
    """For a node that picks places along each axis. The host shows which, by picking numbers."""
    shape, name, places = site.shape(0), site.node.inputs[0], []
    require(0 < max(shape, default=0) <= 2**24, "so long an axis")  # float32 counts that far
    for position in range(1, len(site.node.inputs)):
        site.parameter(position)
    call = site.call(gather, 1)

    def picked(numbers: Any, axis: int) -> Any:
        result = site.compute({name: np.broadcast_to(numbers, shape).copy()})
        return np.moveaxis(result, axis, -1)[(0,) * (len(shape) - 1)].astype(float)

    for axis, numbers in enumerate(np.indices(shape, np.float32, sparse=True)):
        # Between two places, large numbers show which two, and 0s and 1s show exactly how far.
        whole, odd = np.floor(picked(numbers, axis)), picked(numbers % 2, axis)
        share = abs(odd - whole % 2).round(6)
        along = np.minimum(whole + share, shape[axis] - 1)
        require(axis >= len(shape) - 2 or not (along % 1).any(), "blending along an outer axis")
        places.append(tuple(along.tolist()))
    return call._replace(options={"places": tuple(places)})


def _dropout(site: Site) -> Call:
    require(not site.scalar(2), "training")
    return site.call(ops.reshape, 1, shape=site.result_shape)


_WINDOW = "auto_pad dilations kernel_shape pads strides"
_RESIZING = (
    "coordinate_transformation_mode nearest_mode cubic_coeff_a exclude_outside extrapolation_value"
)
# For each operator: the attributes that are understood, and what makes the call.
KERNELS: dict[str, tuple[str, Callable[[Site], Call]]] = {
    "Conv": (f"{_WINDOW} group", _conv),
    "MaxPool": (f"{_WINDOW} ceil_mode storage_order", _pool),
    "AveragePool": (f"{_WINDOW} ceil_mode count_include_pad", _pool),
    "GlobalMaxPool": ("", _global_pool),
    "GlobalAveragePool": ("", _global_pool),
    "ReduceMean": ("axes keepdims noop_with_empty_axes", _mean),
    "Gemm": ("alpha beta transA transB", _gemm),
    "MatMul": ("", lambda site: site.call(ops.matmul, 2)),
    "BatchNormalization": ("epsilon momentum spatial training_mode", _batch_norm),
    "Relu": ("", lambda site: site.call(ops.relu, 1)._replace(as_clamp=(0.0, None))),
    "Sigmoid": ("", lambda site: site.call(ops.sigmoid, 1)),
    "Clip": ("min max", _clip),
    "Add": ("", _sum),
    "Sum": ("", _sum),
    "Mul": ("", lambda site: site.call(ops.multiply, 2)),
    "Sub": _formula("subtract"),
    "Div": _formula("divide"),
    "Exp": _formula("exponential"),
    "HardSigmoid": _formula("hard_sigmoid", alpha=0.2, beta=0.5),
    "HardSwish": _formula("hard_swish"),
    "LeakyRelu": _formula("leaky_relu", alpha=0.01),
    "PRelu": _formula("prelu"),
    "Slice": ("axes starts ends", _pick),
    "Resize": (f"mode axes keep_aspect_ratio_policy {_RESIZING}", _resize),
    "Upsample": ("mode scales", _resize),
    "Softmax": ("axis", _softmax),
    "Concat": ("axis", _concat),
    "Pad": ("mode pads value", _pad),
    "Transpose": ("perm", _transpose),
    "Reshape": ("allowzero", _reshape),
    "Flatten": ("axis", _reshape),
    "Squeeze": ("axes", _reshape),
    "Unsqueeze": ("axes", _reshape),
    "Identity": ("", _reshape),
    "Dropout": ("ratio seed", _dropout),
}
