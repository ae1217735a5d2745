"""Whether values, once in the right order, are the reference's: found = scale × expected + offset.

Enough free numbers fit anything, so a scale or an offset is believed only if it does much better
than none, and if the reference has far more detail than the fit has numbers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.pair import evaluate
from tensorlab.diagnosis.proof import Lined, rules_out_chance
from tensorlab.diagnosis.reference import (
    Moments,
    Reference,
    constant,
    row_dot,
    scattered,
    seven_digits,
    thinned,
)

NEGLIGIBLE = 1e-5  # Errors below this are float32's own, and do not rank explanations.
MUCH_BETTER = 3  # How many times smaller the error must get to justify more fitted numbers.
MAX_MISFIT = 0.25  # Of the error that a blank dump, all at the mean, would have.
_LARGEST_NOISE = 6  # One value may be off by this many tolerances, as a bell curve's tail is.
_LONGEST_TAIL = 500  # Or by this many times the mean error of the others,
_FARTHEST = 50  # up to this many tolerances.
# As a fraction of the value, coarsest first.
_HALF_STEPS = {"float8_e5m2": 2**-3, "float8_e4m3": 2**-4, "bfloat16": 2**-8, "float16": 2**-11}


class Form(NamedTuple):
    """Which numbers a fit may choose."""

    scaled: bool = False
    shifted: bool = False
    per_channel: bool = False

    def numbers(self, channels: int) -> int:
        return (self.scaled + self.shifted) * (channels if self.per_channel else 1)


_CHOICES = [(True, False), (False, True), (True, True)]
_FORMS = [Form(*choice, per_channel) for per_channel in (False, True) for choice in _CHOICES]


@dataclass(frozen=True, eq=False)
class Fit:
    """How well one form does. `scale` and `offset` have an entry for each channel."""

    form: Form
    scale: Array
    offset: Array
    error: float  # root mean square, as a fraction of the reference's spread
    misfit: float  # `error` as a fraction of a blank dump's
    max_error: float  # in the reference's units
    compared: int
    wrong: int  # values that are off by more than noise and rounding allow
    rounding: str  # "float16", "bfloat16", "integers" or "steps of 0.1", if that is the error
    is_close: bool
    is_convincing: bool  # whether it is close, and chance is ruled out
    plain_error: float  # `error` with no scale and no offset
    is_all_rounding: bool = False  # so that a better fit could only suit the rounding
    is_peaky: bool = False  # whether a handful of the values decide it

    @property
    def numbers(self) -> int:
        return self.form.numbers(len(self.scale))

    @property
    def is_exact(self) -> bool:
        """But for a float's rounding, which a scale or a clip would fit by chance."""
        return self.error <= NEGLIGIBLE or (self.rounding.endswith("float16") and not self.numbers)

    @property
    def has_steps(self) -> bool:
        """Whether the error is that of even steps, as quantisation and integers have them."""
        return self.rounding.startswith(("steps", "integers"))

    def words(self, each: str = "by channel") -> list[str]:
        least = 2e-3 * self.offset.any()  # Beside an offset, "scaled by 1" would be noise.
        said = [f"scaled by {brief(self.scale, each)}"] * bool(abs(self.scale - 1).max() > least)
        return said + [f"offset by {brief(self.offset, each)}"] * bool(self.offset.any())

    def undo(self, code: str, axes: str) -> str:
        """NumPy that takes the offset and the scale off the values of `code`."""
        if self.offset.any():
            code = f"{code} - {constant(self.offset, axes)}".replace(" - -", " + ")
        if (self.scale != 1).any():
            code = f"({code})" if self.offset.any() else code
            code += f" / {constant(self.scale, axes)}"
        return code

    def undone(self, found: Array, axes: str) -> Array:
        return evaluate(self.undo("x", axes), found)


def fill_one_range(rows: Array, zeros: Array) -> bool:
    """As slices do that were each quantised: from end to end, or as far from their `zeros`."""
    rows = rows - zeros[:, None].astype(float)
    rows = rows[np.ptp(rows, axis=1) > 0]
    reaches = np.ptp(rows, axis=1), np.abs(rows).max(axis=1)
    return any(each.size and np.ptp(each) <= 2 for each in reaches)


def brief(values: Array, each: str) -> str:
    if (values == values[0]).all():
        return f"{values[0]:.4g}"
    if len(values) <= 4:
        return f"({', '.join(f'{value:.4g}' for value in values)}) {each}"
    return f"{values.min():.4g} to {values.max():.4g} {each}"


