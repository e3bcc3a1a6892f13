"""The Portfolio Manager, who turns the analysts' reports into target weights."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from pydantic import Field

from steward.agents.brief_text import optional
from steward.agents.inputs import DeskInputs, EarningsNote, Evidence, Portfolio
from steward.agents.ratios import ratios
from steward.agents.role import Item, Report, Role, Tier, unrequested
from steward.agents.roles.macro import MacroReport
from steward.agents.roles.news import NewsReport
from steward.agents.roles.technical import Assessment, TechnicalReport, atr_fraction
from steward.agents.today import BENCHMARK_GAP, SymbolToday, max_weight, symbol_today
from steward.agents.user.reports import ScoresReport
from steward.core.intents import Target, Trigger
from steward.memory.layers import Memory

_NAMES = 10
_ENTRY_SCORE = 0.4
_EXPOSURE_WITHOUT_MACRO = 0.65
_LEAST_REWARD_TO_RISK = 1

UNCHARTED = (
    "holdings whose last daily bar is missing, so that no analyst has looked at them. That is no "
    "reason to sell, and they keep their stops."
)


@dataclass(frozen=True, slots=True)
class Valuation:
    price_to_earnings: float | None
    free_cash_flow_yield: float | None
    revenue_growth: float | None


@dataclass(frozen=True, slots=True)
class ShortlistedSymbol:
    symbol: str
    name: str
    sector: str
    leverage: float
    close: float
    atr_fraction: float | None
    reward_to_risk: float | None
    """From the latest price to the technical price target, over the distance to its stop."""
    today: SymbolToday | None = optional()
    under_technical_stop: bool | None = optional(
        "the price is already at or under the technical stop."
    )
    max_weight_at_technical_stop: float | None = optional(
        "max_weight if you name that stop. In reward_to_risk, a stop that the price has "
        "fallen toward counts as one average daily range away, and is likely to be hit."
    )
    valuation: Valuation | None = optional(
        "price_to_earnings, free_cash_flow_yield and revenue_growth cover the last twelve "
        "months filed. They are context, and say little about the next few weeks."
    )


@dataclass(frozen=True, slots=True)
class SignalScore:
    symbol: str
    analyst: str
    score: float


@dataclass(frozen=True, slots=True)
class ManagerBrief:
    """A report is None where its analyst abstained or failed."""

    day: date
    portfolio: Portfolio
    candidates: tuple[ShortlistedSymbol, ...]
    technical: TechnicalReport | None
    news: NewsReport | None
    macro: MacroReport | None
    earnings: tuple[EarningsNote, ...]
    memory: Memory
    benchmark_gap: float | None = optional(BENCHMARK_GAP)
    uncharted_symbols: tuple[str, ...] | None = optional(UNCHARTED)
    signals: tuple[SignalScore, ...] | None = optional(
        "scores from the operator's own analysts, from -1 (most bearish) to 1. Weigh each "
        "like another analyst's view."
    )
    left_out: tuple[str, ...] | None = optional("analysts that the operator has switched off.")


class Allocation(Item):
    symbol: str
    weight: float = Field(ge=0, le=1)
    stop: float | None = Field(gt=0)
    confidence: float = Field(ge=0, le=1)
    thesis: str
    invalidation: str
    trigger: Trigger


class ManagerReport(Report):
    summary: str
    targets: list[Allocation]

    def summarize(self) -> str:
        return self.summary

    def as_targets(self) -> list[Target]:
        return [Target(**vars(allocation)) for allocation in self.targets]


def manager_brief(
    inputs: DeskInputs,
    technical: TechnicalReport | None,
    news: NewsReport | None,
    macro: MacroReport | None,
) -> ManagerBrief:
    evidence = inputs.evidence
    assessed = {a.symbol: a for a in technical.assessments} if technical else {}
    candidates = tuple(_candidate(inputs, s, assessed.get(s)) for s in evidence.shortlist)
    earnings = tuple(note for note in evidence.earnings if note.symbol in evidence.shortlist)
    held = (position.symbol for position in inputs.portfolio.positions)
    uncharted = tuple(symbol for symbol in held if symbol not in evidence.shortlist)
    return ManagerBrief(
        evidence.day,
        inputs.portfolio,
        candidates,
        technical,
        news,
        macro,
        earnings,
        inputs.memory,
        evidence.gap(evidence.benchmark),
        uncharted if uncharted and evidence.prices is not None else None,
    )


def with_user_choices(
    brief: ManagerBrief, signals: Mapping[str, ScoresReport | None], left_out: tuple[str, ...]
) -> ManagerBrief:
    scores = tuple(
        SignalScore(c.symbol, name, round(report.scores[c.symbol], 4))
        for c in brief.candidates
        for name, report in signals.items()
        if report and c.symbol in report.scores
    )
    return replace(brief, signals=scores or None, left_out=left_out or None)


def _candidate(inputs: DeskInputs, symbol: str, view: Assessment | None) -> ShortlistedSymbol:
    evidence, portfolio = inputs.evidence, inputs.portfolio
    about, chart = evidence.instruments[symbol], evidence.charts[symbol]
    today, stop = symbol_today(evidence, symbol, portfolio), view.stop if view else None
    price = evidence.latest_price(symbol)
    return ShortlistedSymbol(
        symbol,
        about.name,
        about.sector,
        about.leverage,
        chart.close,
        atr_fraction(chart),
        _reward_to_risk(price, view, chart.atr14 if today else None),
        today,
        _under_stop(today, view),
        max_weight(evidence, symbol, portfolio, stop) if stop and stop < price else None,
        _valuation(evidence, symbol) if today else None,
    )


def against_technical(c: ShortlistedSymbol, technical: TechnicalReport | None) -> ShortlistedSymbol:
    """A candidate that was listed before there was a technical report, set against one."""
    views = technical.assessments if technical else ()
    view = next((each for each in views if each.symbol == c.symbol), None)
    atr = c.close * (c.atr_fraction or 0) if c.today else None
    ratio = _reward_to_risk((c.today.price_now if c.today else None) or c.close, view, atr)
    return replace(c, reward_to_risk=ratio, under_technical_stop=_under_stop(c.today, view))


def _under_stop(today: SymbolToday | None, view: Assessment | None) -> bool | None:
    price, stop = today.price_now if today else None, view.stop if view else None
    return True if price and stop and price <= stop else None


def _valuation(evidence: Evidence, symbol: str) -> Valuation | None:
    if (found := ratios(evidence, symbol)) is None:
        return None
    return Valuation(found.price_to_earnings, found.free_cash_flow_yield, found.revenue_growth)


def _reward_to_risk(price: float, view: Assessment | None, atr: float | None) -> float | None:
    """The risk is at least `atr`, or a price just above its stop would look the best of all."""
    if view is None or view.stop is None or view.price_target is None or view.stop >= price:
        return None
    return round((view.price_target - price) / max(price - view.stop, atr or 0), 1)


def outside_mandate(
    item: object, candidates: tuple[ShortlistedSymbol, ...], portfolio: Portfolio
) -> str | None:
    if isinstance(item, Allocation) and item.weight > portfolio.mandate.max_name_weight:
        return f"a weight of {item.weight:g} is above the most for a name"
    held = [position.symbol for position in portfolio.positions]
    return unrequested(item, [c.symbol for c in candidates] + held)


def _evidence_by_symbol(brief: ManagerBrief) -> dict[str, dict[str, float]]:
    """Votes: the chart and a user's signal count 1, news and earnings a half, macro a quarter."""
    votes: dict[str, dict[str, float]] = defaultdict(dict)
    for assessment in brief.technical.assessments if brief.technical else ():
        votes[assessment.symbol]["technical"] = assessment.score
    for news in (*brief.memory.news, *(brief.news.opinions() if brief.news else ())):
        if news.score:
            votes[news.symbol]["news"] = news.score / 2
    for note in brief.earnings:
        votes[note.symbol]["earnings"] = note.score / 2
    for signal in brief.signals or ():
        votes[signal.symbol][signal.analyst] = signal.score
    stances = {s.sector: s.stance.sign for s in brief.macro.sectors} if brief.macro else {}
    for candidate in brief.candidates:
        if lean := stances.get(candidate.sector):
            votes[candidate.symbol]["macro"] = lean / 4
    return votes


