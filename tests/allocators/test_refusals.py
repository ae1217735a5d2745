"""A request that is refused leaves the pool as it was."""

import pytest

import tensorlab as tl


@pytest.mark.parametrize("policy", [tl.SizeAllocator, tl.ShapeAllocator, tl.ArenaAllocator])
def test_a_request_too_large_for_the_device_frees_nothing(device, policy):
    too_many = tl.get_device(device).max_buffer_nbytes + 1024
    pool = policy(device, budget=too_many + 1024)
    pool.alloc(1024).dispose()
    before = pool.stats
    with pytest.raises(tl.OutOfMemoryError, match="its largest buffer"):
        pool.alloc(too_many, "uint8")
    assert pool.stats == before
