from datetime import date, timedelta

import empyrical
import numpy as np
import pytest
from sqlalchemy import Engine, event

from steward.errors import InputError
from steward.journal.records import MindKind, ModelCall, Outcome, Step
from steward.journal.tables import CallRow
from steward.market.bars import Bar
from steward.render.blocks import Table
from steward.studies.attribution import report as rescore_report
from steward.studies.attribution.result import rescore
from steward.studies.performance import report as performance_report
from steward.studies.performance.breakdown import ReturnSource
from steward.studies.performance.report import write_page, write_report
from steward.studies.performance.result import Benchmark, Skill, report
from tests.support.scripted_journal import CASH, MONDAY, Script


def blended(folder, days, weight=0.6, alpha=0.0, noise=0.0, seed=3, **options):
    """An account that holds `weight` in SPY from each close to the next, and earns no interest."""
    # A low price makes whole shares as good as fractions.
    script, random, price = Script(folder, **options), np.random.default_rng(seed), 1e-3
    for _ in range(days + 1):
        price *= 1 + random.normal(0.0005, 0.01)
        script.cash += script.equity * (alpha + random.normal(0, noise))
        held = script.shares.get("SPY", 0)
        script.trade("SPY", round(weight * (script.cash / price + held)) - held, price)
        script.close(SPY=price)
    return script


def after_the_first_day(script):
    return script.record(first=MONDAY + timedelta(1))


def called(script, model, cost_micros=0):
    call = CallRow(
        **script.when(),
        step=Step.MORNING,
        role="technical",
        mind=MindKind.MODEL,
        outcome=Outcome.FAILED,
        summary="",
        brief_hash="",
        dropped=(),
        exchange=ModelCall("anthropic", model, None, 1),
        cost_micros=cost_micros,
    )
    script.add(call)


@pytest.mark.parametrize("seed", range(6))
def test_a_fixed_blend_has_no_advantage_over_its_matched_benchmarks(tmp_path, seed):
    weight, rate = np.random.default_rng(seed).uniform((0.02, 0.01), (0.98, 0.1))
    found = report(after_the_first_day(blended(tmp_path, 70, weight, seed=seed, cash_rate=rate)))

    for name in Benchmark.BETA_MATCHED, Benchmark.EXPOSURE_MATCHED:
        matched = found.benchmarks[name]
        assert matched.weight == pytest.approx(weight, abs=1e-5)
        assert matched.returns == pytest.approx(np.add(found.returns, found.interest), abs=1e-8)
        assert matched.advantage.effect == pytest.approx(0, abs=1e-9)
        assert not matched.advantage.significant
    market = found.benchmarks[Benchmark.BENCHMARK].performance
    assert found.performance.sharpe.ratio == pytest.approx(market.sharpe.ratio, abs=1e-4)
    assert found.performance.total_return == pytest.approx(found.end_equity / CASH - 1)
    for source in ReturnSource.TIMING, ReturnSource.SELECTION, ReturnSource.OTHER:
        assert found.breakdown.of(source) == pytest.approx(0, abs=1e-7)
    assert found.verdict.skill is Skill.INCONCLUSIVE
    assert performance_report.verdict(found).startswith("Inconclusive")


def test_an_account_of_cash_alone_ties_with_cash_and_has_no_sharpe_ratio(tmp_path):
    script = Script(tmp_path)
    for day in range(70):
        script.cash_rate = 0.03 + day / 10_000
        script.close(SPY=100 + day % 3)

    found, rescored = report(script.record()), rescore(script.record())

    assert (found.performance.total_return, found.performance.sharpe) == (0, None)
    assert found.benchmarks[Benchmark.BETA_MATCHED].advantage.effect == 0
    assert found.verdict.skill is Skill.INCONCLUSIVE
    for book in rescored.books.values():
        assert book.with_interest == pytest.approx(found.with_interest.total_return)


