"""Each finding is provoked, and withheld from the well-written program that is most like it."""

import linecache
from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tensorlab as tl
from tensorlab.core.events.event import Event, Finished
from tensorlab.ops import add, relu
from tensorlab.tracing import transfer_rules

IMAGE = np.ones((1, 4, 16, 16), "float32")  # 4,096 bytes
FRAMES = [IMAGE * number for number in range(8)]
SPIN = """
kernel void spin(global float *x, long turns) {
    float value = x[0];
    for (long turn = 0; turn < turns; turn++) value = sqrt(value + 2);
    x[0] = value;
}
"""


@pytest.fixture
def x(device):
    return tl.Tensor(IMAGE, device=device, name="x")


@pytest.fixture(autouse=True)
def no_wait_is_long(monkeypatch, request):
    """A busy machine can hold up any read, so waits count only in the tests of waiting."""
    if "wait" not in request.node.name:
        monkeypatch.setattr(transfer_rules, "LONG_WAIT_SECONDS", float("inf"))


def message(trace, kind):
    """That of the one finding of a kind, which must be at a line marked `# here`."""
    (finding,) = [finding for finding in trace.findings() if finding.kind == kind]
    filename, _, number = finding.where.rpartition(":")
    assert linecache.getline(filename, int(number)).rstrip().endswith("# here")
    return finding.message


def kinds(trace):
    return [finding.kind for finding in trace.findings()]


def model_of(*ops):
    names = ["x", *(f"t{number}" for number in range(len(ops) - 1)), "y"]
    nodes = [
        helper.make_node(
            op, [source, "w"] if op == "Conv" else [source], [result], f"{op}_{result}"
        )
        for op, source, result in zip(ops, names, names[1:], strict=False)
    ]
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, IMAGE.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.ones((4, 4, 2, 2), "float32"), "w")],
    )
    opsets = [helper.make_opsetid("", 13)]
    return tl.load_model(helper.make_model(graph, opset_imports=opsets, ir_version=8))


# Round trips


def test_a_tensor_edited_on_the_host_in_a_loop(x):
    with tl.Trace() as trace:
        for _ in range(4):
            x[0, :2] = 0  # here
            relu(x, out=x)
    assert kinds(trace) == ["round_trip"]
    assert "4 times, moving 32,768 bytes" in message(trace, "round_trip")


def test_an_array_sent_back_on_the_same_line(x):
    with tl.Trace() as trace:
        for _ in range(3):
            x[...] = x.numpy() * 2  # here
            relu(x, out=x)
    assert "3 times, moving 24,576 bytes" in message(trace, "round_trip")


def test_an_array_followed_through_assignments_into_a_new_tensor(x, device):
    with tl.Trace() as trace:
        for _ in range(3):
            values = x.numpy()  # here
            squashed = np.tanh(values)
            x = relu(tl.Tensor(squashed, device=device))
    assert "tl.ops" in message(trace, "round_trip")


def test_an_array_followed_through_wrapped_lines_and_attributes(x, device):
    state = SimpleNamespace()
    with tl.Trace() as trace:
        for _ in range(6):
            state.last = relu(x).numpy()  # here
            squashed = np.tanh(
                state.last * 2,
            )
            x = tl.Tensor(
                squashed,
                device=device,
            )
    assert "6 times" in message(trace, "round_trip")


def test_an_array_followed_through_functions(x, device):
    def fetch(tensor):
        return tensor.numpy()  # here

    def send(array):
        return tl.Tensor(array, device=device)

    def step(array):
        return fetch(relu(send(array)))

    with tl.Trace() as inline:
        for _ in range(3):
            x = relu(send(fetch(x) + 1))
    with tl.Trace() as carried:
        state = IMAGE
        for _ in range(4):
            state = step(state + 1)
    with tl.Trace() as innocent:
        for frame in FRAMES:
            state = step(frame)
        assert len([step(frame) for frame in FRAMES]) == 8
    assert "3 times" in message(inline, "round_trip")
    assert "3 times" in message(carried, "round_trip")
    assert innocent.findings() == []


