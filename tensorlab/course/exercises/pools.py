"""Lesson 4: merging holes, the weakness of first fit, and a policy of one's own."""

import itertools
from collections.abc import Sequence
from typing import Any

import tensorlab as tl
from tensorlab.core.allocators.blocks import Block, Request
from tensorlab.course.checking import Call, NotAttempted, Wrong, drawn, shown

MIB = 2**20
TARGET_BYTES = 10 * MIB
SCORES_BYTES, MOST_FRAMES = 4000, 2
MOST_SIZES, LARGEST_SIZE = 10, 16 * MIB


def check_merge(merge: Any) -> str:
    """Try every list of up to three holes in six bytes, in every order, and then longer lists."""
    spans = list(itertools.combinations(range(7), 2))
    lists = [holes for count in (1, 2, 3, 0) for holes in itertools.permutations(spans, count)]
    lists = [holes for holes in lists if len(_bytes_in(holes)) == sum(b - a for a, b in holes)]
    for slots in drawn(30, *[range(12)] * 9):
        lists.append(tuple((16 * slot, 16 * slot + 16) for slot in dict.fromkeys(slots)))
    for holes in lists:
        free = _bytes_in(holes)
        starts = sorted(byte for byte in free if byte - 1 not in free)
        ends = sorted(byte + 1 for byte in free if byte + 1 not in free)
        Call(f"merge({list(holes)})", merge=merge).expect(
            list(zip(starts, ends, strict=True)),
            "Go through the holes in order of address. Each either begins just where the "
            "latest merged hole ends, and lengthens it, or begins a new one.",
        )
    return f"It is right for {len(lists):,} lists of holes."


def _bytes_in(holes: Sequence[tuple[int, int]]) -> set[int]:
    return {byte for start, end in holes for byte in range(start, end)}


class FirstFit(tl.Allocator):
    def pick(self, request: Request, idle: Sequence[Block]) -> Block | None:
        return next((block for block in idle if block.nbytes >= request.nbytes), None)


def check_defeat_first_fit(rounds: Any) -> str:
    if not (isinstance(rounds, list | tuple) and len(rounds) == 2 and all(map(_is_round, rounds))):
        raise Wrong(
            f"{shown(rounds)} is not two lists of sizes that can be tried.",
            f"Give 1 to {MOST_SIZES} whole numbers from 1 to {LARGEST_SIZE:,} in each, as in "
            "[[2, 2], [1, 3]].",
        )
    first, best = (_peak(policy("cpu"), rounds) for policy in (FirstFit, tl.SizeAllocator))
    outcome = f"First fit ends up holding {first:,} bytes, and best fit {best:,}."
    if first <= best:
        raise Wrong(outcome, "Tempt first fit to spend a large buffer on a small request.")
    return outcome


def _is_round(sizes: Any) -> bool:
    return (
        isinstance(sizes, list | tuple)
        and 1 <= len(sizes) <= MOST_SIZES
        and all(isinstance(size, int) and 1 <= size <= LARGEST_SIZE for size in sizes)
    )


def _peak(pool: tl.Allocator, rounds: Sequence[Sequence[int]]) -> int:
    """The most that a pool holds, if each round's tensors are made and then released in order."""
    for sizes in rounds:
        for tensor in [pool.alloc(size, "uint8") for size in sizes]:
            tensor.dispose()
    return pool.stats.peak_bytes


def video(pool: tl.Allocator, frames: int, side: int) -> int:
    """The most bytes that a pool holds, if each frame is disposed of and its scores are kept.

    >>> video(tl.SizeAllocator("cpu"), frames=5, side=100)
    600000
    """
    scores = []
    for _ in range(frames):
        pool.alloc((3, side, side)).dispose()
        scores.append(pool.alloc(SCORES_BYTES, "uint8"))
    return pool.stats.peak_bytes


def check_policy(policy: Any) -> str:
    """The first half of "better policy". Older copies of the lesson set it alone."""
    if not (isinstance(policy, type) and issubclass(policy, tl.Allocator)):
        raise Wrong(
            f"{shown(policy)} is not a subclass of tl.Allocator.",
            "Pass the class itself, with no brackets after its name.",
        )
    if policy("cpu").pick.__func__ is tl.Allocator.pick:  # type: ignore[attr-defined]
        raise NotAttempted("The class has no method called pick.")
    race = "tl.course.mobilenet_v2().race(MyPolicy, fuse_activations=True, include_io=False)[-1]"
    mine = Call(race, MyPolicy=policy).result
    if "returned Ellipsis" in mine.problem:
        raise NotAttempted
    if mine.problem:
        raise Wrong(
            f"On MobileNet v2: {mine.problem}",
            "Return a block from `idle` whose nbytes is enough, or None when there is none.",
        )
    outcome = f"It holds {mine.peak_bytes / MIB:.1f} MiB for MobileNet v2, with {mine.hits} hits."
    if mine.peak_bytes > TARGET_BYTES:
        raise Wrong(
            f"{outcome} The target is {TARGET_BYTES // MIB} MiB.",
            "Every miss adds a buffer for good. Refuse few blocks that would do, and leave the "
            "large ones for the requests that need them.",
        )
    return outcome


def check_better_policy(policy: Any) -> str:
    outcome = check_policy(policy)
    if not policy.keeps_buffers:
        raise Wrong("It keeps no idle buffers, so it is no pool.", "Subclass tl.Allocator.")
    for frames, side in drawn(8, range(5, 30), range(200, 400)):
        call = Call(f"tl.course.video(MyPolicy('cpu'), {frames}, {side})", MyPolicy=policy)
        if (held := call.result / (3 * side * side * 4)) > MOST_FRAMES:
            raise call.wrong(
                f"holds as much as {held:.1f} frames, and may hold {MOST_FRAMES}.",
                "Which buffer do the scores get, and how much of it do they use?",
            )
    return f"{outcome} For a video, it never holds more than {MOST_FRAMES} frames' worth."
