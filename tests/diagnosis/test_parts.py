"""Orders that hold in a part alone, and pictures that differ in their finest detail."""

import numpy as np
import pytest
from faults import photo
from PIL import Image

import tensorlab as tl

PHOTO = np.uint8(photo(112, 96))
Y, U, V = np.moveaxis(np.asarray(Image.fromarray(PHOTO).convert("YCbCr")), 2, 0)
NV12, NV21, I420 = (
    np.r_[Y.ravel(), np.stack(planes, axis)[index].ravel()].reshape(-1, 96)
    for planes, axis, index in [
        ([U, V], 2, np.s_[::2, ::2]),
        ([V, U], 2, np.s_[::2, ::2]),
        ([U, V], 0, np.s_[:, ::2, ::2]),
    ]
)
QKV, STATES = (
    np.random.default_rng(0).standard_normal(shape, np.float32)
    for shape in [(1, 10, 192), (12, 2, 1, 16)]
)


def put(values, index, new):
    values = values.copy()
    values[index] = new
    return values


ROTARY = QKV[..., 64:128].reshape(1, 10, 2, 32).swapaxes(2, 3).reshape(1, 10, 64)
PARTS = {
    "between NV12 and NV21), only in row 112 to 167": (NV21, NV12),
    "between NV12 and NV21), only in channel 10752 to 16127": (NV21, NV12.ravel()),
    ", only in row 112 to 167": (I420, NV12),
    "rotary embeddings), only in W index 64 to 127": (put(QKV, np.s_[..., 64:128], ROTARY), QKV),
    "N in reverse order, only in channel 1": (put(STATES, np.s_[:, 1], STATES[::-1, 1]), STATES),
}


@pytest.mark.parametrize("words", PARTS)
def test_one_run_of_slices_in_another_order_is_named_and_mended(words):
    dump, reference = PARTS[words]
    found = tl.diagnose_layout(dump := dump.ravel(), reference)
    assert words in found.verdict
    assert np.array_equal(eval(found.matches[0].fix), reference)


def test_a_part_that_is_shuffled_gets_no_order():
    keys = np.random.default_rng(1).permutation(QKV[..., 64:128].ravel()).reshape(1, 10, 64)
    found = tl.diagnose_layout(put(QKV, np.s_[..., 64:128], keys).ravel(), QKV)
    assert found.verdict.startswith("Nothing fits")


@pytest.mark.parametrize("is_swapped", [False, True])
def test_colours_at_half_the_resolution_hide_no_swap_and_are_none(is_swapped):
    planes = [Image.fromarray(each) for each in (Y, *([V, U] if is_swapped else [U, V]))]
    planes[1:] = [each.reduce(2).resize(each.size, Image.Resampling.NEAREST) for each in planes[1:]]
    dump = np.asarray(Image.merge("YCbCr", planes).convert("RGB"))
    verdict = tl.diagnose_layout(dump.ravel(), PHOTO).verdict
    assert "colours at half the resolution" in verdict
    assert ("U and V swapped" in verdict) == is_swapped


@pytest.mark.parametrize("rule", [Image.Resampling.BICUBIC, Image.Resampling.LANCZOS])
@pytest.mark.parametrize("times", [2, 3])
def test_nearest_against_any_smooth_enlargement_has_no_clip(rule, times):
    small = Image.fromarray(np.uint8(photo(56, 48)))
    blocky, smooth = (np.asarray(small.resize((48 * times, 56 * times), x)) for x in (0, rule))
    for dump, reference, words in (
        (blocky, smooth, "not smoothly."),
        (smooth, blocky, "as nearest."),
    ):
        assert tl.diagnose_layout(dump.ravel(), reference).verdict.endswith(words)


@pytest.mark.parametrize("axes", [None, "HWC"])
@pytest.mark.parametrize("axis", [0, 1])
def test_more_of_a_picture_or_a_grey_bar_is_no_padding(axis, axes):
    part, room = PHOTO.take(range(70), axis), [(0, 10 * (at == axis)) for at in range(3)]

    def beside(*how, **fill):
        return tl.diagnose_layout(np.pad(part, room, *how, **fill).ravel(), part, axes=axes)

    whole, barred = tl.diagnose_layout(PHOTO.ravel(), part, axes=axes), beside(constant_values=114)
    assert "not cropped" in whole.verdict
    assert "letterboxed" in barred.verdict
    assert whole.status == barred.status == "differs"
    assert all(each.ok for each in (beside(), beside("edge"), beside(constant_values=0xCD)))


def test_what_follows_a_tensor_is_told_and_planes_that_are_aligned_are_storage():
    pooled = tl.diagnose_layout(np.append(PHOTO, PHOTO[:9]), PHOTO)
    assert pooled.ok
    assert f"But {PHOTO[:9].size:,} more elements follow it" in pooled.verdict
    features = np.random.default_rng(0).standard_normal((1, 8, 13, 13))
    aligned = np.pad(features, [(0, 0), (0, 0), (0, 3), (0, 3)])
    assert tl.diagnose_layout(aligned.ravel(), features).status == "stored differently"


def test_bars_that_were_added_after_the_normalisation_are_no_lost_rows():
    def normalised(pixels):
        return np.float32((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])

    bars = [(8, 8), (0, 0), (0, 0)]
    reference, dump = normalised(np.pad(PHOTO, bars)), np.pad(normalised(PHOTO), bars)
    found = tl.diagnose_layout(dump.ravel(), reference)
    assert "letterboxed with bars of 0 in place of" in found.verdict
    assert np.allclose(found.restore(), reference)


def test_a_swap_of_sampled_colours_in_a_small_picture_is_no_bgr():
    small = np.uint8(photo(64, 64))
    planes = np.array(Image.fromarray(small).convert("YCbCr"))
    planes[..., 1:] = planes[::2, ::2, :0:-1].repeat(2, 0).repeat(2, 1)
    dump = np.asarray(Image.frombytes("YCbCr", (64, 64), planes.tobytes()).convert("RGB"))
    assert "U and V swapped" in tl.diagnose_layout(dump.ravel(), small).verdict
