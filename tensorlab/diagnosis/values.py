"""What happened to the values, beyond a scale and an offset?

Each kind of fault makes guesses from a sample. A guess is only a way to compute what the dump
would hold, and `Comparison` then holds it to every value.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.reference import Reference

_SUM = ".sum({axis}, keepdims=True)"
_EXP = "np.exp(x - x.max({axis}, keepdims=True))"
# Each activation of x and, where there is one, its inverse.
_ACTIVATIONS = {
    "ReLU": ("np.maximum(x, 0)", ""),
    "ReLU6": ("np.clip(x, 0, 6)", ""),
    "sigmoid": ("1 / (1 + np.exp(-x))", "np.log(x / (1 - x))"),
    "tanh": ("np.tanh(x)", "np.arctanh(x)"),
    "softmax": (
        f"{_EXP} / {_EXP}{_SUM}",
        "np.log(x) - np.log(x).mean({axis}, keepdims=True) + {mean}",
    ),
    "log-softmax": ("x - np.logaddexp.reduce(x, {axis}, keepdims=True)", ""),
    "L2 normalisation": (f"x / np.sqrt((x * x){_SUM})", ""),
    "exp": ("np.exp(x)", "np.log(x)"),
    "square root": ("np.sqrt(x)", "np.square(x)"),
    "abs": ("np.abs(x)", ""),
    "softplus": ("np.logaddexp(x, 0)", "np.log(np.expm1(x))"),
    "SiLU (swish)": ("x / (1 + np.exp(-x))", ""),
    "GELU": ("x / (1 + np.exp(-1.5957691 * (x + 0.044715 * x * x * x)))", ""),
    "Mish": ("x * np.tanh(np.logaddexp(x, 0))", ""),
    "ELU": ("np.where(x > 0, x, np.expm1(x))", "np.where(x > 0, x, np.log1p(x))"),
    "hard swish": ("x * np.clip(x / 6 + 0.5, 0, 1)", ""),
    "hard sigmoid": ("np.clip(x / 6 + 0.5, 0, 1)", ""),
} | {
    f"leaky ReLU of slope {a}": (f"np.maximum(x, {a} * x)", f"np.minimum(x, x / {a})")
    for a in (0.01, 0.1, 0.2)
}
_YUV = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])
_MIXES = {
    "the chroma planes U and V swapped (NV12 against NV21)": np.linalg.inv(_YUV) @ _YUV[[0, 2, 1]],
    "YUV in place of RGB": _YUV,
    "YUV converted to RGB once too often": np.linalg.inv(_YUV),
}


class Change(NamedTuple):
    """A fault in words, the NumPy in `x` that undoes it, and how many numbers were fitted."""

    words: str = ""
    undo: str = "x"
    numbers: float = 0
    is_blurred: bool = False  # whether it is tested on blurred pictures

    @property
    def is_missing(self) -> bool:
        return self.words.startswith("a missing")

    def then(self, other: "Change") -> "Change":
        undo = self.undo and other.undo and re.sub(r"\bx\b", other.undo, self.undo)
        words = ", ".join(filter(None, [self.words, other.words]))
        return Change(words, undo, self.numbers + other.numbers, self.is_blurred)


UNCHANGED = Change()


class Guess(NamedTuple):
    """`forward` gives the dump from the reference and the dump. Without it, `undo` is tested."""

    change: Change
    forward: Callable[[Array, Array], Array] | None = None
    axis: int | None = None  # along which it needs all the values

    def pair(self, expected: Array, found: Array) -> tuple[Array, Array]:
        """Two arrays that are alike if the guess is right."""
        if self.forward:
            return self.forward(expected.astype(float), found), found
        return expected, run(self.change.undo, found)


def run(code: str, x: Array, *_: Array) -> Array:
    return np.asarray(eval(code, {"np": np, "x": x.astype(float)}))


def changes(reference: Reference, values: Array) -> Iterator[tuple[Change, Array, Array]]:
    """The likeliest few, each with the two arrays that must then agree."""
    sample = cache(lambda axis: (_sample(reference.values, axis), _sample(values, axis)))
    if not are_related(*sample(None)):
        return
    guesses = [each for kind in _KINDS for each in kind(reference, values, *sample(None))]
    errors = [_screen(guess, *sample(guess.axis)) for guess in guesses]
    limit = min(1.5 * _error(*sample(None), strict=False), 0.3)
    for number in np.argsort(np.round(errors, 7), kind="stable")[:3]:
        if errors[number] < limit:
            yield guesses[number].change, *guesses[number].pair(reference.values, values)


def _sample(values: Array, whole: int | None) -> Array:
    """A few thousand values from all over, with the same axes. One axis may be kept whole."""
    room, picks = 2048 / (1 if whole is None else values.shape[whole]), {}
    others = sorted(set(range(values.ndim)) - {whole}, key=lambda axis: values.shape[axis])
    for done, axis in enumerate(others):
        count = min(values.shape[axis], int(np.ceil(room ** (1 / (len(others) - done)))))
        picks[axis] = np.random.default_rng(0).choice(values.shape[axis], count, replace=False)
        room /= count
    where = [picks.get(axis, np.arange(extent)) for axis, extent in enumerate(values.shape)]
    return np.asarray(values[np.ix_(*where)], dtype=float)


def are_related(expected: Array, found: Array) -> bool:
    """Whether values that are close in the reference are closer in the dump than by chance."""
    expected, found = _sample(expected, None), _sample(found, None)
    finite = np.isfinite(expected + found)
    ranks = np.unique(found[finite], return_inverse=True)[1][np.argsort(expected[finite])]
    return ranks.size >= 8 and bool(
        np.square(np.diff(ranks)).mean() < max(1.5 - 3 / ranks.size**0.5, 0.6) * ranks.var()
    )


def _screen(guess: Guess, expected: Array, found: Array) -> float:
    """Its error on a sample. A guess that changes less than the noise does would fit anything."""
    pair = guess.pair(expected, found)
    if (error := _error(*pair)) > 0.3:
        return np.inf
    effect = np.nan_to_num(pair[0] - expected + pair[1] - found)
    is_felt = (
        np.sqrt(np.square(effect).mean())
        > (error + 1e-6) * np.nan_to_num(pair[0], posinf=0, neginf=0).std()
    )
    return error + guess.change.numbers * (0.1 * error + 1e-7) if is_felt else np.inf


def _error(expected: Array, found: Array, *, strict: bool = True) -> float:
    """What the best line leaves. A bend in that is no noise: the curve is close, but wrong."""
    finite = np.isfinite(expected + found)
    x, y = ((each[finite] - each[finite].sum() / finite.sum()) for each in (expected, found))
    if finite.mean() < 0.02 or not 0 < x @ x < np.inf or not 0 < y @ y < np.inf:
        return np.inf
    left = y - x * (x @ y) / (x @ x)
    error = float(np.sqrt(left @ left / (y @ y)))
    if error > 0.3:
        return error
    runs = left[np.argsort(x)][: x.size // 8 * 8].reshape(8, -1)
    is_bent = error > 1e-3 and runs.size >= 64 and runs.mean(axis=1).var() > 0.4 * left.var()
    is_coarse = len(np.unique(y)) < 32  # Steps this large are bends themselves.
    return np.inf if strict and is_bent and not is_coarse else error


def _is_inside(values: Array) -> Array:
    """Whether each is clear of the ends of their range, where it may have been clipped."""
    finite = values[np.isfinite(values)]
    margin = 0.03 * finite.std()
    return np.asarray((values > finite.min() + margin) & (values < finite.max() - margin))


def _line(expected: Array, found: Array) -> tuple[float, float]:
    """The scale and offset between them, going by the values that neither has clipped."""
    inside = np.isfinite(expected + found)
    for values in [expected, found] * bool(inside.any()):
        inside &= _is_inside(values)
    x, y = expected[inside], found[inside]
    if x.size < 8 or not np.ptp(x) or not np.ptp(y):
        return 1.0, 0.0
    scale = np.cov(x, y)[0, 1] / x.var(ddof=1)
    return float(f"{scale:.7g}"), float(f"{y.mean() - scale * x.mean():.7g}")


def _activations(reference: Reference, _: Array, expected: Array, found: Array) -> Iterator[Guess]:
    shape, mean = reference.shape, f"{np.nanmean(reference.means):.7g}".replace("nan", "0")
    is_probability = ((expected >= 0) & (expected <= 1)).all()
    for name, codes in _ACTIVATIONS.items():
        along = [axis for axis in range(len(shape)) if shape[axis] > 1]
        for axis in along[::-1] if "{axis}" in codes[0] else [None]:
            code, inverse = (each.format(axis=axis, mean=mean) for each in codes)
            what = name if axis is None else f"{name} along {shape.axes[axis]}"
            again = ", so applied twice" * bool(is_probability and name in ("sigmoid", "softmax"))
            lost = "" if inverse else ", so that some detail is lost"
            yield Guess(
                Change(f"an extra {what}{again}{lost}", inverse, 0.5), partial(run, code), axis
            )
            yield Guess(Change(f"a missing {what}", code, 0.5), None, axis)
            if axis is None and (inverse or name.startswith("ReLU")):  # as in a quantised dump
                scale, offset = _line(run(inverse or "x", expected), found)
                words = (
                    f"a missing {what}, and then scaled by {scale:.4g} and offset by {offset:.4g}"
                )
                yield Guess(Change(words, f"(lambda x: {code})((x - {offset}) / {scale})", 2.5))


def _clipping(
    reference: Reference, values: Array, expected: Array, found: Array
) -> Iterator[Guess]:
    scale, offset = _line(expected, found)
    unscaled, limits, cut = (found - offset) / scale, [], []
    for side, sign in ("below", -1), ("above", 1):
        end = np.nanmax(sign * unscaled) + 1e-4 * np.nanstd(unscaled)
        past = unscaled[(sign * expected > end) & np.isfinite(unscaled)]
        limits.append(float(np.median(past)) if past.size > 2 else sign * np.inf)
        cut += [f"{side} {round(limits[-1], 5) + 0:.4g}"] * (past.size > 2)
    if cut:
        words = f"clipped, so that all detail {' and '.join(cut)} is lost"
        yield Guess(Change(words, "", 1), lambda x, _: x.clip(limits[0], limits[1]))
    ends = [float(end(reference.values)) for end in (np.nanmin, np.nanmax)]
    low, high = (end if np.isfinite(end) and (expected == end).sum() > 2 else None for end in ends)
    if said := " and ".join(f"{end:.4g}" for end in (low, high) if end is not None):
        yield Guess(Change(f"a missing clip at {said}", f"np.clip(x, {low}, {high})", 1))


def _coarse_steps(reference: Reference, _: Array, expected: Array, found: Array) -> Iterator[Guess]:
    """Finer steps than these count as rounding, and are no fault."""
    step = np.diff(np.unique(found[np.isfinite(found)])).min(initial=np.inf)
    if np.inf > step > 0.7 * np.nanstd(expected):
        words = f"quantised to steps of {step:.3g}, so coarse that most detail is lost"
        for rounding in np.round, np.trunc:
            yield Guess(Change(words, "", 1), lambda x, _, to=rounding: to(x / step) * step)  # type: ignore[misc]


def _wrapping(reference: Reference, _: Array, expected: Array, found: Array) -> Iterator[Guess]:
    order = np.argsort(expected, axis=None)
    for bits in [bits for bits in (8, 16) if 2**bits / 4 < np.ptp(found) <= 2**bits]:
        period = 2**bits
        unwrapped = _line(expected.flat[order], np.unwrap(found.flat[order], period=period))
        for scale, offset in {(1.0, 0.0), unwrapped}:
            low = float(f"{np.nanmin(reference.values) - 0.6 / abs(scale):.7g}")
            undo = f"(x - {low}) % {period / abs(scale):.7g} + {low}"
            forward = partial(
                _wrap, period / scale, scale, (offset + period / 2) % period - period / 2
            )
            yield Guess(Change(f"wrapped around, by an overflow of {bits} bits", undo, 1), forward)


def _wrap(period: float, scale: float, offset: float, expected: Array, found: Array) -> Array:
    laps: Array = np.round((expected - (found - offset) / scale) / period)
    return np.asarray(expected - period * laps)


def _mixing(reference: Reference, values: Array, *_: Array) -> Iterator[Guess]:
    if reference.shape.extent("C") != 3 or values.size < 100:
        return
    axis = reference.shape.axes.index("C")
    x, y = (
        np.moveaxis(_sample(a, axis), axis, -1).reshape(-1, 3) for a in (reference.values, values)
    )
    inside = (_is_inside(y) & np.isfinite(x)).all(axis=1)
    if inside.sum() < 24:
        return
    fitted = np.linalg.lstsq(np.c_[x, np.ones(len(x))][inside], y[inside], rcond=1e-6)[0]
    matrix, offset = fitted[:3].T, fitted[3]
    strength = np.abs(matrix) / np.abs(matrix).max(axis=1, keepdims=True)
    if not np.isfinite(strength).all() or (
        (strength > 0.04).sum() == 3 == len({*strength.argmax(axis=1)})
    ):
        return  # The channels are only scaled, or put in another order.
    mix = f"np.moveaxis(np.moveaxis(x, {axis}, -1) @ np.array({{}}) + {{}}, -1, {axis})"
    words = f"colour channels mixed by the matrix {(matrix.round(2) + 0).tolist()}"
    for name, known in _MIXES.items():
        if np.allclose(matrix * np.linalg.norm(known) / np.linalg.norm(matrix), known, atol=0.05):
            words = name
    undo = ""
    if np.linalg.cond(matrix) < 100:
        back = np.linalg.inv(matrix)
        undo = mix.format(
            *([np.float32(a).astype(str).astype(float).tolist() for a in (back.T, -back @ offset)])
        )
    elif np.allclose(strength, strength[0], atol=0.02):
        words = "turned grey, so that all colour is lost"
    code = mix.format(matrix.T.tolist(), offset.tolist())
    low, high = np.nanmin(values), np.nanmax(values)
    numbers = 2 if words in _MIXES else 7
    yield Guess(Change(words, undo, numbers), lambda x, _: run(code, x).clip(low, high), axis)


_KINDS: list[Callable[[Reference, Array, Array, Array], Iterator[Guess]]]
_KINDS = [_activations, _clipping, _coarse_steps, _wrapping, _mixing]
