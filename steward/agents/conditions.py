"""The closed list of conditions that a typed learning may name, and how each is read from a brief.

A label is made of the words under which the agent's request shows the value. Sentences in prompt
repositories are read back by these labels and values, so add to them, and never change one.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict

from steward.agents.headline_kinds import HeadlineKind, headline_kind
from steward.agents.prompts import Editable
from steward.agents.roles.earnings import EarningsBrief
from steward.agents.roles.evening import EveningBrief
from steward.agents.roles.macro import MacroBrief, Regime
from steward.agents.roles.news import NewsBrief
from steward.agents.roles.portfolio_manager import ManagerBrief
from steward.agents.roles.technical import Rating, TechnicalBrief, atr_fraction
from steward.agents.today import SymbolToday
from steward.journal.records import MARKET

FieldValues = Mapping[str, float | str | None]
"""One symbol's fields, by name. One that is None or absent is unknown, and meets no condition."""


class Operator(StrEnum):
    ABOVE = "above"
    BELOW = "below"
    IS = "is"


class Condition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    field: str
    op: Operator
    value: float | str

    def __str__(self) -> str:
        return f"{self.field} {self.op} {self.value_text}"

    @property
    def value_text(self) -> str:
        return self.value if isinstance(self.value, str) else f"{self.value + 0.0:g}"

    def holds(self, values: FieldValues) -> bool:
        found = values.get(self.field)
        if found is None or isinstance(found, str) or isinstance(self.value, str):
            return found == self.value
        return found > self.value if self.op is Operator.ABOVE else found < self.value


@dataclass(frozen=True, slots=True)
class InputField:
    """A field of an agent's input, with every value that it may be compared with."""

    name: str
    label: str = ""
    """How the sentence names it, where not by `name`."""
    below: tuple[float, ...] = ()
    above: tuple[float, ...] = ()
    among: tuple[str, ...] = ()
    whole_day: bool = False
    """It is the same for all symbols of a day."""
    usually_absent: bool = False
    """A symbol without it is an ordinary case, and not one about which too little is known."""

    @property
    def conditions(self) -> list[Condition]:
        choices = {Operator.BELOW: self.below, Operator.ABOVE: self.above, Operator.IS: self.among}
        return [Condition(field=self.name, op=op, value=v) for op in choices for v in choices[op]]

    def phrase(self, condition: Condition) -> str:
        relation = "is" if condition.op is Operator.IS else f"is {condition.op}"
        return f"{self.label or self.name} {relation} {condition.value_text}"


# Those of GICS, then the names that Yahoo and Morningstar give to six of them.
_SECTORS = (
    *("Communication Services", "Consumer Discretionary", "Consumer Staples", "Energy"),
    *("Financials", "Health Care", "Industrials", "Information Technology", "Materials"),
    *("Real Estate", "Utilities", "Basic Materials", "Consumer Cyclical", "Consumer Defensive"),
    *("Financial Services", "Healthcare", "Technology"),
)
_VOLATILITY: dict[str, Any] = {"below": (0.015,), "above": (0.025, 0.04)}
_BROKERS = "broker ratings"
_SHOWN_TO_BOTH = (
    InputField("gap_atr", below=(-1, -0.5), above=(0.5, 1)),
    InputField(
        "next_report", "the number of sessions to next_report", below=(3, 6), usually_absent=True
    ),
    InputField("leverage", below=(0,), above=(1,), usually_absent=True),
)

FIELDS: Mapping[Editable, tuple[InputField, ...]] = {
    Editable.TECHNICAL: (
        InputField("rsi14", below=(30, 40), above=(60, 70)),
        InputField("return_5d", below=(-0.05,), above=(0.05,)),
        InputField("return_21d", below=(-0.1,), above=(0.1,)),
        InputField("vs_sma50", below=(-0.05, 0), above=(0, 0.05, 0.1)),
        InputField("vs_sma200", below=(-0.1, 0), above=(0, 0.1, 0.25)),
        InputField("volume_ratio", below=(0.8,), above=(1.25,)),
        InputField("atr_fraction", "atr14 divided by close", **_VOLATILITY),
        *_SHOWN_TO_BOTH,
        InputField(
            "benchmark_vs_sma50", "the benchmark's vs_sma50", (0,), above=(0,), whole_day=True
        ),
    ),
    Editable.NEWS: (
        InputField("headlines", "the number of a symbol's headlines", below=(2,), above=(4,)),
        InputField("hours_ago", "hours_ago of a symbol's newest headline", above=(12,)),
        InputField(
            "topic",
            "the only topic of a symbol's headlines",
            among=(_BROKERS,),
            usually_absent=True,
        ),
    ),
    Editable.MACRO: (
        InputField("vix", "VIX", below=(15,), above=(20, 25, 30), whole_day=True),
        InputField("vix_change_1m", "change_1m of VIX", above=(5,), whole_day=True),
        InputField(
            "spread_change_1m",
            "change_1m of the high-yield spread",
            below=(0,),
            above=(0, 0.25, 0.5),
            whole_day=True,
        ),
        InputField("curve_10y_less_2y", below=(0,), whole_day=True),
        InputField("benchmark_gap", below=(-0.01,), whole_day=True),
    ),
    Editable.EARNINGS: (
        InputField("quarter_revenue_growth", below=(0, 0.05), above=(0.2,)),
        InputField("quarter_net_income_growth", below=(0,), above=(0.25,)),
        InputField("form", among=("8-K", "10-Q", "10-K")),
    ),
    Editable.PORTFOLIO_MANAGER: (
        InputField("rating", "the technical rating", among=tuple(r.value for r in Rating)),
        InputField("gain", "a position's gain", below=(-0.05, 0), above=(-0.05, 0, 0.1)),
        InputField("atr_fraction", **_VOLATILITY),
        InputField("reward_to_risk", below=(1.5,)),
        *_SHOWN_TO_BOTH,
        InputField("stopped_out_sessions_ago", below=(6,), usually_absent=True),
        InputField("sector", among=_SECTORS),
        InputField(
            "regime", "the macro regime", among=tuple(r.value for r in Regime), whole_day=True
        ),
    ),
    Editable.EVENING: (
        InputField("benchmark_return", below=(-0.01,), above=(0.01,), whole_day=True),
        InputField("benchmark_return_21d", below=(-0.03,), above=(0.03,), whole_day=True),
    ),
}
PHRASES: Mapping[Editable, Mapping[Condition, str]] = {
    agent: {each: field.phrase(each) for field in fields for each in field.conditions}
    for agent, fields in FIELDS.items()
}
"""Every condition of each agent with its words, in the order in which a sentence names them."""


