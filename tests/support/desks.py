"""Small cases for desks, and a council whose answers a test can dictate."""

from dataclasses import replace
from datetime import UTC, date, datetime

from steward.agents.inputs import (
    Company,
    DeskInputs,
    Evidence,
    Mandate,
    Portfolio,
    PortfolioPosition,
)
from steward.agents.mind import AgentResult, RuleMind
from steward.agents.roles.view import View
from steward.agents.runner import AgentRunner
from steward.core.instruments import Instrument
from steward.journal.records import MindKind, Outcome
from steward.market.evidence import MACRO_SERIES, Financials, Headline, Post
from steward.market.indicators import Indicators
from steward.market.macro_summary import MacroSummary

DAY = date(2025, 4, 4)
NOW = datetime(2025, 4, 4, 13, 35, tzinfo=UTC)
FAIL = AgentResult(Outcome.FAILED, cause="the reply was cut off")
SOUND = Financials(
    period_end=date(2024, 12, 31),
    known_at=datetime(2025, 2, 1, tzinfo=UTC),
    quarter_revenue_growth=0.2,
    quarter_net_income_growth=0.2,
    year_revenue=1000e6,
    year_revenue_growth=0.15,
    year_net_income=200e6,
    year_free_cash_flow=180e6,
    year_eps=10,
    equity=1500e6,
    debt=300e6,
    shares_outstanding=20e6,
)


def trending(symbol, half_year):
    """A chart at 100 that moved evenly for six months."""
    returns = {f"return_{n}d": (1 + half_year) ** (n / 126) - 1 for n in (5, 21, 63, 126)}
    return Indicators(
        symbol,
        100,
        **returns,
        vs_sma50=half_year / 5,
        vs_sma200=half_year / 2,
        vs_year_high=min(half_year, 0),
        rsi14=55,
        atr14=2,
        money_flow=half_year / 2,
    )


def readings(**changes):
    """Every series, calm unless given as (value, change in a month, change in three)."""
    values = dict.fromkeys(MACRO_SERIES, (4, 0, 0)) | {"VIXCLS": (15, 0, 0)} | changes
    return tuple(MacroSummary(s, s, v[0], DAY, v[1], v[2], False) for s, v in values.items())


def desk_inputs(held=(), **changes):
    """UP has risen and has every kind of evidence, all good. DOWN fell and has only prices."""
    moves = {"UP": 0.4, "FLAT": 0.0, "SPY": 0.02, "DOWN": -0.3}
    evidence = Evidence(
        DAY,
        NOW,
        "SPY",
        {s: Instrument(s, f"{s} Inc", "Energy") for s in moves},
        {s: trending(s, move) for s, move in moves.items()},
        (*held, *(s for s in ("UP", "DOWN") if s not in held)),
        headlines=(Headline(NOW, "UP Inc beats forecasts", "wire", ("UP",)),),
        posts=tuple(Post(NOW, f"Bullish on UP, reason {n}", ("UP",), 400) for n in range(2)),
        macro=readings(),
        companies={"UP": Company(SOUND)},
    )
    positions = tuple(PortfolioPosition(s, "Energy", 0.08, 100, 0, 90) for s in held)
    portfolio = Portfolio(Mandate(0.2, 0.4, 0.9, False), 0.08 * len(held), 0, positions)
    return DeskInputs(replace(evidence, **changes), portfolio)


def view(score, confidence=0.7, symbol="UP"):
    return View.of(symbol, (score - 5) / 5, confidence, "Dictated.")


class ScriptedRunner:
    """A mind and its minutes. A role answers as dictated, by role or by (role, subject)."""

    kind = MindKind.RULE

    def __init__(self, dictated=None, otherwise=None):
        self.dictated, self.otherwise = dictated or {}, otherwise or RuleMind()
        self.asked, self.recorded = [], []
        self.runner = AgentRunner(self, self)

    def answer(self, question):
        self.asked.append(question)
        name = question.role.name
        said = self.dictated.get((name, question.subject), self.dictated.get(name))
        if said is None:
            return self.otherwise.answer(question)
        return said if isinstance(said, AgentResult) else AgentResult(Outcome.REPORTED, said)

    def recall(self, question):
        return None

    def record(self, question, answer, mind):
        self.recorded.append((question, answer))

    def briefs(self, role):
        return [question.brief for question in self.asked if question.role.name == role]
