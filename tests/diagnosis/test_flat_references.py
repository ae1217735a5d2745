"""A reference that has lost its shape: a picture gets it back, and a signal is given none."""

import numpy as np
import pytest
from faults import photo

import tensorlab as tl

PHOTO = photo(60, 48)
ON_WHITE = np.pad(photo(44, 32), [(8, 8), (8, 8), (0, 0)], constant_values=255)
SIGNALS = {
    "fading tone": lambda t: np.sin(t / 30) * (1.01 - t / t.size),
    "chord": lambda t: np.sin(t / 30) + np.sin(t / 15.01) + t / t.size,
    "ramp": lambda t: t**1.5,
}


@pytest.mark.parametrize("picture", [PHOTO, ON_WHITE], ids=["photo", "on white"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)], ids=["HWC", "CHW"])
@pytest.mark.parametrize(("change", "words"), [(np.rot90, "turned by 90°"), (np.fliplr, "mirror")])
def test_a_picture_is_told_as_one_and_mended_flat(picture, order, change, words):
    dump, reference = (each.transpose(order).ravel() for each in (change(picture), picture))
    found = tl.diagnose_layout(dump, reference)
    assert words in found.verdict
    np.testing.assert_array_equal(eval(found.matches[0].fix, {"np": np, "dump": dump}), reference)


@pytest.mark.parametrize("size", [9000, 48000, 144000])
@pytest.mark.parametrize("name", SIGNALS)
def test_a_signal_whose_thirds_are_alike_is_no_picture(name, size):
    signal = SIGNALS[name](np.arange(size))
    found = tl.diagnose_layout(2 * signal[::-1], signal)
    assert "in reverse order" in found.verdict
    assert "scaled by 2" in found.verdict
    assert "picture" not in str(found)
