"""NVIDIA's driver crashes if a window is released before a later one that overlaps it.
PoCL can crash or hang if a window is dropped while queued work still uses it.

A planned arena is full of such windows, and Python drops them in any order. pyopencl's handles
take no finaliser, so each window gets a second handle here, which is always the last to go.
"""

import ctypes
import threading
from typing import Any, NamedTuple

import pyopencl as cl

from tensorlab.core.events.with_blocks import in_turn


class _Window(NamedTuple):
    start: int
    end: int
    handle: Any
    whole: Any  # the buffer that it was cut from, which must outlast it too

    @property
    def is_in_use(self) -> bool:
        return bool(self.handle.reference_count > 1)


class OrderedWindows:
    def __init__(self) -> None:
        self._kept: dict[int, list[_Window]] = {}  # for each buffer, the oldest first
        self._lock = threading.RLock()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # Python's exit keeps no order either.

    def cut(self, whole: cl.Buffer, start: int, nbytes: int) -> cl.Buffer:
        return in_turn(self._lock, self._cut, whole, start, nbytes)

    def release_buffers(self) -> None:
        """Let go of those that nothing but unused windows keeps alive."""
        if self._kept:
            in_turn(self._lock, self._release_buffers)

    def _cut(self, whole: cl.Buffer, start: int, nbytes: int) -> cl.Buffer:
        self._release_unused(whole.int_ptr)
        window = whole.get_sub_region(start, nbytes)
        handles = (cl.Buffer.from_int_ptr(each.int_ptr) for each in (window, whole))
        kept = _Window(start, start + nbytes, *handles)
        self._kept.setdefault(whole.int_ptr, []).append(kept)
        return window

    def _release_buffers(self) -> None:
        for whole, windows in list(self._kept.items()):
            if not (windows and windows[-1].is_in_use):
                self._release_unused(whole)

    def _release_unused(self, whole: int) -> None:
        windows = self._kept.get(whole, [])
        for at, each in reversed(list(enumerate(windows))):
            is_needed = each.is_in_use or any(
                later.start < each.end and each.start < later.end for later in windows[at + 1 :]
            )
            if not is_needed:
                windows.pop(at).handle.release()
        if not windows:
            self._kept.pop(whole, None)
