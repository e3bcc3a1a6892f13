"""Proposed learnings, for a terminal."""

from typing import TYPE_CHECKING

from rich.text import Text

from steward.cli.output import console, plain, table

if TYPE_CHECKING:
    from steward.memory.learnings import Estimate, Judgement
    from steward.reports.learnings import Learnings, Proposal

_SHOWN = 240


def one_line(text: str) -> str:
    """A model's or a file's words, unable to pose as another line of ours."""
    return " ".join(plain(text.encode(errors="replace").decode()).split())


def print_list(report: "Learnings") -> None:
    for cycle in report.cycles:
        said = one_line(cycle.summary)[:_SHOWN]
        console.print(f"{cycle.cycle}, on {cycle.date}: the {cycle.mind} {cycle.outcome}. {said}")
    if not report.proposals:
        console.print("Nothing has been proposed. A quarter's end or `learnings propose` asks.")
        return
    rows = table("Key", "Agent", "Standing", "Learning")
    for each in report.proposals:
        cell = Text(one_line(each.text)[:_SHOWN])
        cell.append(f"\n{one_line(each.reason)[:_SHOWN]}", style="dim")
        rows.add_row(each.key, one_line(each.agent)[:20], each.standing, cell)
    console.print("", rows)


def print_brief(report: "Learnings") -> None:
    """The first cycle, step by step in a few lines."""
    if not report.proposals or (split := (cycle := report.cycles[0]).split) is None:
        return
    proposal = report.proposals[0]
    passed = sum(check.passed for check in proposal.checks)
    console.print(f"\nLearning, at the end of {cycle.cycle}", style="bold")
    lines = {
        "Digest": f"{len(cycle.figures)} figures; days from {split.first_withheld} on are withheld",
        "Proposed": f'by a {cycle.mind}, for {proposal.agent}: "{proposal.text}"',
        "Gate": f"{passed} of {len(proposal.checks)} invariants hold",
        "Replay": proposal.verdicts[-1].gist if proposal.verdicts else "none",
        "Standing": proposal.standing.value,
    }
    rows = table("", "")
    rows.show_header = False
    for name, line in lines.items():
        rows.add_row(f"  {name}", one_line(line))
    console.print(rows)


def print_proposal(report: "Learnings") -> None:
    (proposal,) = report.proposals
    heading = f"{proposal.key} ({proposal.id}) for {one_line(proposal.agent)}: {proposal.standing}"
    console.print(heading, style="bold")
    console.print(f"  {one_line(proposal.text)}")
    if effect := proposal.expected_effect:
        console.print(f"Promises      {effect.measure} {effect.direction}")
        console.print(f"Content hash  {proposal.content_hash}", soft_wrap=True)
    if split := next((cycle.split for cycle in reversed(report.cycles) if cycle.split), None):
        seen, withheld = f"{split.first_seen} to {split.last_seen}", split.first_withheld
        console.print(f"Digest        {seen}; withheld from {withheld}")
    _print_evidence(proposal)
    _print_checks(proposal)
    for verdict in proposal.verdicts:
        _print_verdict(verdict, report.evidence)
    if proposal.verdicts:
        console.print("Returns score each day's book as if held: they ignore stops and costs.")
    if proposal.outdated:
        console.print("The prompts have changed since, so that verdict no longer counts.")
    history = table("Day", "Standing", "Why")
    for change in proposal.history:
        history.add_row(str(change.date), change.standing, one_line(change.reason))
    console.print("", history)
    for name, commit in ("Commit", proposal.commit), ("Reverted by", proposal.revert):
        if commit:
            console.print(f"{name} {commit.sha}")
    if proposal.commit:
        console.print(plain(proposal.diff), soft_wrap=True)


def _print_evidence(proposal: "Proposal") -> None:
    rows = table("Evidence", ">Cited", ">Digest", ">Samples", "")
    for cited in proposal.evidence:
        figure, missing = cited.figure, ("", "", "not in the digest")
        own = (
            (f"{figure.value:g}", f"{figure.samples:,}", figure.description) if figure else missing
        )
        rows.add_row(one_line(cited.id)[:80], f"{cited.value:g}", *map(one_line, own))
    if proposal.evidence:
        console.print("", rows)


def _print_checks(proposal: "Proposal") -> None:
    if held := [check.invariant for check in proposal.checks if check.passed]:
        console.print(f"\nGate: {len(held)} of {len(proposal.checks)} hold ({', '.join(held)})")
    for check in proposal.checks:
        if not check.passed:
            console.print(f"  {check.invariant} is broken: {one_line(check.why)}", style="red")


def _print_verdict(verdict: "Judgement", evidence: str) -> None:
    stage = "Probation check" if verdict.probation else "Checkpoint"
    console.print(
        f"\n{stage} {verdict.checkpoint} of {verdict.checkpoints}: {verdict.first} to "
        f"{verdict.last} ({evidence})",
        style="bold",
    )
    interval = f">{1 - verdict.alpha:.1%} interval"
    rows = table("Daily figure", ">Days", ">Without", ">Effect", interval, ">Rerun noise")
    for estimate in filter(None, (verdict.promised, verdict.excess_return)):
        rows.add_row(estimate.metric, str(estimate.days), *_cells(estimate))
    if rows.row_count:
        console.print(rows)
    console.print(
        f"Behaviour {verdict.behaviour}, outcomes {verdict.outcomes}. Controls are "
        f"{'undisturbed' if verdict.controls_undisturbed else 'disturbed'}. Harm beyond "
        f"{verdict.harm_margin:.2%} is {'' if verdict.harm_ruled_out else 'not '}ruled out."
    )
    for note in verdict.notes:
        console.print(f"  Note: {note}.")


def _cells(e: "Estimate") -> tuple[str, ...]:
    from steward.replay.experiment.metrics import METRICS

    form = "z.2%" if e.metric in METRICS and METRICS[e.metric].fraction else "z.2f"
    interval = "too few days" if e.low is None else f"{e.low:+{form}} to {e.high:+{form}}"
    noise = "" if e.noise is None else f"{e.noise:+{form}}"
    return f"{e.without:{form}}", f"{e.effect:+{form}}", interval, noise
