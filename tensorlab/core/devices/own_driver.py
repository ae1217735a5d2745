"""Where `tensorlab devices --install` keeps its OpenCL driver, and how OpenCL comes to see it.

OpenCL's loader looks for drivers once, when a process first asks for the platforms. It adds those
in OCL_ICD_FILENAMES to the system's own, so ours hides none. But ours brings a compiler that can
crash a GPU driver's in the same process, so it is kept away from a GPU that works.
"""

import glob
import os
import sys
from pathlib import Path

VARIABLE = "OCL_ICD_FILENAMES"
# A Mac's driver comes with a pyopencl. It lies alone here, at the depth that it was built for.
BINDINGS = f"lib/{sys.implementation.cache_tag}/bindings"


def folder() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(os.path.abspath(data), "tensorlab", "pocl")


def library() -> str | None:
    """The driver's file, if it is installed."""
    path = str(folder() / "lib" / "libpocl.so")
    return path if os.path.exists(path) else None


def offer_pyopencl() -> None:
    if os.path.isdir(bindings := folder() / BINDINGS):
        sys.path.insert(0, str(bindings))


def offer(wanted: bool = True) -> None:
    """Name the driver to the loader, here and in child processes; or take that back."""
    ours, theirs = library(), _theirs()
    os.environ.pop(VARIABLE, None)
    if files := [*theirs, ours] if ours and wanted else theirs:  # an empty list crashes the loader
        os.environ[VARIABLE] = ":".join(files)


def _theirs() -> list[str]:
    return [each for each in os.environ.get(VARIABLE, "").split(":") if each not in ("", library())]


def is_alone() -> bool:
    """Whether the loader knows of no driver but ours and pip's, so that there can be no GPU."""
    redirected = os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH")
    return not (redirected or _theirs() or glob.glob("/etc/OpenCL/vendors/*.icd"))


def was_missed() -> bool:
    """Whether the driver is installed, and yet this process has not loaded it."""
    if ours := library():
        return os.fsencode(os.path.realpath(ours)) not in Path("/proc/self/maps").read_bytes()
    return False
