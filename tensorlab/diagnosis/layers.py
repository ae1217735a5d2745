"""Which layer goes wrong first? A folder of dumps against a model, or against another folder."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import relative_rounding
from tensorlab.diagnosis.layer_files import Folder
from tensorlab.diagnosis.layer_pairs import Pairs, pair_up
from tensorlab.diagnosis.layer_scores import Compared, Score, score
from tensorlab.diagnosis.layer_values import Run, folder_run, model_run
from tensorlab.diagnosis.layout import TOLERANCE, Diagnosis, check_tolerance, diagnose_layout
from tensorlab.diagnosis.losses import wrong_slices
from tensorlab.errors import InvalidValueError, TensorLabError
from tensorlab.io.files import FilePath, as_path
from tensorlab.words import counted, first_few

if TYPE_CHECKING:
    from tensorlab.models.model import Model

JUMP = 4  # How many times the noise that reaches a layer it may pass on: 12 dB.
COARSE = 0.003  # Noise from here on is that of eight bits, and not of float16.
ROUNDING = 2**-21  # A few steps of float32.
PRODUCTS = ("Mul", "Div", "Conv", "Gemm", "MatMul")  # Their rounding shrinks with their result.
LEAST_SQNR_DB = 6  # Below this too little is left to call it noise.


@dataclass(frozen=True)
class Layer:
    """One dumped value.

    `status` is "same", "stored differently", "noisy", "cut short" or "differs". `error` is a
    fraction of the value's spread. The figures are NaN where the dump fits no layout's size.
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


@dataclass(frozen=True, repr=False)
class LayerDiagnosis:
    """The dumped layers in the model's order. `first` is the first that really differs, or None.

    `suspects` names what was computed between the last dumps that agree and `first`. `unchecked`
    names the outputs that have no whole dump, and the files that fit no value.
    """

    layers: list[Layer]
    first: Layer | None
    suspects: list[str]
    notes: list[str]
    unchecked: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        """The all-clear: nothing differs, and nothing is unchecked."""
        return not self.first and not self.unchecked

    @property
    def verdict(self) -> str:
        if self.first:
            return f"The first layer that really differs is {self.first.title}."
        if self.unchecked:
            return (
                f"Not all is checked: {first_few(self.unchecked)}. "
                f"No fault shows in the {counted(len(self.layers), 'dump')} compared."
            )
        return f"None of the {len(self.layers)} dumps really differs from the reference."

    def as_dict(self) -> dict[str, Any]:
        """The report as plain data, fit for JSON."""
        return {
            **{
                name: getattr(self, name)
                for name in ("ok", "verdict", "suspects", "unchecked", "notes")
            },
            "first": self.first and self.first.name,
            "layers": [layer.as_dict() for layer in self.layers],
        }

    def __repr__(self) -> str:
        width = max(len(layer.title) for layer in self.layers)
        table = [f"{'':<{width + 20}}{'cosine':>9}{'SQNR, dB':>10}"] + [
            f"{each.title:<{width}}  {each.status:<18}{each.cosine:9.5f}{each.sqnr_db:10.1f}"
            f"  {each.summary}"
            for each in self.layers
        ]
        detail = ["", str(self.first.diagnosis)] if self.first else []
        return "\n".join([self.verdict, *(f"- {note}" for note in self.notes), "", *table, *detail])


def diagnose_layers(
    folder: FilePath,
    model: Model | FilePath,
    *,
    inputs: Mapping[str, Any] | None = None,
    dtype: DTypeLike | None = None,
    tolerance: float = TOLERANCE,
) -> LayerDiagnosis:
    """Find the first layer whose dump really differs, as opposed to being stored differently.

    `model` is the reference: a model, or a second folder of dumps. A model is run on `inputs`
    (arrays or files, by name), or on the dumps of its inputs. Files are matched by name, and where
    that fails by value. `dtype` and `tolerance` are those of `diagnose_layout`.
    """
    check_tolerance(tolerance)
    files = Folder(folder)
    if not isinstance(model, str | os.PathLike) or not as_path(model).is_dir():
        run = model_run(model, files, inputs or {}, dtype)
    elif inputs:
        raise InvalidValueError("inputs= is for running a model, and the reference is a folder.")
    else:
        run = folder_run(Folder(model))
    with np.errstate(all="ignore"):  # Rubbish in a dump overflows, and is judged by the result.
        pairs = pair_up(files, run, dtype)
        return _conclude(_judge_all(pairs, run, tolerance), pairs, run)


def _judge_all(pairs: Pairs, run: Run, tolerance: float) -> list[Layer]:
    """Judge each dump, and then ask whether its error is only what it was handed."""
    layers: dict[str, Layer] = {}
    own_errors = cache(partial(_own_errors, pairs, run))
    # For each value: the most noise in the dumps behind it, and where that began unexplained.
    handed: dict[str, tuple[float, str]] = {}
    for name, step in run.steps.items():
        reads = (read for each in pairs.chains.get(name, [name]) for read in run.steps[each].reads)
        behind = [handed[read] for read in reads if read in handed]
        if name not in pairs.dumps:
            handed |= {name: max(behind)} if behind else {}
            continue
        noise, origin = max(behind, default=(0.0, ""))
        layer, found = _judge(pairs, name, run, noise, tolerance)
        allowed = max(noise if behind else min(found.noise, tolerance), found.rounding)
        error, limit = found.noise, max(2 * allowed, min(JUMP * allowed, 0.2))
        if COARSE <= noise < math.inf and not origin and name in (own := own_errors()):
            usual = min(median_low([each for each in own.values() if each > 1e-4] or [0]), allowed)
            limit = max(JUMP * usual, JUMP * found.rounding, min(2 * allowed, JUMP**2 * usual))
            error = min(own[name], error)  # Dumps may be rounded more than the port's values were.
        is_drift = COARSE <= allowed < math.inf and error <= limit
        if layer.status == "differs" and is_drift and found.sqnr_db >= LEAST_SQNR_DB:
            # What an output has lost matters to its user, however small the error.
            is_named = name in run.outputs and _has_fault(layer.diagnosis)
            if origin:
                layers[origin] = replace(layers[origin], status="differs")
            elif not is_named and name not in pairs.misplaced and (behind or found.rounding):
                layer = replace(layer, status="noisy")
        if error > limit and found.noise >= COARSE and layer.status != "differs":
            origin = name
        layers[name] = layer
        if step.reads or found.noise:  # An exact input says nothing of the port's precision.
            most = max(found.noise, noise if noise < math.inf else 0)
            handed[name] = math.inf if layer.status == "differs" else most, origin
    return list(layers.values())


