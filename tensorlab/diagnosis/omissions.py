"""A dump that lacks some slices of one axis, such as a first token or a background class."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.pair import Change, Pair, disorder
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import by_slice, scattered
from tensorlab.diagnosis.wording import listed


def shortened(size: int, shape: Shape, layout: Layout) -> Iterator[Placement]:
    """Of `size` elements, stored in this `layout`: each axis cut short, to half or to one."""
    for axis, extent in enumerate(shape):
        count, rest = divmod(size * extent, address(layout, shape).size)
        if not rest and count < extent and (count == 1 or 2 * count >= extent):
            smaller = Shape((*shape[:axis], count, *shape[axis + 1 :]), shape.axes)
            if (addressing := address(layout, smaller)).size == size:
                yield Placement.of(addressing)


def omissions(expected: Array, found: Array, axes: str) -> Iterator[Pair]:
    """If `found` is shorter along just one axis."""
    lacks = np.subtract(expected.shape, found.shape)
    if lacks.min() < 0 or np.count_nonzero(lacks) != 1:
        return
    axis = int(lacks.argmax())
    for gaps in _gaps(by_slice(expected, axis), by_slice(found, axis)):
        places = " + ".join(f"[{at}] * {length}" for at, length in gaps.items())
        is_gone = np.zeros(found.shape[axis], bool)
        is_gone = np.insert(is_gone, np.repeat([*gaps], [*gaps.values()]), True)
        words = f"{listed(axes[axis], is_gone)} lost (left out)"
        change = Change(words, f"np.insert(x, {places}, np.nan, {axis})", 2, is_lossy=True)
        pair = Pair(expected.compress(~is_gone, axis), found, axes, change)
        if disorder(*pair.sample()[:2]) < 0.1:
            yield pair


def _gaps(ours: Array, theirs: Array) -> list[dict[int, int]]:
    """Before which of their rows how many may be missing: at one place, or evenly at both ends.

    Up to that place their rows are nearer to our first ones, and from there on to our last ones.
    """
    x, y = (each[:, scattered(each.shape[1], 64)].astype(float) for each in (ours, theirs))
    count, missing = len(y), len(x) - len(y)
    unscaled = (y - y.mean()) / y.std() * x.std() + x.mean()
    gains = np.abs(x[:count] - [y, unscaled]) - np.abs(x[missing:] - [y, unscaled])
    votes = np.pad(np.nansum(np.sign(gains), axis=2), [(0, 0), (1, 0)])
    places = dict.fromkeys([*votes.cumsum(axis=1).argmin(axis=1).tolist(), 0, count])
    ends = {0: missing // 2, count: missing - missing // 2}
    return [{at: missing} for at in places] + [ends] * (missing > 1)
