"""Any order of the axes is a way to store a layer. But is it the way that this port has?"""

from dataclasses import replace
from functools import cache

import numpy as np

from tensorlab.core.layouts.layout import NHWC
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_status import Layer
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.match import Match

_IDLE = "its input's very bytes, as if it was left out"


def odd_orders(layers: list[Layer], outputs: list[str]) -> list[str]:
    """The dumps whose axes are in another order, while most before the outputs have theirs."""
    agreeing = (each for each in layers if each.status in ("same", "stored differently"))
    ties = {each.name: each.diagnosis.matches for each in agreeing}
    has_packs = any(each[0].layout.blocks for each in ties.values())  # Four channels fill one pack.
    matches = {
        name: max(each, key=lambda match: has_packs and bool(match.layout.blocks))
        for name, each in ties.items()
    }
    telling = {n: m for n, m in matches.items() if sum(e > 1 for e in m.reference.shape) > 1}

    def is_moved(match: Match, like: Match) -> bool:
        is_permuted = not (match.addressing.is_row_major or match.layout.blocks)
        return match.is_transposed if like.is_transposed else is_permuted

    @cache
    def peers(rank: int) -> list[Match]:
        inner = [match for name, match in telling.items() if name not in outputs]
        alike = [match for match in inner if len(match.reference.shape) == rank]
        return alike if len(alike) > 1 else inner or [*telling.values()]

    def is_odd(match: Match) -> bool:
        others = peers(len(match.reference.shape)) if is_moved(match, match) else []
        return 2 * sum(is_moved(each, match) for each in others) < len(others)

    return [name for name, match in telling.items() if is_odd(match)]


def blame_odd_order(layers: list[Layer], odd: list[str], run: Run) -> list[Layer]:
    """The only dump with its axes in another order is at fault, if what reads it goes wrong."""
    first = next((each for each in layers if each.status == "differs"), None)
    if first and len(odd) == 1 and odd[0] in run.steps[first.name].reads:
        is_due = run.steps[odd[0]].op != "input"
        return [replace(x, status="differs") if is_due and x.name in odd else x for x in layers]
    return layers


def blame_idle_transposes(layers: list[Layer], pairs: Pairs, run: Run) -> list[Layer]:
    """One that left its input's bytes as they were, so that what reads it goes wrong."""

    def is_moved(layer: Layer) -> bool:
        is_stored = layer.status == "stored differently"
        return is_stored and not layer.diagnosis.matches[0].addressing.is_row_major

    def is_idle(layer: Layer) -> bool:
        if layer.op != "Transpose" or not is_moved(layer):
            return False
        if any(each.layout == NHWC for each in layer.diagnosis.matches):
            return False  # An engine with its channels last has no need of it.
        source = run.steps[layer.name].reads[0]
        if source not in run.values:
            return False
        given = pairs.dumps[source].readings[0] if source in pairs.dumps else run.values[source]
        is_copy = np.array_equal(given.ravel(), pairs.dumps[layer.name].readings[0])
        return is_copy and any(
            each.status == "differs" or (each.op in ("Reshape", "Flatten") and is_moved(each))
            for each in layers
            if layer.name in run.steps[each.name].reads
        )

    return [replace(x, status="differs", scar=_IDLE) if is_idle(x) else x for x in layers]
