import pickle

import numpy as np
import pytest

import tensorlab as tl

NHWC = tl.Shape((2, 3, 4, 5), axes="NHWC")
VOLUME = tl.Shape(N=1, D=2, H=3, W=4, C=5)


def test_a_shape_is_a_tuple_with_axes():
    assert (NHWC, NHWC.axes) == ((2, 3, 4, 5), "NHWC")
    assert (VOLUME, VOLUME.axes) == ((1, 2, 3, 4, 5), "NDHWC")
    assert pickle.loads(pickle.dumps(NHWC)).axes == "NHWC"
    defaults = ["", "C", "NC", "NCW", "NCHW", "NCDHW", "NCTDHW", "RNCTDHW", "SRNCTDHW"]
    assert [tl.Shape((2,) * rank).axes for rank in range(9)] == defaults


@pytest.mark.parametrize(
    ("extents", "axes"),
    [((1,) * 9, None), ((-1,), None), ((1.5,), None), ((1, 2), "N"), ((1, 2), "NN"), ((1,), "X")],
)
def test_bad_shapes_are_refused(extents, axes):
    with pytest.raises(tl.TensorLabError):
        tl.Shape(extents, axes=axes)


def test_flat_height_and_width_leave_out_s_and_r():
    assert (NHWC.flat_height, NHWC.flat_width, NHWC.size) == (2, 60, 120)
    full = tl.Shape((7, 11, 2, 1, 3, 3, 4, 5), axes="SRNTDHWC")
    assert (full.flat_height, full.flat_width, full.size) == (2, 180, 77 * 360)


def test_channel_orders_at_any_rank():
    assert (NHWC.channels_first(), NHWC.channels_first().axes) == ((2, 5, 3, 4), "NCHW")
    assert tl.Shape((2, 3, 5)).channels_last() == (2, 5, 3)


def test_dropping_unit_axes_keeps_the_order():
    assert tl.Shape((2, 1, 4, 5), axes="NHWC").with_axes("NWC") == (2, 4, 5)
    with pytest.raises(ValueError, match="drops N"):
        NHWC.with_axes("HWC")


def test_axis_map():
    axes_4d, axes_8d = [0, 1, 2, 3, -1, -2, -3], [2, 5, 6, 7, -1, -2, -3]
    assert [NHWC.axis_8d(axis) for axis in axes_4d] == axes_8d
    assert [NHWC.axis_4d(axis) for axis in axes_8d] == axes_4d
    with pytest.raises(IndexError):
        NHWC.axis_8d(-4)
    for axis in (0, 1, 3, 4):
        with pytest.raises(IndexError):
            NHWC.axis_4d(axis)


def test_parameters():
    assert NHWC.parameters_8d([6, 7, 8, 9], default=1) == (1, 1, 6, 1, 1, 7, 8, 9)
    assert VOLUME.parameters_8d(range(8), default=0) == tuple(range(8))
    assert NHWC.reshaped([0, 1, 1, -1], zero_keeps=True) == (2, 1, 1, 60)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ([0, 2, 3, 1], (0, 1, 2, 3, 4, 6, 7, 5)),
        ([0, 3, 1, 2], (0, 1, 2, 3, 4, 7, 5, 6)),
        ([3, 1, 2, 0], (0, 1, 7, 3, 4, 5, 6, 2)),
    ],
)
def test_permutations(order, expected):
    assert NHWC.permutation_8d(order) == expected
    n, h, w, c = np.empty(NHWC).transpose(order).shape
    assert NHWC.transposed(expected) == (1, 1, n, 1, 1, h, w, c)


@pytest.mark.parametrize(
    "call",
    [
        lambda: VOLUME.axis_8d(1),
        lambda: VOLUME.parameters_8d([1, 1, 1, 1], default=0),
        lambda: VOLUME.permutation_8d([0, 2, 3, 1]),
    ],
)
def test_the_mapping_is_refused_unless_the_shape_is_4d(call):
    with pytest.raises(ValueError, match="not 4D"):
        call()


@pytest.mark.parametrize("order", [[0, 0, 1, 2], [0, 1, 2, -1], [0, 1, 2]])
def test_bad_permutations_are_refused(order):
    with pytest.raises(tl.TensorLabError):
        NHWC.permutation_8d(order)


def test_narrowing_warns_only_when_a_value_changes(recwarn):
    kinds = {"float64": "float32", "int64": "int32", "bool": "int32", "float16": "float16"}
    for model_type, storage_type in kinds.items():
        assert tl.narrow(np.ones(2, model_type)).dtype == storage_type
    assert np.isnan(tl.narrow(np.array([np.nan]))).all()
    assert tl.narrow(np.array([0x3F80], "uint16").view(tl.bfloat16)) == 1.0
    assert not recwarn
    with pytest.warns(UserWarning, match="1 of 2 values: 4294967297 becomes 1"):
        tl.narrow(np.array([5, 2**32 + 1]))
    with pytest.warns(UserWarning, match="0.1 becomes 0.10000000149"):
        tl.narrow(np.array([0.1]))
