"""What matching found, in words: a verdict, then the evidence."""

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.blanks import idle_rows
from tensorlab.diagnosis.caveats import caveat
from tensorlab.diagnosis.census import lost_in_any_order
from tensorlab.diagnosis.cuts import written_size
from tensorlab.diagnosis.faint import fills_slices, narrowest
from tensorlab.diagnosis.fitting import NEGLIGIBLE
from tensorlab.diagnosis.match import Match
from tensorlab.diagnosis.matching import Matching
from tensorlab.diagnosis.misses import follows
from tensorlab.diagnosis.pair import Kind, Pair, is_a_curve
from tensorlab.diagnosis.readings import surest
from tensorlab.diagnosis.slices import FEW
from tensorlab.diagnosis.sorting import Presence
from tensorlab.diagnosis.whereabouts import whereabouts
from tensorlab.diagnosis.wording import listed
from tensorlab.words import counted, first_few, percent


def verdict(matching: Matching, surplus: str) -> str:
    if cut := matching.cut_short:
        return f"The dump {_ending(cut, matching.dump)}. What is there fits {cut.description}."
    if matching.explanations and not matching.matches:
        return f"The dump is {matching.explanations[0].description}."
    if not matching.matches:
        return _unexplained(matching)
    first, *rest = _worth_telling(matching.matches)
    said = f"{first.description}.{surplus or caveat(first)}"
    if first.is_transposed:
        said += " H and W are exchanged: unless it is stored by columns, it is transposed."
    if not rest:
        return f"The dump is {said}"
    return f"The dump fits {said} This is a tie of {1 + len(rest)} explanations."


def _ending(cut: Match, dump: Array) -> str:
    """A whole dump whose zeros begin just where a slice does may as well have lost those slices."""
    is_gone = cut.placement.addresses() >= written_size(dump)
    axis, touched = narrowest(is_gone, cut.reference.shape.axes)
    if fills_slices(is_gone, touched) and dump.size >= cut.placement.end:
        return f"has {listed(axis, touched)} lost (all 0): erased, or cut short there"
    return "looks cut short, and the rest is lost"


def _worth_telling(matches: list[Match]) -> list[Match]:
    """Most layouts leave a vector or a matrix as it is, and no other input would change that."""
    first, *rest = matches
    is_plain = len(first.reference.shape) <= 2 and first.addressing.is_row_major
    return [first, *(each for each in rest if not (is_plain and each.fit is first.fit))]


def _unexplained(matching: Matching) -> str:
    dump, reference = matching.dump, matching.reference
    said = "Nothing fits: no other type, order or change of values explains the dump."
    is_told, pair, on_a_curve, is_masked = False, None, None, np.isneginf(reference.values).any()
    if near := matching.closest:
        said = f"Nothing fits. The order looks like {near.description}, but the values differ."
        if near.lost:
            return said
        if reference.shape.size < FEW and near.fit.numbers and near.fit.is_close:
            return f"Nothing fits for certain. Its few values look like {near.description}."
        pair = Pair(reference.values, reference.masked_alike(near.mended()), reference.shape.axes)
        where, is_told = whereabouts(near, pair.found, matching.tolerance)
        if is_a_curve(pair.sample()) or follows(pair, reference, everywhere=True):
            on_a_curve = pair
        said += f" They do so only {where}." * bool(where)
        count = np.count_nonzero(np.isfinite(pair.expected) & ~np.isfinite(pair.found))
        if count and not is_told:
            blank = "A mask, NaN or infinity" if is_masked else "NaN or infinity"
            return f"{said} {blank} stands for {counted(int(count), 'lost value')}."
    elif dump.size > 1 and np.array_equal(dump[1:], dump[:-1], equal_nan=True):
        value = dump[0] + 0  # No minus zero.
        return f"Nothing fits. All is lost: every element is {value}, as if never written."
    if is_told or matching.trials.presence or reference.is_constant:
        return said
    dump = dump if near or is_masked else surest(matching.raw).of(matching.raw)
    usual = reference.usual_layouts
    layouts = [near.layout] if near and near.layout in usual else usual
    lost = (pair and idle_rows(pair)) or lost_in_any_order(dump, reference, layouts, on_a_curve)
    return said + f" If it is this tensor, part is lost: {lost}." * bool(lost)


def evidence(matching: Matching) -> list[str]:
    if matching.matches:
        first = matching.matches[0]
        return [
            _agreement(first),
            *_padding(first, matching.dump),
            *_ties(matching),
            *_cautions(matching),
        ]
    if cut := matching.cut_short:
        size, needed = matching.dump.size, max(cut.addressing.size, cut.placement.end)
        ending = (
            f"has {size:,}"
            if size < needed
            else f"is all zeros after {written_size(matching.dump):,}"
        )
        return [
            f"{cut.name} needs {needed:,} elements, and the dump {ending}.",
            _agreement(cut),
            "Check that the copy counts bytes, not elements, and that it counts the padding.",
        ]
    for lossy in matching.explanations[:1]:
        undone = "Nothing fits so well that all of it can be restored. This goes the furthest"
        return [_agreement(lossy), f"{undone}: {printable_fix(lossy)}"]
    return [*_near_miss(matching), *_plain_facts(matching)]


def printable_fix(match: Match) -> str:
    """One that spells out thousands of numbers would bury the rest of a report."""
    fix = match.fix
    return fix if len(fix) < 4000 else f"{fix[:300]} … (the rest is in .fix)"


