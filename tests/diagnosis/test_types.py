"""A wrong type bends values much as a curve does, and neither may be blamed for the other."""

import ml_dtypes
import numpy as np
import pytest
from faults import judge, photo, softmax
from PIL import Image
from stored_faults import NAMED, make_stored

import tensorlab as tl
from tensorlab.cli import main
from tensorlab.diagnosis.readings import read_reference
from tensorlab.errors import InvalidValueError

X = np.random.default_rng(0).standard_normal((1, 8, 10, 12)).astype(np.float32)
SHORT_FLOATS = [np.dtype("float16"), np.dtype(ml_dtypes.bfloat16)]


@pytest.mark.parametrize("dtype", SHORT_FLOATS, ids=str)
@pytest.mark.parametrize("as_bits", [False, True])
@pytest.mark.parametrize("reference", [X, 2 * X], ids=["narrow", "wide"])
def test_a_short_floats_bits_are_no_line_through_an_extra_exp(reference, dtype, as_bits):
    dump = np.exp(reference).astype(dtype).ravel()
    found = tl.diagnose_layout(dump.view("uint16") if as_bits else dump, reference)
    assert found.best.faults == [f"{dtype} read as uint16"] * as_bits + ["an extra exp"]


@pytest.mark.parametrize("dtype", SHORT_FLOATS, ids=str)
def test_a_curve_does_not_make_one_short_float_pass_for_the_other(dtype):
    dump = (1 / (1 + np.exp(-X - 4))).astype(dtype).view("uint16").ravel()
    faults = tl.diagnose_layout(dump, X + 4).best.faults
    assert faults == [f"{dtype} read as uint16", "an extra sigmoid"]


@pytest.mark.parametrize("zero", [15300, 32768])
def test_integers_with_a_zero_point_and_noise_are_not_taken_for_bits(zero):
    dump = np.uint16(np.round(1477 * (X + 0.005 * X[..., ::-1]) + zero))
    best = tl.diagnose_layout(dump.ravel(), X).matches[0]
    assert (best.scale, best.offset) == pytest.approx((1477, zero), rel=1e-3)


@pytest.mark.parametrize("top", [127, 32767])
def test_a_scale_for_each_channel_is_storage_only_if_each_fills_the_range(top):
    def quantised(values, axes):
        steps = np.round(top * values / np.abs(values).max(axes, keepdims=True))
        return tl.diagnose_layout(steps.astype(np.min_scalar_type(-top)).ravel(), X)

    assert quantised(X, (0, 2, 3)).status == "stored differently"
    assert quantised(X * np.linspace(1, 2, 8)[:, None, None], None).status == "differs"


def test_channels_that_lie_in_each_row_are_no_padding_of_a_dump_that_is_cut_short():
    bent = np.concatenate([X[:, :1], np.sin(9 * X[:, 1:])], axis=1)
    assert "cut short" not in tl.diagnose_layout(bent.transpose(0, 2, 1, 3).ravel(), X).verdict


def test_a_scalar_that_float16_rounded_is_the_same():
    assert tl.diagnose_layout(np.float16([0.3]), np.float32(0.3)).ok


def test_constant_channels_that_became_other_integers_differ():
    reference = np.broadcast_to(X[0, :, :1, :1], X.shape)
    dump = np.int16(np.broadcast_to(np.arange(8)[:, None, None] ** 2, X.shape))
    assert not tl.diagnose_layout(dump.ravel(), reference).ok


def test_a_floats_bytes_are_no_colours_and_its_bits_no_scale():
    scores = 1 / (1 + np.exp(-X - 4))
    faults = tl.diagnose_layout(scores.view("uint8").ravel(), X + 4).best.faults
    assert faults == ["float32 read as uint8", "an extra sigmoid"]
    powers = np.exp(10 * X.ravel() - 40)
    assert "e+07" not in tl.diagnose_layout(powers.view("int32"), 10 * X.ravel()).verdict


def verdict(dump, reference):
    return tl.diagnose_layout(dump.ravel(), np.float32(reference)).verdict


def quantised(values, dtype):
    limits = np.iinfo(dtype)
    steps = np.interp(values, [values.min(), values.max()], [limits.min, limits.max])
    return steps.round().astype(dtype)


def test_the_type_that_makes_many_values_right_beats_a_curve_under_another():
    scores = 1 / (1 + np.exp(-X))
    told = verdict(np.float16(scores * (scores > 0.38)).view("uint16"), scores)
    assert told.startswith("The dump is NCHW, float16 read as uint16, the values from")


@pytest.mark.parametrize("dtype", ["int8", "uint16"])
@pytest.mark.parametrize("name", ["softplus", " elu", "silu", "gelu", "hard swish"])
def test_quantised_inputs_of_a_missing_activation_are_mended(name, dtype):
    reference = np.float32(NAMED[name](2 * X))
    found = tl.diagnose_layout(quantised(X, dtype).ravel(), reference)
    assert f"a missing {name.strip()}" in found.verdict.lower()
    assert np.allclose(found.restore(), reference, atol=np.ptp(2 * X) / 255)


