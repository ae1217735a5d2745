"""A "port" here is the same network written in NumPy, with one fault put in."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from faults import photo

import tensorlab as tl
from tensorlab.diagnosis import layer_status
from tensorlab.diagnosis.layers import diagnose_layers
from tensorlab.models.model import load_model, node_outputs

RANDOM = np.random.default_rng(0)
X, W1, B1, W2 = (
    RANDOM.standard_normal(shape).astype(np.float32)
    for shape in [(2, 3, 6, 7), (5, 3, 1, 1), (5,), (9, 5, 1, 1)]
)


@pytest.fixture(scope="module")
def proto():
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[2, 3, 6, 7] x) => (float[2, 9, 6, 7] y) {
            [stem] "/stem/conv:0" = Conv(x, w1, b1)
            relu = Relu("/stem/conv:0")
            mixed = Conv(relu, w2)
            y = Tanh(mixed)
        }""")
    for name, array in {"w1": W1, "b1": B1, "w2": W2}.items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return proto


@pytest.fixture(scope="module")
def model(proto):
    return load_model(proto)


def port(x=X, bias=B1, relu=lambda values: np.maximum(values, 0), weights=W2):
    stem = np.einsum("nchw,ocij->nohw", x, W1) + bias[:, None, None]
    mixed = np.einsum("nchw,ocij->nohw", relu(stem), weights)
    return {"_stem_conv_0": stem, "relu": relu(stem), "mixed": mixed, "y": np.tanh(mixed)}


def save(folder, values, layouts=("C4NHW4", "NHWC", "NC8HW8", "NCHW")):
    np.save(folder / "x.npy", X)
    for (name, array), layout in zip(values.items(), layouts, strict=False):
        tl.Layout(layout).pack(array).tofile(folder / f"{name}.bin")
    return folder


def statuses(found):
    return [layer.status for layer in found.layers]


def test_a_repacked_weight_among_the_dumps_is_a_copy_unless_it_has_changed(tmp_path, model):
    tl.NC4HW4.pack(W2).tofile(save(tmp_path, port()) / "mixed_raster_0.bin")
    assert diagnose_layers(tmp_path, model).ok
    tl.NC4HW4.pack(W2 + 1).tofile(tmp_path / "mixed_raster_0.bin")
    assert diagnose_layers(tmp_path, model).unchecked == ["mixed_raster_0.bin"]


