"""Which slices were lost? A small error overall can hide a part that no longer tells anything."""

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape, arrange
from tensorlab.diagnosis.copies import held, repeated
from tensorlab.diagnosis.fitting import Fit
from tensorlab.diagnosis.harm import Harm, Loss
from tensorlab.diagnosis.pair import Pair
from tensorlab.diagnosis.placement import divisors
from tensorlab.diagnosis.reference import by_slice, commonest, lines, scattered
from tensorlab.diagnosis.slices import FAINT, FEWEST, sliced_axes
from tensorlab.diagnosis.wording import listed

_LONGEST_RECORD = 128


def lost_slices(pair: Pair, fit: Fit) -> Loss | None:
    """The channels, rows or items that no longer tell anything."""
    shape, found = Shape(pair.found.shape, pair.axes), dict[str, Loss]()
    for axis in sliced_axes(shape):
        ours, theirs = (by_slice(each, shape.axes.index(axis)) for each in pair[:2])
        lost, fate = _flattened(ours, theirs, fit)
        if axis in "HW" and min(map(shape.extent, "HW")) > 16 and lost.any():
            planes = arrange(pair.expected, pair.axes, f"{axis}SRNTDC{'HW'.replace(axis, '')}")
            spans = ranges(planes.reshape(-1, planes.shape[-1]))[1].reshape(len(ours), -1).max(1)
            is_blank = spans <= spans.max() / 500  # Such a margin is no quantity of its own,
            reach = np.ones(5 if pair.change.is_blurred else 1)  # and a resize blurs its edge.
            lost &= np.convolve(is_blank, reach, "same") == 0
        fates = [(lost, fate)]
        if not found and fit.max_error:
            fates.append(repeated(ours, theirs, axis, lost))
        if said := [f"{listed(axis, mask)} lost ({how})" for mask, how in fates if mask.any()]:
            gone = arrange(lost | fates[-1][0], axis, shape.axes)
            found[axis] = Loss(", ".join(said), Harm.ERASED, gone)
    if not found:
        return _zeroed(pair) or held(pair) or _lost_lanes(pair, fit)
    # A lost row takes a sparse channel with it, and the other way round.
    counts = {axis: np.sum(loss.gone & (pair.expected != 0)) for axis, loss in found.items()}
    axis = next(axis for axis in found if 1.5 * counts[axis] >= max(counts.values()))
    if axis in "HW" and {*found} >= {*"HW"} and not fit.is_close and found[axis].gone.mean() <= 0.5:
        rows, columns = found["H"], found["W"]  # as by too small a dispatch
        return Loss(f"{rows.words} and {columns.words}", rows.harm, rows.gone | columns.gone)
    return found[axis]


def _lost_lanes(pair: Pair, fit: Fit) -> Loss | None:
    """A last axis may hold records, such as boxes with a score that their one scale erases."""
    if not pair.found.ndim or (fit.is_close and not fit.has_steps):
        return None
    length = pair.found.shape[-1]
    for period in [each for each in divisors(length)[1:-1] if each <= _LONGEST_RECORD]:
        ours, theirs = (x.flat[: 256 * period].reshape(-1, period).T for x in pair[:2])
        lost, fate = _flattened(ours, theirs, fit)
        blank = np.mean(theirs[~lost] == commonest(theirs)) if lost.any() else 1
        if blank > 0.5 or period * blank ** theirs.shape[1] > 1e-4:
            continue  # In a sparse dump, or in a few records, some place is empty by chance.
        if len(np.unique(pair.found.reshape(-1, period)[:, lost])) <= 2:
            words = f"{listed('W', lost).removeprefix('W ')} of every {period} lost ({fate})"
            return Loss(words, Harm.ERASED, np.tile(lost, length // period))
    return None


def _zeroed(pair: Pair) -> Loss | None:
    """Slices of a few values can be zero by chance, but then some other value would be too."""
    is_zero = pair.found == 0
    if is_zero.all() or not is_zero.any() or not pair.expected.all():
        return None
    is_felt = np.abs(pair.expected[is_zero]).max() > 100 * FAINT * np.abs(pair.expected).max()
    for at, axis in enumerate(pair.axes if is_felt else ""):
        rows = by_slice(is_zero, at)
        lost = np.asarray(rows.all(axis=1))
        if 1 < rows.shape[1] < FEWEST and np.array_equal(lost, rows.any(axis=1)):
            words = f"{listed(axis, lost)} lost (all 0)"
            return Loss(words, Harm.ERASED, arrange(lost, axis, pair.axes))
    return None


def _flattened(expected: Array, found: Array, fit: Fit) -> tuple[Array, str]:
    """The rows that should vary and are constant, and what is left of them.

    Where no line fits, they may have a little noise; where the dump is quantised, two values.
    """
    level, span = ranges(found)
    flat = span <= (0 if fit.is_close else 0.005) * span.max()
    flat &= span < 0.05 * span[~flat].min(initial=np.inf)  # One huge value dwarfs many rows.
    is_noisy = flat & (span > 0)
    flat[is_noisy] = ~_still_follow(expected[is_noisy], found[is_noisy])  # Or they are only small.
    if fit.has_steps:
        has_two = ((found == level[:, None]) | (found == found.max(1, keepdims=True))).all(1)
        flat |= has_two & (span < span.max() / 4)
    if not flat.any() or flat.all():
        return np.zeros_like(flat), ""
    low, due = ranges(expected)
    above = expected - low[:, None]
    faint = FAINT * min(due.max(), max(100 * np.median(due), 1))  # One may dwarf all the others.
    varied = (above > faint) & (above < np.where(span > 0, due - faint, np.inf)[:, None])
    is_rounded = fit.has_steps and not fit.wrong
    is_small = (fit.is_close or is_rounded) | (span * due.max() <= 0.005 * due * span.max())
    lost = flat & is_small & (varied.sum(axis=1) >= FEWEST)
    fills = {*(level[lost].round(6) + 0).astype(str)}
    fill = f"all {float(fills.pop()):.4g}" if len(fills) == 1 else "constant"
    return lost, "next to nothing is left" if span[lost].any() else fill


def _still_follow(expected: Array, found: Array) -> Array:
    """For each row, whether it has many levels, and neighbours on one side are so on the other."""
    x, y = (each[:, scattered(each.shape[1], 256)] for each in (expected, found))
    has_levels = (np.diff(np.sort(y)) > 0).sum(axis=1) >= FEWEST - 1
    ranks = np.take_along_axis(y.argsort().argsort(), x.argsort(), axis=1)
    disorder = np.square(np.diff(ranks)).mean(axis=1) / 2 / ranks.var(axis=1)
    slope = lines(np.arange(x.shape[1]), ranks)[0][:, 0]
    return np.asarray(has_levels & ((abs(slope) > 0.8) | (disorder < 1 - 3 / x.shape[1] ** 0.5)))


def ranges(rows: Array) -> tuple[Array, Array]:
    """The least value in each row, and how far its finite values reach."""
    rows = np.ascontiguousarray(rows, np.float32 if rows.itemsize == 2 else None)  # for speed
    low, high = (end.reduce(rows, axis=1).astype(float) for end in (np.fmin, np.fmax))
    span = high - low
    if (is_endless := np.isinf(span)).any():
        rest = rows[is_endless]
        span[is_endless] = ranges(np.where(np.isinf(rest), np.nan, rest / 2))[1] * 2
    return low, np.nan_to_num(span, posinf=1e30)
