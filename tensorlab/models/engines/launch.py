"""The engines, what their adapters report, and asking one of them."""

import importlib.util
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from tensorlab.errors import InvalidValueError, MissingExtraError
from tensorlab.models.engines.apart import call_apart
from tensorlab.models.graph import Graph


class Engine(NamedTuple):
    suffix: str  # of the files that it takes
    module: str
    package: str


# The adapter of each is the module of its name in this folder.
ENGINES = {
    "onnxruntime": Engine(".onnx", "onnxruntime", "onnxruntime"),
    "mnn": Engine(".onnx", "MNN", "MNN"),
    "litert": Engine(".tflite", "ai_edge_litert", "ai-edge-litert"),
    "tflite-micro": Engine(".tflite", "tflite_micro", "tflite-micro"),
}


class Sighting(NamedTuple):
    """A tensor that an engine showed, alive from step `start` up to step `end`."""

    name: str
    start: int
    end: int
    address: int
    nbytes: int
    shape: tuple[int, ...]
    op: str


class Reading(NamedTuple):
    """What an adapter's `measure` found."""

    arena_bytes: int | None  # None if its `tensors` cover all of it, which is how to tell
    meaning: str  # of that figure
    details: dict[str, int]  # the engine's other figures
    tensors: list[Sighting] | None = None
    outputs: list[bytes] | None = None


def ask(engine: str, function: str, graph: Graph, *arguments: Any, **options: Any) -> Any:
    """What a function of an engine's adapter gives for the graph's file and these arguments."""
    suited = [name for name, each in ENGINES.items() if each.suffix == graph.suffix]
    if engine not in suited:
        raise InvalidValueError(
            f"There is no engine {engine!r} for a {graph.suffix} model. Use "
            f"{' or '.join(map(repr, suited))}."
        )
    if importlib.util.find_spec(ENGINES[engine].module) is None:
        raise MissingExtraError(
            f"The engine {engine} is not installed. Run `pip install {ENGINES[engine].package}`, "
            'or for all four, in a clone of tensorlab, `pip install ".[engines]"`.'
        )
    call = f"{__package__}.{engine.replace('-', '_')}:{function}"
    try:
        with tempfile.TemporaryDirectory() as folder:
            return call_apart(call, folder, graph.file(Path(folder)), *arguments, **options)
    except subprocess.CalledProcessError as end:
        said = " ".join(end.output.decode(errors="replace").strip().splitlines()[-4:])[-600:]
        how = f"crashed (signal {-end.returncode})" if end.returncode < 0 else "failed"
        raise InvalidValueError(f"{engine} {how} on {graph.name}. It said: {said}") from None
