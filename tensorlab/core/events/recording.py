"""How the core reports to whichever traces are open. With none open, nothing is stored."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tensorlab.core.events import callers
from tensorlab.core.events.event import Event
from tensorlab.core.events.with_blocks import Setting
from tensorlab.errors import BudgetError

Place = tuple[str, str, callers.Line]  # an event's `where`, `code` and `line`


@dataclass(eq=False)
class Recorder:
    """The receiving end of one trace."""

    budgets: dict[str, int]
    notes: deque[Any] = field(default_factory=deque)  # an event's fields, or an iterator of events
    transfers: dict[str, int] = field(default_factory=lambda: {"upload": 0, "download": 0})
    lines: dict[callers.Line, tuple[str, str]] = field(default_factory=dict)
    thread: int | None = None  # the thread that it listens to; None while it is closed
    _events: list[Event] = field(default_factory=list)

    def events(self) -> tuple[Event, ...]:
        """Events are built when they are looked at, so that recording slows a program less."""
        while self.notes:
            note = self.notes.popleft()
            self._events += [Event(**note)] if type(note) is dict else note
        return tuple(self._events)

    def place(self, line: callers.Line) -> Place:
        if line not in self.lines:
            self.lines[line] = callers.where(line), callers.source(line)
        return *self.lines[line], line

    def __getstate__(self) -> dict[str, Any]:
        self.events()
        return vars(self)


# A context variable, so that a trace follows the asyncio tasks started inside it.
recorders: ContextVar[tuple[Recorder, ...]] = ContextVar("recorders", default=())
_node: ContextVar[tuple[str, callers.Line] | None] = ContextVar("node", default=None)
is_tracing = recorders.get  # true if an event is worth building; cheap enough for hot paths
taping: ContextVar[bool] = ContextVar("taping", default=False)
is_taping = taping.get  # true if traced work should keep its commands, to be queued again


def emit(kind: str, **fields: Any) -> None:
    """Give an event, marked with the user's line, to every open trace of this thread."""
    record(kind, fields)


def record(kind: str, fields: dict[str, Any]) -> None:
    """`emit`, for a caller that has the fields in a dictionary which it can give away."""
    if not (listeners := _listeners()):
        return
    node, line = _node.get() or (None, callers.caller())
    fields["where"], fields["code"], fields["line"] = listeners[0].place(line)
    fields["kind"], fields["node"] = kind, node
    fields.setdefault("time", time.perf_counter())
    is_fill = fields.get("action") in ("create", "overwrite") and fields.get("after") != "DEVICE"
    if node is None and (is_fill or kind in ("upload", "download", "wait")):
        fields["calls"] = callers.calls()
    for recorder in listeners:
        recorder.notes.append(fields)
        if kind in recorder.transfers:
            recorder.transfers[kind] += 1


def record_later(events: Callable[[Place], Iterator[Event]]) -> None:
    """Give open traces some events, none a transfer, to be made with the user's line when read."""
    line = callers.caller()
    for recorder in _listeners():
        recorder.notes.append(events(recorder.place(line)))


def check_budget(kind: str, name: str | None, nbytes: int) -> None:
    """Raise, before it is made, if one more transfer would pass the budget of an open trace."""
    for recorder in _listeners():
        budget = recorder.budgets.get(kind)
        if budget is not None and recorder.transfers[kind] >= budget:
            earlier = dict.fromkeys(e.where for e in recorder.events() if e.kind == kind)
            raise BudgetError(
                f"{callers.where(callers.caller())} would {kind} {name or 'a tensor'} "
                f"({nbytes:,} bytes), past the trace's budget of max_{kind}s={budget}. "
                + (f"The budget was spent at {', '.join(earlier)}. " if earlier else "")
                + "Keep the values on one side for longer, or raise the budget."
            )


def in_node(name: str) -> Setting:
    """A block whose events are marked as the work of one node of a model."""
    # They all come from one line of the user's, so the stack is searched once and not for each.
    return Setting(_node, (name, callers.caller()))


def unrecorded() -> Setting:
    """A block that the traces now open neither see nor budget."""
    return Setting(recorders, ())


def _listeners() -> list[Recorder]:
    thread = threading.get_ident()
    return [recorder for recorder in recorders.get() if recorder.thread == thread]
