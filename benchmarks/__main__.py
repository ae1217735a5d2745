"""Time tensorlab beside its peers, check the results, and print Markdown tables."""

import argparse
import os
import platform
from importlib.metadata import version

import tensorlab as tl
from benchmarks import conversions, convolution, explorer, growth, models, overheads, profiles
from benchmarks.timing import table_head
from tensorlab.core.devices.opencl.device import OpenCLDevice

RACES = {
    "nc4hw4": conversions.nc4hw4,
    "nhwc": conversions.nhwc,
    "cpu": conversions.on_cpu,
    "transfers": overheads.transfers,
    "pools": overheads.pools,
    "add": overheads.launches,
    "conv": convolution.against_onnxruntime,
    "models": models.runs,
    "import": overheads.imports,
    "explorer": explorer.latency,
}
REPORTS = {
    "profile": profiles.of_models,
    "add-profile": profiles.of_add,
    "kernels": convolution.by_layout,
    "growth": growth.growth,
}


def describe(device: OpenCLDevice) -> str:
    packages = (f"{name} {version(name)}" for name in ("numpy", "pyopencl", "onnxruntime"))
    return (
        f"{device.description}, {device.info.max_compute_units} compute units. "
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, {', '.join(packages)}."
    )


def main() -> None:
    known = [*RACES, *REPORTS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--device", default="opencl", help="opencl, or opencl:PLATFORM:DEVICE")
    options = parser.parse_args()
    names = options.names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(known)}")
    try:
        device = tl.get_device(options.device)
    except tl.TensorLabError as error:
        parser.error(str(error))
    if device.kind != "opencl":
        parser.error(f"the benchmarks need an OpenCL device, and {device} is not one")

    print(describe(device))
    if RACES.keys() & names:
        print("\n" + table_head("Work", "Peer", "Ours", "Peer's", "Ratio", "Target"))
    for name in (name for name in known if name in names):
        if name in REPORTS:
            print()
        for line in (RACES | REPORTS)[name](device):
            print(line, flush=True)


if __name__ == "__main__":
    main()
