"""Were the bytes read as the right type?

Whatever order the values are in, the right type gives them the reference's distribution.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.misreadings import AS_IT_CAME, Reading, every_reading, packed, widened
from tensorlab.diagnosis.reference import scattered, thinned
from tensorlab.errors import InvalidValueError
from tensorlab.io.dumps import dump_format
from tensorlab.io.files import FilePath, find_file
from tensorlab.io.sizes import read_within_limit

_BENEFIT = 0.003  # of the doubt, for the dump as it came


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
    for reading, width in every_reading(dump.dtype):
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
    scored = {x: _unlikeliness(quantiles(x.of(dump[: 2**16])), wanted) for x in widened(dump)}
    likely |= {
        x: scored[x] - 1
        for x in sorted(scored, key=scored.__getitem__)[:2]
        if scored[x] < min(own / 2, 0.5)
    }
    likely |= {x: unlikeness(quantiles(x.of(words)), wanted) for x in packed(dump, reference.size)}
    yield from sorted(likely, key=likely.__getitem__)


def splits_values(reading: Reading, dump: Array) -> bool:
    """Whether it gives the two unlike halves of each value, of which one follows the value."""
    halves = reading.of(dump)
    is_narrower = halves.size > dump.size
    return is_narrower and unlikeness(quantiles(halves[::2]), quantiles(halves[1::2])) > 0.1


def is_grey_and_alpha(dump: Array) -> bool:
    """Whether every second byte is an opaque 255, which is no half of a wider value."""
    return dump.dtype == np.uint8 and bool((dump[1::2] == 255).all())


def surest(dump: Array) -> Reading:
    """Wide floats do not have ordinary sizes by chance. With none, the dump as it came."""
    floats = {
        reading: (width != dump.itemsize, -width)
        for reading, width in every_reading(dump.dtype)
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
