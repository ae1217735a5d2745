"""One fault at a time, in each type that an engine stores its results in.

A type bends and merges values too, and must neither hide a fault nor be taken for one. Some curves
here have no name in tensorlab, and must not be given one. Run it as `faults.py` is run.
"""

import math
import sys

import ml_dtypes
import numpy as np
from faults import Case, sigmoid, softmax, tally

NAMED = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "softmax": softmax,
    "exp": np.exp,
    "softplus": lambda x: np.log1p(np.exp(x)),
    " elu": lambda x: np.where(x > 0, x, np.exp(x) - 1),
    "leaky relu": lambda x: np.where(x > 0, x, 0.1 * x),
    "relu": lambda x: x.clip(0),
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "hard swish": lambda x: x * (x + 3).clip(0, 6) / 6,
}
NAMELESS = {
    "cube": lambda x: x**3,
    "sine": np.sin,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "arcsinh": np.arcsinh,
    "sinh": np.sinh,
}
# The type that is stored, and the one that it is read as.
TYPES = [(each, each) for each in ("float32", "float16", "bfloat16")]
TYPES += [("float16", "uint16"), ("bfloat16", "uint16"), ("float32", "int32"), ("float32", "uint8")]
TYPES += [(each, each) for each in ("int8", "uint8", "int16", "uint16")]


def bend(case, x, random):
    kind = random.choice(["extra", "missing", "nameless"])
    name = random.choice(list(NAMELESS if kind == "nameless" else NAMED))
    case.faults.append(f"{kind} {name}")
    if kind == "nameless":
        case.says.append(["no curve that is known"])
        return NAMELESS[name](x)
    case.says += [[name], [kind]]
    if kind == "missing":
        case.reference = np.float32(NAMED[name](x))
        return x
    return NAMED[name](x)


def lose(case, x, random):
    kind = random.choice(["clip", "lose", "fill", "copy", "flush", "threshold"])
    case.faults.append(kind)
    case.says.append(["lost"])
    x = random.choice([np.asarray, sigmoid, NAMED["relu"], softmax])(x)
    case.reference, channel = np.float32(x), random.integers(1, x.shape[1] - 1)
    if kind == "clip":
        top = min(np.quantile(x, random.uniform(0.7, 0.95)), x.max() - x.std() / 20)
        case.may.add("clip relu6" if x.min() >= 0 and abs(top - 6) < 0.02 else "clip")
        return x.clip(max=top)
    if kind == "threshold":
        return 1.0 * (x > np.quantile(x, random.uniform(0.3, 0.8)))
    if kind == "flush":
        return x * (np.abs(x) > np.quantile(np.abs(x[x != 0]), random.uniform(0.2, 0.5)))
    x[:, channel] = {"lose": 0, "fill": x.mean(), "copy": x[:, channel - 1]}[kind]
    return x


def store(case, x, random):
    stored, read = TYPES[random.integers(len(TYPES))]
    read = stored if "threshold" in case.faults else read  # Two values cannot tell their type.
    case.faults.append(f"{stored} as {read}")
    if "int" in stored:
        case.may |= {"scaled", "offset"}
        limits = np.iinfo(stored)
        if np.abs(x - case.reference).max() < 3 * np.ptp(x) / 2**limits.bits:
            case.says, case.may = [], case.may | {"clip"}  # The fault is within the rounding.
        x = np.interp(x, [x.min(), x.max()], [limits.min, limits.max]).round()
    if stored != read:
        case.says.append([f" {stored} read as {read}"])
    x = np.moveaxis(x, 1, random.choice([1, -1]))
    return x.astype(getattr(ml_dtypes, stored, stored)).ravel().view(read)


def make_stored(seed):
    random = np.random.default_rng(seed)
    shape = [(1, 4, 10), (1, 8, 10, 12), (2, 6, 9, 7), (1, 16, 24, 24), (1, 50, 64)]
    shape = shape[random.integers(len(shape))]
    draw = random.choice(
        [random.standard_normal, random.logistic, lambda size: 4 * random.random(size) - 2]
    )
    x = (draw(size=shape) * random.choice([1, 2]) + random.choice([0, 0, -1, 1])).clip(-10, 10)
    case = Case(np.float32(x), None, False)
    x = random.choice([bend, lose, lambda case, x, random: x], p=[0.5, 0.4, 0.1])(case, x, random)
    if random.random() < 0.3:
        x = x * (1 + 1e-3 * random.normal(size=shape))
        case.faults.append("noise")
    case.dump = store(case, x, random)
    return case


if __name__ == "__main__":
    tally(make_stored, *map(int, sys.argv[1:] or [0, 200]))
