"""Windows that overlap, dropped in any order. Unless they are kept, NVIDIA and PoCL crash."""

import subprocess
import sys

import numpy as np
import pytest

import tensorlab as tl

cl = pytest.importorskip("pyopencl")
from tensorlab.core.devices.opencl.windows import OrderedWindows  # noqa: E402


@pytest.mark.parametrize("seed", range(20))
def test_windows_are_made_used_and_dropped_in_any_order(opencl, seed):
    random, step = np.random.default_rng(seed), opencl.alignment
    whole, expected, windows = opencl.new_buffer(32 * step), np.zeros(32 * step, np.uint8), []
    opencl.fill(whole, 0)
    for byte in range(200):
        start = step * int(random.integers(32))
        nbytes = int(random.integers(min(random.choice([step, 32 * step]), 32 * step - start))) + 1
        windows.append(opencl.window(whole, start, nbytes))
        used = windows[random.integers(len(windows))]
        opencl.fill(used, byte)
        expected[used.byte_offset :][: used.nbytes] = byte
        if random.random() < 0.8:
            del windows[random.integers(len(windows))]
    found = np.empty_like(expected)
    opencl.read(whole, found).wait()
    del whole, windows, used
    tl.Tensor([1.0], device=opencl)  # New memory lets go of what was kept.
    assert np.array_equal(found, expected)


def test_a_window_is_kept_just_as_long_as_a_later_one_overlaps_it(opencl):
    keeper, step = OrderedWindows(), opencl.alignment
    whole = cl.Buffer(opencl.context, cl.mem_flags.READ_WRITE, 4 * step)

    def kept():
        return [each.start // step for windows in keeper._kept.values() for each in windows]

    outer, apart = keeper.cut(whole, 0, 2 * step), keeper.cut(whole, 2 * step, step)
    inner = keeper.cut(whole, step, 8)
    del outer, apart
    keeper.cut(whole, 3 * step, 8)
    assert kept() == [0, 1, 3]
    keeper.release_buffers()
    assert kept() == [0, 1]
    del inner
    keeper.release_buffers()
    assert (kept(), whole.reference_count) == ([], 1)


@pytest.mark.slow
def test_python_exits_cleanly_with_windows_that_overlap(opencl):
    script = f"""import tensorlab as tl
device = tl.get_device({opencl.name!r})
whole = device.new_buffer(4096)
a, b, c = (device.window(whole, 0, nbytes) for nbytes in (64, 32, 16))
for each in a, b, c:
    device.fill(each, 1)
del a"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_windows_may_be_dropped_while_queued_work_uses_them(opencl):
    script = f"""import numpy as np, tensorlab as tl
device, random = tl.get_device({opencl.name!r}), np.random.default_rng(0)
step = device.alignment
for _ in range(2000):
    whole = device.new_buffer(32 * step)
    for start in random.integers(31, size=40).tolist():
        device.fill(device.window(whole, start * step, 2 * step), 1)
    device.read(whole, np.empty(32 * step, np.uint8)).wait()"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
