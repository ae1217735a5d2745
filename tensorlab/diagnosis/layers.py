"""Which layer goes wrong first? A folder of dumps against a model, or against another folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.diagnosis.caveats import caveat
from tensorlab.diagnosis.harm import Harm
from tensorlab.diagnosis.layer_files import Folder
from tensorlab.diagnosis.layer_noise import judge_layers
from tensorlab.diagnosis.layer_orders import blame_idle_transposes, blame_odd_order, odd_orders
from tensorlab.diagnosis.layer_pairs import Pairs, pair_up
from tensorlab.diagnosis.layer_scores import COARSE
from tensorlab.diagnosis.layer_status import Layer
from tensorlab.diagnosis.layer_values import Run, folder_run, model_run
from tensorlab.diagnosis.layout import TOLERANCE, check_tolerance
from tensorlab.errors import InvalidValueError
from tensorlab.io.files import FilePath, as_path
from tensorlab.words import counted, first_few

if TYPE_CHECKING:
    from tensorlab.models.model import Model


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
        is_noisy = any(layer.status == "noisy" for layer in self.layers)
        limit = ", as far as their noise lets one tell" * is_noisy
        return f"None of the {len(self.layers)} dumps really differs from the reference{limit}."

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
        run = folder_run(Folder(model), dtype)
    with np.errstate(all="ignore"):  # Rubbish in a dump overflows, and is judged by the result.
        pairs = pair_up(files, run, dtype)
        return _conclude(judge_layers(pairs, run, tolerance), pairs, run)


def _furthest_fall(layers: list[Layer], *, by: float, below: float) -> Iterator[str]:
    """In words, if a layer is so many dB worse than all before it, and `below` so many."""
    worst = np.fmin.accumulate([np.fmin(each.sqnr_db, 80) for each in layers])
    falls = -np.diff(worst) * (worst[1:] < below)
    if falls.max(initial=0) > by:
        layer = layers[falls.argmax() + 1]
        yield f"The SQNR falls furthest at {layer.name}, to {layer.sqnr_db:.1f} dB."


def _limits_of_blame(layers: list[Layer], at: int, run: Run) -> Iterator[str]:
    """What the blame of the layer `at` rests on, and what it may overlook."""
    first, is_noisy = layers[at], any(each.error >= COARSE for each in layers[:at])
    if first.scar:
        yield f"{first.name} is blamed for its kind of error, not its size: {first.scar}."
    elif is_noisy and not run.replay and first.error < 1 and not first.diagnosis.matches:
        yield (
            f"{first.name} could also be right, and magnify the noise that reached it. "
            "A folder cannot tell that from a fault: pass the model as the reference."
        )
    for fall in _furthest_fall(layers[at:], by=15, below=20) if first.sqnr_db > 40 else []:
        yield f"{fall} That may be a second, larger fault."


def _blind_spots(layers: list[Layer], pairs: Pairs, run: Run) -> Iterator[str]:
    """The faults that a port which agrees may still have."""
    for fall in _furthest_fall(layers, by=5, below=50):
        yield f"{fall} If the port is still wrong, look there first."
    for layer in (each for each in layers if each.name in run.outputs):
        if layer.diagnosis.ok and (but := caveat(layer.diagnosis.matches[0])):
            yield f"{layer.name} agrees.{but}"
        value = run.values[pairs.chains[layer.name][-1]]
        if not (read := pairs.dumps[layer.name].compare(value)):
            continue
        if read.flat.dtype.kind in "iu" and (value % 1).any():
            yield (
                f"{layer.name} is in integers, and got the scale that suits it best. "
                "A wrong scale or zero point would not show."
            )
        if layer.op == "Transpose" and layer.status == "stored differently":
            is_moved = not layer.diagnosis.matches[0].addressing.is_row_major
            yield from [
                f"{layer.name} is taken as stored in another order. "
                "Without its Transpose, it could look the same."
            ] * is_moved


def _conclude(layers: list[Layer], pairs: Pairs, run: Run) -> LayerDiagnosis:
    layers = blame_idle_transposes(layers, pairs, run)
    odd = odd_orders(layers, run.outputs)
    layers = blame_odd_order(layers, odd, run)
    differing = [layer for layer in layers if layer.status == "differs"]
    wanted = {layer.name for layer in differing[: 1 if run.has_order else None]}
    suspects, notes = [], [*run.notes, *pairs.notes]
    checked = {name for chain in pairs.chains.values() for name in chain}
    for name, step in reversed(run.steps.items()):
        if name in wanted and (step.op != "input" or name in checked):
            suspects.append(name)
            wanted.update(read for read in step.reads if read not in checked or read in odd)
    suspects.reverse()
    if len(suspects) > 1 and run.has_order:
        notes.append(
            f"The fault may also be in {counted(len(suspects) - 1, 'earlier value')} with no dump, "
            f"from {suspects[0]} on. Dump those to narrow it down."
        )
    notes += _limits_of_blame(layers, layers.index(differing[0]), run) if differing else []
    if noisy := [layer for layer in layers if layer.status == "noisy" and layer.error < 1]:
        worst = min(noisy, key=lambda layer: layer.sqnr_db)
        notes.append(
            f"Noise builds up with no jump in {counted(len(noisy), 'layer')}, down to an SQNR of "
            f"{worst.sqnr_db:.1f} dB at {worst.name}. A fault under that noise would not show."
            + " With no graph, only the last is checked for faint losses."
            * (not worst.op)
        )
    for layer in (each for each in noisy if each.name in run.outputs):
        if (best := layer.diagnosis.best) and best.lost and Harm.RANGE in best.harm:
            notes.append(f"Rounding leaves {layer.name} with {best.lost.words}.")
    gaps = {
        "These have no dump": [name for name in run.required if name not in checked],
        "These files fit no value": pairs.unmatched,
        "These dumps end early": [layer.name for layer in layers if layer.status == "cut short"],
        "Unlike the other dumps, these are transposed": [n for n in run.required if n in odd],
    }
    notes += [f"{why}: {first_few(names)}." for why, names in gaps.items() if names]
    unchecked = [name for names in gaps.values() for name in names]
    notes += [] if differing or unchecked else _blind_spots(layers, pairs, run)
    return LayerDiagnosis(layers, next(iter(differing), None), suspects, notes, unchecked)
