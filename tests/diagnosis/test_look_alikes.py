"""Tensors whose slices repeat, tables that look like pictures, and pictures that do not."""

import numpy as np
import pytest
from faults import photo
from PIL import Image

import tensorlab as tl

PHOTO = photo(53, 45)


def swapped_chroma(picture):
    y, u, v = Image.fromarray(np.uint8(picture)).convert("YCbCr").split()
    return np.float32(Image.merge("YCbCr", (y, v, u)).convert("RGB"))


@pytest.mark.parametrize(("rows", "half"), [(9, 8), (20, 16), (64, 32)])
@pytest.mark.parametrize("step", [1, -1])
def test_a_rotary_table_has_equal_halves_and_is_not_resized(rows, half, step):
    table = np.float32(np.cos(np.arange(rows)[:, None] * 1e4 ** (-np.arange(half) / half)))
    dump, reference = [np.tile(table, 2), table.repeat(2, axis=1)][::step]
    found = tl.diagnose_layout(dump.ravel(), reference)
    assert "rotary" in found.verdict
    assert "reversed" not in found.verdict
    np.testing.assert_array_equal(found.restore(), reference)


def test_no_order_is_made_up_inside_a_lost_gate():
    gates = np.random.default_rng(0).standard_normal((9, 4, 13), np.float32)
    dump = (gates * np.float32([[1], [0], [1], [1]]))[:, [0, 3, 1, 2]]
    verdict = tl.diagnose_layout(dump.ravel(), gates.reshape(9, 52)).verdict
    assert "4 blocks of C in the order [0, 3, 1, 2]" in verdict
    assert "channel 13 to 25 lost" in verdict


def test_colours_are_mixed_beside_an_alpha():
    dump, reference = (np.insert(each, 3, 255, axis=2) for each in (swapped_chroma(PHOTO), PHOTO))
    assert "U and V swapped" in tl.diagnose_layout(dump.ravel(), reference, axes="HWC").verdict


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize(
    ("dump", "words"),
    [
        (np.rot90(PHOTO), "turned by 90°"),
        (PHOTO[..., ::-1], "RGB swapped with BGR"),
        (swapped_chroma(PHOTO), "U and V swapped"),
        (photo(53, 45, Image.Resampling.NEAREST), "resized by another rule"),
        (np.pad(PHOTO, [(3, 0), (2, 0), (0, 0)])[:-3, :-2], "shifted by 3 down and 2 right"),
    ],
)
def test_a_picture_that_has_lost_its_shape(dump, words, order):
    dump, reference = dump.transpose(order).ravel(), PHOTO.transpose(order).reshape(1, -1)
    found = tl.diagnose_layout(dump, reference)
    assert words in found.verdict
    assert eval(found.best.fix).shape == reference.shape
    for match in found.matches:
        for restored in eval(match.fix), found.restore():  # Pillow's YCbCr is whole bytes.
            np.testing.assert_allclose(restored, reference, atol=5 * ("U and V" in words))


def test_a_sound_is_not_taken_for_a_picture():
    tone = np.sin(np.arange(3 * 60 * 60, dtype=np.float32) * np.float32(np.pi / 30))
    found = tl.diagnose_layout(np.convolve(tone, np.ones(9) / 9, "same") ** 3, tone)
    assert "picture" not in str(found)


def test_a_missing_letterbox_is_told_from_a_crop():
    boxed = np.pad(photo(40, 64), [(12, 12), (0, 0), (0, 0)], constant_values=114)
    assert "letterbox is missing" in tl.diagnose_layout(photo(64, 64).ravel(), boxed).verdict
    verdict = tl.diagnose_layout(
        photo(64, 64, box=(0, 90, 512, 500)).ravel(), photo(64, 64)
    ).verdict
    assert "cropped" in verdict
    assert "letterbox" not in verdict
