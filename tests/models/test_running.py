"""A run gives onnxruntime's answer, with the memory and the transfers that it promises."""

import threading

import numpy as np
import onnx
import pytest

import tensorlab as tl
from tensorlab.models.model import load_model

POOLS = ["FreshAllocator", "ShapeAllocator", "SizeAllocator", "ArenaAllocator", "ScopedAllocator"]
MIXED = """(float[N, 3, H, W] x) => (float[N, 3, H, W] y) {
    a = Conv(x, w)  b = Relu(a)  c = Softsign(b)  d = Erf(c)  y = Add(d, b) }"""
WEIGHT = np.random.default_rng(0).standard_normal((3, 3, 1, 1)).astype(np.float32)


@pytest.fixture
def source(parse):
    return parse(MIXED, w=WEIGHT)


@pytest.fixture
def model(source):
    return load_model(source, inputs={"x": (2, 3, 5, 7)})


def assert_agrees(outputs, wanted):
    assert list(outputs) == list(wanted)
    for name, array in wanted.items():
        found = outputs[name].numpy()
        assert (found.shape, found.dtype) == (array.shape, array.dtype)
        tolerance = 2e-2 if array.dtype == np.float16 else 2e-3
        floor = 1e-5 + tolerance * np.abs(array).max(initial=0) / 10
        np.testing.assert_allclose(found, array, rtol=tolerance, atol=floor, err_msg=name)


def transfers(trace):
    return [(e.kind, e.tensor, e.node) for e in trace.events if e.kind in ("upload", "download")]


def test_every_model_under_every_allocator(
    trained_name, device, load_real, real_path, reference, expected
):
    model = load_real(trained_name)
    wanted = reference(real_path(trained_name), model.samples)
    # A policy decides alike on both devices. NumPy is slow, so there the models take turns.
    pools = POOLS if device.kind == "opencl" else [POOLS[[*expected].index(trained_name) % 5]]
    for name in ["planned", *pools]:
        pool = name if name == "planned" else getattr(tl, name)(device)
        options = {"device": device, "layout": "NC4HW4", "allocator": pool, "progress": False}
        assert_agrees(model.run(model.samples, check=name == "planned", **options), wanted)
        assert name == "planned" or pool.stats.busy_bytes == 0


@pytest.mark.parametrize("layout", ["NC4HW4", "NHWC"])
def test_every_model_optimised(trained_name, layout, opencl, load_real, real_path, reference):
    model = load_real(trained_name, optimize=True)
    outputs = model.run(model.samples, device=opencl, layout=layout, progress=False)
    assert_agrees(outputs, reference(real_path(trained_name), model.samples))


@pytest.mark.parametrize("name", ["mnist_8", "tiny_gpt2"])
def test_the_authors_outputs(name, device, data_dir):
    folders = sorted((data_dir / "models" / name).iterdir())
    assert folders
    for folder in folders:
        given, wanted = (
            onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{side}_0.pb"))
            for side in ("input", "output")
        )
        feeds = {"Input3" if name == "mnist_8" else "input_ids": given}
        model = load_model(data_dir / "models" / f"{name}.onnx", inputs=feeds)
        first = next(iter(model.run(feeds, device=device, layout="NC4HW4").values()))
        assert_agrees({"first": first}, {"first": wanted})


@pytest.mark.parametrize(
    "name", ["mnist_8", "mobilenet_v2_035", "super_resolution", "light_resnet50"]
)
def test_one_upload_and_one_download(name, opencl, load_real, real_path, reference):
    model = load_real(name, optimize=True)
    model.run(model.samples, device=opencl, layout="NC4HW4", progress=False)
    with tl.Trace() as trace:
        outputs = model.run(model.samples, device=opencl, layout="NC4HW4", progress=False)
        assert_agrees(outputs, reference(real_path(name), model.samples))
    assert [kind for kind, *_ in transfers(trace)] == ["upload", "download"]
    assert trace.count("alloc") == 1  # the output's copy
    assert trace.count("fallback") == 0


def test_a_fallback_is_charged_to_its_node(model, device):
    model.run(model.samples, device=device)
    with tl.Trace() as trace:
        model.run(model.samples, device=device, layout="NC4HW4")
    assert transfers(trace) == [("upload", "x", None), ("download", "b", "c"), ("upload", "d", "d")]
    fallbacks = [event for event in trace.events if event.kind == "fallback"]
    assert [(event.node, event.op) for event in fallbacks] == [("c", "Softsign"), ("d", "Erf")]
    assert fallbacks[0].action == "no kernel for Softsign"
    assert fallbacks[0].nbytes == 2 * (2 * 4 * 5 * 7 * 4)  # unpacking b and packing c


