"""Findings about values that cross between host and device, or fail to."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cache

from tensorlab.core.events.callers import Call
from tensorlab.core.events.event import Event
from tensorlab.tracing import flow
from tensorlab.tracing.findings import (
    Finding,
    by_line,
    grouped,
    listed,
    milliseconds,
    subject,
    times,
    total_bytes,
)

SPARSE = 64  # a download is wasted if no more than one element in this many is used
LONG_WAIT_SECONDS = 0.05
MOST_READS_FOLLOWED = 8

Trip = tuple[Event, Event]  # a download, and the upload that takes its values back


def round_trips(events: Sequence[Event]) -> Iterator[Finding]:
    """Values that come down and go up again, over and over. A new frame going up is no trip."""
    own = [event for event in events if event.node is None]
    by_upload = {id(up): (down, up) for down, up in (*_array_trips(own), *_same_tensor_trips(own))}
    for trips in grouped(by_upload.values(), lambda trip: (trip[0].where, trip[1].where)):
        if len(trips) > 1:
            downloads, uploads = zip(*trips, strict=True)
            yield Finding(
                "round_trip",
                f"A round trip in a loop: {subject(downloads)} came to the host here and went "
                f"back at {uploads[0].where}, {times(len(trips))}, moving "
                f"{total_bytes(downloads + uploads)}. Do that step on the device, with tl.ops or "
                "a tl.Kernel, and read once after the loop.",
                downloads[0].where,
            )


def is_read(event: Event) -> bool:
    """Whether the host takes delivery of a download, which may have been prefetched."""
    return event.kind in ("download", "wait") and event.action not in ("prefetch", "synchronize")


def _same_tensor_trips(events: Sequence[Event]) -> Iterator[Trip]:
    """A tensor is downloaded, perhaps edited, and uploaded again."""
    downloads: dict[int | None, Event] = {}
    for event in events:
        if event.kind == "download":
            downloads[event.tensor_id] = event
        elif event.kind == "state" and (event.action == "overwrite" or event.after == "DEVICE"):
            downloads.pop(event.tensor_id, None)
        elif event.kind == "upload":
            download = downloads.pop(event.tensor_id, None)
            if download and download.device == event.device:
                yield download, event


def _array_trips(events: Sequence[Event]) -> Iterator[Trip]:
    """A downloaded array, or one worked out from it, fills a tensor that is then uploaded.

    Without the program's source the order of its loop must do: one that feeds new frames begins
    with an upload, and one that sends values back, with a download.
    """
    reads: dict[tuple[Call, ...], Event] = {}  # the latest of each place, until it is sent back
    fills: dict[int | None, Event | None] = {}  # for a tensor, the read that it was filled from
    first_seen: dict[tuple[Call, ...], int] = {}
    feeds = cache(flow.feeds)

    def source(fill: Event) -> Event | None:
        for read in reversed(reads.values()):
            is_fed = feeds(read.calls, fill.calls)
            if is_fed is None:
                is_next = first_seen[read.calls] + 1 == first_seen[fill.calls]
                is_fed = is_next and read.shape == fill.shape and read.line <= fill.line
            if is_fed:
                return read
        return None

    for event in (each for each in events if each.calls):
        first_seen.setdefault(event.calls, len(first_seen))
        if event.kind == "state":
            fills[event.tensor_id] = source(event)
        elif event.kind == "upload":
            read = fills.pop(event.tensor_id) if event.tensor_id in fills else source(event)
            if read and read.device == event.device:
                yield reads.pop(read.calls, read), event
        elif is_read(event):
            reads.pop(event.calls, None)
            reads[event.calls] = event
            if len(reads) > MOST_READS_FOLLOWED:
                del reads[next(iter(reads))]


def element_downloads(events: Sequence[Event]) -> Iterator[Finding]:
    """Downloads of which next to nothing was used while the host's copy lasted."""
    downloads: list[Event] = []
    used: list[float] = []
    latest: dict[int | None, int] = {}
    for event in events:
        if event.kind != "state" or event.action not in ("read", "write"):
            continue
        if event.before == "DEVICE":
            latest[event.tensor_id] = len(downloads)
            downloads.append(event)
            used.append(0)
        if event.tensor_id in latest:
            used[latest[event.tensor_id]] += math.inf if event.elements is None else event.elements
    wasted = [
        event._replace(elements=int(count))
        for event, count in zip(downloads, used, strict=True)
        if count * SPARSE <= math.prod(event.shape)
    ]
    for group in by_line(wasted):
        count = sum(event.elements or 0 for event in group)
        repeats = f" {times(len(group))}" if len(group) > 1 else ""
        yield Finding(
            "element_download",
            f"All of {subject(group)} was downloaded{repeats}, {total_bytes(group)}, "
            f"to {group[0].action} {'one element' if count == 1 else f'{count:,} elements'}. "
            "Have a kernel pick out or change what you need, or do all the indexing in one go.",
            group[0].where,
        )


