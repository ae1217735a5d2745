"""A classifier's few scores: the wrong ones are pointed out, and chance gets no credit."""

import numpy as np
import pytest

import tensorlab as tl

SHAPES = [(1, 10), (2, 10), (4, 3), (9,), (1, 21)]


def in_bytes(values):
    step = np.ptp(values) / 255
    return np.int8((np.rint(values / step) - np.rint(values.min() / step)).clip(0, 255) - 128)


STORES = {
    "float32": np.float32,
    "float16": np.float16,
    "scaled": lambda values: np.float32(2.5 * values),
    "int8": in_bytes,
    "int16": lambda values: np.int16(np.rint(values / np.abs(values).max() * 32767)),
}


def scores(shape, seed=0):
    """No two are alike, none is near zero, and the largest is first."""
    random, size = np.random.default_rng(seed), np.prod(shape)
    values = (np.arange(3, size + 3) + random.uniform(0, 0.4, size)) * (-1) ** np.arange(size)
    values = random.permutation(values)
    return np.float32(np.roll(values, -values.argmax()).reshape(shape))


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fault", ["zero", "stale", "halved"])
def test_one_wrong_score_is_pointed_out_however_they_are_stored(fault, shape, store):
    reference = scores(shape)
    values = reference.ravel().copy()
    values[2] = {"zero": 0, "stale": values[1], "halved": values[2] / 2}[fault]
    found = tl.diagnose_layout(STORES[store](values), reference)
    assert not found.ok
    place = "at index [0, 2]" if reference.size > shape[-1] else "in channel 2"
    assert f"They do so only {place}" in found.verdict
    assert ("lost" in found.verdict) == (fault != "halved")


@pytest.mark.parametrize("size", range(4, 9))
def test_values_that_all_lie_on_a_line_are_not_said_to_differ_from_it(size):
    reference = scores((size,))
    verdict = tl.diagnose_layout(np.float16(reference * 1.7), reference).verdict
    assert "scaled by 1.7" in verdict
    assert "differ" not in verdict


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", SHAPES)
def test_other_values_and_a_curve_with_no_name_get_no_line_and_no_loss(shape, store):
    for seed in range(5):
        reference = scores(shape, seed)
        other = np.random.default_rng(seed).normal(size=reference.size)
        for values in other, np.arctan(reference.ravel() / reference.std()):
            verdict = tl.diagnose_layout(STORES[store](values), reference).verdict
            assert verdict.startswith("Nothing fits")
            assert "scaled" not in verdict
            assert "which is lost" not in verdict
