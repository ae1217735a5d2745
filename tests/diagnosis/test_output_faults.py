"""Faults in tensors like those that models give, where most values tell little."""

import numpy as np
import pytest
from faults import judge, photo, sigmoid, softmax
from output_faults import make_output

import tensorlab as tl


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def diagnose(dump, reference):
    return tl.diagnose_layout(dump.ravel(), reference)


def in_bytes(x):
    return np.uint8(np.rint(x / x.max() * 255))


@pytest.mark.slow
def test_random_faults_are_mostly_explained_and_never_wrongly():
    outcomes = [judge(make_output(seed))[0] for seed in range(100, 200)]
    assert "wrong" not in outcomes
    assert outcomes.count("explained") >= 70


@pytest.mark.parametrize("axis", [0, 2, 3])
def test_bytes_with_a_scale_for_each_slice_are_ok_only_if_each_fills_the_range(axis):
    reference = normal(4, 4, 13, 29).clip(0)
    peaks = reference.max(tuple({0, 1, 2, 3} - {axis}), keepdims=True)
    gains = np.linspace(0.5, 1, peaks.size).reshape(peaks.shape)
    right, wrong = (np.int8(in_bytes(reference * each) - 128.0) for each in (1 / peaks, gains))
    assert diagnose(right, reference).ok
    assert not diagnose(wrong, reference).ok


@pytest.mark.parametrize(("count", "at"), [(21, 18), (21, 5), (10, 7), (13, 1), (6, 2)])
def test_a_channel_twice_in_a_pack_is_no_storage(count, at):
    reference = normal(1, count, 9, 11)
    found = diagnose(tl.NC4HW4.pack(np.insert(reference, at, reference[:, at], 1)), reference)
    assert not found.ok


@pytest.mark.parametrize("shape", [(2, 1001), (2, 8, 5, 7)])
def test_the_first_of_two_items_twice_is_no_pitch(shape):
    reference, padded = normal(*shape), normal(2, 5, 3, shape[-1])
    assert "written twice" in diagnose(tl.NC4HW4.pack(padded[[0, 0, 1]]), padded).verdict
    assert "written twice" in diagnose(reference[[0, 0, 1]], reference).verdict
    assert not diagnose(tl.NC4HW4.pack(padded[[0, 0, 1], :3]), padded[:, :3]).ok
    assert diagnose(np.stack([reference, 0 * reference], 1), reference).ok


def test_a_colour_in_the_fourth_lane_is_not_lost():
    picture = photo(46, 23).transpose(2, 0, 1)[None]
    assert "lost" not in diagnose(tl.NC4HW4.pack(picture[:, [0, 0, 1, 2]]), picture).verdict


@pytest.mark.parametrize("store", [np.float32, in_bytes, lambda x: np.float16(x + 1)])
@pytest.mark.parametrize("colours", [[0, 1, 2], [2, 1, 0]])
def test_a_picture_that_lacks_a_row_is_not_resized(store, colours):
    picture = photo(47, 57).transpose(2, 0, 1)[None] / 200
    dump = store(np.delete(picture[:, colours], 26, 2))
    assert "row 26 lost (left out)" in diagnose(dump, picture).verdict


def test_a_loss_is_told_in_what_a_roll_brought_round():
    picture = photo(40, 48).transpose(2, 0, 1)[None]
    verdict = diagnose(np.roll(picture * (np.arange(48) != 44), 12, 3), picture).verdict
    assert "lost (all 0)" in verdict


@pytest.mark.parametrize("store", [np.float32, np.float16])
def test_a_clip_on_the_one_sure_class_is_no_scale_and_no_other_activation(store):
    reference = softmax(normal(1, 1001) + 12 * (np.arange(1001) == 7))
    verdict = diagnose(store(reference.clip(max=0.6)), reference).verdict
    assert "lost" in verdict
    assert "scaled" not in verdict
    assert "sigmoid" not in verdict


@pytest.mark.parametrize("store", [np.float16, in_bytes])
def test_a_softmax_of_a_narrow_range_is_no_line_for_each_row(store):
    depth = np.float32(1 + np.arange(26)[:, None] / 5 + 0.05 * normal(1, 1, 26, 18))
    verdict = diagnose(store(softmax(depth)), depth).verdict
    assert "along H" not in verdict


