"""Where the wrong values lie, when the order is right and nothing explains them."""

import itertools

import numpy as np

from tensorlab.core.layouts.shape import Array, arrange
from tensorlab.diagnosis.copies import STALE
from tensorlab.diagnosis.faint import fills_slices, narrowest
from tensorlab.diagnosis.fitting import relative_rounding
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.plateaus import is_erased
from tensorlab.diagnosis.reference import by_slice, long_axes, thinned
from tensorlab.diagnosis.slices import FAINT, FEWEST, wrong_slices
from tensorlab.diagnosis.wording import listed
from tensorlab.words import counted

_GONE = ", where the reference's values are lost or misplaced"


def whereabouts(miss: Match, found: Array, tolerance: float) -> tuple[str, bool]:
    """The slices, the range or the border that all wrong values lie in, and whether it is lost.

    `found` is the miss's values, mended. Noise may be a share of each value, but so is the error
    of a curve. That is therefore allowed for only if it brings a loss to light.
    """
    reference, axes = miss.reference, miss.reference.shape.axes
    expected = reference.values.astype(float)
    spread = arrange(reference.spread, "C", axes) if "C" in axes else reference.spread
    error = np.where(found == expected, 0, np.abs(found - expected)) / spread
    is_live = (expected != 0) | ~(error < tolerance)  # A ReLU's zeros agree in any case.
    rounding = 2 * relative_rounding(thinned(found)[None]) * np.nan_to_num(abs(expected), posinf=0)
    slices = [*wrong_slices(expected, found, axes)]  # Small values may be wrong too.

    def locate(times: float, size: Array | float) -> tuple[str, bool]:
        """With an allowance of so many `times` the usual error, for each value's `size`."""
        errors = np.nan_to_num(thinned(np.append((error / size)[is_live], 0)), posinf=1)
        noise = np.minimum(times * np.quantile(errors, 0.3) * size + 10 * FAINT, 6 * tolerance)
        wrong = ~(error <= noise + rounding / spread) & ~np.isnan(expected)
        for number, mask, shares in slices:
            is_hidden = mask & (shares == 0) & ~by_slice(wrong, number).any(axis=1)
            wrong |= arrange(is_hidden, axes[number], axes)
        if not 0 < wrong.sum() < 0.98 * wrong.size:
            return "", False
        is_rough = np.square(np.nan_to_num(error[~wrong])).mean() > (2 * tolerance) ** 2
        if is_rough and not rounding.any():
            return "", False  # The others are merely less wrong.
        return _in_words(miss, expected, found, wrong, is_live)

    if (plain := locate(30, 1))[1]:
        return plain
    relative = locate(15, np.nan_to_num(np.abs(expected) / spread, posinf=0))
    return relative if relative[1] else plain


