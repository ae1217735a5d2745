"""All-clears for tables whose columns are in different units. Run it as `faults.py` is run.

A fault in a faint column hardly adds to the error of the whole. Each table is put to
`diagnose_layout`, and to `diagnose_layers` as the output after one exact layer.
"""

import collections
import sys
import tempfile
from pathlib import Path

import numpy as np
from faults import sigmoid
from ml_dtypes import bfloat16

import tensorlab as tl


def table(random):
    """The name of a kind of table, and one of that kind, with a row for each field."""
    count = random.choice([24, 24, 100, 300, 2100])

    def normal(fields):
        return random.normal(size=(fields, count))

    def even(fields, high=1):
        return random.uniform(0, high, (fields, count))

    def scores(fields):
        return sigmoid(2 * normal(fields) - random.choice([1, 4]))

    kinds = {
        "pose": [even(4, 640), *(x for _ in range(5) for x in (scores(1), even(2, 640)))],
        "detections": [even(1, 80).round(), scores(1), even(4, random.choice([1, 300]))],
        "masks": [even(4, 640), scores(6), normal(8)],
        "turned boxes": [even(4, 1024), scores(3), even(1, 3) - 1.5],
        "hidden states": [normal(20), 60 * normal(2), normal(25), normal(1) + 100],
        "points": [30 * normal(2), normal(1), even(1)],
        "colour and depth": [even(3), even(1, 4500) + 500],
        "flow": [20 * normal(2), even(1)],
        "spectrum": [np.exp(normal(20)) * np.logspace(1, -2, 20)[:, None]],
        "features": [(normal(9) + 1) * 10 ** random.uniform(-1, 3, (9, 1))],
        "rectified": [(normal(16) + normal(16)[:, :1] / 2).clip(0) * np.exp(normal(16)[:, :1])],
    }
    name = random.choice(list(kinds))
    return name, np.float32(np.vstack(kinds[name]))


FAULTS = {
    "scale": lambda x, _: 0.8 * x,
    "offset": lambda x, _: x + x.std() / 2,
    "negation": lambda x, _: -x,
    "zero": lambda x, _: 0 * x,
    "mean": lambda x, _: 0 * x + x.mean(),
    "half": lambda x, _: x * (np.arange(x.size) < x.size // 2),
    "clip": lambda x, _: x.clip(max=np.quantile(x, 0.7)),
    "steps": lambda x, _: (x / (2 * x.std() or 1)).round() * 2 * x.std(),
    "shuffle": lambda x, random: random.permutation(x),
    "roll": lambda x, _: np.roll(x, 1),
    "noise": lambda x, random: x + random.normal(0, 0.7 * x.std(), x.size),
}


def store(x, way):
    steps = np.abs(x).max(axis=1, keepdims=True) / 127 + 1e-30
    return np.float32((x / steps).round() * steps if way == "steps" else x.astype(way))


def make_table(seed):
    """The dump, the reference, the fault, if it is ten times the noise and rounding, and words."""
    random = np.random.default_rng(seed)
    name, reference = table(random)
    kind = random.choice([*FAULTS, "", ""])
    fields = random.choice(len(reference), random.integers(1, 3), replace=False)
    spoilt = reference.astype(float)
    for field in fields if kind else []:
        spoilt[field] = FAULTS[kind](spoilt[field], random)
    noise = random.choice([0, 0.001, 0.005])
    way = ["float32", "float16", bfloat16, "steps"][random.integers(4)]
    dump = store(spoilt * random.normal(1, noise, spoilt.shape), way)
    harm, rounding = np.square([spoilt - reference, dump - spoilt]).mean(axis=2)
    fault = "" if not kind else "felt" if (harm > 100 * rounding + 1e-12).any() else "slight"
    turn = np.transpose if random.random() < 0.5 else np.asarray
    words = f"{name}, {kind} in {fields}, noise {noise}, {getattr(way, '__name__', way)}"
    return *(np.ascontiguousarray(turn(x)[None]) for x in (dump, reference)), fault, words


def as_output(dump, reference):
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        for folder, output in (ours, reference), (theirs, dump):
            np.save(Path(folder, "0_hidden.npy"), np.sin(np.arange(800, dtype=np.float32)))
            np.save(Path(folder, "1_output.npy"), output)
        return tl.diagnose_layers(theirs, ours)


def main(first=0, count=200):
    tables, passed = collections.Counter(), collections.Counter()
    for seed in range(first, first + count):
        dump, reference, fault, words = make_table(seed)
        found = tl.diagnose_layout(dump, reference)
        answers = {"layout": found.ok, "layers": as_output(dump, reference).ok}
        tables[fault] += 1
        passed.update((fault, name) for name, is_ok in answers.items() if is_ok)
        if fault != "slight" and bool(fault) in answers.values():
            print(seed, reference.shape, words, answers, "|", found.verdict, flush=True)
    for fault, title in {"felt": "a fault", "slight": "a slight fault", "": "no fault"}.items():
        layout, layers = passed[fault, "layout"], passed[fault, "layers"]
        print(f"Of {tables[fault]:,} with {title}, {layout:,} pass, and {layers:,} as an output.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
