"""One run of a schedule: allocate a task's results, compute them, release what has died."""

import copy
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlab.core.allocators.allocator import Allocator
from tensorlab.core.allocators.scoped import ScopedAllocator
from tensorlab.core.events.recording import emit, in_node, is_tracing
from tensorlab.core.layouts.copying import pack
from tensorlab.core.layouts.layout import Layout
from tensorlab.core.layouts.shape import AXES
from tensorlab.core.tensors.tensor import Tensor
from tensorlab.errors import OutOfMemoryError, StateError
from tensorlab.models.graph import Value
from tensorlab.models.schedule import Schedule, Task
from tensorlab.planning.allocator import PlannedAllocator

POISON = 0xFF  # Repeated, this byte is NaN in every float type and -1 in every signed integer.


class Run:
    """The live values of one run. `weights` are the constants already on the device."""

    def __init__(
        self, schedule: Schedule, allocator: Allocator, weights: dict[str, Tensor], *, check: bool
    ) -> None:
        self._graph, self._schedule, self._weights = schedule.graph, schedule, weights
        self._allocator, self._check = allocator, check
        self._tensors: dict[str, Tensor] = {}
        self._host_values: dict[str, Any] = {}  # strings, sequences and the like
        # Kernels were chosen for the shapes and parameters that the survey found. These differ.
        self._surprises: set[str] = set()
        self._task: Task | None = None

    def feed(self, feeds: Mapping[str, Any]) -> None:
        for name, value in feeds.items():
            if isinstance(value, Tensor) and name not in self._schedule.parameters:
                self._allocate(name, self._schedule.activations[name]).copy_from(value)
            else:
                self._store(name, value.numpy() if isinstance(value, Tensor) else value)

    def perform(self, task: Task) -> None:
        self._task = task
        with in_node(task.name):
            if task.call is None:
                self._fall_back(task, task.reason)
            elif self._surprises and not self._surprises.isdisjoint(task.reads):
                self._fall_back(task, "an input's shape or value is not what loading found")
            else:
                result = task.writes[0]
                out = self._allocate(result, self._schedule.activations[result])
                task.call.launch(self._operand, out)
            for name in task.dead:
                self._release(name)
            if isinstance(self._allocator, ScopedAllocator):
                self._allocator.end_layer()

    def perform_all(self) -> None:
        for task in self._schedule.tasks:
            self.perform(task)

    def finish(self) -> dict[str, Any]:
        """Release what is left, and give copies of the results, which no later run can touch."""
        results = {name: self._copy_out(name) for name in self._schedule.results}
        for name in list(self._tensors):
            self._release(name)
        self._schedule.is_warm |= not self._surprises
        return results

    def abandon(self) -> None:
        """Give back all that the run holds, wherever it stopped. Doing so again does no harm."""
        for tensor in self._tensors.values():
            tensor.dispose()
        if isinstance(self._allocator, PlannedAllocator):
            self._allocator.reset()  # Or the next run would start in the middle of the plan.

    # Memory

    def _allocate(self, name: str, value: Value) -> Tensor:
        assert value.dtype is not None
        layout = self._schedule.layout if value.takes_layout else None
        scope = {}
        if isinstance(self._allocator, ScopedAllocator):
            scope["scope"] = "temporary" if name in self._schedule.temporaries else "storage"
        try:
            tensor = self._tensors[name] = self._allocator.alloc(
                value.shape, dtype=value.dtype, layout=layout, name=name, **scope
            )
            if self._check:
                self._check_alone(name)
        except (StateError, OutOfMemoryError) as error:
            node = self._task and self._task.nodes[-1]
            where = f"step {node.step} ({node})" if node else "step 0"
            raise type(error)(f"At {where}: {error}") from error
        return tensor

    def _check_alone(self, name: str) -> None:
        """Raise if a live tensor has any of a new one's bytes, whatever the plan or policy says."""
        buffer, first, end = _place(self._tensors[name])
        for other, tensor in self._tensors.items():
            its_buffer, its_first, its_end = _place(tensor)
            start, stop = max(first, its_first), min(end, its_end)
            if other != name and its_buffer == buffer and start < stop:
                raise StateError(
                    f"{name!r} would overwrite {other!r}, which is still alive: both have bytes "
                    f"{start:,} to {stop:,} of one buffer. Give one of them another offset."
                )

    def _release(self, name: str) -> None:
        self._host_values.pop(name, None)
        if (tensor := self._tensors.get(name)) is not None:
            if self._check and tensor.nbytes and (buffer := tensor.buffer) is not None:
                buffer.device.fill(buffer, POISON)  # so that whatever still relies on it shows
            tensor.dispose()
            del self._tensors[name]  # only now, so that `abandon` cannot miss it

    def _operand(self, name: str) -> Tensor:
        if name in self._tensors:
            return self._tensors[name]
        held = self._weights if name in self._graph.constants else self._schedule.folded_on_device
        if name not in held:
            device = self._allocator.device
            held[name] = Tensor(self._schedule.constants[name], device=device, name=name)
        return held[name]

    # The host's part

    def _fall_back(self, task: Task, reason: str) -> None:
        """Download and unpack the inputs, let the host compute, pack and upload the results."""
        began = time.perf_counter()
        fetched = task.reads
        if task.kind in ("Shape", "Size") and self._is_tensor(task.reads[0]):
            tensor, fetched = self._tensors[task.reads[0]], ()  # The host knows every shape.
            values = {task.reads[0]: np.empty(tensor.shape, tensor.dtype)}
        else:
            values = {name: self._fetch(name) for name in fetched}
        for node in task.nodes:
            values.update(self._graph.compute(node, values))
        for name in task.writes:
            self._store(name, values[name])
        if is_tracing():
            moved = [self._tensors[n] for n in (*fetched, *task.writes) if n in self._tensors]
            repacked = [t for t in moved if t.ndim == 4 and t.layout != Layout(t.shape.axes)]
            emit(
                "fallback",
                tensor=task.writes[0],
                op=task.nodes[0].op,
                action=reason,
                nbytes=sum(tensor.nbytes for tensor in repacked),
                layout=str(repacked[0].layout) if repacked else None,
                device=self._allocator.device.name,
                time=began,
                seconds=time.perf_counter() - began,
            )

    def _fetch(self, name: str) -> Any:
        if name in self._host_values:
            return self._host_values[name]
        return (
            self._tensors[name].numpy() if name in self._tensors else self._schedule.constants[name]
        )

    def _is_tensor(self, name: str) -> bool:
        return name in self._tensors and name not in self._host_values

    def _store(self, name: str, value: Any) -> None:
        """Make a tensor of a host value. It is uploaded only if the device will need it."""
        found, surveyed = self._graph.describe(name, value), self._schedule.activations[name]
        if found != surveyed or (
            name in self._schedule.parameters
            and value.tobytes() != np.asarray(surveyed.sample).tobytes()
        ):
            self._surprises.add(name)
        if not found.fits_a_tensor:
            self._host_values[name] = value
            if isinstance(self._allocator, PlannedAllocator):  # A plan has a turn for it too.
                self._allocate(name, Value((0,), np.dtype(np.uint8)))
            return
        tensor = self._allocate(name, found)
        tensor.shared.overwrite(pack(value, tensor.spec.addressing))
        if name in self._schedule.device_reads or name in self._schedule.results:
            tensor.flush()

    def _copy_out(self, name: str) -> Any:
        if self._is_tensor(name):
            return self._tensors[name].copy()
        value = self._fetch(name)
        if self._graph.is_container(name) or value.ndim > len(AXES):
            return copy.deepcopy(value)
        return Tensor(
            value, name=name, device=None if value.dtype == object else self._allocator.device
        )


def _place(tensor: Tensor) -> tuple[int, int, int]:
    """The id of a tensor's buffer, and where its bytes start and end."""
    buffer = tensor.buffer
    assert buffer is not None
    return buffer.id, buffer.byte_offset, buffer.byte_offset + tensor.nbytes
