"""Lesson 5: finding a texel, and rounding sizes so that a pool of textures gets hits."""

from typing import Any

import numpy as np

import tensorlab as tl
from tensorlab.course.checking import Call, Wrong, drawn, shown

DRAWN = drawn(12, range(1, 4), range(1, 15), range(1, 6), range(1, 6))
SHAPES = [(1, 2, 1, 1), (1, 1, 2, 3), (1, 5, 1, 2), (2, 1, 3, 1), *DRAWN]
WIDTHS = range(64, 1025)
MOST_TEXTURES, MOST_GROWTH = 20, 1.25


def check_texel(texel: Any) -> str:
    for shape in SHAPES:
        mapping = tl.TextureMapping(shape)
        for index in np.ndindex(shape):
            Call(f"texel({index}, {shape})", texel=texel).expect(
                mapping.texel(index),
                "Return (x, y, lane). Each block of four channels is W texels wide, and "
                "each image of the batch is H texels high.",
            )
    return f"It finds every element of {len(SHAPES)} shapes."


def check_bucket(bucket: Any) -> str:
    rounded = [_rounded(bucket, width) for width in WIDTHS]
    pool = tl.TexturePool("cpu")
    for width in rounded:
        pool.alloc((1, 4, 1, width)).dispose()
    outcome = f"{len(WIDTHS)} widths need {pool.stats.misses} textures"
    if pool.stats.misses > MOST_TEXTURES:
        raise Wrong(
            f"{outcome}, and {MOST_TEXTURES} are allowed. They begin {sorted(set(rounded))[:6]}.",
            "A quarter of a large width is a lot. Let the steps grow with the width.",
        )
    return f"{outcome}, so {pool.stats.hits} requests are hits."


def _rounded(bucket: Any, width: int) -> int:
    call = Call(f"bucket({width})", bucket=bucket)
    found = call.result
    if not isinstance(found, int | np.integer):
        raise call.wrong(f"gave {shown(found)}.", "A width is an int. Use // or int().")
    if found < width:
        raise call.wrong(f"gave {found}, so the frame does not fit.", "Always round up.")
    if found > MOST_GROWTH * width:
        raise call.wrong(
            f"gave {found}, which is {found / width - 1:.1%} wider.",
            f"At most {MOST_GROWTH - 1:.0%} is allowed, so small widths need small steps.",
        )
    return int(found)