def _own_errors(pairs: Pairs, run: Run) -> dict[str, float]:
    """What each layer adds: its dump against the model's layer, run on the port's own inputs."""
    ends = {chain[-1]: name for name, chain in pairs.chains.items()}
    port = {}
    for end, name in ends.items():
        read = pairs.dumps[name].compare(value := run.values[end])
        if read and "float" in value.dtype.name and np.isfinite(read.ordered).all():
            port[end] = read.ordered.astype(value.dtype)
    with suppress(TensorLabError):  # The model may refuse what a broken layer gave.
        return {ends[end]: score(port[end], value).noise for end, value in run.replay(port)}
    return {}


def _judge(
    pairs: Pairs, name: str, run: Run, handed: float, tolerance: float
) -> tuple[Layer, Score]:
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
    if is_known and handed >= COARSE and found.noise > tolerance + 2 * found.rounding:
        return layer, found

    diagnosis = explain()
    if diagnosis.ok and found.noise > tolerance:  # The layout is none of the usual ones.
        found = score(diagnosis.restore(), value)
    # Arithmetic rounds to the size of what it works with, however little its result varies.
    reads = () if run.steps[name].op in PRODUCTS else run.steps[name].reads
    operands = [run.values[each] for each in reads if each in run.values]
    size = max([np.abs(value).max(), *(min(np.abs(each).max(), 1) for each in operands)])
    status = diagnosis.status
    if status == "differs" and found.largest <= ROUNDING * size < math.inf:
        status = "noisy"
    elif status == "differs" and read and handed < COARSE and chain[-1] not in run.outputs:
        status = "noisy" if _is_float_noise(read, value, handed, may_be_output=not op) else status
    layer = Layer(name, op, dump.file, status, partial(_given, diagnosis), *found[:3])
    return layer, found._replace(noise=0.0) if status in ("noisy", "cut short") else found


def _is_float_noise(read: Compared, value: Array, handed: float, *, may_be_output: bool) -> bool:
    """Rounding, and the noise that reached a layer, can swamp a channel that hardly varies."""

    def beyond(share: float) -> Array:
        return np.where(np.abs(read.ordered - value) <= share * np.abs(value), value, read.ordered)

    if may_be_output and any(wrong_slices(value, beyond(0.1), read.axes)):
        return False  # Scores beside boxes are wrong by much of their own size.
    rounding = min(2 * relative_rounding(read.flat[None]), 2**-7)
    return score(beyond(rounding), value).noise <= JUMP * handed


def _has_fault(found: Diagnosis) -> bool:
    """Whether it names more than the scale and the offset that every quantised value has."""
    best = found.best
    return best is not None and len(best.faults) > (best.scale != 1) + (best.offset != 0)


def _given(diagnosis: Diagnosis) -> Diagnosis:
    return diagnosis


def _conclude(layers: list[Layer], pairs: Pairs, run: Run) -> LayerDiagnosis:
    differing = [layer for layer in layers if layer.status == "differs"]
    wanted = {layer.name for layer in differing[: 1 if run.has_order else None]}
    suspects, notes = [], [*run.notes, *pairs.notes]
    checked = {name for chain in pairs.chains.values() for name in chain}
    for name, step in reversed(run.steps.items()):
        if name in wanted and (step.op != "input" or name in checked):
            suspects.append(name)
            wanted.update(read for read in step.reads if read not in checked)
    suspects.reverse()
    if len(suspects) > 1 and run.has_order:
        notes.append(
            f"The fault may also be in {counted(len(suspects) - 1, 'earlier value')} with no dump, "
            f"from {suspects[0]} on. Dump those to narrow it down."
        )
    if noisy := [layer for layer in layers if layer.status == "noisy" and layer.error < 1]:
        worst = min(noisy, key=lambda layer: layer.sqnr_db)
        notes.append(
            f"Noise builds up with no jump in {counted(len(noisy), 'layer')}, down to an SQNR of "
            f"{worst.sqnr_db:.1f} dB at {worst.name}. A fault under that noise would not show."
            + " With no graph, only the last is checked for lost channels."
            * (not worst.op)
        )
    gaps = {
        "These have no dump": [name for name in run.required if name not in checked],
        "These files fit no value": pairs.unmatched,
        "These dumps end early": [layer.name for layer in layers if layer.status == "cut short"],
    }
    notes += [f"{why}: {first_few(names)}." for why, names in gaps.items() if names]
    unchecked = [name for names in gaps.values() for name in names]
    return LayerDiagnosis(layers, next(iter(differing), None), suspects, notes, unchecked)
