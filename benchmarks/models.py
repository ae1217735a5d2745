"""Whole models, host to host, against onnxruntime and MNN, and what tracing them costs."""

import ctypes
import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx

import tensorlab as tl
from benchmarks.timing import Row, peer_session, race
from tensorlab.core.devices.opencl.device import OpenCLDevice
from tensorlab.course.mobilenet import mobilenet_v2_onnx

SECONDS_PER_MODEL = 4.0
OUTSIDE = {
    "mobilenet_v2_035": (128, 2.0),
    "ultraface_rfb320": (320, 1.5),
    "yunet_dynamic": (320, 2.0),
    "ssd_mobilenet_v1": (256, None),
    "super_resolution": (224, 1.0),
}

Run = Callable[[], list[np.ndarray]]


def resnet50() -> onnx.ModelProto:
    """The onnx package's ResNet-50, with seeded weights.

    Its own are all one number, which makes every class equally likely however wrong the run is.
    """
    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    graph, random = model.graph, np.random.default_rng(0)
    shapes = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        if len(shape) == 1:  # a bias or a statistic, and a variance must be positive
            values = random.uniform(0.5, 1, shape)
        else:
            values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        weight = onnx.numpy_helper.from_array(values.astype(np.float32), node.output[0])
        graph.initializer.append(weight)
        graph.node.remove(node)
    # Early files list their weights as inputs too, and onnxruntime will not fold an input.
    constants = {each.name for each in graph.initializer}
    for listed in [each for each in graph.input if each.name in constants]:
        graph.input.remove(listed)
    model.ir_version = 9
    return model


def contenders(proto: onnx.ModelProto, side: int, device: OpenCLDevice) -> dict[str, Run]:
    """Our run and each peer's, which have been checked against onnxruntime's."""
    session = peer_session(proto.SerializeToString(), device)
    (wanted,) = session.get_inputs()
    shape = [1, *(extent if isinstance(extent, int) else side for extent in wanted.shape[1:])]
    inputs = {wanted.name: np.random.default_rng(0).random(shape, np.float32)}
    model = tl.load_model(proto, inputs=inputs, optimize=True)

    def ours() -> list[np.ndarray]:
        outputs = model.run(inputs, device=device, layout="NC4HW4", progress=False)
        return [output.numpy() for output in outputs.values()]

    runs = {"ours": ours, "onnxruntime": lambda: session.run(None, inputs)}
    if importlib.util.find_spec("MNN"):
        runs["MNN"] = mnn_run(proto, inputs, list(model.outputs), device.info.max_compute_units)
    for name, run in runs.items():
        share = 1e-2 if name == "MNN" else 1e-4  # its Winograd convolutions round more coarsely
        for _ in range(3):  # plain, recorded and replayed
            for found, expected in zip(run(), session.run(None, inputs), strict=True):
                tolerance = 1e-6 + share * np.abs(expected).max()
                np.testing.assert_allclose(found, expected, rtol=2e-3, atol=tolerance)
    return runs


def mnn_run(
    proto: onnx.ModelProto, inputs: dict[str, np.ndarray], outputs: list[str], threads: int
) -> Run:
    with tempfile.TemporaryDirectory() as folder, silenced():
        import _tools  # MNN's converter itself, without the wrapper that reports usage
        import MNN

        source, converted = f"{folder}/model.onnx", f"{folder}/model.mnn"
        onnx.save(proto, source)
        _tools.mnnconvert(["", "-f", "ONNX", "--modelFile", source, "--MNNModel", converted])
        runtime = MNN.nn.create_runtime_manager(({"numThread": threads, "precision": "high"},))
        module = MNN.nn.load_module_from_file(
            converted, list(inputs), outputs, runtime_manager=runtime
        )

    def run() -> list[np.ndarray]:
        given = [MNN.expr.const(x, x.shape, MNN.expr.NCHW) for x in inputs.values()]
        return [MNN.expr.convert(y, MNN.expr.NCHW).read().copy() for y in module.forward(given)]

    return run


@contextmanager
def silenced() -> Iterator[None]:
    """MNN prints to the process's own standard output, where the table goes."""
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        yield
        ctypes.CDLL(None).fflush(None)
    os.dup2(kept, 1)


def chosen_models() -> Iterator[tuple[str, onnx.ModelProto, int, float | None]]:
    """Each with the side of its picture, where the file leaves that open, and its target."""
    if folder := os.environ.get("TENSORLAB_TEST_DATA"):
        for name, (side, target) in OUTSIDE.items():
            yield name, onnx.load(Path(folder, "models", f"{name}.onnx")), side, target
    else:
        print(f"Left out {', '.join(OUTSIDE)}: TENSORLAB_TEST_DATA is not set.", file=sys.stderr)
    yield "MobileNet v2", mobilenet_v2_onnx(), 224, 1.2
    yield "ResNet-50", resnet50(), 224, 1.1


def runs(device: OpenCLDevice) -> Iterator[Row]:
    for name, proto, side, target in chosen_models():
        ours, peer, *others = contenders(proto, side, device).values()
        seconds, peer_seconds, traced_seconds = race(
            ours, peer, traced(ours), seconds=SECONDS_PER_MODEL
        )
        yield Row(f"`model.run`, {name}", "onnxruntime", target, seconds, peer_seconds)
        for mnn in others:
            yield Row(f"`model.run`, {name}", "MNN", None, *race(ours, mnn))
        yield Row(f"Traced run, {name}", "the run untraced", 1.2, traced_seconds, seconds)


def traced(run: Callable[[], object]) -> Callable[[], None]:
    def run_traced() -> None:
        with tl.Trace() as trace:
            run()
        assert trace.count("kernel")

    return run_traced
