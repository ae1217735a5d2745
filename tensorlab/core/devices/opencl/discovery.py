"""Which OpenCL devices exist, and which of them can really launch a kernel."""

import functools
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from tensorlab.core.devices import own_driver
from tensorlab.core.devices.opencl.device import OpenCLDevice, device_for
from tensorlab.errors import DeviceError

PROBE = Path(__file__).with_name("probe.py")
PROBE_SECONDS = 120
POCL = "Portable Computing Language"

# What a failed probe printed, and what that means. The first that fits is told.
CAUSES = {
    "unknown target CPU": "its compiler is too old for this processor",
    "linker command failed": "it finds no linker, or none of the C libraries to link with",
    "persistent_dict": "pyopencl cannot write its cache: set XDG_CACHE_HOME to your own folder",
    "clBuildProgram failed": "its compiler fails",
    "instead of 42": "it computes a wrong answer",
    "": "it crashes",
}


def candidates() -> dict[str, cl.Device]:
    """The devices that the drivers list, by name, the most promising first."""
    _load_drivers()
    try:
        platforms = cl.get_platforms()
    except cl.Error as error:
        raise DeviceError("No OpenCL driver was found.") from error
    found: dict[str, cl.Device] = {}
    for p, platform in enumerate(platforms):
        with suppress(cl.Error):  # one broken driver must not hide the others
            found |= {f"opencl:{p}:{d}": each for d, each in enumerate(platform.get_devices())}
    if not found:
        raise DeviceError(
            "No OpenCL driver lists a device. PoCL does that when it cannot write to its cache: "
            "set POCL_CACHE_DIR to a folder of your own."
        )
    return dict(sorted(found.items(), key=lambda item: _promise(item[1]), reverse=True))


@functools.cache
def _load_drivers() -> None:
    """Load our own driver too, unless a GPU works without it."""
    own_driver.offer(False)
    if own_driver.library() and (own_driver.is_alone() or _probe("opencl:gpu") is not None):
        own_driver.offer()
    with suppress(cl.Error):
        cl.get_platforms()
    own_driver.offer(not own_driver.was_missed())  # child processes must number devices as we do


def _promise(device: cl.Device) -> tuple[bool, bool, list[int]]:
    """GPUs come first, then the processor's own drivers, then PoCLs from the newest down."""
    is_pocl = device.platform.name == POCL
    version = re.findall(r"\d+", device.driver_version)[:2] if is_pocl else []
    return bool(device.type & cl.device_type.GPU), not is_pocl, list(map(int, version))


def choose(choice: str | None) -> OpenCLDevice:
    """The first working device that fits "PLATFORM:DEVICE", each a number or part of a name."""
    listed = candidates()
    wanted = (choice or "").lower().split(":", 1)
    failures = []
    for name, device in listed.items():
        parts = zip(wanted, name.split(":")[1:], (device.platform.name, device.name), strict=False)
        if all(w == number if w.isdigit() else w in label.lower() for w, number, label in parts):
            if (cause := _probe(name)) is None:
                return open_proven(name)
            driver = f"{device.platform.name} {device.driver_version}"
            failures.append(f"{name} ({driver}) cannot launch a kernel, because {cause}.")
    available = "; ".join(f"{n} is {d.name} on {d.platform.name}" for n, d in listed.items())
    raise DeviceError(" ".join(failures) or f"No OpenCL device fits {choice!r}: {available}.")


@functools.cache
def open_proven(name: str) -> OpenCLDevice:
    return device_for(cl.Context([candidates()[name]]), name)


@functools.cache
def _probe(name: str) -> str | None:
    """Why the device does not work, or None if it does.

    PoCL's cache of compiled kernels saves seconds, but a linked one would hide a missing linker.
    """
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    kept = Path(caches, "tensorlab", "probe")
    try:
        with suppress(OSError):
            for linked in kept.rglob("*.so"):
                linked.unlink(missing_ok=True)
            if _launch(name, kept).returncode == 0:
                return None
        with tempfile.TemporaryDirectory() as fresh:  # the kept cache may be what failed
            result = _launch(name, Path(fresh))
    except subprocess.TimeoutExpired:
        return f"it gave no answer in {PROBE_SECONDS} s"
    causes = (cause for sign, cause in CAUSES.items() if sign in result.stderr)
    return next(causes) if result.returncode else None


def _launch(name: str, cache: Path) -> subprocess.CompletedProcess[str]:
    same_modules = os.pathsep.join(map(str, sys.path))
    return subprocess.run(
        [sys.executable, "-P", str(PROBE), *name.split(":")[1:]],
        env=os.environ | {"POCL_CACHE_DIR": str(cache), "PYTHONPATH": same_modules},
        capture_output=True,
        errors="replace",
        timeout=PROBE_SECONDS,
    )
