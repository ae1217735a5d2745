"""Faults in some slices along one axis, which have a line, a curve or an order of their own.

A detector's scores lie beside boxes that are hundreds of times larger. So the wrong slices are cut
out, taken as channels, and judged by their own spread.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.addresses import placements
from tensorlab.diagnosis.candidates import nearest_layouts
from tensorlab.diagnosis.disguises import mimics_a_curve
from tensorlab.diagnosis.fitting import NEGLIGIBLE, Comparison, Fit, Form, fill_one_range
from tensorlab.diagnosis.foretold import foretold
from tensorlab.diagnosis.pair import Change, Kind, Pair, compose, disorder, evaluate
from tensorlab.diagnosis.placement import MOST_BLOCKS, Placement, divisors
from tensorlab.diagnosis.reference import Reference, by_slice, thinned
from tensorlab.diagnosis.slices import FEWEST, STRAIGHT, wrong_slices
from tensorlab.diagnosis.values import changes
from tensorlab.diagnosis.wording import listed, moves, splits

_MOST_SLICES = 4096  # A fix spells out a number for each.


def partial_changes(pair: Pair, tolerance: float, tries: int, settled: str) -> Iterator[Pair]:
    """The pair after the change that best mends the wrong slices of an axis, or all its slices.

    Along the axes that are `settled`, a line fits already, and only a curve could be simpler.
    """
    if pair.found.ndim and max(pair.found.shape) == pair.found.size:  # It has no slices.
        is_off = np.abs(pair.found - 1.0 * pair.expected) > tolerance * pair.expected.std()
        axis, is_off = int(np.argmax(pair.found.shape)), is_off.ravel()
        yield from _reordered(pair, axis, is_off)
        at = np.flatnonzero(is_off)  # They may be one run, such as a gate's bias.
        if FEWEST <= at.size <= is_off.size / 2 <= _MOST_SLICES and np.ptp(at) < 1.2 * at.size:
            part = Part(pair, axis, np.isin(np.arange(is_off.size), range(at[0], at[-1] + 1)))
            fits = part.fits(tolerance, tries)
            yield from (part.after_line(fit) for fit, cut in fits if not cut.change.words)
    for axis, wrong, shares in wrong_slices(*pair[:3], _MOST_SLICES):
        yield from _reordered(pair, axis, wrong)
        if not shares[wrong].any():
            continue  # They have nothing to do with the reference's.
        is_open = pair.axes[axis] not in settled
        # Most slices may each lie on a line of their own. For channels, that was tried already.
        are_lined = np.median(shares) > STRAIGHT and wrong.mean() > 0.5
        are_lined &= is_open and pair.axes[axis] != "C"
        masks = [] if wrong.all() else [wrong]
        for mask in [*masks, np.ones_like(wrong)] if are_lined else masks:
            part = Part(pair, axis, mask)
            for fit, cut in sorted(part.fits(tolerance, tries), key=_cost)[:1]:
                if cut.change.words:
                    yield part.after_curve(cut)
                elif mask.all() and not fit.form.per_channel:
                    continue  # That is the line of the whole.
                elif are_lined and fit.form.per_channel and 0.9 < mask.mean() < 1:
                    continue  # If nearly all have numbers of their own, the last few do too.
                elif is_open and not (is_doubtful_line(fit, cut, axis) or part.spares_a_level()):
                    yield part.after_line(fit)


def is_doubtful_line(line: Fit, cut: Pair, axis: int) -> bool:
    return _may_be_a_curve(line, cut, axis) or _misses_one(line, cut, axis)


def _may_be_a_curve(line: Fit, cut: Pair, axis: int) -> bool:
    """Near zero some curves are nearly a line, and within each row of a ramp any is.

    Scales that span a million shift a bell.
    """
    rows = by_slice(cut.expected, axis)
    is_free = line.form == Form(scaled=True, shifted=True, per_channel=True)
    if is_free and line.error > NEGLIGIBLE and rows.std(axis=1).max() < cut.expected.std() / 4:
        return True
    if np.abs(line.scale).max() > 1e6 * np.abs(line.scale).min():
        return True
    return mimics_a_curve(line, rows, cut.found.dtype)


def _misses_one(line: Fit, cut: Pair, axis: int) -> bool:
    """Whether a slice of integers is off its line, though most are on theirs or any would do."""
    x, y = (by_slice(each, axis) for each in cut[:2])
    steps = np.abs(y - line.scale[:, None] * x - line.offset[:, None]).max(axis=1)
    is_free = line.form.scaled and line.form.shifted and line.error > 0.05
    return y.dtype.kind in "iu" and bool((is_free or np.median(steps) < 0.7) and steps.max() > 1.5)


def _reordered(pair: Pair, axis: int, wrong: Array) -> Iterator[Pair]:
    """One run of slices in another order. It is a whole block, if it lacks little of one."""
    if not wrong.any():
        return
    first, last = np.flatnonzero(wrong)[[0, -1]]
    size = next(each for each in divisors(wrong.size) if first // each == last // each)
    if last - first > (0.75 if size < wrong.size else 0.97) * size:
        first, last = first // size * size, first // size * size + size - 1
    elif first % 8 == 1 and last % 8 == 6:  # A rotary order leaves the ends of each head in place.
        first, last = first - 1, last + 1
    mask = np.zeros_like(wrong)
    mask[first : last + 1] = True
    if not mask.all():
        part = Part(pair, axis, mask)
        yield from map(part.after_curve, part.orders())


def _in_words(placement: Placement, is_picture: bool) -> str:
    layouts = nearest_layouts(placement, placement.shape.size)[:1]
    said = [f"stored as {x}" for x in layouts if not address(x, placement.shape).is_row_major]
    said += [] if layouts else [splits(placement)]
    return ", ".join(said + moves(placement, is_picture, is_split=not layouts))


def _cost(option: tuple[Fit, Pair]) -> float:
    fit, cut = option
    return max(fit.error, 10 * NEGLIGIBLE) * (1 + min(fit.numbers + cut.change.numbers, 4))


class Part(NamedTuple):
    """The slices that `mask` marks along an axis of `pair`."""

    pair: Pair
    axis: int
    mask: Array

    @property
    def axes(self) -> str:
        """The pair's, renamed so that the slices are the channels."""
        name = self.pair.axes[self.axis]
        return self.pair.axes.translate(str.maketrans("C" + name, name + "C"))

    def cut(self) -> Pair:
        expected, found = (each.compress(self.mask, self.axis) for each in self.pair[:2])
        return Pair(expected, found, self.pair.axes)

    def orders(self) -> Iterator[Pair]:
        """The slices after each order that may put them right, if they hold the right values."""
        expected, found, axes, _ = self.cut()
        ours, theirs = (np.sort(each, None).astype(float) for each in (expected, found))
        if not (theirs - ours).std() < min(0.02 * ours.std(), (found - 1.0 * expected).std() / 5):
            return
        reference = Reference(expected, Shape(expected.shape, axes))
        for placement in placements(found.ravel(), reference, is_urgent=False):
            taken, own = placement.take(found.ravel()), len(placement.tables[self.axis])
            plain = Placement.of(address(Layout(axes), placement.shape)).tables
            others = np.delete([*map(np.array_equal, placement.tables, plain)], self.axis)
            if others.all() and own <= MOST_BLOCKS / 2:
                return  # So few have only changed places, which is an order of the whole axis.
            if disorder(thinned(expected), thinned(taken)) > 0.1:
                continue  # Some move takes a peak to any place. The other values must follow.
            words = f"{_in_words(placement, reference.is_smooth)}, only"
            change = Change(words, placement.code("x.ravel()", found.size), 2, Kind.PART)
            yield Pair(expected, taken, axes, change)

    def fits(self, tolerance: float, tries: int) -> Iterator[tuple[Fit, Pair]]:
        """Each line, and each curve that can be undone, that fits the slices once cut out."""

        def compare(cut: Pair) -> Comparison:
            reference = Reference(cut.expected, Shape(cut.expected.shape, self.axes))
            return Comparison(reference, cut.found, tolerance, tries)

        cut = self.cut()
        tolerance *= min(cut.found.size / 48, 1)  # A few values are easily near a line.
        if (line := compare(cut).best_fit()).is_convincing and line.numbers:
            yield line, cut
        is_run = np.ptp(np.flatnonzero(self.mask)) < self.mask.sum() < self.mask.size
        for each in foretold(cut) if is_run else []:  # Faint scores leave nothing to fit.
            yield compare(each).measure(Form()), each
        for _, each in changes(cut, cut, tolerance, is_close=False) if is_run else []:
            is_sound = not each.change.is_lossy and 10 * each.change.numbers <= cut.found.size
            if is_sound and (fit := compare(each).measure(Form())).is_convincing:
                yield fit, each

    def spares_a_level(self) -> bool:
        """Whether the other slices have just one level, which a clip may bring near by chance."""
        ours, theirs = map(thinned, self._replace(mask=~self.mask).cut()[:2])
        return len(np.unique(ours[ours != 0])) == 1 and not np.allclose(theirs, ours, 0.005)

    def after_line(self, line: Fit, each: str = "") -> Pair:
        expected, found, axes, _ = self.pair
        name, is_all = axes[self.axis], self.mask.all()
        each = each or (f"along {name}" if is_all else "one by one")
        words = " and ".join(line.words(each))
        words += f" in {listed(name, self.mask)}" * (not is_all)
        scale, offset = np.ones(self.mask.size), np.zeros(self.mask.size)
        scale[self.mask], offset[self.mask] = line.scale, line.offset
        undo = replace(line, scale=scale, offset=offset).undo("x", self.axes)
        kind = Kind.SCALES if is_all and line.scale.min() > 0 else Kind.OTHER
        is_stretched = kind and found.itemsize == 1 and np.abs(found * 1.0).max() >= 127
        if is_stretched and fill_one_range(by_slice(found, self.axis), offset):
            kind |= Kind.QUANTISED
        numbers = line.numbers - 0.1  # simpler than a clip
        change = Change(words, undo, numbers, kind, is_undone=True)
        return Pair(expected, evaluate(undo, found), axes, change)

    def after_curve(self, cut: Pair) -> Pair:
        at, lead = np.flatnonzero(self.mask), ":, " * self.axis
        expected, found = (each.astype(float) for each in self.pair[:2])
        for whole, part in (expected, cut.expected), (found, cut.found):
            np.moveaxis(whole, self.axis, 0)[at] = np.moveaxis(part, self.axis, 0)
        start, stop = at[0], at[-1] + 1
        pieces = [f"x[{lead}:{start}]"] * bool(start)
        pieces += [compose(cut.change.undo, f"x[{lead}{start}:{stop}]")]
        pieces += [f"x[{lead}{stop}:]"] * bool(stop < self.mask.size)
        words = f"{cut.change.words} in {listed(cut.axes[self.axis], self.mask)}"
        undo = f"np.concatenate([{', '.join(pieces)}], {self.axis})"
        change = Change(
            words, undo, cut.change.numbers, cut.change.kind & Kind.PART, is_undone=True
        )
        return Pair(expected, found, cut.axes, change)
