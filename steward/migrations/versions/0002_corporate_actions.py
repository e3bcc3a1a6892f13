"""Announced corporate actions, and the new symbol of a rename command."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("commands", sa.Column("new_symbol", sa.String, nullable=True))
    op.create_table(
        "corporate_actions",
        sa.Column("id", sa.Integer, primary_key=True, nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("symbol", sa.String, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("previous_close", sa.Float, nullable=True),
    )
    op.create_index("ix_corporate_actions_day", "corporate_actions", ["day"])
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER corporate_actions_no_{change} BEFORE {change} ON corporate_actions "
            "BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"
        )
