"""Finding a device by name. One name gives one object, and that object is proven to work."""

import functools
import os
import threading
from types import ModuleType
from typing import TypeAlias

from tensorlab.core.devices import own_driver
from tensorlab.core.devices.cpu import CPU
from tensorlab.core.devices.device import Device
from tensorlab.core.events.with_blocks import in_turn
from tensorlab.errors import DeviceError, InvalidValueError, warn

DeviceLike: TypeAlias = Device | str

_lock = threading.RLock()
own_driver.offer_pyopencl()
own_driver.offer(own_driver.is_alone())  # now, in case the user's own pyopencl code runs first


def get_device(name: DeviceLike = "auto") -> Device:
    """The device called "cpu", "opencl", "opencl:PLATFORM:DEVICE" or "auto".

    "auto" is `TENSORLAB_DEVICE` if that is set, else OpenCL, else the CPU with one warning.

    >>> get_device("cpu")
    Device('cpu')
    """
    if isinstance(name, Device):
        return name
    if name == "auto":
        name = os.environ.get("TENSORLAB_DEVICE") or "auto"
    if name == "cpu":
        return CPU
    if name in ("auto", "opencl"):
        find = _best_available if name == "auto" else _opencl
        return in_turn(_lock, find, os.environ.get("PYOPENCL_CTX"))
    if isinstance(name, str) and name.startswith("opencl:"):
        return in_turn(_lock, _opencl, name.removeprefix("opencl:"))
    raise InvalidValueError(
        f'There is no device {name!r}. Try "cpu", "opencl", "opencl:PLATFORM:DEVICE" or "auto", '
        "here or in TENSORLAB_DEVICE. The command `tensorlab devices` lists them."
    )


def list_devices() -> list[Device]:
    """Every device that works, the CPU first."""
    return [found for found in survey().values() if isinstance(found, Device)]


def survey() -> dict[str, Device | DeviceError]:
    """Every device by name, or the reason why it does not work."""
    found: dict[str, Device | DeviceError] = {"cpu": CPU}
    try:
        names = list(_discovery().candidates())
    except DeviceError as error:
        return found | {"opencl": error}
    for name in names:
        try:
            found[name] = in_turn(_lock, _discovery().choose, name.removeprefix("opencl:"))
        except DeviceError as error:
            found[name] = error
    return found


def remedy() -> str:
    """What to do when no OpenCL device works."""
    if own_driver.was_missed():
        return (
            "The installed driver is not loaded: restart Python, and call tl.get_device() before "
            "you use pyopencl. If that does not help, run `tensorlab devices --install`."
        )
    return "To get a driver that works, run `tensorlab devices --install`."


@functools.cache
def _best_available(choice: str | None) -> Device:
    try:
        return _opencl(choice)
    except DeviceError as error:
        warn(f"Using the CPU device. {error}")
        return CPU


@functools.cache
def _opencl(choice: str | None) -> Device:
    discovery = _discovery()
    try:
        device: Device = discovery.choose(choice)
    except DeviceError as error:
        raise DeviceError(f"{error} {remedy()}") from None
    return device


def _discovery() -> ModuleType:
    """pyopencl is optional and slow to load, so it waits until OpenCL is asked for."""
    try:
        from tensorlab.core.devices.opencl import discovery
    except ImportError as error:
        raise DeviceError(
            f'pyopencl cannot be imported ({error}). It comes with the "opencl" extra of tensorlab.'
        ) from error
    return discovery
