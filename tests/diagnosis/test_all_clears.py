"""Pairs that look alike, of which one is a correct port and the other is not."""

import re

import numpy as np
import pytest
from faults import judge, make_case, make_head, photo, sigmoid, softmax
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view
from stored_faults import NAMED

import tensorlab as tl

RANDOM = np.random.default_rng(0)
X = np.float32(RANDOM.standard_normal((1, 8, 16, 16)))


def diagnose(dump, reference):
    return tl.diagnose_layout(np.ravel(dump), reference)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_renumbered_labels_are_wrong_and_rounding_that_goes_both_ways_is_not(dtype):
    labels = RANDOM.integers(0, 200, (1, 2000)).astype(dtype)
    assert not diagnose(labels + (labels >= 170), labels).ok
    assert diagnose((labels + RANDOM.normal(0, 0.4, 2000)).round().clip(0).astype(dtype), labels).ok


def test_a_dump_with_the_references_shape_must_have_its_order():
    found = tl.diagnose_layout(X.swapaxes(2, 3), X)
    assert not found.ok
    np.testing.assert_array_equal(found.restore(), X)
    assert tl.diagnose_layout(X.transpose(0, 2, 3, 1), X).ok


def test_one_more_class_is_no_padding():
    logits = X.reshape(1, -1)[:, :1001]
    assert "one more class" in diagnose(logits, logits[:, :1000]).verdict
    assert not diagnose(logits, logits[:, :1000]).ok
    assert diagnose(np.append(logits, np.float32(0)), logits).ok


@pytest.mark.parametrize(("reach", "is_ok"), [(127, True), (np.arange(60, 124, 8), False)])
def test_weights_with_a_scale_for_each_filter(reach, is_ok):
    weights = (X[0] * np.arange(1, 9)[:, None, None]).reshape(8, 16, 4, 4)
    scales = reach / np.abs(weights).max(axis=(1, 2, 3))
    assert diagnose(np.int8((weights.T * scales).T.round()), weights).ok == is_ok


def test_a_few_sure_scores_that_were_capped_are_lost_and_no_tanh():
    scores = np.float32(sigmoid(X.ravel()[:120] - 9 + 14 * (np.arange(120) % 15 == 0)))
    told = diagnose(scores.clip(max=0.5), scores).verdict
    assert "lost" in told
    assert "tanh" not in told


def test_a_softmax_over_other_axes():
    logits = X + np.float32(3 * RANDOM.standard_normal((8, 1, 1)))
    reference = softmax(logits.swapaxes(1, 3)).swapaxes(1, 3)
    joint = diagnose(softmax(logits.ravel()), reference)
    assert "softmax over several axes at once, in place of C alone" in joint.verdict
    np.testing.assert_allclose(joint.restore(), reference, atol=1e-5)
    assert "wrong axis, W in place of C" in diagnose(softmax(logits), reference).verdict


def test_rotate_half_loses_nothing():
    found = diagnose(np.concatenate([-X[..., 8:], X[..., :8]], axis=-1), X)
    assert "rotate_half" in found.verdict
    np.testing.assert_array_equal(found.restore(), X)


def test_half_of_int64_read_as_int32():
    ids = np.int32(RANDOM.integers(30000, size=(1, 64)))
    found = diagnose(np.int64(ids).view("int32")[:, :64], ids)
    assert "int64 read as int32" in found.verdict
    assert "cut short" in found.verdict


def test_a_few_values_prove_a_scale_if_it_is_exact():
    box = np.float32([[0.12, 0.31, 0.58, 0.93]])
    assert "scaled by 640" in diagnose(640 * box, box).verdict
    assert not diagnose(640 * box + [0.5, -0.5, 0, 0.5], box).matches
    both = np.float32([[0.2, 0.8]])
    assert "applied twice" in diagnose(softmax(both), both).verdict


def test_a_video_range_is_no_quantisation():
    pixels = photo(40, 50) / 255
    assert not diagnose(np.uint8(np.round(219 * pixels + 16)), pixels).ok
    assert diagnose(np.int8(np.round(127 * pixels)), pixels).ok


