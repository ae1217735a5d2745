"""Bringing an OpenCL driver that needs no compiler, no conda and no root: conda-forge's PoCL."""

import asyncio
import re
import shutil
import sys
import sysconfig
import time
from pathlib import Path

from tensorlab.core.devices import own_driver
from tensorlab.core.devices.device import Device
from tensorlab.core.devices.registry import get_device
from tensorlab.errors import DeviceError, MissingExtraError

CHANNEL = "conda-forge"
PYTHON = sysconfig.get_python_version()
PACKAGES = {
    # PoCL runs a linker for every kernel, and finds this one beside itself.
    "linux": ["pocl-cpu 7.*", "ld_impl_{platform}"],
    # Pip's pyopencl can load only Apple's driver. This one loads PoCL, and Apple's by the wrapper.
    "darwin": ["pocl-cpu 7.*", "ocl_icd_wrapper_apple", "pyopencl", f"python {PYTHON}.*"],
}
OLD_POCL = re.compile(r"Portable Computing Language, [0-6]\.")

# Where our driver cannot be used, what to install instead.
ADVICE = {
    "darwin": "conda-forge has no PoCL for this Mac and this Python. Try the conda route, which "
    "brings its own Python: `conda env create -f environment.yml`.",
    "win32": "On Windows, install your GPU's driver, or Intel's CPU Runtime for OpenCL.",
    "other": "conda-forge has no PoCL for this system. Install your GPU's OpenCL driver, or the "
    "system's own PoCL package, such as pocl-opencl-icd.",
}


def ensure_driver(*, upgrade: bool = False) -> Device | None:
    """The best device that works already; or else None, once a driver has been installed.

    With `upgrade`, an older PoCL is not good enough. Only a new process sees the new driver.
    """
    was_there = own_driver.folder().exists()
    try:
        device = get_device("opencl:")  # any, whatever PYOPENCL_CTX asks for
    except DeviceError as error:
        if isinstance(error.__cause__, ImportError):
            raise MissingExtraError(str(error)) from error
    else:
        if not (upgrade and OLD_POCL.search(device.description)):
            return device
    if sys.platform not in PACKAGES:
        raise DeviceError(ADVICE.get(sys.platform, ADVICE["other"]))
    install(replace=was_there)
    return None


def install(*, replace: bool = False) -> None:
    """Put the driver in its folder, whole or not at all. A later call reuses the downloads."""
    import fcntl  # not on Windows

    folder = own_driver.folder()
    work = folder.with_suffix(".partial")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if replace or not folder.exists():  # another process may just have done it
            shutil.rmtree(work / "driver", ignore_errors=True)
            asyncio.run(_fetch(work / "driver", work / "downloads", folder))
            for package in work.glob(f"driver/lib/python{PYTHON}/site-packages/pyopencl"):
                shutil.copytree(package, work / "driver" / own_driver.BINDINGS / "pyopencl")
            shutil.rmtree(folder, ignore_errors=True)
            (work / "driver").rename(folder)
        shutil.rmtree(work, ignore_errors=True)


async def _fetch(target: Path, downloads: Path, home: Path) -> None:
    """Unpack the packages in `target`, prepared to run from `home`."""
    try:
        import rattler
        from rattler.exceptions import GatewayError, InstallerError, SolverError
    except ImportError as error:
        raise MissingExtraError('Installing a driver needs the "opencl" extra.') from error

    client = rattler.Client(timeout=600)
    try:
        records = await rattler.solve(
            [CHANNEL],
            [each.format(platform=rattler.Subdir.current()) for each in PACKAGES[sys.platform]],
            gateway=rattler.Gateway(downloads, client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(f"Installing the OpenCL driver PoCL ({megabytes:.0f} MB) in {home}", flush=True)
        await rattler.install(
            records, target, downloads, client=client, alternative_target_prefix=home
        )
        print()  # the progress bar leaves its line open
    except SolverError as error:
        raise DeviceError(ADVICE.get(sys.platform, ADVICE["other"])) from error
    except GatewayError as error:
        raise DeviceError(
            "Cannot reach conda-forge for an OpenCL driver. When you are online, run "
            "`tensorlab devices --install`."
        ) from error
    except InstallerError as error:
        raise DeviceError(
            f"The OpenCL driver was not installed ({str(error).splitlines()[0]}). Check the "
            "network and the free disk space, then run `tensorlab devices --install`."
        ) from error
    finally:
        time.sleep(0.2)  # rattler's threads crash a Python that exits while they are finishing
