"""Where the time of a model's run goes, and that of one small operation."""

import cProfile
import pstats
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tensorlab as tl
from benchmarks.models import Run, chosen_models, contenders
from benchmarks.timing import duration, race, table_head, table_line
from tensorlab.core.devices.opencl.device import OpenCLDevice


def of_models(device: OpenCLDevice) -> Iterator[str]:
    parts = "Input", "Convolutions", "Other kernels", "Outputs", "The rest"
    yield table_head("Model", "Kernels", *parts, "Whole run", "onnxruntime")
    for name, proto, side, _ in chosen_models():
        ours, peer, *_ = contenders(proto, side, device).values()
        yield table_line(name, *profile(ours, peer, device))


def profile(ours: Run, peer: Run, device: OpenCLDevice) -> list[object]:
    """Kernels are timed by the driver. The input and the outputs are timed by themselves."""
    rounds = []

    def traced() -> tl.Trace:
        with tl.Trace() as trace:
            ours()
        rounds.append([event.copy_seconds for event in trace.events if event.kind == "kernel"])
        return trace

    trace, outputs = traced(), [tl.Tensor(each, device=device) for each in ours()]
    kernels = [event for event in trace.events if event.kind == "kernel"]
    is_conv = np.array([event.op == "conv2d" for event in kernels])
    upload = next(event for event in trace.events if event.kind == "upload")
    image = np.zeros(upload.shape, np.float32)
    fed = tl.Tensor(image, layout=upload.layout, device=device)

    def feed() -> None:
        fed[...] = image
        fed.flush()

    def read() -> None:
        for output in outputs:
            output.drop_cache()
            output.numpy()

    feeding, reading, whole, peers, _ = race(feed, read, ours, peer, traced, seconds=6)
    seconds = np.array(min(rounds, key=sum))
    parts = [feeding, seconds[is_conv].sum(), seconds[~is_conv].sum(), reading]
    return [len(kernels), *(f"{1e3 * s:.2f}" for s in (*parts, whole - sum(parts), whole, peers))]


def of_add(device: OpenCLDevice) -> Iterator[str]:
    """The shares are cProfile's, which makes short functions look longer than they are."""
    x, calls = tl.Tensor(np.ones(512, np.float32), device=device), 1000

    def add() -> None:
        for _ in range(calls):
            total = tl.ops.add(x, x)
        total.numpy()

    (seconds,) = race(add)
    with cProfile.Profile(builtins=False) as profiler:
        add()
    shares, counts = Counter[str](), Counter[str]()
    for (file, _, _), (count, _, own, *_) in pstats.Stats(profiler).stats.items():
        folder, package = Path(file).parent, Path(tl.__file__).parent
        is_ours = folder.is_relative_to(package)
        part = f"`{'/'.join(folder.relative_to(package).parts[:2])}`" if is_ours else "Others"
        shares[part] += own
        counts[part] += count
    yield table_head(f"`add`, {duration(seconds / calls)}", "Python calls", "Share of the time")
    for part, own in shares.most_common():
        if counts[part] >= calls:
            yield table_line(part, counts[part] // calls, f"{own / shares.total():.0%}")
