"""Reads the journal as recorded steps, each with all that is needed to rerun it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property, lru_cache, partial

from pydantic import ValidationError

from steward.agents.inputs import DeskInputs
from steward.agents.masking.mapping import Mask
from steward.agents.roles.earnings import EarningsBrief
from steward.agents.roles.evening import EveningBrief
from steward.agents.roles.position_reviewer import ReviewBrief
from steward.core.decision import Decision, RiskInputs
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.journal.database import Between, Journal
from steward.journal.prices import recorded_returns
from steward.journal.records import Step, StepStatus
from steward.journal.tables import CallRow, DecisionRow, InputRow, StepRow
from steward.market.calendar import check_period

REVIEWS = (Step.MIDDAY, Step.CLOSE_REVIEW)
DECIDING = (Step.MORNING, *REVIEWS)
STEPS = (Step.PREMARKET, *DECIDING, Step.EVENING)

# About a year stays parsed, so that many trials on the same days read the journal once.
_STEPS_KEPT = 1_300

Filings = dict[str, EarningsBrief]
StepInputs = Filings | DeskInputs | ReviewBrief | EveningBrief


@dataclass(frozen=True, slots=True)
class RecordedStep:
    day: date
    step: Step
    settings: DaySettings
    inputs: StepInputs
    calls: dict[tuple[str, str], CallRow]
    """By role and subject. Of a question that was put again after a failure, the last call."""
    version: str
    """Of the program that ran the step."""
    journal: Journal
    risk_inputs: RiskInputs | None = None
    decision: Decision | None = None
    mask: Mask | None = None


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(
            f"The record holds a {error.title} that this version cannot read. Replay it with "
            "the version that wrote it, or choose other dates."
        ) from None


class Recording:
    """A journal's recorded steps, cached. Safe to share between threads."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.step = lru_cache(_STEPS_KEPT)(self._read)
        """The step of a day, or None where it asked nobody or never came to a decision."""
        self.returns = lru_cache(4)(_readable()(partial(recorded_returns, journal)))
        self._settings = cache(lambda found: journal.load(found, DaySettings))

    @cached_property
    def is_masked(self) -> bool:
        return self.journal.earliest(InputRow, name=Mask.journal_key) is not None

    def days(self, first: date | None = None, last: date | None = None) -> list[date]:
        """The days with a decision. Raises InputError if there is none."""
        check_period(first, last)
        known = sorted(set(self.journal.values(DecisionRow.day)))
        if not known:
            raise InputError(
                "No decision is recorded yet. Record some with `steward simulate` or `steward run`."
            )
        if chosen := [day for day in known if (first or day) <= day <= (last or day)]:
            return chosen
        raise InputError(
            f"No decision is recorded on those dates. The record runs from {known[0]} to "
            f"{known[-1]}: choose dates inside that."
        )

    def settings_between(self, first: date, last: date) -> list[DaySettings]:
        """Each of the settings under which a step ran on those days."""
        hashes = self.journal.values(StepRow.settings_hash, day=Between(first, last))
        return [self._settings(each) for each in dict.fromkeys(hashes)]

    def steps(self, day: date, steps: Iterable[Step] = STEPS) -> list[RecordedStep]:
        return [found for step in steps if (found := self.step(day, step))]

    @_readable()
    def _read(self, day: date, step: Step) -> RecordedStep | None:
        journal = self.journal
        calls = {(c.role, c.subject): c for c in journal.rows(CallRow, day=day, step=step)}
        decided = journal.earliest(DecisionRow, day=day, step=step)
        last_call = max(calls.values(), key=lambda call: call.at.timestamp(), default=None)
        last = decided if step in DECIDING else last_call
        if last is None:
            return None
        # A step that was resumed after its work was done may have had other settings by then.
        start = journal.latest(
            StepRow, day=day, step=step, status=StepStatus.STARTED, at=Between(last=last.at)
        )
        inputs = self._inputs(day, step, calls.values())
        risk_inputs = journal.recorded_input(day, step, RiskInputs) if decided else None
        if start is None or inputs is None or (decided and risk_inputs is None):
            raise InputError(
                f"The record lacks the inputs of the {step} step of {day}. Restore a backup, or "
                "choose other dates."
            )
        decision = decided.decision if decided else None
        settings = self._settings(start.settings_hash)
        mask = journal.recorded_input(day, step, Mask) if self.is_masked else None
        return RecordedStep(
            day, step, settings, inputs, calls, start.version, journal, risk_inputs, decision, mask
        )

    def _inputs(self, day: date, step: Step, calls: Iterable[CallRow]) -> StepInputs | None:
        if step is Step.PREMARKET:
            return {c.subject: self.journal.load(c.brief_hash, EarningsBrief) for c in calls}
        if step is Step.MORNING:
            return self.journal.recorded_input(day, step, DeskInputs)
        if step is Step.EVENING:
            return self.journal.recorded_input(day, step, EveningBrief)
        return self.journal.recorded_input(day, step, ReviewBrief)
