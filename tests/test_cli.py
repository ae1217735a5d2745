import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.cli import main

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))


def test_lessons_never_overwrite_a_learners_work(tmp_path, capsys):
    folder = tmp_path / "my lessons"
    assert main(["lessons", str(folder)]) == 0
    (folder / NOTEBOOKS[0]).write_text("my answers")
    (folder / NOTEBOOKS[1]).unlink()
    assert main(["lessons", str(folder)]) == 0
    assert sorted(path.name for path in folder.iterdir()) == NOTEBOOKS
    assert (folder / NOTEBOOKS[0]).read_text() == "my answers"
    assert "Copied 1 " in capsys.readouterr().out


def test_a_file_in_the_way_is_a_message(tmp_path, capsys):
    (tmp_path / "taken").touch()
    assert main(["lessons", str(tmp_path / "taken")]) == 1
    assert "taken" in capsys.readouterr().err


def test_devices(device, capsys):
    assert main(["devices"]) == 0
    assert f"works: {device.description}" in capsys.readouterr().out


def test_installing_needs_nothing_where_a_driver_works(opencl, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert main(["devices", "--install"]) == 0
    assert " works: " in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_lab_puts_the_command_on_the_path(tmp_path, monkeypatch):
    pytest.importorskip("jupyterlab")
    (tmp_path / "jupyter_lab_config.py").write_text("import os; os.system('tensorlab lessons new')")
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", os.defpath)
    assert main(["lab", str(tmp_path), "--show-config"]) == 0
    assert (tmp_path / "new" / NOTEBOOKS[0]).is_file()


@pytest.mark.slow
def test_lab_serves_the_index(tmp_path):
    pytest.importorskip("jupyterlab")
    script = "import sys; from tensorlab.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "lab", str(tmp_path), "--show-config"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert f"/lab/tree/{NOTEBOOKS[0]}" in shown
    assert (tmp_path / NOTEBOOKS[0]).is_file()


@pytest.mark.slow
def test_a_built_wheel_carries_the_lessons_and_kernels(tmp_path, opencl):
    builders = pytest.importorskip("hatchling.builders.wheel")
    (wheel,) = builders.WheelBuilder(str(ROOT)).build(
        directory=str(tmp_path), versions=["standard"]
    )
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    script = """
import tensorlab as tl, tensorlab.cli
tensorlab.cli.main(["lessons", "out"])
print(tl.__file__, tl.ops.relu(tl.Tensor([-1, 2], device="opencl")).numpy())
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert f"{tmp_path / 'site' / 'tensorlab' / '__init__.py'} [0 2]" in shown.decode()
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == NOTEBOOKS
    assert (tmp_path / "site" / "tensorlab" / "py.typed").is_file()


def test_diagnose_takes_one_of_several_arrays_by_name(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    boxes, scores = np.random.default_rng(0).random((2, 5, 40), np.float32)
    np.savez("port.npz", boxes=boxes, scores=scores)
    np.save("scores.npy", scores)
    assert main(["diagnose", "port.npz", "scores.npy"]) == 2
    assert "--name" in capsys.readouterr().err
    assert main(["diagnose", "port.npz", "scores.npy", "--name", "scores"]) == 0
    assert main(["diagnose", "port.npz", "scores.npy", "--name", "boxes"]) == 1
    assert main(["diagnose", ".", ".", "--name", "boxes"]) == 2


@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
def test_the_named_array_is_counted_before_it_is_read(tmp_path, capsys, monkeypatch, suffix):
    arrays = {"a": np.arange(4.0), "b": np.arange(40.0)}
    path = str(tmp_path / f"port.{suffix}")
    if suffix == "npz":
        np.savez(path, **arrays)
    else:
        pytest.importorskip("safetensors.numpy").save_file(arrays, path)
    monkeypatch.setattr("tensorlab.io.sizes.MAX_ELEMENTS", 10)
    assert main(["diagnose", path, path, "--name", "a"]) == 0
    assert main(["diagnose", path, path, "--name", "b"]) == 2
    assert f"port.{suffix} has 40 elements" in capsys.readouterr().err


def test_diagnose(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).random((2, 1, 5, 6, 7), np.float32)
    for folder, arrays in {"ref": values, "packed": map(tl.NC4HW4.pack, values)}.items():
        Path(folder).mkdir()
        for number, array in enumerate(arrays):
            np.save(f"{folder}/{number}.npy", array)
    assert main(["diagnose", "packed/0.npy", "ref/0.npy"]) == 0
    assert "NC4HW4" in capsys.readouterr().out
    assert main(["diagnose", "packed/1.npy", "ref/0.npy"]) == 1
    assert main(["diagnose", "packed", "ref", "--html", "layers.html"]) == 0
    assert "SQNR" in Path("layers.html").read_text("utf-8")
    Path("packed/1.npy").unlink()
    capsys.readouterr()
    assert main(["diagnose", "packed", "ref", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["unchecked"] == ["1"]
    for pair in ("absent", "ref"), ("ref/0.npy", "ref"), ("ref/0.npy", "net.onnx"):
        assert main(["diagnose", *pair]) == 2
        assert capsys.readouterr().err.startswith("tensorlab: ")