def test_a_sigmoid_of_probabilities_in_bytes_is_no_zero_point():
    reference = sigmoid(normal(1, 8, 20, 20))
    assert not diagnose(in_bytes(sigmoid(reference)), reference).ok
    assert diagnose(np.uint8(np.rint(reference * 61 + 128)), reference).ok


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_one_channel_of_integers_in_a_pack_is_no_wider_integer(dtype):
    reference = np.abs(np.tanh(normal(1, 1, 25, 20)))
    dump = np.rint(reference * np.iinfo(dtype).max).astype(dtype)
    found = diagnose(tl.NC4HW4.pack(dump), reference)
    assert found.ok
    assert "read as" not in found.verdict


def test_two_classes_in_bytes_are_ok_and_swapped_they_are_not_negated():
    reference = softmax(3 * normal(2, 2, 6, 31), 1)
    assert diagnose(in_bytes(reference), reference).ok
    assert "reverse" in diagnose(in_bytes(reference[:, ::-1]), reference).verdict


@pytest.mark.parametrize("seed", [14962, 17037, 17436])
def test_a_correct_port_in_integers_is_ok(seed):
    assert judge(make_output(seed))[1].ok


@pytest.mark.parametrize("store", [np.float32, np.float16, in_bytes])
@pytest.mark.parametrize(("shape", "axis"), [((2, 300), 0), ((1, 2, 9, 11), 1), ((1, 500, 2), 2)])
def test_two_shares_that_changed_places_are_not_negated(shape, axis, store):
    reference = normal(*shape)
    verdict = diagnose(store(np.flip(softmax(reference, axis), axis)), reference).verdict
    assert "scaled by -" not in verdict
    assert "extra softmax" in verdict


def test_two_shares_in_bytes_with_a_range_for_each_are_ok():
    reference = softmax(normal(1, 2, 20, 20) / 2 + [[[2]], [[0]]], 1)
    low, span = reference.min((2, 3), keepdims=True), np.ptp(reference, (2, 3), keepdims=True)
    assert diagnose(in_bytes((reference - low) / span), reference).ok


def test_a_scaled_softmax_of_one_row_is_named_beside_its_exp():
    classes = softmax(3 * normal(1, 5000))
    verdict = diagnose(softmax(classes) / 255, classes).verdict
    assert "softmax, scaled by 0.003922)" in verdict


def test_a_colour_in_the_place_of_another_is_no_mix_and_has_its_lines_told():
    picture = photo(40, 46).transpose(2, 0, 1)[None]
    verdict = diagnose(picture[:, [2, 1, 2]] * [[[2]], [[3]], [[0.5]]], picture).verdict
    assert "channel 0 is lost, scaled by (2, 3, 0.5) by channel" in verdict


@pytest.mark.parametrize("channels", [1, 3])
def test_smooth_waves_with_aligned_corners_are_still_resized(channels):
    def waves(places):
        y, x = np.ix_(places, places)
        return np.float32([[np.sin(7 * x + c) * np.cos(5 * y + c) for c in range(channels)]])

    aligned, centred = np.linspace(0.02, 0.98, 56), (np.arange(56) + 0.5) / 56
    assert "resized" in diagnose(waves(aligned), waves(centred)).verdict


@pytest.mark.parametrize("seed", [40160, 41146, 50617, 51537, 51774])
def test_a_copied_slice_is_told_beside_a_curve_or_a_clip(seed):
    outcome, found = judge(make_output(seed))
    assert outcome == "explained"
    assert "lost (a copy of" in found.verdict


@pytest.mark.parametrize("store", [np.float32, np.float16, in_bytes])
@pytest.mark.parametrize("shape", [(2, 100), (4, 1001), (1, 28, 4)])
def test_a_short_slice_that_repeats_the_one_before_is_lost_under_noise(shape, store):
    reference = np.abs(normal(*shape))
    stale = reference.copy()
    stale[:, 17] = reference[:, 16]
    noise = 1 + 1e-3 * normal(*shape, seed=1) * (store is not in_bytes)
    verdict = diagnose(store(stale * noise), reference).verdict
    assert "channel 17 lost (a copy of the one before)" in verdict


@pytest.mark.parametrize("limits", [(0, None), (None, 0.25)])
def test_a_loss_is_told_in_ten_values_where_the_others_have_their_digits(limits):
    reference = normal(10, seed=3)
    assert "lost" in diagnose(reference.clip(*limits), reference).verdict
    assert not diagnose(normal(10, seed=4).clip(*limits), reference).best


