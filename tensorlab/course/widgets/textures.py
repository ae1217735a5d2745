"""Lesson 5's widgets: a tensor beside its texture, and the lists of a texture pool."""

import math

import numpy as np

import tensorlab as tl
from tensorlab.core.devices.texture import Texture
from tensorlab.errors import InvalidValueError
from tensorlab.views.scenes.palette import series
from tensorlab.views.scenes.parts import PADDING, heading, legend
from tensorlab.views.scenes.planes import Subject, draw_planes, link_of
from tensorlab.views.scenes.scene import Box, Label, Scene, Style
from tensorlab.views.scenes.text import BOLD, byte_text
from tensorlab.views.widgets.controls import Button, Menu, Slider
from tensorlab.views.widgets.view import View, unobserved
from tensorlab.words import counted

MAPPINGS = {"rgba: four channels to a texel": "rgba", "logical: one value to a texel": "logical"}
FRAME_WIDTHS = range(60, 66)
MOST_DRAWN = 6


def texture_explorer() -> View:
    """A tensor above the real texture that holds it, on a GPU with a tiny limit.

    >>> "6 wide and 2 high" in texture_explorer().scene.texts()
    True
    """
    extents = {"n": (1, 2), "c": (5, 12), "h": (2, 3), "w": (3, 5)}
    sliders = {a: Slider(a.upper(), at, 1, most) for a, (at, most) in extents.items()}
    settings = {
        "mapping": Menu("mapping", MAPPINGS),
        "limit": Slider("longest side allowed", 8, 4, 16),
    }
    return View("Texture explorer", _draw_texture, sliders, settings)


def _draw_texture(scene: Scene, n: int, c: int, h: int, w: int, mapping: str, limit: int) -> None:
    shape = tl.Shape((n, c, h, w))
    subject = Subject(shape, focus=(0, 0, 0, 0), is_whole=True)
    draw_planes(scene, subject, "The tensor")
    scene.tooltips, scene.caption = False, "Point at an element to find its texel."
    try:
        tensor = tl.TexturePool("cpu", max_side=limit).alloc(shape, mapping=mapping)
    except InvalidValueError as error:
        heading(scene, "It does not fit")
        scene.write(str(error), role="alert")
        return
    # Each element holds its own number, from 1 up, so the texels tell who is where.
    tensor.copy_from(tl.Tensor(np.arange(1, shape.size + 1, dtype=np.float32).reshape(shape)))
    assert isinstance(tensor.buffer, Texture)
    _draw_texels(scene, subject, tensor.buffer)
    texel = "a texel, with lanes R G above B A" if mapping == "rgba" else "a texel, with one value"
    entries: dict[str, Style] = {
        "b2: second channel, pixel 2": {"role": series(1)},
        texel: {"tint": 0},
    }
    legend(
        scene, entries | ({"spare: holds zero": PADDING} if scene.find(Box, hatched=True) else {})
    )


def _draw_texels(scene: Scene, subject: Subject, texture: Texture) -> None:
    texels = texture.texels()
    height, width, lanes = texels.shape
    heading(scene, "Its texture", f"{width} wide and {height} high", "x runs across, and y down")
    left, top, across, cell = 22, scene.below(22), math.isqrt(lanes), max(subject.cell_width, 22)
    side, pitch = across * cell, across * cell + 4
    for x in range(width):
        scene.add(
            Label(left + x * pitch + side / 2, top - 9, f"{x}", anchor="middle", role="muted")
        )
    for y in range(height):
        scene.add(Label(left - 6, top + y * pitch + side / 2, f"{y}", anchor="end", role="muted"))
    for (y, x, lane), number in np.ndenumerate(texels):
        place = left + x * pitch + lane % across * cell, top + y * pitch + lane // across * cell
        if number:
            index = tuple(map(int, np.unravel_index(int(number) - 1, subject.shape)))
            scene.add(*subject.cell(index, *place, cell, cell))
            where = f"x = {x}, y = {y}" + (f", in lane {'RGBA'[lane]}" if lanes > 1 else "")
            scene.tips[link_of(index)] = f"{subject.tag(index)[1]} {index} is at {where}"
        else:
            scene.add(Box(*place, cell, cell, **PADDING))
        if lane == lanes - 1:
            scene.add(Box(left + x * pitch, top + y * pitch, side, side, tint=0))


def texture_pool_explorer() -> View:
    """Buttons that borrow textures from a real pool and give them back, above the pool's lists.

    >>> view = texture_pool_explorer()
    >>> view.controls["allocate"].click()
    >>> any(text.startswith("1 hit, 3 misses") for text in view.scene.texts())
    True
    """
    pool = tl.TexturePool("cpu")
    live: list[tl.Tensor] = []
    width = Menu("frame width", FRAME_WIDTHS, 64)

    def allocate() -> None:
        live.append(pool.alloc((1, 3, 48, width.value)))

    def release() -> None:
        if live:
            live.pop(0).dispose()

    def start() -> None:
        """Open on a pool that has seen some use."""
        live.extend(pool.alloc((1, 3, 48, each)) for each in (64, 64, 60))
        release()
        release()

    unobserved(start)
    buttons = {
        "allocate": Button("Allocate a frame", allocate),
        "release": Button("Release the oldest", release),
    }
    controls = {"width": width} | buttons
    return View("Texture pool explorer", lambda scene, width: _draw_lists(scene, pool), controls)


def _draw_lists(scene: Scene, pool: tl.TexturePool) -> None:
    stats, in_use, idle = pool.stats, pool.in_use, pool.idle
    counts = f"{counted(stats.hits, 'hit')}, {counted(stats.misses, 'miss', 'misses')}"
    heading(scene, "The pool", f"{counts}, {byte_text(stats.held_bytes)} held")
    for key in sorted(in_use.keys() | idle.keys()):
        scene.write(f"key {key.width} × {key.height}, RGBA {key.encoder}", BOLD, gap=8)
        boxes: list[Style] = []
        for title, lists, role in (("in use", in_use, "accent"), ("idle", idle, "muted")):
            count, tip = len(lists.get(key, [])), f"A texture of {byte_text(key.nbytes)}, {title}"
            boxes += [{"text": title, "role": role, "tip": tip}] * min(count, MOST_DRAWN)
            if count > MOST_DRAWN:
                boxes.append({"text": f"+{count - MOST_DRAWN}", "role": role, "tint": 0})
        for corner, box in zip(scene.flow([(46, 26)] * len(boxes), between=4), boxes, strict=True):
            scene.add(Box(*corner, 46, 26, **box))
    scene.caption = "Each box is a texture. A request is a hit only if its own key has an idle one."
