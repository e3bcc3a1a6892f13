from dataclasses import replace

import pytest

from steward.agents.prompts import Prompts
from steward.agents.roles.position_reviewer import ReviewReport
from steward.core.intents import ReviewAction, Trigger
from steward.errors import InputError
from steward.journal.records import MindKind, Stance, Step
from steward.memory.layers import Layer
from steward.replay.arm import Arm
from steward.replay.days import replay_days
from tests.support.replaying import IDLE, MANAGER, NoisyMinds, model_arm

RULES = Arm(Prompts.shipped())


def afresh(day):
    return {call.role for call in day.calls if call.asked}


def brief(day, role):
    return next(call.question.brief for call in day.calls if call.role == role)


def morning(day):
    return day.steps[Step.MORNING].decision


def test_an_unchanged_arm_answers_from_the_record_and_needs_no_model(recording):
    (days,) = replay_days(recording, recording.days()[:5], [RULES], minds=None)
    assert not any(afresh(day) for day in days)
    assert all(morning(day) == day.steps[Step.MORNING].recorded.decision for day in days)


def test_a_changed_analyst_flows_to_the_book_and_the_baseline_is_asked_as_much(recording):
    def technical(prompt, brief, report):
        return report.model_copy(update={"assessments": []}) if IDLE in prompt else report

    minds, first = NoisyMinds(noise=0, technical=technical), recording.days()[:1]
    arms = [model_arm(), model_arm("technical", IDLE)]
    (baseline,), (candidate,) = replay_days(recording, first, arms, minds)

    assert morning(baseline).books.final != morning(candidate).books.final
    # The baseline's manager gets the very question that is on record, and is still asked afresh.
    assert afresh(baseline) >= {"technical", MANAGER}
    assert minds.count(MANAGER) == minds.count("technical") == {0: 1, 1: 1}
    assert not minds.count("macro") and not minds.count("news")


def test_an_arm_that_is_run_again_keeps_the_answers_it_drew(recording):
    """Here the first arm, which runs last, is the one that finds the manager to be reached."""

    def technical(prompt, brief, report):
        return report if IDLE in prompt else report.model_copy(update={"assessments": []})

    minds = NoisyMinds(technical=technical)
    replay_days(recording, recording.days()[:1], [model_arm(), model_arm("technical", IDLE)], minds)
    assert minds.count("technical") == minds.count(MANAGER) == {0: 1, 1: 1}


def test_a_changed_earnings_prompt_rereads_earlier_filings_once_for_later_mornings(recording):
    def earnings(prompt, brief, report):
        gloom = {"stance": Stance.BEARISH, "conviction": 1.0}
        return report.model_copy(update=gloom) if IDLE in prompt else report

    minds, days = NoisyMinds(earnings=earnings), recording.days()[20:]
    arms = [model_arm(), model_arm("earnings", IDLE)]
    baseline, candidate = replay_days(recording, days, arms, minds)

    for same in baseline:
        recorded = same.steps[Step.MORNING].recorded.inputs.evidence
        assert brief(same, MANAGER).earnings == tuple(
            note for note in recorded.earnings if note.symbol in recorded.shortlist
        )
    notes = [note for day in candidate for note in brief(day, MANAGER).earnings]
    assert {note.score for note in notes} == {-1}
    assert min(note.day for note in notes) < days[0]
    read = [(repeat, q.subject) for repeat, q in minds.asked if q.role.name == "earnings"]
    assert len(read) == len(set(read))


def test_a_changed_reviewer_is_replayed_without_asking_the_morning(recording):
    def sell_all(prompt, brief, report):
        sale = {"action": ReviewAction.SELL, "trigger": Trigger.NONE}
        return ReviewReport(reviews=[each.model_copy(update=sale) for each in report.reviews])

    minds = NoisyMinds(position_reviewer=sell_all)
    ((day,),) = replay_days(
        recording, recording.days()[3:4], [model_arm()], minds, roles=["position_reviewer"]
    )
    assert afresh(day) == {"position_reviewer"}
    assert {review.action for review in day.steps[Step.MIDDAY].decision.reviews} == {"SELL"}


def test_removed_memory_is_gone_from_every_brief_and_the_baseline_is_asked_too(recording):
    arms = [RULES, replace(RULES, memory_off=frozenset({Layer.HOLDINGS}))]
    (kept,), (removed,) = replay_days(recording, recording.days()[5:6], arms, minds=None)

    assert brief(kept, MANAGER).memory.holdings and not brief(removed, MANAGER).memory.holdings
    assert any(holding.thesis for holding in brief(kept, "position_reviewer").holdings)
    assert not any(holding.thesis for holding in brief(removed, "position_reviewer").holdings)
    assert afresh(kept) == afresh(removed) >= {"technical", MANAGER}
    assert "macro" not in afresh(kept)


def test_another_desk_has_both_desks_asked_afresh(recording):
    arms = [RULES, replace(RULES, desk="single")]
    (standard,), (single,) = replay_days(recording, recording.days()[:1], arms, minds=None)
    assert afresh(standard) >= {"technical", "macro", MANAGER}
    assert afresh(single) - {"risk_manager"} == {"generalist"}


def test_a_caller_can_alter_the_case_or_one_brief(recording):
    arms = [
        model_arm(alter_inputs=lambda inputs: replace(inputs, narrative="Canary.")),
        model_arm(alter_briefs={MANAGER: lambda brief: replace(brief, macro=None)}),
    ]
    (by_case,), (by_brief,) = replay_days(recording, recording.days()[:1], arms, NoisyMinds())
    assert brief(by_case, "news").narrative == "Canary." != brief(by_brief, "news").narrative
    assert brief(by_brief, MANAGER).macro is None and brief(by_case, MANAGER).macro


def test_a_model_can_fill_one_role_of_a_rule_record(recording):
    arms = [RULES, replace(RULES, role_minds={"macro": MindKind.MODEL})]
    minds = NoisyMinds()
    replay_days(recording, recording.days()[:2], arms, minds, repeat=4)
    assert [(repeat, q.role.name) for repeat, q in minds.asked] == [(9, "macro")] * 2


def test_days_run_side_by_side_end_as_they_do_in_order(recording):
    def books(workers):
        options = {"roles": [MANAGER], "workers": workers}
        (days,) = replay_days(
            recording, recording.days()[:8], [model_arm()], NoisyMinds(), **options
        )
        return [(day.day, morning(day)) for day in days]

    assert books(4) == books(1)


def test_an_unknown_role_is_refused(recording):
    with pytest.raises(InputError, match="No role is called 'oracle'"):
        replay_days(recording, [], [RULES], None, roles=["oracle"])


def test_leaving_out_the_earnings_analyst_takes_its_notes_from_the_morning(recording):
    arms = [RULES, replace(RULES, overrides={"desks": {"leave_out": ["earnings"]}})]
    baseline, candidate = replay_days(recording, recording.days()[20:30], arms, minds=None)
    assert any(brief(day, MANAGER).earnings for day in baseline)
    assert not any(brief(day, MANAGER).earnings for day in candidate)
