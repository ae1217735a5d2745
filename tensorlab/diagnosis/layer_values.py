"""What the layers should hold: the values of a model's run, or those in a second folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.layer_files import Folder, are_numbered, unnumbered
from tensorlab.diagnosis.readings import read_reference
from tensorlab.diagnosis.reference import masked, roughness
from tensorlab.errors import InvalidValueError
from tensorlab.io.dumps import dump_format, is_numeric
from tensorlab.io.files import FilePath, find_file
from tensorlab.io.sizes import read_within_limit
from tensorlab.models.fusion import EPILOGUES

if TYPE_CHECKING:
    from tensorlab.models.graph import Read
    from tensorlab.models.model import Model

_LONGEST_FUSION = 4  # such as a bias, a normalisation, a residual and a clamp


class Step(NamedTuple):
    """How a value came about. It is `fusible` into the step that it reads from."""

    op: str
    alias: str
    reads: tuple[str, ...] = ()
    fusible: bool = False


@dataclass
class Run:
    """Every step in order, and the values that are arrays of numbers."""

    steps: dict[str, Step] = field(default_factory=dict)
    values: dict[str, Array] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)  # no all-clear without these
    outputs: list[str] = field(default_factory=list)  # what these have lost is never noise
    notes: list[str] = field(default_factory=list)
    spent: set[Path] = field(default_factory=set)  # dumps that served as the inputs
    empty: list[str] = field(default_factory=list)  # as a cache is at first: nothing to compare
    has_order: bool = True
    # Each step's result again, computed from the values given in place of the reference's own.
    replay: Callable[[Mapping[str, Array], Read | None], Iterable[tuple[str, Array]]] | None = None
    constants: Iterable[Any] = ()  # which an engine may copy to another layout as it runs
    epilogues: dict[str, list[str]] = field(default_factory=dict)

    def add(self, name: str, value: Any, step: Step) -> None:
        self.steps[name] = step
        if isinstance(value, np.ndarray) and not value.size:
            self.empty.append(name)
        elif is_comparable(value):
            self.values[name] = masked(value)
            for read in step.reads if step.fusible else ():
                if read in self.values and self.values[read].shape == value.shape:
                    self.epilogues.setdefault(read, []).append(name)

    def fusions(self, *chain: str) -> Iterator[tuple[str, ...]]:
        """The steps that an engine may have done as one, starting with just the first."""
        yield chain
        for name in self.epilogues.get(chain[-1], [])[:2] if len(chain) <= _LONGEST_FUSION else []:
            yield from self.fusions(*chain, name)


def folder_run(folder: Folder, dtype: DTypeLike | None) -> Run:
    """With no graph, each value is taken to come from the one before, and any may be an output."""
    files = list(folder.files)
    run = Run(has_order=len(files) < 2 or are_numbered(list(folder.files.values())))
    if not run.has_order:
        files.sort(key=lambda file: file.stat().st_mtime_ns)
        run.notes.append(
            "The reference's files are not numbered, so the order of the layers is a guess from "
            "when they were written. Name them like 003_conv to settle it."
        )
    for file in files:
        name = folder.files[file]
        step = Step("", unnumbered(name), tuple(run.required[-1:]), fusible=True)
        try:
            values = read_reference(file, None)
        except InvalidValueError:  # `dtype` is the port's, and its reference is often wider.
            values = read_reference(file, dtype)
        run.add(name, values, step)
        run.required += [name] * bool(values.size)
    run.outputs = run.required[-1:]
    return run


def model_run(
    model: Model | FilePath, folder: Folder, inputs: Mapping[str, Any], dtype: DTypeLike | None
) -> Run:
    # Imported here because it needs the onnx extra, and diagnosing one dump does not.
    from tensorlab.models.model import Model, load_model, model_constants, model_nodes, node_outputs

    if not isinstance(model, Model):
        arrays = {name: each for name, each in inputs.items() if isinstance(each, np.ndarray)}
        model = load_model(model, inputs=arrays)
    aliases = {name: f"input_{at}" for at, name in enumerate(model.inputs)}  # as ONNX's test sets
    for node in model_nodes(model):
        aliases |= {name: name if at else node.name for at, name in enumerate(node.writes)}
    files = folder.by_name(aliases)
    spent = {name: files[name] for name in model.inputs if name in files and name not in inputs}
    feeds, notes = _feeds(model, folder.path, {**spent, **inputs}, dtype)

    def replay(port: Mapping[str, Array], read: Read | None) -> Iterator[tuple[str, Array]]:
        given = feeds | {name: port[name] for name in feeds if name in port}
        for _, results in node_outputs(model, given, read):
            for name in port.keys() & results:
                if results[name].shape == port[name].shape:
                    yield name, results[name]
                    results[name] = port[name]

    run = Run(
        notes=notes, spent=set(spent.values()), replay=replay, constants=model_constants(model)
    )
    for name in model.inputs:
        run.add(name, feeds[name], Step("input", name))
    for node, results in node_outputs(model, feeds):
        for name, value in results.items():
            run.add(name, value, Step(node.op, aliases[name], node.reads, node.kind in EPILOGUES))
    outputs = (name for name in model.outputs if name not in run.empty)
    run.required = run.outputs = [name for name in outputs if name in run.steps]
    return run


def is_comparable(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_numeric(value.dtype) and value.size > 0


def _stored_dtype(file: Path, value: Array, dtype: DTypeLike | None) -> DTypeLike | None:
    """An engine that works in float16 still dumps its indices as integers."""
    if dump_format(file) == "text":
        return None
    return dtype if dtype is not None and "float" in value.dtype.name else value.dtype


def _shaped(flat: Array, shape: tuple[int, ...]) -> tuple[Array, str]:
    """A picture whose colours are interleaved is far smoother if it is read so."""
    if len(shape) == 4 and 1 < shape[1] <= 4 < shape[3]:
        colours, row = shape[1], shape[3]
        planar = roughness(flat, 1) + roughness(flat, row)
        if roughness(flat, colours) + roughness(flat, colours * row) < 0.7 * planar:
            pixels = flat.reshape(shape[0], *shape[2:], colours)
            return pixels.transpose(0, 3, 1, 2), "as NHWC, in which it looks like a picture"
    return flat.reshape(shape), "in the model's own order"


def _feeds(
    model: Model, folder: Path, given: Mapping[str, Any], dtype: DTypeLike | None
) -> tuple[dict[str, Any], list[str]]:
    """The inputs of the reference run, and a note for each whose order had to be assumed."""
    feeds, notes = dict(given), []
    for name, sample in model.samples.items():
        source = given.get(name)
        if source is None:
            raise InvalidValueError(
                f"The model must run on the input that the dumps came from, and {folder} has "
                f"no dump of {name!r}. Save one there, or pass inputs={{{name!r}: array}}."
            )
        if not isinstance(source, str | PathLike):
            feeds[name] = np.asarray(source) if is_comparable(sample) else source
            continue
        values = read_within_limit(source, _stored_dtype(find_file(source), sample, dtype))
        if values.ndim == 1 and values.size == sample.size and values.shape != sample.shape:
            values, order = _shaped(values, sample.shape)
            notes.append(f"{Path(source).name} has no shape: it was read {order}.")
        if values.ndim != sample.ndim or (
            values.size == sample.size and values.shape != sample.shape
        ):
            raise InvalidValueError(
                f"{source} has the shape {values.shape}, and the model takes {name!r} as "
                f"{sample.shape}. Save it as .npy with the model's axes, or pass "
                f"inputs={{{name!r}: array}}."
            )
        feeds[name] = values.astype(sample.dtype)
    return feeds, notes
