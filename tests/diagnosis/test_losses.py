"""Colours and ranges that carry no information any more, with an explanation or without."""

import re

import numpy as np
import pytest
from faults import judge, make_case, make_head, photo, sigmoid, softmax
from PIL import Image
from stored_faults import make_stored

import tensorlab as tl

PHOTO = np.uint8(photo(80, 64))


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def verdict(dump, reference):
    return tl.diagnose_layout(dump.ravel(), reference).verdict


@pytest.mark.parametrize("side", [45, 160])
@pytest.mark.parametrize(
    ("planes", "words"),
    [
        (
            "Y00",
            "tinted (as by constant chroma planes), so that all colour",
        ),  # a camera's green frame
        ("YFF", "turned grey and then tinted"),
        ("Y0V", "the chroma plane U is lost"),
        ("YU0", "the chroma plane V is lost"),
        ("YUU", "the chroma plane V is lost"),
        ("0UV", "the brightness Y is lost"),
    ],
)
def test_a_lost_plane_of_yuv_is_named_however_much_is_clipped(planes, words, side):
    picture = np.uint8(photo(side + 3, side))
    made = dict(zip("YUV", Image.fromarray(picture).convert("YCbCr").split(), strict=True))
    made |= {
        name: Image.new("L", made["Y"].size, fill) for name, fill in {"0": 0, "F": 255}.items()
    }
    dump = np.asarray(Image.merge("YCbCr", [made[name] for name in planes]).convert("RGB"))
    assert words in verdict(dump, picture)
    assert words in verdict(dump.transpose(2, 0, 1) / 255, picture)


@pytest.mark.parametrize(
    ("gain", "offset", "words"),
    [
        ([1, 2, 0.8], 0, "above the dump's 255 is lost, scaled by (1, 2, 0.8) by channel"),
        ([1.6, 1, 1.9], 0, "all detail above the dump's 255 is lost, scaled by (1.6, 1, 1.9)"),
        (1, [-60, 135, 0], "is lost, offset by (-60, 135, 0) by channel"),
        (1, [-179, 135, -226], "is lost, offset by (-179, 135, -226) by channel"),
    ],
)
def test_colours_that_were_scaled_apart_and_then_clipped_are_not_mixed(gain, offset, words):
    assert words in verdict((PHOTO * np.float64(gain) + offset).clip(0, 255).round(), PHOTO)


X = normal(2, 6, 11, 13)
GAINS = np.linspace(1, 3, 6)[:, None, None]


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize(
    "spoil",
    [lambda x: x, lambda x: x + 1e-3 * X[::-1], lambda x: (x + 0.3) * GAINS, np.float16],
    ids=["exact", "noise", "gains", "float16"],
)
def test_a_clip_is_told_with_its_share_though_no_order_is_found(spoil, padding):
    def told(values):
        dump = np.pad(spoil(values).ravel(), (0, padding))
        return verdict(np.random.default_rng(1).permutation(dump), X)

    share = told(X.clip(max=1.6)).partition("part is lost: ")[2].partition("% of its values pile")
    assert float(share[0]) == pytest.approx(100 * np.mean(X > 1.6), abs=1)
    assert "lost" not in told(X)


@pytest.mark.parametrize("bars", [0, 114])
def test_a_picture_that_nothing_explains_has_its_clip_told_and_its_bars_excused(bars):
    def told(picture):
        bent = np.sqrt(picture) + np.sin(picture / 40)
        return verdict(np.pad(bent, [(9, 9), (0, 0), (0, 0)], constant_values=bars), PHOTO)

    assert "pile up" in told(photo(50, 70).clip(max=170))
    assert "lost" not in told(photo(50, 70))


@pytest.mark.parametrize("seed", [2201661, 2204475, 2207209])
def test_values_in_what_was_taken_for_padding_are_not_lost(seed):
    assert "lost" not in judge(make_case(seed))[1].verdict


def test_a_floor_is_told_though_the_peaks_are_a_million_times_higher():
    power = np.exp(3 * normal(1, 80, 100))
    found = tl.diagnose_layout(power.clip(0.01), power)
    assert f"lost ({np.mean(power < 0.01):.1%} of all became 0.01)" in found.verdict
    assert not found.ok


