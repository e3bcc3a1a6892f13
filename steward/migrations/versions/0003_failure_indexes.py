"""Indexes of the steps and calls that went wrong, so that unread alerts need no table scan."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table, column, value in (
        ("steps", "status", "failed"),
        ("steps", "status", "missed"),
        ("calls", "outcome", "failed"),
    ):
        where = sa.text(f"{column} IS '{value}'")
        op.create_index(f"ix_{table}_{value}", table, [column], sqlite_where=where)
