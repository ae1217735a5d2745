"""A plan as a picture: address against step, and an account of the fullest step."""

import heapq
import itertools
from collections.abc import Sequence
from typing import Any

from tensorlab.planning.lifetime import Lifetime, breadths
from tensorlab.planning.plan import Clash, Plan
from tensorlab.views.charts import ROW_HEIGHT, Axes, byte_text, counted, legend, paragraph, table
from tensorlab.views.scene import MARGIN, Box, Label, Line, Scene, shorten

MOST_BOXES, MOST_CLASHES, MOST_ROWS, MOST_POINTS = 800, 200, 5, 700
PLOT_LEFT, PLOT_WIDTH, PLOT_HEIGHT, CURVE_HEIGHT = 72, 726, 250, 44
RIGHT = 486  # where the second column of tables starts
LABEL_GAP = 28

TENSOR: dict[str, Any] = {"role": "accent", "tint": 0.3}
AT_PEAK: dict[str, Any] = {"role": "series1", "tint": 0.55}
PADDING: dict[str, Any] = {"role": "muted", "tint": 0.15, "hatched": True}
CLASH: dict[str, Any] = {"role": "alert", "tint": 0, "hatched": True}


def draw_plan(scene: Scene, plan: Plan, *, before: int = 0) -> None:
    """The plot, under all else. `before` is the size of an earlier plan to compare with."""
    clashes = list(itertools.islice(plan.clashes(), MOST_CLASHES))
    levels = _levels(plan, before)
    steps = (0, max((each.end for each in plan.lifetimes), default=1))
    addresses = (0, max(plan.nbytes, *levels.values(), 1) * 1.04)
    top = scene.bottom + 34
    axes = Axes(scene, PLOT_LEFT, top, PLOT_WIDTH, PLOT_HEIGHT, steps, addresses, zoom="xy")
    axes.y_ticks()
    scene.add(Label(PLOT_LEFT - 7, top - 12, "address", size=11, role="muted", anchor="end"))
    _draw_tensors(axes, plan, clashes)
    _draw_levels(axes, levels)
    top += PLOT_HEIGHT + 8
    curve = Axes(scene, PLOT_LEFT, top, PLOT_WIDTH, CURVE_HEIGHT, steps, addresses, zoom="x")
    _draw_curve(curve, plan)
    _mark_peak(axes, curve, plan)
    entries = {"a tensor": TENSOR, "alive at the peak": AT_PEAK}
    if any(each.padding_bytes for each in plan.lifetimes):
        entries["padding"] = PADDING
    if clashes:
        entries["clash: two live tensors in the same bytes"] = CLASH
    legend(scene, PLOT_LEFT, scene.bottom + 16, entries)
    scene.caption = "Point at a tensor for its name, shape and operator."


def draw_verdict(scene: Scene, plan: Plan, title: str, advice: str = "") -> None:
    """The headline: `title` and then the plan's size, how good that is, and why."""
    clashes = list(itertools.islice(plan.clashes(), MOST_CLASHES))
    excess = plan.nbytes - plan.lower_bound
    if clashes:
        more = " or more" if len(clashes) == MOST_CLASHES else ""
        verdict, role = f"faulty: {counted(len(clashes), 'clash', 'clashes')}{more}", "alert"
    elif excess:
        verdict, role = f"{size_text(excess)} over the lower bound", "alert"
    else:
        verdict, role = "at the lower bound", "good"
    title = f"{title} {size_text(plan.nbytes)}"
    scene.add(Label(MARGIN, 20, title, size=16, bold=True))
    scene.add(Label(scene.width - MARGIN, 20, verdict, size=14, bold=True, anchor="end", role=role))
    unshared = size_text(sum(each.nbytes for each in plan.lifetimes))
    story = f"{counted(len(plan.lifetimes), 'tensor')}, {unshared} with no reuse. "
    story += f"{clashes[0]}." if clashes else _cause(plan)
    if plan.capacity is not None:
        fits = "fits" if plan.nbytes <= plan.capacity else "does not fit"
        story += f" It {fits} the capacity of {size_text(plan.capacity)}."
    story = f"{shorten(story, 3 * scene.width)}\n{advice}"
    paragraph(scene, MARGIN, 43, story, scene.width - 2 * MARGIN)


def _cause(plan: Plan) -> str:
    """What sets the peak, in a sentence."""
    if not plan.lower_bound:
        return ""
    step, alive = plan.peak.step, plan.peak.alive
    # A joined lifetime, such as "Conv+Relu", starts with its first operator.
    ops = [each.op for each in alive if each.start == step and each.op not in (None, "input")]
    where = f" ({str(ops[0]).partition('+')[0]})" if ops else ""
    return (
        f"The peak is at step {step:,}{where}: {counted(len(alive), 'tensor')} alive, "
        f"{size_text(plan.lower_bound)} in all."
    )


