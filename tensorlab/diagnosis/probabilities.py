"""Probabilities that were made from the right scores, in another way."""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlab.diagnosis.curves import ACTIVATIONS, SUM, Curve, Sampler
from tensorlab.diagnosis.pair import Change, Kind, Pair, compose, evaluate
from tensorlab.diagnosis.reference import lines, long_axes, unit_axes
from tensorlab.diagnosis.slices import FEW


def other_activations(pair: Pair, sample: Sampler) -> Iterator[Curve]:
    low, high = (end.reduce(pair.expected, axis=None) for end in (np.fmin, np.fmax))
    if pair.change.is_blurred or not 0 <= low <= high <= 1:
        return
    along, sums = long_axes(pair.found), unit_axes(pair.expected)
    (sigmoid, logit), (tanh, arctanh) = ACTIVATIONS["sigmoid"], ACTIVATIONS["tanh"]
    change = Change("tanh in place of sigmoid", compose(sigmoid, arctanh), 1, Kind.ACTIVATION)
    yield Curve(change, compose(tanh, logit))
    if low == 0 or high == 1:  # ONNX's default slope is 0.2, and PyTorch's 1/6.
        words, undo = "a hard sigmoid of slope 1/6 in place of 0.2", "np.clip(1.2 * x - 0.1, 0, 1)"
        yield Curve(Change(words, undo, 2.2, is_undone=True))  # A line is simpler, if it fits.
    items = (pair.found.reshape(*pair.found.shape[:at], -1) for at in along[:-1])
    is_joint = any(each.ndim - 1 in unit_axes(each) for each in items)
    for axis in sums * is_joint:
        if np.ptp(shares := pair.found.sum(axis, float)) < shares.mean() / 100:
            continue  # That is a mere scale.
        words = f"a softmax over several axes at once, in place of {pair.axes[axis]} alone"
        yield Curve(Change(words, "x / x" + SUM.format(axis=axis), 0.5, is_undone=True), axis=axis)
    for axis in [] if is_joint else along:
        softmax, name = ACTIVATIONS["softmax"][0].format(axis=axis), pair.axes[axis]
        code = compose(softmax, logit)
        change = Change(f"sigmoid in place of softmax along {name}", code, 1, is_undone=True)
        ours, theirs, *_ = sample(axis)
        bent, scaled = evaluate(code, theirs), theirs / theirs.sum(axis, keepdims=True)
        gain = 2 if (theirs > 0.02).any() else 20  # Small scores are hardly bent.
        is_bent = gain * np.nansum(np.abs(bent - ours)) < np.nansum(np.abs(scaled - ours))
        # A sure class comes out near one whatever it was, so the others must agree too.
        slack = ours / (10 if ours.size >= FEW else 50)
        is_mended = np.abs(bent - ours) < np.minimum(slack, np.abs(theirs - ours))
        # Two classes that are cut off at a half are the sigmoids of some logits, too.
        is_cut = np.mean(np.abs(theirs - 0.5) < 0.005) > 0.25
        if is_bent and not is_cut and 2 * is_mended.sum() > np.sum(theirs > 0):
            yield Curve(change, axis=axis)
        if axis not in sums:  # Sigmoids have no such sum.
            change = Change(f"softmax along {name} in place of sigmoid", numbers=1, is_lossy=True)
            yield Curve(change, code, axis)
    for right, wrong in itertools.product(sums, unit_axes(pair.found)):
        if right == wrong:
            yield from _temperature(sample(right), right)
            continue
        # The logarithms differ by a number for each row, and one for each column.
        code = "np.log(x)"
        for axis in right, wrong:
            code = compose(f"x - x.mean({axis}, keepdims=True)", code)
        words = f"softmax along the wrong axis, {pair.axes[wrong]} in place of {pair.axes[right]}"
        yield Curve(Change(words, "x", 1, is_lossy=True, is_undone=True), code, wrong, code)


def _temperature(sample: Pair, axis: int) -> Iterator[Curve]:
    code = f"np.log(x / x.max({axis}, keepdims=True))"  # A mask's zeros have no mean.
    scale = lines(*(evaluate(code, each).ravel() for each in sample[:2]))[0].item()
    softmax = ACTIVATIONS["softmax"][0].format(axis=axis)
    words = f"scaled by {scale:.4g} before the softmax along {sample.axes[axis]} (a temperature)"
    if scale > 0 and abs(scale - 1) > 0.01:
        undo = compose("x / x" + SUM.format(axis=axis), f"x ** {1 / scale:.7g}")
        yield Curve(Change(words, undo, 1), compose(softmax, f"np.log(x) * {scale:.7g}"), axis)
