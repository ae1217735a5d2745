"""Lesson 1's widget: a transposed tensor above the memory that it shares with the original."""

import itertools

import numpy as np

import tensorlab as tl
from tensorlab.views.scenes.palette import series
from tensorlab.views.scenes.parts import heading
from tensorlab.views.scenes.scene import Box, Label, Scene
from tensorlab.views.scenes.text import CODE
from tensorlab.views.widgets.controls import Menu, Slider
from tensorlab.views.widgets.view import View

CELL = 24


def strides_explorer(order: str = "CHW") -> View:
    """A tensor of axes C, H and W, transposed to `order`. Each element holds its own offset.

    >>> "strides (1, 4, 12)" in strides_explorer("WHC").scene.texts()
    True
    """
    orders = ["".join(each) for each in itertools.permutations("CHW")]
    controls = {
        "order": Menu("transpose to", orders, order),
        "c": Slider("C", 2, 1, 3),
        "h": Slider("H", 3, 1, 3),
        "w": Slider("W", 4, 1, 4),
    }
    return View("Strides explorer", _draw, controls)


def _draw(scene: Scene, order: str, c: int, h: int, w: int) -> None:
    counting = np.arange(c * h * w).reshape(c, h, w)
    original = tl.Tensor(counting, axes="CHW", device="cpu")
    view = original.transpose(order)
    flat = view.flatten()

    def cell(x: float, y: float, offset: int) -> None:
        colour = series(offset // (h * w))
        scene.add(Box(x, y, CELL, CELL, str(offset), role=colour, link=str(offset)))

    def strip(title: str, note: str, tensor: tl.Tensor) -> None:
        heading(scene, title, note)
        corners = scene.flow([(CELL, CELL)] * tensor.size, between=0)
        for corner, offset in zip(corners, tensor.storage(), strict=True):
            cell(*corner, int(offset))

    strides, (planes, rows, columns) = view.layout.strides(view.shape), view.shape
    heading(scene, f'The view t.transpose("{order}")', "each element holds its own offset")
    scene.write(f"shape {tuple(view.shape)}", CODE)
    scene.write(f"strides {strides}", CODE._replace(bold=True))
    corners = scene.flow([(max(columns * CELL, 50), 18 + rows * CELL)] * planes, between=20)
    for plane, (x, y) in enumerate(corners):
        scene.add(Label(x, y + 7, f"view[{plane}]", role="muted"))
    for (plane, row, column), offset in np.ndenumerate(view.numpy()):
        x, y = corners[plane]
        cell(x + column * CELL, y + 18 + row * CELL, int(offset))
        scene.tips[str(offset)] = _formula((plane, row, column), strides, offset)

    strip("Its memory", "shared with t, whatever the order", view)
    is_shared = flat.buffer is original.buffer
    verdict = "the same memory: nothing moved" if is_shared else "new memory: every element copied"
    strip("view.flatten()", verdict, flat)
    scene.tooltips = False
    scene.caption = "Point at an element to find it in memory, and to see its offset worked out."


def _formula(index: tuple[int, ...], strides: tuple[int, ...], offset: int) -> str:
    terms = " + ".join(f"{steps}×{stride}" for steps, stride in zip(index, strides, strict=True))
    return f"view{list(index)} is at offset {terms} = {offset}"
