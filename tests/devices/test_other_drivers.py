"""What the specification allows a driver to do, and PoCL does not."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ops

cl = pytest.importorskip("pyopencl")
LIMITS = Path(__file__).parents[1] / "apple_limits" / "sitecustomize.py"
VALUES = np.array([[0.1, -2, 1e300]])


@pytest.fixture
def apple(opencl, monkeypatch):
    """A new device on the real driver, with the limits of an Apple GPU."""
    runpy.run_path(str(LIMITS))["impose"](monkeypatch.setattr)
    context = cl.Context(opencl.context.devices)
    return tl.Tensor.wrap(cl.Buffer(context, cl.mem_flags.READ_WRITE, 4), (1,)).device


@pytest.mark.parametrize(
    "work",
    [ops.relu, tl.Tensor.copy, tl.Tensor.prefetch, lambda t: t.device.fill(t.buffer, 0)],
    ids=["kernel", "copy", "read", "fill"],
)
def test_queued_work_is_flushed(opencl, monkeypatch, work):
    t, flushed, flush = tl.Tensor([1.0], device=opencl), [], cl.CommandQueue.flush
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda q: (flushed.append(q), flush(q)))
    work(t)
    assert flushed == [opencl.queue]


def filling(device):
    """Work that has just been queued."""
    t = tl.Tensor.empty(1 << 20, device=device)
    with tl.Trace():
        work = device.begin_work()
        device.fill(t.buffer, 0)
        return device.end_work(work)


def test_synchronize_waits_for_work_that_is_flushed_already(opencl):
    work = filling(opencl)
    opencl.synchronize()
    assert work.done()


@pytest.mark.usefixtures("clock")
def test_ticks_become_seconds(apple):
    work = filling(apple)
    (event,) = work.events
    queued, _, ended = work.times()
    moment = pytest.importorskip("pyopencl").profiling_info
    ticks = event.get_profiling_info(moment.END) - event.get_profiling_info(moment.QUEUED)
    assert ended - queued == pytest.approx(ticks / 24e6, abs=1e-8)


@pytest.mark.parametrize(
    ("op", "operands"),
    [(ops.relu, 1), (ops.clip, 1), (ops.sigmoid, 1), (ops.add, 2), (ops.multiply, 2)],
)
def test_float64_arithmetic_is_refused_in_a_sentence_before_anything_moves(apple, op, operands):
    x, out = tl.Tensor(VALUES), tl.Tensor(VALUES, device=apple)
    with tl.Trace() as trace, pytest.raises(tl.TensorLabError, match=r"^.*float64.*float32.*$"):
        op(*[x] * operands, out=out)
    assert (trace.events, x.state) == ((), tl.State.HOST)


def test_float64_batch_norm_and_textures_are_refused(apple):
    x, each = tl.Tensor(VALUES, device=apple), tl.Tensor(np.ones(3))
    with pytest.raises(tl.TensorLabError, match="cannot compute in float64"):
        ops.batch_norm(x, each, each, each, each)
    with pytest.raises(tl.TensorLabError, match="cannot hold float64"):
        tl.TexturePool(apple).alloc(3, "float64")


def test_float64_is_stored_moved_and_converted(apple):
    x = tl.Tensor(VALUES, device=apple)
    for result, expected in [
        (x.to(layout="NC4HW4"), VALUES),
        (ops.transpose(x, order=(1, 0)), VALUES.T),
        (ops.reshape(x, shape=(3,)), VALUES[0]),
        (ops.concat([x, x], axis=0), np.tile(VALUES, (2, 1))),
        (ops.pad(x, widths=[(1, 1)] * 2, value=0.1), np.pad(VALUES, 1, constant_values=0.1)),
        (tl.Tensor([3], device=apple).to(dtype="float64").to(dtype="int8"), [3]),
    ]:
        assert result.device is apple
        np.testing.assert_array_equal(result.numpy(), expected)


@pytest.mark.parametrize(
    "source",
    [
        "kernel void f(global double *x) { *x = 1; }",
        "#error use of type 'double' requires cl_khr_fp64 support",
    ],
    ids=["the driver builds it", "the driver refuses it"],
)
def test_a_kernel_that_uses_double_is_refused_in_a_sentence(apple, source):
    t = tl.Tensor(VALUES, device=apple)
    with pytest.raises(tl.TensorLabError, match=r"^The kernel uses double.*float32\.$"):
        tl.Kernel(source, "f")(t, writes=[t])


def test_other_build_errors_keep_their_log(apple):
    t = tl.Tensor([1.0], device=apple)
    with pytest.raises(tl.TensorLabError, match="undeclared identifier 'doubled'"):
        tl.Kernel("kernel void f(global float *x) { *x = doubled; }", "f")(t, writes=[t])
