"""The SVG painter. Every text passes through `escape`, so a name is never taken for markup."""

import base64
import functools
import html
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from tensorlab.views.scenes.palette import ROLES, TEXT_STRENGTH
from tensorlab.views.scenes.scene import MARGIN, Area, Box, Label, Line, Picture, Scene
from tensorlab.views.scenes.text import printable

Blend = Callable[[str, float, str], str]  # as `palette.blend`

FONT = "system-ui, 'DejaVu Sans', Arial, sans-serif"
MONO = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"


@functools.lru_cache(1024)
def themed(role: str, strength: float, base: str) -> str:
    """A blend that is left to the browser, which knows the page's own paper and ink."""
    over, under = (f"var(--tl-{r})" if r in ("ink", "paper") else ROLES[r] for r in (role, base))
    if strength == 1 or role == base:
        return over
    return f"color-mix(in srgb,{over} {strength:.0%},{under})"


def escape(text: str) -> str:
    return html.escape(printable(text))


def for_browser(scene: Scene) -> dict[str, Any]:
    """What `picture.js` needs to show a scene and to answer the pointer."""
    tips = {
        link: mark.tip for link, mark in zip(_links(scene), scene.marks, strict=True) if mark.tip
    }
    return {
        "svg": paint(scene, themed),
        "tips": {printable(link): tip for link, tip in (tips | scene.tips).items()},
        "readouts": [
            {link: _lines(label, text) for link, text in label.hover.items()}
            for label in scene.find(Label)
            if label.hover
        ],
        "zoomAreas": scene.zoom_areas,
        "window": scene.window,
        "caption": f"{scene.caption} {scene.hint}".strip(),
        "start": printable(scene.start),
        "tooltips": scene.tooltips,
    }


def paint(scene: Scene, blend: Blend) -> str:
    """The scene as an `<svg>` element, at its own size."""
    width, height = map(round, scene.size)
    page = Area(-MARGIN, -MARGIN, width, height)
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width}" height="{height}" '
        f'viewBox="{-MARGIN} {-MARGIN} {width} {height}" xml:space="preserve" font-family="{FONT}" '
        f'stroke-linejoin="round" style="fill:{blend("ink", 1, "ink")}">',
        f'<rect {_place(page)} style="fill:{blend("paper", 1, "paper")}"/>',
    ]
    for link, mark in zip(_links(scene), scene.marks, strict=True):
        linked = f' data-link="{escape(link)}"' if link else ""
        if isinstance(mark, Label):
            parts.append(_text(mark, blend, linked + " data-readout=''" * bool(mark.hover)))
        elif isinstance(mark, Box):
            radius = f' rx="{mark.radius:.1f}"' if mark.radius else ""
            parts.append(f"<rect {_place(mark)}{radius}{_style(mark, blend)}{linked}/>")
            if mark.hatched:
                parts.append(
                    f'<path d="{_hatch(mark)}" style="stroke:{blend(mark.role, 1, "ink")}"/>'
                )
            if label := mark.label:
                parts.append(_text(label, blend, ' pointer-events="none"' * bool(link)))
        elif isinstance(mark, Line):
            points = " ".join(f"{x:.1f},{y:.1f}" for x, y in mark.points)
            dashes = ' stroke-dasharray="5 3"' * mark.dashed
            parts.append(f'<polyline points="{points}"{dashes}{_style(mark, blend)}{linked}/>')
        else:
            parts.append(_image(mark, linked))
    return "".join(parts) + "</svg>"


def _links(scene: Scene) -> list[str]:
    """Each mark's link. One that has only a tip makes a group by itself."""
    return [mark.link or (mark.tip and f"#{number}") for number, mark in enumerate(scene.marks)]


def _place(area: Area) -> str:
    return f'x="{area.x:.1f}" y="{area.y:.1f}" width="{area.width:.1f}" height="{area.height:.1f}"'


def _style(mark: Box | Line, blend: Blend) -> str:
    fill = blend(mark.role, mark.tint, "paper") if mark.tint else "none"
    return f' style="fill:{fill};stroke:{blend(mark.role, 1, "ink")};stroke-width:{mark.stroke}"'


def _hatch(box: Box) -> str:
    """Diagonals as a path, since a `<pattern>` needs an id that no other picture on a page has."""
    strokes = []
    for reach in range(4, int(box.width + box.height), 7):
        start, end = max(reach - box.height, 0), min(reach, box.width)
        strokes.append(
            f"M{box.x + start:.1f} {box.y + reach - start:.1f}l{end - start:.1f} {start - end:.1f}"
        )
    return "".join(strokes)


def _text(label: Label, blend: Blend, more: str) -> str:
    font = label.font
    more += ' font-weight="bold"' * font.bold + f' font-family="{MONO}"' * font.mono
    if label.role != "ink":
        more += f' style="fill:{blend(label.role, TEXT_STRENGTH, "ink")}"'
    if label.angle:
        more += f' transform="rotate({label.angle:.1f} {label.x:.1f} {label.y:.1f})"'
    return (
        f'<text x="{label.x:.1f}" y="{label.y + 0.35 * font.size:.1f}" font-size="{font.size}" '
        f'text-anchor="{label.anchor}"{more}>{_lines(label, label.text)}</text>'
    )


def _lines(label: Label, text: str) -> str:
    first, *others = map(escape, label.font.wrap(text, label.width))
    if not others:
        return first
    down = f'<tspan x="{label.x:.1f}" dy="{label.font.line_height:.1f}">'
    return first + "".join(f"{down}{line}</tspan>" for line in others)


def _image(picture: Picture, more: str) -> str:
    more += ' style="image-rendering:pixelated"' * picture.is_enlarged
    png = _png(picture.pixels.tobytes(), picture.pixels.shape)
    return f'<image {_place(picture)} preserveAspectRatio="none"{more} xlink:href="{png}"/>'


@functools.lru_cache(maxsize=16)  # most moves of a control leave the pictures as they were
def _png(pixels: bytes, shape: tuple[int, ...]) -> str:
    file = io.BytesIO()
    image = Image.fromarray(np.frombuffer(pixels, np.uint8).reshape(shape))
    image.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
