import asyncio
import gc
import inspect
import threading
import weakref
from contextlib import suppress

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.core.events import recording
from tensorlab.ops import relu
from tensorlab.tracing.trace import unique_names

VALUES = np.arange(6, dtype="float32")


def next_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + 1}"


def uploaded(trace):
    return [event.tensor for event in trace.events if event.kind == "upload"]


def test_counts_and_fields(device):
    pool = tl.SizeAllocator(device)
    with tl.Trace() as trace:
        x = tl.Tensor(VALUES, device=device, name="x")
        for _ in range(3):
            with pool.alloc(6, name="y") as y:
                line = next_line()
                np.asarray(relu(x, out=y))
        x.dispose()
    expected = {"upload": 1, "download": 3, "kernel": 3, "alloc": 2, "reuse": 2, "release": 3}
    assert {kind: trace.count(kind) for kind in expected} == expected
    assert {
        (e.tensor, e.nbytes, e.where, e.code) for e in trace.events if e.kind == "download"
    } == {("y", 24, line, "np.asarray(relu(x, out=y))")}
    assert repr(trace) == "Trace(upload=1, download=3, kernel=3, alloc=2, reuse=2)"


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="download"):
        tl.Trace().count("downloads")
    for budget in (-1, 1.5, "2"):
        with pytest.raises(ValueError, match="max_uploads"):
            tl.Trace(max_uploads=budget)
    with tl.Trace() as trace, pytest.raises(tl.TensorLabError, match="open already"):
        trace.__enter__()


def test_traces_nest_and_end_with_their_block(device):
    with tl.Trace() as outer:
        tl.Tensor(VALUES, device=device, name="before")
        with suppress(KeyError), tl.Trace() as inner:
            tl.Tensor(VALUES, device=device, name="inside")
            raise KeyError
        tl.Tensor(VALUES, device=device, name="after")
    tl.Tensor(VALUES, device=device, name="outside")
    assert (uploaded(outer), uploaded(inner)) == (["before", "inside", "after"], ["inside"])


def test_another_thread_is_neither_recorded_nor_budgeted(device):
    theirs = tl.Trace()

    def work():
        with theirs:
            tl.Tensor(VALUES, device=device, name="theirs")

    with tl.Trace(max_uploads=0) as ours:
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert (ours.events, uploaded(theirs)) == ((), ["theirs"])


def test_a_trace_follows_its_own_tasks_only(device):
    async def upload(name):
        await asyncio.sleep(0)
        tl.Tensor(VALUES, device=device, name=name)

    async def main():
        stranger = asyncio.create_task(upload("stranger"))
        with tl.Trace() as trace:
            await asyncio.gather(upload("child"), stranger)
            await asyncio.to_thread(tl.Tensor, VALUES, device=device, name="thread")
            late = asyncio.create_task(upload("late"))
        await late
        return trace

    assert uploaded(asyncio.run(main())) == ["child"]


@pytest.mark.parametrize("read", [np.asarray, tl.Tensor.prefetch, tl.Tensor.move_to_host])
def test_a_download_past_the_budget_does_not_happen(device, read):
    x, y = (tl.Tensor(VALUES, device=device, name=name) for name in "xy")
    with tl.Trace(max_downloads=1) as outer, tl.Trace():
        spent = next_line()
        x.numpy(), x.numpy()
        with pytest.raises(tl.BudgetError) as raised:
            read(y)
    line = f"{__file__}:{raised.tb.tb_lineno}"
    assert str(raised.value).startswith(f"{line} would download y (24 bytes)")
    assert spent in str(raised.value)
    assert isinstance(raised.value, AssertionError)
    assert (y.state, outer.count("download")) == (tl.State.DEVICE, 1)
    np.testing.assert_array_equal(y, VALUES)


def test_an_upload_past_the_budget_loses_nothing(device):
    dirty, host = tl.Tensor(VALUES, device=device), tl.Tensor(VALUES)
    dirty[0] = 9
    attempts = [dirty.flush, lambda: relu(dirty), lambda: host.upload(device)]
    with tl.Trace(max_uploads=0) as trace:
        for attempt in [*attempts, lambda: tl.Tensor(VALUES, device=device)]:
            with pytest.raises(tl.BudgetError, match="max_uploads=0"):
                attempt()
    assert trace.count("upload") == trace.count("alloc") == 0
    assert (dirty.state, host.state) == (tl.State.DIRTY, tl.State.HOST)
    assert (dirty.peek().host[0], dirty.peek().device[0]) == (9, 0)


def test_events_are_frozen_and_keep_nothing_alive(device):
    with tl.Trace() as trace:
        x = tl.Tensor(VALUES, device=device)
        y = relu(x)
        y.prefetch()
        flat = y.storage()
        held = [x, y, x.buffer, y.buffer, flat if flat.base is None else flat.base]
        references = [weakref.ref(each) for each in held]
    del x, y, flat, held
    gc.collect()
    assert [reference() for reference in references] == [None] * 5
    assert isinstance(trace.events, tuple)
    with pytest.raises(AttributeError):
        trace.events[0].kind = "free"


def test_with_no_trace_open_no_event_is_made(device, monkeypatch):
    with tl.Trace():
        pass
    monkeypatch.setattr(recording, "Event", lambda *_, **__: pytest.fail("an event was made"))
    with tl.SizeAllocator(device).alloc(6) as y:
        assert relu(tl.Tensor(VALUES, device=device), out=y)[5] == 5
    assert recording.recorders.get() == ()


def test_lifetimes_follow_the_requests(device):
    pool = tl.SizeAllocator(device)
    earlier = pool.alloc(100)
    with tl.Trace() as trace:
        first, second = pool.alloc(1, name="x"), pool.alloc(2, name="x")
        earlier.dispose()
        first.dispose()
        alias, third = second.alias(), pool.alloc(3)
        second.dispose()
        last = pool.alloc(4, name="x#2")
        alias.dispose()
        pool.alloc(5, name="x")
    assert pool.stats.used_bytes == third.nbytes + last.nbytes
    assert [(each.name, each.start, each.end, each.nbytes) for each in trace.lifetimes()] == [
        ("x", 0, 2, 4),
        ("x#3", 1, 4, 8),
        ("tensor", 2, 5, 12),
        ("x#2", 3, 5, 16),
        ("x#4", 4, 5, 20),
    ]


def test_numbering_never_makes_a_name_twice():
    names = ["a", "a#2", "a", "a#2", "a#2#2", "a", "a#3"]
    assert len(set(unique_names(names))) == len(names)


@pytest.mark.usefixtures("clock_while_held")
def test_waiting_is_told_from_copying(opencl, held_queue):
    x = tl.Tensor(VALUES, device=opencl)
    with tl.Trace() as trace, held_queue(0.5):
        x.numpy()
    (download,) = [event for event in trace.events if event.kind == "download"]
    assert download.wait_seconds > 10 * download.copy_seconds > 0
    assert download.wait_seconds == pytest.approx(download.seconds, rel=0.5)


def test_the_cpu_has_no_queue_to_wait_in():
    with tl.Trace() as trace:
        relu(tl.Tensor(VALUES, device="cpu")).numpy()
    timed = [event for event in trace.events if event.timing]
    assert [(e.wait_seconds, e.copy_seconds > 0) for e in timed] == [(0, True)] * 3