def test_shape_reads_no_values(parse, device):
    model = load_model(parse("(float[2, 3] x) => (int64[2] y) { a = Relu(x)  y = Shape(a) }"))
    with tl.Trace(max_downloads=0):
        outputs = model.run(model.samples, device=device)
    assert outputs["y"].numpy().tolist() == [2, 3]


def test_a_planned_run_stays_in_one_buffer(model, device):
    with tl.Trace() as trace:
        model.run(model.samples, device=device, layout="NC4HW4")
    plan = model.plan(device=device, layout="NC4HW4")
    requests = [event for event in trace.events if event.is_request]
    assert {event.tensor: event.offset for event in requests} == plan.offsets
    assert len({event.buffer for event in requests}) == 1
    assert list(plan.lifetimes) == model.lifetimes(layout="NC4HW4")


def test_outputs_and_kept_intermediates_outlast_later_runs(model, source, device, reference):
    first = model.run(model.samples, device=device, layout="NC4HW4", keep=["a"])
    model.run({"x": -model.samples["x"]}, device=device, layout="NC4HW4", keep=["a"])
    source.graph.output.add(name="a")
    assert_agrees(first, reference(source, model.samples))


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("origin", ["model", "trace"])
def test_a_callers_plan(source, device, reference, optimize, origin):
    model = load_model(source, inputs={"x": (2, 3, 5, 7)}, optimize=optimize)
    with tl.Trace() as trace:
        model.run(model.samples, allocator=tl.FreshAllocator(device))
    lifetimes = (model if origin == "model" else trace).lifetimes()
    pool = tl.PlannedAllocator(tl.plan_memory(lifetimes, alignment=device.alignment), device)
    for _ in range(2):
        outputs = model.run(model.samples, allocator=pool, check=True)
        assert_agrees(outputs, reference(source, model.samples))


def test_checking_names_both_tensors_and_the_step(model, source, device, reference):
    lifetimes = model.lifetimes()
    offsets = {item.name: 4096 * place for place, item in enumerate(lifetimes)}
    plan = tl.Plan(lifetimes, offsets | {"d": offsets["b"]}, allow_clashes=True)
    with pytest.raises(tl.TensorLabError, match=r"step 3 .*'d' .* 'b'"):
        model.run(model.samples, allocator=tl.PlannedAllocator(plan, device), check=True)
    pool = tl.PlannedAllocator(plan, device, allow_clashes=True)
    with pytest.raises(tl.TensorLabError, match=r"step 3 .*'d' would overwrite 'b'"):
        model.run(model.samples, allocator=pool, check=True)
    wrong = model.run(model.samples, allocator=pool)["y"].numpy()
    assert not np.allclose(wrong, reference(source, model.samples)["y"])


@pytest.mark.parametrize("check", [False, True])
def test_checking_poisons_what_is_released(model, device, check):
    pool = tl.SizeAllocator(device)
    model.run(model.samples, allocator=pool, check=check)
    assert np.isnan(pool.alloc((2, 3, 5, 7)).numpy()).all() == check


def test_a_result_that_outgrows_its_slot(parse, device, reference):
    source = parse("""(float[500] x) => (float[1, K] y) {
        i = NonZero(x)  f = Cast<to = 1>(i)  y = Relu(f) }""")
    model = load_model(source, inputs={"x": np.float32([1] + [0] * 499)})
    for feeds in ({"x": np.ones(500, np.float32)}, {"x": np.zeros(500, np.float32)}):
        with tl.Trace() as trace:
            outputs = model.run(feeds, device=device, check=True)
        assert_agrees(outputs, reference(source, feeds))
        overflows = [event.tensor for event in trace.events if event.kind == "overflow"]
        assert overflows == (["i", "f", "y"] if feeds["x"].any() else [])
        assert ("overflow" in [finding.kind for finding in trace.findings()]) == bool(overflows)


def test_a_parameter_that_changes_between_runs(parse, device):
    source = parse("(float[4] x, float top) => (float[4] y) { y = Clip(x, , top) }")
    model = load_model(source, inputs={"top": np.float32(2)})
    for top, fallbacks in [(2, 0), (1, 1)]:
        with tl.Trace() as trace:
            outputs = model.run({"x": [0, 1, 2, 3], "top": top}, device=device)
        assert outputs["y"].numpy().tolist() == [0, 1, top, top]
        assert trace.count("fallback") == fallbacks


