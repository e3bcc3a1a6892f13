from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from steward.data.generated.market import write_market
from steward.data.generated.prices import PlantedEffects
from steward.journal.records import MARKET, Step
from steward.studies.attribution.analysts import (
    OpinionStrength,
    calibration,
    information,
    read_scores,
)
from steward.studies.attribution.result import BookName, rescore
from tests.support.planted import BAD_NEWS, GOOD_NEWS, tone
from tests.support.scripted_journal import Script

FIRST = date(2025, 1, 2)


def a_year_of_opinions(folder, effects):
    """One analyst ranks by momentum and one by recent headlines, each from the days before."""
    market = write_market(
        folder / "market",
        seed=1,
        first=FIRST,
        last=date(2025, 12, 31),
        effects=effects,
        documents=False,
    )
    files = {s: market.folder / "bars" / f"{s}.csv" for s in (*market.symbols, "SPY")}
    closes = pd.DataFrame({s: pd.read_csv(file, index_col=0).close for s, file in files.items()})
    # The last month is skipped, since drift after a headline is momentum of a kind.
    momentum = closes[list(market.symbols)].pct_change(126).shift(21).rank(axis=1, pct=True) - 0.5
    news = pd.read_csv(market.folder / "news" / "headlines.csv").dropna(subset="symbol")
    news["tone"] = tone(news.headline, GOOD_NEWS, BAD_NEWS)
    published, script = news.published_utc.str[:10], Script(folder, FIRST, generated=True)
    for day in closes.index[closes.index >= str(FIRST)]:
        script.day = date.fromisoformat(day)
        recent = news[(published < day) & (published >= str(script.day - timedelta(7)))]
        script.say("technical", momentum.loc[day].to_dict())
        script.say("news", np.sign(recent.groupby("symbol").tone.sum()).astype(float).to_dict())
        script.close(**closes.loc[day])
    window = script.record()
    return window, read_scores(window, ("standard",))


@pytest.mark.parametrize(
    ("effects", "skilled"),
    [
        (PlantedEffects(news_drift=0, earnings_drift=0), {"technical"}),
        (PlantedEffects(momentum=0, earnings_drift=0), {"news"}),
    ],
)
def test_planted_effects_are_recovered_and_absent_ones_are_not(tmp_path, effects, skilled):
    window, scores = a_year_of_opinions(tmp_path, effects)

    found = [each for each in information(window, scores) if each.adjusted_p <= 0.05]

    assert {each.role for each in found} == skilled
    assert all(each.coefficient.low > 0 for each in found)
    hits = {(c.role, c.call): c.beat_benchmark for c in calibration(window, scores)}
    if "news" in skilled:
        assert (
            hits["news", OpinionStrength.STRONGLY_BULLISH]
            > hits["news", OpinionStrength.STRONGLY_BEARISH]
        )


def test_an_analyst_earns_nothing_for_a_move_on_the_day_of_the_opinion(tmp_path):
    script, random = Script(tmp_path), np.random.default_rng(0)
    prices = dict.fromkeys("ABCDEFGH", 100.0)
    for _ in range(60):
        moves = dict(zip(prices, random.normal(0, 0.02, len(prices)), strict=True))
        prices = {symbol: price * (1 + moves[symbol]) for symbol, price in prices.items()}
        script.say("technical", moves)
        script.close(SPY=100, **prices)
    window = script.record()

    found = information(window, read_scores(window, ("standard",)))

    assert found[0].coefficient.low < 0 < found[0].coefficient.high
    assert [each.coefficient.horizon for each in found] == [1, 5, 20]


@pytest.mark.parametrize("foresight", [True, False])
def test_a_view_of_the_market_gets_credit_for_timing_and_not_for_drift(tmp_path, foresight):
    script, random = Script(tmp_path), np.random.default_rng(0)
    moves = random.normal(0.01, 0.01, 81)
    views = moves[1:] * 10 if foresight else random.uniform(0.5, 1, 80)
    for price, view in zip(100 * np.cumprod(1 + moves), views, strict=False):
        script.say("macro", {MARKET: view})
        script.close(SPY=price)
    window = script.record()

    next_day = information(window, read_scores(window, ("standard",)))[0]

    assert next_day.market_timing
    assert next_day.coefficient.significant is foresight


def test_the_ratings_book_holds_names_rated_bullish_while_the_rating_is_in_force(tmp_path):
    script = Script(tmp_path)
    script.say("earnings", {"A": 0.5}, Step.PREMARKET, until=script.day + timedelta(1))
    script.close(A=100, B=100, C=100)
    second = script.day
    script.decide({})
    script.say("technical", {"B": 0.2, "C": -0.9})
    script.say("news", {"C": 0.3})
    script.say("evening", {"C": 1})
    script.close(A=100, B=100, C=100)
    script.say("technical", {"B": -0.2})
    script.close(A=110, B=120, C=10)

    book = rescore(script.record(first=second), 10).books[BookName.BUY_RATINGS]

    assert book.returns == pytest.approx((-0.001, 1.15 * 0.999 - 1))
    assert book.exposures == pytest.approx((1, 0))


def test_a_manager_who_only_holds_less_of_the_analysts_buys_adds_nothing_to_them(tmp_path):
    script = Script(tmp_path, cash_rate=0.05)
    for day in range(12):
        prices = {"A": 100 * 1.01**day, "SPY": 100}
        script.say("technical", {"A": 1})
        script.decide(prices, {"A": 0.2 + day / 50})
        script.close(**prices)

    found = rescore(script.record())

    all_in, matched = found.books[BookName.BUY_RATINGS], found.books[BookName.BUY_RATINGS_MATCHED]
    assert matched.exposures == pytest.approx(found.books[BookName.INTENDED].exposures)
    assert found.manager_over_analysts.effect == pytest.approx(0, abs=1e-12)
    assert all_in.with_interest > 2 * matched.with_interest
