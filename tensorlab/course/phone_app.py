"""An app that runs `edge_net` on the real library with up to three mistakes."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import tensorlab as tl
from tensorlab.core.devices.registry import DeviceLike
from tensorlab.core.layouts.shape import Array
from tensorlab.course.small_models import edge_net
from tensorlab.diagnosis.layers import LayerDiagnosis
from tensorlab.errors import InvalidValueError
from tensorlab.models.model import node_outputs
from tensorlab.views.photo import photograph

FAULTS = ("stale input", "height and width", "pack order")
LAYERS = ("image", "colours", "edges", "active", "features")
CHANNELS = 8
ENGINE_LAYOUT = "C4NHW4"


def camera_frames(count: int, *, batch: int = 1, height: int = 32, width: int = 32) -> list[Array]:
    """NCHW frames from a camera that pans across the photograph. A batch has two views of it.

    >>> [frame.shape for frame in camera_frames(2, width=48)]
    [(1, 3, 32, 48), (1, 3, 32, 48)]
    """
    photo = Image.fromarray(photograph())

    def shot(frame: int, row: int) -> Array:
        left, top = 20 + 30 * (frame % 3), 10 + 110 * (row % 2)
        box = (left, top, left + 176, top + 176 * min(height / width, 1))
        pixels = np.asarray(photo.resize((width, height), box=box), np.float32)
        return pixels.transpose(2, 0, 1) / 255

    return [np.stack([shot(frame, row) for row in range(batch)]) for frame in range(count)]


def laptop(frame: Array) -> Array:
    """The right answer for one NCHW frame: onnxruntime's."""
    *_, (_, last) = node_outputs(edge_net(), {"image": frame})
    return np.asarray(last["features"])


class PhoneRun(NamedTuple):
    """What came back from the phone. All but `trace` is about the last frame."""

    frame: Array
    result: Array
    expected: Array  # the laptop's result
    dumps: dict[str, Array]  # each layer's buffer, flat, as the engine stores it
    plan: tl.Plan
    trace: tl.Trace

    def __repr__(self) -> str:
        return f"<PhoneRun: a result of shape {self.result.shape}>"

    def is_right(self) -> bool:
        """Whether the result is the laptop's, but for rounding."""
        return bool(np.allclose(self.result, self.expected, atol=1e-3))

    def compare_layers(self) -> LayerDiagnosis:
        """Save the dumps as files, as a phone would, and give them to `diagnose_layers`."""
        with tempfile.TemporaryDirectory() as folder:
            for name, dump in self.dumps.items():
                dump.tofile(Path(folder, f"{name}.bin"))
            return tl.diagnose_layers(
                folder, edge_net(), inputs={"image": self.frame}, dtype="float32"
            )


def phone(
    frames: Sequence[Array], *, mended: Collection[str] = (), device: DeviceLike = "auto"
) -> PhoneRun:
    """Run `edge_net` on NCHW frames of one shape, with each of `FAULTS` that is not `mended`.

    >>> wide = np.random.default_rng(0).random((1, 3, 4, 6), np.float32)
    >>> phone([wide], device="cpu").is_right()
    False
    >>> phone([wide], mended=["height and width"], device="cpu").is_right()
    True
    """
    if isinstance(mended, str) or not set(mended) <= set(FAULTS):
        raise InvalidValueError(f"Cannot mend {mended!r}. Give a list of some of {FAULTS}.")
    arrays = [np.asarray(frame, np.float32) for frame in frames]
    shapes = sorted({array.shape for array in arrays})
    if len(shapes) != 1 or len(shapes[0]) != 4 or shapes[0][1] != 3 or 0 in shapes[0]:
        raise InvalidValueError(
            f"The phone takes a list of frames, all of one shape (N, 3, H, W), and got {shapes}."
        )
    n, c, h, w = arrays[0].shape
    shape = (n, c, h, w) if "height and width" in mended else (n, c, w, h)
    model, kept = edge_net().with_inputs({"image": shape}), LAYERS[:-1]
    with tl.Trace() as trace, tl.Tensor.empty(shape, name="camera") as camera, tl.manual_flush():
        for number, frame in enumerate(arrays):
            camera[...] = frame.reshape(shape)
            if number == 0 or "stale input" in mended:
                camera.upload(device, keep_cache=True)
            results = model.run({"image": camera}, device=device, layout=ENGINE_LAYOUT, keep=kept)
            raw = results["features"].storage()
    assumed = tl.Layout(ENGINE_LAYOUT if "pack order" in mended else "NC4HW4")
    return PhoneRun(
        frame=arrays[-1],
        result=assumed.unpack(raw, (n, CHANNELS, h, w)),
        expected=laptop(arrays[-1]),
        dumps={name: results[name].storage() for name in LAYERS},
        plan=model.plan(device=device, layout=ENGINE_LAYOUT, keep=kept),
        trace=trace,
    )
