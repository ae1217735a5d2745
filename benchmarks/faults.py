"""Random faults of the four kinds, composed, and what a diagnosis makes of them.

Dumps are made with plain NumPy and Pillow. `python benchmarks/faults.py FIRST COUNT` prints the
shares for those seeds. An explanation is right only if it names every fault in the values and no
other, and if its fix, pasted, gives the reference.
"""

import collections
import functools
import sys
from dataclasses import dataclass, field

import numpy as np
from matplotlib import cbook
from PIL import Image

import tensorlab as tl

CLAIMS = {
    *("softmax", "sigmoid", "tanh", "silu", "gelu", "mish", "relu", "hard ", "exp", "abs", " elu"),
    *("softplus", "root", "clip", "overflow", "chroma", "mixed", "grey", "scaled", "offset"),
    *("shifted by", "resized", "cropped", "read as", "byte order", "normalisation", "gamma"),
    *("letterboxed", "wrapped", "yuv"),
}


@dataclass
class Case:
    """The verdict needs a word from each entry of `says`, and is allowed those in `may`."""

    reference: np.ndarray
    axes: str | None
    is_picture: bool
    dump: np.ndarray = None
    missing: object = None  # the activation that the dump lacks
    faults: list = field(default_factory=list)
    says: list = field(default_factory=list)
    may: set = field(default_factory=set)
    slack: float = 0.1  # by how much of the spread a fix may miss


@functools.cache
def portrait():
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        return Image.open(file).convert("RGB")


