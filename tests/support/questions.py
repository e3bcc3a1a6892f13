"""Small questions for tests of the model mind."""

from datetime import date

from steward.agents.inputs import Mandate, Portfolio
from steward.agents.mind import AgentRequest
from steward.agents.roles.portfolio_manager import (
    PORTFOLIO_MANAGER,
    ManagerBrief,
    ShortlistedSymbol,
)
from steward.agents.roles.risk_manager import RISK_MANAGER, PlannedTrade, RiskBrief
from steward.agents.roles.technical import TECHNICAL, TechnicalBrief, TechnicalInputs
from steward.market.indicators import Indicators
from steward.memory.layers import Memory

DAY = date(2025, 4, 4)
_EMPTY = Portfolio(Mandate(0.2, 0.4, 0.9, False))
_CANDIDATES = tuple(
    ShortlistedSymbol(s, f"{s} Inc", "Energy", 1, 50, 0.02, None) for s in ("AAA", "BBB")
)
_PURCHASE = PlannedTrade("AAA", "Energy", 0, 0.05, 50, 48, 0.002, "A rising trend.")

ANALYST = AgentRequest(
    TECHNICAL,
    TechnicalBrief(DAY, None, (TechnicalInputs("AAA Inc", Indicators("AAA", 50, vs_sma50=0.1)),)),
)
MANAGER = AgentRequest(
    PORTFOLIO_MANAGER, ManagerBrief(DAY, _EMPTY, _CANDIDATES, None, None, None, (), Memory())
)
RISK = AgentRequest(RISK_MANAGER, RiskBrief(DAY, _EMPTY, 0.05, (_PURCHASE,), (), (), (), ()))
