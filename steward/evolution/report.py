"""Describes proposed learnings as blocks, JSON and a DataFrame's table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from steward.evolution.overview import Learnings
from steward.render.blocks import (
    Block,
    CellWithNote,
    Facts,
    Heading,
    Table,
    TextLine,
)
from steward.render.wording import one_line

_CHARACTERS_SHOWN = 240


def listing(report: Learnings) -> Iterator[Block]:
    for cycle in report.cycles:
        said = _shortened(cycle.summary)
        yield TextLine(f"{cycle.cycle}, on {cycle.date}: the {cycle.mind} {cycle.outcome}. {said}")
    if not report.proposals:
        yield TextLine("Nothing has been proposed. A quarter's end or `learnings propose` asks.")
        return
    rows = []
    for each in report.proposals:
        learning = CellWithNote(_shortened(each.text), _shortened(each.reason))
        rows.append((each.key, one_line(each.agent)[:20], each.standing, learning))
    yield Table(("Key", "Agent", "Standing", "Learning"), rows)


def listing_summary(report: Learnings) -> Learnings:
    """For JSON: without the digests, which are long."""
    return replace(report, cycles=tuple(replace(c, figures=()) for c in report.cycles))


def proposals_table(report: Learnings) -> Table:
    columns = "key", "date", "agent", "text", "standing", "reason", "content_hash"
    return Table(columns, [[getattr(each, name) for name in columns] for each in report.proposals])


def first_cycle(report: Learnings) -> Iterator[Block]:
    """Each step of the first cycle in one line, for the demo."""
    if not report.proposals or (split := (cycle := report.cycles[0]).split) is None:
        return
    proposal = report.proposals[0]
    passed = sum(check.passed for check in proposal.checks)
    lines = {
        "Digest": f"{len(cycle.figures)} figures; days from {split.first_withheld} on are withheld",
        "Proposed": f'by a {cycle.mind}, for {proposal.agent}: "{proposal.text}"',
        "Gate": f"{passed} of {len(proposal.checks)} invariants hold",
        "Replay": proposal.verdicts[-1].gist if proposal.verdicts else "none",
        "Standing": proposal.standing.value,
    }
    yield Heading(f"Learning, at the end of {cycle.cycle}")
    yield Facts([(name, one_line(line)) for name, line in lines.items()])


def proposal_summary(report: Learnings) -> dict[str, Any]:
    """The report's only proposal with its cycle, as plain values."""
    (proposal,) = report.proposals
    cycles = {"evidence_kind": report.evidence, "cycles": to_jsonable_python(report.cycles)}
    return dict(to_jsonable_python(proposal)) | cycles | {"life": to_jsonable_python(report.life)}


def _shortened(text: str) -> str:
    return one_line(text)[:_CHARACTERS_SHOWN]
