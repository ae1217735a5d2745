"""A plot: a rectangle of a scene in which to draw in the data's own units."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.views.scenes.scene import Box, Label, Line, Point, Scene
from tensorlab.views.scenes.text import SMALL, byte_text, time_text

Range = tuple[float, float]
Unit = Literal["bytes", "count", "seconds", "values"]


class Axes:
    """A plot under all else, which leaves `margins` at its left and its right for labels.

    `xlim` runs from left to right and `ylim` from bottom to top; `(rows, 0)` gives lanes that
    count downwards. With `zoom`, the reader can drag across it, and the limits are narrowed to the
    scene's window. All zooming axes of a scene move together. What is drawn is clipped.

    >>> scene = Scene(width=150)
    >>> box = Axes(scene, 100, (0, 10), (0, 4096), margins=(50, 0)).box(5, 20, 0, 1024, "conv")
    >>> box.x, box.y, box.width, box.height
    (100.0, 75.0, 50.0, 25.0)
    """

    def __init__(
        self,
        scene: Scene,
        height: float,
        xlim: Range,
        ylim: Range,
        *,
        zoom: Literal["", "x", "xy"] = "",
        margins: Range = (58, 8),
        title: str = "",
    ) -> None:
        scene.write(title, SMALL, role="muted", gap=8)
        self.scene, self.x, self.y = scene, scene.left + margins[0], scene.below(6)
        self.width, self.height = scene.width - sum(margins), height
        left, right, top, bottom = scene.window
        self.xlim = _part(xlim, (left, right) if zoom else (0, 1))
        self.ylim = _part(ylim, (1 - bottom, 1 - top) if zoom == "xy" else (0, 1))
        scene.add(Box(self.x, self.y, self.width, height, role="muted", tint=0.07, stroke=0))
        if zoom:
            scene.zoom_areas.append((self.x, self.y, self.width, height, zoom))

    def point(self, x: float, y: float) -> Point:
        """Where a data point is in the scene; one outside the limits lands on the edge."""
        across, up = _fraction(x, self.xlim), _fraction(y, self.ylim)
        return self.x + across * self.width, self.y + (1 - up) * self.height

    def shows(self, x0: float, x1: float, y0: float, y1: float) -> bool:
        return _meets((x0, x1), self.xlim) and _meets((y0, y1), self.ylim)

    def box(
        self, x0: float, x1: float, y0: float, y1: float, text: str = "", **style: Any
    ) -> Box | None:
        """Add a `Box`, at least a pixel each way, unless it lies outside the limits."""
        if not self.shows(x0, x1, y0, y1):
            return None
        (left, one), (right, other) = self.point(x0, y0), self.point(x1, y1)
        width, height = max(right - left, 1), max(abs(one - other), 1)
        self.scene.add(box := Box(left, min(one, other), width, height, text, **style))
        return box

    def steps(self, times: ArrayLike, levels: ArrayLike, *, role: str, tint: float) -> None:
        """A filled curve that holds each level until the next time, and ends at the last.

        Where many fall in one column of pixels the highest stands for them, so no peak is lost.
        """
        xs, ys = np.asarray(times, float), np.asarray(levels, float)
        columns = np.floor(np.interp(xs, self.xlim, (0, self.width), left=-1))
        firsts = np.flatnonzero(np.diff(columns, prepend=-2))
        lasts = np.append(firsts, len(xs))[1:] - 1
        corners: list[Point] = []
        for first, last in zip(firsts, lasts, strict=True):
            highest = ys[first : last + 1].max() if 0 <= columns[first] < self.width else ys[last]
            for x, y in (self.point(xs[first], highest), self.point(xs[last], ys[last])):
                corners += [(x, corners[-1][1]), (x, y)] if corners else [(x, y)]
        if corners := list(dict.fromkeys(corners)):
            floor = [(corners[end][0], self.point(0, 0)[1]) for end in (-1, 0)]
            self.scene.add(Line(corners + floor, role=role, tint=tint, stroke=0))
            self.scene.add(Line(corners, role=role, stroke=1.5))

    def x_ticks(self, title: str = "", unit: Unit = "count") -> None:
        bottom = self.y + self.height
        for value, text in ticks(self.xlim, int(self.width / 70), unit).items():
            x, _ = self.point(value, 0)
            self.scene.add(Line([(x, bottom), (x, bottom + 4)], role="muted"))
            fits = x + SMALL.width(text) / 2 < self.scene.right + 8
            self.note(x, bottom + 13, text, "middle" if fits else "end")
        if title:
            self.note(self.x + self.width / 2, bottom + 28, title, "middle")

    def y_ticks(self, unit: Unit = "bytes", say: Callable[[float], str] | None = None) -> None:
        for value, text in ticks(self.ylim, max(int(self.height / 26), 2), unit).items():
            _, y = self.point(0, value)
            self.scene.add(Line([(self.x - 4, y), (self.x, y)], role="muted"))
            self.note(self.x - 7, y, say(value) if say else text, "end")

    def lanes(self, names: Iterable[str]) -> None:
        """Name the lanes, which are one unit of `ylim` each."""
        for lane, name in enumerate(names):
            self.note(self.x - 7, self.point(0, lane + 0.5)[1], name, "end")

    def note(self, x: float, y: float, text: str, anchor: Any = "start") -> None:
        self.scene.add(Label(x, y, text, SMALL, anchor=anchor, role="muted"))


def ticks(limits: Sequence[float], most: int, unit: Unit) -> dict[float, str]:
    """Round values between two limits, each with its text.

    >>> ticks((0, 10), 3, "count"), ticks((0, 3000), 4, "bytes")
    ({0: '0', 5: '5', 10: '10'}, {0: '0 B', 1024: '1 KiB', 2048: '2 KiB'})
    """
    low, high = sorted(limits)
    least = max((high - low) / max(most, 1), 1 if unit in ("bytes", "count") else 0)
    if unit == "bytes":
        step = 2 ** math.ceil(math.log2(least))
    else:
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    values = [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]
    if unit == "seconds":
        return {value: time_text(value, among=step) for value in values}
    return {value: byte_text(value) if unit == "bytes" else f"{value:,.10g}" for value in values}


def _part(limits: Range, fractions: Range) -> Range:
    start, span = limits[0], (limits[1] - limits[0]) or 1
    return start + span * fractions[0], start + span * fractions[1]


def _fraction(value: float, limits: Range) -> float:
    return min(max((value - limits[0]) / (limits[1] - limits[0]), 0.0), 1.0)


def _meets(span: Range, limits: Range) -> bool:
    if span[0] == span[1]:
        return min(limits) <= span[0] <= max(limits)
    return max(span) > min(limits) and min(span) < max(limits)
