"""`steward backtest`."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from steward.cli import options
from steward.cli.output import errors, print_result, progress
from steward.cli.overwriting import check_output
from steward.render.wording import plain

commands = typer.Typer()


def _parameter(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="The study")


def _limit(text: str) -> Any:
    return typer.Option(
        help=text, rich_help_panel="The core's limits (unset: the daemon's default)"
    )


@commands.command(rich_help_panel="Researchers")
def backtest(
    context: typer.Context,
    data: options.DataPath,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    measure_from: Annotated[
        date | None, options.day("--measure-from", "Measure only from this day's close.")
    ] = None,
    entries: Annotated[
        str, typer.Option(metavar="momentum|random|FILE", help="A ranking, or a file of scores.")
    ] = "momentum",
    seeds: Annotated[int, typer.Option(help="How many random draws to run.")] = 50,
    seed: options.Seed = 0,
    names: Annotated[int, _parameter("Names held each week.")] = 10,
    lookback: Annotated[int, _parameter("Trading days in the momentum return.")] = 126,
    atr_days: Annotated[int, _parameter("Days in the ATR.")] = 14,
    cash: Annotated[float, _parameter("Starting equity.")] = 100_000,
    cost_bps: Annotated[float, _parameter("Cost of each side of a trade.")] = 5,
    none_weight: Annotated[float | None, _parameter("Unprotected weight: 1 / names.")] = None,
    core_weight: Annotated[float | None, _parameter("Protected weight: 0.9 / names.")] = None,
    match: Annotated[str, _parameter("The variant whose exposure `matched` takes.")] = "core",
    risk_per_position: Annotated[float | None, _limit("Equity risked on a name.")] = None,
    stop_atr: Annotated[float | None, _limit("The stop's distance, in ATRs.")] = None,
    min_trade_weight: Annotated[float | None, _limit("The least change traded.")] = None,
    max_name_weight: Annotated[float | None, _limit("The cap on one name.")] = None,
    max_sector_weight: Annotated[float | None, _limit("The cap on one sector.")] = None,
    max_net_exposure: Annotated[float | None, _limit("The cap on the whole book.")] = None,
    max_daily_loss: Annotated[float | None, _limit("The loss that trips the breaker.")] = None,
    html: Annotated[Path | None, typer.Option(help="Also write a page with charts.")] = None,
    as_json: options.Json = False,
) -> None:
    """Test the core alone on daily bars, with each of its mechanisms on and off."""
    from steward.studies.backtest import report
    from steward.studies.backtest.run import run_backtest

    def warn(text: str) -> None:
        errors.print(plain(text), style="yellow")

    check_output(html, data, entries=Path(entries))
    with progress("Backtesting") as advance:
        study = run_backtest(data, first, last, measure_from, context.params, warn, advance)
    if html:
        report.write_page(study, html)
        errors.print(f"Wrote {plain(html)}")
    print_result(study, as_json, report.document, report.summary)