@pytest.mark.parametrize("gain", [1, 2])
def test_a_quantised_constant_is_a_copy_too_unless_it_was_scaled(tmp_path, gain):
    priors, x = np.random.default_rng(0).random((2, 1, 50, 4), dtype=np.float32)
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[1, 50, 4] x) => (float[1, 50, 4] y) { a = Mul(x, priors)  y = Exp(a) }""")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(priors, "priors"))
    for name, values in {"465": gain * priors, "a": x * priors, "y": np.exp(x * priors)}.items():
        np.save(tmp_path / f"{name}.npy", np.round(values * 255) / 255)
    found = diagnose_layers(tmp_path, tl.load_model(proto), inputs={"x": x})
    assert found.ok == ("of weights: 465.npy" in str(found)) == (gain == 1)


def test_layers_that_are_only_stored_differently_do_not_differ(tmp_path, proto):
    onnx.save(proto, tmp_path / "net.onnx")
    found = diagnose_layers(save(tmp_path, port()), tmp_path / "net.onnx")
    assert found.ok
    assert statuses(found) == ["stored differently"] * 3 + ["same"]
    assert "None of the 4" in str(found)
    assert "left out: net.onnx" in str(found)


@pytest.mark.parametrize(
    ("fault", "name", "cause"),
    [
        ({"bias": 0 * B1}, "/stem/conv:0", "offset by"),
        ({"x": X[:, :, ::-1]}, "/stem/conv:0", "flipped"),
        ({"x": X[:, ::-1]}, "/stem/conv:0", "nearest C4NHW4"),
        ({"relu": lambda values: values.clip(0, 3)}, "relu", "nearest NHWC"),
        ({"weights": W2 * np.float32(1.01)}, "mixed", "scaled by 1.01"),
        ({"weights": W2[:, ::-1]}, "mixed", "nothing fits"),
    ],
)
def test_the_first_real_difference_is_found(tmp_path, model, fault, name, cause):
    found = diagnose_layers(save(tmp_path, port(**fault)), model)
    assert found.first.name == name
    assert found.suspects == [name]
    assert cause in found.first.summary
    assert name in found.verdict


def test_layers_without_a_dump_stay_under_suspicion(tmp_path, model):
    save(tmp_path, port(relu=np.abs))
    (tmp_path / "relu.bin").unlink()
    found = diagnose_layers(tmp_path, model)
    assert (found.first.name, found.suspects) == ("mixed", ["relu", "mixed"])
    assert "no dump" in str(found)


def test_an_activation_fused_into_its_layer_is_no_fault(tmp_path, model):
    values = port()
    found = diagnose_layers(save(tmp_path, {"stem": values["relu"], "y": values["y"]}), model)
    assert found.first is None
    assert found.layers[0].op == "Conv + Relu"


def test_half_precision_and_quantisation_are_storage(tmp_path, model):
    values = port()
    save(tmp_path, {name: values[name].astype(np.float16) for name in ("mixed", "y")})
    np.save(tmp_path / "relu.npy", np.rint(values["relu"] * 15 - 128).astype(np.int8))
    assert statuses(diagnose_layers(tmp_path, model, dtype="float16")) == ["stored differently"] * 3
    assert statuses(diagnose_layers(tmp_path, model)) == ["stored differently"] * 3


def test_a_short_file_is_not_a_fault_but_an_unwritten_end_is(tmp_path, model):
    values = port()
    save(tmp_path, {})
    values["relu"].ravel()[:300].tofile(tmp_path / "relu.bin")
    values["mixed"][1, 5:] = 0
    values["mixed"].tofile(tmp_path / "mixed.bin")
    assert statuses(diagnose_layers(tmp_path, model)) == ["cut short", "differs"]


def test_file_names_as_tools_write_them(tmp_path, model):
    values = port()
    (tmp_path / "stem").mkdir()
    np.save(tmp_path / "stem/conv.npy", values["_stem_conv_0"])
    np.savetxt(tmp_path / "002_ReLU.TXT", values["relu"].ravel())
    onnx.save_tensor(onnx.numpy_helper.from_array(values["y"], "y"), tmp_path / "output_0.pb")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    X.tofile(tmp_path / "x.raw")
    found = diagnose_layers(tmp_path, model)
    assert [layer.name for layer in found.layers] == ["/stem/conv:0", "relu", "y"]
    assert statuses(found) == ["same"] * 3
    assert found.notes == ["x.raw has no shape: it was read in the model's own order."]


def test_a_dump_of_the_input_is_checked_against_the_given_input(tmp_path, model):
    save(tmp_path, port(x=X[:, ::-1]))
    np.save(tmp_path / "x.npy", X[:, ::-1])
    found = diagnose_layers(tmp_path, model, inputs={"x": X})
    assert (found.first.name, found.first.op) == ("x", "input")
    assert "BGR" in found.first.summary


def test_mistakes_are_explained(tmp_path, model):
    def refused(message, folder=tmp_path, **options):
        with pytest.raises(tl.TensorLabError, match=message):
            diagnose_layers(folder, model, **options)

    refused("Cannot find", tmp_path / "absent")
    refused("no dump of 'x'")
    refused("No file .* is named after", inputs={"x": X})
    save(tmp_path, port())
    refused("is a file", tmp_path / "x.npy")
    refused("'z'", inputs={"z": X})
    np.save(tmp_path / "x.npy", X.transpose(0, 2, 3, 1))
    refused(r"takes 'x' as \(2, 3, 6, 7\)")
    np.save(tmp_path / "relu.npy", X)
    refused("both dumps of 'relu'")


def write(folder, arrays):
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return folder


# Where names fail

HEADS = """<ir_version: 8, opset_import: ["": 17]>
net (float[2, 3, 6, 7] x) => (float[2, 3, 6, 7] boxes, float[2, 3, 6, 7] scores)
{ a = Exp(x)  b = Sin(a)  boxes = Cos(b)  scores = Sigmoid(b) }"""
A = np.exp(X)
B = np.sin(A)
BOXES, SCORES = np.cos(B), 1 / (1 + np.exp(-B))
RUBBISH = RANDOM.random(X.shape, np.float32)


@pytest.fixture(scope="module")
def heads():
    model = load_model(onnx.parser.parse_model(HEADS))
    return lambda folder, dumps: diagnose_layers(write(folder, dumps), model, inputs={"x": X})


def test_swapped_outputs(tmp_path, heads):
    found = heads(tmp_path, {"b": B, "boxes": SCORES, "scores": BOXES})
    assert found.first.name == "boxes"
    assert "Swapped: boxes.npy holds scores, scores.npy holds boxes." in found.notes


@pytest.mark.parametrize("names", ["8 9 21 100", "blob8 blob9 blob21 blob100", "k_q z_p m d"])
@pytest.mark.parametrize("layout", ["NCHW", "C4NHW4", "WHCN"])
def test_dumps_are_matched_by_value(tmp_path, heads, names, layout):
    def dumps(*arrays):
        return dict(zip(names.split(), map(tl.Layout(layout).pack, arrays), strict=True))

    found = heads(tmp_path, dumps(A, B, BOXES, SCORES))
    assert found.ok
    assert [layer.file.stem for layer in found.layers] == names.split()
    broken = heads(tmp_path, dumps(A, B, BOXES + 0.3, SCORES))
    assert not broken.ok
    assert layout == "WHCN" or broken.first.name == "boxes"


@pytest.mark.parametrize(
    ("dumps", "first"),
    [
        ({"1": A, "2": RUBBISH, "3": np.cos(RUBBISH), "4": RUBBISH / 2}, "b"),
        (
            {
                "1": A,
                "2": RUBBISH,
                "3": RUBBISH.ravel()[:7],
                "4": np.sin(RUBBISH),
                "5": RUBBISH / 2,
            },
            "b",
        ),
        ({"a": A, "b": B, "scores": SCORES, "boxes_raster_0": -BOXES}, "boxes"),
        ({"a": A, "b": B, "scores": SCORES, "boxes_raster_0": RUBBISH}, "boxes"),
    ],
)
def test_a_broken_dump_is_matched_by_its_place_or_part_of_its_name(tmp_path, heads, dumps, first):
    assert heads(tmp_path, dumps).first.name == first


def test_an_all_clear_needs_every_output_and_every_dump(tmp_path, heads):
    found = heads(tmp_path, {"a": A, "b": B, "b_raster_0": tl.NC4HW4.pack(B), "boxes": BOXES})
    assert (found.ok, found.first, found.unchecked) == (False, None, ["scores"])
    assert "Not all is checked: scores" in found.verdict
    assert heads(tmp_path, {"scores": SCORES}).ok
    assert heads(tmp_path, {"scratch": RUBBISH}).unchecked == ["scratch.npy"]
    (tmp_path / "scratch.npy").write_bytes(b"\x93NUMPY")
    assert heads(tmp_path, {"scores": SCORES.ravel()[:200]}).unchecked == ["scratch.npy", "scores"]


def test_a_stray_file_is_not_blamed_for_being_a_little_like_a_layer(tmp_path, heads):
    found = heads(tmp_path, {"scratch": B + RUBBISH, "boxes": BOXES, "scores": SCORES})
    assert (found.first, found.unchecked) == (None, ["scratch.npy"])


def test_a_second_folder_in_the_models_place(tmp_path):
    right = write(tmp_path / "ref", {f"{9 + n}_{k}": v for n, (k, v) in enumerate(port().items())})

    def compare(label, values):
        packed = {name: tl.NC4HW4.pack(array) for name, array in values.items()}
        return diagnose_layers(write(tmp_path / label, packed), right)

    assert compare("named", port()).ok
    broken = port(weights=W2[:, ::-1])
    assert compare("broken", broken).first.name == "11_mixed"
    assert compare("numbered", dict(enumerate(broken.values()))).first.name == "11_mixed"
    fused = compare("fused", {"stem_conv_0": port()["relu"], "y": port()["y"]})
    assert (fused.first, fused.unchecked) == (None, ["11_mixed"])


def test_two_folders_that_number_their_dumps_differently(tmp_path):
    right = write(tmp_path / "ref", dict(enumerate([A, B, BOXES, SCORES])))
    port = write(tmp_path / "port", dict(enumerate([A, B, BOXES * 2, SCORES], 1)))
    found = diagnose_layers(port, right)
    assert (found.first.name, found.first.file.name, found.unchecked) == ("2", "3.npy", [])


def test_a_broken_branch_is_blamed_though_the_next_branch_is_exact(tmp_path):
    values = list(np.random.default_rng(0).standard_normal((10, 6, 50), np.float32))
    right = write(tmp_path / "ref", dict(enumerate(values[:6])))
    broken = {f"blob{n}": values[at] for n, at in enumerate([0, 1, 7, 8, 9, 5])}
    found = diagnose_layers(write(tmp_path / "port", broken), right)
    assert (found.first.name, found.unchecked) == ("2", [])


def test_a_numbered_dump_is_blamed_where_only_some_layers_are_dumped(tmp_path, model):
    values = port(weights=W2 * np.where(np.arange(9) % 2, -1, 1)[:, None, None, None])
    dumps = {"1": values["relu"], "2": np.float32(values["mixed"]), "3": X[0, 0]}
    found = diagnose_layers(write(tmp_path, dumps), model, inputs={"x": X})
    assert (found.first.name, found.unchecked) == ("mixed", ["y", "3.npy"])


@pytest.mark.parametrize("skipped", ["relu", "y", None])
@pytest.mark.parametrize("has_model", [True, False])
def test_a_numbered_copy_is_a_skipped_step_if_harm_follows(tmp_path, model, skipped, has_model):
    values = port(relu=np.asarray) if skipped == "relu" else port()
    values |= {"y": values["mixed"]} if skipped == "y" else {}
    values |= {} if skipped else {"relu": values["_stem_conv_0"].transpose(0, 2, 3, 1)}
    dumps = {str(100 + at): np.float32(each) for at, each in enumerate(values.values())}
    right = {f"{at}_{name}": np.float32(each) for at, (name, each) in enumerate(port().items())}
    reference = model if has_model else write(tmp_path / "right", right)
    inputs = {"x": X} if has_model else None
    first = diagnose_layers(write(tmp_path / "port", dumps), reference, inputs=inputs).first
    assert (first and first.name.split("_")[-1]) == skipped


def test_a_channel_that_float16_erases_is_no_fault_inside_a_port(tmp_path):
    values = A.copy()
    values[:, 1] = 0.6406 + 2e-5 * values[:, 1]
    assert "channel 1 lost" in tl.diagnose_layout(np.float16(values), values).verdict
    right = write(tmp_path / "ref", {"1": values, "2": B})
    short = {"1": np.float16(values), "2": np.float16(B)}
    assert diagnose_layers(write(tmp_path / "port", short), right).ok


def detector():
    """Boxes in pixels, and beside them scores."""
    head = np.random.default_rng(0).random((1, 7, 500), np.float32)
    head[:, :4] *= 640
    return head


@pytest.mark.parametrize("is_last", [True, False])
@pytest.mark.parametrize("factor", [0, 0.5])
def test_float16_is_no_excuse_for_wrong_scores_in_a_folder(tmp_path, is_last, factor):
    head = detector()
    head[:, 4:] *= factor
    right = write(tmp_path / "ref", {"1": A, "2": detector()} | ({} if is_last else {"3": B}))
    short = {"1": np.float16(A), "2": np.float16(head)} | ({} if is_last else {"3": np.float16(B)})
    assert diagnose_layers(write(tmp_path / "port", short), right).first.name == "2"


def test_eight_bits_are_no_excuse_for_erased_scores_at_the_end_of_a_folder(tmp_path):
    right = write(tmp_path / "ref", {"1": A, "2": detector()})
    steps = {"1": np.round(A / 0.1) * 0.1, "2": np.round(detector() / 2.51) * 2.51}
    found = diagnose_layers(write(tmp_path / "port", steps), right)
    assert found.first.name == "2"
    assert "lost" in found.first.summary


def test_a_lone_broken_head_is_blamed_though_a_join_dilutes_it(tmp_path):
    source = (
        HEADS.partition("net")[0]
        + """n (float[9000] x, float[60] z) => (float[9060] y)
        { a = Sin(x)  c = Cos(z)  y = Concat<axis=0>(a, c) }"""
    )
    x, z = np.split(np.random.default_rng(0).standard_normal(9060, np.float32) * 3, [9000])
    dumps = {"1": np.sin(x), "2": np.cos(z[::-1] * 2)}
    dumps["3"] = np.concatenate(list(dumps.values()))
    model = load_model(onnx.parser.parse_model(source))
    assert diagnose_layers(write(tmp_path, dumps), model, inputs={"x": x, "z": z}).first.name == "c"


def test_a_dump_with_no_negative_value_is_taken_for_the_relu(tmp_path, model):
    dumps = {"1": X, "2": np.float32(port(x=RUBBISH - 0.5)["relu"])}
    found = diagnose_layers(write(tmp_path, dumps), model, inputs={"x": X})
    assert found.suspects == ["/stem/conv:0", "relu"]


def test_a_folder_with_no_numbers_is_ordered_by_time_and_says_so(tmp_path):
    right = write(tmp_path / "ref", port())
    for second, name in enumerate(port()):
        os.utime(right / f"{name}.npy", (second, second))
    found = diagnose_layers(write(tmp_path / "port", port(relu=np.abs)), right)
    assert (found.first.name, found.suspects) == ("relu", ["relu", "mixed", "y"])
    assert "a guess" in found.notes[0]


# Noise


def deep(folder, depth=12, broken=None, store=lambda steps, step: steps * step):
    """Dumps of a network whose weights and values are rounded to 8 bits, and of its original."""
    random, exact, rounded = np.random.default_rng(2), {}, {}
    x = y = random.standard_normal((20, 32)).astype("f")
    for number in range(depth):
        weights = random.standard_normal((32, 32)).astype("f") / 3
        step = np.abs(weights).max() / 127
        x, y = np.tanh(x @ weights), np.tanh(y @ (np.rint(weights / step) * step))
        y[:, :8] *= -1 if number == broken else 1
        exact[number], rounded[number] = x, store(np.rint(y * 127), np.float32(1 / 127))
        y = np.rint(y * 127) / 127
    return write(folder / "port", rounded), write(folder / "ref", exact)


@pytest.mark.parametrize("store", [np.multiply, lambda steps, step: steps.astype("int8")])
def test_a_quantised_port_is_blamed_only_where_its_error_jumps(tmp_path, store):
    found = diagnose_layers(*deep(tmp_path, store=store))
    assert found.ok
    assert found.layers[-1].status == "noisy"
    assert found.layers[-1].sqnr_db < 30 < found.layers[0].sqnr_db
    assert diagnose_layers(*deep(tmp_path, broken=7, store=store)).first.name == "7"


def test_cosine_and_sqnr_are_the_usual_figures(tmp_path, heads):
    noisy = B + RUBBISH / 2
    (layer,) = heads(tmp_path, {"b": tl.NC4HW4.pack(noisy)}).layers
    norm = np.linalg.norm
    assert layer.cosine == pytest.approx(np.vdot(noisy, B) / norm(noisy) / norm(B))
    assert layer.sqnr_db == pytest.approx(20 * np.log10(norm(B) / norm(noisy - B)), abs=1e-4)


@pytest.mark.parametrize(
    ("noise", "scale", "first"),
    [([1, 3, 1, 2], 1, None), ([0, 3, 0, 0], 1, "k"), ([0] * 4, 1.02, "q")],
)
def test_a_port_that_quantises_its_weights_alone(tmp_path, noise, scale, first):
    nodes = " ".join(f"{name} = MatMul(x, x)" for name in "qkvy")
    source = HEADS.partition("net")[0] + "n (float[40, 40] x) => (float[40, 40] y) {" + nodes + "}"
    x, *errors = np.random.default_rng(0).standard_normal((5, 40, 40), np.float32)
    dumps = {
        name: scale * x @ x + 0.01 * size * (x @ x).std() * error
        for name, size, error in zip("qkvy", noise, errors, strict=True)
    }
    model = load_model(onnx.parser.parse_model(source))
    found = diagnose_layers(write(tmp_path, dumps), model, inputs={"x": x})
    assert (found.first and found.first.name) == first


@pytest.mark.parametrize("fault", [0, 0.05, -1.5 * (np.arange(SCORES.size) == 7).reshape(X.shape)])
def test_noise_is_no_excuse_for_an_output_that_is_biased_or_far_off(tmp_path, fault):
    right = write(tmp_path / "ref", {"1": B, "2": SCORES * 9})
    port = {"1": np.round(B * 20) / 20, "2": SCORES * 9 + 2 * fault + (RUBBISH - 0.5) / 50}
    found = diagnose_layers(write(tmp_path / "port", port), right)
    assert found.ok == (not np.any(fault))


def test_a_transposed_output_or_an_empty_file_is_no_all_clear(tmp_path, heads):
    dumps = {"a": A, "b": B, "boxes": BOXES, "scores": SCORES.swapaxes(2, 3).copy()}
    assert heads(tmp_path, dumps).unchecked == ["scores"]
    (tmp_path / "scores.npy").write_bytes(b"")
    assert heads(tmp_path, {}).unchecked == ["scores", "scores.npy"]


def test_huge_floats_are_not_taken_for_integers_with_a_scale(tmp_path, heads):
    assert heads(tmp_path, {"b": B * 2**31, "boxes": BOXES, "scores": SCORES}).first.name == "b"


def test_a_saturated_silu_is_blamed_only_if_it_is_wrong(tmp_path):
    nodes = "{ s = Sigmoid(x)  y = Mul(s, x) }"
    source = HEADS.partition("=>")[0] + "=> (float[2, 3, 6, 7] y) " + nodes
    model, x = load_model(onnx.parser.parse_model(source)), X - 20
    right = np.float32(x / (1 + np.exp(-np.float64(x))))
    for y, is_right in (right, True), (right + 0.001, False):
        assert diagnose_layers(write(tmp_path, {"y": y}), model, inputs={"x": x}).ok == is_right


def test_a_mask_hides_no_fault_and_may_be_any_huge_number(tmp_path):
    def masked(scores, mask):
        return {"1": np.where(np.tri(6, 7, dtype=bool), scores, np.float32(mask)), "2": B}

    right = write(tmp_path / "ref", masked(X, np.finfo("f").min))
    assert diagnose_layers(write(tmp_path / "port", masked(X, -65504)), right).ok
    broken = write(tmp_path / "port", masked(RUBBISH, np.finfo("f").min))
    assert diagnose_layers(broken, right).first.name == "1"


def test_a_small_fault_that_grows_is_not_taken_for_quantisation(tmp_path, heads):
    noise = RANDOM.standard_normal(X.shape).astype("f")
    dumps = {"a": A, "b": B + 0.015 * B.std() * noise, "boxes": BOXES + 0.04 * BOXES.std() * noise}
    assert heads(tmp_path, dumps).first.name == "b"


def test_a_fused_layer_is_scored_against_the_fused_value(tmp_path, model):
    found = diagnose_layers(save(tmp_path, {"stem": port(bias=B1 * 0.8)["relu"]}), model)
    assert found.first.op == "Conv + Relu"
    assert found.first.cosine > 0.99


@pytest.mark.parametrize("shift", [-20, 15])
def test_a_nearly_constant_layer_is_blamed_only_if_it_is_wrong(tmp_path, shift):
    source = HEADS.partition("=>")[0] + "=> (float[2, 3, 6, 7] y) { y = Sigmoid(x) }"
    model, x = load_model(onnx.parser.parse_model(source)), X + shift
    right = (1 / (1 + np.exp(-np.float64(x)))).astype("f")
    for y, is_right in (right, True), (np.full_like(right, 0.5), False):
        assert diagnose_layers(write(tmp_path, {"y": y}), model, inputs={"x": x}).ok == is_right


def test_a_small_error_is_no_excuse_for_erased_scores_or_a_wrong_small_product(tmp_path):
    def status(node, x, y):
        source = HEADS.partition("net")[0] + "n (float[1, 7, 500] x) => (float[1, 7, 500] y)"
        model = load_model(onnx.parser.parse_model(source + "{" + node + "}"))
        return statuses(diagnose_layers(write(tmp_path, {"y": y}), model, inputs={"x": x}))

    x = np.random.default_rng(0).random((1, 7, 500), np.float32)
    assert status("c = Constant<value_float=1e-8>() y = Mul(x, c)", x, -1e-8 * x) == ["differs"]
    x[:, :4] *= 640
    assert status("y = Abs(x)", x, np.round(x / 2.51) * 2.51) == ["differs"]


def test_the_work_after_a_fault_does_not_grow_with_the_chain(tmp_path, monkeypatch):
    adds = " ".join(f"v{n + 1} = Add(v{n}, v0)" for n in range(30))
    source = (
        f'<ir_version: 8, opset_import: ["": 17]> n (float[40] v0) => (float[40] v30) {{{adds}}}'
    )
    x, calls = RUBBISH.ravel()[:40], []
    write(tmp_path, {f"v{n}": x * (n + 1) + (n > 2) * x[::-1] * n for n in range(31)})
    monkeypatch.setattr(
        layer_status,
        "diagnose_layout",
        lambda *a, **k: calls.append(0) or tl.diagnose_layout(*a, **k),
    )
    found = diagnose_layers(tmp_path, load_model(onnx.parser.parse_model(source)))
    assert (found.first.name, len(calls)) == ("v3", 3)
    assert found.layers[-1].diagnosis.verdict
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["first"] == "v3"


# Real models


def test_a_real_model_in_half_precision_with_one_border_wrong(tmp_path, data_dir):
    model = load_model(data_dir / "models/mnist_8.onnx")
    (name,) = model.inputs
    inputs = {name: np.random.default_rng(1).random((1, 1, 28, 28), dtype=np.float32)}
    broken = None
    for node, results in node_outputs(model, inputs):
        (value,) = results.values()
        if node.op == "Conv" and value.shape[1] == 16:
            broken, value = node.writes[0], value.copy()
            value[..., 0] = value[..., 1]
        tl.NC4HW4.pack(value.astype(np.float16)).tofile(tmp_path / f"{node.name}.bin")
    found = diagnose_layers(tmp_path, model, inputs=inputs, dtype="float16")
    assert [layer.name for layer in found.layers if layer.status == "differs"] == [broken]
    assert found.first.diagnosis.closest.layout == tl.NC4HW4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mobilenet_v2_035", "ultraface_rfb320"])
def test_a_correct_port_that_rounds_every_layer_to_float16_is_cleared(tmp_path, data_dir, name):
    model = load_model(
        data_dir / f"models/{name}.onnx", dims={"unk__608": 1} if "v2" in name else {}
    )
    ((given, shape),) = model.inputs.items()
    inputs = {given: np.random.default_rng(0).random(shape, np.float32) * 2 - 1}
    dumps = {}
    for node, results in node_outputs(model, inputs):
        if node.op in ("Conv", "Relu", "Clip", "Add") or node.writes[0] in model.outputs:
            dumps[len(dumps)] = results[node.writes[0]] = np.float32(np.float16(*results.values()))
    assert diagnose_layers(write(tmp_path, dumps), model, inputs=inputs).ok


def test_a_fault_under_the_noise_is_found_by_running_the_layer_on_the_ports_inputs(tmp_path):
    """Noise of 6% arrives at a layer that adds a bias of 8%, which is no jump in the total."""
    steps = " ".join(f"v{n + 1} = Neg(v{n})" for n in range(5))
    source = f"{HEADS.partition('net')[0]} n (float[4000] v0) => (float[4000] v5) {{{steps}}}"
    model, x = load_model(onnx.parser.parse_model(source)), RANDOM.standard_normal(4000).astype("f")

    def first(bias):
        dumps, values = {}, x
        for n, step in enumerate([0.2, 0.01, 0.011, 0.012, 0.013], 1):
            dumps[f"v{n}"] = values = np.round((bias * (n == 4) - values) / step) * step
        return diagnose_layers(write(tmp_path, dumps), model, inputs={"v0": x}).first

    assert first(0) is None
    assert first(0.08).name == "v4"


@pytest.mark.slow
def test_a_broken_layer_is_found_in_a_real_port_to_mnn(tmp_path, data_dir):
    if not find_spec("MNN"):
        pytest.skip("MNN is not installed")
    original = data_dir / "models/mobilenet_v2_035.onnx"
    model, proto = load_model(original, dims={"unk__608": 1}), onnx.load(original)
    ((name, shape),) = model.inputs.items()
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random(shape, np.float32))

    def ported(source, folder):
        script = Path(__file__).with_name("mnn_port.py")
        command = [sys.executable, script, source, tmp_path / "x.npy", tmp_path / folder]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        return diagnose_layers(tmp_path / folder, model, inputs={name: tmp_path / "x.npy"})

    right = ported(original, "right")
    assert right.ok
    assert len(right.layers) > 60

    nodes = [node for node in proto.graph.node if node.op_type == "Conv"][20:]
    tensors = {tensor.name: tensor for tensor in proto.graph.initializer}
    node = next(node for node in nodes if tensors[node.input[1]].dims[2] == 3)
    turned = onnx.numpy_helper.to_array(tensors[node.input[1]]).swapaxes(2, 3)
    tensors[node.input[1]].CopyFrom(onnx.numpy_helper.from_array(turned, node.input[1]))
    onnx.save(proto, tmp_path / "broken.onnx")
    assert ported(tmp_path / "broken.onnx", "broken").suspects[0] == node.output[0]


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_faint_scores_may_be_noisy_in_a_quantised_port_but_not_shuffled(tmp_path, is_shuffled):
    logits = np.r_[[1.0, 2, 3], np.random.default_rng(0).normal(-7, 1, 197)].astype("f4")[None]
    noisy = np.round(logits * 3) / 3
    scores = 1 / (1 + np.exp(-noisy + (logits < 0) * 0.3))
    scores[:, 3:] = scores[:, :2:-1] if is_shuffled else scores[:, 3:]
    right = write(tmp_path / "right", {"1": logits, "2": 1 / (1 + np.exp(-logits))})
    found = diagnose_layers(write(tmp_path / "port", {"1": noisy, "2": np.float32(scores)}), right)
    assert found.ok != is_shuffled


@pytest.mark.parametrize("is_read_wrongly", [False, True])
def test_the_only_transposed_dump_is_blamed_if_the_next_layer_differs(tmp_path, is_read_wrongly):
    values = np.random.default_rng(0).standard_normal((5, 1, 14, 32), np.float32)
    right = {str(at): each for at, each in enumerate(values)}
    dumps = right | {"3": values[3].swapaxes(1, 2).ravel(), "4": values[4] ** (1 + is_read_wrongly)}
    first = diagnose_layers(write(tmp_path / "port", dumps), write(tmp_path / "ref", right)).first
    assert (first and first.name) == ("3" if is_read_wrongly else None)


def test_a_late_broken_blob_that_is_a_little_like_the_input_is_not_taken_for_it(tmp_path):
    model = load_model(
        onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        net (float[2, 3, 6, 7] x) => (float[2, 3, 6, 7] e) {
            a = Exp(x)  b = Cos(a)  c = Sin(b)  d = Add(c, b)  e = Exp(d) }""")
    )
    noise, b = np.random.default_rng(1).standard_normal(X.shape, np.float32), np.cos(np.exp(X))
    dumps = {"1": np.exp(X), "2": b + noise / 4, "3": np.sin(b + noise / 4), "4": X + noise / 2}
    assert diagnose_layers(write(tmp_path, dumps), model, inputs={"x": X}).first.name == "b"


