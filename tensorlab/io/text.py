"""The numbers in a text, by one small grammar.

    dump  = [title] page+ [remark]      a title is words; a remark, words after a closing bracket
    page  = [place] block+              libtorch prints each matrix of a tensor as a page,
    block = [columns] [factor] numbers  and a wide one in blocks of columns

Comments, frames and a shape may stand around these. A number in a title or a remark is named in a
warning, and whatever leaves a doubt is refused with its line.
"""

import math
import re
from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from tensorlab.errors import warn
from tensorlab.io.spellings import COMMAS, ODDITIES, check_cells, line_of, refuse, respell
from tensorlab.words import first_few

Token = re.Match[str]

_MARKS = ",;|[](){}<>\"'"
_ANY_MARK = rf"\s{re.escape(_MARKS)}"
_MARK = rf"(?:(?!\n)[{_ANY_MARK}])"
_NUMBER = (
    r"(?>[-+−]?(?:(?:0x[\da-f]+(?:\.?[\da-f]*p[-+]?\d+)?"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[-+−]?\d+)?)[ful]*|inf(?:inity)?"
    rf"|nan(?:\(\w+\))?)|true|false)(?=[{_ANY_MARK}#]|/[/*]|\Z)"
)
_VALUE = rf"{_NUMBER}(?! \*|,(?:\d+,){{0,6}}\.,)"  # and not the start of a factor or a place
_TOKENS = {
    # A spreadsheet's #DIV/0! or #N/A, or an old C library's 1.#INF, is a value and no comment.
    "comment": r"(?:(?<!\d\.)#(?![A-Z/0]+[!?]|N/A|define \w+ +\{)|//|```|, qscheme:).*"
    r"|/\*(?s:.*?)(?:\*/|\Z)",
    "place": r"\((?:\d+,)+\.,\.\) =",
    "columns": r"Columns \d+ to \d+?(?=(?:0\.0*1|10*|1e[-+]\d+) \*|[\s-])",  # "1 to 100.01 *"
    "factor": rf"{_NUMBER} \*(?= *\n)",
    # Whole lines of them, or the rest of a line that began with something else.
    "numbers": rf"^{_MARK}*{_VALUE}(?:[{_ANY_MARK}]+{_VALUE}){{0,9999}}"
    rf"|{_VALUE}(?:{_MARK}+{_VALUE}){{0,9999}}",
    "shape": r"(?:\*\*Tensor |torch\.)?(?:shape|size|dims|dimensions?)\b[*\"']*[ :=]*"
    r"(?:(?:torch\.Size)?[(\[\"]+[\d, x]*[)\]\"]|\d[\d, x]*$)"
    r"|(?:Variable\[)?[a-z][a-z\d]*Type\]?\{[\d,]*\}",
    # MNN's rules and headings; a call such as `array(`; an option such as `dtype=float32`.
    "frame": r"=+ Tensor .*|-{4,}|batch \d+:|Data:|id=\d+, |#define"
    r"|[a-z][\w.]*\((?!\d+\) +[a-z])|(?:, *)?\w+=(?:<?[a-z][\w.]*+(?!\()|'[a-z][\w:]*')"
    r"|, place=\w+\([\w:]*\)",
    "marks": rf"\n|{_MARK}",
    # A word includes the :0 of a quoted name, and the extents of a C array.
    "word": r"(?<=[\"'])[\w/.]*:\d+(?=[\"'])|[a-z]+\.{3}"
    rf"|[^:={_ANY_MARK}]+(?:(?:\[[\w *]*\])+ *=)?|:|=+",
}
_GRAMMAR = re.compile("|".join(f"(?P<{k}>{v})" for k, v in _TOKENS.items()), re.I | re.M)
# As `print(a.shape, a)` and `print(a, a.shape)` leave it.
_TUPLE = r"\((?:\d+, ?){1,8}\d*\)"
_BARE_SHAPE = (
    rf"(?<![\w=])(?P<before>{_TUPLE}(?=\s+(?:\w+[(\s])?\[)"
    r"|\A\[[\d, ]+\](?=\s+(?:\w+\()?\[\[|[^][]+\[ *\w+Type\{))"
    rf"|(?P<end>\]\)?\s+)(?P<after>{_TUPLE})"
)
# On a line of its own, `a` or `c0,c1` is a table's header.
_BARE_HEX = r"(?i)[\da-f]++[ \t,;]++\d[\d\s,;]*+|[\da-f]{2,}+\s[\d\s]++"
_HEADINGS = ("place", "columns", "factor")
_AS_SPACES = str.maketrans(dict.fromkeys(_MARKS, " ") | {"−": "-"})
_CHUNK = re.compile(r".{1,1000000}\S*", re.DOTALL)  # A list of all the words would be too large.
_MOST_WORDS = 10_000
_SECOND = "starts a second tensor. Keep one tensor in a file"


