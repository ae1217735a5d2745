"""Every convolution kernel, against a sum over windows in float64 and against onnxruntime."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tensorlab as tl
from tensorlab.ops.convolution import conv2d

LAYOUTS = ["NCHW", "NHWC", "NC4HW4"]
# The input's shape, the weight's shape, and the options.
CASES = {
    "3x3": ((2, 9, 5, 7), (19, 9, 3, 3), {"padding": 1}),
    "1x1": ((1, 16, 7, 9), (32, 16, 1, 1), {}),
    "photo": ((1, 3, 13, 19), (6, 3, 5, 5), {"stride": 2, "padding": 2}),
    "large window": ((1, 3, 7, 13), (17, 3, 7, 7), {}),
    "first layer": ((2, 3, 11, 21), (18, 3, 3, 3), {"stride": 2, "padding": 1}),
    "three banks": ((1, 5, 3, 4), (37, 5, 2, 2), {}),
    "one channel": ((2, 1, 6, 9), (1, 1, 2, 3), {}),
    "uneven": ((1, 5, 9, 8), (3, 5, 2, 3), {"stride": (2, 3), "padding": (0, 2, 1, 3)}),
    "dilated": ((1, 6, 8, 11), (5, 6, 3, 2), {"dilation": (2, 3), "padding": (1, 2)}),
    "longest stride": ((1, 3, 4, 4), (2, 3, 3, 3), {"stride": 2**28}),
    "all padding": ((1, 2, 1, 1), (3, 2, 2, 2), {"padding": 3}),
    "groups of blocks": ((2, 8, 4, 5), (56, 4, 3, 3), {"groups": 2, "padding": 1}),
    "groups across blocks": ((2, 9, 4, 5), (15, 3, 3, 3), {"groups": 3, "padding": 1}),
    "depthwise": ((2, 21, 6, 5), (21, 1, 3, 3), {"groups": 21, "padding": 1, "stride": (1, 2)}),
    "depthwise 3x3": ((2, 6, 7, 13), (6, 1, 3, 3), {"groups": 6, "padding": 1}),
    "depthwise 5x5": (
        (1, 9, 9, 22),
        (9, 1, 5, 5),
        {"groups": 9, "padding": (0, 7, 2, 1), "stride": 2},
    ),
    "narrow 1x1": ((2, 7, 5, 7), (6, 7, 1, 1), {}),
    "ragged 1x1": ((2, 5, 3, 7), (21, 5, 1, 1), {}),
    "depthwise doubled": ((1, 5, 6, 5), (10, 1, 3, 3), {"groups": 5}),
}


def normal(*shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def by_windows(x, weight, *, stride=1, padding=0, dilation=1, groups=1):
    (sh, sw), (dh, dw) = np.resize(stride, 2), np.resize(dilation, 2)
    top, left, bottom, right = np.resize(padding, 4)
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (top, bottom), (left, right)])
    reach = (np.array(weight.shape[2:]) - 1) * (dh, dw) + 1
    windows = sliding_window_view(x, reach, (2, 3))[:, :, ::sh, ::sw, ::dh, ::dw]
    pairs = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], 1)


def with_nan_padding(values, layout, device):
    """A tensor whose buffer was filled by someone who left NaN in the padding."""
    layout = tl.Layout(layout)
    flat = np.where(layout.pack(np.ones_like(values)), layout.pack(values), np.float32("nan"))
    tensor = tl.Tensor.empty(values.shape, layout=layout)
    tensor.attach(tl.Tensor(flat, device=device).release_buffer())
    return tensor


def check_case(device, case, layout, *, tuned=True, out_layout=None):
    x_shape, weight_shape, options = CASES[case]
    x, weight, bias = normal(x_shape, weight_shape, weight_shape[0])
    plain = by_windows(x, weight, **options)
    (residual,) = normal(plain.shape)
    fused = np.clip(plain + bias[:, None, None] + residual, 0.5, 3)
    extras = {
        "bias": tl.Tensor(bias),
        "residual": with_nan_padding(residual, layout, device),
        "clamp": (0.5, 3),
    }
    operands = with_nan_padding(x, layout, device), tl.Tensor(weight)
    for expected, more in ((plain, {}), (fused, extras)):
        out = with_nan_padding(np.full_like(residual, np.nan), out_layout or layout, device)
        assert conv2d(*operands, **options, **more, tuned=tuned, out=out) is out
        np.testing.assert_allclose(out.storage(), out.layout.pack(expected), atol=1e-4)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("layout", [*LAYOUTS, "C4NHW4", "NC8HW8"])
def test_any_layout_on_any_device(device, layout, case):
    check_case(device, case, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_plain_opencl_kernels(opencl, layout):
    for case in CASES:
        check_case(opencl, case, layout, tuned=False)


def test_the_launch_shape_of_the_other_kind_of_opencl_device(opencl, monkeypatch):
    monkeypatch.setattr(opencl, "is_cpu", not opencl.is_cpu)
    for case in CASES:
        check_case(opencl, case, "NC4HW4")


# Slow for rusticl, which has one lane and never takes these tiles. PoCL and Oclgrind run them.
@pytest.mark.parametrize("lanes", [8, pytest.param(16, marks=pytest.mark.slow)])
def test_the_opencl_tiles_for_each_width_of_vectors(opencl, monkeypatch, lanes):
    monkeypatch.setattr(opencl, "vector_lanes", lanes)
    monkeypatch.setattr(opencl, "is_cpu", True)
    narrow = ["1x1", "narrow 1x1", "ragged 1x1", "photo", "first layer"]
    for case in [*narrow, "3x3", "three banks", "groups of blocks", "large window"]:
        check_case(opencl, case, "NC4HW4")


@pytest.mark.parametrize("case", ["narrow 1x1", "ragged 1x1", "depthwise 3x3"])
def test_a_residual_is_added_once_where_it_is_also_the_result(device, case):
    x_shape, weight_shape, options = CASES[case]
    x, weight = normal(x_shape, weight_shape)
    plain = by_windows(x, weight, **options)
    y = tl.Tensor(np.ones(plain.shape, "float32"), layout="NC4HW4", device=device)
    conv2d(tl.Tensor(x, layout="NC4HW4"), tl.Tensor(weight), **options, residual=y, out=y)
    np.testing.assert_allclose(y.numpy(), plain + 1, atol=1e-4)


@pytest.mark.parametrize("layouts", [("NCHW", "NC4HW4"), ("NC4HW4", "CHWN"), ("CHWN", "NHWC")])
def test_out_may_be_in_another_layout(device, layouts):
    check_case(device, "3x3", layouts[0], out_layout=layouts[1])


@pytest.mark.parametrize("case", ["uneven", "dilated", "groups across blocks"])
def test_options_mean_what_they_do_in_onnx(device, case):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    x_shape, weight_shape, options = CASES[case]
    x, weight = normal(x_shape, weight_shape)
    strides, dilations = (np.resize(options.get(name, 1), 2) for name in ("stride", "dilation"))
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17]>
        conv (float[N, C, H, W] x, float[O, I, KH, KW] w) => (float[N, O, OH, OW] y) {{
            y = Conv<strides = {strides.tolist()}, dilations = {dilations.tolist()},
                     pads = {np.resize(options["padding"], 4).tolist()},
                     group = {options.get("groups", 1)}>(x, w)
        }}""")
    (expected,) = runtime.InferenceSession(model.SerializeToString()).run(
        None, {"x": x, "w": weight}
    )
    found = conv2d(tl.Tensor(x, layout="NC4HW4", device=device), tl.Tensor(weight), **options)
    assert found.layout == tl.NC4HW4
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-4)


