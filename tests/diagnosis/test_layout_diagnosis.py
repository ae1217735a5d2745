"""Dumps are made here with plain NumPy, never with the layouts that are under test."""

import itertools
import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import tensorlab as tl
from tensorlab.diagnosis.layout import diagnose_layout

ENGINE_BUFFERS = json.loads((Path(__file__).parents[1] / "engine_layouts.json").read_text())
RUBBISH = [np.nan, np.inf, 3e38, -7.5, 1e-30]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def store(array, order="NCHW", pack=1, align=1, fill=0.0):
    """An NCHW array's elements in `order`, with lanes of `pack` channels innermost."""
    n, c, h, w = array.shape
    padded = np.full((n, -(-c // pack) * pack, h, w), fill, array.dtype)
    padded[:, :c] = array
    stored = padded.reshape(n, -1, pack, h, w).transpose(*map("NCpHW".index, order + "p"))
    if align > 1:
        planes = stored.reshape(-1, h * w * pack)
        stored = np.pad(planes, [(0, 0), (0, -planes.shape[1] % align)], constant_values=fill)
    return stored.ravel()


def photograph(height=96, width=128):
    """Smooth, nearly grey and nearly symmetric, so that wrong readings correlate well."""
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    light = np.exp(-(x**2 + y**2)) + 0.002 * y
    return np.array([[light, light + 0.002 * x, light * 1.004]], dtype=np.float32)


def descriptions(found):
    return [match.description for match in found.matches]


def assert_mended(found, dump, reference, atol=0.0):
    assert found.matches, found
    for match in found.matches:
        fixed = eval(match.fix, {"np": np, "dump": dump})
        for result in fixed, match.restore():
            assert result.shape == reference.shape, match.fix
            np.testing.assert_allclose(result.astype(float), reference, rtol=0, atol=atol)
    assert found.restore().dtype == reference.dtype


def assert_nothing_fits(found):
    assert not found.matches, found
    assert found.cut_short is None, found
    assert "Nothing fits" in str(found)


@pytest.mark.parametrize("case", ENGINE_BUFFERS, ids=lambda c: f"{c['engine']}-{c['shape']}")
@pytest.mark.parametrize("gap", [np.nan, 0, 12345])
def test_real_engines_buffers_are_identified(case, gap):
    reference = np.arange(1, np.prod(case["shape"]) + 1, dtype=np.float32).reshape(case["shape"])
    dump = np.array([gap if value is None else value for value in case["raw"]], np.float32)
    found = diagnose_layout(dump, reference)
    truth = tl.Layout(case["layout"], plane_align=case["plane_align"] if None in case["raw"] else 1)
    match = next(match for match in found.matches if match.layout == truth)
    assert case["engine"] in match.names
    assert not any(match.faults or match.error for match in found.matches)
    assert_mended(found, dump, reference)


def random_case(seed):
    random = np.random.default_rng(seed)
    shape = (
        random.integers(1, 4),
        random.choice([1, 3, 3, 4, 5, 9, 20, 33]),
        *random.integers(5, 12, 2),
    )
    reference = normal(*shape, seed=seed)
    if random.random() < 0.4:
        reference = np.maximum(reference, 0)
    order, pack, align = "".join(random.permutation(list("NCHW"))), 1, 1
    match random.integers(5):
        case 0:
            order, pack = random.choice(["NCHW", "CNHW", "NHWC"]), random.choice([4, 8, 16, 32])
        case 1:
            order, pack = "NHCW", 4
        case 2:
            order, align = "NCHW", random.choice([4, 8])
        case 3:
            pack = random.choice([4, 8])
    values, faults = reference, []
    if random.random() < 0.3:
        values, faults = values[:, :, ::-1], ["flipped"]
    if shape[1] == 3 and random.random() < 0.5:
        values, faults = values[:, ::-1], [*faults, "RGB"]
    size = (shape[1], 1, 1) if random.random() < 0.5 else ()
    if random.random() < 0.4:
        values, faults = values * random.uniform(1.5, 60, size), [*faults, "scaled"]
    if random.random() < 0.4:
        values, faults = values + random.uniform(1, 4, size), [*faults, "offset"]
    noise = random.choice([0, 0, 1e-6, 1e-3])
    values = values + noise * values.std(axis=(0, 2, 3), keepdims=True) * random.normal(size=shape)
    is_half = random.random() < 0.3
    values = values.astype(np.float16 if is_half else np.float32).astype(np.float32)
    dump = store(values, order, pack, align, fill=random.choice([0, *RUBBISH]))
    placement = store(np.arange(1, reference.size + 1).reshape(shape), order, pack, align)
    return dump, reference, placement, faults, 1e-5 + 8 * noise + 0.01 * is_half


@pytest.mark.parametrize("seed", range(250))
def test_random_combinations_of_faults_are_recovered_with_no_false_match(seed):
    dump, reference, placement, faults, atol = random_case(seed)
    found = diagnose_layout(dump, reference)
    assert_mended(found, dump, reference, atol)
    numbered = np.arange(1, reference.size + 1).reshape(reference.shape)
    for match in found.matches:
        assert np.array_equal(match.layout.pack(numbered), placement)
        assert [fault.split()[0] for fault in match.faults] == faults


@pytest.mark.parametrize("seed", range(60))
def test_a_shuffle_or_unrelated_data_never_matches(seed):
    dump, reference, *_ = random_case(seed)
    random = np.random.default_rng(seed + 1000)
    within_channels = random.permuted(reference.reshape(*reference.shape[:2], -1), axis=2)
    for wrong in random.permutation(dump), random.normal(size=dump.size), within_channels:
        found = diagnose_layout(wrong, reference)
        assert_nothing_fits(found)
        assert found.closest is None


@pytest.mark.parametrize(
    "shape", [(2,), (1, 3), (1, 8, 1, 1), (2, 5, 1, 1), (1, 3, 1, 2), (1, 64, 1, 3), (1, 3, 2, 2)]
)
def test_a_scale_and_offset_do_not_explain_away_a_tiny_tensor(shape):
    for seed in range(15):
        assert_nothing_fits(
            diagnose_layout(normal(*shape, seed=seed + 99), normal(*shape, seed=seed))
        )


def test_channels_that_differ_mostly_in_their_means_do_not_fit_anything():
    means = 100 * normal(1, 64, 1, 1, seed=5)
    for reference in means + normal(1, 64, 1, 3), means + np.zeros((1, 64, 4, 4), np.float32):
        for dump in normal(*reference.shape, seed=1), np.zeros(reference.shape) + normal(64, 1, 1):
            assert_nothing_fits(diagnose_layout(dump, reference))


def test_a_shuffle_of_values_that_are_all_close_together_does_not_match():
    reference = 1000 + normal(1, 3, 8, 8)
    assert_nothing_fits(
        diagnose_layout(np.random.default_rng(1).permutation(reference.ravel()), reference)
    )


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
def test_every_order_of_four_axes_is_one_match(order):
    reference = normal(2, 5, 3, 7)
    found = diagnose_layout(reference.transpose(order), reference)
    assert descriptions(found) == ["".join("NCHW"[axis] for axis in order)]
    assert_mended(found, reference.transpose(order), reference)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((), None),
        ((9,), None),
        ((4, 9), None),
        ((5, 6), "HW"),
        ((2, 5, 7), None),
        ((6, 7, 3), "HWC"),
        ((2, 6, 7, 5), "NHWC"),
        ((2, 5, 2, 3, 4), None),
        ((2, 3, 2, 2, 3, 2), None),
        ((2, 1, 2, 5, 1, 2, 3, 1), None),
    ],
)
def test_other_ranks_and_axes(shape, axes):
    reference = normal(*shape)
    names = tl.Shape(shape, axes).axes
    for layout in names[::-1], "NC4HW4", "C8NHW8", tl.Layout("NCHW", plane_align=4):
        dump = tl.Layout(layout).pack(reference, axes)
        assert_mended(diagnose_layout(dump, reference, axes=axes), dump, reference)


def test_layouts_that_coincide_for_the_shape_are_a_tie():
    reference = normal(1, 8, 5, 6)
    found = diagnose_layout(store(reference, pack=4), reference)
    assert descriptions(found) == ["NC4HW4", "C4NHW4"]
    assert "tie" in found.verdict
    assert "batch of 2" in str(found)
    grey = normal(1, 1, 5, 6)
    assert descriptions(diagnose_layout(grey, grey)) == ["NCHW", "NHWC"]


def test_a_batch_of_two_settles_the_tie():
    reference = normal(2, 8, 5, 6)
    found = diagnose_layout(store(reference, "CNHW", 4), reference)
    assert descriptions(found) == ["C4NHW4"]
    assert "tie" not in str(found).lower()


def test_a_grey_picture_cannot_show_a_channel_swap():
    reference = normal(2, 1, 6, 7).repeat(3, axis=1)
    found = diagnose_layout(reference, reference)
    assert descriptions(found) == ["NCHW", "NCHW, RGB swapped with BGR"]
    assert "too regular" in str(found)


@pytest.mark.parametrize("value", [0, 3.5])
def test_a_constant_reference_fits_but_proves_nothing(value):
    reference = np.full((2, 3, 4, 5), value, np.float32)
    found = diagnose_layout(reference, reference)
    assert found.matches[0].description == "NCHW"
    assert len(found.matches) > 1
    assert "say nothing of the layout" in str(found)
    assert_nothing_fits(diagnose_layout(reference + 1, reference))
    assert_nothing_fits(diagnose_layout(normal(120), reference))


@pytest.mark.parametrize("alive", [0.3, 0.01, 0.0003])
def test_a_mostly_zero_reference_is_judged_by_its_few_values(alive):
    random = np.random.default_rng(0)
    reference = np.abs(normal(2, 24, 30, 31)) * (random.random((2, 24, 30, 31)) < alive)
    reference[:, :5] = 0
    dump = store(reference[:, :, ::-1] * 3, "CNHW", 8)
    found = diagnose_layout(dump, reference)
    assert descriptions(found) == ["C8NHW8, flipped vertically, scaled by 3"]
    assert_mended(found, dump, reference, 1e-6)
    for wrong in random.permutation(dump), np.zeros_like(dump):
        found = diagnose_layout(wrong, reference)
        assert_nothing_fits(found)
        assert found.closest is None
    assert "never written" in str(found)


def test_a_lone_value_in_a_small_tensor_may_be_a_coincidence():
    reference = np.zeros((2, 3, 4, 5), np.float32)
    reference[1, 0, 1, 3] = 1
    assert "coincidence" in str(diagnose_layout(reference, reference))
    assert "coincidence" not in str(diagnose_layout(normal(2, 3, 4, 5), normal(2, 3, 4, 5)))


def test_rubbish_in_a_dead_channel_is_not_fitted_away():
    reference = normal(1, 6, 8, 9)
    reference[:, 2] = 0
    dump = reference * np.arange(1, 7, dtype=np.float32)[:, None, None]
    assert_mended(diagnose_layout(dump, reference), dump, reference, 1e-5)
    dump[:, 2] = normal(8, 9, seed=3)
    assert_nothing_fits(diagnose_layout(dump, reference))


def test_a_lost_channel_is_not_a_scale_of_zero():
    reference = normal(1, 6, 8, 9)
    dump = reference.copy()
    dump[:, 2] = 0
    assert_nothing_fits(diagnose_layout(dump, reference))


def test_large_channels_do_not_hide_a_fault_in_small_ones():
    reference = np.abs(normal(1, 20, 400)) * np.where(np.arange(20) < 4, 300, 0.1)[:, None]
    dump = reference.copy()
    dump[:, 4:] = dump[:, 4:, ::-1]
    assert diagnose_layout(dump, reference).verdict.endswith("right, only in channel 4 to 19.")
    dump[:, 4:] = np.random.default_rng(1).permuted(dump[:, 4:], axis=2)
    assert_nothing_fits(diagnose_layout(dump, reference))


@pytest.mark.parametrize("noise", [0, 1e-5])
def test_in_a_smooth_photograph_a_close_reading_does_not_tie_with_the_right_one(noise):
    reference = photograph()
    wrong = reference[:, ::-1, ::-1]
    assert np.corrcoef(wrong.ravel(), reference.ravel())[0, 1] > 0.9998
    found = diagnose_layout(store(wrong + noise * normal(*wrong.shape), "NHWC"), reference)
    assert descriptions(found) == ["NHWC, flipped vertically, RGB swapped with BGR"]


def test_a_smooth_photograph_that_has_moved_is_not_taken_for_the_same():
    reference = photograph()
    for axis in 2, 3:
        assert not diagnose_layout(np.roll(reference, 1, axis), reference).ok


def test_a_ramp_is_not_explained_by_a_fitted_scale_when_an_order_does_it():
    reference = np.arange(2 * 3 * 40 * 50, dtype=np.float32).reshape(2, 3, 40, 50)
    assert descriptions(diagnose_layout(reference, reference)) == ["NCHW"]
    found = diagnose_layout(reference[:, ::-1], reference)
    assert descriptions(found) == ["NCHW, RGB swapped with BGR"]


def test_the_scale_and_offset_are_those_that_were_applied():
    reference = np.random.default_rng(0).random((1, 3, 16, 17), dtype=np.float32)
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    match = diagnose_layout((reference - mean) / deviation, reference).matches[0]
    assert match.scale == pytest.approx(1 / deviation.ravel())
    assert match.offset == pytest.approx(-(mean / deviation).ravel())
    match = diagnose_layout(1 - reference, reference).matches[0]
    assert (match.scale, match.offset) == (-1, 1)
    assert diagnose_layout(reference * 255, reference).matches[0].faults == ["scaled by 255"]


def test_rgba_against_bgra():
    reference = normal(2, 6, 7, 4)
    found = diagnose_layout(reference[..., [2, 1, 0, 3]], reference, axes="NHWC")
    assert found.matches[0].description == "NHWC, RGBA swapped with BGRA"
    assert_mended(found, reference[..., [2, 1, 0, 3]], reference)


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16.__name__])
def test_rounding_is_named(dtype):
    reference = 20 + normal(2, 5, 6, 7)
    for dump in reference.astype(dtype), reference.astype(dtype).astype(np.float32):
        found = diagnose_layout(dump, reference)
        assert descriptions(found) == ["NCHW"]
        assert f"rounding to {dtype}" in str(found)
        assert_mended(found, dump, reference, 0.07)


