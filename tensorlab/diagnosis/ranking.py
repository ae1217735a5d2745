"""Which explanation is the better: the simpler, unless the other fits far more closely."""

import math

from tensorlab.diagnosis.fitting import MUCH_BETTER, NEGLIGIBLE
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Kind


def cost(match: Match) -> float:
    """How much was fitted or excused: the less, the better an explanation."""
    excused = 1 - match.fit.compared / match.placement.shape.size if match.lost else 0
    places = match.inferred.numbers / 100 + 3 * (match.inferred.base > 3) if match.inferred else 0
    is_negated = match.fit.scale.max() < 0  # It also fits two classes that changed places.
    numbers = match.fit.numbers + match.change.numbers + is_negated / 2 + match.change.is_rare / 10
    return float(numbers + 100 * excused + places + bool(match.lost))


def unbeaten(matches: list[Match]) -> list[Match]:
    """Those that nothing beats, simplest first.

    In a smooth picture a wrong order can be within tolerance, and in a ramp a fitted scale can
    stand in for a transposition. Neither is a tie with an explanation that does better.
    """
    if not matches:
        return []
    least = min(matches, key=lambda match: match.error)

    def is_beaten(match: Match) -> bool:
        """It takes more to claim a change at all, or many numbers, than to choose among changes."""
        if match.fit.is_all_rounding and cost(match) < cost(least):
            return False
        if least.fit.is_all_rounding and match.fit.max_error > 30 * least.fit.max_error:
            return True  # A mean hides the few values that a limit nearby gets wrong.
        is_bend = match.fit.numbers and least.change.words and not least.change.is_lossy
        is_added = least.change.is_undone and f"{match.change.words}, " in least.change.words
        is_choice = match.change.words and not is_added
        is_rival = (is_choice or is_bend) and cost(least) <= cost(match) + 2
        is_all_told = least.fit.rounding and not match.fit.rounding  # Only rounding is left.
        count = min(match.fit.compared + 1, 30 if match.fit.is_peaky else math.inf)
        luck = (cost(least) > cost(match)) * 30 / count  # of a further number
        gain = 1.2 + luck if is_rival else 2 if is_all_told else MUCH_BETTER
        if least.change.kind == Kind.CLIP and not least.fit.has_steps:
            gain = min(gain, 1.3 + 2 * luck)  # It leaves the noise of all the other values.
        return match.error > max(gain * least.error, NEGLIGIBLE)

    matches = [match for match in matches if not is_beaten(match)]
    leader = min(matches, key=lambda match: (cost(match), match.error))
    luck = 1.02 + 4 / math.sqrt(leader.fit.compared + 1)  # How much noise alone varies an error.
    limit = luck * leader.error + 1e-7
    tied = [each for each in matches if cost(each) == cost(leader) and each.error <= limit]
    return sorted(tied, key=lambda match: len(tied) > 1 and len(match.moves))


def is_settled(found: list[Match]) -> bool:
    """Whether no other order could do better. In a ramp, a negative scale can pass for a mirror."""
    if not found:
        return False
    best, fit, change = found[0], found[0].fit, found[0].change
    if fit.scale.min() < 0 or Kind.PART in change.kind:
        return False
    if change.is_undone and change.numbers > 8:
        return False  # To shift a bell is to give each of its slices a scale.
    if best.lost and fit.compared == best.placement.shape.size:
        return False  # Small values that seem lost may only have changed places.
    shape = best.reference.shape
    is_warped = best.placement.shape != shape or (change.is_blurred and best.error > 0.01)
    if is_warped and shape.extent("C") > 4:
        return False  # It is no photograph, and its blocks may only have changed places.
    if change.is_blurred:  # Neighbours that changed places look resized, as does a row twice.
        return not (best.is_one_off or Kind.RESAMPLING in change.kind)
    is_exact = best.error < 10 * NEGLIGIBLE or bool(fit.rounding or change.words)
    return is_exact or not best.reference.is_smooth
