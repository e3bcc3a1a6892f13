"""One learning's life on a page, as blocks that `learnings show` and the console both render."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from steward.agents.typed_learning import TypedLearning
from steward.evolution.life import ConditionDay, LearningLife
from steward.evolution.overview import Learnings, ProposalReport
from steward.journal.learnings import Judgement, LearningVerdict, MetricEstimate
from steward.render.blocks import Block, Emphasis, Facts, Heading, Notes, Paragraph, Table, TextLine
from steward.render.wording import cell, counted, daily_bps, interval, one_line, some
from steward.replay.experiment.metrics import METRICS
from steward.statistics.sequential import FEWEST_DAYS

_NO_DIFFERENCE = "no day differs"


def proposal_blocks(report: Learnings) -> Iterator[Block]:
    """For a terminal: the report's only proposal, under its title."""
    (proposal,) = report.proposals
    agent = one_line(proposal.agent)
    yield Heading(f"{proposal.key} ({proposal.id}) for {agent}: {proposal.standing}")
    yield TextLine(f"  {one_line(proposal.text)}")
    yield from life_blocks(report)


def life_blocks(report: Learnings) -> Iterator[Block]:
    (proposal,) = report.proposals
    yield _summary(proposal)
    yield from _evidence(report)
    if report.life and report.life.days:
        yield from _days(report.life.days)
    if proposal.verdicts:
        yield from _behaviour(proposal, report.evidence)
        yield from _replayed_returns(proposal.verdicts, report.evidence)
    if report.life and proposal.commit:
        yield from _against_shadow(report.life, report.evidence.removeprefix("replayed, from a "))
    yield Heading("History")
    history = [(each.date, each.standing, one_line(each.reason)) for each in proposal.history]
    yield Table(("Day", "Standing", "Why"), history, wrap_first_column=False)
    if proposal.content_hash:
        yield TextLine(f"Content hash {proposal.content_hash}", wrap=False)
    for name, commit in ("Commit", proposal.commit), ("Reverted by", proposal.revert):
        if commit:
            yield TextLine(f"{name} {commit.sha}", wrap=False)
    if proposal.commit:
        yield TextLine(proposal.diff, wrap=False)


def _summary(proposal: ProposalReport) -> Facts:
    rows = [("Because", one_line(proposal.reason))]
    if typed := TypedLearning.from_text(proposal.agent, proposal.text):
        rows += [("Condition", typed.condition_text), ("Adjustment", typed.rule.words)]
    else:
        rows.append(("Condition", "none that code can read: it is free text"))
        if effect := proposal.expected_effect:
            rows.append(("Promises", f"{effect.measure.replace('_', ' ')} {effect.direction}"))
    if proposal.standing.in_force:
        rows.append(("Gain", _gain(proposal)))
    return Facts(rows)


def _gain(proposal: ProposalReport) -> str:
    if any(verdict.outcomes is LearningVerdict.EFFECTIVE for verdict in proposal.verdicts):
        return "confirmed by its own outcomes in replay"
    if proposal.confirmed:
        return "confirmed against the shadow, for all the learnings then in force together"
    lapses = f" It lapses on {proposal.lapses} unless outcomes confirm it."
    return f"none is shown, so it is provisional.{lapses if proposal.lapses else ''}"


def _evidence(report: Learnings) -> Iterator[Block]:
    (proposal,), rows = report.proposals, []
    for cited in proposal.evidence:
        figure, missing = cited.figure, ("", "", "not in the digest")
        own = (
            (f"{figure.value:g}", f"{figure.samples:,}", figure.description) if figure else missing
        )
        rows.append((one_line(cited.id)[:80], f"{cited.value:g}", *map(one_line, own)))
    yield Heading("Evidence")
    if rows:
        yield Table(("Figure", ">Cited", ">Digest", ">Samples", "What it is"), rows)
    if split := next((cycle.split for cycle in reversed(report.cycles) if cycle.split), None):
        seen = f"The digest saw {split.first_seen} to {split.last_seen}"
        yield TextLine(f"{seen}. Days from {split.first_withheld} on were withheld.")
    held = [check.invariant for check in proposal.checks if check.passed]
    gate = f"Gate: {len(held)} of {len(proposal.checks)} checks hold ({', '.join(held)})"
    yield Paragraph(gate if proposal.checks else "The gate did not see it.")
    broken = [
        f"{c.invariant} is broken: {one_line(c.why)}" for c in proposal.checks if not c.passed
    ]
    yield Notes(broken, Emphasis.BAD)