def test_two_engines_that_count_their_blobs_differently(tmp_path):
    values = list(port().values())
    reference = write(tmp_path / "reference", {f"blob_{n}": x for n, x in enumerate(values)})
    fused = write(tmp_path / "port", {f"blob_{n}": x for n, x in enumerate(values[1:])})
    found = diagnose_layers(fused, reference)
    assert not found.first
    assert found.unchecked == ["blob_0"]


def test_an_activation_that_worked_in_place_is_no_fault_and_a_repeated_output_is(tmp_path):
    values = dict(zip(["1_conv", "2_relu", "3_conv", "4_tanh"], port().values(), strict=True))
    reference = write(tmp_path / "reference", values)
    assert diagnose_layers(
        write(tmp_path / "a", values | {"1_conv": values["2_relu"]}), reference
    ).ok
    outputs = write(tmp_path / "outputs", {"1_boxes": RUBBISH, "2_scores": SCORES})
    twice = write(tmp_path / "b", {"1_boxes": SCORES, "2_scores": SCORES})
    assert diagnose_layers(twice, outputs).first.name == "1_boxes"


def test_a_raw_input_with_its_colours_interleaved(tmp_path):
    pixels = photo(24, 32)[None] / 255
    net = """<ir_version: 8, opset_import: ["": 17]>
    net (float[1, 3, 24, 32] x) => (float[1, 3, 24, 32] y) { y = Exp(x) }"""
    for stored in pixels, pixels.transpose(0, 3, 1, 2):
        stored.tofile(tmp_path / "x.bin")
        np.save(tmp_path / "y.npy", np.exp(pixels.transpose(0, 3, 1, 2)))
        assert diagnose_layers(tmp_path, load_model(onnx.parser.parse_model(net))).ok


