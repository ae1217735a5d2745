"""Was a range lost, where nothing fits? Its values pile up at the limit that clipped them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tensorlab.core.layouts.shape import Array, arrange
from tensorlab.diagnosis.losses import ranges
from tensorlab.diagnosis.pair import Pair, is_inside
from tensorlab.diagnosis.reference import Reference, commonest, thinned
from tensorlab.diagnosis.slices import FEWEST
from tensorlab.words import percent

_NARROW = 0.005  # of the range: the most that noise spreads a pile over
_PILED = "{} of its values pile up, as they do where a range is clipped or flattened"


def piled_up(dump: Array, reference: Reference, picture: Array | None) -> str:
    """In words: that far more of the dump's values lie in piles than of the reference's.

    If the dump holds a `picture`, that may have another size, and is looked at colour by colour.
    """
    shape = reference.shape
    if picture is not None:
        theirs, ours = (
            np.mean([_piles(thinned(plane))[:2] for plane in _planes(each, shape.axes)], axis=0)
            for each in (picture, reference.values)
        )
    else:
        sample, values = _unpadded(dump, shape.size), thinned(reference.values)
        theirs, ours = _piles(sample), _piles(values, slack=1.3)
        is_split = not is_inside(sample).any() and abs(sample.sum() - 1) > 0.01  # no sure class
        if is_split and len(np.unique(values[is_inside(values)])) >= FEWEST:
            return "all of its values lie at the two ends of their range, as after a threshold"
        if theirs[-1] < ours[-1] / 2 and commonest(values) not in sample:
            ours[:] = 0  # A ReLU's pile is gone, and does not account for these.
    if not (theirs > 1.2 * ours + 0.02 + FEWEST / 2 / shape.size).any():
        return ""
    return _PILED.format(percent(max(theirs[:2].sum(), theirs[-1])))


def flat_ends(pair: Pair) -> str:
    """In words: that at an end of their range, the channels stop following the reference."""
    rows = pair.sampled_rows()
    x, y = np.take_along_axis(rows, rows[:1].argsort(), axis=-1)
    is_end, is_high = ~is_inside(y) & np.isfinite(y), y > np.nanmedian(y, axis=1, keepdims=True)
    is_new = np.diff(x, prepend=np.nan) != 0  # A ReLU's zeros are a pile on both sides.
    piles = (is_end & is_new & side for side in (is_high, ~is_high))
    lost = sum(int(pile.sum()) for pile in piles if _is_flat(y, pile))
    return _PILED.format(percent(lost / y.size)) if lost else ""


def _is_flat(rows: Array, pile: Array) -> bool:
    """Whether the pile is a level run in each row. On a curve, it would rise, fall or bend."""
    steps = (pile[:, 1:] & pile[:, :-1]).sum()
    if steps <= max(0.02 * rows.size + 1, 0.8 * (pile.sum() - 2 * len(rows))):
        return False
    runs = [row[mask] for row, mask in zip(rows / ranges(rows)[1][:, None], pile, strict=True)]
    rises = np.concatenate([run[(len(run) + 1) // 2 :] - run[: len(run) // 2] for run in runs])
    return bool(abs(np.sign(rises).mean()) < 0.3 and np.median(abs(rises)) < _NARROW / 8)


def _planes(picture: Array, axes: str) -> list[Array]:
    """Each colour, without the rows and columns that are flat: a letterbox's bars, or padding."""
    planes = arrange(picture, axes, "SRNTDCHW")[0, 0, 0, 0, 0].astype(float)
    flat = _NARROW * np.ptp(planes, (1, 2))[:, None]
    columns, rows = ((np.ptp(planes, at) > flat).any(axis=0) for at in (1, 2))
    return [plane[rows][:, columns] for plane in planes]


def _unpadded(dump: Array, size: int) -> Array:
    """A sample, less as many of its commonest values as there is room for padding."""
    sample = thinned(dump)
    _, level, counts = np.unique(sample, return_inverse=True, return_counts=True)
    rarest_first = np.lexsort([level, counts[level]])
    return sample[rarest_first[: sample.size * size // dump.size + 1]]


def _piles(sample: Array, slack: float = 1) -> Array:
    """Three shares: at either end, the lesser first; and anywhere, since channels may be scaled.

    The reference gets some `slack`, so that what is nearly a pile there is no news in the dump.
    """
    rising = np.sort(sample[np.isfinite(sample)])
    counts = np.unique(rising, return_counts=True)[1]
    if len(counts) < 2:
        return np.zeros(3)
    around = np.delete(sliding_window_view(np.pad(counts, 4), 9), 4, axis=1).max(axis=1)
    ends = sorted(_first_pile(each, slack) for each in (rising, -rising[::-1]))
    return np.asarray(np.array([*ends, counts[counts > 3 * around + 2].sum()]) / rising.size)


def _first_pile(rising: Array, slack: float) -> int:
    """The first values, if they are equal or close together, and far fewer follow alike."""
    ends = np.flatnonzero(np.diff(rising)) + 1  # where each later level starts
    if ends[0] > 3 * np.diff(ends[: 2 * FEWEST]).max(initial=0) + 2:
        return int(ends[0])
    ends = ends[FEWEST - 1 :]  # Noise has many levels.
    width = rising[ends - 1] - rising[0]
    following = np.searchsorted(rising, rising[ends] + width, "right") - ends
    widest = slack * _NARROW * (1 + 10 * ends / rising.size)  # The larger a pile, the surer it is.
    is_narrow = width <= widest * np.ptp(np.quantile(rising, [0.01, 0.99]))
    # Noise lies evenly around a limit. A softmax's small values crowd towards zero, and differ.
    quartiles = rising[[ends // 4, 3 * ends // 4]] - rising[0]
    is_even = (np.abs(quartiles - width / 2) <= slack * width / 4).all(axis=0)
    return int(ends[is_narrow & is_even & (ends > 12 * following)].max(initial=0))
