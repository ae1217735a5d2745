"""Running a learner's `pack4` in a process that can be spared.

A kernel can loop for ever or write all over memory.
"""

import faulthandler
import os
import subprocess
import tempfile

import numpy as np

import tensorlab as tl
from tensorlab.core.layouts.shape import Array
from tensorlab.models.engines.apart import call_apart

TIME_LIMIT_SECONDS = 15
# Both buffers run on into marked elements, which show up a small slip of an index.
UNWRITTEN, GUARD = -1, 4096


def run_kernel(source: str, device: str, images: list[Array]) -> list[Array] | str:
    """What the kernel leaves in `out` for each image, or else why there is nothing to show."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            job = source, device, images, TIME_LIMIT_SECONDS
            outcome: list[Array] | str = call_apart(f"{__name__}:_pack", folder, *job)
    except subprocess.CalledProcessError as end:
        if b"Timeout (" in end.output:
            return f"It was stopped after {TIME_LIMIT_SECONDS} seconds."
        return f"It crashed its process (exit status {end.returncode})."
    return outcome


def _pack(source: str, name: str, images: list[Array], seconds: float) -> list[Array] | str:
    from tensorlab.core.devices.opencl import discovery  # pyopencl is optional

    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"  # or it compiles again for each image
    device, results = discovery.open_proven(name), []  # the parent's proof, which takes seconds
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # An endless loop may print.
    faulthandler.dump_traceback_later(seconds, exit=True)  # Starting up is not the kernel's time.
    try:
        kernel = tl.Kernel(source, "pack4")
        for image in images:
            size, numbers = tl.NC4HW4.storage_size(image.shape), (image.shape[1], image[0, 0].size)
            guarded = np.pad(image.ravel().astype(np.float32), (0, GUARD), constant_values=np.nan)
            x = tl.Tensor(guarded, device=device)
            out = tl.Tensor(np.full(size + GUARD, UNWRITTEN, np.float32), device=device)
            kernel(x, out, *numbers, reads=[x, out], writes=[out], global_size=size)
            results.append(out.numpy())
    except tl.TensorLabError as error:
        return str(error)
    return results
