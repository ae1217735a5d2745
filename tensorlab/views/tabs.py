"""Several views of one thing, one at a time."""

from collections.abc import Mapping
from typing import Any

import ipywidgets

from tensorlab.views.figure import SceneFigure
from tensorlab.views.view import View, bundle_with_picture


class Tabs(ipywidgets.Tab):  # type: ignore[misc]
    """`views` holds each view by the name on its tab. The figure is that of the open tab."""

    def __init__(self, views: Mapping[str, View]) -> None:
        self.views = dict(views)
        super().__init__(list(views.values()), titles=list(views))
        self.add_class("tl-tabs")

    def figure(self) -> SceneFigure:
        """The open tab's picture, as a matplotlib figure."""
        return list(self.views.values())[self.selected_index or 0].figure()

    def __repr__(self) -> str:
        return " ".join(map(repr, self.views.values()))

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return bundle_with_picture(super()._repr_mimebundle_(**options), repr(self), self.figure())
