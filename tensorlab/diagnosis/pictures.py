"""Was the picture shifted, letterboxed, cropped or resized, or wrongly enlarged?"""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array, arrange
from tensorlab.diagnosis.alignment import find_shift, likenesses, refine, resample, shrink
from tensorlab.diagnosis.bars import other_bars
from tensorlab.diagnosis.colours import subsampled
from tensorlab.diagnosis.frames import SMALLEST, frames, poses
from tensorlab.diagnosis.pair import UNCHANGED, Change, Kind, Pair, disorder, residual
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, by_channel, commonest, thinned
from tensorlab.diagnosis.slices import FEWEST
from tensorlab.diagnosis.warp import Warp

Proposal = tuple[Placement, Pair]


def warps(dump: Array, reference: Reference, *, is_close: bool) -> Iterator[list[Proposal]]:
    """Likeliest first, each with its likely orders of the colours.

    A pair is NaN where the pictures do not overlap. `is_close` tells that the dump is known to be
    within the tolerance already, so that it takes more to call it resized.
    """
    axes, pictures = reference.shape.axes, []
    for frame in frames(dump, reference.shape):
        values = frame.take(dump)
        if frame.shape == reference.shape:
            pair = Pair(reference.values, values, axes)
            yield [(frame, each) for each in (*_upsamplings(pair), *subsampled(pair))]
        if min(*map(frame.shape.extent, "HW"), *map(reference.shape.extent, "HW")) >= SMALLEST:
            pictures.append((frame, _grey(values, axes)))
    if not pictures:
        return
    ours = _grey(reference.values, axes)
    posed = [pose for each in pictures for pose in poses(*each)]
    guesses = [(0.0, np.empty(0))] * len(posed)
    if reference.is_picture and not _fits_at_any_zoom(ours, thumbnail := shrink(ours)):
        small = (pose for frame, each in pictures for _, pose in poses(frame, shrink(each)))
        guesses = list(likenesses(thumbnail, small))
    order = np.argsort([-round(likeness, 3) for likeness, _ in guesses], kind="stable")
    for rank, number in enumerate(order[: 8 if ours.size > 2**16 else None]):
        (placement, theirs), (likeness, mapping) = posed[number], guesses[number]
        shift = find_shift(ours, theirs)
        is_pitch = shift == (0, 0) and ours.size < theirs.size
        is_pitch &= len(ours) == len(theirs) or not reference.is_picture
        if shift and not is_pitch:
            moved = Warp(np.array([[1, -shift[0]], [1, -shift[1]]]), ours.shape, theirs, axes)
            move = moved.as_shift()
            shifted = _proposals(dump, reference, placement, moved.mapping, move)
            if ours.shape != theirs.shape:
                yield shifted
            else:
                unmoved = {
                    at: Pair(reference.values, at.take(dump), axes, move) for at, _ in shifted
                }
                yield [(at, _rolled(pair, unmoved[at], shift)) for at, pair in shifted]
                for at, pair in unmoved.items():
                    yield [(at, each) for each in other_bars(pair, ours)]
        if rank < 3 and likeness > 0.7 and (mapping := refine(ours, theirs, mapping)) is not None:
            if not (change := Warp(mapping, ours.shape, theirs, axes).as_resize(ours)):
                continue
            is_in_place = change.kind == Kind.RESAMPLING
            is_moved = np.abs(mapping[:, 0] - 1).max() * max(ours.shape) > 0.2 + is_close / 5
            if is_in_place and reference.shape.extent("C") > 4:  # Noise moves a feature map too.
                is_moved &= _helps(mapping, ours, theirs)
            if is_in_place:
                plain = _proposals(dump, reference, placement, mapping, UNCHANGED)
                yield [(at, each) for at, pair in plain for each in subsampled(pair)]
                if _keeps_order(plain[-1][1]):
                    yield plain
                    return
            if is_in_place and _differs_only_outside(ours, theirs):
                continue
            is_cut = shift and ours.shape != theirs.shape and np.allclose(mapping[:, 0], 1, 0.015)
            is_plain = is_in_place and not is_moved
            if not is_cut and (not is_plain or _is_resampled(reference, ours, theirs, is_close)):
                yield _proposals(dump, reference, placement, mapping, change)
        if shift == (0, 0) and ours.shape == theirs.shape and not rank:
            return  # The edges lie on each other, so no other pose can be right.


