"""`steward backtest`."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steward.cli.options import DataOption, FromOption, JsonOption, SeedOption, ToOption, parse_day
from steward.cli.output import errors, print_json, progress, show
from steward.errors import InputError
from steward.render.wording import plain, some

if TYPE_CHECKING:
    from steward.studies.backtest.design import BacktestSpec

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
    data: DataOption,
    first: FromOption = None,
    last: ToOption = None,
    measure_from: Annotated[
        date | None,
        typer.Option(parser=parse_day, metavar="DATE", help="Measure only from this day's close."),
    ] = None,
    entries: Annotated[
        str, typer.Option(metavar="momentum|random|FILE", help="A ranking, or a file of scores.")
    ] = "momentum",
    seeds: Annotated[int, typer.Option(help="How many random draws to run.")] = 50,
    seed: SeedOption = 0,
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
    as_json: JsonOption = False,
) -> None:
    """Test the core alone on daily bars, with each of its mechanisms on and off."""
    if first and last and first > last:
        raise InputError(f"--from {first} is after --to {last}. Swap them.")
    design = _design(context.params)

    from steward.data.files.data_warnings import data_warnings
    from steward.data.files.folder import DataFolder
    from steward.data.files.scores import read_scores
    from steward.market.exchanges import MarketSettings
    from steward.studies.backtest import report
    from steward.studies.backtest.bar_matrix import build_bar_matrix
    from steward.studies.backtest.design import Entries
    from steward.studies.backtest.study import run_study

    signals = read_scores(Path(entries)) if design.entries is Entries.SIGNALS else None
    folder = DataFolder(data)
    for warning in data_warnings(folder, MarketSettings(), last):
        if warning.kind in ("not_read", "index", "unknown_sector", "move_in_halt", "never_member"):
            errors.print(plain(f"{some(warning.names)}: {warning.advice}"), style="yellow")
    panel = build_bar_matrix(
        folder.daily,
        folder.instruments,
        last,
        design.atr_days,
        folder.stated_delistings,
        folder.membership,
    )
    with progress("Backtesting") as advance:
        study = run_study(panel, design, first, signals, folder.generated, advance, measure_from)
    if html:
        report.write_page(study, html)
        errors.print(f"Wrote {plain(html)}")
    if as_json:
        print_json(report.summary(study))
    else:
        show(report.document(study))


def _design(flags: Mapping[str, Any]) -> "BacktestSpec":
    """Flags are named after the fields of `BacktestSpec` and `Limits`."""
    from pydantic import ValidationError

    from steward.core.limits import Limits
    from steward.studies.backtest.design import BacktestSpec, Entries

    given = {name: value for name, value in flags.items() if value is not None}
    if given["entries"] not in (Entries.MOMENTUM, Entries.RANDOM):
        if not Path(given["entries"]).exists():
            raise InputError(
                f"--entries {given['entries']!r} is no ranking and no file. "
                "Give momentum, random, or a file of date, symbol and score."
            )
        given["entries"] = Entries.SIGNALS
    limits = {name: given[name] for name in Limits.model_fields if name in given}
    if "stop_atr" in limits:
        # The floor binds only agents, and there are none here.
        limits["min_stop_atr"] = limits["stop_atr"]
    fields = {name: given[name] for name in BacktestSpec.model_fields if name in given}
    try:
        return BacktestSpec.model_validate({**fields, "limits": limits})
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][-1]).replace("_", "-")
        raise InputError(f"--{flag} cannot be {problem['input']}. {problem['msg']}.") from None
