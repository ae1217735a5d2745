"""With no explanation, did an order come near? Then the wrong values can be pointed out."""

from dataclasses import replace

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.doubts import hides_an_exp
from tensorlab.diagnosis.fitting import Comparison, Form
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Pair, disorder, disorder_by_row
from tensorlab.diagnosis.reference import Reference, thinned


def nearest_miss(misses: list[Match], dump: Array, tolerance: float) -> Match | None:
    """One that claims more must have clearly fewer values wrong."""
    for miss in sorted(misses, key=lambda m: (m.fit.wrong * (1 + 0.1 * len(m.faults)), m.error)):
        if _is_near(miss, dump, tolerance) and not hides_an_exp(miss):
            is_doubted = miss.fit.is_convincing and miss.fit.numbers and miss.fit.plain_error < 0.5
            return _plain(miss, tolerance) if is_doubted else miss
    return None


def nearest_curve(misses: list[Match], tolerance: float) -> Match | None:
    """The order in which each channel best follows the reference, on a curve of its own."""
    if not misses or misses[0].reference.is_smooth:
        return None
    miss = min(misses, key=lambda each: np.median(disorder_by_row(each.pair())))
    is_near = follows(miss.pair(), miss.reference) and not _may_be_beside(miss)
    return _plain(miss, tolerance) if is_near else None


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
    if rows.size < 24 or not fit.compared or (dump == dump[0]).all():
        return False  # Something is always near to a few values, or to a blank.
    usual = np.median(np.nan_to_num(thinned(rows, 1000)))
    most = max(0.6 - 3 * tolerance, 0.3) * np.count_nonzero((rows != usual) & ~np.isnan(rows))
    is_near = 0 < fit.misfit < 0.5 or (0 < fit.wrong < most and _agrees_in_detail(miss))
    return bool(is_near) and not (miss.inferred and _may_be_beside(miss))


def _may_be_beside(miss: Match) -> bool:
    """Whether the right values may lie in what was taken for padding."""
    return miss.placement.levels_beside(miss.reading.of(miss.dump)) > 3


def _agrees_in_detail(miss: Match) -> bool:
    """Values that are nearly all zero, or small, seem mostly right in any order."""
    ours, theirs = miss.reference.values, miss.mended()
    agreed = theirs[np.abs(theirs - ours.astype(float)) < miss.reference.spread.max()]
    is_varied = len(np.unique(agreed)) >= min(3, len(np.unique(ours)))
    if miss.reading.dtype:  # The type must make some values right that are not zero anyway.
        is_varied &= np.isclose(theirs, ours, 0.02, 0).sum(where=ours != 0) > (ours != 0).sum() / 8
    return bool(is_varied) and disorder(thinned(ours), thinned(theirs)) < 0.9
