"""Estimated fills and corporate actions are marked, and teach nobody anything."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import pytest
from sqlmodel import select

from steward.core.grades import Grade
from steward.core.lots import ClosedLot, Lot
from steward.core.orders import Cause, Fill, Side
from steward.day.grading import trade_outcomes
from steward.evolution.digest import digest
from steward.journal.columns import adapter
from steward.journal.learnings import HoldoutSplit
from steward.journal.prices import recorded_returns
from steward.journal.records import Holding, Step, StepStatus
from steward.journal.tables import ClosedLotRow, FillRow, GradeRow, StepRow
from steward.market.calendar import Calendar
from steward.memory.recall import calibration
from steward.operations import exports
from steward.operations.symbol_entries import what_happened
from steward.operations.symbol_log import symbol_log
from steward.operations.why import why
from steward.scheduler.notifications import newest, next_notification
from steward.settings import Topic
from steward.studies.attribution.exits import without_discretionary_exits
from steward.studies.attribution.result import BookName, rescore
from steward.studies.attribution.waterfall import ShortfallCause
from steward.studies.performance.result import report
from tests.support.scripted_journal import MONDAY, Script

TUESDAY, LATER = MONDAY + timedelta(1), MONDAY + timedelta(14)


@pytest.fixture
def script(tmp_path):
    """Holds 100 shares of A from 100."""
    script = Script(tmp_path)
    script.trade("A", 100, 100, stop=90)
    script.close(A=100, B=20, SPY=50)
    return script


def close_lot(script, proceeds, cause, estimated=False, cost=10_000):
    when = script.when()
    lot = ClosedLot(
        "A", when["at"], when["at"], 100, Decimal(cost), Decimal(proceeds), cause, "k", estimated
    )
    script.add(ClosedLotRow(**when, symbol="A", lot=lot))


def effects(script):
    fall = rescore(script.record(), 0).waterfall
    found = {e.cause: e.total_return for e in fall.effects if abs(e.total_return) > 1e-12}
    assert fall.intended_return + sum(found.values()) == pytest.approx(fall.realised_return)
    return found


def lessons(script):
    """The subjects of the agents' calibration memory, and the figures of the learning digest."""
    split = HoldoutSplit(MONDAY, LATER, LATER, LATER, LATER)
    figures = digest(script.journal, Calendar(), split, [])
    return [row.subject for row in calibration(script.journal, LATER)] + [f.id for f in figures]


def test_an_estimated_fill_says_so_wherever_it_is_shown(script):
    before = newest(script.journal)
    script.trade("A", -100, 90, Cause.OUTSIDE, estimated=True)
    close_lot(script, 9_000, Cause.OUTSIDE, estimated=True)
    script.close(A=100, SPY=50)
    own, journal = report(script.record()), script.journal

    lines = symbol_log(journal, TUESDAY)
    assert [line.text for line in lines] == [
        "sold 100 at an estimated 90.00",
        "an estimated -1,000.00 (-10.0%) on 100 shares bought that day",
    ]
    assert what_happened(lines).endswith("directly, at an estimated price.")
    told = next_notification(journal, before, newest(journal), [Topic.FILLS]).body
    assert "100 A at 100.00" in told and "100 A at an estimated 90.00" in told
    assert [row[-1] for row in exports.fills(journal)] == ["note", "", "estimated"]
    assert any("Fills at an estimated price: 1" in caveat for caveat in own.scope.caveats)


@pytest.mark.parametrize(
    ("cause", "estimated", "counts"),
    [
        (Cause.OUTSIDE, False, True),
        (Cause.OUTSIDE, True, False),
        (Cause.CORPORATE_ACTION, False, False),
    ],
)
def test_only_a_decided_sale_at_a_real_price_is_graded_and_costed(script, cause, estimated, counts):
    script.trade("A", -100, 90, cause, estimated=estimated)
    close_lot(script, 9_000, cause, estimated)
    script.close(A=100, SPY=50)
    record, journal = script.record(first=TUESDAY), script.journal

    graded = trade_outcomes(journal, recorded_returns(journal, MONDAY, TUESDAY), [TUESDAY], TUESDAY)
    assert bool(graded) is counts
    assert bool(report(record).execution.turnover) is counts
    assert any(each.sales for each in rescore(record).left_behind) is counts
    assert bool(lessons(script)) is not estimated


def test_a_write_off_at_nothing_is_charged_to_the_operator_and_breaks_no_report(script):
    script.trade("A", -100, 0, Cause.OPERATOR, estimated=True)
    close_lot(script, 0, Cause.OPERATOR, estimated=True)
    script.close(SPY=50)

    assert effects(script) == {ShortfallCause.OPERATOR: pytest.approx(-0.1)}
    journal = script.journal
    assert (
        trade_outcomes(journal, recorded_returns(journal, MONDAY, TUESDAY), [TUESDAY], TUESDAY)
        == []
    )
    assert what_happened(symbol_log(journal, TUESDAY)).startswith("Written off by the operator")


