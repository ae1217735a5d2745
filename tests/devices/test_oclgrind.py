"""Every kernel's own tests, run again on Oclgrind, a simulator that checks each memory access.

Oclgrind exits with 0 whatever it finds, so its stderr is the verdict. Its check for uninitialised
values is left off, since version 21.10 crashes on correct vector code; the tests catch unwritten
elements by filling their outputs with NaN first.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPLAINT = re.compile(r"Invalid (read|write)|data race|divergence|OCLGRIND FATAL")
KERNEL_TESTS = [
    "tests/devices/test_contract.py",
    "tests/devices/test_repack.py",
    "tests/tensors/test_values.py",
    "tests/allocators/test_textures.py",
    "tests/ops",
]
# These convert to NC4HW4 and make the very launch that NC4HW4 makes. Conversions have their tests.
REPEATS = [
    "test_any_layout_on_any_device and (C4NHW4 or NC8HW8)",
    "test_windows and not (None and NC4HW4)",
]
OVERRUN = """
import tensorlab as tl
t = tl.Tensor.empty(4, device="opencl")
tl.Kernel("kernel void f(global float *x) { x[4] = 1; }", "f")(t, writes=[t], global_size=1)
t.numpy()
"""


@pytest.fixture
def grind(opencl):
    if shutil.which("oclgrind") is None:
        pytest.skip("oclgrind is not installed")

    def run(*arguments):
        command = ["oclgrind", "--data-races", sys.executable, *arguments]
        environment = os.environ | {"PYOPENCL_CTX": "oclgrind"}
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    return run


def test_a_planted_overrun_is_caught(grind):
    assert COMPLAINT.search(grind("-c", OVERRUN).stderr)


def test_the_kernels_are_clean(grind):
    chosen = f"opencl and not ({' or '.join(REPEATS)})"
    result = grind("-m", "pytest", "-qs", "-p", "no:nbval", "-k", chosen, *KERNEL_TESTS)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-2000:]
    assert re.search(r"\d+ passed", result.stdout)
    assert "skipped" not in result.stdout
    assert not COMPLAINT.search(result.stderr), result.stderr[:4000]
