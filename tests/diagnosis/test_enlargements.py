"""One small tensor, enlarged by two of the rules of onnxruntime's Resize."""

import itertools

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from faults import photo

import tensorlab as tl

RULES = {
    "nearest": ("nearest", "asymmetric", "floor"),
    "nearest with half-pixel centres": ("nearest", "half_pixel", "round_prefer_ceil"),
    "bilinear": ("linear", "half_pixel", "floor"),
    "bilinear with aligned corners": ("linear", "align_corners", "floor"),
    "asymmetric bilinear": ("linear", "asymmetric", "floor"),
}
SMALL = np.random.default_rng(0).standard_normal((1, 5, 7, 9), np.float32)


def resized(x, size, rule):
    mode, centres, rounding = RULES[rule]
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        net (float[N, C, H, W] x, int64[4] sizes) => (float[N, C, A, B] y) {{
            y = Resize<mode = "{mode}", coordinate_transformation_mode = "{centres}",
                nearest_mode = "{rounding}">(x, "", "", sizes) }}""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"x": x, "sizes": np.array([*x.shape[:2], *size])})[0]


@pytest.mark.parametrize(("right", "wrong"), list(itertools.permutations(RULES, 2)))
def test_both_rules_and_the_small_size_are_named_and_the_fix_is_exact(right, wrong):
    reference, dump = (resized(SMALL, (19, 23), rule) for rule in (right, wrong))
    found = tl.diagnose_layout(dump.ravel(), reference)
    assert f"enlarged from 7×9 as {wrong}, not as {right}." in found.verdict
    assert not found.ok
    mended = eval(found.matches[0].fix, {"np": np, "dump": dump.ravel()})
    np.testing.assert_allclose(mended, reference, atol=1e-4)


@pytest.mark.parametrize(("right", "wrong"), list(itertools.permutations([*RULES][2:], 2)))
def test_a_rule_that_is_an_exact_zoom_of_another_is_no_crop(right, wrong):
    small = np.random.default_rng(0).standard_normal((1, 5, 17, 17), np.float32)
    reference, dump = (resized(small, (65, 65), rule) for rule in (right, wrong))
    assert f"as {wrong}, not as {right}." in tl.diagnose_layout(dump, reference).verdict


@pytest.mark.parametrize("times", [2, 3, 4, 8, 16])
@pytest.mark.parametrize(
    "store",
    [np.float16, tl.NC4HW4.pack, lambda x: 255 * x.transpose(0, 2, 3, 1), lambda x: x[..., ::-1]],
    ids=["float16", "packed", "scaled", "mirrored"],
)
def test_aligned_corners_are_no_crop(times, store):
    small, size = photo(15, 20).transpose(2, 0, 1)[None] / 255, (15 * times, 20 * times)
    reference = resized(small, size, "bilinear")
    dump = store(resized(small, size, "bilinear with aligned corners"))
    found = tl.diagnose_layout(dump.ravel(), reference)
    assert f"enlarged {times} times as bilinear with aligned corners, not as" in found.verdict
    np.testing.assert_allclose(found.restore(), reference, atol=0.003)


@pytest.mark.parametrize("rule", RULES)
def test_noise_or_another_tensor_is_no_other_rule(rule):
    reference = resized(SMALL, (14, 18), rule)
    noise = np.random.default_rng(1).normal(0, 0.005, reference.shape)
    assert tl.diagnose_layout(reference + noise, reference).ok
    other = resized(np.sin(99 * SMALL), (14, 18), "bilinear")
    assert tl.diagnose_layout(other, reference).best is None
