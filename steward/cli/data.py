"""`steward data`: the files that simulations run on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli import options
from steward.cli.output import console, print_json
from steward.render.wording import plain, some

if TYPE_CHECKING:
    from steward.data.files.data_check import DataCheck, SymbolCheck

commands = typer.Typer(name="data", help="Check and fetch price files.", no_args_is_help=True)


@commands.command()
def check(
    path: Annotated[Path, typer.Argument(help="A data folder, or one price file.")],
    exchange: Annotated[
        str | None, typer.Option(help="XNYS, XHKG or XSHG. Unset: by the symbols' endings.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show how the files were understood, what was repaired and which sessions are missing."""
    from steward.data.files.data_check import check_data
    from steward.data.files.folder import DataFolder
    from steward.market.calendar import Calendar
    from steward.market.exchanges import MarketSettings, mostly_listed_on

    def read(name: str) -> tuple[DataFolder, MarketSettings]:
        market = MarketSettings(exchange=name)
        calendar = Calendar(market.exchange)
        return DataFolder(path, calendar, market.conventions.lot, read_all=True), market

    folder, market = read(exchange or "XNYS")
    if not exchange and (own := mostly_listed_on(folder.daily)):
        folder, market = read(own)
    found = check_data(folder, market)
    if as_json:
        print_json(found)
        return
    _print_symbols(found)
    _print_layouts(found)
    _print_notes(found)
    _print_evidence(found)
    if found.cautions:
        lines = [f"{some(warning.names)}: {warning.advice}" for warning in found.cautions]
        _print_section("Before you trust a result", lines)


def _print_symbols(found: "DataCheck") -> None:
    from steward.render.terminal import table

    title = "Generated prices" if found.generated else "Prices"
    listing = table("symbol", ">rows", "first", "last", ">last close", ">missing", title=title)
    listing.add_column("sector", header_style="dim")
    if in_lots := any(each.lot > 1 for each in found.symbols):
        listing.add_column("lot", header_style="dim", justify="right")
    for each in found.symbols:
        listing.add_row(
            each.symbol,
            f"{each.rows:,}",
            str(each.first),
            str(each.last),
            f"{each.last_close:,.{2 if each.last_close >= 1 else 4}f}",
            f"{sum(gap.sessions for gap in each.gaps):,}",
            plain(each.sector) + (f" ({each.leverage:g}x)" if each.leverage != 1 else ""),
            *([f"{each.lot:,}"] if in_lots else []),
        )
    console.print(listing)


def _print_layouts(found: "DataCheck") -> None:
    layouts: dict[str, dict[str, None]] = {}
    for file in found.files:
        columns = ", ".join(
            field if heading.lower() == field else f"{field} from {heading[:40]!r}"
            for heading, field in file.columns.items()
        )
        unused = ", ".join(repr(heading[:40]) for heading in file.unused_columns)
        parts = [columns, unused and f"not used: {unused}", file.times, file.encoding, *file.notes]
        layouts.setdefault("; ".join(filter(None, parts)), {})[file.file] = None
    _print_section(
        "Columns, times and encodings",
        [f"{some(list(files))}: {layout}" for layout, files in layouts.items()],
    )


def _print_notes(found: "DataCheck") -> None:
    symbols: dict[str, list[str]] = {}
    for each in found.symbols:
        for note in _notes(each, found.exchange):
            symbols.setdefault(note, []).append(each.symbol)
    lines = [f"{some(names)}: {note}" for note, names in symbols.items()]
    _print_section(
        "Adjustments, repairs and gaps",
        lines or [f"None: prices are used as written, and no {found.exchange} session is missing."],
    )


def _notes(each: "SymbolCheck", exchange: str) -> list[str]:
    notes = [
        f"{note} in {file.file}" if len(each.files) > 1 else note
        for file in each.files
        for note in file.notes
    ]
    if each.intraday_minutes:
        notes.append(f"has {each.intraday_minutes}-minute bars")
    if each.splits:
        notes.append("split " + some([f"x{n:g} on {day}" for day, n in each.splits.items()]))
    if each.gaps:
        spans = [f"{g.first} to {g.last}" if g.sessions > 1 else str(g.first) for g in each.gaps]
        notes.append(f"no bar on {some(spans)}")
    if each.closed_days:
        days = some([str(day) for day in each.closed_days])
        notes.append(f"{exchange} has no session on {days}; for another market, use --exchange")
    return notes


def _print_evidence(found: "DataCheck") -> None:
    from steward.render.terminal import table

    if not found.evidence:
        _print_section("Other evidence", ["None: analysts that need news or filings abstain."])
        return
    listing = table("kind", ">items", "first known", "last known", title="Other evidence")
    for each in found.evidence:
        span = (f"{moment:%Y-%m-%d}" for moment in (each.first_known, each.last_known))
        listing.add_row(plain(each.name), f"{each.count:,}", *span)
    console.print()
    console.print(listing)
    if found.missing_series:
        console.print(f"No macro file for {', '.join(found.missing_series)}.")


def _print_section(title: str, lines: list[str]) -> None:
    console.print(f"\n{title}", style="bold")
    for line in lines:
        console.print(plain(line), soft_wrap=True)
