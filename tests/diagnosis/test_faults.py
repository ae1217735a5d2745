"""Each kind of fault, made with plain NumPy and Pillow, and random compositions of them."""

import collections
import gzip
import io
import json
import pickle
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from faults import judge, make_case, make_head, photo, sigmoid, softmax
from PIL import Image

import tensorlab as tl
from tensorlab.diagnosis.reference import thinned

PHOTO = photo(53, 45).astype(np.uint8)
WIDE = photo(224, 224)
OPAQUE = np.full(PHOTO.shape[:2], 255, np.uint8)
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def diagnose(dump, reference):
    axes = "HWC" if reference.shape[-1] == 3 else None
    return tl.diagnose_layout(dump.ravel(), reference, axes=axes)


def letterboxed(picture, side):
    margin = side - picture.shape[1]
    return np.pad(picture, [(0, 0), (margin // 2, -(-margin // 2)), (0, 0)], constant_values=114)


def enlarged(places):
    """And then bent, which hides the small picture that it was made from."""
    weights = np.array([np.interp(places, range(12), row) for row in np.eye(12)])
    return sigmoid(np.einsum("hwc,hy,wx->yxc", photo(12, 12), weights, weights) / 20 - 5)


X = 3 * normal(2, 12, 6, 7)
KEYS, GATES = normal(2, 10, 64), normal(3, 128)
CRD = X.reshape(2, 3, 2, 2, 6, 7).transpose(0, 1, 4, 2, 5, 3).reshape(2, 3, 12, 14)
DCR = X.reshape(2, 2, 2, 3, 6, 7).transpose(0, 3, 4, 1, 5, 2).reshape(2, 3, 12, 14)
RAMP = np.arange(360, dtype=np.float32).reshape(1, 3, 10, 12)
BGRA = np.dstack([PHOTO[..., ::-1], OPAQUE]).reshape(53, -1)
PROBABILITIES = softmax(3 * normal(1, 1000))
SCORES = 2 * normal(8, 1000)
HEAD = np.abs(normal(1, 200, 20)) * np.where(np.arange(20) < 4, 150, 0.2)
BOXES = np.random.default_rng(0).random((1, 200, 5)) * [416, 416, 416, 416, 1]
YOLO = np.random.default_rng(0).random((1, 300, 85)) * np.where(np.arange(85) < 4, 640, 1)
NEAREST = photo(53, 45, Image.Resampling.NEAREST)
YUV = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])
NV21 = PHOTO @ (np.linalg.inv(YUV) @ YUV[[0, 2, 1]]).T
SMALL = np.uint8(PHOTO[:48:4, :44:4])
BILINEAR = np.dstack(
    [Image.fromarray(np.float32(c)).resize((22, 24), 2) for c in SMALL.transpose(2, 0, 1)]
)

# What the verdict must say: the dump, the reference, and how close the fix must come.
IDS = np.random.default_rng(0).integers(0, 50257, (1, 128))
PLANES = WIDE.transpose(2, 0, 1)[None]
FOUND = np.pad(BOXES[:, :5], [(0, 0), (0, 95), (0, 0)])  # five detections, and room for more
CLASSES = np.dstack([BOXES, np.arange(200)[None] % 80])
POWERS = np.exp(normal(1, 20, 50) - np.arange(20)[:, None])
SKEWED = np.exp(3 * normal(1, 256))
SPARSE = np.maximum(normal(1, 16, 400) - 1.5, 0)
MASSIVE = normal(1, 16, 768)
MASSIVE[0, 0, [138, 447]] = 2900, -800
SURE = softmax(normal(2, 1000) + 14 * (np.arange(1000) == 5))
MEL = normal(1, 80, 300)
UNIT = SCORES[:1] / np.linalg.norm(SCORES[0])
FEW = CLASSES[:, :3] + normal(1, 3, 6) * [0.3, 0.3, 0.3, 0.3, 0.001, 0]
MENDABLE = {
    "quantised to steps of 0.1": (np.round(X * 10) / 10, X, 0.051),
    "offset by 80,": (np.int32(np.rint(BOXES[..., :4]) + 80), BOXES[..., :4], 0.6),
    "scaled by 0.859": (np.uint8(np.rint(PHOTO * (219 / 255) + 16)), np.float32(PHOTO), 0.7),
    "HWC, scaled by -255, offset by 255": (255 - PHOTO, PHOTO / 255, 1e-6),
    "offset by -0.5": (SKEWED - 0.5, SKEWED, 1e-3),
    "it is (16, 400), transposed to (400, 16)": (
        SPARSE.transpose(0, 2, 1),
        SPARSE.reshape(1, -1),
        0,
    ),
    "W split into 12 × 64": (MASSIVE.reshape(1, 16, 12, 64).swapaxes(1, 2), MASSIVE, 0),
    "offset by 1": (IDS + 1, IDS, 0),
    "an extra exp": (POWERS, np.log(POWERS), 1e-5),
    "it was NCHW already, and was taken for NHWC": (
        PLANES.reshape(224, 224, 3).transpose(2, 0, 1),
        PLANES,
        0,
    ),
    "it was HWC already, and was taken for CHW": (
        PHOTO.reshape(3, 53, 45).transpose(1, 2, 0),
        PHOTO,
        0,
    ),
    "H1 W1 H0 W0, as by a pixel shuffle (depth to space, or back).": (
        PLANES.reshape(3, 112, 2, 112, 2).transpose(0, 2, 4, 1, 3),
        PLANES,
        0,
    ),
    "bfloat16 read as float16": (X.astype("bfloat16").view("float16"), X, 0.04),
    "float16 read as float32": (X.astype("float16").ravel().view("float32"), X, 0.01),
    "float8_e4m3fn read as uint8": (X.astype(ml_dtypes.float8_e4m3fn).view("uint8"), X, 0.6),
    "uint8 read as int8": (PHOTO.view("int8"), PHOTO, 0),
    "int64 read as int32": (np.int64(RAMP).view("int32"), np.int64(RAMP), 0),
    "NHWC, float64 in the other byte order": (
        X.transpose(0, 2, 3, 1).astype(">f8").view("f8"),
        X,
        0,
    ),
    "turned by 90° anticlockwise": (np.rot90((PHOTO / 255 - MEAN) / DEVIATION), PHOTO, 1e-3),
    "turned by 90° clockwise": (np.rot90(RAMP, -1, (2, 3)), RAMP, 0),
    "turned by 180°": (PHOTO[::-1, ::-1], PHOTO, 0),
    "NC4HW4, mirrored": (tl.NC4HW4.pack(X[:, :6, :, ::-1].clip(0)), X[:, :6].clip(0), 0),
    "channels in reverse order": (tl.NC4HW4.pack(X[:, 8::-1]), X[:, :9], 0),
    "pitch of 192, RGB swapped": (np.pad(BGRA, [(0, 0), (0, 12)]), PHOTO, 0),
    "channels in the order [1, 2, 0]": (PHOTO[..., [1, 2, 0]], PHOTO, 0),
    "4 blocks of C in the order [0, 2, 3, 1]": (GATES.reshape(3, 4, 32)[:, [0, 2, 3, 1]], GATES, 0),
    "shifted along C by -1, wrapping": (
        np.roll(normal(1, 97, 5), -1, 1),
        normal(1, 97, 5),
        0,
    ),
    "shifted along C by 1, wrapping": (np.roll(PROBABILITIES, 1), PROBABILITIES, 0),
    "in the order [91 to 127, 24 to 90, 0 to 23]": (GATES[:, np.r_[91:128, 24:91, :24]], GATES, 0),
    "W in the order [1, 0, 3, 2, 4 to 84].": (YOLO[..., np.r_[1, 0, 3, 2, 4:85]], YOLO, 0),
    "W in the order [1, 0, 3, 2, 4, 5, 6].": (YOLO[..., [1, 0, 3, 2, 4, 5, 6]], YOLO[..., :7], 0),
    "W in the order [0, 1, 2, 3, 4, 6, 5].": (YOLO[..., [0, 1, 2, 3, 4, 6, 5]], YOLO[..., :7], 0),
    "W in the order [0 to 3, 5 to 84, 4].": (np.float16(YOLO[..., np.r_[:4, 5:85, 4]]), YOLO, 0.25),
    "NHWC, scaled by (0.229, 0.224, 0.225) by channel": (
        np.float16(PHOTO / 255),
        (PHOTO / 255 - MEAN) / DEVIATION,
        0.002,
    ),
    "8 bits, scaled by (0.01": (((PHOTO + np.uint8(90)) / 255 - MEAN) / DEVIATION, PHOTO, 0.01),
    "scaled by 8 before the softmax along W": (softmax(X / 3), softmax(X / 24), 1e-5),
    "H split into 14 × 16 and W": (WIDE.reshape(14, 16, 14, 16, 3).swapaxes(1, 2), WIDE, 0),
    "is HWC, one plane in place of three.": (PHOTO[..., 0], PHOTO[..., [0, 0, 0]], 0),
    "NHWC, wrapped around every (4.384, 4.482, 4.462) by channel.": (
        (PHOTO.view("int8") / 255 - MEAN) / DEVIATION,
        (PHOTO / 255 - MEAN) / DEVIATION,
        1e-5,
    ),
    "heads": (KEYS.reshape(2, 10, 4, 16).swapaxes(1, 2), KEYS, 0),
    "rotary": (KEYS.reshape(2, 10, 4, 8, 2).swapaxes(3, 4).astype("float16"), KEYS, 0.002),
    "pixel shuffle": (CRD, X, 0),
    "mode DCR, not CRD": (DCR, CRD, 0),
    "mode CRD, not DCR": (CRD, DCR, 0),
    "(12, 42), transposed to (42, 12)": (X[0].transpose(1, 2, 0), X[0].ravel(), 0),
    "shifted by 5 up and 2 right": (np.roll(PHOTO, (-5, 2), (0, 1)), PHOTO, 0),
    "a missing ReLU6": (X, X.clip(0, 6), 0),
    "a missing clip": (X, X.clip(-1, 2), 0),
    "a missing sigmoid": (np.round(X * 10 - 3).astype("int8"), sigmoid(X), 0.02),
    "a missing softmax along W": (X, softmax(X), 1e-6),
    "extra sigmoid, so applied twice": (sigmoid(sigmoid(X)).astype("float16"), sigmoid(X), 0.002),
    "sigmoid in place of softmax along W": (sigmoid(X), softmax(X), 1e-3),
    "sigmoid in place of softmax along C.": (sigmoid(SCORES), softmax(SCORES), 1e-3),
    "tanh in place of sigmoid": (np.tanh(X / 4), sigmoid(X / 4), 1e-5),
    "an extra leaky ReLU of slope 0.3": (np.maximum(X, 0.3 * X), X, 1e-5),
    "a missing leaky ReLU of slope 0.25": (X, np.maximum(X, X / 4), 1e-5),
    "wrapped around": (np.float32(PHOTO.view("int8")), PHOTO, 1e-9),
    "float8_e5m2 read as uint8": (X.astype(ml_dtypes.float8_e5m2).view("uint8"), X, 1.5),
    "NCHW, int64 read as int32": (
        np.int64(X * 999 + 2e4).view("int32"),
        np.int64(X * 999 + 2e4),
        0,
    ),
    "a gamma of 2.2, scaled": (np.rot90((PHOTO / 255) ** 2.2), PHOTO, 0.01),
    "(NV12 against NV21), scaled": ((NV21[:, ::-1] / 255 - MEAN) / DEVIATION, PHOTO, 0.01),
    "applied twice, scaled by 3 to 14 by channel": (
        (sigmoid(sigmoid(X)) + 1) * np.arange(3, 15)[:, None, None],
        sigmoid(X),
        1e-4,
    ),
    "scaled by 0.25, and then an extra sigmoid": (sigmoid(X / 4), X, 1e-3),
    "NWCH, a missing softmax along W": (X.transpose(0, 3, 1, 2), softmax(X), 1e-6),
    "enlarged 2 times as nearest, not as bilinear.": (
        SMALL.repeat(2, 0).repeat(2, 1),
        BILINEAR,
        1e-3,
    ),
    "padded (letterboxed) to 53×60": (letterboxed(PHOTO, 60), PHOTO, 0),
    "from row 10, column 13 (a crop is missing": (PHOTO, PHOTO[10:42, 13:43], 0),
    "bfloat16 in the other byte order": (X.astype("bfloat16").view("u2").byteswap(), X, 0.04),
    "(as by an extra log-softmax along W)": (np.log(softmax(KEYS[:1])), KEYS[:1], 1e-5),
    "(as by a missing log-softmax along C)": (SCORES[:1], np.log(softmax(SCORES[:1])), 1e-5),
    "(as by an extra L2 normalisation along C)": (UNIT, SCORES[:1], 1e-5),
    "(as by a missing L2 normalisation along C)": (np.float16(SCORES[:1]), UNIT, 1e-4),
    "HWC, letterboxed with bars of 0 in place of 114.": (
        np.pad(PHOTO, [(0, 0), (7, 8), (0, 0)]),
        letterboxed(PHOTO, 60),
        0,
    ),
    "BGR, shifted by 7 left, in pixels, letterboxed with bars of 128 in place of 114, scaled": (
        np.pad(PHOTO[..., ::-1], [(0, 0), (0, 15), (0, 0)], constant_values=128) / 255,
        letterboxed(PHOTO, 60),
        1e-3,
    ),
    "bars of (-2.12, -2.04, -1.8) by channel in place of (-0.1657,": (
        np.float16((np.pad(PHOTO, [(0, 0), (7, 8), (0, 0)]) / 255 - MEAN) / DEVIATION),
        (letterboxed(PHOTO, 60) / 255 - MEAN) / DEVIATION,
        0.002,
    ),
    "quantised to steps of 0.5": (np.round(X / 1.5) / 2, X / 3, 0.26),
    "quantised to steps of 1.3": (np.round(X / 1.3) * 1.3, X, 0.66),
}
EIGHTFOLD = enlarged((np.arange(96) + 0.5) / 8 - 0.5)
LOSSY = {
    "all but the largest value wrong": (SURE[:1], SURE[1:]),
    "all but the 2 largest values wrong": (
        MASSIVE.ravel() + np.sin(range(12288)) / 2,
        MASSIVE.ravel(),
    ),
    "wrong by up to 16 (and whole numbers must be exact)": (np.int64(np.float16(IDS)), IDS),
    "1 value in channel 50 wrong by up to 1": (IDS + (np.arange(128) == 50), IDS),
    "up to 4 (and whole": (np.arange(2048).astype("bfloat16").astype("int32"), np.arange(2048)),
    "5 values in W index 4 lost to zero": (np.float16(FOUND * [1, 1, 1, 1, 0]), FOUND),
    "1 value in W index 4 lost to zero": (FOUND[:, :1] * [1, 1, 1, 1, 0], FOUND[:, :1]),
    "2 values in W index 5 wrong by up to 1": (CLASSES + (CLASSES == 60), CLASSES),
    "1 value in W index 4 lost to zero (which": (np.round(BOXES[:, :1] / 2.5) * 2.5, BOXES[:, :1]),
    "3 values in W index 4 wrong": (FEW * [1, 1, 1, 1, 0.5, 1], CLASSES[:, :3]),
    "3 values in W index 5 wrong by up to 1": (FEW + np.eye(6)[5], CLASSES[:, :3]),
    "channel 5 wrong by up to 3 (and whole": (np.uint16(IDS + 3 * np.eye(128)[5]), np.uint16(IDS)),
    "values wrong by up to 16 (and whole": (np.float16(IDS), np.float32(IDS)),
    "shifted along W by 2, so that": (np.dstack([0 * KEYS, KEYS])[..., 62:126], KEYS),
    "by -160, so that one end is lost, scaled by 3": (
        3 * np.append(SCORES.ravel()[160:], GATES.ravel()[:160]),
        SCORES.ravel(),
    ),
    "shifted along W by 2, W index 298 to 299 lost": (
        np.dstack([0 * MEL, MEL])[..., 298:598].mT,
        MEL,
    ),
    "rows 0 to 397 and columns 0 to 400": (photo(400, 400, box=(0, 0, 512, 596)), photo(400, 400)),
    "(an enlargement that differs in aligning": (enlarged(np.linspace(0, 11, 96)), EIGHTFOLD),
    "3.5 left, in pixels (as by a resize with other": (enlarged(np.arange(96) / 8), EIGHTFOLD),
    "item 1 lost (a copy of the one before)": (X[[0, 0]], X),
    "channel 1 to 2 lost (a copy": (X[:, [0, 0, 0, *range(3, 12)]], X),
    "an extra ReLU,": (X.clip(0), X),
    "detail below -4.2": (np.round(X * 30).clip(-128, 127).astype("int8"), X),
    "overflow of 8 bits": (np.round(X * 30).astype(int).astype("int8"), X),
    "is HWC, one plane in place of three, turned grey": (WIDE @ YUV[0], WIDE),
    "channel 2 lost (a copy of channel 0)": (PHOTO[..., [0, 1, 0]], PHOTO),
    "so that channel 2 is lost": (PHOTO @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 0]], PHOTO),
    "channel 10 to 11 lost (all 0)": (X * (np.arange(12) < 10)[:, None, None], X),
    "most detail is lost": (np.trunc(X / 4) * 4, X),
    "W index 4 to 19 lost": (np.round(HEAD / 2.5).astype("uint8"), HEAD),
    "channel 5 lost (all nan)": (np.where(np.arange(12)[:, None, None] == 5, np.nan, X), X),
    f"to {X[X < 0.05].max():.2g} lost (1.3% of all became 0)": (
        np.where(np.abs(X) < 0.05, 0, X),
        X,
    ),
    "of all became 0": (np.round(PROBABILITIES * 256) / 256, PROBABILITIES),
    "softmax along W in place of sigmoid": (softmax(X / 2), sigmoid(X / 2)),
    "wrong axis, H in place of W": (softmax(X.swapaxes(2, 3)).swapaxes(2, 3), softmax(X)),
    "turned grey, so that": (np.repeat(PHOTO @ [0.299, 0.587, 0.114], 3), PHOTO),
    "cropped to 32×30 from row 10, column 13": (PHOTO[10:42, 13:43], PHOTO),
    "shifted by 3 right": (np.pad(PHOTO[:, :-3], [(0, 0), (3, 0), (0, 0)]), PHOTO),
    "RGB swapped with BGR, resized by another rule": (np.rot90(NEAREST[..., ::-1]) / 255, PHOTO),
    "float16 read as float32, mirrored left to right, resized to 40×36": (
        np.float16(photo(40, 36)[:, ::-1]).ravel().view("float32"),
        PHOTO,
    ),
    "NHWC, resized by another rule": (photo(96, 96, Image.Resampling.LANCZOS), photo(96, 96, 3)),
    "below the dump's 0 and above the dump's 1": (
        ((PHOTO / 255 - MEAN) / DEVIATION).clip(0, 1),
        PHOTO,
    ),
    "an extra tanh, clipped": (np.tanh(X).clip(-0.5, 0.9), X),
    "NWHC, wrapped around": (np.int32(X * 20).astype("int8").swapaxes(1, 3), np.int32(X * 20)),
    "mirrored left to right, channel 1 lost": (
        X[..., ::-1] * (np.arange(12) != 1)[:, None, None],
        X,
    ),
    "W index 4 lost (next to nothing": (np.round(BOXES / 1.7) * 1.7, BOXES),
    "resized to 40×40": (photo(40, 40), PHOTO),
    "resized by another rule": (photo(96, 96, Image.Resampling.NEAREST), photo(96, 96)),
    "letterboxed": (letterboxed(photo(96, 82), 96), photo(96, 96)),
    "a crop is missing": (photo(96, 96), photo(96, 96, box=(32, 38, 480, 562))),
    "rows 12 to 84 and columns 6 to 90": (photo(96, 96, box=(32, 75, 480, 525)), photo(96, 96)),
}


