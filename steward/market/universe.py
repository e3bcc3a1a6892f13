"""The symbols that a live account may buy unless the settings name others.

Names and sectors are model-labelled. Sectors follow GICS, with "Broad Market" for index funds.
"""

import csv
from importlib.resources import files

from steward.core.instruments import Instrument


def _packaged() -> dict[str, Instrument]:
    lines = files("steward.market").joinpath("universe.csv").read_text("utf-8").splitlines()
    return {
        row["symbol"]: Instrument(
            row["symbol"],
            row["name"],
            row["sector"],
            is_fund=row["kind"] == "etf",
            leverage=float(row["leverage"]),
        )
        for row in csv.DictReader(lines)
    }


DEFAULT_UNIVERSE: dict[str, Instrument] = _packaged()
