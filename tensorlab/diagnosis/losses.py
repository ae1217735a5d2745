"""What was lost? A small error overall can hide a part that no longer tells anything."""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape, arrange
from tensorlab.diagnosis.fitting import Fit, grid_step, relative_rounding
from tensorlab.diagnosis.pair import Pair
from tensorlab.diagnosis.reference import Reference, by_slice, lines, scattered, thinned
from tensorlab.diagnosis.wording import listed
from tensorlab.words import counted, percent

STRAIGHT = 0.99  # A slice lies on a line that explains this share of its variance.
FEWEST = 8  # Fewer values than this can be alike by chance.
_FAINT = 1e-6  # of the reference's range: float32's own noise is no information.
_SLIGHT = 0.02**2  # of a slice's variance
_GONE = ", where the reference's values are lost or misplaced"


def lost_slices(pair: Pair, fit: Fit) -> tuple[str, Array] | None:
    """In words and as a mask: the channels, rows or items that no longer tell anything."""
    shape = Shape(pair.found.shape, pair.axes)
    for axis in _sliced_axes(shape):
        ours, theirs = (by_slice(each, shape.axes.index(axis)) for each in pair[:2])
        lost, fate = _flattened(ours, theirs, fit)
        if not lost.any() and not fit.is_close:
            lost, fate = _repeated(ours, theirs), "a copy of the one before"
        if lost.any():
            return f"{listed(axis, lost)} lost ({fate})", arrange(lost, axis, shape.axes)
    return None


def _flattened(expected: Array, found: Array, fit: Fit) -> tuple[Array, str]:
    """The rows that should vary and are constant, and what is left of them.

    Where no line fits, they may have a little noise; where the dump is quantised, two values.
    """
    level, span = ranges(found)
    flat = span <= (0 if fit.is_close else 0.005) * span.max()
    is_noisy = flat & (span > 0)
    flat[is_noisy] = ~_rise_alike(expected[is_noisy], found[is_noisy])  # Or they are only small.
    if fit.rounding.startswith(("steps", "integers")):
        flat |= ((found == level[:, None]) | (found == found.max(1, keepdims=True))).all(1)
    if not flat.any() or flat.all():
        return np.zeros_like(flat), ""
    low, due = ranges(expected)
    above, faint = expected - low[:, None], _FAINT * due.max()
    varied = (above > faint) & (above < np.where(span > 0, due - faint, np.inf)[:, None])
    is_small = fit.is_close | (span * due.max() <= 0.005 * due * span.max())
    lost = flat & is_small & (varied.sum(axis=1) >= FEWEST)
    fills = {*(level[lost].round(6) + 0).astype(str)}
    fill = f"all {float(fills.pop()):.4g}" if len(fills) == 1 else "constant"
    return lost, "next to nothing is left" if span[lost].any() else fill


def _rise_alike(expected: Array, found: Array) -> Array:
    """For each row, whether it has many levels, in much the same order on both sides."""
    x, y = (each[:, scattered(each.shape[1], 256)] for each in (expected, found))
    has_levels = (np.diff(np.sort(y)) > 0).sum(axis=1) >= FEWEST - 1
    slope = lines(*(each.argsort().argsort() for each in (x, y)))[0][:, 0]
    return np.asarray(has_levels & (slope > 0.8))


def _repeated(expected: Array, found: Array) -> Array:
    """The rows that repeat the one before, where the reference goes on; if all others are right."""
    some = scattered(found.shape[1], 256)
    x, y = expected[:, some].astype(float), found[:, some].astype(float)
    is_right = np.square(y - x).mean(axis=1) <= _SLIGHT * x.var(axis=1)
    is_stale = np.r_[False, (y[1:] == y[:-1]).all(axis=1)] & ~is_right
    is_stale &= (np.diff(np.sort(y)) > 0).sum(axis=1) >= FEWEST - 1
    return np.asarray(is_stale & (is_stale | is_right).all())


