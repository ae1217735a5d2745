"""What the type that held the values did to them: it clipped, wrapped or rounded them."""

from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.fitting import brief, relative_rounding
from tensorlab.diagnosis.harm import clip_in_words, snapped
from tensorlab.diagnosis.pair import Change, Kind, Pair, disorder, is_inside, residual
from tensorlab.diagnosis.reference import (
    constant,
    lines,
    scattered,
    seven_digits,
    thinned,
)
from tensorlab.diagnosis.slices import FAINT, FEWEST

COARSE = 32  # levels


def least_step(values: Array) -> float:
    return float(np.diff(np.unique(values[np.isfinite(values)])).min(initial=np.inf))


def clipped(pair: Pair) -> Iterator[Pair]:
    """The limits are the same in every channel, either before their scales or after them."""
    x, y = (each.astype(float, copy=False) for each in pair.rows())
    step = x.shape[1] * len(x) // 2**17 + 1 if x.shape[1] > 4096 else 1
    is_spared = is_inside(y[:, ::step])
    scale, offset, _ = lines(x[:, ::step], np.where(is_spared, y[:, ::step], np.nan))
    if (is_known := is_spared.sum(axis=1, keepdims=True) > 2).any():  # A sparse row has no line.
        scale, offset = (np.where(is_known, v, np.median(v[is_known])) for v in (scale, offset))
    unscaled, spread = (y - offset) / scale, np.nan_to_num(x[:, ::step]).std()
    middle = np.median(np.nan_to_num(x[:, ::step]))
    errors = np.abs(unscaled - x)[:, ::step][is_spared]
    noise = 2 * np.median(np.append(errors[np.isfinite(errors)], 0))
    is_exact = noise < FAINT * spread
    slack = 0.003 * spread + noise
    noise = max(noise, 0.75 * least_step(y[:, ::step]) / np.median(abs(scale)))  # or rounding
    share = max(relative_rounding(y[:, ::step]), 1e-5)
    said: list[str] = []
    for side, sign in ("below", -1), ("above", 1):
        end = np.fmax.reduce(sign * unscaled, axis=1, keepdims=True)
        rounding = share * np.abs(end + sign * offset / scale)
        excess = np.where(np.isfinite(unscaled), sign * x - end - rounding - noise, 0)
        past = np.nonzero(excess > 0.1 * np.fmax.reduce(excess, None, initial=0))
        # One or two values must be far past it, as the noise on a peak is large too.
        is_pile = past[0].size > 2 or (is_exact and (excess > 0).sum() > 1)
        is_pile |= past[0].size == 2 and 20 * np.ptp(unscaled[past]) < np.ptp(x[past])
        least = 0.003 * spread if is_pile else 0.03 * np.hypot(spread, x[past] - middle)
        if (excess[past] > least).any():
            limit = snapped(np.median(unscaled[past]), x[past], slack)
            where, own = f"{side} {limit:.4g}", np.median(y[past])
            doubt = 0.01 * spread + 2 * y[past].std() / abs(scale).mean()
            if unscaled[past].std() > doubt or end.max() - sign * limit > 4 * (doubt + noise):
                limit, where = (own - offset) / scale, f"{side} the dump's {own:.4g}"
            cut = sign * x > sign * limit  # Noise alone may have put some values past their ends.
            is_soft = all(leaves_a_trace(x[past], each[past]) for each in (y, unscaled))
            where += " (but for a faint trace)" * (is_soft and past[0].size > FEWEST / 2)
            gaps = unscaled - limit, unscaled - x, y - x
            with_clip, without, unfitted = (np.nansum(abs(each), where=cut) for each in gaps)
            if with_clip < without < 100 * unfitted:  # A bad line alone may have moved them.
                x, said = np.where(cut, limit, x), [*said, where]
    words = clip_in_words(said, may_be_relu=Kind.MIX not in pair.change.kind)
    change = Change(words, "x", 1, Kind.CLIP, is_lossy=True)
    if pair.change.is_blurred:
        change, said = change._replace(numbers=-0.1), said * _piles_up(pair)
    if said:
        yield pair.after(change, _from_rows(x, pair))


def leaves_a_trace(expected: Array, found: Array) -> bool:
    """Whether values that seem level still follow the reference, more closely than noise might."""
    x, y = (each - each.mean() for each in (expected, found))
    chance = np.clip(3 / x.size**0.5, 0.5, 0.99)
    is_varied = x.size > 2 and np.ptp(y) > FAINT * np.abs(found).max()
    return bool(is_varied and abs(np.mean(x * y)) > chance * x.std() * y.std())


