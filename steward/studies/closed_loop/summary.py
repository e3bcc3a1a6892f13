"""A closed-loop run as data: its JSON, its tables and their DataFrames."""

from dataclasses import asdict, dataclass
from datetime import date

from steward.render.blocks import Table
from steward.render.frames import Frame, to_frame
from steward.replay.experiment.summary import RunOutline
from steward.replay.experiment.verdict import Behaviour, Outcomes
from steward.studies.closed_loop.report import caveats, verdicts
from steward.studies.closed_loop.result import AccountMatch, ArmFigures, ClosedLoopRun
from steward.studies.closed_loop.steps import EvidenceGap


@dataclass(frozen=True, slots=True)
class MissingEvidence:
    """What an arm needed and the record does not hold."""

    arm: str
    gap: EvidenceGap
    dates: list[date]
    symbols: list[str]


@dataclass(frozen=True, slots=True)
class ClosedLoopSummary(RunOutline):
    """A run for scripts. Unlike the stored file, its shape is a promise."""

    evidence: str
    record: str
    trials: int
    arms: list[ArmFigures]
    account: AccountMatch | None
    missing_evidence: list[MissingEvidence]
    verdict: str
    caveats: list[str]


@dataclass(frozen=True, slots=True, repr=False)
class ClosedLoopResult:
    """What a closed loop or a sweep of simulations finds. It prints as its verdict."""

    run: ClosedLoopRun

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def effects(self) -> Frame:
        """A row for each arm: how it traded, and its difference from the baseline."""
        return to_frame(effects_table(self.run))

    @property
    def days(self) -> Frame:
        """A row for each arm and day: its equity, and its difference from the baseline."""
        return to_frame(days_table(self.run))

    @property
    def fills(self) -> Frame:
        return to_frame(fills_table(self.run))

    def __repr__(self) -> str:
        return "\n".join([*verdicts(self.run), *caveats(self.run)])


def outline(run: ClosedLoopRun) -> RunOutline:
    changed = max((each.days_changed or 0 for each in run.candidates), default=0)
    verdicts = sorted({each.verdict for each in run.candidates if each.verdict})
    if set(verdicts) <= {Outcomes.NOT_MEASURABLE}:
        behaviour = Behaviour.NOT_MEASURABLE
    elif changed and not run.cutoffs:
        behaviour = Behaviour.CHANGED
    else:
        # Models' books part ways by chance too, and equal fills may hide other stops.
        behaviour = Behaviour.INCONCLUSIVE
    period = run.days[0], run.days[-1], len(run.days), changed
    found = behaviour.value, ", ".join(verdicts) or Outcomes.NOT_MEASURABLE.value
    return RunOutline(run.id, run.finished_at, *period, run.candidate, *found, float(run.spent))


def summary(run: ClosedLoopRun) -> ClosedLoopSummary:
    return ClosedLoopSummary(
        **asdict(outline(run)),
        evidence="replayed" if run.replayed else "backtest",
        record=run.record,
        trials=run.trials,
        arms=[arm.figures for arm in run.arms],
        account=run.account,
        missing_evidence=[
            MissingEvidence(
                arm.figures.label, gap, sorted(days), sorted(set().union(*days.values()))
            )
            for arm in run.arms
            for gap, days in arm.gaps.items()
        ],
        verdict=" ".join(verdicts(run)),
        caveats=caveats(run),
    )


def effects_table(run: ClosedLoopRun) -> Table:
    return Table.from_dataclasses(ArmFigures, (arm.figures for arm in run.arms))


def days_table(run: ClosedLoopRun) -> Table:
    rows = [
        (day, arm.figures.label, equity, arm.differences.get(day), arm.failures.get(day, ""))
        for arm in run.arms
        for day, equity in arm.equity.items()
    ]
    return Table(("date", "arm", "equity", "difference", "failure"), rows)


def fills_table(run: ClosedLoopRun) -> Table:
    rows = [
        (arm.figures.label, f.at, f.symbol, f.side, f.shares, f.price, f.fee, f.cause)
        for arm in run.arms
        for f in arm.fills
    ]
    return Table(("arm", "time", "symbol", "side", "shares", "price", "fee", "cause"), rows)


TABLES = {"effects": effects_table, "days": days_table, "fills": fills_table}
