"""One dump against its value: the same, within its own rounding, or different."""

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
from tensorlab.diagnosis.layer_faults import JUMP, beyond, has_a_broken_slice
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_replay import WEIGHTED
from tensorlab.diagnosis.layer_scores import COARSE, EXACT, Compared, Score, score
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.layout import Diagnosis, diagnose_layout
from tensorlab.diagnosis.reference import is_unit, masked

ROUNDING = 2**-21  # A few steps of float32.
PRODUCTS = ("Mul", "Div", *WEIGHTED)  # Their rounding shrinks with their result.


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


class Look(NamedTuple):
    """A first look at a layer."""

    layer: Layer
    found: Score
    dump: Compared | None  # unless its order is unusual, or only a level or two is left
    value: Array


def judge_alone(pairs: Pairs, name: str, run: Run, handed: float, tolerance: float) -> Look:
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
        return Look(replace(layer, status="noisy"), found._replace(noise=0.0), None, value)
    if is_known and handed >= COARSE and found.noise > tolerance + 2 * found.rounding:
        return Look(layer, found, read, value)

    diagnosis = explain()
    if diagnosis.ok and found.noise > tolerance:  # The layout is none of the usual ones.
        found, read = score(masked(diagnosis.restore()), value), None
    status = diagnosis.status
    is_noise = found.largest <= _rounding_error(run, name, value, handed) < math.inf
    if status == "differs":
        if read and handed < COARSE and chain[-1] not in run.outputs:
            is_noise = is_noise or _is_float_noise(read, value, handed, may_be_output=not op)
        if handed < COARSE and diagnosis.matches and is_unit(value):
            # A small probability is scaled by the error of its logit, which grows with that.
            is_noise |= found.noise < min(tolerance, -JUMP * handed * np.log(value.max()))
        status = "noisy" if is_noise else status
    layer = Layer(name, op, dump.file, status, partial(_given, diagnosis), *found[:3])
    found = found._replace(noise=0.0) if is_noise or status == "cut short" else found
    return Look(layer, found, read, value)


def _rounding_error(run: Run, name: str, value: Array, handed: float) -> float:
    """Arithmetic rounds to the size of what it works with, however little its result varies."""

    def largest(values: Array) -> float:
        return float(np.abs(values).max(where=np.isfinite(values), initial=0))

    def operands(name: str) -> list[str]:
        return [read for read in run.steps[name].reads if read in run.values]

    def size(name: str, own: Array) -> float:
        reads = [] if run.steps[name].op in PRODUCTS else operands(name)
        return max([largest(own), *(min(largest(run.values[read]), 1) for read in reads)])

    is_inner = value.size == 1 and name not in run.outputs and EXACT < handed < COARSE
    if is_inner and (op := run.steps[name].op) in ("", *WEIGHTED):
        # A lone sum's terms may all but cancel. With no graph it may be a score, and must be left.
        terms = JUMP * handed * min([1, *(largest(run.values[read]) for read in operands(name))])
        return terms if op else min(terms, largest(value) / 4)
    factors = operands(name) if run.steps[name].op == "Mul" else []
    # One factor magnifies the other's rounding, as x does a saturated sigmoid's in a SiLU.
    passed_on = (
        size(one, run.values[one]) * largest(run.values[other])
        for one, other in itertools.permutations(factors, 2)
    )
    return ROUNDING * max([size(name, value), *passed_on])


def _is_rounded_flat(found: Array, value: Array) -> bool:
    """Eight bits leave a saturated gate one level or two. If that matters, a later layer tells."""
    is_near = np.allclose(found, value.flat[0], 2**-7, 0) and np.allclose(found, value, 2**-8, 0)
    return is_near and len(np.unique(found)) <= min(4, len(np.unique(value)) - 1)


def _is_float_noise(read: Compared, value: Array, handed: float, *, may_be_output: bool) -> bool:
    """Rounding, and the noise that reached a layer, can swamp a channel that hardly varies."""
    if may_be_output and has_a_broken_slice(read, value):
        return False  # Scores beside boxes are wrong by much of their own size.
    rounding = min(2 * relative_rounding(read.flat[None]), 2**-7)
    return score(beyond(read.ordered, value, rounding), value).noise <= JUMP * max(
        handed, rounding / 2
    )


def _given(diagnosis: Diagnosis) -> Diagnosis:
    return diagnosis
