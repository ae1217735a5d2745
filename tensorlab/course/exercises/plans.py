"""Lesson 6: lifetimes from a list of steps, and a planner."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.course.checking import Call, drawn, shown
from tensorlab.course.mobilenet import mobilenet_v2

MIB = 2**20
BUDGET = 6 * MIB
NAMES = "xpaqbyc"  # in no order, so that only a step's place says when it runs
Rows = Sequence[tuple[int, ...]]  # each tensor's start, end and bytes

# Programs, and what each is there to teach.
PROGRAMS: list[tuple[dict[str, list[str]], str]] = [
    ({"a": []}, "Even a result that nobody reads needs memory for its own step."),
    ({"a": [], "b": ["a"]}, "A tensor is alive while it is read. `end` is the step after that."),
    (
        {"a": [], "b": ["a"], "c": ["b"], "d": ["c", "a"]},
        "A tensor can have several readers. Which of them decides when it may go?",
    ),
]
PROGRAMS += [
    (
        {name: [NAMES[n] for n in picks[at : at + 2] if n < at] for at, name in enumerate(NAMES)},
        "A result lives until its last reader has run or, if it has none, for one step.",
    )
    for picks in drawn(30, *[range(5)] * 8)
]


def check_lifetimes(lifetimes_of: Any) -> str:
    for steps, hint in PROGRAMS:
        call = Call(f"lifetimes_of({steps})", lifetimes_of=lifetimes_of)
        if not isinstance(call.result, Mapping) or set(call.result) != set(steps):
            raise call.wrong(f"gave {shown(call.result)}.", "Give a dict with every name in it.")
        for start, name in enumerate(steps):
            readers = [step for step, reads in enumerate(steps.values()) if name in reads]
            found, wanted = call.result[name], (start, max([start, *readers]) + 1)
            if not np.array_equal(found, wanted):
                raise call.wrong(f"gave {name!r} {shown(found)}, and should give {wanted}.", hint)
    return "It handles chains, skip connections and results that nobody reads."


def check_planner(planner: Any) -> str:
    cases = [(_chain(4), 1), (_chain(4, 4), 1), (_chain(3, 3), 4), (_chain(4, 9, 2, 7), 4)]
    cases += [(rows, 2 ** (number % 4)) for number, rows in enumerate(generated_rows(30))]
    for rows, alignment in cases:
        _plan_of(planner, *named(rows), alignment)
    call, plan = _plan_of(planner, *named(_chain(4, 4, 4)), 1)
    if plan.nbytes > 8:
        raise call.wrong(
            f"takes {plan.nbytes} bytes, and 8 are enough.",
            "Two tensors may share bytes if one ends no later than the other starts.",
        )
    fused = mobilenet_v2().lifetimes(fuse_activations=True, include_io=False)
    text = "tl.course.mobilenet_v2().lifetimes(fuse_activations=True, include_io=False)"
    call, plan = _plan_of(planner, fused, text, 64)
    size = f"{plan.nbytes / MIB:.3f} MiB"
    if plan.nbytes > BUDGET:
        raise call.wrong(
            f"is a valid plan, but takes {size} of a budget of 6.",
            "Small tensors can fill the gaps between large ones. Who should choose first?",
        )
    return f"MobileNet v2 fits in {size}. The lower bound is {plan.lower_bound / MIB:.3f}."


def _chain(*sizes: int) -> Rows:
    return [(step, step + 2, size) for step, size in enumerate(sizes)]


def generated_rows(count: int) -> list[Rows]:
    """Problems of three tensors, and then of more, up to seven."""
    draws = drawn(count, *[range(5), range(1, 4), range(1, 10)] * 7)
    return [
        [(d[at], d[at] + d[at + 1], d[at + 2]) for at in range(0, 9 + 3 * (5 * n // count), 3)]
        for n, d in enumerate(draws)
    ]


def named(rows: Rows) -> tuple[list[tl.Lifetime], str]:
    """The lifetimes a, b, c and so on, and the text that makes them."""
    fields = [(name, *row[:3]) for name, row in zip("abcdefg", rows, strict=False)]
    text = ", ".join(f"tl.Lifetime{each}" for each in fields)
    return [tl.Lifetime(*each) for each in fields], f"[{text}]"  # type: ignore[arg-type]


def _plan_of(planner: Any, given: list[tl.Lifetime], text: str, align: int) -> tuple[Call, tl.Plan]:
    call = Call(f"planner({text}, {align})", planner=planner)
    try:
        plan = tl.Plan(given, call.result, alignment=align, allow_clashes=True)
    except tl.TensorLabError as error:
        hint = "Give a dict from each name to an offset, rounded up to a multiple of `alignment`."
        raise call.wrong(f"gave {shown(call.result)}.\n{error}", hint) from error
    for clash in plan.clashes():
        raise call.wrong(
            f"gave {shown(call.result)}.\n{clash}",
            "Keep clear of every placed tensor that shares a step with this one.",
        )
    return call, plan
