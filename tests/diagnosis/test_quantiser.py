"""Shared models as onnxruntime's own quantiser ports them, with no fault or with a step skipped."""

import numpy as np
import onnx
import onnxruntime
import pytest
from faults import photo
from onnxruntime import quantization

import tensorlab as tl

pytestmark = pytest.mark.slow


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = [inputs, {name: x[..., ::-1].copy() for name, x in inputs.items()}]

    def get_next(self):
        return self.left.pop() if self.left else None


def load(source):
    """With opset 13, which a scale for each channel needs, and with no weights among the inputs."""
    model = onnx.version_converter.convert_version(onnx.load(source), 13)
    weights, model.ir_version = {each.name for each in model.graph.initializer}, 7
    for each in [each for each in model.graph.input if each.name in weights]:
        model.graph.input.remove(each)
    return model


def results(model, inputs):
    exposed = onnx.load_from_string(model.SerializeToString())
    names = [node.output[0] for node in model.graph.node if node.op_type != "Constant"]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    values = onnxruntime.InferenceSession(exposed.SerializeToString(), options).run(names, inputs)
    return dict(zip(names, values, strict=True))


def quantised(tmp_path, model, inputs, **options):
    """Every value of the model in eight bits."""
    onnx.save(model, source := tmp_path / "source.onnx")
    quantization.quantize_static(source, tmp_path / "int8.onnx", Samples(inputs), **options)
    return results(with_unsigned_weights(onnx.load(tmp_path / "int8.onnx")), inputs)


def with_unsigned_weights(model):
    """The same sums. Without VNNI, onnxruntime's of uint8 times int8 saturate, and are wrong."""
    convolutions = [node for node in model.graph.node if node.op_type == "QLinearConv"]
    weights_and_zeros = {node.input[at] for node in convolutions for at in (3, 5)}
    for each in model.graph.initializer:
        if each.name in weights_and_zeros and each.data_type == onnx.TensorProto.INT8:
            values = np.uint8(onnx.numpy_helper.to_array(each).astype(int) + 128)
            each.CopyFrom(onnx.numpy_helper.from_array(values, each.name))
    return model


def features(model, inputs):
    return {n: x for n, x in results(model, inputs).items() if x.dtype.kind == "f" and x.size > 4}


def numbered(folder, arrays):
    folder.mkdir()
    for number, each in enumerate(arrays):
        np.save(folder / f"{number}.npy", each)
    return folder


def planes(height, width):
    return np.ascontiguousarray(photo(height, width).transpose(2, 0, 1)[None])


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("name", "picture", "stage"),
    [
        ("super_resolution", planes(224, 224)[:, :1] / 255, "DequantizeLinear"),
        ("yunet_dynamic", planes(160, 192), "DequantizeLinear"),
        ("yunet_dynamic", planes(160, 192), "QuantizeLinear"),
    ],
    ids=["super-resolution", "detector", "detector's integers"],
)
def test_a_correct_port_is_cleared(tmp_path, data_dir, name, picture, stage, per_channel):
    model, inputs = load(data_dir / "models" / f"{name}.onnx"), {"input": picture}
    onnx.save(model, source := tmp_path / "float.onnx")
    port = quantised(tmp_path, model, inputs, per_channel=per_channel)
    dumps = [port.get(f"{n}_{stage}_Output", port.get(n)) for n in features(model, inputs)]
    folder = numbered(tmp_path / "port", [each for each in dumps if each is not None])
    found = tl.diagnose_layers(folder, source, inputs=inputs)
    assert found.ok, found
    assert found.verdict.endswith("as far as their noise lets one tell.")


def test_noise_that_a_fitted_scale_soaks_up_is_not_the_next_layers(tmp_path, data_dir):
    model = load(source := data_dir / "models" / "yunet_dynamic.onnx")
    inputs = {"input": planes(96, 96) / 127.5 - 1}  # So dim a picture leaves the heads very noisy.
    port = quantised(tmp_path, model, inputs, per_channel=True)
    dumps = [port.get(f"{n}_QuantizeLinear_Output", port.get(n)) for n in features(model, inputs)]
    folder = numbered(tmp_path / "port", [each for each in dumps if each is not None])
    assert tl.diagnose_layers(folder, source, inputs=inputs).first is None


@pytest.mark.parametrize("has_model", [True, False])
@pytest.mark.parametrize("number", [1, 2])
def test_a_skipped_residual_add_is_blamed_among_numbered_dumps(
    tmp_path, data_dir, number, has_model
):
    model = onnx.load(source := data_dir / "models" / "mobilenet_v2_035.onnx")
    inputs = {"input_1": planes(128, 128) / 127.5 - 1}
    right = features(model, inputs)
    node = [node for node in model.graph.node if node.op_type == "Add"][number]
    node.op_type = "Identity"
    del node.input[1:]
    folder = numbered(tmp_path / "port", features(model, inputs).values())
    reference = source if has_model else numbered(tmp_path / "right", right.values())
    found = tl.diagnose_layers(folder, reference, inputs=inputs if has_model else None)
    assert found.first.file.stem == str([*right].index(node.output[0]))


def test_float_layers_among_integer_ones_are_not_blamed_for_a_fitted_scale(tmp_path, data_dir):
    model = load(source := data_dir / "models" / "ultraface_rfb320.onnx")
    inputs = {"input": planes(240, 320) / 127.5 - 1}
    options = {"quant_format": quantization.QuantFormat.QOperator, "per_channel": True}
    port = quantised(
        tmp_path, model, inputs, activation_type=quantization.QuantType.QUInt8, **options
    )
    (folder := tmp_path / "port").mkdir()
    for name in features(model, inputs):
        if (dump := port.get(f"{name}_quantized", port.get(name))) is not None:
            np.save(folder / f"{name}.npy", dump)
    found = tl.diagnose_layers(folder, source, inputs=inputs)
    assert found.ok, found


def test_a_transposed_kernel_shows_where_every_layer_is_very_noisy(tmp_path, data_dir):
    model = load(source := data_dir / "models" / "super_resolution.onnx")
    inputs = {"input": planes(224, 224)[:, :1] / 255}
    conv = [node for node in model.graph.node if node.op_type == "Conv"][2]
    kernel = next(each for each in model.graph.initializer if each.name == conv.input[1])
    turned = onnx.numpy_helper.to_array(kernel).swapaxes(2, 3)
    kernel.CopyFrom(onnx.numpy_helper.from_array(turned, kernel.name))
    port = quantised(tmp_path, model, inputs)
    dumps = (port.get(f"{n}_DequantizeLinear_Output") for n in features(model, inputs))
    folder = numbered(tmp_path / "port", [each for each in dumps if each is not None])
    assert conv.output[0] in tl.diagnose_layers(folder, source, inputs=inputs).suspects


def test_a_count_that_meets_a_name_of_the_reference_by_chance_is_no_name(tmp_path, data_dir):
    model = load(data_dir / "models" / "super_resolution.onnx")
    right = features(model, inputs := {"input": planes(224, 224)[:, :1] / 255})
    (reference := tmp_path / "right").mkdir()
    for number, (name, values) in enumerate(right.items()):
        np.save(reference / f"{number:03}_{name}.npy", values)  # The first is 000_9.
    relu = [node for node in model.graph.node if node.op_type == "Relu"][2]
    relu.op_type = "Identity"
    found = tl.diagnose_layers(
        numbered(tmp_path / "port", features(model, inputs).values()), reference
    )
    assert found.first.name.endswith(f"_{relu.output[0]}")
