from dataclasses import fields, replace
from datetime import date, timedelta

import pytest
from sqlmodel import select

from steward.agents.roles.evening import TradeGrade
from steward.agents.roles.portfolio_manager import Allocation
from steward.core.grades import Grade
from steward.core.orders import Cause, Side
from steward.core.reasons import Reason
from steward.data.files.folder import DataFolder
from steward.errors import SourceDown
from steward.journal.records import Outcome
from steward.journal.tables import AdjustmentRow, CallRow, CloseRow, FillRow, GradeRow, StopRow
from steward.memory.layers import Layer, Memory
from steward.memory.recall import recall
from steward.operations.day_log import DecisionOutcome, day_log
from tests.support.days import FIRST, LAST, Scripted, run, small_market

SECOND, WEEK = date(2025, 1, 22), date(2025, 1, 28)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data").folder


@pytest.fixture(scope="module")
def month(data, tmp_path_factory):
    mind = Scripted()
    return run(tmp_path_factory.mktemp("month"), data, mind=mind), mind


def read(home, query):
    with home.journal() as journal:
        return journal.all(query)


def log_of(home, day):
    with home.journal() as journal:
        return day_log(journal, day)


class Down:
    name = "a feed"

    def __getattr__(self, _):
        def refuse(*_):
            raise SourceDown("timed out")

        return refuse


class Damaged(DataFolder):
    """A data folder some of whose sources are down."""

    def __init__(self, path, **down):
        super().__init__(path)
        self.down = down

    def sources(self):
        return replace(super().sources(), **self.down)


def test_dead_sources_degrade_the_morning_visibly_and_stop_nothing(data, tmp_path):
    home = run(tmp_path, Damaged(data, news=[Down()], macro=Down(), companies=Down()), last=FIRST)
    log = log_of(home, FIRST)
    unavailable = {n.text.split(":")[0] for n in log.notices if n.kind == "source_unavailable"}
    assert unavailable == {"news", "macro", "filings", "company facts"}
    outcomes = {call.role: call.outcome for call in log.calls}
    assert outcomes["news"] == outcomes["macro"] == Outcome.ABSTAINED
    assert not log.failures
    assert log.close.positions


def test_without_price_history_nothing_is_bought_and_nothing_is_sold(data, tmp_path):
    run(tmp_path, data, last=FIRST)
    home = run(tmp_path, Damaged(data, bars=Down()), last=SECOND)
    fills = read(home, select(FillRow).where(FillRow.day == SECOND))
    assert not [row for row in fills if row.fill.cause.is_agent]
    assert log_of(home, SECOND).close.positions


def test_an_evening_without_prices_is_marked_on_the_next(data, month, tmp_path):
    run(tmp_path, data, last=FIRST)
    run(tmp_path, NoClose(data), last=SECOND)
    home = run(tmp_path, data, last=date(2025, 1, 23))
    graded = select(GradeRow.symbol, GradeRow.symbol_return).where(GradeRow.day == SECOND)
    assert read(home, graded) == read(month[0], graded) != []


class NoClose(DataFolder):
    def bars(self, symbols, through, count):
        return super().bars(symbols, min(through, FIRST), count)


@pytest.mark.parametrize("role", ["portfolio_manager", "risk_manager"])
def test_with_no_manager_there_are_no_purchases_and_it_is_not_called_a_hold(role, data, tmp_path):
    home = run(tmp_path, data, last=FIRST, mind=Scripted(**{role: lambda *_: None}))
    log = log_of(home, FIRST)
    assert [failure.role for failure in log.failures] == [role]
    morning = next(step for step in log.steps if step.step == "morning")
    assert morning.verdict is (
        DecisionOutcome.FAILED if role == "portfolio_manager" else DecisionOutcome.BLOCKED
    )
    assert not read(home, select(FillRow))


def allocation(symbol, weight):
    words = {"thesis": "", "invalidation": "", "trigger": "none"}
    return Allocation(symbol=symbol, weight=weight, stop=None, confidence=0.9, **words)


def test_an_item_out_of_place_is_dropped_and_the_rest_stands(data, tmp_path):
    def overreach(question, report):
        first, second = (candidate.symbol for candidate in question.brief.candidates[:2])
        wanted = [(first, 0.05), (first, 0.06), ("ELSEWHERE", 0.05), (second, 0.5)]
        return report.model_copy(update={"targets": [allocation(*each) for each in wanted]})

    log = log_of(run(tmp_path, data, last=FIRST, mind=Scripted(portfolio_manager=overreach)), FIRST)
    assert [target.weight for target in log.targets] == [0.05]
    dropped = next(call.dropped for call in log.calls if call.role == "portfolio_manager")
    causes = "listed twice", "not asked about", "above the most"
    assert all(cause in item for cause, item in zip(causes, dropped, strict=True))


