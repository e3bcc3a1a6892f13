"""How a desk that judges one symbol at a time trades a whole book."""

from collections.abc import Callable
from functools import partial

from steward.agents.desks.desk import Conclusion, DeskVerdict
from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs, PortfolioPosition
from steward.agents.runner import AgentRunner
from steward.agents.votes import side_of, signals
from steward.core.intents import Target, Trigger
from steward.journal.records import Stance

Examine = Callable[[DeskInputs, AgentRunner, DeskSettings, str], DeskVerdict]

_TRIGGERS = {"news": Trigger.BAD_NEWS, "macro": Trigger.RISK_OFF}


def propose_each(
    examine: Examine, inputs: DeskInputs, runner: AgentRunner, settings: DeskSettings
) -> list[Target] | None:
    return targets(inputs, runner, settings, partial(examine, inputs, runner, settings))


def targets(
    inputs: DeskInputs,
    runner: AgentRunner,
    settings: DeskSettings,
    examine: Callable[[str], DeskVerdict],
) -> list[Target] | None:
    """Sales, then purchases by confidence.

    A symbol whose examination failed is left alone. If that leaves nothing to do, the morning has
    failed: the desk cannot be said to have chosen to hold.
    """
    findings = runner.each(examine, _symbols_to_examine(inputs, settings))
    wanted = list(filter(None, (_target(finding, inputs) for finding in findings)))
    if not wanted and any(finding.verdict is Conclusion.FAILED for finding in findings):
        return None
    return sorted(wanted, key=lambda target: (target.weight > 0, -(target.confidence or 0)))


def position(inputs: DeskInputs, symbol: str) -> PortfolioPosition | None:
    return next((each for each in inputs.portfolio.positions if each.symbol == symbol), None)


def full_position(inputs: DeskInputs, settings: DeskSettings) -> float:
    return min(settings.position_weight, inputs.portfolio.mandate.max_name_weight)


def _symbols_to_examine(inputs: DeskInputs, settings: DeskSettings) -> list[str]:
    """The holdings and the best of the screen. Leveraged and inverse funds are not bought."""
    evidence = inputs.evidence
    held = [symbol for symbol in evidence.shortlist if position(inputs, symbol)]
    new = [s for s in evidence.shortlist if s not in held and evidence.instruments[s].leverage == 1]
    return held + new[: settings.candidates]


def _target(finding: DeskVerdict, inputs: DeskInputs) -> Target | None:
    symbol, held = finding.symbol, position(inputs, finding.symbol)
    if finding.verdict is Conclusion.SELL and held:
        trigger = _trigger(finding, inputs)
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


def _trigger(finding: DeskVerdict, inputs: DeskInputs) -> Trigger:
    """What the core can confirm: the most bearish vote, else a broken trend."""
    against = {r: s for r, s in signals(finding.votes).items() if side_of(s) is Stance.BEARISH}
    if against:
        return _TRIGGERS.get(min(against, key=against.__getitem__), Trigger.DOWNGRADE)
    below = (inputs.evidence.charts[finding.symbol].vs_sma50 or 0) < 0
    return Trigger.BELOW_TREND if below else Trigger.NONE
