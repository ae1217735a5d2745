"""Working out where each value went, with no list of layouts.

However axes are split, turned or padded, a short run of the reference lies somewhere in the dump at
an even stride. That run is then a probe: wherever the next row, plane or channel went, the probe
finds it. An `index` counts the reference's elements in their order, and an `address` the dump's.
"""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.curves import ACTIVATIONS
from tensorlab.diagnosis.pair import evaluate
from tensorlab.diagnosis.placement import MOST_BLOCKS, Placement, divisors
from tensorlab.diagnosis.probes import (
    LARGE,
    LONGEST,
    ByLevel,
    ByMiddle,
    ByRun,
    ByTrend,
    Finder,
    LostTrackError,
)
from tensorlab.diagnosis.readings import quantiles, unlikeness
from tensorlab.diagnosis.reference import Reference, long_axes, unit_axes


def placements(dump: Array, reference: Reference, *, is_urgent: bool) -> Iterator[Placement]:
    """Likely ones, which every value has yet to confirm. Unless it `is_urgent`, look briefly."""
    found, wanted = (
        np.nan_to_num(each.astype(np.float32).ravel(), posinf=0, neginf=0)
        for each in (dump, reference.values)
    )
    shape = reference.shape
    if not 12 <= wanted.size <= found.size or not np.ptp(found) or not np.ptp(wanted):
        return
    if max(shape) == found.size:  # In a lone axis, a roll breaks the very runs that lead the way.
        theirs, ours = (np.fft.rfft((each - each.mean()) / each.std()) for each in (found, wanted))
        likeness = np.fft.irfft(theirs * ours.conj(), found.size) / found.size
        if 1 - likeness.max() < min(0.5, (1 - likeness[0]) / 2):
            yield Placement(shape, [(np.arange(n) + likeness.argmax()) % n for n in shape])
    is_large = found.size > LARGE
    ways = _disguises(found, wanted.reshape(shape))
    for kind, theirs, ours in itertools.islice(ways, 1 + is_urgent if is_large else None):
        runs = _runs(shape, kind.shortest[is_large], reference.is_smooth)
        finder = kind(theirs.astype(np.float32), ours.astype(np.float32).ravel())
        tries = itertools.product(enumerate(runs), enumerate(finder.leads(shape)))
        delay = 8 if is_large and kind is ByLevel else 2  # runs, before the next lead has a turn
        for (_, run), (_, lead) in sorted(tries, key=lambda each: each[0][0] + delay * each[1][0]):
            # In a picture a wrong run leads far, and would leave no effort for the right one.
            kept = finder.effort // 3 * (reference.is_smooth and not is_large)
            finder.effort -= kept
            try:
                yield _follow(finder, shape, *run, *lead).tidied(dump)
                if is_large:  # where that is no coincidence
                    return
                break
            except LostTrackError:
                finder.effort += kept
                if finder.effort < 0:
                    break


def _disguises(dump: Array, values: Array) -> Iterator[tuple[type[Finder], Array, Array]]:
    """The ways to look for the values, since some faults change which of two is the larger.

    Whatever the order is, such a fault leaves its mark on how the values are distributed.
    """
    if values.min() >= 0 and unit_axes(values):
        yield ByRun, dump, np.log(values + 1e-30)  # The dump may be from before the softmax.
    count = min(values.size, 1024)
    theirs, ours = quantiles(dump, count), quantiles(values, count)
    if (plain := unlikeness(theirs, ours)) > max(2e-4, 2 / count):
        scores = {}
        for code, inverse in ACTIVATIONS.values():
            for axis in long_axes(values) if "{mean}" in inverse else []:
                changed = evaluate(each := code.format(axis=axis), values)
                is_same_peak = np.isclose(changed.max(), dump.max(), rtol=0.005)  # tells the axis
                scores["x", each] = unlikeness(theirs, quantiles(changed, count)) - is_same_peak
            if not inverse and "{axis}" not in code:
                scores["x", code] = unlikeness(theirs, quantiles(evaluate(code, ours), count))
                scores[code, "x"] = unlikeness(quantiles(evaluate(code, theirs), count), ours)
        wrap = _wrap(theirs, ours)
        scores["x", wrap] = unlikeness(theirs, quantiles(evaluate(wrap, ours), count))
        for before, after in sorted(scores, key=scores.__getitem__)[:2]:
            if scores[before, after] < 0.3 * plain:
                yield ByLevel, evaluate(before, dump), evaluate(after, values)
    if is_wide := theirs.std() > 50 * (small := np.quantile(np.abs(theirs), 0.15)) > 0:
        own = np.quantile(np.abs(ours), 0.15) or small  # Beside boxes, all scores look alike.
        yield ByLevel, np.arcsinh(dump / small), np.arcsinh(values / own)
    if not (is_wide and dump.size > LARGE):
        yield ByLevel, dump, values
    if plain > 1e-6:  # Or else the values are the very same.
        yield ByTrend, dump, values
    if plain > 1e-3 and 0 < -values.min() < min(0.4, values.max() / 4):
        yield ByTrend, dump, values.clip(0)  # A SiLU or a GELU turns back below zero.
    if unlikeness(theirs, -ours[::-1]) < max(plain / 2, 1e-6):
        yield ByLevel, dump, -values
    if plain > 1e-6 and dump.size <= ByMiddle.largest:
        yield ByMiddle, dump, values


