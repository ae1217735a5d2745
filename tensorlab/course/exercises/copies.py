"""Lesson 8: the state table, and a loop with as few transfers as it can have."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.course.checking import Call, NotAttempted, Wrong, drawn, shown

STATES = ("DEVICE", "SYNCED", "DIRTY")
LONGEST = 5
# Each action, with the question that leads to its row.
ACTIONS: dict[str, tuple[Callable[[tl.Tensor], object], str]] = {
    "read": (lambda t: t[0], "A read needs a host copy. Does it change what the device has seen?"),
    "write": (lambda t: t.__setitem__(0, 7), "Afterwards, has the device seen the new value?"),
    "flush": (
        lambda t: t.flush(),
        "A flush only sends pending changes. It makes and drops no copy.",
    ),
    "kernel writes": (lambda t: tl.ops.relu(t, out=t), "Is the host's copy of any use afterwards?"),
}


def check_transitions(table: Any) -> str:
    if not isinstance(table, Mapping) or not all(
        isinstance(table.get(action), Mapping) and set(table[action]) == set(STATES)
        for action in ACTIONS
    ):
        raise Wrong(
            f"The answer should have a row for each of {list(ACTIONS)}, keyed by {list(STATES)}.",
            "Keep the lesson's dict, and replace only each `...`.",
        )
    if all(table[action][state] is ... for action in ACTIONS for state in STATES):
        raise NotAttempted
    sequences = [
        sequence
        for length in range(1, LONGEST + 1)
        for sequence in itertools.product(ACTIONS, repeat=length)
    ]
    for sequence in sequences:
        _check_last_step(table, sequence)
    return (
        f"It agrees with a real tensor on all {len(sequences):,} sequences of up to five actions."
    )


def _check_last_step(table: Mapping[str, Mapping[str, Any]], sequence: tuple[str, ...]) -> None:
    """The steps before the last are a shorter sequence, which has passed already."""
    with tl.Tensor([1.0, 2.0], device="cpu") as tensor:
        for action in sequence:
            before = tensor.state.name
            ACTIONS[action][0](tensor)
        after = tensor.state.name
    claimed = table[action][before]
    if str(claimed).strip().upper() != after:
        fault = "has no answer yet" if claimed is ... else f"does not lead to {shown(claimed)}"
        raise Wrong(
            f"From DEVICE, do: {', '.join(sequence)}. The last, {action!r} in {before}, {fault}.",
            ACTIONS[action][1],
        )


def check_one_trip(brighten: Any) -> str:
    for rounds, pixels in enumerate(drawn(7, range(1, 4), range(4, 100), range(130, 256)), start=1):
        with tl.Trace() as trace:
            text = f"brighten(np.float32([[{list(pixels)}]]), {rounds}, 'cpu')"
            call = Call(text, brighten=brighten)
            wanted = np.minimum(np.array([[pixels]]) * 2**rounds, 255)
            call.expect(wanted, "Each round doubles the last result, up to 255.")
        for kind, hint in [
            ("upload", "Make one tensor, and pass it on. Even tl.Tensor(2.0) is an upload."),
            ("download", "Any look at the values is a download. Look once, at the end."),
        ]:
            if trace.count(kind) > 1:
                raise call.wrong(f"made {trace.count(kind)} {kind}s, and needs 1.", hint)
        chain = _kernels_behind_the_download(trace)
        if chain.count("add") < rounds or "clip" not in chain:
            raise call.wrong(
                f"downloaded the work of {', '.join(chain) or 'no kernel'}.",
                "The device must do the arithmetic: tl.ops.add in each round, and tl.ops.clip.",
            )
    return "One upload and one download, however many rounds there are."


def _kernels_behind_the_download(trace: tl.Trace) -> list[str]:
    """The longest chain of operations that leads to what was downloaded."""
    chains = defaultdict[int | None, list[str]](list)
    for event in trace.events:
        if event.kind == "kernel" and event.device:
            longest = max((chains[each] for each in event.inputs), key=len, default=[])
            chains[event.tensor_id] = [*longest, str(event.op)]
        elif event.kind == "download":
            return chains[event.tensor_id]
    return []
