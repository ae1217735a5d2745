"""What was lost, where no order is known? The values that vary can still be counted."""

from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.layout import Layout
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.blanks import idle_slices
from tensorlab.diagnosis.frames import frames
from tensorlab.diagnosis.losses import ranges
from tensorlab.diagnosis.pair import Pair, keeps_ranks, residual
from tensorlab.diagnosis.piles import flat_ends, piled_up
from tensorlab.diagnosis.reference import Reference, by_channel, roughness
from tensorlab.diagnosis.slices import FEWEST


class Tally(NamedTuple):
    """The distinct values in rising order, and how often each occurs."""

    levels: Array
    counts: Array

    def fills(self, size: int) -> tuple[Array, int, int]:
        """Those that fill a channel of `size` or the padding; how many places; give or take."""
        counts, around = self.counts, np.pad(self.counts, 1)
        usual = np.minimum(around[2:], around[:-2])  # Quantised values meet a level by chance too.
        is_alike = np.abs(counts - around[2:] - around[:-2]) <= 4 * counts**0.5  # as at their ends
        is_fill = (counts > size / 4 + 3 * usual) & (~is_alike | (counts == size))
        chance = int(usual[is_fill & (usual > 1)].sum())
        return self.levels[is_fill], int(counts[is_fill].sum()) - chance, int(3 * chance**0.5)

    def has_noisy_fill(self, size: int) -> bool:
        """Whether just `size` values crowd at one level, as a constant does that has noise."""
        is_kept = np.isfinite(self.levels) & (self.levels != 0)
        values = self.levels[is_kept].repeat(self.counts[is_kept]).astype(float)
        if not 16 <= size <= values.size / 2:
            return False
        spans = values[size // 2 :] - values[: -(size // 2)]
        middle, width = values[spans.argmin() + size // 4], spans.min()
        edges = np.searchsorted(values, middle + width * np.array([-12, -4, 4, 12]))
        below, within, above = np.diff(edges)
        usual = (below + above) / 2  # what the other channels put into as wide a range
        return bool(abs(within - usual - size) <= 3 * (usual + 1) ** 0.5 + 1 and usual < size / 6)


def lost_in_any_order(
    dump: Array, reference: Reference, layouts: list[Layout], on_a_curve: Pair | None
) -> str:
    """In words: a loss that takes no order to see, or only one of the `layouts`.

    If an order puts the values `on_a_curve`, its flat part is a lost range and no lost channel.
    """
    lost = ""
    if min(dump.size, reference.shape.size) >= FEWEST:
        lost = _counted(dump, reference, on_a_curve) or idle_slices(dump, reference, layouts)
    return lost or _ties(dump, reference.values)


def _ties(dump: Array, values: Array) -> str:
    """A few values show no pile, but those that lay well apart should still differ."""
    if not (values.size <= min(dump.size, 4 * FEWEST) and np.isfinite(dump).all()):
        return ""
    ours, theirs = (np.unique(each).astype(float) for each in (values, dump))
    due = 1 + np.sum(np.diff(ours) > np.ptp(ours) / 50)
    left = 1 + np.sum(np.diff(theirs) > np.minimum(np.abs(theirs[1:]), np.ptp(theirs)) * 1e-5)
    return f"it has only {left} distinct values, and should have {len(ours)}" * bool(left < due)


def _counted(dump: Array, reference: Reference, on_a_curve: Pair | None) -> str:
    picture, colours = _picture(dump, reference)
    theirs, ours = (Tally(*np.unique(x, return_counts=True)) for x in (dump, reference.values))
    if ours.counts.mean() > FEWEST and np.array_equal(np.sort(ours.counts), np.sort(theirs.counts)):
        return ""  # They are labels, and only their names differ.
    fewer = "" if on_a_curve else _fewer_vary(theirs, ours, reference, colours)
    fewer = fewer or _dropped(dump, reference) or _copied(theirs, ours)
    if fewer or not on_a_curve:
        return fewer or piled_up(dump, reference, picture)
    if keeps_ranks(on_a_curve):
        return ""  # A pile is then only crowded, as the floor of a spectrum is.
    is_steep = np.nan_to_num(residual(*on_a_curve.sampled_rows())).std() > 0.7  # It crowds too.
    return ("" if is_steep else piled_up(dump, reference, picture)) or flat_ends(on_a_curve)


def _copied(theirs: Tally, ours: Tally) -> str:
    """As when one channel or row takes the place of others. The commonest value may be padding."""
    copies, own = (np.gcd.reduce(np.delete(x.counts, x.counts.argmax())) for x in (theirs, ours))
    is_chance = (len(theirs.levels) - 1) * np.log2(max(copies, 1)) < 20
    if is_chance or own != 1 or theirs.counts.sum() >= copies * ours.counts.sum():
        return ""
    return f"each of its values is there {copies} times, as if some took the places of others"


def _dropped(dump: Array, reference: Reference) -> str:
    """As alpha is from RGBA, or z from a list of points."""
    for axis, extent in zip(reference.shape.axes, reference.shape, strict=True):
        if 2 < extent <= 8 and dump.size * extent == reference.shape.size * (extent - 1):
            return f"it has room for only {extent - 1} of the {extent} along {axis}"
    return ""


def _fewer_vary(theirs: Tally, ours: Tally, reference: Reference, colours: int) -> str:
    rows, size, total = reference.rows, reference.rows.shape[1], int(theirs.counts.sum())
    if size < FEWEST:
        return ""
    varied = (~np.isin(rows, ours.fills(size)[0]) & ~np.isnan(rows)).sum(axis=1)
    due = int(np.count_nonzero(varied))
    left = colours or _channels_left(theirs, varied[varied > 0], size)
    if not (0 < left < due or reference.is_smooth):  # A picture's dark parts crowd too.
        left = due - theirs.has_noisy_fill(size) + ours.has_noisy_fill(size)
    kinds = len(theirs.levels)
    is_few = kinds < 8 or 0 <= kinds - len(rows) <= 1  # as if each channel were constant
    if 0 < left < due and not is_few:
        return f"what varies in it is enough for only {left} of {due} channels"
    fills, filled, _ = theirs.fills(total)
    if len(fills) == 1 and total >= rows.size and 4 * (total - filled) < varied.sum():
        return f"all but {total - filled:,} of its elements are {fills[0] + 0:.4g}"
    if is_few and len(ours.levels) > 16 * kinds:
        return f"it has only {kinds} distinct values"
    # A ReLU or coarse steps hide how many channels went, but not that values did.
    rest = total - theirs.fills(size)[1]
    is_fewer = varied.sum() - rest > min(0.8 * size, max(0.3 * varied.sum(), FEWEST / 2))
    if total >= rows.size and is_fewer and not reference.is_smooth:
        return f"only {rest:,} of its elements vary, and {varied.sum():,} should"
    return ""


def _picture(dump: Array, reference: Reference) -> tuple[Array | None, int]:
    """If the dump is a picture of any size: that, and how many of its colours vary."""
    shape = reference.shape
    is_wider_type = (dump[2::2] == dump[0]).all() or (dump[3::2] == dump[1:2]).all()
    is_possible = shape.extent("C") <= 4 and reference.is_smooth and not is_wider_type
    for frame in frames(dump, shape)[:1] if is_possible else []:
        rows = by_channel(picture := frame.take(dump), shape.axes)
        span = ranges(rows)[1]
        varied = rows[span > 0.005 * span.max()]
        if all(roughness(row, 1) < 0.6 for row in varied):
            return picture, len(varied)
    return None, 0


def _channels_left(dump: Tally, varied: Array, size: int) -> int:
    """How many channels of `size` the varying values make up, if they come out even; else 0.

    `varied` counts them in each of the reference's channels, which a ReLU may have part emptied.
    """
    total, (_, filled, doubt) = int(dump.counts.sum()), dump.fills(size)
    if not filled or total < len(varied) * size or doubt > size / 8:
        return 0
    doubt = max(doubt, size // 64)  # A rounded value may happen to be the fill too.
    whole, rest = divmod(total - filled + doubt, size)
    if rest <= 2 * doubt:
        return whole
    return (len(varied) - 1) * (varied.sum() - (total - filled) in varied)
