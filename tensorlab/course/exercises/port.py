"""Lesson 10: tests that tell three faults apart, and a port that meets three budgets."""

import itertools
from collections import Counter
from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.core.layouts.shape import Array
from tensorlab.course.checking import Call, drawn
from tensorlab.course.phone_app import ENGINE_LAYOUT, FAULTS, camera_frames, laptop
from tensorlab.course.small_models import edge_net

# The frames, batch, height and width of each test, and what to suspect if it is the first to fail.
TESTS = [
    (1, 1, 4, 4, "Return a list that holds the array `features` for each frame."),
    (2, 1, 4, 4, "Which frame does the device hold the second time round?"),
    (1, 1, 4, 6, "A reshape does not turn a picture. What shape is the engine told?"),
    (1, 2, 4, 4, "Which layout does the engine store, and which do you unpack?"),
]
TESTS += [
    (count, n, h, w, "Every frame needs its own result, whatever its shape.")
    for count, n, h, w in drawn(3, range(3, 6), range(1, 4), range(3, 8), range(8, 12))
]


def check_name_the_faults(name_faults: Any) -> str:
    for count in range(len(FAULTS) + 1):
        for faults in itertools.combinations(FAULTS, count):
            mended = [fault for fault in FAULTS if fault not in faults]
            phone = f"lambda frames: tl.course.phone(frames, mended={mended}, device='cpu')"
            Call(f"name_faults({phone})", name_faults=name_faults).expect(
                sorted(faults),
                f"Give a list of some of {FAULTS}. Each needs a test that it alone can fail: "
                "start from the test that hides all three, and change one thing.",
                read=sorted,
            )
    return "It names the faults of all eight phones."


def check_port(port: Any) -> str:
    model, runs = edge_net(), []
    model.run(model.samples, device="cpu")  # uploads the weights, which no budget counts
    for count, n, h, w, hint in TESTS:
        frames = camera_frames(count, batch=n, height=h, width=w)
        text = f"tl.course.camera_frames({count}, batch={n}, height={h}, width={w})"
        wanted = [laptop(frame) for frame in frames]
        with tl.Trace() as trace:
            call = Call(f"port(tl.course.edge_net(), {text}, 'cpu')", port=port)
            if not _agree(call.result, wanted):
                raise call.wrong("does not give the laptop's values.", hint)
        runs.append((call, trace, frames))
    for call, trace, frames in reversed(runs):
        _check_budgets(call, trace, frames)
    return "The laptop's values, in the plan's bytes, with one trip each way for a frame."


def _check_budgets(call: Call, trace: tl.Trace, frames: list[Array]) -> None:
    plan = edge_net().with_inputs({"image": frames[0]}).plan(device="cpu", layout=ENGINE_LAYOUT)
    for used, budget, unit, hint in [
        (_arena_bytes(trace), plan.nbytes, "bytes of arena", "What lives longer than it must?"),
        (trace.count("upload"), len(frames), "uploads", "A tensor made on a device is an upload."),
        (trace.count("download"), len(frames), "downloads", "Read only the result."),
    ]:
        if used > budget:
            raise call.wrong(f"takes {used:,} {unit}, and may take {budget:,}.", hint)
    ran = sum(event.tensor == "edges" for event in trace.events if event.kind == "kernel")
    if min(ran, trace.count("download")) < len(frames):
        raise call.wrong("did not get each result from the device.", "Use model.run for each.")


def _agree(results: Any, wanted: list[Array]) -> bool:
    try:
        found = np.asarray(results, np.float32)
    except (TypeError, ValueError):
        return False
    return found.shape == np.shape(wanted) and bool(np.allclose(found, wanted, atol=1e-3))


def _arena_bytes(trace: tl.Trace) -> int:
    """How much of each buffer the allocators handed out, added up."""
    tops = Counter[int | None]()
    for event in trace.events:
        if event.is_request:
            tops[event.buffer] = max(tops[event.buffer], event.offset + event.capacity)
    return tops.total()