def test_all_outputs_transposed_are_no_all_clear_unless_the_rest_is_too(tmp_path, heads):
    right = {"1_a": A, "2_b": B, "3_boxes": BOXES, "4_scores": SCORES}
    turned = {name: each.swapaxes(2, 3).copy() for name, each in right.items()}
    dumps = turned | {"1_a": A, "2_b": B}
    assert heads(tmp_path / "port", dumps).unchecked == ["boxes", "scores"]
    assert len(diagnose_layers(tmp_path / "port", write(tmp_path / "ref", right)).unchecked) == 2
    assert heads(tmp_path / "by columns", turned).ok


def test_a_saturated_gate_that_rounds_to_one_level_is_blamed_only_as_an_output(tmp_path):
    nodes = "=> (float[2, 3, 6, 7] y) { gate = Sigmoid(x)  y = Mul(gate, x) }"
    model, x = load_model(onnx.parser.parse_model(HEADS.partition("=>")[0] + nodes)), X / 4 + 10
    gate = 1 / (1 + np.exp(-x))
    dumps = write(tmp_path / "port", {"gate": np.float16(gate), "y": np.float16(gate * x)})
    assert diagnose_layers(dumps, model, inputs={"x": x}).ok
    assert not diagnose_layers(dumps, write(tmp_path / "last", {"1_y": x, "2_gate": gate})).ok
    assert (
        diagnose_layers(write(dumps, {"gate": 0 * x}), model, inputs={"x": x}).first.name == "gate"
    )


