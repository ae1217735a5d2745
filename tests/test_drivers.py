"""Installing the OpenCL driver, from a channel of stand-in packages on this disk."""

import hashlib
import io
import json
import os
import socket
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tensorlab import drivers
from tensorlab.cli import main
from tensorlab.core.devices import own_driver
from tensorlab.errors import DeviceError

rattler = pytest.importorskip("rattler")
PLACEHOLDER = "/where/it/was/built"


def publish(subdir, name, path, version="7.1"):
    """Write a package of one file, which names the folder that it is installed in."""
    index = {"name": name, "version": version, "build": "0", "build_number": 0}
    index["subdir"] = subdir.name
    entry = {"_path": path, "path_type": "hardlink", "prefix_placeholder": PLACEHOLDER}
    paths = {"paths_version": 1, "paths": [entry | {"file_mode": "text"}]}
    files = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(paths)}
    package = subdir / f"{name}-{version}-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        for member, text in (files | {path: PLACEHOLDER}).items():
            info = tarfile.TarInfo(member)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return {package.name: index | {"sha256": hashlib.sha256(package.read_bytes()).hexdigest()}}


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """The channel's folder for this platform, on a machine where no OpenCL device works."""
    subdir = tmp_path / "channel" / str(rattler.Subdir.current())
    subdir.mkdir(parents=True)
    packages = publish(subdir, "pocl-cpu", "lib/libpocl.so")
    packages |= publish(subdir, f"ld_impl_{subdir.name}", "bin/ld")
    (subdir / "repodata.json").write_text(json.dumps({"packages": packages}))
    (subdir.parent / "noarch").mkdir()
    (subdir.parent / "noarch" / "repodata.json").write_text("{}")
    monkeypatch.setattr(drivers, "CHANNEL", subdir.parent.as_uri())
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "my data"))

    def no_device(name):
        raise DeviceError("None works.")

    monkeypatch.setattr(drivers, "get_device", no_device)
    return subdir


def assert_installed():
    folder = own_driver.folder()
    assert (folder / "lib" / "libpocl.so").read_text() == str(folder)
    assert (folder / "bin" / "ld").is_file()
    assert sorted(path.name for path in folder.parent.iterdir()) == ["pocl", "pocl.lock"]


def refusal(capsys):
    assert main(["devices", "--install"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert own_driver.library() is None
    return line


def test_an_install_that_was_cut_off_is_completed_by_the_next(channel, capsys):
    (package,) = channel.glob("ld_impl*")
    whole = package.read_bytes()
    package.write_bytes(whole[:50])
    assert "was not installed" in refusal(capsys)
    package.write_bytes(whole)
    drivers.ensure_driver()
    assert_installed()


def test_of_two_installs_at_once_one_does_the_work(channel, capsys):
    with ThreadPoolExecutor() as pool:
        for job in [pool.submit(drivers.install) for _ in range(2)]:
            job.result()
    assert capsys.readouterr().out.count("Installing") == 1
    assert_installed()


def test_an_installed_driver_that_does_not_work_is_replaced(channel):
    drivers.ensure_driver()
    (own_driver.folder() / "bin" / "ld").unlink()
    drivers.ensure_driver()
    assert_installed()


def test_with_no_network_there_is_one_short_message(channel, monkeypatch, capsys):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(drivers, "CHANNEL", f"http://127.0.0.1:{deaf.getsockname()[1]}/x")
        line = refusal(capsys)
    assert "Cannot reach conda-forge" in line
    assert len(line) < 120


@pytest.mark.parametrize(
    ("platform", "advice"), [("linux", "pocl-opencl-icd"), ("darwin", "conda"), ("win32", "Intel")]
)
def test_where_there_is_no_driver_for_us_it_says_what_to_install(
    channel, monkeypatch, capsys, platform, advice
):
    (channel / "repodata.json").write_text("{}")
    monkeypatch.setattr(drivers, "sys", SimpleNamespace(platform=platform))
    assert advice in refusal(capsys)


def test_a_mac_gets_a_pyopencl_that_can_load_the_driver_and_no_other_module(channel, monkeypatch):
    modules = f"lib/python{drivers.PYTHON}/site-packages"
    packages = publish(channel, "pocl-cpu", "lib/libpocl.dylib")
    packages |= publish(channel, "ocl_icd_wrapper_apple", "etc/OpenCL/vendors/apple.icd")
    packages |= publish(channel, "pyopencl", f"{modules}/pyopencl/__init__.py")
    packages |= publish(channel, "python", f"{modules}/pytools/__init__.py", drivers.PYTHON)
    (channel / "repodata.json").write_text(json.dumps({"packages": packages}))
    monkeypatch.setattr(drivers, "sys", SimpleNamespace(platform="darwin"))
    drivers.ensure_driver()
    script = "import tensorlab, importlib.util as u, sys; print(u.find_spec(sys.argv[1]).origin)"
    for name, is_ours in [("pyopencl", True), ("pytools", False)]:
        found = subprocess.check_output([sys.executable, "-c", script, name], text=True)
        assert found.startswith(str(own_driver.folder())) == is_ours


def test_without_rattler_it_names_the_extra(channel, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert '"opencl" extra' in refusal(capsys)


@pytest.mark.parametrize(
    ("working", "upgrade", "installs"),
    [
        ("cpu (Portable Computing Language, 3.0-rc2)", False, False),
        ("cpu (Portable Computing Language, 3.0-rc2)", True, True),
        ("cpu (Portable Computing Language, 7.1)", True, False),
        ("Radeon (rusticl, 3.0)", True, False),
    ],
)
def test_a_working_driver_is_enough_unless_it_is_an_old_pocl_to_upgrade(
    channel, monkeypatch, working, upgrade, installs
):
    monkeypatch.setattr(drivers, "get_device", lambda name: SimpleNamespace(description=working))
    drivers.ensure_driver(upgrade=upgrade)
    assert own_driver.folder().parent.exists() == installs


def test_the_driver_is_offered_once_and_beside_the_users_own(channel, monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", "libgpu.so")
    drivers.install()
    own_driver.offer()
    own_driver.offer()
    assert os.environ["OCL_ICD_FILENAMES"] == f"libgpu.so:{own_driver.library()}"


def test_taking_the_offer_back_leaves_no_empty_list(channel, monkeypatch):
    drivers.install()
    monkeypatch.setenv("OCL_ICD_FILENAMES", own_driver.library())
    own_driver.offer(False)
    assert "OCL_ICD_FILENAMES" not in os.environ
