"""Names and numbers in CSV cells, with a spreadsheet somewhere between writer and reader."""

import re
from decimal import Decimal

from tensorlab.errors import InvalidValueError

TOTAL = r"(grand\s)?totals?:?"
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
# What a spreadsheet would run or convert, or a reader would trim. Short plain integers, which are
# MiniMalloc's ids, come back as they went in.
_NOT_KEPT_AS_TEXT = re.compile(
    rf"""(?!(0|[1-9][0-9]{{0,10}})\Z)(
        [-+=@\#\s\uff0b\uff0d\uff1d\uff20].* | .*\s   # a formula, an error code, outer space
      | [(.,$€£¥]*\d.*                                # a number, a date, a time
      | {_MONTH}[-./\s]*\d[-\d.,/\s]* | true | false
      | {TOTAL}                                       # what a reader takes for a row of sums
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]0{1,2}|[.,]0{4,})?")
_GROUPED_NUMBER = re.compile(
    r"(?P<whole>[-+]?[1-9]\d{0,2}(?P<mark>[.,'\u2019_\s])(\d{2,3}(?P=mark))*\d{3})"
    r"((?!(?P=mark))[.,]0+)?"
)
_SCIENTIFIC_NUMBER = re.compile(r"\d+([.,]\d+)?e\+?\d{1,2}", re.IGNORECASE)


def name_to_cell(name: str) -> str:
    """Spell a name so that a spreadsheet keeps it as text: behind an apostrophe, where need be.

    >>> print(*map(name_to_cell, ["conv1", "17", "007", "=A1", "a,b"]))
    conv1 17 '007 '=A1 "a,b"
    """
    cell = "'" + name if _needs_apostrophe(name) else name
    # Any of these may be the separator in the locale that opens the file.
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[",;|\s]', cell) else cell


def cell_to_name(cell: str) -> str:
    """Undo `name_to_cell`, for a cell whose quotes the CSV reader has removed."""
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell[1:]) else cell.strip()


def _needs_apostrophe(name: str) -> bool:
    # Looking past a name's own apostrophes keeps `=x` and `'=x` apart.
    return _NOT_KEPT_AS_TEXT.fullmatch(name.lstrip("'")) is not None


def cell_to_number(cell: str, column: str, *, separator: str) -> int:
    """Read a whole number as a spreadsheet may have formatted it, unless that leaves a doubt.

    >>> [cell_to_number(cell, "size", separator=",") for cell in ("4096.0", "4,096", "4 096")]
    [4096, 4096, 4096]
    """
    text = cell.strip()
    problem = "which is not a whole number. Give it in plain digits, with no unit"
    if not text:
        raise InvalidValueError(f"The {column} is missing. Fill it in, or remove the row.")
    if len(text) > 40:
        text, problem = text[:40] + "...", "which is too long for a number"
    elif _PLAIN_NUMBER.fullmatch(text):
        return int(re.split("[.,]", text)[0])
    elif grouped := _GROUPED_NUMBER.fullmatch(text):
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        decimal_marks = ".," if separator == ";" else "."
        if grouped["mark"] not in decimal_marks or len(re.findall("[.,]", text)) > 1:
            return int(grouped["whole"].replace(grouped["mark"], ""))
        problem = "which could be thousands or a fraction. Save numbers as plain digits"
    elif _SCIENTIFIC_NUMBER.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        if number.as_tuple().exponent in range(-40, 1) and number == int(number):
            return int(number)
        problem = "which may have lost digits to rounding. Save numbers as plain digits"
    raise InvalidValueError(f"The {column} is {text!r}, {problem}.")
