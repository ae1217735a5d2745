"""With no explanation, did an order come near? Then the wrong values can be pointed out."""

from dataclasses import replace

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import Comparison, Form
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import disorder
from tensorlab.diagnosis.reference import thinned


def nearest_miss(misses: list[Match], dump: Array, tolerance: float) -> Match | None:
    """One that claims more must have clearly fewer values wrong."""
    for miss in sorted(misses, key=lambda m: (m.fit.wrong * (1 + 0.1 * len(m.faults)), m.error)):
        if not _is_near(miss, dump, tolerance):
            continue
        if miss.fit.is_convincing and miss.fit.numbers and miss.fit.plain_error < 0.5:
            # A line that fits, and was still not believed, is not to be named.
            plain = Comparison(miss.reference, miss.placement.take(dump), tolerance, 1)
            return replace(miss, fit=plain.measure(Form()))
        return miss
    return None


def _is_near(miss: Match, dump: Array, tolerance: float) -> bool:
    fit, rows = miss.fit, miss.reference.rows
    if rows.size < 24 or not fit.compared or (dump == dump[0]).all():
        return False  # Something is always near to a few values, or to a blank.
    usual = np.median(np.nan_to_num(thinned(rows, 1000)))
    most = max(0.6 - 3 * tolerance, 0.3) * np.count_nonzero((rows != usual) & ~np.isnan(rows))
    if not (0 < fit.misfit < 0.5 or (0 < fit.wrong < most and _agrees_in_detail(miss))):
        return False
    # The wrong values may merely lie in what was taken for padding.
    return not (miss.inferred and miss.placement.levels_beside(dump) > 3)


def _agrees_in_detail(miss: Match) -> bool:
    """Values that are nearly all zero, or small, seem mostly right in any order."""
    ours, theirs = miss.reference.values, miss.mended()
    agreed = theirs[np.abs(theirs - ours.astype(float)) < miss.reference.spread.max()]
    is_varied = len(np.unique(agreed)) >= min(3, len(np.unique(ours)))
    return is_varied and disorder(thinned(ours), thinned(theirs)) < 0.9
