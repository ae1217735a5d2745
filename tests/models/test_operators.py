"""Each row of the table of kernels, against the onnx package's cases and onnxruntime."""

import importlib
import itertools
import re
import warnings

import numpy as np
import pytest
from onnx import helper
from onnx.backend.test.case import node as node_cases

import tensorlab as tl
from tensorlab.models.model import load_model
from tensorlab.models.onnx.kernels import KERNELS

# The float32 cases that are left to the host, by part of their name. All others must get a kernel.
UNCLAIMED = (
    r"(conv|_maxpool|_averagepool)_[13]d|gemm_(linear|high_rank)"  # other ranks
    r"|argmax|training|mask"  # further results
    r"|allowzero|to_empty|slice_start_out_of_bounds"  # empty tensors
    r"|resize_.*(antialias|cubic|tf_crop)"
    r"|reduce_mean"  # its cases are of rank 3
)
CORNERS = 'coordinate_transformation_mode = "align_corners"'
NEWEST_OPSET = 25  # Loading needs onnxruntime, which trails the onnx package.


def official_cases(op):
    # collect_testcases would build the cases of every operator, which takes many seconds.
    module = {"BatchNormalization": "batch_normalization"}.get(op, op.lower())
    with warnings.catch_warnings(action="ignore"):
        importlib.import_module(f"{node_cases.__name__}.{module}")
    for case in node_cases._NodeTestCases:
        inputs, outputs = case.data_sets[0]
        is_float = getattr(outputs[0], "dtype", None) == np.float32
        if [node.op_type for node in case.model.graph.node] == [op] and is_float:
            opset = case.model.opset_import[0]
            opset.version = min(opset.version, NEWEST_OPSET)
            names = [entry.name for entry in case.model.graph.input]
            yield case, dict(zip(names, inputs, strict=True)), outputs[0]


@pytest.mark.parametrize("op", KERNELS)
def test_official_cases(op, device):
    claimed = 0
    for case, feeds, wanted in official_cases(op):
        if re.search(UNCLAIMED, case.name):
            continue
        model = load_model(case.model, inputs=feeds)
        for layout in ("NC4HW4", "NHWC", None):
            with tl.Trace() as trace:
                (found,) = model.run(feeds, device=device, layout=layout, check=True).values()
            assert [e.action for e in trace.events if e.kind == "fallback"] == [], case.name
            np.testing.assert_allclose(
                found.numpy(), wanted, rtol=case.rtol, atol=1e-6, strict=True, err_msg=case.name
            )
        claimed += 1
    assert claimed or op == "ReduceMean"


def run_and_compare(source, device, reference, **options):
    model = load_model(source, **options)
    feeds = {name: sample * 8 - 4 for name, sample in model.samples.items()}
    model.run(feeds, device=device, layout="NC4HW4", check=True)
    with tl.Trace() as trace:
        outputs = model.run(feeds, device=device, layout="NC4HW4", check=True)
    for name, wanted in reference(source, feeds).items():
        np.testing.assert_allclose(outputs[name].numpy(), wanted, rtol=1e-4, atol=1e-4, strict=True)
    return trace


def weights(**shapes):
    """Random values of each shape. A list is the values themselves."""
    random = np.random.default_rng(1)
    return {
        name: np.float32(shape) if type(shape) is list else random.random(shape, np.float32) - 0.3
        for name, shape in shapes.items()
    }


@pytest.mark.parametrize(
    ("opset", "body", "shapes"),
    [
        (9, "Conv<dilations = [2, 1], pads = [1, 0, 2, 3]>(x, w, b)", {"w": (5, 6, 3, 2), "b": 5}),
        (9, "Conv<group = 2, strides = [2, 3]>(x, w)", {"w": (6, 3, 3, 3)}),
        (9, 'Conv<group = 6, auto_pad = "SAME_UPPER">(x, w)', {"w": (12, 1, 2, 4)}),
        (9, 'Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, w)', {"w": (3, 6, 4, 2)}),
        (9, 'MaxPool<auto_pad = "VALID", kernel_shape = [2, 3]>(x)', {}),
        (12, "MaxPool<ceil_mode = 1, kernel_shape = [2, 2], strides = [2, 2]>(x)", {}),
        (9, "AveragePool<kernel_shape = [3, 3], pads = [0, 1, 2, 1]>(x)", {}),
        (13, "ReduceMean<axes = [-1, 2]>(x)", {}),
        (13, "ReduceMean<axes = [2, 3], keepdims = 0>(x)", {}),
        (13, 'Resize<mode = "linear">(x, "", w)', {"w": [1, 1, 2.5, 0.6]}),
        (10, 'Resize<mode = "linear">(x, w)', {"w": [1, 1, 3, 300]}),
        (13, f'Resize<mode = "linear", {CORNERS}>(x, "", w)', {"w": [1, 1, 1, 2]}),
        (14, "HardSwish(x)", {}),
        (9, "HardSigmoid<alpha = 0.3>(x)", {}),
        (9, "LeakyRelu(x)", {}),
        (9, "PRelu(x, slope)", {"slope": (6, 1, 1)}),
        (9, "Softmax(x)", {}),
        (11, "Softmax<axis = -2>(x)", {}),
        (13, "Softmax<axis = 1>(x)", {}),
        (9, "Clip<min = -1.0>(x)", {}),
        (9, "Pad<pads = [0, 1, 2, 0, 1, 2, 0, 3], value = 2.5>(x)", {}),
        (9, "Unsqueeze<axes = [0, 3]>(x)", {}),
        (9, "Transpose<perm = [0, 2, 3, 1]>(x)", {}),
        (9, "Concat<axis = 1>(x, w, x)", {"w": (2, 1, 5, 7)}),
        (9, "Mul(w, x)", {"w": (6, 1, 1)}),
        (9, "Sum(w, b, x)", {"w": (6, 1, 1), "b": 7}),
        (9, "MatMul(x, w)", {"w": (7, 3)}),
    ],
)
def test_older_opsets_and_awkward_shapes(opset, body, shapes, device, parse, reference):
    text = f"(float[2, 6, 5, 7] x) => (float[] y) {{ y = {body} }}"
    trace = run_and_compare(parse(text, opset=opset, **weights(**shapes)), device, reference)
    assert trace.count("fallback") == 0


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        ("(double[3] x) => (double[] y)", "y = Relu(x)", "float64"),
        ("(float[1, 2, 5] x) => (float[] y)", "y = MaxPool<kernel_shape = [2]>(x)", "not 2-D"),
        ("(float[3] x) => (float[] y)", "m = Sigmoid(x)  y = Dropout(m)  z = Erf(y)", "Erf"),
        (
            "(float[1, 2, 4, 4] x) => (float[] y)",
            "y, at = MaxPool<kernel_shape = [2, 2]>(x)",
            "further results",
        ),
    ],
)
def test_the_rest_falls_back_with_a_reason(signature, body, reason, device, parse, reference):
    trace = run_and_compare(parse(f"{signature} {{ {body} }}"), device, reference)
    (fallback,) = [event for event in trace.events if event.kind == "fallback"]
    assert reason in fallback.action


