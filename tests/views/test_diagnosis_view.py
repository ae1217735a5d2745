import numpy as np
import onnx
import pytest

import tensorlab as tl
from tensorlab.course import photograph
from tensorlab.diagnosis.layers import diagnose_layers
from tensorlab.diagnosis.layout import diagnose_layout
from tensorlab.models.model import load_model
from tensorlab.views.scenes.scene import Box, Line, Picture
from tensorlab.views.show import show
from tensorlab.views.widgets.diagnosis import diagnosis_view

VALUES = np.random.default_rng(0).standard_normal((2, 5, 6, 7)).astype(np.float32)
PHOTO = photograph()[::12, ::8]


def pictures(view):
    assert not view.error
    return [picture.pixels for picture in view.scene.find(Picture)]


def text(view):
    return " ".join(view.scene.texts())


def test_the_restored_picture_is_the_references_and_the_misread_one_is_not():
    found = diagnose_layout(tl.NC4HW4.pack(2 * VALUES[:, :, ::-1]), VALUES)
    view, seen = show(found), set()
    for batch, channel in np.ndindex(2, 5):
        view.controls["batch"].value, view.controls["channel"].value = batch, channel
        misread, restored, reference = pictures(view)
        assert np.array_equal(restored, reference)
        assert not np.array_equal(misread, reference)
        seen.add(reference.tobytes())
    assert len(seen) == 10
    for part in found.verdict, found.matches[0].fix, "TensorRT: kCHW4":
        assert part in text(view)
    assert view.figure().axes


def test_a_fault_of_the_values_is_drawn_as_its_curve_and_a_mere_order_is_not():
    def dots(dump):
        boxes = show(diagnose_layout(dump, VALUES)).scene.find(Box, width=2, height=2)
        return np.reshape([(box.x, box.y) for box in boxes], (-1, 2)).T

    x, y = dots(tl.NC4HW4.pack(np.cos(VALUES)))
    drawn = np.cos(np.interp(x, [x.min(), x.max()], [VALUES.min(), VALUES.max()]))
    assert np.corrcoef(drawn, -y)[0, 1] > 0.999
    assert not dots(tl.NC4HW4.pack(VALUES)).size
    x, y = dots(VALUES + np.cos(3 * VALUES) / 50)  # So slight a one is drawn as its error.
    drawn = np.cos(3 * np.interp(x, [x.min(), x.max()], [VALUES.min(), VALUES.max()]))
    assert np.corrcoef(drawn, -y)[0, 1] > 0.999


def test_three_channels_are_drawn_in_their_own_colours():
    photo = np.random.default_rng(0).integers(0, 256, (1, 20, 30, 3), dtype=np.uint8)
    view = diagnosis_view(diagnose_layout(photo[..., ::-1], photo, axes="NHWC"))
    misread, restored, _ = pictures(view)
    assert np.array_equal(misread, photo[0, ..., ::-1])
    assert np.array_equal(restored, photo[0])


def test_a_colour_that_was_left_out_is_dark_and_the_others_still_show():
    photo = np.random.default_rng(0).integers(0, 256, (1, 20, 30, 3), dtype=np.uint8)
    view = diagnosis_view(diagnose_layout(photo[..., :2], photo, axes="NHWC"))
    assert np.array_equal(pictures(view)[1], photo[0] * [1, 1, 0])
    assert "blue missing" in text(view)


def test_each_tied_explanation_can_be_chosen():
    found = diagnose_layout(tl.NC4HW4.pack(VALUES[:1]), VALUES[:1])
    view = diagnosis_view(found)
    view.controls["match"].value = 1
    assert "Restored, from C4NHW4" in text(view)
    assert "since 1.2.2" in text(view)


def test_a_near_miss_opens_at_the_wrong_value():
    dump = VALUES.copy()
    dump[1, 3, 2, 4] += 5
    view = diagnosis_view(diagnose_layout(tl.NHWC.pack(dump), VALUES))
    assert (view.controls["batch"].value, view.controls["channel"].value) == (1, 3)
    difference = pictures(view)[-1].sum(axis=2)
    assert np.argwhere(difference != difference[0, 0]).tolist() == [[2, 4]]
    assert "Restored" not in text(view)


def test_a_wrong_score_stands_out_from_the_larger_noise_of_its_box():
    boxes = np.float32([[[100.5, 120.5, 300.5, 340.5, 0.9], [50.5, 60.5, 200.5, 220.5, 0.7]]])
    dump = (boxes + np.float32([0.6, -0.5, 0.3, -0.7, 0])) * [1, 1, 1, 1, 0.5]
    brightness = pictures(diagnosis_view(diagnose_layout(dump, boxes)))[-1].sum(axis=2)
    assert brightness[:, 4].min() > 2 * brightness[:, :4].max()