def test_an_array_that_is_prefetched_and_is_not_the_last_one_read(x, device):
    with tl.Trace() as trace:
        for _ in range(3):
            x.prefetch()
            values = x.numpy()  # here
            assert relu(x).numpy().any()
            x = tl.Tensor(values + 1).to(device)
    assert "3 times" in message(trace, "round_trip")


def test_names_that_no_longer_or_never_held_the_values(x, device):
    camera = SimpleNamespace(frames=iter(FRAMES))
    with tl.Trace() as trace:
        for frame in FRAMES:
            array = relu(x).numpy()
            array = frame
            x[...] = array
        for frame in FRAMES:
            result = relu(x).numpy()
            x = tl.Tensor(frame.reshape(result.shape) + np.zeros_like(result), device=device)
        for _ in FRAMES:
            camera.result = relu(x).numpy()
            x[...] = next(camera.frames)
    assert trace.findings() == []


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("a = relu(x).numpy()\n x = tl.Tensor(a + 1, device=x.device)", ["round_trip"]),
        ("x = tl.Tensor(frame, device=x.device)\n a = relu(x).numpy()", []),
    ],
)
def test_a_program_with_no_source_is_judged_by_its_order(x, loop, expected):
    with tl.Trace() as trace:
        exec(f"for frame in FRAMES:\n {loop}", globals() | {"x": x})
    assert kinds(trace) == expected


def test_a_tensor_moved_down_and_up(x, device):
    with tl.Trace() as trace:
        for _ in range(3):
            x.move_to_host()  # here
            x.upload(device)
    assert "'x'" in message(trace, "round_trip")


def test_new_frames_and_their_results_are_no_round_trips(x, device):
    results = []
    with tl.Trace() as trace:
        result = relu(x).numpy()
        for frame in FRAMES:
            result = relu(tl.Tensor(frame, device=device)).numpy()
        for frame in FRAMES:  # in place
            x[...] = frame
            result = relu(x, out=x).numpy()
        for frame in FRAMES:  # the next frame goes up after the last result came down
            result = relu(x, out=x).numpy()
            x[...] = frame
        for size in (5, 6, 7, 6, 7):
            results.append(relu(tl.Tensor(np.ones(size, "f4"), device=device)).numpy())
        for frame in FRAMES:  # made from one earlier result
            y = relu(tl.Tensor(frame + result, device=device))
            results.append(y.numpy())
    assert trace.count("download") == 38
    assert trace.findings() == []


def test_one_edit_is_no_loop(x):
    with tl.Trace() as trace:
        x[0, :2] = 0
        for _ in range(5):
            relu(x, out=x)
    assert trace.findings() == []


def test_a_move_between_devices_is_no_round_trip(opencl):
    x = tl.Tensor(IMAGE, device="cpu")
    with tl.Trace() as trace:
        for _ in range(3):
            relu(x).to(opencl).dispose()
            relu(x).upload(opencl).dispose()
    assert trace.findings() == []


# The same thing in every round


def test_a_whole_tensor_read_in_every_step(x):
    with tl.Trace() as trace:
        for _ in range(20):
            x = relu(x)
            x.numpy().max()  # here
    assert "20 times, 81,920 bytes" in message(trace, "repeated_download")


def test_a_tensor_read_again_with_nothing_in_between(x):
    with tl.Trace() as trace:
        for _ in range(20):
            x.drop_cache()
            x.numpy().max()  # here
    assert "20 times" in message(trace, "repeated_download")


def test_results_of_frames_that_were_on_the_device_already(x, device):
    frames = [tl.Tensor(frame, device=device) for frame in FRAMES]
    with tl.Trace() as trace:
        weight = tl.Tensor(IMAGE, device=device)
        for frame in frames:
            add(frame, weight).numpy()
        for _ in range(20):
            x.numpy()  # only the first is a download
    assert trace.findings() == []


def test_values_uploaded_again_and_again(x, device):
    held = tl.Tensor(IMAGE, device=device)
    with tl.Trace() as fresh:
        for _ in range(4):
            weight = tl.Tensor(IMAGE, device=device)  # here
            add(x, weight, out=x)
    with tl.Trace() as rewritten:
        for _ in range(10):
            held[...] = IMAGE
            add(x, held, out=x)  # here
    assert "3 of those" in message(fresh, "unchanged_upload")
    assert "10 times, 40,960 bytes, and 9 of those" in message(rewritten, "unchanged_upload")