class Comparison:
    """Values in the reference's order, and the search for the simplest form that fits them.

    `tries` is how many arrangements were looked at: the more, the likelier a coincidence.
    """

    def __init__(self, reference: Reference, values: Array, tolerance: float, tries: int) -> None:
        self._reference, self._tolerance, self._tries = reference, tolerance, tries
        self._rows = reference.by_channel(values)
        self._moments = reference.moments(self._rows)
        self._count = int(self._moments.finite.sum())
        self._weights = self._moments.finite / max(self._count, 1) / reference.spread**2
        self._rounding = _rounding(self._rows)
        self._step = float(self._rounding == "integers" and not reference.is_constant)
        levels = np.unique(thinned(self._rows, 2**14))
        levels = levels[np.isfinite(levels)]
        if (step := grid_step(levels)) and step > 2.05 * np.quantile(self._half_step(levels), 0.25):
            self._rounding, self._step = f"steps of {step:.3g}", step
        # Rounding leaves no exact line, unless a quantiser moves the reference's steps onto zero.
        has_zero = self._step and abs(math.remainder(levels[:1].sum() / self._step, 1)) < 0.05
        if len(levels) > 16 and not has_zero and self.is_on_a_line:
            self._rounding, self._step = "", 0

    @property
    def is_on_a_line(self) -> bool:
        return self._error(*self._line(Form(scaled=True, shifted=True))) <= NEGLIGIBLE

    def best_fit(self, gain: float = MUCH_BETTER) -> Fit:
        """The simplest that is close, unless another errs `gain` times less; else the plain one."""
        best = self.measure(Form())
        is_hopeless = self._error(*self._line(_FORMS[-1])) > 0.7 * self._blank(Form())
        simpler = [(0, best.plain_error)]
        forms = [each for each in _FORMS if len(self._rows) > 1 or not each.per_channel]
        for form in [] if is_hopeless or (best.is_close and best.is_exact) else forms:
            numbers = form.numbers(len(self._rows))
            if best.is_close and best.is_all_rounding:
                break
            if self._reference.is_constant or self._count <= numbers * (3 if best.is_close else 1):
                continue
            if form.per_channel and form.scaled and self._reference.is_sparse:
                continue
            # Fitted numbers soak up some error by chance alone, and this puts it back.
            error = (raw := self._error(*self._line(form))) / math.sqrt(1 - numbers / self._count)
            least = min(each for count, each in simpler if count < numbers)
            simpler.append((numbers, error))
            # It must be four standard errors, and far more where few values tell how large one is.
            luck = math.sqrt(1 + 16 / self._count + (24 / self._count) ** 2)
            is_luck = least < error * max(luck, 1.3 if form.per_channel else 1.02)
            # In a short channel one peak may bear all the noise, and get a scale to itself.
            by_channel = MUCH_BETTER * (1 + 16 * numbers / self._count)
            needed = (by_channel if form.per_channel else gain) * error
            needed = 1.1 * error if numbers == best.numbers else needed  # an offset, for a scale
            if self._rows.dtype.kind in "iu" and best.form.scaled and numbers == 2:
                needed = 1.2 * error  # a zero point
            if is_luck or (best.is_close and best.error <= max(needed, NEGLIGIBLE)):
                continue
            may_be_close = self._rounding or raw <= self._tolerance + NEGLIGIBLE
            if may_be_close and error <= max(MAX_MISFIT, self._tolerance) * self._blank(form):
                fit = self.measure(form)
                is_proven = fit.is_convincing or self._is_telling(fit)
                best = fit if is_proven and not self._suits_a_peak(fit, best) else best
        return best

    def _suits_a_peak(self, fit: Fit, simpler: Fit) -> bool:
        """A line may take the noise or a clip off one large value, and do the others no good."""
        if self._reference.is_peaky or fit.form.per_channel:
            lined = self._sample(fit)
            is_bare = fit.form.per_channel and lined.is_bare.mean() > 0.5  # as in a table's rows
            is_open = (self._reference.is_peaky or is_bare) and not fit.has_steps
            is_slight = 0 < np.abs(fit.scale - 1).max() < _HALF_STEPS.get(self._rounding, 0)
            is_slight |= is_bare and lined.share_helped < 0.6
            if is_open and (is_slight or lined.share_in_proportion < 0.5):
                return True
            if fit.form.per_channel:
                return lined.rests_on_bare_channels
        x, y = thinned(self._reference.rows), thinned(self._rows)
        before, after = (np.abs((y - f.offset[0]) / f.scale[0] - x) for f in (simpler, fit))
        if simpler.error < 0.005:
            return bool(np.sum(after < before) < 4 * np.sum(after > before))
        is_used = np.abs(y) > 0
        return bool(np.sum((after > 10 * before) & is_used) > is_used.sum() / 3)

    def _sample(self, fit: Fit) -> Lined:
        some = scattered(self._rows.shape[1], 2**16 // len(self._rows) + 16)
        x, y = (each[:, some].astype(float) for each in (self._reference.rows, self._rows))
        least = 2**-20 * (self._rounding == "float16")  # Below this, it has too few digits.
        return Lined(x, y, fit.scale[:, None], fit.offset[:, None], least)

    def _is_telling(self, fit: Fit) -> bool:
        """A classifier's few scores seldom agree by chance in every digit, or in every byte."""
        levels = np.unique(thinned(self._rows))
        if fit.form.per_channel or fit.scale[0] < 0 or len(levels) < fit.numbers + 2:
            return False
        is_rounded = fit.is_close and fit.max_error * fit.scale[0] < 0.6 and np.ptp(levels) >= 64
        if self._rows.dtype.kind in "iu" and (is_rounded or self._rows.itemsize == 1):
            return bool(is_rounded)
        is_mere_scale = fit.is_close and not fit.form.shifted and len(levels) >= 16
        if is_mere_scale and self._sample(fit).share_in_proportion > 0.75:
            return True
        # Values in even steps lie on a line with any others that are.
        is_uneven = np.ptp(np.diff(levels)) > 0.01 * np.ptp(levels)
        return bool(fit.is_close and fit.error < NEGLIGIBLE / 10 and is_uneven)

    def _pool(self, values: Array, form: Form) -> Array:
        if form.per_channel or not self._count:
            return values
        is_kept = self._moments.found_variance >= 16 * self._step**2  # Rounding biases less.
        weights = self._weights * (is_kept if self._weights[is_kept].any() else 1)
        return np.full_like(values, values @ weights / weights.sum())

    def _line(
        self, form: Form, digits: Callable[[Array], Array] = np.asarray
    ) -> tuple[Array, Array]:
        """The least-squares scale and offset. `digits` rounds them as a fix will show them."""
        m: Moments = self._moments
        expected_centre = self._pool(m.expected_mean, form) * form.shifted
        found_centre = self._pool(m.found_mean, form) * form.shifted
        e, f = m.expected_mean - expected_centre, m.found_mean - found_centre
        ee = self._pool(m.expected_variance + e * e, form)
        ff = self._pool(m.found_variance + f * f, form)
        ef = self._pool(m.covariance + e * f, form)
        scale = np.ones_like(ee)
        # A channel that is constant, or unrelated, has no slope to find: it takes a typical one.
        sloped = (ef * ef > ee * ff / 2) & (ee > (1e-6 * self._reference.spread) ** 2)
        if form.scaled and sloped.any():
            scale = digits(np.where(sloped, ef / ee, np.median(np.abs(ef / ee)[sloped])))
        return scale, digits(found_centre - scale * expected_centre)

    def _error(self, scale: Array | float, offset: Array | float) -> float:
        m = self._moments
        bias = (m.found_mean - offset) / scale - m.expected_mean
        variance = m.found_variance / scale**2 - 2 * m.covariance / scale + m.expected_variance
        return math.sqrt(max(self._weights @ (variance + bias**2), 0))

    def _blank(self, form: Form) -> float:
        """The error of a dump with no detail at all, which is what a fit must improve on."""
        m = self._moments
        bias = m.expected_mean - self._pool(m.expected_mean, form)
        return math.sqrt(self._weights @ (m.expected_variance + bias**2))

    def measure(self, form: Form, line: Fit | None = None) -> Fit:
        """With a `line` of some of the values in every channel, or else the best of this form."""
        reference, tolerance = self._reference, self._tolerance
        if line:
            scale, offset = (each.repeat(len(self._rows)) for each in (line.scale, line.offset))
        else:
            scale, offset = self._line(form, seven_digits)
        error, unrounded, largest, wrong = self._errors(scale, offset)
        misfit = 0 if reference.is_constant or not error else error / np.float64(self._blank(form))
        is_close = not wrong and unrounded <= tolerance and misfit <= max(MAX_MISFIT, tolerance)
        is_close &= np.abs(np.log10(np.abs(scale))).max() < 20  # Else it is a misread type.
        free = form.scaled + form.shifted
        is_sure = is_close and rules_out_chance(
            reference, error, self._tries, free, each=form.per_channel
        )
        return Fit(
            form,
            scale,
            offset,
            error=error,
            misfit=float(misfit),
            max_error=largest,
            compared=self._count,
            wrong=wrong,
            rounding=self._rounding if error > NEGLIGIBLE and unrounded < error / 2 else "",
            is_close=bool(is_close),
            is_convincing=bool(is_sure),
            plain_error=self._error(1.0, 0.0),
            is_all_rounding=unrounded < error / 20,
            is_peaky=reference.is_peaky,
        )

    def _errors(self, scale: Array, offset: Array) -> tuple[float, float, float, int]:
        """The error, its part that is not rounding, the largest, and the count of wrong values.

        This looks at every value, since a small mean error can hide a few that are plainly wrong.
        """
        reference, tolerance = self._reference, self._tolerance
        sums, largest, wrong, outliers = np.zeros(3), 0.0, 0, []
        for channels, expected, found in reference.blocks(self._rows):
            step, spread = scale[channels, None], reference.spread[channels, None]
            restored = (found - offset[channels, None]) / step
            errors = np.abs(restored - expected)
            if (odd := ~np.isfinite(errors)).any():
                same = (restored == expected) | (np.isnan(restored) & np.isnan(expected))
                wrong += int(np.count_nonzero(odd & ~same))
                errors[odd] = found[odd] = 0
            excess = np.maximum(errors - self._half_step(found) / np.abs(step), 0) / spread
            if excess.max() > tolerance * _LARGEST_NOISE:
                distance = np.abs(expected - reference.means[channels, None]) * (tolerance / spread)
                is_outlier = excess > tolerance * _LARGEST_NOISE + distance
                outliers.append(excess.compress(is_outlier.ravel()))
                sums[2] -= outliers[-1].sum()
            square = row_dot(errors, errors) @ spread[:, 0] ** -2
            sums += square, row_dot(excess, excess).sum(), excess.sum()
            largest = max(largest, float(errors.max()))
        square, excess_square, usual = sums / max(self._count, 1)
        # A network in float16 leaves noise with a long tail. A fault stands out even from that.
        is_noise = excess_square <= tolerance**2
        tail = min(_LONGEST_TAIL * usual, _FARTHEST * tolerance) if is_noise else 0
        wrong += sum(int(np.count_nonzero(each > tail)) for each in outliers)
        return math.sqrt(square), math.sqrt(excess_square), largest, wrong

    def _half_step(self, found: Array) -> Array | float:
        if self._rounding in _HALF_STEPS:
            least = 2**-14 * (self._rounding == "float16")  # Below this, its steps stay the same.
            return _HALF_STEPS[self._rounding] * np.maximum(np.abs(found), least)
        return self._step / 2


def relative_rounding(rows: Array) -> float:
    """How far a short float that holds all these may have moved each, as a fraction of it."""
    return _HALF_STEPS.get(_rounding(rows), 0.0)


def _rounding(rows: Array) -> str:
    """The coarsest type that holds every value: a dump may have passed through it."""
    if rows.dtype.kind in "biu":
        return "integers"
    for name in "integers", *_HALF_STEPS:
        parts = (part[np.isfinite(part)].astype(float) for part in (rows[:8, :512], rows))
        whole = (np.frexp(x)[0] / _HALF_STEPS[name] if name in _HALF_STEPS else x for x in parts)
        is_chance = "float8" in name and len(np.unique(rows[:8, :512])) < 8
        if not is_chance and all((each == np.rint(each)).all() for each in whole):
            # Large float16 and bfloat16 values are whole too, but in steps of more than one.
            return rows.dtype.name if rows.dtype.name in _HALF_STEPS and "8" not in name else name
    return ""


def grid_step(levels: Array) -> float:
    """The step of a grid that they all lie on, as values do that were quantised; else 0."""
    if not 6 <= len(levels) <= 1024:
        return 0.0
    steps = (levels - levels[0]) / np.diff(levels).min()
    step = np.ptp(levels) / np.rint(np.diff(steps)).sum()
    places = (levels - levels[0]) / step
    return float(step) if steps[-1] < 4096 and np.abs(places - places.round()).max() < 0.02 else 0.0
