"""Converting between layouts, against copying the same bytes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyopencl as cl

import tensorlab as tl
from benchmarks.timing import Row, finished, race
from tensorlab.core.devices.opencl.device import OpenCLDevice

EVEN, ODD, SMALL_PLANES = (2, 64, 224, 224), (1, 67, 317, 319), (32, 250, 29, 29)
PHOTO = (1, 3, 1081, 1941)


def counting(shape: tuple[int, ...]) -> np.ndarray:
    """Floats that all differ, so that a misplaced one shows."""
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def stored_by_numpy(values: np.ndarray, layout: str) -> np.ndarray:
    """Reshape, transpose and copy."""
    if layout == "NC4HW4":
        n, c, h, w = values.shape
        padded = np.pad(values, [(0, 0), (0, -c % 4), (0, 0), (0, 0)]) if c % 4 else values
        return padded.reshape(n, -1, 4, h, w).transpose(0, 1, 3, 4, 2).copy().ravel()
    return values.transpose(["NCHW".index(axis) for axis in layout]).ravel()


def against_copy(device: OpenCLDevice, layout: str, limit: float) -> Iterator[Row]:
    for shape in (EVEN, ODD, SMALL_PLANES, PHOTO):
        values = counting(shape)
        raw = [cl.Buffer(device.context, cl.mem_flags.READ_WRITE, values.nbytes) for _ in range(2)]
        cl.enqueue_copy(device.queue, raw[0], values)
        copy = partial(cl.enqueue_copy, device.queue, raw[1], raw[0])
        for old, new in (("NCHW", layout), (layout, "NCHW")):
            source = tl.Tensor(values, layout=old, device=device)
            target = tl.Tensor.empty(shape, layout=new, device=device)
            times = race(
                finished(device, partial(target.copy_from, source)), finished(device, copy)
            )
            assert np.array_equal(target.storage(), stored_by_numpy(values, new))
            work = f"OpenCL {old} to {new}, {shape}"
            yield Row(work, "device copy", None if shape == PHOTO else limit, *times)


def nc4hw4(device: OpenCLDevice) -> Iterator[Row]:
    return against_copy(device, "NC4HW4", 1.25)


def nhwc(device: OpenCLDevice) -> Iterator[Row]:
    is_old = "PoCL 3.0" in device.info.platform.version
    return against_copy(device, "NHWC", 1.75 if is_old else 1.5)


def on_cpu(_: OpenCLDevice) -> Iterator[Row]:
    for shape in (EVEN, (1, 68, 317, 319), ODD, PHOTO):
        values = counting(shape)
        ours = partial(tl.Tensor(values, device="cpu").to, layout="NC4HW4")
        peer = partial(stored_by_numpy, values, "NC4HW4")
        assert np.array_equal(ours().storage(), peer())
        name = "NumPy pad and transpose" if shape[1] % 4 else "NumPy transpose"
        limit = None if shape == PHOTO else 0.67
        yield Row(f"CPU device NCHW to NC4HW4, {shape}", name, limit, *race(ours, peer))
