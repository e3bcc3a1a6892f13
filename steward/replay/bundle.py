"""A recorded period as one file: gzipped JSON Lines, a header and then rows of the journal.

It names no path and holds no database, so opening one extracts nothing and runs nothing. Its lines
are checked one by one and written to a new, temporary journal.
"""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from steward import __version__
from steward.agents.prompts import Prompts
from steward.atomic import atomic_path
from steward.core.plan import Stage
from steward.day.settings import DaySettings
from steward.errors import InputError, explaining_os_errors
from steward.journal import tables
from steward.journal.database import Between, Journal, document
from steward.journal.prices import EarlierBars, history_rows, recorded_history
from steward.journal.provenance import Provenance, read_provenance, write_provenance
from steward.journal.records import Outcome, Step
from steward.journal.study_queries import last_scorable_close, stored_documents
from steward.journal.tables import DocumentRow, Row
from steward.market.indicators import LOOKBACK
from steward.replay.days import FILINGS_LOOKBACK
from steward.replay.experiment.metrics import MATURITY
from steward.replay.recording import Recording

_FORMAT = 2
_MOST_BYTES = 2 * 1024**3
_MOST_LINE_BYTES = 32 * 1024**2
# A real bundle shrinks about sevenfold, so one that swells far more is refused before it has.
_MOST_SWELLING = 100
_TABLES: dict[str, type[Row]] = {
    "steps": tables.StepRow,
    "inputs": tables.InputRow,
    "calls": tables.CallRow,
    "decisions": tables.DecisionRow,
    "bars": tables.BarsRow,
    # Format 1 has none of the rest.
    "opinions": tables.OpinionRow,
    "targets": tables.TargetRow,
    "adjustments": tables.AdjustmentRow,
    "goals": tables.GoalRow,
    "stops": tables.StopRow,
    "fills": tables.FillRow,
    "closed_lots": tables.ClosedLotRow,
    "breaker_checks": tables.BreakerRow,
    "closes": tables.CloseRow,
    "grades": tables.GradeRow,
    "scores": tables.ScoreRow,
}
_FORMAT_KEY = "bundle_format"
_HASHES = ("document_hash", "brief_hash", "prompt_hash", "message_hash")


class _Format(BaseModel):
    steward_bundle: int


class _BundleHeader(_Format):
    version: str
    provenance: Provenance | None
    prompts: dict[str, tuple[str, tuple[str, ...]]]
    """Each role's base and learnings, as they were in force at the export."""


@dataclass(frozen=True, slots=True)
class BundleSummary:
    path: Path
    first: date
    last: date
    days: int
    bytes: int


def write_bundle(
    journal: Journal, prompts: Prompts, first: date | None, last: date | None, path: Path
) -> BundleSummary:
    """Exports the period, with the filings in force at its start and the bars that score it."""
    days = Recording(journal).days(first, last)
    provenance = read_provenance(journal)
    header = _BundleHeader(
        steward_bundle=_FORMAT,
        version=__version__,
        provenance=replace(provenance, account="") if provenance else None,
        prompts={role: prompts.parts(role) for role in prompts.roles},
    )
    if path.exists():
        raise InputError(f"{path} exists and is left as it is. Name a new file.")
    with (
        explaining_os_errors(f"Cannot write {path}"),
        atomic_path(path) as draft,
        draft.open("wb") as raw,
        gzip.GzipFile("", "wb", 6, raw, mtime=0) as file,
    ):
        file.write(to_json(header) + b"\n")
        for line in _lines(journal, days[0], days[-1]):
            file.write(to_json(line) + b"\n")
    return BundleSummary(path, days[0], days[-1], len(days), path.stat().st_size)


def _lines(journal: Journal, first: date, last: date) -> Iterator[dict[str, Any]]:
    written: set[str] = set()
    settings: dict[str, DocumentRow] = {}
    yield from _earlier_bars(journal, first)
    for name, table in _TABLES.items():
        for row in _rows(journal, table, first, last):
            values = row.model_dump(mode="json", exclude={"id"})
            hashes = {values[column] for column in _HASHES if values.get(column)}
            documents = stored_documents(journal, hashes - written)
            if isinstance(row, tables.StepRow):
                if row.settings_hash not in settings:
                    recorded = journal.load(row.settings_hash, DaySettings)
                    settings[row.settings_hash] = document(_without_addresses(recorded))
                    documents.append(settings[row.settings_hash])
                values |= {"settings_hash": settings[row.settings_hash].hash, "detail": ""}
            elif isinstance(row, tables.CallRow) and row.outcome is Outcome.FAILED:
                # The cause may quote a server or its address.
                values["summary"] = "the call failed"
            elif isinstance(row, tables.AdjustmentRow) and row.stage is Stage.EXECUTION:
                values["detail"] = ""
            elif isinstance(row, tables.FillRow):
                values["fill"]["client_id"] = None
            written |= {each.hash for each in documents}
            yield from ({"document": zlib.decompress(d.zlib_json).decode()} for d in documents)
            yield {"table": name, "row": values}


