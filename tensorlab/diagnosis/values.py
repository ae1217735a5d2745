"""What happened to the values, beyond a scale and an offset?

Two stages compose, and either may be absent: a curve, such as an activation, and then the limit
of the type that held the result, which clips, wraps or rounds it. Each stage turns a `Pair` into
one that should agree better. A sample chooses among them, and `Comparison` then judges every value.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from tensorlab.diagnosis.curves import Curve, curves
from tensorlab.diagnosis.limits import (
    COARSE,
    clipped,
    is_bent,
    laps_of,
    overflowed,
    phases_of,
    rounded,
    wrapped_around,
)
from tensorlab.diagnosis.normalisations import normalisations
from tensorlab.diagnosis.pair import (
    Kind,
    Pair,
    are_related,
    disorder,
    disorder_by_row,
    is_inside,
    residual,
)
from tensorlab.diagnosis.probabilities import other_activations
from tensorlab.diagnosis.probes import LARGE
from tensorlab.diagnosis.reference import commonest, thinned, unit_axes

Limit = Callable[[Pair], Iterator[Pair]]
Option = tuple[float, Curve, Limit]  # with its error in a sample


def changes(
    pair: Pair, trusted: Pair, tolerance: float, *, is_close: bool
) -> Iterator[tuple[float, Pair]]:
    """The likeliest few, each with its error in a sample of `trusted`, where NaN is left out."""
    sample = cache(trusted.sample)
    if not pair.change.words and any(overflowed(sample(None))):
        yield from ((0, each) for each in overflowed(pair))
    x, y = sample(None).rows()
    left = np.nan_to_num(residual(x, y))
    has_peak = np.abs(left).max() >= min(8, 0.6 * left.size**0.5) * left.std()
    is_noise = is_close and disorder(x, left) > 0.9 and not has_peak
    is_related = are_related(sample(None)) or (len(x) > 1 and 0 < left.std() < 0.5)
    if is_noise or not (is_related or _is_related_in_parts(trusted)):
        return
    levels = len(np.unique(y))
    is_coarse = levels < COARSE  # Steps this large are errors and bends themselves.
    is_bare = levels <= 3 or (is_coarse and np.mean(y == commonest(y)) > 0.9)  # Any curve fits.
    every = [Curve()]
    for source in [] if is_bare else [other_activations, curves, normalisations]:
        every += source(trusted, sample)
    options: list[Option] = []
    for axis in {curve.axis for curve in every}:
        group = [Curve(), *(curve for curve in every[1:] if curve.axis == axis)]
        options += _screen(group, sample(axis), is_coarse)
    for error, curve, limit in _shortlist(options):
        if error < (0.7 if is_coarse else 4 * tolerance + 0.02):
            is_long = limit is clipped and curve.change.words and pair.found.size > LARGE
            if is_long and not any(clipped(curve.apply(sample(curve.axis)))):
                continue
            limited = limit(curve.apply(pair))
            yield from ((error, each) for each in limited if not _is_idle(pair, each))


def _is_idle(before: Pair, after: Pair) -> bool:
    """Whether nothing changed, or a clip erased all that a rare curve did, as with a leak."""
    change = after.change
    if not change.is_rare or change.is_undone or Kind.CLIP not in change.kind:
        return change == before.change
    x, y = thinned(before.expected), thinned(after.expected)
    return np.allclose(x.clip(np.nanmin(y), np.nanmax(y)), y, equal_nan=True)


def _shortlist(options: list[Option]) -> list[Option]:
    """The best three, and those that look-alikes would crowd out.

    These are no curve at all, the best curve with no limit, and a softmax: with a line for each
    row, many curves pass for one.
    """
    options = sorted(options, key=lambda option: round(option[0], 7))
    options = [each for at, each in enumerate(options) if not _adds_a_line(each, options[:at])]
    near = [each for each in options if each[0] < 2 * options[0][0] + 1e-5]
    others = options[len(near[:3]) :]  # Those along an axis were tried on another sample.
    softmaxes = [x for x in others if x[1].axis is not None and x[0] < 3 * options[0][0] + 1e-5]
    straight = [each for each in near[3:] if not each[1].change.words]
    listed = near[:3] + softmaxes[:1] + straight[:1]
    return listed + [x for x in options if x[1:] == (options[0][1], rounded) and x not in listed]


def _adds_a_line(option: Option, better: list[Option]) -> bool:
    """Whether it is one of the `better` curves again, with a line that has gained it nothing."""
    _, curve, limit = option
    others = (each.change.words for _, each, its_limit in better if its_limit is limit)
    is_again = any(curve.change.words.endswith(f", and then {words}") for words in others)
    return is_again and curve.axis is None


def _is_related_in_parts(pair: Pair) -> bool:
    """Each channel may have its own curve, and a softmax along another axis its own sums."""
    if len(pair.rows()[0]) > 1 and np.median(disorder_by_row(pair)) < 0.1:
        return True
    ours, theirs = map(unit_axes, pair[:2])
    return bool(ours and theirs and ours != theirs)


def _screen(group: list[Curve], sample: Pair, is_coarse: bool) -> Iterator[Option]:
    """Each curve's error with each limit's effect set aside. The first curve does nothing."""
    step = sample.rows()[0].shape[1] // 2048 + 1
    x, y = np.stack([np.array(each.apply(sample).rows())[..., ::step] for each in group], axis=1)
    phases, span = phases_of(x[0], y[0])
    jumps = laps_of(x[0], phases) * span
    views = {rounded: y, clipped: np.where(is_inside(y[0]), y, np.nan)}
    if 0 < np.ptp(jumps) < 20 * np.ptp(np.nan_to_num(y[0])) and not sample.change.is_blurred:
        views[wrapped_around] = y + jumps
    errors, gain = {}, 0.85 if (np.nan_to_num(y[0]) % 1).any() else 0.75  # Rounding bends a little.
    for limit, view in views.items():
        is_thin = np.isfinite(view[0]).sum() < 3 * len(view[0])  # for a line through each row
        rows = (each.reshape(len(group), 1 if is_thin else len(x[0]), -1) for each in (x, view))
        left = residual(*rows).reshape(len(group), -1)
        counts = np.isfinite(left).sum(axis=1)
        errors[limit] = own = np.sqrt(np.square(left).sum(1, where=np.isfinite(left)) / counts)
        # A stage that does little better than none would fit anything.
        is_felt = np.r_[group[-1].axis is None, own[1:] < gain * own[0]]
        is_exempt = limit is rounded or sample.change.is_blurred or (is_coarse and limit is clipped)
        is_felt &= (own < 0.9 * errors[rounded]) | is_exempt
        for at in np.flatnonzero(is_felt & (counts >= max(0.9 * counts[0], 8))):
            change = group[at].change
            is_loose = change.is_undone or (change.is_lossy and group[at].axis is not None)
            ours, theirs = (np.fmax.reduce(np.abs(each[at]), None) for each in (x, y))
            if change.is_undone and theirs > 2 * ours:
                continue  # It had a line to help it here, and may have none in the end.
            if limit is wrapped_around and is_loose:
                continue  # Together they would fit the bits of a misread float.
            if is_coarse or limit is wrapped_around or not is_bent(x[at], left[at], y[at]):
                numbers = min(change.numbers, 5) + (limit is not rounded)
                yield own[at] + numbers * (0.1 * own[at] + 1e-6), group[at], limit
