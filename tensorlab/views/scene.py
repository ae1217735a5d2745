"""A scene: a picture as plain data, which a painter draws and a test can assert on.

Positions are in pixels from the top left corner. Marks are painted in the order they were added.
A `role` is a key of `palette.ROLES`, or `"#rrggbb"` where the colour is itself the data.
"""

import bisect
import functools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Window = tuple[float, float, float, float]

WHOLE: Window = (0.0, 1.0, 0.0, 1.0)
MARGIN = 12


@dataclass(frozen=True, kw_only=True)
class Mark:
    """Something drawn. Pointing at it shows its `tip` and lights all marks with the same `link`.

    One tip serves a whole link group: give it to any one of its marks, or to `Scene.tips`.
    """

    role: str = "ink"
    link: str = ""
    tip: str = ""


@dataclass(frozen=True)
class Box(Mark):
    """A rectangle, filled with `tint` (0 to 1) of its colour, with as much of `text` as fits."""

    x: float
    y: float
    width: float
    height: float
    text: str = ""
    _: KW_ONLY
    tint: float = 0.3
    stroke: float = 1
    hatched: bool = False
    radius: float = 0
    size: float = 11
    bold: bool = False

    @property
    def shown_text(self) -> str:
        if not self.text or self.height < self.size:
            return ""
        return shorten(self.text, self.width - 2, self.size, wide=self.bold)


@dataclass(frozen=True)
class Label(Mark):
    """One line of text, centred on `y`. While a link in `hover` is lit, it says that instead."""

    x: float
    y: float
    text: str
    _: KW_ONLY
    size: float = 12
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False
    mono: bool = False
    angle: float = 0  # in degrees, clockwise
    hover: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Line(Mark):
    """A line through `points`. With a `tint`, the area that it encloses is filled."""

    points: Sequence[Point]
    _: KW_ONLY
    stroke: float = 1
    dashed: bool = False
    tint: float = 0


@dataclass(frozen=True, eq=False)
class Picture(Mark):
    """An image stretched over a rectangle. `pixels` is grey (H, W), RGB or RGBA (H, W, C)."""

    x: float
    y: float
    width: float
    height: float
    pixels: NDArray[np.uint8]


Kind = TypeVar("Kind", bound=Mark)


@dataclass
class Scene:
    """Marks on a page that is `width` wide and as tall as they need.

    `caption` stands under the live picture until a tip takes its place. `window` is the part of
    its plots that the reader has zoomed in to, as fractions: left, right, top, bottom.

    >>> scene = Scene()
    >>> scene.add(Box(10, 10, 40, 20, "a", link="a"), Label(60, 20, "the same", link="a"))
    >>> scene.bottom, scene.texts()
    (30, ['a', 'the same'])
    """

    width: float = 900
    caption: str = ""
    tooltips: bool = True  # whether a tip also floats beside the pointer
    window: Window = WHOLE
    marks: list[Mark] = field(default_factory=list)
    tips: dict[str, str] = field(default_factory=dict)  # by link
    zoom_areas: list[tuple[float, float, float, float, str]] = field(default_factory=list)
    bottom: float = 0

    def add(self, *marks: Box | Label | Line | Picture) -> None:
        self.marks += marks
        for mark in marks:
            self.bottom = max(self.bottom, _bottom_of(mark))

    @property
    def height(self) -> float:
        return self.bottom + MARGIN

    def find(self, kind: type[Kind], **wanted: object) -> list[Kind]:
        """The marks of one kind whose fields have the given values."""
        return [
            mark
            for mark in self.marks
            if isinstance(mark, kind)
            and all(getattr(mark, name) == value for name, value in wanted.items())
        ]

    def texts(self) -> list[str]:
        return [mark.text for mark in self.marks if isinstance(mark, Box | Label) and mark.text]


def _bottom_of(mark: Box | Label | Line | Picture) -> float:
    if isinstance(mark, Line):
        return max((y for _, y in mark.points), default=0)
    return mark.y + (mark.size / 2 if isinstance(mark, Label) else mark.height)


@functools.cache
def _letter_width(letter: str) -> float:
    if letter in " .,:;'()[]|ijlftrI":
        return 0.36
    if letter in "mwMW%…→" or ord(letter) >= 0x2E80:  # where the East Asian scripts begin
        return 1.0
    return 0.72 if letter.isupper() or letter in "+=#×<>✓" else 0.62


def text_width(text: str, size: float = 12, *, wide: bool = False) -> float:
    """About how wide `text` is in a broad font. `wide` allows for bold or monospace letters."""
    width = sum(map(_letter_width, text))
    return size * (max(1.12 * width, 0.6 * len(text)) if wide else width)


def shorten(text: str, width: float, size: float = 12, *, wide: bool = False) -> str:
    """As much of `text` as fits `width`, or nothing if too little would be left to read.

    >>> shorten("convolution", 60), shorten("convolution", 20)
    ('convol…', '')
    """
    if text_width(text, size, wide=wide) <= width:
        return text
    letters = bisect.bisect(
        range(1, len(text)), width, key=lambda n: text_width(text[:n] + "…", size, wide=wide)
    )
    return text[:letters] + "…" if letters >= 3 else ""
