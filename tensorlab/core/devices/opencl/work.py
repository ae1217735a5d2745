"""Commands in an OpenCL queue: waiting for them, and asking the driver when they ran."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyopencl as cl

from tensorlab.errors import DeviceError, OutOfMemoryError

OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)
MOMENT = cl.profiling_info


def translated(error: cl.Error, doing: str) -> Exception:
    """pyopencl's errors are not the built-ins that their names suggest; ours are."""
    kind = OutOfMemoryError if getattr(error, "code", None) in OUT_OF_MEMORY else DeviceError
    return kind(f"OpenCL failed to {doing}: {error}")


@contextmanager
def translating(doing: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise translated(error, doing) from error


def tick_seconds(device: cl.Device) -> float:
    """The unit of the device's clock: a nanosecond, but a cycle of 24 MHz on Apple's own GPUs."""
    return 1 / 24e6 if device.platform.name == "Apple" and device.name.startswith("Apple") else 1e-9


class QueuedWork:
    """Commands that follow one another in the queue."""

    def __init__(
        self, tick_seconds: float, queued: float = 0.0, events: Iterable[cl.Event] = ()
    ) -> None:
        self._tick, self.events = tick_seconds, list(events)
        self._times = (queued or time.perf_counter(),) * 3
        self.commands: list[tuple[Any, ...]] = []  # what to call, and with what, if that is wanted

    def add(self, event: cl.Event) -> None:
        """Take in a command that has just been queued."""
        if not self.events:
            self._times = (time.perf_counter(),) * 3
        self.events.append(event)

    def done(self) -> bool:
        return all(event.command_execution_status <= 0 for event in self.events[-1:])

    def wait(self) -> None:
        if not (events := self.events):
            return
        with translating("finish a command"):
            events[-1].wait()
            # The device has its own clock. The moment of queueing is known by both.
            first: Any = events[0].get_profiling_info
            last: Any = events[-1].get_profiling_info
            queued, zero = self._times[0], first(MOMENT.QUEUED)
            started, ended = first(MOMENT.START) - zero, last(MOMENT.END) - zero
        self._times = (queued, queued + started * self._tick, queued + ended * self._tick)
        self.events = []  # a transfer's event keeps the host array alive

    def times(self) -> tuple[float, float, float]:
        with suppress(DeviceError):  # whoever needs the result is told; here it took no time
            self.wait()
        return self._times
