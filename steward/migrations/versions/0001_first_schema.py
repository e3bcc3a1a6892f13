"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _column(name: str, kind: Any, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=nullable, **options)


def _record_table(name: str, *columns: sa.Column[Any]) -> None:
    """An append-only table of dated rows."""
    key = _column("id", sa.Integer, primary_key=True)
    op.create_table(name, key, _column("day", sa.Date), _column("at", sa.DateTime), *columns)
    op.create_index(f"ix_{name}_day", name, ["day"])
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER {name}_no_{change} BEFORE {change} ON {name} "
            "BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"
        )


def upgrade() -> None:
    op.create_table(
        "state", _column("key", sa.String, primary_key=True), _column("value", sa.String)
    )
    op.create_table(
        "documents",
        _column("hash", sa.String, primary_key=True),
        _column("zlib_json", sa.LargeBinary),
    )
    _record_table(
        "steps",
        _column("step", sa.Text),
        _column("status", sa.Text),
        _column("detail", sa.String),
        _column("settings_hash", sa.String),
        _column("version", sa.String),
    )
    _record_table(
        "sources",
        _column("step", sa.Text),
        _column("source", sa.String),
        _column("ok", sa.Boolean),
        _column("detail", sa.String),
    )
    _record_table(
        "inputs",
        _column("step", sa.Text),
        _column("name", sa.String),
        _column("document_hash", sa.String),
    )
    _record_table(
        "calls",
        _column("step", sa.Text),
        _column("role", sa.String),
        _column("subject", sa.String),
        _column("mind", sa.Text),
        _column("outcome", sa.Text),
        _column("summary", sa.String),
        _column("brief_hash", sa.String),
        _column("report", sa.Text, nullable=True),
        _column("dropped", sa.Text),
        _column("prompt_hash", sa.String, nullable=True),
        _column("message_hash", sa.String, nullable=True),
        _column("exchange", sa.Text, nullable=True),
        _column("cost_micros", sa.Integer),
    )
    op.create_index("ix_calls_role_day", "calls", ["role", "day"])
    _record_table(
        "opinions",
        _column("step", sa.Text),
        _column("role", sa.String),
        _column("symbol", sa.String),
        _column("until", sa.Date, nullable=True),
        _column("opinion", sa.Text),
    )
    op.create_index("ix_opinions_symbol_day", "opinions", ["symbol", "day"])
    op.create_index("ix_opinions_until", "opinions", ["until"])
    _record_table(
        "decisions",
        _column("step", sa.Text),
        _column("desk", sa.String),
        _column("decision", sa.Text),
    )
    _record_table("targets", _column("symbol", sa.String), _column("target", sa.Text))
    op.create_index("ix_targets_symbol_day", "targets", ["symbol", "day"])
    _record_table(
        "adjustments",
        _column("step", sa.Text, nullable=True),
        _column("symbol", sa.String),
        _column("stage", sa.Text),
        _column("reason", sa.Text),
        _column("weight_before", sa.Float),
        _column("weight_after", sa.Float),
        _column("detail", sa.String),
    )
    op.create_index("ix_adjustments_symbol_day", "adjustments", ["symbol", "day"])
    _record_table(
        "goals",
        _column("key", sa.String, unique=True),
        _column("symbol", sa.String),
        _column("goal", sa.Text),
    )
    op.create_index("ix_goals_symbol_day", "goals", ["symbol", "day"])
    _record_table(
        "goal_ends",
        _column("goal_key", sa.String),
        _column("filled", sa.Integer),
        _column("reason", sa.Text, nullable=True),
    )
    op.create_index("ix_goal_ends_goal_key", "goal_ends", ["goal_key"])
    _record_table(
        "stops", _column("step", sa.Text), _column("symbol", sa.String), _column("price", sa.Float)
    )
    _record_table(
        "orders",
        _column("client_id", sa.String),
        _column("symbol", sa.String),
        _column("status", sa.Text),
        _column("cause", sa.Text),
        _column("goal_key", sa.String, nullable=True),
        _column("order", sa.Text),
    )
    op.create_index("ix_orders_client_id", "orders", ["client_id"])
    op.create_index("ix_orders_symbol_day", "orders", ["symbol", "day"])
    _record_table(
        "fills",
        _column("symbol", sa.String),
        _column("goal_key", sa.String, nullable=True),
        _column("fill", sa.Text),
        _column("benchmark_price", sa.Float, nullable=True),
    )
    op.create_index("ix_fills_goal_key", "fills", ["goal_key"])
    op.create_index("ix_fills_symbol_day", "fills", ["symbol", "day"])
    _record_table("holdings", _column("symbol", sa.String), _column("holding", sa.Text))
    op.create_index("ix_holdings_symbol", "holdings", ["symbol"])
    _record_table("closed_lots", _column("symbol", sa.String), _column("lot", sa.Text))
    op.create_index("ix_closed_lots_symbol", "closed_lots", ["symbol"])
    _record_table(
        "splits",
        _column("symbol", sa.String),
        _column("ratio", sa.Float),
        _column("previous_close", sa.Float),
    )
    _record_table(
        "breaker_checks",
        _column("equity", sa.Float),
        _column("previous_equity", sa.Float),
        _column("tripped", sa.Boolean),
    )
    _record_table(
        "commands",
        _column("command", sa.Text),
        _column("symbol", sa.String, nullable=True),
        _column("reason", sa.String),
    )
    _record_table(
        "events",
        _column("kind", sa.Text),
        _column("key", sa.String),
        _column("symbol", sa.String, nullable=True),
        _column("alert", sa.Boolean),
        _column("message", sa.String),
    )
    op.create_index("ix_events_key", "events", ["key"])
    _record_table("faults", _column("message", sa.String))
    _record_table("closes", _column("snapshot", sa.Text))
    _record_table(
        "bars",
        _column("document_hash", sa.String),
        _column("benchmark", sa.String),
        _column("benchmark_return", sa.Float, nullable=True),
        _column("cash_rate", sa.Float, nullable=True),
    )
    _record_table(
        "grades",
        _column("traded_on", sa.Date),
        _column("symbol", sa.String),
        _column("side", sa.Text),
        _column("cause", sa.Text),
        _column("horizon", sa.Integer),
        _column("notional", sa.Float),
        _column("symbol_return", sa.Float),
        _column("benchmark_return", sa.Float),
        _column("grade", sa.Text),
    )
    op.create_index("ix_grades_symbol_day", "grades", ["symbol", "day"])
    op.create_index("ix_grades_traded_on", "grades", ["traded_on"])
    _record_table(
        "scores",
        _column("given_on", sa.Date),
        _column("role", sa.String),
        _column("stance", sa.Text),
        _column("samples", sa.Integer),
        _column("hits", sa.Integer),
        _column("excess_return", sa.Float),
    )
    op.create_index("ix_scores_given_on", "scores", ["given_on"])
    _record_table(
        "reflections",
        _column("cycle", sa.String),
        _column("mind", sa.Text),
        _column("outcome", sa.Text),
        _column("summary", sa.String),
        _column("split", sa.Text, nullable=True),
        _column("brief_hash", sa.String, nullable=True),
        _column("prompt_hash", sa.String, nullable=True),
        _column("message_hash", sa.String, nullable=True),
        _column("exchange", sa.Text, nullable=True),
    )
    _record_table(
        "proposals",
        _column("key", sa.String, unique=True),
        _column("cycle", sa.String),
        _column("agent", sa.String),
        _column("text", sa.String),
        _column("learning", sa.Text, nullable=True),
    )
    _record_table(
        "standings",
        _column("proposal_key", sa.String),
        _column("standing", sa.Text),
        _column("reason", sa.String),
        _column("breaches", sa.Text, nullable=True),
        _column("judgement", sa.Text, nullable=True),
        _column("revision", sa.String, nullable=True),
    )
