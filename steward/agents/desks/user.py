"""The desk that is a user's function or file of targets."""

from steward.agents.desks.desk import Desk, DeskVerdict, verdict_in_book
from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs
from steward.agents.runner import AgentRunner
from steward.agents.user.reports import USER_DESK
from steward.agents.votes import Agreement
from steward.core.intents import Target


def user_desk(source: str) -> Desk:
    """It starts no code. Whether the source is run is up to the runner."""

    def propose(inputs: DeskInputs, runner: AgentRunner, _: DeskSettings) -> list[Target] | None:
        report = runner.ask_user_source(USER_DESK, source, inputs)
        return list(report.targets) if report else None

    def examine(
        inputs: DeskInputs, runner: AgentRunner, _: DeskSettings, symbol: str
    ) -> DeskVerdict:
        report = runner.ask_user_source(USER_DESK, source, inputs)
        summary = report.summarize() if report else f"{source} failed."
        wanted = report.targets if report else None
        return verdict_in_book(symbol, [], Agreement.TOO_FEW, wanted, summary)

    return Desk(source, (), propose, examine, lambda *_: {}, (), reads_earnings=False)
