"""Colours and ranges that carry no information any more, with an explanation or without."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tensorlab as tl

FAULTS = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "faults.py")
photo, sigmoid, softmax = FAULTS["photo"], FAULTS["sigmoid"], FAULTS["softmax"]
PHOTO = np.uint8(photo(80, 64))


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def verdict(dump, reference):
    return tl.diagnose_layout(dump.ravel(), reference).verdict


@pytest.mark.parametrize("side", [45, 160])
@pytest.mark.parametrize(
    ("planes", "words"),
    [
        ("Y00", "turned grey, so that all colour is lost"),  # a camera's green frame
        ("YFF", "turned grey, so that all colour is lost"),
        ("Y0V", "the chroma plane U is lost"),
        ("YU0", "the chroma plane V is lost"),
        ("YUU", "the chroma plane V is lost"),
        ("0UV", "the brightness Y is lost"),
    ],
)
def test_a_lost_plane_of_yuv_is_named_however_much_is_clipped(planes, words, side):
    picture = np.uint8(photo(side + 3, side))
    made = dict(zip("YUV", Image.fromarray(picture).convert("YCbCr").split(), strict=True))
    made |= {
        name: Image.new("L", made["Y"].size, fill) for name, fill in {"0": 0, "F": 255}.items()
    }
    dump = np.asarray(Image.merge("YCbCr", [made[name] for name in planes]).convert("RGB"))
    assert words in verdict(dump, picture)
    assert words in verdict(dump.transpose(2, 0, 1) / 255, picture)


@pytest.mark.parametrize(
    ("gain", "offset", "words"),
    [
        ([1, 2, 0.8], 0, "above the dump's 255 is lost, scaled by (1, 2, 0.8) by channel"),
        ([1.6, 1, 1.9], 0, "all detail above the dump's 255 is lost, scaled by (1.6, 1, 1.9)"),
        (1, [-60, 135, 0], "is lost, offset by (-60, 135, 0) by channel"),
        (1, [-179, 135, -226], "is lost, offset by (-179, 135, -226) by channel"),
    ],
)
def test_colours_that_were_scaled_apart_and_then_clipped_are_not_mixed(gain, offset, words):
    assert words in verdict((PHOTO * np.float64(gain) + offset).clip(0, 255).round(), PHOTO)


X = normal(2, 6, 11, 13)
GAINS = np.linspace(1, 3, 6)[:, None, None]


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize(
    "spoil",
    [lambda x: x, lambda x: x + 1e-3 * X[::-1], lambda x: (x + 0.3) * GAINS, np.float16],
    ids=["exact", "noise", "gains", "float16"],
)
def test_a_clip_is_told_with_its_share_though_no_order_is_found(spoil, padding):
    def told(values):
        dump = np.pad(spoil(values).ravel(), (0, padding))
        return verdict(np.random.default_rng(1).permutation(dump), X)

    share = told(X.clip(max=1.6)).partition("part is lost: ")[2].partition("% of its values pile")
    assert float(share[0]) == pytest.approx(100 * np.mean(X > 1.6), abs=1)
    assert "lost" not in told(X)


@pytest.mark.parametrize("bars", [0, 114])
def test_a_picture_that_nothing_explains_has_its_clip_told_and_its_bars_excused(bars):
    def told(picture):
        bent = np.sqrt(picture) + np.sin(picture / 40)
        return verdict(np.pad(bent, [(9, 9), (0, 0), (0, 0)], constant_values=bars), PHOTO)

    assert "pile up" in told(photo(50, 70).clip(max=170))
    assert "lost" not in told(photo(50, 70))


@pytest.mark.parametrize("seed", [2201661, 2204475, 2207209])
def test_values_in_what_was_taken_for_padding_are_not_lost(seed):
    assert "lost" not in FAULTS["judge"](FAULTS["make_case"](seed))[1].verdict


def test_a_floor_is_told_though_the_peaks_are_a_million_times_higher():
    power = np.exp(3 * normal(1, 80, 100))
    found = tl.diagnose_layout(power.clip(0.01), power)
    assert f"lost ({np.mean(power < 0.01):.1%} of all became 0.01)" in found.verdict
    assert not found.ok


def test_scores_under_a_threshold_are_lost_and_not_cut_short():
    scores = sigmoid(2 * normal(1, 80, 100) - 6)
    scores[0, -1, -2:] = 1e-4
    told = verdict(scores * (scores > 0.001), scores)
    assert f"to 0.001 lost ({np.mean(scores <= 0.001):.0%} of all became 0)" in told


def test_small_values_that_drown_in_an_allowed_error_are_told_beside_the_all_clear():
    probabilities = softmax(3 * normal(1, 1000))
    found = tl.diagnose_layout(probabilities.round(6), probabilities)
    assert found.ok
    assert f"But {np.mean(probabilities < 6.67e-7):.0%} of its values, up to" in found.verdict
    assert verdict(np.float16(X), X) == "The dump is NCHW."
