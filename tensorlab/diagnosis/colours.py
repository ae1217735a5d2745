"""Were the three colours mixed? A matrix is fitted, and then named if it is a known one."""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape, arrange
from tensorlab.diagnosis.pair import Change, Kind, Pair, is_inside, residual
from tensorlab.diagnosis.reference import lines, seven_digits
from tensorlab.diagnosis.wording import listed

_YUV = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])
_RGB = np.linalg.inv(_YUV)
_PLANES = np.array(["the brightness Y", "the chroma plane U", "the chroma plane V"])
_KNOWN = {
    name + f", with its channels in the order {[*order]}" * (order != (0, 1, 2)): matrix[[*order]]
    for order in itertools.permutations(range(3))
    for name, matrix in {
        "the chroma planes U and V swapped (NV12 against NV21)": _RGB @ _YUV[[0, 2, 1]],
        "YUV in place of RGB": _YUV,
        "YUV converted to RGB once too often": _RGB,
    }.items()
}
_SLIGHT = 0.04  # of a row of the matrix


def mixes(pair: Pair, axis: int) -> Iterator[tuple[Change, str]]:
    """At most one, with the NumPy that does it to the reference."""
    x, y = pair.sample(axis, 8192).rows()
    if has_alpha := len(x) == 4 and np.allclose(x[3], y[3]):
        x, y = x[:3], y[:3]
    y = np.where(is_inside(y) & np.isfinite(x).all(axis=0), y, np.nan)  # without what was clipped
    if len(x) != 3 or np.isfinite(y).sum(axis=1).min() < 12:
        return
    matrix, offset = _of_lowest_rank(x, y)
    size = np.linalg.norm(matrix, axis=1, keepdims=True)
    strength = np.abs(matrix / size)
    if not size.min() > size.max() / 200:
        return  # A channel is lost, which is told as such.
    sources = strength.argmax(axis=1).tolist() * bool((strength > _SLIGHT).sum() == 3)
    if len({*sources}) == 3:
        return  # The channels are only scaled, or put in another order.
    shown = (matrix / size.max()).round(2) + 0
    words, numbers = f"colour channels mixed in the proportions {shown.tolist()}", 12
    if name := _known_as(matrix, x, y):
        words, numbers, scale = name, 2 + ("order" in name), lines(_KNOWN[name] @ x, y)[0]
        if not np.allclose(scale, 1, atol=0.07):  # It was normalised too.
            matrix, offset = matrix / scale, 0 * offset
    if np.linalg.cond(matrix) < 100:
        back = np.linalg.inv(matrix)
        change = Change(words, _code(back, -back @ offset, axis, has_alpha), numbers)
    elif np.allclose(strength, strength[0], atol=0.03):
        is_tinted = np.ptp(offset[:, 0] / matrix.sum(axis=1)) > np.ptp(x[np.isfinite(x)]) / 8
        tint = " and then tinted (as by constant chroma planes)" * bool(is_tinted)
        change = Change(f"turned grey{tint}, so that all colour is lost", "x", 2, is_lossy=True)
    else:
        if sources:  # One took the place of another. Their lines are left to be fitted, and told.
            matrix, offset, numbers = np.eye(3)[sources], 0 * offset, 36  # as a lost third costs
            words = f"channels in the order {sources}"
        change = Change(f"{words}, so that {_lost(matrix)} is lost", "x", numbers, is_lossy=True)
    if change.numbers < 12 or not pair.change.is_blurred:  # Any matrix would be a guess.
        yield change._replace(kind=Kind.MIX), _code(matrix, offset, axis, has_alpha)


def subsampled(pair: Pair) -> Iterator[Pair]:
    """A camera keeps every pixel's brightness, but one colour for each two by two."""
    shape = Shape(pair.found.shape, pair.axes)
    if shape.extent("C") != 3 or min(map(shape.extent, "HW")) < 16:
        return
    firsts = (arrange(each, pair.axes, "SRNTDCHW")[0, 0, 0, 0, 0] for each in pair[:2])
    rgb, found = (each[:, :512, :512] for each in firsts)
    planes = np.array([np.tensordot(_YUV, each, 1) for each in (rgb, found, found[::-1])])
    detail = np.abs(np.diff(planes)[..., ::2]).mean(axis=(2, 3)) / planes.std(axis=(2, 3))
    chroma, luma = detail[:, 1:].sum(axis=1), planes[:, :1].reshape(3, 1, -1)
    is_as_bright = residual(luma[0], luma[1:]).std(axis=(1, 2)) < 0.05  # as RGB, or as BGR
    if (is_as_bright & (chroma[1:] < 0.7 * chroma[0])).any():
        words = "with its colours at half the resolution (as in YUV 4:2:0)"
        yield pair._replace(
            change=Change(words, "x", 1, Kind.SUBSAMPLING, is_lossy=True, is_blurred=True)
        )


def _of_lowest_rank(x: Array, y: Array) -> tuple[Array, Array]:
    """A matrix and an offset. A row that is mostly clipped is fitted poorly, unless others help."""
    matrix, offset, least = _regression(x, y)
    surest = matrix[np.argsort(np.isnan(y).sum(axis=1))]
    for basis in surest[:1], surest[:2]:
        weights, other_offset, errors = _regression(basis @ x, y)
        if (errors < 1.3 * least).all():
            return weights @ basis, other_offset
    return matrix, offset


def _regression(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """For each row of `y`, where it is finite: its weights of the rows of `x`, offset and error."""
    terms, fits = np.c_[x.T, np.ones(x.shape[1])], []
    for row, at in zip(y, np.isfinite(y), strict=True):
        numbers = np.linalg.lstsq(terms[at], row[at], 1e-6)[0]
        fits.append([*numbers, np.std(terms[at] @ numbers - row[at], ddof=len(numbers))])
    weights, offset, errors = np.hsplit(np.array(fits), [-2, -1])
    return weights, offset, errors


def _known_as(matrix: Array, x: Array, y: Array) -> str:
    tried = np.array([*_KNOWN.values(), matrix, np.eye(3)])
    squares = np.nansum(residual(tried @ x, y) ** 2, axis=(1, 2))
    *errors, fitted, plain = np.sqrt(squares / np.isfinite(y).sum())
    name = [*_KNOWN][np.argmin(errors)]
    scale = np.abs(lines(_KNOWN[name] @ x, y)[0])
    is_even = scale.max() < 4 * scale.min()  # A faint channel would fit any row.
    return name if is_even and min(errors) < min(1.5 * fitted + 0.03, 0.7 * plain) else ""


def _lost(matrix: Array) -> str:
    """The channel of RGB, or else the plane of YUV, that no row takes anything from."""
    channels, planes = (
        (np.abs(each) < _SLIGHT * np.linalg.norm(each, axis=1, keepdims=True)).all(axis=0)
        for each in (matrix, matrix @ _RGB)
    )
    if channels.any():
        return listed("C", channels)
    return str(_PLANES[planes][0]) if planes.any() else "some colour"


def _code(matrix: Array, offset: Array, axis: int, has_alpha: bool) -> str:
    if has_alpha:
        matrix, offset = np.pad(matrix, (0, 1)) + np.diag([0, 0, 0, 1]), np.r_[offset, [[0]]]
    weights, bias = (seven_digits(each).tolist() for each in (matrix.T, offset[:, 0]))
    return f"np.moveaxis(np.moveaxis(x, {axis}, -1) @ np.array({weights}) + {bias}, -1, {axis})"
