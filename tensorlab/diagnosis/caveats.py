"""The values agree, but: what a verdict must add, so that it promises no more than was checked."""

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.faint import outliers, wrong_values
from tensorlab.diagnosis.fitting import Comparison
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.reference import thinned
from tensorlab.diagnosis.slices import FEWEST, has_detail, noisy_slices, sampled_slices
from tensorlab.diagnosis.spares import unchecked
from tensorlab.diagnosis.wording import listed
from tensorlab.words import counted, percent


def caveat(match: Match) -> str:
    """What may be a fault and may be none, so that the dump stays ok."""
    is_inexact = match.fit.max_error and match.placement.shape == match.reference.shape
    is_slight = match.fit.numbers and match.status != "differs" and not match.has_own_scale
    slight = " That is too slight to count as a fault." * bool(is_slight)
    return slight + (_swamped(match) if is_inexact else "") + unchecked(match)


def _swamped(match: Match) -> str:
    """Rounding or noise that is allowed can still hide a fault, or take the small values."""
    both, axes = (match.reference.values, match.mended()), match.reference.shape.axes
    ours, theirs = map(thinned, both)
    if match.fit.max_error >= 1 and not (ours % 1).any() and not (theirs % 1).any():
        count = counted(int(np.count_nonzero(both[0] != both[1])), "place")
        return f" But its whole numbers differ in {count}, which is a fault if they are indices."
    is_plain_grid = match.fit.rounding.startswith("steps") and not match.fit.numbers
    if is_plain_grid and Comparison(match.reference, both[1], 0, 1).is_on_a_line:
        return " But the reference's own steps are all moved alike, as by another mean or divisor."
    is_confined = not match.fit.rounding and noisy_slices(*both, axes, 30)
    for axis, x, y in [] if is_confined else sampled_slices(*both, axes):
        if (is_coarse := has_detail(x) & ((y - x).std(axis=1) > x.std(axis=1) / 3)).any():
            cause = "rounding" if match.fit.rounding else "noise"
            return f" But much of the detail in {listed(axis, is_coarse)} is lost to {cause}."
    if match.is_quantised and _is_cast(ours, theirs, match.fit.max_error):
        return " But it was rounded down, as by a cast, and not to the nearest step."
    if noisy := noisy_slices(*both, axes, 10):
        return f" But its error lies in {noisy}, where a fault or a loss may hide under it."
    if (is_far := outliers(*both)).any():
        return f" But it has {wrong_values(is_far, *both, axes).words}, far beyond its noise."
    is_swamped = (np.abs(theirs - ours) > np.abs(ours) / 2) & (ours != 0)
    if is_swamped.sum() < max(min(FEWEST, ours.size / 3), ours.size / 10, 2):
        return ""
    return (
        f" But {percent(is_swamped.mean())} of its values, up to {abs(ours[is_swamped]).max():.2g}"
        " in size, drown in their rounding or noise."
    )


def _is_cast(expected: Array, found: Array, step: float) -> bool:
    """Whether values went down, or towards zero. Any rounding takes the faint ones to zero."""
    is_moved = (expected != found) & (np.abs(found) > step)
    falls, sides = np.sign([expected - found, expected])[:, is_moved]
    return any(np.sum(falls == way) > max(0.95 * falls.size, 4 * FEWEST) for way in (1, sides))