def test_the_wrong_sign_before_dequantising_is_undone():
    values = X * np.float32(np.geomspace(0.05, 1, 8))[:, None, None]
    step = np.abs(values).max() / 127
    found = diagnose(np.int8(np.round(values / step)).view("uint8") * step, values)
    assert "scaled" not in found.verdict
    np.testing.assert_allclose(found.restore(), values, atol=step)


def test_a_shift_between_two_short_floats():
    shifted = np.pad(X[0, 0], [(1, 0), (0, 0)])[:-1, :8]
    assert "shifted" in diagnose(np.float16(shifted), X[0, 0, :, :8].astype(bfloat16)).verdict


def test_padded_bits_of_float16_are_no_int64():
    assert judge(make_case(4000906))[0] != "wrong"


def test_another_divisor_is_no_rounding_and_another_mean_is_mentioned():
    pixels = photo(40, 50).transpose(2, 0, 1)[None]
    reference = (pixels - 127.5) / 127.5
    for dump in (pixels - 127.5) / 128, (pixels + 0.5) / 128 - 1.001:
        assert "scaled by 0.9961" in diagnose(dump, reference).verdict
        assert not diagnose(dump, reference).ok
    # A quantiser with steps of 1/128 gives these very values.
    assert "another mean" in diagnose((pixels - 128) / 128, (pixels - 127.5) / 128).verdict


def test_a_fourth_class_beside_three():
    assert not diagnose(np.float32([0.1, 0.7, 0.2, 0.9]), np.float32([[0.1, 0.7, 0.2]])).ok


@pytest.mark.parametrize("activation", [softmax, sigmoid, lambda x: x.clip(0)])
def test_no_curve_is_made_up_for_the_noise_of_a_few_scores(activation):
    for seed in (315, 328, 730, 1043, 1175):
        random = np.random.default_rng(seed)
        count, spread = random.choice([5, 10, 20, 40]), random.choice([1, 2])
        logits = random.normal(0, spread, (1, count))
        noisy = logits + random.normal(0, random.choice([0.003, 0.01, 0.03, 0.06]), logits.shape)
        found = diagnose(np.float32(activation(noisy)), np.float32(activation(logits)))
        assert found.ok or found.verdict.startswith("Nothing fits"), seed


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis", "at"),
    [((1, 1, 96, 128), 2, 13), ((1, 1, 96, 128), 2, 70), ((1, 40, 64), 1, 8), ((1, 40, 64), 1, 33)],
)
def test_a_slice_that_is_written_twice_is_no_pitch(shape, axis, at, is_flat):
    reference = np.random.default_rng(0).standard_normal(shape, np.float32)
    dump = np.insert(reference, at, reference.take(at, axis), axis).ravel()
    found = tl.diagnose_layout(dump, reference.ravel() if is_flat else reference)
    assert not found.ok
    assert "with extra values after" in found.verdict
    assert "pitch" not in found.verdict
    assert np.array_equal(eval(found.best.fix, {"np": np, "dump": dump}).ravel(), reference.ravel())


def test_a_slice_that_is_written_twice_in_the_very_middle_is_no_pitch_either():
    reference = np.random.default_rng(0).standard_normal((1, 6, 16, 9), np.float32)
    found = tl.diagnose_layout(reference[:, :, np.r_[:9, 8:16]].ravel(), reference)
    assert re.search("extra values after row [78]", found.verdict)
    assert not found.ok
    two_rows = np.pad(reference.reshape(2, -1), [(0, 0), (0, 16)])
    assert tl.diagnose_layout(two_rows.ravel(), reference.ravel()).ok


