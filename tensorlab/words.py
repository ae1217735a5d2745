"""Numbers and lists as sentences want them."""

import re
from collections.abc import Sequence
from fractions import Fraction

from tensorlab.errors import InvalidValueError

_FEW = 4


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun.

    >>> counted(1, "hit"), counted(1200, "miss", "misses")
    ('1 hit', '1,200 misses')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def in_bytes(nbytes: int) -> str:
    """Give an exact count of bytes and, where it is large, a rounded one to read at a glance."""
    for unit, name in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")):
        if nbytes >= 10 * 2**10 and nbytes >= unit:
            return f"{nbytes:,} bytes ({nbytes / unit:.2f} {name})"
    return counted(nbytes, "byte")


def read_size(text: str) -> int:
    """Bytes, from a size as people type it. A unit with a plain B counts in thousands.

    >>> [read_size(text) for text in ("512MiB", "1.5 kB", "2k", "55,296 bytes")]
    [536870912, 1500, 2048, 55296]
    """
    number = r"(?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d*)(?:\.\d+)?"
    found = re.fullmatch(rf"({number})\s*(?:([kmgt])(i?)(b?)|b|bytes?)?", text.strip().lower())
    if not found or not found[1]:
        raise InvalidValueError(f"Cannot read {text!r} as a size. Write one like 512MiB or 1.5GB.")
    base = 1000 if found[4] and not found[3] else 1024
    power: int = base ** " kmgt".index(found[2] or " ")
    return int(Fraction(re.sub("[,_]", "", found[1])) * power)


def first_few(words: Sequence[str], separator: str = ", ") -> str:
    """A list that stays short.

    >>> first_few("abcdef")
    'a, b, c, d and 2 more'
    """
    rest = len(words) - _FEW
    return separator.join(words[:_FEW]) + (f" and {rest:,} more" if rest > 0 else "")


def percent(fraction: float) -> str:
    """A fraction to two digits.

    >>> percent(0.0123), percent(1e-9), percent(1.5)
    ('1.2%', 'under 0.001%', '150%')
    """
    return "under 0.001%" if fraction < 1e-5 else f"{float(f'{100 * fraction:.2g}'):g}%"
