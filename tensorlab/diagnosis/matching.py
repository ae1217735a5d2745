"""Putting the questions to a dump. Samples make the guesses, and every value then judges them."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis import pictures
from tensorlab.diagnosis.addresses import placements
from tensorlab.diagnosis.candidates import (
    Candidate,
    candidates,
    every_order,
    nearest_layouts,
    packings,
    place,
    rank,
)
from tensorlab.diagnosis.fitting import MUCH_BETTER, NEGLIGIBLE, Comparison, Fit, Form
from tensorlab.diagnosis.losses import lost_range, lost_slices
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.readings import Reading
from tensorlab.diagnosis.reference import Reference, Reordering, reorderings
from tensorlab.diagnosis.values import UNCHANGED, Change, are_related, changes

MAX_CHECKED = 24  # Only a reference with hardly any detail leaves more than this after the sample.
_BLURRED_TOLERANCE = 0.06


class Matching:
    """`matches` has all that restore the reference. With none, one may be `cut_short` or `closest`.

    The closest is either an explanation of a fault that cannot be undone, or a mere near miss.
    """

    def __init__(
        self, dump: Array, reference: Reference, tolerance: float, reading: Reading, *, infer: bool
    ) -> None:
        self.dump, self.reference, self.tolerance = reading.of(dump), reference, tolerance
        self.cut_short: Match | None = None
        self.is_exhaustive = True
        self._match = partial(Match, dump=dump, reference=reference, reading=reading)
        self._near: list[Match] = []

        found = self._known_layouts([])
        if infer and not _is_settled(found):
            found = _best(found + self._inferred())
        if infer and (not found or found[0].inferred):
            found = _best(found + self._warped(blurred=not found))
        if not (found and found[0].fit.is_convincing):
            found = self._known_layouts(every_order(reference.shape, self.dump.size)) or found
        if not found or not (found[0].is_quantised or self._restores(found[0])):
            self.cut_short = self._find_cut()
            found = [] if self.cut_short else found
        self.reading, self.explanations = reading, found
        self.complexity = _numbers(found[0]) if found else 1e6 if self.cut_short else math.inf
        self.matches = [match for match in found if self._restores(match)]
        near = (match for match in self._near if self._is_near(match.fit))
        is_open = not self.matches and not self.cut_short
        self.closest = next(itertools.chain(found, near), None) if is_open else None

    def _known_layouts(self, others: Iterable[Layout]) -> list[Match]:
        """The engines' layouts are tried by name, which takes less evidence than to infer them."""
        size = self.dump.size
        self._candidates = candidates(self.reference.shape, size, [*packings("NCHW"), *others])
        exact = [each for each in self._candidates if each.addressing.size == size]
        judged = list(self._judge(self.dump, exact))
        found = _best([match for match in judged if match.fit.is_close])
        if not found:
            # A pooled buffer is longer than its tensor, and the last padding may be left off.
            longer = [each for each in self._holding(size) if each.addressing.size != size]
            judged += self._judge(self.dump, longer)
            found = _best([match for match in judged if _is_proven(match.fit)])
        self._near = sorted(self._near + judged, key=lambda match: match.error)
        orders = [
            list(alike) for _, alike in itertools.groupby(found or judged, lambda m: id(m.fit))
        ]
        if not found and others:
            return []
        if not found:  # Wrapped or mixed values mislead the sample, so try the plainest orders too.
            plain = [(each.layouts, Placement.of(each.addressing)) for each in exact[:2]]
            orders[2:] = [
                self._try(layouts, placement)
                for layouts, placement in plain
                if are_related(self.reference.values, placement.take(self.dump))
            ]
        explained = (self._explain(alike) for alike in orders)
        return (
            _best([each for alike in explained for each in alike])
            if found
            else next(filter(None, explained), [])
        )

    def _try(self, layouts: list[Layout], placement: Placement, tries: int = 1000) -> list[Match]:
        fit = Comparison(
            self.reference, placement.take(self.dump), self.tolerance, tries
        ).best_fit()
        return [self._match(layout, Reordering(), fit) for layout in layouts]

    def _inferred(self) -> list[Match]:
        for placement in placements(self.dump, self.reference):
            # Every number that was free to choose is another chance of a coincidence.
            tries = self.dump.size**placement.numbers
            layouts = nearest_layouts(placement, self.dump.size)
            alike = self._try(layouts or [Layout(placement.shape.axes)], placement, tries)
            alike = [replace(each, inferred=placement, is_split=not layouts) for each in alike]
            self._near.insert(0, alike[0])
            if found := [match for match in self._explain(alike, tries) if _is_proven(match.fit)]:
                return found
        return []

    def _explain(self, alike: list[Match], tries: int = 1000) -> list[Match]:
        """Go on from an order to the values. All of `alike` put them in the same order."""
        first = alike[0]
        if first.fit.is_close and not first.fit.max_error:
            return alike
        best = self._explain_values(first, self.reference, first.placement.take(self.dump), tries)
        if best and best[0].change.words.startswith("colour"):
            # A mix covers any order of the channels, and may be a known one in the plain order.
            tables = zip(first.placement.tables, self.reference.shape.axes, strict=True)
            plain = [np.sort(table) if axis == "C" else table for table, axis in tables]
            first = replace(
                first, inferred=Placement(self.reference.shape, plain, first.placement.base)
            )
            best = self._explain_values(
                first, self.reference, first.placement.take(self.dump), tries
            )
        return [replace(match, layout=each.layout) for match in best for each in alike]

    def _explain_values(
        self, match: Match, reference: Reference, values: Array, tries: int
    ) -> list[Match]:
        """The best account of `values`, if any. `match` has their fit by a scale and an offset."""
        if slices := lost_slices(reference, values):  # The rest must still agree.
            lost, where = slices
            reference = Reference(np.where(where, np.nan, reference.values), reference.shape)
            values = np.where(where, np.nan, values)
            match = replace(match, lost=lost, fit=self._fit(reference.values, values, tries))
        options = [match] if _is_proven(match.fit) or (match.fit.is_close and not slices) else []
        if not options or match.error > NEGLIGIBLE or match.fit.numbers:
            for change, expected, found in changes(reference, values):
                fit = self._fit(expected, found, tries, change)
                options += [replace(match, fit=fit, change=change)] * _is_proven(fit)
        best = _best(options)[:1]
        if best and best[0].change.undo and not slices:
            return [replace(best[0], lost=lost_range(reference, values))]
        return best

    def _fit(self, expected: Array, found: Array, tries: int, change: Change = UNCHANGED) -> Fit:
        reference = Reference(expected, Shape(expected.shape, self.reference.shape.axes))
        tolerance = max(self.tolerance, _BLURRED_TOLERANCE * change.is_blurred)
        comparison = Comparison(reference, found, tolerance, tries)
        # What is missing comes last, so no scale can follow it.
        return comparison.measure(Form()) if change.is_missing else comparison.best_fit()

    def _warped(self, *, blurred: bool) -> list[Match]:
        tries = self.dump.size
        for layout, shape in pictures.frames(self.dump, self.reference.shape):
            for reordering in reorderings(shape)[: 1 + (shape.extent("C") == 3)]:  # RGB or BGR
                placement = place(address(layout, shape), reordering)
                values = placement.take(self.dump)
                for warp, expected, shown in pictures.warps(self.reference, values, blurred):
                    fit = self._fit(expected, shown, tries, warp)
                    found = [self._match(layout, reordering, fit, inferred=placement)]
                    if not warp.is_blurred:
                        moved = Reference(expected, shape)
                        found = self._explain_values(found[0], moved, shown, tries)
                    if found and _is_proven(found[0].fit):
                        return [replace(found[0], change=warp.then(found[0].change))]
        return []

    def _restores(self, match: Match) -> bool:
        """Whether the fix, run on the whole dump, gives the reference."""
        if match.lost or not match.change.undo:
            return False
        if not match.change.words or match.change.is_missing:
            return True  # It is just this that the fit has shown.
        tolerance = max(self.tolerance, 2 * match.error)
        return Comparison(self.reference, match.mended(), tolerance, 1).measure(Form()).is_close

    def _holding(self, size: int) -> list[Candidate]:
        """The candidates whose last value lies within `size` elements."""
        shape = self.reference.shape
        last = {
            axis: np.array([[extent - 1]]) for axis, extent in zip(shape.axes, shape, strict=True)
        }
        last["C"] = np.arange(max(0, shape.extent("C") - 32), shape.extent("C"))
        return [each for each in self._candidates if np.max(each.addressing.offsets(last)) < size]

    def _judge(
        self, dump: Array, options: list[Candidate], *, cut: bool = False
    ) -> Iterator[Match]:
        ranked = list(rank(dump, self.reference, options)) if options else []
        hopeless = max(0.5, 10 * self.tolerance)
        last: tuple[Array, Fit] | None = None
        for number, (estimate, candidate, reordering) in enumerate(ranked):
            if (number or cut) and estimate > hopeless:  # The first may be a near miss.
                return
            if number == MAX_CHECKED:
                self.is_exhaustive = False
                return
            reference = self.reference
            if not cut:
                values = place(candidate.addressing, reordering).take(dump)
            elif part := self._present_part(dump, candidate, reordering):
                reference, values = part
            else:
                continue
            if last and not cut and np.array_equal(values, last[0]):
                fit = replace(last[1])  # In a featureless dump, many orders give the same values.
            else:
                fit = Comparison(reference, values, self.tolerance, len(ranked)).best_fit()
            last = values, fit
            if _is_proven(fit):
                hopeless = min(hopeless, 10 * fit.error + 0.01)
            for layout in candidate.layouts:
                yield self._match(layout, reordering, fit)

    def _find_cut(self) -> Match | None:
        # A copy that stopped early leaves a short file, or a whole one that ends in zeros.
        dump = self.dump[: written_size(self.dump)]
        whole = {id(each) for each in self._holding(dump.size)}
        options = [each for each in self._candidates if id(each) not in whole and dump.size]
        judged = list(itertools.islice(self._judge(dump, options, cut=True), 4))
        return next(iter(_best([match for match in judged if _is_proven(match.fit)])), None)

    def _present_part(
        self, dump: Array, candidate: Candidate, reordering: Reordering
    ) -> tuple[Reference, Array] | None:
        """The reference and the values, both NaN wherever the dump has already ended."""
        shape = self.reference.shape
        where = place(candidate.addressing, reordering).addresses()
        present = where < dump.size
        if present.sum() < 4:
            return None
        if where[present].max(initial=0) + 1 == present.sum() < dump.size:
            return None  # This would merely excuse wrong values as the first padding.
        expected = np.where(present, self.reference.values, np.float32("nan"))
        found = np.where(present, dump.take(where, mode="clip"), np.float32("nan"))
        return Reference(expected, shape), found

    def _is_near(self, fit: Fit) -> bool:
        rows = self.reference.rows
        if rows.size < 24 or not fit.compared:  # Something is always near to a few values.
            return False
        return 0 < fit.misfit < 0.5 or 0 < fit.wrong < 0.3 * _notable(self.reference)


