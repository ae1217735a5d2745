"""One explanation of a dump: in words, and as the line of NumPy that undoes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tensorlab.core.layouts.addressing import Addressing
from tensorlab.core.layouts.layout import Layout, address
from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis import wording
from tensorlab.diagnosis.candidates import RGBA_IMAGE, place
from tensorlab.diagnosis.faint import faint_faults
from tensorlab.diagnosis.fitting import NEGLIGIBLE, Fit, Form, fill_one_range
from tensorlab.diagnosis.harm import Harm, Loss
from tensorlab.diagnosis.misreadings import AS_IT_CAME, Reading
from tensorlab.diagnosis.normalisations import cause_of_line
from tensorlab.diagnosis.pair import NAMES, UNCHANGED, Change, Kind, Pair, compose
from tensorlab.diagnosis.placement import Placement
from tensorlab.diagnosis.reference import Reference, Reordering, long_axes, thinned
from tensorlab.diagnosis.vocabulary import engine_names


@dataclass(frozen=True, eq=False, repr=False)
class Match:
    """The reference went through `change`, a scale and an offset, and was stored in `layout`.

    Where the places were worked out, `layout` is the nearest to them that has a name.
    """

    layout: Layout
    reordering: Reordering
    fit: Fit
    dump: Array
    reference: Reference
    reading: Reading = AS_IT_CAME
    inferred: Placement | None = None
    is_split: bool = False  # whether no layout orders the values as `inferred` does
    change: Change = UNCHANGED
    lost: Loss | None = None

    def __repr__(self) -> str:
        return f"<Match: {self.description}>"

    @property
    def error(self) -> float:
        """The root-mean-square error that is left, as a fraction of the reference's spread."""
        return self.fit.error

    @property
    def scale(self) -> float | list[float]:
        """The dump holds `reference * scale + offset`. A list has an entry for each channel."""
        return _one_or_each(self.fit.scale)

    @property
    def offset(self) -> float | list[float]:
        return _one_or_each(self.fit.offset)

    @property
    def names(self) -> dict[str, str]:
        """What each engine that has this layout calls it."""
        return {} if self.is_split else engine_names(self.layout)

    @property
    def is_transposed(self) -> bool:
        """Whether all that happened is that columns are stored where rows should be."""
        reach = dict(
            zip(self.placement.shape.axes, map(np.max, self.placement.tables), strict=True)
        )
        return bool(0 < reach.get("H", 0) < reach.get("W", 0)) and not self.faults

    @property
    def is_one_off(self) -> bool:
        """Whether it has a single row or column more, or fewer."""
        return bool(np.abs(np.subtract(self.placement.shape, self.reference.shape)).sum() == 1)

    @cached_property
    def has_values_beside(self) -> bool:
        """Whether what is taken for padding varies, so that what seems lost may lie there."""
        return self.placement.levels_beside(self.reading.of(self.dump)) > 3

    @property
    def addressing(self) -> Addressing:
        return address(self.layout, self.inferred.shape if self.inferred else self.reference.shape)

    @cached_property
    def placement(self) -> Placement:
        return self.inferred or place(self.addressing, self.reordering)

    @property
    def faults(self) -> list[str]:
        """What happened to the values, apart from how they are stored."""
        line = self.fit.words()
        line[-1:] = [words + self._cause_of_line for words in line[-1:]]
        lost = self.lost.words if self.lost else ""
        return [*filter(None, [self.reading.words, *self.moves, self.change.words, *line, lost])]

    @property
    def harm(self) -> Harm:
        return self.lost.harm if self.lost else Harm.OTHER

    @cached_property
    def _cause_of_line(self) -> str:
        form = self.fit.form
        is_exp = self.change.undo == "np.log(x)" and not self.change.is_lossy
        for axis in long_axes(self.reference.values) if is_exp and not form.shifted else []:
            if np.ptp(sums := np.nansum(self.placed(), axis, float)) < abs(sums.mean()) / 100:
                return f" (as by a softmax, scaled by {sums.mean():.4g})"
        is_rounded = self.fit.rounding == "integers" or self.has_own_scale
        if self.change.words or is_rounded or not self.fit.numbers:
            return ""
        with np.errstate(all="ignore"):
            return cause_of_line(self.pair(), per_channel=form.per_channel)

    @cached_property
    def moves(self) -> list[str]:
        placement = self.placement
        moves = [wording.splits(placement)] if self.is_split else []
        moves += wording.moves(placement, self.reference.is_smooth, self.is_split)
        if placement.base:
            is_photo = self.reference.is_smooth and not self.reference.is_blank
            moves.append(wording.start(placement, has_bars=is_photo and not self.has_values_beside))
        return [each.removesuffix(wording.WRAPPING * bool(self.lost)) for each in moves]

    @property
    def name(self) -> str:
        name = f"{self.layout} (RGBA image)" if self.layout == RGBA_IMAGE else str(self.layout)
        has_gaps = (
            self.placement.end != Placement.of(self.addressing).end and not self.placement.is_grey
        )
        extras = [*wording.gaps(self.placement)] * has_gaps
        extras += ["with one more channel after the last (alpha or padding)"] * self.has_spare_plane
        return f"{name} {' and '.join(extras)}".strip()

    @property
    def has_spare_plane(self) -> bool:
        shape, end = self.placement.shape, self.placement.end
        if (channels := shape.extent("C")) == 1:
            return False
        plane = int(self.placement.tables[shape.axes.index("C")].max()) // (channels - 1)
        return end == channels * plane == self.reading.of(self.dump).size - plane

    @property
    def description(self) -> str:
        quantised = [f"quantised to {self.fit.rounding}"] * self.is_quantised
        return ", ".join([self.name, *self.faults, *quantised])

    @property
    def is_quantised(self) -> bool:
        is_float = "float" in self.reference.values.dtype.name
        return self.fit.rounding.startswith("steps") or (
            self.fit.rounding == "integers" and is_float
        )

    @property
    def status(self) -> str:
        """Layout, rounding and fine quantisation are storage. A scale or a loss is a fault."""
        is_coarse = self.is_quantised and self.error > 0.05 and len(np.unique(self.placed())) <= 32
        is_changed = self.change.words and Kind.QUANTISED not in self.change.kind
        if is_coarse or is_changed or self.moves or self.lost:
            return "differs"
        if self.fit.numbers and not self.has_own_scale and self._scale_matters:
            return "differs"
        is_plain = self.addressing.is_row_major and self.placement.end == self.addressing.size
        is_plain &= not (self.is_quantised or self.reading.dtype or self.has_spare_plane)
        return "same" if is_plain and not self.change.words else "stored differently"

    @property
    def has_own_scale(self) -> bool:
        """As integers do that stand for fractions. Wide ones would take a large scale."""
        dtype = self.reading.of(self.dump).dtype
        is_pixels = self.reference.origin.is_image_file and dtype == np.uint8
        if is_pixels and self.fit.form == Form(scaled=True):
            return bool(abs(self.fit.scale[0] - 255) < 0.5)  # These are the file's own bytes.
        is_scaled = dtype.kind in "iu" and (dtype.itemsize <= 2 or self.fit.scale.min() > 100)
        is_rounded = self.error > NEGLIGIBLE or 0.05 < self.fit.max_error * self.fit.scale.min() < 1
        is_scaled &= is_rounded and self.fit.scale.min() > 0
        if is_scaled and self.fit.form.per_channel:
            is_scaled = fill_one_range(self.reference.by_channel(self.placed()), self.fit.offset)
        # Bytes that were divided by 255 would come back exactly, and so would whole numbers.
        wholes = thinned(self.reference.values) * (255 if dtype == np.uint8 else 1)
        return bool(is_scaled and not np.allclose(wholes, wholes.round(), 1e-6, 0, True))

    @property
    def _scale_matters(self) -> bool:
        """To the whole, to most values, or to a part that is small beside the rest."""
        reference, found = self.reference, self.placed()
        if np.allclose(thinned(found), thinned(reference.values), 2**-21, 0):
            return False  # It is float32's rounding, in values that hardly vary.
        if self.fit.plain_error > 0.002:
            return True
        with np.errstate(all="ignore"):
            is_moved = ~np.isclose(thinned(found), thinned(self.mended()), 0.1, 0)
            is_felt = np.mean(is_moved & (thinned(found) != 0)) > 0.5
            return bool(is_felt or faint_faults(reference.values, found, reference.shape.axes))

    def as_dict(self) -> dict[str, Any]:
        members = ("description", "faults", "names", "scale", "offset", "error", "fix")
        return {"layout": str(self.layout)} | {name: getattr(self, name) for name in members}

    def restore(self) -> Array:
        """The dump in the reference's shape, order, scale and dtype."""
        values, dtype = self.mended(), self.reference.values.dtype
        if dtype.kind in "biu" and values.dtype.kind not in "biu":
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            values = np.clip(np.rint(np.nan_to_num(values.astype(float))), low, high)
        with np.errstate(all="ignore"):  # What is wrong in a near miss may not fit the type.
            return np.asarray(values).astype(dtype, order="C")

    def placed(self) -> Array:
        """The dump's values in order, and otherwise as they came. A picture keeps its own size."""
        return self.placement.take(self.reading.of(self.dump))

    def pair(self) -> Pair:
        return Pair(self.reference.values, self.placed(), self.reference.shape.axes)

    def mended(self) -> Array:
        """What the fix gives, before any rounding to the reference's dtype. NaN is missing."""
        with np.errstate(all="ignore"):
            return np.asarray(eval(self._mending("values"), NAMES, {"values": self.placed()}))

    @property
    def fix(self) -> str:
        """A NumPy expression in `dump` and `np` that gives the reference's values."""
        size = self.reading.of(self.dump).size
        fix = self._mending(self.placement.code(self.reading.code, size))
        return compose(f"x.reshape{flat}", fix) if (flat := self.reference.origin.shape) else fix

    def _mending(self, line: str) -> str:
        axes, is_narrow = self.reference.shape.axes, self.dump.dtype.itemsize < 4
        if self.change.undo != "x" or (self.fit.numbers and self.reading.dtype):
            line += ".astype(float)"
        elif self.fit.numbers and is_narrow:
            line += ".astype(np.float32)"
        line = compose(self.change.undo, self.fit.undo(line, axes))
        if self.fit.numbers and (mask := self.reference.origin.mask):  # The line moved that too.
            values = self.reference.values
            far = -10 * np.abs(values).max(where=np.isfinite(values), initial=0.1)
            line = compose(f"np.where(x < {far:.3g}, {mask:.7g}, x)", line)
        return line


def _one_or_each(values: Array) -> float | list[float]:
    return float(values[0]) if (values == values[0]).all() else [float(each) for each in values]
