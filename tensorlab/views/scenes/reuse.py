"""One allocator's history as a column: buffers against time, then bytes against time."""

import heapq
import itertools
import os

from tensorlab.tracing.memory import Holding, Loan
from tensorlab.views.scenes.axes import Axes
from tensorlab.views.scenes.history import History
from tensorlab.views.scenes.parts import heading, legend
from tensorlab.views.scenes.scene import Label, Line, Scene, Style
from tensorlab.views.scenes.text import BOLD, PLAIN, SMALL, STRONG, byte_text
from tensorlab.words import counted

MOST_BOXES = 300  # of each kind, in one column; zooming in shows the rest
MARGINS = (54, 40)

HIT: Style = {"role": "good", "tint": 0.35}
MISS: Style = {"role": "series1", "tint": 0.45}
IN_USE: Style = {"role": "accent", "tint": 0.3}
WASTE: Style = {"role": "alert", "tint": 0.05, "hatched": True}
IDLE: Style = {"role": "muted", "tint": 0.28, "stroke": 0}


def draw_histories(scene: Scene, histories: list[History], step: int, steps: int) -> None:
    """Draw the histories side by side on the same scales, up to `step` of `steps`."""
    tallest = max(_bases(history)[1] for history in histories)
    most = max(history.held_bytes(steps).max() for history in histories) * 1.08
    columns = scene.columns(*[350] * len(histories))
    stories = [PLAIN.shorten(_narrate(history, step), 1200) for history in histories]
    # Room for the longest story, so that the plots stay level, and still from step to step.
    lines = max(3, *(len(PLAIN.wrap(story, columns[0].width)) for story in stories))
    for number, (column, history) in enumerate(zip(columns, histories, strict=True)):
        now = min(step, len(history.requests) + 1)
        heading(column, history.title, *_score(history, step))
        end = column.bottom + lines * PLAIN.line_height
        failed = history.failure and step > len(history.requests)
        column.write(stories[number], role="alert" if failed else "ink")
        column.reach(end)
        title = "buffers, each as tall as its size"
        axes = Axes(column, 220, (0, steps), (tallest, 0), zoom="xy", margins=MARGINS, title=title)
        _draw_buffers(axes, history, now, str(number))
        if history.peak_bytes is None:
            title = "bytes held from the device, and bytes in live tensors"
            axes = Axes(column, 80, (0, steps), (0, most), zoom="x", margins=MARGINS, title=title)
            _draw_bytes(axes, history, now)
        _draw_balance(column, history, now)
    entries = {"+ miss: new memory": MISS, "✓ hit: reused": HIT}
    if histories[0].peak_bytes is not None:
        entries = {"in use": IN_USE}
    entries |= {"wasted: the block is larger than was asked": WASTE, "idle in the pool": IDLE}
    legend(scene, entries)


def _bases(history: History) -> tuple[dict[int, float], float]:
    """Where each buffer starts when they are stacked with a small gap, and where the stack ends."""
    sizes = [buffer.nbytes for buffer in history.buffers.values()]
    gap = sum(sizes) * min(0.02, 0.2 / max(len(sizes), 1))
    edges = list(itertools.accumulate((size + gap for size in sizes), initial=0.0))
    return dict(zip(history.buffers, edges, strict=False)), edges[-1]


def _score(history: History, step: int) -> list[tuple[str, str]]:
    served = history.requests[:step]
    hits = sum(bool(loan.hit) for loan in served)
    score = f"{counted(hits, 'hit')}, {counted(len(served) - hits, 'miss', 'misses')}"
    return [(score, "ink")] if served else []


def _narrate(history: History, step: int) -> str:
    if history.peak_bytes is not None:
        return "The pool as it is now. To see its history, show a trace that was open around it."
    if not history.requests and not history.failure:
        return "Nothing was recorded: no tensor was asked of an allocator."
    if step == 0:
        return "Nothing has been asked for yet."
    if step > len(history.requests):
        kept = sum(buffer.nbytes for buffer in history.buffers.values() if buffer.is_there(step))
        left = counted(sum(loan.is_there(step) for loan in history.loans), "tensor")
        return history.failure or f"The end: {left} alive, and the pool holds {byte_text(kept)}."
    loan = history.requests[step - 1]
    asks = f"{loan.name} asks for {byte_text(loan.nbytes)}."
    pieces = history.idle_pieces(step, without=loan)
    if loan.hit:
        own = (len(x) for key, x in pieces if key == loan.buffer and loan.event.offset in x)
        spare, piece = loan.event.capacity - loan.nbytes, max([loan.event.capacity, *own])
        fit = f"{byte_text(spare)} too large" if spare else "an exact fit"
        if rest := piece - loan.event.capacity:
            split = f"an idle piece of {byte_text(piece)} is split"
            return f"{asks} Hit: {split}, and {byte_text(rest)} of it stays idle."
        return f"{asks} Hit: it gets memory that was idle, {fit}."
    idle = max((len(piece) for key, piece in pieces if key != loan.buffer), default=0)
    if idle >= loan.nbytes > 0:
        return f"{asks} Miss: it gets new memory, though a piece of {byte_text(idle)} lies idle."
    return f"{asks} Miss: nothing idle is large enough, so it gets new memory."