def test_noise_passes_up_to_the_tolerance():
    reference, noise = normal(2, 5, 16, 17), normal(2, 5, 16, 17, seed=1)
    found = diagnose_layout(reference + 0.01 * noise, reference)
    assert found.matches[0].error == pytest.approx(0.01, rel=0.05)
    found = diagnose_layout(reference + 0.05 * noise, reference)
    assert_nothing_fits(found)
    assert found.closest.description == "NCHW"
    assert descriptions(diagnose_layout(reference + 0.05 * noise, reference, tolerance=0.1)) == [
        "NCHW"
    ]


@pytest.mark.parametrize("value", [5.0, 1e30, np.nan, -np.inf])
def test_one_wrong_value_is_a_near_miss_and_not_a_match(value):
    reference = normal(2, 5, 30, 31)
    broken = reference.copy()
    broken[1, 2, 3, 4] = value
    found = diagnose_layout(store(broken, pack=4), reference)
    assert_nothing_fits(found)
    assert found.closest.layout == tl.NC4HW4
    assert "1 of 9,300 values" in str(found)
    with pytest.raises(ValueError, match="Nothing fits"):
        found.restore()


def test_noise_may_have_a_long_tail_but_a_lone_small_fault_is_no_noise():
    reference = normal(2, 5, 30, 31)
    spike = np.zeros_like(reference)
    spike[1, 2, 3, 4] = 0.3
    noise = 0.005 * normal(*reference.shape, seed=1)
    assert descriptions(diagnose_layout(reference + noise + spike, reference)) == ["NCHW"]
    assert_nothing_fits(diagnose_layout(reference + spike, reference))
    assert_nothing_fits(diagnose_layout(reference + noise + 5 * spike, reference))