@pytest.mark.parametrize("count", [2, 3, 8])
def test_a_few_results_of_each_new_frame_are_no_repeated_download(device, count):
    with tl.Trace() as trace:
        for frame in FRAMES:
            features = relu(tl.Tensor(frame, device=device))
            for _ in range(count):
                add(features, features).numpy()
    kinds = {finding.kind for finding in trace.findings()}
    assert ("repeated_download" in kinds) == (count > 3)


@pytest.mark.parametrize("results", [1, 3])
@pytest.mark.parametrize("is_state", [True, False])
def test_a_repeated_download_beside_new_results(x, device, results, is_state):
    state = x
    with tl.Trace() as trace:
        for frame in FRAMES:
            new = tl.Tensor(frame, device=device)
            state = add(state, new) if is_state else relu(x)
            for each in [*(relu(new) for _ in range(results)), state]:
                each.numpy()  # here
    assert f"downloaded {len(FRAMES)} times" in message(trace, "repeated_download")


def test_a_repeated_download_by_way_of_another_device(x):
    with tl.Trace() as trace:
        for _ in range(6):
            x = relu(x)
            x.to("cpu").numpy()  # here
    assert "downloaded 6 times" in message(trace, "repeated_download")


def test_an_unchanged_upload_beside_new_frames(device):
    with tl.Trace() as trace:
        for step in range(1, 6):
            add(*[tl.Tensor(each, device=device) for each in (IMAGE + step, IMAGE)])  # here
    assert "10 times, 40,960 bytes, and 4 of those" in message(trace, "unchanged_upload")


def test_a_round_trip_through_an_attribute(device):
    def step(state):
        x = tl.Tensor(state.values + 1, device=device)
        state.values = relu(x).numpy()  # here

    def frame(camera, values):
        x = tl.Tensor(values, device=device)
        values = camera.result = relu(x).numpy()

    state = SimpleNamespace(values=IMAGE)
    with tl.Trace() as carried:
        for _ in range(4):
            step(state)
    with tl.Trace() as fresh:
        for each in FRAMES:
            frame(state, each)
    assert "3 times" in message(carried, "round_trip")
    assert fresh.findings() == []


def test_a_round_trip_through_two_methods_or_a_global(device):
    class Stream:
        def keep(self, y):
            self.values = y.numpy() + 1

        def resume(self):
            return tl.Tensor(self.values, device=device)

    class Camera:  # Its attribute has the same name, and is another.
        def resume(self):
            self.count = getattr(self, "count", 0) + 1
            return tl.Tensor(self.values * self.count, device=device)

    class Functions:
        def keep(self, y):
            global CARRIED
            CARRIED = y.numpy() + 1

        def resume(self):
            return tl.Tensor(CARRIED, device=device)

    def kinds(keeper, sender):
        sender.values, x = IMAGE, tl.Tensor(IMAGE, device=device)
        with tl.Trace() as trace:
            for _ in range(5):
                keeper.keep(relu(x))
                x = sender.resume()
        return [each.kind for each in trace.findings()]

    stream = Stream()
    assert kinds(stream, stream) == kinds(Functions(), Functions()) == ["round_trip"]
    assert kinds(stream, Camera()) == []


def test_uploads_that_are_needed(x, device):
    total, frame = x.copy(), IMAGE.copy()
    with tl.Trace() as trace:
        for step in range(10):
            total[...] = 0  # the kernel changes it
            add(total, x, out=total)
            frame[0, 1, 2, 3] = step
            relu(tl.Tensor(frame, device=device))
        for token in (1, 2, 1, 3, 1, 4, 1, 5):
            relu(tl.Tensor([token], device=device))
    assert trace.findings() == []


