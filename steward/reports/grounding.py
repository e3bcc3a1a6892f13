"""Grounding in words and tables."""

from steward.memory.records import MindKind
from steward.replay.grounding.audit import Citation, Grounding, Shares
from steward.reports.wording import cell, counted

HEADINGS = ("Role", "Mind", ">Cited", ">Strict", ">Placebo", ">Derived", ">Placebo", ">Ungrounded")


def title(found: Grounding) -> str:
    period = f"{found.first} to {found.last}"
    return f"Grounding of {found.reports:,} reports, {period} ({found.evidence})"


def rows(found: Grounding) -> list[tuple[str, ...]]:
    return [
        (s.role, s.mind, f"{s.cited:,}", *_figures(s), f"{s.ungrounded:,}")
        for total in found.totals
        for s in (*(each for each in found.roles if each.mind is total.mind), total)
    ]


def verdicts(found: Grounding) -> list[str]:
    return [_verdict(total) for total in found.totals]


def notes(found: Grounding) -> list[str]:
    said = [
        "The placebo looks for the same numbers in another day's input to the same role. Only the "
        "margin over it is evidence."
    ]
    if any(total.cited and total.strict_placebo is None for total in found.totals):
        said.append("There is no placebo for a role that reported on one day only.")
    if any(total.mind is MindKind.RULE for total in found.totals):
        said.append(
            "Rules are code and make nothing up: their ungrounded numbers are their own sums and "
            "thresholds, and say nothing about any model."
        )
    return said


def ungrounded(found: Grounding) -> list[Citation]:
    """Models' first."""
    missing = (each for each in found.citations if each.basis is None)
    return sorted(missing, key=lambda each: each.mind is MindKind.RULE)


def summary(found: Grounding) -> dict[str, object]:
    return {
        "first": found.first,
        "last": found.last,
        "evidence": found.evidence,
        "reports": found.reports,
        "verdict": " ".join(verdicts(found)),
        "caveats": notes(found),
        "totals": found.totals,
        "roles": found.roles,
        "ungrounded": ungrounded(found),
    }


def _verdict(total: Shares) -> str:
    who = f"{total.mind.capitalize()}s"
    if not total.cited:
        return f"{who} cited no number."
    strict, strict_placebo, derived, derived_placebo = _figures(total)
    return (
        f"{who} cited {counted(total.cited, 'number')}: {strict} are in their "
        f"input (placebo {strict_placebo}), {derived} with derived quantities (placebo "
        f"{derived_placebo})."
    )


def _figures(shares: Shares) -> list[str]:
    figures = shares.strict, shares.strict_placebo, shares.derived, shares.derived_placebo
    return [cell(figure, ".1%") for figure in figures]
