"""A user's signals or factor scores, one row for each day and symbol."""

import math
from datetime import date
from pathlib import Path

from steward.data.files.dates import dated_rows, on_weekdays, read_dates, with_date_column
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.numbers import read_numbers
from steward.data.files.symbols import read_symbols
from steward.data.files.table import read_table
from steward.errors import InputError

_FIELDS = {
    "date": ("date", "datetime", "day", "timestamp", "time"),
    "symbol": SYMBOL_HEADINGS,
    "score": ("score", "signal", "factor", "prediction", "pred", "alpha", "value", "weight", "0"),
}


def read_scores(path: Path) -> dict[date, dict[str, float]]:
    """Scores by day, oldest first. With no score column each is 1; an empty score is left out."""
    table = read_table(path, _FIELDS).with_prefixed({"symbol": ("symbol", "ticker")})
    table = with_date_column(table, "date")
    table.require("date", "symbol")
    table = dated_rows(table, "date")
    if not len(table):
        raise InputError(f"{path} has headings but no rows. Add rows like 2025-04-04,AAPL,0.8.")
    if "score" not in table and sum(map(bool, table.headings)) > 2:
        # Another column may well be the score, and ones in its place would be a silent misread.
        table.require("date", "symbol", "score")
    days = read_dates(table, "date", on_weekdays).days.tolist()
    values = (
        read_numbers(table, "score")["score"].tolist() if "score" in table else [1.0] * len(days)
    )
    scores: dict[date, dict[str, float]] = {}
    for row, (day, symbol, score) in enumerate(zip(days, read_symbols(table), values, strict=True)):
        if not math.isnan(score) and scores.setdefault(day, {}).setdefault(symbol, score) != score:
            cause = f"already has another score on {day}"
            raise table.fault(row, "symbol", cause, "Keep one of the two rows.")
    return dict(sorted(scores.items()))
