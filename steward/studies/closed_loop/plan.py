"""What a closed-loop run trades: arms over recorded days, or the points of a sweep over data."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

from steward.agents.desks.catalogue import ROLES, user_sources
from steward.agents.inputs import DeskInputs
from steward.agents.prompts import Prompts
from steward.agents.user.names import version_of
from steward.broker.ledger import on_tick
from steward.committed_prompts import load_prompts
from steward.core.book import Book
from steward.core.lots import Lot
from steward.core.orders import Fill
from steward.data.files.folder import DataFolder
from steward.day.checkpoint import Checkpoint, read_checkpoint
from steward.day.settings import DaySettings, check_may_differ
from steward.day.simulation import open_data, sessions_in
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.database import Between, Journal
from steward.journal.records import Holding, MindKind, PositionState, Snapshot, Step
from steward.journal.tables import BarsRow, CallRow, CommandRow, DecisionRow, FillRow
from steward.market.calendar import Calendar
from steward.market.tape import day_start
from steward.overrides import Sweep, describe, with_overrides
from steward.replay.arm import Arm
from steward.replay.bundle import holds_account
from steward.replay.experiment.design import NO_CHANGE, ExperimentDesign
from steward.replay.experiment.experiment_runner import ExperimentRunner
from steward.replay.user_sources import named_by_user, with_sources
from steward.shadows.starting import copy_holdings
from steward.studies.closed_loop.arm_run import ArmStart
from steward.studies.jobs.inputs import JobInputs, SimulationFiles

# After the open, whose splits the recorded book already shows, and before any morning step.
_AFTER_OPEN = timedelta(seconds=30)
_NO_DATA = (
    "Prices are the record's daily bars and the quotes that its steps saw. The path between those "
    "is made up, so stops fill at other moments than the account's did."
)
_MID_RECORD = (
    "The arms start from the account's cash, holdings and stops on {}, and from what the record "
    "has of the opinions and theses behind them. The rest of their memory starts empty."
)


@dataclass(frozen=True, slots=True)
class ArmPlan:
    label: str
    settings: TraderSettings
    prompts: Prompts
    model_roles: frozenset[str]
    """Rules fill the others."""

    def asks_a_model(self, role: str) -> bool:
        """A user's role may be unknown until it is asked, and then goes with all the rest."""
        return role in self.model_roles or self.model_roles >= ROLES.keys()


@dataclass(frozen=True, slots=True)
class ClosedLoopPlan:
    baseline: ArmPlan
    candidates: tuple[ArmPlan, ...]
    days: tuple[date, ...]
    start: ArmStart
    inputs: JobInputs
    record: str = ""
    """The kind of record that is replayed. Empty for a sweep over data."""
    bundle: Path | None = None
    repeat: int = 0
    account_fills: list[Fill] | None = None
    """None where there is no account, or the record holds no fills."""
    notes: tuple[str, ...] = ()
    prompts: dict[str, str] = field(default_factory=dict)
    """The candidates', where they are not the baseline's."""


def over_data(
    home: HomeFolder[TraderSettings],
    data: Path,
    first: date | None,
    last: date | None,
    seed: int,
    sweep: Sweep,
) -> ClosedLoopPlan:
    """`home` already has the sweep's fixed overrides in place, and is the baseline."""
    if seed < 0:
        raise InputError("The seed must be zero or more.")
    own, prompts = home.settings, load_prompts(home.prompts)

    def arm(label: str, settings: TraderSettings) -> ArmPlan:
        roles = frozenset(ROLES if settings.mind is MindKind.MODEL else ())
        return ArmPlan(label, settings, prompts, roles)

    points = [arm(describe(p), with_overrides(own, p, "--set")) for p in sweep.points]
    for point in sweep.points:
        check_may_differ(point)
    calendar, folder = Calendar(own.market.exchange), open_data(data, own.market)
    days = tuple(session.day for session in sessions_in(folder, calendar, first, last))
    label = "the home's settings" + (f", with {describe(sweep.fixed)}" if sweep.fixed else "")
    return ClosedLoopPlan(
        arm(label, own),
        tuple(points),
        days,
        _in_cash(calendar, days[0], days[-1], seed),
        JobInputs(own.market, SimulationFiles(folder, own.desks.factor_file)),
        notes=("A sweep learns nothing, runs no shadows and leaves the home's journal as it is.",),
    )


