"""What lies beside the tensor in a dump: is it padding, or more of the tensor than is due?"""

import math

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.candidates import PACKS
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.reference import by_slice, thinned
from tensorlab.diagnosis.slices import FEWEST
from tensorlab.words import counted

_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)


def surplus(match: Match, shape: tuple[int, ...]) -> str:
    """What the dump's own `shape`, or the values beside the tensor, show to be a fault."""
    ours, dump = match.reference.shape, match.reading.of(match.dump)
    if shape == tuple(ours) and len(shape) > 1 and not match.addressing.is_row_major:
        return " But it has the reference's own shape, in which its values are misplaced."
    if dump.size <= ours.size or match.placement.shape != ours:
        return ""
    is_one_more = dump.size == ours.size + 1 > 2 and not match.moves
    if is_one_more and np.delete(dump, match.placement.addresses()).any():
        return " But the spare value is no zero, as if the model had one more class."
    if any(3 * piece.stride == 2 * dump.size for piece in match.placement.pieces):
        first, second, _ = dump.reshape(3, -1).astype(float)
        if np.abs(first - second).mean() < dump.std() / 20:
            return " But that padding is a copy, as if the first half was written twice."
    lanes = math.gcd(*(piece.stride for piece in match.placement.pieces))
    is_grey = lanes == 3 and np.array_equal(dump[::3], dump[1::3])
    if lanes not in (1, *PACKS) and not is_grey and _pads_with_values(match):
        return f" But that takes 1 value in {lanes}, and the others look like values too."
    is_wider = match.inferred and dump.size * ours[-1] == ours.size * (ours[-1] + 1)
    if is_wider and not (match.moves or ours[-1] % 2) and _pads_with_values(match):
        return " But each row's spare value is like the others, as if there were one more class."
    is_larger = len(shape) == len(ours) > 1 and min(np.subtract(shape, ours)) >= 0
    if is_larger and shape != tuple(ours) and match.placement.levels_beside(dump) > 1:
        return f" But its shape is {shape}, with values that the reference, {ours}, lacks."
    beyond = (_beyond(match, dump, axis) for axis, extent in enumerate(ours) if extent >= FEWEST)
    return next(filter(None, beyond), "")


def _beyond(match: Match, dump: Array, axis: int) -> str:
    """Whether one more slice of a picture follows the last. Padding is unlike it, or a copy."""
    taken = by_slice(match.placement.addresses(), axis)
    after = 2 * taken[-1] - taken[-2]
    if after.size < FEWEST or after.min() < 0 or after.max() >= dump.size:
        return ""
    if np.isin([after[:FEWEST], after[-FEWEST:]], taken).any():
        return ""
    slices = dump[taken[:: len(taken) // 64 + 1]].astype(float)
    before, last, following = dump[[*taken[-2:], after]] - slices.mean(axis=0)
    step, own, usual = (np.abs(x).mean() for x in (following - last, last - before, last))
    if own / 10 < step < min(3 * own, 0.7 * usual) and np.ptp(dump[after]):
        return " But the picture goes on past the reference's edge, as if it was not cropped."
    fill = dump[after[0]]
    is_grey = fill and 0.4 < (fill - slices.min()) / np.ptp(slices) < 0.55 and own < 0.7 * usual
    is_bar = is_grey and (dump[after] == fill).all()
    return f" But a bar of {fill:.4g} follows the picture, as if letterboxed." * bool(is_bar)


def unchecked(match: Match) -> str:
    """What may be a fault and may be none.

    A pooled buffer has a tail. So has a tensor with more rows, or with black bars below.
    """
    if _pads_with_values(match):
        return " But that padding has values like the tensor's own, which went unchecked."
    size = match.reading.of(match.dump).size
    spare = size - max(match.placement.end, match.addressing.size)
    is_pitch = any(size == each.stride * len(each.picks) for each in match.placement.pieces)
    is_felt = spare > size / 50 and not (match.has_spare_plane or is_pitch)
    more = counted(spare, "more element follows", "more elements follow")
    return f" But {more} it, which went unchecked." * is_felt


def _pads_with_values(match: Match) -> bool:
    """Whether gaps that no engine's layout has are filled with values spread like the tensor's."""
    if not match.inferred or match.placement.end == match.placement.shape.size:
        return False
    dump, placement = match.reading.of(match.dump), match.placement
    spare = thinned(np.delete(dump[: placement.end], placement.addresses().ravel()))
    if len(np.unique(spare)) < 2:
        return False
    ours, theirs = np.quantile(thinned(match.placed()), _SHARES), np.quantile(spare, _SHARES)
    return bool(np.abs(theirs - ours).max() < np.ptp(ours) / 4)
