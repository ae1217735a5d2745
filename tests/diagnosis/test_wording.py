"""What a verdict says, and leaves unsaid, to someone who ports a model."""

import numpy as np
import pytest
from faults import photo
from PIL import Image, ImageFilter

import tensorlab as tl

PHOTO = np.uint8(photo(64, 48))
PLANES = np.float32(PHOTO.transpose(2, 0, 1)[None] / 255)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def half_colours(order):
    y, *chroma = Image.fromarray(PHOTO).convert("YCbCr").split()
    chroma = [each.resize((24, 32), 0).resize((48, 64), 0) for each in chroma]
    return np.asarray(Image.merge("YCbCr", (y, *chroma[::order])).convert("RGB"))


KEYS, MAPS = normal(1, 8, 12, 64), normal(1, 24, 10, 10)
WOVEN = np.r_[np.arange(32).reshape(2, 16).T.ravel(), 32:64]
FLATTENED = MAPS.transpose(0, 2, 3, 1), MAPS.reshape(1, -1)
FAULTS = {
    "wrapping around (halves swapped)": (np.roll(KEYS, 32, 3), KEYS),
    "in W index 0 to 31, pairs are interleaved against": (KEYS[..., WOVEN], KEYS),
    "or a channel shuffle": (MAPS.reshape(2, 12, 100).swapaxes(0, 1), MAPS),
    "(as between channels first and channels last).": FLATTENED,
    "channels last), an extra ReLU": (FLATTENED[0].clip(0), FLATTENED[1]),
    "channels last), clipped": (FLATTENED[0].clip(max=0.5), FLATTENED[1]),
    "(as in NC4HW4)": (tl.NC4HW4.pack(MAPS), FLATTENED[1]),
    "is NHWC, resized by another rule": (
        photo(48, 48, 0)[..., [1] * 3],
        photo(48, 48)[..., [1] * 3],
    ),
    "turned by 90° and mirrored": (np.rot90(PHOTO)[:, ::-1], PHOTO),
    "by an overflow of 8 bits": (PHOTO.view("int8").transpose(2, 0, 1) / 255, PLANES),
    "or filtered (as by a blur": (Image.fromarray(PHOTO).filter(ImageFilter.SMOOTH), PHOTO),
    "anticlockwise, with its colours at half the resolution": (np.rot90(half_colours(1)), PHOTO),
    "BGR, with its colours at half the resolution": (half_colours(1)[..., ::-1], PHOTO),
    "4:2:0), the chroma planes U and V swapped": (half_colours(-1)[:, ::-1], PHOTO),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_told_in_familiar_words(words):
    dump, reference = FAULTS[words]
    found = tl.diagnose_layout(np.ravel(dump), reference)
    assert words in found.verdict
    assert not found.ok


def test_an_all_clear_says_what_it_lets_pass():
    assert "it is transposed" in tl.diagnose_layout(PLANES.mT.ravel(), PLANES).verdict
    biased = tl.diagnose_layout(1000 * MAPS + normal(24, 1, 1), 1000 * MAPS)
    assert biased.ok
    assert biased.verdict.endswith("by channel. That is too slight to count as a fault.")


@pytest.mark.parametrize("shape", [(64,), (1, 64), (3, 64)])
def test_a_vector_in_its_own_order_is_not_told_as_a_tie(shape):
    found = tl.diagnose_layout(normal(*shape), normal(*shape))
    assert len(found.matches) > 1
    assert "tie" not in str(found).lower()


def test_the_rounding_of_float32_is_no_fault_in_what_hardly_varies():
    level = 5 + MAPS / 10_000
    assert tl.diagnose_layout(np.nextafter(level, np.float32(9)), level).ok


def test_an_image_files_own_bytes_agree_with_it(tmp_path):
    Image.fromarray(PHOTO).save(file := tmp_path / "photo.png")
    assert tl.diagnose_layout(PHOTO, file).ok
    for other in np.float32(PHOTO), PHOTO // 2, PHOTO[..., ::-1]:
        assert not tl.diagnose_layout(other, file).ok


def test_a_flat_picture_is_found_among_its_alpha():
    picture = np.uint8(photo(48, 50).clip(max=200) * 1.275)
    assert tl.diagnose_layout(np.insert(picture, 3, 255, 2).ravel(), picture.ravel()).ok


def test_the_zeros_of_a_relu_are_no_lost_field_of_a_record():
    logits = normal(1, 300)
    logits[:, 9::30] = -np.abs(logits[:, 9::30])
    assert "of every" not in tl.diagnose_layout(logits.clip(0), logits).verdict


def test_a_few_noisy_values_get_their_error_and_opposed_logits_no_scales():
    found = tl.diagnose_layout(normal(5) * (1 + normal(5, seed=1) / 20), normal(5))
    assert "As it stands, its error is" in str(found)
    logits = (2 + normal(1, 160, 1) / 4) * [1, -1]
    assert not tl.diagnose_layout(logits * (1 + normal(1, 160, 1, seed=1) / 20), logits).matches
