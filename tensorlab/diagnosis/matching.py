"""Which orders are tried on a dump, in turn, until one leaves nothing to be desired.

Samples make the guesses, and in `trials` every value then judges them.
"""

import itertools
import math

from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis import pictures
from tensorlab.diagnosis.addresses import placements
from tensorlab.diagnosis.cuts import find_cut, is_sheared, written_size
from tensorlab.diagnosis.digits import nearest_by_digits
from tensorlab.diagnosis.enlargements import other_rules, sources
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.misreadings import AS_IT_CAME, Reading
from tensorlab.diagnosis.misses import nearest_curve, nearest_miss, share_right
from tensorlab.diagnosis.omissions import omissions, shortened
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.probes import LARGE
from tensorlab.diagnosis.ranking import cost, is_settled, unbeaten
from tensorlab.diagnosis.readings import surest
from tensorlab.diagnosis.reference import Reference
from tensorlab.diagnosis.regroupings import regroupings, shifts
from tensorlab.diagnosis.slices import FEW
from tensorlab.diagnosis.sorting import by_rank
from tensorlab.diagnosis.streams import slips
from tensorlab.diagnosis.strides import flattenings, grey_as_colour, pitches, swaps, turns
from tensorlab.diagnosis.trials import Trials


class Matching:
    """`matches` has all that restore the reference. With none, one may be `cut_short` or `closest`.

    The closest is either an explanation of a fault that cannot be undone, or a mere near miss.
    """

    def __init__(
        self, dump: Array, reference: Reference, tolerance: float, reading: Reading, *, infer: bool
    ) -> None:
        self.raw, self.reference, self.tolerance, self.reading = dump, reference, tolerance, reading
        self.trials = trials = Trials(dump, reference, tolerance, reading)
        self.dump = trials.dump
        self._resized: list[Placement] = []

        found = trials.named(in_any_order=False, is_brief=not infer and dump.size > LARGE)
        if infer and (found or not is_sheared(trials)):
            found = self._inferred(found)
        self.matches = [match for match in found if trials.explainer.restores(match)]
        is_whole = self.matches or any(
            each.is_quantised
            or each.change.is_blurred
            or each.placement.end <= written_size(self.dump)
            for each in found[:1]
        )
        is_open = infer and not (is_whole or trials.presence)
        self.cut_short = find_cut(trials) if is_open else None
        is_plain_cut = self.cut_short and not (self.cut_short.fit.numbers or self.cut_short.moves)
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
            lacking = trials.explainer.lacking
            known = found or (lacking if lacking and reading in (AS_IT_CAME, surest(dump)) else [])
            self.closest = known[0] if known else self._nearest()

    @property
    def proves_its_type(self) -> bool:
        """Whether many values are the reference's as they stand, which no wrong type gives."""
        best = self.explanations[0] if self.explanations else self.cut_short or self.closest
        if not best or best.placement.shape != self.reference.shape:
            return bool(best and best.fit.is_convincing and not best.fit.plain_error)
        return share_right(self.reference, best.placed()) > 0.25

    def settle_for_a_curve(self) -> bool:
        """The last resort, for `closest`: an order that is right, whatever became of the values."""
        self.closest = nearest_curve(self.trials.near, self.tolerance)
        return bool(self.closest)

    def _nearest(self) -> Match | None:
        if self.reference.shape.size < FEW:
            return nearest_by_digits(self.trials)
        return nearest_miss(self.trials.near, self.dump, self.tolerance)

    def _inferred(self, found: list[Match]) -> list[Match]:
        """Past the engines' layouts. Each search runs only if those before it left room."""
        dump, reference, trials = self.dump, self.reference, self.trials
        is_as_large = dump.size == reference.shape.size
        if is_as_large and not is_settled(found):
            for each in turns(dump, reference):
                found += trials.proposed(each)
            found = unbeaten(found + self._regrouped())
        for each in [] if found else grey_as_colour(dump, reference):
            found = trials.proposed(each)
        is_photo = reference.shape.extent("C") <= 4 and reference.is_smooth
        is_rough = found and found[0].error > 0.003 and not found[0].change.words
        if not is_settled(found) or (is_photo and is_rough):
            found = self._pictured(found)
        is_exact = found and found[0].fit.is_exact and not found[0].change.is_blurred
        if not is_exact and (enlarged := self._enlarged()):
            found = unbeaten([each for each in found if not each.change.is_blurred] + enlarged)
        if is_as_large and not found:
            plain = Placement.of(address(Layout(reference.shape.axes), reference.shape))
            proposed = (trials.proposed(plain, pair) for pair in shifts(trials.pair(plain)))
            found = next(filter(None, proposed), [])
        is_warped = (x.change.is_blurred or x.placement.shape != reference.shape for x in found[:1])
        if is_as_large and all(is_warped):
            found = unbeaten(self._slipped()) or found
        if not is_settled(found) or (found[0].lost and trials.presence):
            is_quick = dump.size <= LARGE or (max(reference.shape) <= LARGE and trials.presence)
            inferred = itertools.chain(
                by_rank(dump, reference) if is_quick else [],
                placements(dump, reference, is_urgent=not found),
                flattenings(dump, reference),
                swaps(dump, reference),
                pitches(dump, reference) if dump.size > reference.shape.size else [],
            )
            found = unbeaten(found + next(filter(None, map(trials.proposed, inferred)), []))
        if not (found and found[0].fit.is_convincing):
            found = unbeaten(found + trials.named(in_any_order=True))
        return found

    def _regrouped(self) -> list[Match]:
        shape, found = self.reference.shape, []
        for order in self.reference.usual_orders:
            placement = Placement.of(address(Layout(order), shape))
            for pair in regroupings(self.trials.pair(placement), is_plain=order == shape.axes):
                found += self.trials.proposed(placement, pair)
        # Slices that seem lost would be the dump's, and lie elsewhere in the reference.
        return [each for each in found if not (each.lost and each.fit.compared < shape.size)]

    def _enlarged(self) -> list[Match]:
        """In the usual layouts, and in those of a picture which seemed resized."""
        shape = self.reference.shape
        addressings = (address(layout, shape) for layout in self.reference.usual_layouts)
        places = [Placement.of(each) for each in addressings if each.size == self.dump.size]
        places += [each for each in self._resized[:2] if each.shape == shape]
        places = [*{each.key: each for each in places}.values()]
        ways = sources(self.reference) if places else []
        pairs = ((at, pair) for at in places for pair in other_rules(self.trials.pair(at), ways))
        return [match for each in pairs for match in self.trials.proposed(*each)]

    def _slipped(self) -> list[Match]:
        """A buffer of pixels may be put into planes afterwards, and the other way round."""
        shape, found = self.reference.shape, []
        for stored, order in itertools.product(self.reference.usual_orders, repeat=2):
            if shape.size < 24 or (order != stored and shape.extent("C") != 3):
                continue
            placement = Placement.of(address(Layout(stored), shape))
            for pair in slips(self.trials.pair(placement), order):
                # A curve or a loss would excuse what tells this from a shift along an axis.
                matches = self.trials.proposed(placement, pair)
                found += [each for each in matches if each.change == pair.change and not each.lost]
        return found

    def _pictured(self, found: list[Match]) -> list[Match]:
        for proposals in pictures.warps(self.dump, self.reference, is_close=bool(found)):
            if found and found[0].fit.rounding:
                break  # Rounding accounts for the error. A blur would only average it away.
            self._resized += [at for at, pair in proposals if pair.change.is_blurred]
            warped = [match for each in proposals for match in self.trials.proposed(*each)]
            found = unbeaten(found + warped)
            # One that is merely within the tolerance may yet be resized.
            if found and (found[0].change.words or found[0].error < 0.003):
                break
        return found

    def _omitted(self) -> list[Match]:
        """In the usual layouts, and in those of a picture which seemed resized."""
        size, shape, layouts = self.dump.size, self.reference.shape, self.reference.usual_layouts
        places = [at for layout in layouts for at in shortened(size, shape, layout)]
        if self.reading.dtype:  # A wider type makes one slice of several.
            places = [each for each in places if 2 * each.shape.size >= shape.size]
        places += self._resized[:2]
        pairs = ((at, pair) for at in places for pair in omissions(*self.trials.pair(at)[:3]))
        return [match for each in pairs for match in self.trials.proposed(*each)]