def parse_numbers(text: str, *, integers: bool = False, decimal: str | None = None) -> NDArray[Any]:
    """Every value in a text, in order; shaped if the text states a shape.

    >>> parse_numbers("conv1 output: 1.5, 2\\n-3e2\\tnan")
    array([   1.5,    2. , -300. ,    nan])
    >>> parse_numbers("0.01 *\\n 1.5 2.5\\n[ CPUFloatType{1,2} ]")
    array([[0.015, 0.025]])
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n")
    text = re.sub("[\uff01-\uff5e]", lambda wide: normalize("NFKC", wide[0]), text)  # full width
    text = text.replace("\\\n", "\n")
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # a terminal's colours
    text = re.sub(_BARE_SHAPE, r"\g<end>shape=\g<before>\g<after>", text)
    tokens = list(_tokens(text))
    if lost := [each for each in tokens if each.lastgroup == "comment" and _ends_in_values(each)]:
        warn(f"Taken as a comment, and not as values: the numbers in line {line_of(lost[0])}.")
    body = _body([token for token in tokens if token.lastgroup in ("word", "numbers", *_HEADINGS)])
    if text.count("[") > text.count("]") and not text[body[-1].end() :].strip():
        warn("The text ends inside a bracket. It may be cut short, even in its last number.")
    plain = _plain(text, tokens, body)
    plain = respell(plain, [*COMMAS[decimal or ("." if integers else None)], *ODDITIES])
    check_cells(plain)
    plain = _bracketed(plain)
    blocks = [_convert(block, integers) for block in plain.translate(_AS_SPACES).split("\f")]
    values = _assemble([token for token in body if token.lastgroup in _HEADINGS], blocks)
    if signed := re.search(r"\bint(8|16|32)_t [^=]+= *\{\s*0[xX]", text[: body[0].end()]):
        values = values.astype(np.int64).astype(f"int{signed[1]}")  # C takes 0xFF for -1.
    shapes = [token for token in tokens if token.lastgroup == "shape"]
    for shape in shapes:
        if body[0].start() < shape.start() < body[-1].start():
            refuse(shape, _SECOND)
    for shape in shapes:
        if math.prod(extents := _integers(shape)) == values.size:
            return values.reshape(extents)
    if shapes:  # MNN prints the padding too below rank 4, and a pasted print may lack its end.
        warn(f"The text says {shapes[0][0]!r} and has {values.size:,} values. They are read flat.")
    return values


def _tokens(text: str) -> Iterator[Token]:
    words, follows_numbers = 0, False
    for token in _GRAMMAR.finditer(text):
        if follows_numbers and token[0] == "...":
            refuse(token, "is where the printer left values out. Save with numpy.save")
        if token.lastgroup == "word" and token[0].startswith("#"):
            refuse(token, "stands for a lost value, NaN or infinity. Mend it")
        if (words := words + (token.lastgroup == "word")) > _MOST_WORDS:
            refuse(token, f"follows {_MOST_WORDS:,} other words. Leave only the numbers")
        if token.lastgroup != "marks":
            follows_numbers = token.lastgroup == "numbers"
            yield token


def _ends_in_values(comment: Token) -> bool:
    """In two fractions, or in more whole numbers than a shape has after its name."""
    words = _words(comment[0])[::-1]
    last = list(takewhile(lambda word: re.fullmatch(_NUMBER, word), words))
    is_list = len(last) > 2 and not re.search(r"(?i)shape|size|dim", comment[0])
    return is_list or (len(last) > 1 and not any(word.isdigit() for word in last[:2]))


def _body(tokens: list[Token]) -> list[Token]:
    """The tokens between the title and the remark."""
    found = [at for at, token in enumerate(tokens) if token.lastgroup != "word"]
    if not found:
        raise ValueError("it has no line of numbers.")
    text = tokens[0].string
    leading = [at for at in found if not at or "\n" in _between(tokens[at - 1], tokens[at])]
    start = main = leading[0] if leading else max(found, key=lambda at: len(tokens[at][0]))
    while start and tokens[start - 1].lastgroup != "word":
        start -= 1
    if leading and start < main and not _starts_on_title(tokens[:start], tokens[start : main + 1]):
        start = main
    for last in tokens[:start][-1:]:
        if last[0][-1] not in ":=" and _share_a_bracket(last, tokens[start]):
            refuse(last, "is not a number. Mend it, or start the line with #")
        if re.match(r"-?\d+\.\d+-\d", last[0]) and "\n" not in _between(last, tokens[start]):
            refuse(last, "is numbers that ran together. Print them with a space")
        if last[0] == "*" and start > 1 and re.search(r"[01]$|e[-+]\d+$", tokens[start - 2][0]):
            refuse(last, "ends a factor that has run into its title. Put a line break before it")
        if last.lastgroup == "word" and _may_be_a_value(last, tokens[start]):
            title = text[tokens[0].start() : last.end()][-40:]
            warn(f"Taken as a title, and not as a value: {title!r} in line {line_of(last)}.")
    body = list(takewhile(lambda token: token.lastgroup != "word", tokens[start:]))
    if remark := tokens[start + len(body) :]:
        before = text[: remark[0].start()]
        is_closed = any(mark in _between(body[-1], remark[0]) for mark in ")]}")
        is_closed &= before.count("[") <= before.count("]")
        if not is_closed or max(leading, default=0) > start + len(body):
            refuse(remark[0], "is not a number. Mend it, or start the line with #")
    skipped = [token for token in tokens[:start] + remark if token.lastgroup != "word"]
    for token in skipped:
        is_rival = not leading and 2 * len(_words(token[0])) > len(_words(tokens[main][0]))
        if is_rival or token[0].count(".") > 1 or token.lastgroup != "numbers":
            refuse(token, "is apart from the other values. Keep one tensor in a file")
    if skipped:
        listed = [f"{token[0][:40]!r} in line {line_of(token)}" for token in skipped]
        warn(f"Taken as part of a title or a remark, and not as values: {first_few(listed)}.")
    return body


def _may_be_a_value(word: Token, numbers: Token) -> bool:
    """A title's last word may be spelt in a way that is not read: `1_000`, or `ff` with no 0x."""
    following = word.string[word.start() : numbers.end()]
    starts_a_row = re.fullmatch(_BARE_HEX, following) or re.match(r"-?\d\w* ", following)
    return bool(starts_a_row or re.search(r"\d\.\d+$|^(?=\d)[\da-f]{4,}$", word[0]))


