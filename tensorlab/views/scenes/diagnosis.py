"""A diagnosis as pictures: the dump as misread, as restored, and the reference."""

import math
from collections.abc import Callable

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape, arrange
from tensorlab.diagnosis.harm import Harm
from tensorlab.diagnosis.layer_status import Layer
from tensorlab.diagnosis.layers import LayerDiagnosis
from tensorlab.diagnosis.layout import Diagnosis
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.pair import Kind, disorder
from tensorlab.diagnosis.reference import thinned
from tensorlab.diagnosis.report import printable_fix
from tensorlab.views.scenes.axes import Axes
from tensorlab.views.scenes.palette import SCALE
from tensorlab.views.scenes.parts import heading, legend, pictures, table
from tensorlab.views.scenes.scene import Box, Line, Scene, Style
from tensorlab.views.scenes.text import CODE, PLAIN

_TALLEST = 260
_MOST_PIXELS = 400  # Along one side of a picture.
_MOST_POINTS = 1000
_TABLE_ROWS = 7
_NOT_A_NUMBER = (213, 94, 0)  # Vermilion, which the colour map never gives.
_STYLES: dict[str, Style] = {
    "same": {"role": "good", "tint": 0.6},
    "stored differently": {"role": "accent", "tint": 0.35},
    "noisy": {"role": "host", "tint": 0.45},
    "cut short": {"role": "muted", "tint": 0.3},
    "differs": {"role": "alert", "tint": 0.45, "hatched": True},
}
# Each figure as a power of ten that grows with the error, and such a power in the figure's words.
_FIGURES: dict[str, tuple[Callable[[Layer], float], Callable[[float], str]]] = {
    "SQNR": (lambda layer: -layer.sqnr_db / 10, lambda power: f"{abs(10 * power):g} dB"),
    "cosine": (
        lambda layer: math.log10(max(1 - layer.cosine, 1e-9)),
        lambda power: f"{1 - 10**power:g}",
    ),
}


def most_telling(found: Diagnosis) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The number of batches and of channels, and the plane among them with the most to see."""
    planes = _planes(found.reference.values, found.reference.shape)
    interest = np.nan_to_num(planes, posinf=0, neginf=0).std(axis=(2, 3))
    if found.closest:
        errors = _errors(_planes(found.closest.mended(), found.reference.shape), planes)
        interest = np.nan_to_num(errors, nan=np.inf).max(axis=(2, 3))
    elif found.cut_short:
        interest[0, 0] = np.inf  # The start is the part that is there.
    return interest.shape, tuple(map(int, np.unravel_index(interest.argmax(), interest.shape)))


def _planes(values: Array, shape: Shape) -> Array:
    """Any tensor as (batch, channel, rows, columns). One that is no image is a single plane."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        values = np.asarray(values, dtype=float)
    if shape.extent("H") > 1 and shape.extent("W") > 1:
        batch, channels, width = map(shape.extent, "NCW")
        return arrange(values, shape.axes, "NCSRTDHW").reshape(batch, channels, -1, width)
    long_extents = [extent for extent in shape if extent > 1]
    if len(long_extents) > 1:
        return values.reshape(1, 1, -1, long_extents[-1])
    rows = max(n for n in range(1, math.isqrt(shape.size) + 1) if shape.size % n == 0)
    return values.reshape(1, 1, rows, -1)


def _errors(values: Array, reference: Array) -> Array:
    with np.errstate(all="ignore"):
        same = (values == reference) | (np.isnan(values) & np.isnan(reference))
        return np.where(same, 0, np.abs(values - reference))


def _relative_errors(values: Array, reference: Array) -> Array:
    sizes = np.fmax(np.fmax(np.abs(values), np.abs(reference)), 1e-30)
    with np.errstate(all="ignore"):
        return np.asarray(_errors(values, reference) / sizes)


