"""Whatever onnxruntime runs, a model loads and runs with the same answer."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import tensorlab as tl
from tensorlab.models.model import load_model

GRAPHS = {
    "loop": """(float[3] x, int64 n) => (float[3] y, float[K, 3] all) {
        a = Relu(x)
        y, all = Loop(n, , x) <body = b (int64 i, bool c, float[3] v)
            => (bool d, float[3] u, float[3] s)
            { d = Identity(c)  u = Add(v, a)  s = Neg(u) }> }""",
    "scan": """(float[2] x, float[5, 2] rows) => (float[2] y) {
        y = Scan(x, rows) <num_scan_inputs = 1, body = b (float[2] s, float[2] r) => (float[2] t)
            { t = Add(s, r) }> }""",
    "function": """(float[3] x) => (float[3] y) { a = local.Twice(x)  y = local.Relu(a) }
        <domain: "local", opset_import: ["": 21]> Twice (p) => (q) { q = Add(p, p) }
        <domain: "local", opset_import: ["": 21]> Relu (p) => (q) { q = Neg(p) }""",
    "sequence": """(float[3] x) => (float[3] y, seq(float[3]) full) {
        none = SequenceEmpty()  a = Relu(x)  full = SequenceInsert(none, a)
        y = ConcatFromSequence<axis = 0>(full) }""",
    "map": """(float[1, 2] x) => (seq(map(int64, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 5]>(x) }""",
    "map input": """(map(string, float) x) => (float[1, 2] y) {
        y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x) }""",
    "optional": """(float[3] x) => (float[3] y, bool has) {
        o = Optional(x)  has = OptionalHasElement(o)  y = OptionalGetElement(o) }""",
    "strings": """(float[3] x, string[3] s) => (string[3] y) {
        t = Cast<to = 8>(x)  y = StringConcat(s, t) }""",
    "bfloat16, float8 and int4": """(float[5] x) => (float[5] y) {
        k = Constant<value = float {7}>()  m = Mul(x, k)
        a = Cast<to = 16>(m)  b = Cast<to = 17>(a)  c = Cast<to = 1>(b)
        one = Constant<value = float {1}>()
        d = QuantizeLinear<output_dtype = 22>(c, one)  y = DequantizeLinear(d, one) }""",
    "quantised": """(float[1, 3, 2, 2] x) => (float[1, 3, 2, 2] y) {
        q, scale, zero = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, scale, zero) }""",
    "vendor": "(float[1, 3, 2, 2] x) => (float[1, 3, 2, 2] y) { y = com.microsoft.Gelu(x) }",
    "empty": "(float[1, 0, 2, 2] x) => (float[1, 0, 2, 2] y) { a = Relu(x)  y = Add(a, x) }",
    "scalar": "(float x) => (float y) { a = Sigmoid(x)  y = Mul(a, a) }",
    "nine axes": """(float[2] x) => (float[2] y) {
        k = Constant<value = int64[8] {0, 1, 2, 3, 4, 5, 6, 7}>()
        a = Unsqueeze(x, k)  b = Relu(a)  y = Squeeze(b) }""",
    "input and constant as outputs": """(float[2] x) => (float[2] x, float[2] k) {
        k = Constant<value = float[2] {1, 2}>() }""",
    "several results": """(float[4] x) => (float[2] y) {
        a, b = Split<num_outputs = 2>(x)  c = Add(a, b)  d, e = Split<num_outputs = 2>(c)
        y = Concat<axis = 0>(e, d) }""",
}


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("kind", GRAPHS)
def test_it_gives_onnxruntimes_answer(kind, optimize, device, parse, reference):
    source = parse(GRAPHS[kind])
    model = load_model(source, optimize=optimize)
    wanted = reference(source, model.samples)
    planned = tl.plan_memory(model.lifetimes(layout="NC4HW4"), alignment=device.alignment)
    for pool in ("planned", tl.ScopedAllocator(device), tl.PlannedAllocator(planned, device)):
        outputs = model.run(
            model.samples, device=device, layout="NC4HW4", allocator=pool, check=True
        )
        assert list(outputs) == list(wanted)
        for name, value in wanted.items():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f":
                np.testing.assert_allclose(outputs[name].numpy(), value, rtol=1e-5, strict=True)
            elif isinstance(value, np.ndarray):
                assert outputs[name].numpy().tolist() == value.tolist()
            else:
                np.testing.assert_equal(outputs[name], value)


def test_what_is_no_tensor_counts_nothing(parse):
    sizes = {item.name: item.nbytes for item in load_model(parse(GRAPHS["sequence"])).lifetimes()}
    assert sizes == {"x": 12, "a": 12, "full": 0, "y": 12}


def test_bfloat16_goes_in_and_comes_out(parse, device):
    model = load_model(parse("(bfloat16[2, 3] x) => (bfloat16[3, 2] y) { y = Transpose(x) }"))
    found = model.run(model.samples, device=device)["y"].numpy()
    assert found.dtype == ml_dtypes.bfloat16
    assert found.tolist() == model.samples["x"].T.tolist()


def test_an_optional_input_may_be_left_out(parse):
    model = load_model(parse("(optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }"))
    assert not model.run({}, device="cpu")["y"].numpy()
    assert model.run({"x": np.ones(2, np.float32)}, device="cpu")["y"].numpy()


def test_random_numbers_are_not_constants(parse):
    model = load_model(parse("() => (float[9] y) { y = RandomUniform<shape = [9]>() }"))
    first, second = (model.run({}, device="cpu")["y"].numpy() for _ in range(2))
    assert not np.array_equal(first, second)


def test_external_weights_inside_a_branch(parse, tmp_path):
    source = parse("""(bool c) => (float[] y) {
        y = If(c) <then_branch = t () => (float[300] p) { p = Neg(w) },
                   else_branch = e () => (float q) { q = Cast<to = 1>(c) }> }""")
    weight = np.arange(300, dtype=np.float32)
    source.graph.node[0].attribute[0].g.initializer.append(
        onnx.numpy_helper.from_array(weight, "w")
    )
    onnx.save(source, tmp_path / "net.onnx", save_as_external_data=True, location="net.data")
    outputs = load_model(tmp_path / "net.onnx").run({"c": True}, device="cpu")
    np.testing.assert_array_equal(outputs["y"].numpy(), -weight)
