"""The folders that sec-edgar-downloader writes: `<SYMBOL>/<FORM>/<ACCESSION>/` and a raw file."""

import re
from datetime import UTC, datetime
from pathlib import Path

from steward.errors import InputError
from steward.market.edgar.formats import EASTERN, Submission

DOWNLOADS_FOLDER, SUBMISSION_FILE = "sec-edgar-filings", "full-submission.txt"

_HEADER_BYTES = 4096
_ACCEPTED = re.compile(rb"<ACCEPTANCE-DATETIME>(\d{8})(\d{6})")


def downloaded_submissions(company: Path) -> list[Submission]:
    """Oldest first."""
    return sorted(
        Submission(
            _accepted(path), path.parent.name, path.parts[-3], str(path.relative_to(company))
        )
        for path in company.glob(f"*/*/{SUBMISSION_FILE}")
    )


def main_document(submission: bytes) -> bytes:
    """The first of a raw submission's documents. The rest are exhibits."""
    text = submission.partition(b"</TEXT>")[0].partition(b"<TEXT>")[2].strip()
    return text.removeprefix(b"<XML>").removesuffix(b"</XML>")


def _accepted(path: Path) -> datetime:
    try:
        with path.open("rb") as file:
            stamp = _ACCEPTED.search(file.read(_HEADER_BYTES))
        eastern = datetime.fromisoformat(b"T".join(stamp.groups()).decode() if stamp else "")
        return eastern.replace(tzinfo=EASTERN).astimezone(UTC)
    except (OSError, ValueError, OverflowError):
        raise InputError(
            f"{path} does not say when it was accepted. Download it again, or remove it."
        ) from None
