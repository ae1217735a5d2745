"""Which slices were lost to a copy of another? A wrong index or a stale buffer leaves those."""

import numpy as np

from tensorlab.core.layouts.shape import Array, arrange
from tensorlab.diagnosis.fitting import relative_rounding
from tensorlab.diagnosis.harm import Harm, Loss
from tensorlab.diagnosis.pair import Pair, disorder
from tensorlab.diagnosis.reference import by_slice, gaps_between, lines, scattered, thinned
from tensorlab.diagnosis.slices import FEWEST, SLIGHT
from tensorlab.diagnosis.wording import listed

STALE = "a copy of the one before"


def repeated(expected: Array, found: Array, axis: str, flat: Array) -> tuple[Array, str]:
    """The rows that repeat another, unlike the reference's; if the others are right or `flat`."""
    some = scattered(found.shape[1], 256)
    x, y = expected[:, some].astype(float), found[:, some].astype(float)
    if (is_known := np.isfinite(x + y).any(axis=0)).any():  # A shift or a mask leaves gaps.
        x, y = x[:, is_known], y[:, is_known]
        is_gap = np.isnan(y).all(axis=1)
        x[is_gap], y[is_gap], flat = 0, 0, flat | is_gap
    originals, gaps = _originals(y, _errors(x, y, ~flat))
    is_new = ~flat & (~(gaps <= SLIGHT * y.var(axis=1)) | np.isinf(gaps))
    errors = _errors(x, y, is_new)
    noise = 9 * min(np.median(errors[each]) for each in (is_new, ~flat) if each.any())
    rounding = np.square(relative_rounding(y) * y).mean(axis=1)
    is_right = errors <= np.maximum(SLIGHT * y.var(axis=1) + rounding, noise)
    lost = ~flat & (errors > noise) & (gaps < np.clip(noise, SLIGHT * errors, errors / 100))
    lost[lost] = (np.diff(np.sort(y[lost])) > 0).sum(axis=1) >= np.where(gaps[lost], FEWEST - 1, 3)
    is_original = np.isin(np.arange(len(y)), originals[lost]) & is_right & ~lost
    is_clear = is_original.any() and errors[lost].max() > 16 * errors[is_original].max()
    if not (is_clear and (lost | is_right | flat).all()):  # Rounding makes near rows equal too.
        return _twin(x, y, axis)
    if _changed_places(x, y, lost, is_right, errors[lost].min() / 100):
        return np.zeros_like(lost), ""
    if np.array_equal(originals[lost], np.flatnonzero(lost) - 1):
        return lost, STALE
    return lost, f"a copy of {listed(axis, is_original)}"


def _changed_places(x: Array, y: Array, moved: Array, is_right: Array, noise: float) -> bool:
    """Where the reference repeats itself, as grouped heads do, rows that moved look like copies."""
    scale, offset, _ = lines(x[is_right].ravel(), y[is_right].ravel())
    gaps = gaps_between(scale * x[moved][:256] + offset, y[moved]) / x.shape[1]
    return bool((gaps.min(axis=1) < noise).all())


def _twin(x: Array, y: Array, axis: str) -> tuple[Array, str]:
    """One row that is its neighbour again, whatever curve or scales the dump went through."""
    both, rows = np.array([x, y]), np.arange(len(y))
    both = (both - both.mean(axis=2, keepdims=True)) / both.std(axis=2, keepdims=True)
    ours, theirs = np.square(np.diff(both, axis=1)).mean(axis=2)
    has_levels = (np.diff(np.sort(y[1:])) > y[1:].std(axis=1)[:, None] / 100).sum(axis=1) >= FEWEST
    twins = np.flatnonzero(has_levels & (theirs < ours / 1000) & (ours > SLIGHT))
    if len(twins) != 1:
        return rows < 0, ""
    kept, lost = sorted([twins[0], twins[0] + 1], key=lambda at: disorder(x[at], y[at]))
    return rows == lost, STALE if kept < lost else f"a copy of {listed(axis, rows == kept)}"


def _errors(x: Array, y: Array, trusted: Array) -> Array:
    """Each row's mean square, about the line through those `trusted`. Integers have a scale."""
    scale, offset, _ = lines(thinned(x[trusted], 2**14), thinned(y[trusted], 2**14))
    return np.asarray(np.square(y - scale * x - offset).mean(axis=1))


def _originals(rows: Array, errors: Array) -> tuple[Array, Array]:
    """What each row may be a copy of, and the mean square of their difference.

    That is the one before, unless the row is among the worst, and far more like a better one.
    """
    before = np.arange(len(rows)) - 1
    gaps = np.r_[np.inf, np.square(np.diff(rows, axis=0)).mean(axis=1)]
    worst = np.argsort(-errors)[: 2**19 // len(rows) + 1]
    distances = gaps_between(rows[worst], rows)
    nearest = np.where(errors < errors[worst, None], distances, np.inf).argmin(axis=1)
    far = np.square(rows[worst] - rows[nearest]).mean(axis=1)
    is_far = (errors[nearest] < errors[worst]) & (far < gaps[worst] / 4)
    before[worst[is_far]], gaps[worst[is_far]] = nearest[is_far], far[is_far]
    return before, gaps


def held(pair: Pair) -> Loss | None:
    """One run of short slices that repeat the one before, and not through rounding."""
    for at, (axis, extent) in enumerate(zip(pair.axes, pair.found.shape, strict=True)):
        if not 1 < pair.found.size / extent < FEWEST:
            continue
        x, y = (by_slice(each, at).astype(float) for each in pair[:2])
        step = pair.found.dtype.kind in "iu"
        due, gaps = np.abs(np.diff([x, y], axis=1))
        is_same = (gaps <= 0.005 * np.abs(y[1:]) * (not step)).all(axis=1)  # but for noise
        lost = np.r_[False, is_same & (due / np.ptp(x) > (4 * gaps + 2 * step) / np.ptp(y)).any(1)]
        if not (0 < lost.sum() < extent - 2 and np.ptp(np.flatnonzero(lost)) < lost.sum()):
            continue
        if np.mean(x[lost] == x[np.roll(lost, -1)]) >= 0.5:
            continue  # They are much alike anyway, and one stuck lane would make them equal.
        scale, offset, _ = lines(*map(thinned, (x[~lost], y[~lost])))
        errors = np.abs(y - scale * x - offset)
        times = 4 if lost.sum() > 2 else 10 if extent > 2 * FEWEST else 100
        if (errors[lost].max(axis=0) > times * errors[~lost].max(axis=0)).any():
            lost &= (errors > errors[~lost].max(axis=0)).any(axis=1)  # The next may be as faint.
            words = f"{listed(axis, lost)} lost ({STALE})"
            return Loss(words, Harm.ERASED, arrange(lost, axis, pair.axes))
    return None