def photo(height, width, rule=Image.Resampling.BILINEAR, box=None):
    return np.asarray(portrait().resize((width, height), rule, box)).astype(np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def warp_picture(case, random):
    """The picture as another pipeline prepares it."""
    kind = random.choice(["shift", "crop", "rule", "size", "zoom", "letterbox", "pad"])
    case.faults.append(kind)
    x, (down, right) = case.reference, random.integers(1, 9, 2)
    height, width, _ = x.shape
    rule = Image.Resampling(random.choice([0, 1, 2, 3]))
    words = {"shift": "shifted by", "crop": "cropped", "zoom": "cropped", "pad": "letterboxed"}
    case.says.append([words.get(kind, "letterboxed" if kind == "letterbox" else "resized")])
    case.may |= {"resized"} if kind in ("zoom", "letterbox") else set()
    if kind in ("shift", "crop"):
        part = x[down:, right:]
        return part if kind == "crop" else np.pad(part, [(0, down), (0, right), (0, 0)], "edge")
    if kind == "rule":
        return photo(height, width, Image.Resampling(random.choice([0, 1, 3])))
    if kind == "size":
        return photo(height + 3 * down, width - 2 * right, rule)
    if kind == "zoom":
        return photo(height, width, rule, (24 + 6 * right, 28 + 6 * down, 480, 560))
    x = x if kind == "pad" else photo(height - 2 * down - 6, width, rule)
    return np.pad(x, [(down + 3, down + 3), (0, 0), (0, 0)], constant_values=114)


def bend(case, x, random):
    """An activation, a gamma or swapped chroma. The reference may change too."""
    kind = random.choice(["gamma", "chroma"] if case.is_picture else ["extra", "missing", "twice"])
    case.faults.append(kind)
    if kind == "gamma":
        case.says.append(["gamma"])
        return 255 * (x / 255) ** random.choice([0.45, 0.6, 1.5, 2.2])
    if kind == "chroma":
        case.says.append(["chroma"])
        case.may.add("clip")  # Pillow clips what leaves the gamut.
        y, u, v = Image.fromarray(x.astype("uint8")).convert("YCbCr").split()
        return np.float32(Image.merge("YCbCr", (y, v, u)).convert("RGB"))
    curves = {"sigmoid": sigmoid, "softmax": softmax, "tanh": np.tanh}
    if kind != "twice":
        curves |= {"relu": lambda x: x.clip(0), "silu": lambda x: x * sigmoid(x)}
    name = random.choice(list(curves))
    x = random.normal(0, 2, x.shape).astype(np.float32)
    case.faults[-1] += f" {name}"
    case.says += [[name], ["missing" if kind == "missing" else "extra"]]
    case.missing = curves[name] if kind == "missing" else None
    case.reference = x if kind == "extra" else curves[name](x)
    return x if kind == "missing" else curves[name](case.reference)


def limit(case, x, random):
    """A clip, an overflow of eight bits, or a lost channel."""
    kind = random.choice(["clip", "wrap", "lose"])
    case.faults.append(kind)
    if kind == "clip":
        clipped = x.clip(*np.quantile(x, random.uniform([0, 0.75], [0.2, 0.97])))
        before, after = map(case.missing or np.asarray, (x, clipped))
        if (before - after).std() < 0.02 * before.std():  # An activation had flattened that part.
            case.may.add("clip")
            return clipped
        case.says += [["clip"], ["lost"]]
        if "extra relu" in case.faults:  # The two are one clip.
            case.says, case.may = case.says[2:], case.may | {"relu"}
        return clipped
    if kind == "wrap":
        case.says.append(["wrapped"])
        case.may |= {"overflow", "offset", "read as", "scaled"}
        if case.is_picture:
            return (x + random.integers(40, 128)) % 256
        return np.rint(x * 128 / np.quantile(np.abs(x), 0.9)).astype(int).astype("int8") * 1.0
    axis = tl.Shape(x.shape, case.axes).axes.index("C")
    channel = random.integers(x.shape[axis] - 1)
    case.says.append([f"channel {channel} lost", "cut short"])
    x = x.copy()
    np.moveaxis(x, axis, 0)[channel] = 0
    return x


def normalise(case, x, random):
    """A scale and an offset, overall or for each channel."""
    case.says.append(["scaled"])
    case.may.add("offset")
    size = [-1 if each == "C" else 1 for each in tl.Shape(x.shape, case.axes).axes]
    count = random.choice([1, x.shape[size.index(-1)]])
    case.faults.append("scale" if count == 1 else "channels")
    scale, offset = random.uniform(1.5, 3, (2, count)).reshape(2, *size)
    return (x * scale + offset * x.std()) * random.choice([1, 0.01, 10])


def move_picture(case, x, random):
    kinds = random.permutation(["turn", "mirror", "colours", "alpha", "planar"])[
        : random.integers(1, 3)
    ]
    case.faults += list(kinds)
    if "turn" in kinds:
        case.says.append(["turned"])
        x = np.rot90(x, random.integers(1, 4))
    elif "mirror" in kinds:
        case.says.append(["mirrored"])
        x = x[:, ::-1]
    if "colours" in kinds:
        x = x[..., random.permutation(3)]
    if "planar" in kinds:
        return x.transpose(2, 0, 1)
    return np.insert(x, random.choice([0, 3]), x.max(), axis=2) if "alpha" in kinds else x


def move_tensor(case, x, random):
    """Split up to two axes, permute or reverse one piece, and store the pieces in any order."""
    for axis in sorted(random.permutation(x.ndim)[: random.integers(3)], reverse=True):
        if factors := [each for each in (2, 3, 4, 8) if x.shape[axis] % each == 0]:
            sides = random.permutation([random.choice(factors), -1])
            x = x.reshape(*x.shape[:axis], *sides, *x.shape[axis + 1 :])
            case.faults.append("split")
    axis = random.integers(x.ndim)
    if random.random() < 0.5:
        order = random.permutation(x.shape[axis]) if x.shape[axis] < 6 else slice(None, None, -1)
        x = x[(*[slice(None)] * axis, order)]
        case.faults.append("reorder")
    case.faults.append("transpose")
    return x.transpose(random.permutation(x.ndim))


def add_noise(case, x, random):
    kind = random.choice(["", "", "float16", "int8", "noise"])
    case.faults += [kind] * bool(kind)
    if kind == "float16":
        return x.astype(np.float16).astype(np.float32)
    if kind == "int8":
        step = np.ptp(x) / 255
        return np.round(x / step) * step
    return x + (kind == "noise") * 1e-3 * x.std() * random.normal(size=x.shape) * (x != 0)


def misread(case, x, random):
    stored, read = [(">f4", "f4"), ("f4", "i4"), ("f8", "f4"), ("f2", "u2"), (">f8", "f8")][
        random.integers(5)
    ]
    case.faults.append(f"{stored} as {read}")
    case.says.append(["byte order" if ">" in stored else "read as"])
    return x.astype(stored).view(read)


def make_case(seed):
    random = np.random.default_rng(seed)
    if random.random() < 0.35:
        case = Case(photo(*random.integers(40, 100, 2)), "HWC", True)
    else:
        extents = [[1, 2], [3, 4, 6, 8, 12], [5, 6, 8, 9], [7, 10, 12, 16]]
        shape = [random.choice(each) for each in extents]
        shape = shape if random.random() < 0.7 else [shape[0], shape[1] * 2, shape[3] * 4]
        draw = random.choice([random.standard_normal, random.random, random.laplace])
        case = Case(draw(size=shape).astype(np.float32), None, False)
    x = warp_picture(case, random) if case.is_picture and random.random() < 0.6 else case.reference
    for stage in bend, limit, normalise:
        x = stage(case, x, random) if random.random() < 0.3 else x
    x = add_noise(case, x, random)
    if random.random() < 0.75:
        x = (move_picture if case.is_picture else move_tensor)(case, x, random)
        if not case.is_picture and not case.says and random.random() < 0.4:
            case.reference = case.reference.ravel()
            case.faults.append("flat")
    if random.random() < 0.2:
        rows = (
            x.reshape(len(x), -1)
            if case.is_picture and x.shape[-1] <= 4
            else x.reshape(-1, x.shape[-1])
        )
        x = np.pad(rows, [(0, 0), (0, random.integers(1, 30))])
        case.faults.append("pitch")
    case.dump = x.astype(np.float32).ravel()
    if random.random() < 0.2:
        case.dump = misread(case, case.dump, random)
    return case


def make_head(seed):
    """A detector's head: boxes in pixels, and beside them scores, which alone are at fault."""
    random = np.random.default_rng(seed)
    count, classes = random.choice([12, 40, 300, 2100]), random.choice([1, 3, 20, 80])
    logits = random.normal(random.choice([0, -3]), 2, (1, count, classes))
    scores, factor = sigmoid(logits), random.choice([0.01, 0.5, 0.9, 1.2, 255])
    faults = {
        "right": (scores, []),
        "scale": (scores * factor, ["scaled"]),
        "offset": (scores + factor, ["offset"]),
        "missing sigmoid": (logits, ["missing", "sigmoid"]),
        "extra sigmoid": (sigmoid(scores), ["extra", "sigmoid"]),
        "lose": (0 * scores, ["lost"]),
        "reverse": (scores[:, ::-1], ["misplaced|in reverse order|mirrored"]),
        "unknown curve": (scores ** (1 + scores), ["no curve that is known"]),
    }
    kind = random.choice(list(faults))
    boxes = random.uniform(0, random.choice([64, 640]), (1, count, 4))
    reference, x = (np.dstack([boxes, each]) for each in (scores, faults[kind][0]))
    x = x * (1 + random.choice([0, 1e-3]) * random.normal(size=x.shape))
    x = x.astype(random.choice(["float16", "float32"]))
    order, stored = ([0, *random.permutation([1, 2])] for _ in range(2))
    case = Case(np.float32(reference.transpose(order)), None, False, x.transpose(stored).ravel())
    case.faults, case.says = ["head", kind], [each.split("|") for each in faults[kind][1]]
    return case


def judge(case):
    """ "explained", "unexplained" or "wrong", and the diagnosis."""
    found = tl.diagnose_layout(case.dump, case.reference, axes=case.axes)
    verdict = found.verdict.lower().partition("this is a tie")[0]
    is_only_located = "values hide" in verdict and not any(claim in verdict for claim in CLAIMS)
    if verdict.startswith("nothing fits") or (is_only_located and case.says):
        return "unexplained", found
    allowed = " ".join([*case.may, *(word for words in case.says for word in words)])
    is_right = all(any(word in verdict for word in words) for words in case.says)
    is_right &= not any(claim in verdict and claim not in allowed for claim in CLAIMS)
    is_right &= not (found.ok and case.says)
    for match in found.matches:
        error = eval(match.fix, {"np": np, "dump": case.dump}) - case.reference
        is_right &= bool(np.sqrt(np.mean(error**2)) < case.slack * case.reference.std())
    if found.closest and found.closest.change.words:  # It is laid back, though some is lost.
        with np.errstate(all="ignore"):
            mended = eval(found.closest.fix, {"np": np, "dump": case.dump})
        is_right &= mended.shape == case.reference.shape
    return "explained" if is_right else "wrong", found


def main(first=0, count=200):
    print("Composed faults:")
    tally(make_case, first, count)
    print("Detectors' heads:")
    tally(make_head, first, count // 8)


def tally(make, first, count):
    outcomes, losses = collections.Counter(), []
    for seed in range(first, first + count):
        case = make(seed)
        outcome, found = judge(case)
        outcomes[outcome] += 1
        is_lossy = "lose" in case.faults or ["lost"] in case.says
        losses += ["lost" in found.verdict] * is_lossy
        is_untold = is_lossy and not losses[-1]
        if outcome == "wrong" or is_untold or (outcome != "explained" and make is make_case):
            print(
                seed,
                outcome,
                case.reference.shape,
                *case.faults,
                "|",
                found.verdict * (outcome == "wrong"),
                "The loss is not told." * is_untold,
                flush=True,
            )
    for each in "explained", "unexplained", "wrong":
        print(f"{outcomes[each]:,} {each} ({outcomes[each] / count:.1%})")
    print(f"The verdict told of {sum(losses)} of {len(losses)} lost channels and ranges.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
