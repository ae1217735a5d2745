"""Which range was lost under noise? There the dump stays level while the reference goes on.

That may hardly add to the error of the whole, so it is held against the noise just beside it.
"""

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.harm import Harm, Loss, clip_in_words, snapped
from tensorlab.diagnosis.limits import least_step, leaves_a_trace
from tensorlab.diagnosis.pair import Pair
from tensorlab.diagnosis.reference import lines, scattered
from tensorlab.diagnosis.slices import FAINT, FEWEST

_BLUR = 6  # Noise spreads a value over so many standard deviations. A narrower range told nothing.
_OUTERMOST = 256


def lost_plateaus(pair: Pair) -> Loss | None:
    """The ranges that became one level, at either end or else between."""
    x, found = _in_rising_order(pair)
    if x.size < 2 * FEWEST:
        return None
    # The dump may have a scale. A plateau pulls that line aside, so the next is drawn without it.
    is_spared = np.abs(found - (found.min() + found.max()) / 2) < 0.45 * np.ptp(found)
    for _ in range(2):
        scale, offset = np.array([[1.0], [0.0]])
        if len(np.unique(found[is_spared])) >= FEWEST:
            scale, offset = lines(x[is_spared], found[is_spared])[:2]
        if not (runs := _runs(x, y := (found - offset) / scale)):
            return None
        is_spared = np.ones(x.size, bool)
        is_spared[np.r_[*runs.values()]] = False
    if not (run := runs.get("between")):
        ends = {side: snapped(y[at].mean(), x[at], 0.003 * x.std()) for side, at in runs.items()}
        words = clip_in_words([f"{side} {limit:.4g}" for side, limit in ends.items()])
        low, high = ends.get("below", -np.inf), ends.get("above", np.inf)
        return Loss(words, Harm.ERASED, ~((low <= pair.expected) & (pair.expected <= high)))
    low, high = x[run][[0, -1]]
    words = (
        f"the values from {low:.4g} to {high:.4g} lost (all became about {found[run].mean():.4g})"
    )
    is_within = (low <= pair.expected) & (pair.expected <= high)
    # Faint scores that changed places seem level too, if the sample misses the few sure ones.
    ours, theirs = (np.nanstd(each[is_within], dtype=float) for each in pair[:2])
    return Loss(words, Harm.RANGE, is_within) if theirs < 0.8 * abs(scale) * ours else None


def _runs(x: Array, y: Array) -> dict[str, slice]:
    """A clip's level is at the inner end of its run."""
    ends = {}
    for side, end, sign in ("below", 0, -1), ("above", -1, 1):
        run = _plateau(x, y, y[end], fewest=2)
        if run and sign * (x[run][end] - y[run].mean()) > 0.7 * np.ptp(x[run]):
            ends[side] = run
    for level in [] if ends else _most_astray(x, y):
        if run := _plateau(x, y, level, fewest=FEWEST):  # Fewer would meet somewhere by chance.
            return {"between": run}
    return ends


def _in_rising_order(pair: Pair) -> Array:
    """A sample of both sides, by the reference, with all of its least and its largest values."""
    x, y = pair.expected.ravel(), pair.found.ravel()
    some = scattered(x.size, 2**14)
    known = np.sort(x[some][np.isfinite(x[some])])
    if some.size < x.size and known.size > _OUTERMOST:
        few = _OUTERMOST * some.size // x.size
        some = np.union1d(some, np.flatnonzero((x < known[few]) | (x > known[-few - 1])))
    both = np.array([x[some], y[some]], float)
    both = both[:, np.isfinite(both).all(axis=0)]
    return np.asarray(both[:, both[0].argsort()])


def _most_astray(x: Array, y: Array) -> Array:
    """The levels where neighbours err most to one side: outright, and for how much they differ."""
    errors, levels = (each[: x.size // 4 * 4].reshape(-1, 4) for each in (y - x, y))
    biases = np.abs(errors.mean(axis=1))
    jitter = np.convolve(levels.std(axis=1), np.ones(3), "same") + biases.mean()
    return np.asarray(levels[[biases.argmax(), (biases / jitter).argmax()]].mean(axis=1))


def _plateau(x: Array, y: Array, level: float, fewest: int) -> slice | None:
    """The run that `y` spends near `level`, if noise cannot have put the `fewest` values there."""
    for _ in range(2):
        # It reaches as far each way as the level is the better guess at `y`.
        gains = np.r_[0, ((y - x) ** 2 - (y - level) ** 2).cumsum()]
        middle = np.searchsorted(x, level)
        run = slice(gains[: middle + 1].argmin(), middle + gains[middle:].argmax())
        if not 2 <= (count := run.stop - run.start) <= x.size - FEWEST:
            return None
        level = y[run].mean()
    reach = max(count, 3 * FEWEST)
    beside = np.r_[max(run.start - reach, 0) : run.start, run.stop : min(run.stop + reach, x.size)]
    errors = np.abs(y - x)[beside]
    least = max(least_step(np.r_[y[run], y[beside]]) / 3, 10 * FAINT * np.ptp(x))
    if (noise := np.sqrt(np.mean(errors**2))) > 3 * max(np.quantile(errors, 0.75), least):
        return None  # Some beside it are wrong too, as they are on a bend.
    noise *= np.fmax(abs(level) / np.abs(x[beside]).mean(), 1)  # It may be a share of each value.
    return run if is_erased(x[run] - level, y[run] - level, max(noise, least), fewest) else None


def is_erased(x: Array, y: Array, noise: float, fewest: int) -> bool:
    """Whether `x` lies far from zero, while `y` stays there and does not even faintly follow."""
    x, y = (each[np.abs(x) > 2 * noise] for each in (x, y))
    if len(np.unique(x)) < fewest or np.abs(x).max() < _BLUR * noise:
        return False
    is_level = y.std() < min(2 * noise, x.std(), np.abs(x).mean() / 3)
    return bool(is_level and not leaves_a_trace(x, y))
