"""The earnings analyst, who reads each new earnings release, 10-Q and 10-K."""

import re
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from pydantic import Field

from steward.agents.role import Report, Role, Tier, unrequested
from steward.journal.records import Opinion, Stance, stance_of
from steward.market.evidence import Excerpt, Financials

IN_FORCE_DAYS = 30
"""How long its opinion of a filing is shown, unless a later one replaces it."""
_GUIDANCE = r"\b(?:{})\b[^.]{{0,60}}\b(?:guidance|outlook|forecast)"
_RAISED = re.compile(_GUIDANCE.format("rais(?:e[sd]?|ing)"), re.IGNORECASE)
_LOWERED = re.compile(
    _GUIDANCE.format("lower(?:s|ed|ing)|cut(?:s|ting)?|withdr[ae]w\\w*"), re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class EarningsBrief:
    symbol: str
    company: str
    form: str
    filed: date
    financials: Financials | None
    excerpts: tuple[Excerpt, ...]


class Guidance(StrEnum):
    RAISED = "raised"
    MAINTAINED = "maintained"
    LOWERED = "lowered"
    NONE = "none"


class EarningsReport(Report):
    symbol: str
    results: str
    guidance: Guidance
    risks: str
    stance: Stance
    conviction: float = Field(ge=0, le=1)

    def summarize(self) -> str:
        return f"{self.symbol} {self.stance}. {self._findings()}"

    def opinions(self) -> list[Opinion]:
        score, label = self.stance.sign * self.conviction, self.stance.value
        return [Opinion(self.symbol, score, label, self._findings(), lasts_days=IN_FORCE_DAYS)]

    def _findings(self) -> str:
        risks = f" Risks: {self.risks}" if self.risks else ""
        return f"{self.results} Guidance: {self.guidance}.{risks}"


def _compare_with_last_year(brief: EarningsBrief) -> EarningsReport:
    """Three votes: revenue and net income against a year ago (beyond 5%), and the guidance."""
    figures = brief.financials
    growth = {
        "Revenue": figures.quarter_revenue_growth if figures else None,
        "Net income": figures.quarter_net_income_growth if figures else None,
    }
    known = {name: value for name, value in growth.items() if value is not None}
    text = " ".join(
        excerpt.text for excerpt in brief.excerpts if "risk" not in excerpt.title.lower()
    )
    outlook = bool(_RAISED.search(text)) - bool(_LOWERED.search(text))
    votes = outlook + sum((value > 0.05) - (value < -0.05) for value in known.values())
    results = " ".join(f"{name} {value:+.1%} on the year." for name, value in known.items())
    return EarningsReport(
        symbol=brief.symbol,
        results=results or "No comparable figures.",
        guidance=(Guidance.LOWERED, Guidance.NONE, Guidance.RAISED)[outlook + 1],
        risks="",
        stance=stance_of(votes),
        conviction=round(abs(votes) / 3, 2),
    )


EARNINGS = Role(
    "earnings",
    EarningsBrief,
    EarningsReport,
    rule=_compare_with_last_year,
    tier=Tier.MIDDLE,
    skip_reason=lambda brief: (
        None if brief.excerpts or brief.financials else "nothing readable in it"
    ),
    validate=lambda brief, item: unrequested(item, [brief.symbol]),
)
