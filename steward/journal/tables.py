"""The journal's tables. All but `state` are append-only, and triggers enforce that.

A row is linked to its cause by natural keys: `day` and `step` tie inputs, calls, opinions, targets
and adjustments together; `goal_key` ties a goal to its orders and fills.
"""

from datetime import date, datetime
from functools import cache
from typing import Any

from sqlalchemy import Index, text
from sqlalchemy.orm import configure_mappers
from sqlmodel import Field, SQLModel
from sqlmodel.main import SQLModelMetaclass

from steward.core.corporate_actions import CorporateAction
from steward.core.decision import Decision
from steward.core.grades import Grade
from steward.core.intents import Target
from steward.core.lots import ClosedLot
from steward.core.orders import Cause, Fill, Goal, Order, OrderStatus, Side
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.columns import as_json, as_text
from steward.journal.learnings import HoldoutSplit, Judgement, Standing
from steward.journal.records import (
    Command,
    EventKind,
    Holding,
    MindKind,
    ModelCall,
    Opinion,
    Outcome,
    Snapshot,
    Stance,
    Step,
    StepStatus,
    StoredClosedLot,
    StoredFill,
)

_REREAD = 1024

AnyRow = SQLModel
"""A row of any table, for annotations outside this folder."""


class _UntrackedType(SQLModelMetaclass):
    def __call__(cls: Any, **values: Any) -> Any:
        row = object.__new__(cls)
        vars(row).update(_defaults(cls) | values)
        return row


class _Untracked(SQLModel, metaclass=_UntrackedType):
    """A row is only ever inserted, so the ORM's tracking of changes, which would take a tenth of a
    simulation's time, is left out. The database checks for missing values."""

    # Nothing validates a row, and building its validator takes a fifth of a second.
    model_config = SQLModel.model_config | {"defer_build": True}
    __pydantic_private__ = __pydantic_extra__ = None
    __pydantic_fields_set__ = set()

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value


@cache
def _defaults(table: Any) -> dict[str, Any]:
    fields = table.model_fields.items()
    return {name: field.default for name, field in fields if not field.is_required()}


class StateRow(_Untracked, table=True):
    """What is not history: what kind of home this is, the last tick, a simulation's place."""

    __tablename__ = "state"
    key: str = Field(primary_key=True)
    value: str


class DocumentRow(_Untracked, table=True):
    """Large or repeated JSON (settings, inputs, prompts), stored once under its SHA-256."""

    __tablename__ = "documents"
    hash: str = Field(primary_key=True)
    zlib_json: bytes


class Row(_Untracked):
    id: int | None = Field(default=None, primary_key=True)
    day: date = Field(index=True)
    """The date at the exchange."""
    at: datetime


def _index_of(table: str, column: str, value: str) -> Index:
    """Of the few rows that have that value."""
    return Index(f"ix_{table}_{value}", column, sqlite_where=text(f"{column} IS '{value}'"))


class StepRow(Row, table=True):
    __tablename__ = "steps"
    __table_args__ = tuple(_index_of("steps", "status", value) for value in ("failed", "missed"))
    step: Step = as_text(Step)
    status: StepStatus = as_text(StepStatus)
    detail: str = ""
    settings_hash: str
    version: str


class SourceRow(Row, table=True):
    """How one source of evidence answered."""

    __tablename__ = "sources"
    step: Step = as_text(Step)
    source: str
    ok: bool
    detail: str = ""


class InputRow(Row, table=True):
    """What a step decided on, named by its type's `journal_key`."""

    __tablename__ = "inputs"
    step: Step = as_text(Step)
    name: str
    document_hash: str


