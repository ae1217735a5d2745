"""Were the bytes read as the right type?

Whatever order the values are in, the right type gives them the reference's distribution.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.dtypes import DType
from tensorlab.core.layouts.shape import Array

_NUMPY_TYPES = [f"{kind}{bits}" for kind in ("float", "int", "uint") for bits in (32, 16, 64)]
_NUMPY_TYPES += ["uint8", "int8"]
# What turns {}, an array of unsigned integers as wide as the type, into its values.
_TYPES = {name: f"{{}}.view('{name}')" for name in _NUMPY_TYPES} | {
    "bfloat16": "({}.astype('uint32') << 16).view('float32')",
    "float8_e4m3fn": "{}.view(__import__('ml_dtypes').float8_e4m3fn).astype('float32')",
    "float8_e5m2": "({}.astype('uint16') << 8).view('float16')",
}


class Reading(NamedTuple):
    """One way to take the bytes of a dump. The default takes them as they came."""

    dtype: str = ""
    words: str = ""
    code: str = "dump"

    def of(self, dump: Array) -> Array:
        values: Array = eval(self.code, {"np": np, "dump": dump})
        return values


AS_IT_CAME = Reading()


def readings(dump: Array, reference: Array) -> list[Reading]:
    """The dump as it came and the few other readings that are as likely, likeliest first."""
    wanted, words = _quantiles(reference), dump.view(np.uint8)[: dump.nbytes // 8 * 8]
    words = words.reshape(-1, 8)[:: words.size // 2**16 | 1].ravel()
    unlikeness = {AS_IT_CAME: _unlikeness(_quantiles(words.view(dump.dtype)), wanted)}
    for reading, width in _every_reading(dump.dtype):
        count, rest = divmod(dump.nbytes, width)
        # Part of a wider value looks like a value too, but leaves the other parts over.
        is_part = dump.size >= reference.size and dump.itemsize > 2 * width
        if not rest and count >= min(reference.size, dump.size) and not is_part:
            values, spare = reading.of(words), 1e-3 * abs(np.log2(count / reference.size))
            if not np.array_equal(values, words.view(dump.dtype), equal_nan=True):
                unlikeness[reading] = _unlikeness(_quantiles(values), wanted) + spare
    limit = min(1.2 * unlikeness[AS_IT_CAME] + 0.01, 0.9)
    others = sorted((each for each in unlikeness if each.dtype), key=unlikeness.__getitem__)
    others[2:] = [each for each in others[2:] if each.dtype == reference.dtype.name]
    likely = [AS_IT_CAME, *(each for each in others if unlikeness[each] < limit)]
    return sorted(likely, key=lambda each: unlikeness[each] + 0.003 * bool(each.dtype))


def _every_reading(given: DType) -> Iterator[tuple[Reading, int]]:
    """Each with the width of its type, in bytes."""
    for name, code in _TYPES.items():
        width = int(re.findall(r"\d+", name)[0]) // 8
        bits = f"dump.ravel().view('uint{8 * width}')"
        wraps = width == given.itemsize and {given.kind, name[0]} == {"i", "u"}
        words = f"{name} read as {given}" + " (so wrapped around)" * wraps
        is_numpy = name in _NUMPY_TYPES
        yield Reading(name, words, code.format("dump.ravel()" if is_numpy else bits)), width
        if width > 1 and is_numpy:
            swapped = np.dtype(name).newbyteorder(">").str
            words = f"{name} in the other byte order (big-endian)"
            yield Reading(swapped, words, code.format("dump.ravel()") + ".byteswap()"), width


def _quantiles(values: Array) -> Array:
    """Of a sample without its commonest value, which may be padding."""
    sample = values.flat[:: values.size // 2**16 | 1].astype(float)
    levels, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if len(levels) < 2:
        return np.zeros(32)
    rest = np.repeat(levels, np.where(np.arange(len(levels)) == counts.argmax(), 1, counts))
    return np.asarray(rest[np.rint(np.linspace(0.01, 0.99, 32) * (rest.size - 1)).astype(int)])


def _unlikeness(found: Array, wanted: Array) -> float:
    """0 for the same distribution. Another scale counts for little, unless it is absurd."""
    stretch = abs(np.log10(np.ptp(found) / np.ptp(wanted)))
    unlike = 1 - np.corrcoef(found, wanted)[0, 1] + 0.02 * stretch + (stretch > 5.5)
    return float(np.nan_to_num(unlike, nan=2, posinf=2))
