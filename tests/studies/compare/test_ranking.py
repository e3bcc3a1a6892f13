from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from steward.agents.votes import Action
from steward.core.limits import Limits
from steward.market.bars import Bars
from steward.render.blocks import Table
from steward.studies.compare.books import ComparedBook, MorningSignals, signal_book
from steward.studies.compare.desk_run import (
    COMBINATION,
    DeskConfig,
    DeskRun,
    ModelCost,
    MorningTargets,
)
from steward.studies.compare.ranking import ComparedDesks, Hypothesis, findings, flip_share, rows
from steward.studies.compare.report import caveats, document, verdict
from steward.studies.compare.result import StoredComparison
from steward.studies.journal_window import PriceMatrix

N = 120
DAYS = tuple(date(2025, 1, 1) + timedelta(n) for n in range(N))
DESK = DeskConfig("panel", noise=0.3)
MARKET = np.random.default_rng(0).normal(0.002, 0.01, N)


def book(gross, traded=0.0, exposure=0.5):
    return ComparedBook(tuple(gross), (traded,) * N, (exposure,) * N)


def run(account, **changes):
    nothing = (None,) * N
    market, signals = book(MARKET, exposure=1), {COMBINATION: account}
    parts = (0.0,) * N, signals, nothing, nothing, ModelCost(10, 1.5, 0), "backtest", ()
    return replace(DeskRun(DAYS, account, market, "SPY", *parts), **changes)


def concluded(runs, trials=1, **baselines):
    field = ComparedDesks(tuple(runs), ())
    about = 1, "0" * 10, datetime(2026, 1, 1, tzinfo=UTC), "1", DAYS[0], DAYS[-1], N, 1
    figures = tuple(rows(field, runs, baselines, trials)), tuple(findings(field, runs, baselines))
    return StoredComparison(*about, "backtest", (), *figures, (), trials, Decimal(0))


def found(result, question):
    return next(each for each in result.findings if each.question is question)


def test_costs_are_charged_on_each_side_and_reruns_give_a_median_and_a_range():
    reruns = [run(book([daily] * N, traded=0.1)) for daily in (0.001, 0.0, 0.004)]
    row = concluded({DESK: reruns}).rows[0]
    assert row.returns == pytest.approx({0: 1.001**N - 1, 10: 1.0009**N - 1, 20: 1.0008**N - 1})
    assert (row.worst, row.best) == pytest.approx((0.9999**N - 1, 1.0039**N - 1))
    assert row.turnover == pytest.approx(12.6)


def test_holding_half_of_a_rising_market_is_inconclusive_and_a_planted_edge_is_found():
    idle = concluded({DESK: [run(book(MARKET / 2))]})
    assert verdict(idle)[0].startswith("Inconclusive")
    for edge, word in ((0.001, "Ahead of"), (-0.001, "Behind")):
        assert verdict(concluded({DESK: [run(book(MARKET / 2 + edge))]}))[0].startswith(word)


def test_identical_reruns_add_no_evidence():
    one = run(book(MARKET / 2 + np.random.default_rng(1).normal(0, 0.003, N)))
    alone, many = (found(concluded({DESK: [one] * n}), Hypothesis.MARKET) for n in (1, 8))
    assert many.comparison.p_value == pytest.approx(alone.comparison.p_value)


def test_more_configurations_deflate_the_same_sharpe_ratio():
    runs = {DESK: [run(book(MARKET))]}
    few, many = (concluded(runs, trials).rows[0] for trials in (1, 50))
    assert few.sharpe == many.sharpe
    assert few.deflated > 0.95 > many.deflated


def test_only_the_invested_part_is_charged_the_cash_rate():
    ratios = [
        concluded({DESK: [run(book(MARKET * share, exposure=share), cash_rates=(0.05,) * N)]})
        .rows[0]
        .sharpe
        for share in (0.1, 1)
    ]
    assert ratios[0] == pytest.approx(ratios[1])
    assert ratios[0] < concluded({DESK: [run(book(MARKET))]}).rows[0].sharpe


