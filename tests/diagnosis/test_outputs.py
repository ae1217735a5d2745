"""What real models give: a few scores, peaked probabilities, sparse maps and tiny planes."""

import numpy as np
import pytest
from faults import sigmoid, softmax

import tensorlab as tl


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def diagnose(dump, reference):
    return tl.diagnose_layout(dump.ravel(), reference)


@pytest.mark.parametrize("count", [3, 5, 10])
@pytest.mark.parametrize("curve", [sigmoid, softmax])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_few_logits_prove_a_missing_or_an_extra_activation(count, curve, dtype):
    logits = 2 * normal(1, count, seed=1)
    missing = diagnose(logits.astype(dtype), curve(logits))
    assert f"a missing {curve.__name__}" in missing.verdict
    assert np.allclose(missing.restore(), curve(logits), atol=1e-3)
    assert f"an extra {curve.__name__}" in diagnose(curve(logits).astype(dtype), logits).verdict
    assert diagnose(normal(1, count, seed=2), curve(logits)).verdict.startswith("Nothing fits")


@pytest.mark.parametrize(("dtype", "zero"), [("int8", -128), ("uint8", 0)])
def test_five_probabilities_in_bytes_are_ok_only_in_their_own_order(dtype, zero):
    scores = np.float32([[0.0157, 0.0148, 0.6833, 0.0051, 0.2811]])
    dump = (np.round(256 * scores) + zero).astype(dtype)
    assert diagnose(dump, scores).ok
    assert not diagnose(dump[:, [0, 1, 4, 3, 2]], scores).ok


def test_noise_before_the_rounding_does_not_make_a_quantisations_scale_a_fault():
    logits = normal(1, 10)
    assert diagnose(np.int8(np.round(50 * (logits + 0.015 * normal(10, seed=1)) + 20)), logits).ok


@pytest.mark.parametrize("shift", [1, -1])
def test_labels_that_are_off_by_one_are_a_roll_however_faint_most_are(shift):
    scores = np.float32(np.float16(softmax(4 * normal(1, 1000, seed=3))))
    found = diagnose(np.roll(scores, shift), scores)
    assert f"shifted along C by {shift}" in found.verdict
    assert np.array_equal(found.restore(), scores)


def test_a_plane_of_two_by_two_is_no_pixel_shuffle_and_its_noise_no_scale():
    features = normal(1, 32, 2, 2) + 3 * normal(32, 1, 1, seed=1)
    for seed in range(2, 8):
        best = diagnose(features + 0.02 * normal(1, 32, 2, 2, seed=seed), features).best
        assert (str(best.layout), best.faults) == ("NCHW", [])


@pytest.mark.parametrize(
    ("where", "words"), [(np.s_[:, :, -1], "row"), (np.s_[..., -1], "W index")]
)
def test_a_lost_row_is_not_told_as_a_channel_that_only_it_had(where, words):
    features = normal(1, 24, 13, 13).clip(0)
    features[:, 7] = 0
    features[where][:, 7] = 1 + np.arange(13)
    dump = features.copy()
    dump[where] = 0
    assert diagnose(dump, features).verdict == f"The dump is NCHW, {words} 12 lost (all 0)."


def test_a_clip_is_named_though_some_channels_have_nothing_between_zero_and_the_limit():
    features = (normal(1, 50, 64) - 1).clip(0)
    features[0, 7] = np.where(features[0, 7] > 0, 2 + features[0, 7], 0)
    told = diagnose(features.clip(max=0.5), features).verdict
    assert told == "The dump is NCHW, clipped, so that all detail above 0.5 is lost."


def test_one_head_that_bears_all_the_error_is_named():
    scores = np.where(np.tri(24), 0.02 * normal(1, 8, 24, 24), -np.inf)
    weights = np.float32(softmax(scores))
    dump = weights.copy()
    dump[:, 2] = np.tri(24) / np.arange(1, 25)[:, None]
    found = diagnose(dump, weights)
    assert "channel 2 slightly wrong" in found.verdict
    assert not found.ok
    assert (
        "its error lies in channel 2"
        in diagnose(dump + 3e-6 * normal(*dump.shape), weights).verdict
    )
    assert diagnose(np.float16(weights), weights).verdict == "The dump is NCHW."


def test_attention_that_became_uniform_is_no_resized_picture():
    weights = np.float32(softmax(np.where(np.tri(24), 0.03 * normal(1, 8, 24, 24), -np.inf)))
    found = diagnose(np.tile(np.tri(24) / np.arange(1, 25)[:, None], (8, 1, 1)), weights)
    assert "resized" not in found.verdict
    assert "lost" in found.verdict


