"""The standard desk's briefs, narrowed to one symbol for the desks that work name by name."""

from dataclasses import replace

from steward.agents.inputs import DeskInputs, Evidence
from steward.agents.roles.news import HeadlineSelection, NamedSymbol, NewsBrief, select_headlines
from steward.agents.roles.technical import TechnicalBrief, technical_brief

_HEADLINE_BUDGET = 15


def symbol_headlines(evidence: Evidence, symbol: str) -> HeadlineSelection:
    own = [replace(h, symbols=(symbol,)) for h in evidence.headlines if symbol in h.symbols]
    return select_headlines(own, evidence.instruments, (), evidence.as_of, _HEADLINE_BUDGET)


def symbol_news_brief(inputs: DeskInputs, symbol: str) -> NewsBrief:
    evidence = inputs.evidence
    return NewsBrief(
        evidence.day,
        "",
        tuple(change for change in inputs.memory.news if change.symbol == symbol),
        (NamedSymbol(symbol, evidence.instruments[symbol].name),),
        *symbol_headlines(evidence, symbol),
    )


def symbol_technical_brief(inputs: DeskInputs, symbol: str) -> TechnicalBrief:
    return technical_brief(replace(inputs, evidence=replace(inputs.evidence, shortlist=(symbol,))))
