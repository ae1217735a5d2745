"""Both pictures are letterboxed, with bars of two colours."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import brief
from tensorlab.diagnosis.pair import Change, Pair, compose, evaluate
from tensorlab.diagnosis.reference import by_channel, constant, lines, seven_digits


def other_bars(pair: Pair, grey: Array) -> Iterator[Pair]:
    """The pair between its bars. Its change is a shift or none, and `grey` is the reference's."""
    expected, found, axes, shift = pair
    inner, margins = [1] * len(axes), [(0, 0)] * len(axes)
    for axis, across in (axes.index("H"), 1), (axes.index("W"), 0):
        is_plain = (grey == grey[0, 0]).all(across)
        margins[axis] = int(is_plain.argmin()), int(is_plain[::-1].argmin())
        inner[axis] = is_plain.size - sum(margins[axis])
    if not np.any(margins):
        return
    mask = f"np.pad(np.zeros({inner}, bool), {margins}, constant_values=True)"
    is_bar = np.broadcast_to(evaluate(mask, grey), expected.shape)
    found = evaluate(shift.undo, found)
    ours, theirs, at = (by_channel(each, axes) for each in (expected * 1.0, found, is_bar))
    right, wrong = ours[:, at[0]], theirs[:, at[0]]
    if np.ptp(right, axis=1).any() or np.ptp(wrong, axis=1).any():
        return
    scale, offset, _ = lines(ours[:, ~at[0]], theirs[:, ~at[0]])
    right, wrong = right[:, 0], ((wrong[:, :1] - offset) / scale)[:, 0]  # in the reference's units
    if 0.05 * grey.std() < np.abs(wrong - right).max() < np.inf:
        wrong = np.round(wrong, 2 - int(np.log10(np.ptp(grey)))) + 0
        said = (brief(each, "by channel") for each in (wrong, right))
        bars = Change("letterboxed with bars of {} in place of {}".format(*said), numbers=1)
        fill = f"np.where({mask}, {constant(seven_digits(right), axes)}, x)"
        change = shift.then(bars)._replace(undo=compose(fill, shift.undo))
        expected, found = np.where(is_bar, np.nan, [expected, found])
        yield Pair(expected, found, axes, change)