def _notable(reference: Reference) -> int:
    """How many values are not the usual one, such as ReLU's zero."""
    rows = reference.rows
    usual = np.median(np.nan_to_num(rows.flat[:: rows.size // 1000 + 1].astype(float)))
    return int(np.count_nonzero(rows != usual))


def _is_settled(found: list[Match]) -> bool:
    """Whether no other order could do better. In a ramp, a negative scale can pass for a mirror."""
    if not found or found[0].fit.scale.min() < 0:
        return False
    is_exact = found[0].error < 10 * NEGLIGIBLE or bool(found[0].fit.rounding)
    return is_exact or not found[0].reference.is_smooth


def written_size(dump: Array) -> int:
    """The length of a dump without the zeros at its end."""
    written = dump[::-1] != 0
    return dump.size - int(written.argmax()) if written.any() else 0


def _is_proven(fit: Fit) -> bool:
    return fit.is_close and fit.is_convincing


def _numbers(match: Match) -> float:
    """How much was fitted or excused: the less, the better an explanation."""
    excused = 1 - match.fit.compared / match.placement.shape.size if match.lost else 0
    places = match.inferred.numbers / 100 if match.inferred else 0
    return match.fit.numbers + match.change.numbers + 100 * excused + places


def _best(matches: list[Match]) -> list[Match]:
    """Those that nothing beats, simplest first.

    In a smooth picture a wrong order can be within tolerance, and in a ramp a fitted scale can
    stand in for a transposition. Neither is a tie with an explanation that does better.
    """
    if not matches:
        return []
    least = min(match.error for match in matches)
    matches = [match for match in matches if match.error <= max(MUCH_BETTER * least, NEGLIGIBLE)]
    leader = min(matches, key=lambda match: (_numbers(match), match.error))
    luck = 1.02 + 4 / math.sqrt(
        max(leader.fit.compared, 1)
    )  # How much noise alone varies an error.
    tied = [
        match
        for match in matches
        if _numbers(match) == _numbers(leader) and match.error <= luck * leader.error + 1e-7
    ]
    return sorted(tied, key=lambda match: len(match.faults))
