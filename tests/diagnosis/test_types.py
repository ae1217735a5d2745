"""A wrong type bends values much as a curve does, and neither may be blamed for the other."""

import ml_dtypes
import numpy as np
import pytest

import tensorlab as tl

X = np.random.default_rng(0).standard_normal((1, 8, 10, 12)).astype(np.float32)
SHORT_FLOATS = [np.dtype("float16"), np.dtype(ml_dtypes.bfloat16)]


@pytest.mark.parametrize("dtype", SHORT_FLOATS, ids=str)
@pytest.mark.parametrize("as_bits", [False, True])
@pytest.mark.parametrize("reference", [X, 2 * X], ids=["narrow", "wide"])
def test_a_short_floats_bits_are_no_line_through_an_extra_exp(reference, dtype, as_bits):
    dump = np.exp(reference).astype(dtype).ravel()
    found = tl.diagnose_layout(dump.view("uint16") if as_bits else dump, reference)
    assert found.best.faults == [f"{dtype} read as uint16"] * as_bits + ["an extra exp"]


@pytest.mark.parametrize("dtype", SHORT_FLOATS, ids=str)
def test_a_curve_does_not_make_one_short_float_pass_for_the_other(dtype):
    dump = (1 / (1 + np.exp(-X - 4))).astype(dtype).view("uint16").ravel()
    faults = tl.diagnose_layout(dump, X + 4).best.faults
    assert faults == [f"{dtype} read as uint16", "an extra sigmoid"]


@pytest.mark.parametrize("zero", [15300, 32768])
def test_integers_with_a_zero_point_and_noise_are_not_taken_for_bits(zero):
    dump = np.uint16(np.round(1477 * (X + 0.005 * X[..., ::-1]) + zero))
    best = tl.diagnose_layout(dump.ravel(), X).matches[0]
    assert (best.scale, best.offset) == pytest.approx((1477, zero), rel=1e-3)


@pytest.mark.parametrize("top", [127, 32767])
def test_a_scale_for_each_channel_is_storage_only_if_each_fills_the_range(top):
    def quantised(values, axes):
        steps = np.round(top * values / np.abs(values).max(axes, keepdims=True))
        return tl.diagnose_layout(steps.astype(np.min_scalar_type(-top)).ravel(), X)

    assert quantised(X, (0, 2, 3)).status == "stored differently"
    assert quantised(X * np.linspace(1, 2, 8)[:, None, None], None).status == "differs"


def test_channels_that_lie_in_each_row_are_no_padding_of_a_dump_that_is_cut_short():
    bent = np.concatenate([X[:, :1], np.sin(9 * X[:, 1:])], axis=1)
    assert "cut short" not in tl.diagnose_layout(bent.transpose(0, 2, 1, 3).ravel(), X).verdict


def test_a_scalar_that_float16_rounded_is_the_same():
    assert tl.diagnose_layout(np.float16([0.3]), np.float32(0.3)).ok


def test_constant_channels_that_became_other_integers_differ():
    reference = np.broadcast_to(X[0, :, :1, :1], X.shape)
    dump = np.int16(np.broadcast_to(np.arange(8)[:, None, None] ** 2, X.shape))
    assert not tl.diagnose_layout(dump.ravel(), reference).ok


def test_a_floats_bytes_are_no_colours_and_its_bits_no_scale():
    scores = 1 / (1 + np.exp(-X - 4))
    faults = tl.diagnose_layout(scores.view("uint8").ravel(), X + 4).best.faults
    assert faults == ["float32 read as uint8", "an extra sigmoid"]
    powers = np.exp(10 * X.ravel() - 40)
    assert "e+07" not in tl.diagnose_layout(powers.view("int32"), 10 * X.ravel()).verdict
