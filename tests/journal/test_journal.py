import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import TypeAdapter
from sqlalchemy import create_engine
from sqlmodel import SQLModel, select

from steward.agents.inputs import DeskInputs, Evidence, Mandate, Portfolio
from steward.core.instruments import Instrument
from steward.core.orders import Cause, Fill, Side
from steward.errors import InputError
from steward.journal import tables
from steward.journal.database import Between, Journal, JournalUnavailable, document
from steward.journal.records import Command
from steward.journal.tables import CommandRow, DocumentRow, FillRow, GoalEndRow

NOW = datetime(2025, 4, 4, 14, tzinfo=UTC)
PRICE = Decimal("450000.123456789012")


def fill_row():
    fill = Fill(NOW, "A", Side.BUY, 3, PRICE, Decimal("0.10"), Cause.MANAGER)
    return FillRow(day=date(2025, 4, 4), at=NOW, symbol="A", fill=fill)


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "journal.db") as opened:
        yield opened


def outside(journal):
    return closing(sqlite3.connect(journal.path, isolation_level=None))


def test_the_migrations_build_exactly_the_tables_of_the_code(journal):
    ours = {value.__table__ for value in vars(tables).values() if hasattr(value, "__table__")}
    options = {
        "compare_type": False,
        "include_object": lambda it, name, kind, reflected, _: (
            kind != "table" or reflected or it in ours
        ),
    }
    engine = create_engine(f"sqlite:///{journal.path}")
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, SQLModel.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    engine.dispose()


def test_money_and_times_come_back_exactly(journal):
    journal.add(fill_row())
    row = journal.first(select(FillRow))
    assert (row.fill.price, row.at) == (PRICE, NOW)


@pytest.mark.parametrize("statement", ["UPDATE fills SET symbol = 'B'", "DELETE FROM fills"])
def test_history_cannot_be_rewritten(journal, statement):
    journal.add(fill_row())
    with outside(journal) as connection, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        connection.execute(statement)


def test_rows_added_together_are_written_together_or_not_at_all(journal):
    broken = GoalEndRow(day=NOW.date(), at=NOW, goal_key=None, filled=0)
    with pytest.raises(Exception, match="NOT NULL"):
        journal.add(fill_row(), broken)
    assert journal.all(select(FillRow)) == []


def test_an_equal_document_is_stored_once(journal):
    journal.add(document("a prompt"), document("a prompt"))
    (row,) = journal.all(select(DocumentRow))
    assert journal.load(row.hash, str) == "a prompt"


def test_a_reader_does_not_block_the_writer(journal):
    with outside(journal) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT * FROM fills").fetchall()
        journal.add(fill_row())
    assert len(journal.all(select(FillRow))) == 1


def test_a_locked_journal_says_so_and_can_still_be_read(journal):
    journal.add(fill_row())
    with outside(journal) as connection:
        connection.execute("BEGIN IMMEDIATE")
        with pytest.raises(JournalUnavailable, match="locked"):
            journal.add(fill_row())
        assert len(journal.all(select(FillRow))) == 1


def test_a_journal_from_a_newer_version_is_refused_untouched(journal):
    journal.close()
    with outside(journal) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = journal.path.read_bytes()
    with pytest.raises(InputError, match="newer version"):
        Journal(journal.path)
    assert journal.path.read_bytes() == before


def test_a_file_that_is_no_journal_is_refused_untouched(tmp_path):
    text, other = tmp_path / "text.db", tmp_path / "other.db"
    text.write_text("my notes, which are not a database at all\n" * 9)
    with closing(sqlite3.connect(other)) as connection:
        connection.execute("CREATE TABLE recipes (name)")
    (emptied := tmp_path / "emptied.db").touch()
    for path, cause in (text, "not a database"), (other, "other program"), (emptied, "is empty"):
        before = path.read_bytes()
        with pytest.raises(InputError, match=cause):
            Journal(path)
        assert path.read_bytes() == before


def test_rows_are_selected_by_value_collection_and_range_and_read_as_the_orm_reads_them(tmp_path):
    at = datetime(2025, 1, 2, 15, tzinfo=UTC)
    written = [(3, "lock", "AAA"), (2, "pause", None), (3, "unlock", "AAA"), (4, "lock", "BBB")]
    with Journal(tmp_path / "journal.db") as journal:
        for day, command, symbol in written:
            when = {"day": date(2025, 1, day), "at": at}
            journal.add(CommandRow(**when, command=Command(command), symbol=symbol, reason="why"))
        rows = journal.rows(CommandRow)
        assert [r.model_dump() for r in rows] == [
            r.model_dump() for r in journal.all(select(CommandRow))
        ]
        assert journal.values(CommandRow.id, symbol=None) == [2]
        assert journal.values(CommandRow.symbol, command={Command.LOCK}) == ["AAA", "BBB"]
        through = Between(last=date(2025, 1, 3))
        assert journal.count(CommandRow, day=through, at=Between(at)) == 3
        assert (journal.earliest(CommandRow).id, journal.latest(CommandRow, day=through).id) == (
            2,
            3,
        )
        assert journal.latest(CommandRow, symbol=[]) is None


def test_what_is_written_before_or_outside_a_batch_outlasts_its_rollback(journal):
    with pytest.raises(KeyboardInterrupt), journal.batch():
        journal.set_state("before", "kept")
        with journal.outside_batch():
            journal.set_state("outside", "kept")
            with outside(journal) as other:
                assert other.execute("SELECT COUNT(*) FROM state").fetchone() == (2,)
        journal.set_state("after", "lost")
        raise KeyboardInterrupt
    assert [journal.state(key) for key in ("before", "outside", "after")] == ["kept", "kept", None]


def test_inputs_with_fields_in_common_are_each_stored_as_their_own_whole_json():
    evidence = Evidence(NOW.date(), NOW, "SPY", {"Ä": Instrument("Ä")}, {}, shortlist=("Ä",))
    accounts = DeskInputs(evidence, Portfolio(Mandate(0.1, 0.3, 1, True)))
    shadows = replace(accounts, evidence=replace(evidence, shortlist=()), narrative='"new"')
    for inputs in (accounts, shadows, accounts):
        whole = TypeAdapter(DeskInputs).dump_json(inputs)
        assert zlib.decompress(document(inputs).zlib_json) == whole
