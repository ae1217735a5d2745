"""Laying one grey picture on another.

A mapping has a zoom and a start for each axis: their position i shows our `zoom * i + start`.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from tensorlab.core.layouts.layout import round_up
from tensorlab.core.layouts.shape import Array

_THUMBNAIL = 32
# Zooms and starts, for a picture that runs from 0 to 1. Each keeps one of five points in place.
_TRIED = np.array([(z, (1 - z) * at / 4) for z in np.geomspace(0.5, 2, 25) for at in range(5)])


def resample(values: Array, axis: int, positions: Array) -> Array:
    """Linear interpolation. From almost half a pixel outside, there is NaN."""
    last = values.shape[axis] - 1
    column = (-1, *[1] * (values.ndim - 1 - axis))
    below = np.floor(positions.clip(0, last)).astype(int)
    is_within = np.abs(positions - last / 2) <= last / 2 + 0.4
    weight = np.where(is_within, positions.clip(0, last) - below, np.nan)
    low, high = (values.take(below + n, axis, mode="clip").astype(np.float32) for n in (0, 1))
    return np.asarray(low + (high - low) * weight.astype(np.float32).reshape(column))


def find_shift(ours: Array, theirs: Array) -> tuple[int, int] | None:
    """The whole number of pixels at which their edges agree best."""
    size = [round_up(each, 32) for each in map(max, ours.shape, theirs.shape)]
    corners = (np.sign(np.diff(np.diff(each), axis=0)) for each in (ours, theirs))
    first, second = (np.fft.rfft2(each, size) for each in corners)
    votes = np.abs(np.fft.irfft2(first.conj() * second, size))
    if votes.max() <= 7 * np.sqrt(np.square(votes).mean()):
        return None
    peak = np.unravel_index(votes.argmax(), size)
    middle = (np.array(theirs.shape) - ours.shape - size) // 2
    down, right = (peak - middle) % size + middle
    return int(down), int(right)


def shrink(picture: Array, side: int = _THUMBNAIL) -> Array:
    image = Image.fromarray(np.ascontiguousarray(picture))
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


def likenesses(ours: Array, others: Iterable[Array]) -> Iterator[tuple[float, Array]]:
    """For each other thumbnail: its best correlation, and each axis's zoom and start for that."""
    centres = (np.arange(_THUMBNAIL) + 0.5) / _THUMBNAIL
    positions = (_TRIED[:, :1] * centres + _TRIED[:, 1:]) * _THUMBNAIL - 0.5
    warp = resample(np.eye(_THUMBNAIL), 0, positions.ravel()).reshape(*positions.shape, -1)
    inside, warp = np.isfinite(warp[..., 0]).astype(np.float32), np.nan_to_num(warp)
    count, weights, x = np.outer(*[inside.sum(axis=1)] * 2), warp.sum(axis=1), ours - ours.mean()
    sx, sxx = (weights @ each @ weights.T / count for each in (x, x * x))
    zoomed = (warp @ x).reshape(len(_TRIED), -1)
    for y in (theirs - theirs.mean() for theirs in others):
        sy, syy = (inside @ each @ inside.T / count for each in (y, y * y))
        sxy = zoomed @ (y @ warp).reshape(len(_TRIED), -1).T / count
        likeness = np.abs(sxy - sx * sy) / np.sqrt((sxx - sx**2) * (syy - sy**2))
        best = np.nan_to_num(likeness, posinf=0).argmax()
        yield float(np.nan_to_num(likeness.flat[best])), _TRIED[[*divmod(best, len(_TRIED))]]


def refine(ours: Array, theirs: Array, mapping: Array) -> Array | None:
    """Each axis's zoom and start in pixels, from a guess that was made on thumbnails."""
    for side, rounds in (_THUMBNAIL, 8), (int(np.clip(min(theirs.shape), _THUMBNAIL, 192)), 4):
        x, y = shrink(ours, side), shrink(theirs, side)
        at = (np.arange(side) + 0.5) / side
        for _ in range(rounds):  # Gauss-Newton: a small move changes a picture by its slope.
            moved = x
            for axis, (zoom, start) in enumerate(mapping):
                moved = resample(moved, axis, (zoom * at + start) * side - 0.5)
            dy, dx = (np.gradient(moved, axis=axis) * side / mapping[axis, 0] for axis in (0, 1))
            terms = np.stack([dy * at[:, None], dy, dx * at, dx, moved, np.ones_like(y)], axis=-1)
            known = np.isfinite(terms).all(axis=-1)
            if known.mean() < 0.2:
                return None
            step = np.linalg.lstsq(terms[known], y[known])[0]
            mapping = mapping + np.nan_to_num(step[:4] / step[4]).reshape(2, 2).clip(-0.1, 0.1)
    zooms = mapping[:, 0] * ours.shape / theirs.shape
    return np.column_stack([zooms, mapping[:, 1] * ours.shape + zooms / 2 - 0.5])
