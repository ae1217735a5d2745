"""Why is my output scrambled? From a dump and its reference to an explanation."""

from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.dtypes import as_array, numpy_dtype
from tensorlab.core.layouts.shape import DEFAULT_AXES, Array, Shape, arrange
from tensorlab.core.tensors.tensor import Tensor
from tensorlab.diagnosis import report
from tensorlab.diagnosis.attempts import match_any_axes
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.matching import Matching
from tensorlab.diagnosis.readings import read_reference
from tensorlab.diagnosis.reference import Origin, Reference, masked
from tensorlab.diagnosis.spares import surplus
from tensorlab.errors import InvalidTypeError, InvalidValueError
from tensorlab.io.dumps import dump_format, is_numeric
from tensorlab.io.files import find_file
from tensorlab.io.images import is_image_file, read_pixels
from tensorlab.io.sizes import check_elements, read_within_limit

TOLERANCE = 0.02


class Diagnosis:
    """What `diagnose_layout` found. Print it for the verdict, the evidence and the fix.

    `matches` has every explanation that fits, simplest first; more than one is a tie. With none,
    `cut_short` may explain the part of the dump that is there, and `closest` may be a near miss.
    """

    _is_amiss = False  # whether its type or its shape is wrong, whatever its values are

    def __init__(self, dump: Array, matching: Matching, hints: list[str], is_misread: bool) -> None:
        extra = surplus(matching.matches[0], dump.shape) if matching.matches else ""
        self.dump, self.reference = dump.ravel(), matching.reference
        self._is_amiss = is_misread or bool(extra)
        self.matches: list[Match] = matching.matches
        self.cut_short: Match | None = matching.cut_short
        self.closest: Match | None = matching.closest
        self.verdict = report.verdict(matching, extra)
        self.evidence = [*hints, *report.evidence(matching)]

    @property
    def best(self) -> Match | None:
        """The first match or, with none, whatever came nearest to one."""
        return self.matches[0] if self.matches else self.cut_short or self.closest

    @property
    def status(self) -> str:
        """One of "same", "stored differently", "cut short" and "differs"."""
        match = self.best
        if not match or match is self.closest or match.status == "differs" or self._is_amiss:
            return "differs"
        if match is self.cut_short:  # A whole dump that ends in zeros was not wholly computed.
            is_short = match.reading.of(self.dump).size < match.addressing.size
            return "cut short" if is_short else "differs"
        return match.status

    @property
    def ok(self) -> bool:
        """Whether all is well: the dump holds the reference's values, however they are stored."""
        return self.status in ("same", "stored differently")

    def as_dict(self) -> dict[str, Any]:
        """The report as plain data, fit for JSON."""
        return {
            "ok": self.ok,
            "status": self.status,
            "verdict": self.verdict,
            "evidence": self.evidence,
            "matches": [match.as_dict() for match in self.matches],
        }

    def restore(self) -> Array:
        """The dump as the reference would have it, by the first of the matches."""
        if not self.matches:
            raise InvalidValueError(f"Cannot restore the dump. {self}")
        shape = self.reference.origin.shape or self.reference.shape
        return self.matches[0].restore().reshape(shape)

    def __repr__(self) -> str:
        lines = [self.verdict, *(f"- {line}" for line in self.evidence)]
        if self.matches:
            names = (f"{engine} {name}" for engine, name in self.matches[0].names.items())
            lines += [f"Known as: {'; '.join(names)}"] * bool(self.matches[0].names)
            lines += [f"Fix: {report.printable_fix(self.matches[0])}"]
        return "\n".join(lines)