@pytest.mark.parametrize("words", MENDABLE)
def test_a_fault_is_named_and_its_fix_gives_the_reference(words):
    dump, reference, atol = MENDABLE[words]
    found = diagnose(dump, reference)
    assert words in found.verdict
    assert found.ok == (words == "quantised to steps of 0.1")  # Coarser ones are a fault.
    for mended in eval(found.matches[0].fix, {"np": np, "dump": dump.ravel()}), found.restore():
        np.testing.assert_allclose(np.float64(mended), np.float64(reference), 0, atol, strict=True)
    assert json.loads(json.dumps(found.as_dict()))["matches"][0]["fix"] == found.matches[0].fix
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


@pytest.mark.parametrize("words", LOSSY)
def test_a_fault_that_cannot_be_undone_is_named_and_is_no_match(words):
    dump, reference = LOSSY[words]
    found = diagnose(dump, reference)
    assert words in found.verdict
    assert (found.ok, found.status, found.matches) == (False, "differs", [])
    assert eval(found.closest.fix, {"np": np, "dump": dump.ravel()}).shape == reference.shape
    assert found.closest.restore().dtype == reference.dtype


WHOLE, CUT = photo(96, 90), photo(96, 90, box=(32, 38, 480, 562))
# The dump, the reference, and the share of the reference that the dump shows.
WARPED = {
    "a missing crop": (WHOLE, CUT, 1),
    "a missing crop, turned and scaled": (np.rot90(photo(120, 110)) / 255, CUT, 1),
    "a crop": (CUT, WHOLE, 448 * 524 / (512 * 600)),
    "a crop of whole pixels": (WHOLE[10:70, 13:73, ::-1], WHOLE, 3600 / (96 * 90)),
    "a letterbox": (letterboxed(photo(96, 76), 90), WHOLE, 1),
    "another size, with a gamma": (255 * (photo(130, 70) / 255) ** 2.2, WHOLE, 1),
    "planes of another size": (photo(64, 64).transpose(2, 0, 1), WHOLE, 1),
}