@pytest.mark.parametrize("factor", [1.1, 100])
def test_a_scale_of_sure_classes_is_proven_by_the_faint_ones(factor):
    reference = softmax(normal(2, 100) + 14 * np.eye(2, 100, dtype=np.float32))
    scaled = reference * factor * (1 + 1e-3 * normal(2, 100, seed=1))
    assert diagnose(scaled, reference).best.scale == pytest.approx(factor, 0.005)
    others = np.where(reference > 0.5, scaled, scaled * np.exp(normal(2, 100, seed=2)))
    assert not diagnose(others, reference).matches


def test_a_class_that_is_sure_in_a_small_batch_may_have_noise():
    reference = softmax(normal(4, 10) + 12 * (np.arange(10, dtype=np.float32) == 7))
    assert diagnose(reference * (1 + 1e-3 * normal(4, 10, seed=1)), reference).ok


def test_scores_that_round_to_zero_do_not_pull_the_scale_of_the_boxes():
    boxes = np.random.default_rng(0).uniform(0, 640, (1, 4, 500))
    reference = np.float32(np.hstack([boxes, sigmoid(2 * normal(1, 32, 500) - 8)]))
    found = diagnose(np.int16(np.rint(reference * 51.2)), reference)
    assert found.best.scale == pytest.approx(51.2, 0.001)


def test_a_shift_tells_of_the_edge_that_it_lost_and_a_roll_does_not():
    picture = photo(40, 48).transpose(2, 0, 1)[None]
    shifted = np.pad(picture[..., 5:], [(0, 0)] * 3 + [(0, 5)], "edge")
    assert "one edge is lost" in diagnose(shifted, picture).verdict
    assert "lost" not in diagnose(np.roll(picture, -5, 3), picture).verdict


@pytest.mark.parametrize("store", [np.float32, in_bytes])
def test_a_relu6_is_told_from_a_clip_near_six_at_any_scale(store):
    reference = 4 * normal(1, 8, 12, 12)
    assert "ReLU6" in diagnose(store(reference.clip(0, 6)), reference).verdict
    assert "above 6.1" in diagnose(store(reference.clip(0, 6.12)), reference).verdict


def test_a_picture_that_is_one_row_smaller_may_be_resized_and_scaled():
    picture, smaller = (photo(rows, 80).transpose(2, 0, 1)[None] for rows in (64, 63))
    assert "resized to 63×80, scaled" in diagnose(smaller / 255, picture).verdict


def test_a_score_twice_in_the_very_middle_is_no_pitch():
    reference = normal(1, 100)
    assert not diagnose(np.insert(reference, 50, reference[0, 49]), reference).ok
    assert diagnose(np.pad(reference.reshape(2, 50), [(0, 0), (0, 1)]), reference).ok


@pytest.mark.parametrize("shape", [(3,), (1, 5), (4, 2), (1, 8)])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_values_in_sixteen_bits_are_ok(shape, seed):
    reference = normal(*shape, seed=seed)
    reference /= np.linalg.norm(reference, axis=-1, keepdims=True)
    scale = 32767 / np.abs(reference).max()
    found = diagnose(np.int16(np.rint(reference * scale)), reference)
    assert found.ok
    assert found.best.scale == pytest.approx(scale, 1e-4)


@pytest.mark.parametrize("channels", [1, 3, 6])
@pytest.mark.parametrize(("axis", "words"), [(2, "row 4"), (3, "W index 4")])
def test_a_slice_that_is_left_out_of_a_pack_is_named(channels, axis, words):
    reference = normal(1, channels, 11, 13)
    verdict = diagnose(tl.NC4HW4.pack(np.delete(reference, 4, axis)), reference).verdict
    assert f"NC4HW4, {words} lost (left out)" in verdict


def test_of_two_curves_that_fit_alike_the_commoner_is_named():
    reference = np.float32([15.8, 8.7, -2.67, 15.2, 12.5, -5.5, 10.6, 4.2, 4.5, 12.2, 2.26, -5.9])
    rounded = np.float32(np.rint(reference.clip(0) * 16.1) / 16.1)
    assert "an extra ReLU" in diagnose(rounded, reference).verdict


@pytest.mark.parametrize("seed", range(8))
def test_a_noisy_relu_in_bytes_is_no_leak_that_was_clipped_away(seed):
    reference = normal(1, 16, 14, 14, seed=seed)
    noisy = reference.clip(0) + 0.0025 * normal(1, 16, 14, 14, seed=seed + 8)
    verdict = diagnose(in_bytes(noisy - noisy.min()), reference).verdict
    assert "an extra ReLU" in verdict
    assert "leaky" not in verdict


