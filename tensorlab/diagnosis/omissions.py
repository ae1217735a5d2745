"""A dump that lacks some slices of one axis, such as a first token or a background class."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.pair import Change, Pair, disorder
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, by_slice, scattered
from tensorlab.diagnosis.wording import listed


def omissions(dump: Array, reference: Reference, order: str) -> Iterator[tuple[Placement, Pair]]:
    """With the axes stored in this `order`, and at least half of the slices there."""
    shape = reference.shape
    for axis, (name, extent) in enumerate(zip(shape.axes, shape, strict=True)):
        count, rest = divmod(dump.size * extent, shape.size)
        if rest or not extent / 2 <= count < extent:
            continue
        smaller = Shape((*shape[:axis], count, *shape[axis + 1 :]), shape.axes)
        placement = Placement.of(address(Layout(order), smaller))
        found = placement.take(dump)
        for gaps in _gaps(by_slice(reference.values, axis), by_slice(found, axis)):
            places = " + ".join(f"[{at}] * {length}" for at, length in gaps.items())
            is_gone = np.insert(np.zeros(count, bool), np.repeat([*gaps], [*gaps.values()]), True)
            words = f"{listed(name, is_gone)} lost (left out)"
            change = Change(words, f"np.insert(x, {places}, np.nan, {axis})", 2, is_lossy=True)
            pair = Pair(reference.values.compress(~is_gone, axis), found, shape.axes, change)
            if disorder(*pair.sample()[:2]) < 0.1:
                yield placement, pair


def _gaps(ours: Array, theirs: Array) -> list[dict[int, int]]:
    """Before which of their rows how many may be missing: at one place, or evenly at both ends.

    Up to that place their rows are nearer to our first ones, and from there on to our last ones.
    """
    x, y = (each[:, scattered(each.shape[1], 64)].astype(float) for each in (ours, theirs))
    count, missing = len(y), len(x) - len(y)
    votes = np.nansum(np.sign(np.abs(x[:count] - y) - np.abs(x[missing:] - y)), axis=1)
    places = dict.fromkeys([int(np.r_[0, votes.cumsum()].argmin()), 0, count])
    ends = {0: missing // 2, count: missing - missing // 2}
    return [{at: missing} for at in places] + [ends] * (missing > 1)
