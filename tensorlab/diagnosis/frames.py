"""How a dump may hold a picture of any size, read off the dump alone: neighbours are alike."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.placement import Placement, divisors
from tensorlab.diagnosis.reference import Reference, roughness

SMALLEST = 12  # pixels along a side


def frames(dump: Array, shape: Shape) -> list[Placement]:
    """The smoothest, in planes or interleaved. In noise, those most like the reference's shape."""
    channels, height, width = map(shape.extent, "CHW")
    item, rest = divmod(dump.size, shape.size // (channels * height * width))
    smallest = min(height, width, SMALLEST)
    if rest or not item or smallest < (4 if dump.size == shape.size else SMALLEST):
        return []
    if channels == 3 and item == height * width:  # One grey plane stands for all the colours.
        return [_frame(dump, shape, item, 1, width, height)]
    scores = {}
    is_grey = channels == 3 and np.array_equal(dump[::3], dump[2::3])  # It is smooth in any lanes.
    for lanes in {3} if is_grey else {1, channels, 4 if channels == 3 else 1}:
        plane, rest = divmod(item, channels if lanes == 1 else 1)
        across = min(roughness(dump, lanes), 0.8)
        for pitch in [] if rest else divisors(plane):
            rows, columns = plane // pitch, pitch // lanes
            short, long = sorted([rows, columns])
            if short >= smallest and long * min(height, width) <= 16 * short * max(height, width):
                unlike = abs(math.log(rows / height)) + abs(math.log(columns / width))
                down = min(roughness(dump, pitch), 0.8)
                scores[lanes, pitch, rows] = across + down + 0.01 * unlike
    best = sorted(scores, key=scores.__getitem__)
    good = [each for each in best if scores[each] <= 1.25 * scores[best[0]]]
    return [_frame(dump, shape, item, *each) for each in good[:4]]


def unflattened(flat: Reference) -> Reference | None:
    """In its shape, if it is a picture: three colours that are alike, in rows that end."""
    values, side = flat.values.ravel(), math.isqrt(flat.shape.size // 3)
    for frame in frames(values, Shape((3, side, side), "CHW"))[:1] if side >= SMALLEST else []:
        colours = frame.take(values).reshape(3, -1).astype(float)
        is_alike = colours.size == values.size and np.corrcoef(colours).min() > 0.3
        if is_alike and not _runs_on(colours, frame.shape.extent("W")):
            axes = "HWC" if frame.tables[0][1] == 1 else "CHW"
            shape = Shape([*map(frame.shape.extent, axes)], axes)
            origin = flat.origin._replace(shape=tuple(flat.shape))
            picture = Reference(values.reshape(shape), shape, origin)
            return picture if picture.is_picture else None
    return None


def _runs_on(colours: Array, width: int) -> bool:
    """A tone steps over a row's end as it does elsewhere. A picture jumps there, or is blank."""
    steps = np.abs(np.diff(colours))
    return bool(0.3 * steps.mean() < steps[:, width - 1 :: width].mean() < 1.7 * steps.mean())


def _frame(dump: Array, shape: Shape, item: int, lanes: int, pitch: int, rows: int) -> Placement:
    columns, grid = pitch // lanes, dump.reshape(-1, pitch)[:: dump.size // pitch // 64 + 1]
    is_used = (np.nan_to_num(grid) != 0).any(axis=0)
    height, width = map(shape.extent, "HW")
    is_as_given = pitch == lanes * width and rows - height in (0, 1)
    is_as_given |= (rows, pitch) == (width, lanes * height)
    if is_used[:lanes].any() and not is_as_given:
        # Zeros after each row are padding. With zeros before it too, they are a letterbox's bars.
        last = int(np.flatnonzero(is_used)[-1])
        is_edge = np.mean(grid[:, last] != 0) > 0.1  # A heatmap fades out.
        columns = max(min(columns, last // lanes + 1), 4) if is_edge else columns
    extents = {axis: shape.extent(axis) for axis in shape.axes} | {"H": rows, "W": columns}
    strides = {"C": 1 if lanes > 1 else rows * pitch % item, "H": pitch, "W": lanes}
    for axis in reversed([axis for axis in shape.axes if axis not in strides]):
        strides[axis], item = item, item * extents[axis]
    first_lane = grid[:, : columns * lanes : lanes]
    has_alpha_first = lanes > shape.extent("C") and (first_lane == dump[0]).all()
    tables = [np.arange(extents[axis]) * strides[axis] for axis in shape.axes]
    return Placement(Shape([*extents.values()], shape.axes), tables, int(has_alpha_first))


def poses(frame: Placement, picture: Array) -> Iterator[tuple[Placement, Array]]:
    """A frame and its picture in each of the eight ways to turn and mirror them."""
    axes = frame.shape.axes
    sides = [frame.tables[axes.index(axis)] for axis in "HW"]
    for turn, down, right in itertools.product([1, -1], repeat=3):
        turned = {"H": sides[::turn][0][::down], "W": sides[::turn][1][::right]}
        tables = [turned.get(axis, table) for axis, table in zip(axes, frame.tables, strict=True)]
        placement = Placement(Shape([*map(len, tables)], axes), tables, frame.base)
        yield placement, (picture if turn > 0 else picture.T)[::down, ::right]
