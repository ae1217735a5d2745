"""Faults in a buffer as one long row, which take no notice of where the tensor's rows end."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.pair import Change, Pair, compose, disorder, evaluate
from tensorlab.diagnosis.reference import lines, thinned
from tensorlab.diagnosis.regroupings import lag

_HEAD = 2**16  # elements, in which a shift is looked for


def slips(pair: Pair, order: str) -> Iterator[Pair]:
    """The pair after each that brings its sides close. The buffer has its axes in that `order`."""
    there = tuple(map(pair.axes.index, order))
    ours, theirs = (each.transpose(there) for each in pair[:2])
    into, back = "x.ravel()", f"x.reshape{ours.shape}"
    if order != pair.axes:
        into = f"x.transpose{there}.ravel()"
        back += f".transpose{tuple(map(order.index, pair.axes))}"
    count = lag(*(each.flat[:_HEAD][:, None] * 1.0 for each in (ours, theirs)))
    faults = [*_shifts(count)] if count and _crosses_rows(ours, theirs, count) else []
    if order.endswith("WC") and ours.shape[-1] == 3:
        faults += _other_pixels(ours.size)
    for change, code in faults:
        do, undo = (compose(back, compose(each, into)) for each in (code, change.undo))
        expected = evaluate(do, pair.expected)
        found = np.where(np.isnan(expected), np.nan, pair.found)
        moved = Pair(expected, found, pair.axes, change._replace(undo=undo))
        if disorder(*moved.sample()[:2]) < 0.02:
            yield moved


def _crosses_rows(ours: Array, theirs: Array, count: int) -> bool:
    """Whether this does better than a roll along one axis, which moves most values as far."""
    rolled = np.roll(ours, count)
    scale, offset, _ = lines(thinned(theirs), thinned(rolled))
    found, strides = theirs * scale + offset, ours.size // np.cumprod(ours.shape)
    rivals = (np.roll(ours, count // n, axis) for axis, n in enumerate(strides) if not count % n)
    own = np.nansum(np.abs(found - rolled))
    return all(1.01 * own < np.nansum(np.abs(found - each)) for each in rivals)


def _shifts(count: int) -> Iterator[tuple[Change, str]]:
    """Each with the NumPy that does it to a flat `x`."""
    words = f"shifted by {count:,} in its buffer (as by a wrong offset)"
    yield Change(f"{words}, wrapping around", f"np.roll(x, {-count})", 2), f"np.roll(x, {count})"
    gap = f"np.full({abs(count)}, np.nan)"
    late, early = f"np.append({gap}, x[:-{abs(count)}])", f"np.append(x[{abs(count)}:], {gap})"
    do, undo = (late, early) if count > 0 else (early, late)
    yield Change(f"{words}, so that one end is lost", undo, 2.5, is_lossy=True), do


def _other_pixels(size: int) -> Iterator[tuple[Change, str]]:
    """Three values for each pixel were taken for four, or four for three."""
    fewer = f"np.append(np.delete(x, np.s_[3::4]), np.full({size // 4}, np.nan))"
    more = f"np.insert(x.reshape(-1, 3), 3, np.nan, 1).ravel()[:{size}]"
    words = "RGB taken for RGBA, so that every fourth value is lost"
    yield Change(words, more, 1, is_lossy=True), fewer
    words = "RGBA taken for RGB, so that the last quarter of the picture is lost"
    yield Change(words, fewer, 1, is_lossy=True), more