def test_nan_and_infinity_must_be_where_the_reference_has_them():
    reference = normal(2, 5, 6, 7)
    reference[0, 1, 2, 3], reference[1, 4, 0], reference[:, 2] = np.nan, -np.inf, np.inf
    dump = store(reference * 2, "NHWC")
    found = diagnose_layout(dump, reference)
    assert descriptions(found) == ["NHWC, scaled by 2"]
    assert_mended(found, dump, reference)
    for wrong in np.nan_to_num(dump), np.where(np.isinf(dump), -dump, dump), dump * np.nan:
        assert_nothing_fits(diagnose_layout(wrong, reference))


def test_a_mask_of_zeros_and_infinities_has_a_layout():
    reference = np.where(normal(2, 5, 6, 7) > 0, 0, -np.inf).astype(np.float32)
    found = diagnose_layout(store(reference, "NHWC"), reference)
    assert descriptions(found) == ["NHWC"]
    assert "say nothing" not in str(found)


def test_overflow_in_float16_is_named():
    reference = normal(2, 5, 6, 7) * 3e4
    with np.errstate(over="ignore"):
        found = diagnose_layout(reference.astype(np.float16), reference)
    assert_nothing_fits(found)
    assert "overflow in float16" in str(found)


@pytest.mark.parametrize("convert", [np.rint, np.trunc])
def test_a_quantised_dump(convert):
    reference = np.maximum(normal(2, 5, 20, 21), 0)
    dump = store(convert(reference * 9 + 7).astype(np.uint8), "NHWC")
    found = diagnose_layout(dump, reference)
    assert [match.layout for match in found.matches] == [tl.NHWC]
    assert found.matches[0].scale == pytest.approx(9, rel=0.04)
    assert "rounding to integers" in str(found)
    assert_mended(found, dump, reference, 1 / 9)


