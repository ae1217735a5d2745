"""Makes every OpenCL device report, and keep to, the limits of an Apple silicon GPU.

Those are windows on multiples of 4,096 bytes, no float64, and a clock that ticks at 24 MHz. The
real driver still does the work. Python runs this file first when its folder is on PYTHONPATH, so
it reaches notebooks' kernels and other child processes too.
"""

import pyopencl as cl

ALIGNMENT = 4096


def impose(assign=setattr):
    extensions, window = cl.Device.extensions, cl.Buffer.get_sub_region
    nanoseconds = cl.Event.get_profiling_info

    def aligned_window(buffer, origin, size):
        return window(buffer, 1 if origin % ALIGNMENT else origin, size)  # every driver refuses 1

    assign(cl.Platform, "name", "Apple")
    assign(cl.Device, "name", "Apple M1")
    assign(cl.Device, "type", cl.device_type.GPU)
    assign(cl.Device, "mem_base_addr_align", 8 * ALIGNMENT)
    without_double = property(lambda device: extensions.__get__(device).replace("cl_khr_fp64", ""))
    assign(cl.Device, "extensions", without_double)
    assign(cl.Event, "get_profiling_info", lambda *asked: nanoseconds(*asked) * 3 // 125)
    assign(cl.Buffer, "get_sub_region", aligned_window)


if __name__ == "sitecustomize":
    impose()
