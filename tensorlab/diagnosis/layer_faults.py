"""Does the diagnosis of a noisy output name a fault, or only what noise does?"""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import relative_rounding
from tensorlab.diagnosis.harm import Harm
from tensorlab.diagnosis.layer_scores import Compared, Score
from tensorlab.diagnosis.layout import TOLERANCE, Diagnosis
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Kind, disorder
from tensorlab.diagnosis.reference import by_slice, is_unit, thinned
from tensorlab.diagnosis.slices import drowned_slices, wrong_slices
from tensorlab.diagnosis.whereabouts import whereabouts

JUMP = 4  # How many times the noise that reaches a layer it may pass on: 12 dB.


def has_fault(found: Diagnosis, read: Compared | None, score: Score, noise: float) -> bool:
    """Whether a value or a slice is far off, or more is named than a scale that noise can be."""
    values = found.reference.values
    if score.largest > np.ptp(values[np.isfinite(values)].astype(float)) / 2:
        return True
    if read and has_a_broken_slice(read, values):
        return True
    best = found.best
    if best is None or (best.lost and len(best.faults) == 1 and _is_noise(best, noise)):
        return False
    is_float = read and relative_rounding(read.flat[None])  # Its steps flatten no part.
    if is_float and best is found.closest and whereabouts(best, best.mended(), TOLERANCE)[1]:
        return True
    limit = max(JUMP * best.error, 2 * noise)
    if Kind.SCALES in best.change.kind and best.faults == [best.change.words]:
        return score.noise > limit  # Short slices each have a line that suits their noise.
    is_biased = not best.has_own_scale and best.fit.plain_error > limit
    return is_biased or len(best.faults) > (best.scale != 1) + (best.offset != 0)


def has_a_loss(found: Diagnosis, read: Compared, noise: float) -> bool:
    """Whether a part is erased or far off, which matters whichever layer it began in."""
    if "float" not in found.reference.values.dtype.name:
        return False
    best, harms = found.best, Harm.ERASED | Harm.RANGE | Harm.BULK
    is_erased = best and best.harm & harms and not _is_noise(best, noise)
    return bool(is_erased) or has_a_broken_slice(read, found.reference.values)


def has_a_broken_slice(read: Compared, values: Array) -> bool:
    """Even steps swamp faint slices too, but by degrees. A short float's shrink with the values."""
    found, is_short = read.ordered, relative_rounding(read.flat[None]) >= 2**-8
    for axis, wrong in wrong_past_noise(found, values, read.axes, 0.1):
        errors, rows = by_slice(found - values, axis), by_slice(values, axis)
        shares = np.linalg.norm(errors, axis=1) / rows.std(axis=1)
        others = shares[~wrong & np.isfinite(shares)]
        if others.size and (is_short or shares[wrong].max() > 10 * others.max()):
            return True
    return bool(drowned_slices(values, found, read.axes))


def _is_noise(best: Match, noise: float) -> bool:
    """Whether the part that is called lost or wrong is so in any quantised port."""
    values, mended, axes = best.reference.values, best.mended(), best.reference.shape.axes
    if Harm.BULK in best.harm:  # The noise of logits is large in faint scores, but keeps order.
        return disorder(thinned(values), thinned(mended)) < 0.2
    if Harm.RANGE in best.harm:  # Eight bits round the least probabilities to zero.
        merged = values[mended == mended.min()]
        return is_unit(values) and bool(0 < np.ptp(merged) < np.ptp(values) / 128)
    is_biased = Harm.BENT in best.harm  # as rounded weights leave each slice
    return is_biased and not any(wrong_slices(values, beyond(mended, values, JUMP * noise), axes))


def wrong_past_noise(
    found: Array, values: Array, axes: str, share: float
) -> Iterator[tuple[int, Array]]:
    """Each axis with slices that are off by over a `share` of their values, and a mask of them.

    Noise puts many off at once, by much the same. That is no excuse for those in far smaller units.
    """
    # Behind a ReLU, the least noise wakes a channel that should be zero, or puts one to sleep.
    is_rectified = values.ndim == 4 and values.min() == 0 and np.mean(thinned(values) == 0) > 0.2
    for axis, wrong, _ in wrong_slices(values, beyond(found, values, share), axes):
        rows, slips = (np.nan_to_num(by_slice(x, axis), neginf=0) for x in (values, found - values))
        errors, sizes = np.linalg.norm([slips, rows], axis=2)
        is_faint = (sizes < sizes.mean() / 10) & (np.mean(rows != 0, axis=1) > 0.5)
        usual = np.median(errors[errors > 0]) if (errors > 0).any() else 0
        is_noise = (wrong.mean() > 0.25) & (errors < JUMP * usual) & ~is_faint
        is_noise |= (errors <= usual) & (np.mean(rows == 0, axis=1) > 0.5) & is_rectified
        if (wrong := wrong & ~is_noise).any():
            yield axis, wrong


def beyond(found: Array, value: Array, share: float) -> Array:
    """With only the errors that are over a share of their value."""
    is_near = np.isfinite(value) & (np.abs(found - value) <= share * np.abs(value))
    return np.where(is_near, value, found)
