"""What is recorded of the market does not depend on the account."""

import shutil
from dataclasses import replace
from datetime import date

import pytest

from steward.agents.inputs import DeskInputs, ReviewEvidence
from steward.core.reasons import Reason
from steward.journal.records import Step
from steward.journal.tables import AdjustmentRow, SourceRow
from tests.support.days import FIRST, Scripted, run, small_market

SECOND = date(2025, 1, 22)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data").folder


def recorded(home, step=Step.MORNING, kind=DeskInputs, day=SECOND):
    with home.journal() as journal:
        return journal.recorded_input(day, step, kind)


def test_two_accounts_record_the_same_evidence_for_the_whole_universe(data, tmp_path):
    idle = Scripted(portfolio_manager=lambda _, report: report.model_copy(update={"targets": []}))
    narrow = {"desks": {"shortlist": 1}}
    homes = (
        run(tmp_path / "invested", data, last=SECOND),
        run(tmp_path / "idle", data, last=SECOND, mind=idle, settings=narrow),
    )
    invested, empty = map(recorded, homes)
    assert invested.portfolio.positions
    assert not empty.portfolio.positions
    assert len(empty.evidence.shortlist) == 1
    assert replace(invested.evidence, shortlist=empty.evidence.shortlist) == empty.evidence
    universe = empty.evidence.instruments
    assert empty.evidence.companies.keys() == {s for s in universe if not universe[s].is_fund}
    assert empty.evidence.prices.keys() == universe.keys()
    one, other = (recorded(home, Step.MIDDAY, ReviewEvidence) for home in homes)
    assert one == other
    assert one.prices.keys() == universe.keys()


def buying(symbol, weights):
    """A manager who asks for one symbol, with the day as its thesis."""

    def script(question, report):
        day = question.brief.day
        wanted = {"symbol": symbol, "weight": weights.get(day), "thesis": str(day), "stop": 350}
        targets = [report.targets[0].model_copy(update=wanted)] if day in weights else []
        return report.model_copy(update={"targets": targets})

    return Scripted(portfolio_manager=script)


def test_a_top_up_replaces_the_thesis(data, tmp_path):
    mind = buying("SPY", {FIRST: 0.02, SECOND: 0.06})
    run(tmp_path, data, last=SECOND, mind=mind)
    first, last = (mind.briefs("position_reviewer")[n].holdings[0] for n in (0, -1))
    assert (first.thesis, last.thesis) == (str(FIRST), str(SECOND))
    assert last.first_stop == first.first_stop == 350


def test_a_report_is_known_two_weeks_ahead_and_the_guard_refuses_before_it(tmp_path):
    market = small_market(tmp_path / "data", documents=False)
    soon, later = market.symbols[:2]
    rows = f"ticker,report_date,timing\n{soon},2025-01-22,amc\n{later},2025-02-05,\n"
    (market.folder / "earnings.csv").write_text(rows)
    mind = buying(soon, {FIRST: 0.03, SECOND: 0.03})
    guards = {"guards": {"earnings_blackout_days": 1}}
    home = run(tmp_path / "home", market.folder, last=SECOND, mind=mind, settings=guards)
    first, second = (
        {c.symbol: c.today for c in b.candidates} for b in mind.briefs("portfolio_manager")
    )
    assert first[soon].next_report == "2025-01-22 after the close, in 1 session"
    assert (first[soon].max_weight, first[later].next_report) == (0, "unknown")
    assert second[later].next_report == "2025-02-05, in 10 sessions"
    with home.journal() as journal:
        refused = journal.values(AdjustmentRow.detail, symbol=soon, reason=Reason.EARNINGS_SOON)
    assert refused == ["in 1 session", "today"]


def test_prices_are_unhealthy_when_most_of_the_last_bars_are_missing(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    for file in (folder / "bars").iterdir():
        if file.stem != "SPY":
            lines = file.read_text().splitlines(keepends=True)
            file.write_text("".join(line for line in lines if not line.startswith("2025-01-17")))
    with run(tmp_path / "home", folder, last=FIRST).journal() as journal:
        (prices,) = journal.rows(SourceRow, step=Step.MORNING, source="prices")
    assert not prices.ok
    assert prices.detail.startswith("11 of 12 symbols lack 2025-01-17")