def over_record(
    runner: ExperimentRunner,
    home: HomeFolder[TraderSettings],
    chosen: Sequence[date],
    designs: Sequence[ExperimentDesign],
    data: Path | None,
) -> ClosedLoopPlan:
    """The baseline has the settings of the first morning, and the prompts and models in force."""
    if runner.batch:
        raise InputError("In a closed loop each day waits for the last. Leave out --batch.")
    recording, journal = runner.recording, runner.recording.journal
    if recording.is_masked or designs[0].candidate.masking:
        raise InputError(
            "A closed loop cannot be masked, since its arms take over the record's memory. Use "
            "`steward simulate --mask` with the change as a shadow, or leave out --closed-loop."
        )
    days = _finished_days(journal, chosen)
    morning = recording.step(days[0], Step.MORNING)
    assert morning and morning.risk_inputs and isinstance(morning.inputs, DeskInputs)
    book, recorded, span = morning.risk_inputs.book, morning.settings, Between(days[0], days[-1])
    if not book.equity:
        raise InputError(f"The account had no known equity on {days[0]}. Choose another --from.")
    simulated, calendar = read_checkpoint(journal), Calendar(recorded.market.exchange)
    folder, notes = _data_folder(data, simulated, recorded)
    seed = simulated.seed if simulated else 0
    start = _in_cash(calendar, days[0], days[-1], seed)
    if book.shares or journal.earliest(
        DecisionRow, day=Between(last=calendar.session_before(days[0]).day)
    ):
        start = _as_recorded(journal, morning.inputs, book, calendar, days[-1], seed)
        notes.append(_MID_RECORD.format(days[0]))
    if len(recording.settings_between(days[0], days[-1])) > 1:
        notes.append("The account's settings changed on these days. The arms keep the first day's.")
    if journal.count(CommandRow, day=Between(last=days[-1])):
        notes.append("The operator's pauses, locks and other commands are not repeated.")

    broker = simulated.overrides_on(days[0]).get("simulation", {}) if simulated else {}
    replaced = {
        "simulation": broker | {"starting_cash": Decimal(f"{book.equity:.2f}")},
        "desks": {"factor_file": None},  # The evidence holds its scores.
        "market": {} if folder else {"universe": ()},
    }
    own = {"models": home.settings.models, "simulation": home.settings.simulation}
    named = with_sources(recorded, partial(named_by_user, designs[0].baseline))
    notes += _edits(journal, span, named)
    base = with_overrides(TraderSettings(**dict(named) | own), replaced, "The record")
    changes = (design for design in designs if design.candidate_label != NO_CHANGE)
    files = SimulationFiles(folder, None) if folder else None
    return ClosedLoopPlan(
        _arm_plan(designs[0].baseline_label, designs[0].baseline, base),
        tuple(_arm_plan(d.candidate_label, d.candidate, base) for d in changes),
        days,
        start,
        JobInputs(recorded.market, files, recording, (days[0], days[-1])),
        runner.origin(),
        runner.bundle,
        runner.repeat,
        journal.values(FillRow.fill, day=span) if holds_account(journal) else None,
        tuple(notes),
        designs[0].changed_prompts,
    )


def _edits(journal: Journal, span: Between, settings: DaySettings) -> list[str]:
    """A note on each of the user's files that is not what answered on those days."""
    notes = []
    for role, source in user_sources(settings.desk, settings.desks).items():
        reports = filter(None, journal.values(CallRow.report, day=span, role=role))
        if (now := version_of(source)) and any(r["source_hash"] != now for r in reports):
            notes.append(f"{source} has changed since. Every arm runs it as it is now.")
    return notes


