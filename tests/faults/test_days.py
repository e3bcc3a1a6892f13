"""A slice of the fault simulation. `python -m tests.faults --help` runs any amount of it."""

from dataclasses import replace
from itertools import count

import pytest

from steward.core.planner import Place, plan_orders
from steward.day.writer import tick
from tests.faults.world import run

BUSY = 30


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.mark.parametrize("seed", [20, 35, 36, 42, 48, 73, 75, 438, 1274])
def test_faulted_days_break_no_invariant(folder, seed):
    world = run(seed, folder)
    assert world.referee.violations == []
    assert world.seen["purchases"] > 0
    assert sum(times for name, times in world.seen.items() if name.startswith("fault")) > 20


def test_a_seed_repeats_exactly(folder):
    first, second = (run(1, folder, days=2) for _ in range(2))
    assert (first.seen, first.broker.executions) == (second.seen, second.broker.executions)


@pytest.mark.parametrize("point", range(12, 60, 5))
def test_a_crash_at_one_point_of_a_busy_morning_breaks_no_invariant(folder, point):
    world = run(BUSY, folder, days=1, calm=True, crash_at=point)
    assert world.referee.violations == []
    assert any(name.startswith("fault: crash") for name in world.seen)


def changing(kind, change, every=1):
    """A planner that sends something else in place of every nth order of one kind."""
    turns = count()

    def planner(standings, book, conditions):
        actions = []
        for symbol, action in plan_orders(standings, book, conditions):
            ticket = action.ticket if isinstance(action, Place) else None
            if ticket and f"{ticket.side} {ticket.kind}" == kind and next(turns) % every == 0:
                actions += [(symbol, Place(ticket)) for ticket in change(action.ticket)]
            else:
                actions.append((symbol, action))
        return actions

    return planner


BROKEN = {
    "bare": changing("sell stop", lambda ticket: []),
    "falling stop": changing(
        "sell stop", lambda t: [replace(t, stop=round(t.stop / 2, 2))], every=2
    ),
    "duplicate": changing("buy limit", lambda ticket: [ticket, replace(ticket, shares=1)]),
    "limit": changing("buy limit", lambda t: [replace(t, stop=round(t.stop / 2, 2))]),
}


@pytest.mark.parametrize("finding", BROKEN)
def test_the_referee_catches_a_broken_planner(folder, monkeypatch, finding):
    monkeypatch.setattr(tick, "plan_orders", BROKEN[finding])
    found = run(BUSY, folder, days=1, calm=True).referee.violations
    assert any(violation.startswith(finding) for violation in found), found