def test_a_folded_normalisation_counts_as_fused_against_a_folder(tmp_path):
    scale, bias = np.float32([[0.5, 2, 1], [1, -2, 0]])[..., None, None]
    right = {"1_conv": X, "2_norm": X * scale + bias, "3_tanh": np.tanh(X * scale + bias)}
    folded = write(tmp_path / "port", right | {"1_conv": right["2_norm"]})
    assert diagnose_layers(folded, write(tmp_path / "reference", right)).ok


def test_scalars_in_float16_keep_their_names(tmp_path):
    right = {
        f"{at}_s{at}": np.float32([value]) for at, value in enumerate([0.573, 0.3, 0.5732, 7.1])
    }
    short = {name: np.float16(each) for name, each in right.items()}
    found = diagnose_layers(write(tmp_path / "port", short), write(tmp_path / "reference", right))
    assert found.ok
    assert all(layer.file.stem == layer.name for layer in found.layers)


@pytest.mark.parametrize("inner", ["NCHW", "NC4HW4", "NHWC"])
def test_an_output_alone_in_another_order_may_lack_its_transpose(tmp_path, heads, inner):
    dumps = {"a": A, "b": B, "boxes": BOXES}
    dumps = {name: tl.Layout(inner).pack(each) for name, each in dumps.items()}
    found = heads(tmp_path, dumps | {"scores": tl.NHWC.pack(SCORES)})
    assert found.unchecked == ["scores"] * (inner != "NHWC")


