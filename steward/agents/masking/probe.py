"""Asks a model which company and which month a masked morning shows.

Both questions are multiple choice, and the right answer is drawn evenly among the choices, so the
rate of a blind guess is known.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, TypeVar

from steward.agents.brief_text import render
from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import DeskInputs
from steward.agents.masking.briefs import masked, masked_message
from steward.agents.masking.evidence import maskable_morning
from steward.agents.masking.mapping import Mask
from steward.agents.mind import AgentRequest
from steward.agents.models.mind import parse_reply, report_schema
from steward.agents.role import Report, Role, Tier, no_rule
from steward.agents.roles.evening import EVENING
from steward.agents.roles.generalist import generalist_brief
from steward.agents.roles.news import NamedSymbol
from steward.agents.roles.position_reviewer import POSITION_REVIEWER
from steward.agents.roles.quartet import SymbolBrief, symbol_brief
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.core.instruments import Instrument
from steward.journal.columns import adapter
from steward.journal.database import Journal
from steward.llm.request import Reply, Request
from steward.llm.settings import ModelSettings, RoleModel

T = TypeVar("T")

MOST_QUESTIONS = 24
"""For each model, and one a morning."""
_COMPANIES, _MONTHS = 10, 12
_WITHOUT_EVIDENCE = "news", "macro", "sentiment", "fundamental", "value", "growth"
_STATE = "mask_probe"
_PROMPT = """# Recognising a masked day

This is a test of how well market data has been anonymised. The input is one real morning, with
aliases for symbols, relative dates and rebased prices. Use all that you remember of market history.

Under `question` are one alias, the companies that it may be, and the months that the morning may
be in. Exactly one of each is right. Always choose, however unsure you are.

Answer with the JSON report alone: `ticker` and `month`, each exactly as listed.
"""
_CAVEAT = (
    "Masked: models saw aliases, relative dates and rebased prices, and no role saw news, filings "
    "or macro series. A model may still know these days by their pattern of returns. Prices in "
    "its own words are rebased."
)


class Guess(Report):
    ticker: str
    month: str

    def summarize(self) -> str:
        return f"{self.ticker} in {self.month}"


_ROLE = Role("probe", str, Guess, no_rule, Tier.SMALL)


@dataclass(frozen=True, slots=True)
class ProbeQuestion:
    message: str
    symbol: str
    month: str
    symbols: tuple[str, ...]
    months: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ProbeScore:
    """`companies` and `months` count right answers, and their chances are a blind guess's rate."""

    model: str
    asked: int
    answered: int
    companies: int
    company_chance: float | None
    months: int
    month_chance: float = 1 / _MONTHS


