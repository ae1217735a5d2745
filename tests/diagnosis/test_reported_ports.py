"""Faults from public bug reports of people who port models, each rebuilt as a small input."""

import ml_dtypes
import numpy as np
import onnx.parser
import pytest
import safetensors.numpy
from matplotlib import cbook
from PIL import Image

import tensorlab as tl

with cbook.get_sample_data("grace_hopper.jpg") as stream:
    PORTRAIT = Image.open(stream).resize((90, 106))
PHOTO = np.asarray(PORTRAIT)
PLANES = np.float32(PHOTO.transpose(2, 0, 1)[None] / 255)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def mended(dump, reference, **options):
    """The verdict, once both the fix and `restore` have given the reference."""
    found = tl.diagnose_layout(dump.ravel(), reference, **options)
    assert found.matches, found
    for values in found.restore(), eval(found.matches[0].fix, {"np": np, "dump": dump.ravel()}):
        np.testing.assert_allclose(values, reference, atol=1e-4)
    return found.verdict


def test_rows_padded_to_a_pitch():
    rows = np.pad(PHOTO.reshape(106, 270), [(0, 0), (0, 50)])
    assert "rows of 270 padded to a pitch of 320" in mended(rows, PHOTO, axes="HWC")


def test_flattened_channels_last():
    features = normal(1, 24, 5, 7)
    verdict = mended(features.transpose(0, 2, 3, 1), features.reshape(1, -1))
    assert "(24, 35), transposed to (35, 24)" in verdict


def test_rotary_halves_interleaved():
    keys = normal(1, 4, 9, 16)
    assert "rotary" in mended(keys.reshape(1, 4, 9, 2, 8).swapaxes(3, 4), keys)


def test_camera_turned():
    assert "turned by 90° clockwise" in mended(np.rot90(PHOTO, -1), PHOTO, axes="HWC")


def test_camera_mirrored():
    assert mended(PLANES[..., ::-1], PLANES) == "The dump is NCHW, mirrored left to right."


def test_alpha_first():
    assert "alpha or padding first" in mended(np.insert(PHOTO, 0, 255, 2), PHOTO, axes="HWC")


def test_integers_read_as_floats():
    labels = np.random.default_rng(0).integers(0, 80, (1, 100), dtype=np.int32)
    verdict = mended(labels.view(np.float32), np.float32(labels))
    assert "int32 read as float32" in verdict
    assert "scaled" not in verdict


def test_other_byte_order(tmp_path):
    values = normal(1, 8, 6, 6)
    values.astype(">f4").tofile(tmp_path / "big.bin")
    found = tl.diagnose_layout(tmp_path / "big.bin", values)
    assert "other byte order" in found.verdict
    assert np.array_equal(found.restore(), values)
    assert tl.diagnose_layout(tmp_path / "big.bin", values, dtype=">f4").status == "same"


def test_softmax_applied_twice():
    scores = softmax(normal(1, 1000))
    verdict = mended(softmax(scores), scores)
    assert "softmax along C, so applied twice" in verdict
    assert "scaled" not in verdict


def test_one_int8_scale_for_boxes_and_scores():
    head = np.random.default_rng(0).random((1, 7, 500), np.float32)
    head[:, :4] *= 640
    step = 640 / 255
    found = tl.diagnose_layout(np.round(head / step) * step, head)
    assert "channel 4 to 6 lost (all 0)" in found.verdict
    assert not found.ok


def test_chroma_planes_swapped():
    y, u, v = PORTRAIT.convert("YCbCr").split()
    swapped = np.asarray(Image.merge("YCbCr", (y, v, u)).convert("RGB"))
    verdict = tl.diagnose_layout(swapped.ravel(), PHOTO, axes="HWC").verdict
    assert "NHWC, the chroma planes U and V swapped" in verdict


def test_letterboxed_at_the_top():
    centred, at_top = (
        np.pad(PLANES, [(0, 0), (0, 0), bars, (0, 0)], constant_values=0.447)
        for bars in [(11, 11), (0, 22)]
    )
    assert "shifted by 11 up" in mended(at_top, centred)


def layers_of(folder, dumped):
    """A small network's layers, dumped under the names and with the values that `dumped` gives."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        net (float[1, 3, 6, 7] x) => (float[1, 3, 6, 7] boxes, float[1, 3, 6, 7] scores)
        { a = Exp(x)  b = Sin(a)  boxes = Cos(b)  scores = Sigmoid(b) }""")
    x = normal(1, 3, 6, 7)
    b = np.sin(np.exp(x))
    for name, values in dumped(np.exp(x), b, np.cos(b), 1 / (1 + np.exp(-b))).items():
        values.tofile(folder / f"{name}.bin")
    return tl.diagnose_layers(folder, tl.load_model(model), inputs={"x": x})


