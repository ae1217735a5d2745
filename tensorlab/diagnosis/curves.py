"""The curves that values may have gone through: activations, a gamma, a mix of colours."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.colours import mixes
from tensorlab.diagnosis.fitting import brief
from tensorlab.diagnosis.pair import (
    UNCHANGED,
    Change,
    Kind,
    Pair,
    compose,
    evaluate,
    is_inside,
    residual,
)
from tensorlab.diagnosis.reference import (
    by_channel,
    constant,
    lines,
    long_axes,
    seven_digits,
    unit_axes,
)

SUM = ".sum({axis}, keepdims=True)"
_EXP = "np.exp(x - x.max({axis}, keepdims=True))"
_LEAKY, _UNLEAKY = "np.maximum(x, {} * x)", "np.minimum(x, x / {})"
# Each activation of x and, where there is one, its inverse.
ACTIVATIONS = {
    "ReLU": ("np.maximum(x, 0)", ""),
    "ReLU6": ("np.clip(x, 0, 6)", ""),
    "sigmoid": ("1 / (1 + np.exp(-x))", "np.log(x / (1 - x))"),
    "tanh": ("np.tanh(x)", "np.arctanh(x)"),
    "softmax": (
        f"{_EXP} / {_EXP}{SUM}",
        "np.log(x) - np.log(x).mean({axis}, keepdims=True) + {mean}",
    ),
    "exp": ("np.exp(x)", "np.log(x)"),
    "square root": ("np.sqrt(x)", "np.square(x)"),
    "reciprocal": ("1 / x", "1 / x"),
    "abs": ("np.abs(x)", ""),
    "softplus": ("np.logaddexp(x, 0)", "np.log(np.expm1(x))"),
    "SiLU (swish)": ("x / (1 + np.exp(-x))", ""),
    "GELU": ("x / (1 + np.exp(-1.5957691 * (x + 0.044715 * x * x * x)))", ""),
    "Mish": ("x * np.tanh(np.logaddexp(x, 0))", ""),
    "ELU": ("np.where(x > 0, x, np.expm1(x))", "np.where(x > 0, x, np.log1p(x))"),
    "hard swish": ("x * np.clip(x / 6 + 0.5, 0, 1)", ""),
    "hard sigmoid": ("np.clip(x / 6 + 0.5, 0, 1)", ""),
} | {f"leaky ReLU of slope {a}": (_LEAKY.format(a), _UNLEAKY.format(a)) for a in (0.01, 0.1, 0.2)}
# Unless the inputs lie on both sides of these, a simpler curve with a line is the same thing.
_BENDS = {"ReLU6": [6], "hard sigmoid": [-3, 3], "ELU": [0], "leaky ReLU of slope 0.1": [0]}
# These are also tried as an extra with a scale before them, such as a temperature.
_TEMPERED = ("sigmoid", "tanh", "softmax", "exp", "leaky ReLU of slope 0.1")
_COMMON = ("ReLU", "ReLU6", "sigmoid", "tanh", "softmax", "exp")  # These win a close call.
_TO_LINEAR = "np.where(x > 0.04045, ((x + 0.055) / 1.055) ** 2.4, x / 12.92)"
_TO_SRGB = "np.where(x > 0.0031308, 1.055 * x ** (1 / 2.4) - 0.055, 12.92 * x)"
_MOST_LINES = 256
_POSITIVE = np.geomspace(1e-6, 1e6, 4096)

Sampler = Callable[[int | None], Pair]


class Curve(NamedTuple):
    """`code` of the reference is `seen` of the dump, which a change that is undone supplies."""

    change: Change = UNCHANGED
    code: str = "x"
    axis: int | None = None  # along which it needs all the values
    seen: str = ""

    def apply(self, pair: Pair) -> Pair:
        if self.change.is_undone:
            pair = pair._replace(found=evaluate(self.seen or self.change.undo, pair.found))
        return pair.after(self.change, evaluate(self.code, pair.expected))


def curves(pair: Pair, sample: Sampler) -> Iterator[Curve]:
    low, high = (float(end.reduce(pair.expected, axis=None)) for end in (np.fmin, np.fmax))
    yield from _gammas(pair, sample(None), low, high)
    if "C" in pair.axes and pair.found.shape[pair.axes.index("C")] in (3, 4):
        colours = pair.axes.index("C")
        yield from (Curve(*mix, colours) for mix in mixes(pair, colours))
    if pair.change.is_blurred:
        return  # It would take finer detail to tell the others apart.
    least, most = (float(end.reduce(pair.found, axis=None)) for end in (np.fmin, np.fmax))
    if max(low - least, most - high) > (high - low) / 100:  # by more than noise
        yield from _missing_clip(sample(None).expected, low, high)
    if "C" in pair.axes and max(low, least) < 0 < min(high, most):
        yield from _missing_prelu(sample(pair.axes.index("C")))
    mean = np.nan_to_num(pair.expected, posinf=0, neginf=0).mean(dtype=float)
    sums = unit_axes(pair.expected) if (is_unit := 0 <= low <= high <= 1) else []
    for name, codes in (ACTIVATIONS | _leak(sample(None))).items():
        for axis in long_axes(pair.found)[::-1] if "{axis}" in codes[0] else [None]:
            inverse, extra, missing = extra_and_missing(
                pair, name, codes, axis, mean, is_unit=is_unit
            )
            bends = np.array(_BENDS.get(name, []), float)
            is_unscaled = bends.size > 1 and -0.1 < least < most < 1.1  # Then one bend will do.
            is_clip = name == "ReLU6" and not abs(_top(sample(None)) - 6) < 0.02  # at another limit
            if is_unscaled or (_spans(np.r_[low, high], bends) and not is_clip):
                yield extra
            yield missing
            if name in _TEMPERED:
                yield from _after_a_line(extra, inverse, sample(axis), mean, bends)
            is_bent = not bends.size or high >= evaluate(extra.code, bends).max()
            # The least probabilities are an exp, a sigmoid or a softplus of something too.
            if ((axis in sums and inverse) or (axis is None and not sums)) and is_bent:
                yield from _before_a_line(missing, inverse, sample, mean, name in _TEMPERED)


def _top(sample: Pair) -> float:
    """The dump's largest value, in the reference's units."""
    x, y = sample.expected.ravel(), sample.found.ravel()
    scale, offset, _ = lines(x, np.where(is_inside(y), y, np.nan))
    return float(np.fmax.reduce((y - offset) / scale))


def _missing_clip(expected: Array, low: float, high: float) -> Iterator[Curve]:
    """At the ends where the reference piles up."""
    ends = [end if (expected == end).sum() > 2 else None for end in (low, high)]
    if said := [f"{end:.4g}" for end in ends if end is not None]:
        words, undo = f"a missing clip at {' and '.join(said)}", "np.clip(x, {}, {})".format(*ends)
        yield Curve(Change(words, undo, 1, is_undone=True))


def _spans(inputs: Array, bends: Array) -> bool:
    low, high = (end.reduce(inputs, axis=None) for end in (np.fmin, np.fmax))
    least = np.where(bends, abs(bends) / 20, (high - low) / 100)
    return bool((np.minimum(bends - low, high - bends) > least).all())


def _after_a_line(
    extra: Curve, inverse: str, sample: Pair, mean: float, bends: Array
) -> Iterator[Curve]:
    """The inverse brings a line before the activation to light."""
    before = evaluate(centred := _centred(extra.axis, mean), sample.expected)
    line = _line(before, after := _input(extra.code, inverse, sample.found))
    if not line or not _spans(evaluate(line[1], before), bends):
        return
    zero, one = evaluate(line[1], np.arange(2))
    if 0.22 < one - zero < 0.251:  # That is the slope of a sigmoid near zero.
        bent = evaluate(compose(centred, ACTIVATIONS["sigmoid"][0]), sample.expected)
        errors = residual(np.reshape([bent, before], (2, 1, -1)), after.reshape(1, -1))
        if np.nanstd(errors[0]) < 1.1 * np.nanstd(errors[1]):
            return
    # Before an exp, an offset is a scale after it.
    if not (inverse.startswith("np.log(x)") and abs(one - zero - 1) < 0.03):
        words, undo = f"{line[0]}, and then {extra.change.words}", compose(line[2], inverse)
        change = Change(words, undo, 2.5, Kind.ACTIVATION)
        yield Curve(change, compose(extra.code, line[1]), extra.axis)


def _before_a_line(
    missing: Curve, inverse: str, sampler: Sampler, mean: float, is_common: bool
) -> Iterator[Curve]:
    """As with quantised logits. These are judged as logits, unless the activation saturated."""
    code, seen, sample = missing.change.undo, _centred(missing.axis, mean), sampler(missing.axis)
    options = {missing.axis: (sample, "")}
    if missing.axis is None and sample.axes.count("C"):  # Each channel may have a line of its own.
        channels = sample.axes.index("C")
        if 1 < len(sampler(channels).rows()[0]) <= _MOST_LINES:
            options[channels] = sampler(channels), sample.axes
    for axis, ((x, y, *_), axes) in options.items():
        is_steep = inverse and np.isfinite(evaluate(inverse, x * 1.001)).all()
        before = evaluate(inverse, x) if is_steep else _input(code, inverse, x)
        if line := _line(before, evaluate(seen, y), axes):
            words, undo = f"{missing.change.words}, and then {line[0]}", compose(code, line[2])
            row = y.reshape(1, -1)
            if not (inverse or (abs(residual(row, evaluate(undo, y).reshape(1, -1))) > 0.03).any()):
                continue  # No value lies where it is flat, so the line alone will do.
            numbers = 3 - is_common / 2 + 2 * (len(by_channel(x, axes)) - 1)
            change = missing.change._replace(words=words, undo=undo, numbers=numbers)
            curve = Curve(change, axis=axis)
            yield curve._replace(code=compose(line[1], inverse), seen=seen) if is_steep else curve


def _centred(axis: int | None, mean: float) -> str:
    """A softmax along an axis forgets the mean there."""
    return "x" if axis is None else f"x - x.mean({axis}, keepdims=True) + {mean:.7g}"


def extra_and_missing(
    pair: Pair, name: str, codes: tuple[str, str], axis: int | None, mean: float, *, is_unit: bool
) -> tuple[str, Curve, Curve]:
    """An activation's inverse, and its two faults. A reference between 0 and 1 `is_unit`."""
    code, inverse = (each.format(axis=axis, mean=f"{mean:.7g}") for each in codes)
    what = name if axis is None else f"{name} along {pair.axes[axis]}"
    words = f"an extra {what}" + ", so applied twice" * (is_unit and name in ("sigmoid", "softmax"))
    words += ", so that some detail is lost" * (not inverse)
    is_rare = name not in _COMMON
    extra = Change(words, inverse or "x", 0.5, Kind.ACTIVATION, not inverse, is_rare=is_rare)
    missing = Change(f"a missing {what}", code, 0.5, is_undone=True, is_rare=is_rare)
    return inverse, Curve(extra, code, axis), Curve(missing, axis=axis)


