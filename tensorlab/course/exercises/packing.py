"""Lesson 3: packing and unpacking in NumPy, the two packed orders, and packing in OpenCL."""

import math
import re
from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.core.layouts.shape import Array
from tensorlab.course.checking import Call, NotAttempted, NotChecked, Wrong, drawn, shown
from tensorlab.course.kernel_trial import GUARD, UNWRITTEN, run_kernel
from tensorlab.errors import DeviceError

SHAPES: list[tuple[int, ...]] = [(1, 1, 1, 1), (1, 4, 1, 1), (1, 2, 1, 2), (1, 5, 1, 2)]
SHAPES += [(2, 5, 1, 1), (1, 3, 2, 3), (1, 8, 2, 1)]
SHAPES += drawn(30, range(1, 4), range(1, 18), range(1, 6), range(1, 6))
SMALLEST_TELLING_SHAPE = 2, 5, 1, 1
MOST_ELEMENTS = 10_000
IN_RANGE = "x has channels * pixels elements. A padding lane has no channel, so must read none."


def _counting(shape: tuple[int, ...]) -> Array:
    """Values from 1 up, so that none can pass for padding."""
    return np.arange(1, math.prod(shape) + 1, dtype=np.int32).reshape(shape)


def _counting_text(shape: tuple[int, ...]) -> str:
    return f"np.arange(1, {math.prod(shape) + 1}, dtype='int32').reshape{shape}"


def check_pack(pack: Any) -> str:
    for shape in SHAPES:
        call = Call(f"pack({_counting_text(shape)})", pack=pack)
        call.expect(
            tl.NC4HW4.pack(_counting(shape)),
            "Pad C with zeros to a multiple of 4, split it into (blocks, 4), move the 4 to "
            "the end, and flatten.",
        )
        if (dtype := np.asarray(call.result).dtype) != np.int32:
            raise call.wrong(
                f"turned int32 into {dtype}, so the bytes differ.",
                "np.zeros makes float64 unless it is given a dtype. np.pad keeps the dtype.",
            )
    return f"It gives the exact bytes for {len(SHAPES)} shapes."


def check_unpack(unpack: Any) -> str:
    for shape in SHAPES:
        Call(f"unpack(tl.NC4HW4.pack({_counting_text(shape)}), {shape})", unpack=unpack).expect(
            _counting(shape),
            "Undo the steps of pack, last first. The memory's own shape is "
            "(N, blocks, H, W, 4), and the padding goes at the very end.",
        )
    return f"It restores tensors of {len(SHAPES)} shapes."


def check_telling_shape(shape: Any) -> str:
    is_shape = isinstance(shape, tuple | list | np.ndarray) and len(shape) == 4
    if not is_shape or not all(isinstance(n, int | np.integer) and n > 0 for n in shape):
        raise Wrong(f"{shown(shape)} is not a shape.", "Give four counts, as in (1, 3, 2, 2).")
    shape = tuple(map(int, shape))
    size = math.prod(shape)
    if size <= MOST_ELEMENTS:
        x = _counting(shape)
        batch_first, blocks_first = tl.NC4HW4.pack(x), tl.Layout("C4NHW4").pack(x)
        if np.array_equal(batch_first, blocks_first):
            raise Wrong(
                f"Both orders store {shape} as {shown(batch_first)}.",
                "The two swap the batch with the blocks. When does swapping two axes matter?",
            )
        if size <= math.prod(SMALLEST_TELLING_SHAPE):
            return f"NC4HW4: {shown(batch_first)}\nC4NHW4: {shown(blocks_first)}"
    raise Wrong(
        f"{shape} has {size:,} elements, and fewer will do.",
        "Shrink each extent until the difference is about to vanish.",
    )


def check_pack_kernel(source: Any) -> str:
    if not isinstance(source, str) or "pack4" not in source:
        raise Wrong(f"{shown(source)} is not the text of pack4.", "Pass the kernel as a string.")
    if "..." in re.sub(r"//.*|/\*[\s\S]*?\*/", "", source):
        raise NotAttempted
    try:
        device = tl.get_device("opencl")
    except DeviceError as error:
        raise NotChecked(f"This exercise needs OpenCL. {error}") from error
    images = [_counting(shape) for shape in SHAPES if shape[0] == 1]
    if isinstance(results := run_kernel(source, device.name, images), str):
        raise _failure(source, results)
    for x, out in zip(images, results, strict=True):
        case = f"With channels={x.shape[1]}, pixels={x[0, 0].size} and x = {shown(x.ravel())},"
        found, wanted = out[:-GUARD], tl.NC4HW4.pack(x).astype(np.float32)
        if not np.all(out[-GUARD:] == UNWRITTEN):
            raise Wrong(f"{case} it wrote past the end of out.", "Write only out[i].")
        if np.isnan(found).any():
            raise Wrong(f"{case} work-item {np.isnan(found).argmax()} read past the end.", IN_RANGE)
        if not np.array_equal(found, wanted):
            raise Wrong(
                f"{case} it gave {shown(found)}, and should give {shown(wanted)}.",
                "i is (block * pixels + pixel) * 4 + lane; take it apart with / and %. "
                f"A {UNWRITTEN} was never written.",
            )
    return f"It packs {len(images)} shapes, with zeros in the padding and no index past the end."


def _failure(source: str, log: str) -> Wrong:
    """Of all that a driver says, its first complaint, with the line that it is about."""
    if "crashed" in log:
        return Wrong(log, f"An index is probably far out of range. {IN_RANGE}")
    complaint = re.search(r"^(?=.*error).*?:(\d+):\d+: (?:error: )?(.*)", log, re.MULTILINE)
    if not complaint:
        return Wrong(log, "Keep the name and the four parameters. A work-item needs no loop.")
    line = "".join(source.split("\n")[int(complaint[1]) - 1 :][:1]).strip()
    hint = "This is C: give each new variable a type, and end each statement with a semicolon."
    if re.search(r"=[^;\n]*[\w)\]] *//", source):
        hint = "In C, // starts a comment. Between ints, a single / rounds down."
    return Wrong(f"It does not compile: {complaint[2]}\n    {line}", hint)
