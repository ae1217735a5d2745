"""With no explanation, did an order come near? Then the wrong values can be pointed out."""

from dataclasses import replace

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.disguises import is_disguise
from tensorlab.diagnosis.doubts import is_doubtful
from tensorlab.diagnosis.fitting import Comparison, Form
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Pair, disorder, disorder_by_row, keeps_ranks
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, commonest, is_blank, lines, thinned
from tensorlab.diagnosis.slices import FAINT, FEWEST
from tensorlab.diagnosis.type_doubts import hides_an_exp


def nearest_miss(misses: list[Match], dump: Array, tolerance: float) -> Match | None:
    """One that claims more must have clearly fewer values wrong."""
    misses = [*misses, *filter(None, (_on_a_line(each, tolerance) for each in misses))]
    for miss in sorted(misses, key=lambda m: (m.fit.wrong * (1 + 0.1 * len(m.faults)), m.error)):
        if _is_near(miss, dump, tolerance) and not (hides_an_exp(miss) or moves_in_vain(miss)):
            fit = miss.fit
            is_weak = fit.plain_error < 0.5 or (fit.is_peaky and fit.numbers > 1)
            is_doubted = fit.is_convincing and fit.numbers and (is_weak or is_disguise(miss))
            return _plain(miss, tolerance) if is_doubted else miss
    return None


def _on_a_line(miss: Match, tolerance: float) -> Match | None:
    """With the scale and the offset that many values share, however wrong the others are.

    Least squares would be pulled aside by those. So lines are drawn through two values at a time.
    """
    if miss.fit.numbers or miss.placement.shape != miss.reference.shape:
        return None
    x, y = thinned(miss.reference.values, 1024), thinned(placed := miss.placed(), 1024)
    x, y = np.unique(np.array([x, y])[:, np.isfinite(x + y)], axis=1)  # A pile counts once.
    if x.size < FEWEST:
        return None
    one, other = np.random.default_rng(0).integers(x.size, size=(2, 64, 1))
    misses = np.abs((y - y[one]) * (x[other] - x[one]) / (y[other] - y[one]) + x[one] - x)
    usual = np.nan_to_num(np.quantile(misses, 0.45, axis=1), nan=np.inf)
    if not usual.min() < tolerance * x.std():
        return None
    noise = 4 * usual.min() + FAINT * x.std()
    slope, start, _ = lines(np.where(misses[usual.argmin()] < noise, y, np.nan), x)
    off = np.abs(slope * y + start - x) / noise
    if np.sum(off > 3) < 0.75 * np.sum(off > 1) - 1 or np.sum(off <= 1) < FEWEST / 2:
        return None  # On a curve, values stray from the line little by little.
    x, y = x[off <= 1], y[off <= 1]
    line = Comparison(Reference(x, Shape(x.shape, "W")), y, tolerance, 4096).best_fit()
    if not (line.is_convincing and line.numbers):
        return None
    fit = Comparison(miss.reference, placed, tolerance, 1).measure(line.form, line)
    return None if is_doubtful(lined := replace(miss, fit=fit), []) else lined


def nearest_curve(misses: list[Match], tolerance: float) -> Match | None:
    """The order in which each channel best follows the reference, on a curve of its own."""
    if not (misses := [x for x in misses if x.placement.shape == x.reference.shape]):
        return None
    miss = min(misses, key=lambda each: np.median(disorder_by_row(each.pair())))
    is_near = follows(pair := miss.pair(), miss.reference) or keeps_ranks(pair)
    return _plain(miss, tolerance) if is_near and not miss.has_values_beside else None


def follows(pair: Pair, reference: Reference, *, everywhere: bool = False) -> bool:
    """Whether most channels lie on a curve. In a picture, one colour would pass for another."""
    if reference.is_smooth:
        return False
    scores = disorder_by_row(pair)
    return bool(np.median(scores) < 0.1 and not (everywhere and scores.max() > 0.6))


def _plain(miss: Match, tolerance: float) -> Match:
    """A line that fits, and was still not believed, is not to be named."""
    plain = Comparison(miss.reference, miss.placed(), tolerance, 1)
    return replace(miss, fit=plain.measure(Form()))


def _is_near(miss: Match, dump: Array, tolerance: float) -> bool:
    fit, rows = miss.fit, miss.reference.rows
    if not fit.compared or (dump == dump[0]).all():
        return False  # Something is always near to a blank.
    usual = np.median(np.nan_to_num(thinned(rows, 1000)))
    most = max(0.6 - 3 * tolerance, 0.3) * np.count_nonzero((rows != usual) & ~np.isnan(rows))
    is_spot = miss.moves and is_blank(thinned(rows))  # Some move takes it near to any other.
    is_mostly_right = 0 < fit.wrong < most and not is_spot and _agrees_in_detail(miss)
    is_near = 0 < fit.misfit < 0.5 or is_mostly_right
    if not is_near and fit.wrong:  # A copy that counts bytes for elements gets a quarter right.
        is_near = share_right(miss.reference, miss.mended()) > 0.2
    return bool(is_near) and not (miss.inferred and miss.has_values_beside)


def moves_in_vain(match: Match) -> bool:
    """Whether they were far nearer, or as many were right, where they lay."""
    dump, reference = match.reading.of(match.dump), match.reference
    is_whole = match.placement.shape == reference.shape and dump.size >= match.addressing.size
    if not (match.moves and is_whole):
        return False
    unmoved, moved = Placement.of(match.addressing).take(dump), match.mended()
    ours, *both = map(thinned, (reference.values, unmoved, moved))
    before, after = np.abs(both - ours).mean(axis=1)
    shares = [share_right(reference, each) for each in (unmoved, moved)]
    return 3 * before < after or shares[0] >= max(shares[1], 0.25)


def _agrees_in_detail(miss: Match) -> bool:
    """Values that are nearly all zero, or small, seem mostly right in any order."""
    ours, theirs, spread = miss.reference.values, miss.mended(), miss.reference.spread.max()
    x, y = thinned(ours), thinned(theirs)
    seems_right = np.abs(y - x) < spread / 50  # as scores do beside boxes, in any order of the rows
    if disorder(x[seems_right], y[seems_right]) >= 0.9 or disorder(x, y) >= 0.9:
        return False
    agreed = theirs[np.abs(theirs - ours.astype(float)) < spread]
    is_varied = len(np.unique(agreed)) >= min(3, len(np.unique(ours)))
    if miss.reading.dtype:  # The type must make some values right that are not zero anyway.
        is_varied &= np.isclose(theirs, ours, 0.02, 0).sum(where=ours != 0) > (ours != 0).sum() / 8
    return bool(is_varied)


def share_right(reference: Reference, found: Array) -> float:
    """Of the values that are not the commonest. It is 0 if they are too few to prove anything."""
    ours, theirs = thinned(reference.values), thinned(found)
    is_telling = ours != commonest(ours)
    is_right = np.abs(theirs - ours) <= np.minimum(abs(ours), 2 * reference.spread.min()) / 100
    is_proof = len(np.unique(ours[is_right & is_telling])) > FEWEST / 2
    return float(is_right[is_telling].mean()) if is_proof else 0.0