class CallRow(Row, table=True):
    """One question to one role."""

    __tablename__ = "calls"
    __table_args__ = (
        Index("ix_calls_role_day", "role", "day"),
        _index_of("calls", "outcome", "failed"),
    )
    step: Step = as_text(Step)
    role: str
    subject: str = ""
    """Tells apart several questions to a role in one step: a symbol, a filing, a round."""
    mind: MindKind = as_text(MindKind)
    outcome: Outcome = as_text(Outcome)
    summary: str
    """The gist of the report, or why there is none."""
    brief_hash: str
    report: dict[str, Any] | None = as_json(dict[str, Any], optional=True)
    dropped: tuple[str, ...] = as_json(tuple[str, ...])
    prompt_hash: str | None = None
    """The system prompt. Its hash is its version."""
    message_hash: str | None = None
    exchange: ModelCall | None = as_json(ModelCall, optional=True)
    cost_micros: int = 0
    """Millionths of a dollar."""


class OpinionRow(Row, table=True):
    __tablename__ = "opinions"
    __table_args__ = (Index("ix_opinions_symbol_day", "symbol", "day"),)
    step: Step = as_text(Step)
    role: str
    symbol: str
    until: date | None = Field(default=None, index=True)
    opinion: Opinion = as_json(Opinion, reread=_REREAD)


class DecisionRow(Row, table=True):
    __tablename__ = "decisions"
    step: Step = as_text(Step)
    desk: str
    decision: Decision = as_json(Decision, reread=32)


class TargetRow(Row, table=True):
    __tablename__ = "targets"
    __table_args__ = (Index("ix_targets_symbol_day", "symbol", "day"),)
    symbol: str
    target: Target = as_json(Target, reread=_REREAD)


class AdjustmentRow(Row, table=True):
    __tablename__ = "adjustments"
    __table_args__ = (Index("ix_adjustments_symbol_day", "symbol", "day"),)
    step: Step | None = as_text(Step, optional=True)
    """None for a goal that the order writer gave up."""
    symbol: str
    stage: Stage = as_text(Stage)
    reason: Reason = as_text(Reason)
    weight_before: float
    weight_after: float
    detail: str = ""


class GoalRow(Row, table=True):
    __tablename__ = "goals"
    __table_args__ = (Index("ix_goals_symbol_day", "symbol", "day"),)
    key: str = Field(unique=True)
    symbol: str
    goal: Goal = as_json(Goal, reread=_REREAD)


class GoalEndRow(Row, table=True):
    __tablename__ = "goal_ends"
    goal_key: str = Field(index=True)
    filled: int
    reason: Reason | None = as_text(Reason, optional=True)
    """None where the goal was reached."""


class StopRow(Row, table=True):
    """A review's decision to raise a stop."""

    __tablename__ = "stops"
    step: Step = as_text(Step)
    symbol: str
    price: float


class OrderRow(Row, table=True):
    """One state of an order. The first row of our own is the intent, written before sending."""

    __tablename__ = "orders"
    __table_args__ = (Index("ix_orders_symbol_day", "symbol", "day"),)
    client_id: str = Field(index=True)
    symbol: str
    status: OrderStatus = as_text(OrderStatus)
    cause: Cause = as_text(Cause)
    goal_key: str | None = None
    order: Order = as_json(Order)


class FillRow(Row, table=True):
    __tablename__ = "fills"
    __table_args__ = (Index("ix_fills_symbol_day", "symbol", "day"),)
    symbol: str
    goal_key: str | None = Field(default=None, index=True)
    fill: Fill = as_json(StoredFill, reread=_REREAD)
    benchmark_price: float | None = None
    """The benchmark at the time, where the fill was seen as it happened."""


class HoldingRow(Row, table=True):
    __tablename__ = "holdings"
    symbol: str = Field(index=True)
    holding: Holding = as_json(Holding)


class ClosedLotRow(Row, table=True):
    __tablename__ = "closed_lots"
    symbol: str = Field(index=True)
    lot: ClosedLot = as_json(StoredClosedLot, reread=_REREAD)


class SplitRow(Row, table=True):
    """An announced split. `day` is its ex-date."""

    __tablename__ = "splits"
    symbol: str
    ratio: float
    previous_close: float


class CorporateActionRow(Row, table=True):
    """An announcement about a holding, other than a split. `day` is when it takes effect."""

    __tablename__ = "corporate_actions"
    symbol: str
    action: CorporateAction = as_json(CorporateAction)
    previous_close: float | None = None


