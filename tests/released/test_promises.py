"""What was released keeps working. Each folder here is a record of one release: never edit it.

`surface.json` lists the public names, each with its parameters as (name, kind, has a default).
The pickles and `plan.csv` were written by that release. `notebooks` has its lessons' code cells.
"""

import inspect
import json
import pickle
import pkgutil
import runpy
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.course import check

RELEASE = Path(__file__).with_name("fb2fa52")
SURFACE = json.loads((RELEASE / "surface.json").read_text("utf-8"))
LIFETIMES = [("image", 0, 2, 400), ('=edges, "é"', 1, 3, 400), ("007", 2, 4, 800)]
OFFSETS = {"image": 0, '=edges, "é"': 800, "007": 0}


def breaks(released, function):
    """The ways in which a call that fitted the released parameters may not fit the function."""
    now = inspect.signature(function).parameters
    for position, (name, kind, has_default) in enumerate(released):
        if kind.startswith("VAR"):
            if kind not in (each.kind.name for each in now.values()):
                yield f"*{name} is gone"
            continue
        found = now.get(name) if kind == "KEYWORD_ONLY" else [*now.values(), None][position]
        if found is None or found.kind.name not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} cannot be passed as before"
        elif kind == "POSITIONAL_OR_KEYWORD" and found.name != name:
            yield f"{name} has moved"
        elif has_default and found.default is found.empty:
            yield f"{name} has lost its default"
    known = [name for name, _, _ in released]
    for name, each in now.items():
        if name not in known and each.default is each.empty and "VAR" not in each.kind.name:
            yield f"{name} is new and required"


def test_every_name_is_there_and_takes_the_same_calls():
    found = {name: pkgutil.resolve_name(name) for name in SURFACE}
    del found["tensorlab.State"]  # its parameters are Enum's, which change with Python
    faults = {name: list(breaks(SURFACE[name], found[name])) for name in found if SURFACE[name]}
    assert {name: why for name, why in faults.items() if why} == {}
    assert all(list(breaks([], found[name])) == [] for name in found if SURFACE[name] == [])


@pytest.mark.parametrize(
    "changed",
    [
        lambda b, a=1, *, c=2: 0,
        lambda a, b, *, c=2: 0,
        lambda a, *, b=1, c=2: 0,
        lambda a, b=1, *, d=2: 0,
        lambda a, b=1, *, c=2, d: 0,
        lambda a, /, b=1, *, c=2: 0,
    ],
)
def test_a_break_would_be_seen(changed):
    either = "POSITIONAL_OR_KEYWORD"
    released = [("a", either, False), ("b", either, True), ("c", "KEYWORD_ONLY", True)]
    assert not list(breaks(released, lambda a, b=1, c=2, *, d=3: 0))
    assert list(breaks(released, changed))


def test_star_imports_give_every_name():
    for name in SURFACE:
        module, _, last = name.rpartition(".")
        if inspect.ismodule(owner := pkgutil.resolve_name(module)):
            assert last in owner.__all__


def assert_is_the_stored_plan(plan):
    assert [(each.name, each.start, each.end, each.nbytes) for each in plan.lifetimes] == LIFETIMES
    assert (plan.offsets, plan.nbytes) == (OFFSETS, 1200)


def test_a_saved_plan_opens_and_is_saved_alike(tmp_path):
    plan = tl.read_plan(RELEASE / "plan.csv")
    assert_is_the_stored_plan(plan)
    assert tl.read_lifetimes(RELEASE / "plan.csv") == list(plan.lifetimes)
    plan.save(tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text("utf-8") == (RELEASE / "plan.csv").read_text("utf-8")


def test_pickled_objects_open_whole():
    stored = pickle.loads((RELEASE / "objects.pickle").read_bytes())
    tensor = stored["tensor"]
    assert type(tensor) is tl.Tensor
    assert (tensor.name, tensor.shape.axes, tensor.layout) == ("t", "HWC", tl.NC4HW4)
    assert np.array_equal(tensor, np.arange(30, dtype="float32").reshape(2, 3, 5))
    assert (stored["shape"], stored["shape"].axes) == ((2, 3, 5), "HWC")
    assert stored["layout"] == tl.Layout("NCHW", plane_align=4)
    assert stored["state"] is tl.State.DIRTY
    assert stored["lifetimes"] == [tl.Lifetime(*each) for each in LIFETIMES]
    assert_is_the_stored_plan(stored["plan"])
    assert "1,200 bytes" in stored["plan"].explain()
    assert tl.plan_memory(stored["lifetimes"]).nbytes == 1200


def test_pickled_results_open_whole():
    stored = pickle.loads((RELEASE / "results.pickle").read_bytes())
    assert stored["mapping"].texel((1, 4, 0, 2)) == (5, 2, 0)
    assert (stored["stats"].misses, stored["stats"].held_bytes) == (1, 4000)
    assert stored["trace"].events == stored["events"]
    assert [(e.tensor, e.nbytes) for e in stored["events"] if e.kind == "upload"] == [("x", 4000)]
    assert [each.nbytes for each in stored["trace"].lifetimes()] == [4000]
    for findings in (stored["findings"], stored["trace"].findings()):
        assert [each.kind for each in findings] == ["element_download"]
    assert (stored["kernel"].name, stored["key"].width) == ("k", 6)
    assert stored["plan"].peak.value_bytes == 96
    assert str(stored["diagnosis"]).startswith("The dump fits NC4HW4.")
    assert stored["copies"].host.tolist() == [1, 2]
    assert (stored["empty"].state, stored["empty"].dtype) == (tl.State.EMPTY, np.int8)


@pytest.mark.parametrize("name", ["objects.pickle", "results.pickle"])
def test_a_pickle_opens_before_tensorlab_is_imported(name):
    script = "import pickle, sys; print(len(pickle.load(open(sys.argv[1], 'rb'))))"
    assert int(subprocess.check_output([sys.executable, "-c", script, RELEASE / name])) >= 6


def code(path):
    cells = nbformat.read(path, as_version=4).cells if path.exists() else []
    return [cell.source for cell in cells if cell.cell_type == "code"]


@pytest.mark.slow
def test_learners_copies_of_the_notebooks_run(tmp_path):
    """One kernel serves them all, since starting it takes as long as a lesson."""
    notebook, today = nbformat.v4.new_notebook(), RELEASE.parents[2] / "notebooks"
    for path in sorted(RELEASE.glob("notebooks/*")):
        if code(path) != code(today / path.name):  # nbval runs today's
            cells = [f"%reset -f\nprint({path.name!r})", *code(path)]
            notebook.cells += map(nbformat.v4.new_code_cell, cells)
    nbclient.NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    printed = "".join(out.get("text", "") for cell in notebook.cells for out in cell.outputs)
    assert "01-strides.ipynb" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize("path", sorted(RELEASE.glob("solutions/*.py")), ids=lambda path: path.stem)
def test_right_answers_stay_right(path, opencl, capsys):
    for name, answer in runpy.run_path(path)["ANSWERS"].items():
        check(name, answer)
        assert capsys.readouterr().out.startswith(f"{name}: correct")
