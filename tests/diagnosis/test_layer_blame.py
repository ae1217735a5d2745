"""Which layer is at fault? Not one that only hands on what it was given."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from faults import sigmoid, softmax

import tensorlab as tl
from tensorlab.models.model import node_outputs


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def causal(scores, ahead=0):
    return np.float32(np.where(np.tri(scores.shape[-1], k=ahead), scores, -1e4))


def saved(folder, arrays):
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        array.tofile(folder / f"{name.replace('/', '_').replace(':', '_')}.bin")
    return folder


def parsed(text):
    return tl.load_model(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]>{text}'))


def test_a_cache_with_one_noisy_row_is_right_unless_the_row_is_lost(tmp_path):
    model = parsed("""net (float[1, 1, 64] x, float[1, 7, 64] past) => (float[1, 8, 64] present)
        { k = Neg(x)  present = Concat<axis = 1>(past, k) }""")
    inputs = {"x": normal(1, 1, 64), "past": normal(1, 7, 64, seed=1)}
    k = normal(1, 1, 64, seed=2) / 150 - inputs["x"]
    for row, is_right in (k, True), (0 * k, False), (k * np.float32(1.1), False):
        saved(tmp_path, {"k": k, "present": np.hstack([inputs["past"], row])})
        assert tl.diagnose_layers(tmp_path, model, inputs=inputs).ok == is_right


@pytest.mark.parametrize("count", [5, 4096])
def test_labels_are_right_if_they_are_those_of_the_ports_own_scores(tmp_path, count):
    model = parsed(f"""net (float[21, {count}] x) => (int64[1, {count}] labels)
        {{ scores = Neg(x)  labels = ArgMax(scores) }}""")
    x = normal(21, count)
    x[[3, 17], 0] = -9, -9.001
    scores = normal(21, count, seed=1) / 200 - x
    scores[3, 0] += 0.03
    for labels, is_right in (scores.argmax(0), True), (scores[::-1].argmax(0), False):
        saved(tmp_path, {"scores": scores, "labels": labels})
        assert tl.diagnose_layers(tmp_path, model, inputs={"x": x}).ok == is_right


def test_a_transpose_that_was_left_out(tmp_path):
    model = parsed("""net (float[1, 8, 6, 10] x) => (float[1, 60, 8] y) <int64[3] s = {1, 60, 8}>
        { c = Neg(x)  t = Transpose<perm = [0, 2, 3, 1]>(c)  y = Reshape(t, s) }""")
    x = normal(1, 8, 6, 10)
    for moved, first in (-x, "t"), (-x.transpose(0, 2, 3, 1), None):
        saved(tmp_path, {"c": -x, "t": moved, "y": moved})
        found = tl.diagnose_layers(tmp_path, model, inputs={"x": x})
        assert (found.first and found.first.name) == first


def test_an_engine_with_its_channels_last_needs_no_transpose(tmp_path):
    model = parsed("""net (float[1, 6, 10, 8] x) => (float[1, 8, 6, 10] y)
        { t = Transpose<perm = [0, 3, 1, 2]>(x)  a = Exp(t)  y = Neg(a) }""")
    x = normal(1, 6, 10, 8)
    saved(tmp_path, {"t": x, "a": np.exp(x) + 1, "y": -np.exp(x) - 1})
    assert tl.diagnose_layers(tmp_path, model, inputs={"x": x}).first.name == "a"


def test_four_channels_in_a_pack_are_not_transposed(tmp_path):
    model = parsed("""net (float[1, 8, 6, 10] x) => (float[1, 4, 6, 10] y, float[1, 4, 6, 10] z)
        { a = Exp(x)  b = Sin(a)  c = Neg(b)  y, z = Split<axis = 1>(c) }""")
    b = np.sin(a := np.exp(x := normal(1, 8, 6, 10)))
    port = {"a": a, "b": b, "c": -b, "y": -b[:, :4], "z": -b[:, 4:]}
    saved(tmp_path, {name: tl.NC4HW4.pack(each) for name, each in port.items()})
    assert tl.diagnose_layers(tmp_path, model, inputs={"x": x}).ok


@pytest.mark.parametrize("turn", [[1, 0, 2], [1, 2, 0]])
def test_numbered_outputs_that_changed_places_were_not_merely_renumbered(tmp_path, turn):
    model = parsed("""net (float[1, 50] x)
        => (float[1, 50] "out:1", float[1, 50] "out:2", float[1, 50] "out:3") {
        p = Sin(x)  q = Sigmoid(x)  r = Cos(x)
        "out:1" = Identity(p)  "out:2" = Identity(q)  "out:3" = Identity(r) }""")
    results = [each(x := normal(1, 50)) for each in (np.sin, sigmoid, np.cos)]
    saved(tmp_path, {f"out:{at + 1}": results[other] for at, other in enumerate(turn)})
    assert tl.diagnose_layers(tmp_path, model, inputs={"x": x}).first.name == "out:1"


@pytest.mark.parametrize(("tolerance", "first"), [(0.02, "4_x"), (0.1, None)])
def test_an_error_that_starts_in_an_exact_port_is_blamed_though_small(tmp_path, tolerance, first):
    right = {f"{at}_x": normal(24, 64, seed=at) for at in range(6)}
    port = {name: x + (name >= "4") * normal(24, 64, seed=9) / 100 for name, x in right.items()}
    folders = saved(tmp_path / "port", port), saved(tmp_path / "right", right)
    found = tl.diagnose_layers(*folders, tolerance=tolerance)
    assert (found.first and found.first.name) == first


@pytest.mark.parametrize("later", [0.005, 0.5])
def test_a_slight_first_fault_does_not_hide_a_large_one_after_it(tmp_path, later):
    right = {f"{at}_x": normal(24, 64, seed=at) for at in range(8)}
    sizes = np.float32([0, 0, 0, 0, 0.005, 0.005, later, later])
    port = {name: x + sizes[int(name[0])] * normal(24, 64, seed=9) for name, x in right.items()}
    found = tl.diagnose_layers(saved(tmp_path / "port", port), saved(tmp_path / "right", right))
    assert found.first.name == "4_x"
    told = [note.partition(",")[0] for note in found.notes if "second, larger fault" in note]
    assert told == ["The SQNR falls furthest at 6_x"] * (later > 0.1)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_folder_owns_that_a_layer_may_only_magnify_its_noise(tmp_path, noise):
    right = {f"{at}_x": normal(24, 64, seed=at) for at in range(6)}
    sizes = np.float32([noise] * 4 + [0.1, 0.1])
    port = {name: x + sizes[int(name[0])] * normal(24, 64, seed=9) for name, x in right.items()}
    found = tl.diagnose_layers(saved(tmp_path / "port", port), saved(tmp_path / "right", right))
    assert found.first.name == "4_x"
    assert ("4_x could also be right" in str(found)) == bool(noise)


@pytest.mark.parametrize(("score", "is_right"), [(0.0021, True), (0.001, False), (0, False)])
def test_a_lone_value_may_have_the_noise_of_its_terms_and_may_not_be_lost(
    tmp_path, score, is_right
):
    right = {"0_x": normal(64), "1_score": np.float32([0.002]), "2_x": normal(64, seed=1)}
    port = {name: np.float32(np.float16(x)) for name, x in right.items()}
    port["1_score"] = np.float32([score])
    found = tl.diagnose_layers(saved(tmp_path / "port", port), saved(tmp_path / "right", right))
    assert found.ok == is_right


@pytest.mark.parametrize("start", [0, 10])
def test_a_scale_as_large_as_the_noise_is_blamed_unless_every_layer_has_it(tmp_path, start):
    (tmp_path / "right").mkdir()
    for at, size in enumerate([0.006, 0.008, 0.011, *[0.015] * 9]):
        x, noise = normal(24, 64, seed=at), normal(24, 64, seed=20)
        np.save(tmp_path / "right" / f"{at}_x", x)
        error = 0.7 * noise - x if at >= start else 1.2 * noise
        saved(tmp_path / "port", {f"{at}_x": x + size * error})
    found = tl.diagnose_layers(tmp_path / "port", tmp_path / "right")
    assert (found.first and found.first.name) == ("10_x" if start else None)


def test_an_all_clear_says_where_the_noise_grew_most(tmp_path):
    right = {f"{at}_x": normal(24, 64, seed=at) for at in range(6)}
    sizes = np.float32([0.015, 0.02, 0.02, 0.05, 0.05, 0.06])
    port = {name: x + sizes[int(name[0])] * normal(24, 64, seed=9) for name, x in right.items()}
    found = tl.diagnose_layers(saved(tmp_path / "port", port), saved(tmp_path / "right", right))
    assert found.ok
    assert "The SQNR falls furthest at 3_x, to 25.9 dB" in " ".join(found.notes)


def test_a_mask_that_is_off_by_one_is_no_rounding_of_float16(tmp_path):
    model = parsed("""net (float[4, 24, 24] x, float[24, 24] mask) => (float[4, 24, 24] y)
        { masked = Add(x, mask)  y = Softmax(masked) }""")
    inputs = {"x": normal(4, 24, 24), "mask": causal(np.zeros((24, 24)))}
    masked = causal(inputs["x"], ahead=1)
    saved(tmp_path, {"masked": np.float16(masked), "y": np.float16(softmax(masked))})
    assert tl.diagnose_layers(tmp_path, model, inputs=inputs).first.name == "masked"


def test_a_softmax_that_is_exact_on_noisy_scores_has_nothing_misplaced(tmp_path):
    model = parsed("""net (float[4, 24, 24] x, float[24, 24] mask) => (float[4, 24, 24] y)
        { noisy = Abs(x)  masked = Add(noisy, mask)  shares = Softmax(masked)  y = Neg(shares) }""")
    inputs = {"x": normal(4, 24, 24), "mask": causal(np.zeros((24, 24)))}
    for seed in range(8):
        noisy = np.abs(inputs["x"]) + normal(4, 24, 24, seed=seed + 1) / 150
        shares = softmax(noisy + inputs["mask"])
        saved(tmp_path, {"noisy": noisy, "shares": shares, "y": -shares})
        assert tl.diagnose_layers(tmp_path, model, inputs=inputs).ok


@pytest.mark.slow
@pytest.mark.parametrize("is_numbered", [False, True])
def test_a_step_of_a_correct_decoder_in_bfloat16(tmp_path, data_dir, is_numbered):
    inputs = {"input_ids": np.array([[7]]), "attention_mask": np.ones((1, 6), np.int64)}
    inputs["position_ids"] = np.array([[5]])
    pasts = (f"past_key_values.{n}.{each}" for n in range(3) for each in ("key", "value"))
    inputs |= {name: normal(1, 2, 5, 8, seed=at) / 5 for at, name in enumerate(pasts)}
    model, port = tl.load_model(data_dir / "decoders" / "tiny_llama.onnx", inputs=inputs), {}
    for number, (node, results) in enumerate(node_outputs(model, inputs)):
        for name, value in results.items():
            if value.dtype == np.float32 and value.size > 1:
                results[name] = np.float32(short := value.astype(ml_dtypes.bfloat16))
                if not is_numbered:
                    port[name] = results[name]
                elif node.op == "MatMul" or name in model.outputs:
                    port[str(number)] = short
    assert tl.diagnose_layers(saved(tmp_path, port), model, inputs=inputs).ok


def test_an_extra_file_with_no_number_has_no_place_to_go_by(tmp_path):
    right = {f"{at}_x": normal(24, 64, seed=at) for at in range(4)}
    port = {name: x for name, x in right.items() if name != "0_x"} | {"temp": right["1_x"] ** 2}
    found = tl.diagnose_layers(saved(tmp_path / "port", port), saved(tmp_path / "right", right))
    assert (found.first, found.unchecked) == (None, ["0_x", "temp.bin"])


def with_border(x):
    return x * np.r_[np.ones(x.shape[-1] - 1), 0.7]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (np.asarray, None),
        (with_border, "wrong along the last column"),
        (lambda x: with_border(x[..., ::-1, :].mT).mT[..., ::-1, :], "wrong along the first row"),
        (lambda x: x + normal(16, 1, 1) / 16, ""),
        (lambda x: 1.05 * x, "scaled, offset or bent in all channels alike"),
        (lambda x: np.where(x > 0, x, 0.85 * x), "scaled, offset or bent in all channels alike"),
    ],
)
def test_an_edge_a_bias_or_a_curve_shows_through_the_noise(tmp_path, fault, words):
    right = {f"{at}_x": normal(1, 16, 12, 14, seed=at) for at in range(4)}
    port = {name: x + normal(*x.shape, seed=9) / 35 for name, x in right.items()}
    port["0_x"] = np.round(right["0_x"] * 10) / 10
    port["2_x"] = np.float32(fault(port["2_x"]))
    (tmp_path / "right").mkdir()
    for name, x in right.items():
        np.save(tmp_path / "right" / name, x)
    first = tl.diagnose_layers(saved(tmp_path / "port", port), tmp_path / "right").first
    assert (first and (first.name, first.scar)) == (None if words is None else ("2_x", words))


@pytest.mark.parametrize("is_everywhere", [True, False])
def test_early_noise_in_every_value_is_that_of_weights_even_with_no_model(tmp_path, is_everywhere):
    right = {f"{at}_x": normal(24, 64, seed=at) for at in range(12)}
    sizes = [0, 0, 0.008, 0.012, 0.018, 0.025, *[0.03] * 6]
    port = {name: x + normal(24, 64, seed=20) * sizes[int(name[:-2])] for name, x in right.items()}
    port["2_x"][:, :32] = (port if is_everywhere else right)["2_x"][:, :32]
    found = tl.diagnose_layers(saved(tmp_path / "port", port), saved(tmp_path / "right", right))
    assert (found.first and found.first.name) == (None if is_everywhere else "2_x")
    assert ("falls furthest at 2_x" in str(found)) == is_everywhere


def rounded(x):
    step = np.abs(x).max() / 127
    return np.float32(np.round(x / step) * step)


def perceptron(
    folder, depth, *, weigh=lambda w, _: w, bias=1.0, slopes=(0.0, 0.0), store=np.asarray
):
    """Its activations alone are dumped. The diagnoses against its model and against a folder."""
    nodes = (
        f"s{n} = Gemm(a{n}, w{n}, b{n}) a{n + 1} = LeakyRelu<alpha={slopes[0]}>(s{n})"
        for n in range(depth)
    )
    proto = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        net (float[8, 64] a0) => (float[8, 64] a{depth}) {{ {" ".join(nodes)} }}""")
    x = y = normal(8, 64)
    (folder / "right").mkdir()
    for n in range(depth):
        w, b = normal(64, 64, seed=n + 1) / 6, normal(64, seed=n + 50) / 20
        for name, array in {f"w{n}": w, f"b{n}": b}.items():
            proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        x, y = x @ w + b, y @ weigh(w, n) + np.float32(bias) * b
        x, y = np.maximum(x, x * slopes[0]), store(np.maximum(y, y * slopes[1]))
        np.save(folder / "right" / f"{n}_a{n + 1}", x)
        saved(folder / "port", {f"{n}_a{n + 1}": y})
    with_model = tl.diagnose_layers(
        folder / "port", tl.load_model(proto), inputs={"a0": normal(8, 64)}
    )
    return with_model, tl.diagnose_layers(folder / "port", folder / "right")


