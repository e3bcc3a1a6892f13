import json
import re
from dataclasses import astuple
from datetime import UTC, date, datetime
from xml.etree import ElementTree

import pandas as pd
import pytest

from steward.data.edgar.folder import FilingFolder
from steward.data.files.folder import DataFolder
from steward.data.generated.economy import MAX_STOCKS, GeneratedRegime, invent_companies
from steward.data.generated.market import write_market
from steward.errors import InputError
from steward.market.calendar import Calendar
from steward.market.evidence import CASH_RATE_SERIES, MACRO_SERIES, MONTHLY_SERIES, MOOD_SERIES

FIRST, LAST = date(2025, 1, 2), date(2025, 6, 30)


def small(folder, **changes):
    return write_market(folder, **{"seed": 3, "first": FIRST, "last": LAST, "stocks": 2} | changes)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def bars(market, symbol):
    return pd.read_csv(market.folder / "bars" / f"{symbol}.csv", index_col="date")


def series(market, name):
    return pd.read_csv(market.folder / "macro" / f"{name}.csv", index_col="observation_date")[name]


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return write_market(tmp_path_factory.mktemp("market"), seed=3, first=FIRST, last=LAST)


def test_the_seed_alone_decides_the_bytes(tmp_path):
    one, again = (contents(small(tmp_path / name).folder) for name in "ab")
    other = contents(small(tmp_path / "c", seed=-4).folder)
    assert one == again
    assert one["bars/SPY.csv"] != other["bars/SPY.csv"]
    assert b"made up" in one["GENERATED"] and b"seed: 3\n" in one["GENERATED"]


def test_leaving_out_documents_changes_nothing_else(tmp_path):
    full = contents(small(tmp_path / "full").folder)
    bare = contents(small(tmp_path / "bare", documents=False).folder)
    assert bare == {k: v for k, v in full.items() if not k.startswith(("filings/", "social/"))}


def test_an_earlier_generated_market_is_replaced_whole(tmp_path):
    small(tmp_path / "used", stocks=4, seed=9)
    assert contents(small(tmp_path / "used").folder) == contents(small(tmp_path / "new").folder)


