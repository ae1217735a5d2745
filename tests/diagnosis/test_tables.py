"""Tables whose columns are in different units, so that one of them makes up the spread."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from table_faults import as_output, make_table

import tensorlab as tl


def points(count=300):
    """A colour, and a depth in millimetres."""
    random = np.random.default_rng(count)
    depth = random.uniform(500, 5000, (1, count, 1))
    return np.float32(np.dstack([random.random((1, count, 3)), depth]))


def features(count=300):
    random = np.random.default_rng(count)
    return np.float32(random.normal(1, 1, (1, count, 9)) * np.geomspace(0.1, 1000, 9))


def noisy(table):
    return np.float32(table * (1 + np.random.default_rng(1).normal(0, 0.004, table.shape)))


def in_steps_by_column(table):
    step = np.abs(table).max(axis=1, keepdims=True) / 127
    return np.float32((table / step).round() * step)


STORES = [noisy, in_steps_by_column, lambda table: noisy(table).astype(bfloat16)]


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("count", [24, 100, 2100])
@pytest.mark.parametrize("make", [points, features])
def test_a_correct_port_is_ok(make, count, store):
    found = tl.diagnose_layout(store(make(count)), make(count))
    assert found.verdict == "The dump is NCHW."
    assert found.ok


def test_a_few_massive_columns_may_have_steps_of_their_own():
    states = np.random.default_rng(0).standard_normal((1, 300, 48), np.float32)
    states[..., [31, 44]] *= 60
    assert tl.diagnose_layout(in_steps_by_column(states), states).ok


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("count", [24, 300])
@pytest.mark.parametrize("column", [1, 3])
@pytest.mark.parametrize(
    "fault", [lambda x: 0.8 * x, lambda x: np.roll(x, 1), lambda x: x * 0 + x.mean()]
)
def test_the_large_column_lends_no_credit_to_an_order_or_a_scale_for_each_row(
    fault, column, count, store
):
    dump = points(count)
    dump[0, :, column] = fault(dump[0, :, column])
    found = tl.diagnose_layout(store(dump), points(count))
    assert not found.ok
    assert not any(words in found.verdict for words in ("in the order", "reverse", "by channel"))


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("is_rounded", [False, True])
def test_a_faint_column_with_noise_or_steps_of_its_own_is_wrong(store, is_rounded):
    dump = features()
    column, spread = dump[0, :, 2], dump[0, :, 2].std()
    if is_rounded:
        column[:] = (column / (2 * spread)).round() * 2 * spread
    else:
        column += np.random.default_rng(2).normal(0, 0.7 * spread, 300)
    found = tl.diagnose_layout(store(dump), features())
    assert not found.ok
    assert "W index 2" in found.verdict


def test_the_same_noise_in_every_column_is_ok_but_what_it_swamps_is_told():
    dump = points() + np.random.default_rng(2).normal(0, 0.15, (1, 300, 4))
    found = tl.diagnose_layout(np.float32(dump), points())
    assert found.ok
    assert "much of the detail in W index 0 to 2 is lost to noise" in found.verdict


def rectified():
    return np.random.default_rng(0).standard_normal((1, 300, 16), np.float32).clip(0)


def test_a_negated_column_is_no_missing_abs():
    dump = rectified()
    dump[..., 6] *= -1
    assert "scaled by -1 in W index 6" in tl.diagnose_layout(dump, rectified()).verdict


def test_a_noisy_column_is_no_missing_relu():
    reference = rectified() * np.float32([0.05] + [1] * 15)
    dump = noisy(reference)
    dump[0, :, 0] += np.random.default_rng(2).normal(0, 0.02, 300)
    found = tl.diagnose_layout(dump, reference)
    assert not found.ok
    assert "ReLU" not in found.verdict


def test_zeros_that_moved_with_their_slice_are_not_lost():
    reference = rectified()[:, :24].swapaxes(1, 2)
    dump = noisy(reference)
    dump[0, 7] = np.roll(dump[0, 7], 1)
    found = tl.diagnose_layout(dump, reference)
    assert found.verdict.endswith("shifted along W by 1, wrapping around, only in channel 7.")
    np.testing.assert_allclose(found.restore(), reference, rtol=0.02)


@pytest.mark.parametrize(("factor", "is_ok"), [(1.02, True), (1.5, False)])
def test_the_tail_of_the_noise_does_not_make_one_row_of_thousands_wrong(factor, is_ok):
    reference = np.random.default_rng(0).uniform(0, 1024, (1, 2100, 8)).astype(np.float32)
    reference[..., 4:] /= 1024
    reference[0, 205, :4] = 2, 70, 413, 977
    dump = noisy(reference)
    dump[0, 205, 3] = 977 * factor
    assert tl.diagnose_layout(dump, reference).ok == is_ok


def test_rows_whose_large_values_are_alike_have_not_changed_places():
    reference = points(24)
    reference[0, [13, 15], 3] = 3000, 3010
    dump = noisy(reference)
    dump[0, [13, 15], 3] = 3010, 3000
    dump[..., 0] = np.roll(dump[..., 0], 1)
    found = tl.diagnose_layout(dump, reference)
    assert not found.ok
    assert "in the order" not in found.verdict


@pytest.mark.parametrize("store", STORES)
def test_noise_in_a_faint_column_is_held_against_values_as_small_in_the_others(store):
    random = np.random.default_rng(3)
    flow = np.float32(np.dstack([random.normal(0, 20, (1, 300, 2)), random.random((1, 300, 1))]))
    dump = flow.copy()
    dump[..., 2] += random.normal(0, 0.2, 300)
    assert tl.diagnose_layout(store(flow), flow).ok
    assert "W index 2" in tl.diagnose_layout(store(dump), flow).verdict
    assert not tl.diagnose_layout(store(dump), flow).ok


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("live", [1, 2, 5])
@pytest.mark.parametrize("fault", [lambda x: 0.7 * x, np.negative, lambda x: np.roll(x, 7)])
def test_a_faint_column_with_a_few_values_is_checked_too(fault, live, store):
    reference = rectified()[:, :40]
    reference[0, :, 5] = np.linspace(0.03, 0.02, 40) * (np.arange(40) < live)
    dump = reference.copy()
    dump[0, :, 5] = fault(dump[0, :, 5])
    assert tl.diagnose_layout(store(reference), reference).ok
    assert not tl.diagnose_layout(store(dump), reference).ok
    assert not as_output(store(dump).astype(np.float32), reference).ok


def test_the_layers_pass_on_what_an_outputs_verdict_warns_of():
    dump = points() + np.random.default_rng(2).normal(0, 0.15, (1, 300, 4))
    found = as_output(np.float32(dump), points())
    assert found.ok
    assert "W index 0 to 2 is lost to noise" in found.notes[-1]


@pytest.mark.parametrize("seed", [12, 179])
def test_a_row_is_not_blamed_for_the_steps_of_its_columns(seed):
    dump, reference, fault, _ = make_table(seed)
    assert not fault
    assert tl.diagnose_layout(dump, reference).ok


@pytest.mark.parametrize("seed", [47, 126, 638, 746, 1442, 10047, 10415, *range(20)])
def test_no_random_fault_gets_an_all_clear(seed):
    dump, reference, fault, _ = make_table(seed)
    answers = tl.diagnose_layout(dump, reference).ok, as_output(dump, reference).ok
    assert answers == (not fault, not fault)
