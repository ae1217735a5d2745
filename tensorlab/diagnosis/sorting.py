"""What sorting both sides tells: whether all the values are there, and where each one went."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import relative_rounding
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, by_slice, commonest, lines, scattered, thinned
from tensorlab.diagnosis.slices import FEWEST


class Presence(IntEnum):
    """Whether a dump has all the reference's values, and besides them only padding."""

    NOT_ALL = 0
    ON_A_LINE = 1  # after one scale and offset
    EXACT = 2


def presence(dump: Array, values: Array) -> Presence:
    if dump.size < values.size:
        return Presence.NOT_ALL
    sample, used = thinned(dump), dump[_unpadded(dump, values.size)]
    x, y = (np.sort(each.astype(float), None) for each in (values, used))
    if np.array_equal(x, y):
        return Presence.EXACT
    if x.size != y.size or len(np.unique(sample)) < FEWEST or not np.isfinite(np.ptp(y)):
        return Presence.NOT_ALL
    scale, offset, _ = map(np.ndarray.item, lines(thinned(x), thinned(y)))
    is_ramp = np.ptp(np.diff(x)) < np.ptp(x) / x.size  # Elsewhere, rounding would hide a fault.
    rounding = max(2 * relative_rounding(sample[None]) * is_ramp, 1e-6)
    is_on_it = np.allclose(y, scale * x + offset, rounding, rounding * np.ptp(y) / 10)
    is_all = is_on_it or np.array_equal(x.astype(np.float16), y)
    return Presence.ON_A_LINE if is_all else Presence.NOT_ALL


def by_rank(dump: Array, reference: Reference) -> Iterator[Placement]:
    """Axes that were cut into twos, as in a texture's Z-order, leave no run to follow.

    But the n-th largest value is where the dump has its n-th largest, if few are equal.
    """
    shape, values = reference.shape, reference.values
    if not 24 <= shape.size <= dump.size or (used := _unpadded(dump, shape.size)).size > shape.size:
        return
    where, tables = np.empty(shape), []
    where.flat[values.argsort(None)] = used[dump[used].argsort()]
    where[(values == 0) & (np.sum(dump == 0) > 1)] = np.nan  # A ReLU's zeros are in any order.
    for axis, extent in enumerate(shape):
        rows = by_slice(where, axis)[:, scattered(shape.size // extent, 256)]
        steps = np.sort(rows - rows[np.isnan(rows).sum(axis=1).argmin()])
        medians = np.nan_to_num(steps[np.arange(extent), np.isfinite(steps).sum(axis=1) // 2])
        tables.append((medians - medians.min()).astype(int))
    if (placement := Placement(shape, tables)).is_orderly(dump.size):
        pieces = (placement := placement.tidied(dump)).pieces
        if all(each.is_even or np.sum(np.diff(each.picks) != 1) < 4 for each in pieces):
            yield placement


def _unpadded(dump: Array, size: int) -> Array:
    """Its indices, less those of its commonest value, as far as it has more than `size`."""
    if dump.size == size:
        return np.arange(size)
    padding = np.flatnonzero(dump == commonest(thinned(dump)))[: dump.size - size]
    return np.delete(np.arange(dump.size), padding)
