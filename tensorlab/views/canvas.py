"""The browser's painter, seen from Python: it sends a scene to `canvas.js` as JSON."""

import base64
import functools
import io
import json
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets
from PIL import Image

from tensorlab.views.palette import ROLES, TEXT_STRENGTH
from tensorlab.views.scene import WHOLE, Box, Mark, Picture, Scene

HERE = Path(__file__).parent


class Canvas(anywidget.AnyWidget):
    """Draws any scene. Pointing and stepping never reach the kernel; a click and a zoom do."""

    _esm = (HERE / "canvas.js").read_text(encoding="utf-8")
    _css = (HERE / "canvas.css").read_text(encoding="utf-8")

    title = traitlets.Unicode().tag(sync=True)
    scene = traitlets.Unicode().tag(sync=True)
    error = traitlets.Unicode().tag(sync=True)
    window = traitlets.List(traitlets.Float(), list(WHOLE)).tag(sync=True)


def to_json(scene: Scene) -> str:
    page = {
        **vars(scene),
        "height": scene.height,
        "marks": [_fields(mark) for mark in scene.marks],
        "roles": ROLES,
        "text_strength": TEXT_STRENGTH,
    }
    return json.dumps(page, separators=(",", ":"), allow_nan=False, default=np.generic.item)


def _fields(mark: Mark) -> dict[str, Any]:
    fields = {**vars(mark), "kind": type(mark).__name__}
    if isinstance(mark, Box):
        fields["text"] = mark.shown_text
    elif isinstance(mark, Picture):
        fields["pixels"] = _data_url(mark.pixels.tobytes(), mark.pixels.shape)
        fields["enlarged"] = mark.width >= 2 * mark.pixels.shape[1]
    return fields


@functools.lru_cache(maxsize=16)  # most moves of a control leave the pictures as they were
def _data_url(pixels: bytes, shape: tuple[int, ...]) -> str:
    file = io.BytesIO()
    image = Image.fromarray(np.frombuffer(pixels, np.uint8).reshape(shape))
    image.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
