"""Curves that leave no number to choose, and so need less proof than one that is fitted."""

from collections.abc import Iterator

import numpy as np

from tensorlab.diagnosis.curves import ACTIVATIONS, extra_and_missing
from tensorlab.diagnosis.fitting import NEGLIGIBLE, Fit, Form, relative_rounding
from tensorlab.diagnosis.pair import Pair, residual
from tensorlab.diagnosis.reference import is_unit, long_axes
from tensorlab.diagnosis.slices import FEW


def foretold(pair: Pair) -> Iterator[Pair]:
    """A softmax or a sigmoid, where too little is left to fit: in a few values, or applied twice.

    Nothing is free to choose, so a few values prove it if they agree to their last digits.
    """
    low, high = (float(end(pair.found)) for end in (np.min, np.max))
    unit = is_unit(pair.expected)
    is_tiny = pair.found.size < FEW
    is_squeezed = (unit or not is_tiny) and 0 < low < high < min(3 * low, 1)
    has_digits = low < high and not np.isin(pair.found, [0, 1]).all()
    if not (has_digits and (is_squeezed or is_tiny)):
        return
    rounding = max(3 * relative_rounding(pair.found.reshape(1, -1)), 1e-6)
    widest = high / 80 if unit else rounding
    step = np.clip(np.diff(np.unique(pair.found)).min(), rounding * high, widest)
    slack, step = (0.005, step) if pair.found.size > 2 else (rounding, rounding)
    mean = pair.expected.mean(dtype=float)
    may_be_logits = is_tiny and pair.found.dtype.kind not in "iu"  # Bytes would saturate it.
    may_be_logits &= not np.allclose(pair.expected, pair.expected > 0.5, 0, 1e-6)  # or saturated
    may_be_logits &= pair.found.size > 2 or rounding < 0.001  # Two leave one number to check.
    tried = []
    for name, axis in [("sigmoid", None), *(("softmax", at) for at in long_axes(pair.found))]:
        _, *both = extra_and_missing(pair, name, ACTIVATIONS[name], axis, mean, is_unit=unit)
        tried += [curve.apply(pair) for curve in both[: 1 + may_be_logits]]
    after = min(tried, key=lambda each: np.abs(each.expected - each.found).max())
    errors = after.expected - after.found
    limit = step if is_squeezed else slack * np.abs(after.expected) + 1e-7
    bias = max(3 * errors.std(), rounding * high / 3) if is_tiny else np.mean(limit) / 3
    is_even = abs(errors.mean()) < bias  # It has no offset.
    spread = after.expected.std()
    is_even &= pair.found.size > 2 or abs(errors).max() < spread / 10
    most = np.clip(step, spread / 5, spread / 2)
    is_scaled = np.ptp(pair.found / pair.expected) < rounding * np.max(pair.found / pair.expected)
    if (abs(errors) <= limit).all() and is_even and errors.std() < most and not is_scaled:
        yield after


def mimicked(pair: Pair, line: Fit) -> Iterator[Pair]:
    """Near zero a sigmoid or an exp is nearly a line. It is the simpler, if it fits as well."""
    if not (line.is_convincing and line.form == Form(scaled=True, shifted=True)):
        return
    x, y = pair.finite_sample()
    sample, error = Pair(x, y, "W"), residual(x[None], y[None]).std()
    for name in ("sigmoid", "exp") if NEGLIGIBLE < error < 0.1 else ():
        _, *curves = extra_and_missing(pair, name, ACTIVATIONS[name], None, 0, is_unit=is_unit(x))
        for curve in curves:
            expected, found, *_ = curve.apply(sample)
            if np.sqrt(np.square(found - expected).mean()) < 1.2 * error * expected.std():
                yield curve.apply(pair)
