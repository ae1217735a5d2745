"""Fixtures for every test: the devices, and the outside test data."""

import functools
import gc
import itertools
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import tensorlab as tl

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_garbage():
    """An earlier test's tensors must not be freed inside this test's trace."""
    gc.collect()
    gc.freeze()  # so that the next collection looks only at what is new


@pytest.fixture(scope="session")
def opencl():
    try:
        return tl.get_device("opencl")
    except tl.TensorLabError as error:
        pytest.skip(f"no working OpenCL driver: {error}")


@pytest.fixture
def clock(opencl):
    if not opencl.info.profiling_timer_resolution:
        pytest.skip("not on this device: it has no clock")


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return tl.get_device("cpu") if request.param == "cpu" else request.getfixturevalue("opencl")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("TENSORLAB_TEST_DATA")
    if not folder:
        pytest.skip("TENSORLAB_TEST_DATA does not name the folder of outside test files")
    return Path(folder).resolve()


@pytest.fixture
def interruptions(monkeypatch):
    """Yields functions, each of which calls an action and presses Interrupt at another line.

    The first presses nothing, and notes which lines are run in `places`. Each line is then
    interrupted the first time that it runs, and the last. A function gives the error, to be kept
    as Jupyter keeps it.
    """
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)  # it may land in a __del__

    def interruptions(places):
        lines, is_watched = [], functools.cache(lambda filename: filename.startswith(places))

        def call(action, number=None):
            counter, error = itertools.count(), KeyboardInterrupt(f"at line {number} of the run")

            def enter(frame, *_):
                return watch if is_watched(frame.f_code.co_filename) else None

            def watch(frame, event, _):
                if event == "line" and number is None:
                    lines.append((frame.f_code, frame.f_lineno))
                elif event == "line" and next(counter) == number:
                    raise error
                return watch

            before = sys.gettrace()
            sys.settrace(enter)
            try:
                # A generator, as raising at the end of a handler leaves its error "being handled".
                next(action() for _ in range(1))
            except KeyboardInterrupt:
                assert number is not None
            finally:
                sys.settrace(before)
            return error

        yield call
        numbered = [(line, number) for number, line in enumerate(lines)]
        assert len(numbered) > 10
        for number in sorted({*dict(numbered).values(), *dict(numbered[::-1]).values()}):
            yield functools.partial(call, number=number)

    return interruptions