@pytest.mark.parametrize("depth", [1, 3, 8])
@pytest.mark.parametrize(
    "fault",
    [
        {"bias": 0},
        {"bias": 2},
        {"slopes": (0.01, 0.03)},
        {"slopes": (0.01, 0.0)},
        {"weigh": lambda w, _: w * np.float32(1.01)},
    ],
)
def test_a_fault_in_every_layer_is_no_rounding_of_the_weights(tmp_path, depth, fault):
    for found in perceptron(tmp_path, depth, **fault):
        assert found.first.file.name == "0_a1.bin"


@pytest.mark.parametrize("depth", [1, 3, 10])
@pytest.mark.parametrize("store", [np.asarray, rounded])
def test_a_few_rectified_rows_in_eight_bits_are_right(tmp_path, depth, store):
    both = perceptron(tmp_path, depth, weigh=lambda w, _: rounded(w), store=store)
    assert [found.ok for found in both] == [True, True]


def test_the_one_layer_that_adds_an_error_is_blamed_though_it_is_the_first(tmp_path):
    found, _ = perceptron(tmp_path, 5, weigh=lambda w, n: w if n else rounded(w))
    assert (found.first.name, found.first.scar) == ("a1", "an error that starts among exact layers")


@pytest.mark.parametrize("suffix", ["npy", "bin"])
@pytest.mark.parametrize("has_model", [True, False])
def test_an_empty_dump_is_right_only_for_an_empty_value(tmp_path, suffix, has_model):
    model = parsed("""net (float[4, 9] x) => (float[4, 0] none, float[4, 9] y)
        <int64[1] zero = {0}, int64[1] one = {1}>
        { a = Exp(x)  none = Slice(a, zero, zero, one)  y = Sin(a) }""")
    x = normal(4, 9)
    right = {"1_a": np.exp(x), "2_none": x[:, :0], "3_y": np.sin(np.exp(x))}
    for folder in "right", "port":
        (tmp_path / folder).mkdir()
    for name, array in right.items():
        np.save(tmp_path / "right" / name, array)

    def unchecked(port):
        for name, array in port.items():
            file = tmp_path / "port" / f"{name}.{suffix}"
            np.save(file, array) if suffix == "npy" else array.tofile(file)
        reference, inputs = (model, {"x": x}) if has_model else (tmp_path / "right", None)
        found = tl.diagnose_layers(tmp_path / "port", reference, inputs=inputs)
        assert not found.first
        return found.unchecked

    assert unchecked(right) == []
    assert f"1_a.{suffix}" in unchecked(right | {"1_a": x[:0]})


