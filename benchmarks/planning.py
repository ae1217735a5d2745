"""How small the plans are and how long they take. Prints Markdown tables.

Run `python benchmarks/planning.py [packing] [models] [scale]`. The first two read the folder of
outside test files that TENSORLAB_TEST_DATA names. Greedy by size is the peer in every row.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from tensorlab.errors import TensorLabWarning
from tensorlab.planning.files import read_lifetimes
from tensorlab.planning.lifetime import Lifetime
from tensorlab.planning.strategies import plan_memory


def packing():
    """MiniMalloc's challenging problems, with 30 s each to fit the capacity in their names."""
    for path in sorted(data_folder().glob("lifetimes/[A-Z].*.csv")):
        capacity = int(path.suffixes[0][1:])
        yield path.name, read_lifetimes(path), {"capacity": capacity, "time_limit": 30}


def models():
    """Real graphs, with the default 2 s to reach the lower bound."""
    import onnx

    from tensorlab.models.model import load_model

    folder = data_folder() / "models"
    light = Path(onnx.__file__).parent / "backend/test/data/light"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        inputs = expected["inputs"] | ({"sr": np.array(16000)} if name == "silero_vad" else {})
        path = (light if name.startswith("light_") else folder) / f"{name}.onnx"
        with warnings.catch_warnings(action="ignore", category=TensorLabWarning):
            lifetimes = load_model(path, inputs=inputs).lifetimes()
        yield name, lifetimes, {}


def scale():
    """10,000 random lifetimes, from a few alive at a time to thousands."""
    random = np.random.default_rng(0)
    for longest in (10, 300, 10_000):
        starts = random.integers(0, 10_000, 10_000)
        ends = starts + random.integers(1, longest + 1, 10_000)
        sizes = random.integers(1, 2**20, 10_000)
        rows = enumerate(zip(starts, ends, sizes, strict=True))
        yield f"lives of up to {longest:,} steps", [Lifetime(str(i), *row) for i, row in rows], {}


def data_folder():
    folder = os.environ.get("TENSORLAB_TEST_DATA")
    return Path(folder or sys.exit("Set TENSORLAB_TEST_DATA to the folder of outside test files."))


def timed_plan(lifetimes, **options):
    began = time.process_time()
    plan = plan_memory(lifetimes, **options)
    return plan, time.process_time() - began


def print_table(cases):
    print(f"\n{cases.__doc__}\n")
    print("| Problem | Lifetimes | By size / bound | CPU s | Best / bound | CPU s | Goal met |")
    print("|---|--:|--:|--:|--:|--:|---|")
    for name, lifetimes, options in cases():
        cells = [name, f"{len(lifetimes):,}"]
        for strategy in ("by_size", "best"):
            plan, seconds = timed_plan(lifetimes, strategy=strategy, **options)
            cells += [f"{plan.nbytes / plan.lower_bound:.3f}", f"{seconds:.2f}"]
        cells.append("yes" if plan.nbytes <= options.get("capacity", plan.lower_bound) else "no")
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    tables = {"packing": packing, "models": models, "scale": scale}
    for name in sys.argv[1:] or tables:
        print_table(tables.get(name) or sys.exit(f"Choose from {', '.join(tables)}."))
