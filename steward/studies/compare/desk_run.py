"""One simulation of one desk, reduced to the daily figures that a comparison needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from steward.agents.desks.catalogue import desk_of
from steward.agents.desks.desk import Desk
from steward.agents.votes import Action, mean
from steward.core.decision import Decision, RiskInputs
from steward.core.grades import HEADLINE_HORIZON
from steward.core.limits import Limits
from steward.day.settings import DaySettings
from steward.journal.records import MindKind, Opinion, Step
from steward.journal.tables import DecisionRow, OpinionRow
from steward.studies.attribution.mistakes import by_disagreement, wrong_calls
from steward.studies.compare.books import (
    ComparedBook,
    MorningSignals,
    account_book,
    market_book,
    signal_book,
)
from steward.studies.journal_window import JournalWindow
from steward.studies.scope import EvidenceKind, scope_of

COMBINATION = "linear combination"
HORIZON = HEADLINE_HORIZON
"""Sessions after which the analysts' call on a symbol is right or wrong."""


@dataclass(frozen=True, slots=True)
class DeskConfig:
    """One configuration of a desk."""

    desk: str
    mind: MindKind = MindKind.RULE
    noise: float = 0.0
    rounds: int | None = None
    """Of debate. None for a desk that holds none."""
    point: str = ""
    """In a sweep, the settings that set it apart."""
    point_number: int = 0

    @property
    def suffix(self) -> str:
        """Settings are too long for a column, so a point goes by its number."""
        return f" #{self.point_number}" if self.point else ""

    @property
    def name(self) -> str:
        rounds = f", {self.rounds} round{'s' * (self.rounds > 1)}" if self.rounds else ""
        return self.desk + self.suffix + rounds


@dataclass(frozen=True, slots=True)
class MorningTargets:
    """One morning's proposals, before the core had its say."""

    held: tuple[str, ...]
    actions: dict[str, Action]
    """Purchases and sales only."""


@dataclass(frozen=True, slots=True)
class ModelCost:
    calls: int
    dollars: float | None
    """For a rule, what models would charge for its questions. None where one has no price."""
    failures: int


@dataclass(frozen=True, slots=True)
class DeskRun:
    """Every series has one value for each of `days`."""

    days: tuple[date, ...]
    account: ComparedBook
    market: ComparedBook
    benchmark: str
    cash_rates: tuple[float, ...]
    signals: dict[str, ComparedBook]
    """By analyst, and for their linear combination."""
    choices: tuple[MorningTargets | None, ...]
    """None where the morning failed, which is not a choice to hold."""
    mistakes: tuple[tuple[float, float] | None, ...]
    """The share of wrong calls on the more disputed half of the names, and on the other half."""
    bill: ModelCost
    evidence: str
    caveats: tuple[str, ...]


def read_run(window: JournalWindow, settings: DaySettings, cost: ModelCost) -> DeskRun:
    desk, scope = desk_of(settings.desk, settings.desks), scope_of(window)
    limits = settings.limits
    rows = window.rows(DecisionRow, step=Step.MORNING)
    decisions = {row.day: row.decision for row in rows if not row.decision.failed}
    # A lone generalist has no signal apart from its decision, and nobody to disagree with.
    mornings = dict(_mornings(window, desk, decisions)) if len(desk.analysts) > 1 else {}
    call = {role for each in mornings.values() for said in each.signals.values() for role in said}
    analysts: dict[str, tuple[str, ...]] = {role: (role,) for role in desk.analysts if role in call}
    analysts |= {COMBINATION: desk.analysts} if call else {}
    return DeskRun(
        tuple(day.day for day in window.days),
        account_book(window),
        market_book(window),
        scope.benchmark,
        tuple(window.cash_rate().tolist()),
        {name: signal_book(window, mornings, roles, limits) for name, roles in analysts.items()},
        tuple(_choices(decisions.get(day.day), limits) for day in window.days),
        tuple(_mistakes(window, day.row, mornings.get(day.day)) for day in window.days),
        cost,
        scope.label(EvidenceKind.BACKTEST),
        # Failures are counted over all the reruns, so one run's count would mislead.
        tuple(note for note in scope.caveats if not note.startswith("Mornings that failed")),
    )


def _mornings(
    window: JournalWindow, desk: Desk, decisions: dict[date, Decision]
) -> Iterator[tuple[date, MorningSignals]]:
    rows = window.rows(OpinionRow, role=desk.analysts)
    lasting = [row for row in rows if row.until]
    fresh: dict[date, list[tuple[str, Opinion]]] = defaultdict(list)
    for row in rows:
        if row.step is Step.MORNING:
            fresh[row.day].append((row.role, row.opinion))
    for day, decision in decisions.items():
        if risk_inputs := window.journal.recorded_input(day, Step.MORNING, RiskInputs):
            examined = {opinion.symbol for _, opinion in fresh[day]}
            in_force = [
                (row.role, row.opinion)
                for row in lasting
                if row.day <= day <= (row.until or day) and row.symbol in examined
            ]
            book = risk_inputs.book
            prices = {s: p.mid for s, p in book.prices.items() if book.instrument(s).leverage == 1}
            invested = sum(decision.books.final.values())
            yield day, MorningSignals(desk.signals([*in_force, *fresh[day]]), prices, invested)


def _choices(decision: Decision | None, limits: Limits) -> MorningTargets | None:
    if decision is None:
        return None
    before, actions = decision.books.before, {}
    for target in decision.targets:
        change = target.weight - before.get(target.symbol, 0.0)
        if abs(change) > limits.min_trade_weight or (change and not target.weight):
            actions[target.symbol] = Action.BUY if change > 0 else Action.SELL
    return MorningTargets(tuple(sorted(before)), actions)


def _mistakes(
    window: JournalWindow, row: int, morning: MorningSignals | None
) -> tuple[float, float] | None:
    signals = morning.signals if morning else {}
    disputed, others = by_disagreement(signals, wrong_calls(window, row, signals))
    return (mean(disputed), mean(others)) if disputed and others else None
