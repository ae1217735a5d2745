"""From a graph's activations to lifetimes, as they are and as an engine could make them."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.dtypes import as_dtype
from tensorlab.core.layouts.layout import Layout
from tensorlab.errors import InvalidValueError
from tensorlab.models.fusion import ELEMENTWISE, EPILOGUES, TAKE_A_CLAMP, fusible
from tensorlab.models.graph import ORDERS, Graph, Node, Survey, Value, last_users, sort_nodes
from tensorlab.planning.lifetime import Lifetime


class WhatIf(NamedTuple):
    """The options of `Model.lifetimes`."""

    layout: Layout | str | None = None
    dtype: DTypeLike | None = None
    in_place: bool = False
    order: str | Sequence[str] = "file"
    fuse_activations: bool = False
    include_io: bool = True

    @property
    def storage(self) -> dict[str, Any]:
        return {
            "layout": None if self.layout is None else Layout(self.layout),
            "dtype": None if self.dtype is None else as_dtype(self.dtype),
        }


def find_lifetimes(survey: Survey, what_if: WhatIf, results: Collection[str]) -> list[Lifetime]:
    """The lifetimes of one graph's own activations. The `results` last to the end."""
    graph, activations = survey.graph, survey.activations
    kept, steps = dict.fromkeys(results, graph.step_count), order_nodes(graph, what_if.order)
    counted = count_lifetimes(graph.inputs, steps, activations, kept=kept, **what_if.storage)
    lifetimes = {each.name: each for each in counted}
    for node, name in _written_over(list(steps), activations, what_if, {*kept, *graph.inputs}):
        old, result = lifetimes.pop(name), node.writes[0]  # The two become one.
        lifetimes[result] = replace(lifetimes[result], start=old.start, op=f"{old.op}+{node.op}")
    left_out = set() if what_if.include_io else {*graph.inputs, *graph.outputs}
    wanted = (each for each in lifetimes.values() if each.name not in left_out)
    return sorted(wanted, key=lambda each: each.start)


def count_lifetimes(
    inputs: Collection[str],
    steps: Mapping[Node, int],
    activations: Mapping[str, Value],
    *,
    kept: Mapping[str, int],
    layout: Layout | None,
    dtype: np.dtype[Any] | None = None,
) -> list[Lifetime]:
    """Each activation's lifetime, from the step that writes it to the last one that reads it.

    `steps` has the nodes in the order in which they run. What is `kept` ends at the step given.
    """
    births = dict.fromkeys(inputs, (0, "input"))
    births |= {name: (step, node.op) for node, step in steps.items() for name in node.writes}
    ends = {name: steps[node] + 1 for name, node in last_users(steps).items()} | dict(kept)
    lifetimes = []
    for name, (start, op) in births.items():
        value, end = activations[name], ends.get(name, 1)
        nbytes, padding = stored_bytes(value, layout, dtype)
        lifetimes.append(
            Lifetime(name, start, end, nbytes, shape=value.shape, op=op, padding_bytes=padding)
        )
    return lifetimes


def stored_bytes(
    value: Value, layout: Layout | None, dtype: np.dtype[Any] | None
) -> tuple[int, int]:
    """The bytes that an activation takes, and how many of them are padding."""
    if value.dtype is None:
        return 0, 0
    itemsize = (dtype if dtype is not None and value.is_float else value.dtype).itemsize
    size = stored_size = value.size
    if layout is not None and value.takes_layout:
        stored_size = layout.storage_size(value.shape)
    return stored_size * itemsize, (stored_size - size) * itemsize


def order_nodes(graph: Graph, order: str | Sequence[str]) -> dict[Node, int]:
    """The step of each node: in a named order, or each listed node as soon as it is ready."""
    if isinstance(order, str) and order in ORDERS:
        nodes = sort_nodes(graph.nodes, ORDERS[order])
    elif isinstance(order, list | tuple):
        known = {name: node for node in graph.nodes for name in (node.name, *node.writes)}
        if unknown := [name for name in order if name not in known]:
            raise InvalidValueError(
                f"Cannot order {unknown[0]!r}: no node that depends on an input has that name or "
                "writes that activation."
            )
        listed_first = dict.fromkeys([*(known[name] for name in order), *graph.nodes])
        nodes = sort_nodes(list(listed_first), ORDERS["file"])
    else:
        raise InvalidValueError(
            f"There is no order {order!r}. Use one of {', '.join(map(repr, ORDERS))}, or a list "
            "of node names."
        )
    return {node: place.step for node, place in zip(nodes, graph.nodes, strict=True)}


def _written_over(
    nodes: Sequence[Node], values: Mapping[str, Value], what_if: WhatIf, protected: Collection[str]
) -> Iterator[tuple[Node, str]]:
    """Each node that can put its result in the bytes of an input that dies, and that input."""
    last, fused = last_users(nodes), set()
    for node, name, after in fusible(nodes, values, protected) if what_if.fuse_activations else ():
        if node.kind in TAKE_A_CLAMP and EPILOGUES[after.kind] == "clamp":
            fused.add(name)
    for node in nodes:
        for name in node.reads:
            may = name in fused or (what_if.in_place and node.kind in ELEMENTWISE)
            dies = last[name] is node and name in values and name not in protected
            if may and dies and values[name] == values[node.writes[0]]:
                yield node, name
                break


def temporaries(lifetimes: Sequence[Lifetime], stored: Collection[str]) -> set[str]:
    """What suits ping-pong memory: a node's first result, if at most the next node reads it."""
    firsts: dict[int, Lifetime] = {}
    for lifetime in lifetimes:
        if lifetime.op != "input":
            firsts.setdefault(lifetime.start, lifetime)
    pairs = zip(firsts.values(), [*list(firsts)[1:], math.inf], strict=False)
    return {item.name for item, following in pairs if item.end <= following + 1} - set(stored)
