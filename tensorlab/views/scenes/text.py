"""Fitting text into a width, and writing quantities in few letters."""

import bisect
import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

BREAK = re.compile(r"(?<=\S) +(?! |(?:[KMG]i)?B\b|[mµ]s\b)")  # but not before a unit
EAST_ASIAN = "\u2e80"  # where the wide scripts begin
TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))


class Font(NamedTuple):
    """Widths are those of a broad typeface, so that what fits here fits in any browser."""

    size: float = 12
    bold: bool = False
    mono: bool = False

    @property
    def line_height(self) -> float:
        return 1.35 * self.size

    def width(self, text: str) -> float:
        if self.mono and max(text, default="") < EAST_ASIAN:
            return 0.605 * self.size * len(text)
        ems = sum(map(_mono_width if self.mono else _letter_width, text))
        return self.size * ems * (1.13 if self.bold and not self.mono else 1)

    def fitting(self, text: str, width: float) -> int:
        """How many of the first letters fit."""
        most = min(len(text), int(4 * width / self.size))
        return bisect.bisect(range(1, most + 1), width, key=lambda n: self.width(text[:n]))

    def wrap(self, text: str, width: float) -> list[str]:
        """Lines that join to give `text` again. A word is broken only if it fills a line.

        >>> Font().wrap("one whole channel after another", 120)
        ['one whole channel ', 'after another']
        """
        lines = []
        while len(text) * 1.2 * self.size > width and self.width(text.rstrip()) > width:
            count = max(self.fitting(text, width), 1)
            breaks = [found.end() for found in BREAK.finditer(text, 0, count + 6)]
            fitting = [at for at in breaks if len(text[:at].rstrip()) <= count]
            joint = re.match(r".+[/_.,×(]", text[:count])  # in a word that fills a line
            lines.append(text[: max(fitting, default=joint.end() if joint else count)])
            text = text[len(lines[-1]) :]
        return [*lines, text]

    def shorten(self, text: str, width: float, *, among: Iterable[str] = ()) -> str:
        """As much of `text` as fits, or nothing if too little would be left to read.

        Given the names that it stands `among`, the part kept is one that no other of them has.

        >>> Font().shorten("convolution", 60), Font().shorten("convolution", 20)
        ('convol…', '')
        >>> names = ["net/conv_1/BiasAdd", "net/conv_2/BiasAdd", "net/conv_2/Relu"]
        >>> [Font().shorten(name, 65, among=names) for name in names]
        ['…v_1/Bi…', '…_2/Bia…', '…_2/Relu']
        """
        if self.width(text) <= width:
            return text
        dots = self.width("…")
        head, tail = self.fitting(text, width - dots), self.fitting(text[::-1], width - dots)
        others = "".join(f"\n{name}\n" for name in among if name != text)
        if min(head, tail) < 3:
            return ""
        if f"\n{text[: head // 2]}" in others and f"{text[-tail:]}\n" not in others:
            return f"…{text[-tail:]}"
        if f"\n{text[:head]}" in others:
            rests = (text[at:] for at in range(1, min(len(text), 300)))
            parts = (rest[: self.fitting(rest, width - 2 * dots)] for rest in rests)
            if telling := [part for part in parts if part not in others]:
                return f"…{telling[len(telling) // 2]}…"
        return f"{text[:head]}…"


PLAIN, BOLD, SMALL, TITLE = Font(), Font(bold=True), Font(11), Font(14, bold=True)
STRONG, TAG, CODE = Font(11, bold=True), Font(11, mono=True), Font(mono=True)


@functools.cache
def _letter_width(letter: str) -> float:
    if letter in " .,:;'/()[]|ijlftrI":
        return 0.36
    if letter in "mwMW%…→" or letter >= EAST_ASIAN:
        return 1.0
    if letter in "+=#×<>✓↑↓":
        return 0.84
    return 0.72 if letter.isupper() else 0.64 if letter.isdigit() else 0.62


def _mono_width(letter: str) -> float:
    return 0.605 if letter < EAST_ASIAN else 1.0


def printable(text: str) -> str:
    r"""The text with a sign for each character that cannot be drawn, or that XML forbids.

    >>> printable("a\x00b\ud800")
    'a␀b�'
    """
    if text.isprintable():
        return text
    text = re.sub("[\x00-\x1f]", lambda found: chr(0x2400 + ord(found[0])), text)
    return re.sub("[\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "�", text)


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


def size_text(nbytes: int) -> str:
    """A size that is exact while it is small enough to have been worked out by hand.

    >>> size_text(1200), size_text(3 * 2**20)
    ('1,200 B', '3 MiB')
    """
    return f"{nbytes:,} B" if abs(nbytes) < 10_000 else byte_text(nbytes)


def value_text(value: Any) -> str:
    """
    >>> value_text(1 / 3), value_text(120), value_text(True)
    ('0.333', '120', 'True')
    """
    item = value.item() if isinstance(value, np.generic) else value
    if not isinstance(item, float | complex):
        return str(item)
    return f"{item:.0f}" if 100 <= abs(item) < 100_000 else f"{item:.3g}"


def shape_text(shape: Sequence[int] | None) -> str:
    """
    >>> shape_text((1, 3, 8, 8)), shape_text(()), shape_text(None)
    ('1×3×8×8', 'scalar', '')
    """
    return "" if shape is None else "×".join(map(str, shape)) or "scalar"


def time_text(seconds: float, *, among: float | None = None) -> str:
    """A duration, or a moment with the digits to tell it from others that are `among` apart.

    >>> time_text(0.01234), time_text(5e-7), time_text(12.0001, among=0.0001)
    ('12.3 ms', '0.5 µs', '12.0001 s')
    """
    name, size = next((unit for unit in TIME_UNITS if seconds >= 0.9995 * unit[1]), TIME_UNITS[-1])
    digits = 3 if among is None else len(str(int(seconds / among))) + 1
    return f"{float(f'{seconds / size:.{digits}g}'):.12g} {name}" if seconds else "0"