def test_small_probabilities_that_changed_places_are_no_noise():
    scores = np.float32([[0.005, 0.8, 0.009, 0.185, 0.0006]])
    assert "misplaced" in diagnose(scores[:, [2, 1, 4, 3, 0]], scores).verdict


def test_a_lone_detections_score_is_checked_though_its_box_is_whole_numbers():
    detection = np.float32([[120, 44, 390, 401, 0.87, 16]])
    assert "lost to zero" in diagnose(np.round(detection / 2.5) * 2.5, detection).verdict


def test_a_rare_class_of_a_mask_must_be_exact():
    labels = np.random.default_rng(0).integers(0, 20, (1, 100, 100)).astype("uint8")
    dump = labels + (np.arange(labels.size) % 997 == 0).reshape(labels.shape)
    assert not diagnose(dump, labels).ok


def test_many_classes_and_small_ids_must_be_exact_and_bytes_that_differ_are_told():
    random = np.random.default_rng(0)
    labels = random.integers(0, 150, (1, 8, 8), "uint8").repeat(8, 1).repeat(8, 2)
    ids = np.float32(random.integers(0, 96, (1, 40)))
    for reference in labels, ids:
        assert not diagnose(reference + (reference == reference.flat[7]), reference).ok
    found = diagnose(np.uint8(ids + (np.arange(40) == 7)), np.uint8(ids))
    assert found.ok
    assert "differ in 1 place, which is a fault if they are indices" in found.verdict


def test_a_sigmoids_ones_in_bytes_are_rounding_and_no_lost_range():
    mask = sigmoid(4 * normal(1, 1, 60, 60) + 5)
    assert diagnose(np.uint8(np.round(255 * mask)), mask).ok


def test_a_small_matrix_tells_that_its_small_entries_drown():
    matrix = np.float32([[1.02, 0.05, 130], [-0.04, 0.98, -75], [1e-4, 2e-4, 1]])
    assert "44% of its values" in diagnose(np.round(matrix / 1.02) * 1.02, matrix).verdict


def sparse_head(seed):
    """A grid of boxes at three strides, with faint scores and thirty sure ones."""
    random = np.random.default_rng(seed)
    centres = np.hstack([(np.indices((n, n)).reshape(2, -1) + 0.5) * 640 / n for n in (40, 20, 10)])
    scores = np.exp(random.normal(-9, 1.5, (80, 2100)))
    scores.flat[random.integers(scores.size, size=30)] = random.uniform(0.3, 0.95, 30)
    sizes = np.exp(random.normal(4, 0.6, (2, 2100)))
    return np.float32(np.vstack([centres + random.normal(0, 4, (2, 2100)), sizes, scores])[None])


@pytest.mark.parametrize("seed", range(3))
def test_faults_in_a_head_of_faint_scores_are_put_in_their_place(seed):
    head, strides = sparse_head(seed), np.repeat([16, 32, 64], [1600, 400, 100])
    dumps = {
        "channels in the order [0 to 3, 83, 4 to 82].": head[:, np.r_[:4, 83, 4:83]],
        "W in the order [20, 16 to 19, 0 to 15].": np.dstack(np.dsplit(head, [1600, 2000])[::-1]),
        "channel 0 to 1 wrong": head - strides / 4 * (np.arange(84) < 2)[:, None],
        "channel 4 lost (left out).": np.delete(head, 4, 1),
    }
    for words, dump in dumps.items():
        assert words in tl.diagnose_layout(np.float32(dump).ravel(), head).verdict


@pytest.mark.parametrize("pixels", [-1, 1, 4])
@pytest.mark.parametrize("count", [20, 100, 3000])
def test_corners_that_are_off_by_a_pixel_are_no_noise(count, pixels):
    boxes = np.float32(np.sort(np.random.default_rng(0).uniform(0, 640, (1, count, 4))))
    found = tl.diagnose_layout(boxes + np.float32([0, 0, pixels, pixels]), boxes)
    assert found.verdict == f"The dump is NCHW, offset by {pixels} in W index 2 to 3."
    assert not found.ok


@pytest.mark.parametrize(("most", "carrier"), [(30_000, "float16"), (2**30, "float32")])
def test_ids_that_a_float_has_rounded_name_it(most, carrier):
    ids = np.random.default_rng(0).integers(most, size=(1, 128))
    found = tl.diagnose_layout(ids.astype(carrier).astype(int), ids)
    assert found.verdict.endswith(f"as if they had passed through {carrier}.")
    assert "passed through" not in tl.diagnose_layout(ids + (ids % 7 == 0), ids).verdict
