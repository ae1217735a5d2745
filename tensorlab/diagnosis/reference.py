"""The reference, seen as one row for each channel, and the yardstick that errors are held to."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.layout import NC4HW4, Layout
from tensorlab.core.layouts.shape import Array, Shape

_BLOCK_ELEMENTS = 2**15  # Work in pieces that stay in the cache, so that time grows linearly.


class Moments(NamedTuple):
    """For each channel, all that a straight-line fit needs to know about its finite values."""

    finite: Array
    expected_mean: Array
    found_mean: Array
    expected_variance: Array
    found_variance: Array
    covariance: Array


class Origin(NamedTuple):
    """How the user's reference differs from the one that is compared."""

    is_image_file: bool = False
    mask: float = 0.0  # the huge negative number that has become -inf, if there was one
    shape: tuple[int, ...] = ()  # if it came flat, and its shape was worked out


class Reference:
    """What a dump should have held.

    `spread` has one entry for each channel, and every error is a fraction of it. It is the
    channel's own standard deviation, so that large channels (a detector's boxes) cannot hide a
    fault in small ones (its scores), but never less than a typical channel's, so that ordinary
    noise is no fault in a channel that ReLU left almost empty.
    """

    is_one_row, origin = False, Origin()  # A pickle may have neither.

    def __init__(self, values: Array, shape: Shape, origin: Origin = origin) -> None:
        self.values, self.shape, self.origin = values, shape, origin
        # A long vector has a C axis, but its elements are no channels with spreads of their own.
        self.is_one_row = max(4096, shape.size // 3) < shape.extent("C")
        self.rows = self.by_channel(values)
        own = self.moments(self.rows)
        self.means, self.deviations = own.expected_mean, np.sqrt(own.expected_variance)
        weights = own.finite / max(own.finite.sum(), 1)
        mean = weights @ self.means
        overall = np.sqrt(weights @ (self.deviations**2 + (self.means - mean) ** 2))
        self.is_constant = bool(overall <= 1e-6 * abs(mean))
        if self.is_constant:
            self.spread = np.full_like(self.means, abs(mean) or 1e-4)
        elif self.rows.shape[1] < 4 or not (self.deviations > 0).any():
            self.spread = np.full_like(self.means, overall)
        else:
            typical = np.median(self.deviations[self.deviations > 0])
            # Noise grows with the values, even in a channel that hardly varies.
            sizes = np.abs(self.means)
            from_size = 0.1 * (sizes if self.rows.shape[1] < 8 else np.median(sizes))
            least = np.maximum(np.minimum(from_size, overall), max(typical, 1e-5 * overall))
            self.spread = np.maximum(self.deviations, least)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether neighbours along a row are alike, as in a picture or a ramp."""
        step = math.prod(map(self.shape.extent, self.shape.axes.partition("W")[2]))
        return roughness(self.values.ravel(), step) < 0.75 * roughness(
            self.values.ravel(), 5 * step
        )

    @cached_property
    def is_picture(self) -> bool:
        """Whether most are, in both directions. A table's largest rows can seem smooth alone."""
        return self.is_smooth and all(self._far_is_nearer(axis) < 0.42 for axis in "HW")

    def _far_is_nearer(self, axis: str) -> float:
        """How often a value is more like the fifth along an axis than like the next."""
        step = math.prod(map(self.shape.extent, self.shape.axes.partition(axis)[2]))
        at = np.random.default_rng(0).integers(max(self.values.size - 5 * step, 1), size=2048)
        here, near, far = (self.values.take(at + n * step, mode="clip") * 1.0 for n in (0, 1, 5))
        return float(np.mean(abs(near - here) > abs(far - here)))

    @cached_property
    def has_one_peak(self) -> bool:
        sizes = np.abs(self.values.astype(float))
        share = 0.01 if sizes.size < 32 else 0.2
        return sizes.size > 4 and int(np.count_nonzero(sizes > share * sizes.max())) == 1

    @cached_property
    def is_blank(self) -> bool:
        return is_blank(thinned(self.values))

    @cached_property
    def is_peaky(self) -> bool:
        """Whether a handful of values make up the spread, so that they alone decide a fit."""
        some = (some := thinned(self.values))[np.isfinite(some)]
        squares = np.square((some - np.median(some)) / np.ptp(some)) if some.size else some
        return bool(squares.sum() ** 2 < min(8, some.size / 4) * squares @ squares)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether most channels have one value at most besides zero, which any scale would fit."""
        counts = np.count_nonzero(self.rows, axis=1)
        return bool(np.count_nonzero(counts == 1) > np.count_nonzero(counts > 1))

    @property
    def usual_orders(self) -> list[str]:
        """Its own order of the axes, and that with the channels last."""
        return [*dict.fromkeys([self.shape.axes, "".join(sorted(self.shape.axes, key="C".__eq__))])]

    @property
    def usual_layouts(self) -> list[Layout]:
        return [*map(Layout, self.usual_orders)] + [NC4HW4] * (self.shape.axes == "NCHW")

    def masked_alike(self, found: Array) -> Array:
        """Where the reference has a mask, any number will do that is far below all the others.

        Probabilities have zeros there, and the dump may be from before their softmax.
        """
        if np.isneginf(self.values).any():
            return masked(found, 0)
        return masked(found) if self.values.min() == 0 and self.values.max() <= 1 else found

    def by_channel(self, array: Array) -> Array:
        return by_channel(array, "" if self.is_one_row else self.shape.axes)

    def blocks(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Some channels, and new float64 copies of their expected and found values."""
        channels, length = rows.shape
        step = max(1, _BLOCK_ELEMENTS // length)
        for first in range(0, channels, step):
            for start in range(0, length, _BLOCK_ELEMENTS):
                block = slice(first, first + step), slice(start, start + _BLOCK_ELEMENTS)
                yield block[0], self.rows[block].astype(float), rows[block].astype(float)

    def moments(self, rows: Array) -> Moments:
        # Sums are taken about a value of each channel: about zero, a large mean would swamp them.
        first = np.arange(len(rows)), (np.isfinite(self.rows) & np.isfinite(rows)).argmax(axis=1)
        origins = np.nan_to_num(
            np.array([self.rows[first], rows[first]], float), posinf=0, neginf=0
        )
        sums = np.zeros((6, len(rows)))
        for channels, *both in self.blocks(rows):
            e, f = map(np.subtract, both, origins[:, channels, None])
            finite = np.isfinite(e) & np.isfinite(f)
            e[~finite] = f[~finite] = 0
            sums[:3, channels] += finite.sum(axis=1), e.sum(axis=1), f.sum(axis=1)
            sums[3:, channels] += row_dot(e, e), row_dot(f, f), row_dot(e, f)
        e, f, ee, ff, ef = sums[1:] / np.maximum(sums[0], 1)
        variances = np.maximum(ee - e * e, 0), np.maximum(ff - f * f, 0)
        return Moments(sums[0], origins[0] + e, origins[1] + f, *variances, ef - e * f)


def masked(values: Array, highest: float = -9000) -> Array:
    """With -inf in place of an attention mask's huge negative number, which would hide the rest."""
    if values.dtype.kind != "f":
        return values
    is_finite = np.isfinite(values)
    if (low := float(values.min(where=is_finite, initial=0))) >= highest:
        return values
    is_mask = values < 0.99 * low
    rest = np.abs(values[is_finite & ~is_mask])
    stands_apart = rest.size and rest.max() < -low / 100
    is_mask &= is_mask.sum() > 1 or low < 100 * highest  # One activation alone may be massive.
    return np.where(is_mask, -np.inf, values) if stands_apart else values


@lru_cache(maxsize=32)
def scattered(size: int, count: int) -> Array:
    """About `count` indices from all over. An even stride might meet one channel and no other."""
    step = max(size // count, 1)
    return np.arange(size // step) * step + np.random.default_rng(0).integers(0, step, size // step)


def thinned(values: Array, count: int = 2**16) -> Array:
    """The values at those indices, as floats."""
    return np.asarray(values.flat[scattered(values.size, count)], float)


def commonest(values: Array) -> float:
    levels, counts = np.unique(values, return_counts=True)
    return float(levels[counts.argmax()])


def is_blank(picture: Array) -> bool:
    """But for a spot or two, as a heatmap is."""
    return bool(np.mean(picture - picture.min() < np.ptp(picture) / 50) > 0.7)


def long_axes(values: Array) -> list[int]:
    return [axis for axis, extent in enumerate(values.shape) if extent > 1]


def is_unit(values: Array) -> bool:
    """Whether all lie from 0 to 1, as probabilities and gates do."""
    return bool(0 <= values.min() <= values.max() <= 1)


def unit_axes(values: Array) -> list[int]:
    """Those along which the values add up to one, where none is missing."""
    gaps = {axis: np.abs(values.sum(axis) - 1.0) for axis in long_axes(values)}
    return [axis for axis, each in gaps.items() if np.fmax.reduce(each, None) <= 0.01]


def row_dot(first: Array, second: Array) -> Array:
    products: Array = np.einsum("...i,...i->...", first, second)
    return products


def gaps_between(rows: Array, others: Array) -> Array:
    """The sum of squares of each row less each of the others."""
    return np.asarray(row_dot(rows, rows)[:, None] - 2 * rows @ others.T + row_dot(others, others))


def by_channel(array: Array, axes: str) -> Array:
    """A matrix with one row for each channel."""
    return by_slice(array, axes.index("C")) if "C" in axes else array.reshape(1, -1)


def by_slice(array: Array, axis: int) -> Array:
    """A matrix with one row for each index along an axis."""
    return np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)


def constant(numbers: Array, axes: str) -> str:
    """NumPy for a number that may differ from channel to channel."""
    values, later = numbers.astype(float).tolist(), axes.partition("C")[2]
    if len(set(values)) == 1:
        return str(values[0])
    return f"np.reshape({values}, (-1{', 1' * len(later)}))" if later else f"np.array({values})"


def seven_digits(values: Array) -> Array:
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.7g}") + 0.0 for value in distinct.tolist()])[which]


def lines(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Along the last axis, where both are finite: y's slope, its offset and its variance."""
    valid = np.isfinite(x + y)
    count = np.maximum(valid.sum(axis=-1, keepdims=True), 1)
    x, y = np.where(valid, x, 0), np.where(valid, y, 0)
    x_mean, y_mean = (each.sum(axis=-1, keepdims=True) / count for each in (x, y))
    x, y = (x - x_mean) * valid, (y - y_mean) * valid
    slope = (row_dot(x, y) / np.maximum(row_dot(x, x), 1e-300))[..., None]
    return slope, y_mean - slope * x_mean, row_dot(y, y)[..., None] / count


def roughness(flat: Array, stride: int) -> float:
    """How much values differ that lie `stride` apart: about 1 in noise, and little in a picture."""
    at = np.random.default_rng(0).integers(max(flat.size - stride, 1), size=1024)
    here, there = (flat.take(each, mode="clip").astype(float) for each in (at, at + stride))
    near, far = (np.nansum(np.abs(there - each)) for each in (here, here[::-1]))
    return float(np.nan_to_num(near / far, nan=1))


class Reordering(NamedTuple):
    """What a picture suffers on its way to an engine. Doing it again undoes it."""

    flipped: bool = False
    channels: str = ""  # "BGR", "BGRA" or "reversed", unless they are in order

    def channel_index(self) -> slice | list[int]:
        if self.channels == "BGRA":
            return [2, 1, 0, 3]
        return slice(None, None, -1 if self.channels else None)

    def apply(self, array: Array, axes: str) -> Array:
        if self.flipped and "H" in axes:
            array = np.flip(array, axes.index("H"))
        if self.channels and "C" in axes:
            array = array[(*[slice(None)] * axes.index("C"), self.channel_index())]
        return array


def reorderings(shape: Shape) -> list[Reordering]:
    """Those that could have happened to this shape, starting with none."""
    count = shape.extent("C")
    orders = {1: [], 2: [], 3: ["BGR"], 4: ["BGRA", "reversed"]}.get(count, ["reversed"])
    flips = [False, True] if shape.extent("H") > 1 else [False]
    return [Reordering(flipped, order) for flipped in flips for order in ["", *orders]]
