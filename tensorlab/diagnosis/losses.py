"""What was lost? A small error overall can hide a part that no longer tells anything."""

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape, arrange
from tensorlab.diagnosis.faint import FAINT, FEWEST, SLIGHT, sliced_axes
from tensorlab.diagnosis.fitting import Fit, relative_rounding
from tensorlab.diagnosis.pair import Pair
from tensorlab.diagnosis.reference import by_slice, lines, scattered, thinned
from tensorlab.diagnosis.wording import listed
from tensorlab.words import percent


def lost_slices(pair: Pair, fit: Fit) -> tuple[str, Array] | None:
    """In words and as a mask: the channels, rows or items that no longer tell anything."""
    shape = Shape(pair.found.shape, pair.axes)
    for axis in sliced_axes(shape):
        ours, theirs = (by_slice(each, shape.axes.index(axis)) for each in pair[:2])
        lost, fate = _flattened(ours, theirs, fit)
        if not lost.any() and not fit.is_close:
            lost, fate = _repeated(ours, theirs), "a copy of the one before"
        if lost.any():
            return f"{listed(axis, lost)} lost ({fate})", arrange(lost, axis, shape.axes)
    return _zeroed(pair)


def _zeroed(pair: Pair) -> tuple[str, Array] | None:
    """Slices of a few values can be zero by chance, but then some other value would be too."""
    is_zero = pair.found == 0
    if is_zero.all() or not is_zero.any() or not pair.expected.all():
        return None
    is_felt = np.abs(pair.expected[is_zero]).max() > 100 * FAINT * np.abs(pair.expected).max()
    for at, axis in enumerate(pair.axes if is_felt else ""):
        rows = by_slice(is_zero, at)
        lost = np.asarray(rows.all(axis=1))
        if 1 < rows.shape[1] < FEWEST and np.array_equal(lost, rows.any(axis=1)):
            return f"{listed(axis, lost)} lost (all 0)", arrange(lost, axis, pair.axes)
    return None


def _flattened(expected: Array, found: Array, fit: Fit) -> tuple[Array, str]:
    """The rows that should vary and are constant, and what is left of them.

    Where no line fits, they may have a little noise; where the dump is quantised, two values.
    """
    level, span = ranges(found)
    flat = span <= (0 if fit.is_close else 0.005) * span.max()
    is_noisy = flat & (span > 0)
    flat[is_noisy] = ~_rise_alike(expected[is_noisy], found[is_noisy])  # Or they are only small.
    if fit.rounding.startswith(("steps", "integers")):
        flat |= ((found == level[:, None]) | (found == found.max(1, keepdims=True))).all(1)
    if not flat.any() or flat.all():
        return np.zeros_like(flat), ""
    low, due = ranges(expected)
    above, faint = expected - low[:, None], FAINT * due.max()
    varied = (above > faint) & (above < np.where(span > 0, due - faint, np.inf)[:, None])
    is_rounded = fit.rounding.startswith(("steps", "integers")) and not fit.wrong
    is_small = (fit.is_close or is_rounded) | (span * due.max() <= 0.005 * due * span.max())
    lost = flat & is_small & (varied.sum(axis=1) >= FEWEST)
    fills = {*(level[lost].round(6) + 0).astype(str)}
    fill = f"all {float(fills.pop()):.4g}" if len(fills) == 1 else "constant"
    return lost, "next to nothing is left" if span[lost].any() else fill


def _rise_alike(expected: Array, found: Array) -> Array:
    """For each row, whether it has many levels, in much the same order on both sides."""
    x, y = (each[:, scattered(each.shape[1], 256)] for each in (expected, found))
    has_levels = (np.diff(np.sort(y)) > 0).sum(axis=1) >= FEWEST - 1
    slope = lines(*(each.argsort().argsort() for each in (x, y)))[0][:, 0]
    return np.asarray(has_levels & (slope > 0.8))


def _repeated(expected: Array, found: Array) -> Array:
    """The rows that repeat the one before, where the reference goes on; if all others are right."""
    some = scattered(found.shape[1], 256)
    x, y = expected[:, some].astype(float), found[:, some].astype(float)
    is_right = np.square(y - x).mean(axis=1) <= SLIGHT * x.var(axis=1)
    is_stale = np.r_[False, (y[1:] == y[:-1]).all(axis=1)] & ~is_right
    is_stale &= (np.diff(np.sort(y)) > 0).sum(axis=1) >= FEWEST - 1
    return np.asarray(is_stale & (is_stale | is_right).all())


def ranges(rows: Array) -> tuple[Array, Array]:
    """The least value in each row, and how far its finite values reach."""
    rows = np.ascontiguousarray(rows)
    low, high = (end.reduce(rows, axis=1).astype(float) for end in (np.fmin, np.fmax))
    span = high - low
    if (is_endless := np.isinf(span)).any():
        rest = rows[is_endless]
        span[is_endless] = ranges(np.where(np.isinf(rest), np.nan, rest / 2))[1] * 2
    return low, np.nan_to_num(span, posinf=1e30)


def lost_range(pair: Pair, fit: Fit) -> str:
    """In words: a range that became one value, and holds many values or most of the error."""
    expected, found = thinned(pair.expected), thinned(pair.found)
    levels, counts = np.unique(found, return_counts=True)
    level = levels[counts.argmax()]
    is_merged, errors = found == level, np.abs(found - expected)
    merged, sizes = expected[is_merged], np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
    if not merged.size:  # The commonest value is NaN.
        return ""
    rounding = 2 * relative_rounding(found[None]) * abs(level)  # as at a softmax's 1
    distance = np.abs(merged - np.median(merged)) - rounding
    span = np.ptp(np.nan_to_num(expected, posinf=0, neginf=0))
    is_many = (distance > FAINT * span).sum() >= max(0.3 * found.size, 4 * FEWEST)
    # A few are measured by the values next to them, since a spectrum's peaks hide its floor.
    nearest = np.argsort(np.abs(found - level))[len(merged) :]
    noise = np.fmax.reduce(errors[nearest[: len(nearest) // 2 + FEWEST]], initial=0)
    faint = FAINT * np.clip(1000 * np.median(sizes), span / 1000, span)
    if not is_many and (fit.numbers or (distance > faint + 10 * noise).sum() < FEWEST):
        return ""
    return (
        f"the values from {merged.min():.2g} to {merged.max():.2g} lost "
        f"({percent(is_merged.mean())} of all became {level + 0:.4g})"
    )
