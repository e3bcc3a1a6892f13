"""Rules that a release got wrong, and how to recognise each in a decision that now differs.

The old code is not run. A correction is named when the difference has its shape, which an altered
record could have too. One difference without such a shape leaves the whole step unexplained.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from steward.core.amendments import is_stop_raise
from steward.core.book import Book
from steward.core.decision import Decision
from steward.core.intents import Target
from steward.core.plan import Adjustment, Stage, StopMove, Trade
from steward.core.reasons import Reason


@dataclass(frozen=True, slots=True)
class SymbolDecision:
    """The part of a decision that is about one symbol."""

    target: Target | None
    trade: Trade | None
    adjustments: tuple[Adjustment, ...]
    stops: tuple[StopMove, ...]
    weights: tuple[float | None, ...]
    """At each stage."""
    lowers_net_exposure: bool
    """Buying it would."""

    @property
    def reasons(self) -> set[Reason]:
        return {adjustment.reason for adjustment in self.adjustments}

    @property
    def sells(self) -> bool:
        return self.trade is not None and not self.trade.is_purchase


@dataclass(frozen=True, slots=True)
class Correction:
    wrong_in: tuple[str, ...]
    fixed_in: str
    rule: str
    """What holds now."""
    explains: Callable[[SymbolDecision, SymbolDecision], bool]
    """Given the recorded decision and today's."""


def _kept_weight(then: SymbolDecision, now: SymbolDecision) -> bool:
    if then.target is None or not then.target.weight or then.target != now.target or now.trade:
        return False
    traded = then.weights[2] != then.weights[0] or Reason.NO_TRIGGER in then.reasons
    return traded and Reason.SMALL_CHANGE in now.reasons


def _no_target_to_keep(then: SymbolDecision, now: SymbolDecision) -> bool:
    held = then.weights[0]
    return bool(held and then.target and then.target.weight) and now.target is None


def _budget_sale(then: SymbolDecision, now: SymbolDecision) -> bool:
    trimmed = then.sells and Reason.RISK_BUDGET in then.reasons
    return trimmed and then.target == now.target and now.trade is None


def _unconfirmed(then: SymbolDecision, now: SymbolDecision) -> bool:
    if then.trade is None or not then.sells:
        return False
    if now.trade is None:
        return then.trade.confirmed and Reason.NO_TRIGGER in now.reasons
    claimed = [each.target.trigger for each in (then, now) if each.target]
    lost = then.trade.confirmed and not now.trade.confirmed
    return then.trade.shares == now.trade.shares and (lost or len(set(claimed)) > 1)


def _one_share(then: SymbolDecision, now: SymbolDecision) -> bool:
    said = then.reasons in ({Reason.SMALL_CHANGE}, {Reason.RISK_BUDGET})
    return said and then.trade is None and now.reasons == {Reason.ONE_SHARE}


def _hedge_now_allowed(then: SymbolDecision, now: SymbolDecision) -> bool:
    return now.lowers_net_exposure and Reason.NET_EXPOSURE in then.reasons - now.reasons


def _stop_not_raised(then: SymbolDecision, now: SymbolDecision) -> bool:
    others = tuple(a for a in then.adjustments if not is_stop_raise(a))
    return then.trade is now.trade is None and then.adjustments != others == now.adjustments


def _abstentions_counted(then: SymbolDecision, now: SymbolDecision) -> bool:
    old, new = then.target, now.target
    if old is None or new is None or not new.thesis.startswith(f"{old.thesis} Abstained: "):
        return False
    return replace(old, thesis=new.thesis, confidence=new.confidence) == new


CORRECTIONS = tuple(
    Correction(("1.0.0",), "1.1.0", rule, explains)
    for rule, explains in (
        ("asking for the weight held trades nothing", _kept_weight),
        ("without macro, the manager's rule sets no target for what it keeps", _no_target_to_keep),
        ("the risk budget sells neither by rounding nor without a needed trigger", _budget_sale),
        ("a weak score or the desk's own sale confirms no trigger", _unconfirmed),
        ("a share that costs more than its target has its own reason", _one_share),
        ("a purchase that lowers net exposure passes that cap", _hedge_now_allowed),
        ("a cancelled purchase raises no stop", _stop_not_raised),
        ("an abstention lowers the quartet's confidence", _abstentions_counted),
    )
)


def corrections_behind(
    then: Decision, now: Decision, book: Book, version: str
) -> tuple[Correction, ...]:
    """Finds the corrections since `version` that explain every difference, or else none."""
    if (then.reviews, then.failed, then.books.before) != (
        now.reviews,
        now.failed,
        now.books.before,
    ):
        return ()
    candidates = [correction for correction in CORRECTIONS if version in correction.wrong_in]
    found = set()
    for symbol in _symbols(then) | _symbols(now):
        pair = _about(symbol, then, book), _about(symbol, now, book)
        if pair[0] == pair[1]:
            continue
        if correction := next((c for c in candidates if c.explains(*pair)), None):
            found.add(correction)
        elif not _headroom_changed(*pair):
            return ()
    return tuple(correction for correction in candidates if correction in found)


def _headroom_changed(then: SymbolDecision, now: SymbolDecision) -> bool:
    """The same purchase was sized, and judged beside trades that a correction has changed."""
    before, _, sized, *_ = then.weights
    same = then.target == now.target and then.weights[:3] == now.weights[:3]
    judged = [[a for a in each.adjustments if a.stage is not Stage.SIZER] for each in (then, now)]
    return same and (sized or 0) > (before or 0) and judged[0] != judged[1]


def _symbols(decision: Decision) -> set[str]:
    plan = decision.plan
    named = {each.symbol for each in decision.targets} | {each.symbol for each in plan.trades}
    named |= {each.symbol for each in plan.adjustments} | {each.symbol for each in plan.stops}
    return named.union(*_stages(decision))


def _about(symbol: str, decision: Decision, book: Book) -> SymbolDecision:
    plan, net = decision.plan, sum(exposure for _, exposure in book.exposures())
    return SymbolDecision(
        next((target for target in decision.targets if target.symbol == symbol), None),
        next((trade for trade in plan.trades if trade.symbol == symbol), None),
        tuple(adjustment for adjustment in plan.adjustments if adjustment.symbol == symbol),
        tuple(stop for stop in plan.stops if stop.symbol == symbol),
        tuple(weights.get(symbol) for weights in _stages(decision)),
        net * book.instrument(symbol).leverage < 0,
    )


def _stages(decision: Decision) -> tuple[dict[str, float], ...]:
    books = decision.books
    return books.before, books.intended, books.sized, books.screened, books.final
