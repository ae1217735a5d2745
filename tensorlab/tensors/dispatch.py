"""Running an operation on tensors: the last rows of the state table, for every kernel at once."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from tensorlab.devices.buffer import Buffer, Operand
from tensorlab.devices.cpu import CPU
from tensorlab.devices.device import Device
from tensorlab.errors import InvalidTypeError, InvalidValueError
from tensorlab.layouts.shape import Array
from tensorlab.tensors.handle import Handle
from tensorlab.tensors.states import DIRTY, Step
from tensorlab.tensors.storage import Storage
from tensorlab.tracing.recording import is_tracing

# Takes the device, then an operand for each tensor read, then one for each tensor written.
Computation = Callable[..., None]

_flushing: ContextVar[bool] = ContextVar("flushing", default=True)


@contextmanager
def manual_flush() -> Iterator[None]:
    """A block in which operations do not upload DIRTY tensors, and so read stale values.

    >>> import tensorlab as tl
    >>> t = tl.Tensor([1.0], device="cpu")
    >>> t[0] = 2.0
    >>> with manual_flush():
    ...     print(t.copy()[0])
    1.0
    """
    token = _flushing.set(False)
    try:
        yield
    finally:
        _flushing.reset(token)


def device_of(op: str, tensors: Sequence[Handle]) -> Device | None:
    """The one device that the tensors are on, if any is."""
    for tensor in tensors:
        if not isinstance(tensor, Handle):
            raise InvalidTypeError(
                f"{op} takes tensors, not a {type(tensor).__name__}. Use Tensor()."
            )
    devices = {tensor.device for tensor in tensors} - {None}
    if len(devices) > 1:
        raise InvalidValueError(
            f"The tensors given to {op} are on {' and '.join(sorted(map(str, devices)))}. "
            "Move them to one device with upload() or to()."
        )
    return devices.pop() if devices else None


def operate(
    op: str,
    reads: Sequence[Handle],
    writes: Sequence[Handle],
    compute: Computation,
    *,
    device: Device | None = None,
    in_place: bool = False,
    keep_textures: bool = False,
) -> None:
    """Bring the tensors to their device, call `compute`, and record one kernel.

    `compute` must write every stored element of its results, zeros in the padding included. If a
    result is also an input, it gets scratch memory to write in, unless it can work `in_place`.
    With no device, it is given the CPU device and the host copies.
    """
    device = device_of(op, [*reads, *writes]) or device
    for tensor in (*reads, *writes):
        tensor._shared.check_numeric()
    for tensor in reads:
        tensor._shared.step("kernel_read")
    for tensor in writes:
        tensor._shared.check_writable()

    if device is None:
        sources = [_over_host(tensor._shared.readable()) for tensor in reads]
        targets = [_over_host(tensor._shared.writable("overwrite")) for tensor in writes]
    else:
        sources = [_flushed(tensor._shared, device, op) for tensor in reads]
        targets = []
    worker, began = device or CPU, time.perf_counter()

    def work() -> None:
        inputs = [_linear(b, t, keep_textures) for b, t in zip(sources, reads, strict=True)]
        staged = [b if keep_textures else b.stage(t._shared.spec) for b, t in results()]
        outputs = [Operand(b, t._spec) for b, t in zip(staged, writes, strict=True)]
        safe = [
            worker.scratch(output.spec) if _clashes(tensor, reads, in_place) else output
            for output, tensor in zip(outputs, writes, strict=True)
        ]
        compute(worker, *inputs, *safe)
        for written, output, (buffer, tensor) in zip(safe, outputs, results(), strict=True):
            if written is not output:
                worker.convert(written, output)
            if output.buffer is not buffer:
                buffer.store(output.buffer, tensor._shared.spec)

    def results() -> Iterator[tuple[Buffer, Handle]]:
        return zip(targets, writes, strict=True)

    try:
        for tensor in writes if device else ():
            targets.append(tensor._shared.buffer or tensor._shared.new_buffer(worker))
        timing = worker.timed(work)
    except BaseException:
        for buffer, tensor in zip(targets, writes, strict=False):
            if device and not buffer.held:
                buffer.destroy(tensor=tensor.name, tensor_id=tensor._shared.id)
        raise

    if is_tracing():
        (writes or reads)[0]._shared.report(
            "kernel",
            op=op,
            inputs=tuple(tensor._shared.id for tensor in reads),
            device=device and device.name,
            timing=timing,
            time=began,
            seconds=time.perf_counter() - began,
        )
    for buffer, tensor in results() if device else ():
        tensor._shared.apply("kernel_write", buffer)


def _over_host(flat: Array) -> Buffer:
    return Buffer(CPU, flat.view(np.uint8), flat.nbytes)


def _flushed(storage: Storage, device: Device, op: str) -> Buffer:
    """The buffer that an operation reads, brought up to date unless that is switched off."""
    if storage.state is DIRTY and not _flushing.get():
        storage.report("stale", op=op)
        storage.apply("kernel_read", step=Step(DIRTY))
    else:
        storage.apply("kernel_read", storage.buffer or device)
    assert storage.buffer is not None
    return storage.buffer


def _linear(buffer: Buffer, tensor: Handle, keep_textures: bool) -> Operand:
    return Operand(buffer if keep_textures else buffer.load(tensor._shared.spec), tensor._spec)


def _clashes(result: Handle, reads: Sequence[Handle], in_place: bool) -> bool:
    """Whether writing the result could destroy elements that have yet to be read."""
    return any(
        tensor._shared is result._shared
        and not (in_place and tensor._spec.addressing.stores_like(result._spec.addressing))
        for tensor in reads
    )
