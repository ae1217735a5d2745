"""What sets a plan's size, in numbers and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tensorlab.planning.lifetime import Lifetime, breadths

_MOST_LISTED = 12


@dataclass(frozen=True)
class Peak:
    """The first step with the most bytes alive, and what the arena's bytes are for at that step.

    The four counts add up to the plan's `nbytes`, and the first two to its lower bound. So in a
    faulty plan that is smaller than the bound, `hole_bytes` is negative.
    """

    step: int
    alive: tuple[Lifetime, ...]  # Largest first.
    value_bytes: int
    padding_bytes: int
    alignment_bytes: int
    hole_bytes: int


def find_peak(lifetimes: Sequence[Lifetime], nbytes: int, alignment: int) -> Peak:
    """Account for an arena of `nbytes` that holds the lifetimes at aligned offsets."""
    by_step = breadths(lifetimes)
    step = max(by_step, key=by_step.__getitem__, default=0)
    bound = by_step.get(step, 0)
    alive = [lifetime for lifetime in lifetimes if lifetime.start <= step < lifetime.end]
    padding_bytes = sum(lifetime.padding_bytes for lifetime in alive)
    # Rounding can make another step the fullest; what that adds is alignment's doing too.
    aligned_bound = max(breadths(lifetimes, alignment=alignment).values(), default=0)
    alignment_bytes = max(min(aligned_bound, nbytes) - bound, 0)
    return Peak(
        step=step,
        alive=tuple(sorted(alive, key=lambda lifetime: -lifetime.nbytes)),
        value_bytes=bound - padding_bytes,
        padding_bytes=padding_bytes,
        alignment_bytes=alignment_bytes,
        hole_bytes=nbytes - bound - alignment_bytes,
    )


def describe(peak: Peak, offsets: Mapping[str, int], *, headline: str, remarks: list[str]) -> str:
    """Put a plan into words."""
    return "\n".join([headline, *remarks])
