"""Which tests run, and when one may skip. This file is at the root to cover the notebooks too."""

import itertools
import os

import pytest

import tensorlab as tl

# A browser, a simulator, and the outside models.
SLOW_FIXTURES = {"running_lab", "grind", "data_dir", "real_path"}


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="no slow test, and two cases of each of the others"
    )
    parser.addoption(
        "--twice", action="store_true", help="with nbval, run each cell again, from the last up"
    )


@pytest.hookimpl(tryfirst=True)  # before -m looks at the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        fixtures = set(getattr(item, "fixturenames", ()))
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "opencl" in fixtures | {each for each in parameters if isinstance(each, str)}:
            item.add_marker("driver")
        if fixtures & SLOW_FIXTURES:
            item.add_marker("slow")
    if config.getoption("quick"):
        items[:] = first_and_last_cases(i for i in items if not i.get_closest_marker("slow"))
    if config.getoption("twice"):
        items[:] = there_and_back(items)
    skip_without_the_device([item for item in items if item.path.suffix == ".ipynb"])


def first_and_last_cases(items):
    for _, group in itertools.groupby(items, lambda item: item.nodeid.partition("[")[0]):
        first, *others = group
        yield from [first, *others[-1:]]


def there_and_back(cells):
    """A learner runs cells again in any order, and each must still show what the text says."""
    for notebook, group in itertools.groupby(cells, lambda cell: cell.parent):
        first_runs = list(group)
        yield from first_runs
        for each in reversed(first_runs):
            same = {"cell_num": each.cell_num, "cell": each.cell, "options": each.options}
            yield type(each).from_parent(notebook, name=f"{each.name} again", **same)


def skip_without_the_device(cells):
    """Notebooks that are told to use OpenCL skip on a machine where it does not work."""
    try:
        if cells:
            tl.get_device("auto")
    except tl.TensorLabError as error:
        for cell in cells:
            cell.add_marker(pytest.mark.skip(reason=str(error)))


def pytest_sessionfinish(session):
    """CI installs every driver, browser and tool, so there only a device's limits excuse a skip."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skips = reporter.stats.get("skipped", []) if reporter else []
    is_excused = all("not on this device" in str(skip.longrepr) for skip in skips)
    if os.environ.get("TENSORLAB_FORBID_SKIPS") and not is_excused:
        reporter.write_line("\nTENSORLAB_FORBID_SKIPS is set, and some tests were skipped.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
