"""Layouts that have a name. They name what was inferred, and tell which engines' layouts tie.

They are also tried outright, which takes less evidence than to infer them: a dump may be tiny,
almost empty or cut short.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.addressing import Addressing
from tensorlab.core.layouts.layout import NCHW, NHWC, Layout, address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, Reordering, by_channel, lines, reorderings

RGBA_IMAGE = Layout("NHCW4c")  # A texel holds four channels, and blocks lie side by side.
PACKS = (4, 8, 16, 32)
PLANE_ALIGNS = (4, 8, 16)  # ncnn's 16 bytes, in elements of four bytes, two and one.

_PACKED = [Layout(f"{order}{pack}c") for pack in PACKS for order in ("NCHW", "CNHW")]
_PADDED_CHANNELS = [Layout(f"NHWC{pack}") for pack in PACKS]


class Candidate(NamedTuple):
    """One way to place the elements, and the layouts that all do just that for this shape."""

    layouts: list[Layout]
    addressing: Addressing


@lru_cache(maxsize=16)  # Shapes compare without their axes, so those are passed too.
def _candidates(shape: Shape, axes: str, dump_size: int, *orders: str) -> list[Candidate]:
    """Each distinct placement among the engines' layouts and some `orders`, simplest first."""
    packs = [1, *PACKS] if len(orders) <= 120 else [1]
    whole = [n for n in packs if address(Layout(f"NCHW{n}c"), shape).size == dump_size]
    others = [
        *_packings(["NCHW"], [1, *PACKS]),
        *_packings(orders, (len(orders) > 1 and whole) or packs),
    ]
    padded = [layout for layout in _PADDED_CHANNELS if address(layout, shape).has_padding]
    known = [NCHW, NHWC, *_PACKED, RGBA_IMAGE, *padded]
    known.sort(key=lambda layout: layout != Layout(axes))
    groups: dict[object, dict[Layout, Addressing]] = {}
    for layout in [*known, *others]:
        addressing = address(layout, shape)
        groups.setdefault(_key(addressing), {})[layout] = addressing
    found = []
    for group in groups.values():
        # Layouts of one placement can still differ in the padding at their end.
        best = min(group.values(), key=lambda each: (each.size != dump_size, each.size))
        layouts = [layout for layout, each in group.items() if each.size == best.size]
        found.append(Candidate([each for each in layouts if each in known] or layouts[:1], best))
    return found


def _key(addressing: Addressing) -> object:
    """Equal for two layouts exactly when they put every element at the same offset."""
    if addressing.strides is None:
        return frozenset(digit for digit in addressing.digits if digit.radix > 1)
    return tuple(s for s, n in zip(addressing.strides, addressing.shape, strict=True) if n > 1)


def _packings(orders: Iterable[str], packs: Iterable[int]) -> Iterator[Layout]:
    for pack, order in itertools.product(packs, orders):
        has_planes = re.fullmatch("[SRN]*C.+", order)
        aligns = [1, *(each for each in PLANE_ALIGNS if has_planes and each > pack)]
        for align in aligns * ("C" in order or pack == 1):
            yield Layout(order + f"{pack}c" * (pack > 1), plane_align=align)


def _long_axes(shape: Shape) -> list[str]:
    return [axis for axis in shape.axes if shape.extent(axis) > 1]


def _spelt(shape: Shape, long_axes: Iterable[str]) -> str:
    """An order in which the axes of extent 1 stay where they are."""
    return "".join("{}" if shape.extent(a) > 1 else a for a in shape.axes).format(*long_axes)


def place(addressing: Addressing, reordering: Reordering) -> Placement:
    shape, tables = addressing.shape, Placement.of(addressing).tables
    return Placement(shape, list(map(reordering.apply, tables, shape.axes)))


def nearest_layouts(placement: Placement, dump_size: int) -> list[Layout]:
    """The layouts that order the axes as a placement does, whatever it does inside each axis."""
    shape = placement.shape
    tables = {a: np.sort(table) for a, table in zip(shape.axes, placement.tables, strict=True)}
    order = _spelt(shape, sorted(_long_axes(shape), key=lambda axis: -tables[axis][-1]))
    some = {axis: _telling(-table, 256) for axis, table in tables.items()}
    wanted = np.concatenate([tables[axis][at] for axis, at in some.items()])
    alike = []
    for option in _candidates(shape, shape.axes, dump_size, order):
        offsets = np.concatenate([option.addressing.offsets({a: at}) for a, at in some.items()])
        if np.array_equal(offsets, wanted) and not placement.base:
            return option.layouts if len(shape) > 2 else option.layouts[:1]  # All would tie.
        if np.array_equal(offsets.argsort(kind="stable"), wanted.argsort(kind="stable")):
            alike.append(option)  # but for gaps
    return min(alike, key=lambda each: each.addressing.size).layouts[:1] if alike else []