def _why_not_buyable(c: ShortlistedSymbol, portfolio: Portfolio) -> str | None:
    if c.leverage != 1:
        return "leveraged and inverse funds are not bought"
    if c.today is None:
        return None
    if c.today.max_weight == 0:
        if (stop_out := portfolio.stop_out(c.symbol)) and not stop_out.may_buy:
            return "stopped out too recently"
        return "earnings are due" if c.atr_fraction else "too little history to set a stop"
    if c.under_technical_stop:
        return "the price is already under the technical stop"
    if c.reward_to_risk is not None and c.reward_to_risk < _LEAST_REWARD_TO_RISK:
        return "at the price now the reward is less than the risk"
    return None


def _equal_weights(brief: ManagerBrief) -> ManagerReport:
    """Hold up to ten names in equal parts of the exposure that macro suggests.

    A holding stays until its votes sum below zero. Free places go to the highest sums from 0.4 up,
    within the sector cap. Leveraged and inverse funds are not bought, nor is a name that at the
    price now is under its technical stop or offers less reward than risk. With no macro report,
    a holding that stays gets no target, unless it has grown past the cap for a name.
    """
    mandate, votes = brief.portfolio.mandate, _evidence_by_symbol(brief)
    exposure = brief.macro.suggested_exposure if brief.macro else _EXPOSURE_WITHOUT_MACRO
    part = min(min(exposure, mandate.max_net_exposure) / _NAMES, mandate.max_name_weight)
    score = {symbol: sum(cast.values()) for symbol, cast in votes.items()}

    # A holding with no word from the chart or a signal is left as it is: no data is not bearish.
    scored = {signal.symbol for signal in brief.signals or ()}
    scored |= {s for s, cast in votes.items() if "technical" in (*cast, *(brief.left_out or ()))}
    rated = [p for p in brief.portfolio.positions if p.symbol in scored]
    sold = [p.symbol for p in rated if score[p.symbol] < 0]
    kept = [p.symbol for p in rated if p.symbol not in sold]
    sectors = Counter(p.sector for p in brief.portfolio.positions if p.symbol not in sold)
    bought, passed_over = [], defaultdict(list)
    for c in sorted(brief.candidates, key=lambda c: -score.get(c.symbol, 0)):
        if brief.portfolio.weight(c.symbol):
            continue
        if score.get(c.symbol, 0) < _ENTRY_SCORE:
            # Of a long list, only the names that some analyst would have bought are named.
            cast = votes[c.symbol]
            if len(brief.candidates) == 1 or max(cast.values(), default=0) >= _ENTRY_SCORE:
                short = f"the votes ({_listed(cast) or 'none'}) fall short of {_ENTRY_SCORE:+.2f}"
                passed_over[short].append(c.symbol)
        elif cause := _why_not_buyable(c, brief.portfolio):
            passed_over[cause].append(c.symbol)
        elif sectors.total() >= _NAMES:
            passed_over[f"all {_NAMES} places are taken"].append(c.symbol)
        elif (sectors[c.sector] + 1) * part > mandate.max_sector_weight:
            passed_over["the sector would pass its cap"].append(c.symbol)
        else:
            bought.append(c.symbol)
            sectors[c.sector] += 1
    resized, cap = dict.fromkeys(kept, round(part, 4)), mandate.max_name_weight
    if brief.macro is None:
        resized = {symbol: cap for symbol in kept if brief.portfolio.weight(symbol) > cap}
    weights = dict.fromkeys(sold, 0.0) | resized | dict.fromkeys(bought, round(part, 4))
    return ManagerReport(
        summary=_summary(kept, bought, sold, passed_over, part),
        targets=[_allocation(symbol, weight, votes[symbol]) for symbol, weight in weights.items()],
    )


