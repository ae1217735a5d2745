"""A model's whole memory, and the largest size that fits."""

import json

import numpy as np
import onnx
import pytest

import tensorlab as tl
from tensorlab.errors import InvalidValueError
from tensorlab.models.largest import largest
from tensorlab.models.model import load_model

W = np.ones((100, 100), np.float32)
NETWORK = "a = MatMul(x, w)  b = Relu(a)  c = Add(a, b)  r = Neg(c)"
STEP = """(float[1, past, 8] {old}, float[1, 1, 8] x) => (float[] {new}, float[] y) {{
    {new} = Concat<axis = 1>({old}, x)  e = Exp({new})  y = ReduceSum(e) }}"""


def parts(report):
    return report.weight_bytes, report.state_bytes, report.io_bytes, report.arena_bytes


@pytest.mark.parametrize("number", [0, 1])
def test_decoders_have_the_figures_of_a_real_run(data_dir, number):
    wanted = json.loads((data_dir / "decoders/expected.json").read_text())[number]
    report = load_model(data_dir / "decoders" / wanted["file"], dims=wanted["dims"]).memory()
    assert parts(report)[:3] == (wanted["weight_bytes"], wanted["state_bytes"], wanted["io_bytes"])
    assert report.plan.lower_bound == wanted["arena_lower_bound"]
    assert report.arena_bytes <= 1.01 * wanted["arena_lower_bound"]
    assert report.total_bytes == sum(parts(report))
    assert f"grows by {[384, 46080][number]:,} bytes" in str(report)
    assert "guess" not in str(report)


@pytest.mark.parametrize(("old", "new"), [("past_0", "present_0"), ("p", "q")])
def test_a_cache_is_held_twice_whatever_its_name(parse, old, new):
    model = load_model(parse(STEP.format(old=old, new=new)), dims={"past": 9})
    assert parts(model.memory()) == (0, 9 * 32 + 10 * 32, 32 + 4, 320)
    assert parts(model.memory(dtype="float16")) == (0, 304, 18, 160)
    assert model.memory(include_io=False).io_bytes == 0
    assert model.memory().bytes_per_token == 32


@pytest.mark.parametrize(
    ("old", "new", "is_state"),
    [
        ("state", "stateN", True),
        ("h0", "hn", True),
        ("c", "cn", True),
        ("in_cache3", "out_cache3", True),
        ("state_in", "new_state", True),
        ("past_key_values.0.key", "present.0.key", True),
        ("input", "output", False),
        ("input_image", "output_image", False),
    ],
)
def test_a_state_of_one_size_is_known_by_its_names(parse, old, new, is_state):
    source = parse(f'(float[5] "{old}") => (float[5] "{new}") {{ "{new}" = Relu("{old}") }}')
    assert parts(load_model(source).memory()) == ((0, 40, 0, 0) if is_state else (0, 0, 40, 0))


def test_weights_count_as_stored_and_once(parse):
    source = parse(
        "(float[1, 100] x) => (float[] y) { a = MatMul(x, w)  y = MatMul(a, w) }", w=W, n=W[0]
    )
    source.graph.initializer.append(
        onnx.helper.make_tensor("q", onnx.TensorProto.INT4, [9], [1] * 9)
    )
    constant = onnx.helper.make_node("Constant", [], ["k"], value=onnx.numpy_helper.from_array(W))
    source.graph.node.append(constant)
    assert load_model(source).memory(dtype="float16").weight_bytes == 40000 + 400 + 5 + 40000


def test_quantised_weights_are_not_taken_for_the_floats_that_they_give(parse):
    text = "(float[1, 400] x) => (float[] y) { w = DequantizeLinear(q, s)  y = MatMul(x, w) }"
    report = load_model(parse(text, q=np.ones((400, 400), np.int8), s=np.ones((), "f"))).memory()
    assert report.weight_bytes == 160_004
    assert "mostly int8" in report.advice[0]
    assert "may also keep 640,000 bytes" in report.omissions[0]


