"""A line for each row, plane or block: normalisations, and tensors that are quantised by parts."""

import numpy as np
import pytest

import tensorlab as tl

SHAPES = [(12, 64), (1, 12, 64), (2, 11, 48), (1, 4, 13, 32)]
NORMALISATIONS = {
    "layer": lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5),
    "RMS": lambda x: x / np.sqrt(np.square(x).mean(-1, keepdims=True) + 1e-6),
    "L2": lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True),
}


def tokens(shape, seed=0):
    random, each = np.random.default_rng(seed), (*shape[:-1], 1)
    sizes, means = np.exp(random.normal(0, 0.4, each)), random.normal(size=each)
    return np.float32(random.normal(means, sizes, shape))


def quantised(values, block, top=127):
    blocks = values.reshape(-1, block)
    return np.int8(np.rint(top * blocks / np.abs(blocks).max(1, keepdims=True))).ravel()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", NORMALISATIONS)
def test_a_missing_or_an_extra_normalisation_is_named(name, shape):
    normalised = NORMALISATIONS[name](raw := tokens(shape))
    found = tl.diagnose_layout(raw, normalised)
    assert f"a missing {name} normalisation along" in found.verdict
    assert np.allclose(eval(found.matches[0].fix, {"np": np, "dump": raw}), normalised, atol=1e-3)
    assert f"an extra {name} normalisation along" in tl.diagnose_layout(normalised, raw).verdict


@pytest.mark.parametrize("shape", SHAPES)
def test_one_normalisation_in_place_of_another_is_not_called_missing(shape):
    dump, reference = (NORMALISATIONS[name](tokens(shape)) for name in ("RMS", "layer"))
    verdict = tl.diagnose_layout(dump, reference).verdict
    assert "RMS normalisation in place of layer normalisation" in verdict


@pytest.mark.parametrize("is_normalised", [False, True])
@pytest.mark.parametrize(
    ("shape", "block", "unit"),
    [((2, 11, 48), 48, "row"), ((1, 4, 13, 32), 32, "row"), ((15, 128), 32, "block")],
)
def test_bytes_with_a_scale_for_each_token_or_block_are_right(shape, block, unit, is_normalised):
    reference = NORMALISATIONS["RMS"](tokens(shape)) if is_normalised else tokens(shape)
    found = tl.diagnose_layout(dump := quantised(reference, block), reference)
    assert f"for each {unit} of {block} values" in found.verdict
    assert found.status == "stored differently"
    assert "Compare them with the port's own" in str(found)
    error = eval(found.matches[0].fix, {"np": np, "dump": dump}) - reference
    assert np.abs(error).max() < np.abs(reference).max() / 127


@pytest.mark.parametrize("fault", ["zero", "clip", "mirror", "copy"])
def test_those_scales_hide_no_fault(fault):
    values = (reference := tokens((2, 11, 48))).copy()
    values[1, 4] = {
        "zero": values[1, 4] * (np.arange(48) > 7),
        "clip": values[1, 4].clip(max=np.median(values[1, 4])),
        "mirror": values[1, 4, ::-1],
        "copy": values[1, 3],
    }[fault]
    assert not tl.diagnose_layout(quantised(values, 48), reference).ok


def test_one_token_of_one_head_that_is_zero_is_told_as_lost():
    dump = quantised(reference := tokens((1, 4, 13, 32)), 32).reshape(reference.shape)
    dump[0, 2, 7] = 0
    assert "lost: it has a constant in 1 row" in tl.diagnose_layout(dump, reference).verdict


def test_a_gate_for_each_plane_of_a_batch_is_a_fault_with_a_fix():
    reference = tokens((2, 8, 99)).reshape(2, 8, 9, 11)
    gates = np.random.default_rng(1).uniform(0.2, 1, (2, 8, 1, 1))
    found = tl.diagnose_layout(np.float32(gates * reference), reference)
    assert "for each plane of 99 values" in found.verdict
    assert not found.ok
    assert np.allclose(found.restore(), reference, atol=1e-5)


def test_a_fix_of_thousands_of_numbers_does_not_flood_the_report():
    reference = tokens((4, 300, 32))
    found = tl.diagnose_layout(quantised(reference, 32), reference)
    assert len(str(found)) < 2000 < len(found.as_dict()["matches"][0]["fix"])
    assert "the rest is in .fix" in str(found)
