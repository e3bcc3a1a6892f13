"""Describes a closed-loop run as blocks, for the terminal and for a page."""

from itertools import count

from steward.render.blocks import Block, Document, Facts, Heading, Table, verdict_and_notes
from steward.render.wording import cell, counted, dollars
from steward.studies.closed_loop.conclusions import caveats, difference_in_bps, verdicts
from steward.studies.closed_loop.result import (
    ArmFigures,
    ArmKind,
    ClosedLoopRun,
)

_TRADING = (
    "", ">Return", ">Drawdown", ">Exposure", ">Fills", ">Stops", ">Turnover", ">Sharpe",
    ">Deflated",
)  # fmt: skip
_PAIRED = "Less the baseline", ">Days", ">bp a day", ">95% interval", ">Holm p", "Verdict"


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
    return name, f"{arm.days:,}", *difference_in_bps(arm), p, arm.verdict or "noise alone"