def _leak(sample: Pair) -> dict[str, tuple[str, str]]:
    """A leaky ReLU of any other slope, from how the line bends at zero."""
    x, y = sample.rows()
    below, above = (lines(np.where(side, x, np.nan), y)[0] for side in (x < 0, x > 0))
    ratio = np.median(below / above)
    a = round(float(min(ratio, 1 / ratio)), 2)
    is_leaky = 0.03 < a < 0.7
    return {f"leaky ReLU of slope {a}": (_LEAKY.format(a), _UNLEAKY.format(a))} if is_leaky else {}


def _missing_prelu(sample: Pair) -> Iterator[Curve]:
    """A leak with a slope for each channel."""
    x, y = sample.rows()
    slopes = np.nan_to_num(np.sum(x * y, 1, where=y < 0) / np.sum(y * y, 1, where=y < 0), nan=1)
    is_kept = np.allclose(x[y > 0], y[y > 0], 0.02, x.std() / 20)
    if is_kept and 1 < len(x) <= _MOST_LINES and np.ptp(slopes) > 0.05:
        undo = f"np.where(x > 0, x, x * {constant(seven_digits(slopes), sample.axes)})"
        words = "a missing PReLU (or one with other slopes)"
        yield Curve(Change(words, undo, len(x), is_undone=True), axis=sample.axes.index("C"))


