from dataclasses import replace

import pytest

from steward.agents.learning import Measure
from steward.agents.prompts import Prompts
from steward.agents.roles.portfolio_manager import Allocation
from steward.journal.prices import recorded_bars
from steward.journal.records import Stance, Step
from steward.market.calendar import Calendar
from steward.replay.arm import Arm
from steward.replay.experiment.verdict import Behaviour, Outcomes, judge
from tests.support.model_replies import target
from tests.support.replaying import FIRST, IDLE, LAST, MANAGER, NoisyMinds, model_arm, run_trial


def trial_of(recording, days, minds, role=MANAGER):
    return run_trial(recording, days, model_arm(), model_arm(role, IDLE), minds)


def with_targets(report, *targets):
    return report.model_copy(update={"targets": [Allocation(**target(*each)) for each in targets]})


def test_identical_prompts_are_called_different_in_at_most_one_trial_in_twenty(recording):
    days, alarms, noisy = recording.days()[:14], 0, 0
    for seed in range(40):
        trial = run_trial(recording, days, *[model_arm()] * 2, NoisyMinds(seed), roles=[MANAGER])
        verdict = judge(trial)
        alarms += verdict.behaviour is Behaviour.CHANGED
        noisy += trial.days_changed > 0 and trial.days_changed_by_rerun > 0
    assert noisy == 40
    assert alarms <= 2


def test_a_noisy_short_trial_is_inconclusive_and_the_days_it_asks_for_settle_it(recording):
    days = recording.days()
    short = judge(trial_of(recording, days[:6], NoisyMinds()), margin_scale=2)
    assert short.behaviour is Behaviour.INCONCLUSIVE
    assert 1 <= short.more_days_for_behaviour <= len(days) - 6
    whole = judge(trial_of(recording, days, NoisyMinds()), margin_scale=2)
    assert (whole.behaviour, whole.more_days_for_behaviour) == (Behaviour.INERT, None)


@pytest.mark.parametrize(("pick", "expected"), [(max, Outcomes.BETTER), (min, Outcomes.WORSE)])
def test_foresight_changes_outcomes_and_unmatured_days_are_left_out(recording, pick, expected):
    days, returns = recording.days(), recording.returns(FIRST, LAST)

    def manager(prompt, brief, report):
        later = days[min(days.index(brief.day) + 5, len(days) - 1)]
        free = [c.symbol for c in brief.candidates if not brief.portfolio.weight(c.symbol)]
        chosen = pick(free, key=lambda symbol: returns.from_open(symbol, brief.day, later))
        return with_targets(report, *[(chosen, 0.05)] * (IDLE in prompt))

    trial = trial_of(recording, days, NoisyMinds(portfolio_manager=manager))
    verdict = judge(trial, metrics=[Measure.NEW_EXPOSURE, "excess_return_5d"])
    assert (verdict.behaviour, verdict.outcomes) == (Behaviour.CHANGED, expected)
    for horizon in (5, 10, 20):
        values = trial.series[f"excess_return_{horizon}d"].candidate
        assert None not in values[:-horizon] and set(values[-horizon:]) == {None}


def test_a_books_excess_return_is_what_the_raw_bars_give(recording):
    trial = run_trial(recording, [FIRST], *[Arm(Prompts.shipped())] * 2, minds=None)
    step, bars = recording.step(FIRST, Step.MORNING), recorded_bars(recording.journal, FIRST, LAST)
    end = Calendar().sessions(FIRST, LAST)[5].day

    def gain(symbol):
        assert not bars[symbol].dividend[:6].any()
        return bars[symbol].on(end).close / step.risk_inputs.book.prices[symbol].mid

    book = step.decision.books.final
    expected = sum(
        weight * (gain(symbol) - gain("SPY") - 0.0005) for symbol, weight in book.items()
    )
    assert book and trial.series["excess_return_5d"].baseline == (pytest.approx(expected),)
    assert trial.series["opened"].baseline == (len(book),)
    assert trial.series[Measure.NEW_EXPOSURE].baseline == (
        pytest.approx(sum(t.weight for t in step.decision.targets)),
    )


