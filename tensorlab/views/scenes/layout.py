"""A tensor's elements as each layout stores them: rows of addresses, under the offset formula."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.addressing import Addressing
from tensorlab.core.layouts.layout import Layout, address
from tensorlab.views.scenes.palette import series
from tensorlab.views.scenes.parts import PADDING, heading, legend
from tensorlab.views.scenes.planes import Index, Subject, link_of
from tensorlab.views.scenes.scene import Box, Label, Line, Scene, Style
from tensorlab.views.scenes.text import CODE, SMALL, byte_text
from tensorlab.words import counted

Strip = dict[int, Index | None]  # the element at each address that is drawn, or None for padding

MOST_ADDRESSES = 192  # of one layout
CACHE_LINE: Style = {"role": "ink", "tint": 0, "stroke": 2, "radius": 3}


def formulas(addressing: Addressing, offsets: dict[Index, int]) -> dict[str, str]:
    """The offset formula in letters, then with the numbers of each index filled in.

    >>> from tensorlab import Shape
    >>> formulas(address(Layout("HWC"), Shape(C=3, H=2, W=5)), {(2, 1, 4): 29})
    {'2,1,4': 'offset = h×15 + w×3 + c = 1×15 + 4×3 + 2 = 29'}
    """
    axes, terms = addressing.shape.axes, []
    for axis, unit, radix, stride in addressing.digits:
        if axis in axes:
            at, blocked = f"{{{axes.index(axis)}}}", addressing.block(axis) > 1
            term = f"({at}//{unit})" if unit > 1 else f"{at}%{radix}" if blocked else at
            terms.append(term + (f"×{stride}" if stride > 1 else ""))
    blank = " + ".join(terms)
    whole = f"offset = {blank.format(*axes.lower())} = {blank}" if terms else "offset"
    return {link_of(at): f"{whole.format(*at)} = {offset}" for at, offset in offsets.items()}


def draw_memory(
    scene: Scene, subject: Subject, layouts: Sequence[Layout], elements: list[Index]
) -> None:
    """Draw a strip of addresses for each layout. `elements` are those drawn in the planes."""
    addressings = {layout: address(layout, subject.shape) for layout in layouts}
    grid = _fit_grid(scene, subject, max(each.size for each in addressings.values()))
    strips = [_strip(subject, each, elements, grid.per_row) for each in addressings.values()]
    shown = {*elements, *(at for strip in strips for at in strip.values() if at is not None)}
    offsets = {layout: _offsets(each, shown) for layout, each in addressings.items()}
    for (layout, addressing), strip in zip(addressings.items(), strips, strict=True):
        cost, touched = _cost(subject, addressing), _lines_touched(subject, addressing)
        notes = [_idea(layout), (cost, "alert") if addressing.has_padding else cost]
        if read := subject.read:
            used = math.prod(map(len, read)) * subject.itemsize / subject.line_bytes / len(touched)
            notes.append((f"{counted(len(touched), 'cache line')}, {used:.0%} used", "ink"))
        heading(scene, f"Memory in {layout}", *notes)
        hover = formulas(addressing, offsets[layout])
        scene.write(hover[link_of(subject.focus)], CODE, hover=hover)
        scene.tips[f"padding of {layout}"] = f"Padding: a zero that is no element. {cost}."
        _draw_strip(scene, subject, strip, grid, touched, f"padding of {layout}")
    for index in shown:
        scene.tips[link_of(index)] = _describe(subject, index, offsets)
    _draw_legend(scene, subject, any(each.has_padding for each in addressings.values()))


def _offsets(addressing: Addressing, indices: Collection[Index]) -> dict[Index, int]:
    along = dict(zip(addressing.shape.axes, np.transpose([*indices]), strict=True))
    found = np.broadcast_to(addressing.offsets(along), len(indices))
    return dict(zip(indices, found.tolist(), strict=True))


class Grid(NamedTuple):
    """How addresses are set out in rows."""

    per_row: int
    indent: float  # for the number of a row's first address
    width: float  # of a cell
    gap: float  # between cache lines


def _fit_grid(scene: Scene, subject: Subject, size: int) -> Grid:
    indent = SMALL.width(str(size)) + 6
    gap = 6 if subject.read and subject.line_bytes >= 4 * subject.itemsize else 0
    for per_row in (32, 16, 8, 4, 2):
        width = (scene.width - indent - gap * subject.line_of(per_row - 1)) / per_row
        if width >= subject.cell_width:
            break
    return Grid(per_row, indent, width, gap)


def _draw_strip(
    scene: Scene, subject: Subject, strip: Strip, grid: Grid, touched: set[int], padding: str
) -> None:
    per_row, indent, width, gap = grid
    previous = -1
    outlines: dict[int, Box] = {}  # by cache line, which in a narrow strip takes several rows
    for row, offsets in itertools.groupby(strip, lambda offset: offset // per_row):
        x, y = scene.left + indent, scene.bottom + (12 if row > previous + 1 else 4)
        if row > previous + 1:
            scene.add(Line([(x, y - 6), (scene.right, y - 6)], role="muted", dashed=True))
        scene.add(Label(x - 6, y + 10, str(row * per_row), SMALL, anchor="end", role="muted"))
        for line, in_line in itertools.groupby(offsets, subject.line_of):
            start = x
            for index in map(strip.get, in_line):
                if index is None:
                    scene.add(Box(x, y, width, 21, link=padding, **PADDING))
                else:
                    scene.add(*subject.cell(index, x, y, width, 21))
                x += width
            if line in touched:
                outline = Box(start - 1, y - 1, x - start + 2, 0, **CACHE_LINE)
                outline = outlines.setdefault(line, outline)
                outline.height = y + 22 - outline.y
            x += gap
        previous = row
    scene.add(*outlines.values())


def _lines_touched(subject: Subject, addressing: Addressing) -> set[int]:
    """The cache lines that hold the elements read, with the buffer starting on a line."""
    if not subject.read:
        return set()
    offsets = addressing.offsets(dict(zip(subject.shape.axes, np.ix_(*subject.read), strict=True)))
    return set(np.unique(offsets * subject.itemsize // subject.line_bytes).tolist())


def _strip(subject: Subject, addressing: Addressing, elements: list[Index], per_row: int) -> Strip:
    """The addresses to draw: whole rows, those nearest the focus first."""

    def distance(index: Index) -> tuple[int, int]:
        gaps = zip(subject.shape.axes, index, subject.focus, strict=True)
        return sum(abs(a - b) for axis, a, b in gaps if axis != "C"), index != subject.focus

    near = [at // per_row for at in _offsets(addressing, sorted(elements, key=distance)).values()]
    is_large = addressing.size > 4 * MOST_ADDRESSES
    most = 4 if is_large else MOST_ADDRESSES // per_row  # of a large tensor, a glimpse will do
    rows = list(dict.fromkeys([*near, *range(most)]))[:most]
    offsets = (row * per_row + column for row in sorted(rows) for column in range(per_row))
    return {offset: addressing.index(offset) for offset in offsets if offset < addressing.size}


def _idea(layout: Layout) -> str:
    if layout.blocks:
        (axis, size), *more = layout.blocks
        return f"{size} channels at a time" if axis == "C" and not more else "in small blocks"
    if layout.order.endswith("C"):
        return "pixel by pixel, each with all its channels"
    if layout.order.endswith("CHW"):
        return "one whole channel after another"
    return f"{layout.order[-1:]} changes fastest"


def _cost(subject: Subject, addressing: Addressing) -> str:
    stored = byte_text(addressing.size * subject.itemsize)
    if not (spare := addressing.size - subject.shape.size):
        return f"{stored}, no padding"
    return f"{stored}: {counted(spare, 'zero')} of padding, {spare / subject.shape.size:.0%} extra"


def _describe(subject: Subject, index: Index, offsets: dict[Layout, dict[Index, int]]) -> str:
    at = ", ".join(f"{a.lower()}={i}" for a, i in zip(subject.shape.axes, index, strict=True))
    value = "" if subject.values is None else f" = {subject.values[index]!s}"
    places = ", ".join(f"{each[index]} in {layout}" for layout, each in offsets.items())
    return f"{subject.tag(index)[1]} [{at}]{value} is at offset {places}."


def _draw_legend(scene: Scene, subject: Subject, padded: bool) -> None:
    entries: dict[str, Style] = {
        "b5: second channel, pixel 5": {"role": series(1)},
        "in focus": {"tint": 0, "stroke": 1.5, "radius": 7},
    }
    if padded:
        entries["padding"] = PADDING
    if subject.read:
        entries[f"read for a {subject.pattern.split(' of')[0]}"] = {"role": series(1), "tint": 0.6}
        entries[f"cache line: {subject.line_bytes} bytes, fetched whole"] = CACHE_LINE
    legend(scene, entries)
