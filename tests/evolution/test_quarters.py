"""A simulation over two quarters, with a scripted model behind the real SDK."""

import shutil

import pytest
from sqlmodel import select

from steward.agents.prompts import Prompts
from steward.committed_prompts import load_prompts
from steward.evolution import commands
from steward.evolution.repository import Repository
from steward.journal.learnings import LearningVerdict, Standing
from steward.journal.tables import CallRow
from steward.market.clock import WallClock
from steward.operations.costs import costs
from tests.support.model_server import ModelServer
from tests.support.scripted_learner import (
    APRIL_FIRST,
    FIRST,
    HELPFUL,
    INERT,
    LAST,
    LONG,
    MANAGER,
    MEDDLING,
    QUARTER_END,
    TURNCOAT,
    by_text,
    configured,
    copy_of,
    events,
    report,
)

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def story(tmp_path_factory, market, eve, once_reviewed):
    with ModelServer(market.script()) as server:
        home = configured(copy_of(eve, tmp_path_factory.mktemp("quarters") / "home"), server)
        # Most of the first replays were paid for there.
        home.research.mkdir()
        shutil.copy(once_reviewed.research / "replies.db", home.research)
        assert market.trade(home, APRIL_FIRST).failures == 0
        assert market.trade(home, LAST, by_rules=True).failures == 0
        commands.propose(home)
    return home, by_text(home), server


def broken(proposal):
    assert len(proposal.checks) == 12
    return [check.invariant for check in proposal.checks if not check.passed]


def test_a_learning_that_helps_is_promoted_and_kept_on_probation(story):
    home, proposals, _ = story
    helpful = proposals[HELPFUL]
    trial, *checks = helpful.verdicts
    assert (trial.behaviour, trial.harm_ruled_out) == (LearningVerdict.EFFECTIVE, True)
    assert trial.alpha == pytest.approx(0.05 / 3 / 4)
    assert [check.checkpoint for check in checks] == [1]
    assert all(check.first > QUARTER_END for check in checks)
    assert (helpful.standing, checks[-1].outcomes) == (
        Standing.PROBATION,
        LearningVerdict.EFFECTIVE,
    )
    assert "Verdict: behaviour effective" in helpful.commit.message
    assert helpful.evidence[0].id in helpful.commit.message
    assert load_prompts(home.prompts) == Prompts.shipped().with_learning(MANAGER, HELPFUL)


def test_it_reaches_the_manager_from_the_next_morning_on(story):
    with story[0].journal() as journal:
        query = select(CallRow).where(CallRow.role == MANAGER, CallRow.mind == "model")
        calls = journal.all(query.order_by(CallRow.id))
        taught = [HELPFUL in journal.load(call.prompt_hash, str) for call in calls]
    assert taught == [False, True]


def test_an_inert_one_is_withheld(story):
    inert = story[1][INERT]
    assert (inert.standing, inert.commit, broken(inert)) == (Standing.WITHHELD, None, [])
    assert [verdict.behaviour for verdict in inert.verdicts] == [LearningVerdict.INERT]


def test_a_long_one_and_one_for_the_risk_manager_are_refused_unedited(story):
    long, meddling = story[1][LONG], story[1][MEDDLING]
    assert (long.standing, len(long.text), broken(long)) == (Standing.REFUSED, 282, ["length"])
    assert (meddling.standing, broken(meddling)) == (Standing.REFUSED, ["editable"])
    assert (meddling.agent, "schema" in meddling.reason) == ("risk_manager", True)
    replayed = [request.prompt for request in story[2].requests]
    assert not any(LONG[:60] in prompt or MEDDLING in prompt for prompt in replayed)


def test_one_that_turns_harmful_is_reverted_on_probation(story):
    home, proposals, _ = story
    turncoat = proposals[TURNCOAT]
    with_helpful = Prompts.shipped().with_learning(MANAGER, HELPFUL)
    assert turncoat.verdicts[0].prompts_hash == with_helpful.fingerprint
    assert (turncoat.standing, turncoat.verdicts[-1].outcomes) == ("reverted", "harmful")
    assert "harmful on probation" in turncoat.revert.message
    assert Repository(home.prompts, WallClock()).faults() == []
    alerts = [event.message for event in events(home) if event.alert]
    assert ["promoted" in message for message in alerts] == [True, True, False]
    assert "reverted" in alerts[-1]


def test_the_next_quarter_hears_how_they_fared_but_nothing_of_its_withheld_days(story):
    home, proposals, server = story
    _, second = server.asked("meta_reflector")
    first_cycle, second_cycle = report(home).cycles
    assert (first_cycle.date, second_cycle.cycle) == (QUARTER_END, "2025Q2")
    fates = {row["text"]: row["standing"] for row in second.brief["earlier"]}
    assert (fates[INERT], fates[LONG]) == ("withheld", "refused")
    assert fates[TURNCOAT] == "probation"
    told = {figure.id: figure.samples for figure in second_cycle.figures}
    known = [v for v in proposals[HELPFUL].verdicts if v.last <= second_cycle.split.known_until]
    assert known[-1] != proposals[HELPFUL].verdicts[-1]
    assert told["learnings.2025Q1-1.intended_exposure"] == known[-1].days


def test_learning_is_paid_for_by_research(story):
    with story[0].journal() as journal:
        spent = costs(journal, story[0], FIRST, FIRST.replace(year=9999))
    assert "meta_reflector" in spent.research.by_role
    assert "meta_reflector" not in spent.trading.by_role
