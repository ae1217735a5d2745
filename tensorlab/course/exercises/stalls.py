"""Lesson 9: where the time of a read went, and a loop that reads a frame late."""

from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.course.checking import Call, drawn
from tensorlab.course.pipeline import Scorer

# When the host asked, and when the copy started and ended; and a hint.
STALLS = [
    ((0, 5, 6), "The host waits until the copy starts, and then sits through the copy."),
    ((10, 13, 15), "These are readings of a clock, and the answers are lengths of time."),
    ((4, 3, 7), "A prefetch had begun this copy. Count only what came after the asking."),
    ((9, 3, 7), "A prefetch had finished this copy. How long was the host held up?"),
]
STALLS += [
    ((asked, started, started + length), "The asking may come before, during or after the copy.")
    for asked, started, length in drawn(200, range(30), range(20), range(10))
]


def check_split(split: Any) -> str:
    for (asked, started, ended), hint in STALLS:
        copying = [tick >= started for tick in range(asked, ended)]  # each tick of the stall
        wanted = copying.count(False), copying.count(True)
        Call(f"split{asked, started, ended}", split=split).expect(wanted, hint)
    return "It handles plain reads, and prefetches that are under way or done."


def check_pipeline(pipelined: Any) -> str:
    network = Scorer("cpu", side=4)
    scores = [network(network.frame(number)).numpy().item() for number in range(7)]
    for count in (1, 2, 3, 4, 7):
        text = f"pipelined([network.frame(n) for n in range({count})], network)"
        with tl.Trace() as trace:
            call = Call(text, pipelined=pipelined, network=network)
        hint = "Give one number for each frame, in order. The last is read after the loop."
        call.expect(scores[:count], hint, read=np.ravel)
        story = _story(trace)
        if fault := _first_fault(story, count):
            raise call.wrong(f"did: {', '.join(story) or 'nothing'}.", fault)
    return "Each score is prefetched at once, and read just after the next frame is launched."


def _story(trace: tl.Trace) -> list[str]:
    """What was done with each frame's score, in order: "launch 0", "prefetch 0", "read 0"."""
    story: list[str] = []
    numbers: dict[int | None, int] = {}
    for event in trace.events:
        if event.op == "conv2d" and event.nbytes == 4:  # the network's last kernel
            story.append(f"launch {numbers.setdefault(event.tensor_id, len(numbers))}")
        elif event.tensor_id not in numbers:
            story += ["stall"] if event.kind in ("wait", "download") else []
        elif (event.kind, event.action) in [("download", "prefetch"), ("state", "read")]:
            story.append(f"{event.action} {numbers[event.tensor_id]}")
    return story


def _first_fault(story: list[str], count: int) -> str | None:
    def when(verb: str, frame: int) -> int:
        step = f"{verb} {frame}"
        return story.index(step) if step in story else len(story)

    if when("launch", count) < len(story) or any(f"read {n}" not in story for n in range(count)):
        return "Run the network once for each frame, and read the score that it gives."
    if "stall" in story[when("launch", 0) : when("launch", count - 1)]:
        return "synchronize(), like any other read, holds the host up until the queue is empty."
    for number in range(count - 1):
        read, next_launch = when("read", number), when("launch", number + 1)
        if read < next_launch:
            return f"Reading {number} this early waits for it. Launch the next frame first."
        if when("prefetch", number) > next_launch:
            return f"The download of {number} is queued behind the next frame. Prefetch it."
        if read > when("launch", number + 2):
            return f"Score {number} is read more than one frame late, which adds latency."
    return None
