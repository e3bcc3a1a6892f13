"""The digest's outcomes by condition: what followed where each one held, against where it did not.

Conditions are read from the briefs that the agents were really given, by the same code that
applies a typed learning.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from steward.agents.conditions import FIELDS, Condition, FieldValues, InputField, field_values
from steward.agents.desks.catalogue import ROLES
from steward.agents.learning import (
    MIN_CONDITION_DAYS,
    ConditionSample,
    DigestFigure,
    figure_id,
    rounded,
)
from steward.agents.prompts import Editable
from steward.core.grades import HEADLINE_HORIZON
from steward.journal.database import Between, Journal
from steward.journal.records import MARKET
from steward.journal.tables import CallRow
from steward.market.bars import Floats
from steward.market.returns import Returns
from steward.statistics.paired import mean_effect


@dataclass(frozen=True, slots=True)
class SeenDays:
    """The days that a digest covers, with the returns that followed and what each close held."""

    span: Between
    sessions: Sequence[date]
    """They run on past `span`, until its outcomes have matured."""
    returns: Returns
    held: Collection[tuple[date, str]]


@dataclass(frozen=True, slots=True)
class SymbolOutcome:
    """One symbol in one day's brief, and what followed."""

    session: int
    symbol: str
    values: FieldValues
    own_return: float
    excess_return: float
    held: bool


def condition_figures(journal: Journal, days: SeenDays) -> Iterator[DigestFigure]:
    """A figure for each condition that held in some cases and not in others."""
    for agent, fields in FIELDS.items():
        seen = list(_observations(journal, agent, days))
        for field in fields:
            # A condition on the whole day is a call on the market, which an excess would hide.
            outcomes = np.array(
                [o.own_return if field.whole_day else o.excess_return for o in seen]
            )
            known = [n for n, each in enumerate(seen) if _is_comparable(each, field, days.returns)]
            sample = FieldSample([seen[n] for n in known], outcomes[known], field.whole_day)
            for condition in field.conditions:
                yield from sample.figure(agent, field, condition)


def _is_comparable(observation: SymbolOutcome, field: InputField, returns: Returns) -> bool:
    # The benchmark's return over itself is zero, whatever the condition.
    if observation.symbol == returns.benchmark and not field.whole_day:
        return False
    return field.usually_absent or observation.values.get(field.name) is not None


def _observations(journal: Journal, agent: Editable, days: SeenDays) -> Iterator[SymbolOutcome]:
    sessions, returns, held = days.sessions, days.returns, days.held
    calls = journal.rows(CallRow, role=agent, day=days.span)
    briefs = {(call.day, call.subject): call.brief_hash for call in calls}
    places = {day: n for n, day in enumerate(sessions[:-HEADLINE_HORIZON])}
    for (day, _), brief_hash in briefs.items():
        if (session := places.get(day)) is None:
            continue
        end = sessions[session + HEADLINE_HORIZON]
        if agent is Editable.EVENING:
            market = returns.benchmark_from_price(day, None, sessions[session + 1])
        else:
            market = returns.benchmark_from_open(day, end)
        brief = journal.load(brief_hash, ROLES[agent].brief_type)
        for symbol, values in field_values(agent, brief).items():
            # From the price that the agent saw, or its gap would seem to foretell a part of itself.
            if isinstance(price := values.get("price_now"), float):
                own = returns.from_price(symbol, day, price, end)
            else:
                own = market if symbol == MARKET else returns.from_open(symbol, day, end)
            if own is not None and market is not None:
                # One sold that morning counts, or a condition that leads to sales would seem idle.
                owned = any(
                    (d, symbol) in held for d in sessions[max(0, session - 1) : session + 1]
                )
                yield SymbolOutcome(session, symbol, values, own, own - market, owned)


class FieldSample:
    """The cases in which a field was known, to be split by each of its conditions."""

    def __init__(self, seen: Sequence[SymbolOutcome], outcomes: Floats, whole_day: bool) -> None:
        self._seen, self._outcomes = seen, outcomes
        self._sessions = np.array([each.session for each in seen], dtype=np.intp)
        self._held = np.array([each.held for each in seen])
        weeks: dict[tuple[str, int], int] = {}
        keys = ((MARKET if whole_day else o.symbol, o.session // HEADLINE_HORIZON) for o in seen)
        self._weeks = np.array([weeks.setdefault(key, len(weeks)) for key in keys])

    def figure(
        self, agent: Editable, field: InputField, condition: Condition
    ) -> Iterator[DigestFigure]:
        met = np.array([condition.holds(each.values) for each in self._seen], dtype=bool)
        if met.all() or not met.any():
            return
        mean, others = float(self._outcomes[met].mean()), float(self._outcomes[~met].mean())
        error = self._standard_error(met, mean, others)
        sample = ConditionSample(
            condition=str(condition),
            days=len(np.unique(self._sessions[met])),
            mean=rounded(mean),
            others=int((~met).sum()),
            others_mean=rounded(others),
            standard_error=rounded(error) if error else None,
            t=round((mean - others) / error, 1) + 0.0 if error else None,
            held=None
            if self._seen[0].symbol == MARKET
            else round(self._held[met].mean().item(), 2),
            held_value=self._among_holdings(met),
        )
        about = f"Return where {field.phrase(condition)}, less that elsewhere"
        value = rounded(mean - others)
        yield DigestFigure(figure_id(agent, condition), value, int(met.sum()), about, sample)

    def _among_holdings(self, met: NDArray[np.bool_]) -> float | None:
        inside, outside = met & self._held, ~met & self._held
        if len(np.unique(self._sessions[inside])) < MIN_CONDITION_DAYS or not outside.any():
            return None
        return rounded(self._outcomes[inside].mean() - self._outcomes[outside].mean())

    def _standard_error(self, met: NDArray[np.bool_], mean: float, others: float) -> float | None:
        """Of the difference in means. None on too few days.

        A day is one observation, and days are taken in blocks since their outcomes overlap. That
        is too small for a condition seen in only a few weeks, so it is never less than if each
        symbol's week were one draw from the spread of all outcomes.
        """
        inside, outside = (
            (self._outcomes - mean) / met.sum(),
            (others - self._outcomes) / (~met).sum(),
        )
        by_day = np.bincount(self._sessions - self._sessions.min(), np.where(met, inside, outside))
        blocks = mean_effect((by_day * len(by_day)).tolist(), HEADLINE_HORIZON).standard_error
        draws = (len(np.unique(self._weeks[part])) for part in (met, ~met))
        least = float(self._outcomes.std()) * math.sqrt(sum(1 / count for count in draws))
        return None if blocks is None else max(blocks, least)
