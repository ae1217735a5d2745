"""Real models with their measured figures, small graphs from text, and onnxruntime's answers."""

import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tensorlab.errors import TensorLabWarning
from tensorlab.models.model import load_model

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text())
LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"


def pytest_generate_tests(metafunc):
    if "real_name" in metafunc.fixturenames:
        metafunc.parametrize("real_name", EXPECTED)
    if "trained_name" in metafunc.fixturenames:
        trained = [name for name in EXPECTED if not name.startswith("light_")]
        metafunc.parametrize("trained_name", trained)


@pytest.fixture
def expected():
    return EXPECTED


@pytest.fixture
def real_path(request):
    def find(name):
        folder = LIGHT if name.startswith("light_") else None
        return (folder or request.getfixturevalue("data_dir") / "models") / f"{name}.onnx"

    return find


@pytest.fixture
def load_real(real_path):
    def load(name, **options):
        inputs = dict(EXPECTED[name]["inputs"])
        if name == "silero_vad":
            inputs["sr"] = np.array(16000)
        with warnings.catch_warnings(action="ignore", category=TensorLabWarning):
            return load_model(real_path(name), inputs=inputs, **options)

    return load


@pytest.fixture
def parse():
    """A ModelProto from a graph in ONNX's text syntax, with weights given as arrays."""

    def build(text, *, opset=21, **weights):
        domains = f'"": {opset}, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1'
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]> g {text}")
        for name, array in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model

    return build


@pytest.fixture
def reference():
    """The outputs of a whole-model run in onnxruntime, by name."""

    def run(source, feeds):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
        session = onnxruntime.InferenceSession(source, options)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, feeds), strict=True))

    return run
