"""Values that crossed axes or fell off one, so that no table for each axis has their addresses."""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import arrange
from tensorlab.diagnosis.pair import Change, Pair, disorder
from tensorlab.diagnosis.reference import by_slice


def regroupings(pair: Pair, *, is_plain: bool) -> Iterator[Pair]:
    """The pair after each that brings its sides much closer. A plain one has no layout undone."""
    plain = disorder(*pair.sample()[:2])
    for words, code, undo in (*_pixel_shuffles(pair), *(_transpositions(pair) if is_plain else ())):
        moved = pair.after(Change(words, undo, 1), eval(code, {"x": pair.expected}))
        if disorder(*moved.sample()[:2]) < 0.3 * plain:
            yield moved


def shifts(pair: Pair) -> Iterator[Pair]:
    """Frames or tokens that come early or late, so that those at one end fall off."""
    for axis, extent in enumerate(pair.found.shape):
        if extent < 8:
            continue
        ups = (np.sign(np.diff(by_slice(each, axis), axis=0)) for each in pair.sample(axis)[:2])
        ours, theirs = (np.fft.rfft(np.nan_to_num(each), 2 * extent, axis=0) for each in ups)
        votes = np.fft.irfft((ours.conj() * theirs).sum(axis=1), 2 * extent)
        shift = (int(votes.argmax()) + extent) % (2 * extent) - extent
        if 0 < 2 * abs(shift) <= extent and votes.max() > extent * ours.shape[1] / 8:
            source = np.arange(extent) - shift
            is_new = arrange((source < 0) | (source >= extent), pair.axes[axis], pair.axes)
            words = f"shifted along {pair.axes[axis]} by {shift}, so that one end is lost"
            change = Change(words, f"np.roll(x, {-shift}, {axis})", 2, is_lossy=True)
            moved = np.roll(pair.expected, shift, axis)
            expected, found = np.where(is_new, np.nan, [moved, pair.found])
            yield Pair(expected, found, pair.axes, change)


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
