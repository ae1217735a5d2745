"""Were the bytes read as the right type?

Whatever order the values are in, the right type gives them the reference's distribution.
"""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.dtypes import DType
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.reference import scattered, thinned
from tensorlab.errors import InvalidValueError
from tensorlab.io.dumps import dump_format
from tensorlab.io.files import FilePath, find_file
from tensorlab.io.sizes import read_within_limit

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
_BENEFIT = 0.003  # of the doubt, for the dump as it came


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

    def splits_values(self, dump: Array) -> bool:
        """Whether it gives the two unlike halves of each value, of which one follows the value."""
        halves = self.of(dump)
        is_narrower = halves.size > dump.size
        return is_narrower and unlikeness(quantiles(halves[::2]), quantiles(halves[1::2])) > 0.1


AS_IT_CAME = Reading()


def readings(dump: Array, reference: Array) -> Iterator[Reading]:
    """The dump as it came and the few other readings that are as likely, likeliest first."""
    wanted, words = quantiles(reference), dump.view(np.uint8)[: dump.nbytes // 8 * 8]
    words = words.reshape(-1, 8)[scattered(words.size // 8, 2**13)].ravel()
    levels = np.unique(thinned(reference))

    def has_the_levels(values: Array) -> bool:
        """A few levels have no distribution to speak of, but may be the very same."""
        is_few = len(levels) < 8 and values.size == reference.size
        return is_few and np.array_equal(np.unique(thinned(values)), levels)

    given = quantiles(words.view(dump.dtype))
    own = 0 if has_the_levels(dump) else _unlikeliness(given, wanted)
    if own < _BENEFIT:
        yield AS_IT_CAME
    scores, integers, has_alpha = {}, {}, is_grey_and_alpha(dump)
    for reading, width in _every_reading(dump.dtype):
        count, rest = divmod(dump.nbytes, width)
        # Part of a wider value looks like a value too, but leaves the other parts over.
        is_part = dump.size >= reference.size and dump.itemsize > 2 * width
        is_part |= width == 2 and has_alpha
        if not rest and (width > 1 or count >= reference.size) and not is_part:
            values, spare = reading.of(words), 1e-3 * abs(np.log2(count / reference.size))
            spare += 0.01 * (count < reference.size)
            if not np.array_equal(values, words.view(dump.dtype), equal_nan=True):
                scores[reading] = _unlikeliness(found := quantiles(values), wanted) + spare
                if values.dtype.kind in "iu" and width > 1 and count >= reference.size:
                    integers[reading] = unlikeness(found, wanted)
            is_open = own and len(levels) < 8 and levels.any() and reading.dtype != dump.dtype.name
            if is_open and has_the_levels(reading.of(dump)):
                scores[reading] = 0.0
    others = sorted(scores, key=scores.__getitem__)
    others[2:] = [each for each in others[2:] if each.dtype == reference.dtype.name]
    likely = {each: scores[each] for each in others if scores[each] < min(1.2 * own + 0.01, 0.9)}
    own_type = (each for each in others if each.dtype == reference.dtype.name)
    likely |= {each: scores[each] for each in own_type if scores[each] < 0.05}  # if only in part
    if any(each.dtype.endswith("int8") for each in likely):  # A wrap-around hides which sign.
        likely |= {each: scores[each] for each in scores if each.dtype.endswith("int8")}
    # A float's bits are like its logarithm, so they may look righter than the float, if it is bent.
    floats = f"float{8 * dump.itemsize}"
    likely |= {
        each: score for each, score in scores.items() if each.dtype == floats and score < 0.9
    }
    fitting = f"float{8 * dump.nbytes / reference.size:g}"  # It is likely, however it looks.
    likely |= {each: score for each, score in scores.items() if each.dtype == fitting}
    if any(each.dtype == "float16" for each in likely):  # After a curve, bfloat16 passes for it.
        likely |= {x: scores[x] for x in scores if x.dtype == "bfloat16" and not x.is_swapped}
    if dump.dtype.kind in "iu" and dump[::2].any() and not dump[1::2].any():  # the upper halves
        wider = f"int{16 * dump.itemsize}"
        likely |= {each: score for each, score in scores.items() if each.dtype == wider}
    for each in sorted(integers, key=integers.__getitem__)[:1]:  # Wide ones may have any scale.
        if integers[each] < min(unlikeness(given, wanted) / 10, _BENEFIT):
            likely[each] = 0
    # Other bytes are seldom sane as float32, so a curve is the likelier cause of a difference.
    is_sane = dump.dtype == np.float32 and dump.size >= reference.size
    likely |= {AS_IT_CAME: own - _BENEFIT - 0.2 * is_sane} if own >= _BENEFIT else {}
    if dump.dtype.kind in "iu" and own >= _BENEFIT and np.mean(thinned(dump) == 0) > 0.9:
        likely[AS_IT_CAME] = -0.5  # A quantisation that leaves so few values hides their shape.
    if (sane := surest(dump)).dtype:  # A wrap-around leaves another distribution.
        likely[sane] = -1
    widened = {x: _unlikeliness(quantiles(x.of(dump[: 2**16])), wanted) for x in _widened(dump)}
    likely |= {
        x: widened[x] - 1
        for x in sorted(widened, key=widened.__getitem__)[:2]
        if widened[x] < min(own / 2, 0.5)
    }
    likely |= {x: unlikeness(quantiles(x.of(words)), wanted) for x in _packed(dump, reference.size)}
    yield from sorted(likely, key=likely.__getitem__)


def _widened(dump: Array) -> Iterator[Reading]:
    """Bits that were misread, and then converted: to a wider type, or to text, which has none."""
    for each, width in _every_reading(np.dtype(np.float32)) if dump.dtype == np.float64 else []:
        if each.words != "float32 read as float32" and not 4 * dump.size % width:
            yield each.after("dump.astype('float32')")
    sample, halves = thinned(dump, 1024), "dump.view('float16')"
    if dump.itemsize <= 2 or not sample.any():
        return
    if dump.dtype == np.float32 and not (np.float32(sample).view(np.uint32) << 16).any():
        code = "(dump.ravel().view('uint32') >> 16).astype('uint16')"
        yield Reading("float16", "float16 read as bfloat16", halves).after(code)
    unit = 1 if np.abs(sample).max() > 1 else 2**15  # A sound's samples are fractions.
    sizes = unit * np.abs(sample)
    if (sizes % 1).any() or not 256 <= np.median(sizes[sizes > 0]) <= sizes.max() < 2**16:
        return
    bits = ("dump" if unit == 1 else f"(dump * {unit})") + ".astype('int32').astype('uint16')"
    yield Reading("float16", "float16 read as 16-bit integers", halves).after(bits)
    name = "int16" if sample.min() < 0 else "uint16"
    code = f"dump.byteswap().view('{name}')"
    code = code if unit == 1 else f"({code} / {unit})"
    yield Reading(name, f"{name} in the other byte order (big-endian)", code).after(bits)


def _packed(dump: Array, size: int) -> Iterator[Reading]:
    """Several values in each integer, if that makes just `size` of them."""
    if dump.nbytes == (size + 1) // 2:
        for (first, shifts), name in product({"low": [4, 0], "high": [0, 4]}.items(), _BYTES):
            code = f"(dump.ravel().view('{name}')[:, None] << np.{name}({shifts}) >> 4).ravel()"
            yield Reading(name, f"{name[:-1]}4, two to a byte ({first} bits first)", code)
    if 3 * dump.nbytes == 2 * size:
        code = "(dump.ravel().view('uint16')[:, None] >> [11, 5, 0] & [31, 63, 31]).ravel()"
        yield Reading("uint16", "RGB565, packed into 16 bits", code)


def is_grey_and_alpha(dump: Array) -> bool:
    """Whether every second byte is an opaque 255, which is no half of a wider value."""
    return dump.dtype == np.uint8 and bool((dump[1::2] == 255).all())


def surest(dump: Array) -> Reading:
    """Wide floats do not have ordinary sizes by chance. With none, the dump as it came."""
    floats = {
        reading: (width != dump.itemsize, -width)
        for reading, width in _every_reading(dump.dtype)
        if reading.dtype.startswith(("float", ">f")) and width > 1 and not dump.nbytes % width
    }
    is_float = "float" in dump.dtype.name  # NumPy gives bfloat16 no kind.
    for reading in [AS_IT_CAME] * is_float + sorted(floats, key=floats.__getitem__):
        values = reading.of(dump)
        sizes = np.abs(thinned(values, 4096))
        usual = np.count_nonzero((sizes > 1e-9) & (sizes < 1e7))
        if usual > 0.99 * np.count_nonzero(sizes) and values[::2].any():  # or halves of wider ones
            return reading if values.itemsize > 2 else AS_IT_CAME  # Any two bytes make a float16.
    return AS_IT_CAME


def read_reference(path: FilePath, dtype: DTypeLike | None) -> Array:
    """With no `dtype` a raw file is float32, which would hide most bytes of another type."""
    is_raw = dump_format(find_file(path)) == "raw"
    values = read_within_limit(path, dtype if is_raw else None)
    if is_raw and dtype is None and not _may_be_float32(values):
        raise InvalidValueError(
            f"The reference {path} does not look like float32, and a raw file does not tell its "
            "type. Save it as .npy, or name the type with dtype= (--dtype in the command)."
        )
    return values


def _may_be_float32(values: Array) -> bool:
    """Integers are denormal. In narrower types the two halves are alike, and here they are not."""
    bits = np.unique(values[scattered(values.size, 4096)].view(np.uint32))
    if 2 * np.sum((bits > 0) & (bits < 2**23)) > np.sum((bits > 0) & (bits < 0xFF800000)):
        return False
    bits = bits[bits % 2**16 > 0]
    low, high = (np.sort((bits >> shift) % 128).astype(int) for shift in (8, 24))
    with np.errstate(all="ignore"):
        return bits.size < 8 or (np.abs(low - high).mean() > 12 and not surest(values).dtype)


def _every_reading(given: DType) -> Iterator[tuple[Reading, int]]:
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
            words = f"{name} in the other byte order (big-endian)"
            yield Reading(swapped, words, code.format(f"{view}.byteswap()")), width


def quantiles(values: Array, count: int = 32) -> Array:
    """Of a sample without its commonest value, which may be padding."""
    sample = thinned(values)
    levels, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if len(levels) < 2:
        return np.zeros(count)
    rest = np.repeat(levels, np.where(np.arange(len(levels)) == counts.argmax(), 1, counts))
    return np.asarray(
        rest[
            np.rint(np.linspace(0.3 / count, 1 - 0.3 / count, count) * (rest.size - 1)).astype(int)
        ]
    )


def unlikeness(found: Array, wanted: Array) -> float:
    """Of two sets of quantiles: 0 for the same distribution, at any scale."""
    x, y = found - found.mean(), wanted - wanted.mean()
    unlike = 1 - x @ y / np.sqrt((x @ x) * (y @ y))
    return float(unlike) if np.isfinite(unlike) else 2.0


def _unlikeliness(found: Array, wanted: Array) -> float:
    """Another scale counts for little, unless it is absurd."""
    stretch = abs(np.log10(np.ptp(found) / np.ptp(wanted)))
    return float(np.fmin(unlikeness(found, wanted) + 0.02 * stretch + (stretch > 5.5), 9))
