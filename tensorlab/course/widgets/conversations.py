"""Lesson 11: the same conversations in one arena, under three kinds of cache."""

import functools
from typing import Any

from tensorlab.course import conversations as chat
from tensorlab.views.scenes.axes import Axes
from tensorlab.views.scenes.palette import series
from tensorlab.views.scenes.parts import PADDING, heading, legend, table
from tensorlab.views.scenes.scene import Scene
from tensorlab.views.scenes.text import BOLD, size_text
from tensorlab.views.widgets.controls import Menu, stepper
from tensorlab.views.widgets.view import View

LAST_TURN = max(chat.GAP * number + length for number, length in enumerate(chat.LENGTHS))
LEAST_NUMBERED = 16  # pixels. Numbers on narrower blocks would run together.


@functools.cache
def _turns(page_tokens: int, budget: int) -> list[tuple[Any, ...]]:
    """After each turn: the arena's blocks, the bytes copied so far, and the served and dropped."""
    turns, seen = [], set[chat.Paged]()

    def watch(caches: dict[int, Any], outcome: chat.Outcome) -> None:
        blocks = []
        for number, cache in caches.items():
            for page, tensor in enumerate(cache.tensors):
                filled = min(cache.length * chat.ROW_BYTES - page * tensor.nbytes, tensor.nbytes)
                blocks.append((number, tensor.buffer.byte_offset, filled, tensor.nbytes))
        seen.update(caches.values())
        turns.append((blocks, sum(each.copied_bytes for each in seen), *map(len, outcome)))

    make = functools.partial(chat.Paged, page_tokens=page_tokens) if page_tokens else chat.Regrown
    chat.serve(make, budget=budget, watch=watch)
    return turns


def conversations_explorer() -> View:
    """Eight conversations that grow and end, a turn at a time."""
    menus = {
        "page": Menu("tokens in a page", (1, 4, 8, 16, 32, 64), 8),
        "budget": Menu("room for tokens", (192, 256, 320, 512), chat.BUDGET),
    }
    return View("Conversations explorer", _draw, menus, stepper(LAST_TURN, 40, first=1))


def _draw(scene: Scene, page: int, budget: int, step: int) -> None:
    arrived = min(1 + (step - 1) // chat.GAP, len(chat.LENGTHS))
    note = f"{arrived} of {len(chat.LENGTHS)} conversations have arrived"
    heading(scene, f"Turn {step}: the same arena under three kinds of cache", note)
    rows, present = [], set()
    for name, page_tokens in (("Regrown", 0), ("Reserved", chat.LONGEST), ("Paged", page)):
        blocks, copied, served, dropped = _turns(page_tokens, budget)[step - 1]
        scene.write(name, BOLD, gap=10)
        axes = Axes(scene, 30, (0, budget * chat.ROW_BYTES), (0, 1), margins=(10, 14))
        for number, start, filled, nbytes in blocks:
            link = f"conversation {number}"
            scene.tips[link] = f"Conversation {number} has {step - chat.GAP * number} tokens."
            text = str(number) if filled / axes.xlim[1] * axes.width >= LEAST_NUMBERED else ""
            axes.box(start, start + filled, 0, 1, text, role=series(number), link=link)
            present.add(number)
            if filled < nbytes:
                axes.box(start + filled, start + nbytes, 0, 1, link=link, **PADDING)
        wasted = sum(nbytes - filled for *_, filled, nbytes in blocks)
        rows.append((name, size_text(copied), size_text(wasted), served, dropped))
    axes.x_ticks("address in the arena", "bytes")
    colours = {f"conversation {number}": {"role": series(number)} for number in sorted(present)}
    legend(scene, colours | {"taken, and empty": PADDING})
    headings = ["cache", "copied so far", "empty now", "served", "dropped"]
    table(scene, headings, rows, right=headings[1:])
    scene.caption = "Point at a conversation to find it in each arena."
