"""What every route is given, and the parameters that several of them parse."""

from dataclasses import dataclass, replace
from datetime import date, tzinfo
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Query, Request
from fastapi import Path as InPath
from pydantic import AfterValidator, BeforeValidator

from steward.core.reasons import Reason
from steward.errors import InputError
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.integrity import JournalDamaged, check_length, is_writable
from steward.journal.provenance import read_provenance
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.symbols import is_symbol, normal_symbol
from steward.operations.status import Status, read_status
from steward.studies.performance.period import Period, Span, chosen_period
from steward.studies.performance.report import NOTHING_YET
from steward.web.access import Access


@dataclass(frozen=True, slots=True)
class Site:
    home: Home
    journal: Journal
    clock: Clock
    access: Access
    data: Path | None = None
    """What `analyze` reads instead of the live sources. Only the command line can name it."""
    signed_in: bool = False
    """Whether the request that is being answered has proved the token."""

    @property
    def is_writable(self) -> bool:
        return is_writable(self.home.journal_path)

    @property
    def is_locked(self) -> bool:
        """A token is set, and this request has not proved it."""
        return self.access.token is not None and not self.signed_in

    def status(self) -> Status:
        return read_status(self.home, self.journal, self.clock)

    def check_journal(self) -> None:
        """Raises JournalDamaged. A connection that is open would go on answering from its cache."""
        if not self.home.exists:
            raise JournalDamaged(self.home.journal_path, "the file is missing")
        check_length(self.home.journal_path)

    @property
    def zone(self) -> tzinfo:
        """The exchange's, in which every page gives its times."""
        return Calendar((read_provenance(self.journal) or self.home.settings.market).exchange).zone


def site_for(request: Request) -> Site:
    site: Site = request.app.state.site
    return replace(site, signed_in=request.state.signed_in)


async def _site(request: Request) -> Site:
    return site_for(request)


async def _form(request: Request) -> dict[str, str]:
    """Blank fields are left out. The guard has already bounded the body."""
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


def _symbol(text: str) -> str:
    if not is_symbol(symbol := normal_symbol(text[:100])):
        raise ValueError("write a symbol like AAPL, BRK-B or 0700.HK")
    return symbol


# A form sends the fields that were left blank.
_BLANK_IS_NONE = BeforeValidator(lambda value: value or None)

CurrentSite = Annotated[Site, Depends(_site)]
Form = Annotated[dict[str, str], Depends(_form)]
Symbol = Annotated[str, AfterValidator(_symbol)]
RowId = Annotated[int, InPath(ge=1, lt=2**63)]
DayQuery = Annotated[
    date | None, _BLANK_IS_NONE, Query(alias="date", description="Unset: the last trading day.")
]
SymbolQuery = Annotated[Symbol | None, _BLANK_IS_NONE, Query()]
ReasonQuery = Annotated[Reason | None, _BLANK_IS_NONE, Query()]
_NO_SPAN = "In place of `span`."


@dataclass(frozen=True)
class PeriodQuery:
    """The days to score, as the Performance page and the API are asked for them."""

    day: DayQuery = None
    span: Span = Span.YEAR
    first: Annotated[date | None, _BLANK_IS_NONE, Query(alias="from", description=_NO_SPAN)] = None
    last: Annotated[date | None, _BLANK_IS_NONE, Query(alias="to", description=_NO_SPAN)] = None

    def period(self, site: Site) -> Period:
        found = chosen_period(site.journal, self.span, self.day, self.first, self.last)
        if found is None:
            raise InputError(NOTHING_YET)
        return found