def test_rounding_to_integers_does_not_excuse_a_dump_that_lost_everything():
    reference = np.random.default_rng(0).random((1, 3, 20, 21), dtype=np.float32)
    for dump in reference.astype(np.uint8), np.rint(reference).astype(np.uint8):
        assert_nothing_fits(diagnose_layout(dump, reference))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int64"])
def test_integer_references_are_restored_exactly(dtype):
    reference = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 127, (2, 3, 6, 7))
    reference = reference.astype(dtype)
    dump = store(reference, pack=4)
    assert_mended(diagnose_layout(dump, reference), dump, reference)
    scaled = dump / np.float32(255)
    assert np.array_equal(diagnose_layout(scaled, reference).restore(), reference)


def test_one_wrong_label_is_not_rounding():
    reference = np.random.default_rng(0).integers(0, 5, (1, 1, 40, 41))
    dump = reference.copy()
    dump[0, 0, 5, 5] += 1
    assert_nothing_fits(diagnose_layout(dump, reference))


@pytest.mark.parametrize("kept", [0.02, 0.25, 0.75, 0.999])
@pytest.mark.parametrize(("order", "pack"), [("NCHW", 1), ("NHWC", 1), ("CNHW", 4)])
def test_a_dump_that_is_cut_short(order, pack, kept):
    reference = normal(2, 7, 30, 31)
    whole = store(reference, order, pack)
    size = int(whole.size * kept)
    for dump in whole[:size], np.pad(whole[:size], (0, whole.size - size)):
        found = diagnose_layout(dump, reference)
        assert not found.matches
        assert "cut short" in found.verdict
        assert np.array_equal(found.cut_short.layout.pack(reference)[:size], whole[:size])
        with pytest.raises(ValueError, match="cut short"):
            found.restore()


