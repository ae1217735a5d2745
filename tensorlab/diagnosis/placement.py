"""Where each value of the reference lies in a dump, and the line of NumPy that fetches it.

An element's address is a base, plus one entry from a table for each axis. Any table can be taken
apart into digits, as a layout's offset can, and the digits tell what was done to the axis.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.addressing import Addressing
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.reference import by_slice, commonest

MOST_BLOCKS = 64  # More than this, in no regular order, is a shuffle and not an explanation.
_LONGEST_TIDIED = 4096  # A longer axis would take more time than its search did.


class Piece(NamedTuple):
    """A digit of an axis. Its values lie at `stride * picks`, which need not be in order."""

    axis: int
    stride: int
    picks: Array

    @property
    def is_even(self) -> bool:
        return bool((np.abs(np.diff(self.picks)) == 1).all())


class Placement:
    def __init__(self, shape: Shape, tables: Sequence[Array], base: int = 0) -> None:
        self.shape = shape
        self.base = base + sum(int(table.min()) for table in tables)
        self.tables = [table - table.min() for table in tables]
        self.end = self.base + sum(int(table.max()) for table in self.tables) + 1

    @classmethod
    def of(cls, addressing: Addressing) -> Placement:
        shape = addressing.shape
        return cls(shape, [addressing.offsets({a: np.arange(shape.extent(a))}) for a in shape.axes])

    @property
    def is_grey(self) -> bool:
        """Whether the channels share their places."""
        return self.end < self.shape.size

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for those that place every value alike."""
        return self.base, *(each.tobytes() for each in self.tables)

    def addresses(self) -> Array:
        return np.asarray(sum(np.ix_(*self.tables), self.base))

    def take(self, dump: Array) -> Array:
        """The values in the reference's order. Those past the end of the dump are NaN."""
        where = self.addresses()
        values = np.asarray(dump.take(where, mode="clip"))
        return values if self.end <= dump.size else np.where(where < dump.size, values, np.nan)

    def tidied(self, dump: Array) -> Placement:
        """Equal slices fit in any order. They get the rising one, unless that is less regular."""
        best, values = self, np.nan_to_num(self.take(dump).astype(float), posinf=0, neginf=0)
        for axis, table in enumerate(self.tables):
            if len(table) > _LONGEST_TIDIED or (np.diff(table) > 0).all():
                continue
            slices = by_slice(values, axis)
            keys = (slices * np.random.default_rng(0).random(slices.shape[1])).sum(axis=1)
            tables = [each.copy() for each in best.tables]
            tables[axis][np.argsort(keys, kind="stable")] = table[np.lexsort([table, keys])]
            best = min(Placement(self.shape, tables, self.base), best, key=lambda p: p.numbers)
        return best

    def levels_beside(self, dump: Array) -> int:
        """How many distinct values the dump has in the other places. Padding has few."""
        where = self.addresses()
        return len(np.unique(np.delete(dump, where[where < dump.size])))

    @cached_property
    def pieces(self) -> list[Piece]:
        """In the reference's order, outermost first."""
        digits = [(axis, d - d.min()) for axis, t in enumerate(self.tables) for d in _digits(t)]
        strides = [max(int(np.gcd.reduce(digit)), 1) for _, digit in digits]
        return [Piece(axis, s, d // s) for (axis, d), s in zip(digits, strides, strict=True)]

    @cached_property
    def insertions(self) -> dict[str, Array]:
        """For an axis with gaps that are too irregular for a pitch: the slices they come after."""
        found = dict[str, Array]()
        for axis, table in enumerate(self.tables):
            steps = np.diff(table)
            if not steps.size or (step := steps.min()) <= 0:
                continue
            others = [each.stride for each in self.pieces if each.axis != axis]
            is_even = all(each.is_even for each in self.pieces if each.axis == axis)
            if any(step < stride < table[-1] for stride in others):  # as between packs
                usual = step, commonest(steps[steps > steps.max() / 2])
                is_gap = np.append(~np.isin(steps, usual), False)
                found |= {self.shape.axes[axis]: is_gap} if is_gap.any() and not is_even else {}
                continue
            is_cramped = len(table) == 2 and any(step < stride < 2 * step for stride in others)
            is_gap = np.append((steps > step) | is_cramped, False)  # A pitch pads the last too.
            is_two_rows = len(table) == self.shape.size and is_gap[len(table) // 2 - 1]
            if not is_even or (is_gap.sum() == 1 and not is_two_rows):
                found[self.shape.axes[axis]] = is_gap
        return found

    @property
    def numbers(self) -> int:
        """How many numbers it takes to state this."""
        uneven = [piece.picks for piece in self.pieces if not piece.is_even]
        listed = sum(min(len(picks), 2 * len(runs(picks))) for picks in uneven)
        return len(self.pieces) - len(uneven) + listed

    def is_orderly(self, dump_size: int) -> bool:
        """Whether there is a short rule that gives each value a place of its own in the dump."""
        if self.base < 0 or self.end > dump_size or self.numbers > MOST_BLOCKS + len(self.pieces):
            return False
        return int(np.bincount(self.addresses().ravel()).max()) == 1

    def code(self, dump: str, size: int) -> str:
        """An expression that does what `take` does to `dump`, which has `size` elements."""
        pieces = self.pieces
        padded = [
            math.prod(len(piece.picks) for piece in pieces if piece.axis == axis)
            for axis in range(len(self.shape))
        ]
        order = sorted(range(len(pieces)), key=lambda number: -pieces[number].stride)
        if viewed := _view(dump, size, self.base, [pieces[number] for number in order]):
            line, extents = viewed
            if order != sorted(order):
                line += f".transpose({_listed(np.argsort(order))})"
        else:  # No view can do it, so spell out the addresses.
            terms = ", ".join(f"{each.stride} * np.r_[{_index(each.picks)}]" for each in pieces)
            line, extents = f"np.take({dump}, sum(np.ix_({terms}), {self.base}), mode='clip')", []
        if line == dump or not extents or [len(piece.picks) for piece in pieces] != padded:
            line = (
                line.removesuffix(f".reshape({_listed(extents)})") + f".reshape({_listed(padded)})"
            )
        for axis, extent in enumerate(self.shape):
            line += _subscript(axis, f":{extent}") * (extent != padded[axis])
        return line


def divisors(number: int) -> list[int]:
    small = [each for each in range(1, math.isqrt(number) + 1) if number % each == 0]
    return sorted({*small, *(number // each for each in small)})


def runs(numbers: Array) -> list[Array]:
    """The stretches in which they count up by one."""
    return np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)


def _digits(table: Array) -> list[Array]:
    """Shorter tables, outermost first, whose sums give this one.

    >>> _digits(np.array([0, 2, 4, 1, 3, 5]))
    [array([0, 1]), array([0, 2, 4])]
    """
    size, steps = len(table), np.diff(table)
    if size == 1:
        return []
    even = int(np.append(steps != steps[0], True).argmax()) + 1
    radices = sorted(divisors(size)[1:], key=lambda radix: -radix if radix <= even else radix)
    if size % even and _is_packed(table, even):  # The last pack may be part filled.
        radices.insert(0, even)
    for radix in radices:
        inner, outer = table[:radix] - table[0], table[::radix]
        if np.array_equal(np.add.outer(outer, inner).flat[:size], table):
            break
    return [*_digits(outer), inner]


def _is_packed(table: Array, pack: int) -> bool:
    """Packs must be many or lie well apart. Or else a slice may be there twice, or have moved."""
    if min(table[1], table[pack]) <= table[0] or len({*np.diff(table[::pack])}) != 1:
        return False
    size, steps = len(table), np.diff(table)
    is_apart = np.ptp(table) > (size + 1) * np.gcd.reduce(steps)
    return bool(is_apart or size > 2 * pack or (pack > 3 and (steps > 0).all()))


def _view(line: str, size: int, base: int, pieces: list[Piece]) -> tuple[str, list[int]] | None:
    """Reshapes and slices that give an axis for each piece, if each lies within the one before."""
    extents: list[int] = []
    subscripts = ""
    for axis, (_, stride, picks) in enumerate(pieces):
        span = stride * (int(picks.max()) + 1)
        if size % stride or (not axis and size != span):
            # Padding, or whatever else the buffer holds, is cut off first.
            skip = base - base % stride if size % stride == 0 or base + span > size else base
            if skip + span <= size:
                line += f".reshape({_listed([*extents, -1])})[..., {skip or ''}:{skip + span}]"
            elif axis:
                return None
            else:
                line = f"np.resize({line}, {skip + span})" + f"[{skip}:]" * bool(skip)
            base, size = base - skip, span
        start, base = divmod(base, stride)
        if start * stride + span > size:
            return None
        extents.append(size // stride)
        if not np.array_equal(start + picks, np.arange(extents[-1])):
            subscripts += _subscript(axis, _index(start + picks, extents[-1]))
        size = stride
    if size > 1:
        return f"{line}.reshape({_listed([*extents, size])})[..., {base}]{subscripts}", [0]
    return f"{line}.reshape({_listed(extents)}){subscripts}", extents


def _index(picks: Array, extent: int = 0) -> str:
    """A slice if there is one, and otherwise a list. Without an extent, it is fit for `np.r_`."""
    first, last = int(picks[0]), int(picks[-1])
    if (np.diff(picks) == 1).all():
        return f"{first or ''}:{last + 1}"
    if (np.diff(picks) == -1).all() and not (extent and last):
        return f"{'' if first == extent - 1 else first}:{'' if extent else last - 1}:-1"
    if len(picks) > 3 * len(stretches := runs(picks)):
        return f"np.r_[{', '.join(f'{each[0]}:{each[-1] + 1}' for each in stretches)}]"
    return str(picks.tolist())


def _listed(numbers: Sequence[int] | Array) -> str:
    return ", ".join(map(str, numbers)) or "()"


def _subscript(position: int, index: str) -> str:
    return f"[{':, ' * position}{index}]"
