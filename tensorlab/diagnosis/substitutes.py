"""One activation in place of another. Neither side has their input, so it is worked out."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.curves import ACTIVATIONS
from tensorlab.diagnosis.pair import Change, Pair, compose, disorder, evaluate
from tensorlab.diagnosis.reference import scattered

_NAMES = ["ReLU", "SiLU (swish)", "GELU", "Mish", "hard swish", "ELU", "softplus", "sigmoid"]
_NAMES += ["hard sigmoid", "tanh", *(name for name in ACTIVATIONS if "leaky" in name)]
_INPUTS = np.sinh(np.linspace(-6.5, 6.5, 4001))  # They lie closest around zero.
with np.errstate(over="ignore"):
    _OUTPUTS = {name: evaluate(ACTIVATIONS[name][0], _INPUTS) for name in _NAMES}


def substitutes(pair: Pair) -> Iterator[Pair]:
    """At most one: the two activations on whose joint curve the values lie, and on no other."""
    if pair.change.words:
        return
    x, y = pair.finite_sample()
    x, y = (each[scattered(len(each), 128)] for each in (x, y))
    if x.size < 24 or disorder(x, y) > 0.7:
        return
    if min(len(np.unique(np.rint(32 * each / np.ptp(each)))) for each in (x, y)) < 8:
        return  # Many curves go through a few peaks.
    ours, theirs = ([name for name in _NAMES if _may_give(name, each)] for each in (x, y))
    errors = {
        both: float(np.abs(_due(x, y, *both) - y).mean())
        for both in itertools.product(ours, theirs)
    }
    ranked = sorted(errors, key=errors.__getitem__)
    if len(ranked) < 2 or not 3 * errors[ranked[0]] < errors[ranked[1]]:
        return
    right, wrong = ranked[0]
    is_a_leak = "leaky" in right and "leaky" in wrong  # That is an extra or a missing one.
    least = min(np.abs(y - x).mean(), x.std())  # Beside a large dump, all of a tanh is small.
    if right != wrong and not is_a_leak and 10 * errors[right, wrong] < least:
        inverse = ACTIVATIONS[wrong][1]
        is_lossy = not inverse and right != "ReLU"
        words = f"{wrong} in place of {right}" + ", so that some detail is lost" * is_lossy
        undo = compose(ACTIVATIONS[right][0], inverse or _rising_inverse(wrong))
        change = Change(words, undo, 1, is_lossy=is_lossy)
        yield pair.after(change, _due(pair.expected, pair.found, right, wrong))


def _may_give(name: str, values: Array) -> bool:
    outputs = _OUTPUTS[name]
    return bool(outputs.min() - 0.05 < values.min() and values.max() < outputs.max() + 0.05)


def _due(x: Array, y: Array, right: str, wrong: str) -> Array:
    """What `y` would be, by whichever input suits both sides best. It keeps the error of each."""
    inputs = [*_inputs(right, x), *_inputs(wrong, y)]
    ours, theirs = (evaluate(ACTIVATIONS[name][0], np.array(inputs)) for name in (right, wrong))
    best = (np.abs(ours - x) + np.abs(theirs - y)).argmin(axis=0)
    return np.asarray(np.choose(best, theirs + x - ours))


def _inputs(name: str, values: Array) -> list[Array]:
    """After the curve's lowest point and before it, since a SiLU dips below zero."""
    outputs = _OUTPUTS[name]
    lowest = np.flatnonzero(outputs == outputs.min())[-1]
    return [np.interp(values, outputs[at], _INPUTS[at]) for at in np.s_[lowest:, lowest::-1]]


def _rising_inverse(name: str) -> str:
    outputs = _OUTPUTS[name]
    lowest = np.arcsinh(_INPUTS[outputs == outputs.min()][-1])
    inputs = f"np.sinh(np.linspace({lowest:.3f}, 7, 9999))"
    curve = re.sub(r"\bx\b", "t", ACTIVATIONS[name][0])
    return f"np.interp(x, *(lambda t: ({curve}, t))({inputs}))"
