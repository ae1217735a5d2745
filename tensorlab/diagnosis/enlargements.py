"""Was one small picture enlarged by two rules? Either side still shows what it was made from.

Along each axis, to enlarge is to multiply by a matrix of weights, which least squares undoes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.pair import NAMES, Change, Pair, compose, disorder, evaluate
from tensorlab.diagnosis.reference import Reference, by_slice, scattered, thinned

# Where each of the n new pixels, i, lies among the m old ones.
_RULES = {
    "nearest": "{i} * {m} // {n}",
    "nearest with half-pixel centres": "(2 * {i} + 1) * {m} // (2 * {n})",
    "bilinear": "({i} + 0.5) * {m} / {n} - 0.5",
    "bilinear with aligned corners": "{i} * ({m} - 1) / ({n} - 1)",
    "asymmetric bilinear": "{i} * {m} / {n}",
}
_LONGEST = 1280  # The matrices grow with the square of a side.
_RATIOS = (2, 3, 4, 8, 14, 16, 32)  # Any other shows in the rank of a short side.
_MOST_LINES = 128
_WINDOW = 24  # pixels, which are enough to guess by


class Side(NamedTuple):
    """An axis that was enlarged from `m` pixels to `n`."""

    axis: int
    m: int
    n: int

    def places(self, rule: str) -> str:
        return _RULES[rule].format(i=f"np.arange({self.n})", m=self.m, n=self.n)

    def weights(self, rule: str) -> str:
        """NumPy for how much each new pixel, a column, takes from each old one."""
        places = f"np.clip({self.places(rule)}, 0, {self.m - 1})"
        return f"np.maximum(1.0 - abs(np.c_[:{self.m}] - {places}), 0)"

    def shrunk(self, rule: str) -> str:
        """NumPy for the old pixels, if the rule made `x`."""
        return self._times(f"(lambda w: np.linalg.solve(w @ w.T, w).T)({self.weights(rule)})")

    def enlarged(self, rule: str, which: str = "") -> str:
        return self._times(self.weights(rule) + which)

    def _times(self, matrix: str) -> str:
        return f"(x.swapaxes({self.axis}, -1) @ {matrix}).swapaxes({self.axis}, -1)"


class Source(NamedTuple):
    """How a reference was made."""

    rule: str
    rows: Side
    columns: Side

    @property
    def how(self) -> str:
        down, across = (side.n / side.m for side in (self.rows, self.columns))
        is_whole = down == across == int(down)
        return f"{down:g} times" if is_whole else f"from {self.rows.m}×{self.columns.m}"

    def shrunk(self, rule: str) -> str:
        return compose(self.rows.shrunk(rule), self.columns.shrunk(rule))

    def enlarged(self, rule: str, which: str = "") -> str:
        """`which` picks some of the new pixels."""
        return compose(self.rows.enlarged(rule, which), self.columns.enlarged(rule, which))


def sources(reference: Reference) -> list[Source]:
    """Each way to make the reference from a smaller picture. Most references have none."""
    shape = reference.shape
    sides = [*map(shape.extent, "HW")]
    if not (8 <= min(sides) <= max(sides) <= _LONGEST and reference.is_smooth):
        return []
    lines = {at: _lines(reference.values, at) for at in map(shape.axes.index, "HW")}
    ratios = [*_RATIOS, *(len(x) / _rank(x) for x in lines.values() if len(x) <= _MOST_LINES)]
    rows, columns = (_sides(each, axis, ratios) for axis, each in lines.items())
    return [Source(rule, rows[rule], columns[rule]) for rule in rows if rule in columns]


def _lines(values: Array, axis: int) -> Array:
    """Some lines along the axis, as columns."""
    rows = by_slice(values, axis)
    rows = rows[:, scattered(rows.shape[1], _MOST_LINES)].astype(float)
    return np.nan_to_num(rows, posinf=0, neginf=0)


def _rank(lines: Array) -> int:
    """An enlargement adds nothing, so its singular values drop after as many as it was made of."""
    sizes = np.linalg.svd(lines, compute_uv=False)
    return int(np.diff(np.log(sizes + 1e-7 * sizes[0])).argmin()) + 1


def _sides(lines: Array, axis: int, ratios: list[float]) -> dict[str, Side]:
    """For each rule that could have made this axis, the fewest pixels that it would have taken."""
    n, found = len(lines), dict[str, Side]()
    counts = {whole(n / ratio) for ratio in ratios for whole in (math.floor, math.ceil)}
    for side in (Side(axis, m, n) for m in sorted(counts) if 2 <= m <= 0.8 * n):
        width = min(n, max(_WINDOW, 4 * n // side.m))
        at = slice((n - width) // 2, (n + width) // 2)
        errors = {rule: _left(lines[at], eval(side.places(rule), NAMES)[at]) for rule in _RULES}
        best = min(errors, key=errors.__getitem__)
        if 10 * errors[best] < max(errors.values()) and errors[best] < 0.02 * lines[at].std():
            found.setdefault(best, side)
    return found


def _left(lines: Array, places: Array) -> float:
    """The error of the best small picture, read at those places."""
    old = np.arange(math.floor(places[0]), math.ceil(places[-1]) + 1)
    basis = np.linalg.qr(np.maximum(1.0 - abs(places[:, None] - old), 0))[0]
    return float((lines - basis @ (basis.T @ lines)).std())


def other_rules(pair: Pair, ways: list[Source]) -> Iterator[Pair]:
    """For each way that may have made the reference: the pair after a rule that fits far better."""
    for source in ways:
        step = 7 if min(source.rows.n, source.columns.n) > 200 else 1  # A sample chooses the rule.
        y = thinned(pair.found[*(np.s_[:: step if at in "HW" else 1] for at in pair.axes)], 2048)
        small = evaluate(source.shrunk(source.rule), pair.expected)
        made = (evaluate(source.enlarged(rule, f"[:, ::{step}]"), small) for rule in _RULES)
        scores = {rule: disorder(thinned(x, 2048), y) for rule, x in zip(_RULES, made, strict=True)}
        best = min(scores, key=scores.__getitem__)
        if scores[best] < scores[source.rule] / 2:
            words = f"enlarged {source.how} as {best}, not as {source.rule}"
            undo = compose(source.enlarged(source.rule), source.shrunk(best))
            expected = evaluate(source.enlarged(best), small)
            is_zero = (pair.found == 0) & (abs(expected) < abs(expected).max() / 200)  # by rounding
            change = Change(f"resized by another rule: {words}", undo, 1)
            yield pair.after(change, np.where(is_zero, 0, expected))