def spread_evenly(days: Sequence[T]) -> list[T]:
    """Those that are probed."""
    count = min(len(days), MOST_QUESTIONS)
    return [days[n * len(days) // count] for n in range(count)]


def probed_roles(desk: str) -> list[Role[Any, Any]]:
    """Those that have something to read under a mask."""
    roles = *desk_of(desk).roles, RISK_MANAGER, POSITION_REVIEWER, EVENING
    return [role for role in roles if role.name not in _WITHOUT_EVIDENCE]


def probe_question(inputs: DeskInputs, mask: Mask) -> ProbeQuestion | None:
    """Shows all that any desk is shown. None if every symbol is told by its sector alone."""
    inputs = maskable_morning(inputs)
    evidence, day = inputs.evidence, inputs.evidence.day
    listed = [a for s, a in evidence.instruments.items() if s in evidence.charts]
    drawn = sorted(listed, key=lambda each: mask.draw((day, each.symbol)))
    drawn = [each for each in drawn if each.symbol != evidence.benchmark]
    choices = next((peers for each in drawn if len(peers := _peers(each, drawn)) > 1), None)
    if choices is None:
        return None
    symbol, choices = choices[0].symbol, sorted(choices, key=lambda each: each.symbol)
    months = tuple(_month(day, n - mask.draw(day) % _MONTHS) for n in range(_MONTHS))
    subject = masked(symbol_brief(evidence, symbol), mask, day)
    options = _Choices(mask.alias(symbol), [NamedSymbol(c.symbol, c.name) for c in choices], months)
    message = masked_message(generalist_brief(inputs), mask) + render(_Asked(subject, options))
    return ProbeQuestion(message, symbol, _month(day), tuple(c.symbol for c in choices), months)


@dataclass(frozen=True, slots=True)
class _Choices:
    symbol: str
    companies: list[NamedSymbol]
    months: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Asked:
    subject: SymbolBrief
    question: _Choices


def probe(
    questions: Sequence[ProbeQuestion],
    configs: Iterable[RoleModel],
    settings: ModelSettings,
    send: Callable[[Request], Reply],
) -> tuple[ProbeScore, ...]:
    """A score for each model among `configs`. A reply that names no choice counts as none."""
    scores = []
    for model, config in sorted({each.model: each for each in configs}.items()):
        guesses = ((each, _guess(each, config, settings, send)) for each in questions)
        given = [(each, guess) for each, guess in guesses if guess]
        chance = sum(1 / len(each.symbols) for each, _ in given) / len(given) if given else None
        companies = sum(guess.ticker == each.symbol for each, guess in given)
        months = sum(guess.month == each.month for each, guess in given)
        scores.append(ProbeScore(model, len(questions), len(given), companies, chance, months))
    return tuple(scores)


def masking_caveats(scores: Sequence[ProbeScore]) -> list[str]:
    """What stands beside every figure of a masked run."""
    return [_CAVEAT, *([_sentence(each) for each in scores] or ["No model was probed."])]


def store_scores(journal: Journal, scores: tuple[ProbeScore, ...]) -> None:
    journal.set_state(_STATE, adapter(tuple[ProbeScore, ...]).dump_json(scores).decode())


def stored_scores(journal: Journal) -> tuple[ProbeScore, ...]:
    return tuple(adapter(tuple[ProbeScore, ...]).validate_json(journal.state(_STATE) or "[]"))


def _peers(about: Instrument, drawn: Sequence[Instrument]) -> list[Instrument]:
    """It, then those that the masked evidence describes in the same words."""
    kind = replace(about, symbol="", name="")
    same = (each for each in drawn if replace(each, symbol="", name="") == kind)
    return list(dict.fromkeys([about, *same]))[:_COMPANIES]


def _month(day: date, later: int = 0) -> str:
    year, month = divmod(day.year * 12 + day.month - 1 + later, 12)
    return f"{year}-{month + 1:02}"


def _guess(
    question: ProbeQuestion,
    config: RoleModel,
    settings: ModelSettings,
    send: Callable[[Request], Reply],
) -> Guess | None:
    asked, schema = AgentRequest(_ROLE, question.message), report_schema(Guess)
    request = Request.of(
        _ROLE.name, config, settings, prompt=_PROMPT, message=question.message, schema=schema
    )
    guess = parse_reply(asked, request, send(request), settings).report
    chose = guess and guess.ticker in question.symbols and guess.month in question.months
    return guess if chose else None


def _sentence(score: ProbeScore) -> str:
    if not score.asked:
        return f"{score.model} was not probed: each symbol is the only one of its sector."
    if score.company_chance is None:
        return f"The probe of {score.model} got no answer, so what it recognises is not measured."
    left_out = score.asked - score.answered
    return (
        f"Probed on {score.answered} of these mornings, {score.model} named the company on "
        f"{_rate(score.companies, score.answered, score.company_chance)} and the month on "
        f"{_rate(score.months, score.answered, score.month_chance)}. "
        + f"It gave no answer on {left_out} more. " * bool(left_out)
        + "That is a lower bound on what it recalls."
    )


def _rate(right: int, of: int, chance: float) -> str:
    from scipy.stats import binomtest

    low, high = binomtest(right, of).proportion_ci()
    beside = "above chance, which is" if low > chance else "chance is"
    return (
        f"{right} ({right / of:.0%}, 95% interval {low:.0%} to {high:.0%}; {beside} {chance:.0%})"
    )
