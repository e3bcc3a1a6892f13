"""Checkpoints and verdicts, on trials whose daily figures are written out."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from steward.agents.learning import Effect
from steward.evolution import schedule
from steward.evolution.judging import (
    judgement,
    meets_promotion_bar,
    standing_after,
    standing_reason,
    with_shared_margin,
)
from steward.evolution.schedule import ReviewPoint
from steward.evolution.settings import Promotion
from steward.replay.experiment.metrics import METRICS
from steward.replay.experiment.trial import Paired, Trial

DAYS = [date(2025, 1, 1) + timedelta(n) for n in range(200)]
LESS = Effect(measure="new_exposure", direction="down")
MORE = Effect(measure="new_exposure", direction="up")
NOISE = {"new_exposure": 0.02, "excess_return_5d": 0.0003}


def trial(days=40, seed=0, shift=-0.05, gain=0.0, noise=NOISE, **counts):
    """`counts` gives an action's daily number without the learning and with it."""
    random, series = np.random.default_rng(seed), {}
    for name, metric in METRICS.items():
        without, with_it = counts.get(name, (0, 0))
        with_it += {"new_exposure": shift, "excess_return_5d": gain}.get(name, 0)
        arms = (random.normal(mean, noise.get(name, 0), days) for mean in (without,) * 2)
        candidate = random.normal(with_it, noise.get(name, 0), days)
        series[str(name)] = Paired(*map(tuple, (*arms, candidate)), metric.horizon)
    return Trial(tuple(DAYS[:days]), series, (), days, days, {"x": 3 * days}, 3 * days, 0, ("m",))


def judged(trial, promise=LESS, number=1, probation=False):
    return judgement(
        trial, promise, ReviewPoint(probation, number, 4, trial.days, 0.0125), 0.002, ""
    )


@pytest.mark.parametrize(
    ("changes", "behaviour", "outcomes", "on_behaviour", "on_outcome"),
    [
        ({}, "effective", "inert", "ready", "withheld"),
        ({"gain": 0.003}, "effective", "effective", "ready", "ready"),
        ({"gain": -0.001}, "effective", "harmful", "withheld", "withheld"),
        ({"shift": 0}, "inert", "inert", "withheld", "withheld"),
        ({"shift": 0, "gain": 0.003}, "inert", "effective", "withheld", "ready"),
        ({"shift": 0.05, "gain": 0.003}, "harmful", "effective", "withheld", "withheld"),
        ({"days": 14, "gain": 0.003}, "inconclusive", "inconclusive", "waiting", "waiting"),
        ({"noise": {"excess_return_5d": 0.01}}, "effective", "inconclusive", "waiting", "waiting"),
        ({"noise": {"new_exposure": 0.5}}, "inconclusive", "inert", "waiting", "withheld"),
    ],
)
def test_each_setting_promotes_on_its_own_evidence(
    changes, behaviour, outcomes, on_behaviour, on_outcome
):
    found = judged(trial(**changes))
    assert (found.behaviour, found.outcomes) == (behaviour, outcomes)
    assert standing_after(found, Promotion.BEHAVIOUR) == on_behaviour
    assert standing_after(found, Promotion.MANUAL) == on_behaviour
    assert standing_after(found, Promotion.OUTCOME) == on_outcome
    assert standing_after(found, Promotion.OFF) != "ready"


@pytest.mark.parametrize(
    ("counts", "note"),
    [
        ({"opened": (1, 0)}, "ends buying"),
        ({"opened": (1, 0), "added": (2, 2)}, "ends opening positions"),
        ({"closed": (1, 0)}, "ends selling"),
        ({"added": (0, 2)}, "on control days, which had no buying"),
        ({"failures": (0, 1)}, "makes calls fail"),
    ],
)
def test_a_kept_promise_does_not_excuse_disturbed_controls(counts, note):
    found = judged(trial(gain=0.003, **counts))
    assert (found.behaviour, found.controls_undisturbed) == ("harmful", False)
    assert note in found.gist
    assert {standing_after(found, promotion) for promotion in Promotion} == {"withheld"}


def test_the_trades_that_a_promise_explains_disturb_nothing():
    assert judged(trial(trimmed=(0, 3))).controls_undisturbed
    assert judged(trial(shift=0.05, opened=(0, 3)), MORE).controls_undisturbed
    assert not judged(trial(shift=0.05, trimmed=(0, 3)), MORE).controls_undisturbed


