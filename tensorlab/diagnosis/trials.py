"""Trying an order on a dump: an engine's layout, or one that was worked out.

Each goes the same way, through `explaining`, and none is tried twice.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from tensorlab.core.layouts.layout import Layout
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.candidates import likely_layouts, nearest_layouts, place
from tensorlab.diagnosis.explaining import Explainer
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.misreadings import Reading
from tensorlab.diagnosis.pair import Kind, Pair, are_related, disorder, is_a_curve
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.probes import LARGE
from tensorlab.diagnosis.ranking import unbeaten
from tensorlab.diagnosis.readings import is_grey_and_alpha
from tensorlab.diagnosis.reference import Reference, Reordering, long_axes, thinned
from tensorlab.diagnosis.sorting import Presence, presence

MAX_CHECKED = 24  # Only a reference with hardly any detail leaves more than this after the sample.
NAMED_TRIES = 400


class Trials:
    """`near` gathers every order that was tried, with its line, in case nothing fits."""

    def __init__(
        self, raw: Array, reference: Reference, tolerance: float, reading: Reading
    ) -> None:
        self.dump = reference.masked_alike(reading.of(raw))
        self.reference, self.tolerance, self.reading = reference, tolerance, reading
        self.match = partial(Match, dump=raw, reference=reference, reading=reading)
        self.explainer = Explainer(self.dump, reference, tolerance)
        self.near: list[Match] = []
        self.is_exhaustive = True
        self._seen: set[object] = set()

    @cached_property
    def presence(self) -> Presence:
        return presence(self.dump, self.reference.values)

    def named(self, *, in_any_order: bool, is_brief: bool = False) -> list[Match]:
        """A large dump has many readings to go through, so the search in most `is_brief`."""
        judged = list(self.layouts(self.dump, in_any_order=in_any_order))
        self.near += [alike[0] for alike, _ in judged]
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
            found += self._explain(*each, NAMED_TRIES)
            if found and not best and self.dump.size > LARGE and not self.reference.is_picture:
                break  # So many rough values fit in one order alone.
        return unbeaten([each for each in found if self._has_proof(each)])

    def layouts(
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
            pair = self.pair(placement)
            gone = placement.addresses() >= dump.size if cut else None
            if gone is not None:
                count = gone.size - np.count_nonzero(gone)
                if count < 4 or placement.addresses()[~gone].max() + 1 == count < dump.size:
                    continue  # This would merely excuse wrong values as the first padding.
            if cut or not last or not np.array_equal(pair.found, last[0].found):
                # A featureless dump repeats, and is fitted once.
                last = pair, self.explainer.fit(pair, NAMED_TRIES, gone)
            fit = replace(last[1])
            hopeless = min(hopeless, 10 * fit.error + 0.01) if fit.is_convincing else hopeless
            yield [self.match(layout, reordering, fit) for layout in layouts], last[0]

    def proposed(self, placement: Placement, pair: Pair | None = None) -> list[Match]:
        """An order that was worked out. `pair` is given if the values must be moved further."""
        pair = pair or self.pair(placement)
        if not self._is_new(placement, pair.change.words):
            return []
        if self.reference.has_one_peak and disorder(*pair.sample()[:2]) > 0.5:
            return []  # Some move takes a peak to any place. The other values must follow.
        # Every number that was free to choose is another chance of a coincidence.
        tries = self.dump.size**placement.numbers
        plain, fit = [Layout(pair.axes)], self.explainer.fit(pair, tries)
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
        match = partial(self.match, inferred=placement, is_split=not layouts, change=pair.change)
        alike = [match(each, Reordering(), fit) for each in layouts or plain]
        self.near += alike[:1] * (not pair.change.words)
        return [x for x in self._explain(alike, pair, tries) if x.fit.is_convincing]

    def pair(self, placement: Placement) -> Pair:
        return Pair(self.reference.values, placement.take(self.dump), self.reference.shape.axes)

    def _explain(self, alike: list[Match], pair: Pair, tries: int) -> list[Match]:
        """Values that are all there were only moved, though in a ramp that looks like a change."""
        found = self.explainer.explain(alike, pair, tries)
        for best in found[:1]:
            fit, change = best.fit, best.change
            is_own = change == pair.change or change.kind in (Kind.PART, Kind.ACTIVATION)
            if not is_own or change.is_lossy or fit.form.per_channel:
                return [] if self.presence else found
            # A mask's two levels may have been inverted.
            is_scaled = fit.numbers and len(np.unique(thinned(self.dump))) > 2
            if is_scaled or (fit.max_error and not best.lost):
                return [] if self.presence == Presence.EXACT else found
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

    def _is_new(self, placement: Placement, how: object) -> bool:
        count = len(self._seen)
        self._seen.add((how or "", placement.key))
        return len(self._seen) > count
