import gzip
import json
import struct

import numpy as np
import onnx
import pytest

import tensorlab as tl
from tensorlab.io import test_sets
from tensorlab.io.test_sets import read_test_set


def record(name="x:0", data=(1, 2, 3, 4, 5, 6), **shape):
    return {"name": name, "shape": shape or {"batch": 1, "channels": 2}, "type": "", "data": data}


DOCUMENT = json.dumps({"inputs": [record()], "outputs": [record("y")]}, indent=1)
RAW = struct.pack("<q3fq2f", 3, 1, 2, 3, 2, 0.5, -1)


@pytest.fixture
def read(tmp_path):
    def read(content=DOCUMENT, name="set.json"):
        if isinstance(content, dict):
            content = json.dumps({"inputs": [content]})
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_test_set(tmp_path / name)

    return read


def rows(tensor):
    return tensor.numpy(axes="NC").tolist()


def test_the_data_decides_the_batch_and_names_lose_their_colon(read, device):
    found = read()
    tensor = found.inputs(device=device, layout="NC4HW4")["x"]
    assert (tensor.name, tensor.shape, tensor.shape.axes) == ("x", (3, 1, 1, 2), "NHWC")
    assert (tensor.dtype, tensor.layout, tensor.device) == (np.float32, tl.NC4HW4, device)
    assert rows(tensor) == rows(found.outputs()["y"]) == [[1, 2], [3, 4], [5, 6]]
    assert repr(found) == "<TestSet: x (3, 1, 1, 2) -> y (3, 1, 1, 2)>"
    assert list(read(record("a:0/b:10")).inputs()) == ["a:0/b:10"]


@pytest.mark.parametrize(
    ("count", "inputs", "outputs"),
    [
        (None, [[3, 4], [5, 6]], [[3, 4], [5, 6]]),
        (4, [[3, 4], [5, 6], [0, 0], [0, 0]], [[3, 4], [5, 6]]),
        (1, [[3, 4]], [[3, 4]]),
    ],
)
def test_inputs_are_padded_and_outputs_are_cut(read, count, inputs, outputs):
    assert rows(read().inputs(start=1, count=count)["x"]) == inputs
    assert rows(read().outputs(start=1, count=count)["y"]) == outputs


@pytest.mark.parametrize(("count", "start"), [(2, 9), (0, 0), (1, -1), (-1, 1), (None, 3)])
def test_a_batch_out_of_range_raises(read, count, start):
    for side in read().inputs, read().outputs:
        with pytest.raises(IndexError, match="which has 3"):
            side(start=start, count=count)


def test_writing_to_a_tensor_leaves_the_set_alone(read):
    found = read()
    found.outputs()["y"][...] = 0
    assert rows(found.outputs(count=1)["y"]) == [[1, 2]]


def test_data_is_channels_last_and_small_extents_mean_one(read):
    found = read(record(data=list(range(120)), batch=-1, depth=0, height=3, width=4, channels=5))
    assert found.inputs()["x"][1, 0, 2, 3] == 73


def test_eight_axes(read):
    deep = read(record(depth=3)).inputs(start=1)["x"]
    assert (deep.shape, deep.shape.axes) == ((1, 1, 1, 1, 3, 1, 1, 1), "SRNTDHWC")
    assert deep.numpy().ravel().tolist() == [4, 5, 6]
    sequence = read(record(sequenceLength=2))
    assert sequence.inputs()["x"].shape[:3] == (2, 1, 3)
    with pytest.raises(ValueError, match="cannot be batched"):
        sequence.inputs(count=1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("set.gz", gzip.compress(DOCUMENT.encode())),
        ("Set.JSON.GZ", gzip.compress(DOCUMENT.encode("utf-8-sig"))),
        ("set.json", DOCUMENT.replace("\n", "\r\n").encode("utf-16")),
        ("set.txt", DOCUMENT.replace("inputs", "Inputs").replace("channels", "CHANNELS")),
        ("set", json.dumps({"inputs": [record(data=[["1", 2], [3, 4], [5, 6]], channels="2.0")]})),
    ],
    ids=range(5),
)
def test_json_as_people_save_it(read, tmp_path, name, content):
    assert rows(read(content, name).inputs()["x"]) == [[1, 2], [3, 4], [5, 6]]
    assert [path.name for path in tmp_path.iterdir()] == [name]  # Nothing is unpacked beside it.


