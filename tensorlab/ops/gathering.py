"""Picking places along each axis, which is all that a slice or a resize does."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from tensorlab.core.devices.buffer import Buffer, Operand
from tensorlab.core.devices.opencl.copies import clear_padding
from tensorlab.core.layouts.addressing import Addressing
from tensorlab.core.layouts.shape import Array
from tensorlab.core.routine import Routine
from tensorlab.core.tensors.tensor import Tensor
from tensorlab.ops.running import FLOAT32, check_operands, on_arrays, result_for, run

if TYPE_CHECKING:
    from tensorlab.core.devices.opencl.device import OpenCLDevice

Places = tuple[tuple[float, ...], ...]  # for each axis, where in x each place of the result is


def gather(x: Tensor, *, places: Places, out: Tensor | None = None) -> Tensor:
    """`x[np.ix_(*places)]`, for models. The caller sees to it that the places are inside x.

    On the last two axes, a place may lie between two whole ones, and is then a blend of both.

    >>> gather(Tensor([[1.0, 2.0], [3.0, 4.0]]), places=((1,), (0, 0.25, 1))).numpy()
    array([[3.  , 3.25, 4.  ]], dtype=float32)
    """
    check_operands("gather", [x], FLOAT32)
    result = result_for("gather", [x], [len(each) for each in places], out)
    return run("gather", GATHER, [x], result, places=places)


def _with_numpy(x: Array, *, places: Places) -> Array:
    for axis, along in enumerate(places):
        share, whole = np.modf(along)
        if share.any():
            share = share.astype(np.float32).reshape(-1, *[1] * (x.ndim - axis - 1))
            following = x.take(np.ceil(along).astype(int), axis)
            x = (1 - share) * x.take(whole.astype(int), axis) + share * following
        else:
            x = x.take(whole.astype(int), axis)
    return x


def _with_opencl(device: OpenCLDevice, x: Operand, y: Operand, *, places: Places) -> None:
    table, blends = _table(device, x.spec.addressing, y.spec.addressing, places)
    kernel, shape = device.kernel(__file__, "gather", BLENDS=int(blends)), y.spec.shape
    arguments = x.buffer, y.buffer, table, device.table(shape), len(shape)
    device.launch_over(kernel, shape.size // shape[-1], *arguments)
    clear_padding(device, y)


@functools.lru_cache(maxsize=256)
def _table(
    device: OpenCLDevice, old: Addressing, new: Addressing, places: Places
) -> tuple[Buffer, bool]:
    """The array of Place that the kernel takes, and whether any of them blends."""
    fields = []
    for old_axis, new_axis, along in zip(old.shape.axes, new.shape.axes, places, strict=True):
        first, second = (old.offsets({old_axis: f(along).astype(int)}) for f in (np.floor, np.ceil))
        shares = np.rint(np.mod(along, 1) * 2**24).astype(int)
        fields.append(
            [first, new.offsets({new_axis: np.arange(len(along))}), second - first, shares]
        )
    table = np.concatenate(fields, axis=1)
    return device.table(tuple(table.T.ravel().tolist())), bool(table[3].any())


GATHER = Routine("gather", cpu=on_arrays(_with_numpy), opencl=_with_opencl)
