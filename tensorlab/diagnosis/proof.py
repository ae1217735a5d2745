"""A line fits. Do enough values bear it out, or would it have fitted others as well?"""

import math
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.reference import Reference


class Lined(NamedTuple):
    """Some values of each channel, its line, and the `least` value that the dump holds well."""

    expected: Array
    found: Array
    scale: Array
    offset: Array
    least: float

    @property
    def share_in_proportion(self) -> float:
        """Of values that are right for their own size, however faint. Some scale suits any peak."""
        due = self.expected * self.scale
        is_held = (np.abs(due) > np.abs(self.offset) / 10 + self.least) & (np.abs(self.found) > 0)
        is_right = np.abs((self.found - self.offset) / due - 1) < 0.02
        return float(is_right[is_held].sum() / is_held.sum())

    @property
    def share_helped(self) -> float:
        """Of values that are nearer to the line than to the reference's own."""
        gains = np.abs(self.found - self.expected)
        gains -= np.abs(self.found - self.expected * self.scale - self.offset)
        return float(np.sum(gains > 0) / np.sum(np.abs(gains) > 0))

    @property
    def is_bare(self) -> Array:
        """For each channel, whether it has one level beside a flat rest, which any line fits."""
        size = np.fmax.reduce(np.abs(self.expected), axis=1, keepdims=True)
        is_saturated = np.mean(self.expected == size, axis=1, keepdims=True) > 0.75
        levels = np.sort(np.nan_to_num(np.rint(20 * (self.expected / size - is_saturated))))
        return np.asarray((np.diff(levels, prepend=0) * levels != 0).sum(axis=1) < 2)

    @property
    def rests_on_bare_channels(self) -> bool:
        """Whether most channels share a line, and the others are bare."""
        x = self.expected
        usual = np.median(self.scale) * x + np.median(self.offset)
        own = self.scale * x + self.offset
        gap, due = np.fmax.reduce(np.abs([own - usual, usual]), axis=2)
        is_own = (gap > due / 50 + self.least) & np.isfinite(self.found).any(axis=1)
        return bool(0 < is_own.sum() <= min(len(x) / 2, 2 * np.sum(is_own & self.is_bare)))


def rules_out_chance(
    reference: Reference, error: float, tries: int, numbers: int, *, each: bool
) -> bool:
    """Whether a shuffle of the reference would fit this well less than once in 10,000 times.

    So many `numbers` were fitted: to the whole, or to `each` channel.
    """
    if reference.is_constant and not np.isinf(reference.rows).any():
        return False
    width = 4 * max(error, 1e-7) * reference.spread[:, None]
    thinnings = {max(1, reference.rows.size // 4096), 1}  # A small part usually settles it.
    for step in sorted(thinnings, reverse=True):
        bins = np.rint(reference.rows[:, ::step] / (width if each else width.max()))
        groups = bins if each else bins.reshape(1, -1)
        if _surprise(groups, numbers) >= math.log(10_000 * tries):
            return True
    return False


def _surprise(groups: Array, numbers: int) -> float:
    """-log of the chance of guessing every row's values, where `numbers` of each come free.

    A value that fills most of its row, such as ReLU's zero, is easy to guess and adds little.
    """
    row = np.nonzero(~np.isnan(groups))[0]
    distinct, value = np.unique(groups[~np.isnan(groups)], return_inverse=True)
    pairs, counts = np.unique(row * len(distinct) + value, return_counts=True)
    owner = pairs // max(len(distinct), 1)
    choices = np.bincount(row)[owner] / counts
    each = np.log(np.where(counts == 1, np.maximum(choices, len(distinct)), choices))
    rarest = np.zeros(len(groups))
    np.maximum.at(rarest, owner, each)
    totals = np.bincount(owner, weights=each * counts, minlength=len(groups))
    return float(np.maximum(totals - numbers * rarest, 0).sum())
