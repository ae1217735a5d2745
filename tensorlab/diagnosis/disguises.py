"""Over a short range any curve is a line. Is a fitted scale or offset the mark of a curve?"""

import numpy as np

from tensorlab.core.layouts.dtypes import DType
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import NEGLIGIBLE, Fit
from tensorlab.diagnosis.limits import hides_a_clip
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Kind, Pair
from tensorlab.diagnosis.reference import (
    by_slice,
    is_blank,
    lines,
    long_axes,
    scattered,
    thinned,
    unit_axes,
)
from tensorlab.diagnosis.slices import FEW, FEWEST


def is_disguise(match: Match) -> bool:
    """Whether the scale is just what another fault would leave."""
    fit, kind, values = match.fit, match.change.kind, match.reference.values
    sums, is_tempered = unit_axes(values), Kind.ACTIVATION in kind and match.change.numbers > 2
    is_inexact = match.error > (NEGLIGIBLE if sums else 0.003)
    is_short = match.error > NEGLIGIBLE and np.nanmax(np.abs(values)) < 1.5
    is_gentle = kind == Kind.ACTIVATION and match.change.is_lossy and np.nanmin(values) >= 0
    if is_short and is_inexact and (is_tempered or (is_gentle and fit.form.scaled)):
        return True  # Over so short a range, the line before or after it may be any curve.
    if _is_one_of_many(match):
        return True
    if is_short and _bends_a_few_values(match):
        return True
    if (fit.form.scaled or match.change.numbers > 2) and _swaps_two_shares(match):
        return True
    if not fit.form.scaled:
        return False
    if Kind.STEPS in kind:
        return True  # They were measured in the dump, so no scale can have come after them.
    if not fit.form.shifted and np.abs(fit.scale - 1).max() < match.error:
        return True  # The values hardly vary, and an offset would do as well.
    if match.error > NEGLIGIBLE and _trims_a_change(fit, kind):
        return True
    is_rough = match.error > 0.002 and not fit.rounding
    is_bent = kind & (Kind.GAMMA | Kind.ACTIVATION)
    if is_bent and match.error > NEGLIGIBLE and _has_only_peaks(match):
        return True  # Any curve is straight in a faint rest, and a scale suits the peaks.
    is_vague = Kind.WRAP in kind or fit.compared < 100
    is_rough |= Kind.WRAP in kind and match.change.is_lossy and np.nanmin(values) >= 0
    is_rough |= fit.compared < 100 and is_short and is_inexact
    if Kind.ACTIVATION in kind and is_vague and fit.form.shifted and is_rough:
        return True  # Beside jumps, which swell the spread, or on few values, curves look alike.
    if is_bent and fit.form.per_channel:
        rows = match.reference.by_channel(match.placed())
        if rows.shape[1] < FEWEST or is_tempered:
            return True  # A line for each fits a few values, and any curve with a line before it.
        if np.allclose(rows.sum(axis=1, dtype=float), 1, atol=0.01):
            return True  # It is a softmax, which divides each channel's exp by its sum.
        if match.change.undo.startswith("np.log(x)") and len(long_axes(values)) == 2:
            return True  # Where a channel is one row, the scale would hide that sum.
    dump, is_in_place = match.reading.of(match.dump), match.placement.shape == values.shape
    middle = 128 * (dump.dtype == np.uint8)  # of a byte, which is a usual zero point
    is_centred = dump.itemsize == 1 and np.allclose(fit.offset, middle, atol=2)
    is_usual = Kind.ACTIVATION in kind or (is_centred and not (match.change.words or match.lost))
    kept = np.where(match.lost.gone, np.nan, values) if is_in_place and match.lost else values
    if not is_usual and mimics_a_curve(fit, match.reference.by_channel(kept), dump.dtype):
        return True
    scale, offset = np.median(fit.scale), np.median(fit.offset) + 128 * (dump.dtype == np.int8)
    is_lossy = match.lost or Kind.CLIP in kind
    if scale < 0 and is_lossy and (sums or (Kind.ACTIVATION in kind and 2 in values.shape)):
        return True  # What is left of two shares falls as the other rises.
    if not sums:
        return False
    if not (match.change.words or offset) and is_in_place:
        # Scaled, they would no longer add up to one.
        return bool(abs(scale - 1) > 0.01 and {*sums} & {*unit_axes(match.placed())})
    # A softmax turns each probability, p, into nearly a multiple of p + 1: of p + 0.57 if there
    # are just two, and of p + 4 if a sigmoid came first.
    return bool(match.error > NEGLIGIBLE and 0.53 < offset / scale < 5)


def _has_only_peaks(match: Match) -> bool:
    both = (x[np.isfinite(x)] for x in map(thinned, match.pair()[:2]))
    ours, theirs = (len(np.unique(np.rint(20 * x / np.ptp(x)))) for x in both)
    has_many_steps = match.fit.has_steps and match.fit.compared >= FEW
    return ours < FEWEST / 2 or (theirs < 3 and not has_many_steps)


def _is_one_of_many(match: Match) -> bool:
    """Some rare curve comes near to a few peaks, as a clip does once a curve has swollen them."""
    fit, change = match.fit, match.change
    if change.is_rare and Kind.GAMMA | Kind.CLIP in change.kind:
        return fit.has_steps  # So slight a bend may be any curve's.
    if Kind.WRAP in change.kind and fit.is_peaky and not fit.rounding:
        return match.error > NEGLIGIBLE  # Some period takes equal peaks to zero.
    if not fit.is_peaky or match.error <= 0.003:
        return False
    is_free = change.is_rare and (change.numbers > 1 or not fit.has_steps)
    is_swollen = change.is_undone and Kind.CLIP in change.kind
    return is_swollen or (is_free and is_blank(thinned(match.placed())))