def _sliced_axes(shape: Shape) -> list[str]:
    """Those whose slices are long enough to judge: the channels, and then the shortest first."""
    axes = [axis for axis in shape.axes if shape.size >= FEWEST * shape.extent(axis)]
    return sorted(axes, key=lambda axis: (axis != "C", shape.extent(axis)))


def ranges(rows: Array) -> tuple[Array, Array]:
    """The least value in each row, and how far its finite values reach."""
    rows = np.ascontiguousarray(rows)
    low, high = (end.reduce(rows, axis=1).astype(float) for end in (np.fmin, np.fmax))
    span = high - low
    if (is_endless := np.isinf(span)).any():
        rest = rows[is_endless]
        span[is_endless] = ranges(np.where(np.isinf(rest), np.nan, rest / 2))[1] * 2
    return low, np.nan_to_num(span, posinf=1e30)


def lost_range(pair: Pair, fit: Fit) -> str:
    """In words: a range that became one value, and holds many values or most of the error."""
    expected, found = thinned(pair.expected), thinned(pair.found)
    levels, counts = np.unique(found, return_counts=True)
    is_merged = found == levels[counts.argmax()]
    merged, fewest = expected[is_merged], max(0.3 * found.size, 4 * FEWEST)
    if not merged.size:  # The commonest value is NaN.
        return ""
    faint = _FAINT * np.ptp(np.nan_to_num(expected, posinf=0, neginf=0))
    faint += (
        2 * relative_rounding(found[None]) * abs(levels[counts.argmax()])
    )  # as at a softmax's 1
    distance = np.abs(merged - np.median(merged))
    noise = np.inf if fit.numbers else np.fmax.reduce(abs(found - expected)[~is_merged], initial=0)
    if (distance > faint).sum() < fewest and (distance > faint + 10 * noise).sum() < FEWEST:
        return ""
    return (
        f"the values from {merged.min():.2g} to {merged.max():.2g} lost "
        f"({percent(is_merged.mean())} of all became {levels[counts.argmax()] + 0:.4g})"
    )


def faint_faults(expected: Array, found: Array, axes: str) -> str:
    """In words: a part that is wrong by its own measure, as scores can be beside boxes."""
    # Every row of a table has a wrong column in it, but is mostly right.
    faults = [*wrong_slices(expected, found, axes)]
    plain = [
        (axis, mask, shares) for axis, mask, shares in faults if np.median(shares[mask]) <= 0.5
    ]
    for axis, wrong, shares in plain or faults:
        fate = "wrong" if shares[wrong].any() else "lost or misplaced"
        return f"{listed(axes[axis], wrong)} {fate} (which larger values hide)"
    if expected.dtype.kind in "iu" and expected.itemsize >= 4:  # Narrower ones measure something.
        words = _in_words(np.abs(found - expected.astype(float)) >= 0.5, expected, found, axes)
        return f"{words} (and whole numbers must be exact)" * bool(words)
    words = _faint_range(expected, found, _faint(expected))
    words = words or _in_words(_strays(expected, found), expected, found, axes)
    return f"{words} (which larger values hide)" * bool(words)


def _strays(expected: Array, found: Array) -> Array:
    """The values that are plainly wrong, where most others have next to no noise."""
    sizes, errors = np.abs(expected.astype(float)), np.abs(found - expected.astype(float))
    errors -= min(relative_rounding(thinned(found)[None]), 2**-8) * np.abs(found)
    errors[~np.isfinite(errors)] = 0
    is_close = errors <= 0.002 * sizes
    step = grid_step(np.unique(thinned(expected)))  # Two quantised ports differ by a step or two.
    noise = max(errors.max(where=is_close, initial=0), _faint(expected) / 10, step / 40)
    wrong = ~is_close & (errors > 100 * noise)
    is_grave = (errors[wrong] > np.where(sizes[wrong] % 1, sizes[wrong] / 10, 0.5)).any()
    is_few = np.count_nonzero(sizes[is_close]) >= max(wrong.sum(), 3)
    is_apart = errors[wrong].min(initial=np.inf) > 10 * errors[~wrong].max(initial=0)
    return np.asarray(wrong & (is_grave and is_few and is_apart))


