"""A lost slice or a lost value is told even beside a fault that nothing explains."""

import numpy as np
import pytest
from faults import photo, softmax

import tensorlab as tl

SLICES = {1: "channel", 2: "row", 3: "W index"}


def features():
    return np.random.default_rng(0).standard_normal((2, 6, 19, 23), np.float32)


def scrambled(x, axis, layout="NCHW"):
    """The values move alike within each slice along the axis, by no rule."""
    rows = np.moveaxis(x, axis, 0)
    order = np.random.default_rng(1).permutation(rows[0].size)
    rows = np.sin(rows).reshape(len(rows), -1)[:, order].reshape(rows.shape)
    return tl.Layout(layout).pack(np.moveaxis(rows, 0, axis)).ravel()


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NC4HW4"])
@pytest.mark.parametrize("axis", SLICES)
@pytest.mark.parametrize("gain", [1, 0.5])
def test_a_copied_slice_is_told(gain, axis, layout):
    dump = scrambled(features(), axis).reshape(features().shape)
    slices = np.moveaxis(dump, axis, 0)
    slices[4] = gain * slices[1]
    verdict = tl.diagnose_layout(tl.Layout(layout).pack(dump).ravel(), features()).verdict
    assert verdict.endswith(f"lost: read as {layout}, it has a copy in {SLICES[axis]} 4.")


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NC4HW4"])
@pytest.mark.parametrize("axis", SLICES)
def test_a_slice_that_is_added_is_no_loss(axis, layout):
    x = features()
    for extra in x.take(2, axis), 0:
        dump = scrambled(np.insert(x, 2, extra, axis), axis, layout)
        assert "a copy" not in tl.diagnose_layout(dump, x).verdict
        assert "a constant" not in tl.diagnose_layout(dump, x).verdict


def test_a_blank_column_is_told_beside_a_scale_for_each_row():
    picture = photo(40, 48).transpose(2, 0, 1)[None]
    gains = np.random.default_rng(0).uniform(0.5, 2, (40, 1))
    dump = np.float16(picture * gains * (np.arange(48) != 19))
    verdict = tl.diagnose_layout(dump.ravel(), picture).verdict
    assert "lost" in verdict
    assert "W index 19" in verdict


def test_slices_that_the_reference_has_twice_are_not_lost_in_another_order():
    reference = features()[:, [0, 1, 2, 0, 1, 2]]
    dump = scrambled(features()[:, [0, 0, 1, 1, 2, 2]], 1)
    assert "lost" not in tl.diagnose_layout(dump, reference).verdict


@pytest.mark.parametrize("store", [np.float32, np.float16, lambda x: np.int8(2000 * x)])
def test_a_few_values_that_became_equal_are_told(store):
    scores = np.float32([0.9, -0.4, 0.1, 0.7, -0.8, 0.5])
    verdict = tl.diagnose_layout(store(softmax(scores.clip(max=0.5))[::-1] ** 2), scores).verdict
    assert verdict.endswith("lost: it has only 4 distinct values, and should have 6.")
    assert "lost" not in tl.diagnose_layout(np.float32(softmax(scores) ** 2), scores).verdict


@pytest.mark.parametrize("line", [lambda x: 1.1 * x, lambda x: x / 255, lambda x: x + 3])
def test_a_stale_class_is_told_beside_a_scale_or_an_offset(line):
    logits = np.random.default_rng(0).standard_normal((2, 1000), np.float32)
    dump = line(logits[:, np.arange(1000) - (np.arange(1000) == 397)])
    verdict = tl.diagnose_layout(dump, logits).verdict
    assert verdict.endswith("channel 397 lost (a copy of the one before).")
