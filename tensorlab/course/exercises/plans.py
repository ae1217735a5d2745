"""Lesson 6: lifetimes from a list of steps, and a planner."""

import functools
from collections.abc import Mapping
from typing import Any

from tensorlab.course.checking import Wrong, call, expect, shown
from tensorlab.course.mobilenet import mobilenet_v2
from tensorlab.errors import TensorLabError
from tensorlab.planning.lifetime import Lifetime
from tensorlab.planning.plan import Plan

MIB = 2**20
BUDGET = 6 * MIB

# Steps, the lifetimes that they give, and what the case is there to teach.
PROGRAMS: list[tuple[dict[str, list[str]], dict[str, tuple[int, int]], str]] = [
    ({"a": []}, {"a": (0, 1)}, "Even a result that nobody reads needs memory for its own step."),
    (
        {"a": [], "b": ["a"]},
        {"a": (0, 2), "b": (1, 2)},
        "A tensor is alive while it is being read, and `end` is the step after that.",
    ),
    (
        {"a": [], "b": ["a"], "c": ["b"], "d": ["c", "a"]},
        {"a": (0, 4), "b": (1, 3), "c": (2, 4), "d": (3, 4)},
        "A tensor can have several readers. Which of them decides when it may go?",
    ),
    (
        {"x": [], "spare": ["x"], "p": ["x"], "q": ["p", "p"], "y": ["q"]},
        {"x": (0, 3), "spare": (1, 2), "p": (2, 4), "q": (3, 5), "y": (4, 5)},
        "A result that nobody reads lives for one step, wherever it stands.",
    ),
]


def check_lifetimes(lifetimes_of: Any) -> str:
    for steps, wanted, hint in PROGRAMS:
        case = f"lifetimes_of({steps})"
        found = call(lifetimes_of, {name: list(reads) for name, reads in steps.items()}, case=case)
        if not isinstance(found, Mapping) or set(found) != set(wanted):
            raise Wrong(f"{case} gave {shown(found)}.", "Give a dict with every name in it.")
        for name, span in wanted.items():
            expect(found[name], span, case=f"{case}[{name!r}]", hint=hint)
    return "It handles chains, skip connections and results that nobody reads."


def check_planner(planner: Any) -> str:
    for sizes, alignment in [((4,), 1), ((4, 4), 1), ((3, 3), 4), ((4, 9, 2, 7), 4)]:
        _plan_of(planner, _chain(*sizes), alignment)
    skip = [Lifetime("skip", 0, 4, 4), *_chain(4, 8, 2)]
    _plan_of(planner, skip, 1)
    if (nbytes := _plan_of(planner, _chain(4, 4, 4), 1).nbytes) > 8:
        raise Wrong(
            f"{_case(_chain(4, 4, 4), 1)} takes {nbytes} bytes, and 8 are enough.",
            "Two tensors may share bytes if one ends no later than the other starts.",
        )
    plan = _plan_of(planner, _mobilenet(), 64)
    size = f"{plan.nbytes / MIB:.3f} MiB"
    if plan.nbytes > BUDGET:
        raise Wrong(
            f"The plan for MobileNet v2 is valid, but takes {size} of a budget of 6.",
            "Small tensors can fill the gaps between large ones. Who should choose first?",
        )
    return f"MobileNet v2 fits in {size}. The lower bound is {plan.lower_bound / MIB:.3f}."


def _chain(*sizes: int) -> list[Lifetime]:
    return [Lifetime("abcd"[step], step, step + 2, size) for step, size in enumerate(sizes)]


@functools.cache
def _mobilenet() -> list[Lifetime]:
    return mobilenet_v2().lifetimes(fuse_activations=True, include_io=False)


def _case(lifetimes: list[Lifetime], alignment: int) -> str:
    listed = ", ".join(f"Lifetime{(e.name, e.start, e.end, e.nbytes)}" for e in lifetimes)
    return f"planner([{listed if len(lifetimes) < 9 else 'MobileNet v2'}], {alignment})"


def _plan_of(planner: Any, lifetimes: list[Lifetime], alignment: int) -> Plan:
    case = _case(lifetimes, alignment)
    offsets = call(planner, list(lifetimes), alignment, case=case)
    try:
        return Plan(lifetimes, offsets, alignment=alignment)
    except TensorLabError as error:
        raise Wrong(
            f"{case} gave {shown(offsets)}.\n{error}",
            "Give a dict from each name to an offset. Round up to a multiple of `alignment`, and "
            "keep clear of every placed tensor that shares a step with this one.",
        ) from error


EXERCISES = {"lifetimes": check_lifetimes, "planner": check_planner}