def _share_a_bracket(word: Token, numbers: Token) -> bool:
    """Then the word, such as None or a sign that stands apart, is no title."""
    before = word.string[: word.start()] + re.split(r"[\[{]", _between(word, numbers))[0]
    return sum(map(before.count, "[{")) > sum(map(before.count, "]}"))


def _starts_on_title(title: list[Token], tokens: list[Token]) -> bool:
    """Whether the numbers that end a title are values. The last token starts the next line."""
    text, first, below = tokens[0].string, tokens[0], tokens[-1]
    line = text[text.rfind("\n", 0, first.start()) + 1 : below.start()]
    own = [word for token in tokens[:-1] for word in _words(token[0])]
    next_row = _words(below[0].partition("\n")[0])
    is_open = sum(map(line.partition("\n")[0].count, "[{")) > sum(map(line.count, "]}"))
    if is_open or first.lastgroup != "numbers" or re.search(r"\[\[|\],", line):
        return True
    has_fraction = not all(word.isdigit() for word in own)
    is_alike = has_fraction or (len(own) > 1 and all(w.lstrip("-").isdigit() for w in next_row))
    is_labelled = title[-1][0][-1] in ":=" or _between(title[-1], first).strip()
    if is_alike and (is_labelled or 1 < len(own) == len(next_row)):
        if len(own) == 1:
            warn(f"Taken as a value: {first[0]!r}, which ends the title in line {line_of(first)}.")
        return True
    if 2 * len(own) + has_fraction > len(_words(line)) and not set(line) & set("(["):
        refuse(title[-1], "is followed by numbers that may be values. Give the title its own line")
    return False


