"""The view of a model: its plan, under controls that ask "what if"."""

import functools
import re
from typing import Any

from tensorlab.errors import InvalidValueError, TensorLabError
from tensorlab.models.extents import read_extent
from tensorlab.models.graph import ORDERS
from tensorlab.models.model import Model
from tensorlab.planning.lifetime import lower_bound
from tensorlab.planning.plan import Plan
from tensorlab.planning.strategies import STRATEGIES, plan_memory
from tensorlab.views.scenes.model import draw_model
from tensorlab.views.scenes.scene import Scene
from tensorlab.views.scenes.text import PLAIN, shape_text
from tensorlab.views.widgets.controls import Field, Menu, Switch
from tensorlab.views.widgets.view import View

LAYOUTS = ("NCHW", "NHWC", "NC4HW4", "NC8HW8", "NC16HW16")
ALIGNMENTS = (1, 16, 64, 128, 256, 4096)
MOST_REMEMBERED = 64
MOST_RACED_BYTES = 4 * 2**30  # at the peak: the race takes real memory
MOST_SHAPE_FIELDS = 4

# Each change that may lower the peak: the control that makes it, and that control's value.
CHANGES: dict[str, tuple[str, Any]] = {
    "float16": ("float16", True),
    "in-place element-wise operators": ("in_place", True),
    "fused activations": ("fuse_activations", True),
    "inputs and outputs kept elsewhere": ("include_io", False),
    "depth-first order": ("order", "depth_first"),
    "breadth-first order": ("order", "breadth_first"),
    "the file's order": ("order", "file"),
    "a layout without padding": ("layout", "NCHW"),
}
Typed = tuple[tuple[str, str], ...]  # each field's name and text


def _options(float16: bool, **others: Any) -> dict[str, Any]:
    """The controls that decide the lifetimes, as `Model.lifetimes` takes them."""
    return others | {"dtype": "float16" if float16 else None}


class ModelView(View):
    """What sets a model's peak memory, what would lower it, and how each allocator does.

    >>> import tensorlab.course
    >>> view = ModelView(tensorlab.course.mobilenet_v2(size=32))
    >>> view.controls["float16"].value = True
    >>> view.plan.nbytes
    98304
    """

    def __init__(self, model: Model) -> None:
        self._shown, self._first_nbytes = model, 0
        # A zoom draws again, and a switch is often switched back: neither should plan again.
        remember = functools.lru_cache(MOST_REMEMBERED)
        self._resized = functools.lru_cache(4)(functools.partial(_resize, model))
        self._lifetimes = remember(lambda model, **what_if: model.lifetimes(**_options(**what_if)))
        self._race = remember(lambda model, **what_if: model.race(**_options(**what_if)))
        self._plan = remember(self._make_plan)
        self._bound = remember(lambda model, **x: lower_bound(self._lifetimes(model, **x)))
        menus = {
            "strategy": Menu("strategy", STRATEGIES),
            "layout": Menu("layout", LAYOUTS),
            "alignment": Menu("alignment", ALIGNMENTS),
            "order": Menu("node order", list(ORDERS)),
        }
        switches = {
            "float16": Switch("float16", False),
            "in_place": Switch("in-place element-wise operators", False),
            "fuse_activations": Switch("fused activations", False),
            "include_io": Switch("count inputs and outputs", True),
        }
        sizes = {
            f"input {name}": Field(f"size of {PLAIN.shorten(name, 160)}", shape_text(shape))
            for name, shape in model.inputs.items()
            if shape and (len(model.inputs) <= MOST_SHAPE_FIELDS or not model.dims)
        }
        if not sizes:
            dims = model.dims.items()
            sizes = {f"dim {name}": Field(PLAIN.shorten(name, 240), str(n)) for name, n in dims}
        title = f"Memory of {model.name}"
        super().__init__(title, self._draw_model, menus, switches | sizes, on_pick=self._try_change)

    def _draw_model(self, scene: Scene, strategy: str, alignment: int, **values: Any) -> None:
        typed = tuple((name, values.get(f"input {name}", "")) for name in self._shown.inputs)
        try:
            dims = tuple((name, values.get(f"dim {name}", "")) for name in self._shown.dims)
            self._shown = self._resized(typed, dims)
        except TensorLabError as error:  # the other controls still work on the last good size
            scene.problem = f"Refused: {error}"
        for name, shape in self._shown.inputs.items():
            if field := self.controls.get(f"input {name}"):
                scene.settings[field.label] = shape_text(shape)
        model, what_if = self._shown, {name: values[name] for name, _ in CHANGES.values()}
        self.plan: Plan = self._plan(model, strategy, alignment, **what_if)
        self._first_nbytes, now = self._first_nbytes or self.plan.nbytes, self.plan.lower_bound
        race, bounds = self._race(model, **what_if) if now <= MOST_RACED_BYTES else [], {}
        for change, (control, value) in CHANGES.items():
            bound = self._bound(model, **what_if | {control: value})
            # A change in a menu is worth a mention only if it helps.
            if bound < now or (isinstance(value, bool) and what_if[control] != value):
                bounds[change] = bound
        draw_model(scene, model.name, self.plan, bounds, race, self._first_nbytes)

    def _make_plan(self, model: Model, strategy: str, alignment: int, **what_if: Any) -> Plan:
        lifetimes = self._lifetimes(model, **what_if)
        return plan_memory(lifetimes, strategy=strategy, alignment=alignment)

    def _try_change(self, link: str) -> None:
        if link in CHANGES:
            control, value = CHANGES[link]
            self.controls[control].value = value


def _resize(model: Model, typed: Typed, dims: Typed) -> Model:
    """The model at the sizes typed. An input that keeps its size keeps its sample too."""
    extents = {name: read_extent(name, text) for name, text in dims if text}
    if extents and extents != model.dims:
        return model.with_inputs(dims=extents)
    own = model.inputs
    shapes = {name: _read_shape(text, name, own[name]) for name, text in typed}
    changed = {name: shape for name, shape in shapes.items() if shape != own[name]}
    if not changed:
        return model
    asked = ", ".join(f"{name!r} at {shape_text(changed[name])}" for name in changed)
    back = ", ".join(shape_text(own[name]) for name in changed)
    remedy = f"The picture keeps its last size. Try another, or go back to {back}."
    try:
        return model.with_inputs(changed)
    except TensorLabError as error:
        cause = error.__cause__ or error
        raise InvalidValueError(f"This graph cannot take {asked}. {remedy}\n{cause}") from error


def _read_shape(text: str, name: str, own: tuple[int, ...]) -> tuple[int, ...]:
    """A shape as people type it. An empty field means the model's own.

    >>> _read_shape("(1, 3, 96x96)", "image", (1, 3, 224, 224))
    (1, 3, 96, 96)
    """
    words = re.findall(r"[^\s,xX×*()\[\]]+", text)
    if words and (len(words) != len(own) or not all(word.isdecimal() for word in words)):
        raise InvalidValueError(
            f"Cannot read {text!r} as the size of {name!r}. Type a whole number for each of its "
            f"axes, such as {shape_text(own)}."
        )
    return tuple(map(int, words)) or own
