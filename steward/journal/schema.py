"""Creates a journal or brings it to the schema of this version, or refuses it untouched."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, NullPool, create_engine

from steward.atomic import atomic_path
from steward.errors import InputError
from steward.journal.integrity import JournalDamaged, check_length, is_damage, peek

MIGRATIONS = Path(__file__).parent.parent / "migrations"
# Files are named for their revision, so the usual case needs no import of Alembic.
_KNOWN = sorted(file.name.split("_")[0] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
# Alembic keeps the migration under way in module globals.
_ALEMBIC = threading.Lock()


def older_schema(path: Path) -> str | None:
    """The journal's revision, if it needs migrating. Refuses a damaged, foreign or newer one."""
    try:
        check_length(path)
        with closing(peek(path)) as database:
            query = "SELECT name FROM sqlite_master WHERE type = 'table'"
            if not (tables := {name for (name,) in database.execute(query)}):
                raise JournalDamaged(path, "it has no tables")
            if "alembic_version" not in tables:
                raise InputError(f"{path} is some other program's database. Choose another home.")
            current = str(
                database.execute("SELECT MAX(version_num) FROM alembic_version").fetchone()[0]
            )
    except sqlite3.DatabaseError as error:
        raise unopenable(path, error) from None
    if current not in _KNOWN:
        raise InputError(
            f"{path} was written by a newer version of Steward (schema {current}) and is left "
            "untouched. Upgrade Steward to open it."
        )
    return None if current == _KNOWN[-1] else current


def unopenable(path: Path, cause: object) -> InputError:
    if is_damage(cause):
        return JournalDamaged(path, cause)
    return InputError(
        f"{path} cannot be opened as a journal: {cause}. Check the disk and the file's "
        "permissions, or restore a backup."
    )


def create(path: Path) -> None:
    """Built aside, so that a journal with no tables is always damage and never a first start."""
    with atomic_path(path) as draft:
        migrate(draft)


def migrate(path: Path) -> None:
    from alembic import command
    from alembic.config import Config

    engine = create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool)
    with engine.connect() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        # sqlite3 commits each schema change alone unless a transaction is opened by hand.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        with _ALEMBIC:
            command.upgrade(config, "head")
        connection.commit()
