"""The symbols that a home knows, and what a mistyped one may have meant."""

import difflib
from collections.abc import Iterable
from datetime import date

from steward.agents.inputs import DeskInputs
from steward.home import Home
from steward.journal.database import Between, Journal
from steward.journal.records import Step
from steward.journal.tables import InputRow


def last_desk_inputs(journal: Journal, through: date = date.max) -> DeskInputs | None:
    """What the desk was given on the last morning, the universe included."""
    row = journal.latest(InputRow, day=Between(last=through), name=DeskInputs.journal_key)
    return journal.recorded_input(row.day, Step.MORNING, DeskInputs) if row else None


def universe(home: Home) -> set[str]:
    """The last morning's symbols, and those that the settings name. It may be empty."""
    with home.journal() as journal:
        inputs = last_desk_inputs(journal)
    return {*(inputs.evidence.instruments if inputs else ()), *home.settings.market.universe}


def did_you_mean(symbol: str, known: Iterable[str]) -> str:
    """Empty where none is near. Symbols are short, so several are often equally near."""
    near = sorted(difflib.get_close_matches(symbol, known, n=3, cutoff=0.7))
    return f"Did you mean {' or '.join(near)}?" if near else ""
