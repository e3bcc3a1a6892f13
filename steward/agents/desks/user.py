"""The desk that is a user's function or file of targets."""

from functools import partial

from steward.agents.desks.desk import Desk, DeskVerdict, verdict_in_book
from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs
from steward.agents.runner import AgentRunner
from steward.agents.user.reports import USER_DESK
from steward.agents.votes import Agreement
from steward.core.intents import Target


def _propose(
    source: str, inputs: DeskInputs, runner: AgentRunner, _: DeskSettings
) -> list[Target] | None:
    report = runner.ask_user_source(USER_DESK, source, inputs)
    return list(report.targets) if report else None


def _examine(
    source: str, inputs: DeskInputs, runner: AgentRunner, _: DeskSettings, symbol: str
) -> DeskVerdict:
    report = runner.ask_user_source(USER_DESK, source, inputs)
    summary = report.summarize() if report else f"{source} failed."
    return verdict_in_book(
        symbol, [], Agreement.TOO_FEW, report.targets if report else None, summary
    )


def user_desk(source: str) -> Desk:
    """It starts no code. Whether the source is run is up to the runner."""
    propose, examine = partial(_propose, source), partial(_examine, source)
    return Desk(source, (), propose, examine, lambda *_: {}, (), reads_earnings=False)
