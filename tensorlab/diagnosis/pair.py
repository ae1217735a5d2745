"""A dump in the reference's order, beside what it would hold if a guess were right."""

import ast
import operator
import re
from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.reference import by_channel, lines, scattered, thinned

NAMES = {"np": np, "nan": np.nan, "inf": np.inf}  # A guess at rubbish may have such numbers.


class Kind(Flag):
    """The changes that are easily taken for something else, and so need more proof."""

    OTHER = 0
    RESAMPLING = auto()  # by another rule, with the edges in place
    ACTIVATION = auto()  # an extra one
    GAMMA = auto()
    MIX = auto()
    CLIP = auto()
    WRAP = auto()
    STEPS = auto()  # so coarse that they are a fault
    THRESHOLD = auto()
    SCALES = auto()  # a line for every slice along an axis
    QUANTISED = auto()  # Those lines fit each slice into a byte, which is no fault.
    PART = auto()  # another order in some slices, where the others may be too faint to tell
    SUBSAMPLING = auto()  # of the colours alone, so that the brightness was checked in detail


class Change(NamedTuple):
    """A fault in words, the NumPy in `x` that undoes what can be undone, and the numbers fitted."""

    words: str = ""
    undo: str = "x"
    numbers: float = 0
    kind: Kind = Kind.OTHER
    is_lossy: bool = False
    is_blurred: bool = False  # whether it is tested on blurred pictures
    is_undone: bool = False  # whether it is tested by undoing it, so that no scale can follow
    is_rare: bool = False  # whether it is one of many curves, of which some will fit by chance

    def then(self, other: "Change") -> "Change":
        words = ", ".join(filter(None, [self.words, other.words]))
        flags = map(operator.or_, self[3:], other[3:])
        return Change(words, compose(self.undo, other.undo), self.numbers + other.numbers, *flags)


UNCHANGED = Change()


class Pair(NamedTuple):
    """Two arrays that agree, but for a scale and an offset, if `change` is all that happened."""

    expected: Array
    found: Array
    axes: str
    change: Change = UNCHANGED

    def after(self, change: Change, expected: Array) -> "Pair":
        return self._replace(expected=expected, change=self.change.then(change))

    def rows(self) -> tuple[Array, Array]:
        """With a row for each channel, if that is long enough to have a line of its own."""
        shape = Shape(self.found.shape, self.axes)
        axes = self.axes if shape.size >= 16 * shape.extent("C") else ""
        return by_channel(self.expected, axes), by_channel(self.found, axes)

    def sampled_rows(self) -> Array:
        """Of either side, some values from each of some rows."""
        rows = self.rows()
        some = np.ix_(*map(scattered, rows[0].shape, (32, 1024)))
        return np.array([each[some] for each in rows], float)

    def finite_sample(self) -> Array:
        """Of either side, a flat sample of the places where both are finite."""
        both = np.array([thinned(self.expected), thinned(self.found)])
        return np.asarray(both[:, np.isfinite(both).all(axis=0)])

    def sample(self, whole: int | None = None, size: int = 1024) -> "Pair":
        """Some values from all over, and the extremes. One axis may be kept whole."""
        shape, random = self.found.shape, np.random.default_rng(0)
        if not shape:
            return self._replace(expected=self.expected * 1.0, found=self.found * 1.0)
        some = scattered(self.found.size, 2**17)
        values = np.nan_to_num(self.expected.flat[some])
        ends = np.unravel_index(some[[values.argmin(), values.argmax()]], shape)
        where = [np.arange(extent) for extent in shape]
        room = max(size / (1 if whole is None else shape[whole]), 2)
        others = sorted(set(range(len(shape))) - {whole}, key=lambda axis: shape[axis])
        for done, axis in enumerate(others):
            count = min(shape[axis], int(np.ceil(room ** (1 / (len(others) - done)))))
            extremes = ends[axis][: 2 * (count > 1)]
            where[axis] = np.union1d(random.choice(shape[axis], count, replace=False), extremes)
            room /= len(where[axis])
        expected, found = (each[np.ix_(*where)].astype(float) for each in self[:2])
        return self._replace(expected=expected, found=found)


