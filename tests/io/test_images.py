import numpy as np
import pytest
from PIL import Image

import tensorlab as tl
from tensorlab.io import images
from tensorlab.io.images import from_image, to_image

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 5, 3), dtype=np.uint8)
PHOTO = Image.fromarray(PIXELS)


@pytest.fixture
def reopened(tmp_path):
    """The values that `from_image` gives for a picture that has been through a file."""

    def reopen(image, name="a.png", *, channels=None, **saving):
        image.save(tmp_path / name, **saving)
        return from_image(tmp_path / name, channels=channels).numpy()[0]

    return reopen


def pixel(mode, colour, **options):
    return from_image(Image.new(mode, (1, 1), colour), **options).numpy().ravel().tolist()


def test_the_default_is_float32_nhwc_with_the_top_row_first(device):
    tensor = from_image(PHOTO, device=device, name="photo")
    assert (tensor.shape.axes, tensor.layout, tensor.name) == ("NHWC", tl.NHWC, "photo")
    assert tensor.device is device
    assert np.array_equal(tensor.numpy(), (PIXELS[None] / 255).astype(np.float32))
    assert np.array_equal(from_image(PHOTO, flip=True).numpy(), tensor.numpy()[:, ::-1])


def test_barracudas_worked_example():
    colour, options = (51, 102, 230), {"scale": 2, "bias": -1}
    assert pixel("RGB", colour, **options) == pytest.approx([-0.6, -0.2, 0.8], abs=0.004)
    assert pixel("RGB", colour, channels=1, grey="mean", **options) == pytest.approx([0], abs=0.002)
    assert pixel("RGB", colour, channels=1, grey="first") == pytest.approx([0.2])


def test_luma_is_pillows_grey():
    grey = from_image(PHOTO, channels=1).numpy()[0, ..., 0]
    np.testing.assert_allclose(grey * 255, np.asarray(PHOTO.convert("L")), atol=0.51)


def test_one_to_four_channels():
    assert pixel("RGB", (255, 51, 0), channels=2) == pytest.approx([1, 0.2])
    assert pixel("RGB", (255, 51, 0), channels=4) == pytest.approx([1, 0.2, 0, 1])
    assert pixel("L", 51, channels=3) == pytest.approx([0.2] * 3)
    assert pixel("L", 51, channels=4) == pytest.approx([0.2, 0.2, 0.2, 1])


def test_scale_and_bias_for_each_channel_leave_alpha_alone():
    found = pixel("RGBA", (255, 255, 255, 51), scale=[1, 2, 3], bias=[0, 10, 20])
    assert found == pytest.approx([1, 12, 23, 0.2])


def test_without_its_alpha_a_picture_lies_over_a_background():
    colour = (255, 0, 0, 51)
    assert pixel("RGBA", colour, channels=3) == pytest.approx([1, 0.8, 0.8])
    assert pixel("RGBA", colour, channels=3, background=0) == pytest.approx([0.2, 0, 0])
    assert pixel("RGBA", colour, channels=3, background=None) == [1, 0, 0]


def test_a_batch_stacks_on_either_axis(tmp_path):
    PHOTO.save(tmp_path / "a.png")
    both = [str(tmp_path / "a.png"), Image.fromarray(~PIXELS)]
    options = {"scale": 255, "dtype": "uint8"}
    assert np.array_equal(from_image(both, **options).numpy(), [PIXELS, ~PIXELS])
    stacked = from_image(both, stack="C", layout="NC4HW4", **options)
    assert np.array_equal(stacked.numpy()[0], np.dstack([PIXELS, ~PIXELS]))
    assert stacked.layout == tl.NC4HW4


def test_a_palette_gives_colours_and_not_indices(reopened):
    image = Image.frombytes("P", (2, 1), bytes([1, 0]))
    image.putpalette([255, 0, 0, 0, 0, 255])
    assert reopened(image).tolist() == [[[0, 0, 1], [1, 0, 0]]]
    assert reopened(image, "a.gif", transparency=0)[..., 3].tolist() == [[1, 0]]


def test_greyscale_and_its_alpha(reopened):
    assert reopened(Image.new("L", (1, 1), 51)).ravel() == pytest.approx([0.2])
    assert reopened(Image.new("1", (1, 1), 1)).ravel() == pytest.approx([1])
    assert reopened(Image.new("LA", (1, 1), (51, 102))).ravel() == pytest.approx([0.2] * 3 + [0.4])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bits_are_kept_and_not_clipped(reopened, name):
    levels = np.array([[0, 1, 300, 65535]], np.uint16)
    found = reopened(Image.fromarray(levels), name, channels=3)
    np.testing.assert_allclose(found, np.dstack([levels / 65535] * 3), rtol=1e-6)


