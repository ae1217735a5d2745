"""Every way in which bytes are misread, each with the NumPy that reads them rightly."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.dtypes import DType
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.reference import thinned

_BYTES = ["uint8", "int8"]
_NUMPY_TYPES = [f"{kind}{bits}" for kind in ("float", "int", "uint") for bits in (32, 16, 64)]
_NUMPY_TYPES += _BYTES
# What turns {}, an array of unsigned integers as wide as the type, into its values.
_OTHER_TYPES = {
    "bfloat16": "({}.astype('uint32') << 16).view('float32')",
    # A float16 with a short exponent. Importing ml_dtypes would take longer than the diagnosis.
    "float8_e4m3fn": "np.where({0} % 128 == 127, np.nan, "
    "({0}.view('int8').astype('int16') << 7 & ~0x4000).view('float16') * 256)",
    "float8_e5m2": "({}.astype('uint16') << 8).view('float16')",
}
_HALVES = "dump.view('float16')"
_SWAPPED = "in the other byte order (big-endian)"
_UNITS = (1, 2**15, 2**15 - 1, 2**16 - 1, 1000)  # that samples of a sound or a depth are divided by


class Reading(NamedTuple):
    """One way to take the bytes of a dump. The default takes them as they came."""

    dtype: str = ""
    words: str = ""
    code: str = "dump"
    is_other_sign: bool = False
    is_widened: bool = False

    @property
    def is_swapped(self) -> bool:
        return "byteswap" in self.code

    def of(self, dump: Array) -> Array:
        values: Array = eval(self.code, {"np": np, "dump": dump})
        return values

    def after(self, narrowing: str) -> "Reading":
        """Of a dump that the code of a `narrowing` takes back to the type that was misread."""
        code = re.sub(r"\bdump\b", narrowing, self.code)
        return self._replace(words=f"{self.words}, and then widened", code=code, is_widened=True)


AS_IT_CAME = Reading()


def every_reading(given: DType) -> Iterator[tuple[Reading, int]]:
    """Each with the width of its type, in bytes."""
    for name, code in (dict.fromkeys(_NUMPY_TYPES, "{}") | _OTHER_TYPES).items():
        width = int(re.findall(r"\d+", name)[0]) // 8
        stored = name if name in _NUMPY_TYPES else f"uint{8 * width}"
        view = f"dump.ravel().view('{stored}')"
        wraps = width == given.itemsize and {given.kind, name[0]} == {"i", "u"}
        words = f"{name} read as {given}" + " (so wrapped around)" * wraps
        yield Reading(name, words, code.format(view), wraps), width
        if width > 1:
            swapped = np.dtype(name).newbyteorder(">").str if name == stored else name
            yield Reading(swapped, f"{name} {_SWAPPED}", code.format(f"{view}.byteswap()")), width


def widened(dump: Array) -> Iterator[Reading]:
    """Bits that were misread, and then converted: to a wider type, or to text, which has none."""
    sample = thinned(dump, 1024)
    if dump.itemsize <= 2 or not sample.any():
        return
    if dump.dtype == np.float64:
        for each, width in every_reading(np.dtype(np.float32)):
            if each.words != "float32 read as float32" and not 4 * dump.size % width:
                yield each.after("dump.astype('float32')")
    if dump.itemsize == 8 and not (sample % 1).any():
        code = "dump.astype('int64').astype('int32')"
        yield Reading("float32", "float32 read as int32", "dump.view('float32')").after(code)
    if dump.dtype == np.float32 and not (np.float32(sample).view(np.uint32) << 16).any():
        code = "(dump.ravel().view('uint32') >> 16).astype('uint16')"
        yield Reading("float16", "float16 read as bfloat16", _HALVES).after(code)
    if np.array_equal(np.float16(sample), sample):
        code = _OTHER_TYPES["bfloat16"].format("dump.view('uint16')")
        yield Reading("bfloat16", "bfloat16 read as float16", code).after("dump.astype('float16')")
    yield from _from_samples(sample[sample != 0])


def _from_samples(sample: Array) -> Iterator[Reading]:
    """If its values are integers of 16 bits, in one of the usual units."""
    for unit in _UNITS:
        sizes = np.rint(exact := unit * np.abs(sample))
        if np.abs(exact - sizes).max() < 0.05 and 256 <= np.median(sizes) <= sizes.max() < 2**16:
            break
    else:
        return
    bits = "dump" if unit == 1 else f"np.rint(dump * {unit})"
    bits += ".astype('int32').astype('uint16')"
    yield Reading("float16", "float16 read as 16-bit integers", _HALVES).after(bits)
    # The other order is a mere line if one byte is constant, or both are equal, as in n / 255.
    if (sizes % 256).any() and (sizes % 257).any() and np.ptp(sizes) >= 256:
        name = "int16" if sample.min() < 0 else "uint16"
        code = f"dump.byteswap().view('{name}')"
        code = code if unit == 1 else f"({code} / {unit})"
        yield Reading(name, f"{name} {_SWAPPED}", code).after(bits)


def packed(dump: Array, size: int) -> Iterator[Reading]:
    """Several values in each integer, if that makes just `size` of them."""
    if dump.nbytes == (size + 1) // 2:
        for (first, shifts), name in product({"low": [4, 0], "high": [0, 4]}.items(), _BYTES):
            code = f"(dump.ravel().view('{name}')[:, None] << np.{name}({shifts}) >> 4).ravel()"
            yield Reading(name, f"{name[:-1]}4, two to a byte ({first} bits first)", code)
    if 3 * dump.nbytes == 2 * size:
        code = "(dump.ravel().view('uint16')[:, None] >> [11, 5, 0] & [31, 63, 31]).ravel()"
        yield Reading("uint16", "RGB565, packed into 16 bits", code)
