"""Explanations that fit, and still are not to be believed: a wrong one is worse than none."""

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.disguises import is_disguise
from tensorlab.diagnosis.faint import outliers
from tensorlab.diagnosis.fitting import NEGLIGIBLE, Fit, relative_rounding
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Kind, Pair, disorder
from tensorlab.diagnosis.reference import by_slice, lines, thinned
from tensorlab.diagnosis.slices import (
    FEW,
    FEWEST,
    STRAIGHT,
    drowned_slices,
    noisy_slices,
    wrong_slices,
)
from tensorlab.diagnosis.type_doubts import has_a_doubtful_type

BLURRED_TOLERANCE = 0.12


def is_doubtful(match: Match, rivals: list[Match]) -> bool:
    if match.fit.form.per_channel and len(match.fit.scale) < len(match.reference.rows):
        return True  # Some channels were left out, and any would fit in the place of the others.
    is_lossy_mix = Kind.MIX in match.change.kind and match.change.is_lossy
    if (is_lossy_mix or Kind.PART in match.change.kind) and match.has_values_beside:
        return True
    if Kind.MIX in match.change.kind and match.change.numbers >= 12 and match.reordering.channels:
        return True  # The matrix holds any order, and was not believed without this one.
    if match.inferred and _mistakes_a_blank(match):
        return True
    is_laid_on = match.lost and match.change.numbers >= 2
    if is_laid_on and match.change.kind == Kind.OTHER and match.reference.is_blank:
        return True  # Some shift takes a spot to any other, once what is left over counts as lost.
    if match.change.is_blurred and _is_loose(match):
        return True
    is_cut_curve = match.change.kind == Kind.ACTIVATION | Kind.CLIP and match.change.undo != "x"
    is_in_place = match.placement.shape == match.reference.shape
    if (match.fit.numbers or is_cut_curve) and is_in_place and _is_idle(match):
        return True
    if _rests_on_a_peak(match) or _has_lines_to_spare(match) or _joins_a_few_levels(match):
        return True
    if _shrinks_a_stranger(match) or is_disguise(match) or has_a_doubtful_type(match):
        return True
    return any(_is_as_good(rival, match) for rival in rivals)