def test_the_host_stopped_in_every_round(x, device):
    loss = tl.Tensor([1.0], device=device)
    with tl.Trace() as synchronized:
        for _ in range(10):
            relu(x, out=x)
            device.synchronize()  # here
    with tl.Trace() as read:
        for _ in range(10):
            float(relu(loss, out=loss))  # here
    with tl.Trace() as once:
        for _ in range(10):
            relu(loss, out=loss).prefetch()
        device.synchronize()
    assert "10 times" in message(synchronized, "repeated_wait")
    assert "10 times" in message(read, "repeated_wait")
    assert once.findings() == []


def test_transfers_by_line(x, device):
    with tl.Trace() as trace:
        tl.Tensor([1.0], device=device)
        for _ in range(3):
            relu(tl.Tensor(IMAGE, device=device)).numpy()
    (where, most), (_, least) = trace.transfers_by_line().items()
    assert where == next(event.where for event in trace.events if event.kind == "download")
    assert most[:4] == (3, 12288, 3, 12288)
    assert least == (1, 4, 0, 0, "tl.Tensor([1.0], device=device)")


def test_a_trace_that_saw_nothing_says_so():
    with tl.Trace() as trace:
        np.ones(3)
    with pytest.warns(UserWarning, match="other libraries"):
        assert trace.findings() == []
    assert "saw no event" in repr(trace)


# Downloads for one element


def test_a_whole_download_for_one_element(x):
    with tl.Trace() as trace:
        assert x[0, 1, 2, 3] == 1  # here
    assert "4,096 bytes, to read one element" in message(trace, "element_download")


def test_a_whole_download_for_one_element_each_time_round(x):
    with tl.Trace() as trace:
        for _ in range(50):
            relu(x, out=x).prefetch()
            assert x[0, 0, 0, 0] == 1  # here
    assert kinds(trace) == ["element_download"]
    assert "50 times, 204,800 bytes" in message(trace, "element_download")


def test_downloads_that_are_put_to_use(x, device):
    every, later, half = x.copy(), x.copy(), x.copy()
    with tl.Trace() as trace:
        assert sum(every[index] for index in np.ndindex(x.shape)) == 1024
        assert later[0, 0, 0, 0] == later.numpy().max()
        assert half[0, :2].all()
        assert tl.Tensor([1, 2, 3], device=device)[0] == 1
        assert tl.Tensor(IMAGE)[0, 0, 0, 0] == 1
    assert trace.findings() == []


# Waiting for the queue


@pytest.mark.usefixtures("clock_while_held")
def test_a_read_that_waits_for_the_queue(opencl, held_queue):
    x = tl.Tensor(IMAGE, device=opencl, name="x")
    with tl.Trace() as trace, held_queue(0.5):
        x.numpy()  # here
    assert "copying its 4,096 bytes" in message(trace, "queue_wait")


@pytest.mark.usefixtures("clock")
def test_a_read_that_waits_for_a_slow_kernel(opencl):
    spin = tl.Kernel(SPIN, "spin")
    x, turns, seconds = tl.Tensor([1.0], device=opencl), 10**6, 0
    while seconds < 0.3:  # however fast this machine is
        turns *= 2
        with tl.Trace() as trace:
            spin(x, turns, reads=[x], writes=[x])
            x.numpy()  # here
        seconds = sum(event.copy_seconds for event in trace.events if event.kind == "kernel")
    assert "ms for 'spin' in the queue" in message(trace, "queue_wait")


def test_no_read_waits_after_synchronize_or_a_timely_prefetch(opencl, held_queue):
    x, y = (tl.Tensor(IMAGE, device=opencl) for _ in range(2))
    with tl.Trace() as trace, held_queue(0.2):
        y.prefetch()
        opencl.synchronize()
        x.numpy(), y.numpy()
    assert trace.findings() == []


@pytest.mark.parametrize(
    ("starts", "ends", "copied", "expected"),
    [
        (0.0, 0.3, 0.301, "waited 300.0 ms for 'conv2d'"),
        (0.0, 0.01, 0.011, None),  # a short wait
        (0.299, 0.3, 0.301, None),  # the driver was compiling
        (0.0, 0.3, 0.9, None),  # the copy took longer than the wait
    ],
)
def test_a_wait_counts_while_kernels_run(starts, ends, copied, expected):
    events = [
        Event("kernel", op="conv2d", timing=Finished(0, starts, ends)),
        Event("download", seconds=copied, timing=Finished(0, ends, copied)),
    ]
    found = [finding.message for finding in transfer_rules.queue_waits(events)]
    assert [expected in text for text in found] == ([True] if expected else [])


