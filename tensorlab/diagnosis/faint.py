"""Parts that are wrong by their own measure, though the error over the whole tensor is small."""

import numpy as np

from tensorlab.core.layouts.dtypes import numpy_dtype
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import grid_step, relative_rounding
from tensorlab.diagnosis.harm import Harm, Loss
from tensorlab.diagnosis.reference import by_slice, commonest, lines, roughness, thinned
from tensorlab.diagnosis.slices import (
    FAINT,
    FEW,
    FEWEST,
    drowned_slices,
    noise_floor,
    noisy_slices,
    sampled_slices,
    wrong_slices,
)
from tensorlab.diagnosis.wording import listed
from tensorlab.words import counted

_MOST_PEAKS = 64
_MOST_FIELDS = 18  # a box, its landmarks, a class and an item


def faint_faults(expected: Array, found: Array, axes: str) -> Loss | None:
    """A part that is wrong by its own measure, as scores can be beside boxes."""
    if curve := slight_curve(expected, found):
        return curve
    # Every row of a table has a wrong column in it, but is mostly right.
    faults = [*wrong_slices(expected, found, axes)]
    plain = [
        (axis, mask, shares) for axis, mask, shares in faults if np.median(shares[mask]) <= 0.5
    ]
    for axis, wrong, shares in plain or faults:
        if shares[wrong].any():
            return Loss(f"{listed(axes[axis], wrong)} wrong", Harm.BENT).hidden()
        return Loss(f"{listed(axes[axis], wrong)} lost or misplaced", Harm.ERASED).hidden()
    if _are_indices(expected, found):
        return _wrong_indices(expected, found, axes)
    if loss := _faint_bulk(expected, found) or _faint_range(expected, found):
        return loss.hidden()
    wrong = _strays(expected, found) | _wrong_beside_boxes(expected, found)
    if wrong.any() or (wrong := outliers(expected, found)).sum() > 1:  # One may be a long tail.
        return wrong_values(wrong, expected, found, axes).hidden()
    if loss := _zeroed_slices(expected, found, axes) or _misplaced(expected, found):
        return loss
    if drowned := drowned_slices(expected, found, axes):
        return Loss(f"much of the detail in {drowned} lost to noise or coarse steps").hidden()
    return _lone_slices(expected, found, axes)


def slight_curve(expected: Array, found: Array) -> Loss | None:
    """Noise and rounding jump about, and the error of another formula follows the value."""
    both = np.random.default_rng(0).permutation([thinned(expected), thinned(found)], axis=1)
    x, y = both[:, np.isfinite(both).all(axis=0)]
    if x.size < 64 or (error := (y - x).std()) <= 0.003 * x.std():
        return None
    if any(error <= grid_step(np.unique(each)) for each in (x, y)):
        return None  # Two sets of steps beat slowly.
    some = np.unique(np.rint(128 * x / np.ptp(x)), return_index=True)[1]  # from all over the range
    x, errors = x[some], (y - x)[some]
    slope, offset, _ = lines(x, errors)
    jumps = errors[1::2] - np.interp(x[1::2], x[::2], errors[::2])
    bend = abs(errors - slope * x - offset)
    is_confined = bend.max() > 10 * bend.mean()  # as a fault in the scores beside boxes is
    if len(some) < 3 * FEWEST or 3 * abs(jumps).mean() >= bend.mean() or is_confined:
        return None
    size = f"off by up to {abs(errors).max():.2g}"
    return Loss(f"slightly bent ({size}, and not at random), as by another formula for a curve")


def _lone_slices(expected: Array, found: Array, axes: str) -> Loss | None:
    """Noise does not spare all the others, unless both sides were rounded alike."""
    sample = thinned(found)
    is_rounded = relative_rounding(sample[None]) or grid_step(np.unique(sample))
    if is_rounded or not (sample % 1).any():
        return None
    noisy = noisy_slices(expected, found, axes, 3000)
    return Loss(f"{noisy} slightly wrong (where the others are exact)") if noisy else None


def _misplaced(expected: Array, found: Array) -> Loss | None:
    """No noise gives the very same values in other places."""
    x, y = thinned(expected), thinned(found)
    x, y = np.array([x, y])[:, np.abs(y - x) > noise_floor(expected)]
    is_same = (x % 1).any() and np.allclose(np.sort(x), np.sort(y), rtol=1e-6, atol=0)
    return Loss("some values misplaced").hidden() if is_same else None


