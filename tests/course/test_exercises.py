"""Every exercise, against several right answers, near misses, cheats and nonsense.

`solutions/NN_topic.py` has `ANSWERS`, from an exercise's name to its answer. `attempts/NN_topic.py`
has `RIGHT`, from the name to other right answers, and `WRONG`, to pairs of a near miss or a cheat
and words that its verdict must hold.
"""

import importlib
import inspect
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.course import Scorer, check, edge_net, exercises
from tensorlab.course.checking import all_checkers, judge
from tensorlab.course.lessons import SOURCE, syllabus

HERE = Path(__file__).parent


def gathered(folder, table):
    files = sorted(folder.glob("[0-9]*.py"))
    return {name: item for file in files for name, item in runpy.run_path(file)[table].items()}


NAMES = list(all_checkers())
ANSWERS = gathered(HERE.parents[1] / "solutions", "ANSWERS")
RIGHT = gathered(HERE / "attempts", "RIGHT")
MISTAKES = gathered(HERE / "attempts", "WRONG")


def verdict_on(name, answer):
    verdict = judge(name, answer)
    if verdict.status == "not checked":
        pytest.skip(verdict.detail)
    return verdict


def test_every_exercise_has_its_own_name_three_right_answers_and_two_wrong():
    modules = pkgutil.iter_modules(exercises.__path__, f"{exercises.__name__}.")
    names = [name for each in modules for name in vars(importlib.import_module(each.name))]
    declared = [name[6:].replace("_", " ") for name in names if name.startswith("check_")]
    assert sorted(declared) == sorted(ANSWERS) == sorted(RIGHT) == sorted(MISTAKES)
    assert min(map(len, [*RIGHT.values(), *MISTAKES.values()])) >= 2


@pytest.mark.parametrize("name", NAMES)
def test_every_right_answer_passes(name):
    for answer in [ANSWERS[name], *RIGHT[name]]:
        status, detail = verdict_on(name, answer)
        assert status == "correct", (answer, detail)


@pytest.mark.parametrize(
    ("name", "number"), [(name, n) for name in MISTAKES for n in range(len(MISTAKES[name]))]
)
def test_a_plausible_mistake_gets_its_failing_case_and_a_hint(name, number):
    answer, words = MISTAKES[name][number]
    status, detail = verdict_on(name, answer)
    assert status == "not yet", detail
    assert words in detail
    assert "\nHint: " in detail
    assert "allow_clashes" not in detail


@pytest.mark.parametrize("name", NAMES)
def test_a_blank_is_not_attempted(name, capsys):
    check(name, ...)
    check(name, None)
    assert capsys.readouterr().out == f"{name}: not attempted\n" * 2


NONSENSE = [
    -7.5,
    "",
    [],
    [[1], [2, 3]],
    {"a": 1},
    np.zeros((3, 2, 5)),
    object(),
    int,
    lambda: 0,
    lambda *_, **__: "text",
    lambda *_, **__: np.zeros((7, 1, 3)),
    lambda *_, **__: [[1], [2, 3]],
    lambda *_, **__: 1 / 0,
    lambda *_, **__: sys.exit(),
]


@pytest.mark.parametrize("name", NAMES)
def test_nonsense_neither_passes_nor_raises(name):
    assert {judge(name, answer).status for answer in NONSENSE} <= {"not yet", "not attempted"}


def test_a_port_is_not_blamed_for_the_model_s_first_sight_of_a_shape():
    edge_net.cache_clear()
    assert judge("port", RIGHT["port"][0]).status == "correct"


class Reached(Exception):
    pass


def my_own_name(*arguments):
    raise Reached


@pytest.mark.parametrize("name", [name for name in NAMES if inspect.isfunction(ANSWERS[name])])
def test_the_call_in_a_message_can_be_pasted_into_the_lesson(name):
    text = re.match(r"(my_own_name\(.*\))\sraised Reached", judge(name, my_own_name).detail)[1]
    (lesson,) = [lesson for lesson, names in syllabus().items() if name in names]
    # Learners keep their copies, so a message may use only what the oldest of them defines.
    copies = [*HERE.parent.glob(f"released/*/notebooks/{lesson}.ipynb"), SOURCE / f"{lesson}.ipynb"]
    code = copies[0].read_text("utf-8")
    names = {"tl": tl, "my_own_name": my_own_name}
    names |= {"np": np} if "import numpy as np" in code else {}
    names |= {"network": Scorer("cpu")} if "network = Scorer()" in code else {}
    with pytest.raises(Reached):
        eval(text, names)


def test_a_missing_return_is_pointed_out():
    status, detail = judge("offset", lambda index, strides: None)
    assert status == "not attempted"
    assert "`return` missing" in detail


def test_an_unknown_exercise_lists_the_known_ones():
    with pytest.raises(tl.TensorLabError, match=r"no exercise 'ofset'.*'offset'"):
        check("ofset", 1)