def field_values(agent: Editable, brief: Any) -> Mapping[str, FieldValues]:
    """The fields of each symbol in the agent's brief. Macro and evening have only `MARKET`."""
    return _READERS[agent](brief)


def _today(today: SymbolToday | None) -> FieldValues:
    if today is None:
        return {}
    away = re.search(r", (?:in (\d+) session|today)", today.next_report or "")
    return {
        "price_now": today.price_now,
        "gap_atr": today.gap_atr,
        "next_report": int(away[1] or 0) if away else None,
        "stopped_out_sessions_ago": today.stopped_out_sessions_ago,
    }


def _technical(brief: TechnicalBrief) -> dict[str, FieldValues]:
    columns = "rsi14", "return_5d", "return_21d", "vs_sma50", "vs_sma200", "volume_ratio"
    return {
        subject.chart.symbol: {
            **{name: getattr(subject.chart, name) for name in columns},
            **_today(subject.today),
            "atr_fraction": atr_fraction(subject.chart),
            "leverage": subject.leverage,
            "benchmark_vs_sma50": brief.benchmark.vs_sma50 if brief.benchmark else None,
        }
        for subject in brief.subjects
    }


def _news(brief: NewsBrief) -> dict[str, FieldValues]:
    about = defaultdict(list)
    for headline in brief.headlines:
        for symbol in headline.symbols:
            about[symbol].append(headline)
    return {
        symbol: {
            "headlines": len(own),
            "hours_ago": min(headline.hours_ago for headline in own),
            "topic": _BROKERS
            if all(headline_kind(headline.text) is HeadlineKind.RATING for headline in own)
            else None,
        }
        for symbol, own in about.items()
    }


def _macro(brief: MacroBrief) -> dict[str, FieldValues]:
    fresh = {reading.series: reading for reading in brief.readings if not reading.stale}
    vix, spread = fresh.get("VIXCLS"), fresh.get("BAMLH0A0HYM2")
    return {
        MARKET: {
            "vix": vix.value if vix else None,
            "vix_change_1m": vix.change_1m if vix else None,
            "spread_change_1m": spread.change_1m if spread else None,
            "curve_10y_less_2y": brief.curve_10y_less_2y,
            "benchmark_gap": brief.benchmark_gap,
        }
    }


def _earnings(brief: EarningsBrief) -> dict[str, FieldValues]:
    names = "quarter_revenue_growth", "quarter_net_income_growth"
    growth = {name: getattr(brief.financials, name) for name in names} if brief.financials else {}
    return {brief.symbol: {"form": brief.form, **growth}}


def _manager(brief: ManagerBrief) -> dict[str, FieldValues]:
    values: dict[str, dict[str, float | str | None]] = defaultdict(dict)
    for c in brief.candidates:
        names = "sector", "leverage", "atr_fraction", "reward_to_risk"
        values[c.symbol] = {**{name: getattr(c, name) for name in names}, **_today(c.today)}
    for position in brief.portfolio.positions:
        values[position.symbol] |= {"sector": position.sector, "gain": position.gain}
    views = brief.technical.assessments if brief.technical else ()
    ratings = {view.symbol: view.rating.value for view in views}
    regime = brief.macro.regime.value if brief.macro else None
    return {s: own | {"rating": ratings.get(s), "regime": regime} for s, own in values.items()}


def _evening(brief: EveningBrief) -> dict[str, FieldValues]:
    return {MARKET: {f.name: getattr(brief, f.name) for f in FIELDS[Editable.EVENING]}}


_READERS: Mapping[Editable, Callable[[Any], Mapping[str, FieldValues]]] = {
    Editable.TECHNICAL: _technical,
    Editable.NEWS: _news,
    Editable.MACRO: _macro,
    Editable.EARNINGS: _earnings,
    Editable.PORTFOLIO_MANAGER: _manager,
    Editable.EVENING: _evening,
}
