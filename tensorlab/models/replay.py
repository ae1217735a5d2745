"""Record once, replay after, as engines do.

In a plan's arena, a stretch of kernels is the same commands on the same bytes in every run. So one
run is traced, and later ones only queue its commands again and repeat its events.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tensorlab.core.devices.opencl.tape import Played, Tape
from tensorlab.core.events.event import Event
from tensorlab.core.events.recording import Place, is_tracing, record_later, taping, unrecorded
from tensorlab.core.events.with_blocks import Setting
from tensorlab.core.tensors.storage import new_id
from tensorlab.models.run import Run
from tensorlab.models.schedule import Stretch
from tensorlab.planning.allocator import PlannedAllocator
from tensorlab.tracing.trace import Trace

MAX_TAPED_NBYTES = 64 * 2**20  # of scratch memory, which a recording keeps for good
TENSOR, INPUTS = map(Event._fields.index, ("tensor_id", "inputs"))
WHEN = slice(Event._fields.index("where"), Event._fields.index("timing") + 1)


class ReplayingRun(Run):
    """A run in the schedule's own arena. Kernels run plainly, then recorded, then replayed."""

    def perform_all(self) -> None:
        for stretch in self._schedule.stretches:
            self._perform(stretch)

    def _perform(self, stretch: Stretch) -> None:
        states = tuple(self._tensors[name].state for name in stretch.reads if name in self._tensors)
        is_ready = self._schedule.is_warm and stretch.tasks[0].call and not self._surprises
        if is_ready and states not in stretch.recordings:
            stretch.recordings[states] = self._record(stretch)
        elif is_ready and (recording := stretch.recordings[states]):
            played, ids = recording.tape.play(), self._ids()
            with unrecorded():  # the books are brought up to date while the device works
                self._skip(stretch)
            recording.report(played, ids | self._ids())
        else:
            for task in stretch.tasks:
                self.perform(task)

    def _record(self, stretch: Stretch) -> "Recording | None":
        """A recording; or None, if the stretch does more than launch within its arena."""
        device: Any = self._allocator.device
        ids, allocated = self._ids(), device.allocated_bytes
        for tensor in self._tensors.values():  # weights that are fed must be repacked on the tape
            assert tensor.buffer is not None
            tensor.buffer.derived = {}
        with Trace() as trace, Setting(taping, True):
            for task in stretch.tasks:
                self.perform(task)
        kinds = {event.kind for event in trace.events}
        is_pure = kinds <= {"reuse", "state", "kernel", "refs", "release"}
        is_small = device.allocated_bytes - allocated <= MAX_TAPED_NBYTES
        return Recording(device, trace.events, ids | self._ids()) if is_pure and is_small else None

    def _skip(self, stretch: Stretch) -> None:
        """Leave the tensors and the arena as performing the stretch would."""
        assert isinstance(self._allocator, PlannedAllocator)
        for name in stretch.dead:
            self._release(name)
        done = 0
        for name, turn in stretch.survivors.items():
            self._allocator.skip(turn - done)
            self._allocate(name, self._schedule.activations[name])
            done = turn + 1
        self._allocator.skip(len(stretch.tasks) - done)

    def _ids(self) -> dict[str, int]:
        return {name: tensor.shared.id for name, tensor in self._tensors.items()}


class Recording:
    """`ids` are the `tensor_id`s, by name, of what was alive before the stretch or after it."""

    def __init__(self, device: Any, events: Sequence[Event], ids: Mapping[str, int]) -> None:
        works: list[Any] = [event.timing for event in events if event.timing]
        self.tape, self._ids = Tape(device, works), ids
        self._counts = [len(work.commands) for work in works]
        self._events = [event._replace(timing=None) for event in events]
        self._inner = {event.tensor_id for event in events if event.kind == "reuse"}

    def report(self, played: Played, ids: Mapping[str, int]) -> None:
        if is_tracing():
            renamed = {old: new_id() for old in self._inner}
            renamed |= {old: ids[name] for name, old in self._ids.items() if name in ids}
            record_later(lambda place: self._repeat(played, renamed, place))

    def _repeat(self, played: Played, ids: Mapping[Any, int], place: Place) -> Iterator[Event]:
        """The recorded events, with this run's tensors, times and line."""
        times, counts, done = played.times, iter(self._counts), 0
        for event in self._events:
            began, seconds, work, inputs = times[done], 0.0, None, event.inputs
            if event.kind == "kernel":
                first, done = done, done + next(counts)
                seconds, work = times[done] - began, self.tape.work(played, first, done)
                inputs = tuple(ids.get(each, each) for each in inputs)
            row: list[Any] = list(event)  # `_replace` would take most of a small model's time
            row[WHEN] = *place, event.node, began, seconds, work
            row[TENSOR], row[INPUTS] = ids.get(event.tensor_id, event.tensor_id), inputs
            yield Event._make(row)
