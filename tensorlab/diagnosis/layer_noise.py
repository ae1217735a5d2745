"""Whether a dumped layer differs, or has only the noise that reached it and its own rounding."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import relative_rounding
from tensorlab.diagnosis.layer_faults import JUMP, beyond, has_a_loss, has_fault
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_replay import WEIGHTED, Replay
from tensorlab.diagnosis.layer_scars import scar
from tensorlab.diagnosis.layer_scores import COARSE, EXACT, Compared, Score, score
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.layout import Diagnosis, diagnose_layout
from tensorlab.diagnosis.reference import masked
from tensorlab.diagnosis.slices import wrong_slices

_SUDDEN = "an error that starts after exact layers"
ROUNDING = 2**-21  # A few steps of float32.
PRODUCTS = ("Mul", "Div", *WEIGHTED)  # Their rounding shrinks with their result.
LEAST_SQNR_DB = 6  # Below this too little is left to call it noise.


@dataclass(frozen=True)
class Layer:
    """One dumped value.

    `status` is "same", "stored differently", "noisy", "cut short" or "differs". `error` is a
    fraction of the value's spread. The figures are NaN where the dump fits no layout's size.
    `scar` tells why a layer differs whose error does not jump.
    """

    name: str
    op: str
    file: Path
    status: str
    explain: Callable[[], Diagnosis] = field(repr=False, compare=False)
    cosine: float = math.nan
    sqnr_db: float = math.nan
    error: float = math.nan
    follows_fault: bool = False
    scar: str = ""

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """Where the status did not need it, it is worked out only when it is asked for."""
        return self.explain()

    @property
    def title(self) -> str:
        return f"{self.name} ({self.op})" if self.op else self.name

    @property
    def summary(self) -> str:
        if self.status == "noisy":
            return "no more noise than is to be expected"
        if self.status == "differs" and self.follows_fault:
            return "follows a layer that differs"
        if self.scar:
            return self.scar
        found = self.diagnosis
        if not found.best:
            return "nothing fits"
        ends = ", ends in zeros" if found.cut_short and self.status == "differs" else ""
        return "nearest " * (found.best is found.closest) + found.best.description + ends

    def as_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON: a figure that is not finite is None."""
        figures = {"cosine": self.cosine, "sqnr_db": self.sqnr_db}
        return {
            **{
                name: str(getattr(self, name))
                for name in ("name", "op", "file", "status", "summary")
            },
            **{name: each if math.isfinite(each) else None for name, each in figures.items()},
        }


class Handed(NamedTuple):
    """The most noise in the dumps behind a value, which is inf after a fault.

    `origin` is the layer where it jumped, if it did so within the tolerance.
    """

    noise: float = 0.0
    origin: str = ""


