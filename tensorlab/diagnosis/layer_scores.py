"""How like a value a dump is, in whichever of the usual layouts and types suits it best.

This is quick enough to try every dump against every value, and still gives a figure where there is
too much noise for `diagnose_layout` to name anything.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.addressing import Addressing
from tensorlab.core.layouts.copying import unpack
from tensorlab.core.layouts.dtypes import numpy_dtype
from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.fitting import relative_rounding
from tensorlab.diagnosis.reference import lines, masked
from tensorlab.errors import InvalidValueError
from tensorlab.io.dumps import dump_format, is_numeric, read_dump
from tensorlab.io.sizes import check_elements, count_elements

_LAYOUTS = [Layout(name) for name in ("NCHW", "NHWC", "NC4HW4", "C4NHW4", "NC8HW8", "NC16HW16")]
_RAW_TYPES = ("float32", "float16", "int8", "uint8", "float64", "bfloat16")
_SAMPLE = 1024
FEWEST_TO_CORRELATE = 32
COARSE = 0.003  # Noise from here on is that of eight bits, and not of float16.
EXACT = 1e-4  # Less than this is no short float's.
RESCALED = 1e-3  # Added to the distance of what fits only when it is scaled or sorted.


class Score(NamedTuple):
    """`noise` is the root-mean-square error, as a fraction of the value's standard deviation."""

    cosine: float = np.nan
    sqnr_db: float = np.nan
    noise: float = np.inf
    largest: float = np.inf  # of the errors
    rounding: float = 0.0  # the noise that the dump's grid accounts for, if it is quantised
    size: int = 0

    @property
    def noise_by_size(self) -> float:
        """Against the value's root mean square, which an offset adds to."""
        return float(min(self.noise, 10 ** (-self.sqnr_db / 20)))

    @property
    def least_noise(self) -> float:
        """A few values can be alike by chance, so their error is also held against their size."""
        return self.noise_by_size if 0 < self.size < 32 else self.noise


class Compared(NamedTuple):
    """A dump in the way that is most like a value."""

    ordered: Array
    flat: Array  # the reading that it was taken from
    axes: str


class Dump:
    """A file's elements. A raw file does not tell its type, and has a reading for each."""

    def __init__(self, file: Path, dtype: DTypeLike | None) -> None:
        self.file, self.dtype, self.is_raw = file, dtype, dump_format(file) == "raw"
        check_elements(count_elements(file, dtype), file)
        told = None if dump_format(file) == "text" else dtype
        content = read_dump(file, dtype="uint8" if self.is_raw else told)
        # An engine that works in float16 still dumps its indices as integers.
        types = map(numpy_dtype, [*(_RAW_TYPES if dtype is None else [dtype]), "int32", "int64"])
        views = (content.view(each) for each in types if content.size % each.itemsize == 0)
        self.readings = (list(views) if self.is_raw else []) or [content.ravel()]
        if not is_numeric(content.dtype):
            raise InvalidValueError(f"{file} holds {content.dtype}, and not real numbers.")

    @cached_property
    def fingerprint(self) -> int:
        return fingerprint(self.readings[0])

    def ways(self, shape: tuple[int, ...]) -> Iterator[tuple[Array, Addressing, Array]]:
        """Each reading and layout of the right size, with the sample that it gives."""
        for flat in self.readings:
            for addressing, places in _samples(shape):
                if flat.size == addressing.size:
                    yield flat, addressing, _finite(masked(flat[places]))

    def compare(self, value: Array) -> Compared | None:
        expected, least, best = _sample(value)[None], np.inf, None
        # Small int32 values also read as int8 in packs of four, so the fewest elements go first.
        ways = sorted(self.ways(value.shape), key=lambda x: (x[0].size, x[0].dtype != value.dtype))
        for flat, addressing, sample in ways:
            if best and value.dtype.kind == "f" and flat.dtype in (np.int32, np.int64):
                continue  # The bits of a float rise with it, and may be more like it by chance.
            if (distance := _distances(sample[None], expected).item()) < 0.8 * least:
                least, best = distance, (flat, addressing)
        return best and Compared(
            dequantised(masked(unpack(*best)), value), best[0], best[1].shape.axes
        )


def fingerprint(values: Array) -> int:
    """The same in any order, and with any padding of zeros."""
    return hash(np.sort(values[values != 0]).tobytes())


def distances(dumps: list[Dump], values: list[Array]) -> Array:
    """For each dump and value, the share of the variance that is amiss; inf if no size fits."""
    table = np.full((len(dumps), len(values)), np.inf)
    for shape in {value.shape for value in values}:
        columns = [at for at, value in enumerate(values) if value.shape == shape]
        expected = np.array([_sample(values[at]) for at in columns])
        doubts = np.where(np.ptp(expected, axis=1), 1e-12, 1)  # A constant is found by chance.
        ways = [(row, *way) for row, dump in enumerate(dumps) for way in dump.ways(shape)]
        samples = np.reshape([sample for *_, sample in ways], (-1, expected.shape[1]))
        for (row, flat, *_), found in zip(ways, _distances(samples, expected), strict=True):
            doubt = (flat.size > math.prod(shape)) * doubts  # What seems padding may be values.
            table[row, columns] = np.minimum(table[row, columns], found + doubt)
    # In any other order, and with any padding of zeros, the values still sort alike.
    ranks, sizes = np.array([_ranks(each) for each in values]), [each.size for each in values]
    for own, dump in zip(table, dumps, strict=True):
        for flat in dump.readings[:1] if own.min(initial=1) > RESCALED else []:
            error = np.square(ranks - _ranks(flat)).mean(axis=1) / ranks.var(axis=1)
            own[(error < 1e-5) & np.less_equal(sizes, flat.size) & (own > 0.1)] = RESCALED
    return table


