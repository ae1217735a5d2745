"""Each slice along each axis, judged by its own spread."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.fitting import grid_step, relative_rounding
from tensorlab.diagnosis.reference import lines, long_axes, scattered, thinned
from tensorlab.diagnosis.wording import listed

STRAIGHT = 0.99  # A slice lies on a line that explains this share of its variance.
FEWEST = 8  # Fewer values than this can be alike by chance.
FEW = 3 * FEWEST  # With fewer than this, some curve or order is always near.
FAINT = 1e-6  # of the reference's range: float32's own noise is no information.
SLIGHT = 0.02**2  # of a slice's variance


def wrong_slices(
    expected: Array, found: Array, axes: str, longest: float = np.inf
) -> Iterator[tuple[int, Array, Array]]:
    """Each axis that has some: a mask of them, and the share of each slice that a line explains."""
    faint = noise_floor(expected)
    for axis, x, y in sampled_slices(expected, found, axes, longest):
        if not np.isfinite(x + y).all():  # Values that are masked get a stand-in.
            x, y = np.where(np.isfinite(x + y), [x, y], np.nan_to_num(x[:, :1], posinf=0, neginf=0))
        if len(x) >= 2 * FEWEST and len(long_axes(expected)) == 2:
            y = _without_noisy_columns(x, y)
        errors, due = np.abs(y - x), x.var(axis=1)
        squares = np.square(errors).mean(axis=1)
        slips = np.sqrt(squares / np.square(x).mean(axis=1))
        is_pushed = _is_pushed(y - x, slips)
        if 256 * np.sum(squares > SLIGHT * due) < len(x):  # In so many, noise has its odd peak.
            squares -= np.square(errors * (errors < np.abs(x) / 20)).max(axis=1) / x.shape[1]
        if not (wrong := (squares > SLIGHT * due) | is_pushed).any():
            continue
        wrong &= (errors > np.maximum(relative_rounding(y) * np.abs(y), faint / 4)).any(axis=1)
        step = _steps(y)  # A cast rounds down, which is a bias.
        wrong &= errors.max(axis=1) > np.where(due**0.5 < 4 * step, 0.75, 1.1) * step
        slope, _, variance = (each[:, 0] for each in lines(x, y))
        shares = np.nan_to_num(slope**2 * due / variance)
        shares[shares <= np.clip(9 / x.shape[1], 0.05, 0.5)] = 0
        # Rounded weights give every slice a slight bias, which shows most where it hardly varies.
        is_beyond = slips > min(0.015, 6 * np.median(np.nan_to_num(slips)))
        wrong &= (shares < 0.9) | is_beyond | is_pushed
        is_alone = _errs_alone(x, y, wrong, slips)
        x, y = x[wrong], y[wrong]
        varied = (np.abs(x - np.median(x, axis=1, keepdims=True)) > faint).sum(axis=1)
        # The same values in another order may be related by chance, if they are few.
        is_shuffled = 1000 * (np.sort(y) - np.sort(x)).var(axis=1) < (y - x).var(axis=1)
        shares[wrong] *= ~is_shuffled
        is_related = (shares[wrong] > 0) & ~is_pushed[wrong]
        x, y, is_off = x[is_related], y[is_related], varied >= FEWEST
        is_off[is_related] &= _is_biased(x, y - x, varied[is_related])
        wrong[wrong] = is_off | is_alone[wrong]
        if wrong.any():
            yield axes.index(axis), wrong, shares


def _without_noisy_columns(x: Array, y: Array) -> Array:
    """A table's column may have far larger steps than the rest, which is no fault of a row."""
    errors = np.abs(y - x)
    usual = np.median(errors[scattered(len(x), 64)], axis=0)
    is_noisy = (usual > 10 * np.quantile(usual, 0.25)) & usual.all()
    return np.where(is_noisy & (errors < 5 * usual) | (errors < _own_steps(y.T).T), x, y)


def _own_steps(rows: Array) -> Array:
    """For each row that was quantised by itself, to about eight bits, its step; else 0."""
    gaps, reach = np.diff(np.sort(rows)), np.abs(rows).max(axis=1, keepdims=True)
    least = gaps.min(axis=1, where=gaps > reach / 1000, initial=np.inf, keepdims=True)
    steps = np.array([least, reach / 127, np.ptp(rows, axis=1, keepdims=True) / 255])
    is_even = np.abs(gaps / steps - np.rint(gaps / steps)).max(axis=2, keepdims=True) < 0.02
    return np.asarray(steps.max(axis=0, where=is_even & (steps < reach / 100), initial=0))


def _beyond_steps(x: Array, y: Array) -> Array:
    steps = np.maximum(_own_steps(y), _steps(y)[:, None])
    return np.asarray(np.maximum(np.abs(y - x) - steps / 2, 0))


def _steps(rows: Array) -> Array:
    """The step that most values were rounded to; 0 for a row that is finer, as scores can be."""
    levels = np.unique(sample := thinned(rows, 4096))
    step = grid_step(np.sort(levels[np.abs(levels - np.median(sample)).argsort()[:256]]))
    gaps = np.diff(np.sort(rows))
    return np.where(((gaps > step / 1e4) & (gaps < step / 2)).any(axis=1), 0, step)


def _errs_alone(x: Array, y: Array, wrong: Array, slips: Array) -> Array:
    """A row with few levels shows neither bias nor noise, but may slip as no other value does."""
    is_open = wrong & ~has_detail(x)
    if not is_open.any() or np.count_nonzero(x[~wrong]) < 2 * FEWEST:
        return np.zeros_like(wrong)
    worst = np.nan_to_num(_beyond_steps(x, y) / np.abs(x))[~wrong].max()
    return np.asarray(is_open & (slips > 10 * worst))


