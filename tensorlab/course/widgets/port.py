"""The bench of the last lesson: choose a test, mend faults, and see all the evidence at once."""

import functools

import numpy as np

import tensorlab as tl
from tensorlab.core.layouts.shape import Array
from tensorlab.course.phone_app import CHANNELS, FAULTS, PhoneRun, camera_frames, phone
from tensorlab.diagnosis.layers import LayerDiagnosis
from tensorlab.views.scenes.axes import Axes
from tensorlab.views.scenes.palette import series
from tensorlab.views.scenes.parts import heading, table
from tensorlab.views.scenes.scene import Picture, Scene
from tensorlab.views.scenes.text import byte_text
from tensorlab.views.widgets.controls import Menu, Slider, Switch
from tensorlab.views.widgets.view import View

SIZES = {"32 high, 32 wide": (32, 32), "32 high, 48 wide": (32, 48)}


def port_explorer() -> View:
    """The phone beside the laptop, with its layers, its buffer's layout, its plan and transfers.

    >>> view = port_explorer()
    >>> view.controls["batch"].value = 2
    >>> "The phone is wrong" in view.scene.texts()
    True
    """
    test = {
        "frames": Slider("frames", 1, 1, 3),
        "batch": Slider("batch", 1, 1, 2),
        "size": Menu("image", SIZES),
    }
    run = functools.lru_cache(1)(_run)  # a change of width looks at the same run

    def draw(scene: Scene, frames: int, batch: int, size: tuple[int, int], **mend: bool) -> None:
        _draw(scene, frames, *run(frames, batch, size, tuple(filter(mend.get, FAULTS))))

    return View(
        "The port's test bench", draw, test, {f: Switch(f"mend {f}", False) for f in FAULTS}
    )


def _run(
    frames: int, batch: int, size: tuple[int, int], mended: tuple[str, ...]
) -> tuple[PhoneRun, LayerDiagnosis]:
    run = phone(camera_frames(frames, batch=batch, height=size[0], width=size[1]), mended=mended)
    return run, run.compare_layers()


def _draw(scene: Scene, frames: int, run: PhoneRun, layers: LayerDiagnosis) -> None:
    verdict = "The phone agrees with the laptop" if run.is_right() else "The phone is wrong"
    heading(scene, verdict, "the last frame: a row for each image, a tile for each channel")
    laptop, handset = scene.columns(340, 340)
    _draw_tiles(laptop, "laptop", run.expected, run.expected)
    _draw_tiles(handset, "phone", run.result, run.expected)

    left, right = scene.columns(340, 340)
    heading(left, "Layers", layers.verdict)
    rows = [[each.name, each.op, each.status] for each in layers.layers]
    first = layers.layers.index(layers.first) if layers.first else None
    table(left, ["dump", "operator", "status"], rows, chosen=first)
    heading(right, "The result's buffer", "diagnosed against the laptop")
    right.write(_explain(run))

    left, right = scene.columns(340, 340)
    _draw_transfers(left, run, frames)
    _draw_plan(right, run.plan)
    scene.caption = "Point at a tile to find it on both sides."


def _draw_tiles(scene: Scene, title: str, values: Array, expected: Array) -> None:
    low, high = np.percentile(expected, [2, 98], axis=(0, 2, 3), keepdims=True)
    grey = (255 * np.clip((values - low) / (high - low), 0, 1)).astype(np.uint8)
    width = (scene.width + 3) / CHANNELS - 3
    size = width, width * values.shape[2] / values.shape[3]
    scene.write(title, role="muted")
    for number, corner in enumerate(scene.flow([size] * CHANNELS * len(values), between=3)):
        n, c = divmod(number, CHANNELS)
        name = f"image {n}, channel {c}"
        scene.add(Picture(*corner, *size, grey[n, c], link=name, tip=name))


def _explain(run: PhoneRun) -> str:
    if run.is_right():
        return "Every value is in its place."
    if matches := tl.diagnose_layout(run.dumps["features"], run.expected, axes="NCHW").matches:
        stored = matches[0].layout
        return f"The buffer holds the right values, as {stored}. The app unpacks them wrongly."
    return "No layout explains it: the values themselves are wrong, not just their order."


def _draw_transfers(scene: Scene, run: PhoneRun, frames: int) -> None:
    log = [(event.kind, event.tensor) for event in run.trace.events]
    rows = [
        ["written on the host", frames],
        ["uploads of the frame", log.count(("upload", "camera"))],
        ["kernels that read an old frame", log.count(("stale", "camera"))],
        ["downloads of the result", log.count(("download", "features"))],
    ]
    heading(scene, "Transfers")
    table(scene, ["event", "count"], rows, right=["count"])


def _draw_plan(scene: Scene, plan: tl.Plan) -> None:
    heading(scene, "Plan", f"dumping keeps every layer: {byte_text(plan.nbytes)}")
    axes = Axes(scene, 120, (0, max(slot.end for slot in plan.lifetimes)), (0, plan.nbytes))
    for number, slot in enumerate(plan.lifetimes):
        low, tip = plan.offsets[slot.name], f"{slot.name}: {byte_text(slot.nbytes)}"
        axes.box(
            slot.start, slot.end, low, low + slot.nbytes, slot.name, role=series(number), tip=tip
        )
    axes.x_ticks("step")
    axes.y_ticks()