def _levels(plan: Plan, before: int) -> dict[str, int]:
    """The sizes to mark on the address axis. One that would dwarf the plan is left out."""
    levels = {"lower bound": plan.lower_bound}
    if plan.nbytes != plan.lower_bound:
        levels["this plan"] = plan.nbytes
    if plan.strategy == "shared_buffers" and plan.shared_bound not in levels.values():
        levels["shared bound"] = plan.shared_bound
    for name, nbytes in (("capacity", plan.capacity), ("at first", before)):
        if nbytes and nbytes <= 3 * plan.nbytes and nbytes not in levels.values():
            levels[name] = nbytes
    return levels


def _draw_levels(axes: Axes, levels: dict[str, int]) -> None:
    y, right = -float("inf"), axes.x + axes.width
    for name, nbytes in sorted(levels.items(), key=lambda level: -level[1]):
        if not axes.ylim[0] <= nbytes <= axes.ylim[1]:
            continue
        role = {"lower bound": "good", "this plan": "ink"}.get(name, "muted")
        _, level = axes.point(0, nbytes)
        y = max(level, y + LABEL_GAP)  # close levels keep their labels apart
        points = [(axes.x, level), (right, level), (right + 8, y)]
        axes.scene.add(
            Line(points, role=role, dashed=name != "this plan", stroke=1.5),
            Label(right + 11, y - 6, name, size=11, role=role),
            Label(right + 11, y + 7, size_text(nbytes), size=11, role=role, bold=True),
        )


def _draw_tensors(axes: Axes, plan: Plan, clashes: list[Clash]) -> None:
    (first, last), (low, high) = axes.xlim, axes.ylim
    visible = [
        each
        for each in plan.lifetimes
        if each.nbytes
        and first < each.end
        and each.start < last
        and low - each.nbytes < plan.offsets[each.name] < high
    ]
    at_peak = {each.name for each in plan.peak.alive}
    clashing = {each.name for clash in clashes for each in (clash.first, clash.second)}

    def importance(each: Lifetime) -> tuple[bool, bool, int]:
        return each.name in clashing, each.name in at_peak, each.nbytes * (each.end - each.start)

    drawn = heapq.nlargest(MOST_BOXES, visible, key=importance)
    for each in sorted(drawn, key=lambda each: (each.name in at_peak, each.start)):
        _draw_tensor(axes, plan, each, AT_PEAK if each.name in at_peak else TENSOR)
    for each in drawn:
        if each.name in clashing:  # one may have hidden the other
            base = plan.offsets[each.name]
            axes.box(each.start, each.end, base, base + each.nbytes, role="alert", tint=0)
    for number, clash in enumerate(clashes):
        end, shared = min(clash.first.end, clash.second.end), clash.byte_range
        marks: Any = {"link": f"clash {number}", "tip": f"Clash: {clash}.", "stroke": 2}
        axes.box(clash.step, end, shared.start, shared.stop, **marks, **CLASH)
    if len(visible) > len(drawn):
        note = f"Drawn: {len(drawn):,} of {len(visible):,} tensors. Zoom in for the smallest."
        right, y = axes.x + axes.width, axes.y + axes.height + CURVE_HEIGHT + 36
        axes.scene.add(Label(right, y, note, size=11, role="muted", anchor="end"))


def _draw_tensor(axes: Axes, plan: Plan, tensor: Lifetime, look: dict[str, Any]) -> None:
    link, span, base = _link(tensor), (tensor.start, tensor.end), plan.offsets[tensor.name]
    top = base + tensor.nbytes
    pixels = axes.width * (tensor.end - tensor.start) / (axes.xlim[1] - axes.xlim[0])
    stroke = 1 if pixels > 4 else 0.5  # or thin bars would be all outline
    axes.scene.tips[link] = _describe(tensor, base)
    axes.box(*span, base, top, tensor.name, link=link, size=10, stroke=stroke, **look)
    if tensor.padding_bytes:
        axes.box(*span, top - tensor.padding_bytes, top, link=link, stroke=stroke, **PADDING)


def _link(tensor: Lifetime) -> str:
    return f"tensor {tensor.name}"


def size_text(nbytes: int) -> str:
    """A size that is exact while it is small enough to have been worked out by hand.

    >>> size_text(1200), size_text(3 * 2**20)
    ('1,200 B', '3 MiB')
    """
    return f"{nbytes:,} B" if abs(nbytes) < 10_000 else byte_text(nbytes)


def shape_text(shape: Sequence[int] | None) -> str:
    """A shape in few letters.

    >>> shape_text((1, 3, 8, 8)), shape_text(()), shape_text(None)
    ('1×3×8×8', 'scalar', '')
    """
    return "" if shape is None else "×".join(map(str, shape)) or "scalar"


def _describe(tensor: Lifetime, offset: int) -> str:
    facts = [tensor.name, shape_text(tensor.shape), tensor.op and f"from {tensor.op}"]
    padding = f" ({tensor.padding_bytes:,} of padding)" if tensor.padding_bytes else ""
    return (
        f"{'   '.join(filter(None, facts))}\n{counted(tensor.nbytes, 'byte')}{padding} at address "
        f"{offset:,}, alive from step {tensor.start:,} to {tensor.end - 1:,}"
    )