def test_under_the_exit_policy_a_sale_without_a_trigger_only_tightens_the_stop(data, tmp_path):
    def sell_all(question, report):
        held = question.brief.portfolio.positions
        targets = [allocation(position.symbol, 0) for position in held] or report.targets
        return report.model_copy(update={"targets": targets})

    def sales(home):
        return [row for row in read(home, select(FillRow)) if row.fill.side is Side.SELL]

    mind, policy = Scripted(portfolio_manager=sell_all), {"limits": {"exits_need_trigger": True}}
    free = run(tmp_path / "free", data, last=SECOND, mind=mind)
    strict = run(tmp_path / "strict", data, last=SECOND, mind=mind, settings=policy)
    assert Cause.MANAGER in {row.fill.cause for row in sales(free)}
    assert Cause.MANAGER not in {row.fill.cause for row in sales(strict)}
    assert read(strict, select(AdjustmentRow).where(AdjustmentRow.reason == Reason.NO_TRIGGER))
    before = {p.symbol: p.stop_price for p in read(strict, select(CloseRow))[0].snapshot.positions}
    raised = read(strict, select(StopRow))
    assert raised
    assert all(row.price > before[row.symbol] for row in raised)


def test_each_filing_is_read_once_and_a_failed_reading_is_not_done(data, tmp_path):
    seen = set()

    def fail_once(question, report):
        first_time = question.subject not in seen
        seen.add(question.subject)
        return None if first_time else report

    home = run(
        tmp_path, data, date(2025, 1, 2), date(2025, 1, 10), mind=Scripted(earnings=fail_once)
    )
    assert len(seen) == 3
    for filing in seen:
        calls = read(home, select(CallRow).where(CallRow.subject == filing).order_by(CallRow.id))
        assert [call.outcome for call in calls] == [Outcome.FAILED, Outcome.REPORTED]


def test_the_manager_comes_to_see_all_seven_layers_and_the_exposure_gap(month):
    memories = [brief.memory for brief in month[1].briefs("portfolio_manager")]
    assert memories[0] == Memory()
    assert all(any(getattr(memory, f.name) for memory in memories) for f in fields(Memory))
    assert max(len(memory.decisions) for memory in memories) == 3
    story = next(
        story for memory in memories[3:] for story in memory.holdings if story.age_days > 2
    )
    assert story.thesis.startswith("Votes")
    assert len(story.ratings) > 1


def test_memory_of_a_day_is_the_same_when_recalled_later(month):
    home, mind = month
    brief = mind.briefs("portfolio_manager")[9]
    opened = {s.symbol: brief.day - timedelta(s.age_days) for s in brief.memory.holdings}
    with home.journal() as journal:
        assert recall(journal, brief.day, opened) == brief.memory


def test_layers_can_be_switched_off(data, month, tmp_path):
    mind, off = Scripted(), [Layer.HOLDINGS, Layer.DECISIONS]
    run(tmp_path, data, last=WEEK, mind=mind, settings={"memory_off": off})
    memory = mind.briefs("portfolio_manager")[-1].memory
    assert (memory.holdings, memory.decisions) == ((), ())
    assert memory.regimes
    assert not any(subject.earlier_ratings for subject in mind.briefs("technical")[-1].subjects)


def test_a_flattering_grader_changes_no_grade_and_no_memory(data, month, tmp_path):
    def flatter(question, report):
        trades = [
            TradeGrade(symbol=g.symbol, side=g.side, grade=Grade.CORRECT) for g in report.grades
        ]
        return report.model_copy(update={"grades": trades})

    mind = Scripted(evening=flatter)
    home = run(tmp_path, data, mind=mind)
    assert mind.briefs("portfolio_manager") == month[1].briefs("portfolio_manager")
    assert Grade.WRONG in read(home, select(GradeRow.grade))


def test_grades_are_the_returns_in_the_price_files(data, month):
    folder, home = DataFolder(data), month[0]
    grades, fills = read(home, select(GradeRow)), read(home, select(FillRow))
    assert {(g.side, g.horizon) for g in grades} >= {(Side.BUY, 1), (Side.BUY, 5), (Side.SELL, 5)}
    assert Cause.STOP in {grade.cause for grade in grades}
    for grade in grades:
        key = grade.traded_on, grade.symbol, grade.side, grade.cause
        mine = [r.fill for r in fills if (r.day, r.symbol, r.fill.side, r.fill.cause) == key]
        paid = sum(f.shares * f.price for f in mine) / sum(f.shares for f in mine)
        bars = folder.daily[grade.symbol].through(LAST, 100)
        row = [bars.day(n) for n in range(len(bars))].index(grade.traded_on) + grade.horizon
        assert grade.symbol_return == pytest.approx(bars.close[row] / float(paid) - 1)
        beat = grade.symbol_return > grade.benchmark_return
        assert (grade.grade is Grade.CORRECT) == (beat == (grade.side is Side.BUY))


def test_the_evening_analyst_sees_how_each_holding_did(data, month):
    brief = month[1].briefs("evening")[1]
    assert sum(h.weight for h in brief.holdings) == pytest.approx(brief.invested, abs=0.001)
    first = brief.holdings[0]
    before, after = DataFolder(data).bars([first.symbol], SECOND, 2)[first.symbol].close
    assert first.return_today == pytest.approx(after / before - 1, abs=0.0001)
