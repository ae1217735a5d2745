"""Values that changed places across axes, so that no table for each axis gives their addresses."""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlab.diagnosis.pair import Change, Pair, disorder


def regroupings(pair: Pair, *, is_plain: bool) -> Iterator[Pair]:
    """The pair after each that brings its sides much closer. A plain one has no layout undone."""
    plain = disorder(*pair.sample()[:2])
    for words, code, undo in (*_pixel_shuffles(pair), *(_transpositions(pair) if is_plain else ())):
        moved = pair.after(Change(words, undo, 1), eval(code, {"x": pair.expected}))
        if disorder(*moved.sample()[:2]) < 0.3 * plain:
            yield moved


def _pixel_shuffles(pair: Pair) -> Iterator[tuple[str, str, str]]:
    """The two modes of depth-to-space, each in place of the other."""
    shape = pair.found.shape
    c, h, w = shape[-3:] if pair.axes.endswith("CHW") else (1, 1, 1)
    for r in [r for r in (2, 3, 4) if c > 1 and h % r == w % r == 0]:
        cut, h_w = f"x.reshape(-1, {c}, {h // r}, {r}, {w // r}, {r})", f"{h // r}, {w // r}"
        code = f"{cut}.transpose{{}}.reshape(-1, {{}}, {h_w}).transpose{{}}.reshape{shape}"
        to = {
            "DCR": code.format((0, 1, 3, 5, 2, 4), f"{r}, {r}, {c}", (0, 3, 4, 1, 5, 2)),
            "CRD": code.format((0, 3, 5, 1, 2, 4), f"{c}, {r}, {r}", (0, 1, 4, 2, 5, 3)),
        }
        for mode, other in itertools.permutations(to):
            words = f"a pixel shuffle (depth to space) by {r} in mode {mode}, not {other}"
            yield words, to[mode], to[other]


def _transpositions(pair: Pair) -> Iterator[tuple[str, str, str]]:
    """The values were in order already, and were still converted from another order of the axes."""
    shape, axes = pair.found.shape, pair.axes
    last = [axis for axis, extent in enumerate(shape) if extent > 1][-3:]
    for moved in itertools.islice(itertools.permutations(last), 1, None):
        order = tuple(dict(zip(last, moved, strict=True)).get(at, at) for at in range(len(shape)))
        taken, back = "".join(axes[at] for at in order), tuple(np.argsort(order).tolist())
        words = f"transposed once too often (it was {axes} already, and was taken for {taken})"
        if (extents := tuple(shape[at] for at in order)) != shape:  # Or else it is a layout.
            yield words, f"x.reshape{extents}.transpose{back}", f"x.transpose{order}.reshape{shape}"