def test_outputs_swapped(tmp_path):
    result = layers_of(tmp_path, lambda a, b, c, d: {"a": a, "b": b, "boxes": d, "scores": c})
    assert "swap" in str(result).lower()


def test_blobs_have_only_numbers(tmp_path):
    result = layers_of(tmp_path, lambda a, b, c, d: {"17": a, "18": b, "21": c + 0.3, "22": d})
    assert result.first.name == "boxes"


def test_broken_output_under_the_engines_own_name(tmp_path):
    result = layers_of(
        tmp_path, lambda a, b, c, d: {"a": a, "b": b, "boxes_raster_0": -c, "scores": d}
    )
    assert result.first.name == "boxes"


def test_a_correct_layer_that_is_nearly_constant(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        net (float[1, 8, 16, 16] x) => (float[1, 8, 16, 16] y) { y = Sigmoid(x) }""")
    x = normal(1, 8, 16, 16) - 20
    np.float32(1 / (1 + np.exp(-np.float64(x)))).tofile(tmp_path / "y.bin")
    assert tl.diagnose_layers(tmp_path, tl.load_model(model), inputs={"x": x}).first is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("factor.txt", "0.01 *\n 50.0  125.0\n -375.0  200.0\n[ CPUFloatType{2,2} ]\n"),
        ("label_and_factor.txt", "scores: 0.01 *\n 50.0  125.0\n -375.0  200.0\n"),
        ("title_line.txt", "static const float out[] = {0.5f, 1.25f,\n -3.75f, 2.0f};\n"),
        ("accent.out", "Ausgabe für conv123\n0.5\n1.25\n-3.75\n2.0\n"),
    ],
)
def test_printouts(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    assert tl.read_dump(tmp_path / name).ravel() == pytest.approx([0.5, 1.25, -3.75, 2])


def test_safetensors_file(tmp_path):
    safetensors.numpy.save_file({"x": normal(2, 3)}, tmp_path / "x.safetensors")
    assert np.array_equal(tl.read_dump(tmp_path / "x.safetensors"), normal(2, 3))


def test_network_inside_an_if():
    branch = """() => (float[1, 1] out) { shape = Constant<value_ints = [4096, 1024]>()
        wide = Expand(x, shape)  bent = Sin(wide)  out = ReduceSum(bent) }"""
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        net (float[1, 1024] x, bool cached) => (float[1, 1] y)
        {{ y = If(cached) <then_branch = a {branch}, else_branch = b {branch}> }}""")
    assert tl.load_model(model).memory().total_bytes >> 20 == 32


def test_whole_tensor_read_in_every_step(opencl):
    x = tl.Tensor(normal(1, 16, 128, 128), device=opencl)
    with tl.Trace() as trace:
        for _ in range(20):
            tl.ops.relu(x, out=x).numpy()
    assert trace.findings()


def test_round_trip_wrapped_by_a_formatter(opencl):
    x = tl.Tensor(normal(1, 16, 32, 32), device=opencl)
    with tl.Trace() as trace:
        for _ in range(6):
            rectified = tl.ops.relu(x).numpy()
            bent = np.tanh(
                rectified * 2,
            )
            x = tl.Tensor(bent, device=opencl)
    assert "round_trip" in [finding.kind for finding in trace.findings()]


@pytest.mark.parametrize("scale", [32767, -32767])
def test_integers_with_a_scale_are_storage_unless_they_are_inverted(scale):
    sound = normal(4000) / 5
    assert tl.diagnose_layout(np.int16(np.round(scale * sound)), sound).ok == (scale > 0)


def test_a_picture_cast_to_bytes_without_rounding_is_no_fault():
    picture = 0.98 * np.float32(PORTRAIT.resize((224, 224))).transpose(2, 0, 1)[None] / 255 + 0.003
    assert tl.diagnose_layout(np.uint8(255 * picture).ravel(), picture).ok


@pytest.mark.parametrize(
    ("widen", "words"),
    [
        (np.float32, "float16 read as 16-bit integers"),
        (lambda bits: np.float32(bits.view(np.int16)), "float16 read as 16-bit integers"),
        (lambda bits: (np.uint32(bits) << 16).view(np.float32), "float16 read as bfloat16"),
    ],
)
def test_halves_misread_and_then_widened(widen, words):
    halves = np.float16(normal(1, 8, 6, 7))
    assert words in mended(widen(halves.view(np.uint16)), np.float32(halves))


