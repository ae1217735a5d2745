"""Things made of several marks: axes, tables, legends, arrows and paragraphs."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tensorlab.views.scene import MARGIN, Box, Label, Line, Point, Scene, shorten, text_width

Range = tuple[float, float]
ROW_HEIGHT = 20


def byte_text(nbytes: float) -> str:
    """A size as people read it.

    >>> byte_text(100), byte_text(1536), byte_text(3 * 2**20)
    ('100 B', '1.5 KiB', '3 MiB')
    """
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(nbytes) < 1024 or unit == "GiB":
            break
        nbytes /= 1024
    return f"{nbytes:.{3 if abs(nbytes) < 999.5 else 4}g} {unit}"


def value_text(value: Any) -> str:
    """An element in few letters.

    >>> value_text(1 / 3), value_text(120), value_text(True)
    ('0.333', '120', 'True')
    """
    item = value.item() if isinstance(value, np.generic) else value
    if not isinstance(item, float | complex):
        return str(item)
    return f"{item:.0f}" if 100 <= abs(item) < 100_000 else f"{item:.3g}"


def tick_values(low: float, high: float, most: int, *, unit: str = "") -> list[float]:
    """Round values between two limits. The unit "bytes" steps by powers of two, "count" by ones.

    >>> tick_values(0, 10, 6), tick_values(0, 3000, 4, unit="bytes")
    ([0, 2, 4, 6, 8, 10], [0, 1024, 2048])
    """
    least = (high - low) / max(most, 1)
    if unit in ("bytes", "count"):
        least = max(least, 1)
    if unit == "bytes":
        step = 2 ** math.ceil(math.log2(least))
    else:
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


@dataclass
class Axes:
    """A rectangle of a scene in which to draw in the data's own units, clipped to its edges.

    `xlim` runs from left to right and `ylim` from bottom to top; `(rows, 0)` gives lanes that
    count downwards. With `zoom`, the reader can drag across it, and the limits are narrowed to the
    scene's window. All zooming axes of a scene move together.

    >>> scene = Scene()
    >>> axes = Axes(scene, 50, 0, 100, 100, xlim=(0, 10), ylim=(0, 4096))
    >>> axes.box(5, 20, 0, 1024, "conv")
    >>> box = scene.marks[-1]
    >>> box.x, box.y, box.width, box.height
    (100.0, 75.0, 50.0, 25.0)
    """

    scene: Scene
    x: float
    y: float
    width: float
    height: float
    xlim: Range
    ylim: Range
    zoom: Literal["", "x", "xy"] = ""

    def __post_init__(self) -> None:
        left, right, top, bottom = self.scene.window
        self.xlim = _part(self.xlim, (left, right) if self.zoom else (0, 1))
        self.ylim = _part(self.ylim, (1 - bottom, 1 - top) if self.zoom == "xy" else (0, 1))
        self.scene.add(
            Box(self.x, self.y, self.width, self.height, role="muted", tint=0.07, stroke=0)
        )
        if self.zoom:
            self.scene.zoom_areas.append((self.x, self.y, self.width, self.height, self.zoom))

    def point(self, x: float, y: float) -> Point:
        """Where a data point is in the scene; one outside the limits lands on the edge."""
        across, up = _fraction(x, self.xlim), _fraction(y, self.ylim)
        return self.x + across * self.width, self.y + (1 - up) * self.height

    def box(self, x0: float, x1: float, y0: float, y1: float, text: str = "", **style: Any) -> None:
        """Add a `Box`, at least a pixel each way, unless it lies outside the limits."""
        if _outside((x0, x1), self.xlim) or _outside((y0, y1), self.ylim):
            return
        (left, one), (right, other) = self.point(x0, y0), self.point(x1, y1)
        width, height = max(right - left, 1), max(abs(one - other), 1)
        self.scene.add(Box(left, min(one, other), width, height, text, **style))

    def line(self, points: Sequence[Point], **style: Any) -> None:
        """Add a `Line`. Clipping is exact for level and upright segments."""
        self.scene.add(Line([self.point(x, y) for x, y in points], **style))

    def steps(self, points: Sequence[Point], *, tint: float = 0, **style: Any) -> None:
        """A level that holds each value until the next point; `tint` fills the area under it."""
        corners: list[Point] = []
        for x, y in points:
            corners += [(x, corners[-1][1]), (x, y)] if corners else [(x, y)]
        if tint and corners:
            floor = [(corners[-1][0], 0), (corners[0][0], 0)]
            self.line(corners + floor, **{**style, "tint": tint, "stroke": 0})
        self.line(corners, **style)

    def x_ticks(
        self, title: str = "", *, unit: str = "count", text: Callable[[float], str] | None = None
    ) -> None:
        """Number the bottom edge. `unit` is as in `tick_values`; `text` formats a value."""
        bottom = self.y + self.height
        for value in tick_values(min(self.xlim), max(self.xlim), int(self.width / 70), unit=unit):
            x, _ = self.point(value, 0)
            self.scene.add(Line([(x, bottom), (x, bottom + 4)], role="muted"))
            self._note(x, bottom + 13, _tick_text(value, unit, text), "middle")
        if title:
            self._note(self.x + self.width / 2, bottom + 28, title, "middle")

    def y_ticks(
        self, title: str = "", *, unit: str = "bytes", text: Callable[[float], str] | None = None
    ) -> None:
        """Number the left edge, which needs 60 pixels beside it. `title` stands above the plot."""
        most = max(int(self.height / 26), 2)
        for value in tick_values(min(self.ylim), max(self.ylim), most, unit=unit):
            _, y = self.point(0, value)
            self.scene.add(Line([(self.x - 4, y), (self.x, y)], role="muted"))
            self._note(self.x - 7, y, _tick_text(value, unit, text), "end")
        if title:
            self._note(self.x, self.y - 9, title, "start")

    def lanes(self, names: Sequence[str], room: float = 60) -> None:
        """Name the lanes, which are one unit of `ylim` each, in `room` pixels to the left."""
        for lane, name in enumerate(names):
            _, y = self.point(0, lane + 0.5)
            self._note(self.x - 7, y, shorten(name, room, 11), "end")

    def _note(self, x: float, y: float, text: str, anchor: Any) -> None:
        self.scene.add(Label(x, y, text, size=11, anchor=anchor, role="muted"))


def _part(limits: Range, fractions: Range) -> Range:
    start, span = limits[0], (limits[1] - limits[0]) or 1
    return start + span * fractions[0], start + span * fractions[1]


def _fraction(value: float, limits: Range) -> float:
    return min(max((value - limits[0]) / (limits[1] - limits[0]), 0.0), 1.0)


def _outside(span: Range, limits: Range) -> bool:
    if span[0] == span[1]:
        return not min(limits) <= span[0] <= max(limits)
    return max(span) <= min(limits) or min(span) >= max(limits)


def _tick_text(value: float, unit: str, text: Callable[[float], str] | None) -> str:
    if text:
        return text(value)
    return byte_text(value) if unit == "bytes" else f"{value:,.10g}"


def table(
    scene: Scene,
    x: float,
    y: float,
    columns: dict[str, float],
    rows: Sequence[Sequence[object]],
    *,
    right: Sequence[str] = (),
    links: Sequence[str] = (),
    chosen: int | None = None,
) -> None:
    """A table under the headings of `columns`, which gives each one's width.

    Columns named in `right` are aligned to the right, and the row `chosen` stands out.
    Pointing at a row lights its entry of `links`, and spells out any text that was cut short.
    """
    width = sum(columns.values())
    for number, row in enumerate([list(columns), *rows], start=-1):
        top, left = y + (number + 1) * ROW_HEIGHT, x
        bold, role = number == chosen, "ink" if number >= 0 else "muted"
        labels, tip = [], ""
        for (heading, room), cell in zip(columns.items(), map(str, row), strict=True):
            anchor: Any = "end" if heading in right else "start"
            shown = shorten(cell, room - 12, wide=bold)
            at = left + (room - 6 if heading in right else 6)
            labels.append(Label(at, top + 10, shown, anchor=anchor, bold=bold, role=role))
            tip = tip if shown == cell else "   ".join(map(str, row))
            left += room
        if number >= 0:
            link = links[number] if links else ""
            shade: Any = {"role": "accent", "tint": 0.2} if bold else {"tint": number % 2 * 0.05}
            scene.add(Box(x, top, width, ROW_HEIGHT, stroke=0, link=link, tip=tip, **shade))
        scene.add(*labels)
    scene.add(Line([(x, y + ROW_HEIGHT), (x + width, y + ROW_HEIGHT)], role="muted"))


def legend(scene: Scene, x: float, y: float, entries: dict[str, dict[str, Any]]) -> None:
    """A row of swatches, each a `Box` in the given style, with its meaning."""
    for meaning, style in entries.items():
        scene.add(Box(x, y - 7, 18, 14, **style), Label(x + 24, y, meaning, size=11, role="muted"))
        x += 38 + text_width(meaning, 11)


def arrow(scene: Scene, points: Sequence[Point], *, stroke: float = 1, **style: Any) -> None:
    """A line with a head at its last point."""
    (from_x, from_y), (x, y) = points[-2:]
    angle, length = math.atan2(from_y - y, from_x - x), 6 + 2 * stroke
    barbs = [
        (x + length * math.cos(angle + turn), y + length * math.sin(angle + turn))
        for turn in (-0.42, 0.42)
    ]
    neck = (x + 0.8 * length * math.cos(angle), y + 0.8 * length * math.sin(angle))
    scene.add(
        Line([*points[:-1], neck], stroke=stroke, **style),
        Line([barbs[0], (x, y), barbs[1]], stroke=0, tint=1, **style),
    )


def paragraph(
    scene: Scene, x: float, y: float, text: str, width: float, *, size: float = 12, **style: Any
) -> float:
    """Text wrapped to `width`, with its first line centred on `y`. Returns the next line's `y`."""
    for part in text.splitlines():
        for line in textwrap.wrap(part, int(width / (0.55 * size))):
            scene.add(Label(x, y, line, size=size, **style))
            y += 1.4 * size
    return y


def heading(scene: Scene, title: str, note: str = "", *, y: float | None = None) -> float:
    """A bold title, with a quiet note after it, under all else. Returns the `y` to go on from."""
    y = scene.bottom + (26 if scene.marks else 16) if y is None else y
    title = shorten(title, scene.width - 2 * MARGIN, 14, wide=True)
    after = MARGIN + text_width(title, 14, wide=True) + 14
    scene.add(Label(MARGIN, y, title, size=14, bold=True))
    if note:
        scene.add(Label(after, y, shorten(note, scene.width - after), role="muted"))
    return y + 16
