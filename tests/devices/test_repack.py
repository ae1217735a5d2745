"""The tuned conversions, against NumPy's transpose and against the plain kernel."""

import itertools

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.core.devices.buffer import Operand
from tensorlab.core.devices.opencl import copies
from tensorlab.core.layouts import copying
from tensorlab.core.layouts.spec import make_spec
from tensorlab.tuned import repack as tuned

LAYOUTS = ["NCHW", "NHWC", "NC4HW4"]
# Around the edges of a tile (4 and 8) and of a work-item's span (128).
SHAPES = [(2, 3, 5, 7), (1, 9, 3, 3), (2, 19, 11, 12), (1, 8, 2, 4), (3, 1, 1, 5), (2, 6, 1, 1)]
RUBBISH = 0xAB


def stored(values, layout, padding=0):
    if layout != "NC4HW4":
        return values.transpose(["NCHW".index(axis) for axis in layout]).ravel()
    n, c, h, w = values.shape
    padded = np.pad(values, [(0, 0), (0, -c % 4), (0, 0), (0, 0)], constant_values=padding)
    return padded.reshape(n, (c + 3) // 4, 4, h, w).transpose(0, 1, 3, 4, 2).ravel()


def converted(device, values, old, new, convert=None):
    """What `convert` stores, given rubbish in the source's padding and all over the target."""
    source, target = (device.scratch(make_spec(values.shape, values.dtype, x)) for x in (old, new))
    device.write(source.buffer, stored(values, old, RUBBISH))
    device.fill(target.buffer, RUBBISH)
    (convert or type(device).copy)(device, source, target)
    result = np.empty(target.spec.addressing.size, values.dtype)
    device.read(target.buffer, result).wait()
    return result


def random_bits(shape, dtype="uint32"):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype)


@pytest.mark.parametrize(("old", "new"), list(itertools.product(LAYOUTS, LAYOUTS)))
@pytest.mark.parametrize("is_cpu", [True, False], ids=["cpu launch", "gpu launch"])
def test_tuned_and_plain_opencl_kernels_match_numpy(opencl, monkeypatch, is_cpu, old, new):
    monkeypatch.setattr(opencl, "is_cpu", is_cpu)
    for shape in SHAPES:
        values = random_bits(shape)
        for convert in [tuned.convert] + [copies.convert] * is_cpu:  # it has one launch shape
            found = converted(opencl, values, old, new, convert)
            np.testing.assert_array_equal(found, stored(values, new))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint64"])
def test_every_size_of_element(device, dtype):
    values = random_bits((2, 11, 3, 7), dtype)
    for old, new in itertools.permutations(LAYOUTS, 2):
        np.testing.assert_array_equal(converted(device, values, old, new), stored(values, new))


@pytest.mark.parametrize("shape", [(0, 5, 3, 3), (2, 0, 3, 3), (2, 5, 0, 3), (1, 5, 91, 91)])
def test_empty_tensors_and_planes_longer_than_a_span(device, shape):
    values = random_bits(shape)
    for old, new in itertools.permutations(LAYOUTS, 2):
        np.testing.assert_array_equal(converted(device, values, old, new), stored(values, new))


@pytest.mark.parametrize("shape", [(3, 10, 5, 7), (2, 3, 40, 41), (40, 9, 2, 3)])
def test_the_cpu_packs_in_pieces(monkeypatch, shape):
    monkeypatch.setattr(copying, "PIECE_NBYTES", 512)
    values = random_bits(shape)
    values[0, 0, 0, :2] = 0x7F800001, 0x80000000  # a signalling NaN and -0 keep their bits
    found = tl.NC4HW4.pack(values.view(np.float32))
    np.testing.assert_array_equal(found.view(np.uint32), stored(values, "NC4HW4"))


@pytest.mark.parametrize(
    ("shape", "axes", "old", "new", "kernel"),
    [
        ((2, 5, 3, 7), "NCHW", "NCHW", "NHWC", "nchw_to_nhwc"),
        ((9, 7, 3), "HWC", None, "NC4HW4", "nhwc_to_nc4hw4"),
        ((2, 5, 2, 3, 7), "NCDHW", "NC4HW4", None, "nc4hw4_to_nchw"),
        ((1, 5, 3, 7), "NCHW", "NCHW", "C4NHW4", "nchw_to_nc4hw4"),
        ((2, 5, 3, 7), "NCHW", "NCHW", "C4NHW4", None),
        ((2, 5, 3, 7), "NCHW", "NCHW", "NC8HW8", None),
    ],
)
def test_kernels_are_chosen_by_where_the_elements_lie(opencl, shape, axes, old, new, kernel):
    specs = [make_spec(shape, "uint32", layout, axes) for layout in (old, new)]
    repack = tuned.find_repack(*(spec.addressing for spec in specs))
    assert (repack and repack.kernel) == kernel
    values = random_bits(shape)
    source, target = (Operand(opencl.new_buffer(spec.nbytes), spec) for spec in specs)
    opencl.write(source.buffer, specs[0].layout.pack(values, axes))
    tuned.convert(opencl, source, target)
    found = np.empty(specs[1].addressing.size, np.uint32)
    opencl.read(target.buffer, found).wait()
    for index in np.ndindex(shape):
        assert found[specs[1].addressing.offset(index)] == values[index]


def test_a_new_shape_compiles_nothing(opencl):
    converted(opencl, random_bits((1, 5, 3, 3)), "NCHW", "NHWC")
    compiled = opencl.kernel.cache_info().misses
    converted(opencl, random_bits((2, 13, 17, 9)), "NCHW", "NHWC")
    assert opencl.kernel.cache_info().misses == compiled
