"""What holds for all views: they can be read at any width, and saved as they stand."""

import io
import itertools
import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

import tensorlab as tl
from tensorlab.course import mobilenet_v2
from tensorlab.views.scenes.scene import MARGIN, Box, Label

VIEWS = runpy.run_path(Path(__file__).with_name("every_view.py"))["VIEWS"]
NEEDS_CONTROLS = re.compile(r"\b(click|press|drag|zoom in|try write)\b", re.IGNORECASE)


@pytest.fixture(scope="module", params=VIEWS)
def view(request):
    return VIEWS[request.param]()


def words_of(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


@pytest.mark.parametrize("width", [340, 500, 700, 900])
def test_no_text_is_small_or_off_the_page_or_on_top_of_another(view, width):
    view.resize(width)
    assert view.error == ""
    assert view.scene.size[0] < width + 1
    spans = []
    for label in view.scene.find(Label, angle=0):
        for number, line in enumerate(label.lines):
            length = label.font.width(line.strip())
            left = label.x - length * {"start": 0, "middle": 0.5, "end": 1}[label.anchor]
            assert -MARGIN <= left <= left + length <= width - MARGIN, line
            spans += [(left, left + length, label.y + number * label.font.line_height, line)]
    for one, other in itertools.combinations([span for span in spans if span[3]], 2):
        shared = min(one[1], other[1]) - max(one[0], other[0])
        assert shared < 2 or abs(one[2] - other[2]) >= 9.5, (one, other)
    assert min(mark.font.size for mark in view.scene.find(Label) + view.scene.find(Box)) >= 11


def test_a_saved_file_has_every_setting_and_asks_for_no_click(view, tmp_path):
    view.save(tmp_path / "view.svg")
    words = words_of(tmp_path / "view.svg")
    for control in view.controls.values():
        assert control.kind == "button" or control.hidden or f"{control.label}: {control}" in words
    assert not NEEDS_CONTROLS.search(
        " ".join([words, view.scene.caption, *view.scene.tips.values()])
    )


def test_a_file_shows_the_view_as_it_stands(tmp_path):
    view = tl.show(mobilenet_v2(size=32))
    view.controls["float16"].value = True
    view.controls["input image"].value = "1,3,64,64"
    view.controls["input image"].value = "1x5"
    for name in ("view.svg", "view.HTML", "view.png"):
        view.save(tmp_path / name)
    for text in words_of(tmp_path / "view.svg"), (tmp_path / "view.HTML").read_text("utf-8"):
        for words in ("take 384 KiB", "float16: on", "size of image: 1×3×64×64", "Cannot read"):
            assert words in text
    assert "float16: on" in [text.get_text() for text in view.figure().axes[0].texts]
    assert Image.open(tmp_path / "view.png").width == 1350


@pytest.mark.filterwarnings("ignore:Glyph .* missing from font")
def test_any_name_stays_text_in_a_file(tmp_path):
    name = "</script><!--\x00\x1b\ud800\uffff&"
    view = tl.show(tl.plan_memory([tl.Lifetime(name, 0, 1, 8)]))
    for suffix in ("svg", "html", "png"):
        view.save(tmp_path / f"view.{suffix}")
    assert "</script><!--␀␛��&" in words_of(tmp_path / "view.svg")
    page = (tmp_path / "view.html").read_text("utf-8")
    assert (page.count("</script>"), page.count("<!--")) == (1, 0)
    file = io.BytesIO()
    view.figure().savefig(file, format="svg")
    assert ElementTree.fromstring(file.getvalue()).tag.endswith("svg")


def test_tabs_save_the_open_one_and_a_bad_path_is_refused(tmp_path):
    tabs = tl.show(tl.Tensor([1.0], device="cpu"))
    tabs.selected_index = 1
    tabs.save(tmp_path / "view.svg")
    assert "two copies" in words_of(tmp_path / "view.svg")
    with pytest.raises(ValueError, match=r"\.html, \.svg, \.png"):
        tabs.save(tmp_path / "view.pdf")
    with pytest.raises(FileNotFoundError, match="make its folder"):
        tabs.save(tmp_path / "absent" / "view.svg")
    assert [path.name for path in tmp_path.iterdir()] == ["view.svg"]
