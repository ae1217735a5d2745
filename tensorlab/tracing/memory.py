"""The account of memory that events give: which buffers were held, and who used them when.

Time is in steps. Step `k` is the moment just after the `k`-th event that is counted, and one step
more comes after all events. A holding is there at step `k` if `start < k <= end`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tensorlab.core.events.event import Event
from tensorlab.core.layouts.shape import Array
from tensorlab.tracing.lanes import origin


@dataclass
class Holding:
    """Some bytes for some steps. By itself, a buffer that is held from the device."""

    nbytes: int
    start: int
    end: float = math.inf

    def is_there(self, step: int) -> bool:
        return self.start < step <= self.end


@dataclass(kw_only=True)
class Loan(Holding):
    """A tensor's use of a block, of which it asked for `nbytes`."""

    event: Event  # the one that began it, which has the block's offset and capacity
    buffer: int  # a key of the account's `buffers`
    refs: list[tuple[int, int]] = field(default_factory=list)  # (from this step on, the count)
    ending: Event | None = None

    @property
    def name(self) -> str:
        return self.event.tensor or f"#{self.start + 1}"

    @property
    def hit(self) -> bool | None:
        """None if the tensor did not come by a request."""
        return self.event.kind == "reuse" if self.event.is_request else None

    def refs_at(self, step: int) -> int:
        return next((count for since, count in reversed(self.refs) if since <= step), 1)


@dataclass
class Account:
    """Buffers and loans, oldest first. The totals are for each step from 0 to `last`."""

    buffers: dict[int, Holding] = field(default_factory=dict)
    loans: list[Loan] = field(default_factory=list)
    requests: list[Loan] = field(default_factory=list)  # the loans that are a hit or a miss

    def held_bytes(self, last: int) -> Array:
        return _totals(((each, each.nbytes) for each in self.buffers.values()), last)

    def busy_bytes(self, last: int) -> Array:
        return _totals(((loan, loan.event.capacity) for loan in self.loans), last)

    def used_bytes(self, last: int) -> Array:
        return _totals(((loan, loan.nbytes) for loan in self.loans), last)

    def idle_pieces(self, step: int, without: Loan | None = None) -> list[tuple[int, range]]:
        """Each buffer's key with each stretch of it that no tensor has, leaving out one loan."""
        reached = {key: 0 for key, buffer in self.buffers.items() if buffer.is_there(step)}
        pieces, loans = [], [x for x in self.loans if x.is_there(step) and x.buffer in reached]
        for loan in sorted(loans, key=lambda loan: loan.event.offset):
            if loan is not without:
                pieces.append((loan.buffer, range(reached[loan.buffer], loan.event.offset)))
                reached[loan.buffer] = loan.event.offset + loan.event.capacity
        return pieces + [(key, range(at, self.buffers[key].nbytes)) for key, at in reached.items()]


class Level(NamedTuple):
    """The bytes held from the devices, and those that tensors use, at a time as lanes have it."""

    time: float
    held: int
    used: int


def pool_account(events: Iterable[Event]) -> Account:
    """The memory of allocators. Steps count their requests.

    >>> import tensorlab as tl
    >>> pool = tl.SizeAllocator("cpu")
    >>> with tl.Trace() as trace:
    ...     pool.alloc(100).dispose()
    ...     pool.alloc(60).dispose()
    >>> account = pool_account(trace.events)
    >>> account.held_bytes(3).tolist(), account.used_bytes(3).tolist()
    ([0, 400, 400, 400], [0, 400, 240, 0])
    """
    return _account(events, pools_only=True)


def levels(events: Sequence[Event]) -> list[Level]:
    """The level of all memory, in a pool or not, after each event that changes it."""
    account, zero = _account(events, pools_only=False), origin(events)
    held, used = account.held_bytes(len(events)), account.used_bytes(len(events))
    changes = np.flatnonzero(np.diff(held) | np.diff(used)).tolist()
    return [Level(events[n].time - zero, int(held[n + 1]), int(used[n + 1])) for n in changes]


def _account(events: Iterable[Event], *, pools_only: bool) -> Account:
    """Steps count every event, or with `pools_only` the requests."""
    account = Account()
    keys: dict[int, int] = {}  # by id, for the buffers now held. One may leave a pool and return.
    lent = defaultdict[int, dict[int | None, Loan]](dict)  # by buffer and tensor, while they last
    latest: dict[int | None, Loan] = {}  # by tensor
    for number, event in enumerate(events):
        now = len(account.requests) if pools_only else number
        if event.kind == "refs" and event.tensor_id in latest:
            latest[event.tensor_id].refs.append((now + 1, event.refs))
        if event.buffer is None or (pools_only and event.allocator is None):
            continue

        loans = lent[event.buffer]
        leaves = event.kind == "free" or (pools_only and event.kind == "disown")
        if leaves and event.buffer in keys:
            account.buffers[keys.pop(event.buffer)].end = now
        if leaves or event.kind in ("release", "adopt"):
            for tensor in [event.tensor_id] if event.kind == "release" else list(loans):
                if loan := loans.pop(tensor, None):
                    loan.end, loan.ending = now, event

        if event.kind not in ("alloc", "reuse", "adopt"):
            continue
        if event.buffer not in keys:
            keys[event.buffer] = key = len(account.buffers)
            is_older = event.kind == "reuse"  # than the events, which show only what loans reach
            account.buffers[key] = Holding(0, 0) if is_older else Holding(event.nbytes, now)
        buffer = account.buffers[keys[event.buffer]]
        buffer.nbytes = max(buffer.nbytes, event.offset + event.capacity)
        if event.requested is not None:
            loan = Loan(event.requested, now, event=event, buffer=keys[event.buffer])
            loans[event.tensor_id] = latest[event.tensor_id] = loan
            account.loans.append(loan)
            if event.is_request:
                account.requests.append(loan)
    return account


def _totals(holdings: Iterable[tuple[Holding, int]], last: int) -> Array:
    changes = [0] * (last + 2)
    for holding, nbytes in holdings:
        changes[min(holding.start, last) + 1] += nbytes
        changes[int(min(holding.end, last)) + 1] -= nbytes
    return np.cumsum(changes[:-1])