class BreakerRow(Row, table=True):
    """One check of the breaker. A row that tripped is the day's halt."""

    __tablename__ = "breaker_checks"
    equity: float
    previous_equity: float
    tripped: bool


class CommandRow(Row, table=True):
    __tablename__ = "commands"
    command: Command = as_text(Command)
    symbol: str | None = None
    reason: str
    new_symbol: str | None = None
    """For a rename."""


class EventRow(Row, table=True):
    __tablename__ = "events"
    kind: EventKind = as_text(EventKind)
    key: str = Field(index=True)
    """The same key is not journaled twice in a day."""
    symbol: str | None = None
    alert: bool
    message: str


class FaultRow(Row, table=True):
    """Something that went wrong in the daemon itself, outside any step."""

    __tablename__ = "faults"
    message: str


class CloseRow(Row, table=True):
    __tablename__ = "closes"
    snapshot: Snapshot = as_json(Snapshot, reread=_REREAD)


class BarsRow(Row, table=True):
    """The day's bars of the whole universe, so that the record can be scored without a source."""

    __tablename__ = "bars"
    document_hash: str
    """Of a dict of symbol to Bar."""
    benchmark: str
    benchmark_return: float | None = None
    """Since the previous close, with dividends."""
    cash_rate: float | None = None
    """Yearly, as a fraction."""


class GradeRow(Row, table=True):
    """Code's grade of one day's purchases or sales of a symbol. `day` is when it matured."""

    __tablename__ = "grades"
    __table_args__ = (Index("ix_grades_symbol_day", "symbol", "day"),)
    traded_on: date = Field(index=True)
    symbol: str
    side: Side = as_text(Side)
    cause: Cause = as_text(Cause)
    horizon: int
    notional: float
    symbol_return: float
    """From the price traded to the close at the horizon. After a sale, what was left behind."""
    benchmark_return: float
    grade: Grade = as_text(Grade)


class ScoreRow(Row, table=True):
    """How one role's bullish or bearish opinions of one day turned out, once they matured."""

    __tablename__ = "scores"
    given_on: date = Field(index=True)
    role: str
    stance: Stance = as_text(Stance)
    samples: int
    hits: int
    excess_return: float
    """The mean over those opinions. For one on the market, the benchmark's own return."""


class ReflectionRow(Row, table=True):
    """One question to the Meta Reflector. It is no CallRow, since research pays for it."""

    __tablename__ = "reflections"
    cycle: str
    """A quarter, such as 2026Q3."""
    mind: MindKind = as_text(MindKind)
    outcome: Outcome = as_text(Outcome)
    summary: str
    """The gist of the report, or why there is none."""
    split: HoldoutSplit | None = as_json(HoldoutSplit, optional=True)
    """Like `brief_hash`, None where too few days were recorded to ask."""
    brief_hash: str | None = None
    prompt_hash: str | None = None
    message_hash: str | None = None
    exchange: ModelCall | None = as_json(ModelCall, optional=True)


class ProposalRow(Row, table=True):
    """A proposed learning, well formed or not."""

    __tablename__ = "proposals"
    key: str = Field(unique=True)
    """The cycle and its place in it, such as 2026Q3-2."""
    cycle: str
    agent: str
    text: str
    learning: dict[str, Any] | None = as_json(dict[str, Any], optional=True)
    """None where it failed the schema, or is known from git alone."""


class StandingRow(Row, table=True):
    """Something that happened to a proposal. Its last row says where it stands."""

    __tablename__ = "standings"
    proposal_key: str
    standing: Standing = as_text(Standing)
    reason: str
    breaches: dict[str, str] | None = as_json(dict[str, str], optional=True)
    """Why each broken invariant is broken. None where the gate did not run."""
    judgement: Judgement | None = as_json(Judgement, optional=True)
    revision: str | None = None
    """The commit that put it in force or took it out."""


# A row's attributes cannot be read before this, and only a query through the ORM would call it.
configure_mappers()
