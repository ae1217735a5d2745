"""How a dump's picture lies on the reference's: in words, and as the NumPy that lays it back."""

from typing import NamedTuple

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.pair import UNCHANGED, Change, Kind
from tensorlab.diagnosis.reference import is_blank

_RESIZED = (
    "resized by another rule (nearest against bilinear, antialiasing or aligned corners) "
    "or filtered (as by a blur or JPEG)"
)
_SLACK = 1.5  # pixels by which rules of resizing differ at the edges
_REACH = 8  # or, where the picture was enlarged 16 times, by this many


class Warp(NamedTuple):
    """Position i of the grey picture `theirs` shows `zoom * i + start` of one of size `ours`."""

    mapping: Array  # a zoom and a start, for the rows and for the columns
    ours: tuple[int, ...]
    theirs: Array
    axes: str

    def as_shift(self) -> Change:
        """If it moved by whole pixels."""
        down, right = map(int, -self.mapping[:, 1])
        if self.ours == self.theirs.shape:
            undo = f"np.roll(x, ({-down}, {-right}), {(*map(self.axes.index, 'HW'),)})"
            return Change(_shifted(down, right), undo, 2) if down or right else UNCHANGED
        size, undo = "{}×{}".format(*self.theirs.shape), self._undo(0)
        place = f"to {size} from row {-down}, column {-right}"
        is_cropped = any(np.less(self.theirs.shape, self.ours))
        has_bars = not is_cropped and self._has_bars()
        how = "cropped" if is_cropped else "padded" if has_bars else "shifted"
        how += " (letterboxed)" * (has_bars and sum(self.theirs.shape) > sum(self.ours) + 1)
        if (self._margins() > 0).any():
            return Change(f"{how} {place}, so the rest is lost", undo, 2, is_lossy=True)
        if has_bars:
            return Change(f"{how} {place}", undo, 2)
        words = f"{size}, with the reference inside it from row {down}, column {right}"
        return Change(f"{words} (a crop is missing, or the padding is no plain colour)", undo, 2)

    def as_resize(self, ours: Array) -> Change | None:
        """None if two rows were taken for one. `ours` is the reference's grey picture."""
        (first, last), margins, zooms = self._edges(), self._margins(), self.mapping[:, 0]
        size = " to {}×{}".format(*self.theirs.shape) * (self.ours != self.theirs.shape)
        change = Change("", self._undo(_SLACK), 4, is_lossy=True, is_blurred=True)
        stretch = np.abs(zooms - 1) * self.ours  # in pixels, from one edge to the other
        is_slid = ((stretch < 0.2) & (np.abs(first) > 0.9)).any()  # No resize does that.
        if np.abs(margins).max() < _SLACK and is_slid and size:
            return None
        if np.abs(margins).max() < _SLACK and not is_slid:
            if size:
                return change._replace(words=f"resized{size}")
            return change._replace(words=_RESIZED, kind=Kind.RESAMPLING)
        if not size and (stretch < np.clip(0.01 * np.array(self.ours), 1, _SLACK)).all():
            words = _shifted(*(-first).round(1).tolist())
            if np.ptp(first) < 0.3 and abs(first[0]) < _REACH:
                words += " (as by a resize with other pixel centres)"
            return change._replace(words=words)
        how = "cropped" if margins.min() > -_SLACK else "moved"
        shown = (np.minimum(last, self.ours) - np.maximum(first, 0)) / self.ours
        if how == "moved" and (shown.prod() < 0.6 or is_blank(ours)):
            return None  # So small a part of a plain picture fits in many places, as does a spot.
        if margins.max() < _SLACK:
            how = "letterboxed" if self._has_bars() else "zoomed out (a crop is missing)"
            if how != "letterboxed" and last[1] - first[1] > 1.9 * self.ours[1]:
                return None
        top, left, bottom, right = np.rint([*first, *last]).astype(int)
        spans = f"rows {top} to {bottom} and columns {left} to {right}"
        words = f"{how} and resized{size}, so that it shows the reference's {spans}"
        if not size and np.ptp(margins) < 1 and np.abs(margins).max() < _REACH:
            words += " (an enlargement that differs in aligning its corners looks the same)"
        elif how == "cropped" and margins.max(axis=0).min() < _SLACK:  # along one axis alone
            back = np.c_[np.ones(2), -self.mapping[:, 1]] / zooms[:, None]
            is_bare = Warp(back, self.theirs.shape, ours, self.axes)._has_bars(0.9)
            words += " (the rest is plain, as if a letterbox is missing)" * is_bare
        return change._replace(words=words)

    def _edges(self) -> tuple[Array, Array]:
        """Where their first row and column begin in ours, and where their last ones end."""
        first = self.mapping[:, 1] - self.mapping[:, 0] / 2 + 0.5
        return first, first + self.mapping[:, 0] * self.theirs.shape

    def _margins(self) -> Array:
        """How far those edges are inside ours, in the larger of the two pixels."""
        first, last = self._edges()
        return np.asarray([first, self.ours - last] / np.maximum(self.mapping[:, 0], 1))

    def _has_bars(self, share: float = 0.5) -> bool:
        """Whether theirs is one colour outside ours, in that share of its pixels."""
        centres = (
            z * np.arange(n) + at + 0.5
            for (z, at), n in zip(self.mapping, self.theirs.shape, strict=True)
        )
        inside = (np.abs(at - n / 2) < n / 2 for at, n in zip(centres, self.ours, strict=True))
        bars = self.theirs[~np.outer(*inside)]
        return bool(np.quantile(np.abs(bars - np.median(bars)), share) <= 0.05 * self.theirs.std())

    def _undo(self, slack: float) -> str:
        """Cut out what ours shows and give it our size, with NaN for what theirs does not show."""
        code, cuts, gaps = "x", [":"] * len(self.axes), [[0, 0]] * len(self.axes)
        sides = zip(
            map(self.axes.index, "HW"), self.mapping, self.ours, self.theirs.shape, strict=True
        )
        for axis, (zoom, start), wanted, extent in sides:
            places = (np.arange(wanted) - start) / zoom
            outside = np.array([(places < -0.5).sum(), (places > extent - 0.5).sum()])
            before, after = gaps[axis] = (outside * (outside > slack * max(zoom, 1))).tolist()
            if (count := wanted - before - after) < 1:
                return "x"
            first, last = np.round(4 * places[[before, -1 - after]]) / 4 + 0
            if first >= 0 and not first % 1 and last == first + count - 1 < extent:
                cuts[axis] = f"{first:.0f}:{last + 1:.0f}" if count < extent else ":"
            else:
                line = f"np.interp(np.linspace({first}, {last}, {count}), np.arange({extent}), v)"
                code = f"np.apply_along_axis(lambda v: {line}, {axis}, {code})"
        code += f"[{', '.join(cuts)}]" * ({*cuts} != {":"})
        return f"np.pad({code}, {gaps}, constant_values=np.nan)" if np.any(gaps) else code


def _shifted(down: float, right: float) -> str:
    moves = [(down, "down", "up"), (right, "right", "left")]
    words = " and ".join(f"{abs(n)} {ways[n < 0]}" for n, *ways in moves if n)
    return f"shifted by {words}, in pixels"
