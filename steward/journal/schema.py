"""Brings a journal to the schema of this version, or refuses it untouched."""

import threading
from pathlib import Path

from sqlalchemy import Connection, Engine

from steward.errors import InputError

MIGRATIONS = Path(__file__).parent.parent / "migrations"
# Alembic keeps the migration under way in module globals.
_ALEMBIC = threading.Lock()


def upgrade(engine: Engine, path: Path) -> None:
    # Files are named for their revision, so the usual case needs no import of Alembic.
    known = sorted(file.name.split("_")[0] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
    with engine.connect() as connection:
        current = _revision(connection, path)
        if current == known[-1]:
            return
        if current is not None and current not in known:
            raise InputError(
                f"{path} was written by a newer version of Steward (schema {current}) and is left "
                "untouched. Upgrade Steward to open it."
            )
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        # sqlite3 commits each schema change alone unless a transaction is opened by hand.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        with _ALEMBIC:
            command.upgrade(config, "head")
        connection.commit()


def _revision(connection: Connection, path: Path) -> str | None:
    query = "SELECT name FROM sqlite_master WHERE type = 'table'"
    tables = set(connection.exec_driver_sql(query).scalars())
    if not tables:
        return None
    if "alembic_version" not in tables:
        raise InputError(f"{path} is some other program's database. Choose another home.")
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