def _fits_at_any_zoom(picture: Array, thumbnail: Array) -> bool:
    """As a ramp and a mask do."""
    is_ramp = min(thumbnail.std(axis).mean() for axis in (0, 1)) < thumbnail.std() / 10
    return is_ramp or len(np.unique(thinned(picture))) <= 2


def _grey(values: Array, axes: str) -> Array:
    planes = arrange(np.where(np.isfinite(values), values, 0), axes, "SRNCTDHW")
    return np.asarray(planes.mean(axis=tuple(range(6)), dtype=np.float32))


def _laid_on(ours: Array, theirs: Array, axes: str, mapping: Array) -> Array:
    for axis, (zoom, start) in zip(map(axes.index, "HW"), mapping, strict=True):
        ours = resample(ours, axis, zoom * np.arange(theirs.shape[axis]) + start)
    return ours


def _proposals(
    dump: Array, reference: Reference, placement: Placement, mapping: Array, change: Change
) -> list[Proposal]:
    axes, expected, found = reference.shape.axes, reference.values, placement.take(dump)
    if change != UNCHANGED:
        expected = _laid_on(expected, found, axes, mapping)
        found = np.where(np.isnan(expected), np.float32("nan"), found)
    proposals = [(placement, pair := Pair(expected, found, axes, change))]
    if (count := placement.shape.extent("C")) in (3, 4):
        axis = axes.index("C")
        x, y = (by_channel(each, axes) for each in blurred(pair).sample(axis)[:2])
        unlike = np.array([[disorder(ours, theirs) for theirs in y] for ours in x]) + 1e-6
        orders = itertools.permutations(range(count))
        order = min(orders, key=lambda each: unlike[range(count), each].prod())
        if order != tuple(range(count)):
            tables = [t[[*order]] if at == axis else t for at, t in enumerate(placement.tables)]
            swapped = Placement(placement.shape, tables, placement.base)
            proposals.append((swapped, pair._replace(found=found.take(order, axis))))
    return proposals


def _rolled(pair: Pair, unmoved: Pair, shift: tuple[int, int]) -> Pair:
    """If what fell off one edge came in at the other, it is judged with the rest."""
    rolled, found = np.roll(unmoved.expected, shift, [*map(pair.axes.index, "HW")]), unmoved.found
    x, y = (thinned(each[np.isnan(pair.expected)], 1024) for each in (rolled, found))
    if not (any(shift) and x.size) or x.std() < thinned(rolled).std() / 50:
        return pair  # What fell off was plain, as a letterbox's bar is.
    x, y = np.array([x, y])[:, y != commonest(y)]
    if disorder(x, y) < 0.1 or 2 * np.isclose(x, y, 0.01, 0).sum() > y.size + FEWEST:
        sides = np.take(found.shape, [*map(pair.axes.index, "HW")])
        is_half = 0 in shift and (2 * np.abs(shift) == sides).any()
        words = "wrapping around" + " (halves swapped)" * bool(is_half)
        return Pair(rolled, found, pair.axes, pair.change.then(Change(words)))
    return pair._replace(change=pair.change.then(Change("so that one edge is lost", is_lossy=True)))


def _upsamplings(pair: Pair) -> Iterator[Pair]:
    """Just one side repeats its pixels. The other may follow any rule, such as bicubic."""
    greys = [_grey(each, pair.axes) for each in pair[:2]]
    for r, grey in itertools.product([8, 4, 3, 2], greys):
        if not np.ptp(grey) or not np.array_equal(grey, grey[::r, ::r].repeat(r, 0).repeat(r, 1)):
            continue
        is_large = min(grey.shape) >= SMALLEST  # enough to be blurred
        if is_large and sum(np.array_equal(each[::r], each[1::r]) for each in greys) == 1:
            ways = ["as nearest", "smoothly"][:: 1 if grey is greys[1] else -1]
            words = "resized by another rule: enlarged {} times {}, not {}".format(r, *ways)
            change = Change(words, numbers=2, is_lossy=True, is_blurred=True)
            yield pair._replace(change=change)


