"""Describes a closed-loop run: its tables, its verdicts and its caveats."""

from collections import defaultdict
from itertools import count

from steward.render.blocks import Block, Document, Facts, Heading, Table, verdict_and_notes
from steward.render.wording import cell, counted, daily_bps, dollars, one_line, some
from steward.replay.experiment.conclusions import model_caveats
from steward.replay.experiment.verdict import Outcomes
from steward.statistics.sequential import FEWEST_DAYS, SequentialInterval
from steward.studies.closed_loop.result import ArmFigures, ArmKind, ClosedLoopRun
from steward.studies.closed_loop.steps import EvidenceGap

_TRADING = (
    "", ">Return", ">Drawdown", ">Exposure", ">Fills", ">Stops", ">Turnover", ">Sharpe",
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


def document(run: ClosedLoopRun) -> Document:
    arms = _by_short_name(run)
    facts = [("Evidence", evidence(run))]
    facts += [(name.capitalize(), arm.name) for name, arm in arms.items()]
    facts += [("Research spent", dollars(run.spent))] if run.cutoffs else []
    body: list[Block] = [Facts(facts), Heading("How each arm traded", page_only=True)]
    body.append(Table(_TRADING, [_trading_row(*each) for each in arms.items()]))
    if paired := [_paired_row(*each) for each in list(arms.items())[1:]]:
        body.append(Table(_PAIRED, paired))
    title = f"Run {run.id}: {run.days[0]} to {run.days[-1]}, {counted(len(run.days), 'day')}"
    return Document(title, body, conclusion=verdict_and_notes(verdicts(run), caveats(run)))


def evidence(run: ClosedLoopRun) -> str:
    where = f" in {run.bundle}" if run.bundle else ""
    return f"replayed in a closed loop, from a {run.record}{where}" if run.replayed else run.record


def _by_short_name(run: ClosedLoopRun) -> dict[str, ArmFigures]:
    """Settings are too long for a column, so the points of a sweep get numbers."""
    arms, points = {}, count(1)
    for arm in (each.figures for each in run.arms):
        is_point = arm.kind is ArmKind.CANDIDATE and len(run.candidates) > 1
        arms[f"point {next(points)}" if is_point else arm.kind.value] = arm
    return arms


def _trading_row(name: str, arm: ArmFigures) -> tuple[str, ...]:
    return (
        name,
        cell(arm.total_return, "+.1%"),
        cell(arm.max_drawdown, ".1%"),
        cell(arm.exposure, ".0%"),
        f"{arm.fills:,}",
        f"{arm.stop_outs:,}",
        f"{arm.turnover:.1f}",
        cell(arm.sharpe, ".2f"),
        cell(arm.deflated, ".0%"),
    )


def _paired_row(name: str, arm: ArmFigures) -> tuple[str, ...]:
    p = "" if arm.adjusted_p is None else f"{arm.adjusted_p:.3f}"
    return name, f"{arm.days:,}", *_difference_in_bps(arm), p, arm.verdict or "noise alone"


def _difference_in_bps(arm: ArmFigures) -> tuple[str, str]:
    return daily_bps(SequentialInterval(arm.days or 0, arm.difference, arm.low, arm.high))


def verdicts(run: ClosedLoopRun) -> list[str]:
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
        said.append(
            "Outcomes: {}, at {} bp a day ({}).".format(arm.verdict, *_difference_in_bps(arm))
        )
    elif run.candidates:
        said.append("Outcomes: not measurable.")
    if run.account and (day := run.account.first_difference):
        said.append(f"The baseline's fills are not the account's from {day} on.")
    elif run.account:
        said.append(f"The baseline has exactly the account's {counted(run.account.fills, 'fill')}.")
    elif run.bundle:
        said.append("A bundle from 1.0.0 holds no fills to check the baseline's against.")
    return said


def caveats(run: ClosedLoopRun) -> list[str]:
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
            who = some([arm.figures.label for arm in needed])
            said.append(
                f"On {counted(len(days), 'day')} the record lacks {what}{about}. Needed by: {who}."
            )
    if failed := {day: cause for arm in run.arms for day, cause in arm.failures.items()}:
        day = min(failed)
        said.append(
            f"A step or a call failed on {counted(len(failed), 'day')}, which that arm's "
            f"comparison leaves out. The first, {day}: {one_line(failed[day])[:200]}"
        )
    if run.candidates and (most := max(each.days or 0 for each in run.candidates)) < FEWEST_DAYS:
        said.append(f"An interval or a Sharpe ratio takes {FEWEST_DAYS} days. This run has {most}.")
    said += model_caveats(run.cutoffs, run.days, run.other_server)
    if len(run.arms) > 1:
        said.append(
            "The difference is the daily return less the baseline's, after trading costs and with "
            "the market's part taken out. Its interval is a shadow's. Holm's adjustment and the "
            "deflated Sharpe ratio count the "
            f"{counted(run.trials, 'configuration')} tried on these days. Stops counts "
            "stop-outs, and turnover is one way, times equity a year."
        )
    return said