@pytest.mark.parametrize("seed", range(4))
def test_a_zero_point_of_a_step_or_two_is_no_wrong_channel_and_no_leak(seed):
    x, noise = normal(2, 8, 7, 7, seed=seed), 0.006 * normal(2, 8, 7, 7, seed=seed + 4)
    dump = in_bytes((noisy := x.clip(0) + noise) - noisy.min())
    assert diagnose(dump, x.clip(0)).ok
    assert "an extra ReLU" in diagnose(dump, x).verdict


@pytest.mark.parametrize("seed", range(4))
def test_a_missing_relu_in_signed_bytes_has_one_scale(seed):
    x = normal(1, 20, 64, seed=seed) - 1
    scale = 127 / np.abs(x).max()
    verdict = diagnose(np.int8(np.rint(x * scale)), x.clip(0)).verdict
    assert "a missing ReLU, and then scaled by" in verdict
    assert "by channel" not in verdict


def test_of_two_axes_that_suit_a_softmax_the_closer_is_named():
    reference = np.float32([[0.3911, 0.6089], [0.5856, 0.4144]])
    assert "softmax along C" in diagnose(softmax(reference), reference).verdict


@pytest.mark.parametrize("seed", [271052, 275812, 279980, 280963, 284563, 320709, 341445, 352609])
def test_a_look_alike_does_not_crowd_out_the_true_account(seed):
    assert judge(make_output(seed))[0] == "explained"


MISTAKEN = """
259 263 696 760 1000 1032 1312 1346 1686 1693 2749 2767 2791 2847 3911 3952 4285 4294 4499 4556 5070
5128 5698 6799 6907 7102 7573 7664 8015 8168 8224 8230 8423 8462 8469 8821 9384 9406 9425 9522 9727
9839 9912 9955 11063 11313 11398 11477 11622 11750 11876 12405 12613 12675 15381 17040 17103 17587
18086 18445 18827 18830 19434 19457 19580 19967 20034 30001 30367 30551 30770 31074 40846 41697
41848 42026 50052 50068 50182 50716 51710 52111 52753 54202 54265 54451 54522 56068 59118 60294
60716 62906 63467 63749 65532 67418 68137 69142 70084 90794 91117 91713 93408 93718 97846 97847
98673 98906 111923 112974 113164 113167 113242 122047 122715 122728 123327 131218 131436 141976
142116 150341 151671 152941 153710 154905 155334 155415 156486 157267 157699 158391 158451 161165
161770 163241 164314 164507 165028 165264 165681 165754 165969 166591 167492 168197 172713 173028
174401 174427 182286 182554 183341 184038 186591 186817 192255 193180 193892 194176 194766 196176
200585 203708 205659 206076 206925 210688 213263 213494 214940 215207 224689 230926 231930 235419
242160 250070 251660 251801 252345 253384 253648 262054 270390 270409 274355 276995 281175 282350
283928 285002 286012 286942 286965 289729 289744 291881 292010 292977 293413 296032 320841 321987
329553 329885 330577 333565 335651 336209 343261 363031 363696 363790 364932 273297 354445 401776
407194 409496 294374 330605 332147 349292 350454 362594 365193 365769 404056 405077 406322 409970
420418 424426 425898 426294 441803 442709 442736 443485 447324 448666 450296 452150 457839 466440
467020 470417 470897 472058 472586 474824 489131 490050 490294 491188 491272 492057 490608
490197 493382 511614 512243 512267 516873 540502 552864 552915 559340 550262 513365 493094 501267
511543 558949 560830 560879 562930 610217 544709 502537 480213 482373 485112 573150 577396 578315
579649 580660 580690 584019 620497 622214 622523 631527 633638 638378 620284 642095 643603
"""


@pytest.mark.parametrize("seed", [int(each) for each in MISTAKEN.split()])
def test_peaks_ramps_and_rounding_lend_no_credit_to_a_wrong_account(seed):
    assert judge(make_output(seed))[0] != "wrong"


@pytest.mark.parametrize("seed", [502537, 622214])
def test_a_line_that_was_not_believed_is_not_named_beside_a_loss(seed):
    verdict = judge(make_output(seed))[1].verdict
    assert "lost" in verdict
    assert "scaled" not in verdict
