"""How a desk that judges one symbol at a time trades a whole book."""

from collections.abc import Callable
from functools import partial

from steward.agents.case import Case, Position
from steward.agents.council import Council
from steward.agents.desks.finding import Conclusion, Finding
from steward.agents.desks.settings import DeskSettings
from steward.agents.votes import side_of, signals
from steward.core.intents import Target, Trigger
from steward.memory.records import Stance

Examine = Callable[[Case, Council, DeskSettings, str], Finding]

_TRIGGERS = {"news": Trigger.BAD_NEWS, "macro": Trigger.RISK_OFF}


def propose_each(
    examine: Examine, case: Case, council: Council, settings: DeskSettings
) -> list[Target] | None:
    return targets(case, council, settings, partial(examine, case, council, settings))


def targets(
    case: Case, council: Council, settings: DeskSettings, examine: Callable[[str], Finding]
) -> list[Target] | None:
    """Sales, then purchases by confidence.

    A symbol whose examination failed is left alone. If that leaves nothing to do, the morning has
    failed: the desk cannot be said to have chosen to hold.
    """
    findings = council.each(examine, _docket(case, settings))
    wanted = list(filter(None, (_target(finding, case) for finding in findings)))
    if not wanted and any(finding.verdict is Conclusion.FAILED for finding in findings):
        return None
    return sorted(wanted, key=lambda target: (target.weight > 0, -(target.confidence or 0)))


def position(case: Case, symbol: str) -> Position | None:
    return next((each for each in case.portfolio.positions if each.symbol == symbol), None)


def full_position(case: Case, settings: DeskSettings) -> float:
    return min(settings.position_weight, case.portfolio.mandate.max_name_weight)


def _docket(case: Case, settings: DeskSettings) -> list[str]:
    """The holdings and the best of the screen. Leveraged and inverse funds are not bought."""
    evidence = case.evidence
    held = [symbol for symbol in evidence.shortlist if position(case, symbol)]
    new = [s for s in evidence.shortlist if s not in held and evidence.instruments[s].leverage == 1]
    return held + new[: settings.candidates]


def _target(finding: Finding, case: Case) -> Target | None:
    symbol, held = finding.symbol, position(case, finding.symbol)
    if finding.verdict is Conclusion.SELL and held:
        trigger = _trigger(finding, case)
        return Target(symbol, 0, None, finding.reason, "", trigger, finding.confidence)
    # A holding is added to only below half of what is wanted, so that drift causes no trades.
    if finding.verdict is Conclusion.BUY and finding.weight > 2 * (held.weight if held else 0):
        return Target(
            symbol,
            round(finding.weight, 4),
            thesis=finding.reason,
            invalidation=finding.invalidation,
            confidence=finding.confidence,
            contradiction=finding.unresolved,
        )
    return None


def _trigger(finding: Finding, case: Case) -> Trigger:
    """What the core can confirm: the most bearish vote, else a broken trend."""
    against = {r: s for r, s in signals(finding.votes).items() if side_of(s) is Stance.BEARISH}
    if against:
        return _TRIGGERS.get(min(against, key=against.__getitem__), Trigger.DOWNGRADE)
    below = (case.evidence.charts[finding.symbol].vs_sma50 or 0) < 0
    return Trigger.BELOW_TREND if below else Trigger.NONE
