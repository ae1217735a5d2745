"""Whether a dumped layer differs, or has only the noise that reached it and its own rounding."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.layer_faults import JUMP, has_a_loss, has_fault, wrong_past_noise
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_replay import Replay
from tensorlab.diagnosis.layer_scars import Scars, is_biased, is_grainy
from tensorlab.diagnosis.layer_scores import COARSE, EXACT, Score
from tensorlab.diagnosis.layer_status import Layer, Look, judge_alone
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.layout import diagnose_layout
from tensorlab.diagnosis.reference import is_unit
from tensorlab.diagnosis.slices import FEWEST

LEAST_SQNR_DB = 6  # Below this too little is left to call it noise.
_MOST_DUE = 0.07  # A layer that eight bits would harm more is worth its user's attention.
_GROSS = 0.2  # of the spread: so large an error needs less of a jump
_INDICES = ("ArgMax", "ArgMin", "TopK")  # The least noise can change one by any amount.
_SUDDEN = "an error that starts among exact layers"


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


class _Allowance(NamedTuple):
    """What a dump's error can be put down to, as fractions of its value's spread."""

    noise: float  # in all
    weights: float  # what rounding them, and what they multiply, may have added in this layer
    is_jump: bool  # whether the error is far more than that
    basis: Array  # the value, or better the layer's result on the port's own inputs
    between: float  # the noise to expect between that and the dump
    is_drift: bool = False  # whether a quantised port's noise accounts for the error's size
    is_replayed: bool = False


class _Judge:
    def __init__(self, pairs: Pairs, run: Run, tolerance: float) -> None:
        self._pairs, self._run, self._tolerance = pairs, run, tolerance
        self._replay, self._scars = Replay(pairs, run), Scars()
        self.layers: dict[str, Layer] = {}
        self._noisiest = 0.0  # in any branch, before a fault

    def add(self, name: str, behind: Handed | None) -> Handed:
        """Judge a dump by itself, and then ask whether its error is only what is to be expected."""
        handed, origin = behind or Handed()
        look = judge_alone(self._pairs, name, self._run, handed, self._tolerance)
        layer, found, allowed = look.layer, look.found, self._allowance(look, behind)
        # Gates and attention multiply, so their noise counts by their size, and not their spread.
        noise = found.noise_by_size if is_unit(look.value) else found.noise
        is_excused = layer.status == "differs" and (
            self._may_drift(look, allowed) or self._adds_nothing(look, handed, allowed)
        )
        is_noise = (allowed.is_drift or is_excused) and not origin
        if is_noise and (marked := self._scarred(look, allowed)):
            layer = marked
        elif layer.status != "differs":  # Within the tolerance, a fault may still begin here.
            is_alone = allowed.is_replayed and self._is_alone(name, found)
            if (allowed.is_jump or is_alone) and found.noise >= COARSE:
                origin = name
                if (is_alone or self._is_exact_so_far()) and 7 * found.noise > self._tolerance:
                    layer = replace(layer, status="differs", scar=_SUDDEN)
        elif allowed.is_drift and origin:  # Such a fault has now grown past the tolerance.
            self.layers[origin] = replace(self.layers[origin], status="differs")
        elif is_excused:
            layer, noise = replace(layer, status="noisy"), 0 if layer.op in _INDICES else noise

        self.layers[name] = layer
        if layer.status == "differs":
            return Handed(math.inf, origin)
        most = max(noise, handed if handed < math.inf else 0)
        self._noisiest = max(self._noisiest, 0 if origin else most)
        return Handed(most, origin)

    def _allowance(self, look: Look, behind: Handed | None) -> _Allowance:
        (handed, origin), (layer, found, *_) = behind or Handed(), look
        # The first dump has none before it to be held against.
        noise = max(handed if behind else min(found.noise, self._tolerance), found.rounding)
        is_rough = max(handed, found.noise) >= COARSE or layer.status == "differs"
        is_open = is_rough and handed < math.inf and not origin
        is_replayed = is_open and layer.name in self._replay.errors
        allowed = (self._by_replay if is_replayed else self._by_totals)(look, handed, noise)
        is_coarse = COARSE <= max(allowed.noise, 3 * allowed.weights) < math.inf
        is_drift = is_coarse and not allowed.is_jump and found.sqnr_db >= LEAST_SQNR_DB
        # A first dump that differs is excused only by its own rounding, or that of its weights.
        is_drift &= bool(behind or allowed.weights or found.rounding or layer.status != "differs")
        return allowed._replace(is_drift=is_drift, is_replayed=is_replayed)

    def _by_totals(self, look: Look, handed: float, noise: float) -> _Allowance:
        """With no model, an error is taken for that of weights only if it is small and early."""
        layer, found, dump, value = look
        # A few large values, as a spectrum has, hide the noise of the rest in the whole's.
        is_rough = found.noise >= COARSE or (layer.status == "differs" and found.noise > EXACT)
        is_first = is_rough and handed < COARSE and found.noise_by_size < self._tolerance
        is_early = is_first and not self._run.replay and not self._is_well_under_way()
        weights = found.noise if is_early and self._is_like_weights(look, value) else 0.0
        noise = max(noise, weights)
        limit = max(2 * noise, min(JUMP * noise, _GROSS))
        if handed >= COARSE:  # Eight bits can give the tolerance in any layer.
            is_bias = found.noise > 1.5 * noise and dump and is_biased(dump, value)
            limit = max(1.5 * noise if is_bias else limit, self._tolerance)
        between = max(weights, 1.5 * handed, 2 * found.rounding)
        return _Allowance(noise, weights, found.least_noise > limit, value, between)

    def _by_replay(self, look: Look, handed: float, noise: float) -> _Allowance:
        """By the error that the layer adds. The port's first must look like that of weights."""
        replay, name, found = self._replay, look.layer.name, look.found
        own, due, basis = replay.errors[name], replay.due.get(name, 0.0), replay.results[name]
        weights = min(due, _MOST_DUE)
        if max(3 * handed, self._noisiest, found.rounding) < COARSE:
            has_rows = math.prod(basis.shape[:-1]) >= FEWEST  # In one row, any fault looks grainy.
            is_common = has_rows and own < 0.05 and replay.rivals(name, 1 / JUMP) >= 2
            is_small = own < 3 * weights or is_common
            weights *= is_small and self._is_like_weights(look, basis)
        noise = max(noise, weights, min(self._noisiest, replay.usual))
        usual = min(replay.usual, noise)
        most = min(JUMP * usual, max(_GROSS, 3 * due))
        limit = max(most, JUMP * found.rounding, min(max(handed, 3 * weights), 16 * usual))
        if misfit := handed * bool(replay.fitted):  # An input's zero point is off, and adds up.
            limit = max(limit, 2 * misfit * bool(look.dump and is_biased(look.dump, basis, 1)))
        between = max(weights and 1.3 * due, misfit, 2 * found.rounding)
        return _Allowance(noise, weights, min(own, found.least_noise) > limit, basis, between)

    def _scarred(self, look: Look, allowed: _Allowance) -> Layer | None:
        (layer, _, dump, value), noise = look, max(allowed.between, COARSE)
        steps = self._run.steps
        ops = [steps[x].op for x in (layer.name, *steps[layer.name].reads) if x in steps]
        words = dump and self._scars.find(
            dump, value, allowed.basis, noise, is_convolved="Conv" in ops
        )
        if not (dump and words):
            return None
        if allowed.basis is not value:  # It is explained with none of the noise that was handed in.
            flat, slack = dump.ordered.ravel(), min(3 * self._replay.usual, 0.1)
            explain = partial(diagnose_layout, flat, allowed.basis, axes=dump.axes, tolerance=slack)
            layer = replace(layer, explain=explain)
        return replace(layer, status="differs", scar=words)

    def _is_alone(self, name: str, found: Score) -> bool:
        """Whether none of several other layers adds a tenth as much, and it is no rounding."""
        is_long = len(self._replay.errors) > 3
        return is_long and found.noise > 2 * found.rounding and not self._replay.rivals(name, 0.1)

    def _is_well_under_way(self) -> bool:
        """A port with rounded weights is exact too, until it first uses them."""
        return len(self.layers) >= max(3, len(self._pairs.dumps) / 4)

    def _is_exact_so_far(self) -> bool:
        return self._is_well_under_way() and all(x.error < EXACT for x in self.layers.values())

    def _may_drift(self, look: Look, allowed: _Allowance) -> bool:
        """What an output has lost matters to its user, however small the error."""
        layer, found, dump, _ = look
        if not allowed.is_drift or layer.name in self._pairs.misplaced:
            return False
        is_output = layer.name in self._run.outputs
        return not (is_output and has_fault(layer.diagnosis, dump, found, allowed.noise))

    def _adds_nothing(self, look: Look, handed: float, allowed: _Allowance) -> bool:
        """On its noisy inputs it is right, as a cache is with one new row, or an ArgMax."""
        (layer, found, dump, _), noise = look, max(handed, allowed.weights)
        is_near = layer.op in _INDICES or found.noise < JUMP * noise
        if not (allowed.is_replayed and is_near) or noise < EXACT / 10:
            return False
        most = max(2 * allowed.weights, found.rounding, EXACT)
        if not dump or self._replay.errors[layer.name] >= most:
            return False
        wrong = wrong_past_noise(dump.ordered, self._replay.results[layer.name], dump.axes, 0.1)
        return not any(wrong) and not has_a_loss(layer.diagnosis, dump, noise)

    def _is_like_weights(self, look: Look, basis: Array) -> bool:
        """Rounding them leaves an error in every value, which no named fault accounts for."""
        layer, best = look.layer, look.layer.diagnosis.best
        if layer.name in self._run.outputs and not (self._run.replay and best and not best.lost):
            return False
        is_named = best and best.faults and best.error < layer.error / 4
        return bool(look.dump and not is_named and is_grainy(look.dump, basis))