def _trims_a_change(fit: Fit, kind: Kind) -> bool:
    """A scale near one makes up for a power, a limit or a curve that is a little off."""
    gap = np.abs(fit.scale - 1).max()
    if Kind.GAMMA in kind or (Kind.CLIP in kind and fit.form.per_channel):
        return bool(gap < 0.08)
    return bool(kind & (Kind.CLIP | Kind.ACTIVATION) and 0.002 < gap < 0.01)


def _bends_a_few_values(match: Match) -> bool:
    """With a line to help it, some gentle curve goes through a dozen values, or a few peaks."""
    fit, change = match.fit, match.change
    is_extra = change.kind == Kind.ACTIVATION and fit.form.scaled
    is_missing = change.is_undone and change.numbers > 2 and Kind.SCALES not in change.kind
    if fit.compared < FEW:
        return is_extra or is_missing
    is_bent = change.kind == Kind.CLIP or (is_extra and not match.is_quantised)
    return is_bent and fit.form.scaled and fit.form.shifted and match.reference.is_peaky


def _swaps_two_shares(match: Match) -> bool:
    """Of two that add up alike, each is a negative scale and an offset of the other."""
    ours, theirs, *_ = match.pair()
    for axis in [at for at, n in enumerate(ours.shape) if n == 2 and ours.shape == theirs.shape]:
        some = scattered(ours.size // 2, 256)
        x, y = (by_slice(each, axis)[:, some].astype(float) for each in (ours, theirs))
        is_shared = any(z.sum(axis=0).std() < z[0].std() / 20 for z in (x, y))
        if is_shared and lines(x[1] - x[0], y[1] - y[0])[0] <= 0:
            return True
    return False


def mimics_a_curve(fit: Fit, rows: Array, dtype: DType) -> bool:
    """Near zero, a sigmoid is within 1% of 0.24 (x + 2.1), and an exp of x + 1."""
    zeros = fit.offset + 128 * (dtype == np.int8)
    if fit.has_steps and not fit.form.per_channel:
        rows = rows.reshape(1, -1)  # A zero point also holds in the channels where a curve bends.
    sizes, ratios = np.fmax.reduce(np.abs(rows), axis=1), np.resize(zeros / fit.scale, len(rows))
    is_sigmoid = (sizes < 1.5) & np.isclose(ratios, 2.05, atol=0.2)
    is_unscaled = np.isclose(np.resize(zeros, len(rows)), 0.5, atol=0.03)
    is_exp = (sizes < 0.3) & np.isclose(ratios, 1, atol=0.05)
    is_exp |= (sizes < 1.5) & np.isclose(ratios, 3.9, atol=0.25)  # An exp of a sigmoid is x + 4.
    is_sigmoid |= (sizes < 1.5) & fit.form.shifted & np.isclose(np.median(fit.scale), 0.235, 0.07)
    are_most = 2 * np.sum(is_sigmoid | is_exp) >= max(np.sum(~np.isnan(sizes)), 1)
    is_like = are_most or (is_sigmoid & is_unscaled).any()
    return bool(is_like) and fit.error > NEGLIGIBLE


def hides_a_fault(before: Pair, after: Pair, fit: Fit) -> bool:
    is_abs = after.change.undo == "np.abs(x)" and _is_negated_by_slice(before.found)
    return is_abs or hides_a_clip(after) or _hides_a_softmax(before, after, fit)


def _is_negated_by_slice(found: Array) -> bool:
    slices = (by_slice(found, axis) for axis in long_axes(found))
    long = (rows for rows in slices if rows.shape[1] >= FEWEST)
    return any(not ((rows < 0).any(axis=1) & (rows > 0).any(axis=1)).any() for rows in long)


def _hides_a_softmax(before: Pair, after: Pair, fit: Fit) -> bool:
    """Whether fitted numbers are all that makes the dump's values add up alike along an axis."""
    found, change = before.found, after.change
    expected = before.expected if Kind.MIX in change.kind else after.expected
    is_lined = (fit.form.shifted or Kind.SCALES in change.kind) and fit.error > NEGLIGIBLE
    is_lined |= Kind.MIX in change.kind
    if not (is_lined or (change.words and fit.numbers)):
        return False
    if sums := unit_axes(found):
        return fit.form.shifted or Kind.MIX in change.kind or not {*sums} <= {*unit_axes(expected)}
    if Kind.MIX in change.kind and found.sum(before.axes.index("C")).std() < found.std() / 4:
        return True  # No mix of colours makes them add up alike.
    is_whole = not np.isnan(after.found).any()
    if fit.error <= NEGLIGIBLE or not (is_whole and (found.dtype.kind in "iu" or found.min() >= 0)):
        return False
    many = (axis for axis in long_axes(found) if found.size >= FEWEST * found.shape[axis])
    both = ([_sums_vary(each, axis) for each in (found, expected)] for axis in many)
    return any(max(3 * theirs, 0.2) < min(ours, 1) for theirs, ours in both)


def _sums_vary(values: Array, axis: int) -> float:
    """About 1 for independent values."""
    rows = by_slice(values, axis)
    rows = rows[:, scattered(rows.shape[1], 64)].astype(float)
    rows -= rows.mean(axis=1, keepdims=True)
    sums = rows.sum(axis=0)
    usual = np.median(np.abs(sums - np.median(sums))) / np.median(rows.std(axis=0))
    return float(1.5 * usual / len(rows) ** 0.5)
