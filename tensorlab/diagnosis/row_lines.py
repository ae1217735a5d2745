"""A line for each row, plane or block, as in a cache or in weights that are quantised by those."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from tensorlab.diagnosis.fitting import NEGLIGIBLE, fill_one_range
from tensorlab.diagnosis.pair import Pair, compose, evaluate, residual
from tensorlab.diagnosis.parts import Part, is_doubtful_line
from tensorlab.diagnosis.reference import roughness, scattered
from tensorlab.diagnosis.slices import FEWEST

_MOST_RUNS = 2**15  # A fix spells out a number for each.
_BLOCKS = (16, 32, 64, 128, 256)


def row_lines(pair: Pair, tolerance: float, tries: int) -> Iterator[Pair]:
    """At most one: by the longest runs of values that lie on a line each."""
    shape, size = pair.found.shape, pair.found.size
    units = {math.prod(shape[at:]): "plane" for at in range(len(shape) - 1)}
    if shape and roughness(pair.expected.ravel(), 1) > 0.3:  # Or a line would mimic a shift.
        units |= {n: "block" for n in _BLOCKS if shape[-1] % n == 0} | {shape[-1]: "row"}
    errors = {n: _off_lines(pair, n) for n in units if n >= max(2 * FEWEST, size / _MOST_RUNS)}
    least = min(errors.values(), default=math.inf)
    length = max((n for n in errors if errors[n] < 1.3 * least + NEGLIGIBLE), default=size)
    if least > 0.1 or size // length in (1, next((n for n in shape if n > 1), 1)):
        return  # It is the line of the whole, or one for each slice of the first axis.
    rows = Pair(pair.expected.reshape(-1, length), pair.found.reshape(-1, length), "CW")
    part = Part(rows, 0, np.ones(size // length, bool))
    for line, _ in itertools.islice(part.fits(tolerance, tries), 1):
        is_tight = line.error < tolerance / 2 or fill_one_range(rows.found, line.offset)
        if line.form.per_channel and is_tight and not is_doubtful_line(line, rows, 0):
            change = part.after_line(line, f"for each {units[length]} of {length:,} values").change
            undo = compose(f"x.reshape{shape}", compose(change.undo, f"x.reshape(-1, {length})"))
            yield pair._replace(found=evaluate(undo, pair.found), change=change._replace(undo=undo))


def _off_lines(pair: Pair, length: int) -> float:
    """How far some runs of that length are from a line each, for their spread."""
    at = np.add.outer(length * scattered(pair.found.size // length, 32), scattered(length, 64))
    left = residual(*(each.flat[at].astype(float) for each in pair[:2]))
    return float(np.nan_to_num(left, nan=1).std())
