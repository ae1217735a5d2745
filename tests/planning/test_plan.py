"""Lifetimes, a learner's own plans, and what a plan says about itself."""

import itertools
import json
import pickle
import random

import numpy as np
import pytest

from tensorlab.errors import InvalidTypeError, InvalidValueError, TensorLabError
from tensorlab.planning.lifetime import Lifetime
from tensorlab.planning.plan import Plan

CHAIN = [Lifetime("a", 0, 2, 8), Lifetime("b", 1, 3, 4), Lifetime("c", 2, 4, 8)]
OFFSETS = {"a": 0, "b": 8, "c": 0}


def test_descriptions_take_no_part_in_equality():
    described = Lifetime("a", np.int64(0), 2, 8, shape=(2,), op="Relu", padding_bytes=4)
    assert {described} == {CHAIN[0]}
    assert type(described.start) is int


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ((1, 0, 1, 4), "string"),
        (("", 0, 1, 4), "empty"),
        (("a", 2, 2, 4), "end is exclusive"),
        (("a", -1, 2, 4), "start of 'a' must be 0 or more"),
        (("a", 0, 2, -4), "nbytes of 'a' must be 0 or more"),
        (("a", 0, 2.5, 4), "whole number"),
        (("a", 0, True, 4), "whole number"),
        (("a", 0, 2, np.array([4, 4])), "whole number"),
    ],
)
def test_bad_lifetimes(fields, message):
    with pytest.raises(TensorLabError, match=message):
        Lifetime(*fields)


def test_a_clash_is_named():
    with pytest.raises(InvalidValueError, match=r"'b' and 'c' .* step 2 .* bytes 8 to 8"):
        Plan(CHAIN, {**OFFSETS, "c": 1})
    faulty = Plan(CHAIN, {**OFFSETS, "c": 1}, allow_clashes=True)
    assert "faulty: 'b' and 'c'" in faulty.explain()
    with pytest.raises(InvalidValueError, match="'b' and 'c'"):
        faulty.check()


def test_clashes_are_those_found_by_comparing_all_pairs():
    rng = random.Random(0)
    for _ in range(300):
        spans = (sorted(rng.sample(range(8), 2)) for _ in range(8))
        lifetimes = [Lifetime(f"t{i}", *span, rng.randrange(9)) for i, span in enumerate(spans)]
        offsets = {each.name: rng.randrange(30) for each in lifetimes}
        held = {x: set(range(offsets[x.name], offsets[x.name] + x.nbytes)) for x in lifetimes}
        pairs = itertools.combinations(lifetimes, 2)
        expected = {frozenset((a, b)) for a, b in pairs if a.overlaps(b) and held[a] & held[b]}
        clashes = Plan(lifetimes, offsets, allow_clashes=True).clashes()
        assert {frozenset((clash.first, clash.second)) for clash in clashes} == expected


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ({"a": 0, "b": 8}, "no offset for 'c'"),
        ({**OFFSETS, "d": 0}, "'d', but no such lifetime"),
        ({**OFFSETS, "b": -4}, "0 or more"),
        ({**OFFSETS, "b": 8.0}, "whole number"),
        ({**OFFSETS, "b": 10}, "not a multiple"),
        ([0, 8, 0], "dict from name"),
    ],
)
def test_bad_offsets(offsets, message):
    with pytest.raises(TensorLabError, match=message):
        Plan(CHAIN, offsets, alignment=4)


def test_a_plan_is_a_value():
    offsets = dict(OFFSETS)
    plan = Plan(CHAIN, offsets)
    offsets["a"] = 99
    with pytest.raises(InvalidTypeError, match="Make another"):
        plan.offsets["a"] = 99
    with pytest.raises(AttributeError):
        plan.alignment = 2
    assert json.loads(json.dumps(plan.offsets)) == OFFSETS
    assert {pickle.loads(pickle.dumps(plan))} == {plan}
    assert plan != Plan(CHAIN, {**OFFSETS, "b": 9})


def test_explain_accounts_for_every_byte():
    image = Lifetime("image", 0, 2, 48, shape=(1, 3, 1, 3), op="Conv", padding_bytes=12)
    lifetimes = [image, Lifetime("mask", 1, 3, 40), Lifetime("score", 2, 3, 4)]
    plan = Plan(lifetimes, {"image": 0, "mask": 128, "score": 0}, alignment=32)
    peak = plan.peak
    assert (peak.step, peak.alive) == (1, tuple(lifetimes[:2]))
    assert (peak.value_bytes, peak.padding_bytes) == (76, 12)
    assert (peak.alignment_bytes, peak.hole_bytes, plan.nbytes) == (40, 40, 168)
    text = " ".join(plan.explain().split())
    for phrase in (
        "peak is at step 1, with 2 tensors",
        "lower bound, 88 bytes",
        "'image': steps 0 to 1, shape (1, 3, 1, 3), from Conv",
        "12 padding",
        "40 alignment",
        "40 holes",
        "not what an engine will use",
    ):
        assert phrase in text
    assert "score" not in text


def test_explain_sums_up_a_long_list():
    lifetimes = [Lifetime(f"t{i}", 0, 1, 2) for i in range(50)]
    text = Plan(lifetimes, {f"t{i}": 2 * i for i in range(50)}).explain()
    assert "76 in 38 more" in text
    assert "meets the lower bound" in text
