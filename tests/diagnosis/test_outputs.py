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


def test_one_head_that_bears_all_the_error_is_named_beside_the_all_clear():
    scores = np.where(np.tri(24), 0.02 * normal(1, 8, 24, 24), -np.inf)
    weights = np.float32(softmax(scores))
    dump = weights.copy()
    dump[:, 2] = np.tri(24) / np.arange(1, 25)[:, None]
    assert "its error lies in channel 2" in diagnose(dump, weights).verdict
    assert diagnose(np.float16(weights), weights).verdict == "The dump is NCHW."


def test_attention_that_became_uniform_is_no_resized_picture():
    weights = np.float32(softmax(np.where(np.tri(24), 0.03 * normal(1, 8, 24, 24), -np.inf)))
    found = diagnose(np.tile(np.tri(24) / np.arange(1, 25)[:, None], (8, 1, 1)), weights)
    assert "resized" not in found.verdict
    assert "lost" in found.verdict