def _agreement(match: Match) -> str:
    fit = match.fit
    values = "values" if fit.compared == match.reference.shape.size else "finite values present"
    if match.change.is_blurred:
        return (
            f"The pictures differ at sharp edges. Blurred over 8 pixels, they agree to "
            f"{percent(fit.error)} of their spread. Finer detail was not checked: a mild blur, "
            "sharpening or JPEG compression looks the same."
        )
    if match.lost and not match.change.words and fit.compared == match.reference.shape.size:
        return (
            f"With the fault included, the error over all {fit.compared:,} values is "
            f"{percent(fit.error)} of their spread, and at most {fit.max_error:.2g}."
        )
    if match.change.words or match.lost:
        values += ", with that allowed for,"
    if not fit.max_error:
        return f"All {fit.compared:,} {values} agree exactly."
    cause = f"rounding to {fit.rounding}" if fit.rounding else "small noise"
    return (
        f"All {fit.compared:,} {values} agree but for {cause}: the error is "
        f"{percent(fit.error)} of their spread, and at most {fit.max_error:.2g}."
    )


def _padding(match: Match, dump: Array) -> list[str]:
    placement = match.placement
    if placement.is_grey:
        return []
    size = (
        placement.end
        if match.inferred and placement.end > match.addressing.size
        else match.addressing.size
    )
    lines = []
    if dump.size < size:
        lines.append(f"The last {size - dump.size:,} elements of padding are left off.")
    elif size > placement.shape.size:
        spare = np.delete(dump[:size], placement.addresses().ravel())
        content = "rubbish, which must not be read" if spare.any() else "zeros"
        if spare[0] and (spare == spare[0]).all():
            content = f"{spare[0]}, as an alpha channel might"
        lines.append(f"{spare.size:,} of {size:,} elements are padding, and hold {content}.")
    if dump.size > size:
        lines.append(f"The {dump.size - size:,} elements after the tensor are ignored.")
    return lines


def _ties(matching: Matching) -> list[str]:
    first, *rest = _worth_telling(matching.matches)
    # Layouts that place every element alike were judged once, and share their fit.
    alike = [match.name for match in rest if match.fit is first.fit]
    rivals = [match.description for match in rest if match.fit is not first.fit]
    lines = []
    if alike:
        lines.append(
            f"Tied with {first_few(alike)}: the same bytes at shape {first.reference.shape}. "
            "To tell them apart, use a batch of 2 or more and several packs of channels."
        )
    if rivals:
        lines.append(
            f"Tied with {first_few(rivals, '; ')}: the reference is too regular to choose. "
            "Try again with random input."
        )
    return lines


def _cautions(matching: Matching) -> list[str]:
    lines, first = [], matching.matches[0]
    if first.error > 10 * NEGLIGIBLE and not first.faults:
        lines.append("A fault within that error, such as a slight clip or bias, would not show.")
    if Kind.QUANTISED in first.change.kind or (first.fit.form.per_channel and first.has_own_scale):
        lines.append("The scales are taken for a quantiser's. Compare them with the port's own.")
    if "missing ReLU" in first.change.words:
        lines.append("Negative values were not checked: a leaky ReLU in its place looks the same.")
    if not first.fit.is_convincing:
        lines.append(
            "The reference's values are constant, so they say nothing of the layout."
            if matching.reference.is_constant
            else "The reference has so few distinct values that this could be a coincidence."
        )
    if count := np.isneginf(matching.reference.values).sum():
        lines.append(
            f"The reference is masked in {counted(count, 'place')}, by -inf or a huge negative "
            "number. There, any number passes that is far below the rest."
        )
    if not matching.trials.is_exhaustive:
        lines.append("Still more explanations may fit: only the likeliest were checked in full.")
    return lines


def _near_miss(matching: Matching) -> list[str]:
    if not (closest := matching.closest):
        return []
    fit = closest.fit
    size = fit.compared if closest.lost else matching.reference.rows.size
    values = "values beside the loss" if closest.lost else "values"
    wrong = f"{fit.wrong:,} of {size:,} {values} are wrong, and " if fit.wrong else ""
    return [
        f"Read as {closest.name}, {wrong}the error is {percent(fit.error)} of the spread "
        f"(the tolerance is {percent(matching.tolerance)})."
    ]


def _plain_facts(matching: Matching) -> list[str]:
    dump, reference = matching.dump, matching.reference
    shape = reference.shape
    lines = []
    if not matching.closest:
        count = counted(dump.size, "element")
        lines.append(f"The dump has {count}; the reference, {shape}, has {shape.size:,}.")
    if not matching.closest and dump.size == shape.size:
        ours = reference.values.ravel().astype(float)
        if (error := np.sqrt(np.mean(np.square(dump - ours))) / ours.std()) < 0.25:
            lines.append(f"As it stands, its error is {percent(error)} of the spread.")
    if matching.trials.presence == Presence.EXACT:
        lines.append("It has just the reference's values, in an order that follows no known rule.")
    if dump.size < shape.size:
        lines.append("That is too few for any layout: it is cut short, or it is another tensor.")
    odd = [np.count_nonzero(~np.isfinite(values)) for values in (dump, reference.values)]
    if any(odd):
        lines.append(f"NaN or infinite: {odd[0]:,} in the dump, {odd[1]:,} in the reference.")
    if np.isinf(dump).any() and (np.abs(reference.values.astype(float)) > 65504).any():
        lines.append("The reference has values past 65504, which overflow in float16.")
    if shape.size < 12:
        lines.append(
            "With so few values a scale and an offset could fit by chance, and prove nothing."
        )
    return [*lines, "Where nothing fits, a lost channel or range can go unnoticed."]
