"""Checking a learner's answers.

Each module of `exercises` has a dict `EXERCISES` from an exercise's name to its checker. A checker
takes the answer, tries it on cases from the smallest up, and raises `Wrong` at the first that
fails. If none does, it returns a sentence on what the answer got right.
"""

import importlib
import pkgutil
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from tensorlab.course import exercises
from tensorlab.errors import InvalidValueError

Checker = Callable[[Any], str]
MOST_SHOWN = 48  # elements of an array in a message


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
    checkers: dict[str, Checker] = {}
    for module in pkgutil.iter_modules(exercises.__path__, f"{exercises.__name__}."):
        checkers |= importlib.import_module(module.name).EXERCISES
    return checkers


def _is_blank(answer: object) -> bool:
    if isinstance(answer, dict) and answer:
        return all(map(_is_blank, answer.values()))
    if isinstance(answer, list | tuple) and answer:
        return all(each is ... for each in answer)
    return answer is None or answer is ...


def call(function: Any, *arguments: object, case: str) -> Any:
    """What the learner's function returns. `case` is the call as a message should show it."""
    if not callable(function):
        raise Wrong(
            f"The answer should be a function, and is {shown(function)}.",
            "Pass the function's name, with no brackets after it.",
        )
    try:
        result = function(*arguments)
    except NotImplementedError:
        raise NotAttempted from None
    except (Exception, SystemExit) as error:
        raise Wrong(
            f"{case} raised {type(error).__name__}: {error}",
            "Make that call in a cell of its own to see which line fails.",
        ) from error
    if result is ...:
        raise NotAttempted
    if result is None:
        raise NotAttempted(f"{case} gave None. If you have written it, a `return` is missing.")
    return result


def expect(found: Any, wanted: Any, *, case: str, hint: str) -> None:
    """Raise `Wrong` unless two numbers, sequences or arrays have the same shape and values."""
    if not same(found, wanted):
        raise Wrong(f"{case} gave {shown(found)}, and should give {shown(wanted)}.", hint)


def expect_choices(answer: Any, key: Mapping[str, tuple[object, str]]) -> None:
    """Check a dict of predictions. `key` gives each question's right value and its hint."""
    if not isinstance(answer, Mapping) or set(answer) != set(key):
        raise Wrong(
            f"The answer should be a dict with the keys {list(key)}.",
            "Keep the lesson's dict, and replace only each `...`.",
        )
    for question, (wanted, hint) in key.items():
        found = answer[question]
        if found is ...:
            raise Wrong(f"{question} has no answer yet.", hint)
        if not same(found.strip().lower() if isinstance(found, str) else found, wanted):
            raise Wrong(f"{question} is not {shown(found)}.", hint)


def same(found: Any, wanted: Any) -> bool:
    try:
        return bool(np.array_equal(found, wanted))
    except (TypeError, ValueError):
        return False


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
    short.maxlist = short.maxtuple = MOST_SHOWN
    short.maxother = short.maxstring = 80
    return short.repr(value)
