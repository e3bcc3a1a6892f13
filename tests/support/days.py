"""Small simulations for tests of the day and of what reads it."""

from datetime import date

from steward.agents.mind import AgentResult, RuleMind
from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.home import Home
from steward.journal.records import Outcome
from steward.operations.simulate import simulate
from steward.settings import Settings

FIRST, LAST = date(2025, 1, 21), date(2025, 2, 14)


def small_market(folder, **options):
    options = {"seed": 1, "first": FIRST, "last": LAST, "stocks": 10} | options
    return write_market(folder, **options)


def run(path, data, first=FIRST, last=LAST, seed=0, mind=None, settings=None):
    """`data` is a path or an opened folder."""
    home = Home(path, Settings.model_validate(settings or {}))
    home.create()
    folder = data if hasattr(data, "daily") else open_data(data, home.settings.market)
    maker = (lambda day, step: mind) if mind else None
    simulate(home, folder, first, last, seed, mind=maker)
    return home


class Scripted(RuleMind):
    """Rules, except for the roles given: `role=lambda question, report: report or None`."""

    def __init__(self, **scripts):
        super().__init__()
        self.scripts = scripts
        self.asked = []

    def answer(self, question):
        self.asked.append(question)
        answer = super().answer(question)
        if script := self.scripts.get(question.role.name):
            report = script(question, answer.report)
            return (
                AgentResult(Outcome.REPORTED, report)
                if report
                else AgentResult(Outcome.FAILED, cause="no")
            )
        return answer

    def briefs(self, role):
        return [question.brief for question in self.asked if question.role.name == role]
