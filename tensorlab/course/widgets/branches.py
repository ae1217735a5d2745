"""Lesson 7's widget: two branches, run a step at a time inside one real arena."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import tensorlab as tl
from tensorlab.course.small_models import ROW, branch_weights, branches
from tensorlab.models.model import Model
from tensorlab.views.scenes.axes import Axes
from tensorlab.views.scenes.parts import heading, legend, table
from tensorlab.views.scenes.scene import Label, Scene, Style
from tensorlab.views.scenes.text import SMALL, STRONG, byte_text
from tensorlab.views.widgets.controls import Menu, Switch, stepper
from tensorlab.views.widgets.view import View

SIZES = {"a": (8, 1), "b": (8, 1)}
KEEPABLE = ("x", "a_wide", "a", "b_wide", "b")
ROLES = {"x": "series0", "a": "series1", "b": "series2", "y": "series3"}  # a colour for a branch
AGES: dict[str, Style] = {
    "alive now": {"tint": 0.45},
    "dead": {"hatched": True, "tint": 0.1},
    "still to come": {"tint": 0},
}
ORDERS = {
    "one branch, then the other": ("a_wide", "a", "b_wide", "b", "y"),
    "interleaved": ("a_wide", "b_wide", "a", "b", "y"),
}


class Stay(NamedTuple):
    """The steps in which a tensor owns the bytes from `low` up to `high`."""

    start: int
    end: int
    low: int
    high: int


def branches_explorer() -> View:
    """Two 1-8-1 branches, step by step: who owns each byte, and what each saved tensor reads as.

    >>> view = branches_explorer()
    >>> view.controls["step"].value = 2
    >>> "overwritten by b_wide" in view.scene.texts()
    True
    """
    options = {
        "order": Menu("order", ORDERS),
        "keep": Menu("keep to the end", {"nothing": (), **{n: (n,) for n in KEEPABLE}}),
        "in_place": Switch("y = a + b in place", False),
    }
    draw = functools.partial(_draw, branches(**SIZES))
    return View("Two branches in one arena", draw, stepper(4, 1), options)


def _draw(
    model: Model,
    scene: Scene,
    step: int,
    order: Sequence[str],
    keep: Sequence[str],
    in_place: bool,
) -> None:
    plan = tl.plan_memory(model.lifetimes(order=order, keep=keep, in_place=in_place))
    # In place, the slot "y" belongs to an operand until the last step.
    slots = dict(zip(("x", *order), plan.lifetimes, strict=False))
    slots["y"], stays = next(slot for slot in plan.lifetimes if slot.name == "y"), {}
    for number, (name, slot) in enumerate(slots.items(), start=-1):
        end, low = slot.end if name == slot.name else len(order) - 1, plan.offsets[slot.name]
        stays[name] = Stay(max(number, 0), end, low, low + slot.nbytes)
    size = f"the whole run needs an arena of {byte_text(plan.nbytes)}"
    heading(scene, f"Step {step} computes {order[step]}", size)
    left, right = scene.columns(340, 420)
    _draw_stays(left, stays, order, step)
    saved = _run(plan, {name: slots[name] for name in ("x", *order[: step + 1])})
    rows = [[name, *values, _fate(name, stays, step)] for name, values in saved.items()]
    headings = ["you saved", "it held", "it now holds", "its bytes are"]
    table(right, headings, rows, links=list(saved))
    scene.caption = "The values are read from the arena itself. Point at a tensor to find its row."


def _run(plan: tl.Plan, slots: dict[str, tl.Lifetime]) -> dict[str, tuple[str, str]]:
    """Compute these results and hold on to all, whatever the plan says: values then, and now."""
    arena, weights = tl.PlannedAllocator(plan, "cpu", allow_clashes=True), branch_weights(SIZES)
    memory = {x: arena.alloc((x.nbytes // 1024, ROW)) for x in dict.fromkeys(slots.values())}
    tensors, written = {name: memory[slot] for name, slot in slots.items()}, {}
    for name, out in tensors.items():
        if name == "x":
            out.copy_from(tl.Tensor(np.ones(out.shape, np.float32)))
        elif name == "y":
            tl.ops.add(tensors["a"], tensors["b"], out=out)
        elif name in SIZES:
            tl.ops.matmul(tl.Tensor(weights[f"narrow_{name}"]), tensors[f"{name}_wide"], out=out)
        else:
            tl.ops.matmul(tl.Tensor(weights[f"widen_{name[0]}"]), tensors["x"], out=out)
        written[name] = _values(out)
    saved = {name: (written[name], _values(tensors[name])) for name in tensors}
    arena.reset(keep_memory=False)
    return saved


def _values(tensor: tl.Tensor) -> str:
    return " and ".join(f"{value:g}" for value in np.unique(np.asarray(tensor.peek().device)))


def _fate(name: str, stays: dict[str, Stay], step: int) -> str:
    start, end, low, high = stays[name]
    later = {other: stay for other, stay in stays.items() if start < stay.start <= step}
    if takers := [other for other, stay in later.items() if low < stay.high and stay.low < high]:
        return f"overwritten by {', '.join(takers)}"
    return "its own" if end > step else "free, and intact by luck"


def _draw_stays(scene: Scene, stays: dict[str, Stay], order: Sequence[str], step: int) -> None:
    axes = Axes(scene, 270, (0, 5), (0, 19 * 1024), margins=(48, 0), title="address in the arena")
    axes.box(step, step + 1, *axes.ylim, role="accent", tint=0.1, stroke=0)
    for name, stay in stays.items():
        age = "still to come" if stay.start > step else "alive now" if stay.end > step else "dead"
        tip = f"{name}: bytes {stay.low:,} to {stay.high - 1:,}"
        axes.box(*stay, name, role=ROLES[name[0]], link=name, tip=tip, **AGES[age])
    axes.y_ticks()
    for number, name in enumerate(order):
        (x, y), font = axes.point(number + 0.5, 0), STRONG if number == step else SMALL
        scene.add(Label(x, y + 13, f"{number}:", font, anchor="middle"))
        scene.add(Label(x, y + 27, name, font, anchor="middle"))
    legend(scene, AGES)
