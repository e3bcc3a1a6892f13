"""A user's scores or targets, with one row for each date and symbol."""

import math
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from steward.core.intents import Target
from steward.data.files.dates import dated_rows, on_weekdays, read_dates, with_date_column
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.numbers import read_numbers
from steward.data.files.symbols import read_symbols
from steward.data.files.table import read_table
from steward.errors import InputError

_KEY_FIELDS = {"date": ("date", "datetime", "day", "timestamp", "time"), "symbol": SYMBOL_HEADINGS}
_SCORE_FIELDS = _KEY_FIELDS | {
    "score": ("score", "signal", "factor", "prediction", "pred", "alpha", "value", "weight", "0")
}

_TARGET_FIELDS = _KEY_FIELDS | {
    "weight": ("weight", "targetweight"),
    "stop": ("stop", "stopprice", "stoploss"),
}


def read_scores(path: Path) -> dict[date, dict[str, float]]:
    """Scores by day, oldest first. With no score column each is 1; an empty score is left out."""
    table = read_table(path, _SCORE_FIELDS).with_prefixed({"symbol": ("symbol", "ticker")})
    table = with_date_column(table, "date")
    table.require("date", "symbol")
    table = dated_rows(table, "date")
    if not len(table):
        raise InputError(f"{path} has headings but no rows. Add rows like 2025-04-04,AAPL,0.8.")
    if "score" not in table and sum(map(bool, table.headings)) > 2:
        # Another column may well be the score, and ones in its place would be a silent misread.
        table.require("date", "symbol", "score")
    days = read_dates(table, "date", on_weekdays).days.tolist()
    values = read_numbers(table, "score").get("score", np.ones(len(days))).tolist()
    scores: dict[date, dict[str, float]] = {}
    for row, (day, symbol, score) in enumerate(zip(days, read_symbols(table), values, strict=True)):
        if not math.isnan(score) and scores.setdefault(day, {}).setdefault(symbol, score) != score:
            cause = f"already has another score on {day}"
            raise table.fault(row, "symbol", cause, "Keep one of the two rows.")
    return dict(sorted(scores.items()))


@dataclass(frozen=True, slots=True)
class TargetLine:
    number: int
    target: Target
    """As written: an empty weight is NaN."""


def read_targets(path: Path) -> dict[date, list[TargetLine]]:
    """By date, oldest first. A file with headings alone has none."""
    table = with_date_column(read_table(path, _TARGET_FIELDS), "date")
    table.require("date", "symbol", "weight")
    if not len(table := dated_rows(table, "date")):
        return {}
    days = read_dates(table, "date", on_weekdays).days.tolist()
    numbers, symbols = read_numbers(table, "weight", "stop"), read_symbols(table)
    weights = numbers["weight"].tolist()
    stops = numbers["stop"].tolist() if "stop" in table else [math.nan] * len(days)
    found: dict[date, list[TargetLine]] = {}
    for row, weight in enumerate(weights):
        target = Target(symbols[row], weight, None if math.isnan(stops[row]) else stops[row])
        found.setdefault(days[row], []).append(TargetLine(int(table.lines[row]), target))
    return dict(sorted(found.items()))
