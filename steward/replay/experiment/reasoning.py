"""What each role said in an experiment, the candidate's beside the baseline's.

It is stored in `<home>/research/reasoning/`, apart from its run, so that listing runs stays quick.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from steward.errors import InputError
from steward.journal.records import Step
from steward.render.blocks import Block, Emphasis, Paragraph, Table
from steward.replay.days import ReplayedDay
from steward.replay.step_runner import ReplayedCall
from steward.store import ResultStore

_Key = tuple[date, Step, str, str, str]


@dataclass(frozen=True, slots=True)
class PairedReasoning:
    """One role's words on one symbol, or with no symbol on the whole. Empty where it gave none."""

    date: date
    step: Step
    role: str
    subject: str
    symbol: str
    baseline: str
    candidate: str


@dataclass(frozen=True, slots=True)
class StoredReasoning:
    rows: tuple[PairedReasoning, ...]
    format: int = 1


def paired_reasoning(
    baseline: Sequence[ReplayedDay], candidate: Sequence[ReplayedDay]
) -> tuple[PairedReasoning, ...]:
    """Keeps the answers that were asked afresh. The rest are the record's, in both arms."""
    old, new = _said(baseline), _said(candidate)
    keys = sorted(old | new, key=lambda key: (key[0], list(Step).index(key[1])))
    return tuple(PairedReasoning(*key, old.get(key, ""), new.get(key, "")) for key in keys)


def save_reasoning(research: Path, run_id: str, rows: tuple[PairedReasoning, ...]) -> None:
    _store(research).save(run_id, StoredReasoning(rows))


def load_reasoning(research: Path, run_id: str) -> tuple[PairedReasoning, ...]:
    if run_id not in _store(research).names():
        raise InputError(
            f"Run {run_id} was stored without its reasoning. Run its command again: replies that "
            "are kept cost nothing."
        )
    return _store(research).load(run_id).rows


def chosen_reasoning(
    rows: Sequence[PairedReasoning], day: date | None, symbol: str | None
) -> list[PairedReasoning]:
    """Those of that day and symbol. Given neither, those of the first day on which any differ."""
    if day is None and symbol is None:
        day = next((row.date for row in rows if row.baseline != row.candidate), date.min)
    return [row for row in rows if day in (None, row.date) and symbol in (None, row.symbol)]


def reasoning_blocks(rows: Sequence[PairedReasoning]) -> list[Block]:
    by_step = defaultdict(list)
    for row in rows:
        who = " ".join(dict.fromkeys(filter(None, (row.role, row.subject, row.symbol))))
        candidate = "the same" if row.candidate == row.baseline else row.candidate
        by_step[f"{row.date} {row.step}"].append((who, row.baseline, candidate))
    blocks: list[Block] = []
    for title, lines in by_step.items():
        blocks += [Paragraph(title, Emphasis.STRONG), Table(("", "Baseline", "Candidate"), lines)]
    return blocks or [Paragraph("No reasoning of this run differs, or none matches.")]


def _said(days: Sequence[ReplayedDay]) -> dict[_Key, str]:
    said: dict[_Key, str] = {}
    for day in days:
        calls = [(Step.PREMARKET, call) for call in day.earlier_filings]
        calls += [(name, call) for name, step in day.steps.items() for call in step.calls]
        for step, call in calls:
            for symbol, text in _by_symbol(call) if call.asked else ():
                key = day.day, step, call.role, call.question.subject, symbol
                said[key] = f"{said[key]} | {text}" if key in said else text
        # A desk may have no role that states its targets.
        for name, replayed in day.steps.items():
            for t in replayed.decision.targets if replayed.decision else ():
                text = _text({"weight": t.weight, "stop": t.stop, "thesis": t.thesis})
                said[day.day, name, "desk", "", t.symbol] = text
    return said


def _by_symbol(call: ReplayedCall) -> Iterator[tuple[str, str]]:
    if call.answer.report is None:
        yield "", f"{call.answer.outcome}: {call.answer.cause}"
        return
    whole = call.answer.report.model_dump(mode="json")
    items = []
    for name, value in list(whole.items()):
        if isinstance(value, list) and all(isinstance(v, dict) and "symbol" in v for v in value):
            items += whole.pop(name)
    for values in whole, *items:
        symbol = str(values.pop("symbol", ""))
        if text := _text(values):
            yield symbol, text


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{k}: {_text(v)}" for k, v in value.items() if v not in (None, "", []))
    if isinstance(value, list):
        return ", ".join(f"({_text(item)})" for item in value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _store(research: Path) -> ResultStore[StoredReasoning]:
    return ResultStore(research / "reasoning", StoredReasoning)