def _finished_days(journal: Journal, chosen: Sequence[date]) -> tuple[date, ...]:
    """From the first morning to the last evening, which recorded that day's bars."""
    span = Between(chosen[0], chosen[-1])
    first = min(journal.values(DecisionRow.day, day=span, step=Step.MORNING), default=date.max)
    if days := sorted({day for day in journal.values(BarsRow.day, day=span) if day >= first}):
        return tuple(days)
    raise InputError(
        "None of those days has both a morning plan and its closing prices on record. Choose "
        "other dates, or wait for the evening step."
    )


def _data_folder(
    given: Path | None, simulated: Checkpoint | None, recorded: DaySettings
) -> tuple[DataFolder | None, list[str]]:
    """The prices on which a simulation ran, if they are still there, and else a note."""
    if simulated is None:
        if given:
            raise InputError("--data is for a simulated home. This record has its own prices.")
        return None, [_NO_DATA]
    if path := given or (Path(simulated.data) if simulated.data else None):
        try:
            folder = open_data(path, recorded.market)
            if folder.fingerprint(simulated.last) == simulated.prices:
                return folder, []
            raise InputError(f"{path} does not hold the prices on which this home was simulated.")
        except InputError:
            if given:
                raise
    return None, [f"{_NO_DATA} Name the simulation's unchanged data with --data to use that."]


def _arm_plan(label: str, arm: Arm, base: TraderSettings) -> ArmPlan:
    roles = arm.model_roles(base)
    own, applies = with_overrides(base, arm.overrides, "--set"), arm.rules_apply_learnings
    changes = {
        "mind": MindKind.MODEL if roles else MindKind.RULE,
        "desk": arm.desk or own.desk,
        "models": arm.models,
        "memory_off": (*own.memory_off, *sorted(arm.memory_off.difference(own.memory_off))),
        "rules_apply_learnings": own.rules_apply_learnings if applies is None else applies,
    }
    return ArmPlan(label, own.model_copy(update=changes), arm.prompts, roles)


def _in_cash(calendar: Calendar, first: date, last: date, seed: int) -> ArmStart:
    return ArmStart(Checkpoint(first, last, seed, "", day_start(calendar, first)))


def _as_recorded(
    account: Journal, inputs: DeskInputs, book: Book, calendar: Calendar, last: date, seed: int
) -> ArmStart:
    """The account as the first morning step saw it, since a bundle holds no lots and no orders."""
    day = inputs.evidence.day
    now = calendar.sessions(day, day)[0].open + _AFTER_OPEN
    ages = {history.symbol: history.age_days for history in inputs.memory.holdings}
    lots, positions = {}, []
    for held in inputs.portfolio.positions:
        symbol, opened = held.symbol, now - timedelta(ages.get(held.symbol, 1))
        shares, about = book.shares.get(symbol, 0), book.instrument(symbol)
        if shares > 0 and held.price:
            entry, stop = held.price / (1 + (held.gain or 0)), book.stops.get(symbol)
            lots[symbol] = _holding(opened, shares, entry, stop)
            terms = shares, book.marks.get(symbol), entry, opened, lots[symbol].stop, 0
            positions.append(PositionState(symbol, *terms, about.sector, about.leverage))
    equity = Decimal(f"{book.equity:.2f}")
    snapshot = Snapshot(now, None, equity, book.previous_equity, tuple(positions))
    with tempfile.TemporaryDirectory(prefix="steward-start-") as scratch:
        with Journal(path := Path(scratch) / "journal.db", durable=False) as journal:
            broker = copy_holdings(account, snapshot, lots, [], journal, calendar, now, seed)
        return ArmStart(Checkpoint(day, last, seed, "", now, broker), path.read_bytes())


def _holding(opened: datetime, shares: int, entry: float, stop: float | None) -> Holding:
    lot = Lot(opened, shares, shares * on_tick(entry))
    return Holding((lot,), on_tick(stop) if stop else None, opened)