def queue_waits(events: Sequence[Event]) -> Iterator[Finding]:
    """Reads that look slow, but spent their time behind earlier work, at once or in many parts."""
    queues: dict[str | None, deque[Event]] = defaultdict(deque)
    slow: list[tuple[Event, float, list[Event], float]] = []
    for event in events:
        if event.kind == "kernel" and event.timing:
            queues[event.device].append(event)
        elif event.kind in ("download", "wait") and event.timing and event.seconds:
            started, queue, ahead = event.timing.times()[1], queues[event.device], []
            while queue and queue[0].time <= event.timing.times()[0]:
                ahead.append(queue.popleft())
            runs = [(kernel, _run_since(kernel, event.time)) for kernel in ahead]
            # A driver may compile a kernel while it is queued. That happens once, so is let off.
            waited = started - event.time
            held_up = sum(seconds for _, seconds in runs) if runs else waited
            # A short wait costs nothing if the device has the next round to go on with.
            counts = held_up >= LONG_WAIT_SECONDS or (runs and not queue)
            if event.node is None and counts and held_up >= event.copy_seconds:
                slow.append((event, waited, [kernel for kernel, run in runs if run], held_up))
    for group in grouped(slow, lambda each: each[0].where):
        if sum(each[3] for each in group) < LONG_WAIT_SECONDS:
            continue
        reads = [each[0] for each in group]
        repeats = f" {times(len(group))}" if len(group) > 1 else ""
        ops = listed(kernel.op for each in group for kernel in each[2])
        yield Finding(
            "queue_wait",
            f"Reading {subject(reads)}{repeats} waited "
            f"{milliseconds(sum(each[1] for each in group))} for "
            f"{ops or 'earlier work'} in the queue; copying its {total_bytes(reads)} took only "
            f"{milliseconds(sum(read.copy_seconds for read in reads))}. Speed up that work, or "
            "call prefetch() and do something else meanwhile, or await read_async().",
            reads[0].where,
        )


def _run_since(kernel: Event, moment: float) -> float:
    assert kernel.timing is not None
    _, started, ended = kernel.timing.times()
    return max(ended - max(started, moment), 0)


def fallbacks(events: Sequence[Event]) -> Iterator[Finding]:
    """Operators of a model that the host computed."""
    moved = Counter[tuple[str, str | None]]()
    for event in events:
        if event.kind in ("upload", "download"):
            moved[event.where, event.node] += event.nbytes
    # The host knows every shape, so asking for one fetches nothing.
    computed = (e for e in events if e.kind == "fallback" and e.op not in ("Shape", "Size"))
    for group in grouped(computed, lambda event: (event.where, event.op)):
        first, nodes = group[0], dict.fromkeys(event.node for event in group)
        repacked = f" and repacking {total_bytes(group)}" if first.nbytes else ""
        yield Finding(
            "fallback",
            f"{first.op} fell back to the host {times(len(group))}, at {listed(nodes)} "
            f"({first.action}), transferring "
            f"{sum(moved[first.where, node] for node in nodes):,} bytes{repacked} in "
            f"{milliseconds(sum(event.seconds for event in group))}. Replace it with operators "
            "that have kernels, or move it to the start or the end of the model.",
            first.where,
        )


def stale_reads(events: Sequence[Event]) -> Iterator[Finding]:
    """Operations under `manual_flush` that missed the host's changes."""
    for group in by_line(event for event in events if event.kind == "stale"):
        yield Finding(
            "stale_read",
            f"{group[0].op} read stale values of {subject(group)} {times(len(group))}, "
            f"{total_bytes(group)}: the host's changes had not been uploaded. Call flush() "
            "first, or leave the manual_flush block.",
            group[0].where,
        )
