"""Why is my output scrambled? From a dump and its reference to an explanation."""

from collections.abc import Iterator
from contextlib import suppress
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
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.matching import Matching
from tensorlab.diagnosis.readings import AS_IT_CAME, readings
from tensorlab.diagnosis.reference import Reference
from tensorlab.errors import InvalidTypeError, InvalidValueError
from tensorlab.io.dumps import dump_format, is_numeric, read_dump
from tensorlab.io.files import FilePath, find_file, reading
from tensorlab.io.images import is_image_file, read_pixels

MAX_ELEMENTS = 2**26
TOLERANCE = 0.02

_QUICK_ELEMENTS = 2**18  # With fewer, even an unlikely guess is worth a full search.


class Diagnosis:
    """What `diagnose_layout` found. Print it for the verdict, the evidence and the fix.

    `matches` has every explanation that fits, simplest first; more than one is a tie. With none,
    `cut_short` may explain the part of the dump that is there, and `closest` may be a near miss.
    """

    _is_misread = False

    def __init__(self, dump: Array, matching: Matching, hints: list[str], is_misread: bool) -> None:
        self.dump, self.reference, self._is_misread = dump, matching.reference, is_misread
        self.matches: list[Match] = matching.matches
        self.cut_short: Match | None = matching.cut_short
        self.closest: Match | None = matching.closest
        self.verdict = report.verdict(matching)
        self.evidence = [*hints, *report.evidence(matching)]

    @property
    def best(self) -> Match | None:
        """The first match or, with none, whatever came nearest to one."""
        return self.matches[0] if self.matches else self.cut_short or self.closest

    @property
    def status(self) -> str:
        """One of "same", "stored differently", "cut short" and "differs"."""
        match = self.best
        if not match or match is self.closest or match.status == "differs" or self._is_misread:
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
        return self.matches[0].restore()

    def __repr__(self) -> str:
        lines = [self.verdict, *(f"- {line}" for line in self.evidence)]
        if self.matches:
            names = (f"{engine} {name}" for engine, name in self.matches[0].names.items())
            lines += [f"Known as: {'; '.join(names)}"] * bool(self.matches[0].names)
            lines += [f"Fix: {self.matches[0].fix}"]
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
        flat = _load_dump(dump, expected.values.dtype if guessed_dtype else dtype, guessed_dtype)
        matching = _match_any_type(flat, expected, tolerance)
        guessed_axes = axes is None and expected.shape.axes == DEFAULT_AXES[len(expected.shape)]
        hints = list(_axes_hints(matching)) if guessed_axes else []
        other_type = matching.reading.dtype
        if other_type and guessed_dtype:  # The guess was ours, so it is no fault of the dump's.
            hints.append(f"A raw file does not tell its type. Pass dtype={other_type!r}.")
        return Diagnosis(flat, matching, hints, bool(other_type) and not guessed_dtype)


def check_tolerance(tolerance: float) -> None:
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= 0.5:
        raise InvalidValueError(
            f"tolerance is a fraction of the reference's spread, 0 to 0.5, not {tolerance!r}."
        )


def _is_raw_file(source: Any) -> bool:
    return isinstance(source, str | PathLike) and dump_format(find_file(source)) == "raw"