@pytest.mark.parametrize(("rounds", "ahead", "count"), [(40, 0, 1), (4, 0, 0), (40, 1, 0)])
def test_short_waits_add_up_unless_the_device_has_more_to_do(rounds, ahead, count):
    events = []
    for now in range(rounds):
        run, copy = Finished(now, now, now + 0.005), Finished(now, now + 0.005, now + 0.006)
        events += [Event("kernel", time=now, timing=run)]
        events += [Event("kernel", time=now + 0.001, timing=run)] * ahead
        events += [Event("wait", time=now, seconds=0.006, timing=copy)]
    found = [finding.message for finding in transfer_rules.queue_waits(events)]
    assert ["40 times waited 200.0 ms" in text for text in found] == [True] * count


# Layouts


def test_a_layout_converted_there_and_back(x):
    with tl.Trace() as trace:
        packed = x.to(layout="NC4HW4")
        packed.to(layout="NCHW")  # here
    assert kinds(trace) == ["layout_round_trip"]
    assert "8,192 bytes" in message(trace, "layout_round_trip")


def test_conversions_with_a_purpose(x):
    with tl.Trace() as trace:
        relu(x.to(layout="NHWC")).to(layout="NCHW")
        changed = x.to(layout="NHWC")
        add(changed, changed, out=changed).to(layout="NCHW")
        edited = x.to(layout="NHWC")
        edited[...] = 2
        edited.to(layout="NCHW")
        x.to(layout="NHWC").to(layout="CHWN")
        x.to(layout="NHWC").reshape((1, 16, 8, 8)).to(layout="NHWC")
    assert trace.findings() == []


# Models


def test_an_operator_that_falls_back(device):
    model = model_of("Relu", "Erf", "Relu")
    with tl.Trace() as trace:
        for frame in FRAMES[:3]:
            model.run({"x": frame}, device=device, layout="NHWC")["y"].numpy()  # here
    assert kinds(trace) == ["fallback"]
    assert "Erf fell back to the host 3 times" in message(trace, "fallback")
    assert "transferring 24,576 bytes" in message(trace, "fallback")


@pytest.mark.parametrize("policy", [None, tl.ShapeAllocator, tl.SizeAllocator, tl.ArenaAllocator])
def test_a_models_own_work_is_no_finding(device, policy):
    model = model_of(*["Conv"] * 12, "Relu")  # each result is a new shape
    allocator = policy(device) if policy else "planned"
    options = {"device": device, "layout": "NC4HW4", "allocator": allocator}
    with tl.Trace() as trace:
        kept = [model.run({"x": IMAGE}, **options)]
        assert trace.findings() == []
        kept += [model.run({"x": frame}, **options) for frame in FRAMES]
        for frame in FRAMES:
            model.run({"x": frame}, **options)["y"].numpy()
    assert trace.findings() == []


@pytest.mark.parametrize(("size", "expected"), [(16, []), (17, ["overflow"])])
def test_a_request_against_its_slot(device, size, expected):
    pool = tl.PlannedAllocator(tl.plan_memory([tl.Lifetime("a", 0, 1, 64)]), device)
    with tl.Trace() as trace:
        pool.alloc(size, name="a").dispose()  # here
    assert kinds(trace) == expected
    assert not expected or "68 were needed where the slot has 64" in message(trace, "overflow")


# Tensors left alive


def test_results_that_pile_up(x):
    with tl.Trace() as trace:
        kept = [relu(x) for _ in range(6)]  # here
    assert f"{len(kept)} tensors" in message(trace, "left_alive")
    assert "24,576 bytes" in message(trace, "left_alive")


def test_uploads_that_pile_up(device):
    with tl.Trace() as trace:
        kept = [tl.Tensor(frame, device=device) for frame in FRAMES]  # here
    assert f"{len(kept)} tensors" in message(trace, "left_alive")