def test_axes_are_found_by_name(device):
    x, weight = normal((1, 3, 6, 7), (5, 3, 3, 2))
    photo = tl.Tensor(x[0].transpose(1, 2, 0), axes="HWC", device=device)
    filters = tl.Tensor(weight.transpose(2, 3, 1, 0), axes="HWCN", layout="NC4HW4")
    found = conv2d(photo, filters)
    assert (found.shape, found.shape.axes) == ((4, 6, 5), "HWC")
    np.testing.assert_allclose(found.numpy(axes="NCHW"), by_windows(x, weight), atol=1e-4)


def test_without_a_device_everything_stays_on_the_host():
    x, weight = normal((1, 3, 6, 7), (5, 3, 3, 2))
    operands = [tl.Tensor(x, layout="NC4HW4"), tl.Tensor(weight)]
    found = conv2d(*operands)
    assert {tensor.state for tensor in (*operands, found)} == {tl.State.HOST}
    np.testing.assert_allclose(found.numpy(), by_windows(x, weight), atol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_out_may_be_an_operand(device, layout):
    x, weight, residual = normal((1, 20, 4, 5), (20, 20, 3, 3), (1, 20, 4, 5))
    expected = by_windows(x, weight, padding=1) + residual
    for overwritten in (0, 1):
        tensors = [tl.Tensor(each, layout=layout, device=device) for each in (x, residual)]
        out = tensors[overwritten]
        conv2d(tensors[0], tl.Tensor(weight), padding=1, residual=tensors[1], out=out)
        np.testing.assert_allclose(out.numpy(), expected, atol=1e-4)


def test_nan_survives_a_clamp_and_stays_in_its_group(device):
    x = np.ones((1, 8, 1, 1), np.float32)
    x[0, 0] = np.nan
    x = tl.Tensor(x, layout="NC4HW4", device=device)
    found = conv2d(x, tl.Tensor(np.ones((8, 4, 1, 1), np.float32)), groups=2, clamp=(0, None))
    np.testing.assert_array_equal(found.storage(), [np.nan] * 4 + [4] * 4)


def test_weights_are_repacked_once_for_each_change(opencl, monkeypatch):
    x, weight = normal((1, 4, 3, 3), (5, 4, 1, 1))
    tensors = tl.Tensor(x, layout="NC4HW4", device=opencl), tl.Tensor(weight, device=opencl)
    conversions, convert = [], opencl.copy
    monkeypatch.setattr(opencl, "copy", lambda *pair: conversions.append(convert(*pair)))

    def check(repacks):
        conversions.clear()
        np.testing.assert_allclose(conv2d(*tensors).numpy(), by_windows(x, weight), atol=1e-4)
        assert len(conversions) == repacks

    check(repacks=1)
    check(repacks=0)
    tensors[1][0, 0, 0, 0] = weight[0, 0, 0, 0] = 7
    check(repacks=1)
    weight *= 2
    tensors[1].alias().copy_from(tl.Tensor(weight, device=opencl))
    check(repacks=1)


def test_wrapped_weights_are_repacked_for_every_call(opencl):
    cl = pytest.importorskip("pyopencl")
    x, weight = normal((1, 4, 3, 3), (5, 4, 1, 1))
    memory = cl.Buffer(opencl.context, cl.mem_flags.READ_WRITE, weight.nbytes)
    wrapped = tl.Tensor.wrap(memory, shape=weight.shape)
    for values in (weight, 2 * weight):
        cl.enqueue_copy(opencl.queue, memory, values)
        found = conv2d(tl.Tensor(x, layout="NC4HW4"), wrapped)
        np.testing.assert_allclose(found.numpy(), by_windows(x, values), atol=1e-4)


def test_a_reshaped_weight_is_not_mistaken_for_the_original(opencl):
    x, weight = normal((1, 4, 5, 5), (4, 4, 3, 3))
    tensors = tl.Tensor(x, device=opencl), tl.Tensor(weight, device=opencl)
    conv2d(*tensors)
    found = conv2d(tensors[0], tensors[1].reshape((4, 4, 1, 9)), padding=(0, 4))
    expected = by_windows(x, weight.reshape(4, 4, 1, 9), padding=(0, 4))
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("x_shape", "weight_shape", "expected"),
    [((0, 3, 4, 4), (2, 3, 3, 3), (0, 2, 2, 2)), ((1, 0, 4, 4), (2, 0, 3, 3), (1, 2, 2, 2))],
)
def test_empty_operands(device, x_shape, weight_shape, expected):
    x, weight = normal(x_shape, weight_shape)
    found = conv2d(tl.Tensor(x, layout="NC4HW4", device=device), tl.Tensor(weight))
    np.testing.assert_array_equal(found.numpy(), np.zeros(expected, np.float32), strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 2}, "4 channels"),
        ({"groups": 0}, "groups"),
        ({"stride": 0}, "stride"),
        ({"stride": (1, 1, 1)}, "stride"),
        ({"padding": -1}, "padding"),
        ({"padding": "same"}, "padding"),
        ({"dilation": 3}, "does not fit"),
        ({"stride": 2**28 + 1}, "limit"),
        ({"clamp": 6}, "clamp"),
        ({"clamp": (6, 0)}, "clamp"),
        ({"bias": (5,)}, "bias"),
        ({"residual": (1, 6, 5, 5)}, "residual"),
        ({"out": (1, 6, 5, 5)}, "out"),
    ],
)
def test_mistakes_are_named_and_change_nothing(device, options, message):
    x, weight = map(tl.Tensor, normal((1, 4, 5, 5), (6, 4, 3, 3)))
    x.upload(device)
    for name in options.keys() & {"bias", "residual", "out"}:
        options = {name: tl.Tensor(*normal(options[name]))}
    with tl.Trace() as trace, pytest.raises(tl.TensorLabError, match=message):
        conv2d(x, weight, **options)
    assert not trace.events


@pytest.mark.parametrize("shape", [(1, 3, 0, 5), (1, 3, 5, 0)])
def test_a_picture_that_is_all_padding_gives_the_bias(device, shape):
    x = tl.Tensor(np.ones(shape, "float32"), layout="NC4HW4", device=device)
    weight, bias = (tl.Tensor(np.full(size, 2, "float32")) for size in [(4, 3, 3, 3), 4])
    assert np.unique(conv2d(x, weight, bias, padding=2).numpy()).tolist() == [2]