def _distances(found: Array, expected: Array) -> Array:
    """Of each row of the one from each row of the other, by one product of matrices."""
    found_mean, mean = found.mean(axis=1, keepdims=True), expected.mean(axis=1)
    found_variance, variance = found.var(axis=1, keepdims=True), expected.var(axis=1)
    covariance = (found - found_mean) @ (expected.T - mean) / found.shape[1]
    error = found_variance + variance - 2 * covariance + (found_mean - mean) ** 2
    floor = np.where(variance > 0, 1e-6, 1) * mean**2  # A constant has only its size to go by.
    plain = np.fmin(error / (variance + floor + 1e-60), 1)
    shared = _finite(covariance**2 / (found_variance * variance))
    rescaled = 1 - shared * (found.shape[1] >= FEWEST_TO_CORRELATE) + RESCALED * (1 + plain)
    return np.asarray(np.minimum(plain, rescaled).clip(1e-13))


@lru_cache(maxsize=256)
def _samples(shape: tuple[int, ...]) -> list[tuple[Addressing, Array]]:
    """The usual layouts, each with the places in it of the same few elements."""
    size = Shape(shape).size
    chosen = np.random.default_rng(0).choice(size, min(size, _SAMPLE), replace=False)
    if len(shape) < 2:
        return [(address(_LAYOUTS[0], Shape(shape)), chosen)]
    layouts = [address(layout, Shape(shape)) for layout in _LAYOUTS]
    if len(shape) == 4:  # A model that came from TensorFlow keeps its channels last.
        layouts += [address(layout, Shape(shape, "NHWC")) for layout in _LAYOUTS[:3:2]]
    index = np.unravel_index(chosen, shape)
    return [(a, a.offsets(dict(zip(a.shape.axes, index, strict=True)))) for a in layouts]


def _sample(value: Array) -> Array:
    return _finite(value.ravel()[_samples(value.shape)[0][1]])


def _ranks(values: Array) -> Array:
    ordered = np.sort(_finite(values[values != 0]))
    if ordered.size < FEWEST_TO_CORRELATE:
        return np.full(64, np.nan)
    return np.asarray(ordered[np.linspace(0, ordered.size - 1, 64).astype(int)])


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values.astype(float), 0)


def dequantised(found: Array, value: Array) -> Array:
    """Integers that stand for floats get the scale that suits them best."""
    most = np.inf if found.dtype.kind in "iu" else 2**16  # Any large float is a whole number.
    found = found.reshape(value.shape).astype(float)
    if 2 < np.ptp(found) <= most and not (found % 1).any() and (_finite(value) % 1).any():
        return best_line(found, value)
    return found


def best_line(found: Array, value: Array) -> Array:
    """With the positive scale, and the offset, that take it nearest to the value."""
    scale, offset, _ = lines(found.astype(float).ravel(), value.astype(float).ravel())
    return np.asarray(found * scale[0] + offset[0] if scale > 0 else found)


def score(found: Array, value: Array) -> Score:
    """Compare every element."""
    found, expected = found.astype(float).ravel(), value.astype(float).ravel()
    finite = np.isfinite(found) & np.isfinite(expected)
    if not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
        return Score()
    found, expected = found[finite], expected[finite]
    if np.array_equal(found, expected):
        return Score(1.0, np.inf, 0.0, 0.0)
    error, power = np.linalg.norm(found - expected), np.linalg.norm(expected)
    spread = expected.std() or np.abs(expected).max()
    # A grid that is coarse for the size of the values is a loss, and not a way to store them.
    levels = np.unique(found)
    step = np.diff(levels).min(initial=np.inf)
    places = (levels - levels[0]) / step
    is_grid = places[-1] < 2**12 and np.abs(places - places.round()).max() < 0.05
    if not is_grid and 32 < len(levels) <= min(256, found.size / 8):  # Eight bits, twice over.
        is_grid, step = True, np.ptp(levels) / 255
    is_grid &= step < np.abs(expected).max() / 16
    is_bfloat = relative_rounding(found[None]) == 2**-8  # It has eight bits too.
    rounding = step / 12**0.5 if is_grid else is_bfloat * 2**-8 * power / found.size**0.5
    return Score(
        cosine=float(found @ expected / (np.linalg.norm(found) * power or np.inf)),
        sqnr_db=float(20 * np.log10(power / error)),
        noise=float(error / np.sqrt(found.size) / spread),
        largest=float(np.abs(found - expected).max()),
        rounding=float(rounding / spread),
        size=found.size,
    )
