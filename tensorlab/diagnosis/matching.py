"""Putting the questions to a dump. Samples make the guesses, and every value then judges them.

Orders are proposed by `candidates`, `regroupings`, `pictures`, `omissions` and `addresses`, until
one leaves nothing to be desired. Each then goes the same way, through `explaining`.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis import pictures
from tensorlab.diagnosis.addresses import placements
from tensorlab.diagnosis.candidates import likely_layouts, nearest_layouts, place
from tensorlab.diagnosis.doubts import is_doubtful, mends_all, mimics_a_cut
from tensorlab.diagnosis.explaining import Explainer
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.misses import nearest_curve, nearest_miss, share_right
from tensorlab.diagnosis.omissions import omissions, shortened
from tensorlab.diagnosis.pair import Kind, Pair, are_related, disorder, is_a_curve
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.probes import LARGE
from tensorlab.diagnosis.ranking import cost, is_settled, unbeaten
from tensorlab.diagnosis.readings import AS_IT_CAME, Reading, is_grey_and_alpha, surest
from tensorlab.diagnosis.reference import Reference, Reordering, long_axes, thinned
from tensorlab.diagnosis.regroupings import regroupings, shifts
from tensorlab.diagnosis.sorting import by_rank, sorted_line
from tensorlab.diagnosis.strides import flattenings, grey_as_colour, pitches, swaps, turns

MAX_CHECKED = 24  # Only a reference with hardly any detail leaves more than this after the sample.
_NAMED_TRIES = 400


class Matching:
    """`matches` has all that restore the reference. With none, one may be `cut_short` or `closest`.

    The closest is either an explanation of a fault that cannot be undone, or a mere near miss.
    """

    def __init__(
        self, dump: Array, reference: Reference, tolerance: float, reading: Reading, *, infer: bool
    ) -> None:
        self.dump = reference.masked_alike(reading.of(dump))
        self.reference, self.tolerance = reference, tolerance
        self.raw, self.reading, self.is_exhaustive = dump, reading, True
        self._match = partial(Match, dump=dump, reference=reference, reading=reading)
        self._near: list[Match] = []
        self._resized: list[Placement] = []
        self._values = Explainer(self.dump, reference, tolerance)
        self._seen: set[object] = set()

        found = self._named(in_any_order=False, is_brief=not infer and dump.size > LARGE)
        if infer and (found or not self._is_sheared()):
            found = self._inferred(found)
        self.matches = [match for match in found if self._values.restores(match)]
        is_whole = self.matches or any(
            each.is_quantised
            or each.change.is_blurred
            or each.placement.end <= written_size(self.dump)
            for each in found[:1]
        )
        is_open = infer and not (is_whole or self.line)
        self.cut_short = self._find_cut() if is_open else None
        is_plain_cut = self.cut_short and not self.cut_short.fit.numbers
        if infer and not (self.matches or is_plain_cut) and (omitted := self._omitted()):
            # A resize is judged on a blur, whose small error is no match for agreement in detail.
            is_sharp = any(each.error < 0.005 or each.fit.rounding for each in omitted)
            found = unbeaten([x for x in found if not (is_sharp and x.change.is_blurred)] + omitted)
            self.cut_short = self.cut_short if found[0].fit.numbers else None
        self.explanations = [] if self.cut_short else found
        self.complexity = math.inf
        if cut := self.cut_short:  # If what is there is exact, the type is right.
            self.complexity = 1e6 if cut.fit.max_error else 20
        if found:  # A tenth of the error is worth two fitted numbers.
            self.complexity = cost(found[0]) + 2 * math.log10(found[0].error + 1e-4)
        self.closest = None
        if not (self.matches or self.cut_short):
            # A wrong type bends values so far that some slices seem to have nothing left.
            lacking = self._values.lacking
            known = found or (lacking if lacking and reading in (AS_IT_CAME, surest(dump)) else [])
            self.closest = known[0] if known else nearest_miss(self._near, self.dump, tolerance)

    @property
    def proves_its_type(self) -> bool:
        """Whether many values are the reference's as they stand, which no wrong type gives."""
        best = self.explanations[0] if self.explanations else self.cut_short or self.closest
        if not best or best.placement.shape != self.reference.shape:
            return bool(best and best.fit.is_convincing and not best.fit.plain_error)
        return share_right(self.reference, best.placed()) > 0.25

    @cached_property
    def line(self) -> tuple[float, float] | None:
        """If all the values are there, in whatever order: their one scale and offset."""
        return sorted_line(self.dump, self.reference.values)

    @property
    def has_the_very_values(self) -> bool:
        return self.line == (1, 0)

    def settle_for_a_curve(self) -> bool:
        """The last resort, for `closest`: an order that is right, whatever became of the values."""
        self.closest = nearest_curve(self._near, self.tolerance)
        return bool(self.closest)

    def _inferred(self, found: list[Match]) -> list[Match]:
        """Past the engines' layouts. Each search runs only if those before it left room."""
        reference, is_as_large = self.reference, self.dump.size == self.reference.shape.size
        if is_as_large and not is_settled(found):
            for each in turns(self.dump, reference):
                found += self._propose(each, self._pair(each))
            found = unbeaten(found + self._regrouped())
        for each in [] if found else grey_as_colour(self.dump, reference):
            found = self._propose(each, self._pair(each))
        is_photo = reference.shape.extent("C") <= 4 and reference.is_smooth
        is_rough = found and found[0].error > 0.003 and not found[0].change.words
        if not is_settled(found) or (is_photo and is_rough):
            found = self._pictured(found)
        if is_as_large and not found:
            plain = Placement.of(address(Layout(reference.shape.axes), reference.shape))
            proposed = (self._propose(plain, pair) for pair in shifts(self._pair(plain)))
            found = next(filter(None, proposed), [])
        if not is_settled(found) or (found[0].lost and self.line):
            is_quick = self.dump.size <= LARGE or (max(reference.shape) <= LARGE and self.line)
            inferred = itertools.chain(
                by_rank(self.dump, reference) if is_quick else [],
                placements(self.dump, reference, is_urgent=not found),
                flattenings(self.dump, reference),
                swaps(self.dump, reference),
                pitches(self.dump, reference) if self.dump.size > reference.shape.size else [],
            )
            proposed = (self._propose(each, self._pair(each)) for each in inferred)
            found = unbeaten(found + next(filter(None, proposed), []))
        if not (found and found[0].fit.is_convincing):
            found = unbeaten(found + self._named(in_any_order=True))
        return found

    def _named(self, *, in_any_order: bool, is_brief: bool = False) -> list[Match]:
        """A large dump has many readings to go through, so the search in most `is_brief`."""
        judged = list(self._judge(self.dump, in_any_order=in_any_order))
        self._near += [alike[0] for alike, _ in judged]
        # A pooled buffer is longer than its tensor, and the last padding may be left off.
        close = [match for alike, _ in judged for match in alike if match.fit.is_close]
        exact = [match for match in close if match.addressing.size == self.dump.size]
        best = unbeaten(exact or [match for match in close if match.fit.is_convincing])
        if best:
            tried = [each for each in judged if each[0][0] in best]
        elif is_brief:
            tried = [each for each in judged[:1] if are_related(each[1].sample())]
        elif self.dump.size > LARGE and not self.reference.is_picture:
            tried = judged[:1] + [each for each in judged[1:8] if is_a_curve(each[1].sample())]
        else:  # In a ramp, many orders have a line for each channel, and crowd the plain ones out.
            tried = [x for at, x in enumerate(judged) if at < 8 or self._is_plain(x[0][0])]
        found: list[Match] = []
        for each in tried:
            found += self._explain(*each, _NAMED_TRIES)
            if found and not best and self.dump.size > LARGE and not self.reference.is_picture:
                break  # So many rough values fit in one order alone.
        return unbeaten([each for each in found if self._has_proof(each)])

    def _explain(self, alike: list[Match], pair: Pair, tries: int) -> list[Match]:
        """Values that are all there were only moved, though in a ramp that looks like a change."""
        found = self._values.explain(alike, pair, tries)
        for best in found[:1]:
            fit, change = best.fit, best.change
            is_own = change == pair.change or change.kind in (Kind.PART, Kind.ACTIVATION)
            if not is_own or change.is_lossy or fit.form.per_channel:
                return [] if self.line else found
            # A mask's two levels may have been inverted.
            is_scaled = fit.numbers and len(np.unique(thinned(self.dump))) > 2
            if is_scaled or (fit.max_error and not best.lost):
                return [] if self.has_the_very_values else found
        return found

    def _is_plain(self, match: Match) -> bool:
        return match.layout in self.reference.usual_layouts and not match.moves

    def _has_proof(self, match: Match) -> bool:
        """Only a layout of just the dump's size needs none, and is then reported as having none.

        But a lone peak is taken to any place by some move.
        """
        if match.moves and (self.reference.has_one_peak or (match.lost and self.dump.size < 12)):
            return match.fit.is_convincing and not match.lost
        return match.fit.is_convincing or match.addressing.size == self.dump.size

    def _judge(
        self, dump: Array, *, in_any_order: bool, cut: bool = False
    ) -> Iterator[tuple[list[Match], Pair]]:
        """The likeliest layouts with their fit by a line, in groups that place the values alike."""
        hopeless = max(0.3 if cut else 0.5, 10 * self.tolerance)
        ranked = likely_layouts(dump, self.reference, in_any_order=in_any_order, cut=cut)
        last = None
        for number, (estimate, (layouts, addressing), reordering) in enumerate(ranked):
            if (number or cut) and estimate > hopeless:  # The first may still be a near miss.
                return
            if number == MAX_CHECKED:
                self.is_exhaustive = False
                return
            if not self._is_new(placement := place(addressing, reordering), cut):
                continue
            pair = self._pair(placement)
            gone = placement.addresses() >= dump.size if cut else None
            if gone is not None:
                count = gone.size - np.count_nonzero(gone)
                if count < 4 or placement.addresses()[~gone].max() + 1 == count < dump.size:
                    continue  # This would merely excuse wrong values as the first padding.
            if cut or not last or not np.array_equal(pair.found, last[0].found):
                # A featureless dump repeats, and is fitted once.
                last = pair, self._values.fit(pair, _NAMED_TRIES, gone)
            fit = replace(last[1])
            hopeless = min(hopeless, 10 * fit.error + 0.01) if fit.is_convincing else hopeless
            yield [self._match(layout, reordering, fit) for layout in layouts], last[0]

    def _find_cut(self) -> Match | None:
        # A copy that stopped early leaves a short file, or a whole one that ends in zeros.
        dump, shape = self.dump[: written_size(self.dump)], self.reference.shape
        judged = self._judge(dump, in_any_order=dump.size < shape.size, cut=True)
        proven = [
            alike[0] for alike, _ in itertools.islice(judged, 4) if alike[0].fit.is_convincing
        ]
        for match in unbeaten(proven + self._pitched(dump)):
            pair = Pair(self.reference.values, match.placement.take(dump), shape.axes)
            is_doubted = mimics_a_cut(match, pair, self.dump) or is_doubtful(match, [])
            if not is_doubted and mends_all(pair, pair, match.fit):
                return match
        return None

    def _pitched(self, dump: Array) -> list[Match]:
        """Rows with a pitch, of which the last are missing."""
        for placement in pitches(dump, self.reference):
            fit = self._values.fit(
                self._pair(placement), _NAMED_TRIES, placement.addresses() >= dump.size
            )
            if fit.is_convincing:
                plain = Layout(placement.shape.axes)
                return [self._match(plain, Reordering(), fit, inferred=placement)]
        return []

    def _is_sheared(self) -> bool:
        """Such a picture is quickly proven, and would keep the other searches busy for long."""
        is_likely = self.dump.size == self.reference.shape.size and self.reference.is_picture
        cuts = self._pitched(self.dump) if is_likely and not self.line else []
        return any(2 * cut.fit.compared > self.dump.size for cut in cuts)

    def _omitted(self) -> list[Match]:
        """In the usual layouts, and in those of a picture which seemed resized."""
        size, shape, layouts = self.dump.size, self.reference.shape, self.reference.usual_layouts
        places = [at for layout in layouts for at in shortened(size, shape, layout)]
        places += self._resized[:2]
        pairs = ((at, pair) for at in places for pair in omissions(*self._pair(at)[:3]))
        return [match for each in pairs for match in self._propose(*each)]

    def _regrouped(self) -> list[Match]:
        shape, found = self.reference.shape, []
        for order in self.reference.usual_orders:
            placement = Placement.of(address(Layout(order), shape))
            for pair in regroupings(self._pair(placement), is_plain=order == shape.axes):
                found += self._propose(placement, pair)
        # Slices that seem lost would be the dump's, and lie elsewhere in the reference.
        return [each for each in found if not (each.lost and each.fit.compared < shape.size)]

    def _pictured(self, found: list[Match]) -> list[Match]:
        for proposals in pictures.warps(self.dump, self.reference, is_close=bool(found)):
            if found and found[0].fit.rounding:
                break  # Rounding accounts for the error. A blur would only average it away.
            self._resized += [at for at, pair in proposals if pair.change.is_blurred]
            found = unbeaten(
                found + [match for each in proposals for match in self._propose(*each)]
            )
            # One that is merely within the tolerance may yet be resized.
            if found and (found[0].change.words or found[0].error < 0.003):
                break
        return found

    def _is_new(self, placement: Placement, how: object) -> bool:
        count = len(self._seen)
        self._seen.add((how or "", placement.base, *(each.tobytes() for each in placement.tables)))
        return len(self._seen) > count

    def _pair(self, placement: Placement) -> Pair:
        return Pair(self.reference.values, placement.take(self.dump), self.reference.shape.axes)

    def _propose(self, placement: Placement, pair: Pair) -> list[Match]:
        if not self._is_new(placement, pair.change.words):
            return []
        if self.reference.has_one_peak and disorder(*pair.sample()[:2]) > 0.5:
            return []  # Some move takes a peak to any place. The other values must follow.
        # Every number that was free to choose is another chance of a coincidence.
        tries = self.dump.size**placement.numbers
        plain, fit = [Layout(pair.axes)], self._values.fit(pair, tries)
        layouts = plain if placement.is_grey else nearest_layouts(placement, self.dump.size)
        is_cut_up = len(placement.pieces) > len(long_axes(pair.found))
        if not (layouts or is_cut_up or placement.insertions):
            return []  # Whole axes run through each other, as when padding is taken for a slice.
        if any(gaps.mean() > 0.5 for gaps in placement.insertions.values()):
            return []  # The gaps are padding, and some of it was taken for blank slices.
        gap = math.gcd(*(piece.stride for piece in placement.pieces))
        is_part = gap == 2 or (gap in (4, 8) and self.reading.dtype) or placement.base % 2 > gap % 2
        if (
            is_part
            and (fit.max_error or self.dump.dtype.kind in "iu")
            and not is_grey_and_alpha(self.dump)
        ):
            return []  # Part of a wider value follows that value, and the type is the fault.
        match = partial(self._match, inferred=placement, is_split=not layouts, change=pair.change)
        alike = [match(each, Reordering(), fit) for each in layouts or plain]
        self._near += alike[:1] * (not pair.change.words)
        return [x for x in self._explain(alike, pair, tries) if x.fit.is_convincing]


def written_size(dump: Array) -> int:
    """The length of a dump without the zeros at its end."""
    written = dump[::-1] != 0
    return dump.size - int(written.argmax()) if written.any() else 0
