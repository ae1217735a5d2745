"""Faults in a buffer as one long row, and values that share a byte."""

import numpy as np
import pytest
from faults import photo

import tensorlab as tl

X = np.random.default_rng(0).standard_normal((1, 8, 10, 12), np.float32)
PHOTO = np.uint8(photo(44, 38))
PLANES = np.float32(PHOTO.transpose(2, 0, 1)[None] / 255)


def assert_restores_the_rest(found, dump, reference, share):
    mended = eval(found.best.fix, {"np": np, "dump": dump})
    is_there = ~np.isnan(mended)
    assert is_there.mean() == pytest.approx(share, abs=1e-3)
    np.testing.assert_allclose(mended[is_there], reference[is_there], atol=1e-4)


@pytest.mark.parametrize("count", [16, 100, -7])
@pytest.mark.parametrize(("stored", "reference"), [(X, X), (PHOTO, PHOTO), (PHOTO, PLANES)])
@pytest.mark.parametrize("wraps", [False, True])
def test_a_wrong_offset_shifts_the_whole_buffer(stored, reference, count, wraps):
    dump = np.roll(stored.ravel(), count)
    if not wraps:
        dump[np.s_[:count] if count > 0 else np.s_[count:]] = 0
    found = tl.diagnose_layout(dump, reference)
    end = "wrapping around" if wraps else "so that one end is lost"
    assert f"shifted by {count} in its buffer (as by a wrong offset), {end}" in found.verdict
    assert_restores_the_rest(found, dump, reference, 1 if wraps else 1 - abs(count) / dump.size)


@pytest.mark.parametrize("rows", [44, 43])
@pytest.mark.parametrize("is_planar", [False, True])
@pytest.mark.parametrize("words", ["RGBA taken for RGB, so", "RGB taken for RGBA, so"])
def test_pixels_of_three_and_four_values_are_taken_for_each_other(words, is_planar, rows):
    picture = PHOTO[:rows]
    if words.startswith("RGBA"):
        dump = np.insert(picture, 3, 255, axis=2).ravel()[: picture.size]
    else:
        dump = np.pad(picture.ravel(), (0, picture.size // 3)).reshape(-1, 4)[:, :3].ravel()
    dump = dump.reshape(-1, 3).T.ravel() / 255 if is_planar else dump
    found = tl.diagnose_layout(dump, reference := PLANES[:, :, :rows] if is_planar else picture)
    assert words in found.verdict
    assert_restores_the_rest(found, dump, reference, 0.75)


@pytest.mark.parametrize("shape", [(1, 8, 9, 7), (5, 7)])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("first", ["low", "high"])
def test_two_values_in_each_byte(shape, dtype, first):
    levels = np.random.default_rng(0).binomial(15, 0.5, shape)
    weights = (levels - 8 * (dtype == "int8")).astype(dtype)
    one, other = np.append(weights, np.zeros(weights.size % 2, dtype)).reshape(-1, 2).T % 16
    dump = np.uint8(one + 16.0 * other if first == "low" else 16.0 * one + other)
    found = tl.diagnose_layout(dump, weights)
    assert f"{dtype[:-1]}4, two to a byte ({first} bits first)" in found.verdict
    np.testing.assert_array_equal(found.restore(), weights)
    assert tl.diagnose_layout(np.random.default_rng(0).permutation(dump), weights).best is None


def test_a_pixel_in_sixteen_bits():
    red, green, blue = np.uint16(PHOTO.transpose(2, 0, 1))
    dump = red // 8 * 2048 + green // 4 * 32 + blue // 8
    found = tl.diagnose_layout(np.rot90(dump).ravel(), PLANES)
    assert "RGB565, packed into 16 bits, turned by 90°" in found.verdict
    np.testing.assert_allclose(found.restore(), PLANES, atol=1 / 31)