def test_the_wait_is_for_a_fixed_edge_whatever_gap_was_seen(tmp_path):
    def verdict(alpha):
        (folder := tmp_path / str(alpha)).mkdir()
        return report(after_the_first_day(blended(folder, 100, alpha=alpha, noise=0.004))).verdict

    one, other = verdict(0.0), verdict(0.0002)

    assert "too short to show skill" in performance_report.verdict(
        report(after_the_first_day(blended(tmp_path, 100, noise=0.004)))
    )
    assert one.more_days_needed == pytest.approx(other.more_days_needed, rel=0.01)
    assert one.least_detectable_edge == pytest.approx(2.8 * 0.004 / 10 * 252, rel=0.15)
    needed = 100 * (one.least_detectable_edge / one.edge_sought) ** 2
    assert 100 + one.more_days_needed == pytest.approx(needed, rel=0.03)


def test_another_benchmark_counts_its_dividends_and_must_have_prices_throughout(tmp_path):
    script = Script(tmp_path)
    script.close(SPY=100, SMH=Bar(40, 50, 40, 50))
    script.close(SPY=100, SMH=Bar(27, 27, 27, 27, split=2, dividend=0.5), NEW=10)
    window = script.record()

    found = report(window, others=["smh"])

    assert found.other_benchmarks["SMH"].returns == pytest.approx((0.25, 0.1))
    assert ("SMH", "+37.50%") in [row[:2] for row in performance_report.returns(found)[1].rows]
    with pytest.raises(InputError, match=r"no prices for 'SMHH'.*such as SMH"):
        report(window, others=["SMHH"])
    with pytest.raises(InputError, match="NEW only from 2024-03-05"):
        report(window, others=["NEW"])


@pytest.mark.parametrize(
    ("days", "alpha", "skill"),
    [(100, 0.002, Skill.AHEAD), (100, -0.002, Skill.BEHIND), (30, 0.002, Skill.TOO_SHORT)],
)
def test_a_planted_edge_is_found_only_on_a_long_enough_record(tmp_path, days, alpha, skill):
    window = after_the_first_day(blended(tmp_path, days, alpha=alpha, noise=0.002))

    assert report(window).verdict.skill is skill
    assert report(window, trials=10_000).verdict.skill in (Skill.INCONCLUSIVE, Skill.TOO_SHORT)


def test_a_few_days_are_not_shown_as_a_year(tmp_path):
    found = report(blended(tmp_path, 4).record())

    tables = [b for b in performance_report.account_blocks(found) if isinstance(b, Table)]

    cells = {row[0]: row for table in tables for row in table.rows}
    assert found.performance.sharpe and cells["Account"][2] == "n/a"
    assert cells["Turnover"][1] == "0.31 times equity in these days, one way"


def test_figures_of_a_window_agree_with_empyrical(tmp_path):
    script = blended(tmp_path, 80, noise=0.004, cash_rate=0.04)
    whole = report(script.record())
    found = report(script.record(whole.dates[20], whole.dates[59]))
    equity = np.array(whole.equity[19:60])
    own, market = equity[1:] / equity[:-1] - 1, whole.benchmarks[Benchmark.BENCHMARK].returns[20:60]

    figures = found.performance
    assert figures.total_return == pytest.approx(empyrical.cum_returns_final(own))
    assert figures.cagr == pytest.approx(empyrical.annual_return(own))
    assert figures.volatility == pytest.approx(empyrical.annual_volatility(own))
    assert figures.max_drawdown == pytest.approx(-empyrical.max_drawdown(own))
    cash = 1.04 ** (1 / 252) - 1
    assert figures.sharpe.ratio == pytest.approx(empyrical.sharpe_ratio(own + 0.4 * cash, cash))
    assert figures.beta == pytest.approx(empyrical.beta(own, np.array(market)))
    assert figures.beta != pytest.approx(whole.performance.beta)


def test_fill_rate_slippage_turnover_and_model_cost(tmp_path):
    script = Script(tmp_path)
    script.trade("A", 100, 100.1, decided=100, wanted=300, fee=2)
    script.trade("B", 100, 100.3, decided=100)
    called(script, "claude-opus-5-6", 2_500_000)
    script.close(A=100, B=100)

    found = report(script.record())

    done = found.execution
    assert (done.trades_decided, done.trades_completed, done.fill_rate, done.fees) == (2, 1, 0.5, 2)
    assert done.slippage_bps == pytest.approx(20)
    assert done.turnover == pytest.approx(20_040 / 2 / script.equity * 252)
    assert (found.models.dollars, found.models.share_of_equity) == (2.5, 2.5 / CASH)