def _read(path: FilePath, dtype: DTypeLike | None, what: str) -> Array:
    """Where a file's length or header tells that it is too large, it is not read."""
    file = find_file(path)
    if dump_format(file) == "raw":
        with suppress(TypeError):  # `read_dump` says what is wrong with a dtype.
            _check_size(file.stat().st_size // numpy_dtype(dtype or "float32").itemsize, what)
    elif file.suffix == ".npy" and file.stat().st_size > MAX_ELEMENTS:
        with reading(file, "a NumPy file"):
            _check_size(np.load(file, mmap_mode="r").size, what)
    return read_dump(file, dtype=dtype)


def _check_size(size: int, what: str) -> None:
    if size > MAX_ELEMENTS:
        raise InvalidValueError(
            f"The {what} has {size:,} elements, and the limit is {MAX_ELEMENTS:,}. "
            "Try a smaller batch or input."
        )


def _load_dump(dump: Any, dtype: DTypeLike | None, is_guess: bool) -> Array:
    if isinstance(dump, str | PathLike):
        is_odd = is_guess and dtype and find_file(dump).stat().st_size % numpy_dtype(dtype).itemsize
        dump = _read(dump, "uint8" if is_odd and Path(dump).suffix != ".gz" else dtype, "dump")
    elif isinstance(dump, Tensor):
        _check_size(dump.shape.size, "dump")
        dump = dump.storage()
    return _numbers(dump, "dump").ravel()


def _load_reference(source: Any, axes: str | None, dtype: DTypeLike | None) -> Reference:
    if isinstance(source, Tensor):
        source, axes = source.numpy(), axes or source.shape.axes
    elif isinstance(source, str | PathLike) and is_image_file(source):
        pixels = read_pixels(source).astype(np.float32)
        if pixels.shape[2] == 4 and (pixels[..., 3] == 1).all():
            pixels = pixels[..., :3]  # Editors add an opaque alpha that no model is given.
        axes = axes or "NHWC"
        source = arrange(pixels, "HWC", axes)
    elif isinstance(source, str | PathLike):
        source = _read(source, dtype if _is_raw_file(source) else None, "reference")
    values = _numbers(source, "reference")
    if not values.size:
        raise InvalidValueError(f"The reference, of shape {values.shape}, has nothing to compare.")
    return Reference(values, Shape(values.shape, axes))


def _numbers(source: Any, what: str) -> Array:
    """A private copy, so that a diagnosis stays true when the caller's buffer is reused."""
    if isinstance(source, bytes | bytearray):
        raise InvalidTypeError(f"The {what} is bytes. Pass np.frombuffer({what}, dtype).")
    array = as_array(source)
    if not is_numeric(array.dtype):
        raise InvalidTypeError(f"The {what} must hold real numbers, and holds {array.dtype}.")
    _check_size(array.size, what)
    return array.copy()


def _match_any_type(dump: Array, reference: Reference, tolerance: float) -> Matching:
    """The simplest explanation under any likely reading of the bytes; else the dump as it came."""
    tried = []
    for rank, each in enumerate(readings(dump, reference.values)):
        tried.append(
            Matching(
                dump, reference, tolerance, each, infer=not rank or dump.size < _QUICK_ELEMENTS
            )
        )
        if any(not match.change.words for match in tried[-1].matches):
            break
    return min(tried, key=lambda each: (each.complexity, bool(each.reading.dtype)))


def _axes_hints(matching: Matching) -> Iterator[str]:
    """Say where the default axes may have been the wrong guess."""
    values, shape = matching.reference.values, matching.reference.shape
    ends_in_colours = len(shape) > 2 and shape[-1] <= 4 < shape[1]
    axes = {2: "HW", 3: "HWC" if ends_in_colours else "CHW", 4: "NHWC", 5: "NDHWC"}.get(len(shape))
    best = next(iter(matching.explanations), matching.cut_short or matching.closest)
    if best and (len(shape) == 3 or (len(shape) == 4 and ends_in_colours)):
        yield f"These names take the reference as {shape.axes}. If it is not, pass axes={axes!r}."
    is_picture = (len(shape) == 2 and min(shape) > 4) or (ends_in_colours and len(shape) < 5)
    is_open = not matching.explanations and not matching.cut_short
    is_small = shape.size < _QUICK_ELEMENTS
    if axes and (
        (is_open and (is_picture or (is_small and len(shape) == 3 and shape.size > 32)))
        or (ends_in_colours and is_small and best and best.faults)
    ):
        renamed = Reference(values, Shape(shape, axes))
        again = Matching(
            matching.dump, renamed, matching.tolerance, AS_IT_CAME, infer=is_picture and is_small
        )
        for match in again.explanations[:1]:
            yield f"With the reference as {axes}, it fits {match.description}. Pass axes={axes!r}."