@pytest.mark.parametrize("middle", [-6.5, -7, -7.5, -8, -9])
@pytest.mark.parametrize("slip", [0, 1e-4])
def test_a_sigmoid_that_is_more_exact_than_the_references_is_not_blamed(tmp_path, middle, slip):
    model = parsed("""net (float[1, 144, 1] x) => (float[1, 144, 1] y)
        { a = Neg(x)  b = Add(a, a)  c = Neg(b)  y = Sigmoid(c) }""")
    x = normal(1, 144, 1, seed=1) + middle
    y = np.float32(sigmoid(np.float64(2 * x)) + slip)
    saved(tmp_path, {"a": -x, "b": -2 * x, "c": 2 * x, "y": y})
    assert tl.diagnose_layers(tmp_path, model, inputs={"x": x}).ok == (not slip)


def test_a_later_look_alike_does_not_stand_in_for_a_broken_blob(tmp_path):
    """Attention that is nearly even is within rounding of any other."""
    even = [softmax(causal(normal(4, 8, 8, seed=at) / 300)) for at in range(3)]
    features = [normal(8, 30, seed=at) for at in range(3)]
    right = [features[0], even[0], features[1], even[1], features[2], even[2]]
    port = [*right[:3], np.log(even[1] + 1e-9), features[2], 0.8 * even[1] + 0.2 * even[2]]
    found = tl.diagnose_layers(
        saved(tmp_path / "port", {f"blob_{100 + at}": x for at, x in enumerate(port)}),
        saved(tmp_path / "right", {f"{at}_x": x for at, x in enumerate(right)}),
    )
    assert (found.first.name, found.first.file.stem) == ("3_x", "blob_103")