def _summary(
    kept: list[str], bought: list[str], sold: list[str], passed: dict[str, list[str]], part: float
) -> str:
    sentences = [
        f"Buy {', '.join(bought)} at {part:.1%} of equity each." if bought else "Buy nothing."
    ]
    sentences += [f"Sell {', '.join(sold)}: the votes sum below zero."] if sold else []
    sentences += [f"Keep {', '.join(kept)}."] if kept else []
    sentences += [f"Pass over {', '.join(names)}: {cause}." for cause, names in passed.items()]
    return " ".join(sentences)


def _listed(votes: dict[str, float]) -> str:
    return ", ".join(f"{name} {vote:+.2f}" for name, vote in votes.items())


def _allocation(symbol: str, weight: float, votes: dict[str, float]) -> Allocation:
    triggers = {
        "technical": Trigger.DOWNGRADE,
        "news": Trigger.BAD_NEWS,
        "earnings": Trigger.BAD_EARNINGS,
        "macro": Trigger.RISK_OFF,
    }
    worst = min(votes, key=votes.__getitem__)
    return Allocation(
        symbol=symbol,
        weight=weight,
        stop=None,
        confidence=round(min(1.0, 0.5 + abs(sum(votes.values())) / 2), 2),
        thesis=f"Votes: {_listed(votes)}.",
        invalidation="The votes sum below zero." if weight else "",
        trigger=Trigger.NONE if weight else triggers.get(worst, Trigger.DOWNGRADE),
    )


PORTFOLIO_MANAGER = Role(
    "portfolio_manager",
    ManagerBrief,
    ManagerReport,
    rule=_equal_weights,
    tier=Tier.LARGE,
    validate=lambda brief, item: outside_mandate(item, brief.candidates, brief.portfolio),
    decides=True,
)