def test_a_folder_of_real_data_is_left_alone(tmp_path):
    (tmp_path / "bars").mkdir()
    (tmp_path / "bars" / "SPY.csv").write_text("mine")
    with pytest.raises(InputError, match="new or empty folder"):
        small(tmp_path)
    with pytest.raises(InputError, match="Cannot write"):
        small(tmp_path / "bars" / "SPY.csv")
    assert contents(tmp_path) == {"bars/SPY.csv": b"mine"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stocks": 0}, "Ask for 1 to"),
        ({"stocks": MAX_STOCKS + 1}, "Ask for 1 to"),
        ({"last": date(2024, 1, 2)}, "no session"),
        ({"first": date(2025, 1, 4), "last": date(2025, 1, 5)}, "no session"),
        ({"last": date(2125, 1, 2)}, "too long"),
        ({"exchange": "NOPE"}, "Unknown exchange"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        small(tmp_path, **changes)
    assert not contents(tmp_path)


def test_bars_are_sound_and_follow_the_calendar(market):
    days = [str(s.day) for s in Calendar().sessions(min(market.regimes), LAST)]
    assert days.index(str(FIRST)) == 300
    listed = pd.read_csv(market.folder / "symbols.csv")
    assert set(listed.symbol) == {*market.symbols, market.benchmark, market.inverse_fund}
    assert listed[listed.kind == "stock"].sector.nunique() >= 6
    for symbol in listed.symbol:
        table = bars(market, symbol)
        assert list(table.index) == days
        assert (table > 0).all(axis=None)
        assert (table.high >= table[["open", "close"]].max(axis=1)).all()
        assert (table.low <= table[["open", "close"]].min(axis=1)).all()


def test_every_company_has_its_own_ticker_and_name():
    companies = invent_companies(0, MAX_STOCKS)
    assert len({c.symbol for c in companies}) == len({c.name for c in companies}) == MAX_STOCKS


def test_the_crash_falls_mostly_in_the_session_and_costs_a_half_invested_book_3_percent(market):
    day, index = str(market.crash_day), bars(market, market.benchmark)
    assert (market.crash_day - FIRST) / (LAST - FIRST) == pytest.approx(2 / 3, abs=0.03)
    assert index.close.pct_change()[day] == pytest.approx(-0.10, abs=0.001)
    assert index.close[day] / index.open[day] - 1 < -0.07
    losses = sorted(bars(market, symbol).close.pct_change()[day] for symbol in market.symbols)
    assert 0.5 * sum(losses[-10:]) / 10 < -0.03


def test_the_crash_can_be_left_out(tmp_path):
    market = small(tmp_path, crash=False, documents=False)
    assert market.crash_day is None
    assert bars(market, market.benchmark).close.pct_change().min() > -0.08


def test_the_inverse_fund_mirrors_the_index(market):
    index, inverse = (bars(market, s).close.pct_change() for s in ("SPY", market.inverse_fund))
    assert (index + inverse).abs().max() < 0.0005


def test_stress_shows_in_prices_and_in_the_macro_series(market):
    stressed = pd.Series(
        {str(day): r is GeneratedRegime.STRESSED for day, r in market.regimes.items()}
    )
    returns = bars(market, market.benchmark).close.pct_change().drop(str(market.crash_day))
    assert returns[stressed].std() > 1.5 * returns[~stressed].std()
    for name, direction in (("VIXCLS", 1), ("BAMLH0A0HYM2", 1), ("FEAR_GREED", -1)):
        assert direction * series(market, name).corr(stressed) > 0.5


def test_each_series_keeps_its_cadence(market):
    months = list(pd.date_range("2023-10-01", "2025-05-01", freq="MS").strftime("%Y-%m-%d"))
    for name in (*MACRO_SERIES, CASH_RATE_SERIES, *MOOD_SERIES):
        periods = list(series(market, name).dropna().index)
        if name in MONTHLY_SERIES:
            assert periods[-len(months) :] == months
        else:
            assert periods == [str(day) for day in market.regimes]
    assert series(market, "CPILFESL").pct_change(12).dropna().between(0, 0.06).all()


def test_news_and_posts_hold_the_noise_that_readers_must_handle(market):
    news = pd.read_csv(market.folder / "news" / "headlines.csv")
    assert news.symbol.isna().any()
    assert news.groupby([news.published_utc.str[:10], "headline"]).source.nunique().max() > 1
    posts = pd.read_csv(market.folder / "social" / "posts.csv")
    new = posts[posts.account_age_days < 7]
    assert new.groupby([new.published_utc.str[:10], "symbol"]).size().min() >= 12


def test_company_facts_match_the_index_and_add_up(market):
    for symbol in market.symbols:
        folder = market.folder / "filings" / symbol
        index = pd.read_csv(folder / "index.csv", dtype=str)
        reports = index[index.form != "4"]
        assert index.accession.is_unique
        assert (reports.accepted_utc < str(FIRST)).sum() >= 9
        facts = json.loads((folder / "companyfacts.json").read_text())["facts"]
        rows = facts["us-gaap"]["Revenues"]["units"]["USD"]
        assert {row["accn"] for row in rows} == set(reports.accession)
        assert all(row["start"] < row["end"] < row["filed"] for row in rows)
        spans = {(row["start"], row["end"]): row["val"] for row in rows}
        assert all(spans[row["start"], row["end"]] == row["val"] for row in rows)
        second, half = sorted([r for r in rows if r["fp"] == "Q2"][-2:], key=lambda r: r["val"])
        first = min(span for span in spans if span[0] == half["start"])
        assert spans[first] + second["val"] == half["val"]


def test_documents_have_the_sections_and_trades_of_real_ones(market):
    codes = set()
    for index in market.folder.glob("filings/*/index.csv"):
        for row in pd.read_csv(index, dtype=str).itertuples():
            text = (index.parent / row.document).read_text()
            if row.form == "4":
                form = ElementTree.fromstring(text)
                codes.add(form.findtext(".//transactionCode"))
                assert form.findtext(".//transactionDate/value") < row.accepted_utc[:10]
            else:
                item = 7 if row.form == "10-K" else 2
                assert re.search(rf"(?s)Item {item}\. Management.*(guidance|outlook).*Item", text)
                assert re.search(r"(?s)Item 1A\. Risk Factors.*Item", text)
    assert codes == {"P", "S"}


def test_it_reads_as_a_data_folder_with_every_source(market):
    folder = DataFolder(market.folder)
    sources = folder.sources()
    long_ago, end = datetime(2020, 1, 1, tzinfo=UTC), datetime(2025, 7, 2, tzinfo=UTC)
    assert folder.generated
    assert not any(reading.notes for reading in folder.readings)
    assert sources.instruments[market.inverse_fund].leverage == -1
    read = sources.bars.bars(market.symbols, LAST, 1000)
    assert [len(read[symbol]) for symbol in market.symbols] == [len(market.regimes)] * 24
    headlines = sources.news[0].headlines(long_ago, end)
    assert {h.symbols for h in headlines} == {(), *((symbol,) for symbol in market.symbols)}
    assert min(post.account_age_days for post in sources.social[0].posts(long_ago, end)) == 0
    for name in (*MACRO_SERIES, CASH_RATE_SERIES, *MOOD_SERIES):
        assert len(sources.macro.series(name, end, 15)) == 15
    assert len(sources.companies.ownership(market.symbols[0], end)) == 2


def test_the_filing_reader_finds_every_figure_section_and_trade(market):
    reader = FilingFolder(market.folder)
    long_ago, start = datetime(2020, 1, 1, tzinfo=UTC), datetime(2025, 1, 2, tzinfo=UTC)
    for symbol in market.symbols:
        assert None not in astuple(reader.financials(symbol, start))
        for filing in reader.filings(symbol, long_ago, start)[-4:]:
            text = " ".join(excerpt.text for excerpt in reader.excerpts(filing))
            assert "Revenue for the quarter" in text and "could" in text
        forms = list((market.folder / "filings" / symbol).glob("*.xml"))
        assert len(reader.insider_trades(symbol, long_ago, start.replace(2026))) == len(forms)


def test_another_exchange_brings_its_calendar_and_benchmark(tmp_path):
    market = small(tmp_path, exchange="XHKG")
    days = bars(market, "2800.HK").index
    assert "2025-01-29" not in days and "2025-01-20" in days
