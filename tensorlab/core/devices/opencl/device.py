"""An OpenCL device: one context, one in-order queue, and the kernels compiled so far."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from tensorlab.core.devices.buffer import Buffer
from tensorlab.core.devices.device import CAST, CONVERT, Device
from tensorlab.core.devices.opencl import cast, copies, programs
from tensorlab.core.devices.opencl.windows import OrderedWindows
from tensorlab.core.devices.opencl.work import QueuedWork, tick_seconds, translated, translating
from tensorlab.core.events.recording import is_taping, is_tracing
from tensorlab.core.events.with_blocks import in_turn
from tensorlab.core.layouts.copying import HOST_ALIGNMENT
from tensorlab.core.layouts.dtypes import DType
from tensorlab.core.layouts.shape import Array
from tensorlab.errors import DeviceError, InvalidValueError

CHANNEL_TYPES = {
    "float32": cl.channel_type.FLOAT,
    "float16": cl.channel_type.HALF_FLOAT,
    "uint8": cl.channel_type.UNORM_INT8,
}
GROUP_SIZE = 64
# A queued command keeps its buffers alive, so the host may run only so far ahead of the device.
MAX_QUEUED_OPERATIONS, MAX_QUEUED_NBYTES = 4096, 64 * 2**20

CONVERT.plain["opencl"], CAST.plain["opencl"] = copies.convert, cast.cast

_devices: dict[int, OpenCLDevice] = {}


def device_for(context: cl.Context, name: str | None = None) -> OpenCLDevice:
    """The one device of a context, which may be the user's own."""
    if context.int_ptr not in _devices:
        _devices[context.int_ptr] = OpenCLDevice(context, name or f"opencl:user{len(_devices)}")
    return _devices[context.int_ptr]