def test_benchmarks_and_cash_earn_through_missed_days(tmp_path):
    script = Script(tmp_path, cash_rate=0.05)
    script.close(SPY=100)
    script.close(SPY=110, closed=False)
    script.close(SPY=121)
    script.close(SPY=500, marked=False)

    found = report(after_the_first_day(script))

    half = 0.21 / 2 + (1.05 ** (2 / 252) - 1) / 2
    assert found.benchmarks[Benchmark.HALF].returns == pytest.approx((half,))


@pytest.mark.parametrize(
    ("provenance", "label"),
    [
        ({"live": True}, "live"),
        ({"generated": True}, "backtest, generated prices"),
        ({}, "backtest, survivor universe, before the training cutoff"),
    ],
)
def test_every_table_says_what_kind_of_evidence_it_is(tmp_path, provenance, label):
    script = Script(tmp_path, **provenance)
    called(script, "claude-opus-5-6")
    script.close(SPY=100)
    own, rescored = report(script.record()), rescore(script.record())

    assert str(performance_report.returns(own)[0]).endswith(f"({label})")
    headings = [str(b) for b in rescore_report.blocks(rescored) if type(b).__name__ == "Heading"]
    assert headings and all(f"(re-scored {own.evidence} record" in heading for heading in headings)


def test_only_days_up_to_a_known_cutoff_are_flagged_and_an_unknown_one_is_named(tmp_path):
    script = Script(tmp_path, first=date(2026, 6, 29))
    for _ in range(4):
        called(script, "claude-haiku-5-5")
        called(script, "home-made")
        script.close(SPY=100)

    scope = report(script.record()).scope

    assert scope.days_before_cutoff == 2
    assert any("home-made is unknown" in caveat for caveat in scope.caveats)


def test_one_day_in_another_currency_with_no_benchmark_makes_a_page(tmp_path):
    script = Script(tmp_path, currency="JPY")
    called(script, "<script>alert(1)</script>", 10)
    script.close(A=100, B=100)
    window = script.record()

    write_page(report(window), rescore(window), tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert report(window).models.share_of_equity is None
    for words in "too short to show skill", "100,000.00 JPY", "the mean of the universe stands in":
        assert words in page
    assert "<script>alert(1)" not in page


def test_a_journal_with_no_marked_day_has_nothing_to_score(tmp_path):
    script = Script(tmp_path)
    script.close(A=100, marked=False)

    assert script.record() is None
    write_report(script.journal, tmp_path / "page.html")
    assert "Nothing to score yet" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_window_outside_the_record_names_the_dates_that_there_are(tmp_path):
    with pytest.raises(InputError, match="runs from 2024-03-04 to 2024-03-05"):
        blended(tmp_path, 1).record(first=date(2030, 1, 1))


def test_a_window_costs_the_database_the_same_on_a_journal_ten_times_as_long(tmp_path):
    def steps(days, skipped):
        (folder := tmp_path / f"{days}-{skipped}").mkdir()
        script, counted = Script(folder), []
        for _ in range(days):
            script.say("technical", {"SPY": 1})
            script.decide({"SPY": 100})
            script.trade("SPY", 1, 100)
            called(script, "claude-opus-5-6")
            script.close(SPY=100)
        script.record(last=MONDAY)

        def count(connection):
            connection.connection.set_progress_handler(lambda: counted.append(1), 10)

        event.listen(Engine, "begin", count)
        try:
            first = MONDAY + timedelta(weeks=skipped)
            window = script.record(first, first + timedelta(weeks=4))
            report(window), rescore(window)
        finally:
            event.remove(Engine, "begin", count)
        return len(counted)

    assert steps(days=400, skipped=40) < 1.1 * steps(days=40, skipped=3)