def _is_pushed(errors: Array, slips: Array) -> Array:
    """The rows whose errors all go one way, and are far more of their size than any other's."""
    is_one_way = np.abs(np.sign(errors).sum(axis=1)) >= max(0.9 * errors.shape[1], 2 * FEWEST)
    others = slips[~is_one_way & np.isfinite(slips)]
    return np.asarray(is_one_way & (slips > max(10 * others.max(), 5e-4) if others.size else False))


def _is_biased(x: Array, errors: Array, varied: Array) -> Array:
    """For each row, whether its errors follow a smooth curve of `x`. Noise does so by chance."""
    due = x.var(axis=1)
    unit = np.nan_to_num((x - x.mean(axis=1, keepdims=True)) / np.sqrt(due)[:, None])
    powers = np.stack([np.ones_like(unit), unit, unit * unit, unit * unit * unit], axis=1)
    gram, sums = powers @ powers.mT + 1e-6 * np.eye(4), powers @ errors[..., None]
    bias = (np.linalg.solve(gram, sums) * sums).sum(axis=(1, 2)) / x.shape[1]  # of the best cubic
    noise = np.maximum(np.square(errors).mean(axis=1) - bias, 0)
    is_clear = bias > SLIGHT * due + (3 + (40 / np.maximum(varied, 1)) ** 3) * noise
    # A cubic also fits the noise on a lone peak, but the other values then err either way.
    is_slight = is_clear & (bias < 9 * SLIGHT * due)
    rows, signs = x[is_slight], np.sign(errors[is_slight])
    sides = np.sign(rows - np.median(rows, axis=1, keepdims=True))
    live = np.count_nonzero(signs, axis=1)  # A ReLU's zeros have no error.
    least = np.minimum(x.shape[1] / 5, live / 5 + 3 * live**0.5)
    is_clear[is_slight] = (np.abs(np.sum([signs, signs * sides], axis=-1)) > least).any(axis=0)
    return np.asarray(is_clear | (bias > due / 8 + 36 / x.shape[1] * noise))


def noisy_slices(expected: Array, found: Array, axes: str, times: float) -> str:
    """In words: a few that err so many `times` the usual, both outright and for their spread."""
    for axis, x, y in sampled_slices(expected, found, axes):
        errors, spreads = (y - x).std(axis=1), x.std(axis=1)
        both = np.where(spreads > 0, [errors, errors / spreads], np.nan)
        usual = np.sort(both)[:, [np.count_nonzero(spreads > 0) // 2]]
        if (is_noisy := (both > times * usual).all(axis=0) & (both[1] > 0.005)).any():
            return listed(axis, is_noisy)
    return ""


def drowned_slices(expected: Array, found: Array, axes: str) -> str:
    """In words: those whose noise is a fifth of their spread, and is theirs alone."""
    faint = noise_floor(expected)
    for axis, x, y in sampled_slices(expected, found, axes):
        errors, spreads = (y - x).std(axis=1), x.std(axis=1)
        is_varied = has_detail(x) & (spreads > faint)
        is_noisy = is_varied & (errors > spreads / 5)
        is_noisy[is_varied] = _stand_out(x[is_varied], y[is_varied], is_noisy[is_varied])
        if is_noisy.any():
            return listed(axis, is_noisy)
    return ""


def _stand_out(x: Array, y: Array, suspects: Array) -> Array:
    """Those rows that err ten times as much as the others, whatever kind of noise these have.

    Noise may be a share of each value, or as large for all. So a row must stand out both for its
    size, and outright beside the values that are as small as its own.
    """
    sizes, is_peer = np.abs(x), ~suspects[:, None] & (x != 0)
    if not suspects.any() or is_peer.sum() < FEWEST:
        return np.zeros_like(suspects)
    squares = np.square(_beyond_steps(x, y))
    shares = squares.sum(axis=1) / np.square(sizes).sum(axis=1)
    rising = sizes[is_peer].argsort()
    counts = np.searchsorted(sizes[is_peer][rising], sizes.max(axis=1)).clip(FEWEST)
    due = np.cumsum(squares[is_peer][rising])[counts - 1] / counts
    is_outright = squares.sum(axis=1) > 100 * due * np.count_nonzero(sizes, axis=1)
    return np.asarray(suspects & is_outright & (shares > 100 * shares[is_peer.any(axis=1)].max()))


def has_detail(rows: Array) -> Array:
    """For each, whether it has enough distinct values to show how noisy it is."""
    is_step = np.diff(np.sort(rows)) > FAINT * np.ptp(rows, axis=1, keepdims=True)
    return np.asarray(is_step.sum(axis=1) >= 2 * FEWEST)


def sampled_slices(
    expected: Array, found: Array, axes: str, longest: float = np.inf
) -> Iterator[tuple[str, Array, Array]]:
    """Each axis, and of either side a row for each slice along it, with some of its values."""
    shape = Shape(expected.shape, axes)
    for axis in (each for each in sliced_axes(shape) if shape.extent(each) <= longest):
        x, y = (np.moveaxis(each, axes.index(axis), 0) for each in (expected, found))
        some = np.unravel_index(scattered(x[0].size, 512), x.shape[1:])
        index: tuple[slice | Array, ...] = slice(None), *some
        yield axis, x[index].astype(float), y[index].astype(float)


def sliced_axes(shape: Shape) -> list[str]:
    """Those whose slices are long enough to judge: the channels, and then the shortest first."""
    axes = [axis for axis in shape.axes if shape.size >= FEWEST * shape.extent(axis)]
    return sorted(axes, key=lambda axis: (axis != "C", shape.extent(axis)))


def noise_floor(values: Array) -> float:
    sizes = np.abs(thinned(values))
    return float(FAINT * sizes.max(where=np.isfinite(sizes), initial=0))
