"""The values of the dumps that have no name to go by: by likeness, else by their place."""

from bisect import bisect
from collections.abc import Container

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.layer_files import are_numbered, plain, unnumbered
from tensorlab.diagnosis.layer_scores import (
    FEWEST_TO_CORRELATE,
    RESCALED,
    Dump,
    distances,
    fingerprint,
)
from tensorlab.diagnosis.layer_values import Run, is_comparable

# Distances: that of rounding; of a good quantised port; and the most that is still a likeness.
SAME, NEAR, LIKE = 1e-4, 0.05, 0.5
_EQUAL = 1e-9  # Nearly even attention is within rounding of any other, and is not within this.


class Search:
    """Finds a value, a column of the table of distances, for each row that has no name for one.

    `owners` maps a column to its row. `copies` are rows with just the elements of an owner or a
    constant, as an engine's changes of layout are. The rows that are `left` fit nothing.
    """

    def __init__(self, table: Array, dumps: list[Dump], run: Run, owners: dict[int, int]) -> None:
        self._table, self._dumps, self._run = table, dumps, run
        self._columns = {name: column for column, name in enumerate(run.values)}
        self._required = {self._columns[name] for name in run.required if name in run.values}
        self._values = list(run.values.values())
        self._ops = [run.steps[name].op for name in run.values]
        self.owners: dict[int, int] = {}
        self.copies: set[int] = set()
        self.left = dict.fromkeys(range(len(dumps)))
        self._is_taken = np.zeros(table.shape[1], bool)
        self._fingerprints: set[int] = set()
        for column, row in owners.items():
            self._take(row, column)

    def complete(self, names: list[str]) -> None:
        """Use the surest evidence first. `names` are those of the rows."""
        unnamed = set(self.left)
        numbered = list(self.left) if are_numbered([names[row] for row in self.left]) else []
        self._by_value(_EQUAL)
        self._by_value(SAME, numbered)
        self._drop_constants()
        self._by_start(names, is_last_resort=False)
        self._by_place(numbered, is_last_resort=False)
        self._by_value(NEAR, numbered)
        self._by_start(names, is_last_resort=True)
        self._by_value(LIKE, numbered)
        self._by_place(numbered, is_last_resort=True)
        for column in sorted(self._required - self.owners.keys()):
            self._by_twin(column, unnamed)
        self._drop_strays(unnamed, is_numbered=bool(numbered))
        for row in sorted(self.copies & {*numbered}):
            self._by_omission(row)
        for row in self.copies & {*numbered[-1:]}:
            self._doubt_last(row)
        self._twins_in_turn(numbered)

    def _by_start(self, names: list[str], is_last_resort: bool) -> None:
        """As in MNN's NAME_raster_0. In noise, likeness cannot tell if a slight bias was added."""
        values = [plain(name) + "_" for name in self._columns]
        for row in reversed(list(self.left)):
            own, distance = (plain(names[row]), plain(unnumbered(names[row]))), self._table[row]
            limit = LIKE if is_last_resort else min(3 * distance.min(), NEAR)
            for column in self._free(row):
                is_due = is_last_resort and column in self._required
                is_likely = is_due or distance[column] < limit
                if is_likely and any(each.startswith(values[column]) for each in own):
                    self._take(row, column)
                    break

    def _drop_constants(self) -> None:
        """A quantised port has rounded its constants too, so these need only be much alike."""
        if not self.left:
            return
        constants = [each for each in self._run.constants if is_comparable(each) and each.any()]
        known, dumps = set(map(fingerprint, constants)), [self._dumps[row] for row in self.left]
        sizes = {flat.size for dump in dumps for flat in dump.readings}
        alike = [x for x in constants if x.size in sizes and x.size >= FEWEST_TO_CORRELATE]
        nearest = distances(dumps, alike).min(axis=1) if alike else np.ones(len(dumps))
        for row, dump, distance in zip(list(self.left), dumps, nearest, strict=True):
            if dump.fingerprint in known or distance < min(self._table[row].min() / 10, RESCALED):
                self.copies.add(row)
                del self.left[row]

    def _by_twin(self, column: int, unnamed: set[int]) -> None:
        """A Reshape or a Transpose changes no element, so its dump may have been taken for less."""
        for row in sorted(self.copies):
            if self._table[row, column] <= 2 * self._table[row].min() < NEAR:
                self.owners[column] = row
                return self.copies.remove(row)
        for own, row in list(self.owners.items()):
            if row in unnamed and self._table[row, column] <= 1.01 * self._table[row, own] < NEAR:
                self.owners[column] = row if own in self._required else self.owners.pop(own)
                return

    def _twins_in_turn(self, numbered: list[int]) -> None:
        """A dump is as like a value as like its transposition, so their numbers must decide."""
        twins: dict[int, list[int]] = {}
        for column in sorted(at for at, row in self.owners.items() if row in numbered):
            twins.setdefault(fingerprint(self._values[column]), []).append(column)
        for columns in twins.values():
            rows = sorted(self.owners[each] for each in columns)
            if self._table[rows, columns].max() < NEAR:
                self.owners.update(zip(columns, rows, strict=True))

    def _by_omission(self, row: int) -> None:
        """A step that does nothing leaves a copy of its input in its place, and spoils the next."""
        table, columns = self._table, {own: column for column, own in self.owners.items()}
        before = max((own for own in columns if own < row), default=None)
        after = min((own for own in columns if own > row), default=None)
        own = self._dumps[row].fingerprint
        twins = [each for each in columns if each < row and self._dumps[each].fingerprint == own]
        if before is None or not twins:
            return
        names, later = list(self._columns), 0 if after is None else table[after, columns[after]]
        for column in self._free(row):
            step = self._run.steps[names[column]]  # With no graph, it may read any earlier value.
            is_reader = not step.op or any(names[columns[each]] in step.reads for each in twins)
            is_in_place = columns[before] < column and (after is None or column < columns[after])
            is_spoilt = later > max(
                4 * table[row, columns[twins[-1]]], table[row, column] / 20, SAME
            )
            is_due = is_spoilt or names[column] in self._run.outputs
            if is_reader and is_in_place and is_due and column not in self.owners:
                self.owners[column] = row
                return self.copies.remove(row)

    def _doubt_last(self, row: int) -> None:
        """A last file with another's elements in no usual order may be the true, wrong output."""
        own = self._dumps[row].fingerprint
        twins = [each for each in self.owners.values() if self._dumps[each].fingerprint == own]
        if twins and self._table[row].min() > 2 * self._table[twins].min() + SAME:
            self.copies.remove(row)
            self.left[row] = None

    def _drop_strays(self, unnamed: set[int], *, is_numbered: bool) -> None:
        """If what is computed from a guess is far more exact, the file is something else.

        But a bias, or a join with other branches, hides most of a fault. So two poor dumps in a row
        are believed. So is a numbered one that is required, or after which the port gets worse.
        """
        errors = {row: self._table[row, column] for column, row in self.owners.items()}
        poor = {row for row, error in errors.items() if error > NEAR}
        before = max((errors[row] for row in errors if row < min(poor, default=0)), default=0)
        later: dict[str, float] = {}
        for name, column in reversed(self._columns.items()):
            worst = later.get(name, np.inf)
            if (row := self.owners.get(column)) is not None:
                is_due = is_numbered and (column in self._required or worst > 4 * before + 1e-9)
                is_sure = row not in unnamed or is_due or poor & {row - 1, row + 1}
                if not is_sure and errors[row] > max(NEAR, 20 * worst):
                    self.left[self.owners.pop(column)] = None
                else:
                    worst = errors[row]
            later |= {read: max(later.get(read, 0), worst) for read in self._run.steps[name].reads}

    def _by_value(self, limit: float, numbered: Container[int] = ()) -> None:
        """Of look-alikes, a numbered file takes the one that lies between its neighbours'."""
        known = sorted((row, column) for column, row in self.owners.items())
        columns = [-1, *(column for _, column in known), len(self._is_taken)]
        for row in sorted(self.left, key=lambda row: self._table[row].min()):
            distance, free = self._table[row], self._free(row)
            if row in numbered:
                at, is_alike = bisect(known, (row,)), distance <= max(2 * distance.min(), SAME)
                later = [each for each in free if each > columns[at]]
                between = [each for each in later if each < columns[at + 1] and is_alike[each]]
                free = between or (later if limit > NEAR else free)  # Numbers beat a loose match.
            best = min(free, key=distance.__getitem__, default=None)
            is_best = best is not None and distance[best] <= min(1.01 * distance.min(), SAME)
            if not is_best and self._dumps[row].fingerprint in self._fingerprints:
                self.copies.add(row)
                del self.left[row]
            # What is far more like a value that has its dump already is no dump of another.
            elif best is not None and distance[best] <= min(10 * distance.min(), limit):
                self._take(row, best)

    def _by_place(self, rows: list[int], is_last_resort: bool) -> None:
        """Pair a run of numbered files with the values that lie between their neighbours'."""
        columns = {row: column for column, row in self.owners.items()}
        start, run = -1, list[int]()
        for row in [*rows, None]:
            if row in self.left:
                run.append(row)
            elif row not in self.copies:
                end = len(self._is_taken) if row is None else columns[row]
                gap = sorted({at for each in run for at in self._free(each) if start < at < end})
                pairs = list(zip(run, gap, strict=False))
                fits = all(self._table[a, b] <= 1 and not self._is_rivalled(a, b) for a, b in pairs)
                if not (fits and len(gap) == len(run)):
                    pairs = self._first_of(run[0], gap) if is_last_resort and run else []
                for pair in pairs:
                    self._take(*pair)
                start, run = end, []

    def _first_of(self, row: int, gap: list[int]) -> list[tuple[int, int]]:
        """Where likeness ends, the fault is: the first value that is about as like as any."""
        counts = [flat.size for flat in self._dumps[row].readings]
        likeness, chance = 1 - self._table[row], max(0.1, 9 / counts[0])
        likely = [at for at in gap if likeness[at] >= 0.6 * likeness[gap].max(initial=0) - chance]
        # Padding makes many sizes fit, and an engine dumps the same kinds of layer throughout.
        # However wrong a ReLU's input is, its result has no negative value.
        usual = {self._ops[at] for at, own in self.owners.items() if self._table[own, at] < NEAR}
        is_rectified = self._dumps[row].readings[0].min() == 0
        likely.sort(
            key=lambda at: (
                self._values[at].size not in counts,
                is_rectified and self._values[at].min() < 0,
                self._ops[at] not in usual,
            )
        )
        return [(row, at) for at in likely[:1] if not self._is_rivalled(row, at)]

    def _is_rivalled(self, row: int, column: int) -> bool:
        best = self._table[row, self._free(row)].min()
        return bool(best < NEAR and 10 * best < self._table[row, column])

    def _free(self, row: int) -> list[int]:
        return np.flatnonzero(np.isfinite(self._table[row]) & ~self._is_taken).tolist()

    def _take(self, row: int, column: int) -> None:
        self.owners[column], self._is_taken[column] = row, True
        self._fingerprints.add(self._dumps[row].fingerprint)
        del self.left[row]