def flat_parts(pair: Pair) -> Pair:
    """Without the steeper half, which is where two rules of resizing differ."""
    greys = (_grey(each, pair.axes) for each in pair[:2])
    slope = np.add(*(np.hypot(*np.gradient(each / each.std())) for each in greys))
    is_steep = arrange(slope > np.median(np.append(slope[slope > 0][::7], 0)), "HW", pair.axes)
    return pair._replace(found=np.where(is_steep, np.float32("nan"), pair.found))


def blurred(pair: Pair) -> Pair:
    """If it was resized: in means of eight pixels by eight, four apart."""
    for axis in map(pair.axes.index, "HW" * pair.change.is_blurred):
        starts = np.arange(0, pair.found.shape[axis] - 7, 4)
        ours, theirs = (np.mean([x.take(starts + n, axis) for n in range(8)], 0) for x in pair[:2])
        pair = pair._replace(expected=ours, found=theirs)
    return pair


def _differs_only_outside(ours: Array, theirs: Array) -> bool:
    """Another padding changes the border, and another rule of resizing changes the middle too."""
    if ours.shape != theirs.shape:
        return False
    x, y = (each[len(each) // 4 : -len(each) // 4, 3:-3] for each in (ours, theirs))
    is_mostly_outside = (ours - theirs)[1:-1, 1:-1].var() < (ours - theirs).var() / 2
    return bool(is_mostly_outside or np.abs(x - y).max() < 0.003 * x.std())


def _helps(mapping: Array, ours: Array, theirs: Array) -> bool:
    """Whether to move the picture so takes a third off what a line leaves."""
    moved = _laid_on(ours, theirs, "HW", mapping)
    errors = residual(np.reshape([moved, ours], (2, 1, -1)), theirs.reshape(1, -1))
    return bool(1.5 * np.nanstd(errors[0]) < np.nanstd(errors[1]))


def _keeps_order(pair: Pair) -> bool:
    """Whether in each channel the brighter pixel stays so, as it does under any curve or clip."""
    x, y = pair.sample().rows()
    return bool((np.diff(np.take_along_axis(y, x.argsort(), 1)) >= 0).all())


def _is_resampled(reference: Reference, ours: Array, theirs: Array, is_close: bool) -> bool:
    """Resampling changes fine detail, where it is steep or bent. Noise does not care for either."""
    ours, theirs = (each[len(each) // 4 :][:256, :512] for each in (ours, theirs))
    # Matching the values by rank takes out any curve, so that it cannot pass for this.
    left = np.sort(ours, None)[theirs.argsort(None).argsort()].reshape(ours.shape) - ours
    if left.std() < 0.002 * ours.std() or np.diff(left).std() < 0.5 * left.std():
        return False
    dy, dx = np.gradient(ours)
    bend = np.diff(ours, 2, axis=0)[:, 1:-1] + np.diff(ours, 2, axis=1)[1:-1]
    sharpening = abs(np.corrcoef(bend.ravel(), left[1:-1, 1:-1].ravel())[0, 1])
    edginess = np.corrcoef(np.hypot(dy, dx).ravel(), np.abs(left).ravel())[0, 1]
    # A feature map with rounded weights errs at edges too. So does a grey that weighs the colours
    # otherwise, but in broader patches.
    channels = reference.shape.extent("C")
    is_fine = 1 < channels <= 4 or (channels == 1 and np.diff(left).std() > 0.9 * left.std())
    return bool(sharpening > 0.5 or (max(sharpening, edginess) > 0.25 and is_fine and not is_close))
