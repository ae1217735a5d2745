"""Tensors whose slices repeat, tables that look like pictures, and pictures that do not."""

import re

import numpy as np
import pytest
from faults import photo
from matplotlib import cbook
from numpy.lib.stride_tricks import sliding_window_view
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


@pytest.mark.parametrize("order", [[1, 0, 2, 3, 4, 5, 6, 7], [0, 4, 1, 5, 2, 6, 3, 7]])
def test_nearly_equal_heads_change_places_in_every_row(order):
    scores = np.exp(np.random.default_rng(0).normal(0, 0.01, (1, 8, 12, 12))) * np.tri(12)
    attention = np.float32(scores / scores.sum(axis=-1, keepdims=True))
    found = tl.diagnose_layout(attention[:, order].ravel(), attention)
    assert "only" not in found.verdict
    np.testing.assert_array_equal(found.restore(), attention)


GREY = PHOTO[..., 1] / 255 * (np.hypot(*np.ogrid[-26:27, -22:23]) < 17)  # on black, as a scan is


def test_grey_stored_as_rgb_is_not_resized():
    found = tl.diagnose_layout(GREY.repeat(3), GREY, axes="HW")
    assert "3 channels in place of 1" in found.verdict
    np.testing.assert_array_equal(found.restore(), GREY)


@pytest.mark.parametrize("power", [2.2, 1 / 2.2])
def test_a_gamma_on_a_black_background(power):
    with cbook.get_sample_data("s1045.ima.gz") as file:  # a slice of an MRI
        scan = np.float32(np.frombuffer(file.read(), ">u2").reshape(256, 256)[::3, ::2]) / 255
    verdict = tl.diagnose_layout(scan.ravel() ** power, scan, axes="HW").verdict
    assert f"a gamma of {power:.3g}" in verdict


def test_heatmaps_that_moved_by_a_pixel_are_not_resized():
    down, right = np.random.default_rng(2).uniform(5, 19, (2, 1, 17, 1, 1))
    maps = np.float32(np.exp(-((np.c_[:32] - down) ** 2 + (np.r_[:24] - right) ** 2) / 8))
    moved = np.pad(maps, [(0, 0), (0, 0), (0, 0), (1, 0)])[..., :-1]
    assert re.search(r"shifted by 1(\.0)? right", tl.diagnose_layout(moved.ravel(), maps).verdict)


def test_a_tiny_enlargement_is_too_small_to_blur():
    small = np.random.default_rng(0).random((1, 5, 3, 3), np.float32)
    nearest = small.repeat(2, axis=2).repeat(2, axis=3)
    assert not tl.diagnose_layout(nearest.ravel(), nearest + nearest[..., ::-1, :].cumsum(2)).ok


@pytest.mark.parametrize("classes", [2, 8, 20, 80])
@pytest.mark.parametrize("seed", range(4))
def test_small_scores_beside_boxes_prove_no_order_and_are_no_pile(classes, seed):
    random = np.random.default_rng(seed)
    sizes = np.where(np.arange(4 + classes) < 4, 640, 1)
    head, unrelated = np.float32(random.random((2, 1, 300, 4 + classes)) * sizes)
    nothing = "Nothing fits: no other type, order or change of values explains the dump."
    for dump in unrelated, np.float16(random.permutation(head, axis=1)):
        assert tl.diagnose_layout(dump.ravel(), head).verdict == nothing


@pytest.mark.parametrize(("channels", "side"), [(3, 56), (16, 56), (32, 28), (96, 14)])
@pytest.mark.parametrize(
    "other", [lambda x: x * (x + 3).clip(0, 6) / 6, lambda x: x * np.tanh(np.log1p(np.exp(x)))]
)
def test_one_activation_in_place_of_another_is_no_resize(channels, side, other):
    windows = sliding_window_view(photo(side + 2, side + 2) / 85 - 1.2, (3, 3), (0, 1))
    weights = np.random.default_rng(channels).normal(0, 0.3, (channels, 3, 3, 3))
    x = np.float32(np.einsum("hwcij,ocij->ohw", windows, weights)[None] + 0.3)
    found = tl.diagnose_layout(other(x), x / (1 + np.exp(-x)))
    assert found.verdict.startswith("Nothing fits. The order looks like NCHW")


@pytest.mark.parametrize("edge", [np.s_[..., -1], np.s_[:, :, -1]])
def test_a_noisy_feature_map_with_a_blank_edge_is_not_resized(edge):
    windows = sliding_window_view(photo(34, 34) / 85 - 1.2, (3, 3), (0, 1))
    weights, noise = np.random.default_rng(0).normal(0, 0.3, (2, 16, 3, 3, 3))
    x, y = (np.einsum("hwcij,ocij->ohw", windows, w)[None] for w in (weights, weights + noise / 16))
    y[edge] = 0
    told = tl.diagnose_layout(np.float32(y), np.float32(x)).verdict
    assert "31 lost (all 0)" in told
    assert "resized" not in told