def test_raw(read):
    found = read(RAW, "set.RAW")
    assert found.inputs()["input"].shape == (1, 1, 1, 3)
    assert rows(found.inputs(count=2)["input"]) == [[1, 2, 3], [0, 0, 0]]
    assert rows(found.outputs()["output"]) == [[0.5, -1]]


@pytest.mark.parametrize(
    "content",
    [RAW[:-1], RAW[:20], b"", RAW + b"\0", struct.pack("<q", -1), struct.pack("<q", 2**60)],
)
def test_a_raw_block_of_the_wrong_length_raises(read, content):
    with pytest.raises(tl.TensorLabError, match=r"cut short|follow"):
        read(content, "set.raw")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DOCUMENT[:50], "line 5"),
        ("Test set\n" + DOCUMENT, "line 1"),
        ("[]", '"inputs"'),
        ('{"inputs": {"x": 1}}', "not a list"),
        ('{"inputs": [], "Inputs": []}', "repeats a key"),
        ("[" * 100_000, "nested"),
        (json.dumps({"inputs": [record("x"), record("x:0")]}), "Two tensors"),
        (record(chanels=2), "chanels"),
        (record() | {"shape": [1, 2]}, "must be an object"),
        (record(channels=2.5), "whole number"),
        (record(channels=4), "do not fill rows of 4"),
        (record(height=10**12, width=10**12), "do not fill"),
        (record(data=[]), "0 values"),
        (record(data=[1, None]), "numbers only"),
        (record(data=[[1, 2], [3]]), "numbers only"),
        (record(data=["1,5", "2"]), "1,5"),
    ],
    ids=range(16),
)
def test_a_malformed_set_is_explained(read, content, message):
    with pytest.raises(tl.TensorLabError, match=message):
        read(content)


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="limit"):
        read().inputs(count=10**12)
    monkeypatch.setattr(test_sets, "MAX_TEXT_BYTES", 2**20)
    with pytest.raises(ValueError, match=r"Decompressed.*limit of 1 MiB"):
        read(gzip.compress(b" " * 2**21), "set.json.gz")


def test_an_onnx_folder_keeps_order_dtypes_and_scalars(tmp_path):
    folder = tmp_path / "test_data_set_0"
    folder.mkdir()
    files = {f"input_{i}": (np.full((2, 3), i), f"in{i}:0") for i in range(11)}
    for stem, (array, name) in (files | {"output_0": (np.array(0.5, np.float16), "")}).items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / f"{stem}.pb")
    found = read_test_set(folder)
    inputs = found.inputs(start=1, count=2)
    assert list(inputs) == [f"in{i}" for i in range(11)]
    assert (rows(inputs["in10"]), inputs["in10"].dtype) == ([[10] * 3, [0] * 3], np.int64)
    assert found.outputs(start=1)["output_0"].numpy() == np.float16(0.5)
    with pytest.raises(ValueError, match="such as test_data_set_0"):
        read_test_set(tmp_path)


def test_a_real_onnx_set_gives_its_outputs(data_dir):
    import onnxruntime

    found = read_test_set(data_dir / "models/mnist_8/test_data_set_1")
    session = onnxruntime.InferenceSession(data_dir / "models/mnist_8.onnx")
    (image,), (expected,) = found.inputs().values(), found.outputs().values()
    (scores,) = session.run(None, {session.get_inputs()[0].name: image.numpy()})
    np.testing.assert_allclose(scores, expected.numpy(), rtol=1e-4)
