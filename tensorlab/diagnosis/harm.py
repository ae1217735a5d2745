"""What a dump lost, as every search for a loss reports it."""

from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array


class Harm(Flag):
    """What kind of loss it is, so that no code has to read the words."""

    OTHER = 0
    ERASED = auto()  # Slices or single values tell nothing any more.
    RANGE = auto()  # Values from one range became one.
    BULK = auto()  # All but a few peaks are wrong.
    BENT = auto()  # Slices are wrong, and still follow the reference.
    HIDDEN = auto()  # by larger values


class Loss(NamedTuple):
    words: str
    harm: Harm = Harm.OTHER
    gone: Array = np.asarray(False)  # the values that no fit is to be judged by

    def hidden(self) -> "Loss":
        return Loss(f"{self.words} (which larger values hide)", self.harm | Harm.HIDDEN)


def clip_in_words(limits: list[str], *, may_be_relu: bool = True) -> str:
    """Each limit is like "below 0" or "above 6"."""
    is_relu = may_be_relu and limits == ["below 0"]
    cause = "an extra ReLU" if is_relu else "clipped"
    return f"{cause}, so that all detail {' and '.join(limits)} is lost"


def snapped(limit: float, past: Array, noise: float) -> float:
    """Zero, if the limit is within the noise of it, and the values `past` it are far from it."""
    return 0 if abs(limit) < min(noise, 0.1 * np.abs(past).max()) else limit
