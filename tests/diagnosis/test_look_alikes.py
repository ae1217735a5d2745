"""Tensors whose slices repeat, tables that look like pictures, and pictures that do not."""

import re

import ml_dtypes
import numpy as np
import pytest
from faults import photo, sigmoid, softmax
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
    silu = x / (1 + np.exp(-x))
    assert " in place of SiLU" in tl.diagnose_layout(other(x), silu).verdict
    unknown = tl.diagnose_layout(other(1.1 * x) / 1.1, silu)
    assert unknown.verdict.startswith("Nothing fits. The order looks like NCHW")


@pytest.mark.parametrize("edge", [np.s_[..., -1], np.s_[:, :, -1]])
def test_a_noisy_feature_map_with_a_blank_edge_is_not_resized(edge):
    windows = sliding_window_view(photo(34, 34) / 85 - 1.2, (3, 3), (0, 1))
    weights, noise = np.random.default_rng(0).normal(0, 0.3, (2, 16, 3, 3, 3))
    x, y = (np.einsum("hwcij,ocij->ohw", windows, w)[None] for w in (weights, weights + noise / 16))
    y[edge] = 0
    told = tl.diagnose_layout(np.float32(y), np.float32(x)).verdict
    assert "31 lost (all 0)" in told
    assert "resized" not in told


@pytest.mark.parametrize("shape", [(1, 8, 18, 4), (1, 21, 19, 3), (2, 1, 6, 16)])
def test_bytes_in_packs_are_neither_tiles_of_a_picture_nor_wider_integers(shape):
    values = np.random.default_rng(0).normal(2, 3, shape).clip(0, 6).astype("float32")
    found = tl.diagnose_layout(
        tl.NC4HW4.pack(np.int8(np.rint(values * 42.5) - 128)).ravel(), values
    )
    assert found.ok
    assert found.best.layout == tl.NC4HW4


@pytest.mark.parametrize("axis", [2, 3])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_photograph_with_one_row_or_column_twice_is_not_resized(axis, dtype):
    picture = photo(33, 38).transpose(2, 0, 1)[None] / 255
    dump = np.insert(picture, 22, picture.take(22, axis), axis).astype(dtype)
    assert "with extra values after" in tl.diagnose_layout(dump.ravel(), picture).verdict


def test_a_shifted_bell_has_no_scale_for_each_column():
    rows, columns = np.ogrid[-15.3:16, -7.6:13]
    bell = np.float32(np.exp(-(rows**2 + columns**2) / 8))[None, None]
    assert tl.diagnose_layout(np.roll(bell, 1, 3).ravel(), bell).best.faults == [
        "shifted along W by 1, wrapping around"
    ]


@pytest.mark.parametrize("seed", range(8))
def test_an_offset_in_bfloat16_is_no_missing_relu6(seed):
    values = np.random.default_rng(seed).normal(2, 4, (4, 1, 14, 5)).clip(0, 6).astype("float32")
    dump = (values - 8.3).astype(ml_dtypes.bfloat16).astype("float32")
    (fault,) = tl.diagnose_layout(dump, values).best.faults
    assert fault.startswith("offset by -8.")


@pytest.mark.parametrize("dtype", ["float32", "float16", ml_dtypes.bfloat16])
def test_a_softmax_of_small_values_is_no_scale_of_a_thousandth(dtype):
    embedding = np.random.default_rng(0).normal(0, 0.03, (1, 1000)).astype("float32")
    verdict = tl.diagnose_layout(np.float32(softmax(embedding).astype(dtype)), embedding).verdict
    assert "an extra softmax" in verdict
    assert "scaled" not in verdict


@pytest.mark.parametrize("seed", range(6))
def test_the_rounding_of_one_peak_is_no_scale_and_no_type(seed):
    scores = np.random.default_rng(seed).normal(0, 1, (1, 1000)) + 14 * (np.arange(1000) == 9)
    sure = np.float32(softmax(scores))
    assert "scaled" not in tl.diagnose_layout(np.float16(sure[0, :-1]), sure).verdict
    verdict = tl.diagnose_layout(np.float16(sigmoid(sure) * 1.1), sure).verdict
    assert verdict.startswith("Nothing fits")
    assert "read as" not in verdict


def test_quantised_probabilities_are_not_taken_for_logits():
    pair = tl.diagnose_layout(np.uint8([[0, 255]]), np.float32([[6e-8, 1]]))
    assert "softmax" not in pair.verdict
    for seed in range(10):
        scores = np.random.default_rng(seed).normal(0, 1, (4, 100))
        scores[:, :3] += 17, 13, 11
        sure = np.float32(softmax(scores))
        dump = np.int16(np.rint(sure / sure.max() * 32767))
        assert "softmax" not in tl.diagnose_layout(dump, sure).verdict


def test_a_clip_near_zero_in_a_few_values_keeps_its_limit():
    for seed in range(10):
        values = np.random.default_rng(seed).normal(0, 0.2, (1, 29)).astype("float32")
        (fault,) = tl.diagnose_layout(np.float16(values.clip(max=0.002)), values).best.faults
        assert float(re.search(r"above (\S+) is lost", fault)[1]) == pytest.approx(0.002, abs=2e-4)


@pytest.mark.parametrize("scale", [0.5, np.reshape([2, 3, 5], (3, 1))])
def test_a_channel_left_out_of_scaled_scores(scale):
    scores = np.random.default_rng(0).random((1, 4, 90), np.float32)
    found = tl.diagnose_layout(np.uint8(np.rint(scores[:, 1:] * scale * 50)).ravel(), scores)
    assert not found.ok
    assert "lost" in found.verdict
