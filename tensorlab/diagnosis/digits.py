"""A near miss among a few values. Some order is always near to those, so digits must agree."""

import math
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.layout import address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.doubts import is_doubtful
from tensorlab.diagnosis.fitting import Comparison, Form
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, Reordering, thinned
from tensorlab.diagnosis.trials import Trials

_MOST_CHANCE = 1e-3


def nearest_by_digits(trials: Trials) -> Match | None:
    """The layout, and the line if one is needed, whose right values are least likely by chance."""
    reference, dump = trials.reference, trials.dump
    if trials.reading.dtype or dump.size != reference.shape.size:
        return None
    x, step, options = thinned(reference.values), dump.dtype.kind in "iu", []
    near = (each.layout for each in trials.near if not each.inferred)
    for layout in dict.fromkeys([*reference.usual_layouts, *near]):
        if (addressing := address(layout, reference.shape)).size == dump.size:
            placed = Placement.of(addressing).take(dump)
            options += [(*each, layout, placed) for each in _lines(x, thinned(placed), step)]
    if not options:
        return None
    _, form, is_right, layout, placed = min(options, key=lambda each: each[0])
    right = Reference(x[is_right], Shape([is_right.sum()], "W"))
    line = Comparison(right, thinned(placed)[is_right], trials.tolerance, 1).measure(form)
    fit = Comparison(reference, placed, trials.tolerance, 1).measure(form, line)
    miss = trials.match(layout, Reordering(), fit)
    is_muddled = is_right.all() != fit.is_close  # The two measures disagree on whether it fits.
    return None if fit.numbers and (is_muddled or is_doubtful(miss, [])) else miss


def _lines(x: Array, y: Array, step: float) -> Iterator[tuple[float, Form, Array]]:
    """Each that several values lie on to 0.4%: the chance of that, its form, and those values."""
    one, other = np.triu_indices(x.size, 1)
    slopes = (y[other] - y[one]) / (x[other] - x[one])
    through = {
        Form(): [(1, 0)],
        Form(scaled=True): [(scale, 0) for scale in y / x],
        Form(shifted=True): [(1, offset) for offset in y - x],
        Form(scaled=True, shifted=True): [*zip(slopes, y[one] - slopes * x[one], strict=True)],
    }
    levels = np.rint(50 * x / np.abs(x).max())
    for form, lines in through.items():
        slack = 0.004 * np.abs(y) + 0.75 * step * form.scaled
        for scale, offset in lines:
            is_right = (np.abs(scale * x + offset - y) <= slack) & (x % 1 != 0)
            if (count := len({*levels[is_right]})) < 3 or scale <= 0:
                continue
            luck = 2 * slack[is_right].mean() / np.ptp(y[is_right])
            chance = math.comb(x.size, count) * luck ** (count - form.numbers(1))
            is_proven = chance < _MOST_CHANCE and is_right.mean() > 0.5
            if form == Form() or (is_proven and not _is_bent(x, y, slack, is_right)):
                yield chance, form, is_right


def _is_bent(x: Array, y: Array, slack: Array, is_right: Array) -> bool:
    """A curve leaves a line towards an end, and keeps the order. A clip makes the others equal."""
    y, slack, is_right = (each[x.argsort()] for each in (y, slack, is_right))
    is_apart = 2 * len({*y[~is_right]}) > np.sum(~is_right)
    return bool(is_apart and (np.diff(y) >= -slack[1:]).all() and not is_right[[0, -1]].all())