def test_shares_that_cost_nothing_are_bought_and_sold_in_every_book(script):
    script.trade("B", 100, 0, Cause.CORPORATE_ACTION)
    close_lot(script, 2_000, Cause.STOP, cost=0)
    script.close(A=100, B=20, SPY=50)
    books = rescore(script.record(), 0).books

    assert books[BookName.NO_EXITS].returns == pytest.approx(books[BookName.REALISED].returns)
    lines = symbol_log(script.journal, TUESDAY)
    assert what_happened(lines) == "Delivered by a corporate action."
    assert lines[-1].text.startswith("+2,000.00 on 100 shares")


def test_a_takeovers_premium_is_credited_to_nobody(script):
    script.trade("A", -100, 130, Cause.CORPORATE_ACTION)
    script.close(SPY=50)

    assert effects(script) == {ShortfallCause.CORPORATE_ACTIONS: pytest.approx(0.03)}


def test_a_holding_that_is_renamed_with_no_fill_is_scored_on(script):
    script.shares = {"C": 100}
    script.close(C=100, SPY=50)
    script.trade("C", -100, 110, Cause.REVIEWER)
    script.close(C=120, SPY=50)

    assert effects(script) == {ShortfallCause.REVIEWS: pytest.approx(-0.01)}
    kept = rescore(script.record(), 0).books[BookName.NO_EXITS]
    assert kept.performance.total_return == pytest.approx(0.02)


@pytest.mark.parametrize("client_id", [None, "the-owners-order"])
def test_what_the_first_release_inferred_is_read_as_estimated(script, client_id):
    when, inferred = script.when(), client_id is None
    fill = Fill(when["at"], "A", Side.SELL, 100, Decimal(90), Decimal(0), Cause.OUTSIDE, client_id)
    figures = {"notional": 9_000, "symbol_return": 0.1, "benchmark_return": 0, "horizon": 5}
    trade = {"traded_on": TUESDAY, "symbol": "A", "side": Side.SELL, "cause": Cause.OUTSIDE}
    script.add(FillRow(**when, symbol="A", fill=fill))
    script.add(GradeRow(**when, **trade, **figures, grade=Grade.WRONG))
    close_lot(script, 9_000, Cause.OUTSIDE if inferred else Cause.STOP)
    script.record()
    with closing(sqlite3.connect(script.journal.path)) as database, database:
        for table, column in ("fills", "fill"), ("closed_lots", "lot"):
            database.execute(f"DROP TRIGGER {table}_no_update")
            database.execute(f"UPDATE {table} SET {column} = json_remove({column}, '$.estimated')")

    assert [row.fill.estimated for row in script.journal.all(select(FillRow))] == [False, inferred]
    learned = " ".join(lessons(script))
    subjects = "sells by outside", "closed lots", "exits.outside", "lots.return"
    assert [subject in learned for subject in subjects] == [not inferred] * 4


def test_a_lot_that_the_first_release_adopted_is_still_estimated_when_it_is_sold(script):
    lots = tuple(Lot(script.when()["at"], 1, Decimal(1), key) for key in ("a goal", None))
    stored = adapter(Holding).dump_python(
        Holding(lots), mode="json", exclude={"lots": {"__all__": {"estimated"}}}
    )
    read = adapter(Holding).validate_json(json.dumps(stored))
    assert [lot.estimated for lot in read.lots] == [False, True]


def in_the_evening(script):
    """Goes back to after the close that was just recorded."""
    script.day, script._minute = script.day - timedelta(1), 10_000


def test_a_write_off_after_the_close_counts_in_the_next_days_figures(script):
    in_the_evening(script)
    script.trade("A", -100, 0, Cause.OPERATOR, estimated=True)
    script.day += timedelta(1)
    script.close(A=100, SPY=50)

    assert [len(day.fills) for day in script.record().days] == [1, 1]
    assert [len(day.fills) for day in script.record(last=MONDAY).days] == [1]
    for first in (MONDAY, TUESDAY):
        fall = rescore(script.record(first), 0).waterfall
        effects = {e.cause: e.total_return for e in fall.effects if abs(e.total_return) > 1e-12}
        assert effects == {ShortfallCause.OPERATOR: pytest.approx(-0.1)}


def test_an_agents_sale_that_is_booked_after_the_close_is_rescored(script):
    in_the_evening(script)
    script.trade("A", -100, 100, Cause.REVIEWER)
    script.day += timedelta(1)
    script.close(A=110, SPY=50)

    assert without_discretionary_exits(script.record(), 0).returns == pytest.approx([0, 0.01])


def test_why_shows_no_holding_that_was_written_off_after_the_close(script):
    in_the_evening(script)
    done = {"step": Step.CLOSE, "status": StepStatus.DONE, "settings_hash": "", "version": ""}
    script.add(StepRow(**script.when(), **done))
    script.record()
    assert why(script.journal, "A", MONDAY).position.shares == 100
    when, money = script.when(), (Decimal(10_000), Decimal(0))
    lot = ClosedLot("A", when["at"], when["at"], 100, *money, Cause.OPERATOR)
    script.journal.add(ClosedLotRow(**when, symbol="A", lot=lot))
    assert why(script.journal, "A", MONDAY).position is None
