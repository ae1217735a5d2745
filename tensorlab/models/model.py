"""`load_model` and the `Model` that it gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from tensorlab.core.allocators.allocator import Allocator
from tensorlab.core.allocators.textures import TexturePool
from tensorlab.core.devices.device import Device
from tensorlab.core.devices.registry import get_device
from tensorlab.core.layouts.layout import Layout
from tensorlab.core.layouts.spec import make_spec
from tensorlab.errors import InvalidTypeError, InvalidValueError, OutOfMemoryError, warn
from tensorlab.io.files import FilePath
from tensorlab.models.extents import check_dims, list_names, open_extents
from tensorlab.models.formats import read_graph
from tensorlab.models.graph import Node, Read
from tensorlab.models.inputs import check_feeds, check_names, check_shape, list_inputs
from tensorlab.models.largest import largest
from tensorlab.models.lifetimes import WhatIf, find_lifetimes
from tensorlab.models.measurement import Measurement, measure, save_planned
from tensorlab.models.memory import MemoryReport
from tensorlab.models.race import RaceResult, race
from tensorlab.models.runner import Runner
from tensorlab.models.schedule import Schedule
from tensorlab.models.sizing import Sizing, sizes_for_run
from tensorlab.planning.allocator import PlannedAllocator
from tensorlab.planning.lifetime import Lifetime, whole_number
from tensorlab.planning.plan import Plan
from tensorlab.words import in_bytes

if TYPE_CHECKING:
    from tensorlab.models.onnx.reader import ModelProto

MAX_SCHEDULES = 4  # Each may hold an arena, so only the latest few are kept.


def load_model(
    source: FilePath | ModelProto,
    *,
    inputs: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
    optimize: bool = False,
) -> Model:
    """Open an ONNX or a .tflite model, and work out the shape of every activation.

    `dims` sets open extents by name, and `inputs` gives an input a shape or a sample array. An
    extent that neither fixes is 1, with a warning. `optimize` first applies onnxruntime's portable
    graph optimisations.

    >>> import onnx
    >>> source = onnx.parser.parse_model('''
    ...     <ir_version: 8, opset_import: ["": 17]>
    ...     tiny (float[N, 3, 5, 5] x) => (float[N, 3, 5, 5] y) { a = Relu(x)  y = Add(a, x) }''')
    >>> model = load_model(source, dims={"N": 2})
    >>> model.lifetimes()[1]
    Lifetime(name='a', start=0, end=2, nbytes=600)
    """
    graph = read_graph(source, optimize=optimize)
    given, dims = {} if inputs is None else inputs, {} if dims is None else dims
    check_names(graph.inputs, given)
    sizing = Sizing(graph, given, check_dims(graph.inputs, dims), exact=True)
    if assumed := sizing.assumed:
        name = next(x for x, each in graph.inputs.items() if assumed[0] in open_extents({x: each}))
        warn(
            f"Taking each open extent as 1: {list_names(assumed)}, as in "
            f"{list_inputs({name: graph.inputs[name]})}. To choose, pass dims={{name: extent}}."
        )
    return Model(sizing, Runner(fusing=optimize))


class Model:
    """A graph at one input size. Get one from `load_model`."""

    def __init__(self, sizing: Sizing, runner: Runner) -> None:
        self.name, self._graph, self._runner = sizing.graph.name, sizing.graph, runner
        self._sizing, self._activations = sizing, sizing.survey.activations
        # Its own, since sizes can depend on the values of its samples. The latest is last.
        self._schedules: dict[tuple[Any, ...], Schedule] = {}

    def __repr__(self) -> str:
        size = f"inputs {self.inputs}" if len(self.inputs) < 5 else f"dims {self.dims}"
        return f"<Model {self.name!r}: {self._graph.step_count} steps, {size}>"

    @property
    def dims(self) -> dict[str, int]:
        """The value of each open extent."""
        return dict(self._sizing.dims)

    @property
    def samples(self) -> dict[str, Any]:
        """A value for each input, given or made up, with which to try a run."""
        return self._sizing.samples

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        """The shape of each input."""
        return {name: self._activations[name].shape for name in self._graph.inputs}

    @property
    def outputs(self) -> dict[str, tuple[int, ...]]:
        """The shape of each output."""
        return {name: self._sizing.survey.values[name].shape for name in self._graph.outputs}

    def with_inputs(
        self, inputs: Mapping[str, Any] | None = None, *, dims: Mapping[str, int] | None = None
    ) -> Model:
        """The same graph and weights at another size, given as `load_model` takes one.

        A shape may change an extent that the file fixes. If the graph depends on that extent, the
        error names the node that does.
        """
        given, dims = {} if inputs is None else inputs, {} if dims is None else dims
        check_names(self._graph.inputs, given)
        return Model(
            self._sizing.changed(given, check_dims(self._graph.inputs, dims)), self._runner
        )

    def lifetimes(
        self,
        *,
        layout: Layout | str | None = None,
        dtype: DTypeLike | None = None,
        in_place: bool = False,
        order: str | Sequence[str] = "file",
        fuse_activations: bool = False,
        include_io: bool = True,
        keep: Iterable[str] = (),
    ) -> list[Lifetime]:
        """When each activation needs memory, and how much. A step is a node.

        This describes the graph, not what a given engine will use. Each option asks "what if":

        - `layout`: rank-4 float activations were stored so, padding included;
        - `dtype`: float activations had this type;
        - `in_place`: element-wise operators wrote over an activation that dies with them;
        - `order`: nodes ran "depth_first", "breadth_first", or as in a list of their names;
        - `fuse_activations`: Relu and Clip were applied by the operator before them;
        - `include_io=False`: the inputs and outputs were in the caller's memory;
        - `keep`: these intermediates lasted to the end.
        """
        what_if = WhatIf(layout, dtype, in_place, order, fuse_activations, include_io)
        return find_lifetimes(self._sizing.survey, what_if, self._results(keep))

    def memory(
        self, *, alignment: int = 1, keep: Iterable[str] = (), **what_if: Any
    ) -> MemoryReport:
        """All that a call needs: weights, carried state, inputs and outputs, and the arena.

        This takes the options of `lifetimes`. Weights count as stored, whatever `dtype` is.
        """
        if unknown := what_if.keys() - {*WhatIf._fields}:
            raise InvalidTypeError(
                f"There is no option {unknown.pop()!r}. There are alignment, keep, "
                f"{', '.join(WhatIf._fields)}."
            )
        alignment = whole_number(alignment, "The alignment", least=1)
        return MemoryReport(self._sizing, WhatIf(**what_if), self._results(keep), alignment)

    def largest(self, extent: str | Sequence[str], *, budget: int, **options: Any) -> int:
        """The largest value of an open extent at which `memory(**options)` fits `budget` bytes.

        Of several names, the first is the answer, and the others keep their difference from it.
        """
        names = [extent] if isinstance(extent, str) else list(extent)
        check_dims(self._graph.inputs, dict.fromkeys(names or [""], 1))
        budget, own = whole_number(budget, "The budget"), self.memory(**options)
        start, totals = own.dims.get(names[0], 1), list[int]()

        def total_at(size: int) -> int:
            report = own.at({name: own.dims.get(name, 1) + size - start for name in names})
            totals.append(report.least_bytes if report.least_bytes > budget else report.total_bytes)
            return totals[-1]

        found = largest(total_at, start, budget)
        if found is None or (found == 0 and not own.bytes_per_token):
            raise OutOfMemoryError(
                f"No value of {list_names(names)} fits {in_bytes(budget)}. The weights alone take "
                f"{in_bytes(own.weight_bytes)}; print(model.memory()) tells the rest."
            )
        if max(totals) <= budget:
            warn(
                f"The budget is not the limit: the graph took no {names[0]!r} above {found:,}. If "
                f"another extent must grow with it, pass a list of both. It has {list(own.dims)}."
            )
        if doubts := self._sizing.survey.doubts:
            warn(f"The answer rests on a guess. {doubts[0]}")
        return found

    def measure(self, engine: str, **options: Any) -> Measurement:
        """Run the model in a real engine, in a process of its own, and tell what that took.

        ONNX runs in "onnxruntime" or "mnn", and .tflite in "litert" or "tflite-micro". The
        `options` are onnxruntime's `enable_mem_pattern` and `arena_extend_strategy`.
        """
        return measure(self._sizing, engine, options)

    def save_planned(self, path: FilePath) -> None:
        """Save a copy of a .tflite model that carries our plan, for tflite-micro to obey.

        The engine tries the copy first. If it needs more memory than before, nothing is saved.
        """
        save_planned(self._sizing, path)

    def race(
        self,
        *allocators: Callable[[Device], Allocator],
        device: Device | str = "cpu",
        **options: Any,
    ) -> list[RaceResult]:
        """Replay `lifetimes(**options)` through every allocator, and tell how each did.

        `allocators` are further entrants: subclasses of `tl.Allocator`, not instances.
        """
        lifetimes = self.lifetimes(**options)
        layout, dtype = options.get("layout"), options.get("dtype")
        specs = {
            name: make_spec(
                item.shape,
                dtype if dtype is not None and item.is_float else item.dtype,
                layout if item.takes_layout else None,
            )
            for name, item in self._activations.items()
            if item.dtype is not None and item.fits_a_tensor
        }
        return race(lifetimes, specs, self._graph.outputs, get_device(device), allocators)

    def plan(
        self,
        *,
        device: Device | str = "auto",
        layout: Layout | str | None = None,
        keep: Iterable[str] = (),
    ) -> Plan:
        """The aligned plan inside which `run` works, given the same options."""
        return self._runner.in_turn(
            lambda: self._schedule({}, get_device(device), layout, keep, "planned").plan
        )

    def run(
        self,
        inputs: Mapping[str, Any],
        *,
        device: Device | str | None = None,
        layout: Layout | str | None = None,
        allocator: Allocator | str = "planned",
        keep: Iterable[str] = (),
        check: bool = False,
        progress: bool | None = None,
    ) -> dict[str, Any]:
        """Compute the model node by node, and give its outputs as tensors by name.

        Every activation comes from `allocator`, or for "planned" from one arena that is kept for
        later runs. `device` is by default the allocator's, or else "auto". `layout` applies to
        rank-4 float activations. A node that has no kernel is computed on the host, and leaves a
        "fallback" event in the trace.

        `keep` names intermediates to give back too. `check` poisons released bytes, and raises if
        a tensor would overwrite a live one. `progress` shows a bar always, never, or by default
        once a run has lasted two seconds.
        """
        _ = self._graph.constants  # A format that does not run, or a missing file, says so first.
        found = _choose_device(device, allocator)
        feeds = check_feeds(self._graph.inputs, inputs, keep_tensors=True)

        def work() -> dict[str, Any]:
            schedule = self._schedule(feeds, found, layout, keep, allocator)
            pool = allocator if isinstance(allocator, Allocator) else schedule.arena()
            return self._runner.run(schedule, feeds, pool, check=check, progress=progress)

        return self._runner.in_turn(work)

    def _results(self, keep: str | Iterable[str]) -> tuple[str, ...]:
        """The outputs, and the intermediates that a caller wants to keep."""
        names = tuple(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else (keep,)
        for name in names:
            if not isinstance(name, str) or name not in self._activations:
                raise InvalidValueError(
                    f"Cannot keep {name!r}: the model has no such activation. model.lifetimes() "
                    "lists their names; optimize=True removes some."
                )
        return tuple(dict.fromkeys(self._graph.outputs + names))

    def _schedule(
        self,
        feeds: Mapping[str, Any],
        device: Device,
        layout: Layout | str | None,
        keep: Iterable[str],
        allocator: Allocator | str,
    ) -> Schedule:
        graph = self._graph
        shapes = {name: feeds[name].shape for name in feeds if not graph.inputs[name].inside}
        resized = [name for name in shapes if shapes[name] != self._activations[name].shape]
        for name in resized:
            check_shape(name, tuple(shapes[name]), graph.inputs[name], exact=True)
        options = device, None if layout is None else Layout(layout), self._results(keep)
        # A caller's plan says which activations it expects to be asked for.
        unfused = frozenset(
            allocator.plan.offsets if isinstance(allocator, PlannedAllocator) else ()
        )
        key = (*((name, shapes[name]) for name in resized), *options, unfused)
        schedule = self._schedules.pop(key, None)
        if schedule is None:
            sizes = sizes_for_run(graph, feeds) if resized else self._activations
            schedule = Schedule(graph, sizes, *options, fusing=self._runner.fusing, unfused=unfused)
        self._schedules[key] = schedule
        while len(self._schedules) > MAX_SCHEDULES:
            self._schedules.pop(next(iter(self._schedules))).close()
        return schedule


def model_nodes(model: Model) -> list[Node]:
    """The nodes that depend on an input, in order."""
    return list(model._graph.nodes)


def model_constants(model: Model) -> Iterable[Any]:
    """Its weights, and what follows from them alone."""
    return model._graph.constants.values()


def node_outputs(
    model: Model, inputs: Mapping[str, Any], read: Read | None = None
) -> Iterator[tuple[Node, dict[str, Any]]]:
    """Yield each node that depends on an input, in order, with the host's results by name."""
    return model._graph.walk(check_feeds(model._graph.inputs, inputs), read)


def _choose_device(device: Device | str | None, allocator: Allocator | str) -> Device:
    if isinstance(allocator, str) and allocator == "planned":
        return get_device("auto" if device is None else device)
    if not isinstance(allocator, Allocator) or isinstance(allocator, TexturePool):
        kind = InvalidValueError if isinstance(allocator, str | TexturePool) else InvalidTypeError
        raise kind(
            f'Cannot run with the allocator {allocator!r}. Pass "planned", or an allocator of '
            "buffers such as tl.SizeAllocator(device)."
        )
    if device is not None and get_device(device) is not allocator.device:
        raise InvalidValueError(
            f"Cannot run on {device} with an allocator whose memory is on {allocator.device}. "
            "Make the allocator on that device, or leave device= out."
        )
    return allocator.device
