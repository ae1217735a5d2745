"""One activation in place of another."""

import itertools
import math

import numpy as np
import pytest
from faults import sigmoid

import tensorlab as tl

X = 2 * np.random.default_rng(0).standard_normal((1, 6, 9, 11))
OUTPUTS = {
    "ReLU": X.clip(0),
    "SiLU (swish)": X * sigmoid(X),
    "GELU": X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2,
    "Mish": X * np.tanh(np.log1p(np.exp(X))),
    "hard swish": X * (X + 3).clip(0, 6) / 6,
    "sigmoid": sigmoid(X),
}


@pytest.mark.parametrize(("right", "wrong"), list(itertools.permutations(OUTPUTS, 2)))
def test_both_are_named_and_the_fix_gives_back_all_above_zero(right, wrong):
    dump = np.float16(OUTPUTS[wrong]).transpose(0, 2, 3, 1).ravel()
    found = tl.diagnose_layout(dump, np.float32(OUTPUTS[right]))
    assert f"NHWC, {wrong} in place of {right}" in found.verdict
    assert not found.ok
    mended = eval(found.best.fix, {"np": np}, {"dump": dump})
    is_right = np.abs(mended - OUTPUTS[right]) < 0.05 * (1 + np.abs(X))
    assert is_right[X > 0].all()
    assert is_right.all() or "lost" in found.verdict


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_same_activation_of_other_inputs_is_no_substitute(name):
    noise = np.random.default_rng(1).normal(0, 0.2, X.shape)
    dump = np.interp(X + noise, np.sort(X, None), OUTPUTS[name].ravel()[X.argsort(None)])
    assert "in place of" not in tl.diagnose_layout(dump, OUTPUTS[name]).verdict


@pytest.mark.parametrize("slope", [1, 0.25])
def test_a_prelu_that_is_missing_or_has_one_slope_for_all(slope):
    reference = np.where(X > 0, X, X * np.linspace(-0.1, 0.5, 6)[:, None, None])
    found = tl.diagnose_layout(np.float32(np.maximum(X, slope * X)), reference)
    assert "a missing PReLU (or one with other slopes)" in found.verdict
    np.testing.assert_allclose(found.restore(), reference, atol=1e-5)