def _input(code: str, inverse: str, values: Array) -> Array:
    """An activation's, but for where it may have been saturated. With no inverse, above zero."""
    if inverse:
        inputs = evaluate(inverse, values)
    else:
        inputs = np.interp(values, evaluate(code, _POSITIVE), _POSITIVE, left=np.nan)
    return np.where(is_inside(values.ravel()), inputs.ravel(), np.nan).reshape(values.shape)


def _line(before: Array, after: Array, axes: str = "") -> tuple[str, str, str] | None:
    """In words, as NumPy, and as the NumPy that undoes it. With `axes`, one for each channel."""
    x, y = by_channel(before, axes), by_channel(after, axes)
    fits = np.hstack(lines(x, np.where(is_inside(y), y, np.nan)))  # The ends may be clipped.
    fits[fits[:, 0] == 0] = np.median(fits[fits[:, 0] != 0], axis=0) if fits[:, 0].any() else 0
    scale, offset, variance = fits.T
    is_shifted = bool((abs(offset) > variance**0.5 / 100).any())
    is_felt = is_shifted or (abs(scale - 1) > 0.01).any()
    if axes:  # Lines that are all alike are one line.
        is_felt = (
            np.ptp(scale) > 0.05 * abs(scale).max() or np.ptp(offset) > variance.max() ** 0.5 / 20
        )
    if not (is_felt and scale.all() and np.isfinite(scale + offset).all()):
        return None
    words = f"scaled by {brief(scale, 'by channel')}"
    words += f" and offset by {brief(offset, 'by channel')}" * is_shifted
    a, b = (constant(seven_digits(each), axes) for each in (scale, offset))
    return words, f"x * {a} + {b}", f"(x - {b}) / {a}"


