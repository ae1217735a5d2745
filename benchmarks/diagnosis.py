"""The processor time of a diagnosis, and how it grows with the dump. Prints a Markdown table.

The peer is the least that any diagnosis must do: with the answer known, unpack the dump in NumPy
and compare it with the reference once.
"""

import time

import numpy as np
from faults import photo, softmax
from PIL import Image

import tensorlab as tl
from tensorlab.diagnosis.layout import diagnose_layout

SHAPES = [(1, 64, 125, 125), (10, 64, 125, 125)]
REPEATS = 1


def cases(reference):
    """Each case's dump, its reference, and whether it is explained."""
    random = np.random.default_rng(1)
    packed = tl.NC4HW4.pack(reference)
    scales = random.uniform(0.5, 2, (reference.shape[1], 1, 1))
    faulty = (reference[:, :, ::-1] * scales + 1).astype(np.float16)
    last = reference.transpose(0, 2, 3, 1)
    bent = 1 / (1 + np.exp(-reference.reshape(len(reference), 4, 16, -1).swapaxes(2, 3)))
    zeros = np.zeros_like(reference)
    side = int((reference.size / 3) ** 0.5)
    picture, nearest = photo(side, side), photo(side, side, Image.Resampling.NEAREST)
    head = random.random((1, reference.size // 84, 84)) * np.where(np.arange(84) < 4, 640, 1)
    halved = np.where(np.arange(84) < 4, head, head / 2).astype(np.float16)
    x, places = random.normal(0, 2, reference.shape), np.arange(125)
    centred, cornered = (
        weights.T @ x[..., :25, :25] @ weights
        for at in ((places + 0.5) / 5 - 0.5, places * 24 / 124)
        for weights in [np.array([np.interp(at, range(25), row) for row in np.eye(25)])]
    )
    return {
        "NC4HW4, exact": (packed, reference, True),
        "C8NHW8, flipped, scaled by channel, float16": (
            tl.Layout("C8NHW8").pack(faulty),
            reference,
            True,
        ),
        "heads split off, an extra sigmoid, float16": (bent.astype(np.float16), reference, True),
        "channels last, against a flat reference": (last, reference.reshape(1, -1), True),
        "an extra softmax, transposed": (softmax(reference).swapaxes(1, 2), reference, True),
        "a photograph with a gamma": ((picture / 255) ** 2.2, picture, True),
        "a photograph, turned and resized by another rule": (np.rot90(nearest), picture, True),
        "a detector's scores halved, float16": (halved, head, True),
        "feature maps enlarged with aligned corners": (cornered, centred, True),
        "hard swish in place of SiLU": (x * (x + 3).clip(0, 6) / 6, x / (1 + np.exp(-x)), True),
        "cut short": (packed[: packed.size // 2], reference, True),
        "a curve with no name": (reference - 0.02 * reference**3, reference, False),
        "random bytes": (np.frombuffer(random.bytes(reference.nbytes), "f4"), reference, False),
        "shuffled": (random.permutation(packed), reference, False),
        "a detector's rows shuffled": (random.permutation(head, 1), head, False),
        "all zeros, so everything ties": (zeros, zeros, True),
    }


def best_seconds(work, *arguments):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        result = work(*arguments)
        times.append(time.process_time() - start)
    return min(times), result


def check_known_answer(packed, reference):
    n, _, h, w = reference.shape
    unpacked = packed.reshape(n, -1, h, w, 4).transpose(0, 1, 4, 2, 3).reshape(reference.shape)
    return np.allclose(unpacked, reference)


def main():
    peer = "NumPy, told the layout: unpack and `allclose`"
    rows = {}
    for shape in SHAPES:
        reference = np.random.default_rng(0).standard_normal(shape, dtype=np.float32).clip(0)
        for name, (dump, expected, fits) in cases(reference).items():
            seconds, found = best_seconds(diagnose_layout, dump, expected)
            assert found.verdict.startswith("The dump") == fits, found
            rows.setdefault(name, []).append(seconds)
        seconds, _ = best_seconds(check_known_answer, tl.NC4HW4.pack(reference), reference)
        rows.setdefault(peer, []).append(seconds)
    print("| Dump |", " | ".join("×".join(map(str, shape)) for shape in SHAPES), "|")
    print("|---" * (len(SHAPES) + 1) + "|")
    for name, (small, *large) in rows.items():
        grown = [f"{seconds * 1000:.0f} ms ({seconds / small:.1f}×)" for seconds in large]
        print(f"| {name} | {small * 1000:.0f} ms | {' | '.join(grown)} |")


if __name__ == "__main__":
    main()