@pytest.mark.parametrize("classes", [3, 5, 10])
@pytest.mark.parametrize("seed", range(4))
def test_dequantised_probabilities_are_in_no_other_byte_order(classes, seed):
    shares = np.float32(np.random.default_rng(seed).dirichlet(np.ones(classes), 1))
    assert tl.diagnose_layout(np.rint(255 * shares) / np.float32(255), shares).ok


@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_bfloat16_misread_and_then_widened(wide):
    short = normal(1, 32, 48).astype(ml_dtypes.bfloat16)
    assert "bfloat16 read as float16" in mended(wide(short.view(np.float16)), np.float32(short))


@pytest.mark.parametrize("power", [1 / 2.2, 1 / 2.4, 1 / 1.8, 1 / 3])
@pytest.mark.parametrize(("scale", "words"), [(1, ""), (255, ", scaled by 255")])
def test_a_gamma_with_many_digits_needs_no_offset(power, scale, words):
    picture = np.float32(PHOTO.transpose(2, 0, 1)[None] / 255)
    verdict = tl.diagnose_layout(scale * picture**power, picture).verdict
    assert verdict == f"The dump is NCHW, a gamma of {power:.3g}{words}."


def test_wide_token_ids_copied_as_if_they_were_narrow():
    ids = np.random.default_rng(0).integers(0, 50257, (1, 128))
    verdict = tl.diagnose_layout(ids.view(np.int32).ravel()[:128], ids).verdict
    assert "cut short" in verdict
    assert "int64 read as int32" in verdict


def test_a_spectrogram_without_its_logarithm_and_a_disparity_for_a_depth():
    bels = normal(1, 20, 50)
    assert "scaled by 2.303, and then an extra exp" in mended(10**bels, bels)
    assert "reciprocal" in mended(1 / (PLANES + 1), PLANES + 1)


def test_a_second_sigmoid_on_scores_that_are_nearly_all_faint():
    boxes, scores = 100 + 30 * normal(1, 4, 900), 1 / (1 + np.exp(9 - 2 * normal(1, 20, 900)))
    verdict = mended(np.hstack([boxes, 1 / (1 + np.exp(-scores))]), np.hstack([boxes, scores]))
    assert "an extra sigmoid, so applied twice in channel 4 to 23" in verdict


def test_another_sure_class_is_no_shift():
    logits = 2 * normal(2, 1000)
    logits[[0, 1], [281, 285]] = 15
    verdict = tl.diagnose_layout(*softmax(logits)[:, None]).verdict
    assert verdict.startswith("Nothing fits: no other")


def test_causal_attention_without_its_scale():
    scores = np.where(np.tri(32, dtype=bool), normal(1, 4, 32, 32), -np.inf)
    assert "scaled by 4 before the softmax along W" in mended(softmax(4 * scores), softmax(scores))


def test_an_average_that_counts_the_padding_is_no_resize():
    edge = np.r_[2 / 3, np.ones(104), 2 / 3][:, None] * np.r_[2 / 3, np.ones(88), 2 / 3]
    assert "along the border, 1 deep" in tl.diagnose_layout(PLANES * edge, PLANES).verdict


def test_noise_on_a_lone_high_score_is_no_scale():
    scores = 1 / (1 + np.exp(11 - 2 * normal(1, 80, 2100)))
    head = np.hstack([300 + 99 * normal(1, 4, 2100), scores])
    noise = 0.01 * np.random.default_rng(1).standard_normal(head.shape) * (head < 1)
    assert tl.diagnose_layout(np.float16(head * (1 + noise)).ravel(), head).ok


def test_a_softmax_along_thousands_of_anchors():
    logits = normal(1, 5000, 2)
    verdict = tl.diagnose_layout(softmax(logits.mT).mT.ravel(), softmax(logits)).verdict
    assert "softmax along the wrong axis" in verdict


@pytest.mark.parametrize("seed", range(4))
def test_logits_in_float16_lack_their_softmax_and_are_not_clipped(seed):
    logits = np.random.default_rng(seed).normal(4, 2.5, (1, 1000))
    verdict = tl.diagnose_layout(np.float16(logits), softmax(logits)).verdict
    assert "a missing softmax" in verdict
    assert "clipped" not in verdict


def test_rounded_weights_are_no_scale_in_the_columns_that_hardly_vary():
    notes = 0.1 + normal(1, 170, 88) * np.geomspace(0.003, 0.1, 88)
    assert tl.diagnose_layout((notes * (1 + 0.002 * normal(88)[::-1])).ravel(), notes).ok