def _wrap(theirs: Array, ours: Array) -> str:
    """The overflow, signed or not, that takes the one set of quantiles closest to the other."""
    target = (theirs - theirs[0]) / np.ptp(theirs)
    period, phases = np.abs(ours).max() * 0.6, np.array([0, 0.5])
    for reach, count in (3.4, 61), (1.04, 21), (1.004, 11):
        periods = period * reach ** np.linspace(-1, 1, count)
        folded = np.sort((ours / periods[:, None] + phases[:, None, None]) % 1)
        phase, at = divmod(np.square(folded - target).sum(axis=-1).argmin(), count)
        period, phases = periods[at], phases[[phase]]
    return f"(x / {period} + {phases[0]}) % 1"


def _runs(shape: Shape, shortest: int, is_smooth: bool) -> list[tuple[int, int, int]]:
    """Each (axis, step, length) that may be evenly spaced in the dump, likeliest first."""
    ideal, longest = (7.1, 16) if shortest < 7 else (28, LONGEST)
    runs = [
        (axis, step, length)
        for axis, extent in enumerate(shape)
        for step in divisors(extent)
        for length in divisors(extent // step)
        if length >= shortest
        and (length <= longest or length == extent or len(divisors(length)) == 2)
    ]
    # A whole axis is best. A part of one must be long enough to tell, and short enough to be even.
    runs.sort(key=lambda r: (r[2] < 4, r[1] if r[2] < shape[r[0]] else 0, abs(r[2] - ideal)))
    # In a picture, short runs mislead for so long that a pixel shuffle must have its turn first.
    axis, width = shape.axes.find("W"), shape.extent("W")
    shuffled = [(axis, r, width // r) for r in (2, 3, 4, 8) if width % r == 0 and width >= 12 * r]
    return runs[:2] + shuffled * is_smooth + runs[2:]


def _follow(
    finder: Finder, shape: Shape, axis: int, step: int, length: int, lead: int, places: Array
) -> Placement:
    """Find the run that holds the anchor, which is at one of `places`; then the rest."""
    grid = (*shape[:axis], shape[axis] // step // length, length, step, *shape[axis + 1 :])
    names = shape.axes.replace(shape.axes[axis], shape.axes[axis] * 3)
    anchor = finder.anchor(lead, grid, axis + 1)
    # For each side of the grid, how many steps and how many indices lead away from the anchor.
    steps = [np.arange(n) - at for n, at in zip(grid, np.unravel_index(anchor, grid), strict=True)]
    indices = [each * math.prod(grid[side + 1 :]) for side, each in enumerate(steps)]
    run, some = axis + 1, _some(length)
    probe = anchor + indices[run][some]
    start, stride = finder.begin(probe, steps[run][some], places)
    offsets, tables = stride * steps[run][some], {run: stride * steps[run]}

    others = set(range(len(grid))) - {run}
    # Channels come last, since each may have a scale of its own.
    for side in sorted(others, key=lambda side: (names[side] == "C", -grid[side])):
        table = _extend(finder, np.array([start]), indices[side][steps[side] >= 0], probe, offsets)
        table = _extend(finder, table[::-1], indices[side][::-1], probe, offsets)
        tables[side] = table[::-1] - start
        if probe.size < finder.enough:
            some = _some(probe.size * grid[side])
            probe = np.add.outer(probe, indices[side]).flat[some]
            offsets = np.add.outer(offsets, tables[side]).flat[some]
    found = [tables[side] for side in range(len(grid))]
    found[axis : axis + 3] = [np.ravel(sum(np.ix_(*found[axis : axis + 3])))]
    placement = Placement(shape, found, start)
    if not placement.is_orderly(finder.dump.size):
        raise LostTrackError
    return placement


@lru_cache(maxsize=256)
def _some(count: int) -> Array:
    return np.random.default_rng(0).choice(count, min(count, LONGEST), replace=False)


def _extend(finder: Finder, table: Array, indices: Array, probe: Array, offsets: Array) -> Array:
    """The probe's address at each of `indices`, of which `table` has the first few.

    Addresses repeat their steps, so it is only where the pattern breaks that one must search.
    """
    every_period = np.union1d(divisors(finder.values.size), [4, 8, 16, 32])
    for _ in range(2 * MOST_BLOCKS + 32):  # A guess and a search for each block, and the doublings.
        if (known := len(table)) == len(indices):
            return table
        periods = every_period[every_period < known][::-1]
        rows = probe + indices[known : 2 * known + 64, None]

        def guesses(ahead: Array, periods: Array, table: Array = table) -> Array:
            laps, position = np.divmod(ahead, periods[:, None])
            lap = table[-1] - table[-1 - periods[:, None]]
            return np.asarray(table[position - periods[:, None]] + (laps + 1) * lap)

        reach = 0
        if periods.size:  # A few rows choose the period, and all rows say how far it holds.
            few = np.unique(np.geomspace(1, len(rows), 12).astype(int)) - 1
            best = finder.reach(rows[few], guesses(few, periods), offsets).argmax()
            guess = guesses(np.arange(len(rows)), periods[best, None])
            is_taken = np.isin(guess[0, :64], table[-64:])  # by an equal slice
            reach = np.append(is_taken.nonzero(), finder.reach(rows, guess, offsets)).min()
        more = guess[0, :reach] if reach else finder.search(rows[0], offsets, table, periods)
        table = np.append(table, more)
    raise LostTrackError
