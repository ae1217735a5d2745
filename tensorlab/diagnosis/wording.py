"""A placement in the words of those who port models."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.candidates import PACKS
from tensorlab.diagnosis.frames import SMALLEST
from tensorlab.diagnosis.placement import Piece, Placement, runs
from tensorlab.words import first_few

WRAPPING = ", wrapping around"  # which a shift that loses its end does not do
_REVERSED = {
    "H": "flipped vertically",
    "W": "mirrored left to right",
    "C": "channels in reverse order",
}
_COLOURS = {(2, 1, 0): "RGB swapped with BGR", (2, 1, 0, 3): "RGBA swapped with BGRA"}
_WOVEN = "pairs are interleaved against split in halves (as in rotary embeddings"
_UNITS = {"H": "row", "C": "channel", "N": "item"}


def moves(placement: Placement, is_picture: bool, is_split: bool) -> list[str]:
    """What was done inside each axis. The layout tells the order of the axes."""
    axes = placement.shape.axes
    found = {"C": "one plane in place of three"} if placement.is_grey else {}
    for axis in sorted(range(len(axes)), key=lambda each: -"WH".find(axes[each])):
        pieces = [piece for piece in placement.pieces if piece.axis == axis]
        is_told = is_split and is_picture and len(pieces) > 1  # by `splits`, but for any reversal
        tables = [piece.picks for piece in pieces] if is_told else [placement.tables[axis]]
        if any((np.diff(table) < 0).any() for table in tables):
            found[axes[axis]] = _move(axes[axis], np.argsort(placement.tables[axis]), pieces)
    for name, mask in placement.insertions.items():
        found[name] = f"with extra values after {listed(name, mask)}, which displace the rest"
    turned = [axis for axis in "HW" if found.get(axis) == _REVERSED[axis]]
    if turned and "H" in axes and "W" in axes:
        down, across = (placement.tables[axes.index(axis)].max() for axis in "HW")
        if 0 < down < across and len(turned) == 1:  # Columns are stored where rows should be.
            way = "clockwise" if turned == ["H"] else "anticlockwise"
            also = f"{found[turned[0]]} (which with H and W exchanged is turned by 90° {way})"
            found[turned[0]] = f"turned by 90° {way}" if is_picture else also
        elif 0 < down < across and is_picture:
            found["H"] = "turned by 90° and mirrored"
            del found["W"]
        elif down > across and len(turned) == 2:
            found["H"] = "turned by 180°"
            del found["W"]
    return [*found.values()]


def start(placement: Placement, *, has_bars: bool) -> str:
    """A picture `has_bars` if all around it is plain."""
    words, axes = f"starting at element {placement.base:,}", placement.shape.axes
    if has_bars and min(map(placement.shape.extent, "HW")) >= SMALLEST and not placement.insertions:
        row, column = sorted((np.sort(placement.tables[axes.index(a)]) for a in "HW"), key=max)
        if column[1] > 4 and placement.base % column[1] == 0 and placement.base < column[-1]:
            return f"{words} (whole rows in, as if letterboxed)"
        spare = column[1] - row[-1] - row[1]
        if spare > placement.base > 3 and abs(spare - 2 * placement.base) <= row[1]:
            return f"{words} (a margin on each side, as if letterboxed)"
    return words


def _move(axis: str, order: Array, pieces: list[Piece]) -> str:
    """`order` lists the positions along the axis in the order in which the dump has them."""
    size = len(order)
    if axis == "C" and size <= 4 and tuple(order) in _COLOURS:
        return _COLOURS[tuple(order)]
    if (np.diff(order) == -1).all():
        return _REVERSED.get(axis, f"{axis} in reverse order")
    if size > 4 and np.array_equal(order, np.arange(size) ^ 1):
        return f"neighbours along {axis} swapped (as U and V are between NV12 and NV21)"
    moved = np.flatnonzero(order != np.arange(size))
    part = np.arange(moved[0] - 1, moved[-1] + 2)  # The first and the last of a weave stay.
    if 8 <= part.size < size and part.size % 2 == 0 and 0 <= part[0] <= part[-1] < size:
        weaves = (part.reshape(halves).T.ravel() for halves in [(2, -1), (-1, 2)])
        if any(np.array_equal(order[part], each) for each in weaves):
            return f"in {listed(axis, np.isin(range(size), part))}, {_WOVEN})"
    block = int(np.gcd.reduce([size, *np.flatnonzero(np.diff(order) != 1) + 1]))
    if size // block <= 4 or len(pieces) == 1 + (block > 1):
        blocks = order[::block] // block
        if len(blocks) > 4 and (np.diff(blocks) % len(blocks) == 1).all():
            shift = (order.argmin() + size // 2) % size - size // 2
            return f"shifted along {axis} by {shift}{WRAPPING}"
        each = f"{_UNITS[axis]}s" if axis in _UNITS else axis
        what = each if block == 1 else f"the {len(blocks)} blocks of {axis}"
        like = {2: " (halves swapped)", 3: " (as gates are)", 4: " (as gates are)"}
        return f"{what} {_in_order(blocks)}" + like.get(len(blocks), "") * (block > 1)
    extents = tuple(len(piece.picks) for piece in pieces)
    stored = sorted(range(len(pieces)), key=lambda number: -pieces[number].stride)
    words = f"{axis} flattened in another order: it is {extents}"
    if stored != sorted(stored):
        words += f", transposed to {tuple(extents[number] for number in stored)}"
    if 2 in extents[-2:] and stored[-2:] == [len(pieces) - 1, len(pieces) - 2]:
        words += f", so {_WOVEN}{' or a channel shuffle' * (axis == 'C')})"
    elif stored == [1, 0]:
        words += " (as between channels first and channels last)"
    elif stored == [0, 2, 1] and extents[1] in PACKS:
        words += f" (as in NC{extents[1]}HW{extents[1]})"
    for piece, extent in zip(pieces, extents, strict=True):
        if (np.diff(piece.picks) < 0).any():
            how = "reversed (mirrored)" if piece.is_even else _in_order(np.argsort(piece.picks))
            words += f", with the {extent} {how}"
    return words


def splits(placement: Placement) -> str:
    """Axes that were cut up, and whose pieces lie among those of other axes."""
    axes, pieces = placement.shape.axes, placement.pieces
    owners = [piece.axis for piece in pieces]
    names = [
        axes[axis] + str(owners[:number].count(axis)) * (owners.count(axis) > 1)
        for number, axis in enumerate(owners)
    ]
    cut = {
        axes[axis]: " × ".join(str(len(piece.picks)) for piece in pieces if piece.axis == axis)
        for axis in owners
        if owners.count(axis) > 1
    }
    stored = sorted(range(len(pieces)), key=lambda number: -pieces[number].stride)
    is_shuffle = {"H", "W"} <= {*cut} or (
        "H" in axes and owners.count(axes.find("C")) > 1 and names[stored[-1]][0] == "C"
    )
    like = "a pixel shuffle (depth to space, or back)" if is_shuffle else "attention heads or tiles"
    like = "tiles" if [names[n] for n in stored[-4:]] == ["H0", "W0", "H1", "W1"] else like
    said = " and ".join(f"{axis} split into {extents}" for axis, extents in cut.items())
    return f"{said or 'regrouped'}, stored as {' '.join(names[n] for n in stored)}, as by {like}"


def gaps(placement: Placement) -> Iterator[str]:
    """The room between values, as far out as the first axis with an insertion."""
    axes, span, inner = placement.shape.axes, 1, "C"
    for piece in sorted(placement.pieces, key=lambda each: each.stride):
        if piece.stride > span and inner == "C" and piece.stride <= 4:
            place = "first" if placement.base % piece.stride else "last"
            yield f"with {piece.stride} channels in place of {span} (alpha or padding {place})"
        elif piece.stride > span:
            unit = "planes" if axes[piece.axis] in "NC" and "H" in axes else "rows"
            yield f"with {unit} of {span} padded to a pitch of {piece.stride}"
        span, inner = piece.stride * (int(piece.picks.max()) + 1), axes[piece.axis]
        if inner in placement.insertions:
            return


def listed(axis: str, mask: Array) -> str:
    """Some slices of an axis, as in "channel 2, 4 to 6"."""
    return f"{_UNITS.get(axis, f'{axis} index')} {first_few(_spans(np.flatnonzero(mask)))}"


def _in_order(numbers: Array) -> str:
    is_long = len(numbers) > 3 * len(spans := _spans(numbers))
    return f"in the order [{', '.join(spans if is_long else map(str, numbers))}]"


def _spans(numbers: Array) -> list[str]:
    return [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs(numbers)]