def judge_layers(pairs: Pairs, run: Run, tolerance: float) -> list[Layer]:
    """Judge each dump, and then ask whether its error is only what it was handed."""
    layers: dict[str, Layer] = {}
    handed: dict[str, Handed] = {}
    replay = Replay(pairs, run)
    for name, step in run.steps.items():
        reads = (read for each in pairs.chains.get(name, [name]) for read in run.steps[each].reads)
        behind = [handed[read] for read in reads if read in handed]
        if name not in pairs.dumps:
            handed |= {name: max(behind)} if behind else {}
            continue
        noise, origin = max(behind, default=Handed())
        layer, found, dump = _judge(pairs, name, run, noise, tolerance)
        is_rough = max(noise, found.noise) >= COARSE or layer.status == "differs"
        is_replayed = is_rough and noise < math.inf and not origin and name in replay.errors
        if is_replayed:
            due = replay.due.get(name, 0.0)
        else:
            due = found.noise * _may_be_weights(layer, dump, layers, pairs, run, noise, tolerance)
        allowed = max(noise if behind else min(found.noise, tolerance), due, found.rounding)
        is_jump = _is_jump(name, found, allowed, replay if is_replayed else None, noise)
        is_drift = COARSE <= allowed < math.inf and not is_jump and found.sqnr_db >= LEAST_SQNR_DB
        value = run.values[pairs.chains[name][-1]]
        again = replay.results[name] if is_replayed else value  # with none of the noise handed in
        between = max(due if is_replayed else noise, 2 * found.rounding)
        if dump and is_drift and not origin and (words := scar(dump, value, again, between)):
            explain = _against(dump, again, replay.usual) if is_replayed else layer.explain
            layer = replace(layer, status="differs", scar=words, explain=explain)
        elif layer.status != "differs":
            is_sudden = is_jump and found.noise >= COARSE
            origin = name if is_sudden else origin
            if is_sudden and _is_exact_so_far(layers, pairs) and 7 * found.noise > tolerance:
                layer = replace(layer, status="differs", scar=_SUDDEN)
        elif dump and not origin and _only_passes_on(layer, found, dump, noise, replay):
            layer, found = replace(layer, status="noisy"), found._replace(noise=noise)
        elif is_drift and origin:
            layers[origin] = replace(layers[origin], status="differs")
        elif is_drift and (behind or due or found.rounding) and name not in pairs.misplaced:
            # What an output has lost matters to its user, however small the error.
            is_named = name in run.outputs and has_fault(layer.diagnosis, dump, found, allowed)
            layer = layer if is_named else replace(layer, status="noisy")
        layers[name] = layer
        if step.reads or found.noise:  # An exact input says nothing of the port's precision.
            most = max(found.noise, noise if noise < math.inf else 0)
            handed[name] = Handed(math.inf if layer.status == "differs" else most, origin)
    return list(layers.values())


def _is_exact_so_far(layers: dict[str, Layer], pairs: Pairs) -> bool:
    """And for long enough. A port with rounded weights is exact too, until it first uses them."""
    is_long = len(layers) >= max(3, len(pairs.dumps) / 4)
    return is_long and all(each.error < EXACT for each in layers.values())


def _only_passes_on(
    layer: Layer, found: Score, read: Compared, handed: float, replay: Replay
) -> bool:
    """Whether it is exact on its noisy inputs, as a cache is with one new row, or an ArgMax."""
    is_index = layer.op in ("ArgMax", "ArgMin", "TopK")
    if not (EXACT / 10 < handed < math.inf and (is_index or found.noise < JUMP * handed)):
        return False
    return replay.errors.get(layer.name, 1) < EXACT and not has_a_loss(layer.diagnosis, read)


def _against(read: Compared, replayed: Array, usual: float) -> Callable[[], Diagnosis]:
    dump, tolerance = read.ordered.ravel(), min(3 * usual, 0.1)
    return partial(diagnose_layout, dump, replayed, axes=read.axes, tolerance=tolerance)


def _is_jump(name: str, found: Score, allowed: float, replay: Replay | None, handed: float) -> bool:
    """By the error that the layer adds, where that is known, and otherwise by its whole error."""
    if not replay:
        return found.least_noise > max(2 * allowed, min(JUMP * allowed, 0.2))
    usual = min(replay.usual, allowed)
    due = replay.due.get(name, 0.0)
    limit = max(JUMP * usual, JUMP * found.rounding, 3 * due, min(handed, JUMP**2 * usual))
    # A dump may be rounded more than its value was.
    return min(replay.errors[name], found.least_noise) > limit


def _may_be_weights(layer, dump, layers, pairs, run, handed, tolerance) -> bool:
    if run.replay or not dump or handed >= COARSE or not layer.error < 2 * tolerance:
        return False
    if _is_exact_so_far(layers, pairs):
        return False
    value = run.values[pairs.chains[layer.name][-1]]
    errors = np.abs(dump.ordered - value)[(value != 0) & np.isfinite(value)]
    if not errors.size or np.quantile(errors, 0.25) < np.sqrt(np.square(errors).mean()) / 20:
        return False
    best = layer.diagnosis.best
    return not (best and best.faults and best.error < layer.error / 4)


