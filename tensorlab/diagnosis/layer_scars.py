"""Marks that no noise leaves in a layer, however little they add to its error."""

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape, arrange
from tensorlab.diagnosis.harm import clip_in_words
from tensorlab.diagnosis.layer_scores import Compared, score
from tensorlab.diagnosis.limits import least_step
from tensorlab.diagnosis.reference import by_slice, gaps_between, lines, row_dot, thinned
from tensorlab.diagnosis.slices import FEWEST, sampled_slices, sliced_axes
from tensorlab.diagnosis.wording import listed

_MOST_COMPARED = 64  # slices, each with all the others


class Scars:
    """Looks at a port's layers in turn, since a bend is held against those before it."""

    def __init__(self) -> None:
        self._bends: list[float] = []

    def find(
        self, read: Compared, value: Array, replayed: Array, noise: float, *, is_convolved: bool
    ) -> str:
        """In words. Most show best against the layer as `replayed` on the port's own inputs.

        `noise` is what may lie between that and the dump, as a fraction of the spread.
        """
        arrays, is_replayed = (value, read.ordered, replayed), replayed is not value
        value, found, replayed = np.where(np.isfinite(arrays).all(axis=0), arrays, 0)
        ours, theirs = (_by_channel(each, read.axes, is_convolved) for each in (replayed, found))
        return (
            _dead(replayed, found, read.axes)
            or _moved(replayed, found, read.axes)
            or _cut(value, found)
            or (is_replayed and _spike(replayed, found, noise))  # One coarse filter leaves it too.
            or _edge(replayed, found, read.axes, noise)
            or self._bent(ours, theirs, noise)
        )

    def _bent(self, x: Array, found: Array, noise: float) -> str:
        """Most of the error is one curve. A port that truncates has a little of it everywhere."""
        if len(x) < 2 or len(np.unique(thinned(found, 4096))) < 4 * FEWEST:  # Any few levels fit.
            return ""
        bend, left = _shared_curve(x, found - x)
        least = noise * (3 if len(x) < FEWEST else 1)  # A few channels may agree by chance.
        if min(*x.shape, len(self._bends)) >= FEWEST:
            least = np.clip(3 * max(self._bends[-FEWEST:]), noise / 2, noise)
        self._bends.append(bend)
        return "scaled, offset or bent in all channels alike" * bool(bend > max(left, least))


def is_grainy(read: Compared, value: Array) -> bool:
    """Whether the error is everywhere, and no curve in any channel, as that of rounded weights is.

    Then values that are next to each other in size have errors that are not.
    """
    x, errors = (_by_channel(each, read.axes) for each in (value, read.ordered - value))
    if np.mean(x == 0) > 0.05 and np.median(np.abs(errors[x == 0])) > np.nanstd(errors) / 3:
        return False  # Noise before a ReLU leaves most of its zeros as they are.
    x = np.where(np.isfinite(x + errors) & (x != 0), x, np.nan)
    if x.shape[1] < FEWEST:
        x, errors = x.reshape(1, -1), errors.reshape(1, -1)
    left = np.take_along_axis(errors - lines(x, errors)[0] * x, x.argsort(), 1)
    grains = np.diff(left)[np.diff(np.sort(x)) > 0]
    size = np.sqrt(np.square(errors[np.isfinite(x)]).sum() / np.isfinite(x).sum())
    return bool(grains.size and np.quantile(np.abs(grains), 0.25) > size / 60)


def is_biased(read: Compared, value: Array, fewest: int = FEWEST) -> bool:
    """Whether most of the error is one number for each channel, of `fewest` or more."""
    errors = _by_channel(np.nan_to_num(read.ordered - value), read.axes)
    live = np.count_nonzero(errors, axis=1).clip(FEWEST)  # A ReLU's zeros have none.
    biases = np.square(errors.sum(axis=1)) / live
    is_enough = len(errors) >= fewest and errors.shape[1] >= FEWEST
    return bool(is_enough and biases.sum() > 0.7 * np.square(errors).sum())


def _dead(value: Array, found: Array, axes: str) -> str:
    """Slices that are flat, and should vary by far more than noise moves the others."""
    for axis in sliced_axes(Shape(value.shape, axes)):
        ours, theirs = (by_slice(each, axes.index(axis)) for each in (value, found))
        errors = (theirs - ours).var(axis=1)
        is_flat = theirs.var(axis=1) <= ours.var(axis=1) / 100
        if not is_flat.all() and (is_dead := errors > 4 * errors[~is_flat].max()).any():
            return f"{listed(axis, is_dead)} lost (flat)"
    return ""