@pytest.mark.parametrize("fault", [lambda x: x // 4 * 4, lambda x: x + 0.5])
def test_keypoints_that_are_all_off_one_way_beside_exact_confidences(fault):
    random = np.random.default_rng(0)
    points = np.float32(random.random((1, 20, 17, 3)) * [600, 600, 1])
    assert not tl.diagnose_layout(np.where([1, 1, 0], fault(points), points), points).ok


def depth_map():
    """Nearly the same from one row to the next, with two objects in it."""
    random, down = np.random.default_rng(0), np.linspace(0, 1, 96)[:, None]
    depth = 1 / (0.06 + 0.9 * down) + 0.15 * np.sin(np.arange(128) / 9 + 5 * down) + 0.6
    depth[30:70, 20:45] = random.normal(2.2, 0.01, (40, 25))
    depth[50:85, 80:110] = random.normal(1.1, 0.01, (35, 30))
    return np.float32(depth[None, None])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("row", [25, 47, 60, 95])
def test_a_row_of_a_smooth_map_that_is_repeated_or_left_out(row, dtype):
    depth = depth_map()
    assert tl.diagnose_layout(depth.astype(dtype), depth).ok
    repeated = depth[:, :, np.r_[:row, row - 1, row + 1 : 96]].astype(dtype)
    found = tl.diagnose_layout(repeated, depth)
    assert found.verdict == f"The dump is NCHW, row {row} lost (a copy of the one before)."
    found = tl.diagnose_layout(np.delete(depth, row - 9, 2).astype(dtype), depth)
    assert found.verdict == f"The dump is NCHW, row {row - 9} lost (left out)."


def test_a_slight_scale_in_a_column_that_is_mostly_zeros():
    sparse = np.float32(np.random.default_rng(0).normal(-1.3, 1, (1, 256, 4, 4)).clip(0))
    found = tl.diagnose_layout(np.float16(sparse * [1, 1, 1, 1.05]), sparse)
    assert "scaled by 1.05 in W index 3" in found.verdict


def test_the_first_of_two_scores_written_twice_is_no_alpha():
    scores = np.random.default_rng(0).random((1, 500, 2), np.float32)
    found = tl.diagnose_layout(scores[..., [0, 0, 1]].ravel(), scores)
    assert "extra values after W index 0" in found.verdict
    assert not found.ok


def test_two_values_that_are_slightly_wrong_where_all_others_are_only_rounded():
    logits = np.float32(np.random.default_rng(0).normal([1.4, -1.4], 0.3, (1, 3600, 2)))
    dump = logits.copy()
    dump[0, 1230] *= 1.02
    assert tl.diagnose_layout(np.float16(logits), logits).ok
    assert "2 values in channel 1230 wrong" in tl.diagnose_layout(np.float16(dump), logits).verdict


@pytest.mark.parametrize("wrong", [lambda boxes: boxes[-1], lambda boxes: 3 * boxes[0]])
def test_one_wrong_box_is_pointed_out_and_gets_no_scale_for_each_box(wrong):
    boxes = np.float32(np.sort(np.random.default_rng(0).random((1, 400, 4))))
    dump = boxes.copy()
    dump[0, 0] = wrong(boxes[0])
    told = tl.diagnose_layout(dump, boxes).verdict
    assert "in channel 0" in told
    assert "by channel" not in told


@pytest.mark.parametrize(
    "store",
    [lambda x: x + 0.004 * np.random.default_rng(1).normal(size=x.shape), lambda x: x.round(2)],
    ids=["noise", "steps"],
)
def test_a_few_values_that_stand_out_from_the_noise_though_within_the_tolerance(store):
    logits = np.float32(np.random.default_rng(0).normal([1.4, -1.4], 0.3, (1, 3600, 2)))
    dump = store(logits)
    assert "But" not in tl.diagnose_layout(dump, logits).verdict
    dump[0, 1230, 0] += 0.08
    assert "But it has 1 value in" in tl.diagnose_layout(dump, logits).verdict
    dump[0, 1230, 1] -= 0.07
    found = tl.diagnose_layout(dump, logits)
    assert "2 values in channel 1230 wrong" in found.verdict
    assert not found.ok


def test_the_noise_on_a_few_massive_values_is_in_proportion():
    random = np.random.default_rng(0)
    values = random.standard_normal((1, 64, 96), np.float32)
    values[0, 0, :4] = 60, -80, 90, 70
    found = tl.diagnose_layout(values * (1 + 0.002 * random.normal(size=values.shape)), values)
    assert found.verdict.startswith("The dump is NCHW.")
    assert found.ok


@pytest.mark.parametrize("to", [np.rint, np.floor, np.trunc])
def test_steps_that_a_cast_rounded_down_are_storage_but_are_told(to):
    values = np.random.default_rng(0).standard_normal((1, 8, 12, 14), np.float32)
    found = tl.diagnose_layout(to(values * 32) / 32, values)
    assert found.ok
    assert ("rounded down" in found.verdict) == (to is not np.rint)


def test_a_sure_class_in_float16_is_not_taken_for_the_bits_of_an_exp():
    for seed in range(40):
        scores = np.random.default_rng(seed).normal(0, 3, (1, 1000))
        scores[0, :2] += 14, 12
        assert tl.diagnose_layout(np.float16(softmax(scores)), np.float32(softmax(scores))).ok


def test_a_row_that_is_written_twice_does_not_hide_the_pitch():
    reference = np.random.default_rng(0).standard_normal((1, 1, 16, 9), np.float32)
    dump = np.pad(reference[0, 0, np.r_[:5, 4:16]], [(0, 0), (0, 3)]).ravel()
    verdict = tl.diagnose_layout(dump, reference).verdict
    assert "a pitch of 12" in verdict
    assert "extra values after row" in verdict


def detections(count, mean=0):
    random = np.random.default_rng(count)
    boxes, logits = random.uniform(0, 1920, (1, count, 4)), random.normal(mean, 2, (1, count, 1))
    return np.float32(np.dstack([boxes, sigmoid(logits)]))


FAULTS = {
    "scaled": lambda x: x * 0.9,
    "offset": lambda x: x + x.std() / 5,
    "lost": lambda x: x.clip(max=np.quantile(x, 0.8)),
}


@pytest.mark.parametrize("word", FAULTS)
@pytest.mark.parametrize("store", [np.float16, bfloat16, np.float32])
def test_the_steps_of_the_boxes_do_not_excuse_the_scores(store, word):
    reference = detections(2100, mean=-3)
    if store is np.float32:
        reference[..., :4] = reference[..., :4].round()
    dump = reference.copy()
    assert diagnose(dump.astype(store), reference).ok
    dump[..., 4] = FAULTS[word](dump[..., 4])
    found = diagnose(dump.astype(store), reference)
    assert not found.ok
    assert re.search(f"{word}|wrong", found.verdict)


def in_steps_by_channel(x):
    step = x.max((2, 3), keepdims=True) / 127
    return np.float32((x / step).round() * step)


@pytest.mark.parametrize("store", [np.float32, in_steps_by_channel])
def test_a_threshold_in_a_faint_channel_is_a_loss(store):
    noise = 1 + np.random.default_rng(1).normal(0, 0.002, X.shape)
    reference = X.clip(0) * np.float32([300] * 5 + [1] + [300] * 2)[:, None, None]
    dump = reference * noise
    assert diagnose(store(dump), reference).ok
    dump[:, 5] *= reference[:, 5] > 0.6
    found = diagnose(store(dump), reference)
    assert not found.ok
    assert f"up to {reference[dump == 0].max():.2g} in channel 5 lost" in found.verdict


@pytest.mark.parametrize("count", [8, 9, 10])
@pytest.mark.parametrize("fault", [np.zeros_like, np.flip, lambda x: x > np.median(x)])
def test_a_few_faint_scores_are_judged_by_the_best_one(count, fault):
    reference = detections(count, mean=-8)
    dump = reference.copy()
    assert diagnose(dump.astype(bfloat16), reference).ok
    dump[..., 4] = fault(dump[..., 4])
    assert not diagnose(dump.astype(bfloat16), reference).ok


@pytest.mark.parametrize(("count", "seed"), [(5, 7), (5, 12), (10, 35), (10, 41), (20, 4)])
def test_a_few_logits_may_hide_their_noise_in_bfloat16_but_not_a_wrong_one(count, seed):
    random = np.random.default_rng(seed)
    logits = np.float32(random.normal(0, 4, (1, count)))
    dump = random.normal(logits, 0.004)
    assert diagnose(dump.astype(bfloat16), logits).ok
    dump[0, 2] += 1
    assert not diagnose(dump.astype(bfloat16), logits).ok


gelu = NAMED["gelu"]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("x", [X, 3 * X, X.ravel()[:300]], ids=["narrow", "wide", "short"])
def test_another_formula_for_a_curve_is_no_noise(x, dtype):
    quick, by_tanh = x * sigmoid(1.702 * x), x * (1 + np.tanh(0.79788 * (x + 0.044715 * x**3))) / 2
    rational = (x * (27 + x * x) / (27 + 9 * x * x)).clip(-1, 1)
    for dump, reference in (quick, gelu(x)), (rational, np.tanh(x)):
        found = diagnose(dump.astype(dtype), np.float32(reference))
        assert "another formula" in found.verdict
        assert not found.ok
    assert diagnose(by_tanh.astype(dtype), np.float32(gelu(x))).ok
    noise = (quick - gelu(x)).std() * np.random.default_rng(1).standard_normal(x.shape)
    assert diagnose((gelu(x) + noise).astype(dtype), np.float32(gelu(x))).ok


@pytest.mark.parametrize("steps", [240, 250, 254, 127])
def test_two_sets_of_steps_that_beat_are_no_curve(steps):
    picture = photo(60, 70) / 255
    assert diagnose((picture * steps).round() / steps, picture).ok


@pytest.mark.parametrize("x", [X, 3 * X], ids=["narrow", "wide"])
def test_a_gentler_hard_sigmoid_is_not_a_missing_one(x):
    dump, reference = ((x / width + 0.5).clip(0, 1) for width in (6, 5))
    found = diagnose(dump, reference)
    assert found.best.faults == ["a hard sigmoid of slope 1/6 in place of 0.2"]
    np.testing.assert_allclose(found.restore(), reference, atol=1e-6)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NC4HW4"])
def test_a_copy_that_counted_bytes_leaves_stale_values_after_the_first_quarter(layout):
    reference = X[:, :6, :10, :12]
    dump = tl.Layout(layout).pack(reference).ravel()
    dump[dump.size // 4 :] = 3 + X.ravel()[: dump.size * 3 // 4] ** 2
    verdict = diagnose(dump, reference).verdict
    assert f"looks like {layout}" in verdict
    assert f"from element {dump.size // 4} on" in verdict


@pytest.mark.parametrize("low", [-1, -2.1, -4])
@pytest.mark.parametrize("faint", [0.05, 0.1])
def test_a_zero_point_is_no_mark_of_a_curve_though_most_channels_are_faint(low, faint):
    values = X / X.min() * low * np.float32([1, *[faint] * 7])[:, None, None]
    values[0, 0, 0, 0] = low
    step = np.ptp(values) / 255
    found = diagnose(np.uint8(((values - low) / step).round()).transpose(0, 2, 3, 1), values)
    assert found.verdict.startswith("The dump fits NHWC, scaled")
    assert (found.best.scale, found.best.offset) == pytest.approx((1 / step, -low / step), rel=0.01)


@pytest.mark.parametrize("size", [(224, 224), (96, 128), (48, 40)])
def test_another_grey_was_not_resized(size):
    weights, picture = np.float32([[0.2126, 0.7152, 0.0722], [0.299, 0.587, 0.114]]), photo(*size)
    dump, reference = (picture @ each for each in weights)
    assert diagnose(dump, reference).verdict.startswith("Nothing fits. The order looks like")
    assert "resized" in diagnose(photo(*size, rule=0) @ weights[1], reference).verdict


def test_a_rough_exp_is_a_curve_and_no_fault_of_the_slices_with_the_largest_values():
    assert "slightly bent" in diagnose((1 + X / 256) ** 256, np.exp(X)).verdict


def test_another_padding_under_noise_is_pointed_out():
    picture = photo(224, 224).transpose(2, 0, 1)[None] / 255
    padded = (np.pad(picture, [(0, 0)] * 2 + [(1, 1)] * 2, mode) for mode in ("reflect", "edge"))
    dump, reference = (sliding_window_view(each, (3, 3), (2, 3)).mean((4, 5)) for each in padded)
    noise = np.random.default_rng(0).normal(1, 0.002, dump.shape)
    assert re.search("error lies in (row|W index) 0", diagnose(dump * noise, reference).verdict)


@pytest.mark.parametrize("seed", range(6))
def test_another_formula_is_no_bias_of_the_columns_that_it_moves_most(seed):
    random = np.random.default_rng(seed)
    x = random.normal(random.normal(0, 0.4, 64), 0.5, (1, 20, 64))
    for dtype in "float32", "float16":
        assert "slightly bent" in diagnose((x * sigmoid(1.702 * x)).astype(dtype), gelu(x)).verdict


def test_an_offset_of_the_scores_beside_boxes_is_no_curve():
    outcome, found = judge(make_head(6200136))
    assert outcome == "explained"
    assert "offset by 1.2" in found.verdict
