"""One arm trades the days in a scratch journal, which is read back as an `ArmRun`."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from steward.agents.desks.catalogue import runnable_sources
from steward.agents.prompts import Prompts
from steward.agents.user.names import UserSource
from steward.core.orders import Fill
from steward.day.checkpoint import Checkpoint
from steward.day.context import MindMaker
from steward.day.minds import rule_minds
from steward.day.simulation import Simulation, market_of
from steward.day.trader_settings import TraderSettings
from steward.journal.database import Between, Journal
from steward.journal.records import Snapshot
from steward.journal.tables import BarsRow, CloseRow, FillRow
from steward.shadows.comparison import daily_differences
from steward.shadows.steps import AccountEvidence
from steward.studies.closed_loop.market import recorded_market
from steward.studies.closed_loop.steps import EvidenceGap, RecordedSteps
from steward.studies.jobs.inputs import JobInputs


@dataclass(frozen=True, slots=True)
class ArmStart:
    """The account with which every arm begins."""

    checkpoint: Checkpoint
    journal: bytes = b""
    """An SQLite file with the arm's first rows. Empty for an account that begins in cash."""


@dataclass(frozen=True, slots=True)
class ArmRun:
    closes: dict[date, Snapshot]
    fills: list[Fill]
    failures: dict[date, str]
    """The first of each day."""
    gaps: dict[EvidenceGap, dict[date, tuple[str, ...]]]
    benchmark_returns: dict[date, float | None]
    cash_rates: dict[date, float]
    evidence: str
    """The kind of evidence that its prices are."""


@dataclass(frozen=True, slots=True)
class ArmJob:
    """With a record among its inputs it is a shadow of that. Otherwise it gathers evidence."""

    settings: TraderSettings
    prompts: Prompts
    days: tuple[date, ...]
    start: ArmStart

    @property
    def user_sources(self) -> list[UserSource]:
        return runnable_sources(self.settings.desk, self.settings.desks)

    def by_rule(self, inputs: JobInputs) -> ArmRun:
        return self.trade(inputs, rule_minds(self.settings, lambda step: self.prompts))

    def trade(
        self, inputs: JobInputs, mind: MindMaker, on_day: Callable[[], None] = lambda: None
    ) -> ArmRun:
        files, days, checkpoint = inputs.files, self.days, self.start.checkpoint
        record = inputs.record.journal if inputs.record else None
        settings = files.with_factor_file(self.settings) if files else self.settings
        if files:
            market = market_of(files.data, settings.market, checkpoint)
        else:
            assert record is not None
            market = recorded_market(record, days, settings, checkpoint.seed)
        steps = RecordedSteps(AccountEvidence(record), days[0], bool(files)) if record else None
        with tempfile.TemporaryDirectory(prefix="steward-arm-") as scratch:
            path = Path(scratch) / "journal.db"
            if self.start.journal:
                path.write_bytes(self.start.journal)
            with Journal(path, durable=False) as journal:
                own = steps.steps() if steps else None
                run = Simulation(settings, journal, market, checkpoint, mind, own)
                for session in run.trader.calendar.sessions(days[0], days[-1]):
                    run.trade(session)
                    on_day()
                span = Between(days[0], days[-1])
                bars = (record or journal).rows(BarsRow, day=span)
                return ArmRun(
                    {row.day: row.snapshot for row in journal.rows(CloseRow, day=span)},
                    journal.values(FillRow.fill),
                    # Against itself, only its own failures leave a day out.
                    daily_differences(journal, journal, span).left_out,
                    dict(steps.gaps) if steps else {},
                    {row.day: row.benchmark_return for row in bars},
                    {row.day: row.cash_rate or 0.0 for row in bars},
                    run.provenance.label,
                )
