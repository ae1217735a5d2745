import numpy as np
import pytest

import tensorlab as tl
from tensorlab.course import kernel_trial
from tensorlab.course.checking import judge
from tensorlab.errors import DeviceError

SOURCE = "kernel void pack4(global const float *x, global float *out, int c, int p) { BODY }"


@pytest.mark.slow
def test_a_kernel_that_never_ends_is_stopped(opencl, monkeypatch):
    monkeypatch.setattr(kernel_trial, "TIME_LIMIT_SECONDS", 3)
    endless = SOURCE.replace("BODY", "while (c > 0) *(volatile global float *)out = 1;")
    status, detail = judge("pack kernel", endless)
    assert status == "not yet"
    assert "stopped after 3 seconds" in detail


def test_a_kernel_that_crashes_leaves_this_process_working(opencl):
    if not opencl.is_cpu:
        pytest.skip("not on this device: a stray write on a GPU could upset the display")
    status, detail = judge("pack kernel", SOURCE.replace("BODY", "out[(long)c << 58] = 1;"))
    assert status == "not yet"
    assert "crashed its process" in detail
    np.testing.assert_array_equal(tl.ops.relu(tl.Tensor([-1.0, 2.0], device=opencl)), [0, 2])


def test_dots_are_a_blank_except_in_a_comment(monkeypatch):
    def no_driver(name):
        raise DeviceError("No driver was found.")

    monkeypatch.setattr(tl, "get_device", no_driver)
    assert judge("pack kernel", SOURCE.replace("BODY", "out[0] = ...;")).status == "not attempted"
    verdict = judge("pack kernel", SOURCE.replace("BODY", "/* so... */ out[0] = 1;") + "// ...")
    assert verdict == ("not checked", "This exercise needs OpenCL. No driver was found.")