def test_packed_data_read_at_its_logical_size_is_cut_short():
    reference = normal(1, 3, 8, 9)
    found = diagnose_layout(store(reference * 2, pack=4)[: reference.size], reference)
    assert found.cut_short.description == "NC4HW4, scaled by 2"
    assert "needs 288 elements, and the dump has 216" in str(found)


def test_a_wrong_second_batch_item_is_not_taken_for_padding():
    reference = normal(2, 14)
    assert_nothing_fits(diagnose_layout([reference[0], normal(14, seed=1)], reference))


@pytest.mark.parametrize("size", [0, 1, 100])
def test_a_short_dump_of_something_else_fits_nothing(size):
    found = diagnose_layout(normal(size, seed=1), normal(1, 3, 8, 9))
    assert_nothing_fits(found)
    assert "too few" in str(found)


def test_slack_after_the_tensor_and_a_missing_last_gap():
    reference = normal(2, 5, 3, 3)
    dump = np.append(store(reference, pack=4), RUBBISH)
    found = diagnose_layout(dump, reference)
    assert descriptions(found) == ["NC4HW4"]
    assert "5 elements after the tensor" in str(found)
    assert_mended(found, dump, reference)
    dump = store(reference, align=4)[:-3]
    found = diagnose_layout(dump, reference)
    assert [match.layout for match in found.matches] == [tl.Layout("NCHW", plane_align=4)]
    assert_mended(found, dump, reference)


