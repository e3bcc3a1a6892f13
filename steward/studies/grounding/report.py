"""Describes a grounding audit as blocks, JSON and DataFrames."""

from dataclasses import dataclass

from steward.journal.records import MindKind
from steward.render.blocks import Block, Document, Table, TextLine, verdict_and_notes
from steward.render.frames import Frame, to_frame
from steward.render.wording import cell, counted
from steward.studies.grounding.audit import CitedNumber, GroundedShares, Grounding

_HEADINGS = ("Role", "Mind", ">Cited", ">Strict", ">Placebo", ">Derived", ">Placebo", ">Ungrounded")
_CITATIONS_SHOWN = 10


@dataclass(frozen=True, slots=True, repr=False)
class GroundingResult:
    """What `Lab.grounding` finds. It prints as its verdict."""

    audit: Grounding

    @property
    def shares(self) -> Frame:
        """By kind of mind and role, with "all" for each kind's total."""
        table = Table.from_dataclasses(GroundedShares, [*self.audit.roles, *self.audit.totals])
        return to_frame(table, "mind", "role")

    @property
    def citations(self) -> Frame:
        """A row for each cited number, with what grounds it."""
        return to_frame(Table.from_dataclasses(CitedNumber, self.audit.citations))

    @property
    def ungrounded(self) -> Frame:
        return to_frame(Table.from_dataclasses(CitedNumber, _ungrounded(self.audit)))

    def __repr__(self) -> str:
        return "\n".join([*_verdicts(self.audit), *_notes(self.audit)])


def document(found: Grounding) -> Document:
    missing = _ungrounded(found)
    listed = [
        (each.date, f"{each.role} ({each.mind})", each.symbol, each.number, each.context)
        for each in missing[:_CITATIONS_SHOWN]
    ]
    body: list[Block] = [
        Table(_HEADINGS, _rows(found)),
        Table(("Day", "Role", "Symbol", ">Ungrounded", "In"), listed),
    ]
    if len(listed) < len(missing):
        body.append(TextLine(f"--json lists all {len(missing):,}."))
    period = f"{found.first} to {found.last}"
    title = f"Grounding of {found.reports:,} reports, {period} ({found.evidence})"
    return Document(title, body, conclusion=verdict_and_notes(_verdicts(found), _notes(found)))


def summary(found: Grounding) -> dict[str, object]:
    return {
        "first": found.first,
        "last": found.last,
        "evidence": found.evidence,
        "reports": found.reports,
        "verdict": " ".join(_verdicts(found)),
        "caveats": _notes(found),
        "totals": found.totals,
        "roles": found.roles,
        "ungrounded": _ungrounded(found),
    }


def _rows(found: Grounding) -> list[tuple[str, ...]]:
    return [
        (s.role, s.mind, f"{s.cited:,}", *_figures(s), f"{s.ungrounded:,}")
        for total in found.totals
        for s in (*(each for each in found.roles if each.mind is total.mind), total)
    ]


def _verdicts(found: Grounding) -> list[str]:
    return [_verdict(total) for total in found.totals]


def _notes(found: Grounding) -> list[str]:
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


def _ungrounded(found: Grounding) -> list[CitedNumber]:
    """Models' first."""
    missing = (each for each in found.citations if each.basis is None)
    return sorted(missing, key=lambda each: each.mind is MindKind.RULE)


def _verdict(total: GroundedShares) -> str:
    who = f"{total.mind.capitalize()}s"
    if not total.cited:
        return f"{who} cited no number."
    strict, strict_placebo, derived, derived_placebo = _figures(total)
    return (
        f"{who} cited {counted(total.cited, 'number')}: {strict} are in their "
        f"input (placebo {strict_placebo}), {derived} with derived quantities (placebo "
        f"{derived_placebo})."
    )


def _figures(shares: GroundedShares) -> list[str]:
    figures = shares.strict, shares.strict_placebo, shares.derived, shares.derived_placebo
    return [cell(figure, ".1%") for figure in figures]
