"""Moves that leave no run to follow, and moves in ramps and patterns, which mimic other faults."""

import numpy as np
import pytest
from faults import Case, move_tensor, photo

import tensorlab as tl


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def assert_only_moved(dump, reference, scale=1):
    found = tl.diagnose_layout(np.ravel(dump), reference)
    assert found.matches, found.verdict
    assert not any(word in found.verdict for word in ("lost", "wrapped", "offset")), found.verdict
    assert found.best.scale == pytest.approx(scale, rel=1e-3)
    mended = eval(found.best.fix, {"np": np, "dump": np.ravel(dump)})
    np.testing.assert_allclose(mended, reference, rtol=2e-3, atol=1e-3)
    return found


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1), ("float32", 255), ("float16", 1)])
def test_a_ramp_that_was_moved_has_no_offsets_and_did_not_wrap_around(seed, dtype, scale):
    random = np.random.default_rng(seed)
    shape = [2, *random.choice([4, 6, 8, 12], 3)][seed % 3 :]
    ramp = np.arange(np.prod(shape), dtype=np.float32).reshape(shape) / 100
    moved = move_tensor(Case(ramp, None, False), ramp, random)
    moved = moved if seed % 4 else np.roll(ramp, 1 + seed % 3, random.integers(ramp.ndim))
    assert_only_moved((moved * scale).astype(dtype), ramp, scale)


def test_a_ramp_may_still_have_offsets_or_overflow():
    ramp = np.arange(720, dtype=np.float32).reshape(1, 6, 10, 12)
    biased = ramp + 50 * normal(6, 1, 1)
    assert "by channel" in tl.diagnose_layout(biased.ravel(), ramp).verdict
    assert "wrapped" in tl.diagnose_layout(ramp.ravel() % 256, ramp).verdict


def test_a_mask_with_as_many_ones_as_zeros_can_be_inverted():
    mask = np.float32(np.random.default_rng(0).permutation(480).reshape(1, 4, 10, 12) % 2)
    assert tl.diagnose_layout(1 - mask.ravel(), mask).best.scale == -1


@pytest.mark.parametrize(("heads", "group"), [(2, 2), (2, 7), (3, 3), (8, 4)])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_grouped_heads_that_were_tiled_and_not_repeated_are_not_lost(heads, group, step, order):
    keys = normal(1, heads, 9, 16)
    dump, reference = [np.tile(keys, (group, 1, 1)), keys.repeat(group, axis=1)][::step]
    assert not assert_only_moved(np.float16(2 * dump.transpose(order)), reference, 2).ok


def test_a_group_of_heads_that_became_another_is_lost():
    keys = normal(1, 4, 9, 16)
    found = tl.diagnose_layout(keys[:, [0, 1, 1, 3]].repeat(3, 1).ravel(), keys.repeat(3, 1))
    assert "channel 6 to 8 lost" in found.verdict


def test_tokens_that_occur_several_times_can_be_rolled():
    tokens = normal(6, 48)[np.random.default_rng(0).integers(6, size=(1, 20))]
    assert_only_moved(np.roll(tokens, 7, axis=1), tokens)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_texture_in_z_order(dtype):
    planes = normal(1, 2, 16, 16)
    dump = planes.reshape([2] * 9).transpose(0, 1, 5, 2, 6, 3, 7, 4, 8).astype(dtype)
    assert "H0 W0 H1 W1 H2 W2 H3 W3" in assert_only_moved(dump, planes).verdict


def test_a_references_own_nan_is_no_lost_edge():
    values = np.where(normal(1, 8, 12, 16) > 1.6, np.nan, normal(16, 12, 8, 1).T)
    assert_only_moved(values[..., ::-1], values)
    assert assert_only_moved(np.pad(values, [(0, 0)] * 3 + [(0, 5)]), values).ok


def test_one_hot_classes_that_were_flattened_channels_last():
    scores = normal(1, 8, 12, 16)
    classes = np.float32(scores == scores.max(axis=1))
    assert_only_moved(classes.transpose(0, 2, 3, 1), classes.reshape(1, -1))


def test_a_scaled_shuffle_of_tokens_lost_nothing():
    tokens = normal(6, 48)[np.random.default_rng(0).integers(6, size=(1, 20))]
    dump = 3 * np.random.default_rng(0).permutation(tokens.ravel())
    assert tl.diagnose_layout(dump, tokens).verdict.endswith("explains the dump.")


