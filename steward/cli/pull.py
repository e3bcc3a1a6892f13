"""`steward data pull`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME
from steward.cli.output import console, print_json, progress
from steward.cli.record import open_home
from steward.errors import InputError, explaining_os_errors
from steward.market.clock import WallClock
from steward.market.symbols import is_symbol, normal_symbol
from steward.render.wording import plain

if TYPE_CHECKING:
    from steward.core.instruments import Instrument
    from steward.data.pull import Pulled
    from steward.home import Home
    from steward.market.exchanges import MarketSettings

commands = typer.Typer()


class DataKind(StrEnum):
    BARS = "bars"
    MACRO = "macro"
    FILINGS = "filings"
    NEWS = "news"


_NEEDS = {
    DataKind.MACRO: "FRED_API_KEY",
    DataKind.FILINGS: "EDGAR_USER_AGENT",
    DataKind.NEWS: "ALPACA_API_KEY",
}
_ALPACA_KEYS = "ALPACA_API_KEY", "ALPACA_SECRET_KEY"
_EARLIEST = date(1970, 1, 2)


@commands.command()
def pull(
    folder: Annotated[Path, typer.Argument(help="The data folder to fill or update.")],
    symbols: Annotated[
        str | None,
        typer.Option(help="Like AAPL,SPY. Unset: those in the folder, or else the universe."),
    ] = None,
    first: options.FirstDay = None,
    only: Annotated[
        list[DataKind] | None,
        typer.Option(metavar="PART", help="Just bars, macro, filings or news."),
    ] = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Fetch daily bars, and macro series, filings and news where their keys are set.

    Bars come from Alpaca if its keys are set, and otherwise from Yahoo.
    """

    this_home = open_home(home)
    environ = this_home.environ
    lacking = {part: name for part, name in _NEEDS.items() if not environ.get(name)}
    if asked := [part for part in only or () if part in lacking]:
        raise InputError(f"Fetching {asked[0]} needs {lacking[asked[0]]}. Set it, or drop --only.")
    parts = [part for part in only or DataKind if part not in lacking]
    if not only and DataKind.NEWS in parts and not this_home.settings.sources.alpaca_news:
        parts.remove(DataKind.NEWS)
    with explaining_os_errors(f"Cannot write to {folder}", "Choose another folder, or make room."):
        results = list(_pull(folder, symbols, first, parts, this_home))
    skipped = {} if only else lacking
    provider = "Alpaca" if environ.get(_ALPACA_KEYS[0]) else "Yahoo"
    if as_json:
        print_json({"bars_from": provider, "results": results, "skipped": skipped})
    else:
        _print(results, provider, skipped)
    if any(result.failure for result in results):
        raise typer.Exit(1)


def _pull(
    folder: Path,
    symbols: str | None,
    first: date | None,
    parts: Sequence[DataKind],
    home: "Home",
) -> "Iterator[Pulled]":
    from tempfile import TemporaryDirectory

    from steward.data.alpaca import AlpacaData
    from steward.data.live import SourceClients
    from steward.data.pull import PULLED_SERIES, pull_bars, pull_filings, pull_macro, pull_news
    from steward.data.yahoo import last_finished_day
    from steward.market.calendar import Calendar

    settings, environ = home.settings, home.environ
    market, sources, url = settings.market, settings.sources, settings.alpaca.data_url
    clock, calendar = WallClock(), Calendar(market.exchange)
    now, through = clock.now(), last_finished_day(calendar, clock)
    if first and not _EARLIEST <= first <= through:
        raise InputError(f"--from {first} is out of range. Choose {_EARLIEST} to {through}.")
    if (folder / "GENERATED").exists():
        raise InputError(f"{folder} holds generated prices. Pull into another folder.")
    instruments = _instruments(folder, symbols, market)
    stocks = [symbol for symbol, instrument in instruments.items() if not instrument.is_fund]
    key, secret = (environ.get(name, "") for name in _ALPACA_KEYS)
    alpaca = partial(AlpacaData, key, secret, clock, calendar, url, sources.timeout_seconds)
    # The folder is its own cache, so nothing else needs keeping.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        clients, jobs = SourceClients(sources, clock, Path(scratch)), []
        if DataKind.BARS in parts:
            bars = alpaca() if key or secret else clients.yahoo(calendar)
            pulls = pull_bars(folder, bars, instruments, first, through)
            jobs.append((DataKind.BARS, len(instruments), pulls))
        if DataKind.MACRO in parts and (fred := clients.fred(environ)):
            jobs.append((DataKind.MACRO, len(PULLED_SERIES), pull_macro(folder, fred, first, now)))
        if DataKind.FILINGS in parts and (edgar := clients.edgar(environ)):
            pulls = pull_filings(folder, edgar, stocks, first, now)
            jobs.append((DataKind.FILINGS, len(stocks), pulls))
        if DataKind.NEWS in parts:
            pulls = pull_news(folder, alpaca(), instruments, first, clock)
            jobs.append((DataKind.NEWS, len(instruments), pulls))
        folder.mkdir(parents=True, exist_ok=True)
        for part, total, pulls in jobs:
            with progress(part.capitalize()) as advance:
                for done, result in enumerate(pulls, start=1):
                    advance(done, total)
                    yield result


def _instruments(
    folder: Path, named: str | None, market: "MarketSettings"
) -> "dict[str, Instrument]":
    from steward.data.files.instruments import default_instrument, read_instruments
    from steward.market.universe import DEFAULT_UNIVERSE

    listing, lot = folder / "symbols.csv", market.conventions.lot
    listed = read_instruments(listing, lot) if listing.exists() else {}
    if named is not None:
        names = named.replace(",", " ").split() or [""]
    else:
        held = [*listed, *sorted(path.stem for path in (folder / "bars").glob("[!.]*.csv"))]
        names = held or [*(market.universe or DEFAULT_UNIVERSE), market.benchmark_symbol]
    symbols = [normal_symbol(name) for name in names]
    if wrong := [symbol for symbol in symbols if not is_symbol(symbol)]:
        raise InputError(f"{wrong[0]!r} is not a symbol. Write them like --symbols AAPL,BRK-B.")
    return {symbol: listed.get(symbol) or default_instrument(symbol, lot) for symbol in symbols}


def _print(results: "Sequence[Pulled]", provider: str, skipped: Mapping[DataKind, str]) -> None:
    from steward.render.terminal import table

    sources = {
        DataKind.BARS: provider,
        DataKind.MACRO: "FRED",
        DataKind.FILINGS: "EDGAR",
        DataKind.NEWS: "Alpaca",
    }
    summary = table("Part", "From", ">Fetched", ">Failed", ">New rows")
    for part, source in sources.items():
        if done := [result for result in results if result.part == part]:
            failed, added = sum(bool(r.failure) for r in done), sum(r.added for r in done)
            summary.add_row(part, source, str(len(done) - failed), str(failed), f"{added:,}")
    console.print(summary)
    causes: dict[str, list[str]] = {}
    for result in results:
        if result.failure:
            causes.setdefault(result.failure, []).append(result.name)
    for cause, names in causes.items():
        console.print(plain(f"{', '.join(names)}: {cause}"), soft_wrap=True)
    for part, variable in skipped.items():
        console.print(f"Set {variable} to fetch {part} too.")
