"""Runs the backtest on a data folder, from the options of `steward backtest`."""

from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steward.data.files.data_check import data_warnings
from steward.data.files.desk_tables import read_scores
from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.market.calendar import check_period
from steward.market.exchanges import MarketSettings
from steward.render.wording import some
from steward.studies.backtest.bar_matrix import build_bar_matrix
from steward.studies.backtest.decisions import LIMITS_USED
from steward.studies.backtest.design import BacktestSpec, Entries
from steward.studies.backtest.study import BacktestResult, run_study

OPTIONS = (*(name for name in BacktestSpec.model_fields if name != "limits"), *LIMITS_USED)


def run_backtest(
    data: Path,
    first: date | None,
    last: date | None,
    measure_from: date | None,
    options: Mapping[str, Any],
    warn: Callable[[str], None],
    on_progress: Callable[[int, int], None],
) -> BacktestResult:
    """Of `options`, it reads those named in OPTIONS. `warn` is told what is odd in the data."""
    check_period(first, last)
    design = _design(options)
    signals = read_scores(Path(options["entries"])) if design.entries is Entries.SIGNALS else None
    folder = DataFolder(data)
    for warning in data_warnings(folder, MarketSettings(), last):
        if warning.kind in ("not_read", "index", "unknown_sector", "move_in_halt", "never_member"):
            warn(f"{some(warning.names)}: {warning.advice}")
    panel = build_bar_matrix(
        folder.daily,
        folder.instruments,
        last,
        design.atr_days,
        folder.stated_delistings,
        folder.membership,
    )
    return run_study(panel, design, first, signals, folder.generated, on_progress, measure_from)


def _design(flags: Mapping[str, Any]) -> BacktestSpec:
    """Flags are named after the fields of `BacktestSpec` and `Limits`."""
    given = {name: value for name, value in flags.items() if value is not None}
    if given["entries"] not in (Entries.MOMENTUM, Entries.RANDOM):
        if not Path(given["entries"]).exists():
            raise InputError(
                f"--entries {given['entries']!r} is no ranking and no file. "
                "Give momentum, random, or a file of date, symbol and score."
            )
        given["entries"] = Entries.SIGNALS
    limits = {name: given[name] for name in LIMITS_USED if name in given}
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
