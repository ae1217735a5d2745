"""Operations on each element by itself. Axes match by position, and broadcast as in NumPy."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorlab.core.devices.buffer import Operand
from tensorlab.core.devices.opencl.cast import C_TYPES
from tensorlab.core.devices.opencl.copies import clear_padding
from tensorlab.core.layouts.dtypes import DType
from tensorlab.core.layouts.shape import Array
from tensorlab.core.layouts.spec import make_spec
from tensorlab.core.routine import Routine
from tensorlab.core.tensors.tensor import Tensor
from tensorlab.errors import InvalidValueError
from tensorlab.ops.running import (
    FLOATS,
    NUMBERS,
    broadcast,
    check_operands,
    computed_in,
    on_arrays,
    real,
    result_for,
    run,
)
from tensorlab.ops.staging import broadcast_as, written_as

if TYPE_CHECKING:
    from tensorlab.core.devices.opencl.device import OpenCLDevice

# What NumPy computes for each kernel of elementwise.cl, from the inputs and then the numbers.
FORMULAS: dict[str, Callable[..., Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "clip": np.clip,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "add": lambda *terms: functools.reduce(np.add, terms),
    "multiply": np.multiply,
    "subtract": np.subtract,
    "divide": np.divide,
    "exponential": np.exp,
    "hard_sigmoid": lambda x, slope, middle: np.clip(slope * x + middle, 0, 1),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "leaky_relu": lambda x, slope: np.where(x < 0, slope * x, x),
    "prelu": lambda x, slope: np.where(x < 0, slope * x, x),
}


def relu(x: Tensor, out: Tensor | None = None) -> Tensor:
    """`max(x, 0)`. A NaN stays a NaN.

    >>> relu(Tensor([-1.0, 2.0])).numpy()
    array([0., 2.], dtype=float32)
    """
    check_operands("relu", [x], NUMBERS)
    return _apply("relu", [x], out)


def clip(
    x: Tensor, *, low: float | None = None, high: float | None = None, out: Tensor | None = None
) -> Tensor:
    """`min(max(x, low), high)`. None is no bound.

    >>> clip(Tensor([-1, 3, 9]), low=0, high=6).numpy()
    array([0, 3, 6])
    """
    check_operands("clip", [x], NUMBERS)
    return _apply("clip", [x], out, _bounds(x.dtype, low, high))


def sigmoid(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`. The padding of the result holds 0, not the sigmoid of 0.

    >>> sigmoid(Tensor([[0.0]], layout="NC4HW4")).storage()
    array([0.5, 0. , 0. , 0. ], dtype=float32)
    """
    check_operands("sigmoid", [x], FLOATS)
    return _apply("sigmoid", [x], out)


def add(first: Tensor, *more: Tensor, out: Tensor | None = None) -> Tensor:
    """The sum of any number of tensors. Integers wrap around.

    >>> add(Tensor([[10], [20]]), Tensor([1, 2])).numpy()
    array([[11, 12],
           [21, 22]])
    """
    check_operands("add", [first, *more], NUMBERS)
    return _apply("add", [first, *more], out)


def multiply(a: Tensor, b: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two tensors, element by element. Integers wrap around.

    >>> multiply(Tensor([1, 2]), Tensor(3)).numpy()
    array([3, 6])
    """
    check_operands("multiply", [a, b], NUMBERS)
    return _apply("multiply", [a, b], out)


def in_floats(
    op: str, *tensors: Tensor, numbers: Sequence[float] = (), out: Tensor | None = None
) -> Tensor:
    """Any other of the `FORMULAS`, for models."""
    check_operands(op, tensors, FLOATS)
    return _apply(op, tensors, out, numbers)


def _apply(
    op: str, tensors: Sequence[Tensor], out: Tensor | None, numbers: Sequence[float] = ()
) -> Tensor:
    shape: tuple[int, ...] = tensors[0].spec.shape
    for tensor in tensors[1:]:
        shape = broadcast(op, shape, tensor.spec.shape)
    result = result_for(op, tensors, shape, out)
    dtype = computed_in(op, [*tensors, result])
    if numbers:
        with np.errstate(over="ignore"):
            numbers = [dtype.type(number) for number in numbers]
    return run(op, ELEMENTWISE, tensors, result, "in place", name=op, dtype=dtype, numbers=numbers)


def _bounds(dtype: DType, low: float | None, high: float | None) -> tuple[float, float]:
    """Two bounds that the dtype can hold."""
    is_integer = dtype.kind in "iu"
    least, most = (
        (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_integer else (-math.inf, math.inf)
    )
    bounds = (
        least if low is None else max(real("clip", "low", low), least),
        most if high is None else min(real("clip", "high", high), most),
    )
    if not all(least <= bound <= most and not (is_integer and bound % 1) for bound in bounds):
        raise InvalidValueError(
            f"Cannot clip {dtype} to low={low}, high={high}. A bound must be a value that "
            f"{dtype} can hold, and not NaN; use None for no bound."
        )
    return bounds


def _with_numpy(*arrays: Array, name: str, dtype: DType, numbers: Sequence[Any]) -> Array:
    return FORMULAS[name](*(np.asarray(array, dtype) for array in arrays), *numbers)


def _with_opencl(
    device: OpenCLDevice, *operands: Operand, name: str, dtype: DType, numbers: Sequence[Any]
) -> None:
    *sources, target = operands
    if name == "add" and len(sources) == 1:
        device.copy(sources[0], target)
        return
    spec = make_spec(target.spec.shape, dtype, target.spec.layout)
    inputs = [broadcast_as(device, source, spec).buffer for source in sources]
    kernel = device.kernel(__file__, name, T=C_TYPES[dtype.name], IS_FLOAT=int(dtype.kind == "f"))
    count = spec.addressing.size
    while len(inputs) > 2:  # a long sum gathers its first terms in scratch memory
        partial = device.scratch(spec).buffer
        device.launch_over(kernel, count, *inputs[:2], partial, count)
        inputs[:2] = [partial]
    with written_as(device, target, spec) as y:
        device.launch_over(kernel, count, *inputs, y.buffer, *numbers, count)
        clear_padding(device, y)  # a formula makes something even of the padding


ELEMENTWISE = Routine("element-wise operations", cpu=on_arrays(_with_numpy), opencl=_with_opencl)
