"""Shared models, ported by rounding each result as a short type would."""

import re

import layer_faults
import ml_dtypes
import numpy as np
import onnx
import pytest
from faults import photo

import tensorlab as tl
from tensorlab.models.model import node_outputs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]


def bfloat16(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


def with_weights(source, inputs, weigh):
    proto = onnx.load(source)
    for tensor in proto.graph.initializer:
        if len(tensor.dims) == 4:
            weights = weigh(onnx.numpy_helper.to_array(tensor))
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    return tl.load_model(proto, inputs=inputs)


def ported(folder, source, inputs, change, ops, weigh=np.asarray):
    """Numbered dumps of the outputs and of some kinds of layer, each after `change`."""
    model = with_weights(source, inputs, weigh)
    for number, (node, results) in enumerate(node_outputs(model, inputs)):
        for name, value in results.items():
            if value.dtype == np.float32 and value.size > 1:
                results[name] = change(name, value)
                if node.op in ops or name in model.outputs:
                    np.save(folder / f"blob{number}.npy", results[name].ravel())
    return tl.diagnose_layers(folder, source, inputs=inputs)


def test_a_correct_port_in_bfloat16_is_not_blamed(tmp_path, data_dir):
    inputs = {"input": np.ascontiguousarray(photo(240, 320).transpose(2, 0, 1)[None] / 127.5 - 1)}
    source = data_dir / "models" / "ultraface_rfb320.onnx"
    found = ported(tmp_path, source, inputs, lambda _, x: bfloat16(x), ["Relu"], bfloat16)
    assert found.ok
    assert len(found.layers) > 30


def with_only_a_bias(x):
    return np.where(np.arange(x.shape[1])[:, None, None] == 3, x[:, 3].mean(), x)


@pytest.mark.parametrize(
    ("model", "number", "fault", "words"),
    [
        ("ultraface_rfb320", 26, lambda x: np.roll(x, 1, 3), "by 1, wrapping around"),
        ("mobilenet_v2_035", 29, lambda x: x.clip(x.min() / 2, x.max() / 2), "clipped"),
        ("mobilenet_v2_035", 6, lambda x: x * (np.arange(32) < 31)[:, None], "31 lost (all 0)"),
        ("mobilenet_v2_035", 30, with_only_a_bias, "channel 3 lost"),
        ("mobilenet_v2_035", 19, lambda x: x[:, np.r_[:11, 10, 12 : x.shape[1]]], "a copy of"),
        ("mobilenet_v2_035", 29, np.asarray, None),
    ],
)
def test_a_move_or_a_loss_is_blamed_though_the_error_does_not_jump(
    tmp_path, data_dir, model, number, fault, words
):
    graph = onnx.load(source := data_dir / "models" / f"{model}.onnx").graph
    broken = [node.output[0] for node in graph.node if node.op_type == "Conv"][number]
    _, *extents = (each.dim_value for each in graph.input[0].type.tensor_type.shape.dim)
    picture = photo(*extents[1:]).transpose(2, 0, 1) if extents[0] == 3 else photo(*extents[:2])
    inputs = {graph.input[0].name: np.ascontiguousarray(picture[None] / 127.5 - 1)}
    ops = "Conv", "Add", "Relu", "Clip", "BatchNormalization"
    rounded = {node.output[0] for node in graph.node if node.op_type in ops}

    def change(name, x):
        return eight_bits(fault(x) if name == broken else x) if name in rounded else x

    found = ported(tmp_path, source, inputs, change, ops)
    assert (broken in found.suspects) == bool(words)  # A Pad or a Transpose may be one too.
    assert words in found.first.diagnosis.verdict if words else found.ok


def test_a_broken_blob_is_not_taken_for_its_look_alike_in_an_earlier_block(tmp_path, data_dir):
    ids = np.array([list(b"The quick brown fox jump")])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "position_ids": np.arange(24)[None]}
    for past in (f"past_key_values.{n}.{each}" for n in range(3) for each in ("key", "value")):
        inputs[past] = np.zeros((1, 2, 0, 8), np.float32)
    broken = "/model/layers.1/self_attn/Softmax_output_0"

    def change(name, value):
        value = value * (np.arange(8) != 3)[:, None, None] if name == broken else value
        return np.float32(np.float16(value.clip(-65504)))

    source = data_dir / "decoders" / "tiny_llama.onnx"
    found = ported(tmp_path, source, inputs, change, ["MatMul", "Softmax"])
    assert broken in found.suspects


def test_a_test_set_of_the_model_zoo_is_a_folder_of_dumps(data_dir):
    models = data_dir / "models"
    assert tl.diagnose_layers(models / "mnist_8" / "test_data_set_0", models / "mnist_8.onnx").ok


def eight_bits(values):
    step = np.ptp(values) / 255
    return np.float32(np.round(values / step) * step)


def test_a_dead_channel_is_not_taken_for_the_noise_of_eight_bits(tmp_path, data_dir):
    inputs = {"input_1": np.ascontiguousarray(photo(128, 128).transpose(2, 0, 1)[None] / 127.5 - 1)}
    broken = "mobilenet_v2_alpha_0.35/add_3/add:0"

    def change(name, x):
        return eight_bits(x * (np.arange(24) < 23)[:, None, None] if name == broken else x)

    source = data_dir / "models" / "mobilenet_v2_035.onnx"
    assert ported(tmp_path, source, inputs, change, ["Clip", "Add"]).first.name == broken


