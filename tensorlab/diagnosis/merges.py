"""Which range was lost? Values that differ in the reference became one in the dump."""

import numpy as np

from tensorlab.core.layouts.shape import Array, arrange
from tensorlab.diagnosis.faint import narrowest, wrong_values
from tensorlab.diagnosis.fitting import Fit, relative_rounding
from tensorlab.diagnosis.harm import Harm, Loss
from tensorlab.diagnosis.pair import Pair
from tensorlab.diagnosis.reference import commonest, lines
from tensorlab.diagnosis.slices import FAINT, FEWEST
from tensorlab.words import percent


def lost_bulk(pair: Pair) -> Loss | None:
    """A range that became the commonest value, with no fit to go by."""
    expected, found = pair.finite_sample()
    level = commonest(found) if found.size else 0
    merged = expected[found == level]
    if merged.size == found.size or len(np.unique(merged)) < 4 * FEWEST:
        return None
    if np.unique(found[found != level], return_counts=True)[1].max() > merged.size / 2:
        return None  # Rounding gathers as many at other levels.
    loss = _merged(expected, found, level, least=0.8)
    return loss and loss._replace(gone=pair.found == level)


def lost_range(pair: Pair, fit: Fit) -> Loss | None:
    """Values that became one, and are many or stand out from the others' error."""
    expected, found = pair.finite_sample()
    if not found.size:
        return None
    scale, offset = np.median(fit.scale), np.median(fit.offset)
    rounding = relative_rounding(found[None]) * np.abs(found / scale)
    errors = np.maximum(np.abs((found - offset) / scale - expected) - rounding, 0)
    span = np.ptp(expected)
    # A spectrum's peaks would hide its floor, so typical values and near ones are the measure.
    faint = FAINT * np.clip(1000 * np.median(np.abs(expected)), span / 1000, span)
    for level in commonest(found), found[errors.argmax()]:
        merged = expected[is_merged := found == level]
        distance = np.abs(merged - np.median(merged)) - 2 * rounding[is_merged]
        if fit.has_steps and np.ptp(merged) < np.abs(merged).min() / 20:
            continue  # They are all still right to a few hundredths, as a sigmoid's ones are.
        if (distance > FAINT * span).sum() >= max(0.3 * found.size, 4 * FEWEST):
            return _merged(expected, found, level)
        if fit.form.per_channel:
            continue
        nearest = np.argsort(np.abs(found - level))[merged.size :]
        near = nearest[: max(nearest.size // 2 - FEWEST, FEWEST)]
        misses = errors[near]
        if fit.numbers and near.size >= FEWEST:  # The loss pulls the line aside, so draw another.
            slope, start, _ = lines(found[near], expected[near])
            misses = np.abs(slope * found[near] + start - expected[near]) - rounding[near]
        noise = faint + 4 * misses.max(initial=0)
        if (distance > noise).sum() >= min(FEWEST / 2, found.size / 40) and merged.size > 3:
            reach = noise + rounding[is_merged][0]
            return _astray(
                pair, level, np.abs((pair.found - offset) / scale - pair.expected), reach
            )
    return None


def _astray(pair: Pair, level: float, errors: Array, reach: float) -> Loss | None:
    """The values that became `level` from beyond the noise's `reach`: in a slice, or as a range."""
    axis, touched = narrowest(wrong := (pair.found == level) & (errors > reach), pair.axes)
    beside = errors[arrange(touched, axis, pair.axes) & (pair.found != level)]
    if beside.size and touched.mean() <= 0.5 and 3 * np.median(beside) > errors[wrong].max():
        return None  # Those slices have larger steps of their own.
    if touched.sum() == 1 < touched.size:
        return wrong_values(wrong, *pair[:3]).hidden()
    expected, found = pair.finite_sample()
    told = _merged(expected, found, level, least=0.5)
    return told or (wrong_values(wrong, *pair[:3]) if wrong.any() else None)


def _merged(expected: Array, found: Array, level: float, least: float = 0) -> Loss | None:
    """The range of the values that became `level`, if at `least` that share of the range did."""
    is_merged = found == level
    low, high, share = expected[is_merged].min(), expected[is_merged].max(), is_merged.mean()
    distance = np.abs(expected - np.median(expected[is_merged]))  # Many were right to be there.
    is_outer = (low <= expected) & (expected <= high) & (distance >= distance[is_merged].max() / 4)
    if is_merged[is_outer].mean() < least:
        return None
    digits = 2 if max(-low, high) < 100 and high - low > 0.2 * abs(high) else 4
    part = percent(share) if share < 0.99 else "over 99%"
    is_clip = high == expected.max() and abs(level - low) < (high - low) / 50
    is_clip |= low == expected.min() and abs(level - high) < (high - low) / 50
    rest = expected[~is_merged]
    is_kept = np.abs(found[~is_merged] - rest) <= np.minimum(expected.std() / 10, abs(rest) / 4)
    is_clip &= is_kept.sum() > 0.7 * is_kept.size  # After a curve, the level is in other units.
    fate = f"lost ({part} of all became {level + 0:.4g})" + " to a clip" * bool(is_clip)
    return Loss(f"the values from {low:.{digits}g} to {high:.{digits}g} {fate}", Harm.RANGE)
