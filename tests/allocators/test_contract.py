"""What every allocator promises, on every device."""

import gc
import subprocess
import sys
import threading

import numpy as np
import pytest

import tensorlab as tl


def planned(device, budget=None):
    slots = [tl.Lifetime(f"slot{number}", 0, 1, 512) for number in range(4)]
    plan = tl.plan_memory(slots, alignment=max(512, tl.get_device(device).alignment))
    return tl.PlannedAllocator(plan, device, budget)


POOLS = [tl.FreshAllocator, tl.ShapeAllocator, tl.SizeAllocator, tl.ScopedAllocator]
GENERAL = [*POOLS, tl.ArenaAllocator, tl.TexturePool]
VALUES = np.arange(1, 19, dtype="float32").reshape(1, 3, 2, 3)


@pytest.fixture(params=[*GENERAL, planned])
def pool(request, device):
    return request.param(device)


def filled(pool):
    return pool.alloc(VALUES.shape, layout="NC4HW4", name="x").copy_from(tl.Tensor(VALUES))


def test_reset_disposes_of_live_tensors_and_can_free_everything(pool):
    with tl.Trace() as trace:
        t = filled(pool)
        alias = t.alias()
        pool.reset()
        assert t.state is alias.state is tl.State.DISPOSED
        with pytest.raises(tl.DisposedError, match=r"test_contract\.py"):
            alias.numpy()
        assert pool.stats.busy_bytes == 0
        t = filled(pool)
        pool.reset(keep_memory=False)
    assert pool.stats.free_bytes == 0
    moved = {
        kind: sum(e.nbytes for e in trace.events if e.kind == kind) for kind in ("alloc", "free")
    }
    assert moved["alloc"] == moved["free"] > 0
    np.testing.assert_array_equal(filled(pool).numpy(), VALUES)


@pytest.mark.parametrize("leave", [tl.Tensor.take_ownership, lambda t: t.move_to_host()])
def test_a_tensor_that_leaves_takes_its_aliases_along(pool, leave):
    t = filled(pool)
    alias = t.transpose("NHWC")
    leave(t)
    assert pool.stats.busy_bytes == 0
    for _ in range(4):
        pool.alloc(VALUES.shape, layout="NC4HW4").copy_from(tl.Tensor(-VALUES))
    pool.reset(keep_memory=False)
    np.testing.assert_array_equal(alias.numpy(axes="NCHW"), VALUES)


def test_a_released_buffer_is_never_lent_again(pool):
    heir = tl.Tensor.empty(VALUES.shape, layout="NC4HW4").attach(filled(pool).release_buffer())
    for _ in range(4):
        pool.alloc(VALUES.shape, layout="NC4HW4").copy_from(tl.Tensor(-VALUES))
    np.testing.assert_array_equal(heir.numpy(), VALUES)


def test_an_idle_buffer_cannot_be_taken(pool):
    buffer = filled(pool).buffer
    with pytest.raises(tl.TensorLabError, match=r"allocator|freed"):
        tl.Tensor.empty(1).attach(buffer)


def test_a_collected_tensor_gives_its_block_back(pool):
    cycle = [filled(pool)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert pool.stats.busy_bytes == 0


@pytest.mark.parametrize("write", [lambda t: t.__setitem__(0, 1), lambda t: t.__setitem__(..., 1)])
def test_a_reused_buffer_keeps_old_contents_until_a_write_clears_its_padding(device, write):
    pool = tl.SizeAllocator(device)
    pool.alloc(4).copy_from(tl.Tensor([9.0] * 4)).dispose()
    t = pool.alloc(3, layout="NC4HW4")
    assert t.storage().tolist() == [9] * 4
    write(t)
    assert t.upload(device).storage()[3] == 0


@pytest.mark.parametrize("make", GENERAL)
def test_past_the_budget_idle_memory_goes_first(device, make):
    pool = make(device, budget=4096)
    pool.alloc(512).dispose()
    kept = pool.alloc(768)
    before = pool.stats
    with pytest.raises(tl.OutOfMemoryError, match="budget of 4,096"):
        pool.alloc(512)
    assert (pool.stats, kept.state) == (before, tl.State.DEVICE)
    assert before.peak_bytes <= 4096


@pytest.mark.parametrize(("free_old", "idle_bytes"), [(False, 96), (True, 0)])
def test_rebinding_keeps_or_destroys_the_old_buffer(device, free_old, idle_bytes):
    pool = tl.SizeAllocator(device)
    t = filled(pool).upload(device.allocate(200), free_old=free_old)
    assert (pool.stats.busy_bytes, pool.stats.free_bytes) == (0, idle_bytes)
    adopted = pool.adopt(t).buffer.id
    np.testing.assert_array_equal(t.numpy(), VALUES)
    t.dispose()
    assert pool.alloc(50).buffer.id == adopted


@pytest.mark.parametrize("make", [tl.SizeAllocator, tl.ArenaAllocator, tl.FreshAllocator])
def test_threads_share_a_device_and_a_pool(device, make):
    pool, wrong, finished = make(device), [], []

    def work(number):
        for step in range(60):
            values = np.full((1, 3, 2, 1 + step % 5), number * 1000.0 + step, "float32")
            with pool.alloc(values.shape) as x, pool.alloc(values.shape, layout="NC4HW4") as y:
                tl.ops.add(x.copy_from(tl.Tensor(values)), x, out=y)
                wrong.extend(y.numpy()[y.numpy() != 2 * values])
        finished.append(number)

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert (wrong, len(finished), pool.stats.busy_bytes) == ([], 4, 0)
    assert pool.stats.hits + pool.stats.misses == 4 * 60 * 2


def test_the_collector_may_release_a_tensor_in_the_middle_of_a_request():
    class Interrupted(tl.SizeAllocator):
        def pick(self, request, idle):
            before = list(idle)
            doomed.clear()
            assert list(idle) == before
            return super().pick(request, idle)

    pool, doomed = Interrupted("cpu"), []
    doomed.append(pool.alloc(4))
    kept = pool.alloc(8), pool.alloc(4)
    assert (pool.stats.hits, pool.stats.busy_bytes) == (1, sum(t.nbytes for t in kept))


CYCLES = """
import gc, sys
import tensorlab as tl

pool = tl.SizeAllocator(sys.argv[1])

def cycle(count):
    for step in range(count):
        pool.alloc((1 + step % 7, 8)).dispose()
    gc.collect()
    return sys.getallocatedblocks(), pool.stats.peak_bytes

print(*cycle(1000), *cycle(int(sys.argv[2])))
"""


@pytest.mark.slow
def test_a_million_cycles_leave_memory_flat(device):
    """In a process of its own, since the count of blocks takes in those of every other thread."""
    # A hit asks nothing of the device, so a million there would only repeat the CPU's.
    count = 1_000_000 if device.kind == "cpu" else 10_000
    printed = subprocess.check_output([sys.executable, "-c", CYCLES, device.kind, str(count)])
    before, held, after, peak = map(int, printed.split())
    assert after - before < 100
    assert peak == held