def test_scores_under_a_threshold_are_lost_and_not_cut_short():
    scores = sigmoid(2 * normal(1, 80, 100) - 6)
    scores[0, -1, -2:] = 1e-4
    told = verdict(scores * (scores > 0.001), scores)
    assert f"to 0.001 lost ({np.mean(scores <= 0.001):.0%} of all became 0)" in told


def test_small_values_that_drown_in_an_allowed_error_are_told_beside_the_all_clear():
    probabilities = softmax(3 * normal(1, 1000))
    found = tl.diagnose_layout(probabilities.round(6), probabilities)
    assert found.ok
    assert f"But {np.mean(probabilities < 6.67e-7):.0%} of its values, up to" in found.verdict
    assert verdict(np.float16(X), X) == "The dump is NCHW."


def put(values, index, new):
    values = values.copy()
    values[index] = new
    return values


def int8(values):
    step = np.abs(values).max() / 127
    return np.round(values / step) * step


RANDOM = np.random.default_rng(0)
RECORDS = np.float32(RANDOM.random((1, 100, 6)) * [600, 600, 600, 600, 1, 80])
RECORDS[..., 5] //= 1
SPARE = put(RECORDS, np.s_[:, 5:], 0)
BATCH = softmax(put(2 * normal(8, 1000), np.s_[range(8), range(8)], 11))
SURE = softmax(put(2 * normal(1, 1000), np.s_[0, 7], 14))
MASSIVE = put(normal(1, 32, 96), np.s_[0, 0, 80], 2500)
LABELS = np.uint8(PHOTO[..., 1] // 16)
BRIGHT = photo(64, 64) / 245
POWER = np.exp(1.5 * normal(1, 50, 600) - 18) * np.r_[3e2, np.ones(49)][:, None]
RELU = np.maximum(normal(1, 8, 20, 20) - 1, 0)
POOLED = np.abs(normal(1, 1280))
PLANES = normal(1, 3, 30, 30)
TABLE = normal(300, 4) * [20, 3e4, 1, 1e-3]
DEPTH = np.linspace(0, 9, 40 * 50).reshape(1, 1, 40, 50) + 0.00032
# What the verdict must say: the dump and the reference.
LOSSES = {
    "index 4 of every 6 lost (all 0)": (int8(RECORDS).ravel(), RECORDS.ravel()),
    "5 values in W index 4 lost to zero": (int8(SPARE), SPARE),
    "5 values in W index 4 lost to 1": (put(SPARE, np.s_[:, :5, 4], 1), SPARE),
    "in W index 4 lost to 0.9": (np.minimum(RECORDS, [600] * 4 + [0.9, 80]), RECORDS),
    "is NCHW, scaled by 256": (np.uint8(np.round(256 * SURE)), SURE),
    "offset by -128, the values from": (np.int8(np.round(256 * SURE) - 128), SURE),
    "to 0.002 lost": (np.uint8(np.round(255 * BATCH)), BATCH),
    "to 3e-08 lost": (np.float16(POWER), POWER),
    "NCHW, the values from -0.5 to 0.49 lost": (PLANES * (np.abs(PLANES) > 0.5), PLANES),
    "all detail above 448 is lost": (MASSIVE.clip(max=448), MASSIVE),
    "channel 1 to 31 lost (all 0)": (int8(MASSIVE), MASSIVE),
    "4 values, which is lost (all became 0)": (put(POOLED, np.s_[:, 640:644], 0), POOLED),
    "is 8, which is lost (all became 7)": (np.where(LABELS == 8, 7, LABELS), LABELS),
    "of all became 255": (np.uint8(np.round(255 * BRIGHT.clip(max=1))), BRIGHT),
    "row 28 to 29 lost (all 0) and W index 28 to 29 lost": (
        np.pad(PLANES[..., :28, :28], [(0, 0), (0, 0), (0, 2), (0, 2)]),
        PLANES,
    ),
    "it has room for only 2 of the 3 along W": (normal(1, 468, 3)[:, ::-1, :2], normal(1, 468, 3)),
    "index 2 of every 3 lost (all 0)": (put(POOLED[:, :1278], np.s_[:, 2::3], 0), POOLED[:, :1278]),
    "channel 90 to 99 lost (a copy": (put(RECORDS, np.s_[:, 90:], RECORDS[:, 89]), RECORDS),
    "channel 3 lost (all 0)": (TABLE.round(2), TABLE),
    "the values from 0.00032 to 1 lost": (DEPTH * (DEPTH > 1), DEPTH),
    "each of its values is there 100 times": (RECORDS[:, :1].repeat(100, 1), RECORDS),
    "each of its values is there 2 times": (X.mean(axis=0).repeat(2), X),
}


@pytest.mark.parametrize("words", LOSSES)
def test_a_loss_is_told_however_few_values_it_takes_or_leaves(words):
    dump, reference = LOSSES[words]
    found = tl.diagnose_layout(dump.ravel(), reference)
    assert words in found.verdict
    assert "lost" in found.verdict
    assert not found.ok


def test_values_that_went_from_one_place_are_no_lost_range():
    sound = np.sin(np.arange(9000) / 30) * np.linspace(0.01, 1, 9000)
    assert "in channel 1 to 199 lost to zero" in verdict(put(sound, np.s_[:200], 0), sound)
    assert "values from" not in verdict(int8(put(RELU, np.s_[0, 3, :2], 0)), RELU)


def test_a_column_that_a_short_float_leaves_two_values_is_told_beside_the_all_clear():
    places = [48.85, 2.35, 35] + normal(200, 3) * [0.004, 0.05, 5]
    assert "But much of the detail in channel 0 is lost to rounding." in verdict(
        np.float16(places), places
    )


@pytest.mark.parametrize("floor", [-1.3, -0.5, 0.2, 0.7])
def test_a_floor_that_lies_between_two_steps_is_no_fault(floor):
    bands = np.maximum(normal(1, 40, 100) + np.linspace(2, -3, 40)[:, None], floor)
    found = tl.diagnose_layout(int8(bands).ravel(), bands)
    assert "scaled" not in found.verdict
    assert "clip" not in found.verdict
    assert "wrong" not in found.verdict


def test_scores_that_all_became_certain_are_not_cut_short():
    scores = softmax(normal(1, 2000, 2) + np.array([7, 0]))
    assert "cut short" not in verdict(scores.round(), scores)


def test_a_blank_margin_that_a_quantisation_flattens_is_no_loss():
    features = put(200 * np.abs(normal(1, 8, 28, 28)), np.s_[:, :, 26:], normal(8, 2, 28) / 50)
    assert tl.diagnose_layout(int8(features).ravel(), features).ok
    assert "row 24 to 25 lost" in verdict(put(features, np.s_[:, :, 24:26], 0), features)


def clip_and_gains(values):
    return (values.clip(-1.2, 0.9) + 0.3) * GAINS


@pytest.mark.parametrize("pitch", [7, 20])
def test_a_clip_under_gains_is_followed_through_short_rows_in_any_order(pitch):
    reference = normal(2, 6, 5, 7)
    rows = clip_and_gains(reference).reshape(2, 2, 3, 5, 7).transpose(3, 1, 0, 2, 4).reshape(-1, 7)
    dump = np.pad(rows, [(0, 0), (0, pitch - 7)]).ravel()
    found = tl.diagnose_layout(dump, reference)
    assert "all detail below -1.2 and above 0.9 is lost" in found.verdict
    assert np.allclose(eval(found.closest.fix), reference.clip(-1.2, 0.9), atol=1e-4)


@pytest.mark.parametrize("activation", [sigmoid, lambda x: x * sigmoid(x), lambda x: x.clip(0)])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_missing_activation_is_undone_through_a_line_for_each_channel(activation, noise):
    rows = ((X + 0.3) * GAINS + noise * X[::-1]).transpose(0, 2, 3, 1)
    found = tl.diagnose_layout(
        np.pad(rows, [(0, 0), (0, 0), (0, 3), (0, 0)]).ravel(), activation(X)
    )
    assert "a missing" in found.verdict
    assert f"scaled by {GAINS.min():.2g}" in found.verdict
    np.testing.assert_allclose(found.restore(), activation(X), atol=1e-4 + 10 * noise)


@pytest.mark.parametrize("activation", [np.arcsinh, lambda x: x / (1 + abs(x))])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_curve_for_each_channel_leaves_the_order_known_and_a_clip_told(activation, noise):
    def told(values):
        return verdict((values + noise * X[::-1]).transpose(0, 2, 3, 1), activation(X))

    order = "Nothing fits. The order looks like NHWC, but the values differ."
    assert told((X + 0.3) * GAINS) == order
    assert told(clip_and_gains(X)).startswith(f"{order} If it is this tensor, part is lost")


@pytest.mark.parametrize("curve", [lambda x: x**3, lambda x: np.exp(2 * x) + x, np.sinh])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_values_that_a_steep_curve_crowds_together_are_not_lost(curve, noise):
    dump = np.float32(curve(2 * X + noise * X[::-1]) * GAINS)
    assert verdict(dump, X) == "Nothing fits. The order looks like NCHW, but the values differ."


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("reference", [X, X.clip(0), softmax(X)], ids=["plain", "relu", "softmax"])
def test_a_copied_channel_is_told_in_integers_and_no_other_type_is_blamed(reference, dtype):
    copied, limits = put(reference, np.s_[:, 1], reference[:, 0]), np.iinfo(dtype)
    dump = np.interp(copied, [copied.min(), copied.max()], [limits.min, limits.max])
    told = verdict(dump.round().astype(dtype), reference)
    assert "channel 1 lost (a copy of the one before)" in told
    assert "read as" not in told


def test_noise_that_grows_with_the_values_is_no_second_clip():
    reference = 2 * normal(1, 20, 64) - 3
    dump = reference.clip(max=0.1) * (1 + 1e-3 * reference[..., ::-1] / 2)
    limit = verdict(dump, reference).partition("all detail above ")[2].removesuffix(" is lost.")
    assert float(limit) == pytest.approx(0.1, abs=0.002)


def test_the_dip_of_one_activation_beside_another_is_no_pile():
    reference = 2 * X * sigmoid(2 * X)
    assert "lost" not in verdict(2 * X * sigmoid(4.4 * X), reference)


@pytest.mark.parametrize("seed", [3200351, 3204300])
def test_one_step_of_a_rounding_is_no_lost_range(seed):
    assert judge(make_head(seed))[0] == "unexplained"


def test_scores_that_are_nearly_all_under_one_step_are_told_beside_the_all_clear():
    head = put(RANDOM.random((1, 1000, 10)), np.s_[..., 4], sigmoid(1.5 * normal(1000) - 9))
    told = verdict(np.uint8(np.round(255 * head)), head)
    assert "the detail in W index 4 is lost to rounding" in told


def test_an_outlier_in_every_token_erases_the_other_features_and_not_the_tokens():
    states = put(normal(1, 32, 256) / 7, np.s_[..., 77], 150 + 10 * normal(32))
    assert "NCHW, W index 0 to 76, 78 to 255 lost" in verdict(int8(states), states)


@pytest.mark.parametrize("dump", [np.sort(X, axis=None), X + X**3], ids=["no order", "an order"])
def test_a_report_with_no_explanation_says_that_it_may_miss_a_loss(dump):
    found = tl.diagnose_layout(dump.ravel(), X)
    assert found.verdict.startswith("Nothing fits")
    assert "a lost channel or range can go unnoticed" in str(found)


@pytest.mark.parametrize("shape", [(1, 8, 10, 12), (1, 16, 24, 24)])
@pytest.mark.parametrize("is_relative", [False, True])
def test_a_clip_that_only_doubles_the_error_of_the_noise_is_told(shape, is_relative):
    logits, noise = normal(2, *shape)
    scores = sigmoid(2 * logits)
    clipped = scores.clip(max=np.quantile(scores, 0.95))
    noise *= scores if is_relative else 1
    noise *= (scores - clipped).std() / noise.std() / 2
    assert "clipped, so that all detail above" in verdict(clipped + noise, scores)
    assert tl.diagnose_layout((scores + noise).ravel(), scores).ok


def test_two_values_that_became_one_are_a_clip_in_spite_of_noise():
    scores = np.random.default_rng(0).permutation(np.linspace(0, 1, 120)).reshape(1, 4, 30)
    dump = scores.clip(max=0.985) + 2e-5 * normal(1, 4, 30)
    assert "all detail above 0.985 is lost" in verdict(dump, scores)


def test_a_pitch_is_no_letterbox_where_it_happens_to_give_the_turned_shape():
    rows = photo(52, 44).reshape(52, -1)
    said = verdict(np.pad(rows, [(0, 0), (0, 17)]), photo(49, 52))
    assert "rows of 132 padded to a pitch of 149, resized to 52×44" in said


STORES = {
    "noise": lambda x, noise: x + 0.003 * noise,
    "relative noise": lambda x, noise: x * (1 + 0.002 * noise),
    "steps": lambda x, _: np.round(x * 127) / 127,
    "float16 and noise": lambda x, noise: np.float16(x + 0.003 * noise),
}


def stored(values, name):
    return STORES[name](values, np.random.default_rng(1).standard_normal(values.shape))


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", [(1, 1000), (2, 6, 9, 7), (1, 16, 96, 96)])
@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
def test_a_clip_that_hardly_adds_to_the_noise_gets_no_all_clear(store, shape, side, sign):
    reference = np.tanh(normal(*shape)) * 0.96
    reference.flat[[5, 50, 500, 600]] = sign * np.array([0.975, 0.985, 0.995, 1])
    clipped = sign * np.minimum(sign * reference, 0.965)
    assert tl.diagnose_layout(stored(reference, store).ravel(), reference).ok
    found = tl.diagnose_layout(stored(clipped, store).ravel(), reference)
    limit = found.verdict.partition(f"all detail {side} ")[2].partition(" is lost")[0]
    assert not found.ok
    assert float(limit) == pytest.approx(sign * 0.965, abs=0.006)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(("level", "reach"), [(0, 0.03), (0.5, 0.03), (0, 0.4)])
def test_a_range_that_became_one_level_is_told_under_noise(store, level, reach):
    reference = np.tanh(normal(1, 16, 24, 24))
    dump = stored(np.where(np.abs(reference - level) < reach, level, reference), store)
    told = verdict(np.moveaxis(dump, 1, -1), reference)
    ends = re.search(r"is NHWC.* the values from (\S+) to (\S+) lost", told).groups()
    assert [*map(float, ends)] == pytest.approx([level - reach, level + reach], abs=0.01)


@pytest.mark.parametrize("store", STORES)
def test_a_clip_in_one_channel_and_a_copy_of_a_far_one_are_lost_under_noise(store):
    reference = np.random.default_rng(0).laplace(size=(1, 8, 10, 12)).astype(np.float32)
    clipped, copied = reference.copy(), reference.copy()
    clipped[:, 2], copied[:, 2] = reference[:, 2].clip(max=0.5), reference[:, 6]
    for dump in clipped, copied:
        assert re.search(r"channel 2\b.* lost", verdict(stored(dump, store), reference))


@pytest.mark.parametrize("seed", range(40))
def test_noise_with_a_long_tail_makes_no_range_lost(seed):
    random = np.random.default_rng(seed)
    logits = random.normal(0, 3, random.choice([16, 40, 1000]))
    curve = random.choice([np.asarray, sigmoid, np.tanh, np.sin])
    dump = curve(logits + 0.003 * random.standard_t(3, logits.size)).astype(np.float32)
    found = tl.diagnose_layout(dump, curve(logits).astype(np.float32))
    assert found.ok
    assert any("would not show" in line for line in found.evidence)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", [(1, 4, 10), (1, 1000), (1, 50, 64)])
@pytest.mark.parametrize("top", [lambda x: 0 * x, lambda x: 1 + 0.3 * (x - 1)], ids=["0", "leak"])
def test_an_end_that_is_zeroed_or_only_squashed_is_no_clip(store, shape, top):
    reference = normal(*shape)
    found = tl.diagnose_layout(
        stored(np.where(reference > 1, top(reference), reference), store), reference
    )
    assert not found.ok
    assert "clipped" not in found.verdict


@pytest.mark.parametrize("leak", [0, 0.02])
def test_a_soft_limit_is_not_said_to_erase_everything(leak):
    reference = normal(1, 8, 10, 12)
    told = verdict(np.minimum(reference, 1.8 + leak * (reference - 1.8)), reference)
    assert "clipped" in told
    assert ("faint trace" in told) == bool(leak)


@pytest.mark.parametrize("seed", range(12))
def test_a_copy_of_any_channel_is_named_among_channels_of_very_different_sizes(seed):
    random = np.random.default_rng(seed)
    reference = np.float32(normal(1, 64, 7, 7) * np.exp(random.normal(size=(64, 1, 1))))
    lost, original = random.permutation(np.argsort(reference.std(axis=(0, 2, 3)))[16:])[:2]
    step, copied = np.ptp(reference) / 255, put(reference, np.s_[:, lost], reference[:, original])
    name = "the one before" if original == lost - 1 else f"channel {original}"
    told = verdict(np.moveaxis(np.round(copied / step) * step, 1, -1), reference)
    assert told.startswith("The dump is NHWC")
    assert f"channel {lost} lost (a copy of {name})" in told


def test_a_half_that_repeats_the_other_is_lost():
    reference = normal(2, 16, 5, 6)
    told = verdict(np.tile(reference[:, 8:], (1, 2, 1, 1)), reference)
    assert told == "The dump is NCHW, channel 0 to 7 lost (a copy of channel 8 to 15)."


@pytest.mark.parametrize("store", [np.asarray, np.float16, lambda x: 3 * x + 1])
@pytest.mark.parametrize(
    ("shape", "axis", "gone", "words"),
    [
        ((1, 197, 48), 1, [0], "channel 0"),  # a class token
        ((1, 32, 48), 1, [0, 31], "channel 0, 31"),
        ((8, 1001), 1, [0], "channel 0"),  # a background class
        ((8, 1001), 1, [1000], "channel 1000"),
        ((1001,), 0, [0], "channel 0"),
        ((1, 468, 3), 2, [2], "W index 2"),
        ((2, 12, 5, 6), 1, [0, 1, 2, 3], "channel 0 to 3"),
    ],
)
def test_slices_that_were_left_out_are_named_and_the_rest_laid_back(
    shape, axis, gone, words, store
):
    reference = normal(*shape)
    dump = store(np.delete(reference, gone, axis)).ravel()
    found = tl.diagnose_layout(dump, reference)
    assert f"{words} lost (left out)" in found.verdict
    assert not found.ok
    due = put(reference, (*[slice(None)] * axis, gone), np.nan)
    np.testing.assert_allclose(eval(found.closest.fix, {"np": np, "dump": dump}), due, atol=0.003)
    for other in np.sort(dump), np.random.default_rng(0).permutation(dump):
        assert verdict(other, reference).startswith("Nothing fits")


def test_slices_that_were_left_out_in_the_middle_are_named_with_the_channels_last():
    reference = normal(2, 12, 5, 6)
    told = verdict(np.moveaxis(np.delete(reference, [5, 6], 1), 1, -1), reference)
    assert told == "The dump is NHWC, channel 5 to 6 lost (left out)."


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_second_of_two_classes_alone_is_no_narrower_type_and_no_negative_scale(dtype):
    scores = softmax(normal(1, 600, 2))
    assert verdict(scores[..., 1].astype(dtype), scores).endswith("W index 0 lost (left out).")


def test_one_box_that_repeats_the_one_before_is_lost():
    boxes = normal(1, 4420, 4)
    told = verdict(put(boxes, np.s_[:, 2209], boxes[:, 2208]), boxes)
    assert told == "The dump is NCHW, channel 2209 lost (a copy of the one before)."


def test_a_relu_on_three_noisy_values_and_a_clip_among_steps_are_named():
    assert judge(make_stored(1001230))[0] == judge(make_case(4803890))[0] == "explained"


def test_what_bytes_round_to_zero_after_an_exp_is_lost_but_not_to_a_clip():
    outcome, found = judge(make_stored(1202860))
    assert outcome == "explained"
    assert "lost" in found.verdict


def test_a_filled_channel_among_zeros_makes_no_column_a_copy():
    outcome, found = judge(make_stored(1002428))
    assert "copy" not in found.verdict
    assert outcome != "wrong"


def test_the_bits_of_floats_that_were_clipped_low_are_no_threshold():
    assert "float32 read as int32, clipped" in judge(make_stored(2800787))[1].verdict


@pytest.mark.parametrize("spread", [1, 10, 30])
def test_a_log_softmax_in_float16_is_named_however_large_the_logits(spread):
    logits = np.float32(np.random.default_rng(0).normal(0, spread, (1, 100)))
    dump = np.float16(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
    assert "log-softmax" in tl.diagnose_layout(dump, logits).verdict
