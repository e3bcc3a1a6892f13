"""The terminal's side of research: the estimate, the confirmation and the progress bar.

It is slow to import, so commands do that inside their functions.
"""

import time
from collections.abc import Callable
from pathlib import Path

from steward.agents.models.costs import Estimate
from steward.cli.options import confirm_spending
from steward.cli.output import console, errors, print_json, print_result, progress
from steward.render.wording import dollars
from steward.replay.experiment.experiment_runner import RunCallbacks
from steward.research import ClosedLoop, Lab
from steward.studies.closed_loop.report import document
from steward.studies.closed_loop.summary import summary


class TerminalLab(Lab):
    """A Lab that asks before it spends, and shows a progress bar until it is closed."""

    def __init__(
        self, home: Path, bundle: Path | None, yes: bool = False, doing: str = "Replaying"
    ) -> None:
        super().__init__(home, bundle)
        self._yes, self._doing = yes, doing
        self._callbacks = RunCallbacks(self._confirm_cost, self._advance, self._pause)
        self._bar: Callable[[int, int], None] | None = None
        self._waited = False

    def _confirm_cost(self, estimate: Estimate, max_cost: float | None) -> None:
        daily = self._home.settings.models.research_daily_cap
        cap = daily if max_cost is None else min(daily, max_cost)
        whose = "the daily research cap" if cap == daily else "--max-cost"
        stop = f"It stops at {dollars(cap)} ({whose}), and can be resumed."
        errors.print(f"{cost_sentence(estimate)} {stop}")
        confirm_spending(self._yes)

    def _pause(self, seconds: float) -> None:
        if not self._waited:
            errors.print("Waiting for a batch. It is safe to stop and to run this again later.")
            self._waited = True
        time.sleep(seconds)

    def _advance(self, done: int, total: int) -> None:
        # The bar appears with the first day, or it would hide the question.
        self._bar = self._bar or self._open.enter_context(progress(self._doing))
        self._bar(done, total)


def run_closed_loop(
    lab: Lab,
    loop: ClosedLoop,
    estimate: bool,
    max_cost: float | None,
    workers: int | None,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Prints its estimate, or runs it and prints the result."""
    if estimate:
        print_estimate(loop.estimate(), as_json)
        return
    run = loop.run(max_cost, workers=workers, cluster=cluster).run
    lab.close()  # Ends the progress bar.
    print_result(run, as_json, document, summary)


def print_estimate(estimate: Estimate, as_json: bool) -> None:
    if as_json:
        print_json(estimate)
    else:
        console.print(cost_sentence(estimate))


def cost_sentence(estimate: Estimate) -> str:
    if not estimate.calls:
        return "This costs nothing: it needs no model call that is not already paid for."
    return f"About {estimate.calls:,} model calls will cost an estimated {dollars(estimate.cost)}."
