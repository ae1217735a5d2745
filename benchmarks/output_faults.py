"""No fault, one or two, in tensors like those that models give. Run it as `faults.py` is run.

Such tensors are seldom noise: they have a few peaks above a faint rest, ramps, or many zeros.
"""

import sys

import ml_dtypes
import numpy as np
from faults import Case, photo, sigmoid, softmax, tally

import tensorlab as tl


def output(random):
    """The name of a kind of tensor, and one of that kind."""
    choice, normal = random.choice, lambda *shape: random.normal(size=shape)
    n, c = choice([1, 1, 1, 2, 4]), choice([1, 3, 4, 8, 16, 21, 32])
    h, w = random.integers(3, 40, 2)
    logits = normal(n, choice([2, 3, 10, 21, 80, 100, 1000, 1001, 5000])) * choice([1, 2, 3, 5])
    for _ in range(random.integers(4)):
        logits[:, random.integers(logits.shape[1])] += random.uniform(3, 15)
    features = normal(n, c, h, w) * np.exp(0.7 * normal(1, c, 1, 1)) + normal(1, c, 1, 1)
    rows, columns = np.ogrid[: h + 9, : w + 9]
    y, x = (random.uniform(0, side, (1, c, 1, 1)) for side in (h, w))
    bells = np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 8)
    causal = np.triu(np.full((h, h), choice([0, -1e9])), 1)
    scores = sigmoid(2 * normal(1, c, h * w) - choice([0, 4, 8]))
    picture = photo(h + 20, w + 20).transpose(2, 0, 1)[None] / 255
    kinds = {
        "logits": logits,
        "classes": softmax(logits),
        "log-probabilities": np.log(softmax(logits)),
        "scores": sigmoid(logits - 4),
        "embedding": logits / np.linalg.norm(logits, axis=1, keepdims=True),
        "segments": softmax(3 * normal(n, c + 1, h, w) + 2 * normal(1, c + 1, 1, 1), 1),
        "attention": softmax(normal(1, 4, h, h) * choice([1, 4]) + causal),
        "keys": normal(1, 4, h, 32) + 3 * normal(1, 4, 1, 32),
        "detector": np.hstack([random.uniform(0, 640, (1, 4, h * w)), scores]),
        "boxes": np.sort(random.uniform(0, choice([1, 640]), (1, h, 4))),
        "rectified": features.clip(0),
        "bounded": (3 * features).clip(0, 6),
        "gate": np.tanh(features),
        "mask": sigmoid(6 * features),
        "picture": (picture - choice([0, 0.45])) / choice([1, 0.225]),
        "heatmap": bells + choice([0, 0.002]) * normal(*bells.shape),
        "depth": 1 + rows / 5 + 0.05 * normal(1, 1, h + 9, w + 9),
        "spectrum": np.exp(normal(1, 40, w + 9) - np.arange(40)[:, None] / choice([5, 20])),
        "few": normal(random.integers(2, 12)),
    }
    name = choice([name for name, values in kinds.items() if values.std()])
    return name, np.float32(kinds[name])


