import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorlab as tl

ENGINE_BUFFERS = json.loads((Path(__file__).parents[1] / "engine_layouts.json").read_text())


def counting(shape, dtype="int32"):
    return np.arange(1, np.prod(shape, dtype=int) + 1).astype(dtype).reshape(shape)


def packed_by_numpy(array, order, blocks):
    """Pad, split and transpose: the textbook way, sharing nothing with the library."""
    sizes = [blocks.get(axis, 1) for axis in "NCHW"]
    padded = np.pad(array, [(0, -n % size) for n, size in zip(array.shape, sizes, strict=True)])
    split = [m for n, size in zip(padded.shape, sizes, strict=True) for m in (n // size, size)]
    inner = [*blocks, *(axis for axis in "NCHW" if axis not in blocks)]
    positions = [2 * "NCHW".index(a) for a in order] + [2 * "NCHW".index(a) + 1 for a in inner]
    return padded.reshape(split).transpose(positions).ravel()


@pytest.mark.parametrize("case", ENGINE_BUFFERS, ids=lambda c: f"{c['engine']}-{c['shape']}")
def test_layouts_equal_the_engines_bytes(case):
    layout = tl.Layout(case["layout"], plane_align=case["plane_align"])
    values = counting(case["shape"])
    assert layout.pack(values).tolist() == [value or 0 for value in case["raw"]]
    rubbish = [value or -1 for value in case["raw"]]
    np.testing.assert_array_equal(layout.unpack(rubbish, case["shape"]), values)


@given(
    st.tuples(*[st.integers(0, 5)] * 4),
    st.permutations("NCHW"),
    st.dictionaries(st.sampled_from("NCHW"), st.sampled_from([2, 3, 4, 8]), max_size=2),
)
def test_any_blocked_layout_agrees_with_numpy(shape, order, blocks):
    layout = tl.Layout("".join(order) + "".join(f"{n}{a.lower()}" for a, n in blocks.items()))
    values = counting(shape)
    flat = packed_by_numpy(values, order, blocks)
    np.testing.assert_array_equal(layout.pack(values), flat)
    np.testing.assert_array_equal(layout.unpack(flat, shape), values)
    assert layout.storage_size(shape) == flat.size
    assert tl.Layout(layout.name) == layout
    for offset in range(0, flat.size, 7):
        index = layout.index(offset, shape)
        assert flat[offset] == (0 if index is None else values[index])
        assert index is None or layout.offset(index, shape) == offset


@pytest.mark.parametrize("shape", [(2, 5, 131, 127), (1, 3, 1, 70001), (3001, 9, 2, 3)])
def test_tensors_larger_than_one_piece(shape):
    values = counting(shape)
    flat = packed_by_numpy(values, "NCHW", {"C": 4})
    np.testing.assert_array_equal(tl.NC4HW4.pack(values), flat)
    np.testing.assert_array_equal(tl.NC4HW4.unpack(flat, shape), values)


@pytest.mark.parametrize(
    "spellings",
    [
        ("NC4HW4", "NCHW4c", "nChw4c", "nc4hw4"),
        ("C8NHW8", "CNHW8c"),
        ("NHWC8", "NHWC8c", "nhwC8c"),
        ("NCHW", "nchw", "NC1HW1"),
    ],
)
def test_spellings_of_one_layout_are_equal(spellings):
    assert {tl.Layout(spelling) for spelling in spellings} == {tl.Layout(spellings[0])}
    assert str(tl.Layout(spellings[1])) == spellings[0]


@pytest.mark.parametrize(
    "spelling", ["NCHX", "NNHW", "NC4HW8", "NC4HW", "NC0HW0", "NHW4c", "NCHW4c4c", "NCHW99999c", 4]
)
def test_bad_spellings_are_refused(spelling):
    with pytest.raises(tl.TensorLabError, match="layout"):
        tl.Layout(spelling)


def test_the_two_packed_orders_of_mnn():
    values = counting((2, 5, 1, 1))
    assert tl.NC4HW4.pack(values).tolist() == [1, 2, 3, 4, 5, 0, 0, 0, 6, 7, 8, 9, 10, 0, 0, 0]
    today = tl.Layout("C4NHW4").pack(values).tolist()
    assert today == [1, 2, 3, 4, 6, 7, 8, 9, 5, 0, 0, 0, 10, 0, 0, 0]
    assert tl.NC4HW4.storage_size((2, 3, 4, 5)) * 4 == 640


def test_barracuda_offsets():
    assert tl.NHWC.offset((1, 0, 2, 3), (2, 3, 4, 5), axes="NHWC") == 73
    assert tl.NCHW.offset((1, 0, 2, 3), (2, 3, 4, 5), axes="NHWC") == 98


def test_plane_gaps_are_padding():
    layout = tl.Layout("NCHW", plane_align=4)
    assert layout.strides((1, 2, 5, 5)) == (56, 28, 5, 1)
    assert [layout.index(offset, (1, 2, 3, 3)) for offset in (8, 9, 12)] == [
        (0, 0, 2, 2),
        None,
        (0, 1, 0, 0),
    ]
    assert layout.pack([1, 2]).tolist() == [1, 0, 0, 0, 2, 0, 0, 0]
    assert layout != tl.NCHW
    assert pickle.loads(pickle.dumps(layout)) == layout
    with pytest.raises(ValueError, match="channel plane"):
        tl.Layout("NHWC", plane_align=4)


def test_classic_layouts_apply_at_any_rank():
    values = counting((2, 2, 2, 3, 2, 2, 2, 3))
    np.testing.assert_array_equal(tl.NCHW.pack(values), values.ravel())
    np.testing.assert_array_equal(tl.NHWC.pack(values), np.moveaxis(values, 3, -1).ravel())
    assert tl.NC4HW4.pack(7).tolist() == [7, 0, 0, 0]
    with pytest.raises(ValueError, match="no place for W"):
        tl.Layout("NCH").pack(counting((1, 2, 3, 4)))


def test_strides_exist_only_where_they_address_the_data():
    values = counting((2, 3, 4, 5), "int8").transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
    assert tl.NHWC.strides(values.shape) == values.strides
    assert tl.Layout("NHWC8").strides((2, 9, 4, 5)) == (320, 1, 80, 16)
    with pytest.raises(ValueError, match="no strides"):
        tl.NC4HW4.strides((2, 5, 4, 5))


def test_wrong_sizes_and_indices_are_explained():
    with pytest.raises(ValueError, match=r"75 elements .* needs 100, of which 25 are padding"):
        tl.NC4HW4.unpack(np.zeros(75), (1, 3, 5, 5))
    with pytest.raises(IndexError, match="outside"):
        tl.NC4HW4.offset((0, 3, 0, 0), (1, 3, 5, 5))
    with pytest.raises(IndexError, match="outside"):
        tl.NC4HW4.index(100, (1, 3, 5, 5))