@pytest.mark.parametrize(
    ("change", "weigh"),
    [(np.asarray, lambda x: np.float32(np.float16(x))), (eight_bits, np.asarray)],
    ids=["float16 weights", "eight bits"],
)
def test_the_small_outputs_of_a_correct_detector_are_not_blamed(tmp_path, data_dir, change, weigh):
    inputs = {"input": np.ascontiguousarray(photo(96, 96).transpose(2, 0, 1)[None])}
    source = data_dir / "models" / "yunet_dynamic.onnx"
    found = ported(tmp_path, source, inputs, lambda _, x: change(x), ["Relu"], weigh)
    assert found.ok
    assert any("Rounding leaves obj_8" in note for note in found.notes) == (change is eight_bits)


def test_rounded_weights_may_only_offset_the_channels_of_a_smooth_map(tmp_path, data_dir):
    source = data_dir / "models" / "ssd_mobilenet_v1.onnx"
    inputs = {"input_1": np.ascontiguousarray(photo(256, 256).transpose(2, 0, 1)[None] / 255)}
    found = ported(tmp_path, source, inputs, lambda _, x: x, ["Clip"], layer_faults.by_filter)
    assert found.ok


def test_what_rounded_weights_do_to_a_feature_map_is_no_resize(data_dir):
    inputs = {"input": np.ascontiguousarray(photo(240, 320).transpose(2, 0, 1)[None] / 127.5 - 1)}

    runs = []
    for weigh in np.asarray, layer_faults.by_filter:
        model = with_weights(data_dir / "models" / "ultraface_rfb320.onnx", inputs, weigh)
        results = (x for _, each in node_outputs(model, inputs) for x in each.values())
        runs.append([x for x in results if x.shape[2:] == (30, 40) and x.shape[1] <= 16])
    verdicts = [tl.diagnose_layout(port, right).verdict for right, port in zip(*runs, strict=True)]
    assert len(verdicts) > 10
    assert not [each for each in verdicts if "resized" in each]


def test_real_weights_with_a_scale_for_each_filter_are_explained(data_dir):
    graph = onnx.load(data_dir / "models" / "super_resolution.onnx").graph
    weights = map(onnx.numpy_helper.to_array, graph.initializer)
    for each in [each for each in weights if each.shape[1:] == (64, 3, 3)]:
        scales = np.abs(each).max(axis=(1, 2, 3), keepdims=True) / 127
        found = tl.diagnose_layout(np.int8(np.round(each / scales)), each)
        assert re.match(r"The dump is NCHW, scaled by \S+ to \S+ along N", found.verdict)
        assert (np.abs(found.best.restore() - each) < scales).all()  # Its scales are fitted.


@pytest.mark.parametrize(
    "seed",
    [16, 19, 31, 49, 76, 119, 128, 145, 151, 159, 163, 215, 225, 493, 555, 10046, 20048, 20112],
)
def test_a_random_port_is_blamed_for_its_fault_and_for_nothing_else(data_dir, seed):
    source, inputs, right, values, broken, kind, _ = layer_faults.make_port(seed)
    for against, found in layer_faults.blame(source, inputs, right, values).items():
        result = layer_faults.outcome(found, [*right], broken)
        assert result in ("all clear", "blamed rightly")
        assert result == "blamed rightly" or (kind, against) != ("felt", "a model")


BOTH, MODEL = ("a model", "a folder"), ("a model",)
CLOSE_CALLS = {
    "a leak below a ReLU is no rounding of weights": (40026, BOTH),
    "a clip does as much harm as eight bits would": (20061, MODEL),
    "a scale does as much harm as eight bits would": (20157, MODEL),
    "a clip adds less than the rounding": (50438, BOTH),
    "a bias lies behind attention that is nearly even": (50019, BOTH),
    "a dead channel lies behind attention that is nearly even": (50098, BOTH),
    "a ReLU's zeros have no bias": (50093, BOTH),
    "one value of a single token is wrong": (20067, MODEL),
    "one filter is rounded far more than the others": (50055, BOTH),
    "a first layer has a large offset": (50237, BOTH),
    "the new row of a cache is rounded a little more than was due": (70094, MODEL),
    "the terms of a lone logit cancel": (40032, BOTH),
    "a spectrum's peaks hide the noise of its weights": (20000, BOTH),
    "a fault follows such a spectrum": (50392, BOTH),
    "small probabilities are scaled by their logits' rounding": (40118, BOTH),
}


@pytest.mark.parametrize("case", CLOSE_CALLS)
def test_a_fault_is_told_from_noise_of_its_size(data_dir, case):
    seed, references = CLOSE_CALLS[case]
    source, inputs, right, values, broken, *_ = layer_faults.make_port(seed)
    found = layer_faults.blame(source, inputs, right, values)
    results = {layer_faults.outcome(found[against], [*right], broken) for against in references}
    assert results == {"blamed rightly" if broken else "all clear"}