def _draw_curve(axes: Axes, plan: Plan) -> None:
    """The bytes alive at each step, thinned in a way that keeps the peaks."""
    first, last = axes.xlim
    columns: dict[int, tuple[int, int]] = {}
    for step, nbytes in breadths(plan.lifetimes).items():
        column = int((step - first) / (last - first) * MOST_POINTS // 1)
        if column < 0 or step > last:
            columns[-1 if column < 0 else MOST_POINTS + 1] = step, nbytes
        else:
            start, most = columns.get(column, (step, 0))
            columns[column] = start, max(most, nbytes)
    axes.steps(list(columns.values()), role="accent", tint=0.3)
    axes.x_ticks("step")
    for y, word in ((15, "bytes"), (29, "alive")):
        axes.scene.add(Label(axes.x - 7, axes.y + y, word, size=11, role="muted", anchor="end"))


def _mark_peak(axes: Axes, curve: Axes, plan: Plan) -> None:
    step = plan.peak.step
    if not plan.lower_bound or not axes.xlim[0] < step + 1 or not step < axes.xlim[1]:
        return
    curve.box(step, step + 1, 0, plan.lower_bound, **AT_PEAK)
    x, y = axes.point(step + 0.5, 0)[0], axes.y
    axes.scene.add(Line([(x - 5, y - 8), (x + 5, y - 8), (x, y)], role="series1", tint=1))
    axes.scene.add(Label(x, y - 20, "peak", size=11, bold=True, anchor="middle", role="series1"))


def draw_peak(scene: Scene, plan: Plan) -> None:
    """Two tables under all else: the tensors alive at the peak, and what the bytes are for."""
    y = scene.bottom + 24
    _draw_alive(scene, y, plan)
    _draw_uses(scene, y, plan)


def _draw_alive(scene: Scene, y: float, plan: Plan) -> None:
    peak = plan.peak
    listed = peak.alive if len(peak.alive) <= MOST_ROWS else peak.alive[: MOST_ROWS - 1]
    if any(each.shape is not None or each.op for each in listed):
        headings, facts = ("shape", "operator"), [(shape_text(t.shape), t.op or "") for t in listed]
    else:
        headings = ("steps", "address")
        facts = [(f"{t.start:,} to {t.end - 1:,}", f"{plan.offsets[t.name]:,}") for t in listed]
    rows = [(t.name, *fact, size_text(t.nbytes)) for t, fact in zip(listed, facts, strict=True)]
    links = [_link(each) for each in listed]
    scene.tips |= {_link(each): _describe(each, plan.offsets[each.name]) for each in listed}
    if rest := peak.alive[len(listed) :]:
        rows.append((f"and {len(rest):,} more", "", "", size_text(sum(t.nbytes for t in rest))))
        links.append("")
    scene.add(Label(MARGIN, y, f"Alive at the peak, step {peak.step:,}", size=13, bold=True))
    columns = {"tensor": 156.0, headings[0]: 122, headings[1]: 100, "size": 76}
    table(scene, MARGIN, y + 10, columns, rows, right=["size"], links=links)


def _draw_uses(scene: Scene, y: float, plan: Plan) -> None:
    peak = plan.peak
    uses = {
        "values": (peak.value_bytes, "The values of the tensors alive at the peak."),
        "padding": (peak.padding_bytes, "What their layouts add, such as channels padded to 4."),
        "alignment": (peak.alignment_bytes, f"Offsets are multiples of {plan.alignment:,}."),
        "holes": (peak.hole_bytes, "Unused at the peak: what a better placement might save."),
    }
    if peak.hole_bytes < 0:
        del uses["holes"]
        uses["overlap"] = (peak.hole_bytes, "The plan is smaller than its live tensors.")
    scene.add(Label(RIGHT, y, f"Where the {size_text(plan.nbytes)} go", size=13, bold=True))
    scene.tips |= {use: f"{counted(n, 'byte')}. {meaning}" for use, (n, meaning) in uses.items()}
    sizes = [nbytes for nbytes, _ in uses.values()]
    shares = [(use, size_text(n), f"{n / max(plan.nbytes, 1):.0%}") for use, (n, _) in uses.items()]
    columns = {"use": 90.0, "size": 80, "share": 58, "": 174}
    rows_with_room = [(*row, "") for row in shares]
    table(scene, RIGHT, y + 10, columns, rows_with_room, right=["size", "share"], links=list(uses))
    draw_bars(scene, RIGHT + 234, y + 10, 162, sizes, ["series1", "alert", "alert", "alert"])


def draw_bars(
    scene: Scene, x: float, y: float, width: float, sizes: Sequence[int], roles: Sequence[str]
) -> None:
    """A bar for each row of the table whose top is at `y`. The longest is `width` long."""
    for row, (size, role) in enumerate(zip(sizes, roles, strict=True), start=1):
        if size > 0:
            length = max(width * size / max(sizes), 1)
            scene.add(Box(x, y + row * ROW_HEIGHT + 5, length, 10, role=role, tint=0.7, stroke=0))