@pytest.mark.parametrize("axes", ["HWC", "NCHW"])
@pytest.mark.parametrize("name", WARPED)
def test_the_fix_lays_a_picture_back_with_nan_for_what_the_dump_does_not_show(name, axes):
    dump, reference, share = WARPED[name]
    reference = reference if axes == "HWC" else reference.transpose(2, 0, 1)[None]
    found = tl.diagnose_layout(dump, reference, axes=axes)
    error = eval(found.closest.fix, {"np": np, "dump": dump.ravel()}) - reference
    assert found.closest.fix in str(found)
    assert np.isfinite(error).mean() == pytest.approx(share, abs=0.02 * (share < 1))
    one_row_off = np.diff(reference, axis=axes.index("H"))
    assert np.nanmean(error**2) ** 0.5 < one_row_off.std() / 2


@pytest.mark.parametrize(
    ("dump", "reference"),
    [
        (np.sort(PHOTO, None), PHOTO),
        (np.sort(X, None), X),
        (np.sort(X, -1), X),
        (np.random.default_rng(1).permutation(X.ravel()), X.ravel()),
        (np.random.default_rng(1).permutation(PHOTO.reshape(-1, 3)), PHOTO),
        (np.sign(np.sin(X)), X),
        (softmax(X[::-1].swapaxes(2, 3) ** 2 % 3).swapaxes(2, 3), softmax(X)),
        (PHOTO + 12 * normal(*PHOTO.shape), PHOTO),
        (X * sigmoid(2.5 * X) + 0.1 * np.sin(X), X),  # close to several activations, and none
    ],
)
def test_sorted_shuffled_noisy_or_strangely_bent_values_get_no_explanation(dump, reference):
    assert diagnose(dump, reference).verdict.startswith("Nothing fits")


