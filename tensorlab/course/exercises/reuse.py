"""Lesson 7: finding a clash in a plan, and ordering a graph to lower its peak."""

import itertools
from typing import Any

import tensorlab as tl
from tensorlab.course.checking import Call, Wrong, drawn, shown
from tensorlab.course.exercises.plans import Rows, generated_rows, named
from tensorlab.course.small_models import branches
from tensorlab.planning.lifetime import lower_bound

BRANCHES = {"a": (4, 3), "b": (9, 1), "c": (6, 2)}  # in KiB
TARGET_KIB = 12

# Each tensor's start, end, size and offset, and what the case is there to teach.
PLANS: list[tuple[Rows, str]] = [
    ([(0, 2, 4, 0), (1, 3, 4, 0)], "These two share a step and share their bytes."),
    ([(0, 2, 4, 0), (2, 3, 4, 0)], "`end` is the first step at which a tensor is no longer alive."),
    ([(0, 2, 4, 0), (1, 3, 4, 4)], "4 bytes at offset 0 are bytes 0 to 3."),
    ([(0, 2, 4, 0), (1, 3, 4, 3)], "Offsets need not be equal for the bytes to overlap."),
    ([(1, 3, 2, 4), (0, 4, 9, 0)], "One tensor may lie wholly inside the other, in either order."),
    ([(0, 4, 4, 0), (1, 3, 4, 4), (2, 4, 4, 0)], "Try every pair, not only neighbours."),
    ([(0, 2, 4, 0), (1, 3, 4, 4), (2, 4, 4, 0)], "A clash needs a shared step and a shared byte."),
]
PLANS += [
    ([(*row, at) for row, at in zip(rows, offsets, strict=False)], "List every pair that clashes.")
    for rows, offsets in zip(generated_rows(60), drawn(60, *[range(16)] * 7), strict=True)
]


def check_clashes(clashes: Any) -> str:
    for rows, hint in PLANS:
        lifetimes, text = named(rows)
        offsets = {each.name: row[3] for each, row in zip(lifetimes, rows, strict=True)}
        found = tl.Plan(lifetimes, offsets, allow_clashes=True).clashes()
        wanted = _in_order([(each.first.name, each.second.name) for each in found])
        Call(f"clashes({text}, {offsets})", clashes=clashes).expect(wanted, hint, read=_in_order)
    return f"It agrees with Plan.clashes on all {len(PLANS)} plans."


def _in_order(pairs: Any) -> list[tuple[str, ...]]:
    return sorted({tuple(sorted(pair)) for pair in pairs})


def check_order(order: Any) -> str:
    reads: dict[str, list[str]] = {f"{name}_wide": [] for name in BRANCHES}
    reads |= {name: [f"{name}_wide"] for name in BRANCHES} | {"y": list(BRANCHES)}
    if not isinstance(order, list | tuple) or sorted(map(str, order)) != sorted(reads):
        raise Wrong(f"{shown(order)} is no order.", f"List each of {list(reads)} once.")
    for early, late in itertools.combinations(order, 2):
        if late in reads[early]:
            raise Wrong(f"{early} comes before {late}, which it reads.", "Compute what it needs.")
    peak = lower_bound(branches(**BRANCHES).lifetimes(order=order)) // 1024
    if peak > TARGET_KIB:
        raise Wrong(
            f"That order is valid, and peaks at {peak} KiB. The target is {TARGET_KIB}.",
            "What a finished branch leaves behind is in the way of every later one.",
        )
    return f"It peaks at {peak} KiB."