def _gammas(pair: Pair, sample: Pair, low: float, high: float) -> Iterator[Curve]:
    """These bend the range from black to white. A normalised picture is taken to have both."""
    black, white = np.array([0.0]), np.array([255.0 if high > 1.01 else 1.0])
    if low < 0 and "H" in pair.axes and len(rows := pair.rows()[0]) in (1, 3):
        black, white = np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)
    if not (low >= black.min() and np.isfinite(white - black).all()):
        return
    start, span = constant(black, pair.axes), constant(white - black, pair.axes)
    unit = "x" + f" - {start}" * bool(black.any())
    unit = f"np.maximum({unit}, 0)" + f" / {span}" * (span != "1.0")
    x, y = sample._replace(expected=evaluate(unit, sample.expected)).rows()
    power, y = 1.0, np.where(is_inside(y), y, np.nan)
    for reach in 4 ** (0.25 ** np.arange(11)):
        powers = power * reach ** np.linspace(-1, 1, 9)
        power = powers[np.nansum(residual(x ** powers[:, None, None], y) ** 2, (1, 2)).argmin()]
    # The free line leaves the power a little uncertain. Where none is needed, logarithms tell it.
    logs = np.log(evaluate(unit, sample.found)) / np.log(evaluate(unit, sample.expected))
    powers = np.array([np.median(np.append(logs[np.isfinite(logs)], 1)), power])
    plain, fitted = np.nansum(residual(x ** powers[:, None, None], y) ** 2, (1, 2))
    power = float(f"{powers[0] if 0 < plain < 1.5 * fitted else power:.6g}")
    is_bent = abs(power - 1) > 0.03  # A power nearer to 1 would merely fit the rounding.
    for words, code, undo in [
        ("sRGB made linear (a gamma of about 2.2)", _TO_LINEAR, _TO_SRGB),
        ("linear made sRGB (a gamma of about 0.45)", _TO_SRGB, _TO_LINEAR),
        *[(f"a gamma of {power:.3g}", f"x ** {power}", f"x ** (1 / {power})")] * is_bent,
    ]:
        back = f" * {span}" * (span != "1.0") + f" + {start}" * (start != "0.0")
        code, undo = (compose(each, unit) + back for each in (code, undo))
        yield Curve(Change(words, undo, 1, Kind.GAMMA, is_rare=abs(power - 1) < 0.15), code)