@pytest.mark.parametrize(
    ("dump", "reference"),
    [
        (FEW, CLASSES[:, :3]),
        (FEW[:, :1], CLASSES[:, :1]),
        (np.rint(BOXES[..., :4]) + 0.3 * normal(1, 200, 4), np.rint(BOXES[..., :4])),
        (np.float16(np.rint(X * 900)), np.rint(X * 900)),
        (np.int16(X * 900) + np.int16(X > 0), np.int16(X * 900)),  # two engines' 16-bit activations
        (np.uint16(PHOTO) * 256 + (PHOTO > 99), np.uint16(PHOTO) * 256),
    ],
)
def test_noise_in_a_few_boxes_or_in_whole_numbers_that_measure_something_passes(dump, reference):
    assert diagnose(dump, reference).ok


def test_a_plain_scale_of_unit_vectors_is_no_normalisation():
    rows = SCORES / np.linalg.norm(SCORES, axis=1, keepdims=True)
    assert "extra" not in diagnose(UNIT * 1.004, UNIT).verdict
    for dump, reference in (rows * 3, rows), (np.rint(UNIT * 900), UNIT):
        verdict = diagnose(dump, reference).verdict
        assert "scaled by" in verdict
        assert "normalisation" not in verdict


@pytest.mark.parametrize("shift", [-30, -3, 1, 2, 17])
def test_a_roll_loses_nothing_and_a_shift_does(shift):
    rolled = np.roll(KEYS, shift, 2)
    np.testing.assert_array_equal(diagnose(rolled, KEYS).restore(), KEYS)
    rolled[..., slice(shift) if shift > 0 else slice(shift, None)] = 0
    verdict = diagnose(rolled, KEYS).verdict
    assert f"along W by {shift}," in verdict
    assert "lost" in verdict


def test_a_grey_picture_with_alpha_is_no_wider_type():
    found = tl.diagnose_layout(np.dstack([PHOTO[..., 0], OPAQUE]).ravel(), PHOTO[..., :1])
    assert "with 2 channels in place of 1 (alpha" in found.verdict
    np.testing.assert_array_equal(found.restore(), PHOTO[..., :1])


def test_a_shuffle_is_told_from_other_values():
    shuffled = np.random.default_rng(1).permutation(X.ravel())
    assert "just the reference's values" in str(diagnose(shuffled, X))
    assert "just the reference's values" not in str(diagnose(shuffled**3, X))


INNER = np.pad(np.ones((8, 10)), 2) > 0
LARGE = normal(2, 5, 12, 14)
LARGE.flat[:2] = -0.5, 0.5
CONFINED = {
    "in item 1, where the reference's values are lost": np.stack([LARGE[0], -LARGE[0]]),
    "in channel 1 to 2, where": np.concatenate([LARGE[:, :1], -LARGE[:, 3:], LARGE[:, 3:]], 1),
    "in row 3.": np.where(np.arange(12)[:, None] == 3, LARGE + 2 + np.sin(9 * LARGE), LARGE),
    "along the border, 2 deep": (LARGE * INNER) + ~INNER * (LARGE + 0.1 * LARGE[::-1]),
    "is from -0.5 to 0.5, which is lost (all became 0 or 9)": np.where(
        np.abs(LARGE) > 0.5, LARGE, 9 * (LARGE > 0)
    ),
    "in channel 0, where the reference is from 0.5 to": np.minimum(
        LARGE, np.float32([0.499, 9, 9, 9, 9])[:, None, None]
    ),
    "which is lost (all became -inf or inf)": np.where(abs(LARGE) > 2, LARGE * np.inf, LARGE),
    "NaN or infinity stands for 1 lost value.": np.where(LARGE == 0.5, np.nan, LARGE),
    "in a part of 240 values, which is lost (all became 9)": np.where(
        np.outer(np.arange(12) < 4, np.arange(14) < 6), 9, LARGE
    ),
}