LOGITS = 2.5 * normal(1, 1000)
LABELS = np.random.default_rng(0).integers(0, 80, (1, 100), np.int32)
SOUND = np.int16(9000 * np.sin(np.arange(4000) / 13) + 300 * normal(4000))
SPECTRUM = np.float32(np.abs(np.fft.rfft(SOUND.reshape(20, 200) * np.hanning(200) / 2**15)))[None]


@pytest.mark.parametrize(
    ("dump", "reference", "words"),
    [
        (LABELS.view(np.float32), np.float32(LABELS), "int32 read as float32"),
        (LOGITS.view(np.int32), LOGITS, "float32 read as int32"),
        (np.float16(LOGITS).view(np.float32), np.float16(LOGITS), "float16 read as float32"),
        (np.float32(np.float16(LOGITS)).byteswap(), np.float16(LOGITS), "other byte order"),
    ],
)
def test_a_misread_type_shows_in_a_printout(tmp_path, dump, reference, words):
    (file := tmp_path / "log.txt").write_text("\n".join(map(str, dump.ravel())))
    found = tl.diagnose_layout(file, reference)
    assert words in found.verdict
    fixed = eval(found.matches[0].fix, {"np": np, "dump": tl.read_dump(file)})
    np.testing.assert_array_equal(fixed, reference)


@pytest.mark.parametrize("unit", [1, 2**15, 2**15 - 1])
def test_samples_that_were_converted_in_the_wrong_byte_order(tmp_path, unit):
    dump, reference = (np.float32(each / unit) for each in (SOUND.byteswap(), SOUND))
    assert "int16 in the other byte order" in mended(dump, reference)
    dump.tofile(file := tmp_path / "sound.bin")
    assert not tl.diagnose_layout(file, reference).ok  # No dtype would have read it rightly.


def test_bytes_times_256_are_scaled_and_not_swapped():
    verdict = mended(np.float32(LABELS) * 256, np.float32(LABELS))
    assert verdict == "The dump is NCHW, scaled by 256."


def test_a_sure_class_of_another_input_is_no_threshold():
    sure = softmax(normal(1, 10) + 12 * (np.arange(10) == 3))
    assert "lost" not in tl.diagnose_layout(sure, softmax(normal(2, 10)[1:] / 2)).verdict


def test_magnitudes_in_place_of_powers_or_their_logarithms():
    assert "an extra square root" in mended(SPECTRUM, np.float64(SPECTRUM) ** 2)
    assert "an extra exp, offset by -1" in mended(SPECTRUM, np.log1p(SPECTRUM))


def test_the_crowded_floor_of_a_spectrum_is_no_loss():
    verdict = tl.diagnose_layout(SPECTRUM, np.cbrt(np.log1p(SPECTRUM))).verdict
    assert verdict.startswith("Nothing fits. The order looks like NCHW")
    assert "lost" not in verdict


@pytest.mark.parametrize("spread", [0.05, 0.16, 0.3])
def test_a_gate_in_eight_bits_that_lacks_its_sigmoid_is_no_line(spread):
    gate = spread * normal(1, 9, 160)
    dump = np.rint(gate * 255 / np.ptp(gate)) * np.ptp(gate) / 255
    verdict = tl.diagnose_layout(dump, 1 / (1 + np.exp(-gate))).verdict
    assert verdict == "The dump is NCHW, a missing sigmoid."


@pytest.mark.parametrize(("end", "words"), [(0, "channel 2 lost (all 0)"), (77, "looks cut short")])
def test_zeros_from_where_a_channel_begins_are_told_as_that_channel(end, words):
    dump = PLANES.ravel() * (np.arange(PLANES.size) < 2 * 106 * 90 + end)
    assert words in tl.diagnose_layout(dump, PLANES).verdict


def test_the_edge_of_a_bar_is_no_lost_column_in_a_resized_picture():
    with cbook.get_sample_data("grace_hopper.jpg") as stream:
        large = Image.open(stream).convert("RGB")
    rough = large.transform((273, 320), Image.Transform.EXTENT, (0, 0, *large.size), 2)
    dump, reference = (
        np.pad(np.float32(picture), [(0, 0), (left, 47 - left), (0, 0)], constant_values=114)
        for picture, left in [(rough, 0), (large.resize((273, 320), 2), 23)]
    )
    verdict = tl.diagnose_layout(dump, reference).verdict
    assert "left, in pixels" in verdict
    assert "lost" not in verdict
