"""When a test may skip. This file is at the root so that it covers the notebooks too."""

import os

import pytest

import tensorlab as tl


def pytest_collection_modifyitems(items):
    """Notebooks that are told to use OpenCL skip on a machine where it does not work."""
    cells = [item for item in items if item.path.suffix == ".ipynb"]
    try:
        if cells:
            tl.get_device("auto")
    except tl.TensorLabError as error:
        for cell in cells:
            cell.add_marker(pytest.mark.skip(reason=str(error)))


def pytest_sessionfinish(session):
    """CI installs every driver, browser and tool, so there a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("TENSORLAB_FORBID_SKIPS") and reporter.stats.get("skipped"):
        reporter.write_line("\nTENSORLAB_FORBID_SKIPS is set, and some tests were skipped.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