@pytest.mark.parametrize(
    ("body", "kernels"),
    [
        ("a = Conv(x, w)  b = Add(x, a)  y = Relu(b)", ["y"]),
        ("a = Conv(x, w)  b = Conv(x, v)  c = Sum(a, b)  y = Clip(c, , top)", ["b", "y"]),
        ("a = Conv(x, w)  b = Relu(a)  y = Add(b, x)", ["b", "y"]),
        ("a = Conv(x, w)  b = Relu(a)  y = Add(b, a)", ["a", "b", "y"]),
        ("a = Conv(x, w)  low = Add(top, top)  y = Clip(a, low, top)", ["a", "y"]),
        ("a = Conv(x, w)  y = Add(a, a)", ["a", "y"]),
        ("a = Conv(x, w)  g = GlobalAveragePool(x)  y = Add(a, g)", ["a", "g", "y"]),
    ],
)
def test_optimising_fuses_only_what_it_may(body, kernels, device, parse, reference):
    constants = weights(w=(5, 5, 1, 1), v=(5, 5, 1, 1)) | {"top": np.array(1.5, np.float32)}
    source = parse(f"(float[2, 5, 3, 7] x) => (float[] y) {{ {body} }}", **constants)
    trace = run_and_compare(source, device, reference, optimize=True)
    assert sorted(item.name for item in trace.lifetimes()) == sorted(["x", *kernels])


ODD_VALUES = np.float32([-np.inf, -3, -0.0, 0.5, 7, np.inf, np.nan])
BOUNDS = [None, np.nan, -np.inf, -1, 2, np.inf]


def assert_same_on_the_device(source, x, device, reference, **options):
    model = load_model(source, inputs={"x": x}, **options)
    with tl.Trace() as trace:
        found = model.run({"x": x}, device=device, layout="NC4HW4", progress=False)["y"].numpy()
    wanted = reference(source, {"x": x})["y"]
    np.testing.assert_allclose(found, wanted, rtol=1e-6, strict=True, err_msg=str(source.graph))
    assert trace.count("fallback") == 0


@pytest.mark.parametrize(("opset", "fused"), [(6, False), (11, False), (13, False), (13, True)])
def test_clip_with_any_bounds(opset, fused, device, parse, reference):
    x = np.tile(ODD_VALUES, (1, 1, 5, 1))
    for low, high in itertools.product(BOUNDS, repeat=2):
        given = {name: each for name, each in {"min": low, "max": high}.items() if each is not None}
        source = parse(
            "(float[1, 1, 5, 7] x) => (float[] y) { a = Conv(x, w)  y = Clip(a) }",
            opset=opset,
            w=np.ones((1, 1, 1, 1), np.float32),
            **{name: np.array(each, np.float32) for name, each in given.items() if opset > 6},
        )
        clip = source.graph.node[1]
        if opset > 6:
            clip.input.extend(name if name in given else "" for name in ("min", "max"))
        else:
            clip.attribute.extend(helper.make_attribute(k, float(v)) for k, v in given.items())
        if opset == 6 and not given.get("min", -3.4e38) <= given.get("max", 3.4e38):
            with pytest.raises(tl.TensorLabError, match="Clip node"):  # as onnxruntime refuses it
                load_model(source)
        else:
            assert_same_on_the_device(source, x, device, reference, optimize=fused)


@pytest.mark.parametrize("opset", [7, 11, 21])
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_with_any_widths(opset, mode, device, parse, reference):
    x = np.arange(1, 121, dtype=np.float32).reshape(2, 3, 4, 5)
    for before, after in [(-6, 3), (4, -7), (-5, 2), (-3, 1), (2, -1), (-2, -2), (7, 0)]:
        pads = [0, 1, 0, before, 0, -1, 1, after]
        body = f'Pad<mode = "{mode}"' + (f", pads = {pads}>(x)" if opset == 7 else ">(x, p)")
        text = f"(float[2, 3, 4, 5] x) => (float[] y) {{ y = {body} }}"
        source = parse(text, opset=opset, p=np.array(pads))
        kept = 5 + min(before, 0) + min(after, 0)
        if mode != "constant" and kept < (max(before, after) + 1 if mode == "reflect" else 1):
            with pytest.raises(tl.TensorLabError, match="Pad node"):
                load_model(source)
        else:
            assert_same_on_the_device(source, x, device, reference)