def _piles_up(pair: Pair) -> bool:
    """Whether the dump has far more values at one of its ends than the reference has."""
    rows = [each[:, scattered(each.shape[1], 2**15)] for each in pair.rows()]
    if len(np.unique(thinned(rows[1], 4096))) < COARSE:
        return False  # Each label of a mask is a pile.
    rows[0] = rows[0].clip(*np.nanquantile(rows[0], [0.003, 0.997]))  # Bicubic overshoots.
    ends = [~is_inside(each) & np.isfinite(rows[1]) for each in rows]
    is_high = 2 * rows[1] > sum(end.reduce(rows[1], axis=1)[:, None] for end in (np.fmin, np.fmax))
    return any((ends[1] & s).mean() > 0.02 + 2 * (ends[0] & s).mean() for s in (is_high, ~is_high))


def hides_a_clip(pair: Pair) -> bool:
    """Once blurred, the error hardly tells of a clip. But values that pile up at an end do."""
    is_open = pair.change.is_blurred and Kind.CLIP not in pair.change.kind
    return is_open and _piles_up(pair)


def _from_rows(rows: Array, pair: Pair) -> Array:
    if len(rows) == 1:
        return rows.reshape(pair.found.shape)
    axis = pair.axes.index("C")
    return np.moveaxis(rows.reshape(np.moveaxis(pair.found, axis, 0).shape), 0, axis)


def phases_of(expected: Array, found: Array) -> tuple[Array, Array]:
    """Each value as a share of a lap, and the lap: one for all rows, unless each has its own."""
    options = []
    for axis in None, 1:
        low, high = (end.reduce(found, axis, float, keepdims=True) for end in (np.fmin, np.fmax))
        options.append(((found - low) / (high - low), high - low))
    shared, own = (disorder(thinned(expected, 1024), thinned(each, 1024)) for each, _ in options)
    return options[own < 0.7 * shared]


def laps_of(expected: Array, phases: Array) -> Array:
    """How often each value has gone round, counted by the jumps as `expected` rises."""
    order = np.argsort(np.where(np.isnan(phases), np.nan, expected), axis=None)
    x, y, lag = expected.flat[order], phases.flat[order], order.size // 64 + 1
    # In a thin tail, two neighbours can be a whole lap apart, and show no jump.
    slopes = (y[lag:] - y[:-lag]) / (x[lag:] - x[:-lag])
    slope = np.median(np.append(slopes[np.isfinite(slopes)], 0))
    counts = np.zeros(phases.shape)
    counts.flat[order[1:]] = np.cumsum(np.rint(np.nan_to_num(np.diff(slope * x - y))))
    return counts


def wrapped_around(pair: Pair) -> Iterator[Pair]:
    rows, found = pair.rows()
    phases, span = phases_of(rows, found)
    x, y = pair._replace(found=_from_rows(phases, pair)).sample().rows()
    turns, known = laps_of(x, y), np.isfinite(x + y)
    if not turns.any() or len(np.unique(x)) < 16:  # Any change of a few labels is a jump.
        return
    low = np.nanmin(found) / span.max() * (span.size == 1)  # so that zero is where it was
    jump, period, start = _lap(x[known], y[known], turns[known], low)
    if not 0.7 < jump < 1.5:
        return
    words = f"wrapped around every {abs(period):.4g}"
    is_sliver = abs(period) > 3 * np.ptp(x[known])  # of a lap, where any curve looks straight
    for bits in 8, 16:  # in the dump's units or the reference's
        is_of_pixels = bits == 8 and abs(abs(period) - 256 / 255) < 0.001
        if is_of_pixels or np.isclose(np.abs([jump * span.max(), period]), 2**bits, 0.02).any():
            words, is_sliver = f"wrapped around, by an overflow of {bits} bits", False
    periods, starts, least = np.array([[[period]], [[start]], [[np.nanmin(rows)]]])
    if len(rows) == len(x) == 3 and turns.std(axis=1).all() and known.all():
        own = np.array([_lap(*each, low) for each in zip(x, y, turns, strict=True)])
        if 0.005 < np.ptp(own[:, 1]) / abs(period) < 0.1:  # as in a reference that is normalised
            periods, least = own[:, [1]], np.nanmin(rows, 1, keepdims=True)
            starts = own[:, [2]] + periods * np.rint((start - own[:, [2]]) / periods)
            words = f"wrapped around every {brief(abs(own[:, 1]), 'by channel')}"

    def wrapped(expected: Array, phases: Array) -> Array:
        turns: Array = np.rint((expected - starts) / periods - phases)
        return np.asarray(expected - periods * turns)

    if is_sliver or is_bent(x, residual(wrapped(x, y), y), y):
        return  # There may be a curve too, which has not been named rightly.
    expected = wrapped(rows, phases)
    laps = np.rint((rows - expected) / periods)
    usual = np.median(np.append(thinned(laps[np.isfinite(laps)]), 0))  # A lost slice has none.
    laps = np.nan_to_num(laps - usual, posinf=0, neginf=0)
    moved = found[laps != 0]
    if len(np.unique(moved[:4096])) < np.clip(moved.size / 2, 2 + (not laps.sum()), 3):
        return  # One value fits any lap, as do a few fills, and two values that changed places.
    least, lap = (
        constant(seven_digits(each.ravel()), pair.axes)
        for each in (least - 0.6 * abs(periods) / 256, abs(periods))
    )
    change = Change(words, f"(x - {least}) % {lap} + {least}", 1, Kind.WRAP)
    yield pair.after(change, _from_rows(expected, pair))