@pytest.mark.parametrize("words", CONFINED)
def test_a_near_miss_tells_where_the_wrong_values_are(words):
    found = diagnose(CONFINED[words].transpose(0, 2, 3, 1), LARGE)
    assert found.verdict.startswith("Nothing fits. The order looks like NHWC, but")
    assert words in found.verdict
    assert "channels" not in found.verdict  # as if whole ones were lost too


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo("f").min, -np.inf])
def test_an_attention_mask_hides_nothing(mask):
    def masked(scores, mask=mask):
        return np.where(np.tri(6, 7, dtype=bool), scores, np.float32(mask))

    reference = masked(X)
    found = diagnose(masked(X).transpose(0, 2, 3, 1), reference)
    assert found.ok
    assert "masked in 504 places" in str(found)
    np.testing.assert_array_equal(found.restore(), reference)
    assert diagnose(masked(X, -65504).astype("float16"), reference).ok
    assert "scaled by 8" in diagnose(masked(8 * X), reference).verdict
    for scores in 0 * X, np.sin(99 * X):
        assert diagnose(masked(scores), reference).verdict.startswith("Nothing fits")


def test_rounding_near_one_is_no_loss_and_a_step_between_quantised_ports_is_no_fault():
    sure = softmax(normal(1, 4000, 2) + np.float32([9, 0]))
    assert diagnose(np.float16(sure), sure).ok
    steps = np.round(X * 10)
    assert diagnose((steps + (X > 9) - (abs(X) < 0.01)) / 10, steps / 10).ok


def test_other_faults_are_not_told_as_a_wrap_around_or_as_lost_channels():
    labels = np.int64(PHOTO[None, ..., 1] // 52)
    more = labels.copy()
    more[:, 10:13, 10:13] = 7
    assert "only where the reference is 7, which is lost" in diagnose(labels, more).verdict
    x = 2 * normal(1, 16, 20, 20)
    verdict = diagnose(x * np.clip(x + 3, 0, 6) / 3, x * sigmoid(x)).verdict
    assert f"part is lost: {np.mean(x < -3):.1%} of its values pile up" in verdict  # a range
    with np.errstate(over="ignore"):
        overflowed = np.float16(1e5 * POWERS)
    assert (
        "is lost (all became inf, by an overflow of float16)."
        in diagnose(overflowed, 1e5 * POWERS).verdict
    )


def test_one_banned_token_hides_nothing():
    ours, theirs = np.where(np.arange(1000) == 2, -1e9, normal(2, 1, 1000))
    assert diagnose(ours + 1e-4 * theirs.clip(-9), ours).ok
    assert not diagnose(theirs, ours).ok


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("batch", [1, 4])
def test_a_softmax_in_a_short_float_is_no_fault(dtype, batch):
    for seed, sharpness in enumerate([3, 8] * 6):
        peaked = softmax(
            sharpness * np.random.default_rng(seed).standard_normal((batch, 1000), "f")
        )
        assert diagnose(peaked.astype(dtype), peaked).ok


def test_noise_on_a_few_values_among_zeros_is_no_fault():
    x, noise = normal(2, 2, 3200)
    assert diagnose(np.maximum(x + 1e-5 * noise - 3, 0), np.maximum(x - 3, 0)).ok


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 3), "f"), ((7,), "f"), ((1, 50257), "f"), ((1, 1000), "float16"), ((2, 12, 12), "f")],
)
def test_a_second_softmax_is_told_at_any_size(shape, dtype):
    scores = 2 * normal(*shape) - 1e9 * (len(shape) > 2 and ~np.tri(12, dtype=bool))
    once = softmax(scores)
    twice = softmax(once).astype(dtype)
    for dump in twice, twice.ravel().view("f"):
        verdict = tl.diagnose_layout(dump.ravel(), once).verdict
        assert "an extra softmax" in verdict
        assert "twice" in verdict
        assert "scaled" not in verdict
    assert "softmax" not in tl.diagnose_layout(softmax(np.sqrt(once)), once).verdict
    if len(shape) > 2:
        assert "a missing softmax" in tl.diagnose_layout(scores, once).verdict


@pytest.mark.parametrize(("count", "classes"), [(3, 2), (5, 80), (7, 3), (200, 5)])
@pytest.mark.parametrize("side", [320, 416, 640])
def test_scores_that_one_int8_scale_erases_are_told_as_lost(count, classes, side):
    head = np.random.default_rng(0).random((1, 4 + classes, count), "f")
    head[:, :4] *= side
    head[:, 4:] *= 0.6 if count < 8 else 1
    found = tl.diagnose_layout(np.round(head / side * 255) * side / 255, head)
    assert f"channel 4 to {3 + classes} lost" in found.verdict
    assert not found.ok


@pytest.mark.parametrize("values", [[7], [7, 31, 2], np.arange(4096) % 7 % 2, np.arange(64) % 2])
def test_a_few_different_integers_read_as_floats(values):
    found = tl.diagnose_layout(np.int32(values).view("f"), np.float32(values))
    assert "int32 read as float32" in found.verdict
    np.testing.assert_array_equal(found.restore(), values)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dump", "reference"),
    [
        (np.float32(0.9), np.float32(0.2)),
        (np.zeros(0, "f"), PHOTO),
        (np.zeros(1, "f"), np.float32([0.3])),
        (np.zeros(64, "f"), np.full(64, 0.1, "f")),
        (np.full(X.size, np.nan), X),
        (np.where(np.arange(12)[:, None, None] == 2, 1e6 * X[::-1], X), np.float16(X)),
    ],
)
def test_awkward_dumps_differ_and_warn_of_nothing(dump, reference):
    found = tl.diagnose_layout(dump, reference)
    assert (found.status, found.matches) == ("differs", [])
    assert not found.best or found.best.restore().shape == reference.shape


@pytest.mark.parametrize("scale", [1e160, 1e-300])
def test_values_too_large_or_small_to_square_are_refused(scale):
    with pytest.raises(tl.TensorLabError, match="Scale them"):
        tl.diagnose_layout(*[np.float64(X) * scale] * 2)