def _are_indices(expected: Array, found: Array) -> bool:
    """Other whole numbers measure something: bytes, signed ones, and whatever changes smoothly."""
    if expected.dtype.kind in "iu" and expected.itemsize >= 4:
        return True
    ours, theirs = thinned(expected), thinned(found)
    if (ours % 1).any() or (theirs % 1).any() or ours.min() < 0:
        return False
    is_rough = all(roughness(expected.ravel(), step) > 0.7 for step in (1, 2, 3, 4))
    if np.ptp(ours) >= 256:
        return is_rough and expected.dtype != np.int16
    if ours.max() < 32:
        return True  # the classes of a mask
    if min(np.mean(ours < theirs), np.mean(ours > theirs)) > 0.02:
        return False  # Rounding goes both ways.
    is_renumbered = len(np.unique(ours + 1j * theirs)) == len(np.unique(ours)) < ours.size / 4
    values = expected.flat[: 2**16].astype(float)
    is_telling = values[1:] != commonest(values)  # A ReLU's zeros have runs too.
    steps = np.abs(np.diff(values))[is_telling]
    is_mask = np.sum(steps == 0) > steps.size / 2 and np.sum(steps == 1) < np.sum(steps > 9)
    return bool(is_mask or (is_rough and (is_renumbered or expected.itemsize > 1)))


def _wrong_indices(expected: Array, found: Array, axes: str) -> Loss | None:
    """With the float that, on their way, would have rounded them just so."""
    if not (wrong := np.abs(found - expected.astype(float)) >= 0.5).any():
        return None
    words, harm, _ = wrong_values(wrong, expected, found, axes)
    words += " (and whole numbers must be exact)"
    for name in "float32", "float16", "bfloat16":
        if np.array_equal(expected.astype(float).astype(numpy_dtype(name)).astype(float), found):
            return Loss(f"{words}, as if they had passed through {name}", harm)
    return Loss(words, harm)


def _wrong_beside_boxes(expected: Array, found: Array) -> Array:
    """Scores and classes have a scale by nature, though they be too few or faint for a spread."""
    wrong, used = np.asarray(False), np.count_nonzero(expected)  # Zeros are spare rows.
    for axis, extent in enumerate(expected.shape):
        others = tuple(set(range(expected.ndim)) - {axis})
        is_score = ((expected >= 0) & (expected <= 1)).all(others, keepdims=True)
        if extent < 5 or not 4 <= np.sum(~is_score) <= _MOST_FIELDS:
            continue
        is_class = ((expected % 1 == 0) & (found % 1 == 0)).all(others, keepdims=True)
        is_class &= not (is_score | is_class).all()  # Boxes may be whole numbers too.
        peaks = np.abs(expected.astype(float)).max(others, keepdims=True)
        if (boxes := peaks[~is_score & ~is_class]).size >= 4 and np.median(boxes) > 16:
            allowed = min(0.05, peaks.max(where=is_score & ~is_class, initial=0) / 5) or 0.05
            is_off = (is_score | is_class) & (np.abs(found - expected.astype(float)) > allowed)
            wrong = wrong | is_off & (FEWEST * is_off.sum(others, keepdims=True) > used / extent)
    return wrong


def _faint_bulk(expected: Array, found: Array) -> Loss | None:
    """A few values may tower over the rest, as a sure class or a massive activation does."""
    sizes = np.nan_to_num(np.abs(expected.astype(float)), posinf=0)
    is_peak = sizes > sizes.max() / 10
    while (is_next := ~is_peak & (sizes > sizes[is_peak].min(initial=np.inf) / 10)).any():
        if (is_peak := is_peak | is_next).sum() > _MOST_PEAKS:
            return None
    is_rest = ~is_peak & (sizes > 0) & np.isfinite(found)
    if is_rest.sum() < FEWEST * is_peak.sum() or not is_peak.any():
        return None
    rest, errors = expected[is_rest].astype(float), (found - expected.astype(float))[is_rest]
    is_wrong = np.sqrt(np.square(errors).mean()) > max(rest.std() / 4, FAINT / 10 * sizes.max())
    peaks = "largest value" if is_peak.sum() == 1 else f"{is_peak.sum()} largest values"
    return Loss(f"all but the {peaks} wrong", Harm.BULK) if is_wrong else None


def _strays(expected: Array, found: Array) -> Array:
    """The values that are plainly wrong, where most others have next to no noise."""
    sizes, errors = np.abs(expected.astype(float)), np.abs(found - expected.astype(float))
    rounding = min(relative_rounding(thinned(found)[None]), 2**-8) * np.abs(found)
    errors = np.where(np.isfinite(errors - rounding), errors - rounding, 0)
    is_close = errors <= 0.002 * sizes
    step = grid_step(np.unique(thinned(expected)))  # Two quantised ports differ by a step or two.
    noise = max(errors.max(where=is_close, initial=0), noise_floor(expected) / 10, step / 40)
    if 0 < is_close.sum() < FEW:  # So few may all hide their noise in their rounding.
        noise = max(noise, np.median(rounding[is_close]) / 10)
    wrong = ~is_close & (errors > 100 * noise)
    share = 0.1 if np.mean(errors > 0) > 0.01 else 0.002  # Less is a fault if all else is exact.
    is_grave = (errors[wrong] > np.where(sizes[wrong] % 1, share * sizes[wrong], 0.5)).any()
    is_few = np.count_nonzero(sizes[is_close]) >= max(wrong.sum(), 3)
    is_apart = errors[wrong].min(initial=np.inf) > 10 * errors[~wrong].max(initial=0)
    return np.asarray(~is_close & (errors > 10 * noise) & (is_grave and is_few and is_apart))


