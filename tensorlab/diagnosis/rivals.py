"""An account with fitted numbers is held against a rival that has no name: any rising curve.

The rival needs no formula. If the dump's values keep the reference's order, some curve fits them.
"""

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Kind, Pair, disorder
from tensorlab.diagnosis.reference import by_slice, lines, scattered, thinned
from tensorlab.diagnosis.slices import FEWEST

_SHARP = 0.03  # of the spread: a resize that errs less than this in every slice needs no blur


def is_outdone(match: Match, after: Pair) -> bool:
    """`after` is the pair that the match's line was fitted to."""
    if match.change.kind == Kind.RESAMPLING and _leaves_a_curve(match, match.pair()):
        return True
    if match.change.is_blurred:
        return any(_keeps_its_slices(match, after, after.axes.index(axis)) for axis in "HW")
    if match.fit.form.per_channel or Kind.SCALES in match.change.kind:
        return match.error > 0.005 and not match.fit.rounding and _leaves_a_curve(match, after)
    is_helped = match.fit.compared > 500 if match.fit.numbers else Kind.CLIP in match.change.kind
    if Kind.ACTIVATION in match.change.kind and is_helped and not match.fit.rounding:
        x, y = after._replace(found=match.fit.undone(after.found, after.axes)).finite_sample()
        if match.error > 0.005 and _off_any_curve(x, y) < np.abs(y - x).mean() / 3:
            return True  # The clip or the line stands in for another bend.
    return match.fit.form.scaled and match.error > 0.005 and _has_uneven_steps(after)


def _off_any_curve(x: Array, y: Array) -> Array:
    """For each row: how far `y` is, on the mean, from rising with `x`."""
    rising = np.take_along_axis(y, np.lexsort([y, x]), axis=-1)
    return np.asarray(np.abs(rising - np.sort(rising)).mean(axis=-1))


def _leaves_a_curve(match: Match, pair: Pair) -> bool:
    """Noise errs at random, a resize by what lies around a pixel, and a curve by its own value."""
    x, y = thinned(pair.expected, 4096), thinned(match.fit.undone(pair.found, pair.axes), 4096)
    return disorder(x, y - x) < 0.3


def _keeps_its_slices(match: Match, after: Pair, axis: int) -> bool:
    """Whether most rows, or columns, are a curve of the reference's, and so were not resampled."""
    ours, theirs = (by_slice(each, axis) for each in match.pair()[:2])
    if ours.shape[1] != theirs.shape[1] or abs(len(ours) - len(theirs)) > 1:
        return False
    left = by_slice(match.fit.undone(after.found, after.axes) - after.expected, axis)
    some = scattered(ours.shape[1], 256)
    some = some[~np.isnan(left[:, some]).all(axis=0)]  # A lost channel is NaN.
    ours, theirs, left = (x[:, some] * 1.0 for x in (ours, theirs, left))
    errors = np.nan_to_num(np.abs(left)).mean(axis=1)
    if errors.max() < _SHARP * ours.std(dtype=float):
        return False
    near = (ours.take(np.arange(len(theirs)) + n, 0, mode="clip") for n in (-1, 0, 1))
    rivals = np.min([_off_any_curve(x, theirs) for x in near], axis=0)
    is_kept = rivals <= errors * np.abs(match.fit.scale).mean() / 10
    spreads = theirs.std(axis=1, dtype=float)
    return bool(is_kept[spreads >= np.median(spreads)].mean() > 0.75)


def _has_uneven_steps(pair: Pair) -> bool:
    """Whether the middles of the dump's steps lie on a bend. Rounding would hide it otherwise."""
    x, y = pair.finite_sample()
    levels, which, counts = np.unique(y, return_inverse=True, return_counts=True)
    if not 2 * FEWEST <= len(levels) <= min(256, y.size / 3):
        return False
    middles, levels = (np.bincount(which, x) / counts)[1:-1], levels[1:-1]  # The ends may be piles.
    scale, offset, _ = lines(middles, levels)
    left = levels - scale * middles - offset
    is_smooth = left[1:] @ left[:-1] > 0.5 * left @ left
    return bool(is_smooth and left.std() > max(np.diff(levels).min() / 4, 0.02 * y.std()))
