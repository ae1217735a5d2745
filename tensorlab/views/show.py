"""`tl.show`: the table of which view draws what."""

import os
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from tensorlab.errors import InvalidTypeError
from tensorlab.io.files import as_path, content_suffix
from tensorlab.views.widgets.tabs import Tabs
from tensorlab.views.widgets.view import View


class Entry(NamedTuple):
    """One view of one class. Both are given by name, so that nothing loads until it is needed."""

    subject: str  # a class of tensorlab
    tab: str
    view: str  # "module:name" under tensorlab.views.widgets, called with the subject
    applies: Callable[[Any], bool] = lambda subject: True


VIEWS = [
    Entry("Tensor", "Layout", "layout:LayoutExplorer"),
    Entry("Tensor", "Copies", "cache:CacheExplorer", lambda t: t.buffer is not None),
    Entry("Trace", "Timeline", "timeline:timeline_view"),
    Entry("Trace", "Buffers", "reuse:ReuseExplorer", lambda t: any(x.is_request for x in t.events)),
    Entry("Trace", "Copies", "cache:CacheExplorer", lambda trace: bool(trace.events)),
    Entry("Allocator", "Buffers", "reuse:ReuseExplorer"),
    Entry("Plan", "Plan", "plan:plan_view"),
    Entry("Model", "Memory", "model:ModelView"),
    Entry("MemoryReport", "Whole memory", "memory:report_view"),
    Entry("Measurement", "Engine", "memory:measurement_view"),
    Entry("Diagnosis", "Diagnosis", "diagnosis:diagnosis_view"),
    Entry("LayerDiagnosis", "Layers", "diagnosis:layers_view"),
]


def show(subject: object) -> View | Tabs:
    """The view of one of tensorlab's objects, or its several views under tabs.

    A path is opened first: a .csv file as a plan, and any other as a model.

    >>> import tensorlab as tl
    >>> show(tl.Tensor([[1, 2, 3]], name="scores"))
    <LayoutExplorer of scores>
    """
    if isinstance(subject, str | os.PathLike):
        is_plan = content_suffix(as_path(subject)) == ".csv"
        subject = pkgutil.resolve_name(
            "tensorlab:read_plan" if is_plan else "tensorlab:load_model"
        )(subject)
    classes = {c.__name__ for c in type(subject).__mro__ if c.__module__.startswith("tensorlab.")}
    views = {
        entry.tab: pkgutil.resolve_name(f"tensorlab.views.widgets.{entry.view}")(subject)
        for entry in VIEWS
        if entry.subject in classes and entry.applies(subject)
    }
    if not views:
        known = ", ".join(dict.fromkeys(entry.subject for entry in VIEWS))
        raise InvalidTypeError(
            f"There is no view of a {type(subject).__name__}; there are views of: {known}. "
            "For an array, try tl.show(tl.Tensor(array, axes=...))."
        )
    first: View = next(iter(views.values()))
    return Tabs(views) if len(views) > 1 else first