@pytest.mark.parametrize("options", [{}, {"in_place": True}, {"dtype": "float16"}])
@pytest.mark.parametrize(
    "wrapper",
    [
        "y = If(on) <then_branch = t () => (float[] r) { %s }, "
        "else_branch = e () => (float[] s) { s = Neg(x) }> }",
        "y = If(on) <else_branch = t () => (float[] r) { %s }, "
        "then_branch = e () => (float[] s) { s = Neg(x) }> }",
        'y = local.Net(x, w) } <domain: "local", opset_import: ["": 21]> Net (x, w) => (r) { %s }',
    ],
)
def test_a_network_inside_a_node_counts_as_it_would_outside(parse, wrapper, options):
    head = "(float[N, 100] x, bool on) => (float[] %s) { "
    plain = load_model(parse(head % "r" + NETWORK + "}", w=W), dims={"N": 10**6})
    wrapped = load_model(parse(head % "y" + wrapper % NETWORK, w=W), dims={"N": 10**6})
    assert parts(wrapped.memory(**options)) == parts(plain.memory(**options))
    assert plain.memory().arena_bytes == 3 * 400 * 10**6
    assert [each.name for each in wrapped.lifetimes()] == ["x", "on", "y"]
    assert "guess" not in str(wrapped.memory())


@pytest.mark.parametrize(("shape", "axis"), [("7, 50", 0), ("50, 7", 1), ("50, 7", -1)])
def test_the_body_of_a_scan_counts_at_the_size_of_one_slice(parse, shape, axis):
    source = parse(f"""(float[50] s, float[{shape}] x) => (float[] last, float[] each) {{
        last, each = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [{axis}],
            body = b (float[50] sum, float[50] row) => (float[50] more, float[] top)
            {{ big = Concat<axis = 0>(row, row, row, row)  top = ReduceMax(big)
               more = Add(sum, top) }}> }}""")
    model = load_model(source)
    assert list(model.outputs.values()) == [(50,), (7, 1)]
    # While `big` is made, the body holds it, the state and one row. Its results are the node's.
    assert parts(model.memory()) == (0, 0, 200 + 1400 + 200 + 28, 800 + 200 + 200)
    assert model.memory().guesses == []


def test_the_body_of_a_loop_counts(parse):
    source = parse("""(float[50] x, int64 n) => (float[50] y) {
        y = Loop(n, , x) <body = b (int64 i, bool c, float[50] v) => (bool d, float[50] u)
            { d = Identity(c)  big = Concat<axis = 0>(v, v, v, v)  top = ReduceMax(big)
              u = Add(v, top) }> }""")
    report = load_model(source).memory()
    assert 200 + 800 + 4 <= report.arena_bytes <= 200 + 800 + 16
    assert "first turn" in str(report)


def test_largest_is_the_last_size_that_fits(parse):
    model = load_model(parse(STEP.format(old="p", new="q")), dims={"past": 9})
    assert model.largest("past", budget=10**12) == (10**12 - 100) // 96
    assert model.largest("past", budget=100 + 96 * 3) == 3
    assert model.largest("past", budget=100 + 96 * 3, dtype="float16") == 7
    with pytest.raises(tl.OutOfMemoryError, match="No value of 'past' fits"):
        model.largest("past", budget=10)
    with pytest.raises(ValueError, match="It has 'past'"):
        model.largest("context", budget=10)


def test_an_extent_that_cannot_grow_alone_says_so(parse):
    text = """(float[P] old, float[1] x, float[T] mask) => (float[] y) {
        all = Concat<axis = 0>(old, x)  y = Mul(all, mask) }"""
    model = load_model(parse(text), dims={"P": 7, "T": 8})
    with pytest.warns(UserWarning, match="The budget is not the limit"):
        assert model.largest("P", budget=1600) == 7
    assert model.largest(["P", "T"], budget=1600) == 99


def test_the_biggest_picture_is_one_that_the_graph_takes(parse):
    text = """(float[1, 1, H, W] x) => (float[] y) {
        a = SpaceToDepth<blocksize = 8>(x)  b = DepthToSpace<blocksize = 8>(a)  y = Add(x, b) }"""
    model = load_model(parse(text), dims={"H": 16, "W": 16})
    assert model.largest(["H", "W"], budget=16 * 100 * 100) == 96


@pytest.mark.parametrize("start", [64, 480])
@pytest.mark.parametrize("step", [1, 32])
@pytest.mark.parametrize("budget", [10, 64**2, 200**2 - 1, 10**9])
def test_the_search_finds_what_trying_every_size_would(start, step, budget):
    sizes, tried = range(64, 513, step), []

    def total_at(size):
        if size not in sizes:
            raise InvalidValueError
        tried.append(size)
        return size * size

    fitting = [size for size in sizes if size * size <= budget]
    assert largest(total_at, start, budget) == max(fitting, default=None)
    assert len(tried) < 20