def test_a_transparent_level_in_sixteen_bits(reopened):
    found = reopened(Image.fromarray(np.array([[300, 65535]], np.uint16)), transparency=300)
    assert found[..., 3].tolist() == [[0, 1]]


@pytest.mark.parametrize("saving", [{}, {"icc_profile": b"damaged"}])
def test_cmyk_is_colour_and_its_black_is_not_alpha(reopened, saving):
    cyan = reopened(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "a.jpg", **saving)
    assert cyan[0, 0] == pytest.approx([0, 1, 1], abs=0.01)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation_is_applied(reopened, name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    found = reopened(PHOTO, name, exif=exif)
    np.testing.assert_allclose(found, np.rot90(PIXELS, turns) / 255, rtol=1e-6)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW", "NC4HW4"])
def test_back_to_the_same_image_from_any_device_and_layout(device, layout):
    tensor = from_image([PHOTO.rotate(180), PHOTO], scale=2, bias=-1, layout=layout, device=device)
    assert np.array_equal(to_image(tensor, batch=1, scale=0.5, bias=0.5), PIXELS)
    assert np.array_equal(to_image(tl.Tensor(PIXELS, axes="HWC"), flip=True), PIXELS[::-1])


@pytest.mark.parametrize(
    ("first_channel", "rgba"),
    [(0, (10, 20, 30, 40)), (2, (30, 40, 50, 255)), (3, (40, 50, 0, 255)), (4, (50, 50, 50, 255))],
)
def test_the_channels_that_remain_decide_the_colours(first_channel, rgba):
    tensor = tl.Tensor(np.arange(10, 60, 10).reshape(1, 5, 1, 1) / 255)
    assert to_image(tensor, first_channel=first_channel).convert("RGBA").getpixel((0, 0)) == rgba


def test_values_out_of_range_are_clipped_and_not_wrapped():
    tensor = tl.Tensor([[-0.1, 1.1, np.nan, np.inf]], axes="HW")
    assert np.asarray(to_image(tensor)).tolist() == [[0, 255, 0, 255]]


def test_too_many_pixels_are_refused_from_the_header(tmp_path, monkeypatch):
    (tmp_path / "big.pgm").write_bytes(b"P5 9000 9000 255 ")
    (tmp_path / "vast.pgm").write_bytes(b"P5 90000 90000 255 ")
    for name in "big.pgm", "vast.pgm":
        with pytest.raises(tl.TensorLabError, match="limit"):
            from_image(tmp_path / name)
    monkeypatch.setattr(images, "MAX_PIXELS", 40)
    with pytest.raises(ValueError, match="limit"):
        from_image([PHOTO] * 3)


def test_files_that_are_not_whole_images(tmp_path):
    PHOTO.resize((64, 64)).save(tmp_path / "a.png")
    for content in b"", b"<html>", (tmp_path / "a.png").read_bytes()[:200]:
        (tmp_path / "b.png").write_bytes(content)
        with pytest.raises(tl.TensorLabError, match="as an image"):
            from_image(tmp_path / "b.png")
    with pytest.raises(FileNotFoundError):
        from_image(tmp_path / "absent.png")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: from_image([]), "empty"),
        (lambda: from_image(PIXELS), "Pillow image"),
        (lambda: from_image([PHOTO, PHOTO.resize((2, 2))]), "number 2 is"),
        (lambda: from_image([PHOTO, PHOTO.convert("L")]), "give channels="),
        (lambda: from_image(PHOTO, channels=5), "channels"),
        (lambda: from_image(PHOTO, grey="green"), "luma"),
        (lambda: from_image(PHOTO, scale=[1, 2]), "one for each of 3"),
        (lambda: from_image(PHOTO, dtype="uint8"), "scale=255"),
        (lambda: to_image(PIXELS), "Wrap an array"),
        (lambda: to_image(from_image(PHOTO), batch=1), "batch=1"),
        (lambda: to_image(from_image(PHOTO), first_channel=3), "first_channel=3"),
        (lambda: to_image(tl.Tensor(["a"])), "no pixels"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(tl.TensorLabError, match=message):
        call()
