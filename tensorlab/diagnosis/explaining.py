"""Going on from an order to the values: the losses, then the changes, then the doubts."""

import itertools
import math
from dataclasses import replace

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis import pictures
from tensorlab.diagnosis.curves import foretold, mimicked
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
from tensorlab.diagnosis.substitutes import substitutes
from tensorlab.diagnosis.type_doubts import has_a_doubtful_type
from tensorlab.diagnosis.values import changes

Options = dict[Match, Pair]  # Each account, with the pair that its line was fitted to.


def _without(gone: Array, pair: Pair) -> Pair:
    expected, found = (np.where(gone, np.float32("nan"), each) for each in pair[:2])
    return pair._replace(expected=expected, found=found)


def _is_belied_by_its_loss(match: Match) -> bool:
    """A clip or a curve leaves a scale in most channels, and a line goes through any two peaks."""
    is_bent = match.fit.form.per_channel and not match.harm & (Harm.ERASED | Harm.RANGE | Harm.BULK)
    is_on_peaks = Harm.BULK in match.harm and match.fit.numbers > 1
    return ((is_bent or is_on_peaks) and not match.has_own_scale) or moves_in_vain(match)


class Explainer:
    """`lacking` gathers the orders with a slice lost, and the rest on a curve of any kind."""

    def __init__(self, dump: Array, reference: Reference, tolerance: float) -> None:
        self.dump, self.reference, self.tolerance = dump, reference, tolerance
        self.lacking: list[Match] = []

    def explain(self, alike: list[Match], pair: Pair, tries: int) -> list[Match]:
        """`alike` share an order, and its fit by a line. `tries` is how many orders were tried."""
        match, whole, gone = alike[0], pair, None
        if match.fit.is_close and not match.fit.max_error:
            return alike
        is_noise = is_relative_noise(pair, match.fit)
        is_far = not pair.change.words and match.fit.plain_error >= 0.1
        for sure in itertools.chain(foretold(pair), mimicked(pair, match.fit)) if is_far else []:
            exact = Reference(sure.expected, Shape(sure.expected.shape, pair.axes))
            fit = Comparison(exact, sure.found, self.tolerance, tries).measure(Form())
            fit = replace(fit, is_close=True, is_convincing=True)
            found = [replace(each, fit=fit, change=sure.change) for each in alike]
            return [] if has_a_doubtful_type(found[0]) else found
        if slices := lost_slices(pair, match.fit):
            gone = slices.gone  # The rest must still agree.
            has_room = pair.found.size == 2 * self.reference.shape.size  # as a second pack gives
            if has_room or (match.has_values_beside and (match.inferred or gone.mean() >= 0.5)):
                return []
            pair = pair._replace(found=np.where(gone, np.nan, pair.found))
            match = replace(match, lost=slices, fit=self.fit(pair, tries, gone))
            is_open = not (pair.change.words or alike[0].has_values_beside)
            if is_open and (is_a_curve(pair.sample()) or follows(pair, self.reference)):
                self.lacking.append(match)
        is_option = match.fit.is_convincing or (match.fit.is_close and not slices)
        if is_option and slices and match.fit.form.per_channel:
            is_option = mends_all(pair, pair, match.fit)
        options = {match: pair} if is_option and not hides_a_fault(whole, pair, match.fit) else {}
        if not (is_noise or (options and match.fit.is_exact)):
            trusted = pictures.flat_parts(pair) if pair.change.is_blurred else pair
            allowed, least = self._allowed(pair.change), math.inf
            for error, each in changes(pair, trusted, allowed, is_close=bool(options)):
                is_simpler = all(
                    each.change.numbers < x.change.numbers + x.fit.numbers for x in options
                )
                if error > 1.3 * least + NEGLIGIBLE and not is_simpler:
                    break
                is_blunt = match.is_quantised or Kind.CLIP in each.change.kind
                is_blunt |= pair.found.size < 64 and np.allclose(each.found, pair.found, 0.01, 0)
                if each.change.is_undone and match.fit.is_close and is_blunt:
                    continue  # It would merely move an end onto a step, or erase the noise.
                fit = self.fit(each, tries, gone)
                if not fit.is_convincing or fits_noise(match.fit, fit) or is_saturated(each, fit):
                    continue
                if not hides_a_fault(whole, each, fit) and mends_all(pair, each, fit):
                    options[replace(match, fit=fit, change=each.change)] = each
                    least = min(least, error)
        for each in substitutes(pair) if all(x.change.words for x in options) else []:
            fit = self.fit(each, tries, gone)
            if fit.is_convincing and not fit.numbers and mends_all(each, each, fit):
                options[replace(match, fit=fit, change=each.change)] = each
        if not (slices or pair.change.words or is_noise):
            options = self._by_parts(match, pair, options, tries)
        for best in unbeaten([*options])[:1]:
            if is_doubtful(best, [*options]) or is_outdone(best, options[best]):
                break
            if not (best.change.is_lossy or best.lost):
                ordered = options[best] if Kind.PART in best.change.kind else pair
                best = replace(best, lost=lost_range(ordered, best.fit))
            if not (best.lost or best.change.words):
                mended = pair._replace(found=best.mended())
                faint = faint_faults(*mended[:3])  # A lost slice fills a range of its own.
                is_erased = faint and Harm.ERASED in faint.harm
                best = replace(best, lost=faint if is_erased else lost_plateaus(mended) or faint)
            if best.lost and _is_belied_by_its_loss(best):
                break
            return [replace(best, layout=each.layout) for each in alike]
        return [] if pair.change.words else self._beside_bulk(alike, whole, tries)

    def _beside_bulk(self, alike: list[Match], pair: Pair, tries: int) -> list[Match]:
        """A range became one value, and the rest agrees."""
        bulk = lost_bulk(pair) or lost_plateaus(pair)
        if not bulk or bulk.gone.all() or alike[0].has_values_beside:
            return []
        gone = bulk.gone  # The rest is one row, since most channels may have nothing left.
        fit = self.fit(rest := Pair(pair.expected[~gone], pair.found[~gone], "W"), tries)
        is_proven = fit.is_convincing or (fit.rounding == "float16" and not fit.wrong)
        if not is_proven or hides_a_fault(pair, pair, fit):
            return []
        found, holed = [replace(each, lost=bulk, fit=fit) for each in alike], _without(gone, pair)
        is_doubted = is_doubtful(found[0], []) or is_outdone(found[0], rest)
        return found * (not is_doubted and mends_all(holed, holed, fit))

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
        for each in partial_changes(pair, self.tolerance, tries, settled):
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
        expected, found, axes, change = pictures.blurred(pair)
        is_own = expected is self.reference.values
        reference = self.reference if is_own else Reference(expected, Shape(expected.shape, axes))
        comparison = Comparison(reference, found, self._allowed(change), tries)
        gain = 1.15 if Kind.WRAP in change.kind else MUCH_BETTER  # An overflow comes with a scale.
        fit = comparison.measure(Form()) if change.is_undone else comparison.best_fit(gain)
        is_dimmed = change.is_blurred and fit.plain_error < max(2.5 * fit.error, 0.1)  # by resizing
        is_slight = fit.compared < 24 and fit.plain_error < 2e-3  # A few values' noise has a slope.
        is_slight |= bool(change.words) and fit.plain_error < 1.5 * fit.error
        is_slight |= Kind.STEPS in change.kind and fit.plain_error < 0.01  # as a step's last digit
        is_idle = is_dimmed or (fit.numbers and (is_slight or is_relative_noise(pair, fit)))
        return comparison.measure(Form()) if is_idle else fit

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