def test_a_run_may_choose_the_open_extents(model, source, device, reference):
    for height in range(1, 7):
        feeds = {"x": np.random.default_rng(height).standard_normal((1, 3, height, 9), np.float32)}
        assert_agrees(model.run(feeds, device=device, layout="NC4HW4"), reference(source, feeds))


def test_only_the_latest_arenas_are_kept(model, device):
    with tl.Trace() as trace:
        for height in range(1, 8):
            model.run({"x": np.ones((1, 3, height, 9), np.float32)}, device=device)
    arenas = {e.buffer for e in trace.events if e.allocator == "PlannedAllocator"}
    freed = {event.buffer for event in trace.events if event.kind == "free"}
    assert (len(arenas), len(arenas - freed)) == (7, 4)


def test_an_input_that_is_on_the_device_stays_there(parse, device):
    model = load_model(parse("(float[1, 3, 2, 2] x) => (float[1, 3, 2, 2] y) { y = Relu(x) }"))
    x = tl.Tensor(model.samples["x"], layout="NHWC", device=device)
    with tl.Trace(max_downloads=0, max_uploads=0):
        outputs = model.run({"x": x}, device=device, layout="NC4HW4")
    np.testing.assert_array_equal(outputs["y"].numpy(), model.samples["x"])


def test_an_input_on_the_device_is_not_read_to_size_a_run(parse, device):
    model = load_model(parse("(float[N] x) => (float[N] y) { y = Relu(x) }"), inputs={"x": (2,)})
    x = tl.Tensor(np.float32([-1, 2, 3]), device=device)
    with tl.Trace(max_downloads=0, max_uploads=0):
        outputs = model.run({"x": x}, device=device)
    assert outputs["y"].numpy().tolist() == [0, 2, 3]


def test_an_input_on_the_device_is_read_if_sizes_need_its_values(parse, device):
    source = parse("(float[N] x, int64[2] s) => (float[] y) { y = Reshape(x, s) }")
    model = load_model(source, inputs={"x": (4,), "s": np.array([2, 2])})
    feeds = {"x": np.ones(6, np.float32), "s": np.array([3, 2])}
    outputs = model.run({k: tl.Tensor(v, device=device) for k, v in feeds.items()}, device=device)
    assert outputs["y"].shape == (3, 2)


def test_another_value_of_an_input_gets_another_plan(parse):
    source = parse("(float[1] x, int64[1] n) => (float[] y) { a = Expand(x, n)  y = Relu(a) }")
    small = load_model(source)
    first = small.plan(device="cpu")
    large = small.with_inputs({"n": np.array([100_000])})
    assert large.plan(device="cpu").nbytes == 800_000
    assert small.plan(device="cpu") is first
    with tl.Trace() as trace:
        large.run(large.samples, device="cpu")
    assert trace.count("overflow") == 0


def test_a_failed_run_leaves_nothing_behind(model, source, device, reference):
    pool = tl.SizeAllocator(device)
    for allocator in (pool, "planned"):
        with pytest.raises(tl.BudgetError), tl.Trace(max_downloads=0):
            model.run(model.samples, device=device, allocator=allocator)
        assert pool.stats.busy_bytes == 0
        outputs = model.run(model.samples, device=device, allocator=allocator, check=True)
        assert_agrees(outputs, reference(source, model.samples))


def test_threads_share_a_model(model, source, device, reference):
    feeds = [{"x": model.samples["x"] * scale} for scale in range(1, 5)]
    found = {}

    def work(number):
        found[number] = [model.run(feeds[number], device=device) for _ in range(10)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number in range(4):
        for outputs in found[number]:
            assert_agrees(outputs, reference(source, feeds[number]))


def test_progress(model, capsys):
    model.run(model.samples, device="cpu")
    assert not capsys.readouterr().err
    model.run(model.samples, device="cpu", progress=True)
    assert "/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": {}}, "'x' is missing"),
        ({"inputs": {"x": np.ones((1, 4, 5, 7))}}, "declares"),
        ({"allocator": "pooled"}, "planned"),
        ({"allocator": tl.SizeAllocator}, "allocator of buffers"),
        ({"keep": ["w"]}, "no such activation"),
    ],
)
def test_a_bad_run_is_refused(model, change, cause):
    with pytest.raises(tl.TensorLabError, match=cause):
        model.run(**{"inputs": model.samples, "device": "cpu"} | change)


def test_an_allocator_must_hold_buffers_on_the_device(model, opencl):
    with pytest.raises(ValueError, match="whose memory is on cpu"):
        model.run(model.samples, device=opencl, allocator=tl.SizeAllocator("cpu"))
    with pytest.raises(ValueError, match="allocator of buffers"):
        model.run(model.samples, allocator=tl.TexturePool(opencl))