def fault(kind, shape, random):
    """The axis, what the fault does, and the words of which the verdict needs one."""
    axis = random.choice([at for at, extent in enumerate(shape) if extent > 1] or [0])
    places = np.arange(shape[axis])
    along = [-1 if at == axis else 1 for at in range(len(shape))]
    at, share, step = random.choice(places), random.uniform(0.1, 0.6), random.choice([0.2, 1, -3])
    factor, factors = (
        random.choice([0.5, 2, 255, 1 / 255, 1.1]),
        random.uniform(0.5, 2, places.size),
    )
    shift, end = random.choice([1, places.size // 2]), random.choice([0, -1, at])
    inner = min(at, places.size - 2)  # A copy after the last slice would be mere padding.
    moved = "mirrored|reverse|flipped|swapped|order|shifted|misplaced|turned|lost"
    does, words = {
        "sigmoid": (sigmoid, "sigmoid"),
        "softmax": (lambda x: softmax(x, axis), "softmax"),
        "relu": (lambda x: x.clip(0), "lost"),
        "clip": (lambda x: x.clip(max=x.max() - share * np.ptp(x)), "lost"),
        "zero": (lambda x: x * (places != at).reshape(along), "lost"),
        "copy": (lambda x: x.take(places - (places == at), axis), "lost"),
        "scale": (lambda x: x * factor, "scaled"),
        "offset": (lambda x: x + step * x.std(), "offset"),
        "scales": (lambda x: x * factors.reshape(along), "scaled"),
        "flip": (lambda x: np.flip(x, axis), moved),
        "roll": (lambda x: np.roll(x, shift, axis), moved),
        "drop": (lambda x: np.delete(x, [end] * (places.size > 1), axis), "lost|cut short"),
        "twice": (lambda x: np.insert(x, inner, x.take(inner, axis), axis), ""),
    }[kind]
    return axis, does, words.split("|")


# Each fault, in the order in which they happen, with the other words that are true of it.
FAULTS = {kind: [] for kind in ("sigmoid", "softmax")}
FAULTS |= {"relu": ["relu", "clip"], "clip": ["clip"], "zero": ["mixed"], "copy": ["mixed"]}
FAULTS |= {kind: [] for kind in ("scale", "offset", "scales", "flip")}
FAULTS |= {"roll": ["shifted by"], "drop": ["cropped"], "twice": ["resized"]}  # as by nearest
# In some tensors, two faults give the very same dump.
SAME = {
    ("embedding", "scale"): ["normalisation"],
    ("embedding", "scales"): ["normalisation"],
    ("log-probabilities", "offset"): ["log-softmax"],
    ("log-probabilities", "softmax"): ["exp"],
    ("segments", "copy"): ["scaled", "offset"],  # of two, which add up to one
}


def same_words(name, kind, faults, reference, is_scaled):
    """The words for another fault that gives the very same dump."""
    axis, does, _ = faults[kind]
    changed = np.float32(does(reference.astype(float)))
    if kind == "zero" and np.array_equal(changed, reference.clip(0)):
        return ["relu", "clip"]  # The slice held all that was negative.
    if kind == "copy" and np.array_equal(changed, reference.clip(changed.min(), changed.max())):
        return ["clip"]  # The largest or the least gave way to the next in size.
    if kind == "clip" and changed.min() >= 0 and abs(changed.max() - 6) < 0.02:
        return ["relu6"]
    has_no_other = "scale" not in faults and faults.get("scales", [axis])[0] == axis
    if (name, kind) == ("heatmap", "copy") and has_no_other and not is_scaled:
        x, y = (each[changed != reference].astype(float) for each in (reference, changed))
        return ["scaled"] * bool((x @ y) ** 2 > 0.9999 * (x @ x) * (y @ y))  # a slice of one bell
    if kind == "roll" and not changed.take(0, axis).any():
        return ["starting at"]  # A slice of zeros comes round, and padding follows.
    if kind == "roll" and "twice" in faults and name == "heatmap":
        return ["padded to"]  # A blank slice comes round, and another is doubled.
    return SAME.get((name, kind), ["exp"] * (kind == "softmax" and is_scaled))


@np.errstate(over="ignore")
def store(x, random):
    """As a correct port would: with a float's rounding, a little noise, or in even steps."""
    noise = 1 + random.choice([0, 0, 5e-7, 1e-4, 1e-3]) * random.normal(size=x.shape)
    low, high = min(x.min(), 0), max(x.max(), 0)
    step = (high - low) / 255 or 1
    zero = round(-low / step)
    steps = (np.rint(x / step) + zero).clip(0, 255)
    ways = {
        "float32": np.float32(x * noise),
        "float16": np.float16(x * noise),
        "widened float16": np.float32(np.float16(x)),
        "bfloat16": np.float32(x.astype(ml_dtypes.bfloat16)),
        "uint8": np.uint8(steps),
        "int8": np.int8(steps - 128),
        "dequantised": np.float32((steps - zero) * step),
        "int16": np.int16(np.rint(x / (max(-low, high) or 1) * 32767)),
    }
    name = random.choice([*ways, *["float32"] * 5, "float16"])
    return (name, ways[name]) if np.isfinite(ways[name]).all() else ("float32", ways["float32"])


def is_felt(x, other, least, is_scaled, layout):
    """Whether two values differ by the `least` share of the spread. Integers have any scale."""
    if layout == "NC4HW4" and x.shape[1] < other.shape[1] and x.shape[1] % 4:
        x = np.insert(x, x.shape[1], 0, axis=1)  # Padding takes the place of the last channel.
    if x.size < other.size:
        return True
    x = x[(*map(slice, other.shape),)]  # More slices at the end may be padding.
    if is_scaled and x.std() and other.std():
        x, other = ((each - each.mean()) / each.std() for each in (x, other))
    return np.sum(np.abs(x - other) > least * max(x.std(), other.std())) > 1


def make_output(seed):
    random = np.random.default_rng(seed)
    name, reference = output(random)
    kinds = random.choice(list(FAULTS), random.choice([0, 1, 1, 1, 2, 2]), replace=False)
    kinds = [kind for kind in FAULTS if kind in kinds and {*kinds, kind} != {"drop", "twice"}]
    faults = {kind: fault(kind, reference.shape, random) for kind in kinds}

    def spoilt(*spared):
        x = reference.astype(float)
        for kind, (_, does, _) in faults.items():
            x = x if kind in spared else does(x)
        return x

    x, case = spoilt(), Case(reference, None, False)
    way, dump = store(x, random)
    layout = random.choice(["", "", "NHWC", "NC4HW4"]) if x.ndim == 4 else ""
    is_scaled = dump.dtype.kind in "iu"
    case.slack += 0 if is_scaled else np.abs(dump - x).max() / (x.std() or reference.std())
    case.may = {"scaled", "offset"} if is_scaled else set()
    case.may |= {"scaled"} if kinds == ["softmax", "drop"] else set()  # The rest sums to less.
    case.may |= {"exp"} if kinds == ["softmax", "scale"] else set()  # beside the softmax
    for kind, (_, _, words) in faults.items():
        same = same_words(name, kind, faults, reference, is_scaled)
        case.may |= {*words, *FAULTS[kind], *same}
        others = reference, spoilt(kind)
        if all(is_felt(x, each, case.slack, is_scaled, layout) for each in others):
            case.says.append(words + same)
    case.dump = (tl.Layout(layout).pack(dump) if layout else dump).ravel()
    case.faults = [name, *(f"{kind} {each[0]}," for kind, each in faults.items()), way, layout]
    return case


if __name__ == "__main__":
    tally(make_output, *map(int, sys.argv[1:] or [0, 200]))
