"""A normalisation that is missing or extra. It gives every row along an axis a line of its own."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.curves import SUM, Curve, Sampler
from tensorlab.diagnosis.fitting import fill_one_range
from tensorlab.diagnosis.pair import Change, Kind, Pair, evaluate, residual
from tensorlab.diagnosis.reference import by_slice, long_axes

_MEAN = ".mean({axis}, keepdims=True)"
_LOSSY = ", so that some detail is lost"
_CODES = {
    "log-softmax": "x - np.logaddexp.reduce(x, {axis}, keepdims=True)",
    "L2 normalisation": f"x / np.sqrt((x * x){SUM})",
    "layer normalisation": f"(x - x{_MEAN}) / x.std({{axis}}, keepdims=True)",
    "RMS normalisation": f"x / np.sqrt((x * x){_MEAN})",
}


def normalisations(pair: Pair, sample: Sampler) -> Iterator[Curve]:
    is_whole = pair.found.dtype.kind in "iu"
    for axis in [] if pair.change.is_blurred else long_axes(pair.found)[::-1]:
        ours, theirs = (_borne_by(each, axis) for each in sample(axis)[:2])
        rows = by_slice(sample(axis).found, axis).T
        # Integers have a free scale, and two rows may be as long as each other by chance.
        is_chance = is_whole and pair.found.size == 2 * pair.found.shape[axis]
        is_stretched = is_whole and fill_one_range(rows, np.zeros(1))  # It is quantised by rows.
        for name, template in _CODES.items():
            code, what = template.format(axis=axis), f"{name} along {pair.axes[axis]}"
            if name != ours and (name == "log-softmax" or not is_chance):
                words = f"an extra {what}{_LOSSY}"
                change = Change(words, "x", 0.5, Kind.ACTIVATION, is_lossy=True, is_rare=True)
                yield Curve(change, code, axis)
            if name == ours != theirs and not is_stretched:
                words = f"{theirs} in place of {what}" if theirs else f"a missing {what}"
                yield Curve(Change(words, code, 0.5, is_undone=True, is_rare=True), axis=axis)


def cause_of_line(pair: Pair, *, per_channel: bool) -> str:
    """Along a whole channel, a normalisation is a mere line. In words, if it is this one."""
    axes = long_axes(pair.found)
    if (len(axes) > 1 and not per_channel) or _has_a_sure_class(pair.expected):
        return ""
    for curve in normalisations(pair, sampler := cache(pair.sample)):
        before = sampler(curve.axis)
        x, y, *_ = curve.apply(before)
        left = np.abs(residual(*before.rows())).max() * before.found.std()
        limit = 0.02 * min(y.std(), np.abs(before.found - before.expected).max())
        if np.abs(y - x).max() < min(limit, 4 * left + 2**-12 * np.abs(y).max()):
            return f" (as by {curve.change.words.removesuffix(_LOSSY)})"
    return ""


def _borne_by(values: Array, axis: int) -> str:
    """The first normalisation that would leave them as they are."""
    is_finite = np.isfinite(values)
    slack = min(0.02, 0.1 / values.shape[axis] ** 0.5)  # A long row of noise is nearly normalised.
    for name, code in {} if _has_a_sure_class(values) else _CODES.items():
        moves = np.nan_to_num(evaluate(code.format(axis=axis), values) - values)[is_finite]
        if moves.size and np.abs(moves).mean() < slack * values[is_finite].std():
            return name
    return ""


def _has_a_sure_class(values: Array) -> bool:
    """Such probabilities have a length of one, as if they were normalised."""
    return bool(values.min() >= 0 and 0.9 < values.max() <= 1)
