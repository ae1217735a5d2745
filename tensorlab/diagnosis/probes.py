"""Recognising a few values of the reference in a dump, whatever was done to the values."""

import math
from collections.abc import Callable

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.placement import divisors
from tensorlab.diagnosis.reference import by_slice, row_dot, scattered

LONGEST = 64  # values in a probe
LARGE = 2**18  # In a larger dump, a short run fits somewhere by chance, and time is short.
_CALL_COST = 15_000  # What a search costs however small it is, in places looked at.


class LostTrackError(Exception):
    """Part of the reference is nowhere in the dump, so what was found was a coincidence."""


class Finder:
    """A `probe` lists indices of `values`, and its `offsets` say how they lie in `dump`."""

    shortest = 3, 7  # run that tells anything, in a small dump and in a large one
    enough = LONGEST  # A shorter probe is worth making longer.
    price = 0  # of judging a value, in places looked at

    def __init__(self, dump: Array, values: Array) -> None:
        self.dump, self.values = dump, values
        self.effort = 3 * dump.size + int(np.clip(100 * dump.size, 8e5, 4e6))  # until it gives up
        self._reserve = max(dump.size, 2_000_000)
        strides = np.unique([*divisors(dump.size), *divisors(values.size), *range(1, 9)])
        self._strides = np.append(strides, -strides)
        self._allowed = 0.0

    def leads(self, shape: Shape) -> list[tuple[int, Array]]:
        """Some indices, each with the addresses that may hold its value."""
        raise NotImplementedError

    def anchor(self, lead: int, grid: tuple[int, ...], side: int) -> int:
        """The index to start from, where runs lie along one side of a grid."""
        return lead

    def _wanted(self, probe: Array) -> Array:
        """What the dump should hold for these indices."""
        return np.asarray(self.values[probe])

    def _tests(self, wanted: Array) -> Array:
        """Rows of positions in a probe. A glance at each row rules out many places."""
        raise NotImplementedError

    def _passes(self, wanted: Array, found: list[Array]) -> Array:
        raise NotImplementedError

    def _misfit(self, wanted: Array, found: Array) -> Array:
        """Along the last axis: 0 for the same values, and about 1 for unrelated ones."""
        raise NotImplementedError

    def begin(self, probe: Array, steps: Array, places: Array) -> tuple[int, int]:
        """The address and the stride of a run. Its misfit tells how much noise to allow."""
        strides = self._strides[np.abs(self._strides) * np.ptp(steps) < self.dump.size]
        start, stride, misfit = self._locate(probe, steps, places[:, None], strides)
        if misfit > min(0.005 * len(probe), 0.1):  # A short run fits loosely by chance.
            raise LostTrackError
        self._allowed = 3 * misfit + 0.01
        chance = (3 * misfit + 0.02) ** (len({*self._wanted(probe)}) - 2)
        if chance * places.size * strides.size < 1e-3:  # It is worth following further.
            self.effort, self._reserve = self.effort + self._reserve, self._reserve // 2
        return start, stride

    def reach(self, probes: Array, guesses: Array, offsets: Array) -> Array:
        """For each row of guessed addresses, how many are right before the first wrong one."""
        wrong = self._judge(self._wanted(probes), guesses[..., None] + offsets) > self._allowed
        self.effort -= _CALL_COST // (1 if wrong[:, 0].all() else 8)
        self.effort -= self.price * wrong.size * offsets.size
        return np.where(wrong.any(axis=1), wrong.argmax(axis=1), len(probes))

    def search(self, probe: Array, offsets: Array, table: Array, periods: Array) -> int:
        """The next address of a table: a round stride from where a period began, or anywhere."""
        near = np.setdiff1d(np.add.outer(table[[-1, *-periods, 0]], self._strides), table[-64:])
        address, _, misfit = self._locate(probe, offsets, near, 1)
        if misfit > self._allowed:
            taken = table % self.dump.size  # by slices that may be equal to this one
            free = np.delete(np.arange(self.dump.size), taken)
            address, _, misfit = self._locate(probe, offsets, free, 1)
        if misfit > min(5 * self._allowed + 0.03, 0.25):
            return self._hole(offsets, table, periods)
        self._allowed = max(self._allowed, 1.5 * misfit)
        return address

    def _hole(self, offsets: Array, table: Array, periods: Array) -> int:
        """Where values were lost: a constant, where the pattern has them or else closest by."""
        due = table[-periods] + table[-1] - table[-1 - periods]
        near = table[-1] + self._strides[np.argsort(np.abs(self._strides), kind="stable")]
        places = np.r_[due[::-1], near, np.add.outer(table[:64], self._strides).ravel()]
        places = places[~np.isin(places, table)]
        places = places[(places + offsets.min() >= 0) & (places + offsets.max() < self.dump.size)]
        spans = np.ptp(self.dump[np.append(places, table[0])[:, None] + offsets], axis=1)
        is_flat = spans[:-1] <= 0.03 * spans[-1]  # It may have a little noise.
        if not is_flat.any():
            raise LostTrackError
        return int(places[is_flat.argmax()])

    def _locate(
        self, probe: Array, offsets: Array, starts: Array, strides: Array | int
    ) -> tuple[int, int, float]:
        """Which start and stride best put the probe at `start + stride * offsets`, and how well."""
        if self.effort < 0:
            raise LostTrackError
        starts, strides = (each.ravel() for each in np.broadcast_arrays(starts, strides))
        self.effort -= starts.size + _CALL_COST
        wanted = self._wanted(probe)
        for test in self._tests(wanted):
            if starts.size < 50:
                break
            found = [self.dump.take(starts + strides * offsets[i], mode="clip") for i in test]
            kept = np.flatnonzero(self._passes(wanted[test], found))
            starts, strides = starts[kept], strides[kept]
        starts, strides = np.append(starts[:4096], -1), np.append(strides[:4096], 0)
        misfits = self._judge(wanted[None], starts[:, None] + strides[:, None] * offsets)
        best = misfits.argmin()
        return int(starts[best]), int(strides[best]), float(misfits[best])

    def _judge(self, wanted: Array, addresses: Array) -> Array:
        found = self.dump.take(addresses, mode="clip").astype(float)
        inside = (addresses.min(axis=-1) >= 0) & (addresses.max(axis=-1) < self.dump.size)
        return np.where(inside, self._misfit(wanted.astype(float), found), np.inf)