def overflowed(pair: Pair) -> Iterator[Pair]:
    """Where the reference was clipped, the dump went round, and by how much cannot be told."""
    x, y = ((each - each.min()) / np.ptp(each) for each in (pair.expected * 1.0, pair.found * 1.0))
    is_past = (np.abs(x - y) > 0.5) & (x % 1 == 0)
    others = np.abs(x - y)[~is_past]
    if len(np.unique(y[is_past])) > 2 and others.sum() < 0.02 * others.size:
        words = "wrapped around where the reference saturates (a missing clip before a cast)"
        scale, offset, _ = lines(pair.found[~is_past] * 1.0, pair.expected[~is_past] * 1.0)
        expected = np.where(is_past, pair.found * scale + offset, pair.expected)
        yield pair.after(Change(words, numbers=0.5, is_lossy=True), expected)


def _lap(expected: Array, phases: Array, turns: Array, low: float) -> tuple[float, float, float]:
    """How far the phase jumps; and in the reference's units, how long a lap is and its start."""
    terms = np.c_[expected, -turns, np.ones_like(turns)]
    scale, jump, offset = np.linalg.lstsq(terms, phases)[0]
    period = float(f"{jump / scale:.7g}")
    starts = expected - period * (turns - np.rint((offset + low) / jump) + phases)
    return jump, period, float(np.median(starts))


def rounded(pair: Pair) -> Iterator[Pair]:
    """Finer steps than these are a way to store values, and no fault."""
    yield pair
    expected, found, *_ = pair.sample()
    if len(np.unique(found)) == 2 and not pair.change.words:
        yield from _thresholded(pair)
    expected = expected[np.isfinite(expected)]
    is_merged = len(np.unique(expected)) > 2 * len(np.unique(found))  # Labels have no steps.
    is_hidden = pair.change.is_blurred or pair.change.is_undone  # The dump's own steps are bent.
    if is_hidden or not is_merged or (step := least_step(found)) == np.inf:
        return
    if step > 0.7 * expected.std():
        words = f"quantised to steps of {step:.3g}, so coarse that most detail is lost"
        for to in np.round, np.trunc, np.floor:
            change = Change(words, "x", 1, Kind.STEPS, is_lossy=True)
            yield pair.after(change, to(pair.expected / step) * step)
    elif step > 0.05 * expected.std() and expected.min() < -step:
        words = (
            f"truncated towards zero in steps of {step:.3g}, as by a cast, so that detail is lost"
        )
        change = Change(words, "x", 1, Kind.STEPS, is_lossy=True)
        yield pair.after(change, np.trunc(pair.expected / step) * step)


def _thresholded(pair: Pair) -> Iterator[Pair]:
    """As a mask is made from scores. Its two values are told as they are, and need no scale."""
    below, above = (pair.found.flat[end(pair.expected)] for end in (np.argmin, np.argmax))
    # Sure classes have two levels already, and a float rounds their rest away beside an offset.
    is_rounded = below and not is_inside(pair.expected.ravel()).any()
    if below != above and len(np.unique(thinned(pair.expected))) > 8 and not is_rounded:
        limit = pair.expected[pair.found == below].max()
        words = f"thresholded at {limit:.2g} into {below:g} and {above:g}, so that the rest is lost"
        change = Change(words, "x", 1.5, Kind.THRESHOLD, is_lossy=True)
        yield pair.after(change, np.where(pair.expected > limit, above, below))


def is_bent(expected: Array, left: Array, found: Array) -> bool:
    """A bend in what a line leaves is no noise or rounding: the curve is close, but wrong."""
    order = np.argsort(expected, axis=None)
    order = order[np.isfinite(left.flat[order])]
    if order.size < 16:
        return False
    count = max(min(order.size // 24, 32), 8)
    order = order[np.linspace(0, order.size - 1, order.size // count * count, dtype=int)]
    x, y, runs = (each.flat[order].reshape(count, -1) for each in (expected, found, left))
    runs = runs.clip(*np.quantile(runs, [0.03, 0.97]))  # Or the tails would outweigh the bend.
    # A run with few levels on either side may round one way, as when two sets of steps beat.
    levels = 1 + np.count_nonzero(np.diff(np.sort([x, y])), axis=-1).min(axis=0)
    levels = 1 if 2 * len(np.unique(x)) < x.size else levels
    variance = np.median(lines(left.reshape(found.shape), found)[2])
    rounding = least_step(found) ** 2 / 8 / variance * np.mean(1 / levels)
    chance = max(0.4, min(24 / runs.size, 0.85))  # the share that noise can put into the means
    least = 4e-7 if runs.size > 24 else 1e-5  # Short runs have means that differ in any case.
    return bool(runs.mean(axis=1).var() > max(chance * runs.var(), rounding, least))
