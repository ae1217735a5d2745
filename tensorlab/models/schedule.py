"""What a run will do, worked out once: which kernel computes each node, and what dies after it."""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from tensorlab import ops
from tensorlab.core.devices.device import Device
from tensorlab.core.layouts.layout import Layout
from tensorlab.core.tensors.tensor import Tensor
from tensorlab.models.calls import Call, NoKernel
from tensorlab.models.fusion import fusible
from tensorlab.models.graph import Graph, Node, Value
from tensorlab.models.lifetimes import count_lifetimes, temporaries
from tensorlab.planning.allocator import PlannedAllocator
from tensorlab.planning.plan import Plan
from tensorlab.planning.strategies import plan_memory

MAX_FOLDED = 2**20  # bytes of one value, since it is then kept for good


class Task(Node):
    """A node as it runs: one of the graph's, or a convolution and those fused into it."""

    def __init__(self, nodes: tuple[Node, ...], call: Call | None, reason: str = "") -> None:
        inner = {name for node in nodes for name in node.writes}
        reads = dict.fromkeys(name for node in nodes for name in node.reads if name not in inner)
        op = "+".join(node.op for node in nodes)
        super().__init__(nodes[0].name, op, nodes[0].kind, tuple(reads), nodes[-1].writes)
        self.nodes = nodes
        self.call, self.reason = call, reason  # no call if the host computes it, for that reason
        self.dead: list[str] = []  # what to release once it is done


class Stretch:
    """Tasks that follow one another, and that either all have a kernel or all have none."""

    def __init__(self, tasks: list[Task]) -> None:
        made = {name: turn for turn, task in enumerate(tasks) for name in task.writes}
        dead = {name: None for task in tasks for name in task.dead}
        self.tasks = tasks
        self.reads = list({name: None for task in tasks for name in task.reads if name not in made})
        self.dead = [name for name in dead if name not in made]
        self.survivors = {name: turn for name, turn in made.items() if name not in dead}
        self.recordings: dict[tuple[Any, ...], Any] = {}  # by the states of the tensors it reads


class Schedule:
    """The tasks of a run at one input size, on one device.

    `results` are returned to the caller, so they last to the end. With `fusing`, an activation
    vanishes into a convolution wherever it can, unless it is a result or is `unfused`.
    """

    def __init__(
        self,
        graph: Graph,
        activations: Mapping[str, Value],
        device: Device,
        layout: Layout | None,
        results: Collection[str],
        *,
        fusing: bool,
        unfused: Collection[str],
    ) -> None:
        self.graph, self.activations = graph, activations
        self.device, self.layout, self.results = device, layout, results
        self.is_warm = False  # its kernels have run, so their weights are uploaded and packed
        self.may_be_long = True  # until a run has proved short
        self._arena: PlannedAllocator | None = None

        tasks = _choose_kernels(graph, activations)
        self._folded: dict[str, Any] = {}
        self.folded_on_device: dict[str, Tensor] = {}  # unlike weights, they depend on the size
        if fusing:
            self._folded = _fold_shapes(graph, tasks, activations, {*results, *unfused})
            _fuse(tasks, activations, {*results, *unfused})
        self.tasks = list(tasks.values())
        calls = [task.call for task in self.tasks if task.call]
        self.device_reads = {name for call in calls for name in (*call.operands, call.residual)}
        self.parameters = {name for call in calls for name in call.parameters}

        steps: dict[Node, int] = {task: step for step, task in enumerate(self.tasks)}
        kept = dict.fromkeys(results, max(len(steps), 1))
        self.lifetimes = count_lifetimes(graph.inputs, steps, activations, kept=kept, layout=layout)
        self.temporaries = temporaries(self.lifetimes, results)
        for lifetime in self.lifetimes:
            if steps and lifetime.name not in kept:
                self.tasks[lifetime.end - 1].dead.append(lifetime.name)
        runs = groupby(self.tasks, lambda task: task.call is None)
        self.stretches = [Stretch(list(tasks)) for _, tasks in runs]

    @cached_property
    def constants(self) -> dict[str, Any]:
        """Only a run asks for these, so a format that does not run still has a plan."""
        return self.graph.constants | self._folded

    @cached_property
    def plan(self) -> Plan:
        return plan_memory(self.lifetimes, alignment=self.device.alignment)

    def arena(self) -> PlannedAllocator:
        if self._arena is None:
            self._arena = PlannedAllocator(self.plan, self.device)
        return self._arena

    def owns(self, allocator: object) -> bool:
        return allocator is self._arena

    def close(self) -> None:
        if self._arena is not None:
            self._arena.reset(keep_memory=False)


def _choose_kernels(graph: Graph, activations: Mapping[str, Value]) -> dict[Node, Task]:
    tasks = {}
    made: set[str] = set()
    for node in graph.nodes:
        try:
            tasks[node] = Task((node,), graph.kernel(node, activations, made))
            made.update(node.writes)
        except NoKernel as lacking:
            tasks[node] = Task((node,), None, f"no kernel for {lacking}")
    return tasks


def _fold_shapes(
    graph: Graph, tasks: dict[Node, Task], values: Mapping[str, Value], kept: Collection[str]
) -> dict[str, Any]:
    """Take out what the host would work out from shapes alone in every run, and do it now."""
    known: dict[str, Any] = {}
    certain = {name for name in graph.inputs if values[name].fits_a_tensor}  # of shape
    for node, task in list(tasks.items()):
        unknown = [name for name in node.reads if name not in known and name in values]
        if task.call:
            if certain.issuperset(unknown) and known.keys() >= set(task.call.parameters):
                certain.update(node.writes)
            continue
        is_measured = node.kind in ("Shape", "Size") and certain.issuperset(unknown)
        is_derived = not unknown and not known.keys().isdisjoint(node.reads) and not node.is_random
        if (is_measured or is_derived) and all(
            name not in kept and values[name].fits_a_tensor and values[name].nbytes <= MAX_FOLDED
            for name in node.writes
        ):
            blanks = {name: np.empty(values[name].shape, values[name].dtype) for name in unknown}
            known |= graph.compute(node, graph.constants | known | blanks)
            del tasks[node]
    return known


def _fuse(tasks: dict[Node, Task], values: Mapping[str, Value], kept: Collection[str]) -> None:
    """Merge epilogues into the convolutions before them. The pair runs at the epilogue's turn."""
    for node, name, epilogue in fusible(list(tasks), values, kept):
        conv, call = tasks[node].call, tasks[epilogue].call
        if conv and call and (fused := _with_epilogue(conv, name, call)):
            tasks[epilogue] = Task((*tasks.pop(node).nodes, epilogue), fused)


def _with_epilogue(conv: Call, result: str, epilogue: Call) -> Call | None:
    """`conv2d` can add one residual to its result, and then clamp the sum."""
    if conv.function is not ops.conv2d or "clamp" in conv.options:
        return None
    if epilogue.as_clamp:
        options = conv.options | {"clamp": epilogue.as_clamp}
        return conv._replace(options=options, parameters=epilogue.parameters)
    if epilogue.as_residual and conv.residual is None:
        return conv._replace(residual=next(name for name in epilogue.operands if name != result))
    return None