class ByLevel(Finder):
    """The n-th largest value is still the n-th largest after any scale, clip or rising curve."""

    def __init__(self, dump: Array, values: Array) -> None:
        levels, counts = np.unique(dump, return_counts=True)
        rising = np.sort(values)
        pile, spare = counts.argmax(), dump.size - values.size  # A pile of one value is padding,
        if 0 < pile < len(levels) - 1:  # or, away from the ends that a clip leaves, a lost channel.
            own = np.diff(np.flatnonzero(np.diff(rising))).max(initial=1)
            spare = max(spare, counts[pile] - max(own, counts[pile - 1], counts[pile + 1]))
        counts[pile] -= min(spare, counts[pile] - 1)
        at = np.linspace(0, 1, min(values.size, 2048))
        ours, theirs = (
            x[np.rint(at * (x.size - 1)).astype(int)] for x in (rising, levels.repeat(counts))
        )
        # Values that are equal on either side are made equal on both.
        self._curve = _curve(ours, theirs)
        shared = self._curve(ours)
        super().__init__(_curve(theirs, shared)(dump), values)
        usual = float(np.ptp(np.quantile(shared, [0.01, 0.99])))  # A few may be massive.
        self._spread = min(float(shared.std()), 2 * usual or np.inf)

    def leads(self, shape: Shape) -> list[tuple[int, Array]]:
        sample = scattered(self.values.size, 2**14)
        _, first, counts = np.unique(self._wanted(sample), return_index=True, return_counts=True)
        rare = sample[first[counts <= np.median(counts)]]
        leads = []
        for anchor in rare[[-1, 0, len(rare) // 2]]:
            distance = np.abs(self.dump - self._wanted(anchor))
            near = np.flatnonzero(distance <= 0.1 * self._spread)
            if near.size > (most := max(1024, distance.size // 200)):
                near = near[np.argpartition(distance[near], most)[:most]]
            leads.append((anchor, near[np.argsort(distance[near])]))
        return leads

    def _wanted(self, probe: Array) -> Array:
        return self._curve(self.values[probe])

    def _tests(self, wanted: Array) -> Array:
        return np.argsort(-np.abs(wanted - wanted.mean()))[[*range(1, len(wanted)), 0], None]

    def _passes(self, wanted: Array, found: list[Array]) -> Array:
        return np.asarray(np.abs(found[0] - wanted[0]) < 0.25 * self._spread)

    def _misfit(self, wanted: Array, found: Array) -> Array:
        squares = np.square(found - wanted)
        count = squares.shape[-1]
        worst = squares.max(axis=-1) * (count >= 32)  # One may have just wrapped around.
        return np.asarray(np.sqrt((squares.sum(axis=-1) - worst) / count) / self._spread)


def _curve(knots: Array, targets: Array) -> Callable[[Array], Array]:
    """The one that takes each knot to its mean target."""
    if np.array_equal(knots, targets):
        return np.asarray
    levels, which = np.unique(knots, return_inverse=True)
    means = np.bincount(which, targets) / np.bincount(which)
    return lambda values: np.interp(values, levels, means).astype(np.float32)


class ByTrend(Finder):
    """Ups and downs outlast what levels do not: a scale for each channel, or rubbish as padding."""

    shortest = 5, 12
    enough = 12  # A longer one would span rows, each of which may have its own scale.
    price = 3  # as it sorts them
    _straight = 9  # Fewer values rise alike by chance, and must lie on a line.

    def leads(self, shape: Shape) -> list[tuple[int, Array]]:
        is_padded = self.dump.size > self.values.size
        used = np.flatnonzero(self.dump) if is_padded else np.arange(self.dump.size)
        count = min(max(2048, used.size // 250), used.size - 1)
        order = used[np.argpartition(self.dump[used], [count, -count])]
        # Which channel now has the largest values is not known, so a few take turns.
        inner = math.prod(shape[shape.axes.find("C") + 1 :])
        indices = np.arange(self.values.size).reshape(-1, shape.extent("C"), inner)
        return [
            (int(plane.flat[pick(self.values[plane])]), places)
            for plane in indices.swapaxes(0, 1)[:3]
            for pick, places in [(np.argmax, order[-count:]), (np.argmin, order[: count + 1])]
        ]

    def _tests(self, wanted: Array) -> Array:
        order, size = np.argsort(wanted), len(wanted)
        gaps = size // 2, size // 3, size // 5 + 1
        pairs = np.vstack([np.c_[order[:-gap], order[gap:]][:: size // 16 + 1] for gap in gaps])
        return np.asarray(pairs[np.diff(wanted[pairs])[:, 0] > 0.2 * wanted.std()])

    def _passes(self, wanted: Array, found: list[Array]) -> Array:
        return found[1] > found[0]

    def _misfit(self, wanted: Array, found: Array) -> Array:
        # Where a ReLU made the reference's values equal, the dump's may be in any order.
        order = np.lexsort([found, np.broadcast_to(wanted, found.shape)])
        found = np.take_along_axis(found, order, axis=-1)
        wanted, found = (x - x.mean(axis=-1, keepdims=True) for x in (np.sort(wanted), found))
        disorder, energy = found - np.sort(found), row_dot(found, found)
        # Of two that rise alike, the one that is closer to a straight line is better.
        bend = 1 - row_dot(wanted, found) / np.sqrt(row_dot(wanted, wanted) * energy)
        misfit = np.sqrt(row_dot(disorder, disorder) / energy) + 0.1 * bend
        if wanted.shape[-1] < self._straight:
            misfit = np.sqrt(np.abs(bend))
        misfit = np.nan_to_num(misfit, nan=1)
        return np.where(
            (np.ptp(wanted, axis=-1) == 0) & (np.ptp(found, axis=-1) == 0), 0.009, misfit
        )


class ByMiddle(ByTrend):
    """A clip flattens the extremes. So this starts from the run that is least likely to have one.

    That may be anywhere, which only a small dump allows.
    """

    largest = 2**15

    def leads(self, shape: Shape) -> list[tuple[int, Array]]:
        return [(0, np.flatnonzero(self.dump))]

    def anchor(self, lead: int, grid: tuple[int, ...], side: int) -> int:
        runs = by_slice(np.arange(self.values.size).reshape(grid), side)  # one in each column
        values = np.sort(self.values[runs], axis=0)
        reach = np.abs(values - np.quantile(values, [0.2, 0.8]).mean()).max(axis=0)
        ties = (np.diff(values, axis=0) == 0).sum(axis=0)
        return int(runs[0, np.lexsort([reach, ties])[0]])

    def begin(self, probe: Array, steps: Array, places: Array) -> tuple[int, int]:
        self._straight = ByTrend._straight
        found = super().begin(probe, steps, places)
        self._straight = 0  # The other runs may be clipped.
        return found


class ByRun(ByTrend):
    """One run alone, for values that have another offset in every row."""

    shortest = 5, 7
    enough = 0