def test_transposed_layers_before_a_fault_are_suspects(tmp_path):
    values = np.random.default_rng(0).standard_normal((8, 1, 12, 12), np.float32)
    right = {str(at): each for at, each in enumerate(values)}
    dumps = right | {"5": values[5].mT.ravel(), "6": values[6].mT.ravel(), "7": values[7] ** 2}
    found = diagnose_layers(write(tmp_path / "port", dumps), write(tmp_path / "ref", right))
    assert found.suspects == ["5", "6", "7"]


def test_a_last_blob_that_scrambles_the_one_before_is_no_copy(tmp_path, heads):
    scrambled = np.roll(SCORES, 5)
    assert heads(tmp_path, {"1": B, "2": BOXES, "3": SCORES, "4": scrambled}).unchecked == ["4.npy"]
    assert heads(tmp_path, {"4": tl.NC4HW4.pack(SCORES)}).ok


@pytest.mark.parametrize("seed", range(8))
def test_numbered_dumps_of_a_value_and_of_its_transposition_are_not_crossed(tmp_path, seed):
    first, other = np.random.default_rng(seed).standard_normal((2, 1, 12, 16, 20), np.float32)
    values = [other, other + first, first, first.transpose(0, 2, 3, 1), 2 * other]
    ours, theirs = tmp_path / "reference", tmp_path / "port"
    ours.mkdir(), theirs.mkdir()
    for number, each in enumerate(values):
        np.save(ours / f"{number}_{'abcde'[number]}.npy", each)
        np.float32(np.float16(each)).tofile(theirs / f"blob_{number}.bin")
    found = diagnose_layers(theirs, ours)
    assert [layer.file.stem for layer in found.layers] == [f"blob_{n}" for n in range(5)]
    assert found.ok


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (np.asarray, ""),
        (lambda x: x * (np.arange(48) != 47)[:, None], "row 47 lost (flat)"),
        (lambda x: x[:, np.r_[:63, 0]], "channel 63 holds what channel 0 should"),
        (lambda x: x[:, np.r_[1, 0, 2:64]], "values misplaced (channel"),
        (lambda x: x[..., np.r_[0, :47]], "values misplaced (W index"),
        (lambda x: x.clip(max=1.3), "clipped"),
    ],
)
def test_against_a_folder_a_mark_that_no_noise_leaves_needs_no_jump(tmp_path, fault, words):
    """An earlier dump is so noisy that no later error is twice its own."""
    random, turns = np.random.default_rng(0), np.linspace(0, 6, 48)
    down, across = random.uniform(0, 7, (2, 5, 1, 64, 1, 1))
    values = np.float32(np.sin(turns[:, None] + down) + np.sin(turns + across))
    right, port = {}, {}
    for at, noise in enumerate([0.05, 0.15, 0.05, 0.05, 0.05]):
        noisy = values[at] + random.normal(0, noise, values[at].shape)
        right[f"{at}_x"] = values[at]
        port[f"{at}_x"] = np.float32(np.rint((fault(noisy) if at == 3 else noisy) * 16) / 16)
    found = diagnose_layers(write(tmp_path / "port", port), write(tmp_path / "reference", right))
    assert found.ok == (not words)
    if words:
        assert found.first.name == "3_x"
        assert words in found.first.summary
        assert words in " ".join(found.notes)


