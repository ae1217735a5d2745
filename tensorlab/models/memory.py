"""A model's whole memory, in four parts, and what to do about the largest."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

from tensorlab.models.extents import check_dims, list_names, names_in
from tensorlab.models.graph import Survey
from tensorlab.models.lifetimes import WhatIf, find_lifetimes, order_nodes, stored_bytes
from tensorlab.models.sizing import Sizing
from tensorlab.planning.lifetime import Lifetime, lower_bound
from tensorlab.planning.plan import Plan
from tensorlab.planning.strategies import plan_memory
from tensorlab.words import counted, first_few, in_bytes

# How exporters name the two ends of a state: `past_key_values.0.key` and `present.0.key`, or
# `state` and `stateN`, or `h0` and `hn`.
_STATE = re.compile(r"past|cache|state|memory|(?<![a-z])(kv|mem|hidden|[hc][0n]?)(?![a-z])")
_END = re.compile(
    r"(past|present)(_key_values?)?|(in|out)(put)?|new|next|prev|old|updated|[\W_]"
    r"|(?<=state)n$|(?<=^[hc])[0n]$"
)
CAVEAT = (
    "This describes the graph. An engine adds its own code, scratch memory and repacked weights. "
    "To ask a real one, use model.measure(engine) or --measure."
)


class MemoryReport:
    """What a call of a model needs. `print` explains it, and `tl.show` draws it.

    `plan` lays out the arena. `guesses` and `omissions` have a sentence for each.
    """

    def __init__(
        self, sizing: Sizing, what_if: WhatIf, results: tuple[str, ...], alignment: int
    ) -> None:
        survey, graph = sizing.survey, sizing.graph
        self.name, self.dims = graph.name, dict(sizing.dims)
        self._sizing, self._what_if = sizing, what_if
        self._results, self._alignment = results, alignment
        self._lifetimes = self._in_arena()
        sizes = {
            name: stored_bytes(survey.values[name], **what_if.storage)[0]
            for name in (*graph.inputs, *graph.outputs)
        }
        self._carried = _carried(survey)
        state = {*self._carried, *self._carried.values()}
        self._io = {x: sizes[x] for x in sizes if x not in state and what_if.include_io}
        self.weight_bytes = sum(graph.weight_bytes.values())
        self.state_bytes = graph.variable_bytes + sum(sizes[name] for name in state)
        self.io_bytes = sum(self._io.values())
        self.bytes_per_token = sum(
            sizes[new] // survey.values[new].shape[axis]
            for old, new in self._carried.items()
            if (axis := _growing_axis(survey, old, new)) is not None
        )

    @cached_property
    def plan(self) -> Plan:
        return plan_memory(self._lifetimes, alignment=self._alignment)

    @property
    def arena_bytes(self) -> int:
        return self.plan.nbytes

    @property
    def total_bytes(self) -> int:
        return sum(self.parts.values())

    @cached_property
    def least_bytes(self) -> int:
        """The total with the arena at its lower bound, which takes no planning."""
        return self.weight_bytes + self.state_bytes + self.io_bytes + lower_bound(self._lifetimes)

    @property
    def parts(self) -> dict[str, int]:
        return {
            "weights": self.weight_bytes,
            "state": self.state_bytes,
            "inputs and outputs": self.io_bytes,
            "arena": self.arena_bytes,
        }

    @property
    def guesses(self) -> list[str]:
        guesses = list(dict.fromkeys(self._sizing.survey.doubts))
        if assumed := self._sizing.assumed:
            guesses.insert(0, f"A guess: no value was given for {list_names(assumed)}, so it is 1.")
        return (
            guesses if len(guesses) < 6 else [*guesses[:4], f"And {len(guesses) - 4} like these."]
        )

    @property
    def omissions(self) -> list[str]:
        survey, notes = self._sizing.survey, []
        if hosted := [repr(x) for x, value in survey.activations.items() if value.dtype is None]:
            notes.append(f"Not counted: strings, containers and handles ({first_few(hosted)}).")
        if (made := _computed_constants(survey)) > max(self.weight_bytes // 20, 2**16):
            notes.append(
                f"An engine may also keep {in_bytes(made)} that follow from constants alone, such "
                "as transposed or dequantised weights. That is not counted."
            )
        return [*notes, *filter(None, [survey.graph.remark]), CAVEAT]

    def at(self, dims: Mapping[str, int]) -> "MemoryReport":
        """The report with other values for some open extents."""
        sizing = self._sizing.changed({}, check_dims(self._sizing.graph.inputs, dims))
        return MemoryReport(sizing, self._what_if, self._results, self._alignment)

    def as_dict(self) -> dict[str, Any]:
        """The figures and the sentences, as JSON takes them."""
        names = "name dims weight_bytes state_bytes io_bytes arena_bytes total_bytes"
        names += " bytes_per_token advice guesses omissions"
        return {name: getattr(self, name) for name in names.split()}

    def _in_arena(self, **changes: Any) -> list[Lifetime]:
        what_if = self._what_if._replace(include_io=False, **changes)
        return all_lifetimes(self._sizing.survey, what_if, self._results)

    @cached_property
    def advice(self) -> list[str]:
        """A sentence or two on each part that is a tenth of the total, the largest first."""
        parts, total = self.parts, self.total_bytes
        says = self._on_weights, self._on_state, self._on_io, self._on_arena
        words = dict(zip(parts, says, strict=True))
        return [
            f"{part.capitalize()}, {parts[part] / total:.0%} of the total: {words[part]()}"
            for part in sorted(parts, key=lambda part: -parts[part])
            if parts[part] * 10 >= total > 0 or (part == "state" and parts[part])
        ]

    def _on_weights(self) -> str:
        by_type = self._sizing.graph.weight_bytes
        kind = max(by_type, key=by_type.__getitem__)
        ways = {
            "float32": "As float16 those take half, and as int8 a quarter.",
            "float16": "As int8 those take half.",
        }
        return f"they are mostly {kind}. {ways.get(kind, 'Try fewer bits, or a smaller model.')}"

    def _on_state(self) -> str:
        if not self._carried:
            return "variables that the engine keeps from call to call."
        (old, new), *others = self._carried.items()
        text = (
            f"{old!r} comes back as {new!r}{f', and {len(others)} more likewise' * bool(others)}. "
        )
        if self.bytes_per_token:
            text += f"The cache grows by {in_bytes(self.bytes_per_token)} for each token. "
        return text + (
            "A call holds the old copy and the new. To halve it: an engine that updates it in "
            f"place, a type half as wide{', or half the context' * bool(self.bytes_per_token)}."
        )

    def _on_io(self) -> str:
        name = max(self._io, key=self._io.__getitem__)
        return (
            f"the largest is {name!r} of shape {self._sizing.survey.values[name].shape}, "
            f"{in_bytes(self._io[name])}. Pass less in one call, or export the model to give less."
        )

    def _on_arena(self) -> str:
        peak, ways = self.plan.peak, []
        for way, change in _CHANGES.items():
            bound = lower_bound(self._in_arena(**change))
            if (saving := 1 - bound / self.plan.lower_bound) >= 0.01:
                ways.append((saving, f"{way} (by {saving:.0%})"))
        extents = [name for name, extent in self.dims.items() if extent > 1]
        smaller = f"a smaller {' or '.join(extents[:4]) or 'input'}"
        name = peak.alive[0].name
        name = name if len(name) < 60 else f"…{name[-59:]}"
        return (
            f"{counted(len(peak.alive), 'tensor')} alive at its peak, the largest "
            f"{name!r} of shape {peak.alive[0].shape}. To lower it: "
            f"{', '.join([*(way for _, way in sorted(ways, reverse=True)), smaller])}."
        )

    def __str__(self) -> str:
        at = first_few([f"{name}={extent:,}" for name, extent in self.dims.items()])
        width = len(f"{self.total_bytes:,}")
        lines = [f"{self.name}{f' at {at}' * bool(at)} needs {in_bytes(self.total_bytes)}:"]
        for part, nbytes in self.parts.items():
            lines.append(f"  {part:<20}{' ' * (width - len(f'{nbytes:,}'))}{in_bytes(nbytes)}")
        words = "\n".join([*self.advice, "", *self.guesses, *self.omissions])
        return "\n".join([*lines, "", re.sub(r"\. (?=[A-Z])", ".\n  ", words)])

    def __repr__(self) -> str:
        return f"<MemoryReport of {self.name!r}: {in_bytes(self.total_bytes)}>"


_CHANGES: dict[str, dict[str, Any]] = {
    "float16": {"dtype": "float16"},
    "in-place operators": {"in_place": True},
    "fused activations": {"fuse_activations": True},
}


def all_lifetimes(survey: Survey, what_if: WhatIf, results: tuple[str, ...]) -> list[Lifetime]:
    """A graph's lifetimes and its subgraphs', whose steps take the place of their node's one."""
    steps, order = order_nodes(survey.graph, what_if.order), what_if.order
    within = what_if._replace(include_io=True, order=order if isinstance(order, str) else "file")
    widths, inner = [1] * survey.graph.step_count, []
    for node, bodies in survey.inner.items():
        rivals = []
        for body in bodies:
            # A body writes its results where the node's are, unless they are larger.
            places = zip(body.graph.outputs, node.writes[-len(body.graph.outputs) :], strict=False)
            placed = {x for x, y in places if body.values[x].nbytes <= survey.values[y].nbytes}
            found = all_lifetimes(body, within, body.graph.outputs)
            rivals.append([each for each in found if each.name not in placed])
        larger = max(rivals, key=lower_bound)
        widths[steps[node]] = max((each.end for each in larger), default=1)
        inner += [(node, each) for each in larger]
    lifetimes = find_lifetimes(survey, what_if, results)
    if not inner:
        return lifetimes
    at = [0, *accumulate(widths)]
    return [replace(each, start=at[each.start], end=at[each.end]) for each in lifetimes] + [
        replace(
            each,
            name=f"{each.name} (in step {node.step})",
            start=at[steps[node]] + each.start,
            end=at[steps[node]] + each.end,
        )
        for node, each in inner
    ]


