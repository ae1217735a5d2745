"""Three ways to keep a cache that grows, and a server that holds many in one real arena.

A cache takes memory from a pool. It can `append` a token's row, `read` all its rows, and `close`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tensorlab as tl
from tensorlab.core.layouts.shape import Array
from tensorlab.errors import StateError

ROW, ROW_BYTES = 128, 512  # float32 values for each token: one unit of an arena's alignment
LENGTHS, LONGEST, GAP = (90, 20, 70, 30, 55, 25, 40, 45), 100, 8  # GAP: turns between arrivals
BUDGET = 320  # tokens


class Paged:
    """Takes a page whenever the last is full. One that is never full is a reservation."""

    def __init__(self, pool: tl.Allocator, page_tokens: int = 8) -> None:
        self.pool, self.page_tokens = pool, page_tokens
        self.tensors: list[tl.Tensor] = []
        self.length = self.copied_bytes = 0

    def append(self, row: Array) -> None:
        slot = self.length % self.page_tokens
        if slot == 0:
            self.tensors.append(self.pool.alloc((self.page_tokens, ROW)))
        self.tensors[-1][slot] = row
        self.tensors[-1].flush()
        self.length += 1

    def read(self) -> Array:
        return np.concatenate([tensor.numpy() for tensor in self.tensors])[: self.length]

    def close(self) -> None:
        while self.tensors:
            self.tensors.pop().dispose()


class Regrown(Paged):
    """One tensor, made anew for each token, as a Concat in a model does."""

    def append(self, row: Array) -> None:
        longer = self.pool.alloc((self.length + 1, ROW))
        new = tl.Tensor(row[None], device=self.pool.device)
        tl.ops.concat([*self.tensors, new], axis=0, out=longer)
        self.copied_bytes += sum(tensor.nbytes for tensor in self.tensors)
        self.close()
        self.tensors, self.length = [longer], self.length + 1


class Outcome(NamedTuple):
    """The numbers of the conversations that reached their end, and of those that found no room."""

    served: list[int]
    dropped: list[int]


def serve(
    make_cache: Callable[[tl.Allocator], Any],
    lengths: Sequence[int] = LENGTHS,
    budget: int = BUDGET,
    *,
    watch: Callable[[dict[int, Any], Outcome], object] = lambda caches, outcome: None,
) -> Outcome:
    """Conversations arrive one after another, and at each turn all that are open gain a token.

    The arena has room for `budget` tokens. `watch` sees the open caches after each turn.

    >>> serve(Paged, [12, 30], 40), serve(Regrown, [12, 30], 40)
    (Outcome(served=[0, 1], dropped=[]), Outcome(served=[0], dropped=[1]))
    """
    pool = tl.ArenaAllocator("cpu", chunk_bytes=budget * ROW_BYTES, budget=budget * ROW_BYTES)
    rows = np.random.default_rng(0).random((len(lengths), max(lengths), ROW), np.float32)
    caches, outcome = {}, Outcome([], [])
    for turn in range(max(GAP * number + length for number, length in enumerate(lengths))):
        if turn % GAP == 0 and turn // GAP < len(lengths):
            caches[turn // GAP] = make_cache(pool)
        for number, cache in list(caches.items()):
            count = turn - GAP * number + 1
            try:
                cache.append(rows[number, count - 1].copy())
            except tl.OutOfMemoryError:
                outcome.dropped.append(number)
            else:
                if count < lengths[number]:
                    continue
                if not np.array_equal(cache.read(), rows[number, :count]):
                    raise StateError(
                        f"read() did not give back the {count} rows that it was given."
                    )
                outcome.served.append(number)
            caches.pop(number).close()
        watch(caches, outcome)
    return outcome