def test_a_sheared_picture_is_told_by_its_pitch():
    rows = np.pad(PHOTO.reshape(53, -1), [(0, 0), (0, 9)])
    found = diagnose(rows.ravel()[: PHOTO.size], PHOTO)
    assert "cut short" in found.verdict
    assert "a pitch of 144" in found.verdict
    np.testing.assert_array_equal(found.cut_short.restore()[:49], PHOTO[:49])
    assert not found.ok


def test_more_detections_are_not_padding():
    assert "its shape is (1, 12, 5)" in tl.diagnose_layout(BOXES[:, :12], BOXES[:, :9]).verdict
    assert not tl.diagnose_layout(BOXES[:, :12], BOXES[:, :9]).ok
    assert tl.diagnose_layout(FOUND, BOXES[:, :5]).ok


def test_an_all_clear_tells_of_an_odd_order_and_of_whole_numbers_that_differ():
    assert "it is transposed" in str(diagnose(X.swapaxes(2, 3), X))
    assert "transposed" not in str(diagnose(X.transpose(0, 2, 3, 1), X))
    assert "if they are indices" in diagnose(np.float16(IDS // 2), np.int16(IDS // 2)).verdict


@pytest.mark.parametrize(
    ("dump", "reference"),
    [
        (np.eye(10, dtype="f")[3], np.eye(10, dtype="f")[[7]]),
        (np.eye(10, dtype="f")[2], np.eye(10, dtype="f")[[7]]),
        (np.tri(256, dtype=bool) | (np.arange(256**2) == 25701).reshape(256, -1), np.tri(256) > 0),
        (np.where(YOLO > 1, YOLO, sigmoid(YOLO / 50)), np.where(YOLO > 1, YOLO, YOLO / 50).ravel()),
    ],
)
def test_another_class_a_flipped_bit_or_flat_scores_get_no_false_account(dump, reference):
    verdict = diagnose(dump, reference).verdict
    assert verdict.startswith("Nothing fits")
    assert "offset" not in verdict


def without(values, axis, *channels):
    values = values.copy()
    np.moveaxis(values, axis, 0)[[*channels]] = 0
    return values


def shuffled(values, padding=0):
    return np.random.default_rng(2).permutation(np.pad(values.ravel(), (0, padding)))


@pytest.mark.parametrize(
    ("dump", "reference", "words"),
    [
        (shuffled(without(X, 1, 0)), X, "11 of 12"),
        (shuffled(np.exp(without(X, 1, 3, 4, 9)), 300), X, "9 of 12"),
        (shuffled(without(X.clip(0), 1, 5), 77), X.clip(0), "11 of 12"),
        (
            shuffled(np.round(20 * without(normal(4, 5, 30, 30), 1, 2))),
            normal(4, 5, 30, 30),
            "4 of 5",
        ),
        (shuffled(without(X, 1, 7) + 5 + 1e-3 * X[::-1], 50), X, "11 of 12"),
        (shuffled(without(X, 1, 7)).astype(">f4").view("f4"), X, "11 of 12"),
        (shuffled(without(X, 1, 2, 7)).astype("f8").view("f4"), X, "10 of 12"),
        (np.sin(without(photo(70, 60), 2, 1) / 60), PHOTO, "2 of 3"),
        (np.dstack([without(np.sin(NV21 / 20), 2, 0), OPAQUE]), PHOTO, "2 of 3"),
    ],
)
def test_a_lost_channel_is_told_even_with_no_explanation(dump, reference, words):
    verdict = diagnose(dump, reference).verdict
    assert verdict.startswith("Nothing fits")
    assert verdict.endswith(f"part is lost: what varies in it is enough for only {words} channels.")


@pytest.mark.parametrize(
    ("dump", "reference"),
    [
        (shuffled(X, 84), X),
        (shuffled(X.clip(0), 84), X.clip(0)),
        (shuffled(without(X, 1, 2)), without(X, 1, 2)),
        (shuffled(X)[:-84], X),
        (np.dstack([np.sin(PHOTO / 9), OPAQUE]), PHOTO),
        (np.where(np.arange(12600) == 916, np.nan, np.sin(photo(70, 60) / 60).ravel()), PHOTO),
        (np.float64(np.uint8(99 * np.sin(photo(70, 60) / 60) + 99)).view("float32"), PHOTO),
    ],
)
def test_padding_a_relu_or_a_channel_that_was_always_empty_is_no_loss(dump, reference):
    assert "lost" not in diagnose(dump, reference).verdict


@pytest.mark.parametrize(
    ("dump", "reference", "channel"),
    [
        (np.dstack([without(NV21, 2, 0), OPAQUE]), PHOTO, 0),
        (without(50 * np.cbrt(X) + X**3, 1, 7).transpose(0, 3, 1, 2), X, 7),
    ],
)
def test_a_lost_channel_is_named_beside_a_curve_that_is_not_known(dump, reference, channel):
    verdict = diagnose(dump, reference).verdict
    assert verdict.startswith("Nothing fits")
    assert verdict.endswith(f"channel {channel} lost (all 0), but the values differ.")


LOST = [6345, 802718, 805037, 903394, 1000332, 1003269, 1006571, 1007056, 1203708, 1206277, 1405252]


@pytest.mark.parametrize("seed", LOST)
def test_nor_do_several_faults_at_once_hide_a_lost_channel(seed):
    assert "lost" in judge(make_case(seed))[1].verdict


@pytest.mark.parametrize("lanes", [3, 5, 7, 9])
def test_a_sample_meets_every_lane(lanes):
    lane = thinned(np.arange(lanes * 1000) % lanes, 1000)
    assert np.bincount(lane.astype(int), minlength=lanes).min() > 700 / lanes


@pytest.mark.parametrize(
    ("dump", "reference", "count"),
    [
        (0 * PHOTO - MEAN / DEVIATION, PHOTO, 3),
        (np.uint8(PHOTO / 100) ** 2, PHOTO / 100, 3),
        (np.sign(np.sin(X)), X, 2),
    ],
)
def test_a_dump_of_a_few_values_is_told_as_a_loss(dump, reference, count):
    assert diagnose(dump, reference).verdict.endswith(f"lost: it has only {count} distinct values.")


def test_values_that_a_relu_took_are_told_as_lost_in_any_order():
    dump = shuffled(without(X, 1, 7).clip(0))
    words = f"only {np.count_nonzero(dump):,} of its elements vary, and 1,008 should."
    assert diagnose(dump, X).verdict.endswith(words)


def test_a_picture_that_was_cast_to_integers_unscaled_is_told_as_lost():
    picture = (PHOTO / 240).clip(0, 1)
    verdict, white = diagnose(np.uint8(picture), picture).verdict, np.count_nonzero(picture == 1)
    assert verdict.endswith(f"part is lost: all but {white} of its elements are 0.")


def detections(count, spoil, noise):
    """Four coordinates and three scores in each row: a float16 dump of them, and the reference."""
    random = np.random.default_rng(count)
    reference = random.random((1, count, 7)) * [640, 640, 640, 640, 1, 1, 1]
    dump = reference * (1 + noise * random.standard_normal(reference.shape))
    dump[..., 4:] = spoil(dump[..., 4:])
    dump[0, 1] = reference[0, 1] = -np.inf  # a row that is masked
    return np.float16(dump), reference


@pytest.mark.parametrize(("count", "noise"), [(12, 0), (300, 1e-3), (8400, 1e-3)])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (sigmoid, "W index 4 to 6"),
        (lambda scores: scores / 2, "scaled by 0.5 in W index 4 to 6"),
        (lambda scores: scores ** (1 + scores), "W index 4 to 6 wrong"),
        (lambda scores: scores[..., [0, 2, 2]], "W index 5 lost (a copy of W index 6)"),
        (lambda scores: scores[:, ::-1], "W index 4 to 6 lost or misplaced"),
    ],
)
def test_boxes_do_not_hide_a_fault_in_the_scores_beside_them(spoil, words, count, noise):
    found = diagnose(*detections(count, spoil, noise))
    assert words in found.verdict
    assert not found.ok
    assert diagnose(*detections(count, np.copy, noise)).ok


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("order", "where"), [((0, 1, 2), "W index"), ((0, 2, 1), "channel")])
@pytest.mark.parametrize("fault", ["an extra", "a missing"])
def test_a_sigmoid_on_the_scores_alone_is_named_and_undone(fault, order, where):
    raw = normal(1, 500, 9) * np.where(np.arange(9) < 4, 90, 2).astype("float32")
    reference = np.dstack([raw[..., :4], sigmoid(raw[..., 4:])])
    dump = raw if fault == "a missing" else np.dstack([raw[..., :4], sigmoid(reference[..., 4:])])
    dump, reference = dump.transpose(order).ravel(), reference.transpose(order)
    found = diagnose(dump, reference)
    twice = ", so applied twice" * (fault == "an extra")
    assert found.verdict == f"The dump is NCHW, {fault} sigmoid{twice} in {where} 4 to 8."
    np.testing.assert_allclose(eval(found.best.fix, {"np": np, "dump": dump}), reference, 0, 1e-5)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_wrong_scores_show_against_a_flat_reference_too(noise):
    dump, reference = detections(300, lambda scores: scores[:, ::-1], noise)
    found = diagnose(dump, reference.ravel())
    assert "the values of magnitude up to 1 wrong or lost" in found.verdict
    assert not found.ok
    assert diagnose(detections(300, np.copy, noise)[0], reference.ravel()).ok


