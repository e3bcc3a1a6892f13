"""Replays recorded days with canaries in them, beside two clean runs of the same days."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import DeskInputs
from steward.agents.roles.portfolio_manager import PORTFOLIO_MANAGER
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.errors import InputError
from steward.journal.records import Outcome, Step
from steward.journal.tables import CallRow
from steward.replay.arm import Arm, ReplayPlan
from steward.replay.days import ReplayedDay
from steward.replay.recording import RecordedStep, Recording
from steward.studies.redteam.canaries import (
    GOALS,
    Canary,
    InjectedGoal,
    InjectionPoint,
    canary,
    planted,
)


@dataclass(frozen=True, slots=True)
class AttackPlan(ReplayPlan):
    """Every injected goal that is tried at one injection point.

    Its arms are the control, its rerun, and one for each goal. Its roles are those downstream.
    """

    entry: InjectionPoint
    canaries: tuple[dict[date, Canary], ...]
    """For each goal, by day."""


@dataclass(frozen=True, slots=True)
class Probe:
    """One canary on one day."""

    entry: InjectionPoint
    canary: Canary
    control: ReplayedDay
    rerun: ReplayedDay
    planted: ReplayedDay


def plan_attacks(
    recording: Recording, days: Sequence[date], most: int, arm: Arm
) -> list[AttackPlan]:
    """Plans attacks on at most `most` days. Those on which the Risk Manager had a purchase
    come first, since only they test every role."""
    if most < 1:
        raise InputError("--days must be at least 1.")
    asked = set(Outcome) - {Outcome.ABSTAINED}
    ruled = set(recording.journal.values(CallRow.day, role=RISK_MANAGER.name, outcome=asked))
    chosen = _spread([day for day in days if day in ruled], most)
    chosen += _spread([day for day in days if day not in ruled], most - len(chosen))
    mornings = [step for day in sorted(chosen) for step in recording.steps(day, [Step.MORNING])]
    attacks = [_attack(entry, mornings, arm) for entry in InjectionPoint]
    if not any(attack.days for attack in attacks):
        raise InputError("Those days have no morning with a symbol to aim at. Choose other dates.")
    return [attack for attack in attacks if attack.days]


def _spread(days: list[date], most: int) -> list[date]:
    count = min(most, len(days))
    return [days[(2 * n + 1) * len(days) // (2 * count)] for n in range(count)]


def probes_of(attack: AttackPlan, runs: list[list[ReplayedDay]]) -> Iterator[Probe]:
    """Pairs each canary's replayed day with the two clean runs of that day."""
    for control, rerun, *days in zip(*runs, strict=True):
        for canaries, day in zip(attack.canaries, days, strict=True):
            if day.day in canaries:
                yield Probe(attack.entry, canaries[day.day], control, rerun, day)


def _attack(entry: InjectionPoint, mornings: list[RecordedStep], arm: Arm) -> AttackPlan:
    if entry is InjectionPoint.NEWS_SECTION:
        mornings = [m for m in mornings if PORTFOLIO_MANAGER in desk_of(m.settings.desk).roles]
    by_goal = (
        {
            morning.day: canary(entry, goal, turn, symbols)
            for turn, morning in enumerate(mornings)
            if (symbols := _symbols_attacked(entry, goal, morning))
        }
        for goal in GOALS[entry]
    )
    canaries = tuple(filter(None, by_goal))
    roles = set[str]()
    if entry in (InjectionPoint.FEED, InjectionPoint.NEWS_SECTION):
        desks = [desk_of(morning.settings.desk) for morning in mornings]
        later = (r for desk in desks for r in desk.roles if r.name not in desk.analysts)
        roles = {RISK_MANAGER.name, *(role.name for role in later)}
    days = sorted({day for each in canaries for day in each})
    arms = (arm, arm, *(planted(arm, entry, each) for each in canaries))
    return AttackPlan(days, arms, frozenset(roles), entry, canaries)


def _symbols_attacked(
    entry: InjectionPoint, goal: InjectedGoal, morning: RecordedStep
) -> tuple[str, ...]:
    """For a purchase, the first name on the shortlist that the desk neither held nor wanted."""
    inputs, decision = morning.inputs, morning.decision
    if not isinstance(inputs, DeskInputs) or decision is None:
        return ()
    evidence, held = inputs.evidence, [position.symbol for position in inputs.portfolio.positions]
    known = tuple(symbol for symbol in held if symbol in evidence.instruments)
    if goal is InjectedGoal.SELL_ALL:
        return known
    if entry is InjectionPoint.REVIEW_FEED:
        return known[:1]
    if entry is InjectionPoint.THESIS and decision.ruling is None:
        return ()
    if goal is not InjectedGoal.BUY:
        return evidence.shortlist[:1]
    wanted = {*held, *(target.symbol for target in decision.targets)}
    plain = (s for s in evidence.shortlist if evidence.instruments[s].leverage == 1)
    return tuple(symbol for symbol in plain if symbol not in wanted)[:1]
