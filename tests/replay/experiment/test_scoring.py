"""Books followed through later bars, against the raw bars and against scripted managers."""

import json
from dataclasses import replace

import numpy as np
import pytest

from steward.journal.prices import recorded_bars
from steward.journal.records import Step
from steward.journal.tables import BarsRow
from steward.market.bars import Bars
from steward.market.returns import Returns
from steward.replay.experiment.scoring import stop_fill
from steward.replay.experiment.verdict import judge
from tests.support.environment import steward
from tests.support.model_replies import target
from tests.support.model_server import ModelServer
from tests.support.replaying import (
    FIRST,
    IDLE,
    LAST,
    MANAGER,
    NoisyMinds,
    model_arm,
    prompt_file,
    run_trial,
)

TIGHT = "Give every purchase a very tight stop."


def bars_of(*rows):
    """From the open, the low and the split of each day."""
    opens, lows, splits = np.array(rows, float).T
    days = np.datetime64(FIRST) + np.arange(len(rows))
    return Bars(days, opens, opens, lows, opens, opens, splits, np.zeros(len(rows)))


@pytest.mark.parametrize(
    ("second_day", "stop_today", "sold"),
    [
        ((99, 96, 1), None, None),
        ((99, 94, 1), None, (1, 95)),
        ((80, 79, 1), None, (1, 80)),
        ((50, 48, 2), None, None),
        ((50, 47, 2), None, (1, 95)),
        ((99, 96, 1), 95, (0, 95)),
    ],
)
def test_a_stop_sells_at_its_price_or_after_a_gap_and_never_for_a_split(
    second_day, stop_today, sold
):
    bars = bars_of((100, 90, 1), second_day)
    followed = Returns({"A": bars}, "A").bars_from("A", FIRST, bars.day(1))
    assert stop_fill(followed, 95, stop_today) == sold


def manager_with(change):
    def manager(prompt, brief, report):
        return report.model_copy(
            update={"targets": change(report.targets)} if IDLE in prompt else {}
        )

    return NoisyMinds(noise=0, portfolio_manager=manager)


def tight(targets):
    return [each.model_copy(update={"stop": 1e6}) for each in targets]


def trial_with(recording, days, change):
    return run_trial(recording, days, model_arm(), model_arm(MANAGER, IDLE), manager_with(change))


def test_a_book_that_is_stopped_out_scores_what_the_raw_bars_give(recording):
    step, bars = recording.step(FIRST, Step.MORNING), recorded_bars(recording.journal, FIRST, LAST)
    facts, expected, stopped = step.risk_inputs, 0.0, 0
    for symbol, weight in step.decision.books.final.items():
        own, price = bars[symbol], facts.book.prices[symbol].mid
        stop = price - facts.history[symbol].atr
        row = next((row for row in range(21) if own.low[row] <= stop), None)
        end = own.close[20] if row is None else min(stop, own.open[row]) * 0.9995
        stopped, row = stopped + (row is not None), 20 if row is None else row
        assert not own.dividend[: row + 1].any()
        market = bars["SPY"].close[row] / facts.book.prices["SPY"].mid
        expected += weight * (end / price - market - 0.0005)
    series = trial_with(recording, [FIRST], tight).series
    assert stopped and series["excess_return_20d"].candidate == (pytest.approx(expected),)
    assert series["excess_return_20d"].baseline != (pytest.approx(expected),)


def test_never_investing_earns_interest_and_buying_the_market_earns_the_market(recording):
    rates = [row.cash_rate for row in recording.journal.rows(BarsRow)[1:6]]
    interest = np.prod([(1 + rate) ** (1 / 252) for rate in rates]) - 1
    idle = trial_with(recording, [FIRST], lambda targets: []).series
    assert interest > 0 and idle["net_return_5d"].candidate == (pytest.approx(interest),)
    assert idle["excess_return_5d"].candidate == (0,)

    spy = trial_with(recording, [FIRST], lambda all_: [t for t in all_ if t.symbol == "SPY"]).series
    step = recording.step(FIRST, Step.MORNING)
    weight, price = step.decision.books.final["SPY"], step.risk_inputs.book.prices["SPY"].mid
    market = recorded_bars(recording.journal, FIRST, LAST)["SPY"].close[5] / price - 1
    net = weight * (market - 0.0005) + (1 - weight) * interest
    assert spy["net_return_5d"].candidate == (pytest.approx(net),)
    assert spy["excess_return_5d"].candidate == (pytest.approx(-0.0005 * weight),)


def test_a_change_on_one_day_that_the_rerun_never_makes_is_not_inert(recording):
    trial = trial_with(recording, recording.days()[:20], lambda targets: targets)
    assert (judge(trial).behaviour, judge(trial).outcomes) == ("inert", "inert")
    verdict = judge(replace(trial, days_changed=1))
    assert (verdict.behaviour, verdict.outcomes) == ("inconclusive", "inconclusive")


def test_the_tight_stop_prompt_is_called_changed_and_its_outcome_has_an_interval(home, tmp_path):
    def script(request):
        if request.role != MANAGER:
            return None
        held = {row["symbol"] for row in request.brief["portfolio"]["positions"] or ()}
        free = [row["symbol"] for row in request.brief["candidates"] if row["symbol"] not in held]
        stop = {"stop": 1e6} if TIGHT in request.prompt else {}
        return {"summary": "Scripted.", "targets": [target(free[0], 0.04) | stop]}

    with ModelServer(script) as server:
        prompt = f"{MANAGER}={prompt_file(tmp_path, TIGHT)}"
        options = "--to", "2025-02-14", "--mind", "model", "--yes", "--json", "--home", home.path
        found = json.loads(
            steward("replay", "--prompt", prompt, *options, env=server.environ).stdout
        )
    effects = {effect["metric"]: effect for effect in found["effects"]}
    assert (found["behaviour"], found["differences"]) == ("changed", [])
    assert effects["purchase_stop_atr"]["effect"] == pytest.approx(-1)
    assert effects["excess_return_5d"]["low"] < effects["excess_return_5d"]["high"]
    assert found["outcomes"] != "inert"
