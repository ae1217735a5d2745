"""Lesson 12: how onnxruntime's arena grows, and the options that tame it."""

import functools
from collections.abc import Mapping
from typing import Any

from tensorlab import course
from tensorlab.course.checking import Call, NotAttempted, Wrong, drawn, shown

# Each network's layers and its budget, in MiB.
BUDGETS = {"pair": ((2.4, 2.3), 5), "stairs": ((4.1, 4.2, 4.3, 4.4, 4.5, 4.6), 17)}
OPTIONS = {
    "enable_mem_pattern": (True, False),
    "arena_extend_strategy": ("kNextPowerOfTwo", "kSameAsRequested"),
}


def check_regions(regions: Any) -> str:
    cases: list[list[Any]] = [[1], [3], [1, 1], [3, 3], [2.4, 2.3, 4.7]]
    for requests in [*cases, *map(list, drawn(20, *[range(1, 20)] * 4))]:
        wanted, size = list[int](), 1
        for request in requests:
            wanted.append(next(size << n for n in range(9) if size << n >= request))
            size = wanted[-1] if wanted[-1] > size else 2 * size
        Call(f"regions({requests})", regions=regions).expect(
            wanted,
            "The size doubles before a region that is too small, or else after it: not both.",
        )
    return "For [2.4, 2.3, 4.7] it gives 4 + 4 + 8: the 16 MiB that the engine holds."


def check_session_options(answer: Any) -> str:
    if not isinstance(answer, Mapping) or set(answer) != set(BUDGETS):
        raise Wrong(f"{shown(answer)} lacks a network.", f"Keep the keys {list(BUDGETS)}.")
    said: list[str] = []
    for name, (layers, budget) in BUDGETS.items():
        if (options := answer[name]) is ...:
            raise NotAttempted(" ".join([*said, f"{name!r} has no options yet."]))
        if not isinstance(options, dict) or any(
            options[x] not in OPTIONS.get(x, ()) for x in options
        ):
            raise Wrong(f"{shown(options)} is not a dict of options.", f"Choose from {OPTIONS}.")
        held = _held(layers, **options) / 2**20
        said.append(f"For {name!r}, onnxruntime holds {held:.1f} MiB of a budget of {budget}.")
        if held > budget:
            raise Wrong(said[-1], "Does it grow in the second run? Can a freed region be reused?")
    return " ".join(said)


@functools.cache
def _held(layers: tuple[float, ...], **options: Any) -> int:
    return course.chain(*layers).measure("onnxruntime", **options).arena_bytes