def _judge(
    pairs: Pairs, name: str, run: Run, handed: float, tolerance: float
) -> tuple[Layer, Score, Compared | None]:
    """With the dump in the value's order, unless that is unusual or only a level or two is left."""
    dump, chain = pairs.dumps[name], pairs.chains[name]
    value = run.values[chain[-1]]
    ordered, flat, axes = (read := dump.compare(value)) or (None, None, None)
    found = Score() if ordered is None else score(ordered, value)
    is_known = found.noise < 0.7 or (flat is not None and handed == math.inf)  # in type and order
    source = flat if is_known else dump.file if dump.is_raw else dump.readings[0]
    explain = partial(
        diagnose_layout, source, value, axes=axes, dtype=dump.dtype, tolerance=tolerance
    )
    op = " + ".join(filter(None, (run.steps[each].op for each in chain)))
    layer = Layer(name, op, dump.file, "differs", explain, *found[:3], handed == math.inf)
    if ordered is not None and chain[-1] not in run.outputs and _is_rounded_flat(ordered, value):
        return replace(layer, status="noisy"), found._replace(noise=0.0), None
    if is_known and handed >= COARSE and found.noise > tolerance + 2 * found.rounding:
        return layer, found, read

    diagnosis = explain()
    if diagnosis.ok and found.noise > tolerance:  # The layout is none of the usual ones.
        found, read = score(masked(diagnosis.restore()), value), None
    status = diagnosis.status
    if (
        status == "differs"
        and found.largest <= ROUNDING * _working_size(run, name, value) < math.inf
    ):
        status = "noisy"
    elif status == "differs" and read and handed < COARSE and chain[-1] not in run.outputs:
        status = "noisy" if _is_float_noise(read, value, handed, may_be_output=not op) else status
    layer = Layer(name, op, dump.file, status, partial(_given, diagnosis), *found[:3])
    return layer, found._replace(noise=0.0) if status in ("noisy", "cut short") else found, read


def _working_size(run: Run, name: str, value: Array) -> float:
    """Arithmetic rounds to the size of what it works with, however little its result varies."""

    def largest(values: Array) -> float:
        return float(np.abs(values).max(where=np.isfinite(values), initial=0))

    def operands(name: str) -> list[str]:
        return [read for read in run.steps[name].reads if read in run.values]

    def size(name: str, own: Array) -> float:
        reads = [] if run.steps[name].op in PRODUCTS else operands(name)
        return max([largest(own), *(min(largest(run.values[read]), 1) for read in reads)])

    factors = operands(name) if run.steps[name].op == "Mul" else []
    # One factor magnifies the other's rounding, as x does a saturated sigmoid's in a SiLU.
    passed_on = (
        size(one, run.values[one]) * largest(run.values[other])
        for one, other in itertools.permutations(factors, 2)
    )
    return max([size(name, value), *passed_on])


def _is_rounded_flat(found: Array, value: Array) -> bool:
    """Eight bits leave a saturated gate one level or two. If that matters, a later layer tells."""
    is_near = np.allclose(found, value.flat[0], 2**-7, 0) and np.allclose(found, value, 2**-8, 0)
    return is_near and len(np.unique(found)) <= min(4, len(np.unique(value)) - 1)


def _is_float_noise(read: Compared, value: Array, handed: float, *, may_be_output: bool) -> bool:
    """Rounding, and the noise that reached a layer, can swamp a channel that hardly varies."""
    if may_be_output and any(wrong_slices(value, beyond(read.ordered, value, 0.1), read.axes)):
        return False  # Scores beside boxes are wrong by much of their own size.
    rounding = min(2 * relative_rounding(read.flat[None]), 2**-7)
    return score(beyond(read.ordered, value, rounding), value).noise <= JUMP * max(
        handed, rounding / 2
    )


def _given(diagnosis: Diagnosis) -> Diagnosis:
    return diagnosis
