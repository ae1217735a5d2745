"""Blame in ports of real models, in six precisions. Run it as `faults.py` is run.

A port is the model, computed a node at a time with its weights and results rounded. Two in three
have a fault in one layer. The models are those in the folder that TENSORLAB_TEST_DATA names.
"""

import collections
import functools
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from faults import photo
from ml_dtypes import bfloat16

import tensorlab as tl

WEIGHTED = "Conv", "Gemm", "MatMul"
CURVES = "Relu", "Clip", "Sigmoid", "Softmax", "Tanh"
ARITHMETIC = *WEIGHTED, *CURVES, "Add", "Mul", "BatchNormalization", "MaxPool", "GlobalAveragePool"


def picture(random, channels, height, width):
    left, top, size = *random.uniform(0, 150, 2), random.uniform(200, 350)
    pixels = photo(height, width, box=(left, top, left + size, top + size))
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None, :channels])


def speech(random):
    turns = np.arange(576) * random.uniform(0.04, 0.1)
    wave = sum(np.sin(n * turns + random.uniform(0, 6)) / n for n in range(1, 14))
    state = np.float32(random.normal(0, 0.2, (2, 1, 128)))
    sound = np.float32(random.normal(wave / 4, 0.02))[None]
    return {"input": sound, "state": state, "sr": np.array(16000)}


def prompt(random):
    count, past = random.choice([1, 12]), 5
    names = (f"past_key_values.{n}.{each}" for n in range(3) for each in ("key", "value"))
    return {
        "input_ids": random.integers(0, 100, (1, count)),
        "attention_mask": np.ones((1, past + count), np.int64),
        "position_ids": np.arange(past, past + count)[None],
        **{name: np.float32(random.normal(0, 0.2, (1, 2, past, 8))) for name in names},
    }


MODELS = {
    "models/mnist_8": lambda random: {"Input3": picture(random, 1, 28, 28)},
    "models/cifar_cnn": lambda random: {"modelInput": picture(random, 3, 32, 32) / 127.5 - 1},
    "models/mobilenet_v2_035": lambda random: {"input_1": picture(random, 3, 128, 128) / 127.5 - 1},
    "models/yunet_dynamic": lambda random: {"input": picture(random, 3, 96, 96)},
    "models/silero_vad": speech,
    "decoders/tiny_llama": prompt,
}


def eight_bits(x, like=None):
    """With a zero point, on the range of `like`. A mask stays as it is."""
    ends = (x if like is None else like).astype(float)
    low, high = ends.min(initial=0), ends.max(initial=0)
    if not 0 < high - low < 1e4:
        return x
    step = (high - low) / 255
    return np.float32((x / step).round().clip(round(low / step), round(low / step) + 255) * step)


def by_filter(weights):
    others = tuple(range(1, weights.ndim)) if weights.ndim > 2 else 0
    steps = np.abs(weights).max(others, keepdims=True) / 127 + 1e-30
    return np.float32((weights / steps).round() * steps)


def short(dtype):
    return lambda x, like=None: np.float32(x.clip(-65504, 65504).astype(dtype))


def same(x, like=None):
    return x


# How a port rounds a layer's weights, the input that they multiply, and every result.
PORTS = {
    "float32": (same, same, same),
    "float16": (short(np.float16), same, short(np.float16)),
    "bfloat16": (short(bfloat16), same, short(bfloat16)),
    "int8 weights": (by_filter, same, same),
    "dynamic int8": (eight_bits, eight_bits, same),
    "static int8": (by_filter, same, eight_bits),
}


def channels(x):
    """The number of each element's channel, or feature."""
    return np.indices(x.shape, sparse=True)[1 if x.ndim == 4 else -1]


FAULTS = {
    "scale": lambda x, random: x * random.choice([0.5, 0.9, 1.05, 1.25]),
    "bias": lambda x, random: x + random.normal(0, x.std() / 8, channels(x).shape),
    "dead channel": lambda x, random: x * (channels(x) != random.integers(channels(x).size)),
    "clip": lambda x, _: x.clip(max=np.quantile(x, 0.97)),
    "leak": lambda x, _: np.where(x > np.median(x), x, 0.9 * x + 0.1 * np.median(x)),
    "curve": lambda x, _: np.tanh(x / (4 * x.std())) * 4 * x.std(),
    "shift": lambda x, _: np.roll(x, 1, -1),
    "border": lambda x, _: x * np.r_[np.ones(x.shape[-1] - 1), 0.7],
    "noise": lambda x, random: random.normal(x, x.std() / 5),
}


