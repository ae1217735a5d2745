"""Orders that leave so little to choose that every choice can be tried on a sample.

The probes of `addresses` miss them where a tensor is mostly zeros, repeats itself or is cut short.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tensorlab.core.layouts.shape import Array, Shape
from tensorlab.diagnosis.placement import MOST_BLOCKS, Placement, divisors
from tensorlab.diagnosis.reference import Reference, lines, long_axes, scattered
from tensorlab.diagnosis.slices import sampled_slices

_MOST_PADDING = 256  # elements after a row


def flattenings(dump: Array, reference: Reference) -> Iterator[Placement]:
    """The last axis was two, and was flattened the other way round, as before a dense layer."""
    shape, length = reference.shape, reference.values.shape[-1] if reference.values.ndim else 1

    def address(index: Array, inner: Array | int) -> Array:
        at = index % length
        return np.asarray(index - at + at % inner * (length // inner) + at // inner)

    inners = divisors(length)[:-1] if dump.size == shape.size else []
    for inner in _best(dump, reference.values, inners, address):
        yield Placement(shape, [address(table, inner) for table in _tables(shape)])


def turns(dump: Array, reference: Reference) -> Iterator[Placement]:
    """The last four axes in any order, each either way round. The fewest reversals win a tie."""
    shape, axes, options = reference.shape, long_axes(reference.values)[-4:], []
    for signs in sorted(itertools.product([1, -1], repeat=len(axes)), key=sum, reverse=True):
        for order in itertools.permutations(axes):
            strides = [math.prod(shape[at + 1 :]) for at in range(len(shape))]
            for at, axis in enumerate(order):
                strides[axis] = signs[at] * math.prod(shape[each] for each in order[at + 1 :])
            options.append(strides)

    def address(index: Array, numbers: Array) -> Array:
        strides = np.array(options)[numbers[:, 0]]
        start = -strides.clip(max=0) @ np.subtract(shape, 1)[:, None]
        return np.asarray(start + strides @ np.unravel_index(index, shape))

    for best in _best(dump, reference.values, range(len(options)), address):
        tables = [stride * np.arange(n) for stride, n in zip(options[best], shape, strict=True)]
        yield Placement(shape, [table - table.min() for table in tables])


def pitches(dump: Array, reference: Reference) -> Iterator[Placement]:
    """Rows were padded. If too few elements were then copied, a picture looks sheared."""
    shape = reference.shape
    row = math.prod(map(shape.extent, shape.axes.partition("H")[2]))

    def address(index: Array, pitch: Array | int) -> Array:
        return np.asarray(index // row * pitch + index % row)

    longer = range(row + 1, row + _MOST_PADDING) if shape.extent("H") > 3 else []
    for pitch in _best(dump, reference.values, longer, address):
        yield Placement(shape, [address(table, pitch) for table in _tables(shape)])


def grey_as_colour(dump: Array, reference: Reference) -> Iterator[Placement]:
    """Each pixel three times over, which looks like a picture that is three times as wide."""
    shape = reference.shape
    is_likely = shape.extent("C") == 1 and dump.size == 3 * shape.size
    if is_likely and (dump[::3] == dump[1::3]).all():
        yield Placement(shape, [3 * table for table in _tables(shape)])


def swaps(dump: Array, reference: Reference) -> Iterator[Placement]:
    """The slices of one axis changed places. They may be nearly equal, as attention heads are."""
    shape = reference.shape
    if dump.size != shape.size:
        return
    for axis, x, y in sampled_slices(
        reference.values, dump.reshape(shape), shape.axes, MOST_BLOCKS
    ):
        nearest = np.nansum(np.square(x[:, None] - y), axis=-1).argmin(axis=1)
        if len({*nearest}) == len(x) and (np.diff(nearest) < 0).any():
            tables, at = _tables(shape), shape.axes.index(axis)
            tables[at] = tables[at][nearest]
            yield Placement(shape, tables)


def _tables(shape: Shape) -> list[Array]:
    return [np.arange(n) * math.prod(shape[at + 1 :]) for at, n in enumerate(shape)]


def _best(
    dump: Array, values: Array, numbers: Sequence[int], address: Callable[[Array, Array], Array]
) -> list[int]:
    """The number that lays the values on a straight line or, as after a ReLU, is alone near one."""
    index = scattered(values.size, 2**14)
    used = index[values.flat[index] != 0]
    if used.size < 32 or not numbers or not dump.size:
        return []
    others = index[scattered(index.size, 32)]  # A mask has no line without its zeros.
    index = np.r_[used[scattered(used.size, 256)], others]
    where = address(index, np.array(numbers)[:, None])
    found = np.where(where < dump.size, dump.take(where, mode="clip"), np.nan)
    expected = values.flat[index].astype(float)
    likeness = lines(expected, found)[0] * lines(found, expected)[0]  # the squared correlation
    likeness[np.isfinite(found).sum(axis=1) < 32] = 0
    second, best = np.sort(np.append(likeness, 0))[-2:]
    is_found = best > 0.98 or best > max(0.3, 4 * second)
    return [numbers[int(likeness.round(9).argmax())]] if is_found else []