def _in_words(wrong: Array, expected: Array, found: Array, axes: str) -> str:
    if not wrong.any():
        return ""
    axis, touched = _narrowest(wrong, axes)
    where = f" in {listed(axis, touched)}" if touched.mean() <= 0.5 else ""
    largest = np.abs(found[wrong] - expected[wrong].astype(float)).max()
    fate = f"wrong by up to {largest:.3g}" if found[wrong].any() else "lost to zero"
    return f"{counted(int(wrong.sum()), 'value')}{where} {fate}"


def _narrowest(wrong: Array, axes: str) -> tuple[str, Array]:
    """The axis along which the fewest slices hold the wrong values, and those slices."""
    touched = [(axis, by_slice(wrong, at).any(axis=1)) for at, axis in enumerate(axes)]
    axis, mask = min(touched or [("", wrong)], key=lambda each: (each[1].all(), each[1].sum()))
    return axis, np.asarray(mask)


def _faint(values: Array) -> float:
    sizes = np.abs(thinned(values))
    return float(_FAINT * sizes.max(where=np.isfinite(sizes), initial=0))


def wrong_slices(expected: Array, found: Array, axes: str) -> Iterator[tuple[int, Array, Array]]:
    """Each axis that has some: a mask of them, and the share of each slice that a line explains."""
    shape, faint = Shape(expected.shape, axes), _faint(expected)
    for axis in map(axes.index, _sliced_axes(shape)):
        x, y = (np.moveaxis(each, axis, 0) for each in (expected, found))
        some = np.unravel_index(scattered(x[0].size, 512), x.shape[1:])
        index: tuple[slice | Array, ...] = slice(None), *some
        x, y = x[index].astype(float), y[index].astype(float)
        if not np.isfinite(x + y).all():  # Values that are masked get a stand-in.
            x, y = np.where(np.isfinite(x + y), [x, y], np.nan_to_num(x[:, :1], posinf=0, neginf=0))
        wrong = np.square(y - x).mean(axis=1) > _SLIGHT * x.var(axis=1)
        if not wrong.any():
            continue
        wrong &= (np.abs(y - x) > relative_rounding(y) * np.abs(y)).any(axis=1)
        slope, _, variance = (each[:, 0] for each in lines(x, y))
        shares = np.nan_to_num(slope**2 * x.var(axis=1) / variance)
        shares[shares <= np.clip(9 / x.shape[1], 0.05, 0.5)] = 0
        x, y = x[wrong], y[wrong]
        varied = (np.abs(x - np.median(x, axis=1, keepdims=True)) > faint).sum(axis=1)
        # The same values in another order may be related by chance, if they are few.
        is_shuffled = 1000 * (np.sort(y) - np.sort(x)).var(axis=1) < (y - x).var(axis=1)
        shares[wrong] *= ~is_shuffled
        is_related = shares[wrong] > 0
        x, y, is_off = x[is_related], y[is_related], varied >= FEWEST
        is_off[is_related] &= _is_biased(x, y - x, varied[is_related])
        wrong[wrong] = is_off
        if wrong.any():
            yield axis, wrong, shares


def _is_biased(x: Array, errors: Array, varied: Array) -> Array:
    """For each row, whether its errors follow a smooth curve of `x`. Noise does so by chance."""
    due = x.var(axis=1)
    unit = np.nan_to_num((x - x.mean(axis=1, keepdims=True)) / np.sqrt(due)[:, None])
    powers = np.stack([np.ones_like(unit), unit, unit * unit, unit * unit * unit], axis=1)
    gram, sums = powers @ powers.mT + 1e-6 * np.eye(4), powers @ errors[..., None]
    bias = (np.linalg.solve(gram, sums) * sums).sum(axis=(1, 2)) / x.shape[1]  # of the best cubic
    noise = np.maximum(np.square(errors).mean(axis=1) - bias, 0)
    is_clear = bias > _SLIGHT * due + (3 + (40 / np.maximum(varied, 1)) ** 3) * noise
    return np.asarray(is_clear | (bias > due / 8 + 36 / x.shape[1] * noise))


