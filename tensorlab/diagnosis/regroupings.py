"""Values that crossed axes or fell off one, so that no table for each axis has their addresses."""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array, arrange
from tensorlab.diagnosis.pair import NAMES, Change, Pair, disorder
from tensorlab.diagnosis.reference import by_slice, lines, long_axes, thinned
from tensorlab.diagnosis.slices import FEW, FEWEST


def regroupings(pair: Pair, *, is_plain: bool) -> Iterator[Pair]:
    """The pair after each that brings its sides much closer. A plain one has no layout undone."""
    plain = disorder(*pair.sample()[:2])
    unpacked = [*_transpositions(pair), *_rotations(pair)] if is_plain else []
    for words, code, undo in (*_pixel_shuffles(pair), *unpacked):
        moved = pair.after(Change(words, undo, 1), eval(code, NAMES, {"x": pair.expected}))
        if disorder(*moved.sample()[:2]) < 0.3 * plain:
            yield moved


def shifts(pair: Pair) -> Iterator[Pair]:
    """Frames or tokens that come early or late, so that those at one end fall off."""
    for axis, (name, extent) in enumerate(zip(pair.axes, pair.found.shape, strict=True)):
        if extent < 8:
            continue
        ours, theirs = (by_slice(each, axis) for each in pair.sample(axis)[:2])
        if not (shift := lag(ours, theirs)):
            continue
        is_new = np.roll(np.arange(extent) < abs(shift), min(shift, 0))
        if not _are_all_there(np.roll(ours, shift, 0), theirs, is_new):
            words = f"shifted along {name} by {shift}, so that one end is lost"
            change = Change(words, f"np.roll(x, {-shift}, {axis})", 2, is_lossy=True)
            both = np.array([np.roll(pair.expected, shift, axis), pair.found], float)
            expected, found = np.where(arrange(is_new, name, pair.axes), np.nan, both)
            yield Pair(expected, found, pair.axes, change)


def lag(ours: Array, theirs: Array) -> int:
    """By how many rows their ups and downs follow ours, if they do and by at most half; else 0."""
    ups = (np.nan_to_num(np.sign(np.diff(each, axis=0))) for each in (ours, theirs))
    first, second = (np.fft.rfft(each, 2 * len(ours), axis=0) for each in ups)
    votes = np.fft.irfft((first.conj() * second).sum(axis=1))
    rows = (int(votes.argmax()) + len(ours)) % votes.size - len(ours)
    return rows if 2 * abs(rows) <= len(ours) and votes.max() > ours.size / 8 else 0


def _are_all_there(rolled: Array, theirs: Array, is_new: Array) -> bool:
    """Whether the rows that fell off came in at the other end, in any order."""
    is_alike = 0.7 < theirs[is_new].std() / rolled[is_new].std() * rolled.std() / theirs.std() < 1.4
    if is_alike and disorder(rolled[is_new], theirs[is_new]) < 0.1:
        return True  # They are on a curve, which the line below would not follow.
    is_few = theirs[is_new].size < FEWEST and theirs.size >= FEW
    if is_few and (np.diff(theirs.flat[rolled.argsort(None)]) >= 0).all():
        return True  # So are a few, if each has its place in size.
    scale, offset, _ = lines(rolled[~is_new].ravel(), theirs[~is_new].ravel())
    due = rolled * scale + offset
    noise = 3 * np.nan_to_num(due - theirs)[~is_new].std() + 1e-6 * np.nan_to_num(due).std()
    return bool(np.abs(np.sort(due[is_new], 0) - np.sort(theirs[is_new], 0)).mean() <= noise)


def _pixel_shuffles(pair: Pair) -> Iterator[tuple[str, str, str]]:
    """The two modes of depth-to-space, each in place of the other."""
    shape = pair.found.shape
    c, h, w = shape[-3:] if pair.axes.endswith("CHW") else (1, 1, 1)
    for r in [r for r in (2, 3, 4) if c > 1 and h % r == w % r == 0 and h * w > r * r]:
        cut, h_w = f"x.reshape(-1, {c}, {h // r}, {r}, {w // r}, {r})", f"{h // r}, {w // r}"
        code = f"{cut}.transpose{{}}.reshape(-1, {{}}, {h_w}).transpose{{}}.reshape{shape}"
        to = {
            "DCR": code.format((0, 1, 3, 5, 2, 4), f"{r}, {r}, {c}", (0, 3, 4, 1, 5, 2)),
            "CRD": code.format((0, 3, 5, 1, 2, 4), f"{c}, {r}, {r}", (0, 1, 4, 2, 5, 3)),
        }
        for mode, other in itertools.permutations(to):
            words = f"a pixel shuffle (depth to space) by {r} in mode {mode}, not {other}"
            yield words, to[mode], to[other]


def _rotations(pair: Pair) -> Iterator[tuple[str, str, str]]:
    """A step of a rotary embedding, too many or too few."""
    half, is_odd = divmod(pair.found.shape[-1] if pair.axes else 0, 2)
    if half < 2 or is_odd:
        return
    x = np.nan_to_num(thinned(pair.expected), posinf=0, neginf=0)
    if min(-x.min(), x.max()) > x.std() / 4:  # Signs must tell.
        code = f"np.concatenate([{{}}x[..., {half}:], {{}}x[..., :{half}]], -1)"
        words = f"the halves of {pair.axes[-1]} swapped and one negated (as by rotate_half)"
        for there, back in itertools.permutations([code.format("-", ""), code.format("", "-")]):
            yield words, there, back


def _transpositions(pair: Pair) -> Iterator[tuple[str, str, str]]:
    """The values were in order already, and were still converted from another order of the axes."""
    shape, axes = pair.found.shape, pair.axes
    last = long_axes(pair.found)[-3:]
    for moved in itertools.islice(itertools.permutations(last), 1, None):
        order = tuple(dict(zip(last, moved, strict=True)).get(at, at) for at in range(len(shape)))
        taken, back = "".join(axes[at] for at in order), tuple(np.argsort(order).tolist())
        words = f"transposed once too often (it was {axes} already, and was taken for {taken})"
        if (extents := tuple(shape[at] for at in order)) != shape:  # Or else it is a layout.
            yield words, f"x.reshape{extents}.transpose{back}", f"x.transpose{order}.reshape{shape}"
