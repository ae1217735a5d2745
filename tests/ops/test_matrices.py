import itertools

import numpy as np
import pytest

from tensorlab import ops


@pytest.mark.parametrize(
    "shapes",
    [
        ((5, 3), (3, 19)),
        ((11,), (11,)),
        ((2, 3, 9), (9,)),
        ((3,), (2, 3, 16)),
        ((2, 1, 2, 3), (3, 3, 2)),
        ((2, 3, 1, 2), (2, 3, 2, 5)),
        ((2, 0), (0, 17)),
        ((0, 2, 3), (3, 2)),
    ],
    ids=str,
)
def test_matmul(bench, layouts, shapes):
    a, b = (bench.values(*shape) for shape in shapes)
    bench.compare(ops.matmul, [a, b], a @ b, layouts, 1e-5)


@pytest.mark.parametrize("flips", list(itertools.product([False, True], repeat=2)), ids=str)
def test_gemm_with_transposes(bench, layouts, flips):
    a, b, c = bench.values(5, 11), bench.values(11, 17), bench.values(17)
    given = [a.T if flips[0] else a, b.T if flips[1] else b, c]
    options = {"transpose_a": flips[0], "transpose_b": flips[1], "alpha": 0.5, "beta": -2}
    bench.compare(ops.gemm, given, 0.5 * a @ b - 2 * c, layouts, 1e-5, **options)


@pytest.mark.parametrize("shape", [(), (1,), (3, 1), (1, 5), (3, 5)], ids=str)
def test_gemm_broadcasts_c(bench, shape):
    a, b, c = bench.values(3, 2), bench.values(2, 5), bench.values(*shape)
    bench.compare(ops.gemm, [a, b, c], a @ b + c, tolerance=1e-5)


def test_gemm_without_c(bench):
    a, nan = bench.values(3, 3), np.full(3, np.nan, np.float32)
    bench.compare(ops.gemm, [a, a], 3 * a @ a, tolerance=1e-5, alpha=3)
    bench.compare(ops.gemm, [a, a, nan], a @ a, tolerance=1e-5, beta=0)


def test_out_may_be_every_operand_at_once(bench):
    a = bench.values(5, 5)
    x = bench.tensor(a)
    bench.check(ops.gemm(x, x, x, out=x), a @ a + a, 1e-5)


def softmax(x, axis):
    with np.errstate(invalid="ignore"):
        powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
        return (powers / powers.sum(axis, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("axis", [0, 1, -1, (1, 2, 3), (2, 1)], ids=str)
def test_softmax(bench, layouts, axis):
    x = 1000 + bench.values(2, 5, 3, 2)
    bench.compare(ops.softmax, [x], softmax(x, axis), layouts, 1e-6, axis=axis)


def test_softmax_of_nan_infinity_and_nothing(bench):
    x = np.array([[1, np.nan], [np.inf, 0], [-np.inf, 0], [-np.inf, -np.inf]], np.float32)
    bench.compare(ops.softmax, [x], softmax(x, 1), tolerance=1e-6, axis="C")
    bench.compare(ops.softmax, [x[:, :0]], x[:, :0])


def test_a_long_softmax_keeps_its_small_terms(bench):
    x = np.array([0] + [-17] * 2000, np.float32)  # each is too small to change a float32 sum of 1
    bench.compare(ops.softmax, [x], softmax(x, 0), tolerance=1e-6)
