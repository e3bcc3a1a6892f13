"""Turns a step's inputs into a `Decision`.

Nothing here touches a journal, a source or a broker, so replay calls this code on recorded inputs.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import DeskInputs, Evidence
from steward.agents.masking.evidence import maskable_morning, maskable_review
from steward.agents.roles.position_reviewer import POSITION_REVIEWER, ReviewBrief
from steward.agents.roles.risk_manager import RISK_MANAGER, Cluster, PlannedTrade, RiskBrief
from steward.agents.roles.technical import atr_fraction
from steward.agents.runner import AgentRunner
from steward.agents.today import next_report
from steward.core.amendments import amend
from steward.core.book import Book
from steward.core.decision import Decision, RiskInputs, WeightsByStage
from steward.core.exits import Triggers, apply_reviews
from steward.core.intents import Target
from steward.core.plan import Adjustment, Plan, Trade
from steward.core.reasons import Reason
from steward.core.screening import screen
from steward.core.sizer import size
from steward.day.settings import DaySettings
from steward.day.triggers import confirmed_triggers
from steward.journal.records import Opinion
from steward.market.indicators import clusters


def decide_morning(
    inputs: DeskInputs,
    runner: AgentRunner,
    risk_inputs: Callable[[], RiskInputs],
    settings: DaySettings,
) -> Decision:
    """`risk_inputs` is read once the desk has answered, since prices move while it thinks."""
    inputs = maskable_morning(inputs) if runner.mask else inputs
    targets = desk_of(settings.desk).propose(inputs, runner, settings.desks)
    now = risk_inputs()
    book, history, limits = now.book, now.history, settings.limits
    if targets is None:
        return _no_decision(book)

    def screened(plan: Plan) -> Plan:
        return screen(plan, book, history, now.circumstances, limits, settings.active_guards)

    shown = {position.symbol: position.weight for position in inputs.portfolio.positions}
    sized = size(targets, book, history, _triggers(inputs, runner, book), limits, shown)
    cleared = screened(sized)
    report = runner.ask(RISK_MANAGER, _risk_brief(inputs, cleared, book))
    risk_review = report.as_risk_review() if report else None
    final = screened(amend(cleared, risk_review, book, history, limits))

    stages = (plan.weights(book) for plan in (sized, cleared, final))
    books = WeightsByStage(book.weights(), _intended(targets, book), *stages)
    return Decision(final, books, targets=tuple(targets), ruling=risk_review)


def decide_review(
    brief: ReviewBrief,
    runner: AgentRunner,
    risk_inputs: Callable[[], RiskInputs],
    settings: DaySettings,
) -> Decision:
    brief = maskable_review(brief) if runner.mask else brief
    report = runner.ask(POSITION_REVIEWER, brief)
    now = risk_inputs()
    if report is None:
        return _no_decision(now.book, failed=bool(brief.holdings))
    reviews = report.as_reviews()
    triggers = {holding.position.symbol: holding.confirmed_triggers for holding in brief.holdings}
    plan = apply_reviews(
        reviews, now.book, now.history, triggers, now.trimmed_today, settings.limits
    )
    after = plan.weights(now.book)
    return Decision(
        plan, WeightsByStage(now.book.weights(), after, after, after, after), reviews=tuple(reviews)
    )


def _no_decision(book: Book, failed: bool = True) -> Decision:
    weights = book.weights()
    return Decision(
        Plan(), WeightsByStage(weights, weights, weights, weights, weights), failed=failed
    )


def _intended(targets: Sequence[Target], book: Book) -> dict[str, float]:
    weights = book.weights() | {t.symbol: t.weight for t in targets if 0 <= t.weight <= 1}
    return {symbol: weight for symbol, weight in weights.items() if weight}


def _triggers(inputs: DeskInputs, runner: AgentRunner, book: Book) -> Triggers:
    opinions = runner.opinions()
    opinions += [("news", Opinion(n.symbol, n.score, "change")) for n in inputs.memory.news]
    opinions += [
        ("earnings", Opinion(n.symbol, n.score, "filing")) for n in inputs.evidence.earnings
    ]
    targets = {holding.symbol: holding.price_target for holding in inputs.memory.holdings}
    charts = inputs.evidence.charts
    return {
        s: confirmed_triggers(s, book.marks.get(s), charts.get(s), targets.get(s), opinions)
        for s in book.shares
    }


def _risk_brief(inputs: DeskInputs, plan: Plan, book: Book) -> RiskBrief:
    weights = plan.weights(book)
    groups = _clusters(inputs.evidence, weights)
    brief = RiskBrief(
        inputs.evidence.day,
        inputs.portfolio,
        round(sum(weights.values()), 4),
        tuple(_planned(trade, book) for trade in plan.trades),
        tuple(_rounded(a) for a in plan.adjustments if a.reason is not Reason.SMALL_CHANGE),
        tuple(Cluster(g, round(sum(weights[s] for s in g), 4)) for g in groups if len(g) > 1),
        inputs.evidence.macro,
        inputs.memory.verdicts,
    )
    evidence = inputs.evidence
    if evidence.prices is None:  # Recorded by 1.0.0, whose question this has to remain.
        return brief
    return replace(
        brief,
        trades=tuple(_with_today(trade, evidence, book) for trade in brief.trades),
        total_equity_at_risk=_total_at_risk(plan, book),
        sector_weights_after=_by_sector(weights, book),
        benchmark_gap=evidence.gap(evidence.benchmark),
    )


def _with_today(trade: PlannedTrade, evidence: Evidence, book: Book) -> PlannedTrade:
    symbol, chart = trade.symbol, evidence.charts.get(trade.symbol)
    return replace(
        trade,
        gap=round(trade.price / chart.close - 1, 4) if chart else None,
        atr_fraction=atr_fraction(chart) if chart else None,
        next_report=next_report(book.instrument(symbol), evidence.earnings_dates.get(symbol)),
    )


def _by_sector(weights: dict[str, float], book: Book) -> dict[str, float]:
    sectors: dict[str, float] = {}
    for symbol, weight in weights.items():
        about = book.instrument(symbol)
        sectors[about.sector] = sectors.get(about.sector, 0) + weight * about.leverage
    return {sector: round(weight, 4) for sector, weight in sorted(sectors.items())}


def _total_at_risk(plan: Plan, book: Book) -> float:
    stops = book.stops | {move.symbol: move.price for move in plan.stops}
    stops |= {trade.symbol: trade.stop for trade in plan.trades if trade.stop}
    prices = book.marks | {symbol: price.mid for symbol, price in book.prices.items()}
    losses = (
        weight * max(0, 1 - stops.get(symbol, 0) / prices[symbol])
        for symbol, weight in plan.weights(book).items()
        if weight
    )
    return round(sum(losses), 4)


def _clusters(evidence: Evidence, held: Collection[str]) -> Sequence[tuple[str, ...]]:
    if evidence.correlated is None:
        return [tuple(s for s in group if s in held) for group in evidence.clusters]
    return clusters(held, evidence.correlated)


def _planned(trade: Trade, book: Book) -> PlannedTrade:
    at_risk = trade.shares * (trade.price - trade.stop) if trade.stop else None
    return PlannedTrade(
        trade.symbol,
        book.instrument(trade.symbol).sector,
        round(book.weight(trade.symbol, trade.held), 4),
        round(book.weight(trade.symbol, trade.shares), 4),
        round(trade.price, 4),
        round(trade.stop, 4) if trade.stop else None,
        round(at_risk / book.equity, 4) if at_risk and book.equity else None,
        trade.target.thesis if trade.target else "",
    )


def _rounded(a: Adjustment) -> Adjustment:
    before, after = round(a.weight_before, 4), round(a.weight_after, 4)
    return Adjustment(a.symbol, a.stage, a.reason, before, after, a.detail)
