"""Going on from an order to the values: the losses, then the changes, then the doubts."""

import itertools
import math
from dataclasses import replace

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis import pictures
from tensorlab.diagnosis.disguises import hides_a_fault
from tensorlab.diagnosis.doubts import (
    BLURRED_TOLERANCE,
    fits_noise,
    is_doubtful,
    is_relative_noise,
    is_saturated,
    mends_all,
)
from tensorlab.diagnosis.faint import faint_faults, slight_curve
from tensorlab.diagnosis.fitting import MUCH_BETTER, NEGLIGIBLE, Comparison, Fit, Form
from tensorlab.diagnosis.foretold import foretold, mimicked
from tensorlab.diagnosis.harm import Harm
from tensorlab.diagnosis.losses import lost_slices
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.merges import lost_bulk, lost_range
from tensorlab.diagnosis.misses import follows, moves_in_vain
from tensorlab.diagnosis.pair import Change, Kind, Pair, is_a_curve
from tensorlab.diagnosis.parts import partial_changes
from tensorlab.diagnosis.plateaus import lost_plateaus
from tensorlab.diagnosis.ranking import cost, unbeaten
from tensorlab.diagnosis.reference import Reference
from tensorlab.diagnosis.rivals import is_outdone
from tensorlab.diagnosis.row_lines import row_lines
from tensorlab.diagnosis.substitutes import substitutes
from tensorlab.diagnosis.type_doubts import has_a_doubtful_type
from tensorlab.diagnosis.values import changes

Options = dict[Match, Pair]  # Each account, with the pair that its line was fitted to.


def _without(gone: Array, pair: Pair) -> Pair:
    expected, found = (np.where(gone, np.float32("nan"), each) for each in pair[:2])
    return pair._replace(expected=expected, found=found)


def _is_belied_by_its_loss(match: Match) -> bool:
    """A clip or a curve leaves a scale in most channels, and a line goes through any two peaks."""
    if match.placement.insertions and not match.harm:
        return True  # The slices that seem a little wrong may be the ones that were displaced.
    is_bent = match.fit.form.per_channel and not match.harm & (Harm.ERASED | Harm.RANGE | Harm.BULK)
    is_on_peaks = Harm.BULK in match.harm and match.fit.numbers > 1
    return ((is_bent or is_on_peaks) and not match.has_own_scale) or moves_in_vain(match)


def _is_a_line(match: Match, pair: Pair, whole: Pair) -> bool:
    """Whether its scale and offset account for all that is not lost."""
    fit = match.fit
    is_fit = fit.is_convincing or (fit.is_close and not match.lost)
    if is_fit and match.lost and fit.form.per_channel:
        is_fit = mends_all(pair, pair, fit)
    return is_fit and not hides_a_fault(whole, pair, fit)


def _with_its_loss(match: Match, before: Pair, after: Pair) -> Match:
    """A range or a faint part can be lost within the error that is allowed."""
    if not (match.change.is_lossy or match.lost):
        ordered = after if Kind.PART in match.change.kind else before
        match = replace(match, lost=lost_range(ordered, match.fit))
    if match.lost or match.change.words:
        return match
    mended = before._replace(found=match.mended())
    faint = faint_faults(*mended[:3])
    is_erased = faint and Harm.ERASED in faint.harm  # A lost slice fills a range of its own.
    return replace(match, lost=faint if is_erased else lost_plateaus(mended) or faint)