def is_relative_noise(pair: Pair, fit: Fit) -> bool:
    """Noise before a softmax moves each value by a share of itself.

    A few peaks then bear all the error, and almost any curve would seem to mend them.
    """
    if pair.change.words or not fit.plain_error < 0.1:
        return False
    x, y = thinned(pair.expected), thinned(pair.found)
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    if x.size < 2 * FEWEST or not x.all():
        return False
    shares = (y / x - 1)[np.abs(x).argsort()]
    small, large = (np.diff(each).std() for each in np.array_split(shares, 2))
    top = shares[-max(shares.size // 32, 3) :] - np.median(shares)
    if abs(top.mean()) * top.size**0.5 > 4 * small:
        return False  # Noise goes both ways, and a clip pulls all the largest values down.
    return bool(np.abs(shares).max() < 4 * large < 0.2 and large / 2 < small < 2 * large)


def fits_noise(before: Fit, after: Fit) -> bool:
    """Among so many curves and limits, one always suits the noise of a few values a little."""
    luck = 1 + 100 / after.compared
    return after.compared < 64 and before.plain_error < max(luck * after.error, 0.002)


def is_saturated(after: Pair, fit: Fit) -> bool:
    """A softmax makes zeros and ones of any large numbers, and those are no rounding."""
    is_rounded = after.change.is_undone and fit.rounding == "integers"
    return is_rounded and np.nanmax(np.abs(after.found)) <= 1


def mends_all(before: Pair, after: Pair, fit: Fit) -> bool:
    """Whether no slice stays wrong by its own measure, but for what a blur or steps leave."""
    if after.change.is_blurred or fit.has_steps or not (fit.max_error or fit.numbers):
        return True
    expected, found = after.expected, fit.undone(after.found, after.axes)
    if _leaves_a_few(after._replace(found=found)):
        return False
    if fit.offset.any():  # What a short float did to the sum is no fault of the faint values.
        rounding = relative_rounding(thinned(after.found)[None]) * np.abs(fit.offset / fit.scale)
        found = np.where(np.abs(found - expected) <= 2 * rounding.max(), expected, found)
    is_curve = after.change.kind & (Kind.GAMMA | Kind.ACTIVATION) and not after.change.is_lossy
    is_exact = is_curve and (fit.plain_error < 10 * NEGLIGIBLE or fit.error < NEGLIGIBLE / 10)
    is_claim = (after.change.words or fit.form.per_channel) and not is_exact
    for axis, wrong, shares in wrong_slices(*before[:3]) if is_claim else []:
        if not (right := ~wrong & (shares > STRAIGHT)).any():
            continue
        # A scale would have spoilt the slices that were right, and so would a change that erases
        # them. One that erases the others would fit anything, so their noise is no excuse.
        error, moved, old, new = (
            lines(rows := by_slice(each, axis).astype(float), rows)[2][:, 0] ** 0.5
            for each in (found - expected, expected - before.expected, before.expected, expected)
        )
        is_apart = fit.form.per_channel and after.change.kind == Kind.CLIP  # each with its own gain
        is_scaled = fit.numbers and not (is_apart and after.axes[axis] == "C")
        if after.change.words and (is_scaled or (moved > old / 2)[right].any()):
            return False
        limit = 0.06 * min(expected.size / wrong.size / 96, 1)  # A few values fit much.
        if (error > limit * np.maximum(old, new))[wrong].any():
            return False
    if after.change.kind == Kind.CLIP and _keeps_detail(before.expected, expected, found):
        return False
    if after.change.words and drowned_slices(expected, found, after.axes):
        return False
    return not any(wrong_slices(expected, found, after.axes))


def _leaves_a_few(mended: Pair) -> bool:
    """Whether a curve or a clip leaves some values, or a slice, far worse than all the others."""
    expected, found, axes, change = mended
    if change.kind not in (Kind.ACTIVATION, Kind.CLIP):
        return False
    if change.kind == Kind.ACTIVATION and outliers(expected, found).sum() > 1:
        return True
    return bool(noisy_slices(expected, np.where(np.isnan(found), expected, found), axes, 300))


def _keeps_detail(unclipped: Array, clipped: Array, found: Array) -> bool:
    """Whether what a clip should have erased still follows the reference, however faintly."""
    x, limited, y = map(thinned, (unclipped, clipped, found))
    is_erased = (limited == np.nanmin(limited)) & (x < limited)
    return len(np.unique(y[is_erased])) > 64 and disorder(x[is_erased], y[is_erased]) < 0.2


def _mistakes_a_blank(match: Match) -> bool:
    """Whether a crop takes faint slices for padding, or an order takes padding for them."""
    ours, shape = match.reference.values, match.placement.shape
    if match.dump.size <= shape.size:
        return False
    if shape != match.reference.shape:
        return match.change.is_lossy and match.reference.is_blank
    moved = [x.picks for x in match.placement.pieces if not x.is_even and min(np.diff(x.picks)) < 0]
    if not moved:
        return False
    has_gaps = any(picks.max() >= len(picks) for picks in moved)
    due, held = (
        np.hstack([by_slice(x, axis).any(axis=1) for axis in range(x.ndim)])
        for x in (ours, match.placed())
    )
    if has_gaps and (match.change.is_lossy or not due.all()):
        return True  # A slice that is blank, or clipped flat, may have been taken from anywhere.
    may_be_zero = match.change.words or match.is_quantised or (match.lost and not has_gaps)
    return not may_be_zero and bool((due & ~held).any())


def _is_idle(match: Match) -> bool:
    """Whether a line spoils what was exactly right, or merely straightens an activation again."""
    fit, is_curve = match.fit, Kind.ACTIVATION in match.change.kind
    if fit.has_steps and not fit.form.scaled and abs(fit.offset).max() < fit.max_error / 3:
        return True  # It is the rounding of a common value.
    if match.error <= NEGLIGIBLE or ((match.change.words or fit.rounding) and not is_curve):
        return False
    right, before = map(thinned, (match.reference.values, match.placed()))
    errors = np.abs(before - right)
    if is_curve:
        if np.mean(errors < right.std() / 100) > 0.99:
            return True
        clipped = right.clip(np.nanmin(before), np.nanmax(before))
        if np.nanmax(abs(before - clipped)) < 2 * fit.max_error * abs(fit.scale).max():
            return True  # A clip alone does as well.
    if fit.rounding or not fit.numbers:
        return False
    if fit.plain_error < (1.5 + 6 * fit.numbers / fit.compared) * match.error:
        return True  # It merely brings the noise within the tolerance.
    after = thinned(match.mended())
    if is_curve:
        return not match.change.is_lossy and bool(errors.mean() < 3 * abs(after - right).mean())
    is_spoilt = (before == right) & ~np.isclose(after, right, 1e-3, 0)
    return len(np.unique(right[is_spoilt])) > max(16, right.size / 100)


def _rests_on_a_peak(match: Match) -> bool:
    """Whether a curve is claimed, and mends just one level or two."""
    change, (ours, theirs, *_) = match.change, match.pair()
    is_curve = change.is_undone or (Kind.ACTIVATION in change.kind and not change.is_lossy)
    is_foretold = ours.size < FEW and change.numbers < 1
    if not is_curve or match.fit.is_exact or ours.shape != theirs.shape or is_foretold:
        return False
    is_right = np.isclose(theirs * 1.0, ours, 0.01, 1e-5 * match.reference.spread.min())
    is_right |= np.isclose(theirs * 1.0, match.mended(), 0.01, 0)  # or as wrong as before
    return len(np.unique(thinned(theirs[~is_right]))) < 3


def _has_lines_to_spare(match: Match) -> bool:
    """A few values fit some line. So a channel must do so closely, and most must need their own."""
    fit = match.fit
    is_free = match.change.is_undone or (fit.numbers and Kind.ACTIVATION in match.change.kind)
    if is_free and fit.compared < 4 * match.change.numbers and fit.error > 0.006:
        return True
    if not fit.form.per_channel or fit.compared > 4 * len(fit.scale):
        return False
    rows = np.nan_to_num(match.reference.rows * 1.0, posinf=0, neginf=0).astype(float)
    if np.linalg.matrix_rank(rows, rtol=0.02) < 2:
        return True  # Each is a multiple of the others, as two opposed logits are.
    scale, offset = fit.scale / np.median(fit.scale), fit.offset - np.median(fit.offset)
    if np.abs(scale).max() > 10 * np.quantile(np.abs(scale), 0.99):
        return True  # One in hundreds has a scale like no other, which suits a clip there.
    own = np.array([abs(scale - 1), abs(offset / fit.scale) / match.reference.spread]) > 0.01
    is_rough = fit.error > 0.002 and fit.compared <= (2 if fit.rounding else 4) * fit.numbers
    return bool(own.any(axis=0).mean() < 0.25 or 0 < own[1].mean() < 0.25 or is_rough)


def _shrinks_a_stranger(match: Match) -> bool:
    """With a large enough scale of its own, any channel passes for a faint one."""
    sizes = np.abs(match.fit.scale)
    is_large = sizes > 30 * np.quantile(sizes, 0.5, method="lower")
    if not is_large.any() or match.placement.shape != match.reference.shape or match.change.words:
        return False
    rows = (match.reference.by_channel(each)[is_large][:FEWEST] for each in match.pair()[:2])
    both = (map(thinned, each) for each in zip(*rows, strict=True))
    return match.error > NEGLIGIBLE and any(disorder(*each) > 0.7 for each in both)


def _joins_a_few_levels(match: Match) -> bool:
    """Enough numbers reach a few coarse steps, or some peaks and a rest that is rounded flat."""
    numbers = match.fit.numbers + match.change.numbers
    if numbers + bool(match.reading.dtype) < 2:
        return False
    if numbers > 2 and match.fit.has_steps and match.error > 0.12:
        return True
    ours, theirs = (len(np.unique(thinned(each, 4096))) for each in match.pair()[:2])
    if match.change.words:
        is_bent = Kind.ACTIVATION in match.change.kind and not match.is_quantised
        is_free = is_bent or match.change.is_undone
        return is_free and match.reference.is_peaky and theirs < min(FEWEST * numbers, ours / 4)
    return not match.is_quantised and theirs < min(4 * FEWEST, ours / 16)


def _is_loose(match: Match) -> bool:
    """A blur leaves so little to check that a few free numbers fit much."""
    fit, kind = match.fit, match.change.kind
    is_odd = match.reference.shape.extent("C") > 3  # no photograph
    if match.is_one_off and (fit.form.per_channel or match.reference.is_blank):
        return True  # It may as well have a row twice.
    is_one_map = match.reference.values.squeeze().ndim == 2
    if Kind.RESAMPLING in kind and is_one_map and match.reference.is_blank:
        return True  # A lone spot may as well have moved.
    if is_odd and Kind.RESAMPLING in kind and match.lost:
        return True  # Rounded weights filter a feature map too.
    is_slight = is_odd or np.allclose(fit.scale, 1, atol=0.1)
    is_free = fit.form.shifted and (kind & (Kind.GAMMA | Kind.CLIP) or match.lost)
    is_many = fit.form.scaled and kind & Kind.CLIP and kind & (Kind.GAMMA | Kind.MIX)
    # Fewer channels tell less, and so do channels that are mixed or have lines of their own.
    is_weak = match.lost or fit.form.per_channel or kind & Kind.MIX or is_odd or match.is_one_off
    is_weak = is_weak or (fit.numbers > 0 and fit.compared < 64)
    is_rough = is_weak and match.error > BLURRED_TOLERANCE / 2 and Kind.SUBSAMPLING not in kind
    reach = np.abs(fit.scale).max() * np.nanmax(np.abs(match.reference.values))
    is_far = np.abs(fit.offset).max() > 5 * reach  # as in floats that were read as integers
    return bool((fit.form.scaled and is_slight) or is_free or is_many or is_rough or is_far)


def _is_as_good(rival: Match, match: Match) -> bool:
    """Over a short stretch, and with a free scale, one smooth activation passes for another."""
    are_alike = all(m.fit.form.scaled and Kind.ACTIVATION in m.change.kind for m in (rival, match))
    are_alike &= rival.change.numbers == match.change.numbers and match.error > NEGLIGIBLE
    is_bought = match.fit.form.per_channel and not rival.fit.form.per_channel  # with more numbers
    # A slight leak passes for a ReLU, but what is flat in the dump is lost all the same.
    is_flat = match.change.is_lossy > rival.change.is_lossy and match.fit.compared > 100
    is_dearer = rival.fit.numbers > match.fit.numbers
    are_alike &= not ((is_flat or is_dearer) and match.error < rival.error)
    return are_alike and (is_bought or 1e-4 < abs(rival.error / match.error - 1) < 0.3)
