"""How spreadsheets and C spell numbers, as tables of rules.

A rule rewrites a spelling as plain digits or, where it leaves a doubt, refuses it. The rules of a
table apply in order. None adds or removes a line, so that a refusal can name its line.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import compress, count
from typing import NamedTuple, NoReturn


class Rule(NamedTuple):
    """Text that matches `pattern` is refused for its `problem`; with none, it is rewritten."""

    pattern: str
    problem: str = ""
    becomes: str | Callable[[re.Match[str]], str] = ""
    signs: Sequence[str] = ("",)  # it cannot match without one of these, which are quick to find
    given: str = ""  # a pattern that the text must have
    unless: str = ""  # one that it must not have


_CELLS = ';\t"'  # what marks off cells, inside which a comma can be part of a number
_LIST = r"\d,\d+,\d|\d,[\s-]|[][]"  # what shows that commas stand between numbers
_POINT_OR_LIST = rf"\.|{_LIST}"
_COMMA_NUMBER = r"(?<!\d)\d+,\d+"
_WHICH = "may be one number or two. Say which with read_dump(path, decimal=',') or decimal='.'"
_DECIMAL_COMMA = Rule(r"(?<=\d),(?=\d)", becomes=".", signs=",")
# By the decimal mark that the caller named.
COMMAS = {
    ".": [],
    ",": [_DECIMAL_COMMA],
    None: [
        Rule(
            r'(?m)(?:^|[;\t"])-?\d{1,3}'
            r'(?:(?:,\d{3})+\.\d+|(?:[. \xa0\u202f]\d{3})+,\d+)(?=[;\t"]|$)',
            "may be one number or two. Remove thousands separators",
            signs=_CELLS,
            given=",",
        ),
        Rule(_COMMA_NUMBER, _WHICH, signs=",", unless=f"{_POINT_OR_LIST}|[{_CELLS}]"),
        Rule(_COMMA_NUMBER, _WHICH, signs=",", given=r"\d +-?\d", unless=_POINT_OR_LIST),
        _DECIMAL_COMMA._replace(unless=_POINT_OR_LIST),
        # One cell that was typed with a point does not make two numbers of each other cell.
        Rule(
            _COMMA_NUMBER,
            _WHICH,
            signs=",",
            given=f"[{_CELLS}]",
            unless=rf"\.[^;\s]*,|,\d*\.|{_LIST}",
        ),
    ],
}

# For a whole dump, once its commas are settled.
ODDITIES = [
    Rule(r"(?<=nan)\(\w+\)", signs="("),  # C's nan(ind)
    Rule(r"\([\d.]+\)", "in a spreadsheet is negative. Use a minus sign or no brackets", signs="("),
    Rule(r"(?m)^\[\d+\] +[-\d.]+", "starts with a row's number. Leave those out", signs="["),
    Rule(r"\d'\d{3}", "may be one number or two. Remove thousands separators", signs="'"),
    Rule(
        r"(?i)\b\d+f\b",
        "may be hex. Put 0x before each",
        signs="fF",
        given=r"\b\d+\b",
        unless="[-.{[]",
    ),
    Rule(
        r"0(?<![\w.]0)(?<![eEpP][-+]0)0*[1-9]\d+(?![\d.eE])",
        "is octal in C. Write it in decimal",
        signs="{",
    ),
]


def check_cells(text: str) -> None:
    """Refuse an empty cell. A blank row or column is no loss, nor is a mark after every value."""
    is_list = "[" in text or "{" in text  # whose lines may be indented, and broken anywhere
    for mark in [mark for mark in ("," if is_list else ",;\t") if mark in text] or ",":
        if not re.search(rf'(?m)^{mark}|{mark} *(?:{mark}|$)|""', text):
            continue
        lines = re.finditer(r'(?m)^(?:[^\w\n]*\w.*|"")', text)
        rows = {line: [bool(cell.strip(' "')) for cell in line[0].split(mark)] for line in lines}
        columns = {at for cells in rows.values() for at in compress(count(), cells)}
        is_even = len(set(map(len, rows.values()))) == 1
        for line, cells in rows.items():
            used = list(compress(count(), cells)) or [0]
            gaps = {at for at, cell in enumerate(cells) if not cell}
            inner = {at for at in gaps if used[0] < at < used[-1]}
            lost = gaps & columns if not is_list and (is_even or cells[-1]) else inner & columns
            if lost or (inner and (mark != "\t" or len(rows) == 1)):
                refuse(line, "has an empty cell that would shift every later value. Fill it")


def _if_exact(found: re.Match[str]) -> str:
    """4.096e3 shows all its digits, and 1.05E+06 does not."""
    number = Decimal(found[0].replace(",", "."))
    is_exact = number.as_tuple().exponent in range(-40, 1) and number == int(number)
    return str(int(number)) if is_exact else found[0]


_SCIENTIFIC = r"(?i)^\d+([.,]\d+)?e\+?\d{1,2}$"
_THOUSANDS_OR_FRACTION = "could be thousands or a fraction. Save numbers as plain digits"
# For one cell. Spreadsheets separate cells with semicolons where the comma is the decimal mark.
BETWEEN_SEMICOLONS = [Rule(r"^[-+]?[1-9]\d{0,2},\d{3}$", _THOUSANDS_OR_FRACTION)]
WHOLE_NUMBER = [
    Rule(r"(?s)^.{41,}", "is too long for a number"),
    Rule(r"^[-+]?[1-9]\d{0,2}\.\d{3}$", _THOUSANDS_OR_FRACTION),
    Rule(r"^([-+]?\d+)[.,](0{1,2}|0{4,})$", becomes=r"\1"),  # 4096.00
    Rule(  # 4,096 and 4 096 and 4.096,00
        r"^([-+]?[1-9]\d{0,2}([.,'\u2019_\s])(\d{2,3}\2)*\d{3})((?!\2)[.,]0+)?$",
        becomes=lambda found: found[1].replace(found[2], ""),
    ),
    Rule(_SCIENTIFIC, becomes=_if_exact),
    Rule(_SCIENTIFIC, "may have lost digits to rounding. Save numbers as plain digits"),
    Rule(r"(?s)^(?![-+]?\d+$).+", "is not a whole number. Give it in plain digits, with no unit"),
]


def respell(text: str, rules: Iterable[Rule], subject: str = "line {} has") -> str:
    """The text after the rules. A refusal is a `ValueError` that starts with `subject`.

    >>> respell("0,5;1,25", COMMAS[None]), respell("4 096,0", WHOLE_NUMBER)
    ('0.5;1.25', '4096')
    """
    for rule in rules:
        if not any(sign in text for sign in rule.signs):
            continue
        if (rule.unless and re.search(rule.unless, text)) or not re.search(rule.given, text):
            continue
        if not rule.problem:
            text = re.sub(rule.pattern, rule.becomes, text)
        elif found := re.search(rule.pattern, text):
            refuse(found, rule.problem, subject)
    return text


def refuse(found: re.Match[str], problem: str, subject: str = "line {} has") -> NoReturn:
    raise ValueError(
        f"{subject.format(line_of(found))} {found[0].strip()[:40]!r}, which {problem}."
    )


def line_of(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1