@functools.cache
def graph_of(name):
    source = Path(os.environ["TENSORLAB_TEST_DATA"], f"{name}.onnx")
    return source, tl.load_model(source, inputs=MODELS[name](np.random.default_rng(0)))._graph


def is_real(value):
    return isinstance(value, np.ndarray) and value.dtype == np.float32


def run(graph, inputs, port, right=None, broken=None, spoil=None):
    """Every float value of a port. Its ranges are those of the `right` values."""
    weigh, feed, store = PORTS[port]
    values, results = {**graph.constants, **inputs}, {}
    for node in graph.nodes:
        operands = {name: values[name] for name in node.reads}
        if node.op in WEIGHTED and (weights := node.reads[1]) in graph.constants:
            operands[node.reads[0]] = feed(values[node.reads[0]])
            operands[weights] = weigh(values[weights])
        for name, value in graph.compute(node, operands).items():
            if is_real(value):
                value = np.float32(spoil(value)) if name == broken else value
                is_stored = right and node.op in ARITHMETIC
                results[name] = value = store(value, right[name]) if is_stored else value
            values[name] = value
    return results


def sqnr(port, right, names):
    """The lowest among some values, in dB."""
    pairs = ((np.float64(port[name]), np.float64(right[name])) for name in names)
    shares = (np.linalg.norm(x - y) / (np.linalg.norm(y) + 1e-30) for x, y in pairs)
    return -20 * np.log10(max(shares) + 1e-7)


def make_port(seed):
    """The model's file and inputs, the right and the port's dumps, the layer at fault, its kind."""
    random = np.random.default_rng(seed)
    name, port, fault = (str(random.choice([*each])) for each in (MODELS, PORTS, FAULTS))
    (source, graph), inputs = graph_of(name), MODELS[name](random)
    right = run(graph, inputs, "float32")
    ops = [ARITHMETIC, ARITHMETIC, WEIGHTED, (*CURVES, "Add")][random.integers(4)]
    computed = {node.writes[0]: node.op for node in graph.nodes if node.writes[0] in right}
    dumped = [x for x in right if x in graph.outputs or (computed.get(x) in ops and right[x].size)]
    varied = [x for x in dumped if right[x].size >= 64 and 0 < np.ptp(right[x]) < 1e4]
    values, broken = run(graph, inputs, port, right), None
    clean = sqnr(values, right, graph.outputs)
    kind = "correct" if clean > 15 else "ruined"
    if kind == "correct" and random.random() < 2 / 3:
        broken = str(random.choice(varied))
        values = run(graph, inputs, port, right, broken, lambda x: FAULTS[fault](x, random))
        kind = "felt" if sqnr(values, right, graph.outputs) < min(clean - 6, 40) else "slight"
    words = f"{name}, {port}, {len(dumped)} dumps" + f", {fault} in {broken}" * bool(broken)
    dumps = ({name: each[name] for name in dumped} for each in (right, values))
    return source, inputs, *dumps, broken, kind, words


def blame(source, inputs, right, values):
    """The diagnosis against the model, and against a folder."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        for number, name in enumerate(right):
            file = f"{number}_{name.replace('/', '_').replace(':', '_')}"
            np.save(Path(ours, f"{file}.npy"), right[name])
            values[name].tofile(Path(theirs, f"{file}.bin"))
        return {
            "a model": tl.diagnose_layers(theirs, source, inputs=inputs),
            "a folder": tl.diagnose_layers(theirs, ours),
        }


def outcome(found, names, broken):
    if not found.first:
        return "all clear" if found.ok else "unchecked"
    is_right = names[int(found.first.file.name.partition("_")[0])] == broken
    return "blamed rightly" if is_right else "blamed wrongly"


def main(first=0, count=60):
    counts = collections.defaultdict(collections.Counter)
    for seed in range(first, first + count):
        source, inputs, right, values, broken, kind, words = make_port(seed)
        for against, found in blame(source, inputs, right, values).items():
            counts[kind, against][result := outcome(found, [*right], broken)] += 1
            if kind != "ruined" and (result == "blamed wrongly" or (kind == "felt" and found.ok)):
                print(seed, kind, words, "| against", against, "|", found.verdict, flush=True)
    for (kind, against), results in sorted(counts.items()):
        print(f"{results.total():,} {kind}, against {against}:", dict(results.most_common()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