class Explainer:
    """`lacking` gathers the orders with a slice lost, and the rest on a curve of any kind."""

    def __init__(self, dump: Array, reference: Reference, tolerance: float) -> None:
        self.dump, self.reference, self.tolerance = dump, reference, tolerance
        self.lacking: list[Match] = []

    def explain(self, alike: list[Match], pair: Pair, tries: int) -> list[Match]:
        """`alike` share an order, and its fit by a line. `tries` is how many orders were tried."""
        match = alike[0]
        if match.fit.is_close and not match.fit.max_error:
            return alike
        if best := self._foretold(match, pair, tries):
            best = None if has_a_doubtful_type(best) else best
        else:
            best = self._fitted(match, pair, tries)
        return [replace(best, layout=each.layout) for each in alike] if best else []

    def _foretold(self, match: Match, pair: Pair, tries: int) -> Match | None:
        is_far = not pair.change.words and match.fit.plain_error >= 0.1
        for sure in itertools.chain(foretold(pair), mimicked(pair, match.fit)) if is_far else []:
            exact = Reference(sure.expected, Shape(sure.expected.shape, pair.axes))
            fit = Comparison(exact, sure.found, self.tolerance, tries).measure(Form())
            fit = replace(fit, is_close=True, is_convincing=True)
            return replace(match, fit=fit, change=sure.change)
        return None

    def _fitted(self, plain: Match, whole: Pair, tries: int) -> Match | None:
        """Lost slices are set aside, and the best account of the rest is put to the doubts."""
        match, pair, is_noise = plain, whole, is_relative_noise(whole, plain.fit)
        if slices := lost_slices(whole, plain.fit):
            has_room = whole.found.size == 2 * self.reference.shape.size  # as a second pack gives
            is_vague = plain.inferred or slices.gone.mean() >= 0.5
            if has_room or (is_vague and plain.has_values_beside):
                return None
            pair = whole._replace(found=np.where(slices.gone, np.nan, whole.found))
            match = replace(plain, lost=slices, fit=self.fit(pair, tries, slices.gone))
            is_open = not (pair.change.words or plain.has_values_beside)
            if is_open and (is_a_curve(pair.sample()) or follows(pair, self.reference)):
                fit = match.fit
                if fit.numbers:  # If this is all that can be said, the line was not believed.
                    fit = self._comparison(_without(slices.gone, pair), tries).measure(Form())
                self.lacking.append(replace(match, fit=fit))
        options = {match: pair} if _is_a_line(match, pair, whole) else {}
        if not (is_noise or (options and match.fit.is_exact)):
            options = self._by_changes(match, pair, whole, options, tries)
        for each in substitutes(pair) if all(x.change.words for x in options) else []:
            fit = self.fit(each, tries, slices and slices.gone)
            if fit.is_convincing and not fit.numbers and mends_all(each, each, fit):
                options[replace(match, fit=fit, change=each.change)] = each
        if not (slices or pair.change.words or is_noise):
            options = self._by_parts(match, pair, options, tries)
        for best in unbeaten([*options])[:1]:
            if not (is_doubtful(best, [*options]) or is_outdone(best, options[best])):
                best = _with_its_loss(best, pair, options[best])
                if not (best.lost and _is_belied_by_its_loss(best)):
                    return best
        return None if pair.change.words else self._beside_bulk(plain, whole, tries)

    def _by_changes(
        self, match: Match, pair: Pair, whole: Pair, options: Options, tries: int
    ) -> Options:
        """The options, and each curve or limit that fits. `whole` still has any lost slices."""
        trusted = pictures.flat_parts(pair) if pair.change.is_blurred else pair
        options, allowed, least = dict(options), self._allowed(pair.change), math.inf
        for error, each in changes(pair, trusted, allowed, is_close=bool(options)):
            numbers = each.change.numbers
            is_simpler = all(numbers < x.change.numbers + x.fit.numbers for x in options)
            if error > 1.3 * least + NEGLIGIBLE and not is_simpler:
                break
            is_blunt = match.is_quantised or Kind.CLIP in each.change.kind
            is_blunt |= pair.found.size < 64 and np.allclose(each.found, pair.found, 0.01, 0)
            if each.change.is_undone and match.fit.is_close and is_blunt:
                continue  # It would merely move an end onto a step, or erase the noise.
            fit = self.fit(each, tries, match.lost and match.lost.gone)
            if not fit.is_convincing or fits_noise(match.fit, fit) or is_saturated(each, fit):
                continue
            if not hides_a_fault(whole, each, fit) and mends_all(pair, each, fit):
                options[replace(match, fit=fit, change=each.change)] = each
                least = min(least, error)
        return options

    def _beside_bulk(self, plain: Match, pair: Pair, tries: int) -> Match | None:
        """A range became one value, and the rest agrees."""
        bulk = lost_bulk(pair) or lost_plateaus(pair)
        if not bulk or bulk.gone.all() or plain.has_values_beside:
            return None
        gone = bulk.gone  # The rest is one row, since most channels may have nothing left.
        fit = self.fit(rest := Pair(pair.expected[~gone], pair.found[~gone], "W"), tries)
        is_proven = fit.is_convincing or (fit.rounding == "float16" and not fit.wrong)
        if not is_proven or hides_a_fault(pair, pair, fit):
            return None
        match, holed = replace(plain, lost=bulk, fit=fit), _without(gone, pair)
        is_doubted = is_doubtful(match, []) or is_outdone(match, rest)
        return match if not is_doubted and mends_all(holed, holed, fit) else None

    def _by_parts(self, plain: Match, pair: Pair, options: Options, tries: int) -> Options:
        """The options, or a change of some slices alone, which is simpler or leaves none wrong."""
        sound = {m: at for m, at in options.items() if m.change.words or mends_all(at, at, m.fit)}
        if sound and cost(unbeaten([*sound])[0]) < 1:
            return sound  # Nothing is simpler.
        lines = [each.fit.form for each in sound if not each.change.words]
        settled = "".join("C" if line.per_channel else pair.axes for line in lines)
        # A bell that an extra row displaces fits too, with a scale for each row.
        if self.reference.is_smooth and self.dump.size > plain.addressing.size:
            settled = pair.axes
        rows = () if settled else row_lines(pair, self.tolerance, tries)
        for each in itertools.chain(partial_changes(pair, self.tolerance, tries, settled), rows):
            fit = self.fit(each, tries)
            has_steps = Kind.SCALES in each.change.kind and self.dump.itemsize == 1
            is_sound = fit.is_convincing and not hides_a_fault(pair, each, fit)
            if is_sound and plain.error < 3 * fit.error and slight_curve(*pair[:2]):
                break  # That moves some slices more than others, and a line there leaves it.
            if is_sound and (has_steps or mends_all(each, each, fit)):
                is_lined = each.change.kind == Kind.SCALES  # The lines may have hidden a loss.
                lost = lost_slices(each, fit) or lost_plateaus(each) if is_lined else None
                return sound | {replace(plain, fit=fit, change=each.change, lost=lost): each}
        is_forced = plain.fit.form.per_channel or plain.fit.plain_error < 10 * plain.error
        if sound or not (plain.fit.numbers and is_forced):
            return sound or options
        # The line only suits the wrong slices. With none, they can at least be pointed out.
        fit = Comparison(self.reference, pair.found, self.tolerance, tries).measure(Form())
        return {replace(plain, fit=fit): pair} if fit.is_close else {}

    def fit(self, pair: Pair, tries: int, gone: Array | None = None) -> Fit:
        pair = pair if gone is None else _without(gone, pair)
        comparison, change = self._comparison(pair, tries), pair.change
        gain = 1.15 if Kind.WRAP in change.kind else MUCH_BETTER  # An overflow comes with a scale.
        fit = comparison.measure(Form()) if change.is_undone else comparison.best_fit(gain)
        is_dimmed = change.is_blurred and fit.plain_error < max(2.5 * fit.error, 0.1)  # by resizing
        is_slight = fit.compared < 24 and fit.plain_error < 2e-3  # A few values' noise has a slope.
        is_slight |= bool(change.words) and fit.plain_error < 1.5 * fit.error
        is_slight |= Kind.STEPS in change.kind and fit.plain_error < 0.01  # as a step's last digit
        is_idle = is_dimmed or (fit.numbers and (is_slight or is_relative_noise(pair, fit)))
        return comparison.measure(Form()) if is_idle else fit

    def _comparison(self, pair: Pair, tries: int) -> Comparison:
        expected, found, axes, change = pictures.blurred(pair)
        is_own = expected is self.reference.values
        reference = self.reference if is_own else Reference(expected, Shape(expected.shape, axes))
        return Comparison(reference, found, self._allowed(change), tries)

    def _allowed(self, change: Change) -> float:
        if change.is_undone and len(np.unique(self.dump[:4096])) <= 257 < self.dump.size / 2:
            # Its steps are bent, or differ from slice to slice, and look like noise.
            return (5 if Kind.SCALES in change.kind else 2) * self.tolerance
        return max(self.tolerance, BLURRED_TOLERANCE * change.is_blurred)

    def restores(self, match: Match) -> bool:
        """Whether the fix, run on the whole dump, gives the reference."""
        if match.lost or match.change.is_lossy or not match.change.words:
            return not match.lost and not match.change.is_lossy
        tolerance = max(self.tolerance, min(2 * match.error, 0.25))
        mended = self.reference.masked_alike(match.mended())
        fit = Comparison(self.reference, mended, tolerance, 1).measure(Form())
        is_rounded = match.is_quantised and Kind.WRAP in match.change.kind  # Laps break the grid.
        return fit.is_close or (is_rounded and fit.max_error <= 2 * match.fit.max_error)
