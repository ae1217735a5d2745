"""Lesson 11: the size of a cache, a page table, and a paged cache."""

from contextlib import suppress
from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.course.checking import Call, NotAttempted, Wrong, drawn, shown
from tensorlab.course.conversations import BUDGET, LENGTHS, ROW


def check_bytes_per_token(bytes_per_token: Any) -> str:
    shapes = drawn(20, range(1, 40), range(1, 9), range(8, 129), range(1, 5))
    for shape in [(1, 1, 1, 4), *shapes]:
        Call(f"bytes_per_token{shape}", bytes_per_token=bytes_per_token).expect(
            2 * np.prod(shape), "Each head of each layer keeps a key and a value. Count one copy."
        )
    return "SmolLM2-135M has 30 layers of 3 such heads of 64 floats: 46,080 bytes for each token."


def check_page_address(address: Any) -> str:
    cases = [([0], 0, 4, 1), ([0], 3, 4, 2), ([5], 1, 4, 1), ([5, 2], 4, 4, 1)]
    for *table, place, page_tokens, token_bytes in drawn(30, *[range(1, 20)] * 7):
        table = list(dict.fromkeys(table))
        cases.append((table, 7 * place % (len(table) * page_tokens), page_tokens, token_bytes))
    for table, token, page_tokens, token_bytes in cases:
        addresses = np.arange(20 * page_tokens).reshape(20, page_tokens) * token_bytes
        Call(f"address{table, token, page_tokens, token_bytes}", address=address).expect(
            addresses[table].flat[token],
            "Which of its pages has the token, and at which slot? Look that page up.",
        )
    return "It finds every token, wherever its page lies."


def check_paged_cache(cache_class: Any) -> str:
    if not isinstance(cache_class, type):
        raise Wrong(f"{shown(cache_class)} is not a class.", "Pass the class, with no brackets.")
    cache = cache_class(pool := tl.FreshAllocator("cpu"))
    cache.append(np.ones(ROW, np.float32))
    if cache.read() is ...:
        raise NotAttempted
    pool.reset()
    with suppress(tl.DisposedError):
        cache.read()
        raise Wrong("Its rows outlive the pool's memory.", "Keep them in tensors from pool.alloc.")
    for lengths, budget in [([1], 128), ([20], 128), ([200], 224), (list(LENGTHS), BUDGET)]:
        call = Call(f"tl.course.serve(Cache, {lengths}, {budget})", Cache=cache_class)
        if dropped := call.result.dropped:
            raise call.wrong(
                f"found no room for {len(dropped)} of {len(lengths)}.",
                "Take a small page only when the last is full, and never copy the old ones.",
            )
    return f"It serves all {len(LENGTHS)} conversations in room for {BUDGET} tokens."