@pytest.mark.parametrize("count", [40, 960, 200_000])
@pytest.mark.parametrize("store", [np.float32, np.float16, lambda x: quantised(x, "uint8")])
def test_a_curve_that_is_only_like_a_sigmoid_is_not_named(count, store):
    reference = np.random.default_rng(0).standard_normal((1, 4, count // 4))
    assert verdict(store(np.arcsinh(reference)), reference).startswith("Nothing fits")


@pytest.mark.parametrize("dtype", [*SHORT_FLOATS, "float32"], ids=str)
def test_a_clip_whose_limit_has_noise_is_named(dtype):
    scores = softmax(2 * X)
    dump = scores.clip(max=0.1) * (1 + 1e-3 * X[..., ::-1])
    limit = verdict(dump.astype(dtype), scores).partition("all detail above ")[2]
    assert float(limit.removesuffix(" is lost.")) == pytest.approx(0.1, rel=0.01)


def test_two_values_prove_a_slight_clip_where_all_others_are_exact():
    scores = np.float32([*np.random.default_rng(0).uniform(0, 0.97, 38), 0.978, 0.98])
    assert "all detail above 0.975 is lost" in verdict(scores.clip(max=0.975), scores)


@pytest.mark.parametrize(("low", "high"), [(0, 255), (-1, 1), (1, 0)])
def test_a_mask_is_told_as_a_threshold_and_not_as_a_scale(low, high):
    told = verdict(np.where(X > 0.3, high, low).astype("int16"), X)
    assert f"NCHW, thresholded at 0.3 into {low} and {high}, so that the rest is lost." in told


@pytest.mark.parametrize("reference", [X, X.clip(0)], ids=["plain", "relu"])
@pytest.mark.parametrize("store", [lambda x: quantised(x, "int8"), lambda x: 255 * x + 3])
@pytest.mark.parametrize(
    ("where", "values", "words"),
    [
        (np.s_[:, 3], X[:, 0, ::-1], "in channel 3, where the reference's values are lost"),
        (np.s_[:, :, :4, :5], 0, "values, which is lost"),
    ],
)
def test_a_scale_does_not_hide_where_the_wrong_values_are(reference, store, where, values, words):
    dump = reference.copy()
    dump[where] = values
    told = verdict(store(dump).transpose(0, 2, 3, 1), reference)
    assert told.startswith("Nothing fits. The order looks like NHWC, scaled by")
    assert words in told


@pytest.mark.slow
@pytest.mark.parametrize(
    "seeds",
    [range(40), [2195, 2212, 3076, 3248, 201296, 700892, 2000435, 2002138, 2002159, 2600142]],
)
def test_one_fault_in_any_type_is_never_explained_wrongly_and_no_loss_is_untold(seeds):
    for seed in seeds:
        outcome, found = judge(case := make_stored(seed))
        assert outcome != "wrong", seed
        assert "lost" in found.verdict or ["lost"] not in case.says, seed


@pytest.mark.parametrize("store", [np.float16, lambda x: quantised(x, "int8"), np.int16])
@pytest.mark.parametrize("shape", [(1, 1000), (1, 32000), (4, 12, 30)])
@pytest.mark.parametrize("seed", range(2))
def test_a_few_peaks_do_not_decide_which_activation_is_missing(store, shape, seed):
    logits = 3 * np.random.default_rng(seed).standard_normal(shape)
    dump = store(logits * (1000 if store is np.int16 else 1))
    assert "a missing softmax" in verdict(dump, softmax(logits))


def test_faint_scores_do_not_hide_that_their_logits_are_quantised():
    logits = 2 * np.random.default_rng(0).standard_normal((1, 20, 300)) - 4
    found = tl.diagnose_layout(np.int8(np.round(10 * logits)), NAMED["sigmoid"](logits))
    assert "a missing sigmoid, and then scaled by" in found.verdict
    assert np.allclose(found.restore(), NAMED["sigmoid"](logits), rtol=0.06)


@pytest.mark.parametrize("seed", range(20))
def test_the_rounding_of_logits_is_no_curve_on_their_probabilities(seed):
    logits = 3 * np.random.default_rng(seed).standard_normal((1, 40))
    found = tl.diagnose_layout(softmax(np.round(logits * 20) / 20), softmax(logits))
    assert not found.best.faults


def test_a_cast_that_truncates_is_no_scale():
    assert "NCHW, truncated towards zero in steps of 1," in verdict(np.int8(3 * X), 3 * X)


@pytest.mark.parametrize(("step", "words"), [(0.5, "steps of 0.5"), (0.25, "clipped")])
def test_four_bits_are_steps_and_no_float8(step, words):
    assert words in verdict(np.round(X / step).clip(-8, 7) * step, X)


@pytest.mark.parametrize("top", [1, 255])
@pytest.mark.parametrize("gain", [1.1, 1.5])
def test_a_cast_with_no_clip_is_told_though_the_reference_hides_how_far_it_went(gain, top):
    pixels = np.round(photo(60, 50) * gain - 12)
    told = verdict(pixels.astype(int).astype("uint8"), pixels.clip(0, 255) * top / 255)
    assert "wrapped around where the reference saturates (a missing clip before a cast)" in told


def test_labels_that_were_resized_by_another_rule_are_not_quantised():
    labels = np.uint8(photo(150, 150)[..., 0] // 60)
    some = np.arange(64) * 150 // 64
    reference = np.asarray(Image.fromarray(labels).resize((64, 64), Image.Resampling.NEAREST))
    told = tl.diagnose_layout(labels[np.ix_(some, some)].ravel(), reference).verdict
    assert "resized by another rule" in told
    assert "lost" not in told


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "uint8", "int8", "int32", "float64"])
def test_a_raw_reference_of_another_type_hides_no_fault_behind_float32(tmp_path, dtype):
    values = np.random.default_rng(0).normal(50, 20, 400).clip(1, 120).astype(dtype)
    values.tofile(reference := tmp_path / "reference.bin")
    values[::4] = 0
    values.tofile(dump := tmp_path / "dump.bin")
    with pytest.raises(InvalidValueError, match="does not look like float32"):
        tl.diagnose_layout(dump, reference)
    assert not tl.diagnose_layout(dump, reference, dtype=dtype).ok
    assert main(["diagnose", str(dump), str(reference), "--dtype", dtype]) == 1


@pytest.mark.parametrize("size", [1, 2, 3, 8, 10, 16, 40, 1000])
def test_a_raw_reference_in_float32_is_not_refused(tmp_path, size):
    for seed in range(8):
        x = np.random.default_rng(seed).normal(size=size)
        kinds = x, x.clip(0), np.exp(10 * x - 40), (99 * x).round(), (99 * x).round() / 255, 0 * x
        for values in (*kinds, np.float16(x), 1 + x / 1000, 1e9 * x, np.where(x > 0, x, -3e38)):
            np.float32(values).tofile(file := tmp_path / "values.bin")
            assert read_reference(file, None).tobytes() == file.read_bytes()


@pytest.mark.parametrize("seed", [300562, 300785, 301649, 501220])
def test_the_line_of_an_integer_type_hides_no_small_loss_and_no_rows_sum(seed):
    assert judge(make_stored(seed))[0] != "wrong"


FEW = [400264, 400352, 401621, 500313, 500892, 500942, 502257, 502676, 504035, 504336, 504609]
FEW += [504902, 505563]


@pytest.mark.parametrize("seed", [702747, 705593, 1100365, 1300625])
def test_noise_hides_no_slight_clip_and_makes_no_relu6_of_a_relu(seed):
    assert judge(make_stored(seed))[0] == "explained"


@pytest.mark.parametrize("low", [0, -2, -5])
def test_a_scaled_clip_at_three_is_a_hard_sigmoid_only_if_both_bends_show(low):
    x = np.random.default_rng(0).uniform(low, 7, (1, 6, 9, 7)).astype("float32")
    verdict = tl.diagnose_layout(np.int8(np.rint(x.clip(-3, 3) * 40)), x).verdict
    assert ("hard sigmoid" if low < -3 else "clipped") in verdict
    assert "hard sigmoid" in tl.diagnose_layout((x / 6 + 0.5).clip(0, 1), x).verdict


@pytest.mark.parametrize("seed", FEW)
def test_noise_in_a_few_values_neither_adds_a_fault_nor_hides_one(seed):
    assert judge(make_stored(seed))[0] == "explained"


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32", "int64", "float16"])
@pytest.mark.parametrize("values", [8, [0], [[8]], [1, 1], [1, 0, 1], [3] * 40, [1, 64, 7]])
def test_an_array_is_the_same_as_itself(values, dtype):
    reference = np.array(values, dtype)
    assert tl.diagnose_layout(reference.ravel(), reference).status == "same"


@pytest.mark.parametrize("stored", ["<i2", "<u2", ">i2", ">u2", "<i4", ">i4"])
@pytest.mark.parametrize("read", ["uint8", "int16", "float16", "float32"])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["planar", "interleaved"])
def test_sound_that_fills_wide_integers_is_found_under_any_type(stored, read, order):
    loudness = np.random.default_rng(0).uniform(0.2, 0.9, (2, 1500))
    sound, limits = np.float32(loudness * np.sin(np.arange(1500) / 20)), np.iinfo(stored)
    steps = np.rint(limits.min + (sound + 1.0).astype(float) / 2 * (limits.max - limits.min))
    found = tl.diagnose_layout(steps.transpose(order).ravel().astype(stored).view(read), sound)
    np.testing.assert_allclose(found.restore(), sound, atol=1e-4)
    assert found.ok == (np.dtype(stored) == read)
