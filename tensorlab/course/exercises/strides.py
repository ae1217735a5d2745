"""Lesson 1: offsets, and which expressions copy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.course.checking import Call, Wrong, shown


def check_offset(offset: Any) -> str:
    views = _views()
    for view in views:
        strides = tuple(stride // view.itemsize for stride in view.strides)
        for index in np.ndindex(view.shape):
            Call(f"offset({index}, {strides})", offset=offset).expect(
                view[index] - view.flat[0],  # each element holds its own address
                "A stride is the length of one step along its axis, and the index says how "
                "many steps to take. Every axis counts, however many there are.",
            )
    return f"It finds every element of {len(views)} NumPy views, of up to five axes."


def _views() -> list[Array]:
    """Sliced, reversed and transposed views of a counting array, the simplest first."""
    random = np.random.default_rng(0)
    views: list[Array] = [np.arange(2), np.arange(4)[::2], np.arange(6).reshape(2, 3)]
    for rank in (2, 3, 4, 5):
        for _ in range(5):
            shape = random.integers(2, 5, rank)
            steps = tuple(slice(None, None, step) for step in random.choice([1, 2, -1], rank))
            whole = np.arange(shape.prod()).reshape(shape)
            views.append(whole[steps].transpose(random.permutation(rank)))
    return views


def check_view_or_copy(answer: Any) -> str:
    a = np.arange(24).reshape(4, 6)
    results = {
        "a.T": (a.T, "Could the two strides simply change places?"),
        "a[:, ::2]": (a[:, ::2], "How far apart in memory are the columns that are kept?"),
        "a[::-1]": (a[::-1], "A stride may be negative."),
        "a.reshape(8, 3)": (a.reshape(8, 3), "Does the order of the elements change?"),
        "a.T.reshape(24)": (a.T.reshape(24), "List its first six offsets. Is there one stride?"),
        "a[[0, 1, 3]]": (a[[0, 1, 3]], "Is there one stride from each of these rows to the next?"),
    }
    if not isinstance(answer, Mapping) or set(answer) != set(results):
        raise Wrong(
            f"The answer should be a dict with the keys {list(results)}.",
            "Keep the lesson's dict, and replace only each `...`.",
        )
    for text, (result, hint) in results.items():
        found = answer[text]
        if str(found).strip().lower() != ("view" if np.shares_memory(a, result) else "copy"):
            fault = "has no answer yet" if found is ... else f"is not {shown(found)}"
            raise Wrong(f"{text} {fault}.", f'{hint} Say "view" or "copy".')
    return "np.shares_memory agrees on all six."
