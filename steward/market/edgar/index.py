"""index.csv: the list of one company's filings in a data folder."""

from datetime import UTC, date, datetime
from pathlib import Path, PurePath

from steward.market.edgar.formats import Submission, end_of_filing_day
from steward.market.files.table import heading_key, read_table

INDEX_FILE = "index.csv"
INDEX_COLUMNS = ("accession", "form", "accepted_utc", "document")


def read_index(path: Path) -> list[Submission]:
    """Oldest first, each accession once. A company without an index has no filings."""
    if not path.exists():
        return []
    table = read_table(path, {column: [heading_key(column)] for column in INDEX_COLUMNS})
    table.require(*INDEX_COLUMNS)
    submissions = {}
    rows = zip(*map(table.texts, INDEX_COLUMNS), strict=True)
    for row, (accession, form, accepted, document) in enumerate(rows):
        if not accession:
            raise table.fault(row, "accession", "is empty", "Give the SEC's number, or any name.")
        name = PurePath(document)
        if not name.name or name.anchor or ".." in name.parts or "\0" in document:
            raise table.fault(row, "document", "is not a file in this folder", "Give its name.")
        try:
            submissions[accession] = Submission(
                _moment(accepted), accession, form.upper(), document
            )
        except (ValueError, OverflowError):
            fix = "Write it like 2025-08-01T10:00:42Z."
            raise table.fault(row, "accepted_utc", "is not a time", fix) from None
    return sorted(submissions.values())


def _moment(text: str) -> datetime:
    if len(text) <= len("2025-08-01"):
        return end_of_filing_day(date.fromisoformat(text))
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