def draw_diagnosis(
    scene: Scene,
    found: Diagnosis,
    batch: int,
    channel: int,
    colour: bool,
    match: int = 0,
    name: str = "",
) -> None:
    shown = found.matches[match] if found.matches else found.best
    heading(scene, f"{name}: {found.verdict}" if name else found.verdict)
    _draw_pictures(scene, found, shown, batch, slice(3) if colour else channel)
    is_bent = shown and (shown.change.words or shown is found.closest)
    if shown and is_bent and shown.placement.shape == found.reference.shape:
        _draw_curve(scene, shown)
    heading(scene, "Evidence")
    for line in found.evidence:
        scene.write(f"• {line}")
    if shown and found.matches:
        heading(scene, "Fix", "NumPy, with your data as dump")
        scene.write(printable_fix(shown), CODE)
    if shown and found.matches and shown.names:
        heading(scene, f"{shown.layout} in each engine")
        scene.write(" · ".join(f"{engine}: {called}" for engine, called in shown.names.items()))


def _draw_pictures(
    scene: Scene, found: Diagnosis, shown: Match | None, batch: int, channel: int | slice
) -> None:
    shape = found.reference.shape

    def plane(values: Array) -> Array:
        chosen: Array = _planes(found.reference.masked_alike(values), shape)[batch, channel]
        return np.moveaxis(chosen, 0, -1) if chosen.ndim == 3 else chosen

    misread = np.full(shape.size, np.nan)
    with np.errstate(invalid="ignore"):  # Misread bytes may spell a signalling NaN.
        misread[: found.dump.size] = found.dump[: shape.size]
    reference = plane(found.reference.values)
    panels = {"Dump, only reshaped": plane(misread.reshape(shape))}
    if shown:
        title = "Restored" if found.matches else "What is there" if found.cut_short else "Closest"
        title += "" if shown.is_split else f", from {shown.layout}"
        panels[title] = restored = plane(shown.mended())
    panels["Reference"] = reference
    if shown and (Harm.HIDDEN in shown.harm or (shown.lost and shown.is_quantised)):
        panels["Relative difference"] = _relative_errors(restored, reference)
    elif shown and shown is found.closest:
        panels["Size of the difference"] = _errors(restored, reference)
    elif shown and shown.change.words and shown.placement.shape == shape:
        placed = plane(shown.placed())  # The fault may lie in values too small to see.
        panels["Relative change by the fix"] = _relative_errors(placed, restored)

    # The restored dump takes the reference's colours, so that equal values look equal.
    is_alike = shown and not (shown.fit.misfit > 1 and shown.fit.wrong > shape.size / 2)
    images, notes = {}, []
    for place, (title, values) in enumerate(panels.items()):
        low, high = _limits(reference if is_alike and place == 1 else values)
        gaps = ""
        if values.ndim == 3 and 0 < (is_gone := np.isnan(values).all(axis=(0, 1))).sum() < 3:
            values = np.where(is_gone, low, values)  # All would be orange.
            gaps = f"; {' and '.join(np.compress(is_gone, ['red', 'green', 'blue']))} missing"
        gaps += "" if np.isfinite(values).all() else "; orange: missing, masked or NaN"
        images[title] = _pixels(values, low, high)
        notes.append(f"colours: {low + 0:.4g} to {high + 0:.4g}{gaps}")
    abreast = max(len(panels), 3) if scene.width > 600 else 2
    pictures(scene, images, ((scene.width + 14) / abreast - 14, _TALLEST), notes)


def _draw_curve(scene: Scene, shown: Match) -> None:
    points = np.array([thinned(each, _MOST_POINTS) for each in shown.pair()[:2]])
    points = points[:, (np.abs(points) < 1e20).all(axis=0)]
    if shown.change.words and not shown.lost and disorder(*points) > 0.8:
        return  # The values were moved, and would make a mere cloud.
    across, up = map(_limits, points)
    errors = points[1] - points[0]
    if 0 < np.abs(errors).max(initial=0) < np.ptp(across) / 30:  # They would hide in the diagonal.
        label, title = "error", "The dump's errors, against the reference's values."
        points[1], up = errors, _limits(np.append(errors, 0))
    else:
        label = "dump"
        title = "The dump's values, against the reference's. Where they run level, detail is lost."
    up = up[0], up[1] + np.ptp(up) / 8  # Room for the label, and for the line past a clip.
    right = [(x, 0.0) for x in across] if label == "error" else _right_line(shown, across, up)
    title += " Right values would lie on the dashed line." * bool(right)
    axes = Axes(scene, 200, across, up, margins=(66, 8), title=title)
    if right:
        scene.add(Line([axes.point(*end) for end in right], role="muted", dashed=True))
    axes.note(axes.x + 6, axes.y + 10, label)
    axes.y_ticks("values", lambda value: f"{value:.5g}")
    axes.x_ticks("reference", "values")
    side = 2 if points.shape[1] > 100 else 5
    for x, y in np.unique(np.rint([axes.point(*each) for each in points.T]), axis=0):
        scene.add(Box(x - side / 2, y - side / 2, side, side, role="accent", tint=1, stroke=0))


