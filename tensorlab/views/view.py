"""A view: rows of controls above a scene that is drawn again whenever one of them moves."""

import base64
import contextvars
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import ipywidgets

from tensorlab.errors import TensorLabError
from tensorlab.views.canvas import Canvas, to_json
from tensorlab.views.controls import Control
from tensorlab.views.figure import SceneFigure, paint
from tensorlab.views.scene import Scene

Result = TypeVar("Result")


def unobserved(work: Callable[[], Result]) -> Result:
    """Do `work` out of sight of the caller's open traces, budgets and `manual_flush` block."""
    return contextvars.Context().run(work)


class View(ipywidgets.VBox):  # type: ignore[misc]
    """Calls `draw(scene, **values)` with an empty scene and each control's value, by its name.

    `title` is the view's repr, so it holds nothing that differs between runs or devices.
    `on_pick` is given the link of a mark that the reader clicks.

    >>> from tensorlab.views.controls import slider
    >>> from tensorlab.views.scene import Label
    >>> def draw(scene, side):
    ...     scene.add(Label(12, 12, f"{side * side} cells"))
    >>> view = View("A square", draw, {"side": slider("side", 3, 1, 9)})
    >>> view.controls["side"].value = 4
    >>> view, view.scene.texts()
    (<A square>, ['16 cells'])
    """

    def __init__(
        self,
        title: str,
        draw: Callable[..., object],
        *rows: Mapping[str, Control],
        on_pick: Callable[[str], object] | None = None,
    ) -> None:
        self.controls = {name: control for row in rows for name, control in row.items()}
        self.canvas = Canvas(title=title, layout={"width": "100%", "margin": "0"})
        self._draw, self._on_pick, self._updating = draw, on_pick, False
        bars = [ipywidgets.HBox(list(row.values())) for row in rows if row]
        for bar in bars:
            bar.add_class("tl-controls")
        super().__init__([*bars, self.canvas])
        self.add_class("tl-view")
        self._redraw()  # not guarded: a mistake in the arguments belongs to the calling cell

        for control in self.controls.values():
            if isinstance(control, ipywidgets.Button):
                control.on_click(lambda button: self.update(button.action))
            elif _is_setting(control):
                control.observe(lambda _: self.update(), "value")
        self.canvas.observe(lambda _: self.update(), "window")
        self.canvas.on_msg(lambda _, message, __: self.pick(message["picked"]))

    @property
    def error(self) -> str:
        """What went wrong in the last update, as shown in the widget; empty if nothing did."""
        return str(self.canvas.error)

    def figure(self) -> SceneFigure:
        """The picture as it is now, as a matplotlib figure."""
        return paint(self.scene)

    def pick(self, link: str) -> None:
        """Do what a click on a mark with this link does."""
        if on_pick := self._on_pick:
            self.update(lambda: on_pick(link))

    def update(self, action: Callable[[], object] = lambda: None) -> None:
        """Do `action`, then draw once, however many controls it moved."""
        if self._updating:
            return
        self._updating = True
        with self.canvas.hold_sync():
            try:
                problems = [_attempt(lambda: unobserved(action)), _attempt(self._redraw)]
                self.canvas.error = problems[0] or problems[1]
            finally:
                self._updating = False

    def _redraw(self) -> None:
        values = {name: each.value for name, each in self.controls.items() if _is_setting(each)}
        left, right, top, bottom = self.canvas.window
        scene = Scene(window=(left, right, top, bottom))
        unobserved(lambda: self._draw(scene, **values))
        self.canvas.scene = to_json(scene)
        self.scene = scene

    def __repr__(self) -> str:
        return f"<{self.canvas.title}>"

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return bundle_with_picture(super()._repr_mimebundle_(**options), repr(self), self.figure())


def bundle_with_picture(
    bundle: dict[str, Any], text: str, figure: SceneFigure
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A widget's display data, with the PNG that a saved notebook shows when it has no kernel."""
    png = base64.b64encode(figure._repr_png_()).decode()
    width = round(figure.get_figwidth() * figure.dpi)
    return bundle | {"text/plain": text, "image/png": png}, {"image/png": {"width": width}}


def _is_setting(control: Control) -> bool:
    return not isinstance(control, ipywidgets.Button | ipywidgets.Play)


def _attempt(work: Callable[[], object]) -> str:
    """The message of any error in `work`. A notebook would show nothing of it otherwise."""
    try:
        work()
    except TensorLabError as error:
        return f"Refused: {error}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""