@pytest.mark.parametrize("seed", range(5))
def test_a_fixed_blend_returns_what_its_matched_blend_does_and_shows_no_gap(seed):
    weight, rate = np.random.default_rng(seed).uniform((0.02, 0.01), (0.98, 0.1))
    account = replace(book(MARKET * weight, exposure=weight), idle=(1 - weight,) * N)
    market = replace(book(MARKET, exposure=1), idle=(0.0,) * N)
    runs = {DESK: [run(account, market=market, cash_rates=(rate,) * N)]}

    result = concluded(runs, index=market)

    matched = np.prod(1 + weight * MARKET + (1 - weight) * ((1 + rate) ** (1 / 252) - 1)) - 1
    desk, held, *_ = result.rows
    assert desk.returns[10] == pytest.approx(matched)
    assert desk.interest == pytest.approx(matched - (np.prod(1 + weight * MARKET) - 1))
    assert (held.interest, held.sharpe) == (0, pytest.approx(desk.sharpe))
    for question in Hypothesis.MARKET, Hypothesis.BASELINE:
        assert found(result, question).comparison.effect == 0


def test_a_desk_is_tested_against_a_baseline_only_if_that_ever_invested():
    baselines = {"MACD": book(MARKET / 4 + 0.001, exposure=0.25), "idle": book([0] * N, exposure=0)}

    result = concluded({DESK: [run(book(MARKET / 2))]}, **baselines)

    assert [f.baseline for f in result.findings if f.baseline] == ["MACD"]
    assert found(result, Hypothesis.BASELINE).comparison.effect == pytest.approx(-0.002)
    assert "Behind a baseline at the same mean exposure: panel (MACD)." in verdict(result)


def test_a_longer_debate_is_judged_against_the_shortest():
    short, long = (DeskConfig("debate", noise=0.3, rounds=n) for n in (1, 3))
    result = concluded({short: [run(book(MARKET))], long: [run(book(MARKET + 0.001))]})
    assert found(result, Hypothesis.ROUNDS).comparison.effect == pytest.approx(0.001)
    assert "More debate raised the return: debate, 3 rounds." in verdict(result)


def test_disagreement_is_found_where_planted_and_seldom_in_overlapping_noise():
    def sign(seed, gap):
        overlapping = np.convolve(
            np.random.default_rng(seed).normal(0, 0.03, N + 4), [1] * 5, "valid"
        )
        mistakes = tuple((0.5 + gap + luck, 0.5) for luck in overlapping)
        result = concluded({DESK: [run(book(MARKET), mistakes=mistakes)]})
        return found(result, Hypothesis.DISAGREEMENT).comparison.significant

    assert sign(0, 0.1)
    assert sum(sign(seed, 0) for seed in range(40)) <= 5


def test_a_flip_is_counted_once_and_a_failed_morning_is_no_flip():
    buy = Action.BUY
    one = (
        MorningTargets((), {"A": buy, "B": buy}),
        MorningTargets(("A", "B"), {}),
        MorningTargets((), {"C": buy}),
    )
    other = MorningTargets((), {"A": buy}), MorningTargets(("A",), {"B": buy}), None
    reruns = [run(book(MARKET), choices=choices) for choices in (one, other)]
    assert flip_share(reruns) == 0.5
    assert flip_share(reruns[:1]) is None


def test_a_desk_that_never_trades_and_calls_that_failed_are_named():
    result = concluded({DESK: [run(book([0.0] * N, exposure=0), bill=ModelCost(3, None, 2))]})
    assert result.rows[0].sharpe is None
    assert "Never traded in most reruns: panel" in caveats(result)[0]
    assert "panel: 2" in caveats(result)[1]
    tables = [block for block in document(result).body if isinstance(block, Table)]
    assert "no price" in tables[1].rows[0]


def test_a_signal_earns_only_what_follows_the_morning_price_and_survives_a_split():
    closes, splits = np.array([110.0, 60.5, 70.0]), np.array([1.0, 2.0, 1.0])
    bars = Bars(np.array(DAYS[:3], "M8[D]"), *[closes] * 4, np.ones(3), splits, np.zeros(3))
    days = [SimpleNamespace(day=DAYS[n], start=n - 1, row=n) for n in range(3)]
    record = SimpleNamespace(matrix=PriceMatrix(DAYS[:3], {"A": bars}, "A", [0] * 3), days=days)
    mornings = {
        DAYS[0]: MorningSignals({"A": {"quant": 0.5, "value": -0.5}}, {"A": 100}, 0.9),
        DAYS[2]: MorningSignals({"A": {"quant": -0.5}}, {"A": 60.5}, 0.9),
    }
    alone = signal_book(record, mornings, ["quant"], Limits())
    assert alone.gross == pytest.approx((0.02, 0.022 / 1.02, 0))
    assert alone.traded == pytest.approx((0.2, 0, 0.242 / 1.042))
    assert alone.exposures[-1] == 0
    assert not any(signal_book(record, mornings, ["quant", "value"], Limits()).exposures)
