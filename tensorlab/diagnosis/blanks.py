"""Was a slice lost, where nothing fits? In the dump's own shape it is blank, or is there twice."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.layout import NC4HW4, Layout, address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.pair import Pair
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, by_slice, gaps_between, scattered
from tensorlab.diagnosis.slices import FEWEST
from tensorlab.diagnosis.wording import listed
from tensorlab.words import counted

_MOST_SLICES = 1024  # Each is held against all the others.


def idle_slices(dump: Array, reference: Reference, layouts: list[Layout]) -> str:
    """In words: that along some axis, fewer slices tell anything than in the reference."""
    shape = reference.shape
    axes = [axis for axis in shape.axes if 1 < shape.extent(axis) <= shape.size / 4]
    ours = {axis: _survey(reference.values, shape, axis) for axis in axes}
    frames: dict[tuple[bool, int], str] = {}  # The sure ones rank first, and then the least loss.
    for layout, frame in _frames(dump.size, shape, layouts):
        values, is_sure, losses = Placement.of(address(layout, frame)).take(dump), False, []
        for axis in axes:
            # The dump may be transposed, so the reference's other axes of that length count too.
            alike = [ours[each] for each in axes if shape.extent(each) == shape.extent(axis)]
            is_blank, is_copy, count = _idle(*_survey(values, frame, axis), np.array(alike))
            spare = frame.extent(axis) - shape.extent(axis)
            is_sure |= 0 < spare <= count  # That is why the dump is larger.
            has_bars = axis in "HW" and reference.is_picture
            is_padded = (has_bars or (frame.size > shape.size and not spare)) and is_blank[-1]
            if count > max(spare, 0) and not is_padded:
                fates = {"a constant": is_blank[: shape.extent(axis)], "a copy": is_copy}
                words = (f"{x} in {listed(axis, mask)}" for x, mask in fates.items() if mask.any())
                losses.append((count, f"read as {layout}, it has {' and '.join(words)}"))
        if is_sure or losses:
            count, said = min(losses, default=(dump.size, ""))
            frames.setdefault((not is_sure, count), said)
    return frames[min(frames)] if frames else ""


def idle_rows(pair: Pair) -> str:
    """In words: that rows are constant, too few for a slice, such as one token of one head."""
    ours, theirs = (np.ptp(np.atleast_1d(each).astype(float), axis=-1) for each in pair[:2])
    count = int(np.sum((theirs == 0) & (ours > np.median(ours) / 2)))
    is_few = 0 < count < ours.size / max(ours.shape, default=1)
    is_lost = is_few and pair.found.shape[-1] >= 2 * FEWEST and np.median(ours) > 0
    return f"it has a constant in {counted(count, 'row')} along {pair.axes[-1]}" if is_lost else ""


def _idle(spans: Array, gaps: Array, ours: Array) -> tuple[Array, Array, int]:
    """The blank slices, the copies, and how many of them the reference's do not account for."""
    is_faint, is_twin = ours[:, 0] < 0.01, ours[:, 1] < 1e-6
    usual, least = np.sort(gaps)[3 * len(gaps) // 4], ours[:, 1][~is_twin].min(initial=0.01)
    idle = np.array([spans == 0, gaps < min(usual / 1000, least / 100)])
    due = np.sum([is_faint, is_twin], axis=2).max(axis=1)
    excess = np.maximum(idle.sum(axis=1) - due, 0)
    is_blank, is_copy = idle & (excess > 0)[:, None]
    return is_blank, is_copy, int(excess.sum())


def _frames(size: int, shape: Shape, layouts: list[Layout]) -> Iterator[tuple[Layout, Shape]]:
    """The shapes of that size, with a slice more or fewer, and with a pack's spare lanes."""
    steps = np.eye(len(shape), dtype=int)[np.greater(shape, 2)]
    for layout in layouts:
        frames = np.add(shape, [[0] * len(shape), *steps, *-steps])
        if layout is NC4HW4:
            frames[:, 1] += -frames[:, 1] % 4
        for extents in np.unique(frames[frames.prod(axis=1) == size], axis=0).tolist():
            yield layout, Shape(extents, shape.axes)


def _survey(values: Array, shape: Shape, axis: str) -> tuple[Array, Array]:
    """For each slice: its share of the widest range, and how unlike any earlier slice it is.

    A scale or an offset does not make two slices unlike, and a few levels do not make them alike.
    """
    rows = by_slice(values, shape.axes.index(axis))
    spans = rows.max(axis=1).astype(float) - rows.min(axis=1)
    spans /= spans.max(where=np.isfinite(spans), initial=0)
    if len(rows) > _MOST_SLICES or rows.shape[1] < FEWEST:
        return spans, np.full_like(spans, np.inf)
    rows = rows[:, scattered(rows.shape[1], 128)].astype(float)
    rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    has_levels = (np.diff(np.sort(rows)) > 0.01).sum(axis=1) >= FEWEST - 1
    is_pair = np.tri(len(rows), k=-1, dtype=bool) & has_levels & has_levels[:, None]
    gaps = gaps_between(rows, rows).min(axis=1, where=is_pair, initial=np.inf) / rows.shape[1]
    return spans, gaps