def test_the_report_has_the_evidence_the_engines_names_and_the_fix():
    reference = normal(2, 5, 3, 7)
    found = diagnose_layout(store(reference, "NHCW", 4, fill=np.nan), reference)
    assert found.matches[0].layout == tl.Layout("NHCW4c")
    for part in "agree exactly", "hold rubbish", "MNN OpenCL RGBA image", found.matches[0].fix:
        assert part in str(found)
    found = diagnose_layout(store(reference, pack=16), reference)
    assert "hold zeros" in str(found)
    assert found.matches[0].names == {
        "TensorRT": "kCHW16",
        "ncnn": "elempack=16",
        "oneDNN": "nChw16c",
        "TVM": "NCHW16c",
    }


def test_a_wrong_guess_of_axes_is_pointed_out():
    reference = normal(6, 7, 3)
    dump = np.pad(reference, [(0, 0), (0, 0), (0, 1)])
    assert "take the reference as NCW" in str(diagnose_layout(dump, reference))
    assert "axes='HWC'" in str(diagnose_layout(dump[..., [2, 1, 0, 3]], reference))
    assert diagnose_layout(dump, reference, axes="HWC").matches[0].layout == tl.NC4HW4


def test_a_raw_file_has_the_references_dtype_unless_told(tmp_path):
    reference = normal(2, 5, 6, 7).astype(np.float64)
    np.save(tmp_path / "reference.npy", reference)
    store(reference, "NHWC").tofile(tmp_path / "same.bin")
    store(reference, "NHWC").astype(np.float16).tofile(tmp_path / "half.bin")
    assert descriptions(diagnose_layout(tmp_path / "same.bin", tmp_path / "reference.npy")) == [
        "NHWC"
    ]
    found = diagnose_layout(str(tmp_path / "half.bin"), reference)
    assert descriptions(found) == ["NHWC, float16 read as float64"]
    assert found.ok
    assert "dtype='float16'" in str(found)
    assert descriptions(diagnose_layout(tmp_path / "half.bin", reference, dtype="float16")) == [
        "NHWC"
    ]


def test_a_text_dump_against_a_picture(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 7, 3), dtype=np.uint8)
    Image.fromarray(pixels).convert("RGBA").save(tmp_path / "photo.PNG")
    np.savetxt(tmp_path / "dump.txt", pixels[..., ::-1].transpose(2, 0, 1).ravel(), fmt="%d")
    found = diagnose_layout(tmp_path / "dump.txt", tmp_path / "photo.PNG")
    assert descriptions(found) == ["NCHW, RGB swapped with BGR, scaled by 255"]
    np.testing.assert_allclose(found.restore(), pixels[None] / 255, atol=1e-7)
    found = diagnose_layout(tmp_path / "dump.txt", tmp_path / "photo.PNG", axes="CHW")
    assert found.restore().shape == (3, 6, 7)


def test_a_tensor_is_diagnosed_by_its_storage(device):
    values = normal(2, 6, 7, 5)
    stored = tl.Tensor(values, axes="NHWC", layout="NC4HW4", device=device)
    assert descriptions(diagnose_layout(stored, tl.Tensor(values, axes="NHWC"))) == ["NC4HW4"]


def test_the_result_outlasts_changes_to_the_callers_arrays():
    dump, reference = normal(2, 3, 4, 5), normal(2, 3, 4, 5)
    found = diagnose_layout(dump, reference)
    dump[:] = 0
    assert np.array_equal(found.restore(), reference)


@pytest.mark.parametrize(
    ("dump", "reference", "options", "message"),
    [
        (["a"], [1.0], {}, "real numbers"),
        ([1j], [1.0], {}, "real numbers"),
        (b"1234", [1.0], {}, "frombuffer"),
        (None, [1.0], {}, "numbers"),
        ([1.0], np.zeros((0, 3)), {}, "nothing to compare"),
        ([1.0], [1.0], {"axes": "NCHW"}, "do not fit"),
        ([1.0], [1.0], {"tolerance": -1}, "tolerance"),
        ("absent.npy", [1.0], {}, "Cannot find"),
        ([1.0], np.broadcast_to(np.float32(0), (2**20, 2**20)), {}, "limit"),
    ],
)
def test_bad_arguments_are_explained(dump, reference, options, message):
    with pytest.raises(tl.TensorLabError, match=message):
        diagnose_layout(dump, reference, **options)
