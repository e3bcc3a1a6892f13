"""Writes the generated market as a data folder, and returns its regimes and planted effects."""

import shutil
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from pathlib import Path

from steward.data.generated import news
from steward.data.generated.economy import (
    MAX_STOCKS,
    WARM_UP_SESSIONS,
    Economy,
    GeneratedCompany,
    GeneratedRegime,
    invent_companies,
    invent_economy,
)
from steward.data.generated.events import CompanyEvents, invent_news, invent_reports
from steward.data.generated.filings import OWNERSHIP_HEADER, ownership_rows, write_filings
from steward.data.generated.macro import write_macro
from steward.data.generated.prices import (
    PlantedEffects,
    index_prices,
    inverse_prices,
    stock_prices,
    write_bars,
)
from steward.data.generated.tables import write_table, write_text
from steward.errors import InputError
from steward.market.calendar import Calendar, Session
from steward.market.exchanges import MarketSettings

__all__ = ["GeneratedMarket", "GeneratedRegime", "PlantedEffects", "write_market"]

_MARKER = "GENERATED"
_NOTICE = "Everything in this folder is made up: companies, prices, news, posts and filings."
_SUBFOLDERS = ("bars", "macro", "news", "social", "filings")
_INVERSE_FUND = "INVRZ"
_MAX_YEARS = 40
# Room for at least nine filed quarters, and for the earlier ones that they are compared with.
_HISTORY = timedelta(days=1650)


@dataclass(frozen=True, slots=True)
class GeneratedMarket:
    folder: Path
    seed: int
    symbols: tuple[str, ...]
    """The stocks, without the two funds."""
    benchmark: str
    inverse_fund: str
    crash_day: date | None
    regimes: dict[date, GeneratedRegime]
    """For every session with prices, warm-up included."""
    effects: PlantedEffects


def write_market(
    folder: Path,
    *,
    seed: int,
    first: date,
    last: date,
    stocks: int = 24,
    effects: PlantedEffects = PlantedEffects(),  # noqa: B008 (frozen)
    crash: bool = True,
    exchange: str = "XNYS",
    documents: bool = True,
) -> GeneratedMarket:
    """Write a market for `first` to `last`, after 300 sessions of warm-up.

    The same arguments give the same bytes. `folder` must be new, empty or an earlier generated
    market, which is replaced. `documents=False` leaves out filings and posts and changes nothing
    else.
    """
    if not 1 <= stocks <= MAX_STOCKS:
        raise InputError(f"Cannot generate {stocks} stocks. Ask for 1 to {MAX_STOCKS}.")
    history, sessions = _sessions(exchange, first, last)
    economy = invent_economy(seed, history, sessions, crash=crash)
    companies = invent_companies(seed, stocks)
    market = GeneratedMarket(
        folder=folder,
        seed=seed,
        symbols=tuple(company.symbol for company in companies),
        benchmark=MarketSettings(exchange=exchange).benchmark_symbol,
        inverse_fund=_INVERSE_FUND,
        crash_day=None if economy.crash is None else sessions[economy.crash].day,
        regimes={s.day: regime for s, regime in zip(sessions, economy.regimes, strict=True)},
        effects=effects,
    )
    facts = {"seed": seed, "exchange": exchange, "first": first, "last": last, "stocks": stocks}
    facts |= {"crash_day": market.crash_day or "none", **asdict(effects)}
    try:
        _clear(folder)
        # First, so that an interrupted run leaves a folder that the next one may replace.
        lines = [_NOTICE, "", *(f"{name}: {value}" for name, value in facts.items())]
        write_text(folder / _MARKER, "\n".join(lines) + "\n")
        _write_symbols(market, companies)
        _write_funds(market, economy)
        _write_companies(market, economy, companies, documents=documents)
        write_macro(folder / "macro", economy)
    except OSError as error:
        raise InputError(
            f"Cannot write the generated market to {folder}: {error.strerror or error}. "
            "Choose a writable folder with free space."
        ) from error
    return market


def _sessions(exchange: str, first: date, last: date) -> tuple[list[Session], list[Session]]:
    """The sessions in which companies report, and the later part of them that has prices."""
    if last.year - first.year > _MAX_YEARS:
        raise InputError(f"{first} to {last} is too long. Generate at most {_MAX_YEARS} years.")
    calendar = Calendar(exchange)
    traded = calendar.sessions(first, last)
    if not traded:
        raise InputError(
            f"{exchange} has no session from {first} to {last}. "
            "Choose a first and a last date with a trading day between them."
        )
    before = calendar.sessions(first - _HISTORY, first - timedelta(1))
    return before + traded, before[-WARM_UP_SESSIONS:] + traded


def _clear(folder: Path) -> None:
    if not folder.exists() or not any(folder.iterdir()):
        return
    marker = folder / _MARKER
    if not (marker.is_file() and marker.read_bytes().startswith(_NOTICE.encode())):
        raise InputError(
            f"{folder} holds files that are not a generated market. Choose a new or empty folder."
        )
    for name in _SUBFOLDERS:
        if (folder / name).exists():
            shutil.rmtree(folder / name)


def _write_symbols(market: GeneratedMarket, companies: list[GeneratedCompany]) -> None:
    rows = [
        (company.symbol, company.name, company.sector.name, "stock", 1) for company in companies
    ]
    rows.append((market.benchmark, "Generated Market Index Fund", "Broad Market", "etf", 1))
    rows.append((market.inverse_fund, "Generated Inverse Index Fund", "Broad Market", "etf", -1))
    write_table(market.folder / "symbols.csv", "symbol,name,sector,kind,leverage", rows)


def _write_funds(market: GeneratedMarket, economy: Economy) -> None:
    days = [str(session.day) for session in economy.sessions]
    index = index_prices(economy)
    write_bars(market.folder / "bars" / f"{market.benchmark}.csv", days, index)
    write_bars(market.folder / "bars" / f"{market.inverse_fund}.csv", days, inverse_prices(index))


def _write_companies(
    market: GeneratedMarket, economy: Economy, companies: list[GeneratedCompany], *, documents: bool
) -> None:
    folder, days = market.folder, [str(session.day) for session in economy.sessions]
    headlines = list(news.market_headlines(economy))
    for company in companies:
        reports = invent_reports(economy, company)
        events = CompanyEvents(company, invent_news(economy, company), reports)
        prices = stock_prices(economy, events, market.effects)
        write_bars(folder / "bars" / f"{company.symbol}.csv", days, prices)
        headlines += news.company_headlines(economy, events)
        if documents:
            write_filings(folder / "filings" / company.symbol, economy, events, prices)
    write_table(folder / "news" / "headlines.csv", news.HEADLINES_HEADER, sorted(headlines))
    held = (r for c in companies for r in ownership_rows(market.seed, c, economy.sessions))
    write_table(folder / "ownership.csv", OWNERSHIP_HEADER, held)
    if documents:
        chatter = sorted(row for c in companies for row in news.company_posts(economy, c))
        write_table(folder / "social" / "posts.csv", news.POSTS_HEADER, chatter)
