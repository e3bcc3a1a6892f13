"""What is recorded of the market does not depend on the account."""

from dataclasses import replace
from datetime import date

import pytest

from steward.agents.inputs import DeskInputs, ReviewEvidence
from steward.journal.inputs import recorded_input
from steward.journal.records import Step
from tests.support.days import Scripted, run, small_market

SECOND = date(2025, 1, 22)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data").folder


def recorded(home, step=Step.MORNING, kind=DeskInputs, day=SECOND):
    with home.journal() as journal:
        return recorded_input(journal, day, step, kind)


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