def test_each_spent_tensor_of_a_pool_is_named_at_its_line(x, device):
    pool = tl.SizeAllocator(device)
    with tl.Trace() as trace:
        unused = pool.alloc(10, name="unused")
        hidden = pool.alloc(x.shape, name="hidden")
        output = pool.alloc(x.shape, name="output")
        relu(relu(x, out=hidden), out=output)
    births = {event.tensor: event.where for event in trace.events if event.is_request}
    first, second = trace.findings()
    assert (first.where, second.where) == (births[unused.name], births[hidden.name])
    assert (
        f"('unused') allocated at {first.where} was left alive, holding 40 bytes" in first.message
    )


def test_weights_workspaces_and_outputs_are_rightly_alive(x, device):
    pool = tl.SizeAllocator(device)
    with tl.Trace() as trace:
        spare = [tl.Tensor(IMAGE, device=device, name=f"w{number}") for number in range(8)]
        weights = [tl.Tensor(IMAGE, device=device).to(layout="NHWC") for _ in range(8)]
        workspace, outputs = pool.alloc(x.shape), []
        for weight in weights:
            hidden = add(x, weight, out=pool.alloc(x.shape))
            outputs.append(relu(relu(hidden, out=workspace)))
        owned = pool.alloc(3).take_ownership()
        assert all(output.numpy().all() for output in outputs)
    assert all(tensor.buffer for tensor in (*spare, owned))
    assert trace.findings() == []


def test_tensors_that_were_given_back(device):
    pool = tl.ArenaAllocator(device)
    with tl.Trace() as trace:
        kept = [pool.alloc(10) for _ in range(8)]
        assert kinds(trace) == ["left_alive"]
        kept.pop().move_to_host()
        kept.pop()
        pool.reset()
    assert trace.findings() == []


# Pools


@pytest.mark.parametrize("policy", [tl.ShapeAllocator, tl.SizeAllocator])
def test_a_pool_that_grows_without_hits(device, policy):
    pool = policy(device)
    with tl.Trace() as trace:
        for length in range(100, 110):
            pool.alloc(length).dispose()  # here
    assert f"grew to {pool.stats.peak_bytes:,} bytes" in message(trace, "pool_growth")


def test_pools_that_do_their_job(device):
    warming, fresh = tl.ShapeAllocator(device), tl.FreshAllocator(device)
    bounded, busy = tl.SizeAllocator(device, budget=1000), tl.SizeAllocator(device)
    with tl.Trace() as trace:
        for length in [*range(100, 110)] * 2:
            warming.alloc(length).dispose()
        for length in range(100, 120):
            fresh.alloc(length).dispose()
            bounded.alloc(length).dispose()
        for tensor in [busy.alloc(length) for length in range(100, 120)]:
            tensor.dispose()
    assert trace.findings() == []


# Stale reads


def test_a_stale_read(x):
    x[...] = 2
    with tl.Trace() as trace, tl.manual_flush():
        assert relu(x).numpy().max() == 1  # here
    assert "relu read stale values of 'x' once, 4,096 bytes" in message(trace, "stale_read")


def test_a_flushed_read(x):
    x[...] = 2
    with tl.Trace() as trace, tl.manual_flush():
        x.flush()
        assert relu(x).numpy().max() == 2
    assert trace.findings() == []


def test_a_new_factor_or_a_layers_weights_do_not_excuse_a_read(x, device):
    with tl.Trace() as scaled:
        for step in range(1, 9):
            tl.ops.multiply(x, tl.Tensor(np.float32([1 / step]), device=device), out=x)
            x.numpy()  # here
    with tl.Trace() as layered:
        for frame in FRAMES:
            x = tl.ops.conv2d(x, tl.Tensor(frame.reshape(4, 4, 8, 8)[..., :1, :1], device=device))
            x.numpy()  # here
    with tl.Trace() as tokens:  # A small input is still an input.
        table = relu(x)
        for step in range(8):
            add(table, tl.Tensor(np.float32([step]), device=device)).numpy()
    assert all("8 times" in message(each, "repeated_download") for each in (scaled, layered))
    assert tokens.findings() == []