class OpenCLDevice(Device):
    """`context` and `queue` are pyopencl's, for users who make buffers of their own."""

    kind = "opencl"
    converts_at_once = True

    def __init__(self, context: cl.Context, name: str) -> None:
        self.context, self.name = context, name
        self.info = info = context.devices[0]
        self.description = f"{info.name.strip()} ({info.platform.name}, {info.driver_version})"
        self.is_cpu = bool(info.type & cl.device_type.CPU) and not info.type & cl.device_type.GPU
        self.alignment = max(info.mem_base_addr_align // 8, HOST_ALIGNMENT)  # given in bits
        self.vector_lanes = info.native_vector_width_float
        self.max_buffer_nbytes = info.max_mem_alloc_size
        self.max_texture_side = min(info.image2d_max_width, info.image2d_max_height)
        self._queue = cl.CommandQueue(context, info, cl.command_queue_properties.PROFILING_ENABLE)
        self.tick_seconds = tick_seconds(info)
        self._process = os.getpid()
        self._group_size = min(GROUP_SIZE, info.max_work_group_size)
        # Without ALLOC_HOST_PTR, PoCL allocates at first use, and crashes then if memory is short.
        self._flags = cl.mem_flags.READ_WRITE | (cl.mem_flags.ALLOC_HOST_PTR if self.is_cpu else 0)
        self._launching = threading.RLock()  # a kernel's arguments are shared between threads
        self._current = threading.local()  # this thread's `last` command, and its traced `work`
        self.allocated_bytes = 0  # ever
        self._backlog: deque[tuple[cl.Event, int]] = deque()  # ends of operations, and that count
        self._reads: set[QueuedWork] = set()
        is_fragile = any(name in info.platform.name for name in ("NVIDIA", "Portable Computing"))
        self._windows = OrderedWindows() if is_fragile else None

    @property
    def queue(self) -> cl.CommandQueue:
        if os.getpid() != self._process:
            raise DeviceError('OpenCL hangs in a forked process. Use the "spawn" start method.')
        return self._queue

    # Kernels

    @functools.cache  # noqa: B019 - a device lasts as long as the process
    def kernel(self, module: str, name: str, **defines: object) -> programs.Compiled:
        """A kernel in the .cl file beside a module, compiled on first use with the given macros."""
        macros = "".join(f"#define {macro} {value}\n" for macro, value in defines.items())
        return self.compiled(macros + programs.kernel_source(Path(module).with_suffix(".cl")), name)

    @functools.lru_cache(maxsize=256)  # noqa: B019
    def compiled(self, source: str, name: str) -> programs.Compiled:
        return programs.Compiled(self._program(source), name)

    @functools.lru_cache(maxsize=256)  # noqa: B019
    def _program(self, source: str) -> cl.Program:
        return programs.build(self.queue.context, source)

    @functools.lru_cache(maxsize=1024)  # noqa: B019
    def table(self, numbers: tuple[int, ...]) -> Buffer:
        """Numbers that a kernel takes as `constant long *`."""
        values = np.array(numbers or (0,), np.int64)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        with translating("allocate a table"):
            return Buffer(self, cl.Buffer(self.context, flags, hostbuf=values), values.nbytes)

    def launch(
        self,
        kernel: programs.Compiled,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        *arguments: Any,
    ) -> None:
        """Queue a kernel. Arguments are buffers and plain numbers."""
        if 0 in global_size:
            return
        values = [each.memory if isinstance(each, Buffer) else each for each in arguments]
        try:
            where = self.queue, global_size, local_size
            event = in_turn(self._launching, kernel.kernel, *where, *values)
            self._queued(event, (kernel, global_size, local_size, *values))
        except cl.Error as error:
            raise translated(error, f"launch {kernel.name}") from error

    def launch_over(self, kernel: programs.Compiled, count: int, *arguments: Any) -> None:
        """Queue at least `count` work-items; the kernel must ignore the extra ones.

        PoCL compiles a kernel again for each size of work-group, so that size is fixed.
        """
        group = self._group_size
        self.launch(kernel, (count + -count % group,), (group,), *arguments)

    # The queue

    def begin_work(self) -> QueuedWork | None:
        work = QueuedWork(self.tick_seconds) if is_tracing() else None
        self._current.work, self._current.last = work, None
        return work

    def _queued(self, event: cl.Event, command: tuple[Any, ...]) -> None:
        self._queue.flush()  # a driver need not start a command until it is flushed
        self._current.last = event
        if work := getattr(self._current, "work", None):
            work.add(event)
            if is_taping():
                work.commands.append(command)

    def end_work(self, begun: QueuedWork | None) -> QueuedWork | None:
        self._current.work, backlog = None, self._backlog
        if self._current.last is None:
            return None
        backlog.append((self._current.last, self.allocated_bytes))
        with suppress(IndexError, cl.Error):  # emptied by another thread; or for a reader to report
            while len(backlog) > MAX_QUEUED_OPERATIONS or (
                self.allocated_bytes - backlog[0][1] > MAX_QUEUED_NBYTES
            ):
                backlog.popleft()[0].wait()
        return begun

    def finish(self) -> None:
        self._backlog.clear()
        with translating("finish its queue"):
            cl.enqueue_marker(self.queue)  # Mesa 22 waits only for what is not yet flushed
            self.queue.finish()
        self._forget_finished_reads()

    # Memory. OpenCL has no empty buffers, so None stands for one.

    def new_memory(self, nbytes: int) -> cl.Buffer | None:
        self.allocated_bytes += nbytes
        if self._windows:
            self._windows.release_buffers()
        try:
            return cl.Buffer(self.queue.context, self._flags, nbytes) if nbytes else None
        except cl.Error as error:
            raise translated(error, f"allocate {nbytes:,} bytes") from error

    def slice_memory(self, memory: cl.Buffer, byte_offset: int, nbytes: int) -> cl.Buffer | None:
        cut = self._windows.cut if self._windows else cl.Buffer.get_sub_region
        with translating(f"make a window at byte {byte_offset}"):
            return cut(memory, byte_offset, nbytes) if nbytes else None

    def borrow_memory(self, host_bytes: Array) -> cl.Buffer | None:
        if not host_bytes.size:
            return None
        if host_bytes.ctypes.data % HOST_ALIGNMENT:
            raise InvalidValueError(
                f"Kernels need memory that starts on a {HOST_ALIGNMENT}-byte boundary, and this "
                "does not. Upload it instead; buffers of the CPU device are always aligned."
            )
        access = cl.mem_flags.READ_WRITE if host_bytes.flags.writeable else cl.mem_flags.READ_ONLY
        with translating("use host memory"):
            memory = _HostBuffer(self.context, access | cl.mem_flags.USE_HOST_PTR, 0, host_bytes)
        # Queued kernels may still use the host's memory when the buffer is dropped.
        weakref.finalize(memory, lambda _: self.finish(), host_bytes).atexit = False
        return memory

    def locate(self, memory: cl.Buffer) -> tuple[object, int]:
        whole: Any = memory.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or memory
        if whole.flags & cl.mem_flags.USE_HOST_PTR:
            return "host", whole.get_host_array((1,), np.uint8).ctypes.data + memory.offset
        return whole.int_ptr, memory.offset

    def new_image(self, width: int, height: int, channels: int, dtype: DType) -> cl.Image:
        order = cl.channel_order.RGBA if channels == 4 else cl.channel_order.R
        texel = cl.ImageFormat(order, CHANNEL_TYPES[dtype.name])
        self.allocated_bytes += width * height * channels * dtype.itemsize
        with translating(f"make a {width} x {height} image of {texel}"):
            return cl.create_image(self.context, self._flags, texel, (width, height))

    # Transfers

    def write(self, buffer: Buffer, flat: Array) -> QueuedWork:
        work = QueuedWork(self.tick_seconds)
        if flat.nbytes:
            with translating("upload"):
                work.events.append(cl.enqueue_copy(self.queue, buffer.memory, flat.view(np.uint8)))
                work.events[0].wait()  # it is done, but holds on to the host's array until asked
        return work

    def read(self, buffer: Buffer, flat: Array) -> QueuedWork:
        self._forget_finished_reads()
        work, target = QueuedWork(self.tick_seconds), flat.view(np.uint8)
        if flat.nbytes:
            with translating("download"):
                work.add(cl.enqueue_copy(self.queue, target, buffer.memory, is_blocking=False))
                self._reads.add(work)  # dropping its event would wait for it, holding the GIL
                self.queue.flush()
        return work

    def _forget_finished_reads(self) -> None:
        for work in list(self._reads):
            if work.done():
                work.times()
                self._reads.discard(work)

    # Work within the device

    def can_cast(self, dtype: DType) -> bool:
        has_double = programs.has_double(self.info)
        return dtype.name in cast.C_TYPES and (dtype.name != "float64" or has_double)

    def fill(self, buffer: Buffer, byte: int) -> None:
        kernel = self.kernel(copies.__file__, "fill", T="uchar")
        self.launch_over(kernel, buffer.nbytes, buffer, buffer.nbytes, byte)

    def copy_bytes(self, target: Buffer, source: Buffer, nbytes: int) -> None:
        if nbytes:
            self._copy(target, source, byte_count=nbytes)

    def copy_image(self, target: Buffer, source: Buffer, width: int, height: int) -> None:
        self._copy(target, source, offset=0, origin=(0, 0), region=(width, height))

    def _copy(self, target: Buffer, source: Buffer, **extent: Any) -> None:
        with translating("copy"):
            copy, sides = (
                functools.partial(cl.enqueue_copy, **extent),
                (target.memory, source.memory),
            )
            self._queued(copy(self.queue, *sides), (copy, *sides))


class _HostBuffer(cl.Buffer):
    """A subclass, because pyopencl's own buffers cannot be given a finaliser."""