def test_buying_that_was_rare_and_is_gone_holds_promotion_back_without_condemning():
    rare, plain = (1.0, *[0.0] * 39), trial()
    series = plain.series | {"opened": Paired(rare, rare, (0.0,) * 40)}
    found = judged(replace(plain, series=series))
    assert (found.behaviour, standing_after(found, Promotion.BEHAVIOUR)) == ("effective", "waiting")


def test_an_effect_no_larger_than_the_reruns_is_not_beyond_noise():
    plain = trial()
    own = plain.series["new_exposure"]
    drifting = replace(own, rerun=tuple(value - 0.01 for value in own.candidate))
    found = judged(replace(plain, series=plain.series | {"new_exposure": drifting}))
    assert found.behaviour == "inconclusive"


def test_failed_calls_and_an_agent_that_was_never_asked_prove_nothing():
    for unsound in replace(trial(), failed_calls=60), replace(trial(), asked={}, model_calls=0):
        found = judged(unsound)
        assert {found.behaviour, found.outcomes} == {"inconclusive"}
        assert not found.harm_ruled_out


def test_what_replay_cannot_measure_is_never_taken_for_no_harm():
    same = replace(trial(noise={}), days_changed=0, days_changed_by_rerun=0)
    evening, rules = replace(same, asked={"evening": 120}), replace(same, model_calls=0)
    assert [judged(each).behaviour for each in (evening, rules)] == ["effective", "not measurable"]
    for found in judged(evening), judged(rules):
        assert (found.outcomes, found.excess_return) == ("not measurable", None)
        assert not found.harm_ruled_out
        assert not any(meets_promotion_bar(found, promotion) for promotion in Promotion)
    assert {standing_after(judged(rules), promotion) for promotion in Promotion} == {"withheld"}
    assert standing_after(judged(evening), Promotion.BEHAVIOUR) == "ready"
    reason, alert = standing_reason(judged(evening), Promotion.BEHAVIOUR)
    assert alert and "waits for your approval" in reason


def test_a_measured_loss_is_not_promoted_however_small_and_uncertain():
    plain = trial()
    own = plain.series["excess_return_5d"]
    lower = np.array(own.candidate) - np.mean(np.subtract(own.candidate, own.baseline)) - 1e-6
    series = plain.series | {"excess_return_5d": replace(own, candidate=tuple(lower))}
    found = judged(replace(plain, series=series))
    assert (found.behaviour, found.harm_ruled_out, found.harmful) == ("effective", True, False)
    assert standing_after(found, Promotion.BEHAVIOUR) == "waiting"
    assert "negative (-0.01 bp)" in standing_reason(found, Promotion.BEHAVIOUR)[0]


def test_outcomes_that_never_differ_rule_out_no_harm():
    found = judged(trial(noise={}))
    assert (found.behaviour, found.excess_return.low) == ("effective", 0)
    assert (found.harm_ruled_out, standing_after(found, Promotion.BEHAVIOUR)) == (False, "waiting")


@pytest.mark.parametrize(("all_together", "standing"), [(-0.001, "ready"), (-0.003, "waiting")])
def test_the_margin_of_harm_is_shared_with_the_learnings_in_force(all_together, standing):
    point = ReviewPoint(False, 1, 4, tuple(DAYS[:40]), 0.0125)
    found = with_shared_margin(judged(trial(gain=0.0002)), trial(gain=all_together), point)
    assert standing_after(found, Promotion.BEHAVIOUR) == standing
    assert found.together.effect == pytest.approx(all_together, abs=2e-4)


def test_a_learning_that_changes_decisions_beyond_the_rerun_is_not_inert():
    found = judged(replace(trial(shift=0), days_changed=3, days_changed_by_rerun=0))
    assert (found.behaviour, found.outcomes) == ("inconclusive", "inconclusive")


def test_the_last_checkpoint_ends_the_wait_and_the_last_check_ends_probation():
    unclear = trial(days=14)
    assert standing_after(judged(unclear, number=4), Promotion.BEHAVIOUR) == "withheld"
    assert standing_after(judged(unclear, number=3, probation=True), Promotion.OFF) == "probation"
    assert standing_after(judged(unclear, number=4, probation=True), Promotion.OFF) == "active"
    harmful = judged(trial(gain=-0.003), number=4, probation=True)
    assert standing_after(harmful, Promotion.OFF) != "active"