@pytest.mark.parametrize(
    ("dump", "words", "count"),
    [
        (PHOTO.view(np.int8), "read as int8", 3),
        (np.rot90(PHOTO), "turned by 90°", 3),
        (PHOTO.clip(40, 200), "clipped", 4),
        (PHOTO[3:19, 5:25], "cropped to 16×20", 4),
        (np.pad(PHOTO, [(4, 5), (3, 6), (0, 0)], constant_values=114), "letterboxed", 3),
    ],
)
def test_every_kind_of_verdict_has_its_pictures(dump, words, count):
    view = diagnosis_view(diagnose_layout(dump.ravel(), PHOTO, axes="HWC"))
    assert len(pictures(view)) == count
    assert words in text(view)


def test_a_fault_in_small_values_has_a_picture_of_where_it_lies():
    head = np.random.default_rng(0).random((1, 40, 7)) * [640, 640, 640, 640, 1, 1, 1]
    *_, change = pictures(diagnosis_view(diagnose_layout(head * [1, 1, 1, 1, 2, 2, 2], head)))
    is_like_the_boxes = (change == change[0, 0]).all(axis=(0, 2))
    assert is_like_the_boxes.tolist() == [True] * 4 + [False] * 3


def test_nothing_is_restored_when_nothing_fits():
    view = diagnosis_view(diagnose_layout(np.full(9, np.nan), VALUES))
    assert len(pictures(view)) == 2
    assert "Nothing fits" in text(view)


def test_the_missing_part_of_a_cut_dump_is_marked():
    view = diagnosis_view(diagnose_layout(tl.NHWC.pack(VALUES)[:105], VALUES))
    _, part, reference = pictures(view)
    assert np.array_equal(part[:3], reference[:3])
    assert len(np.unique(part[3:].reshape(-1, 3), axis=0)) == 1
    assert "missing" in text(view)


@pytest.mark.parametrize(
    "shape", [(), (7,), (1, 1000), (3, 50, 4), (1, 8, 1, 1), (2, 2, 3, 900, 2)]
)
def test_any_shape_has_a_picture(shape):
    values = np.random.default_rng(0).random(shape)
    _, restored, reference = pictures(diagnosis_view(diagnose_layout(values.T, values)))
    assert np.array_equal(restored, reference)
    assert max(reference.shape) <= 400


def test_the_layers_open_at_the_culprit_and_a_click_shows_another(tmp_path):
    proto = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        net (float[2, 5, 6, 7] x) => (float[2, 210] y) {
            a = Abs(x)  b = Neg(a)  y = Flatten(b) }""")
    unrelated = np.random.default_rng(1).standard_normal(VALUES.shape, np.float32)
    dumps = {"a": tl.NC4HW4.pack(abs(VALUES)), "b": 1 - abs(VALUES), "y": unrelated}
    for name, values in dumps.items():
        np.save(tmp_path / name, values)
    view = show(diagnose_layers(tmp_path, load_model(proto), inputs={"x": VALUES}))
    assert "b: The dump is NCHW, offset by 1." in text(view)
    bars = [view.scene.find(Box, link=link)[0] for link in "012"]
    assert [bar.hatched for bar in bars] == [False, True, True]
    assert bars[0].height < bars[1].height / 5
    assert {"SQNR", "cosine", "1.00000"} <= set(view.scene.texts())
    view.pick("2")
    assert len(pictures(view)) == 2
    view.pick("0")
    assert "a: The dump is NC4HW4." in text(view)
    assert view.controls["channel"].max == 4


def test_right_integers_lie_on_the_dashed_line_and_a_lost_one_does_not():
    scores = np.float32([1.3, -2.6, 3.1, 2.2, -0.4, 0.7, -1.5, -3.3, 3.9, 0.2])
    dump = np.int8(np.rint(25 * scores * (np.arange(10) != 3)) - 10)
    scene = show(diagnose_layout(dump, scores)).scene
    (line,) = scene.find(Line, dashed=True)
    x, y = np.transpose([(dot.x, dot.y) for dot in scene.find(Box, width=5, height=5)]) + 2.5
    gaps = np.abs(y - np.interp(x, *np.transpose(line.points)))
    assert [np.sum(gaps < 2), np.sum(gaps > 20)] == [9, 1]


def test_values_that_were_only_moved_get_no_plot():
    shifted = diagnose_layout(np.roll(VALUES, 16), VALUES)
    assert "in its buffer" in shifted.verdict
    assert "against the reference's" not in text(show(shifted))
    assert "against the reference's" in text(show(diagnose_layout(np.exp(VALUES), VALUES)))
