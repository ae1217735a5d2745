"""Machines where OpenCL is missing or broken, staged in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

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

NO_SYSTEM_DRIVERS = {"OCL_ICD_VENDORS": str(Path(__file__).parent), "PYOPENCL_CTX": ""}
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def discovery():
    return pytest.importorskip("tensorlab.core.devices.opencl.discovery", exc_type=ImportError)


@pytest.fixture(scope="module")
def no_wheel(discovery, tmp_path_factory):
    """The environment of a machine that pip has no PoCL for: the wheel puts it inside pyopencl."""
    folder, package = tmp_path_factory.mktemp("no-wheel"), Path(discovery.cl.__file__).parent
    shutil.copytree(package, folder / "pyopencl", ignore=shutil.ignore_patterns("*pocl*"))
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def installed(no_wheel):
    """An environment in which `--install` has run. The driver stays in the cache for next time."""
    data = Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tensorlab", "installed"
    )
    environment = NO_SYSTEM_DRIVERS | {"XDG_DATA_HOME": str(data)}
    script = "from tensorlab.cli import main; main(['devices', '--install'])"
    result = run(script, **environment, **no_wheel)
    if not (data / "tensorlab" / "pocl").exists():
        pytest.skip(f"no driver was installed: {result.stdout}{result.stderr}")
    return environment


def run(script, **environment):
    environment = os.environ | {"TENSORLAB_DEVICE": "", "PYTHONWARNINGS": "always"} | environment
    environment.pop("OCL_ICD_FILENAMES", None)  # as before tensorlab was imported
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_without_pyopencl_auto_warns_once_and_an_explicit_request_raises():
    result = run("import sys; sys.modules['pyopencl'] = None" + ASK)
    assert result.stdout.startswith("cpu cpu\npyopencl cannot be imported")
    assert result.stderr.count("Using the CPU device") == 1
    assert '"opencl" extra' in result.stdout
    assert '"opencl" extra' in result.stderr


def test_a_listed_device_that_cannot_build_is_not_used(opencl):
    result = run(ASK, PYOPENCL_BUILD_OPTIONS="-no-such-option")
    assert result.stdout.startswith("cpu cpu\n")
    (_, message) = result.stdout.splitlines()
    assert "cannot launch a kernel, because its compiler fails." in message
    assert message.endswith("run `tensorlab devices --install`.")


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (
            "clBuildProgram failed\nerror: unknown target CPU 'generic'",
            "too old for this processor",
        ),
        ("error: linker command failed with exit code 1\nwrote 0 instead of 42", "no linker"),
        ("the kernel wrote 0 instead of 42", "wrong answer"),
        ("Segmentation fault", "crashes"),
    ],
)
def test_a_drivers_log_becomes_a_sentence(discovery, monkeypatch, tmp_path, log, cause):
    (tmp_path / "probe.py").write_text(f"raise SystemExit({log!r})")
    monkeypatch.setattr(discovery, "PROBE", tmp_path / "probe.py")
    assert cause in discovery._probe.__wrapped__("opencl:0:0")


def test_a_warm_cache_does_not_hide_a_missing_linker(installed, no_wheel, tmp_path):
    machine = installed | no_wheel | {"XDG_CACHE_HOME": str(tmp_path), "PATH": ""}
    assert run(ASK, **machine).stdout.startswith("opencl:")
    result = run(ASK, POCL_PATH_CLANG=str(tmp_path / "clang"), **machine)  # it looks beside clang
    assert result.stdout.startswith("cpu cpu\n")
    assert "finds no linker" in result.stdout


def test_a_probe_cache_that_cannot_be_kept_does_not_condemn_a_device(opencl, tmp_path):
    (tmp_path / "tensorlab").touch()
    assert run(ASK, XDG_CACHE_HOME=str(tmp_path)).stdout.startswith("opencl:")


def test_an_unwritable_home_is_named_as_the_cause(opencl, tmp_path):
    result = run(ASK, XDG_CACHE_HOME=os.devnull, POCL_CACHE_DIR=str(tmp_path))
    assert "set XDG_CACHE_HOME" in result.stdout


def test_a_gpu_comes_first_and_the_newer_of_two_pocls_before_the_older(discovery, monkeypatch):
    def platform(name, version, kind=discovery.cl.device_type.CPU):
        found = SimpleNamespace(name=name)
        device = SimpleNamespace(platform=found, driver_version=version, type=kind)
        found.get_devices = lambda: [device]
        return found

    def broken():
        raise discovery.cl.RuntimeError("clGetDeviceIDs failed")

    platforms = [
        *(platform(discovery.POCL, version) for version in ("3.0-rc2", "10.0", "7.1")),
        SimpleNamespace(get_devices=broken),
        platform("Intel", "2026.1"),
        platform("NVIDIA", "1", discovery.cl.device_type.GPU),
    ]
    monkeypatch.setattr(discovery.cl, "get_platforms", lambda: platforms)
    assert list(discovery.candidates()) == [f"opencl:{p}:0" for p in (5, 4, 1, 2, 0)]


def test_the_installed_driver_needs_no_linker_and_hides_no_other(installed):
    others = run("import pyopencl as cl; print(len(cl.get_platforms()))", **NO_SYSTEM_DRIVERS)
    script = "import tensorlab as tl; print(*(d.description for d in tl.list_devices()), sep='\\n')"
    working = run(script, PATH="", **installed).stdout
    assert working.count("Portable Computing Language, 7.") == int(others.stdout) + 1


def test_the_installed_driver_is_left_out_where_a_gpu_works_without_it(installed):
    script = """
import tensorlab as tl
from tensorlab.core.devices import own_driver
from tensorlab.core.devices.opencl import discovery
discovery._probe = {{"opencl:gpu": {!r}}}.__getitem__
discovery.candidates()
print(own_driver.was_missed())
"""
    assert run(script.format(None), **installed).stdout == "True\n"
    assert run(script.format("it crashes"), **installed).stdout == "False\n"


def test_a_driver_that_came_too_late_for_the_loader_is_not_mistaken_for_another(installed):
    """A device is proven in a child process, which must not see a driver that its parent lacks."""
    count = "import pyopencl as cl; print(len(cl.get_platforms()), flush=True)"
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {count!r}])"
    script = f"{count}; import tensorlab as tl; tl.get_device('opencl'); {child}"
    ours, childs = run(script, **installed | {"OCL_ICD_VENDORS": ""}).stdout.split()
    assert ours == childs


def test_a_driver_that_came_too_late_for_the_loader_is_named_as_the_cause(installed, no_wheel):
    too_early = "import pyopencl as cl\ntry: cl.get_platforms()\nexcept cl.Error: pass"
    result = run(too_early + ASK, **installed, **no_wheel)
    assert result.stdout.startswith("cpu cpu\n")
    assert "call tl.get_device() before you use pyopencl" in result.stdout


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
    assert not {"pyopencl", "rattler", "matplotlib", "ipywidgets", "onnx"} & set(loaded)
    assert all(hasattr(tl, name) for name in tl.__all__)
