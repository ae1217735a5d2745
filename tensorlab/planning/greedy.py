"""Greedy strategies, such as engines use: place each block once, and never move it."""

import numpy as np

from tensorlab.planning.problem import Integers, Problem, ranked


def in_order(problem: Problem) -> Integers:
    """Place blocks as they arrive, as an allocator must that cannot see the future."""
    return fill_gaps(problem, ranked(problem.first_step))


def by_size(problem: Problem) -> Integers:
    """Place the largest block first, as TensorFlow Lite does; ties go to the earlier block."""
    return fill_gaps(problem, ranked(-problem.size, problem.first_step))


def by_breadth(problem: Problem) -> Integers:
    """Place the blocks of the fullest step first, from largest to smallest, then the next step."""
    section = problem.fullest_section
    return fill_gaps(problem, ranked(-problem.load[section], section, -problem.size))


def fill_gaps(problem: Problem, order: Integers, *, tightest: bool = True) -> Integers:
    """Put each block in a gap between the placed blocks that it meets in time, or on top of them.

    Of the gaps that fit, it takes the tightest (best fit) or else the lowest (first fit).
    """
    offsets = np.zeros(len(problem), np.int64)
    placed = np.zeros((4, len(problem)), np.int64)  # Kept in order of offset.
    for count, block in enumerate(order):
        start, end, size = problem.start[block], problem.end[block], problem.size[block]
        starts, ends, bottoms, tops = placed[:, :count]
        neighbours = np.flatnonzero((starts < end) & (start < ends))
        floors = np.maximum.accumulate(np.concatenate(([0], tops[neighbours])))
        gaps = bottoms[neighbours] - floors[:-1]
        fitting = np.flatnonzero(gaps >= size)
        if len(fitting):
            offset = floors[fitting[gaps[fitting].argmin() if tightest else 0]]
        else:
            offset = floors[-1]
        position = np.searchsorted(bottoms, offset, side="right")
        placed[:, position + 1 : count + 1] = placed[:, position:count]
        placed[:, position] = start, end, offset, offset + size
        offsets[block] = offset
    return offsets


def lowest_first(problem: Problem, order: Integers) -> Integers:
    """Build from the ground up: place whichever block can rest lowest, the first in `order`."""
    starts, ends, sizes = problem.start[order], problem.end[order], problem.size[order]
    offsets = np.zeros(len(problem), np.int64)
    floors = np.zeros(len(problem), np.int64)
    for _ in order:
        lowest = floors.argmin()
        offsets[order[lowest]] = floors[lowest]
        neighbours = (starts < ends[lowest]) & (starts[lowest] < ends)
        np.maximum(floors, (floors[lowest] + sizes[lowest]) * neighbours, out=floors)
        floors[lowest] = np.iinfo(np.int64).max
    return offsets


def shared_buffers(problem: Problem) -> Integers:
    """Give each block a whole buffer, as textures demand, and lay the buffers end to end.

    Largest first, a block takes the smallest buffer that is idle all its life, or opens a new one.
    Buffers are opened in falling order of size, so each fits whatever comes later.
    """
    order = ranked(-problem.size, problem.first_step)
    starts, ends = problem.start[order], problem.end[order]
    buffer_of = np.zeros(len(problem), np.int64)
    buffer_offsets = [0]
    for count, block in enumerate(order):
        neighbours = (starts[:count] < ends[count]) & (starts[count] < ends[:count])
        idle = np.ones(len(buffer_offsets) - 1, bool)
        idle[buffer_of[:count][neighbours]] = False
        if idle.any():
            buffer_of[count] = np.flatnonzero(idle)[-1]
        else:
            buffer_of[count] = len(idle)
            buffer_offsets.append(buffer_offsets[-1] + int(problem.size[block]))
    offsets = np.zeros(len(problem), np.int64)
    offsets[order] = np.array(buffer_offsets)[buffer_of]
    return offsets
