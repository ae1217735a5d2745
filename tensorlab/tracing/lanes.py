"""Events as periods in lanes, one for the host and one for each device: what any timeline draws.

Times are in seconds from the start of the first event.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.core.events.event import Event, Finished

HOST = "host"


class Period(NamedTuple):
    """`activity` is "enqueue", "wait", "run" or "copy". The periods of a lane never overlap."""

    activity: str
    start: float
    end: float
    event: Event

    @property
    def name(self) -> str:
        event = self.event
        what = event.op or ("synchronize" if event.action == "synchronize" else event.kind)
        return f"{'download' if what == 'wait' else what} {event.tensor or ''}".strip()


def origin(events: Sequence[Event]) -> float:
    return min((event.time for event in events), default=0.0)


def by_lane(events: Sequence[Event]) -> dict[str, list[Period]]:
    """The periods of the host and of each device, in order. This waits for work still queued."""
    result: dict[str, list[Period]] = {HOST: []}
    zero = origin(events)
    for event in events:
        if event.kind == "fallback":
            _insert_fallback(result[HOST], event, event.time - zero)
        for lane, activity, start, end in _parts(event):
            period = Period(activity, start - zero, max(start, end) - zero, event)
            result.setdefault(lane, []).append(period)
    return {lane: _without_overlaps(periods) for lane, periods in result.items()}


def _without_overlaps(periods: list[Period]) -> list[Period]:
    """Move each period back until it ends where the next one starts.

    A device's clock is matched to the host's anew for each event, just after it is queued. So a
    period may be placed late, but never early, and its length is right.
    """
    moved, limit = [], math.inf
    for period in reversed(periods):
        if period.end > limit:
            period = period._replace(start=max(limit - (period.end - period.start), 0.0), end=limit)
        moved.append(period)
        limit = period.start
    return moved[::-1]


def _insert_fallback(periods: list[Period], event: Event, start: float) -> None:
    """A fallback includes its transfers. The host computes between the downloads and uploads."""
    place, end = len(periods), start + event.seconds
    while place and periods[place - 1].event.kind == "upload" and periods[place - 1].start >= start:
        place -= 1
        end = periods[place].start
    start = max(start, periods[place - 1].end if place else 0.0)
    periods.insert(place, Period("run", start, max(start, end), event))


def _parts(event: Event) -> list[tuple[str, str, float, float]]:
    began, returned = event.time, event.time + event.seconds
    if event.kind not in ("kernel", "upload", "download", "wait"):
        return []
    if event.timing is None or event.device is None:
        return [(HOST, "wait" if event.kind == "wait" else "run", began, returned)]
    _, started, ended = event.timing.times()
    if event.kind == "kernel":
        activity = "run" if isinstance(event.timing, Finished) else "enqueue"  # a CPU has no queue
        return [(HOST, activity, began, returned), (event.device, "run", started, ended)]
    on_device = [] if event.kind == "wait" else [(event.device, "copy", started, ended)]
    if event.action == "prefetch":
        return [(HOST, "enqueue", began, returned), *on_device]
    turn = min(max(started, began), returned)
    waiting = [(HOST, "wait", began, turn)] if turn > began else []
    return [*waiting, (HOST, "copy", turn, min(ended, returned)), *on_device]
