"""Runs a whole plan past the rules and the guards."""

from collections.abc import Mapping
from dataclasses import replace

from steward.core.book import Book, OpenPurchase
from steward.core.guards import GuardedTrade, GuardInputs, judge_candidate
from steward.core.limits import Guards, Limits
from steward.core.plan import BarStats, Plan, Stage, note
from steward.core.rules import judge_purchase


def screen(
    plan: Plan,
    book: Book,
    history: Mapping[str, BarStats],
    guard_inputs: GuardInputs,
    limits: Limits,
    guards: Guards,
) -> Plan:
    """Sales pass and make room. Purchases follow in the order given, each at its worst price."""
    sales = tuple(trade for trade in plan.trades if not trade.is_purchase)
    result, resulting = replace(plan, trades=sales), book
    for sale in sales:
        price = sale.price * (1 - limits.collar)
        resulting = resulting.after_sale(sale.symbol, sale.held - sale.shares, price)
    for trade in plan.trades:
        if not trade.is_purchase:
            continue
        buy = OpenPurchase(
            trade.symbol, trade.shares - trade.held, trade.price * (1 + limits.collar)
        )
        so_far = replace(guard_inputs, trades_today=guard_inputs.trades_today + len(result.trades))
        refusal = judge_purchase(buy, trade.stop, resulting, limits) or judge_candidate(
            GuardedTrade(trade, history.get(trade.symbol), so_far), guards
        )
        if refusal is None:
            result += Plan((trade,))
            resulting = resulting.with_purchase(buy)
        else:
            before, after = trade.shares, trade.held
            reason, detail = refusal.reason, refusal.detail
            result += note(book, trade.symbol, Stage.RULES, reason, before, after, detail)
    return result
