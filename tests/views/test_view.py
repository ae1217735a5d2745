"""What every view does: redraw, report errors, and leave a picture."""

import base64

import pytest

import tensorlab as tl
from tensorlab.views.controls import button, choice, slider, stepper
from tensorlab.views.scene import Label
from tensorlab.views.view import View


def reciprocal(scene, n):
    scene.add(Label(0, 10, str(1 / n)))


def test_an_error_is_shown_and_the_last_picture_stays():
    view = View("v", reciprocal, {"n": slider("n", 2, 0, 4)})
    view.controls["n"].value = 0
    assert (view.error, view.scene.texts()) == ("ZeroDivisionError: division by zero", ["0.5"])
    view.controls["n"].value = 4
    assert (view.error, view.scene.texts()) == ("", ["0.25"])


def test_a_mistake_in_the_arguments_raises_in_the_cell():
    with pytest.raises(ZeroDivisionError):
        View("v", reciprocal, {"n": slider("n", 0, 0, 4)})
    with pytest.raises(tl.TensorLabError, match="0 to 4"):
        slider("n", 5, 0, 4)
    with pytest.raises(tl.TensorLabError, match="'a', 'b'"):
        choice("menu", "ab", "c")


def test_a_button_that_moves_two_controls_draws_once():
    drawn = []

    def move_both():
        view.controls["a"].value = view.controls["b"].value = 1

    row = {"a": slider("a", 0, 0, 1), "b": slider("b", 0, 0, 1), "go": button("Go", move_both)}
    view = View("v", lambda scene, a, b: drawn.append((a, b)), row)
    view.controls["go"].click()
    assert drawn == [(0, 0), (1, 1)]


def test_the_stepper_plays_only_when_asked_and_stops_at_its_ends():
    drawn = []
    view = View("v", lambda scene, step: drawn.append(step), stepper(2))
    assert not view.controls["play"].playing
    for name in ("back", "next", "next", "next", "back"):
        view.controls[name].click()
    view.controls["play"].value = 2
    assert drawn == [0, 0, 1, 2, 2, 1, 2]


def test_a_saved_notebook_gets_a_png_and_a_stable_text():
    data, metadata = View("v", reciprocal, {"n": slider("n", 2, 0, 4)})._repr_mimebundle_()
    assert data["text/plain"] == "<v>"
    assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")
    assert "application/vnd.jupyter.widget-view+json" in data
    assert metadata == {"image/png": {"width": 900}}
