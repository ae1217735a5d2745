"""Findings about a loop that does the same transfer, or the same wait, in every round."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from tensorlab.core.events.event import Event
from tensorlab.tracing.findings import Finding, by_line, milliseconds, subject, times, total_bytes
from tensorlab.tracing.transfer_rules import SPARSE, is_read

ROUNDS = 4  # fewer than this are not yet a habit
MOST_IN_A_ROUND = 8  # transfers of one line that are told apart


def unchanged_uploads(events: Sequence[Event]) -> Iterator[Finding]:
    """Lines that keep sending what they have sent before, and could have left on the device."""
    latest: dict[int | None, Event] = {}
    changed: set[int] = set()  # the uploads that a kernel then wrote over
    alive: dict[str, set[int | None]] = defaultdict(set)
    most_alive = Counter[str]()
    for event in events:
        is_copy = event.kind == "kernel" and event.op in ("copy", "convert", "cast")
        upload = latest.get(event.inputs[0]) if is_copy else None
        if upload := event if event.kind == "upload" else upload:
            latest[event.tensor_id] = upload
            alive[upload.where].add(event.tensor_id)
            most_alive[upload.where] = max(most_alive[upload.where], len(alive[upload.where]))
        elif upload := latest.get(event.tensor_id):
            if event.kind == "kernel":
                changed.add(id(upload))
            elif event.after == "DISPOSED":
                alive[upload.where].discard(event.tensor_id)
    for line in by_line(e for e in events if e.kind == "upload" and e.node is None):
        sent = [(e.checksum, e.nbytes, e.device, id(e) in changed and id(e)) for e in line]
        # Equal tensors that are kept side by side are wanted. A variable holds two for a moment.
        repeats = len(line) - max(len(set(sent)), most_alive[line[0].where] - 1)
        is_habit = repeats > len(line) / 2 or (_recurs(sent) and _is_large(line))
        if line[0].checksum is not None and repeats >= ROUNDS - 1 and is_habit:
            yield Finding(
                "unchanged_upload",
                f"This line uploaded {subject(line)} {times(len(line))}, {total_bytes(line)}, "
                f"and {repeats:,} of those repeated unchanged values. Upload them once, before the "
                "loop, and keep the tensor.",
                line[0].where,
            )


def _recurs(sent: Sequence[Hashable]) -> bool:
    """Whether the same comes up in each round, as a mask does that goes beside each new frame."""
    return any(len(set(sent[turn])) == 1 for turn in _turns(len(sent)))


def _turns(count: int) -> Iterator[slice]:
    """A line may make several transfers in a round. Each of these picks one from every round."""
    for period in range(2, min(MOST_IN_A_ROUND, count // ROUNDS) + 1):
        yield from (slice(start, None, period) for start in range(period))


def _is_large(transfers: Sequence[Event]) -> bool:
    return max(math.prod(event.shape) for event in transfers) >= SPARSE


def _repeats(events: Sequence[Event]) -> set[int]:
    """The reads that go on with a computation. The result of each new frame is no such read.

    But a state is one computation, whatever is added to it, as it goes on from the last read.
    """
    readers: dict[int | None, set[str]] = defaultdict(set)  # of a tensor, or of its ingredients
    newest: dict[int | None, int] = {}  # for a tensor, when its newest ingredient was first used
    rounds: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)  # a read for each kernel
    repeats, last_kernel = set(), 0
    unchanged: set[int | None] = set()  # the tensors that have been read since their last write
    for number, event in enumerate(events):
        if event.kind == "upload":
            newest.pop(event.tensor_id, None)
            readers.pop(event.tensor_id, None)
            unchanged.discard(event.tensor_id)
        elif event.kind == "kernel":
            readers[event.tensor_id] = {line for each in event.inputs for line in readers[each]}
            ages = [newest.setdefault(each, number) for each in event.inputs]
            newest[event.tensor_id], last_kernel = max(ages, default=number), number
            unchanged.discard(event.tensor_id)
        elif is_read(event):
            age = newest.get(event.tensor_id, number)
            rounds[event.where, age].setdefault(last_kernel, id(event))
            if event.tensor_id in unchanged or event.where in readers[event.tensor_id]:
                repeats.add(id(event))
            readers[event.tensor_id].add(event.where)
            unchanged.add(event.tensor_id)
    return repeats.union(*([*x.values()][1:] for x in rounds.values() if len(x) >= ROUNDS))


def repeated_reads(events: Sequence[Event]) -> Iterator[Finding]:
    """Lines that read in every round of one computation, alone or beside new results."""
    repeats = _repeats(events)
    for line in by_line(e for e in events if is_read(e) and e.node is None):
        is_repeat = [id(event) in repeats for event in line]
        turns = (line[turn] for turn in _turns(len(line)) if all(is_repeat[turn][1:]))
        group = line if sum(is_repeat) >= max(ROUNDS - 1, len(line) / 2) else next(turns, None)
        if not group:
            continue
        if _is_large(group):
            yield Finding(
                "repeated_download",
                f"All of {subject(group)} was downloaded {times(len(group))}, "
                f"{total_bytes(group)}, in the course of one computation. Reduce or collect it on "
                "the device, and read once after the loop.",
                group[0].where,
            )
        elif group[0].kind == "download":  # and not the end of a prefetch
            yield _repeated_wait(f"Reading {subject(group)}", group)


def repeated_synchronizing(events: Sequence[Event]) -> Iterator[Finding]:
    """`synchronize` after each round's kernels."""
    steps = [e for e in events if e.kind == "kernel" or e.action == "synchronize"]
    waits = (wait for last, wait in pairwise(steps) if (last.kind, wait.kind) == ("kernel", "wait"))
    for group in by_line(wait for wait in waits if wait.node is None):
        if len(group) >= ROUNDS:
            yield _repeated_wait("synchronize()", group)


def _repeated_wait(cause: str, waits: list[Event]) -> Finding:
    return Finding(
        "repeated_wait",
        f"{cause} made the host wait for the device in every round: {times(len(waits))}, "
        f"{milliseconds(sum(wait.seconds for wait in waits))} in all. The queue then runs empty. "
        "Wait once after the loop, or prefetch() and read a round later.",
        waits[0].where,
    )