def _faint_range(expected: Array, found: Array, faint: float) -> str:
    """Noise swamps the smallest values too, but it is no larger there than elsewhere."""
    x, y = thinned(expected), thinned(found)
    sizes, errors = np.abs([x, y - x])[:, np.isfinite(x + y) & (x != 0)]
    sizes, errors = np.sort(sizes), errors[sizes.argsort()]
    is_off = errors > np.maximum(sizes / 4, faint)
    end = int(np.cumsum(np.append(0, is_off - 0.25)).argmax())  # A quarter or more are, up to here.
    off, rest = errors[:end][is_off[:end]], errors[end:]
    # Noise may grow with the values, so a large part need stand out only from the next ones.
    others = rest[: max(end // 8, 4 * FEWEST)] if off.size > sizes.size / 5 else rest
    if min(off.size, others.size) < FEWEST or np.median(off) <= 10 * others.mean():
        return ""
    return f"the values of magnitude up to {sizes[end - 1]:.2g} wrong or lost"


def whereabouts(reference: Reference, found: Array, tolerance: float) -> tuple[str, bool]:
    """The slices, the range or the border that all wrong values lie in, and whether it is lost."""
    expected, axes = reference.values.astype(float), reference.shape.axes
    spread = arrange(reference.spread, "C", axes) if "C" in axes else reference.spread
    error = np.where(found == expected, 0, np.abs(found - expected)) / spread
    noise = 30 * np.quantile(np.nan_to_num(error, posinf=1), 0.3) + 10 * _FAINT
    rounding = 2 * relative_rounding(thinned(found)[None]) * np.nan_to_num(abs(expected), posinf=0)
    wrong = ~(error <= min(noise, 6 * tolerance) + rounding / spread) & ~np.isnan(expected)
    for number, mask, shares in wrong_slices(expected, found, axes):  # Small values may be too.
        is_hidden = mask & (shares == 0) & ~by_slice(wrong, number).any(axis=1)
        wrong |= arrange(is_hidden, axes[number], axes)
    if not FEWEST <= wrong.sum() < 0.98 * wrong.size:
        return "", False
    for axis in sorted(axes, key=lambda axis: axis != "C"):
        shares = by_slice(wrong, axes.index(axis)).mean(axis=1)
        if (
            not shares.all()
            and shares[shares > 0].min() > 0.6
            and wrong.size >= FEWEST * len(shares)
        ):
            is_gone = not abs(np.corrcoef(expected[wrong], found[wrong])[0, 1]) > 0.5
            return f"in {listed(axis, shares > 0)}" + _GONE * is_gone, is_gone
    axis, touched = _narrowest(wrong, axes)
    scopes = {"": np.True_, f"in {listed(axis, touched)}, ": arrange(touched, axis, axes)}
    keys = {"the reference": expected, "the reference's magnitude": np.abs(expected)}
    for (slices, scope), (what, key) in itertools.product(scopes.items(), keys.items()):
        low, high = key[wrong].min(), key[wrong].max()
        if wrong[scope & (low <= key) & (key <= high)].mean() > 0.98:
            fills = [f"{each:.4g}" for each in np.unique(found[wrong] + 0.0)[:3]]
            fate = f", which is lost (all became {' or '.join(fills)})" * (len(fills) <= 2)
            reach = f"from {low:.3g} to {high:.3g}" if low < high else f"{low:.3g}"
            return f"{slices}where {what} is {reach}{fate}", bool(fate)
    if "H" in axes and "W" in axes:
        rows, columns = (np.arange(reference.shape.extent(axis)) for axis in "HW")
        inward = np.minimum.outer(np.minimum(rows, rows[::-1]), np.minimum(columns, columns[::-1]))
        plane = np.asarray(arrange(wrong, axes, "SRNCTDHW").any(axis=tuple(range(6))))
        depth = inward[plane].max() + 1
        is_chance = (inward < depth).mean() ** plane.sum() >= 1e-4
        if not is_chance and plane[inward < depth].mean() > 0.2:
            return f"along the border, {depth} deep, as another padding would", False
    return "", False
