"""A bundle as a record for `log`, `why`, `report` and `Lab`, and what it lacks of a home's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from steward.agents.desks.catalogue import ROLES
from steward.agents.prompts import Prompts
from steward.core.orders import Cause
from steward.errors import InputError
from steward.execution.inbox import rows_for_writer
from steward.journal.database import Journal
from steward.journal.records import Step
from steward.journal.tables import AdjustmentRow, CallRow, DecisionRow, OpinionRow, Row, TargetRow
from steward.replay.bundle import holds_account, open_bundle, reporting_damage

_NO_ORDERS = (
    "A bundle holds only its own days, and no orders, alerts or causes of failure. So realised "
    "profit counts only sales on those days, and stop slippage is not measured."
)
_NO_ACCOUNT = (
    "This bundle was written by 1.0.0 and holds decisions only: no orders, fills, closes, grades "
    "or alerts."
)


@contextmanager
def open_record(path: Path) -> Iterator[tuple[Journal, Prompts]]:
    """As `open_bundle`. For one from 1.0.0, adds the rows that its calls and decisions imply."""
    with open_bundle(path) as (journal, prompts):
        if not holds_account(journal):
            with reporting_damage(path):
                journal.add(*_opinions(journal), *_decided(journal))
        yield journal, prompts


def what_it_lacks(bundle: Journal) -> str:
    return _NO_ORDERS if holds_account(bundle) else _NO_ACCOUNT


def require_account(bundle: Journal) -> None:
    if not holds_account(bundle):
        raise InputError(
            f"{_NO_ACCOUNT} Ask for a new export of its home. `log`, `why` and `replay` can read "
            "it as it is."
        )


def _opinions(journal: Journal) -> Iterator[Row]:
    for call in journal.rows(CallRow):
        if call.report and (role := ROLES.get(call.role)):
            when = {"day": call.day, "at": call.at, "step": call.step}
            for each in role.report_type.model_validate(call.report).opinions():
                yield OpinionRow(**when, role=call.role, symbol=each.symbol, opinion=each)


def _decided(journal: Journal) -> Iterator[Row]:
    for row in journal.rows(DecisionRow):
        when, plan = {"day": row.day, "at": row.at}, row.decision.plan
        yield from (TargetRow(**when, symbol=t.symbol, target=t) for t in row.decision.targets)
        yield from (AdjustmentRow(**when, step=row.step, **asdict(a)) for a in plan.adjustments)
        cause = Cause.MANAGER if row.step is Step.MORNING else Cause.REVIEWER
        yield from rows_for_writer(plan, cause, row.step, row.day, row.at, row.at)
