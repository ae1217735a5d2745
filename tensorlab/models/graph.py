"""A model as nodes and constants, whatever file it came from.

A format's reader makes a subclass of `Graph`. Lifetimes, plans and reports need only its `survey`.
A run needs `constants` and `compute`, and uses `kernel` if it can.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from tensorlab.core.layouts.dtypes import dtype_name
from tensorlab.core.layouts.shape import AXES, Array
from tensorlab.errors import InvalidValueError
from tensorlab.models.calls import Call, NoKernel

LARGEST_PARAMETER = 16  # Elements: enough for the pads of eight axes.


class UnsupportedError(InvalidValueError):
    """A node cannot be computed, whatever the model's inputs are."""


@dataclass(frozen=True)
class Input:
    """What a model declares of an input. An open extent is given by its name.

    The array may lie `inside` containers, outermost first: "optional", "sequence" or "map", of
    which it describes the keys.
    """

    shape: tuple[int | str, ...] | None
    dtype: np.dtype[Any]
    inside: tuple[str, ...] = ()


@dataclass(frozen=True)
class Value:
    """What is known of an activation or a constant at one input size.

    `dtype` is None for what only the host can hold: strings and containers.
    `sample` is the value itself if it is known, and small enough to be a parameter such as a shape.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    sample: Array | None = field(default=None, compare=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return 0 if self.dtype is None else self.size * self.dtype.itemsize

    @property
    def is_float(self) -> bool:
        return self.dtype is not None and "float" in dtype_name(self.dtype)

    @property
    def fits_a_tensor(self) -> bool:
        return self.dtype is not None and len(self.shape) <= len(AXES)

    @cached_property
    def takes_layout(self) -> bool:
        return self.is_float and len(self.shape) == 4


@dataclass(eq=False, repr=False)
class Node:
    """One operator. `reads` has each name once, with those that its subgraphs take from outside."""

    name: str
    op: str  # as the file calls it
    kind: str | None  # what it does, in the words of `fusion.py`; None for a vendor's own operator
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    step: int = field(default=0, init=False)  # its place among all the nodes of the file
    is_random: bool = field(default=False, init=False)

    def __repr__(self) -> str:
        return f"{self.op} node {self.name!r}"


Read = Callable[[Node, str, Any], Any]  # What a node gets in place of the value of that name.


@dataclass
class Survey:
    """A graph at one input size."""

    graph: "Graph"
    values: dict[str, Value]  # of its activations and its constants
    inner: dict[Node, list["Survey"]] = field(default_factory=dict)  # branches and loops' bodies
    doubts: list[str] = field(default_factory=list)  # a sentence for each guess or omission
    computed_constant_bytes: int = 0  # of what nodes read that follows from weights alone

    @cached_property
    def activations(self) -> dict[str, Value]:
        written = (name for node in self.graph.nodes for name in node.writes)
        return {name: self.values[name] for name in (*self.graph.inputs, *written)}


class Graph:
    """The part of a model that does not depend on the size of its inputs.

    `given` names what is there before any node runs, besides the inputs: weights, variables, and
    what a subgraph takes from outside.
    """

    suffix = ""  # of its files
    remark = ""  # for the reader of a memory report, on this format's engines
    weight_bytes: Mapping[str, int] = {}  # by type: as stored, each once, in subgraphs too
    variable_bytes = 0  # what an engine keeps for it from call to call
    dims: Mapping[str, int] = {}  # the file's own values for open extents

    def __init__(
        self,
        name: str,
        inputs: Mapping[str, Input],
        outputs: Iterable[str],
        given: Collection[str],
        nodes: Sequence[Node],
    ) -> None:
        self.name, self.inputs = name, inputs
        self.outputs = tuple(dict.fromkeys(outputs))
        self.nodes = sort_nodes(nodes, ORDERS["file"])
        self.step_count = max(len(nodes), 1)
        for step, node in enumerate(self.nodes):
            node.step = step
        self._check_names(given)

    # What a format supplies

    def survey(self, inputs: Mapping[str, Value], sample: Callable[[str], Any]) -> Survey:
        """Every size, from those of the inputs. Ask for an input's `sample` only if need be."""
        raise NotImplementedError

    def file(self, scratch: Path) -> Path:
        """The model as a file for an engine, written in the folder `scratch` if it has none."""
        raise NotImplementedError

    def planned(self, offsets: Mapping[str, int], target: Path) -> "Graph":
        """The same model carrying these offsets for its engine, to be saved at `target`."""
        raise UnsupportedError(
            f"Only a .tflite file can carry a plan, and {self.name} is a {self.suffix} model. To "
            "keep a plan as CSV, use model.memory().plan.save(path)."
        )

    @cached_property
    def constants(self) -> dict[str, Any]:
        """The weights, and what follows from them alone. Only a run asks for them."""
        raise UnsupportedError(
            f"Only ONNX models run here, and {self.name} is a {self.suffix} file. It can be sized, "
            "planned, drawn, and measured in its own engines with model.measure(...)."
        )

    def compute(self, node: Node, values: Mapping[str, Any]) -> dict[str, Any]:
        """The node's results by name, computed on the host from the values that it reads."""
        raise NotImplementedError

    def kernel(self, node: Node, activations: Mapping[str, Value], made: Collection[str]) -> Call:
        """The call that computes a node on a device, where kernels have `made` some activations."""
        raise NoKernel(node.op)

    def is_container(self, name: str) -> bool:
        """Whether a value is a sequence, a map or an optional, and not an array."""
        return False

    # What follows from that

    def walk(
        self, feeds: Mapping[str, Any], read: Read | None = None
    ) -> Iterator[tuple[Node, dict[str, Any]]]:
        """Compute each node on the host and yield it with its results, holding only live values."""
        values, last = {**self.constants, **feeds}, last_users(self.nodes)
        for node in self.nodes:
            seen = {name: read(node, name, values[name]) for name in node.reads} if read else values
            values.update(self.compute(node, seen))
            yield node, (results := {name: values[name] for name in node.writes})
            values.update(results)  # The caller may have put others in their place.
            for name in node.reads + node.writes:
                if last[name] is node:
                    del values[name]

    def describe(self, name: str, value: Any) -> Value:
        if self.is_container(name):
            return Value((), None)
        if value.dtype == object:
            return Value(value.shape, None)
        is_small = value.size <= LARGEST_PARAMETER
        return Value(value.shape, value.dtype, value.copy() if is_small else None)

    def _check_names(self, given: Collection[str]) -> None:
        known = {*self.inputs, *given}
        for node in self.nodes:
            for name in node.writes:
                if name in known:
                    raise InvalidValueError(
                        f"{node} writes {name!r}, which already has a value. Export it again."
                    )
                known.add(name)
        for name in (*self.outputs, *last_users(self.nodes)):
            if name not in known:
                raise InvalidValueError(
                    f"The graph needs {name!r}, but no input, weight or node gives it. Export the "
                    "model again."
                )


