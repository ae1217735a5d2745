"""Commands kept ready, so that queueing them again is one call of the driver for each."""

from __future__ import annotations

import time
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pyopencl as cl

from tensorlab.core.devices.opencl.programs import Compiled
from tensorlab.core.devices.opencl.work import QueuedWork, translating

if TYPE_CHECKING:
    from tensorlab.core.devices.opencl.device import OpenCLDevice


class Played(NamedTuple):
    events: list[cl.Event]  # one for each command
    times: list[float]  # when each was queued, and last when all had been


class Tape:
    """The commands of some traced work. It keeps their buffers alive, scratch memory included."""

    def __init__(self, device: OpenCLDevice, works: Iterable[QueuedWork]) -> None:
        self._device, self._commands = device, [each for work in works for each in work.commands]
        self._calls = [self._prepared(*command) for command in self._commands]

    def _prepared(self, what: Any, *arguments: Any) -> partial[cl.Event]:
        if not isinstance(what, Compiled):
            return partial(what, self._device.queue, *arguments)
        kernel = what.copy()  # its arguments are set once, so it cannot be shared
        kernel.set_args(*arguments[2:])
        return partial(cl.enqueue_nd_range_kernel, self._device.queue, kernel, *arguments[:2])

    def play(self) -> Played:
        queue, events, times = self._device.queue, [], [time.perf_counter()]
        with translating("replay a run"):
            for call in self._calls:
                events.append(call())
                times.append(time.perf_counter())
                if len(events) == 1:
                    queue.flush()  # so that the device starts
            queue.flush()
        return Played(events, times)

    def work(self, played: Played, first: int, end: int) -> QueuedWork:
        """Some of the commands, as an event's timing."""
        return QueuedWork(self._device.tick_seconds, played.times[first], played.events[first:end])