def disc(height, width):
    y, x = np.indices((height, width))
    is_inside = np.hypot(y - 0.4 * height, x - 0.6 * width) < min(height, width) / 4
    return np.float32(np.where(is_inside[..., None], [220, 30, 40], [20, 90, 200]))


@pytest.mark.parametrize("size", [(22, 49), (48, 32), (39, 25)])
@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_a_round_shape_that_was_mirrored_or_turned_was_not_shifted_or_cropped(size, scale):
    picture = disc(*size)
    for words, moved in {"mirrored": picture[:, ::-1], "turned": np.rot90(picture, -1)}.items():
        assert words in assert_only_moved(moved * np.float32(scale), picture, scale).verdict


def test_a_grey_picture_with_its_alpha_first_lost_no_channel():
    grey = photo(53, 44)[..., :1].repeat(3, axis=2)
    assert "first" in assert_only_moved(np.insert(grey, 0, 255, axis=2), grey).verdict


@pytest.mark.parametrize("period", [7, 100, 255])
def test_a_pattern_that_repeats_itself_has_a_pitch(period):
    pattern = np.float32(np.arange(2 * 6 * 5 * 12).reshape(2, 6, 5, 12) % period)
    found = assert_only_moved(np.pad(pattern, [(0, 0)] * 3 + [(0, 3)]), pattern)
    assert "pitch of 15" in found.verdict


def test_a_clipped_ramp_keeps_its_order():
    ramp = np.arange(336, dtype=np.float32).reshape(1, 8, 6, 7)
    found = tl.diagnose_layout(ramp.clip(15.5, 296.5).ravel(), ramp)
    assert found.best.layout == tl.NCHW
    assert found.best.faults == ["clipped, so that all detail below 15.5 and above 296.5 is lost"]


@pytest.mark.parametrize("classes", [3, 20, 80])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_the_part_that_was_mirrored_may_be_most_of_the_tensor(classes, order):
    head = normal(1, 4 + classes, 40)
    dump = np.hstack([head[:, :4], head[:, 4:, ::-1]]).transpose(order)
    faults = assert_only_moved(dump, head).best.faults
    assert faults == [f"mirrored left to right, only in channel 4 to {3 + classes}"]


def test_a_sigmoid_of_tiny_values_is_no_line_through_moved_ones():
    values = normal(1, 40, 36) / 500
    found = tl.diagnose_layout(1 / (1 + np.exp(-values.ravel())), values)
    assert found.best.faults == ["an extra sigmoid"]


def test_the_rows_of_a_smooth_feature_map_changed_places_and_were_not_cropped():
    maps = np.array([photo(30, 40, box=(20 * at, 0, 512, 600 - 9 * at))[..., 0] for at in range(8)])
    reference = (maps[None] / 64 - 1).clip(0)
    moved = reference.reshape(1, 8, 2, 15, 40)[:, :, ::-1].transpose(0, 1, 2, 4, 3)
    assert_only_moved(moved * (1 + 2e-4 * normal(*moved.shape)), reference)


@pytest.mark.parametrize("shape", [(5, 7), (1, 3, 7, 9), (1, 1, 13, 13), (33, 47)])
@pytest.mark.parametrize("low", [-np.inf, 0], ids=["plain", "rectified"])
def test_a_texture_packed_two_by_two_may_have_odd_sides(shape, low):
    values = (normal(*shape) + 1).clip(low)
    padded = np.pad(values, [(0, 0)] * (len(shape) - 2) + [(0, 1)] * 2)
    texels = padded.reshape(-1, shape[-2] // 2 + 1, 2, shape[-1] // 2 + 1, 2).swapaxes(2, 3)
    verdict = assert_only_moved(texels, values).verdict
    assert f"split into {shape[-1] // 2 + 1} × 2" in verdict
    assert "tiles" in verdict


@pytest.mark.parametrize("seed", range(40))
def test_axes_that_were_padded_and_split_are_found_in_any_order(seed):
    random = np.random.default_rng(seed)
    dump = values = normal(*random.integers(5, 20, 3))
    for axis in sorted(random.permutation(3)[: 1 + seed % 2], reverse=True):
        pack = random.choice([2, 3, 4, 8])
        dump = np.pad(dump, [(0, -n % pack * (at == axis)) for at, n in enumerate(dump.shape)])
        dump = dump.reshape(*dump.shape[:axis], -1, pack, *dump.shape[axis + 1 :])
    assert_only_moved(dump.transpose(random.permutation(dump.ndim)), values)
