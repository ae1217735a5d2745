"""Checking a learner's answers.

The checker of the exercise "view or copy" is `check_view_or_copy`, in a module of `exercises`. A
checker takes the answer, makes a `Call` of it for each case from the smallest up, and raises
`Wrong` at the first that fails. If none does, it returns a sentence on what the answer got right.
"""

import importlib
import math
import pkgutil
import random
import re
import reprlib
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

import tensorlab as tl
from tensorlab.course import exercises
from tensorlab.errors import InvalidValueError

Checker = Callable[[Any], str]
MOST_SHOWN = 48  # elements of an array in a message
listeners: list[Callable[[str, str], object]] = []  # each is told every check's name and status


class NotAttempted(Exception):
    """The answer is still the blank that the lesson gave."""


class Wrong(Exception):
    """A case that the answer fails, and a hint that does not give the solution away."""

    def __init__(self, case: str, hint: str) -> None:
        super().__init__(f"{case}\nHint: {hint}")


class Verdict(NamedTuple):
    status: Literal["correct", "not yet", "not attempted", "not checked"]
    detail: str = ""


class NotChecked(Exception):
    """This machine lacks something that the check needs."""


def check(name: str, answer: object) -> None:
    """Print whether `answer` solves the exercise and, if not, the smallest case that it fails.

    >>> check("offset", ...)
    offset: not attempted
    >>> check("offset", lambda index, strides: sum(index))
    offset: not yet
      offset((1,), (2,)) gave 1, and should give 2.
      Hint: ...
    """
    status, detail = judge(name, answer)
    for listener in listeners:
        listener(name, status)
    print(f"{name}: {status}", *detail.splitlines(), sep="\n  ")


def judge(name: str, answer: object) -> Verdict:
    checkers = all_checkers()
    if not isinstance(name, str) or name not in checkers:
        raise InvalidValueError(f"There is no exercise {name!r}. Try one of {list(checkers)}.")
    if _is_blank(answer):
        return Verdict("not attempted")
    try:
        return Verdict("correct", checkers[name](answer))
    except NotAttempted as blank:
        return Verdict("not attempted", str(blank))
    except NotChecked as reason:
        return Verdict("not checked", str(reason))
    except Wrong as wrong:
        return Verdict("not yet", str(wrong))
    except (Exception, SystemExit) as error:  # an answer can be any object at all
        case = f"Checking {shown(answer)} raised {type(error).__name__}: {error}"
        return Verdict("not yet", str(Wrong(case, "Read again what kind of answer is wanted.")))


def all_checkers() -> dict[str, Checker]:
    return {
        name.removeprefix("check_").replace("_", " "): checker
        for module in pkgutil.iter_modules(exercises.__path__, f"{exercises.__name__}.")
        for name, checker in vars(importlib.import_module(module.name)).items()
        if name.startswith("check_")
    }


def _is_blank(answer: object) -> bool:
    if isinstance(answer, dict) and answer:
        return all(map(_is_blank, answer.values()))
    if isinstance(answer, list | tuple) and answer:
        return all(each is ... for each in answer)
    return answer is None or answer is ...


class Call:
    """A learner's function, tried on one case. The text that a message shows is what was run.

    So it can be pasted into a cell. It may use `tl`, `np` if the lesson imports it, and `names`,
    which are variables of the lesson. The first of those is the answer.

    >>> Call("double(np.arange(2))", double=lambda x: 2 * x).expect([0, 2], "Add x to itself.")
    """

    def __init__(self, text: str, **names: Any) -> None:
        (name, answer), *_ = names.items()
        if not callable(answer):
            raise Wrong(
                f"The answer should be a function, and is {shown(answer)}.",
                "Pass the function's name, with no brackets after it.",
            )
        own_name = shown(answer) if shown(answer).isidentifier() else name
        self.text = re.sub(rf"\b{name}\b", own_name, text, count=1)
        try:
            self.result = eval(text, {"np": np, "tl": tl, **names})
            if isinstance(self.result, Iterator):  # such as a zip, or a function that yields
                self.result = list(self.result)
        except NotImplementedError:
            raise NotAttempted from None
        except (Exception, SystemExit) as error:
            hint = "Paste that call into a cell of its own to see which line fails."
            raise self.wrong(f"raised {type(error).__name__}: {error}", hint) from error
        if self.result is ...:
            raise NotAttempted
        if self.result is None:
            raise NotAttempted(f"{self.text} gave None. Is a `return` missing?")

    def wrong(self, fault: str, hint: str) -> Wrong:
        gap = " " if len(self.text) < 50 else "\n"
        return Wrong(f"{self.text}{gap}{fault}", hint)

    def expect(self, wanted: Any, hint: str, *, read: Callable[[Any], Any] = np.asarray) -> None:
        """Raise `Wrong` unless the result, as `read` gives it, has the wanted shape and values."""
        try:
            is_right = np.array_equal(read(self.result), wanted)
        except (TypeError, ValueError, LookupError):  # it is not even the right kind of thing
            is_right = False
        if not is_right:
            raise self.wrong(f"gave {shown(self.result)}, and should give {shown(wanted)}.", hint)


def drawn(count: int, *ranges: range) -> list[tuple[int, ...]]:
    """Cases with a number from each range, the smallest first. They are the same at every check.

    >>> drawn(3, range(1, 4), range(10, 99))
    [(1, 43), (2, 63), (3, 72)]
    """
    choose = random.Random(0).choice
    return sorted((tuple(map(choose, ranges)) for _ in range(count)), key=math.prod)


def shown(value: object) -> str:
    """A value on one short line.

    >>> shown(np.arange(4).reshape(2, 2)), shown(np.zeros((9, 9)))
    ('[[0, 1], [2, 3]]', 'an array of shape (9, 9)')
    """
    if isinstance(value, np.ndarray) and value.size > MOST_SHOWN:
        return f"an array of shape {value.shape}"
    if isinstance(value, np.ndarray | np.generic):
        return str(value.tolist())
    if callable(value):
        return str(getattr(value, "__name__", "the function"))
    short = reprlib.Repr()
    short.maxlist = short.maxtuple = short.maxdict = MOST_SHOWN
    short.maxother = short.maxstring = 80
    return short.repr(value)
