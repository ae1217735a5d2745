"""What was lost, where no order is known? The values that vary can still be counted."""

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.frames import frames
from tensorlab.diagnosis.losses import FEWEST, slice_ranges
from tensorlab.diagnosis.readings import sanest
from tensorlab.diagnosis.reference import Reference, roughness, thinned


def lost_in_any_order(dump: Array, reference: Reference) -> str:
    """In words: that fewer channels or values vary in the dump, which takes no order to see."""
    rows = reference.rows
    if dump.itemsize > 1 or dump.size >= 2 * rows.size:  # Any two bytes make a sane float16.
        dump = sanest(dump).of(dump)
    if min(rows.shape[1], dump.size) < FEWEST:
        return ""
    varied = (~np.isin(rows, _fills(rows, rows.shape[1])[0])).sum(axis=1)
    due = int(np.count_nonzero(varied))
    left = _colours_left(dump, reference) or _channels_left(dump, varied[varied > 0], rows.shape[1])
    if not (0 < left < due or reference.is_smooth):  # A picture's dark parts crowd too.
        left = due - _only_noise(dump, rows.shape[1]) + _only_noise(rows, rows.shape[1])
    kinds = len(np.unique(dump))
    is_few = kinds < 8 or 0 <= kinds - len(rows) <= 1  # as if each channel were constant
    if 0 < left < due and not is_few:
        return f"what varies in it is enough for only {left} of {due} channels"
    fills, filled, _ = _fills(dump, dump.size)
    if len(fills) == 1 and dump.size >= rows.size and 4 * (dump.size - filled) < varied.sum():
        return f"all but {dump.size - filled:,} of its elements are {fills[0] + 0:.4g}"
    if is_few and len(np.unique(thinned(rows))) > 16 * kinds:
        return f"it has only {kinds} distinct values"
    # A ReLU or coarse steps hide how many channels went, but not that values did.
    rest = dump.size - _fills(dump, rows.shape[1])[1]
    is_short = dump.size >= rows.size and varied.sum() - rest > 0.8 * rows.shape[1]
    if is_short and not reference.is_smooth:
        return f"only {rest:,} of its elements vary, and {varied.sum():,} should"
    return ""


def _only_noise(values: Array, size: int) -> int:
    """1 if a channel of `size` is a constant with noise: just so many values crowd at one level."""
    levels = np.sort(values[np.isfinite(values) & (values != 0)]).astype(float)
    if not 16 <= size <= levels.size / 2:
        return 0
    spans = levels[size // 2 :] - levels[: -(size // 2)]
    middle, width = levels[spans.argmin() + size // 4], spans.min()
    edges = np.searchsorted(levels, middle + width * np.array([-12, -4, 4, 12]))
    below, within, above = np.diff(edges)
    usual = (below + above) / 2  # what the other channels put into as wide a range
    is_even = abs(within - usual - size) <= 3 * (usual + 1) ** 0.5 + 1
    return int(is_even and usual < size / 6)


def _colours_left(dump: Array, reference: Reference) -> int:
    """Those that vary, if the dump is a picture of any size; else 0."""
    shape = reference.shape
    is_wider_type = (dump[2::2] == dump[0]).all() or (dump[3::2] == dump[1:2]).all()
    if shape.extent("C") > 4 or not reference.is_smooth or is_wider_type:
        return 0
    for frame in frames(dump, shape)[:1]:
        _, span, rows = slice_ranges(frame.take(dump), shape.axes.index("C"))
        varied = rows[span > 0.005 * span.max()]
        return len(varied) * all(roughness(row, 1) < 0.6 for row in varied)
    return 0


def _channels_left(dump: Array, varied: Array, size: int) -> int:
    """How many channels of `size` the varying values make up, if they come out even; else 0.

    `varied` counts them in each of the reference's channels, which a ReLU may have part emptied.
    """
    _, filled, doubt = _fills(dump, size)
    if not filled or dump.size < len(varied) * size or doubt > size / 8:
        return 0
    doubt = max(doubt, size // 64)  # A rounded value may happen to be the fill too.
    whole, rest = divmod(dump.size - filled + doubt, size)
    if rest <= 2 * doubt:
        return whole
    return (len(varied) - 1) * (varied.sum() - (dump.size - filled) in varied)


def _fills(values: Array, size: int) -> tuple[Array, int, int]:
    """The values that fill a channel of `size` or the padding; how many places; give or take."""
    levels, counts = np.unique(values, return_counts=True)
    around = np.pad(counts, 1)
    usual = np.minimum(around[2:], around[:-2])  # Quantised values take such a level by chance too.
    is_alike = np.abs(counts - around[2:] - around[:-2]) <= 4 * counts**0.5  # as at an end of them
    is_fill = (counts > size / 4 + 3 * usual) & (~is_alike | (counts == size))
    chance = int(usual[is_fill & (usual > 1)].sum())
    return levels[is_fill], int(counts[is_fill].sum()) - chance, int(3 * chance**0.5)
