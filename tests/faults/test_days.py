"""A slice of the fault simulation. `python -m tests.faults --help` runs any amount of it."""

import pytest

from tests.faults.fault_run import run

BUSY = 30


@pytest.mark.parametrize("seed", range(8))
def test_faulted_days_break_no_invariant(folder, seed):
    faults = run(seed, folder, alpaca=False)
    assert faults.checker.violations == []
    assert faults.seen["purchases"] > 0
    assert sum(times for name, times in faults.seen.items() if name.startswith("fault")) > 20
    assert any(name.startswith("wrong reply") for name in faults.seen)


def test_faulted_days_through_the_alpaca_adapter_break_no_invariant(folder):
    faults = run(1, folder, days=2, alpaca=True)
    assert faults.checker.violations == []
    assert faults.seen["purchases"] > 0
    assert any(name.startswith("wrong reply") for name in faults.seen)


def test_a_seed_repeats_exactly(folder):
    first, second = (run(1, folder, days=2) for _ in range(2))
    assert (first.seen, first.broker.executions) == (second.seen, second.broker.executions)


@pytest.mark.parametrize("point", range(12, 60, 5))
def test_a_crash_at_one_point_of_a_busy_morning_breaks_no_invariant(folder, point):
    faults = run(BUSY, folder, days=1, calm=True, crash_at=point)
    assert faults.checker.violations == []
    assert any(name.startswith("fault: crash") for name in faults.seen)