@pytest.mark.parametrize(
    ("curve", "store"),
    [
        (lambda x: x, lambda x: (np.rint(x * 32) / 32).transpose(0, 3, 1, 2).ravel()),
        (lambda x: 1 / (1 + np.exp(-40 * x)), lambda x: np.rint(x * 256).clip(0, 255) / 256),
        (lambda x: 1 - np.abs(x) / 2000, lambda x: np.rint(x * 128) / 128),
    ],
    ids=["an unusual order", "a gate that stops a step short of one", "a saturated gate"],
)
def test_storage_leaves_no_such_mark(tmp_path, curve, store):
    random = np.random.default_rng(0)
    values = random.normal(size=(3, 1, 16, 12, 12)) * np.geomspace(0.6, 1.5, 16)[:, None, None]
    values = np.float32([values[0], curve(values[1]), values[2]])
    right = {f"{at}_x": each for at, each in enumerate(values)}
    port = {name: np.rint(each * 24) / 24 for name, each in right.items()}
    port["1_x"] = store(values[1])
    assert diagnose_layers(write(tmp_path / "port", port), write(tmp_path / "reference", right)).ok


def test_an_all_clear_says_that_the_scale_of_integers_was_not_checked(tmp_path, model):
    values = port()
    assert not any("scale" in note for note in diagnose_layers(save(tmp_path, values), model).notes)
    found = diagnose_layers(
        save(tmp_path, values | {"y": np.int8(np.rint(values["y"] * 99))}), model
    )
    assert found.ok
    assert "y is in integers" in str(found)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_an_all_clear_says_if_a_last_transpose_could_be_missing(tmp_path, layout):
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[2, 3, 6, 7] x) => (float[2, 7, 3, 6] y) {
            a = Exp(x)  b = Sqrt(a)  y = Transpose<perm = [0, 3, 1, 2]>(b)
        }""")
    a, b = np.exp(X), np.exp(X / 2)
    save(tmp_path, {"a": a, "b": b, "y": b.transpose(0, 3, 1, 2)}, [layout] * 3)
    found = diagnose_layers(tmp_path, load_model(proto))
    assert found.ok
    assert ("Without its Transpose" in str(found)) == (layout == "NHWC")


def in_bfloat16(head):
    return np.float32(head.astype(ml_dtypes.bfloat16))


def with_noise_by_channel(head):
    noise = np.random.default_rng(1).normal(0, 0.04, head.shape)
    return np.float32(head + noise * head.std(axis=2, keepdims=True))


@pytest.mark.parametrize("store", [in_bfloat16, with_noise_by_channel])
@pytest.mark.parametrize("fault", [np.flip, np.round, lambda x: x * (np.arange(500) < 250), None])
def test_a_noisy_port_is_no_excuse_for_one_broken_score(tmp_path, store, fault):
    head = detector()
    head[0, 5] = fault(head[0, 5]) if fault else head[0, 5]
    right = write(tmp_path / "ref", {"1": A, "2": detector()})
    first = in_bfloat16(A) if store is in_bfloat16 else np.round(A / 0.05) * 0.05
    found = diagnose_layers(write(tmp_path / "port", {"1": first, "2": store(head)}), right)
    assert found.ok == (fault is None)


def test_an_output_whose_faint_channels_drown_by_degrees_is_only_noisy(tmp_path):
    random = np.random.default_rng(0)
    maps = random.normal(size=(1, 24, 12, 12)) * np.geomspace(1, 0.002, 24)[:, None, None]
    right = {"1": np.float32(A), "2": np.float32(maps)}
    noisy = {name: x + random.normal(0, 0.1 * x.std(), x.shape) for name, x in right.items()}
    noisy["1"] = np.round(A / 0.2) * 0.2
    found = diagnose_layers(write(tmp_path / "port", noisy), write(tmp_path / "ref", right))
    assert statuses(found)[-1] == "noisy"