def test_swapping_names_is_a_change_though_every_count_is_the_same(recording):
    def manager(prompt, brief, report):
        free = [c.symbol for c in brief.candidates if not brief.portfolio.weight(c.symbol)]
        return with_targets(report, (free[IDLE in prompt], 0.03))

    trial = trial_of(recording, recording.days()[:12], NoisyMinds(portfolio_manager=manager))
    verdict = judge(trial)
    assert verdict.behaviour is Behaviour.CHANGED
    assert verdict.effect(Measure.NAMES_TARGETED).identical
    assert verdict.effect("book_distance").significant


def test_a_prompt_that_makes_the_manager_fail_is_a_change_and_not_a_hold(recording):
    minds = NoisyMinds(portfolio_manager=lambda prompt, _, report: IDLE not in prompt and report)
    trial = trial_of(recording, recording.days()[:12], minds)
    assert set(trial.series[Measure.NAMES_TARGETED].candidate) == {None}
    assert judge(trial).effect("failures").significant


def test_arms_that_agree_only_by_failing_are_not_inert(recording):
    minds = NoisyMinds(portfolio_manager=lambda *_: None)
    verdict = judge(trial_of(recording, recording.days()[:12], minds))
    assert (verdict.behaviour, verdict.outcomes) == ("inconclusive", "inconclusive")


def test_an_evening_prompt_is_judged_on_its_outlooks(recording):
    def evening(prompt, brief, report):
        outlook = Stance.BULLISH if IDLE in prompt else Stance.BEARISH
        return report.model_copy(update={"outlook": outlook})

    days = recording.days()[::3]
    trial = trial_of(recording, days, NoisyMinds(evening=evening), "evening")
    verdict = judge(trial, alpha=0.01)
    assert trial.asked == {"evening": 3 * len(days)}
    assert verdict.effect(Measure.BULLISH_OUTLOOK).comparison.effect == 1
    assert (verdict.behaviour, verdict.outcomes) == (Behaviour.CHANGED, Outcomes.NOT_MEASURABLE)
    assert verdict.effect("excess_return_5d").comparison.low is None


def test_mornings_that_share_a_reading_of_a_filing_are_not_taken_as_independent(recording):
    quiet = [day for day in recording.days()[12:16] if not recording.step(day, Step.PREMARKET)]
    minds = NoisyMinds()
    trial = trial_of(recording, quiet, minds, "earnings")
    series = trial.series
    assert trial.asked["earnings"] == minds.count("earnings").total() > 0
    assert (series[Measure.TURNOVER].horizon, series[Measure.BULLISH_SHARE].horizon) == (21, 1)


def test_earlier_tests_raise_the_bar_but_a_plain_effect_still_clears_it(recording):
    def manager(prompt, brief, report):
        return with_targets(report) if IDLE in prompt else report

    def behaviour(days, earlier):
        trial = trial_of(recording, days, NoisyMinds(portfolio_manager=manager))
        return [judge(trial, earlier_tests=n).behaviour for n in (0, earlier)]

    assert behaviour(recording.days()[:11], 100) == ["changed", "inconclusive"]
    assert behaviour(recording.days(), 1000) == ["changed", "changed"]


def test_behaviour_that_drifts_from_day_to_day_is_tested_in_blocks(recording):
    days = recording.days()

    def manager(prompt, brief, report):
        return with_targets(report) if IDLE in prompt and brief.day in days[10:20] else report

    trial = trial_of(recording, days, NoisyMinds(noise=0, portfolio_manager=manager))
    assert judge(trial).effect(Measure.NAMES_TARGETED).comparison.method == "blocks"


def test_rules_have_no_noise_so_one_changed_day_is_a_change(recording):
    rules = Arm(Prompts.shipped())
    trial = run_trial(recording, recording.days()[:2], rules, replace(rules, desk="quartet"), None)
    assert (trial.days_changed_by_rerun, judge(trial).behaviour) == (0, Behaviour.CHANGED)