def _moved(value: Array, found: Array, axes: str) -> str:
    """One slice is far more like another of the reference's, or most are somewhat."""
    rounding = least_step(thinned(found, 4096)) ** 2 / 12
    for axis, *both in sampled_slices(value, found, axes):
        x, y = (each - each.mean(axis=1, keepdims=True) for each in both)
        errors = row_dot(y - x, y - x) * ((np.diff(np.sort(y)) > 0).sum(axis=1) >= FEWEST)
        if x.shape[1] < 4 * FEWEST or not errors.any():
            continue
        worst = np.argsort(-errors)[: min(_MOST_COMPARED, np.count_nonzero(errors))]
        distances = gaps_between(y[worst], x) + 1e-12 * row_dot(x, x)  # That is its own rounding.
        gains = errors[worst] / np.maximum(distances.min(axis=1), rounding * x.shape[1])
        if gains.max() > 16 or (len(worst) > 3 and np.median(gains) > 1.5):
            own, other = worst[gains.argmax()], distances[gains.argmax()].argmin()
            here, there = (listed(axis, np.arange(len(x)) == each) for each in (own, other))
            return f"values misplaced ({here} holds what {there} should)"
    return ""


def _spike(value: Array, found: Array, noise: float) -> str:
    """One value has most of the error, as in a single token whose channel is lost.

    Noise may grow with a value, and eight bits may clip the largest.
    """
    errors = np.abs(found - value)
    at = np.unravel_index(errors.argmax(), errors.shape)
    is_far = errors[at] > max(abs(value[at]) / 5, 10 * noise * value.std())
    is_alone = errors[at] ** 2 > 0.8 * np.square(errors).sum()
    is_among_many = np.count_nonzero(errors) >= 4 * FEWEST and found.min() < found[at] < found.max()
    return f"one value far off, at {[*map(int, at)]}" * bool(is_far and is_alone and is_among_many)


def _edge(value: Array, found: Array, axes: str, noise: float) -> str:
    """A side of a map is far worse than the inside, as another padding leaves it.

    The last row is not asked: in a cache it is the new one, and may be the only one with noise.
    """
    if value.ndim != 4 or value.size < 256 or min(value.shape[axes.index(x)] for x in "HW") < 4:
        return ""
    errors, powers = (
        arrange(np.square(x), axes, "HWNC").mean(axis=(2, 3)) for x in (found - value, value)
    )
    inner_error, inner_power = errors[1:-1, 1:-1].mean(), powers[1:-1, 1:-1].mean()
    for words, side in {"first row": 0, "first column": (..., 0), "last column": (..., -1)}.items():
        inside = inner_error * max(powers[side].mean() / inner_power, 1)
        if inside and errors[side][1:-1].mean() > max(25 * inside, 9 * noise**2 * value.var()):
            return f"wrong along the {words}"
    return ""


def _shared_curve(x: Array, errors: Array) -> Array:
    """The error that one curve of the value accounts for, and the rest, as shares of the spread.

    Rounded weights give each channel its own curve. So it is fitted to every other channel, and
    tried on the rest.
    """
    knots = np.quantile(thinned(x, 4096), [0.1, 0.5, 0.9])
    halves = [[thinned(each[first::2], 2048) for each in (x, errors)] for first in (0, 1)]
    terms = [np.c_[np.ones(len(v)), v, np.maximum(v[:, None] - knots, 0)] for v, _ in halves]
    own = [each for _, each in halves]
    curves = [terms[at] @ np.linalg.lstsq(terms[1 - at], own[1 - at])[0] for at in (0, 1)]
    whole, left = (np.square(np.hstack(own) - each).mean() for each in (0, np.hstack(curves)))
    return np.asarray(np.sqrt([max(whole - left, 0), left]) / x.std())


def _by_channel(values: Array, axes: str, is_convolved: bool = False) -> Array:
    """What a layer has a filter for: the channels of a map, and otherwise the last axis."""
    is_map = values.ndim == 4 or (is_convolved and values.ndim == 3)
    return by_slice(np.atleast_1d(values), axes.index("C") if is_map else -1)


def _cut(value: Array, found: Array) -> str:
    """Quantising clips a few values, so the clip must outweigh all the other error."""
    low, high = found.min(), found.max()
    is_past = np.abs(value - found) > (high - low) / 128  # by more than a step or two
    is_past &= found == value.clip(low, high)
    errors = np.square(value - found)
    ties = is_past.sum() - len(np.unique(found[is_past]))  # With no steps, there is none by chance.
    is_pile = is_past.sum() >= FEWEST or (
        ties and found.size > 4 * FEWEST and not score(found, value).rounding
    )
    if not (is_pile and is_past.mean() < 0.5 and errors[is_past].sum() > 0.6 * errors.sum()):
        return ""
    ends = {f"below {low:.3g}": value < low, f"above {high:.3g}": value > high}
    limits = [words for words, is_outside in ends.items() if (is_past & is_outside).any()]
    return clip_in_words(limits)