def last_users(nodes: Iterable[Node]) -> dict[str, Node]:
    """For each value, the last node that reads it, or else the one that writes it."""
    return {name: node for node in nodes for name in node.reads + node.writes}


def sort_nodes(nodes: Sequence[Node], priority: Callable[[int, int], int]) -> list[Node]:
    """Order nodes so that each follows those it reads from.

    Of the nodes that are ready, the one with the lowest `priority(position, ready_since)` runs
    next, and ties keep the given order.
    """
    writers = {name: at for at, node in enumerate(nodes) for name in node.writes}
    needs = {at: [writers[x] for x in node.reads if x in writers] for at, node in enumerate(nodes)}
    sorter, ready, ordered = TopologicalSorter(needs), list[tuple[int, int]](), list[Node]()
    try:
        sorter.prepare()
    except CycleError as cycle:
        stuck = nodes[min(cycle.args[1])]
        raise InvalidValueError(f"The graph has a cycle at {stuck}. Export it again.") from None
    while sorter.is_active():
        for position in sorter.get_ready():
            heapq.heappush(ready, (priority(position, len(ordered)), position))
        _, position = heapq.heappop(ready)
        ordered.append(nodes[position])
        sorter.done(position)
    return ordered


ORDERS: dict[str, Callable[[int, int], int]] = {
    "file": lambda position, ready_since: position,
    "depth_first": lambda position, ready_since: -ready_since,
    "breadth_first": lambda position, ready_since: ready_since,
}
