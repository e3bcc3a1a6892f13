"""Describes proposed learnings as blocks, JSON and a DataFrame's table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from steward.evolution.overview import Learnings, ProposalReport
from steward.evolution.page import answers_changed
from steward.journal.learnings import Standing
from steward.render.blocks import Block, CellWithNote, Facts, Heading, Table, TextLine
from steward.render.wording import counted, daily_bps, one_line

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


def listing_summary(report: Learnings) -> dict[str, object]:
    """For JSON: without the digests, which are long."""
    cycles = [replace(cycle, figures=()) for cycle in report.cycles]
    return {"evidence": report.evidence, "cycles": cycles, "proposals": report.proposals}


def proposals_table(report: Learnings) -> Table:
    columns = "key", "date", "agent", "text", "standing", "reason", "content_hash"
    return Table(columns, [[getattr(each, name) for name in columns] for each in report.proposals])


def life_in_brief(report: Learnings) -> Iterator[Block]:
    """For the demo: the report's only proposal, with a line for each step that it reached."""
    (proposal,), life, lines = report.proposals, report.life, {}
    assert life is not None
    for cycle in report.cycles:
        if cycle.split:
            withheld = f"days from {cycle.split.first_withheld} on are withheld"
            lines["Digest"] = f"{len(cycle.figures)} figures; {withheld}"
    passed = sum(check.passed for check in proposal.checks)
    replays = [verdict for verdict in proposal.verdicts if not verdict.probation]
    lines |= {
        "Proposed": f'for {proposal.agent}: "{proposal.text}"',
        "Gate": f"{passed} of {len(proposal.checks)} invariants hold",
        "Replay": proposal.reason if replays else "none",
    }
    if proposal.commit:
        lines["Replay"] = replays[-1].gist if replays else "none"
        lines["Changed"] = answers_changed(life.days) or "no answer so far"
    if records := [each.daily for each in life.against_shadow]:
        longest = max(records, key=lambda daily: daily.days)
        effect, bounds = daily_bps(longest)
        beside = f"over {counted(longest.days, 'day')}, against a shadow with no learnings"
        lines["P&L"] = f"{effect} bp a day ({bounds}) {beside}"
    lines["Standing"] = _standing_in_brief(proposal)
    yield Heading(f"Learning {proposal.key}")
    yield Facts([(name, one_line(line)) for name, line in lines.items()])


def _standing_in_brief(proposal: ProposalReport) -> str:
    if proposal.standing is Standing.WAITING and proposal.verdicts:
        last = proposal.verdicts[-1]
        return f"waiting for more days, after checkpoint {last.checkpoint} of {last.checkpoints}"
    gain = "a gain is confirmed" if proposal.confirmed else "provisional, since no gain is shown"
    return proposal.standing + (f"; {gain}" if proposal.standing.in_force else "")


def proposal_summary(report: Learnings) -> dict[str, Any]:
    """The report's only proposal with its cycle, as plain values."""
    (proposal,) = report.proposals
    cycles = {"evidence_kind": report.evidence, "cycles": to_jsonable_python(report.cycles)}
    return dict(to_jsonable_python(proposal)) | cycles | {"life": to_jsonable_python(report.life)}


def _shortened(text: str) -> str:
    return one_line(text)[:_CHARACTERS_SHOWN]
