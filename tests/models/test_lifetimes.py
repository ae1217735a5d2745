"""How a model's lifetimes are counted, and what each what-if option changes."""

import numpy as np
import pytest

from tensorlab.errors import InvalidValueError
from tensorlab.models.model import load_model
from tensorlab.planning.lifetime import lower_bound
from tensorlab.planning.strategies import plan_memory

BRANCHES = """(float[1] x) => (float[1] y) {
    a = Tile(x, eight)  b = Tile(x, eight)  c = ReduceSum(a)  d = ReduceSum(b)  y = Add(c, d) }"""
RESIDUAL = """(float[1, 3, 5, 5] x) => (float[1, 3, 5, 5] y, int64[4] s) {
    a = Conv(x, w)  b = Relu(a)  c = Sigmoid(b)  d = Exp(c)  y = Add(d, b)  s = Shape(x) }"""


@pytest.fixture
def residual(parse):
    return load_model(parse(RESIDUAL, w=np.ones((3, 3, 1, 1), np.float32)))


def spans(lifetimes):
    return {item.name: (item.start, item.end, item.nbytes) for item in lifetimes}


def test_real_models_match_the_measured_figures(real_name, load_real, expected):
    lifetimes = load_real(real_name).lifetimes()
    figures = expected[real_name]
    assert len(lifetimes) == figures["count"]
    assert sum(item.nbytes for item in lifetimes) == figures["total_bytes"]
    assert lower_bound(lifetimes) == figures["lower_bound"]
    assert plan_memory(lifetimes).nbytes == figures["lower_bound"]


def test_the_counting_rules(parse):
    model = parse("""(float[2] x, float[3] unused) => (float[2] early, float[2] y) {
        k = Constant<value = float[2] {1, 2}>()
        y = Add(early, folded)
        folded = Neg(k)
        early = Relu(x)
        unread = Neg(x) }""")
    assert spans(load_model(model).lifetimes()) == {
        "x": (0, 5, 8),
        "unused": (0, 1, 12),
        "early": (2, 5, 8),
        "y": (3, 5, 8),
        "unread": (4, 5, 8),
    }


def test_a_name_read_in_a_nested_subgraph_is_read_by_the_enclosing_node(parse):
    model = parse("""(float[2] x, bool c) => (float[2] y) {
        a = Relu(x)  b = Neg(x)
        y = If(c) <then_branch = t () => (float[2] r) {
                r = If(c) <then_branch = u () => (float[2] p) { p = Neg(a) },
                           else_branch = v () => (float[2] q) { q = Abs(a) }> },
            else_branch = e () => (float[2] s) { s = Identity(b) }> }""")
    found = spans(load_model(model).lifetimes())
    assert found == {"x": (0, 2, 8), "c": (0, 3, 1), "a": (0, 3, 8), "b": (1, 3, 8), "y": (2, 3, 8)}


def test_layout_and_dtype_change_only_floats(residual):
    found = {item.name: item for item in residual.lifetimes(layout="NC4HW4", dtype="float16")}
    assert (found["a"].nbytes, found["a"].padding_bytes) == (200, 50)
    assert (found["a"].shape, found["a"].op) == ((1, 3, 5, 5), "Conv")
    assert found["s"].nbytes == 32


def test_in_place_writes_only_over_what_dies(residual):
    lifetimes = residual.lifetimes(in_place=True)
    assert spans(lifetimes) == {
        "x": (0, 6, 300),
        "b": (0, 5, 300),
        "y": (2, 6, 300),
        "s": (5, 6, 32),
    }
    assert lifetimes[2].op == "Sigmoid+Exp+Add"
    assert spans(residual.lifetimes(in_place=True, keep=["c"]))["c"] == (2, 6, 300)


def test_in_place_spares_inputs_and_broadcast_operands(parse):
    text = "(float[1] x, float[4] z) => (float[4] y) { a = Relu(x)  y = Add(a, z) }"
    model = load_model(parse(text))
    assert model.lifetimes(in_place=True) == model.lifetimes()


def test_fusing_needs_a_single_reader(parse, residual):
    assert set(spans(residual.lifetimes(fuse_activations=True, include_io=False))) == set("bcd")
    text = "(float[4] x) => (float[4] y) { a = Add(x, x)  b = Neg(a)  c = Relu(a)  y = Add(b, c) }"
    model = load_model(parse(text))
    assert model.lifetimes(fuse_activations=True) == model.lifetimes()


@pytest.mark.parametrize(
    ("order", "floats"),
    [("file", 17), ("breadth_first", 17), ("depth_first", 10), (["b", "d"], 10), (["y"], 17)],
)
def test_order_sets_the_peak_of_two_branches(parse, order, floats):
    model = load_model(parse(BRANCHES, eight=np.array([8])))
    assert lower_bound(model.lifetimes(order=order)) == 4 * floats


@pytest.mark.parametrize(
    "options", [{"order": "best"}, {"order": ["nope"]}, {"keep": ["nope"]}, {"layout": "NCQ"}]
)
def test_a_bad_option_is_refused(residual, options):
    with pytest.raises(InvalidValueError):
        residual.lifetimes(**options)


def test_another_input_size_scales_the_activations(residual):
    larger = residual.with_inputs({"x": (2, 3, 10, 5)})
    assert larger.outputs == {"y": (2, 3, 10, 5), "s": (4,)}
    assert spans(larger.lifetimes())["a"] == (0, 2, 1200)
    assert residual.inputs == {"x": (1, 3, 5, 5)}
    with pytest.raises(InvalidValueError, match="Conv node 'a'"):
        residual.with_inputs({"x": (1, 4, 5, 5)})
