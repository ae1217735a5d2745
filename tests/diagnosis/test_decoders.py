"""What transformers bring: masks, heads, caches, and layers that hardly vary."""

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


QKV, BIAS, MASK = normal(1, 20, 192), normal(512) / 30, causal(np.zeros((1, 1, 32, 32)))
WOVEN = np.r_[np.arange(128).reshape(4, 2, 16).swapaxes(1, 2).ravel(), 128:192]
MENDABLE = {
    "rotary embeddings), only in W index 0 to 127": (QKV[..., WOVEN], QKV),
    "offset by 1 in channel 128 to 255": (BIAS + (np.arange(512) // 128 == 1), BIAS),
    "NCHW, scaled by 8.": (causal(8 * normal(1, 4, 32, 32)), causal(normal(1, 4, 32, 32))),
    "scaled by -1, offset by -1e+04": (-1e4 - MASK, MASK),
    "scaled by 0.0001, offset by 1": (np.float32(MASK == 0), MASK),
}


@pytest.mark.parametrize("words", MENDABLE)
def test_a_fault_in_one_block_or_in_a_mask_is_mended(words):
    dump, reference = MENDABLE[words]
    found = tl.diagnose_layout(dump.ravel(), reference)
    assert words in found.verdict
    np.testing.assert_allclose(found.restore(), reference, atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "axis"), [((1, 12, 500), 1), ((1, 4, 30, 64), 2), ((30, 1, 64), 0)]
)
def test_the_last_position_alone_is_no_reversal(shape, axis):
    found = tl.diagnose_layout(normal(*shape).take([-1], axis), normal(*shape))
    assert found.verdict.endswith(f" 0 to {shape[axis] - 2} lost (left out).")


def test_a_mask_is_no_loss_and_neither_are_two_labels_that_changed_places():
    scores, others = (causal(normal(1, 4, 32, 32, seed=seed)) for seed in (0, 1))
    assert "lost" not in tl.diagnose_layout(others, scores).verdict
    labels = normal(5, 40, 40).argmax(0)
    assert "lost" not in tl.diagnose_layout(np.array([0, 2, 1, 3, 4])[labels], labels).verdict


@pytest.mark.parametrize(
    ("shape", "kept"),
    [((1, 8, 28, 28), np.s_[..., ::2, ::2]), ((4800,), np.s_[::3]), ((100, 81), np.s_[:, :80])],
    ids=["a stride", "a sample rate", "a class"],
)
def test_values_between_the_references_are_no_padding(shape, kept):
    dump, padded = normal(*shape), np.zeros(shape, np.float32)
    padded[kept] = reference = dump[kept]
    assert not tl.diagnose_layout(dump.ravel(), reference).ok
    assert tl.diagnose_layout(padded.ravel(), reference).ok


def test_a_pitch_with_values_in_it_gets_a_warning_and_an_empty_one_none():
    reference = QKV[..., :96]
    assert "values like the tensor's own" in tl.diagnose_layout(QKV.ravel(), reference).verdict
    cache = np.pad(keys := normal(1, 4, 23, 16), [(0, 0), (0, 0), (0, 41), (0, 0)])
    assert "But" not in tl.diagnose_layout(cache.ravel(), keys).verdict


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


def test_an_all_clear_says_where_the_noise_grew_most(tmp_path):
    right = {f"{at}_x": normal(24, 64, seed=at) for at in range(6)}
    sizes = np.float32([0.015, 0.02, 0.02, 0.05, 0.05, 0.06])
    port = {name: x + sizes[int(name[0])] * normal(24, 64, seed=9) for name, x in right.items()}
    found = tl.diagnose_layers(saved(tmp_path / "port", port), saved(tmp_path / "right", right))
    assert found.ok
    assert "The SQNR falls furthest at 3_x, to 8 dB under" in " ".join(found.notes)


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