def likely_layouts(
    dump: Array, reference: Reference, *, in_any_order: bool, cut: bool
) -> Iterator[tuple[float, Candidate, Reordering]]:
    """Those that the dump holds whole, or those `cut` by its end, each with a generous estimate.

    That comes from the same few telling places in a handful of channels. The best come first.
    """
    shape, ways = reference.shape, reorderings(reference.shape)
    orders = itertools.permutations(_long_axes(shape)) if in_any_order else ()
    options = _candidates(shape, shape.axes, dump.size, *(_spelt(shape, each) for each in orders))
    last = {axis: np.array([[shape.extent(axis) - 1]]) for axis in shape.axes}
    last["C"] = np.arange(shape.extent("C"))[-32:]
    options = [each for each in options if (np.max(each[1].offsets(last)) >= dump.size) == cut]
    options.sort(key=lambda each: each.addressing.size != dump.size)
    if not options or not dump.size:
        return
    rows = by_channel(reference.values, shape.axes)
    means, spread = (
        np.broadcast_to(each, len(rows)) for each in (reference.means, reference.spread)
    )
    interest = np.abs(means - np.median(reference.means)) + reference.deviations
    channels = _telling(
        np.abs(rows[:, 0]) if reference.is_one_row else interest, max(4, 512 // rows.shape[1])
    )
    places = _telling(np.abs(rows[channels] - means[channels, None]).sum(0), 64)
    plane = shape.with_axes(shape.axes.replace("C", "") + "C")
    at = dict(zip(plane.axes, np.unravel_index(places, (*plane[:-1], 1)), strict=True))
    at["C"] = channels[:, None] + at["C"]
    moved = {
        axis: np.array([way.apply(np.arange(shape.extent(axis)), axis)[index] for way in ways])
        for axis, index in zip(at, np.broadcast_arrays(*at.values()), strict=True)
    }
    expected = rows[np.ix_(channels, places)].astype(float)
    where = np.concatenate([option.addressing.offsets(moved) for option in options])
    found = dump.take(where, mode="clip").astype(float)
    errors = _errors(expected, found, where < dump.size, spread[channels, None])
    if not cut and not in_any_order:  # Wrapped or mixed values mislead it, so try the plainest too.
        errors[0, : 2 * len(ways) : len(ways)] = errors[0, : 2 * len(ways) : len(ways)].clip(
            0, 0.49
        )
    for number in np.lexsort(errors.round(3)[::-1]):
        yield errors[0, number], options[number // len(ways)], ways[number % len(ways)]


def _errors(expected: Array, found: Array, present: Array, spread: Array) -> Array:
    """For each of `found`: the error after a line for each channel, after one line, and as is."""
    misplaced = (present & (np.isfinite(expected) != np.isfinite(found))).sum(axis=(1, 2))
    found = np.where(present, found, np.nan)
    # Capping each difference keeps a few wild values from hiding a near miss.
    plain = np.nansum(np.minimum(((found - expected) / spread) ** 2, 9), axis=(1, 2))
    one = _unexplained(expected.ravel(), found.reshape(len(found), -1)) / spread.max() ** 2
    each = _unexplained(expected / spread, found).sum(axis=1) if found.shape[-1] > 2 else one
    count = np.maximum(present.sum(axis=(1, 2)), 1)
    return np.asarray(np.sqrt(np.fmin([each, one, plain], plain) / count) + misplaced / count)


def _unexplained(expected: Array, found: Array) -> Array:
    scale, offset, _ = lines(found, expected)
    left = scale * found + offset - expected
    return np.asarray(np.square(left).sum(axis=-1, where=np.isfinite(left)))


def _telling(interest: Array, count: int) -> Array:
    """Indices of the most interesting, of some at random, and of some near the start."""
    size, random = interest.size, np.random.default_rng(0)
    if size <= 2 * count:
        return np.arange(size)
    # In a mostly zero tensor only the first kind says anything; in a cut dump, only the last.
    most = np.argpartition(np.nan_to_num(interest, nan=np.inf), -count // 2)[-count // 2 :]
    early = np.geomspace(1, size, count // 2).astype(int) - 1
    return np.unique([*most, *random.integers(size, size=count // 2), *early])
