"""The standard desk's briefs, narrowed to one symbol for the desks that work name by name."""

from dataclasses import replace

from steward.agents.case import Case, Evidence
from steward.agents.roles.news import Named, NewsBrief, Story, stories
from steward.agents.roles.technical import TechnicalBrief, technical_brief


def symbol_stories(evidence: Evidence, symbol: str) -> tuple[Story, ...]:
    own = (replace(h, symbols=(symbol,)) for h in evidence.headlines if symbol in h.symbols)
    return stories(own, evidence.as_of)


def symbol_news_brief(case: Case, symbol: str) -> NewsBrief:
    evidence = case.evidence
    return NewsBrief(
        evidence.day,
        "",
        tuple(change for change in case.memory.news if change.symbol == symbol),
        (Named(symbol, evidence.instruments[symbol].name),),
        symbol_stories(evidence, symbol),
    )


def symbol_technical_brief(case: Case, symbol: str) -> TechnicalBrief:
    return technical_brief(replace(case, evidence=replace(case.evidence, shortlist=(symbol,))))