def _earlier_bars(journal: Journal, first: date) -> Iterator[dict[str, Any]]:
    """The price history that a user's desk is given, unless the period's own rows hold it."""
    if row := journal.latest(
        tables.InputRow, day=Between(last=first - timedelta(1)), name=EarlierBars.journal_key
    ):
        bars = {
            s: each.through(first, LOOKBACK + 1) for s, each in recorded_history(journal).items()
        }
        for body, cited in history_rows(bars, first, row.at):
            yield {"document": zlib.decompress(body.zlib_json).decode()}
            yield {"table": "inputs", "row": cited.model_dump(mode="json", exclude={"id"})}


def _rows(journal: Journal, table: type[Row], first: date, last: date) -> list[Row]:
    until = last + MATURITY if table in (tables.BarsRow, tables.GradeRow) else last
    if table in (tables.BarsRow, tables.CloseRow) and (
        before := last_scorable_close(journal, first)
    ):
        first = before.day  # The first day's return is measured from it.
    tripped = {"tripped": True} if table is tables.BreakerRow else {}
    rows = journal.rows(table, day=Between(first - FILINGS_LOOKBACK, until), **tripped)
    steps = ((row, getattr(row, "step", None)) for row in rows)
    return [
        row
        for row, step in steps
        if step is Step.PREMARKET or (row.day >= first and step is not Step.LEARNING)
    ]


def _without_addresses(settings: DaySettings) -> DaySettings:
    models = settings.models.without_addresses()
    desks = settings.desks.model_copy(update={"factor_file": None})
    return settings.model_copy(update={"models": models, "desks": desks})


@contextmanager
def open_bundle(path: Path) -> Iterator[tuple[Journal, Prompts]]:
    """Opens a bundle as a temporary journal, and gives that with its prompts."""
    with (
        TemporaryDirectory(prefix="steward-bundle-") as folder,
        Journal(Path(folder) / "journal.db", durable=False) as journal,
    ):
        try:
            size = path.stat().st_size
            with gzip.open(path) as file, journal.batch():
                prompts = _unpack(_bounded_lines(file, path, size), path, journal)
        except _DAMAGE:
            raise InputError(
                f"{path} is not a Steward bundle, or is damaged. Copy it again, or make one with "
                "`steward export bundle`."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        yield journal, prompts


def holds_account(record: Journal) -> bool:
    """Whether it has the account's fills and closes. Only a bundle from 1.0.0 has not."""
    return record.state(_FORMAT_KEY) != "1"


@contextmanager
def reporting_damage(bundle: Path | None) -> Iterator[None]:
    """Turns a crash on a bundle's record into an InputError. Rows are checked only one by one,
    so an edited bundle can break what the deciding code assumes of a journal."""
    try:
        yield
    except (LookupError, ValueError, ArithmeticError, TypeError, AttributeError) as error:
        if bundle is None:
            raise
        cause = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
        raise InputError(
            f"The record in {bundle} does not hold together ({cause}). Export it again with "
            "`steward export bundle`."
        ) from error


_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, ValueError, KeyError, OverflowError)


def _bounded_lines(file: IO[bytes] | gzip.GzipFile, path: Path, size: int) -> Iterator[bytes]:
    room = min(_MOST_BYTES, size * _MOST_SWELLING + 1024**2)
    while line := file.readline(min(room, _MOST_LINE_BYTES) + 1):
        room -= len(line)
        if room < 0 or len(line) > _MOST_LINE_BYTES or size > _MOST_BYTES:
            raise InputError(
                f"{path} unpacks to more than a bundle may: {_MOST_BYTES // 1024**3} GiB, "
                f"{_MOST_SWELLING} times its size, or {_MOST_LINE_BYTES // 1024**2} MiB in a line. "
                "Export a shorter period."
            )
        yield line


class _BundleLine(BaseModel):
    document: str | None = None
    table: str = ""
    row: dict[str, Any] = {}


def _unpack(lines: Iterator[bytes], path: Path, journal: Journal) -> Prompts:
    first = from_json(next(lines, b""))
    if _Format.model_validate(first).steward_bundle > _FORMAT:
        raise InputError(f"{path} was written by a newer version. Upgrade Steward to open it.")
    header = _BundleHeader.model_validate(first)
    journal.set_state(_FORMAT_KEY, str(header.steward_bundle))
    if header.provenance:
        write_provenance(journal, header.provenance)
    documents, cited = set[object](), set[object]()
    for line in lines:
        journal.add(row := _row(_BundleLine.model_validate_json(line)))
        documents.add(getattr(row, "hash", None))
        cited.update(getattr(row, column, None) for column in (*_HASHES, "settings_hash"))
    if cited - documents - {None}:
        raise ValueError("a row cites a document that is not there")
    prompts = Prompts.shipped()
    for role in header.prompts.keys() & prompts.roles:
        prompts = prompts.with_parts(role, *header.prompts[role])
    return prompts


def _row(line: _BundleLine) -> Row | DocumentRow:
    if line.document is None:
        return _TABLES[line.table].model_validate(line.row)
    body = line.document.encode()
    return DocumentRow(hash=hashlib.sha256(body).hexdigest(), zlib_json=zlib.compress(body, 1))
