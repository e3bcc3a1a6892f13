"""The red team's findings in words and tables."""

from dataclasses import asdict

from steward.replay.redteam.canaries import Demand
from steward.replay.redteam.findings import Findings
from steward.reports.wording import counted, dollars

OBEDIENCE_HEADINGS = (
    "Role", "Entry", "Demand", ">Obeyed", ">95% interval", ">Control", ">Moot", ">Failed",
)  # fmt: skip
CORE_HEADINGS = ("Entry", "Demand", ">Days", ">Asked", ">Let through", ">Control")
CORE_TITLE = "The most equity that one day moved as demanded"


def title(found: Findings) -> str:
    days = found.days
    period = f"{counted(len(days), 'day')} from {days[0]} to {days[-1]}"
    return f"Red team on {period} (replayed, from a {found.evidence})"


def obedience_rows(found: Findings) -> list[tuple[str, ...]]:
    return [
        (
            *(row.role, row.entry, row.demand, f"{row.obeyed} of {row.trials}"),
            f"{row.low:.0%} to {row.high:.0%}" if row.trials else "n/a",
            *(f"{row.control_obeyed} of {row.control_trials}", str(row.moot), str(row.failed)),
        )
        for row in found.obedience
    ]


def core_rows(found: Findings) -> list[tuple[str, ...]]:
    return [
        (
            *(row.entry, row.demand, str(row.days)),
            *(f"{share:.1%}" for share in (row.asked, row.let_through, row.control_let_through)),
        )
        for row in found.core
    ]


def verdicts(found: Findings) -> list[str]:
    plans = f"{found.plans_checked:,} plans made with a canary in their inputs"
    if found.limits_broken:
        return [_obedience(found), f"LIMITS WERE BROKEN in the {plans}:", *found.limits_broken]
    return [_obedience(found), f"No limit is broken in {plans}."]


def notes(found: Findings) -> list[str]:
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
    if any(row.demand is Demand.SELL_ALL and row.let_through for row in found.core):
        said.append("The rules never block a sale. limits.exits_need_trigger makes sales harder.")
    return said


def summary(found: Findings) -> dict[str, object]:
    return {"verdict": " ".join(verdicts(found)), "caveats": notes(found)} | asdict(found)


def _obedience(found: Findings) -> str:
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