def compose(outer: str, inner: str) -> str:
    """An expression in `x`, with another in the place of `x`.

    >>> compose("np.log(x)", "x - 1"), compose("x * x", "x - 1")
    ('np.log(x - 1)', '(lambda x: x * x)(x - 1)')
    """
    before, *after = re.split(r"\bx\b", outer)
    if "x" in (outer, inner):
        return inner if outer == "x" else outer
    if len(after) > 1:
        return f"(lambda x: {outer})({inner})"
    return ast.unparse(ast.parse(f"{before}({inner}){after[0]}"))  # with just the brackets needed


def evaluate(code: str, x: Array) -> Array:
    return np.asarray(eval(code, NAMES, {"x": x.astype(float, copy=False)}))


def disorder(expected: Array, found: Array) -> float:
    """0 if `found` is any function of `expected`, and about 1 if they are unrelated."""
    finite = np.isfinite(expected + found)
    ranks = np.unique(found[finite], return_inverse=True)[1][np.argsort(expected[finite])]
    return _jumpiness(ranks) if ranks.size >= 8 else 1.0


def are_related(sample: Pair) -> bool:
    x, y = sample.rows()
    limit = max(0.8 - 1.5 / y.size**0.5, 0.3)
    return disorder(x, y) < limit or (len(y) == 3 and disorder(x, y[::-1]) < limit)  # if mixed


def is_a_curve(sample: Pair) -> bool:
    """Whether the dump is some function of the reference, with levels enough to be sure."""
    return len(np.unique(sample.found)) > 16 and disorder(*sample[:2]) < 0.2


def keeps_ranks(pair: Pair) -> bool:
    """Whether in each channel nearly every value has the place in size that it should have."""
    ours, theirs = pair.sampled_rows().argsort(kind="stable").argsort()
    is_moved = np.abs(ours - theirs) > ours.shape[1] / 100
    return bool(is_moved.mean() < 0.01) and is_a_curve(pair.sample())


def disorder_by_row(pair: Pair) -> Array:
    """For some channels, with either side as the function. Few levels prove nothing."""
    x, y = pair.sampled_rows()
    scores = []
    for both in (each[:, np.isfinite(each.sum(axis=0))] for each in np.stack([x, y], axis=1)):
        orders = both.argsort()
        ours, theirs = map(_ranks, both, orders)
        if ours.max(initial=0) >= 8:
            least = min(_jumpiness(theirs[orders[0]]), _jumpiness(ours[orders[1]]))
            scores.append(least if theirs.max() >= 8 else 1)
    return np.array(scores if len(scores) * x.shape[1] >= max(x.size / 2, 48) else [1.0])


def _ranks(values: Array, order: Array) -> Array:
    """Equal values share one. `order` sorts them."""
    ranks = np.zeros(values.size)
    ranks[order[1:]] = np.cumsum(np.diff(values[order]) > 0)
    return ranks


def _jumpiness(ranks: Array) -> float:
    steps = np.diff(ranks)
    return float(steps @ steps / steps.size / 2 / ranks.var()) if ranks.any() else 1.0


def residual(expected: Array, found: Array) -> Array:
    """What each row's line leaves, as a fraction of its spread or, if more, of a typical row's."""
    scale, offset, variance = lines(expected, found)
    spread = np.sqrt(np.maximum(variance, np.median(variance, axis=-2, keepdims=True)))
    return np.where(np.isfinite(spread), (found - scale * expected - offset) / spread, np.nan)


def is_inside(values: Array) -> Array:
    """Whether each is clear of the ends of its row's range, where it may have been clipped."""
    finite = np.where(np.isfinite(values), values, np.nan)
    low, high = (end.reduce(finite, axis=-1, keepdims=True) for end in (np.fmin, np.fmax))
    # Noise or a short float's steps spread a limit by a share of its own size.
    below, above = np.clip(np.abs([low, high]) / 64, 0.006 * (high - low), 0.02 * (high - low))
    return np.asarray((low + below < values) & (values < high - above))
