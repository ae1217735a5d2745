"""Machines where OpenCL is missing or broken, staged in fresh processes."""

import os
import subprocess
import sys

import pytest

import tensorlab as tl

ASK = """
import tensorlab as tl
print(tl.get_device("auto"), tl.get_device("auto"))
try:
    tl.get_device("opencl")
except tl.TensorLabError as error:
    print(error)
"""


def run(script, **environment):
    environment = os.environ | {"TENSORLAB_DEVICE": "", "PYTHONWARNINGS": "always"} | environment
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_without_pyopencl_auto_warns_once_and_an_explicit_request_raises():
    result = run("import sys; sys.modules['pyopencl'] = None" + ASK)
    assert result.stdout.startswith("cpu cpu\npyopencl cannot be imported")
    assert result.stderr.count("Using the CPU device") == 1
    assert "pocl-cpu" in result.stdout
    assert "pocl-cpu" in result.stderr


def test_a_listed_device_that_cannot_build_is_not_used(opencl):
    result = run(ASK, PYOPENCL_BUILD_OPTIONS="-no-such-option")
    assert result.stdout.startswith("cpu cpu\n")
    assert "cannot launch a kernel" in result.stdout


def test_pyopencl_ctx_is_honoured_and_a_wrong_one_lists_the_devices(opencl, monkeypatch):
    monkeypatch.setenv("PYOPENCL_CTX", opencl.info.platform.name[:5].lower())
    assert tl.get_device("opencl") is opencl
    monkeypatch.setenv("PYOPENCL_CTX", "no such platform")
    with pytest.raises(tl.TensorLabError, match=opencl.name):
        tl.get_device("opencl")


def test_auto_follows_the_environment(monkeypatch):
    monkeypatch.setenv("TENSORLAB_DEVICE", "cpu")
    assert tl.get_device("auto").name == "cpu"
    monkeypatch.setenv("TENSORLAB_DEVICE", "cuda")
    with pytest.raises(ValueError, match="no device 'cuda'"):
        tl.get_device("auto")


def test_a_forked_child_gets_an_error_instead_of_a_hang(opencl, monkeypatch):
    t = tl.Tensor([1.0], device=opencl)
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(tl.TensorLabError, match="spawn"):
            t.numpy()


def test_importing_loads_nothing_heavy():
    loaded = run("import sys, tensorlab; print(*sys.modules)").stdout.split()
    assert not {"pyopencl", "matplotlib", "ipywidgets", "onnx"} & set(loaded)
    assert all(hasattr(tl, name) for name in tl.__all__)