def diagnose_layout(
    dump: Any,
    reference: Any,
    *,
    axes: str | None = None,
    dtype: DTypeLike | None = None,
    tolerance: float = TOLERANCE,
) -> Diagnosis:
    """Explain how `dump`, the elements that came off a device, relates to `reference`.

    Each is an array, a tensor or a file that `read_dump` reads; the reference may also be an image
    file. `axes` names the reference's axes. `dtype` is a raw file's, by default the reference's.
    `tolerance` is how much noise is let pass, as a fraction of the reference's spread.

    >>> reference = np.random.default_rng(0).random((2, 3, 4, 5), dtype=np.float32)
    >>> found = diagnose_layout(reference[:, ::-1].transpose(0, 2, 3, 1).ravel(), reference)
    >>> found.matches
    [<Match: NHWC, RGB swapped with BGR>]
    >>> found.matches[0].fix
    'dump.reshape(2, 4, 5, 3)[:, :, :, ::-1].transpose(0, 3, 1, 2)'
    >>> np.array_equal(found.restore(), reference)
    True
    """
    check_tolerance(tolerance)
    with np.errstate(all="ignore"):  # Rubbish in a dump overflows, and is judged by the result.
        expected = _load_reference(reference, axes, dtype)
        guessed_dtype = dtype is None and _is_raw_file(dump)
        whole = _load_dump(dump, expected.values.dtype if guessed_dtype else dtype, guessed_dtype)
        guessed_axes = axes is None and expected.shape.axes == DEFAULT_AXES[len(expected.shape)]
        matching, hints = match_any_axes(whole.ravel(), expected, tolerance, guessed_axes)
        mask = expected.origin.mask
        if not matching.matches and mask and expected.is_constant:  # It is only a mask.
            plain = Reference(np.maximum(expected.values, mask), expected.shape)
            again = match_any_axes(whole.ravel(), plain, tolerance, guessed_axes)
            matching, hints = again if again[0].explanations else (matching, hints)
        other_type = matching.reading.dtype
        guessed_dtype &= not matching.reading.is_widened
        if other_type and guessed_dtype:  # The guess was ours, so it is no fault of the dump's.
            hints.append(f"A raw file does not tell its type. Pass dtype={other_type!r}.")
        return Diagnosis(whole, matching, hints, bool(other_type) and not guessed_dtype)


def check_tolerance(tolerance: float) -> None:
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= 0.5:
        raise InvalidValueError(
            f"tolerance is a fraction of the reference's spread, 0 to 0.5, not {tolerance!r}."
        )


def _is_raw_file(source: Any) -> bool:
    return isinstance(source, str | PathLike) and dump_format(find_file(source)) == "raw"


def _load_dump(dump: Any, dtype: DTypeLike | None, is_guess: bool) -> Array:
    if isinstance(dump, str | PathLike):
        is_odd = is_guess and dtype and find_file(dump).stat().st_size % numpy_dtype(dtype).itemsize
        dump = read_within_limit(dump, "uint8" if is_odd and Path(dump).suffix != ".gz" else dtype)
    elif isinstance(dump, Tensor):
        check_elements(dump.shape.size, "The dump")
        dump = dump.storage().ravel()
    return _numbers(dump, "dump")


def _load_reference(source: Any, axes: str | None, dtype: DTypeLike | None) -> Reference:
    is_image = isinstance(source, str | PathLike) and is_image_file(source)
    if isinstance(source, Tensor):
        source, axes = source.numpy(), axes or source.shape.axes
    elif is_image:
        pixels = read_pixels(source).astype(np.float32)
        if pixels.shape[2] == 4 and (pixels[..., 3] == 1).all():
            pixels = pixels[..., :3]  # Editors add an opaque alpha that no model is given.
        axes = axes or "NHWC"
        source = arrange(pixels, "HWC", axes)
    elif isinstance(source, str | PathLike):
        source = read_reference(source, dtype)
    values = _numbers(source, "reference")
    if not values.size:
        raise InvalidValueError(f"The reference, of shape {values.shape}, has nothing to compare.")
    given, values = values, masked(values)
    size = np.abs(values).max(where=np.isfinite(values), initial=0) if values.dtype == float else 0
    if size and not 1e-150 < size < 1e150:  # Their squares would not fit a float.
        raise InvalidValueError(f"The reference's values reach {size:.2g}. Scale them towards 1.")
    masks = given[np.isinf(values) & np.isfinite(given)].astype(float)
    origin = Origin(is_image, float(np.median(masks)) if masks.size else 0.0)
    return Reference(values, Shape(values.shape, axes), origin)


def _numbers(source: Any, what: str) -> Array:
    """A private copy, so that a diagnosis stays true when the caller's buffer is reused."""
    if isinstance(source, bytes | bytearray):
        raise InvalidTypeError(f"The {what} is bytes. Pass np.frombuffer({what}, dtype).")
    array = as_array(source)
    if not is_numeric(array.dtype):
        raise InvalidTypeError(f"The {what} must hold real numbers, and holds {array.dtype}.")
    check_elements(array.size, f"The {what}")
    return array.copy()
