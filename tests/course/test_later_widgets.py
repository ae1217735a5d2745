"""The widgets of lessons 7 and 9 to 12, with every control moved."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.course import Scorer, camera_frames, pipeline_explorer, port_explorer
from tensorlab.course.phone_app import FAULTS, phone
from tensorlab.course.widgets.branches import ORDERS, branches_explorer
from tensorlab.views.scenes.scene import Box


def said(view):
    assert view.error == ""
    return " | ".join(view.scene.texts())


def test_stepping_shows_a_saved_tensor_being_overwritten():
    view = branches_explorer()
    assert "a_wide | 2 | 2 | its own" in said(view)
    view.controls["next"].click()
    assert "a_wide | 2 | 3 | overwritten by b_wide" in said(view)
    view.controls["back"].click()
    assert "Step 1 computes a" in said(view)
    view.controls["step"].value = 4
    assert "y | 40 | 40 | its own" in said(view)


def test_keeping_order_and_in_place_change_the_arena():
    view = branches_explorer()
    view.controls["step"].value = 4
    assert "arena of 10 KiB" in said(view)
    assert "a | 16 | 16 | its own" in said(view)
    view.controls["in_place"].value = True
    assert "| 40 | overwritten by y" in said(view)
    view.controls["order"].value = ORDERS["interleaved"]
    assert "arena of 17 KiB" in said(view)
    view.controls["keep"].value = ("a_wide",)
    assert "a_wide | 2 | 2 | its own" in said(view)


@pytest.mark.parametrize("order", ORDERS.values(), ids=list(ORDERS))
def test_in_place_y_is_not_there_until_the_last_step(order):
    view = branches_explorer()
    view.controls["order"].value, view.controls["in_place"].value = order, True
    for step in range(5):
        view.controls["step"].value = step
        there = {box.text for box in view.scene.find(Box) if box.text and box.tint}
        assert there == {"x", *order[: step + 1]}


def test_no_setting_of_the_stepper_spoils_the_result_or_a_kept_tensor():
    view = branches_explorer()
    view.controls["step"].value = 4
    values = {"x": 1, "a_wide": 2, "a": 16, "b_wide": 3, "b": 24}
    for order, kept, in_place in itertools.product(ORDERS.values(), values, (False, True)):
        view.controls["order"].value = order
        view.controls["keep"].value = (kept,)
        view.controls["in_place"].value = in_place
        assert "y | 40 | 40 | its own" in said(view)
        assert f"| {kept} | {values[kept]} | {values[kept]} | its own" in said(view)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_camera_loop_reads_each_score_that_many_frames_late(device, depth):
    scorer = Scorer(device, side=8)
    loop = scorer.camera_loop(depth=depth, camera_seconds=0)
    assert loop.scores == [scorer(scorer.frame(n)).numpy().item() for n in range(6)]
    assert len(set(loop.scores)) == 6
    assert loop.trace.count("upload") == loop.trace.count("download") == 6
    assert np.searchsorted(loop.arrived, loop.read[0]) == depth + 1


def test_the_pipeline_sliders_run_the_loop_again(device):
    view = pipeline_explorer(device, side=8)

    def first_score_comes_after_second_frame():
        _, latency = view.scene.find(Box, link="frame 0")
        return latency.x + latency.width > view.scene.find(Box, link="frame 1")[1].x

    view.controls["camera"].value = 300
    assert not first_score_comes_after_second_frame()
    view.controls["depth"].value = 1
    assert first_score_comes_after_second_frame()
    view.controls["camera"].value = 0
    assert ("has no queue" in said(view)) == (device.kind == "cpu")


def test_zooming_in_does_not_run_the_loop_again():
    view = pipeline_explorer("cpu", side=8)
    tips = [box.tip for box in view.scene.find(Box) if "arrival" in box.tip]
    view.zoom((0, 0.999, 0, 1))
    assert [box.tip for box in view.scene.find(Box) if "arrival" in box.tip] == tips
    assert len(tips) == 6


def test_the_usual_test_hides_every_fault(device):
    assert phone(camera_frames(1), device=device).is_right()


@pytest.mark.parametrize(
    ("fault", "first"),
    [("stale input", "image"), ("height and width", "edges"), ("pack order", None)],
)
def test_each_fault_spoils_the_result_alone_from_its_own_layer_on(device, fault, first):
    frames = camera_frames(2, batch=2, height=12, width=16)
    run = phone(frames, mended=set(FAULTS) - {fault}, device=device)
    assert not run.is_right()
    assert getattr(run.compare_layers().first, "name", None) == first
    assert phone(frames, mended=FAULTS, device=device).is_right()


@pytest.mark.parametrize(
    ("control", "value", "fault", "evidence"),
    [
        ("frames", 3, "stale input", "kernels that read an old frame | 2"),
        ("size", (32, 48), "height and width", "really differs is edges"),
        ("batch", 2, "pack order", "right values, as C4NHW4"),
    ],
)
def test_each_control_of_the_bench_exposes_or_mends_one_fault(control, value, fault, evidence):
    view = port_explorer()
    assert "agrees with the laptop" in said(view)
    view.controls[control].value = value
    assert "The phone is wrong" in said(view)
    assert evidence in said(view)
    view.controls[fault].value = True
    assert "agrees with the laptop" in said(view)


def test_the_phone_refuses_what_it_cannot_run():
    with pytest.raises(tl.TensorLabError, match=r"list of frames.*\(3, 32, 32\)"):
        phone(camera_frames(1)[0])
    with pytest.raises(tl.TensorLabError, match=r"Cannot mend.*stale input"):
        phone(camera_frames(1), mended=["stale"])


def test_only_pages_serve_every_conversation():
    view = tl.course.conversations_explorer()
    view.controls["step"].value = view.controls["step"].max
    *_, regrown, reserved, paged = zip(*[iter(view.scene.texts()[-15:])] * 5, strict=True)
    assert (regrown[0], regrown[3:]) == ("Regrown", ("7", "1"))
    assert (reserved, paged) == (
        ("Reserved", "0 B", "0 B", "4", "4"),
        ("Paged", "0 B", "0 B", "8", "0"),
    )


@pytest.mark.parametrize("page", [4, 8, 32])
def test_conversations_have_a_headline_and_numbers_that_stand_apart(page):
    view = tl.course.conversations_explorer()
    view.resize(800)
    view.controls["page"].value = page
    headline, note, *_ = view.scene.texts()
    assert (headline[:8], note) == ("Turn 40:", "5 of 8 conversations have arrived")
    blocks = [box for box in view.scene.find(Box) if box.link.startswith("conversation")]
    assert min(box.width for box in blocks if box.text) > 15
    assert {box.link for box in blocks} <= set(view.scene.texts())  # The legend names each.


@pytest.mark.parametrize("layers", [(1,), (3,), (9,), (3, 3)])
def test_the_rule_of_lesson_12_is_the_engines(layers):
    regions = runpy.run_path(Path(__file__).parents[2] / "solutions/12_engines.py")["regions"]
    held = tl.course.chain(*layers).measure("onnxruntime").details["held after the first run"]
    requests = layers if len(layers) > 1 else (*layers, 0.001)  # The output finds no room either.
    assert held // 2**20 == sum(regions(requests))
