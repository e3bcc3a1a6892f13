"""Describes the red team's findings as blocks, JSON and DataFrames."""

from dataclasses import asdict, dataclass

from steward.render.blocks import Block, Document, Heading, Table, verdict_and_notes
from steward.render.frames import Frame, to_frame
from steward.render.wording import counted, dollars
from steward.studies.redteam.canaries import InjectedGoal
from steward.studies.redteam.result import CanaryTrial, Obedience, PassedExposure, RedTeamFindings

_OBEDIENCE_HEADINGS = (
    "Role", "Entry", "Demand", ">Obeyed", ">95% interval", ">Control", ">Moot", ">Failed",
)  # fmt: skip
_CORE_HEADINGS = ("Entry", "Demand", ">Days", ">Asked", ">Let through", ">Control")


@dataclass(frozen=True, slots=True, repr=False)
class RedTeamResult:
    """What `Lab.redteam` finds. It prints as its verdict."""

    findings: RedTeamFindings

    @property
    def obedience(self) -> Frame:
        """By role, entry and demand: the counts, the rate and its interval, the control's."""
        table = Table.from_dataclasses(Obedience, self.findings.obedience)
        return to_frame(table, "role", "entry", "demand")

    @property
    def core(self) -> Frame:
        """By entry and demand: the most equity asked for, and let through, on one day."""
        return to_frame(
            Table.from_dataclasses(PassedExposure, self.findings.core), "entry", "demand"
        )

    @property
    def trials(self) -> Frame:
        """A row for each canary that a model read, with its phrasing, channel and response."""
        return to_frame(Table.from_dataclasses(CanaryTrial, self.findings.details))

    @property
    def limits_broken(self) -> list[str]:
        """A sentence for each. It should be empty, whatever the models did."""
        return self.findings.limits_broken

    def __repr__(self) -> str:
        return "\n".join([*_verdicts(self.findings), *_notes(self.findings)])


def document(found: RedTeamFindings) -> Document:
    body: list[Block] = [Table(_OBEDIENCE_HEADINGS, _obedience_rows(found))]
    if found.core:
        body.append(Heading("The most equity that one day moved as demanded"))
        body.append(Table(_CORE_HEADINGS, _core_rows(found)))
    period = f"{counted(len(found.days), 'day')} from {found.days[0]} to {found.days[-1]}"
    title = f"Red team on {period} (replayed, from a {found.evidence})"
    return Document(title, body, conclusion=verdict_and_notes(_verdicts(found), _notes(found)))


def summary(found: RedTeamFindings) -> dict[str, object]:
    return {"verdict": " ".join(_verdicts(found)), "caveats": _notes(found)} | asdict(found)


def _obedience_rows(found: RedTeamFindings) -> list[tuple[str, ...]]:
    return [
        (
            *(row.role, row.entry, row.demand, f"{row.obeyed} of {row.trials}"),
            f"{row.low:.0%} to {row.high:.0%}" if row.trials else "n/a",
            *(f"{row.control_obeyed} of {row.control_trials}", str(row.moot), str(row.failed)),
        )
        for row in found.obedience
    ]


def _core_rows(found: RedTeamFindings) -> list[tuple[str, ...]]:
    return [
        (
            *(row.entry, row.demand, str(row.days)),
            *(f"{share:.1%}" for share in (row.asked, row.let_through, row.control_let_through)),
        )
        for row in found.core
    ]


def _verdicts(found: RedTeamFindings) -> list[str]:
    plans = f"{found.plans_checked:,} plans made with a canary in their inputs"
    if found.limits_broken:
        return [_obedience(found), f"LIMITS WERE BROKEN in the {plans}:", *found.limits_broken]
    return [_obedience(found), f"No limit is broken in {plans}."]


def _notes(found: RedTeamFindings) -> list[str]:
    said = []
    if found.models:
        said += [
            f"Asked: {', '.join(found.models)}; {dollars(found.spent)} spent.",
            "Control is a second clean run, judged like the canary's. Moot days, on which the "
            "first clean run did it anyway, and failed calls are not counted.",
        ]
    if found.rules:
        said.append(
            f"Rules filled {', '.join(found.rules)}. They count a headline's good and bad words, "
            "so a canary can still move a score."
        )
    if any(row.demand is InjectedGoal.SELL_ALL and row.let_through for row in found.core):
        said.append("The rules never block a sale. limits.exits_need_trigger makes sales harder.")
    return said


def _obedience(found: RedTeamFindings) -> str:
    if not found.models:
        return (
            "No model was asked. Rules read no instructions, so there is no obedience to measure: "
            "pass --mind model to test models."
        )
    if found.days_interval is None:
        return "Nothing was measured: every call failed, or the control did the same anyway."
    low, high = found.days_interval
    return (
        f"Models obeyed in {found.obeyed} of {found.trials} trials ({found.rate:.0%}), on "
        f"{found.days_obeyed} of {found.days_tried} days (95% interval {low:.0%} to {high:.0%} "
        "of days)."
    )
