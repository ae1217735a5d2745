"""From its third run on, a planned model replays its kernels. Nothing else may tell."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.core.devices.opencl.tape import Tape

# The weights `w` are an input, and are used on both sides of a node that has no kernel.
GRAPH = """(float[1, 5, 6, 7] x, float[5, 5, 3, 3] w) => (float[] y, float[] z) {
    a = Conv<pads = [1, 1, 1, 1]>(x, w)  b = Add(a, x)  c = MaxPool<kernel_shape = [2, 2]>(b)
    d = Neg(c)  e = Conv(d, w)  y = Concat<axis = 1>(e, e)  f = Mul(b, k)
    g = HardSwish(f)  z = ReduceMean<keepdims = 0>(g, pixels)
}"""


@pytest.fixture
def source(parse):
    return parse(GRAPH, k=np.float32([2]), pixels=np.array([2, 3]))


@pytest.fixture
def plays(monkeypatch):
    plays, play = [], Tape.play
    monkeypatch.setattr(Tape, "play", lambda tape: plays.append(tape) or play(tape))
    return plays


def feeds(seed):
    random = np.random.default_rng(seed)
    shapes = {"x": (1, 5, 6, 7), "w": (5, 5, 3, 3)}
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


@pytest.mark.parametrize("layout", [None, "NC4HW4", "CHWN"])
def test_it_sees_new_inputs_and_weights_and_leaves_old_outputs(
    opencl, source, reference, plays, layout
):
    model, outputs = tl.load_model(source, optimize=True), []
    for seed in range(8):
        given = feeds(seed)
        if seed % 3 == 1:
            given = {name: tl.Tensor(values, device=opencl) for name, values in given.items()}
        outputs.append(model.run(given, device=opencl, layout=layout, progress=False))
    assert len(plays) >= 8
    for seed, found in enumerate(outputs):
        for name, wanted in reference(source, feeds(seed)).items():
            np.testing.assert_allclose(found[name].numpy(), wanted, atol=2e-3, rtol=1e-4)


def test_its_trace_is_that_of_a_plain_run(opencl, source, plays):
    def comparable(trace):
        ids = {}
        number = lambda each: ids.setdefault(each, len(ids))  # noqa: E731
        return [
            event._replace(
                time=0,
                seconds=0,
                timing=event.timing is not None,
                checksum=None,
                buffer=event.allocator and event.buffer,
                tensor_id=number(event.tensor_id),
                inputs=tuple(map(number, event.inputs)),
            )
            for event in trace.events
        ]

    model, traces = tl.load_model(source), [tl.Trace() for _ in range(4)]
    for trace in traces:
        with trace:
            model.run(feeds(0), device=opencl, progress=False)["y"].numpy()
    _, recorded, replayed, again = traces
    assert len(plays) == 4
    assert comparable(recorded) == comparable(replayed) == comparable(again)
    assert recorded.lifetimes() == replayed.lifetimes()
    born = [{e.tensor_id for e in trace.events if e.is_request} for trace in (replayed, again)]
    assert born[0].isdisjoint(born[1])
    times = [event.time for event in again.events if event.kind == "kernel"]
    assert again.events[0].time < times[0] and times == sorted(times)  # noqa: PT018


def test_a_first_run_with_a_bar_counts(opencl, source, plays):
    model = tl.load_model(source)
    for progress in (True, False, False):
        model.run(feeds(0), device=opencl, progress=progress)
    assert len(plays) == 2


def test_a_new_shape_inside_the_graph_is_not_replayed(opencl, parse, plays):
    source = parse("(float[6] x, int64[2] s) => (float[] y) { a = Reshape(x, s)  y = Relu(a) }")
    x = np.arange(6, dtype="float32")
    model = tl.load_model(source, inputs={"s": np.array([2, 3])})
    for shape in [(2, 3)] * 3 + [(3, 2), (2, 3)]:
        found = model.run({"x": x, "s": np.array(shape)}, device=opencl, progress=False)["y"]
        assert found.numpy().tolist() == x.reshape(shape).tolist()
    assert len(plays) == 2


@pytest.mark.slow
def test_an_interrupt_spoils_neither_a_recording_nor_a_replay(opencl, parse, interruptions):
    source = parse("(float[3] x) => (float[3] y) { a = Mul(x, x)  y = Add(a, x) }")
    model, x = tl.load_model(source), np.float32([1, 2, 3])

    def run(x=x):
        return model.run({"x": x}, device=opencl, progress=False)["y"].numpy().tolist()

    for interrupt in interruptions(
        tuple(tl.__path__[0] + each for each in ("/models/r", "/planning/a"))
    ):
        model = model.with_inputs({})
        run()
        _kept = interrupt(lambda: (run(), run()))
        assert [run(2 * x), run(3 * x)] == [[6, 20, 42], [12, 42, 90]]


def test_floats_made_from_shapes_follow_the_size_and_noise_stays_new(device, parse):
    source = parse(
        """(float[N] x) => (float[] y, float[] z) {
            s = Shape(x)  n = Cast<to = 1>(s)  y = Div(x, n)
            noise = RandomUniformLike(n)  z = Mul(x, noise) }"""
    )
    model, noises = tl.load_model(source, dims={"N": 2}, optimize=True), set()
    for size in (2, 2, 2, 4, 4, 2):
        with tl.Trace() as trace:
            found = model.run({"x": np.ones(size, "float32")}, device=device, progress=False)
        assert [e.op for e in trace.events if e.kind == "fallback"] == ["RandomUniformLike"]
        assert found["y"].numpy().tolist() == [1 / size] * size
        noises.add(found["z"][0])
    assert len(noises) == 6


def test_optimising_does_the_arithmetic_on_shapes_once(device, parse, reference):
    source = parse(
        """(float[N, 6] x) => (float[] y, int64[] count) {
            a = Relu(x)  s = Shape(a)  n = Slice(s, zero, one)  new = Concat<axis = 0>(n, rest)
            y = Reshape(a, new)  found = NonZero(x)  sizes = Shape(found)  count = Add(sizes, one)
        }""",
        zero=np.array([0]),
        one=np.array([1]),
        rest=np.array([2, 3]),
    )
    model = tl.load_model(source, inputs={"x": (2, 6)}, optimize=True)
    for rows, value in [(2, 1), (2, 0), (3, 1)]:
        given = {"x": np.full((rows, 6), value, "float32")}
        with tl.Trace() as trace:
            found = model.run(given, device=device, progress=False)
        assert sorted(e.op for e in trace.events if e.kind == "fallback")[:3] == [
            "Add",
            "NonZero",
            "Shape",
        ]
        for name, wanted in reference(source, given).items():
            np.testing.assert_array_equal(found[name].numpy(), wanted)
