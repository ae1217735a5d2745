"""What transformers bring: masks, fused blocks and caches."""

import numpy as np
import pytest

import tensorlab as tl


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def causal(scores, ahead=0):
    return np.float32(np.where(np.tri(scores.shape[-1], k=ahead), scores, -1e4))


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


def test_a_mask_gets_its_number_back_in_a_reference_that_is_taken_as_a_picture():
    scores = np.random.default_rng(0).standard_normal((20, 20, 3), np.float32)
    reference = np.where(np.tri(20, dtype=bool)[..., None], scores, np.float32(-1e4))
    found = tl.diagnose_layout(np.where(reference > -99, 8 * scores, reference), reference)
    assert "taken as axes='HWC'" in str(found)
    assert np.allclose(found.restore(), reference)