def outliers(expected: Array, found: Array) -> Array:
    """A few values that err far more than any other, where the noise has a short tail."""
    errors = np.nan_to_num(np.abs(found - expected.astype(float)), posinf=0)
    spread = np.nan_to_num(thinned(expected), posinf=0, neginf=0).std()
    if errors.size < 128 or errors.max() < 0.02 * spread:
        return np.asarray(False)
    worst = np.argpartition(-errors, 48, axis=None)[:48]
    worst = worst[np.argsort(-errors.flat[worst])]
    falling, sizes = errors.flat[worst], np.abs(expected.flat[worst].astype(float))
    count = np.flatnonzero(falling[:16] > 3 * falling[1:17]).max(initial=-1) + 1  # before a gap
    noise = falling[count]
    due = noise * np.fmax(sizes[:count] / np.median(sizes[count:]), 1)  # It may grow with a value.
    is_fault = (falling[:count] > 3 * due).any() and noise < 3 * falling[-1]
    return np.asarray((errors > noise) & is_fault)


def wrong_values(wrong: Array, expected: Array, found: Array, axes: str) -> Loss:
    """How many the mask marks, where they are, and what became of them."""
    axis, touched = narrowest(wrong, axes)
    where = f" in {listed(axis, touched)}" if touched.mean() <= 0.5 else ""
    some, fills = f"{counted(int(wrong.sum()), 'value')}{where}", np.unique(found[wrong])
    if not fills.any():
        is_relu = expected[wrong].max() < 0 <= found.min()
        return Loss(f"{some} lost to zero" + ", as by an extra ReLU" * bool(is_relu), Harm.ERASED)
    if len(fills) == 1 < len(np.unique(expected[wrong])):
        return Loss(f"{some} lost to {fills[0]:.4g}", Harm.ERASED)
    largest = np.abs(found[wrong] - expected[wrong].astype(float)).max()
    return Loss(f"{some} wrong by up to {largest:.3g}")


def narrowest(wrong: Array, axes: str) -> tuple[str, Array]:
    """The axis along which the fewest slices hold the wrong values, and those slices."""
    touched = [(axis, by_slice(wrong, at).any(axis=1)) for at, axis in enumerate(axes)]
    axis, mask = min(touched or [("", wrong)], key=lambda each: (each[1].all(), each[1].sum()))
    return axis, np.asarray(mask)


def fills_slices(wrong: Array, touched: Array) -> bool:
    """Whether all the values are wrong in those slices that `narrowest` gave."""
    return bool(wrong.sum() * touched.size == wrong.size * touched.sum())


def _faint_range(expected: Array, found: Array) -> Loss | None:
    """Noise swamps the smallest values too, but it is no larger there than elsewhere."""
    x, y, faint = thinned(expected), thinned(found), noise_floor(expected)
    sizes, errors = np.abs([x, y - x])[:, np.isfinite(x + y) & (x != 0)]
    errors = np.maximum(errors - min(relative_rounding(y[None]), 2**-8) * sizes, 0)
    sizes, errors = np.sort(sizes), errors[sizes.argsort()]
    is_off = errors > np.maximum(sizes / 4, faint)
    end = int(np.cumsum(np.append(0, is_off - 0.25)).argmax())  # A quarter or more are, up to here.
    off, rest = errors[:end][is_off[:end]], errors[end:]
    # Noise may grow with the values, so a large part need stand out only from the next ones.
    others = rest[: max(end // 8, 4 * FEWEST)] if off.size > sizes.size / 5 else rest
    if min(off.size, others.size) < FEWEST or np.median(off) <= 10 * others.mean():
        return None
    return Loss(f"the values of magnitude up to {sizes[end - 1]:.2g} wrong or lost", Harm.ERASED)


def _zeroed_slices(expected: Array, found: Array, axes: str) -> Loss | None:
    """A threshold takes the small values of a slice, and leaves the others far more exact."""
    faint = noise_floor(expected)
    for axis, x, y in sampled_slices(expected, found, axes):
        errors, is_kept = np.nan_to_num(np.abs(y - x), posinf=0), y != 0
        noise = (errors * is_kept).sum(axis=1) / is_kept.sum(axis=1).clip(1)
        is_gone = ~is_kept & (errors > np.maximum(20 * noise, faint)[:, None])
        if (wrong := np.minimum(is_gone.sum(axis=1), is_kept.sum(axis=1)) >= FEWEST).any():
            some = f"the values of magnitude up to {errors[is_gone & wrong[:, None]].max():.2g}"
            return Loss(f"{some} in {listed(axis, wrong)} lost to zero", Harm.ERASED).hidden()
    return None
