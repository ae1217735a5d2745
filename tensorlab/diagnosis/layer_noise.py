"""Whether a dumped layer differs, or has only the noise that reached it and its own rounding."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.layer_faults import JUMP, has_a_loss, has_fault
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_replay import Replay
from tensorlab.diagnosis.layer_scars import scar
from tensorlab.diagnosis.layer_scores import COARSE, EXACT, Compared, Score
from tensorlab.diagnosis.layer_status import Layer, judge_alone
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.layout import diagnose_layout

LEAST_SQNR_DB = 6  # Below this too little is left to call it noise.
_INDICES = ("ArgMax", "ArgMin", "TopK")  # The least noise can change one by any amount.
_SUDDEN = "an error that starts after exact layers"


class Handed(NamedTuple):
    """The most noise in the dumps behind a value, which is inf after a fault.

    `origin` is the layer where it jumped, if it did so within the tolerance.
    """

    noise: float = 0.0
    origin: str = ""


def judge_layers(pairs: Pairs, run: Run, tolerance: float) -> list[Layer]:
    """Judge each dump in turn, and hand its noise on to the steps that read it."""
    judge, handed = _Judge(pairs, run, tolerance), dict[str, Handed]()
    for name, step in run.steps.items():
        reads = (read for each in pairs.chains.get(name, [name]) for read in run.steps[each].reads)
        behind = max((handed[read] for read in reads if read in handed), default=None)
        ahead = judge.add(name, behind) if name in pairs.dumps else behind
        if ahead and (step.reads or ahead.noise):  # An exact input tells nothing of the precision.
            handed[name] = ahead
    return list(judge.layers.values())


class _Judge:
    def __init__(self, pairs: Pairs, run: Run, tolerance: float) -> None:
        self._pairs, self._run, self._tolerance = pairs, run, tolerance
        self._replay = Replay(pairs, run)
        self.layers: dict[str, Layer] = {}
        self._noisiest = 0.0  # in any branch, before a fault

    def add(self, name: str, behind: Handed | None) -> Handed:
        """Judge a dump by itself, and then ask whether its error is only what is to be expected."""
        run, replay, (noise, origin) = self._run, self._replay, behind or Handed()
        layer, found, dump = judge_alone(self._pairs, name, run, noise, self._tolerance)
        value = run.values[self._pairs.chains[name][-1]]
        again, between = value, noise  # what a scar is sought against, and the noise to expect
        allowed = max(noise if behind else min(found.noise, self._tolerance), found.rounding)
        is_rough = max(noise, found.noise) >= COARSE or layer.status == "differs"
        if is_rough and noise < math.inf and not origin and name in replay.errors:
            due = replay.due.get(name, 0.0)
            allowed = max(allowed, due, min(self._noisiest, replay.usual))
            is_jump = self._adds_too_much(name, found, allowed, noise)
            if replay.errors[name] < 2 * found.noise:  # Else its range cut off the inputs' noise.
                again, between = replay.results[name], due
        else:
            due = found.noise if dump and self._may_be_weights(layer, dump, value, noise) else 0
            allowed = max(allowed, due)
            is_jump = found.least_noise > max(2 * allowed, min(JUMP * allowed, 0.2))
        is_coarse = COARSE <= max(allowed, 3 * due) < math.inf
        is_drift = is_coarse and not is_jump and found.sqnr_db >= LEAST_SQNR_DB

        between = max(between, 2 * found.rounding, COARSE)
        if dump and is_drift and not origin and (words := scar(dump, value, again, between)):
            layer = replace(layer, status="differs", scar=words)
            if again is not value:  # With none of the noise that was handed in.
                flat, slack = dump.ordered.ravel(), min(3 * replay.usual, 0.1)
                explain = partial(diagnose_layout, flat, again, axes=dump.axes, tolerance=slack)
                layer = replace(layer, explain=explain)
        elif layer.status != "differs":
            if is_jump and found.noise >= COARSE:
                origin = name
                if self._is_exact_so_far() and 7 * found.noise > self._tolerance:
                    layer = replace(layer, status="differs", scar=_SUDDEN)
        elif dump and not origin and self._adds_nothing_odd(layer, found, dump, max(noise, due)):
            layer = replace(layer, status="noisy")
            found = found._replace(noise=0.0) if layer.op in _INDICES else found
        elif is_drift and origin:
            self.layers[origin] = replace(self.layers[origin], status="differs")
        elif is_drift and (behind or due or found.rounding) and name not in self._pairs.misplaced:
            # What an output has lost matters to its user, however small the error.
            is_named = name in run.outputs and has_fault(layer.diagnosis, dump, found, allowed)
            layer = layer if is_named else replace(layer, status="noisy")
        self.layers[name] = layer
        most = max(found.noise, noise if noise < math.inf else 0)
        if layer.status == "differs":
            return Handed(math.inf, origin)
        self._noisiest = max(self._noisiest, 0 if origin else most)
        return Handed(most, origin)

    def _adds_too_much(self, name: str, found: Score, allowed: float, handed: float) -> bool:
        usual, due = min(self._replay.usual, allowed), self._replay.due.get(name, 0.0)
        limit = max(JUMP * usual, JUMP * found.rounding, min(max(handed, 3 * due), JUMP**2 * usual))
        # A dump may be rounded more than its value was.
        return min(self._replay.errors[name], found.least_noise) > limit

    def _may_be_weights(self, layer: Layer, dump: Compared, value: Array, handed: float) -> bool:
        """With no model to tell: rounded weights start a small error, early, and everywhere."""
        is_first = handed < COARSE and EXACT < layer.error < 2 * self._tolerance
        if self._run.replay or not is_first or self._is_exact_so_far():
            return False
        errors = np.abs(dump.ordered - value)[(value != 0) & np.isfinite(value)]
        if not errors.size or np.quantile(errors, 0.25) < np.sqrt(np.square(errors).mean()) / 20:
            return False
        best = layer.diagnosis.best
        return not (best and best.faults and best.error < layer.error / 4)

    def _is_exact_so_far(self) -> bool:
        """And for long enough. A port with rounded weights is exact too, until it uses them."""
        is_long = len(self.layers) >= max(3, len(self._pairs.dumps) / 4)
        return is_long and all(each.error < EXACT for each in self.layers.values())

    def _adds_nothing_odd(self, layer: Layer, found: Score, dump: Compared, noise: float) -> bool:
        """On its noisy inputs it is right, as a cache is with one new row, or an ArgMax."""
        is_near = layer.op in _INDICES or found.noise < JUMP * noise
        if not (EXACT / 10 < noise < math.inf and is_near):
            return False
        own, due = self._replay.errors.get(layer.name, 1), self._replay.due.get(layer.name, 0)
        return own < max(due, EXACT) and not has_a_loss(layer.diagnosis, dump)