def _right_line(
    shown: Match, across: tuple[float, float], up: tuple[float, float]
) -> list[tuple[float, float]]:
    """Its ends, if it crosses the plot. Integers have their own scale, or one for each slice."""
    fit, is_scaled = shown.fit, shown.has_own_scale
    if Kind.QUANTISED in shown.change.kind or (is_scaled and fit.form.per_channel):
        return []
    scale, offset = (fit.scale[0], fit.offset[0]) if is_scaled else (1, 0)
    bottom, top = ((each - offset) / scale for each in up)
    low, high = max(across[0], bottom), min(across[1], top)
    is_long = high - low > max(np.ptp(across), top - bottom) / 20
    return [(x, scale * x + offset) for x in (low, high)] * bool(is_long)


def _limits(values: Array) -> tuple[float, float]:
    """The range of the colours. A few huge values, such as rubbish, must not flatten the rest."""
    finite = values[np.isfinite(values) & (np.abs(values) < 1e20)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _pixels(values: Array, low: float, high: float) -> Array:
    rows, columns = (-(-extent // _MOST_PIXELS) for extent in values.shape[:2])
    values = values[::rows, ::columns]
    levels = (np.nan_to_num(values).clip(low, high) - low) / ((high - low) or 1)
    if levels.ndim == 3:
        colours = 255 * levels
    else:
        stops = np.linspace(0, 1, len(SCALE))
        colours = np.dstack([np.interp(levels, stops, part) for part in np.transpose(SCALE)])
    pixels: Array = np.rint(colours).astype(np.uint8)
    pixels[~np.isfinite(np.atleast_3d(values)).all(axis=2)] = _NOT_A_NUMBER
    return pixels


def draw_layers(scene: Scene, found: LayerDiagnosis, chosen: int) -> None:
    layers = found.layers
    heading(scene, found.verdict)
    scene.write("\n".join(found.notes), role="muted")
    for title, (power, say) in _FIGURES.items():
        axes = Axes(scene, 80, (0, len(layers)), (-6, 0), zoom="x", margins=(66, 8), title=title)
        axes.y_ticks("count", say)
        for number, layer in enumerate(layers):
            tip = (
                f"{layer.title}: {layer.status}; cosine {layer.cosine:.5f}, {layer.sqnr_db:.1f} dB"
            )
            style = {**_STYLES[layer.status], "stroke": 2.5 if number == chosen else 0.6}
            top = float(np.clip(np.nan_to_num(power(layer)), -5.7, 0))  # a stub for no error
            axes.box(number + 0.1, number + 0.9, -6, top, link=str(number), tip=tip, **style)
    legend(scene, _STYLES)
    scene.caption = "One bar for each dump, in the model's order. Taller is worse."
    scene.hint, scene.start = "Click a bar or a row to see it.", str(chosen)

    first = max(0, min(chosen - _TABLE_ROWS // 2, len(layers) - _TABLE_ROWS))
    near = range(first, min(first + _TABLE_ROWS, len(layers)))
    names = [layer.name for layer in layers]
    short = {i: PLAIN.shorten(names[i], scene.width / 2, among=names) for i in near}
    rows = [(short[i], layers[i].op, *_cells(layers[i])) for i in near]
    headings = ["layer", "operator", "verdict", "cosine", "SQNR, dB", "dump"]
    links = [str(number) for number in near]
    table(scene, headings, rows, right=headings[3:5], links=links, chosen=chosen - first)


def _cells(layer: Layer) -> tuple[str, ...]:
    return layer.status, f"{layer.cosine:.5f}", f"{layer.sqnr_db:.1f}", layer.summary
