"""The state table, cell by cell, against a copy of the manual's. ^ uploads and v downloads."""

import numpy as np
import pytest

import tensorlab as tl

VALUES = np.arange(1, 31, dtype="float32").reshape(2, 5, 1, 3)
STATES = ["EMPTY", "HOST", "DEVICE", "SYNCED", "DIRTY"]


def in_state(state, device):
    """A tensor whose true values are VALUES. In DIRTY, the device's copy differs."""
    if state == "EMPTY":
        return tl.Tensor.empty(VALUES.shape, layout="NC4HW4")
    if state == "HOST":
        return tl.Tensor(VALUES, layout="NC4HW4")
    t = tl.Tensor(-VALUES if state == "DIRTY" else VALUES, layout="NC4HW4", device=device)
    if state == "SYNCED":
        t.numpy()
    if state == "DIRTY":
        t[...] = VALUES
    return t


ACTIONS = {
    "item": (lambda t, other: t[0, 0, 0, 0], "HOST . vSYNCED . ."),
    "slice": (lambda t, other: t[1:], "HOST . vSYNCED . ."),
    "numpy": (lambda t, other: t.numpy(), "HOST . vSYNCED . ."),
    "storage": (lambda t, other: t.storage(), "HOST . vSYNCED . ."),
    "asarray": (lambda t, other: np.asarray(t), "HOST . vSYNCED . ."),
    "write": (lambda t, other: t.__setitem__(0, 1), "HOST . vDIRTY DIRTY ."),
    "overwrite": (lambda t, other: t.__setitem__(..., 1), "HOST . DIRTY DIRTY ."),
    "flush": (lambda t, other: t.flush(), ". . . . ^SYNCED"),
    "drop": (lambda t, other: t.drop_cache(), ". error . DEVICE error"),
    "discard": (lambda t, other: t.drop_cache(discard=True), ". error . DEVICE DEVICE"),
    "upload": (lambda t, other: t.upload(other.device), "^DEVICE ^DEVICE . DEVICE ^DEVICE"),
    "upload, keeping": (
        lambda t, other: t.upload(other.device, keep_cache=True),
        "^SYNCED ^SYNCED vSYNCED . ^SYNCED",
    ),
    "attach": (lambda t, other: t.attach(other.release_buffer()), "DEVICE error . DEVICE error"),
    "attach, discarding": (
        lambda t, other: t.attach(other.release_buffer(), discard=True),
        "DEVICE DEVICE . DEVICE DEVICE",
    ),
    "move": (lambda t, other: t.move_to_host(), ". . vHOST HOST HOST"),
    "input": (lambda t, other: tl.ops.add(t, other), "error ^SYNCED . . ^SYNCED"),
    "output": (lambda t, other: tl.ops.relu(other, out=t), "DEVICE DEVICE . DEVICE DEVICE"),
    "dispose": (lambda t, other: t.dispose(), "DISPOSED " * 5),
    "look": (lambda t, other: (repr(t), t._repr_html_(), t.peek()), ". . . . ."),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_each_cell(device, action):
    act, row = ACTIONS[action]
    for state, cell in zip(STATES, row.split(), strict=True):
        t, other = in_state(state, device), in_state("DEVICE", device)
        with tl.Trace() as trace:
            if cell == "error":
                with pytest.raises(tl.TensorLabError, match=state):
                    act(t, other)
            else:
                act(t, other)
        after = state if cell in (".", "error") else cell.lstrip("^v")
        found = t.state.name, trace.count("upload"), trace.count("download")
        assert found == (after, cell.count("^"), cell.count("v")), state
        assert action != "look" or not trace.events
        if cell == "error" and state != "EMPTY":
            np.testing.assert_array_equal(t.numpy(), VALUES)


def test_manual_flush_really_reads_stale_values(device):
    t = in_state("DIRTY", device)
    with tl.manual_flush():
        np.testing.assert_array_equal(t.copy().numpy(), -VALUES)
    assert t.state is tl.State.DIRTY
    np.testing.assert_array_equal(t.peek().host, VALUES)
    np.testing.assert_array_equal(t.peek().device, -VALUES)
    np.testing.assert_array_equal(t.copy().numpy(), VALUES)


def test_attaching_never_leaves_an_old_cache(device):
    t = in_state("SYNCED", device)
    t.attach(tl.Tensor(2 * VALUES, layout="NC4HW4", device=device).release_buffer())
    np.testing.assert_array_equal(t.numpy(), 2 * VALUES)


def test_aliases_share_one_cache_and_one_flag(device):
    a = tl.Tensor([1, 2, 3, 4], device=device)
    b = a.reshape((2, 2))
    a[0] = 10
    a.flush()
    b[1, 1] = 40
    assert a.state is tl.State.DIRTY
    a.flush()
    a.dispose()
    assert b.peek().device.tolist() == [[10, 2], [3, 40]]


def test_uploading_or_attaching_to_its_own_buffer_keeps_it(device):
    t = in_state("DIRTY", device)
    buffer = t.buffer
    t.upload(buffer).attach(buffer)
    assert t.buffer is buffer
    np.testing.assert_array_equal(t.numpy(), VALUES)


def test_a_buffer_has_one_holder(device):
    t, other = in_state("HOST", device), in_state("DEVICE", device)
    for take in (t.upload, t.attach, lambda buffer: buffer.free()):
        with pytest.raises(tl.TensorLabError, match="another tensor"):
            take(other.buffer)
    with pytest.raises(ValueError, match="needs 192 bytes, and the buffer has 120"):
        t.upload(device.allocate(120))
    freed = other.buffer
    other.dispose()
    with pytest.raises(tl.TensorLabError, match="freed"):
        t.upload(freed)


def test_upload_to_another_device_goes_through_the_host(opencl):
    t = in_state("DEVICE", "cpu")
    with tl.Trace() as trace:
        t.upload(opencl)
    assert [trace.count(kind) for kind in ("download", "upload", "free")] == [1, 1, 1]
    assert (t.device, t.state) == (opencl, tl.State.DEVICE)
    np.testing.assert_array_equal(t.numpy(), VALUES)


def test_release_buffer_flushes_first(device):
    t = in_state("DIRTY", device)
    with t.alias(), pytest.raises(tl.TensorLabError, match="Aliases"):
        t.release_buffer()
    heir = tl.Tensor.like(t)
    heir.attach(t.release_buffer())
    assert t.state is tl.State.DISPOSED
    np.testing.assert_array_equal(heir.numpy(), VALUES)


def test_reserve_grows_the_buffer_and_keeps_the_values(device):
    t = in_state("DEVICE", device)
    t.reserve(1000)
    buffer = t.buffer
    t.reserve(8)
    assert (t.buffer, buffer.nbytes) == (buffer, 1000)
    np.testing.assert_array_equal(t.numpy(), VALUES)


def test_a_dead_handle_names_the_line_that_disposed_of_it(device):
    t = tl.Tensor([1.0], device=device, name="x")
    t.dispose()
    line = test_a_dead_handle_names_the_line_that_disposed_of_it.__code__.co_firstlineno + 2
    t.dispose()
    assert repr(t) == "Tensor(name='x', state=DISPOSED)"
    for use in ("shape", "buffer", "numpy", "alias", "flush", "peek", "copy", "prefetch", "dump"):
        with pytest.raises(tl.DisposedError, match=f"test_states.py:{line}"):
            getattr(t, use)()