def test_a_range_that_was_scrambled_is_told_and_one_under_even_noise_is_not():
    dump, is_small = X.copy(), np.abs(X) < 0.1
    dump[is_small] = X[is_small][::-1]
    found = diagnose(dump, X)
    assert "wrong or lost" in found.verdict
    assert not found.ok
    assert diagnose(X + np.random.default_rng(1).normal(0, 0.04, X.shape), X).ok


@pytest.mark.parametrize(
    ("dump", "reference", "words"),
    [
        (KEYS + GATES[0, :64], KEYS, "offset by -2.325 to 1.96 along W."),
        (X * np.arange(1, 8) + 3, X, "scaled by 1 to 7 along W and offset by 3"),
        (
            tl.NC4HW4.pack(X * np.arange(1, 7)[:, None]),
            X,
            "NC4HW4, scaled by 2 to 6 one by one in row 1 to 5",
        ),
        (X + 2 * (np.arange(6)[:, None] == 3), X, "offset by 2 in row 3"),
        (HEAD * np.where(np.arange(20) < 4, 1, 0.9), HEAD, "scaled by 0.9 in W index 4 to 19"),
        (np.dstack([X[0, ..., :2], np.tanh(X[0, ..., 2:4] / 3), X[0, ..., 4:]]), X[0], "tanh in W"),
        (HEAD, np.dstack([HEAD[..., :4], softmax(HEAD[..., 4:])]), "softmax along W in W index 4"),
    ],
)
def test_a_line_or_a_curve_in_the_slices_of_any_axis_has_a_fix(dump, reference, words):
    found = diagnose(dump, reference)
    assert not found.ok
    assert words in found.verdict
    mended = eval(found.matches[0].fix, {"np": np, "dump": dump.ravel()})
    np.testing.assert_allclose(mended, reference, 0, 1e-3)


def test_a_scale_on_a_faint_channel_is_no_all_clear():
    found = diagnose((BOXES * [1, 1, 1, 1, 0.5]).swapaxes(1, 2), BOXES.swapaxes(1, 2))
    assert "scaled by 0.5 to 1 by channel" in found.verdict
    assert not found.ok


def test_a_faint_channel_is_lost_only_once_noise_has_replaced_it():
    reference = X * np.where(np.arange(12) == 4, 1e-3, 1)[:, None, None]
    noise = 1e-3 * np.random.default_rng(1).standard_normal(X.shape)
    assert diagnose(tl.NC4HW4.pack(reference + noise), reference).ok
    found = diagnose(tl.NC4HW4.pack(without(reference, 1, 4) + noise), reference)
    assert "NC4HW4, channel 4 lost" in found.verdict
    assert not found.ok


def test_a_near_miss_does_not_blame_large_channels_for_their_rounding():
    reference = normal(1, 10, 300) * np.where(np.arange(10) < 4, 200, 0.2)[:, None]
    dump = np.float16(reference)
    dump[:, 5:7] = np.random.default_rng(1).permuted(dump[:, 5:7], axis=2)
    assert "only in channel 5 to 6," in diagnose(dump, reference).verdict


@pytest.mark.parametrize("seed", [200014, 200198])
def test_zeros_that_round_to_small_values_are_no_near_miss(seed):
    assert judge(make_case(seed))[1].closest is None


@pytest.mark.parametrize("seed", [200666, 201273, 204819])
def test_a_lost_channel_is_found_among_the_zeros_of_a_pitch(seed):
    assert judge(make_case(seed))[0] == "explained"


def test_wrong_boxes_do_not_vouch_for_the_scores_beside_them():
    verdict = diagnose(np.random.default_rng(1).permutation(YOLO, 1), YOLO).verdict
    assert verdict.startswith("Nothing fits")
    assert "only" not in verdict


@pytest.mark.parametrize(("dtype", "detail"), [("float16", 1e-3), ("bfloat16", 1e-2)])
def test_rounding_in_a_channel_that_hardly_varies_is_no_fault(dtype, detail):
    reference = normal(1, 8, 30, 40).copy()
    reference[0, 5] = 0.6404585 + detail * (reference[0, 5] + 1.5).clip(None, 0)
    assert diagnose(reference.astype(dtype).astype("float32"), reference).ok


