"""Matching again under each guess at the dump's type and the reference's axes, for the simplest."""

import math

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.frames import SMALLEST, unflattened
from tensorlab.diagnosis.matching import Matching
from tensorlab.diagnosis.misreadings import AS_IT_CAME, Reading
from tensorlab.diagnosis.pair import Kind
from tensorlab.diagnosis.readings import readings, splits_values, surest
from tensorlab.diagnosis.reference import Reference

_QUICK_ELEMENTS = 2**17  # With fewer, a second guess gets a full search; with far fewer, all do.


def _match_any_type(dump: Array, reference: Reference, tolerance: float) -> Matching:
    """The simplest explanation under any likely reading of the bytes; else the dump as it came."""
    tried, is_open = list[Matching](), True  # whether to look for an order that has no name
    searches = 0
    for each in readings(dump, reference.values):
        is_unlikely = _QUICK_ELEMENTS <= reference.shape.size == dump.size < each.of(dump).size
        infer = is_open and not (is_unlikely or splits_values(each, dump))
        tried.append(Matching(dump, reference, tolerance, each, infer=infer))
        searches += infer
        is_open &= not infer or dump.size < _QUICK_ELEMENTS / (1 if searches == 1 else 8)
        # A curve, a loss or many lines may be a wrong type's disguise, as a wrap is a wrong sign's.
        if best := next(iter(tried[-1].explanations), None):
            is_sure = dump.size >= _QUICK_ELEMENTS and Kind.WRAP not in best.change.kind
            if is_sure or not (best.change.words or best.lost or best.fit.form.per_channel):
                break
            is_open &= bool(best.inferred or best.lost or best.error > 0.001)
    tried = [each for each in tried if len(tried) > 1 and each.proves_its_type] or tried
    if explained := [each for each in tried if each.complexity < math.inf]:
        return _simplest(explained)
    return _nearest(tried, surest(dump))


def _simplest(explained: list[Matching]) -> Matching:
    """The likelier types have a small start, shared with the other sign or short float."""
    least = min(each.complexity for each in explained)
    explained = [each for each in explained if each.complexity < least + 3]
    types = [(each.reading.dtype or each.raw.dtype.name).lstrip("bu") for each in explained]
    scores = [
        each.complexity + 2 * types.index(name) + 0.1 * (each.reading != AS_IT_CAME)
        for each, name in zip(explained, types, strict=True)
    ]
    return explained[int(np.argmin(scores))]


def _nearest(tried: list[Matching], sure: Reading) -> Matching:
    """Under any reading but the `sure` one, a curve could be the mark of a wrong type."""
    for each in tried if sure.dtype or not any(each.closest for each in tried) else []:
        if each.reading == sure and (each.closest or each.settle_for_a_curve()):
            return each
    return max(tried, key=lambda each: (bool(each.closest), each.reading == AS_IT_CAME))


def _match_flat(dump: Array, reference: Reference, tolerance: float) -> tuple[Matching, list[str]]:
    """A turn, a resize or a mix of colours shows only once a picture has its shape again."""
    if not (picture := unflattened(reference)):
        return _match_any_type(dump, reference, tolerance), []
    found, shape = _match_any_type(dump, picture, tolerance), picture.shape
    is_late = found.complexity == math.inf and dump.size >= _QUICK_ELEMENTS  # for another try
    if not (is_late or any(each.faults for each in found.explanations)):
        flat = _match_any_type(dump, reference, tolerance)
        if flat.complexity < math.inf or found.complexity == math.inf:
            return flat, []
    taken = f"{shape.axes} of shape {shape}"
    return found, [f"The reference looks like a picture, and is taken as {taken}."]


def match_any_axes(
    dump: Array, reference: Reference, tolerance: float, is_guess: bool
) -> tuple[Matching, list[str]]:
    """With hints, where the default axes may be a wrong guess. A picture is taken as one."""
    values, shape = reference.values, reference.shape
    if is_guess and max(shape, default=0) == shape.size:
        return _match_flat(dump, reference, tolerance)
    ends_in_colours = len(shape) > 2 and shape[-1] <= 4 < shape[1]
    usual = {3: "HWC", 4: "NHWC", 5: "NDHWC"} if ends_in_colours else {2: "HW", 3: "CHW"}
    if not is_guess or not (axes := usual.get(len(shape))):
        return _match_any_type(dump, reference, tolerance), []
    picture = Reference(values, Shape(shape, axes), reference.origin)
    doubt = f"These names take the reference as {shape.axes}. If it is not, pass axes={axes!r}."
    side = min(map(picture.shape.extent, "HW"))
    is_picture = side > 4 if ends_in_colours else side >= SMALLEST and picture.is_picture
    if not is_picture:
        plain = _match_any_type(dump, reference, tolerance)
        return plain, [doubt] * (len(shape) > 2 and plain.complexity < math.inf)
    plain = Matching(dump, reference, tolerance, AS_IT_CAME, infer=False)
    if plain.matches and not plain.matches[0].faults and plain.matches[0].error < 0.003:
        return plain, [doubt]
    again = _match_any_type(dump, picture, tolerance)
    other = next((each for each in again.explanations[:1] if each.faults), None)
    for match in plain.matches[:1]:
        is_stored = match.status != "differs"  # A pack of channels would pass for tiles of rows.
        error = match.fit.max_error
        if not other or (is_stored and other.moves and 2 * other.fit.max_error > error):
            return plain, [doubt]
    return again, [f"The reference looks like a picture, and is taken as axes={axes!r}."]
