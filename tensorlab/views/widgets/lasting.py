"""How a picture outlives its kernel: as a file, and as a still in the notebook.

A widget cannot be the still too. Once its kernel is gone, JupyterLab shows an error in its place
and ignores whatever else the same output holds. So a view is three outputs: a note, the still and
the widget. `view.css` hides the first two while the widget is there, and the note's own style
hides the third while it is not.
"""

import base64
from html import escape
from typing import Any

import ipywidgets
from IPython.display import display, update_display

from tensorlab.errors import InvalidValueError
from tensorlab.io.files import FilePath, as_path, save_bytes
from tensorlab.views.painters import figure, files
from tensorlab.views.scenes.scene import Scene

WIDGET = "application/vnd.jupyter.widget-view+json"
NOTE = """\
<p class="tl-saved"><i>A saved picture. Run this cell, after those above it, to wake its \
controls.</i></p>
<style>
.jp-OutputArea-child:has(.tl-saved) + * img { max-width: none !important; }
.jp-OutputArea-child:has(.tl-saved) + * + .jp-OutputArea-child:not(:has(.tl-view)) {display: none}
</style>"""


class Lasting(ipywidgets.Box):  # type: ignore[misc]
    """A widget that shows a scene."""

    scene: Scene
    _is_displayed = False

    def figure(self) -> figure.SceneFigure:
        """The picture as it is now, with its settings, as a matplotlib figure."""
        return figure.paint(files.signed(self.scene))

    def save(self, path: FilePath) -> None:
        """Write the picture as it is now, with its settings, to a .html, .svg or .png file."""
        suffix = as_path(path).suffix.lower()
        if suffix not in files.FORMATS:
            raise InvalidValueError(
                f"Cannot save a view as {path}. End the name in one of {', '.join(files.FORMATS)}."
            )
        save_bytes(path, self._as_file(suffix))

    def _as_file(self, suffix: str) -> bytes:
        return files.content(self.scene, repr(self)[1:-1], suffix)

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The first still is a PNG, which every viewer of notebooks can show."""
        still = {"text/plain": repr(self), "image/png": _base64(self._as_file(".png"))}
        size = {"image/png": {"width": round(self.scene.size[0]), "unconfined": True}}
        return super()._repr_mimebundle_(**options) | still, size

    def _ipython_display_(self) -> None:
        still, size = self._repr_mimebundle_()
        widget = {WIDGET: still.pop(WIDGET), "text/plain": ""}
        _display({"text/html": NOTE})
        _display(still, metadata=size, display_id=self.model_id)
        _display(widget)
        self._is_displayed = True

    def _renew_still(self, _: object = None) -> None:
        """Later stills are SVG, which is far quicker. As an `<img>` it needs no trust."""
        if self._is_displayed:
            source = f"data:image/svg+xml;base64,{_base64(self._as_file('.svg'))}"
            image = f'<img style="max-width: none" alt="{escape(repr(self))}" src="{source}">'
            still = {"text/plain": repr(self), "text/html": image}
            update_display(still, raw=True, display_id=self.model_id)  # type: ignore[no-untyped-call]


def _display(data: dict[str, Any], **options: Any) -> None:
    display(data, raw=True, **options)  # type: ignore[no-untyped-call]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