def _carried(survey: Survey) -> dict[str, str]:
    """The inputs that come back as outputs. A file does not say, so names and Concats must."""
    graph, values = survey.graph, survey.values
    by_stem = {_END.sub("", name.lower()): name for name in graph.outputs}
    writers = {name: node for node in graph.nodes for name in node.writes}
    pairs = {}
    for new in graph.outputs:
        node = writers.get(new)
        if new in graph.inputs:
            pairs[new] = new
        elif node and node.kind == "Concat" and (old := node.reads[0]) in graph.inputs:
            axis, declared = _growing_axis(survey, old, new), graph.inputs[old].shape
            if axis is not None and declared and names_in(declared[axis]):
                pairs[old] = new
    for old in graph.inputs:
        new = by_stem.get(_END.sub("", old.lower()), "")
        if new and _STATE.search(old.lower()) and len(values[old].shape) == len(values[new].shape):
            pairs.setdefault(old, new)
    return pairs


def _growing_axis(survey: Survey, old: str, new: str) -> int | None:
    before, after = survey.values[old].shape, survey.values[new].shape
    axes = [axis for axis in range(len(before)) if before[axis] != after[axis]]
    return axes[0] if len(axes) == 1 and after[axes[0]] > before[axes[0]] else None


def _computed_constants(survey: Survey) -> int:
    inner = [body for bodies in survey.inner.values() for body in bodies]
    return survey.computed_constant_bytes + max(map(_computed_constants, inner), default=0)
