"""A graph's nodes, and the orders in which they can run."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import onnx

from tensorlab.errors import InvalidValueError
from tensorlab.models.files import subgraphs

_RANDOM_OPS = {"Bernoulli", "Multinomial"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}


class Node:
    """One operator with the names of the values that it reads and writes.

    `inputs` go by position, with "" for an omitted one. `reads` has each name once, and includes
    what the node's subgraphs take from outside.
    """

    def __init__(self, proto: onnx.NodeProto) -> None:
        # A copy, because any part of a parsed model keeps all of it in memory.
        self.proto = onnx.NodeProto.FromString(proto.SerializeToString())
        self.op: str = proto.op_type
        self.inputs = tuple(proto.input)
        self.reads = tuple(_reads(proto))
        self.writes = tuple(name for name in proto.output if name)
        self.name: str = proto.name or next(iter(self.writes), self.op)
        self.is_standard = proto.domain in ("", "ai.onnx")
        self.has_subgraphs = any(True for _ in subgraphs(proto))
        self.is_random = _is_random(proto)
        self.step = 0

    def __repr__(self) -> str:
        return f"{self.op} node {self.name!r}"

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return {item.name: onnx.helper.get_attribute_value(item) for item in self.proto.attribute}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """What each value is called in `anonymous`."""
        names = self.reads + self.writes
        if self.has_subgraphs or self.is_random:  # These capture names, or have state of their own.
            return {name: name for name in names}
        return {name: f"value_{position}" for position, name in enumerate(names)}

    @cached_property
    def anonymous(self) -> bytes:
        """The serialised node without its names, so that nodes that do the same are equal."""
        proto = onnx.NodeProto(
            op_type=self.op,
            domain=self.proto.domain,
            overload=self.proto.overload,
            attribute=self.proto.attribute,
            input=[self.aliases.get(name, "") for name in self.proto.input],
            output=[self.aliases.get(name, "") for name in self.proto.output],
        )
        return bytes(proto.SerializeToString())


def sort_nodes(nodes: Sequence[Node], priority: Callable[[int, int], int]) -> list[Node]:
    """Order nodes so that each follows those it reads from.

    Of the nodes that are ready, the one with the lowest `priority(position, ready_since)` runs
    next, and ties keep the given order.
    """
    written = {name for node in nodes for name in node.writes}
    readers = defaultdict(list)
    waiting = [0] * len(nodes)
    for position, node in enumerate(nodes):
        for name in written.intersection(node.reads):
            readers[name].append(position)
            waiting[position] += 1
    ready = sorted((priority(at, 0), at) for at, count in enumerate(waiting) if not count)
    ordered: list[Node] = []
    while ready:
        ordered.append(nodes[heapq.heappop(ready)[1]])
        for name in ordered[-1].writes:
            for position in readers.pop(name, ()):
                waiting[position] -= 1
                if not waiting[position]:
                    heapq.heappush(ready, (priority(position, len(ordered)), position))
    if len(ordered) < len(nodes):
        stuck = next(node for node, count in zip(nodes, waiting, strict=True) if count)
        raise InvalidValueError(f"The graph has a cycle at or before {stuck}. Export it again.")
    return ordered


ORDERS: dict[str, Callable[[int, int], int]] = {
    "file": lambda position, ready_since: position,
    "depth_first": lambda position, ready_since: -ready_since,
    "breadth_first": lambda position, ready_since: ready_since,
}


def _reads(node: onnx.NodeProto) -> list[str]:
    names = list(node.input)
    for graph in subgraphs(node):
        local = {entry.name for entry in graph.input}
        local.update(tensor.name for tensor in graph.initializer)
        local.update(sparse.values.name for sparse in graph.sparse_initializer)
        local.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in _reads(inner)]
        used += [entry.name for entry in graph.output]
        names += [name for name in used if name not in local]
    return [name for name in dict.fromkeys(names) if name]


def _is_random(node: onnx.NodeProto) -> bool:
    inner_nodes = (inner for graph in subgraphs(node) for inner in graph.node)
    return node.op_type in _RANDOM_OPS or any(map(_is_random, inner_nodes))
