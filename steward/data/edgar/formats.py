"""What EDGAR's readers share: the forms, the size limits and the meaning of its dates."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from steward.market.evidence import RELEASE_FORM, Filing

REPORT_FORMS = ("10-Q", "10-K")
INSIDER_FORM = "4"
MAX_REPORT_BYTES = 100_000_000
MAX_JSON_BYTES = 50_000_000
MAX_FORM4_BYTES = 5_000_000
EASTERN = ZoneInfo("America/New_York")


class UnreadableFiling(ValueError):
    """A document is not what it should be. The message follows the document's name."""


@dataclass(frozen=True, slots=True, order=True)
class Submission:
    """One line of a company's list of filings."""

    known_at: datetime
    accession: str
    form: str
    document: str
    cik: str = ""
    """Whose list it is on. Empty in a data folder."""

    @property
    def is_report(self) -> bool:
        return self.form in REPORT_FORMS

    @property
    def has_results(self) -> bool:
        return self.is_report or self.form == RELEASE_FORM

    @property
    def max_bytes(self) -> int:
        return MAX_FORM4_BYTES if self.form == INSIDER_FORM else MAX_REPORT_BYTES

    def filing(self, symbol: str) -> Filing:
        return Filing(symbol, self.form, self.accession, self.known_at)


def end_of_filing_day(filed: date) -> datetime:
    """EDGAR closes at 22:00 Eastern, so whatever bears this date is public by then."""
    return datetime.combine(filed, time(22), EASTERN).astimezone(UTC)
