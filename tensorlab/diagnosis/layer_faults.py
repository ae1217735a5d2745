"""In a noisy port, the faults that are small beside the noise, and that noise does not cause."""

import re

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.faint import BULK, FEWEST, HIDDEN, wrong_slices
from tensorlab.diagnosis.layer_scores import Compared, Score
from tensorlab.diagnosis.layout import Diagnosis
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.merges import RANGE
from tensorlab.diagnosis.pair import Kind, disorder
from tensorlab.diagnosis.reference import by_channel, thinned

JUMP = 4  # How many times the noise that reaches a layer it may pass on: 12 dB.


def has_fault(found: Diagnosis, score: Score, noise: float) -> bool:
    """Whether a value is far off, or more is named than the slight scale that noise can be."""
    values = found.reference.values
    if score.largest > np.ptp(values[np.isfinite(values)].astype(float)) / 2:
        return True
    if (best := found.best) is None or (best.faults == [best.lost] and _is_noise(best, noise)):
        return False
    limit = max(JUMP * best.error, 2 * noise)
    if best.change.kind == Kind.SCALES and best.faults == [best.change.words]:
        return score.noise > limit  # Short slices each have a line that suits their noise.
    is_biased = not best.has_own_scale and best.fit.plain_error > limit
    return is_biased or len(best.faults) > (best.scale != 1) + (best.offset != 0)


def is_misaddressed(best: Match | None) -> bool:
    """Whether values were moved or copied, or a row not written. No rounding does that."""
    return bool(best and (best.moves or re.search(r"lost \(a copy|^row .* lost \(all", best.lost)))


def _is_noise(best: Match, noise: float) -> bool:
    """Whether the part that is called lost or wrong is so in any quantised port."""
    values, mended, axes = best.reference.values, best.mended(), best.reference.shape.axes
    if best.lost.startswith(BULK):  # The noise of logits is large in faint scores, but keeps order.
        return disorder(thinned(values), thinned(mended)) < 0.2
    if best.lost.startswith(RANGE):  # Eight bits round the least probabilities to zero.
        merged, is_unit = values[mended == mended.min()], 0 <= values.min() <= values.max() <= 1
        return bool(is_unit and 0 < np.ptp(merged) < np.ptp(values) / 128)
    is_biased = best.lost.endswith(f" wrong{HIDDEN}")  # as rounded weights leave each slice
    return is_biased and not any(wrong_slices(values, beyond(mended, values, JUMP * noise), axes))


def beyond(found: Array, value: Array, share: float) -> Array:
    """With only the errors that are over a share of their value."""
    return np.where(np.abs(found - value) <= share * np.abs(value), value, found)


def has_dead_channel(read: Compared, value: Array) -> bool:
    """One that is constant where it should vary by far more than noise moves the others."""
    ours, theirs = (by_channel(each, read.axes) for each in (value.astype(float), read.ordered))
    is_flat, errors = np.ptp(theirs, axis=1) == 0, (theirs - ours).var(axis=1)
    if ours.shape[1] < FEWEST or not 0 < is_flat.sum() < is_flat.size:
        return False
    # One scale for all the weights can leave a filter or two among hundreds with only their bias.
    is_felt = not theirs[is_flat].any() or errors.mean() > ours.var() / 100
    return bool(is_felt and errors[is_flat].max() > 4 * errors[~is_flat].max())
