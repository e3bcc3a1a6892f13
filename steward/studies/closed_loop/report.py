"""Describes a closed-loop run as blocks, JSON, CSV and DataFrames."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import date
from typing import TYPE_CHECKING

from steward.render.blocks import Block, Document, Facts, Heading, Table, verdict_and_notes
from steward.render.frames import to_frame
from steward.render.wording import cell, counted, daily_bps, dollars, one_line, some
from steward.replay.experiment.conclusions import model_caveats
from steward.replay.experiment.summary import RunOutline
from steward.replay.experiment.verdict import Behaviour, Outcomes
from steward.statistics.sequential import FEWEST_DAYS, SequentialInterval
from steward.studies.closed_loop.result import (
    AccountMatch,
    ArmFigures,
    ArmKind,
    ClosedLoopRun,
)
from steward.studies.closed_loop.steps import EvidenceGap

if TYPE_CHECKING:
    from pandas import DataFrame

_TRADING = (
    "Arm", ">Return", ">Drawdown", ">Exposure", ">Fills", ">Stop-outs", ">Turnover", ">Sharpe",
    ">Deflated",
)  # fmt: skip
_PAIRED = "Less the baseline", ">Days", ">bp a day", ">95% interval", ">Holm p", "Verdict"
_GAPS = {
    EvidenceGap.MORNING_PRICES: "morning prices (1.0.0 kept none), so desks saw the last close",
    EvidenceGap.COMPANIES: "company facts and posts off the account's shortlist (1.0.0 kept none)",
    EvidenceGap.EARNINGS_DATES: "earnings dates (1.0.0 kept none), so no blackout applied",
    EvidenceGap.EXCERPTS: "excerpts of filings, which the account's desk did not read",
    EvidenceGap.REVIEW_NEWS: "a review's headlines on names that the account did not review",
}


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
    def effects(self) -> "DataFrame":
        """A row for each arm: how it traded, and its difference from the baseline."""
        return to_frame(effects_table(self.run))

    @property
    def days(self) -> "DataFrame":
        """A row for each arm and day: its equity, and its difference from the baseline."""
        return to_frame(days_table(self.run))

    @property
    def fills(self) -> "DataFrame":
        return to_frame(fills_table(self.run))

    def __repr__(self) -> str:
        return "\n".join([*_verdicts(self.run), *_caveats(self.run)])


def document(run: ClosedLoopRun) -> Document:
    baseline, *others = arms = [arm.figures for arm in run.arms]
    facts = [("Evidence", evidence(run)), ("Baseline", baseline.name)]
    facts += [("Research spent", dollars(run.spent))] if run.cutoffs else []
    body: list[Block] = [Facts(facts), Heading("How each arm traded", page_only=True)]
    body.append(Table(_TRADING, [_trading_row(arm) for arm in arms]))
    body += [Table(_PAIRED, [_paired_row(arm) for arm in others])] if others else []
    title = f"Run {run.id}: {run.days[0]} to {run.days[-1]}, {counted(len(run.days), 'day')}"
    return Document(title, body, conclusion=verdict_and_notes(_verdicts(run), _caveats(run)))


def evidence(run: ClosedLoopRun) -> str:
    where = f" in {run.bundle}" if run.bundle else ""
    return f"replayed in a closed loop, from a {run.record}{where}" if run.replayed else run.record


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
                _name(arm.figures), gap, sorted(days), sorted(set().union(*days.values()))
            )
            for arm in run.arms
            for gap, days in arm.gaps.items()
        ],
        verdict=" ".join(_verdicts(run)),
        caveats=_caveats(run),
    )


def effects_table(run: ClosedLoopRun) -> Table:
    return Table.from_dataclasses(ArmFigures, (arm.figures for arm in run.arms))


def days_table(run: ClosedLoopRun) -> Table:
    rows = [
        (day, _name(arm.figures), equity, arm.differences.get(day), arm.failures.get(day, ""))
        for arm in run.arms
        for day, equity in arm.equity.items()
    ]
    return Table(("date", "arm", "equity", "difference", "failure"), rows)


def fills_table(run: ClosedLoopRun) -> Table:
    rows = [
        (_name(arm.figures), f.at, f.symbol, f.side, f.shares, f.price, f.fee, f.cause)
        for arm in run.arms
        for f in arm.fills
    ]
    return Table(("arm", "time", "symbol", "side", "shares", "price", "fee", "cause"), rows)


TABLES = {"effects": effects_table, "days": days_table, "fills": fills_table}


def _name(arm: ArmFigures) -> str:
    return arm.name if arm.kind is ArmKind.CANDIDATE else arm.kind.value


def _trading_row(arm: ArmFigures) -> tuple[str, ...]:
    return (
        _name(arm),
        cell(arm.total_return, "+.1%"),
        cell(arm.max_drawdown, ".1%"),
        cell(arm.exposure, ".0%"),
        f"{arm.fills:,}",
        f"{arm.stop_outs:,}",
        f"{arm.turnover:.1f}",
        cell(arm.sharpe, ".2f"),
        cell(arm.deflated, ".0%"),
    )


def _paired_row(arm: ArmFigures) -> tuple[str, ...]:
    p = "" if arm.adjusted_p is None else f"{arm.adjusted_p:.3f}"
    return _name(arm), f"{arm.days:,}", *_difference(arm), p, arm.verdict or "noise alone"


def _difference(arm: ArmFigures) -> tuple[str, str]:
    return daily_bps(SequentialInterval(arm.days or 0, arm.difference, arm.low, arm.high))


def _verdicts(run: ClosedLoopRun) -> list[str]:
    said, baseline = [], run.arms[0].figures
    if len(run.candidates) > 1:
        by_verdict = defaultdict(list)
        for arm in run.candidates:
            by_verdict[arm.verdict].append(arm.name)
        said += [f"{str(v).capitalize()}: {'; '.join(names)}." for v, names in by_verdict.items()]
    elif run.candidates and (arm := run.candidates[0]).verdict is not Outcomes.NOT_MEASURABLE:
        said.append(
            f"Trading: {counted(arm.fills, 'fill')} against the baseline's {baseline.fills:,}, "
            f"{counted(arm.stop_outs, 'stop-out')} against {baseline.stop_outs:,}, and turnover "
            f"{arm.turnover:.1f} against {baseline.turnover:.1f}. Fills differ on "
            f"{counted(arm.days_changed or 0, 'day')}."
        )
        said.append("Outcomes: {}, at {} bp a day ({}).".format(arm.verdict, *_difference(arm)))
    elif run.candidates:
        said.append("Outcomes: not measurable.")
    if run.account and (day := run.account.first_difference):
        said.append(f"The baseline's fills are not the account's from {day} on.")
    elif run.account:
        said.append(f"The baseline has exactly the account's {counted(run.account.fills, 'fill')}.")
    elif run.bundle:
        said.append(
            "A bundle holds no fills, so the baseline is not checked against the account's."
        )
    return said


def _caveats(run: ClosedLoopRun) -> list[str]:
    said = list(run.notes)
    if same := [each.name for each in run.candidates if each.verdict is Outcomes.NOT_MEASURABLE]:
        why = " Rules read no prompt: add --mind model." if run.prompts and not run.cutoffs else ""
        said.append(
            f"Nothing that decides a trade sets {'; '.join(same)} apart from the baseline.{why}"
        )
    for gap, what in _GAPS.items():
        if needed := [arm for arm in run.arms if gap in arm.gaps]:
            days = {day for arm in needed for day in arm.gaps[gap]}
            symbols = {s for arm in needed for names in arm.gaps[gap].values() for s in names}
            about = f": {some(sorted(symbols))}" if symbols else ""
            who = some([_name(arm.figures) for arm in needed])
            said.append(
                f"On {counted(len(days), 'day')} the record lacks {what}{about}. Needed by: {who}."
            )
    if failed := {day: cause for arm in run.arms for day, cause in arm.failures.items()}:
        day = min(failed)
        said.append(
            f"A step or a call failed on {counted(len(failed), 'day')}, which that arm's "
            f"comparison leaves out. The first, {day}: {one_line(failed[day])[:200]}"
        )
    said += model_caveats(run.cutoffs, run.days, run.other_server)
    if len(run.arms) > 1:
        said.append(
            "The difference is the daily return less the baseline's, after trading costs and with "
            "the market's part taken out. Its interval is a shadow's, and begins after "
            f"{FEWEST_DAYS} days. Holm's adjustment and the deflated Sharpe ratio count the "
            f"{counted(run.trials, 'configuration')} tried on these days. Turnover is one way, "
            "times equity a year."
        )
    return said