def test_results_kept_beside_or_in_place_of_their_frames_are_no_round_trip(device):
    frames, results = np.array(FRAMES), []
    with tl.Trace() as trace:
        for at in range(8):
            frame = tl.Tensor(frames[at], device=device)
            frames[at] = relu(frame).numpy()
        while len(results) < 8:
            frame = tl.Tensor(frames[len(results)], device=device)
            results.append(relu(frame).numpy())
    assert trace.findings() == []


def test_a_round_trip_through_copyto_or_the_next_slot(x, device):
    states = np.array(FRAMES)
    with tl.Trace() as copied:
        for _ in range(3):
            np.copyto(states, x.numpy())  # here
            x = relu(tl.Tensor(states[0], device=device))
    with tl.Trace() as chained:
        for at in range(7):
            x = tl.Tensor(states[at], device=device)
            states[at + 1] = relu(x).numpy()  # here
    assert "3 times" in message(copied, "round_trip")
    assert "6 times" in message(chained, "round_trip")


def test_one_line_that_sends_new_frames_and_reads_their_results_is_no_round_trip(device):
    frames = np.array(FRAMES)
    with tl.Trace() as trace:
        for at in range(8):
            frames[at] = relu(tl.Tensor(frames[at], device=device)).numpy()
        for at in range(4):
            results = [relu(tl.Tensor(a, device=device)).numpy() for a in frames[2 * at :][:2]]
    assert len(results) == 2
    assert trace.findings() == []


def test_a_round_trip_through_comprehensions(x, device):
    states = [x]
    with tl.Trace() as trace:
        for _ in range(3):
            arrays = [state.numpy() for state in states]  # here
            states = [relu(tl.Tensor(array, device=device)) for array in arrays]
    assert "3 times" in message(trace, "round_trip")


def test_a_state_is_one_computation_whatever_is_added_to_it(x, device):
    with tl.Trace() as trace:
        for frame in FRAMES:
            x = add(relu(x), tl.Tensor(frame, device=device))
            x.numpy()  # here
    assert "8 times" in message(trace, "repeated_download")


def test_a_round_trip_through_an_argmax_or_a_dictionary(x, device):
    table, feeds, token = np.arange(1024, dtype="float32")[:, None], {"state": IMAGE}, 0
    with tl.Trace() as greedy:
        for step in range(8):
            logits = add(x, tl.Tensor(table[token] + step, device=device))
            token = logits.numpy().argmax()  # here
    with tl.Trace() as fed:
        for frame in FRAMES:
            state = add(tl.Tensor(feeds["state"], device=device), tl.Tensor(frame, device=device))
            feeds.update(state=state.numpy())  # here
    assert all("7 times" in message(each, "round_trip") for each in (greedy, fed))


def test_the_entries_of_a_dictionary_are_variables_of_their_own(x, device):
    stats, feeds = {"count": 0, "top": 0}, {"state": IMAGE}
    with tl.Trace() as counted:
        for _ in FRAMES:
            result = relu(tl.Tensor(FRAMES[stats["count"]], device=device)).numpy()
            stats["top"] = max(stats["top"], result.max())
            stats["count"] += 1
    with tl.Trace() as whole:
        for _ in range(5):
            tensors = [tl.Tensor(each, device=device) for each in feeds.values()]
            feeds["state"] = add(x, tensors[0]).numpy()  # here
    with tl.Trace() as entry:
        for _ in range(5):
            state = tl.Tensor(feeds["state"], device=device)
            feeds["state"] = add(x, state).numpy()  # here
    assert counted.findings() == []
    assert all("4 times" in message(each, "round_trip") for each in (whole, entry))


def test_a_buffer_that_is_wholly_refilled_carries_nothing_back(device):
    buffer = np.empty_like(IMAGE)
    with tl.Trace() as trace:
        for frame in FRAMES:
            buffer[:] = frame
            mask = relu(tl.Tensor(buffer, device=device)).numpy()
            buffer *= mask
        for frame in FRAMES:
            np.copyto(buffer, frame)
            buffer *= relu(tl.Tensor(buffer, device=device)).numpy()
    assert trace.findings() == []
