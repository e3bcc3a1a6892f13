"""Grounding over a period, from the journal alone, beside a placebo."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from steward.agents.desks.catalogue import ROLES
from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.provenance import record_label
from steward.journal.records import MindKind, Outcome
from steward.journal.study_queries import reported_calls
from steward.journal.tables import CallRow
from steward.market.calendar import check_period
from steward.statistics.series import mean_or_none
from steward.studies.grounding.citations import given_to, passages_of
from steward.studies.grounding.derived import Basis

_Day = date


@dataclass(frozen=True, slots=True)
class CitedNumber:
    date: _Day
    call: int
    role: str
    mind: MindKind
    symbol: str
    field: str
    number: str
    context: str
    basis: Basis | None
    """None where it is ungrounded."""
    placebo_date: _Day | None
    """None where the role reported on no other day."""
    placebo_basis: Basis | None


@dataclass(frozen=True, slots=True)
class GroundedShares:
    """`derived` includes `strict`. A share of nothing is None."""

    role: str
    mind: MindKind
    cited: int
    strict: float | None
    strict_placebo: float | None
    derived: float | None
    derived_placebo: float | None
    ungrounded: int


@dataclass(frozen=True, slots=True)
class Grounding:
    first: date
    last: date
    evidence: str
    reports: int
    totals: list[GroundedShares]
    """One for each kind of mind, since rules must not flatter models."""
    roles: list[GroundedShares]
    citations: list[CitedNumber]


def audit_grounding(
    journal: Journal, first: date | None, last: date | None, roles: Collection[str] = ()
) -> Grounding:
    check_period(first, last)
    index = reported_calls(journal, roles)
    chosen = {"role": roles} if roles else {}
    days = _days(sorted({day for _, day, _, _ in index}), first, last, roles)
    placebos, reports = _PlaceboCalls(journal, index), 0
    said: dict[tuple[MindKind, str], list[CitedNumber]] = defaultdict(list)
    for day in days:
        with journal.batch():
            for call in journal.rows(CallRow, day=day, outcome=Outcome.REPORTED, **chosen):
                said[call.mind, call.role] += _citations(journal, call, placebos)
                reports += 1
    citations = sorted((c for each in said.values() for c in each), key=lambda c: c.call)
    return Grounding(
        days[0],
        days[-1],
        record_label(journal),
        reports,
        [
            _shares("all", mind, [each for each in citations if each.mind is mind])
            for mind in sorted({mind for mind, _ in said})
        ],
        [_shares(role, mind, said[mind, role]) for mind, role in sorted(said)],
        citations,
    )


def _days(
    known: list[date], first: date | None, last: date | None, roles: Collection[str]
) -> list[date]:
    whose = f" by {' or '.join(sorted(roles))}" if roles else ""
    if not known:
        fix = "Leave out --role" if roles else "Record some with `steward simulate`"
        raise InputError(f"No report{whose} is recorded. {fix}.")
    if days := [day for day in known if (first or day) <= day <= (last or day)]:
        return days
    raise InputError(
        f"No report{whose} is recorded on those dates. Choose some from {known[0]} to {known[-1]}."
    )


class _PlaceboCalls:
    """Pairs a call with the same role's, half the record away: near days share prices and memory.

    It takes the same subject where it can, since another company's figures are too easy a test.
    """

    def __init__(self, journal: Journal, index: Sequence[tuple[int, date, str, str]]) -> None:
        self._journal = journal
        self._calls: dict[tuple[str, ...], dict[date, int]] = defaultdict(dict)
        for call, day, role, subject in index:
            self._calls[role, subject][day] = self._calls[role,][day] = call

    def of(self, call: CallRow) -> CallRow | None:
        for calls in self._calls[call.role, call.subject], self._calls[call.role,]:
            if len(days := list(calls)) > 1 and call.day in calls:
                day = days[(days.index(call.day) + len(days) // 2) % len(days)]
                return self._journal.earliest(CallRow, id=calls[day])
        return None


def _citations(journal: Journal, call: CallRow, placebos: _PlaceboCalls) -> Iterator[CitedNumber]:
    by_user_code = call.role not in ROLES and call.mind is MindKind.RULE
    if by_user_code or not (said := passages_of(journal, call)):
        return
    given = given_to(journal, call)
    cited = [(passage, found) for passage in said if (found := passage.cited(given.message))]
    other = placebos.of(call) if cited else None
    placebo = given_to(journal, other) if other else None
    for passage, found in cited:
        by_chance = placebo.bases(passage, found) if placebo else [None] * len(found)
        for numeral, *bases in zip(found, given.bases(passage, found), by_chance, strict=True):
            where = passage.mention(numeral)
            yield CitedNumber(
                *(call.day, call.id or 0, call.role, call.mind),
                *(where.symbol, where.field, where.number, where.context),
                *(bases[0], other.day if other else None, bases[1]),
            )


def _shares(role: str, mind: MindKind, citations: list[CitedNumber]) -> GroundedShares:
    real = [each.basis for each in citations]
    placebo = [each.placebo_basis for each in citations if each.placebo_date]
    return GroundedShares(
        role,
        mind,
        len(real),
        mean_or_none(basis is Basis.INPUT for basis in real),
        mean_or_none(basis is Basis.INPUT for basis in placebo),
        mean_or_none(basis is not None for basis in real),
        mean_or_none(basis is not None for basis in placebo),
        real.count(None),
    )
