"""Bytes follow the reference under more than one type. Is the one that fits to be believed?"""

import numpy as np

from tensorlab.diagnosis.fitting import NEGLIGIBLE
from tensorlab.diagnosis.losses import ranges
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.misreadings import AS_IT_CAME
from tensorlab.diagnosis.pair import Kind, is_inside, residual
from tensorlab.diagnosis.readings import quantiles, splits_values, surest, unlikeness
from tensorlab.diagnosis.reference import by_channel, thinned
from tensorlab.diagnosis.slices import FEWEST

_FLOAT16_ONE = 0x3C00


def has_a_doubtful_type(match: Match) -> bool:
    if match.reading.dtype and (_passes_for_a_change(match) or _has_no_width(match)):
        return True
    is_free = match.fit.form.scaled or match.change.is_undone or Kind.MIX in match.change.kind
    is_free |= Kind.THRESHOLD in match.change.kind and match.fit.max_error > 0
    return (is_free and _is_bits_of_floats(match)) or hides_an_exp(match)


def _passes_for_a_change(match: Match) -> bool:
    """A wrong type bends values, and a fitted change may merely bend them back."""
    fit, kind, dtype = match.fit, match.change.kind, match.reading.dtype
    if Kind.WRAP in kind and match.reading.of(match.dump).dtype.kind in "iu":
        return True  # The other sign is the simpler account.
    if np.abs(np.log10(np.abs(fit.scale))).min() > 10:
        return True  # The right type needs no such scale.
    if match.reading.is_other_sign:
        moves = match.placed().astype(float) - match.placement.take(match.dump)
        moves = np.where(match.lost.gone if match.lost else False, np.nan, moves)
        is_even = not ranges(by_channel(moves, match.pair().axes * fit.form.per_channel))[1].any()
        is_on_a_peak = fit.scale.max() < 0 or (fit.is_peaky and match.change.is_lossy)
        if is_on_a_peak or ((fit.form.shifted or kind & (Kind.MIX | Kind.SCALES)) and is_even):
            return True  # One large value alone fits with either sign, and so does any offset.
    elif fit.form.scaled and match.is_quantised and match.reference.is_peaky:
        return True  # Any reading keeps a peak above a rest that has next to no levels.
    if Kind.GAMMA in kind and dtype.startswith("float8"):
        return True  # To read bytes as floats bends them, much as a gamma does.
    if fit.numbers > 1 and dtype.endswith("float16"):
        sizes = np.abs(thinned(match.placed()))
        if fit.form.shifted and np.fmax.reduce(sizes) < 2 * sizes[sizes > 0].min(initial=np.inf):
            return True  # Within a power of two, a short float is a line of its bits.
    if kind & (Kind.THRESHOLD | Kind.STEPS) and match.reading != surest(match.dump):
        return True  # A few levels are a few levels in any type.
    is_free_exp = "np.log(x)" in match.change.undo and match.change.numbers > 2
    if is_free_exp and match.dump.dtype.kind in "iu" and fit.error > 0.005:
        return True  # Integers that are read as floats follow an exp, to a few hundredths.
    # To read float16 as bfloat16 is much like taking it to the power of eight.
    is_rough = (fit.error > 0.002 and not fit.rounding) or fit.form.per_channel
    is_bent = fit.form.scaled and kind & (Kind.GAMMA | Kind.ACTIVATION)
    return bool(is_bent and (fit.scale.max() < 0 or (is_rough and dtype == "bfloat16")))


def _has_no_width(match: Match) -> bool:
    """Whether values were split or joined, and the fit does not show that they had to be."""
    dump, read, fit = match.dump, match.reading.of(match.dump), match.fit
    shape = match.reference.shape
    if read.size > dump.size:  # The upper part of a value follows that value.
        if fit.error <= NEGLIGIBLE and not match.change.words:
            return not fit.is_convincing and (read.size > shape.size or fit.max_error > 0)
        is_whole = dump.size >= shape.size or splits_values(match.reading, dump)
        is_more = fit.numbers or match.change.words or match.lost
        return not fit.is_convincing or bool(is_whole and is_more)
    if read.size == dump.size or not (fit.form.scaled or Kind.SCALES in match.change.kind):
        return False
    parts = dump.reshape(read.size, -1).T
    is_integer = read.dtype.kind in "iu"
    if is_integer and sum((each != each[0]).any() for each in parts) == 1:
        return read.size < shape.size or shape.extent("C") == 1  # The rest is lost, or is padding.
    if is_integer and match.lost and fit.rounding == f"steps of {256**dump.itemsize:.3g}":
        return True  # The lower part is the channel that was lost.
    steps = max(2, 256**read.itemsize / 1e6)  # A scale has seven digits.
    is_rough = fit.max_error * np.abs(fit.scale).max() > steps if is_integer else fit.error > 0.005
    are_alike = unlikeness(quantiles(parts[0]), quantiles(parts[-1])) < 0.1
    return bool(is_rough and (are_alike or (is_integer and read.size < shape.size)))


def _is_bits_of_floats(match: Match) -> bool:
    """Wide floats are known by their look. Short ones lie around 1.0, as a zero point may too."""
    dump, change = match.reading.of(match.dump), match.change
    if dump.dtype.kind not in "iu":
        return False
    if dump.itemsize != 2 and not (match.dump.itemsize == 2 and 0 < dump.max() < 2**16):
        return dump.itemsize > 2 and surest(dump) != AS_IT_CAME
    is_around_one = np.isclose(np.median(match.fit.offset), _FLOAT16_ONE, rtol=0.15)
    if Kind.ACTIVATION in change.kind and is_around_one:
        return True
    if not (change.words or match.fit.form.per_channel or match.dump.dtype.kind == "f"):
        return False
    is_unit = match.dump.dtype.kind == "f" and 0 <= dump.min() <= dump.max() <= _FLOAT16_ONE
    if is_unit and match.error > 0.002 and not match.fit.rounding:
        return True  # As they came they may be probabilities, whose bits follow the logits.
    # Within any power of two, a float's bits rise in a straight line from its exponent's.
    bits = thinned(dump[dump != 0])
    return bool(bits.size and np.ptp(bits) < 2**12 and 2**11 < bits[0] % 2**15 < 2**15 - 2**11)


def hides_an_exp(match: Match) -> bool:
    """A float's bits are a rough logarithm, so they follow what went into an exp.

    The true logarithm then follows it better.
    """
    dump = match.reading.of(match.dump)
    is_open = dump.dtype.kind in "iu" or (dump.itemsize == 2 and not match.change.words)
    is_open &= dump.itemsize in (2, 4) and dump.size >= FEWEST and not match.fit.plain_error < 0.01
    if not (is_open and match.placement.shape == match.reference.shape):
        return False
    pair, gone = match.pair(), match.lost.gone if match.lost else False
    x, y = pair._replace(expected=np.where(gone, np.nan, pair.expected)).sampled_rows()
    bits = np.nan_to_num(y).astype(dump.dtype).view(f"u{dump.itemsize}")
    widened = bits.astype(np.uint32) << (32 - 8 * dump.itemsize)  # as bfloat16 is
    floats = bits.view(f"f{dump.itemsize}"), widened.view(np.float32)
    views = np.where(is_inside(y), [y, *np.log(np.abs(floats), dtype=float)], np.nan)
    own, *logs = np.nan_to_num(np.abs(residual(x, views))).mean(axis=(1, 2))
    return bool(min(logs) < 0.7 * own)