def _days(days: Sequence[ConditionDay]) -> Iterator[Block]:
    rows = []
    for (month, in_force), group in groupby(days, lambda day: (f"{day.date:%Y-%m}", day.in_force)):
        asked = list(group)
        met = [day for day in asked if day.symbols]
        often = Counter(symbol for day in met for symbol in day.symbols).most_common()
        dates = "all" if met == asked else " ".join(str(day.date.day) for day in met)
        stage, share = "in force" if in_force else "on trial", f"{len(met)} of {len(asked)}"
        rows.append((month, stage, share, dates, some([symbol for symbol, _ in often])))
    yield Heading("Days on which it applied")
    yield Table(("Month", "Stage", ">Days", "Dates", "Symbols"), rows, wrap_first_column=False)
    if changes := answers_changed(days):
        yield TextLine(f"It changed {changes}.")


def answers_changed(days: Sequence[ConditionDay]) -> str:
    """Empty if it changed none that the record can tell of."""
    if not (changed := [day for day in days if day.changed]):
        return ""
    share = f"{len(changed)} of its {counted(sum(day.in_force for day in days), 'day')} in force"
    return f"the rule's answer on {share}, first on {changed[0].date} ({some(changed[0].changed)})"


def _behaviour(proposal: ProposalReport, evidence: str) -> Iterator[Block]:
    latest = proposal.verdicts[-1]
    figures = {
        "Its answer where the condition held": latest.where_met,
        "Its answer elsewhere": latest.elsewhere,
    }
    if latest.promised:
        figures[f"{latest.promised.metric.replace('_', ' ').capitalize()}, overall"] = (
            latest.promised
        )
    yield Heading("Behaviour", evidence)
    yield Paragraph(
        f"{_stage(latest)}, {latest.first} to {latest.last}. Behaviour {latest.behaviour}, "
        f"outcomes {latest.outcomes}. Controls are "
        f"{'undisturbed' if latest.controls_undisturbed else 'disturbed'}."
    )
    if rows := [_behaviour_row(name, each) for name, each in figures.items() if each]:
        bounds = f">{1 - latest.alpha:.1%} interval"
        yield Table(("Daily mean", ">Days", ">Without", ">Effect", bounds, ">Rerun noise"), rows)
    outdated = ["the prompts have changed since, so that verdict no longer counts"]
    notes = (*latest.notes, *outdated * proposal.outdated)
    yield Notes([f"{note[0].upper()}{note[1:]}." for note in notes], bullets=True)


def _behaviour_row(name: str, e: MetricEstimate) -> tuple[str, ...]:
    form = ".2%" if e.metric in METRICS and METRICS[e.metric].fraction else ".3f"
    effect, noise = (cell(value, f"+{form}") for value in (e.effect, e.noise))
    bounds = _NO_DIFFERENCE if _never_differs(e) else interval(e, f"+{form}")
    return name, str(e.days), cell(e.without, form), effect, bounds, noise


def _never_differs(e: MetricEstimate) -> bool:
    """Its interval has no width, and would read as proof that there is no effect."""
    return e.low == e.high == 0


def _return_cells(e: MetricEstimate) -> tuple[object, ...]:
    effect, bounds = daily_bps(e)
    return e.days, effect, _NO_DIFFERENCE if _never_differs(e) else bounds


def _replayed_returns(verdicts: Sequence[Judgement], evidence: str) -> Iterator[Block]:
    rows: list[tuple[object, ...]] = []
    for verdict in verdicts:
        level, stage = f"{1 - verdict.alpha:.1%}", _stage(verdict)
        own = verdict.excess_return
        figures = (*_return_cells(own), level) if own else (verdict.days, "", "", "")
        rows.append((stage, *figures, verdict.outcomes))
        if joint := verdict.together:
            rows.append(("with all, against none", *_return_cells(joint), level, ""))
    latest = verdicts[-1]
    yield Heading("P&L in replay", evidence)
    yield Table(("Replay", ">Days", ">bp", ">Interval", ">Level", "Outcomes"), rows)
    yield TextLine(
        "Its effect on the five-day return over the benchmark, in basis points of equity. Harm "
        f"beyond {latest.harm_margin:.2%} is {'' if latest.harm_ruled_out else 'not '}ruled out."
    )


def _against_shadow(life: LearningLife, evidence: str) -> Iterator[Block]:
    yield Heading("P&L against the shadow without learnings", evidence)
    if not life.against_shadow:
        yield Paragraph(one_line(life.failure) or "No shadow has traded while it was in force.")
        return
    rows = [
        (each.first_day, each.daily.days, each.days_left_out, *daily_bps(each.daily), each.shadow)
        for each in life.against_shadow
    ]
    headings = "From", ">Days", ">Left out", ">bp a day", ">95% interval", "Shadow"
    yield Table(headings, rows, wrap_first_column=False)
    yield TextLine(
        "The account's daily return less the shadow's, with the market's part taken out. It is "
        "that of all learnings in force together, and starts again at each promotion or revert. "
        f"The interval begins after {FEWEST_DAYS} days."
    )


def _stage(verdict: Judgement) -> str:
    stage = "Probation check" if verdict.probation else "Checkpoint"
    return f"{stage} {verdict.checkpoint} of {verdict.checkpoints}"
