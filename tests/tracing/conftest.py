import threading
from contextlib import contextmanager

import pytest


@pytest.fixture
def held_queue(opencl):
    """A block whose OpenCL commands cannot start until `seconds` after it began."""
    import pyopencl as cl

    @contextmanager
    def hold(seconds):
        gate = cl.UserEvent(opencl.context)
        cl.enqueue_barrier(opencl.queue, wait_for=[gate])
        timer = threading.Timer(seconds, gate.set_status, [cl.command_execution_status.COMPLETE])
        timer.start()
        try:
            yield
        finally:
            timer.join()

    return hold


@pytest.fixture
def clock_while_held(opencl, clock):
    if "NVIDIA" in opencl.info.platform.name:
        pytest.skip("not on this device: it times a command only from when a user event lets it go")