def test_probation_that_ends_in_doubt_says_so_and_alerts():
    reason, alert = standing_reason(judged(trial(days=14), number=4, probation=True), Promotion.OFF)
    assert alert and "neither shown nor ruled out, and it stays in force" in reason
    reason, alert = standing_reason(judged(trial(), number=4, probation=True), Promotion.OFF)
    assert not alert and reason.startswith("it passed probation")


def test_probation_reverts_a_harmless_learning_at_most_one_time_in_twenty():
    """Every test of harm has noise to mistake here, at every look."""
    random, reverted = np.random.default_rng(0), 0
    looks = [schedule.probation_review_point(date.min, DAYS[:size]) for size in schedule.PROBATION]
    plain = trial(days=len(looks[-1].days))
    for _ in range(300):
        arms = (3, len(plain.days))
        noise = {name: random.normal(0, size, arms) for name, size in NOISE.items()}
        noise |= {name: random.poisson(0.1, arms) for name in ("opened", "closed")}
        noise["failures"] = 5 * random.poisson(0.2, arms)

        def until(point, noise=noise):
            series = {
                name: Paired(*values[:, : len(point.days)].tolist(), METRICS[name].horizon)
                for name, values in noise.items()
            }
            quiet = Paired(*[(0.0,) * len(point.days)] * 3)
            return replace(plain, days=point.days, series=dict.fromkeys(METRICS, quiet) | series)

        reverted += any(judgement(until(point), LESS, point, 0.002, "").harmful for point in looks)
    assert reverted <= 15


@pytest.mark.parametrize(("days_of_buying", "harmful"), [(6, False), (7, True)])
def test_buying_has_ended_for_certain_only_where_chance_cannot_explain_it(days_of_buying, harmful):
    usual, plain = (1.0,) * days_of_buying + (0.0,) * (40 - days_of_buying), trial()
    series = plain.series | {"opened": Paired(usual, usual, (0.0,) * 40)}
    assert judged(replace(plain, series=series)).harmful is harmful


def test_a_move_against_the_promise_needs_more_evidence_than_one_that_keeps_it():
    plain, flat = trial(), (0.0,) * 40
    # Nine scattered days that all move one way: p is 2 in 512.
    series = plain.series | {"new_exposure": Paired(flat, flat, (0.5, 0, 0, 0) * 9 + flat[36:])}
    assert judged(replace(plain, series=series), MORE).behaviour == "effective"
    assert judged(replace(plain, series=series), LESS).behaviour == "inconclusive"


@pytest.mark.parametrize("recorded", [20, 45, 63, 200])
def test_a_gap_of_one_horizon_parts_the_seen_days_from_the_withheld(recorded):
    split = schedule.split_of(DAYS[:recorded])
    assert split.first_seen <= split.last_seen == split.known_until - timedelta(5)
    assert (split.first_withheld - split.known_until).days == 1
    assert split.last_withheld == DAYS[recorded - 1]
    assert schedule.split_of(DAYS[:19]) is None


@pytest.mark.parametrize("candidates", [1, 3])
def test_looking_every_day_meets_only_fixed_checkpoints_that_share_one_alpha(candidates):
    split = schedule.split_of(DAYS[:63])
    looks = {schedule.candidate_review_point(split, DAYS[:n], candidates) for n in range(63, 200)}
    assert sorted(len(point.days) for point in looks) == [25, 45, 65, 85]
    assert {point.days[0] for point in looks} == {split.first_withheld}
    assert candidates * sum(point.alpha for point in looks) == pytest.approx(0.05)
    checks = {schedule.probation_review_point(DAYS[9], DAYS[:n]) for n in range(10, 200)} - {None}
    assert {check.days[0] for check in checks} == {DAYS[10]}
    assert sum(check.alpha for check in checks) == pytest.approx(0.05)


def test_cycles_follow_the_calendar_over_a_new_year():
    assert schedule.cycle_of(date(2025, 12, 31)) == schedule.previous_cycle("2026Q1") == "2025Q4"
    assert [schedule.next_cycle(f"2024Q{n}") for n in (1, 4)] == ["2024Q2", "2025Q1"]
