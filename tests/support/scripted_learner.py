"""A scripted model that takes learnings to heart, in a market of three stocks.

Its manager can see five days ahead, which is how a learning can be made to help or to harm.
"""

import random
import shutil
from datetime import date

from sqlmodel import select

from steward.agents.mind import RuleMind
from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.evolution.overview import learnings
from steward.home import Home
from steward.journal.records import EventKind
from steward.journal.tables import EventRow
from steward.market.calendar import Calendar
from steward.market.returns import Returns
from steward.operations.simulate import simulate
from steward.replay.experiment.scoring import stop_fill
from steward.settings import Settings
from tests.support.model_replies import target

FIRST, EVE, QUARTER_END = date(2025, 1, 13), date(2025, 3, 28), date(2025, 3, 31)
APRIL_FIRST, LAST = date(2025, 4, 1), date(2025, 5, 7)
MANAGER = "portfolio_manager"

HELPFUL = "Hold less of a name whose trend is fading against the benchmark."
INERT = "Take care over each thesis before writing it down."
TURNCOAT = "Lean further into the strongest charts while breadth is improving."
LONG = ("Weigh the macro regime against each chart before adding to it. " * 5)[:282]
MEDDLING = "Approve plans more readily when the manager is confident."


def proposal(request, text, direction="down", agent=MANAGER):
    figure = max(request.brief["figures"], key=lambda figure: figure["samples"])
    return {
        "agent": agent,
        "text": text,
        "evidence": [{"id": figure["id"], "value": figure["value"]}],
        "expected_effect": {"measure": "intended_exposure", "direction": direction},
    }


def five_proposals(request):
    if request.brief["earlier"]:
        return []
    return [
        proposal(request, HELPFUL),
        proposal(request, MEDDLING, agent="risk_manager"),
        proposal(request, INERT),
        proposal(request, LONG),
        proposal(request, TURNCOAT, "up"),
    ]


class Market:
    def __init__(self, folder):
        last = date(2025, 5, 16)
        truth = write_market(
            folder, seed=1, first=FIRST, last=last, stocks=3, crash=False, documents=False
        )
        self.data, self.symbols = open_data(folder, Settings().market), truth.symbols
        self._returns = Returns(self.data.daily, truth.benchmark)
        days = [session.day for session in Calendar().sessions(FIRST, last)]
        self._ends = dict(zip(days, days[5:], strict=False))

    def excess(self, symbol, day, stop=None):
        """Over five days, or until the standing stop sells."""
        bars = self._returns.bars_from(symbol, day, self._ends[day])
        if sold := stop_fill(bars, stop, stop):
            end, own = bars.day(sold[0]), sold[1] / bars.open[0] - 1
        else:
            end, own = self._ends[day], self._returns.from_open(symbol, day, self._ends[day])
        return own - self._returns.benchmark_from_open(day, end)

    def script(self, propose=five_proposals):
        def answer(request):
            if request.role == "meta_reflector":
                return {"summary": "Scripted.", "learnings": propose(request)}
            if request.role == MANAGER:
                return {"summary": "Scripted.", "targets": list(self._targets(request))}
            return None

        return answer

    def _targets(self, request):
        day, prompt = date.fromisoformat(request.brief["day"]), request.prompt
        helped, turned = HELPFUL in prompt, TURNCOAT in prompt
        luck = random.Random(f"{day} {helped} {turned}")
        stops = {
            row["symbol"]: row["stop"] for row in request.brief["portfolio"]["positions"] or ()
        }
        edge = 0.0005 * helped + 0.0005 * turned * (1 if day <= QUARTER_END else -1)
        tilts = {
            symbol: max(-0.02, min(0.02, edge / self.excess(symbol, day, stops.get(symbol))))
            for symbol in self.symbols
        }
        # Promises are kept with the index fund, which cannot beat the benchmark or lag it. It
        # makes up for the tilts too, which last for days and would hide the promise.
        fund = 0.06 - 0.03 * helped + 0.05 * turned - sum(tilts.values())
        yield target(self._returns.benchmark, round(max(0.001, fund), 4))
        for symbol, tilt in tilts.items():
            yield target(symbol, round(0.035 + tilt + luck.uniform(-0.002, 0.002), 4))

    def trade(self, home, last, by_rules=False):
        """`by_rules` spares the daily calls. The loop still uses the home's own mind."""
        if not home.exists:
            home.create()
        mind = (lambda day, step: RuleMind()) if by_rules else None
        return simulate(home, self.data, FIRST, last, seed=0, mind=mind)


def copy_of(home, path):
    return Home(shutil.copytree(home.path, path))


def configured(home, server=None, **learning):
    """The home again, with its steward.toml rewritten for that server, or else for rules."""
    cap = learning.pop("cap", 1000)
    # Three stocks are too few to rule out the default margin in a month.
    learning = {"harm_margin": 0.02, "free_text_needs_approval": False} | learning
    lines = ["[learning]", *(f"{name} = {value!r}".lower() for name, value in learning.items())]
    if server:
        models = f"[models]\nbase_url = '{server.url}'\nresearch_daily_cap = {cap}"
        lines = ["mind = 'model'", *lines, models]
        (home.path / ".env").write_text(f"ANTHROPIC_API_KEY={server.key}\n")
    home.settings_path.write_text("\n".join(lines) + "\n")
    return Home(home.path)


def report(home):
    with home.journal() as journal:
        return learnings(journal, home.prompts)


def by_text(home):
    return {each.text: each for each in report(home).proposals}


def events(home):
    with home.journal() as journal:
        query = select(EventRow).where(EventRow.kind == EventKind.LEARNING)
        return journal.all(query.order_by(EventRow.id))