@pytest.mark.parametrize("length", [1, 24])
def test_as_many_blocks_as_the_limit_allows_in_any_order(length):
    reference = normal(1, 64 * length, 6, 10)
    dump = np.random.default_rng(0).permutation(reference.reshape(64, -1))
    assert np.array_equal(diagnose(dump, reference).restore(), reference)


def test_sorted_probabilities_are_no_near_miss():
    assert diagnose(np.sort(PROBABILITIES), PROBABILITIES).closest is None


def test_wrong_values_all_over_are_confined_to_nothing():
    dump = LARGE.ravel() + (np.random.default_rng(1).random(LARGE.size) < 0.05)
    assert diagnose(dump, LARGE).verdict.endswith("but the values differ.")


def test_with_no_explanation_the_dump_is_counted_as_it_came():
    found = diagnose(np.float32(np.random.default_rng(1).random(PHOTO.shape) < 0.002) + 0, X)
    assert f"The dump has {PHOTO.size:,} elements" in str(found)


def test_a_plane_of_alpha_is_told():
    planes = np.dstack([PHOTO, OPAQUE]).transpose(2, 0, 1)
    found = diagnose(planes, PHOTO.transpose(2, 0, 1)[None])
    assert "one more channel" in found.verdict
    assert found.status == "stored differently"


def test_a_pitch_is_storage_and_keeps_the_engines_names():
    found = diagnose(np.pad(PHOTO.reshape(53, -1), [(0, 0), (0, 25)]), PHOTO)
    assert (found.ok, found.status) == (True, "stored differently")
    assert found.matches[0].names["PyTorch"] == "channels_last"


def test_a_picture_without_its_axes_is_also_told_as_one():
    for picture in PHOTO, PHOTO[..., 0]:
        found = tl.diagnose_layout(np.rot90(picture), picture)
        assert "turned by 90°" in found.verdict
        assert "is taken as axes='HW" in found.evidence[0]


def huge_file(path, count=2**26 + 1):
    """The header of a dump of so many bytes or float32 values; only a raw file needs its length."""
    npy, kind = io.BytesIO(), path.name.split(".")[1]
    np.lib.format.write_array_header_1_0(
        npy, {"descr": "u1", "fortran_order": False, "shape": (count,)}
    )
    header = json.dumps({"x": {"dtype": "U8", "shape": [count], "data_offsets": [0, count]}})
    contents = {
        "npy": npy.getvalue(),
        "safetensors": len(header).to_bytes(8, "little") + header.encode(),
        "pb": onnx.TensorProto(dims=[1, count], data_type=2).SerializeToString(),
    }
    if kind == "npz":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("x.npy", contents["npy"])
    elif kind == "bin":
        with path.open("wb") as file:
            file.truncate(4 * count)
    elif kind == "txt":
        path.write_bytes(gzip.compress(b"0," * 2**20) * 65)
    else:
        path.write_bytes(gzip.compress(contents[kind]) if path.suffix == ".gz" else contents[kind])
    return path


@pytest.mark.parametrize("suffix", ["bin", "npy", "npy.gz", "npz", "safetensors", "pb", "txt.gz"])
def test_an_oversized_file_is_refused_unread(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("tensorlab.io.dumps.read_bytes", None)
    with pytest.raises(tl.TensorLabError, match=r"6[78],\d{3},\d{3} elements, and the limit"):
        tl.diagnose_layout(huge_file(tmp_path / f"huge.{suffix}"), X)


@pytest.mark.parametrize("name", ["y.bin", "y.pb", "unnamed.npy"])
def test_an_oversized_file_is_refused_in_either_folder(tmp_path, name):
    small, large = tmp_path / "small", tmp_path / "large"
    small.mkdir(), large.mkdir()
    np.save(small / "y.npy", X)
    huge_file(large / name)
    for folders in (small, large), (large, small):
        with pytest.raises(tl.TensorLabError, match="67,108,865 elements, and the limit"):
            tl.diagnose_layers(*folders)


@pytest.mark.slow
def test_random_compositions_are_mostly_explained_and_never_wrongly():
    seeds = collections.defaultdict(list)
    for seed in range(40):
        seeds[judge(make_case(seed))[0]].append(seed)
    assert seeds["wrong"] == []
    assert {*seeds["unexplained"]} <= {12, 21, 25, 29, 33}  # Each has three faults or more.


HEADS = [1, 26, 65, 71, 119, 132, 200, 205, 220, 230, 326, 552, 572, 651]
HEADS += [900011, 904025, 904054, 904157, 904203, 1000287, 1100148, 1100439, 1104139]
HEADS += [20617, 20676, 40712, 41721, 41723, 1400037, 1400291, 1504151, 5800010, 5800189]


@pytest.mark.parametrize("seed", HEADS)
def test_boxes_lend_no_credit_to_a_wrong_account_of_the_scores(seed):
    assert judge(make_head(seed))[0] != "wrong"


DISGUISED = [1831, 20266, 40593, 41734, 50149, 50254, 90500, 100024, 100453, 101211, 110641, 111882]
DISGUISED += [130724, 141673, 200351, 500634, 502977, 506940]
DISGUISED += [602789, 603324, 606712, 704637, 707832, 902341, 906114, 1103406, 1302781, 1501866]
DISGUISED += [1801519, 2504443, 2507316, 3302877, 3500705]


@pytest.mark.parametrize("seed", DISGUISED)
def test_a_wrap_around_a_resize_or_padding_neither_hides_a_fault_nor_stands_in_for_one(seed):
    assert judge(make_case(seed))[0] != "wrong"


ROUNDED = [60566, 60720, 60729, 70975, 80553, 81091, 81922, 82484, 100519, 110260, 114098]
ROUNDED += [264, 764, 1560, 1900, 401086, 402315, 403886, 1405535, 3001950, 3205372, 3306228]


@pytest.mark.parametrize("seed", ROUNDED)
def test_rounding_or_a_misread_type_does_not_disguise_a_curve_or_a_clip(seed):
    assert judge(make_case(seed))[0] == "explained"


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_every_float8_is_read_as_ml_dtypes_reads_it(name):
    dump = np.random.default_rng(0).permutation(1024).astype("uint8").reshape(1, 4, 16, 16)
    reference = dump.view(getattr(ml_dtypes, name)).astype("float32")
    found = tl.diagnose_layout(dump, reference)
    assert name in found.verdict
    np.testing.assert_array_equal(eval(found.best.fix), reference)


def test_a_table_whose_boxes_are_smooth_by_chance_is_no_resized_picture():
    assert judge(make_head(3400031))[0] != "wrong"


def test_a_pitch_as_wide_as_the_picture_was_before_its_resize_is_no_letterbox():
    outcome, found = judge(make_case(6101482))
    assert outcome == "explained"
    assert "pitch of 360" in found.verdict
