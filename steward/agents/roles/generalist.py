"""The generalist, who does the work of the standard desk's analysts and manager in one call."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from steward.agents.brief_text import optional
from steward.agents.inputs import DeskInputs, EarningsNote, Portfolio
from steward.agents.role import Role, Tier
from steward.agents.roles.macro import MACRO, MacroBrief, macro_brief
from steward.agents.roles.news import NEWS, NewsBrief, news_brief
from steward.agents.roles.portfolio_manager import (
    PORTFOLIO_MANAGER,
    UNCHARTED,
    ManagerBrief,
    ManagerReport,
    ShortlistedSymbol,
    against_technical,
    manager_brief,
    outside_mandate,
)
from steward.agents.roles.technical import TECHNICAL, TechnicalBrief, technical_brief
from steward.agents.today import BENCHMARK_GAP
from steward.core.intents import Trigger
from steward.journal.records import Opinion
from steward.memory.layers import Memory


@dataclass(frozen=True, slots=True)
class GeneralistBrief:
    """Exactly what the standard desk is shown, so that only the architecture differs."""

    day: date
    portfolio: Portfolio
    candidates: tuple[ShortlistedSymbol, ...]
    charts: TechnicalBrief
    news: NewsBrief
    macro: MacroBrief
    earnings: tuple[EarningsNote, ...]
    memory: Memory
    benchmark_gap: float | None = optional(BENCHMARK_GAP)
    uncharted_symbols: tuple[str, ...] | None = optional(UNCHARTED)


class GeneralistReport(ManagerReport):
    def opinions(self) -> list[Opinion]:
        return [
            Opinion(t.symbol, t.confidence, "own", t.thesis)
            if t.weight
            else Opinion(t.symbol, -t.confidence, "sell", t.thesis)
            for t in self.targets
        ]


def generalist_brief(inputs: DeskInputs) -> GeneralistBrief:
    unadvised = manager_brief(inputs, None, None, None)
    return GeneralistBrief(
        unadvised.day,
        inputs.portfolio,
        unadvised.candidates,
        technical_brief(inputs),
        news_brief(inputs),
        macro_brief(inputs),
        unadvised.earnings,
        inputs.memory,
        unadvised.benchmark_gap,
        unadvised.uncharted_symbols,
    )


def decide_alone(
    brief: GeneralistBrief, misread: Callable[[Any], Any] = lambda report: report
) -> GeneralistReport:
    """The standard desk's rules, one after another. `misread` stands between eye and decision."""
    parts: tuple[tuple[Role[Any, Any], object], ...] = (
        (TECHNICAL, brief.charts),
        (NEWS, brief.news),
        (MACRO, brief.macro),
    )
    technical, news, macro = (
        None if role.skip_reason(part) else misread(role.rule(part)) for role, part in parts
    )
    advised = ManagerBrief(
        brief.day,
        brief.portfolio,
        tuple(against_technical(c, technical) for c in brief.candidates),
        technical,
        news,
        macro,
        brief.earnings,
        brief.memory,
    )
    report = PORTFOLIO_MANAGER.rule(advised)
    if not brief.portfolio.mandate.exits_need_trigger:
        return GeneralistReport(**dict(report))
    # No analyst can confirm a downgrade here, but code can confirm the chart that it rests on.
    targets = [
        t.replace(trigger=Trigger.BELOW_TREND) if t.trigger is Trigger.DOWNGRADE else t
        for t in report.targets
    ]
    return GeneralistReport(summary=report.summary, targets=targets)


GENERALIST = Role(
    "generalist",
    GeneralistBrief,
    GeneralistReport,
    rule=decide_alone,
    tier=Tier.LARGE,
    validate=lambda brief, item: outside_mandate(item, brief.candidates, brief.portfolio),
    decides=True,
)
