"""The desk that is a user's function or file of targets."""

from steward.agents.desks.desk import Desk, DeskContext, DeskVerdict, verdict_in_book
from steward.agents.user.reports import USER_DESK
from steward.agents.votes import Agreement
from steward.core.intents import Target


def user_desk(source: str) -> Desk:
    """It starts no code. Whether the source is run is up to the runner."""

    def propose(context: DeskContext) -> list[Target] | None:
        report = context.runner.ask_user_source(USER_DESK, source, context.inputs)
        return list(report.targets) if report else None

    def examine(context: DeskContext, symbol: str) -> DeskVerdict:
        report = context.runner.ask_user_source(USER_DESK, source, context.inputs)
        summary = report.summarize() if report else f"{source} failed."
        wanted = report.targets if report else None
        return verdict_in_book(symbol, [], Agreement.TOO_FEW, wanted, summary)

    return Desk(source, (), propose, examine, lambda *_: {}, (), reads_earnings=False)