def _plain(text: str, tokens: list[Token], body: list[Token]) -> str:
    """The body's numbers and marks on their own lines, with a form feed for each heading."""
    position = text.rfind("\n", 0, body[0].start()) + 1
    pieces = ["\n" * text.count("\n", 0, position)]
    for token in (token for token in tokens if token.start() >= position):
        pieces.append(text[position : token.start()])
        if token.start() > body[-1].start():
            return "".join(pieces)
        position = token.end()
        if token.lastgroup == "numbers" and token.start() >= body[0].start():
            pieces.append(token[0])
        else:
            pieces.append("\f" if token.lastgroup in _HEADINGS else "\n" * token[0].count("\n"))
    return "".join([*pieces, text[position:]])


def _bracketed(plain: str) -> str:
    """Beside an array in brackets, a number is part of a title or a remark."""
    if len(parts := re.split(r"([][])", plain)) == 1:
        return plain
    depths = [0, *accumulate(1 if bracket == "[" else -1 for bracket in parts[1::2])]
    least = min(depths)
    outside = [2 * at for at, depth in enumerate(depths) if depth == least]
    outside = [at for at in outside if not re.match(r"\D*\d[^()]*\)", parts[at])]  # tensor(1.5)
    words = [word for at in outside for word in _words(parts[at])]
    for at in outside:
        parts[at] = re.sub(rf"[^{_ANY_MARK}]+", "", parts[at])
    if not words or not (inside := _words("".join(parts))):
        return plain
    if len(words) >= len(inside) or "\f" in plain:
        raise ValueError(f"{words[0][:40]!r} is outside the brackets. Keep one tensor in a file")
    warn(f"Outside the brackets, and not taken as values: {first_few(words)}.")
    return "".join(parts)


def _assemble(headings: list[Token], blocks: list[NDArray[Any]]) -> NDArray[Any]:
    """Apply each heading to the numbers that follow it."""
    place: tuple[int, ...] = ()
    pages, factor, shape = {place: [blocks[0]]}, 1.0, [-1]
    for heading, values in zip(headings, blocks[1:], strict=True):
        if heading.lastgroup == "factor":
            factor = float(heading[0].rstrip("*"))
        elif heading.lastgroup == "columns":
            first, last = _integers(heading)
            shape = [-1, last - first + 1]
        elif (place := _integers(heading)) in pages:
            refuse(heading, _SECOND)
        if values.size:
            values = values if factor == 1 else values * factor
            pages.setdefault(place, []).append(values.reshape(shape))
            factor, shape = 1.0, [-1]
    # libtorch prints the pages with the first index counting fastest.
    filled = ([block for block in pages[place] if block.size] for place in sorted(pages))
    return np.concatenate([np.hstack(page).ravel() for page in filled if page])


def _convert(text: str, integers: bool) -> NDArray[Any]:
    # Python's integers keep all 64 bits, which a float would round.
    dtype = object if integers else float
    chunks = [np.empty(0, dtype)]
    for words in (chunk[0].split() for chunk in _CHUNK.finditer(text)):
        try:
            chunks.append(np.array([*map(int, words)] if integers else words, dtype))
        except ValueError:
            chunks.append(np.array([*map(_value, words)], dtype))
    return np.concatenate(chunks)


def _value(word: str) -> float:
    """A number as C or Python writes it, such as `1.5f`, `0x1F`, `7UL` or `True`."""
    word = word.lower()
    if word in ("true", "false"):
        return word == "true"
    if "x" in word:
        return float.fromhex(word.rstrip("fl")) if "p" in word else int(word.rstrip("ul"), 16)
    return float(word if word.endswith("inf") else word.rstrip("ful"))


def _words(text: str) -> list[str]:
    return text.translate(_AS_SPACES).split()


def _between(first: Token, second: Token) -> str:
    return first.string[first.end() : second.start()]


def _integers(token: Token) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,12}", token[0].rpartition("{")[2])))