def _draw_buffers(axes: Axes, history: History, step: int, column: str) -> None:
    bases, _ = _bases(history)

    def is_visible(each: Holding, base: float, nbytes: int) -> bool:
        return each.start < step and axes.shows(
            each.start, min(each.end, step), base, base + nbytes
        )

    buffers = [
        (buffer.nbytes, number, bases[key], buffer)
        for number, (key, buffer) in enumerate(history.buffers.items(), start=1)
        if is_visible(buffer, bases[key], buffer.nbytes)
    ]
    for nbytes, number, base, buffer in heapq.nlargest(MOST_BOXES, buffers):
        tip = f"Buffer {number}: {nbytes:,} bytes held from the device."
        end, link = min(buffer.end, step), f"buffer {column}.{number}"
        axes.box(buffer.start, end, base, base + nbytes, tip=tip, link=link, **IDLE)
        if y := _middle(axes, base, nbytes):
            axes.note(axes.x - 6, y, byte_text(nbytes), "end")
    loans = [
        (loan.event.capacity, number, base, loan)
        for number, loan in enumerate(history.loans)
        if is_visible(loan, base := bases[loan.buffer] + loan.event.offset, loan.event.capacity)
    ]
    for _, number, base, loan in sorted(heapq.nlargest(MOST_BOXES, loans), key=lambda x: x[1]):
        link = f"block {column}.{number}" if loan.hit is None else f"request {loan.start}"
        _draw_loan(axes, loan, base, step, link)
    if len(loans) > MOST_BOXES:
        note = f"the largest {MOST_BOXES} of {len(loans):,} tensors"
        axes.scene.write(note, SMALL, role="muted")
    _cursor(axes, step)


def _draw_loan(axes: Axes, loan: Loan, base: float, step: int, link: str) -> None:
    sign, look = {True: ("✓", HIT), False: ("+", MISS), None: ("", IN_USE)}[loan.hit]
    span, used = (loan.start, min(loan.end, step)), base + loan.nbytes
    axes.box(*span, base, used, sign + loan.name, link=link, tip=_describe(loan, step), **look)
    if loan.event.capacity > loan.nbytes:
        axes.box(*span, used, base + loan.event.capacity, link=link, **WASTE)
    y = _middle(axes, base, loan.event.capacity)
    if y and loan.is_there(step) and step <= axes.xlim[1]:
        refs, (x, _) = loan.refs_at(step), axes.point(step, 0)
        note, font = counted(refs, "ref"), STRONG if refs > 1 else SMALL
        if SMALL.width(sign + loan.name) > x - axes.point(loan.start, 0)[0] - 2:
            name = font.shorten(loan.name, axes.scene.right - x - font.width(f", {note}"))
            note = f"{name}, {note}" if name else note  # the bar is still too short for its name
        axes.scene.add(Label(x + 4, y, note, font))


def _describe(loan: Loan, step: int) -> str:
    outcome = {True: "a hit, ", False: "a miss, ", None: ""}[loan.hit]
    counts = [1, *(count for since, count in loan.refs if since <= step)]
    counts += [] if loan.is_there(step) else [0]
    refs = " → ".join(str(count) for count, _ in itertools.groupby(counts[-12:]))
    line = f" Asked for at {os.path.basename(loan.event.where)}." if loan.event.where else ""
    return (
        f"{loan.name}: {outcome}{loan.nbytes:,} bytes in a block of {loan.event.capacity:,}. "
        f"References: {refs}.{line}"
    )


def _middle(axes: Axes, base: float, nbytes: int) -> float | None:
    """Where a note on a block goes, if the block is tall enough to have one."""
    (_, top), (_, bottom) = axes.point(0, base), axes.point(0, base + nbytes)
    return (top + bottom) / 2 if bottom - top >= 10 else None


def _cursor(axes: Axes, step: int) -> None:
    if axes.xlim[0] <= step <= axes.xlim[1]:
        x, _ = axes.point(step, 0)
        axes.scene.add(Line([(x, axes.y), (x, axes.y + axes.height)], stroke=1.5))


def _draw_bytes(axes: Axes, history: History, step: int) -> None:
    held, live = history.held_bytes(step), history.used_bytes(step)
    (x, held_y), (_, live_y) = axes.point(step, held[step]), axes.point(step, live[step])
    curves = [("held", held, min(held_y, live_y - 12), "muted"), ("live", live, live_y, "accent")]
    for name, totals, y, role in curves:
        axes.steps(range(step + 1), [*totals[1:], totals[-1]], role=role, tint=0.3)
        axes.scene.add(Label(x + 5, y, name, STRONG, role=role))
    axes.y_ticks()
    if history.requests:
        axes.x_ticks("time, in requests")
    _cursor(axes, step)


def _draw_balance(scene: Scene, history: History, step: int) -> None:
    held, live, busy = history.held_bytes(step), history.used_bytes(step), history.busy_bytes(step)
    parts = {"live": live[step], "wasted": (busy - live)[step], "idle": (held - busy)[step]}
    balance = " + ".join(f"{byte_text(nbytes)} {name}" for name, nbytes in parts.items())
    scene.write(f"held {byte_text(held[step])} = {balance}", BOLD, gap=8)
    if history.peak_bytes is None:
        peak = f"{byte_text(held.max())} held, {byte_text(live.max())} live"
    else:
        peak = f"{byte_text(history.peak_bytes)} held"
    largest = byte_text(max((len(piece) for _, piece in history.idle_pieces(step)), default=0))
    scene.write(f"peak: {peak}; largest idle piece: {largest}", role="muted")
