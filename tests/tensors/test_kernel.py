import numpy as np
import pytest

import tensorlab as tl

SHIFT = tl.Kernel(
    """kernel void shift(global const float *x, global float *y, float by) {
        y[get_global_id(0)] = x[get_global_id(0)] + by;
    }""",
    "shift",
)


def test_a_kernel_follows_the_state_table_and_leaves_padding_zero(opencl):
    x = tl.Tensor([1.0, 2.0, 3.0], layout="NC4HW4")
    y = tl.Tensor.like(x)
    SHIFT(x, y, 1, reads=[x], writes=[y])
    assert (x.state, y.state) == (tl.State.SYNCED, tl.State.DEVICE)
    y[0] = 10
    SHIFT(y, y, 0.5, reads=[y], writes=[y])
    assert y.storage().tolist() == [10.5, 3.5, 4.5, 0]


def test_a_build_failure_gives_the_compilers_log(opencl):
    t = tl.Tensor([1.0])
    with pytest.raises(tl.TensorLabError, match="undeclared identifier 'typo'"):
        tl.Kernel("kernel void f(global float *x) { *x = typo; }", "f")(t, writes=[t])
    with pytest.raises(ValueError, match=r"no kernel 'g'; it has \['shift'\]"):
        tl.Kernel(SHIFT.source, "g")(t, writes=[t])
    assert t.state is tl.State.HOST


def test_wrong_arguments_are_refused_before_anything_moves(opencl):
    x, y, integers = tl.Tensor([1.0]), tl.Tensor([2.0]), tl.Tensor(np.ones(1, "int32"))
    for arguments, reads, message in [
        ((x, y, 1), [], "must be the same"),
        ((x, y), [x], "not 2 arguments"),
        ((integers, y, 1), [integers], "tensor of int32"),
        ((x, y, "1"), [x], "float by"),
        ((3, y, 1), [], r"float\* x"),
    ]:
        with pytest.raises(tl.TensorLabError, match=message):
            SHIFT(*arguments, reads=reads, writes=[y])
    assert x.state is y.state is tl.State.HOST


def test_the_cpu_device_cannot_run_one():
    t = tl.Tensor([1.0], device="cpu")
    with pytest.raises(tl.TensorLabError, match="cannot run on cpu"):
        SHIFT(t, t, 1, reads=[t], writes=[t])
