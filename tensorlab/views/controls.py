"""The controls that views are made with: ipywidgets, sized to sit several to a row."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets

from tensorlab.errors import InvalidValueError

Control = Any  # an ipywidgets widget; the package has no types
FULL_LABEL = {"description_width": "initial"}


def slider(label: str, value: int, low: int, high: int, *, width: int = 150) -> Control:
    if value not in range(low, high + 1):
        raise InvalidValueError(
            f"Cannot set the slider {label!r} to {value!r}. Try a whole number, {low} to {high}."
        )
    layout = {"width": f"{width}px"}
    return ipywidgets.IntSlider(
        value, low, high, description=label, style=FULL_LABEL, layout=layout
    )


def choice(label: str, options: Iterable[Any] | Mapping[str, Any], value: Any = None) -> Control:
    """A menu of values, or of a mapping's values under its keys. By default the first is chosen."""
    named = options if isinstance(options, Mapping) else {str(each): each for each in options}
    if value is not None and value not in named.values():
        raise InvalidValueError(
            f"Cannot set the menu {label!r} to {value!r}. Try one of {list(named.values())}."
        )
    return ipywidgets.Dropdown(
        options=list(named.items()),
        value=next(iter(named.values())) if value is None else value,
        description=label,
        style=FULL_LABEL,
        layout={"width": "max-content", "max_width": "100%"},
    )


def switch(label: str, value: bool) -> Control:
    layout = {"width": "max-content"}
    return ipywidgets.Checkbox(bool(value), description=label, indent=False, layout=layout)


def text_field(label: str, value: str) -> Control:
    """A line of text, which counts once the reader presses Enter or leaves it."""
    layout = {"width": f"{150 + 7 * len(label)}px"}
    return ipywidgets.Text(
        value, description=label, continuous_update=False, style=FULL_LABEL, layout=layout
    )


def button(label: str, action: Callable[[], object], *, tip: str = "") -> Control:
    """A button. The view that holds it calls `action`, shows any error, and draws again."""
    control = ipywidgets.Button(description=label, tooltip=tip, layout={"width": "max-content"})
    control.action = action
    return control


def stepper(last: int, value: int = 0, *, first: int = 0) -> dict[str, Control]:
    """A row for going through the steps up to `last`: play, back, next, and the slider "step"."""
    step = slider("step", value, first, last, width=380)
    play = ipywidgets.Play(value=value, min=first, max=last, interval=700, show_repeat=False)
    ipywidgets.link((step, "max"), (play, "max"))
    ipywidgets.link((step, "value"), (play, "value"))

    def move(by: int) -> None:
        step.value += by

    back, forward = button("◂ Back", lambda: move(-1)), button("Next ▸", lambda: move(1))
    return {"play": play, "back": back, "next": forward, "step": step}
