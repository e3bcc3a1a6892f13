"""Describes proposed learnings as blocks, JSON and a DataFrame's table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from steward.evolution.overview import Learnings, ProposalReport
from steward.journal.learnings import Judgement, MetricEstimate
from steward.render.blocks import (
    Block,
    CellWithNote,
    Emphasis,
    Facts,
    Heading,
    Paragraph,
    Table,
    TextLine,
)
from steward.render.wording import cell, interval, one_line
from steward.replay.experiment.metrics import METRICS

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


def proposal_blocks(report: Learnings) -> Iterator[Block]:
    """Describes the report's only proposal in full."""
    (proposal,) = report.proposals
    agent = one_line(proposal.agent)
    yield Heading(f"{proposal.key} ({proposal.id}) for {agent}: {proposal.standing}")
    yield TextLine(f"  {one_line(proposal.text)}")
    if effect := proposal.expected_effect:
        yield TextLine(f"Promises      {effect.measure} {effect.direction}")
        yield TextLine(f"Content hash  {proposal.content_hash}", wrap=False)
    if split := next((cycle.split for cycle in reversed(report.cycles) if cycle.split), None):
        seen, withheld = f"{split.first_seen} to {split.last_seen}", split.first_withheld
        yield TextLine(f"Digest        {seen}; withheld from {withheld}")
    yield _evidence(proposal)
    yield from _checks(proposal)
    for verdict in proposal.verdicts:
        yield from _verdict(verdict, report.evidence)
    if proposal.verdicts:
        yield TextLine("Returns score each day's book as if held: they ignore stops and costs.")
    if proposal.outdated:
        yield TextLine("The prompts have changed since, so that verdict no longer counts.")
    history = [(each.date, each.standing, one_line(each.reason)) for each in proposal.history]
    yield Table(("Day", "Standing", "Why"), history)
    for name, commit in ("Commit", proposal.commit), ("Reverted by", proposal.revert):
        if commit:
            yield TextLine(f"{name} {commit.sha}")
    if proposal.commit:
        yield TextLine(proposal.diff, wrap=False)


def proposal_summary(report: Learnings) -> dict[str, Any]:
    """The report's only proposal with its cycle, as plain values."""
    (proposal,) = report.proposals
    cycles = {"evidence_kind": report.evidence, "cycles": to_jsonable_python(report.cycles)}
    return dict(to_jsonable_python(proposal)) | cycles


def estimates_table(verdict: Judgement) -> Table:
    """A verdict's figures for the console, which has less room than `proposal_blocks` takes."""
    rows = [
        (
            e.metric.replace("_", " "),
            cell(e.without, ".3g"),
            cell(e.effect, "+.3g"),
            interval(e, "+.3g"),
            cell(e.noise, "+.3g"),
        )
        for e in filter(None, (verdict.promised, verdict.excess_return))
    ]
    bounds = f">{1 - verdict.alpha:.1%} interval"
    return Table(("Daily figure", ">Without", ">Effect", bounds, ">Rerun noise"), rows)


def _shortened(text: str) -> str:
    return one_line(text)[:_CHARACTERS_SHOWN]


def _evidence(proposal: ProposalReport) -> Table:
    rows = []
    for cited in proposal.evidence:
        figure, missing = cited.figure, ("", "", "not in the digest")
        own = (
            (f"{figure.value:g}", f"{figure.samples:,}", figure.description) if figure else missing
        )
        rows.append((one_line(cited.id)[:80], f"{cited.value:g}", *map(one_line, own)))
    return Table(("Evidence", ">Cited", ">Digest", ">Samples", ""), rows)


def _checks(proposal: ProposalReport) -> Iterator[Block]:
    if held := [check.invariant for check in proposal.checks if check.passed]:
        yield Paragraph(f"Gate: {len(held)} of {len(proposal.checks)} hold ({', '.join(held)})")
    for check in proposal.checks:
        if not check.passed:
            yield TextLine(f"  {check.invariant} is broken: {one_line(check.why)}", Emphasis.BAD)


def _verdict(verdict: Judgement, evidence: str) -> Iterator[Block]:
    stage = "Probation check" if verdict.probation else "Checkpoint"
    period = f"{verdict.first} to {verdict.last}"
    yield Heading(f"{stage} {verdict.checkpoint} of {verdict.checkpoints}: {period}", evidence)
    bounds = f">{1 - verdict.alpha:.1%} interval"
    rows = [_estimate_row(each) for each in (verdict.promised, verdict.excess_return) if each]
    yield Table(("Daily figure", ">Days", ">Without", ">Effect", bounds, ">Rerun noise"), rows)
    yield TextLine(
        f"Behaviour {verdict.behaviour}, outcomes {verdict.outcomes}. Controls are "
        f"{'undisturbed' if verdict.controls_undisturbed else 'disturbed'}. Harm beyond "
        f"{verdict.harm_margin:.2%} is {'' if verdict.harm_ruled_out else 'not '}ruled out."
    )
    for note in verdict.notes:
        yield TextLine(f"  Note: {note}.")


def _estimate_row(e: MetricEstimate) -> tuple[str, ...]:
    form = "z.2%" if e.metric in METRICS and METRICS[e.metric].fraction else "z.2f"
    bounds = "too few days" if e.low is None else f"{e.low:+{form}} to {e.high:+{form}}"
    noise = "" if e.noise is None else f"{e.noise:+{form}}"
    return e.metric, str(e.days), f"{e.without:{form}}", f"{e.effect:+{form}}", bounds, noise
