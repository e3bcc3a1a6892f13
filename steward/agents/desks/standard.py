"""The default desk: four analysts report to a Portfolio Manager.

The earnings analyst works before the open, so its reports arrive with the evidence.
"""

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks.desk import Desk
from steward.agents.desks.settings import DeskSettings
from steward.agents.mind import Question
from steward.agents.roles.macro import MACRO, macro_brief
from steward.agents.roles.news import NEWS, news_brief
from steward.agents.roles.portfolio_manager import PORTFOLIO_MANAGER, manager_brief
from steward.agents.roles.technical import TECHNICAL, technical_brief
from steward.core.intents import Target


def _propose(case: Case, council: Council, _: DeskSettings) -> list[Target] | None:
    technical, news, macro = council.ask_together(
        Question(TECHNICAL, technical_brief(case)),
        Question(NEWS, news_brief(case)),
        Question(MACRO, macro_brief(case)),
    )
    report = council.ask(PORTFOLIO_MANAGER, manager_brief(case, technical, news, macro))
    return report.as_targets() if report else None


STANDARD = Desk("standard", (TECHNICAL, NEWS, MACRO, PORTFOLIO_MANAGER), _propose)
