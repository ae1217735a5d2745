"""What holds for every operation: states, events and errors."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ops


def ones(*shape, **options):
    return tl.Tensor(np.ones(shape, options.pop("dtype", "float32")), **options)


# Each takes a tensor of (1, 2, 2, 2).
CALLS = {
    "add": lambda x, **out: ops.add(x, x, **out),
    "average_pool2d": lambda x, **out: ops.average_pool2d(x, size=2, **out),
    "clip": ops.clip,
    "concat": lambda x, **out: ops.concat([x, x], **out),
    "global_average_pool": ops.global_average_pool,
    "global_max_pool": ops.global_max_pool,
    "matmul": lambda x, **out: ops.matmul(x, x, **out),
    "max_pool2d": lambda x, **out: ops.max_pool2d(x, size=2, **out),
    "multiply": lambda x, **out: ops.multiply(x, x, **out),
    "pad": lambda x, **out: ops.pad(x, widths=[(0, 1)] * 4, **out),
    "relu": ops.relu,
    "reshape": lambda x, **out: ops.reshape(x, shape=(2, 2, 2, 1), **out),
    "sigmoid": ops.sigmoid,
    "softmax": ops.softmax,
    "transpose": ops.transpose,
}


@pytest.mark.parametrize("name", CALLS)
def test_an_operation_is_one_kernel_and_no_transfer(device, name):
    x = ones(1, 2, 2, 2, layout="NHWC", device=device)
    with tl.Trace(max_uploads=0, max_downloads=0) as trace:
        result = CALLS[name](x)
    assert [event.op for event in trace.events if event.kind == "kernel"] == [name]
    assert (result.state, result.device, result.layout) == (tl.State.DEVICE, device, tl.NHWC)


@pytest.mark.parametrize("name", CALLS)
def test_with_no_device_everything_stays_on_the_host(name):
    x = ones(1, 2, 2, 2)
    assert (CALLS[name](x).state, x.state) == (tl.State.HOST, tl.State.HOST)


@pytest.mark.parametrize("name", CALLS)
def test_a_refused_call_changes_nothing(device, name):
    x, wrong = ones(1, 2, 2, 2), ones(7, device=device)
    with tl.Trace() as trace:
        with pytest.raises(ValueError, match=rf"result of {name} is .* out is float32 \(7,\)"):
            CALLS[name](x, out=wrong)
        with pytest.raises(TypeError, match="takes tensors, not a ndarray"):
            CALLS[name](np.ones((1, 2, 2, 2)))
    assert (list(trace.events), x.state) == ([], tl.State.HOST)
    with pytest.raises(TypeError, match=r"works on .* not on complex64"):
        CALLS[name](ones(1, 2, 2, 2, dtype="complex64"))


def test_a_host_operand_is_uploaded_once(device):
    x, weight = ones(3, device=device), ones(3)
    with tl.Trace() as trace:
        ops.add(ops.add(x, weight), weight)
    assert (trace.count("upload"), weight.state) == (1, tl.State.SYNCED)


def test_two_devices_are_refused(opencl):
    with pytest.raises(ValueError, match="Move them to one device"):
        ops.add(ones(1, device="cpu"), ones(1, device=opencl))


def test_a_pooled_result_loses_what_its_buffer_held(device):
    pool = tl.SizeAllocator(device)
    with pool.alloc((8,)) as old:
        old.copy_from(ones(8))
    out = ops.relu(ones(1, 5), out=pool.alloc((1, 5), layout="NC4HW4"))
    assert pool.stats.hits == 1
    assert out.storage().tolist() == [1, 1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.add(ones(2, 3), ones(2)), r"cannot broadcast \(2, 3\) with \(2,\)"),
        (lambda: ops.add(ones(2), ones(2, dtype="int8")), "one dtype, not float32 and int8"),
        (lambda: ops.add(ones(2), 1), "takes tensors, not a int"),
        (lambda: ops.relu(ones(2), out=ones(2, dtype="int8")), "out is int8"),
        (lambda: ops.relu(tl.Tensor(["a"])), "works on integers and floats"),
        (lambda: ops.sigmoid(ones(2, dtype="int32")), "works on floats"),
        (lambda: ops.clip(ones(2), low=np.nan), "not NaN"),
        (lambda: ops.clip(ones(2), low="0"), "must be a number"),
        (lambda: ops.clip(ones(2, dtype="uint8"), low=300), "uint8 can hold"),
        (lambda: ops.clip(ones(2, dtype="uint8"), high=0.5), "uint8 can hold"),
        (lambda: ops.batch_norm(ones(1, 3), *[ones(2)] * 4), r"must be \(3,\), not \(2,\)"),
        (lambda: ops.batch_norm(ones(2, axes="W"), *[ones(2)] * 4), "axis 'C'"),
        (lambda: ops.matmul(ones(2, 3), ones(2, 3)), "as many columns"),
        (lambda: ops.matmul(ones(), ones(2)), "cannot multiply"),
        (lambda: ops.matmul(ones(2, 1, 1), ones(3, 1, 1)), "cannot broadcast"),
        (lambda: ops.matmul(*[ones(1, dtype="float16")] * 2), "works on float32"),
        (lambda: ops.gemm(ones(2), ones(2, 2)), "two matrices"),
        (lambda: ops.gemm(ones(1, 2), ones(2, 2), ones(3, 2)), "is larger"),
        (lambda: ops.softmax(ones(2), axis=1), "cannot use axis 1"),
        (lambda: ops.softmax(ones(2, 2, 2), axis=(0, 2)), "neighbours"),
        (lambda: ops.softmax(ones(2), axis=()), "neighbours"),
        (lambda: ops.softmax(ones(2), axis=0.0), "integers"),
        (lambda: ops.max_pool2d(ones(1, 1, 2, 2), size=3), "fit the padded axis"),
        (lambda: ops.max_pool2d(ones(1, 1, 2, 2), size=1, padding=1), "wider than the padding"),
        (lambda: ops.max_pool2d(ones(1, 1, 2, 2), size=1, stride=0), "at least 1"),
        (lambda: ops.max_pool2d(ones(1, 1, 2, 2), size=2**40), "limit is 65,536"),
        (lambda: ops.max_pool2d(ones(1, 1, 2), size=2, padding=1), "cannot pad H"),
        (lambda: ops.global_max_pool(ones(1, 1, 0)), "needs a pixel"),
        (lambda: ops.global_max_pool(ones(1, 1, 2), out=ones(1, 1, 1, axes="HWC")), "by name"),
        (lambda: ops.concat([]), "no parts"),
        (lambda: ops.concat(ones(2)), "must be a list"),
        (lambda: ops.concat([ones(2, 3), ones(2, 4)]), "every other extent"),
        (lambda: ops.concat([ones(2, 3), ones(2)], axis=1), "every other extent"),
        (lambda: ops.pad(ones(2), widths=(1, 1)), "a pair"),
        (lambda: ops.pad(ones(2), widths=[(-2, -1)]), "cannot crop"),
        (lambda: ops.pad(ones(0), widths=[(1, 0)], mode="edge"), "nothing to repeat"),
        (lambda: ops.pad(ones(2), widths=[(1, 1)], mode="mirror"), "no mode 'mirror'"),
        (lambda: ops.pad(ones(2, dtype="uint8"), widths=[(1, 1)], value=-1), "out of bounds"),
        (lambda: ops.pad(ones(2), widths=[(0, 2**60)]), "cannot give"),
        (lambda: ops.pad(ones(2, dtype="int8"), widths=[(1, 1)], value=0.5), "whole number"),
        (lambda: ops.clip(ones(2), high=10**400), "beyond every dtype"),
        (lambda: ops.transpose(ones(2, 3), order=(0, 0)), "each of its 2 axes once"),
        (lambda: ops.reshape(ones(2, 3), shape=(4,)), "must multiply to 6"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(tl.TensorLabError, match=message):
        call()
