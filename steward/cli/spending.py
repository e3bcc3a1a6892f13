"""The terminal's side of research that costs money: the price, the question and the wait."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from steward.cli.output import errors, progress
from steward.errors import InputError

if TYPE_CHECKING:
    from steward.replay.experiment.estimate import Estimate


def priced(estimate: "Estimate") -> str:
    if not estimate.calls:
        return "This costs nothing: it needs no model call that is not already paid for."
    return f"About {estimate.calls:,} model calls will cost an estimated ${estimate.cost:,.2f}."


class Spending(ExitStack):
    def __init__(self, home: Path, max_cost: float | None, yes: bool) -> None:
        super().__init__()
        self._home, self._max_cost, self._yes = home, max_cost, yes
        self._bar: Callable[[int, int], None] | None = None
        self._waited = False

    def agree(self, estimate: "Estimate") -> None:
        from steward.home import Home

        daily = Home(self._home).settings.models.research_daily_cap
        cap = daily if self._max_cost is None else min(daily, self._max_cost)
        whose = "the daily research cap" if cap == daily else "--max-cost"
        errors.print(f"{priced(estimate)} It stops at ${cap:,.2f} ({whose}), and can be resumed.")
        try:
            agreed = self._yes or typer.confirm("Go ahead?", err=True)
        except typer.Abort:
            agreed = False
        if not agreed:
            raise InputError("Nothing was spent. Answer yes, or pass --yes, to go ahead.")

    def pause(self, seconds: float) -> None:
        if not self._waited:
            errors.print("Waiting for a batch. It is safe to stop and to run this again later.")
            self._waited = True
        time.sleep(seconds)

    def advance(self, done: int, total: int) -> None:
        # The bar appears with the first day, or it would hide the question.
        self._bar = self._bar or self.enter_context(progress("Replaying"))
        self._bar(done, total)
