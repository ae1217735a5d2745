"""A copy that stopped early leaves a short file, or a whole one that ends in zeros."""

import itertools

import numpy as np

from tensorlab.core.layouts.layout import Layout
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.doubts import is_doubtful, mends_all
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Pair
from tensorlab.diagnosis.ranking import unbeaten
from tensorlab.diagnosis.reference import Reordering
from tensorlab.diagnosis.strides import pitches
from tensorlab.diagnosis.trials import NAMED_TRIES, Trials


def written_size(dump: Array) -> int:
    """The length of a dump without the zeros at its end."""
    written = dump[::-1] != 0
    return dump.size - int(written.argmax()) if written.any() else 0


def find_cut(trials: Trials) -> Match | None:
    """The explanation of the part that was written."""
    dump, shape = trials.dump[: written_size(trials.dump)], trials.reference.shape
    judged = trials.layouts(dump, in_any_order=dump.size < shape.size, cut=True)
    proven = [alike[0] for alike, _ in itertools.islice(judged, 4) if alike[0].fit.is_convincing]
    for match in unbeaten(proven + _pitched(trials, dump)):
        pair = Pair(trials.reference.values, match.placement.take(dump), shape.axes)
        is_doubted = _mimics_a_cut(match, pair, trials.dump) or is_doubtful(match, [])
        if not is_doubted and mends_all(pair, pair, match.fit):
            return match
    return None


def is_sheared(trials: Trials) -> bool:
    """Such a picture is quickly proven, and would keep the other searches busy for long."""
    dump, reference = trials.dump, trials.reference
    is_likely = dump.size == reference.shape.size and reference.is_picture
    cuts = _pitched(trials, dump) if is_likely and not trials.presence else []
    return any(2 * cut.fit.compared > dump.size for cut in cuts)


def _pitched(trials: Trials, dump: Array) -> list[Match]:
    """Rows with a pitch, of which the last are missing."""
    for placement in pitches(dump, trials.reference):
        gone = placement.addresses() >= dump.size
        fit = trials.explainer.fit(trials.pair(placement), NAMED_TRIES, gone)
        if fit.is_convincing:
            plain = Layout(placement.shape.axes)
            return [trials.match(plain, Reordering(), fit, inferred=placement)]
    return []


def _mimics_a_cut(match: Match, written: Pair, dump: Array) -> bool:
    """Whether the end is missing only if one overlooks another fault."""
    due = written.found[written.expected != 0]
    missing, is_full = np.isnan(due).sum(), dump.size >= match.placement.end
    has_room = dump.size == written.found.size >= 2 * match.fit.compared
    if has_room and match.has_values_beside:
        return True
    # If as many became zero before the end, or most did, a range or a channel was lost.
    if is_full and (due == 0).sum() >= min(missing, (due.size - missing) / 2):
        return True
    return len(np.unique(due[~np.isnan(due)])) < 3 and dump.size >= written.found.size