def _in_words(
    miss: Match, expected: Array, found: Array, wrong: Array, is_live: Array
) -> tuple[str, bool]:
    reference, axes = miss.reference, miss.reference.shape.axes
    fills = np.unique(thinned(miss.placed()[wrong]) + 0.0)
    became = " or ".join(f"{each:.4g}" for each in fills[:2])
    if len(fills) > 2 and _is_level(expected, found, wrong):
        fills = np.median(fills, keepdims=True)
        became = f"about {fills[0]:.3g}"
    if np.isinf(fills).all() and np.abs(expected[wrong]).min() > 65504:
        became += ", by an overflow of float16"
    is_renamed = len(fills) == 2 == len(np.unique(expected[wrong] + 1j * found[wrong]))
    is_renamed &= len(np.unique(expected[wrong])) == 2 < wrong.sum()  # as two labels may be
    fate = f", which is lost (all became {became})" * (len(fills) <= 2 and not is_renamed)
    chance = np.clip(2.5 / wrong.sum() ** 0.5, 0.5, 0.9)
    is_gone = wrong.sum() < 2 or not abs(np.corrcoef(expected[wrong], found[wrong])[0, 1]) > chance
    for axis in sorted(axes, key=lambda axis: axis != "C"):
        off, live = (by_slice(each, axes.index(axis)).sum(axis=1) for each in (wrong, is_live))
        shares = off / np.maximum(live, FEWEST / 2)
        if not off.all() and shares[off > 0].min() > 0.6 and wrong.size >= FEWEST * len(off):
            ending = fate if len(fills) == 1 else _GONE * is_gone
            return f"in {listed(axis, off > 0)}{ending}", bool(ending)
    if wrong.sum() < FEWEST:
        return _a_few(miss, expected, found, wrong, fate)
    if np.median(np.append((np.abs(found / expected - 1) > 0.5)[~wrong & (expected != 0)], 0)):
        return "", False  # The others are wrong too, for their size.
    if is_gone:
        start = (where := miss.placement.addresses())[wrong].min()
        if start >= FEWEST and wrong[is_live & (where >= start)].mean() > 0.75:
            return f"from element {start:,} on (as if no more was copied){_GONE}", True
    axis, touched = narrowest(wrong, axes)
    scopes = {"": np.True_, f"in {listed(axis, touched)}, ": arrange(touched, axis, axes)}
    keys = {"the reference": expected, "the reference's magnitude": np.abs(expected)}
    for (slices, scope), (what, key) in itertools.product(scopes.items(), keys.items()):
        low, high = key[wrong].min(), key[wrong].max()
        if wrong[scope & (low <= key) & (key <= high)].mean() > 0.98:
            reach = f"from {low:.3g} to {high:.3g}" if low < high else f"{low:.3g}"
            return f"{slices}where {what} is {reach}{fate}", bool(fate)
    if "H" in axes and "W" in axes:
        rows, columns = (np.arange(reference.shape.extent(axis)) for axis in "HW")
        inward = np.minimum.outer(np.minimum(rows, rows[::-1]), np.minimum(columns, columns[::-1]))
        plane = np.asarray(arrange(wrong, axes, "SRNCTDHW").any(axis=tuple(range(6))))
        depth = inward[plane].max() + 1
        is_chance = (inward < depth).mean() ** plane.sum() >= 1e-4
        if not is_chance and plane[inward < depth].mean() > 0.2:
            return f"along the border, {depth} deep, as another padding would", False
    return (_anywhere(wrong) + fate, True) if fate else ("", False)


def _a_few(miss: Match, expected: Array, found: Array, wrong: Array, fate: str) -> tuple[str, bool]:
    """They are lost if they became zero, one level, the end of the range, or their neighbours."""
    ours, theirs, stored = expected[wrong], found[wrong], miss.placed()[wrong]
    axis, touched = narrowest(wrong, miss.reference.shape.axes)
    slices, place = f"in {listed(axis, touched)}", ""  # A place holds these values and no others.
    if fills_slices(wrong, touched):
        place = slices
    elif theirs.size == 1:
        place = f"at index {np.argwhere(wrong)[0].tolist()}"
    step = (stored.dtype.kind in "iu") / np.abs(miss.fit.scale).max()
    is_void = np.abs(theirs).max() <= step / 2 or not stored.any()
    is_cut = np.abs(ours).min() > np.abs(found).max() * (1 + (theirs.size < 2) / 10)
    if fate and (is_void or is_cut or len(np.unique(stored)) == 1 < theirs.size):
        count = f", a part of {theirs.size} values" * (theirs.size > 1)
        return (place + count if place else _anywhere(wrong)) + fate, True
    if not place:
        return slices * bool(touched.sum() == 1), False  # as one box is
    for at in long_axes(found):
        before, due = (np.roll(each, 1, at)[wrong] for each in (found, expected))
        if np.allclose(theirs, before, 0.004, 0) and not np.allclose(ours, due, 0.02, 0):
            return f"{place}, which is lost ({STALE})", True
    return place, False


def _anywhere(wrong: Array) -> str:
    return f"in a part of {counted(int(wrong.sum()), 'value')}"


def _is_level(expected: Array, found: Array, wrong: Array) -> bool:
    """Whether the wrong values differ by no more than the noise in the right ones."""
    x, y, errors = map(thinned, (expected[wrong], found[wrong], (found - expected)[~wrong]))
    noise = np.nan_to_num(np.append(errors, 0)).std()
    noise *= np.fmax(np.abs(y.mean()) / np.nanmean(np.abs(thinned(expected))), 1)
    return is_erased(x - y.mean(), y - y.mean(), noise, FEWEST // 2)
