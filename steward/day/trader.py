"""Runs a trading day's steps and owns the order writer, in simulations and in the daemon."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import structlog

from steward import __version__
from steward.agents.user.mind import UserFunctions
from steward.broker.protocol import Broker
from steward.core.instruments import Instrument
from steward.day.context import MindMaker, NotReady, StepContext
from steward.day.evening import close, evening
from steward.day.factor_file import read_factor_file
from steward.day.morning import morning
from steward.day.premarket import premarket
from steward.day.review import review
from steward.day.settings import DaySettings
from steward.day.timetable import Slot, timetable
from steward.errors import InputError
from steward.execution.writer import OrderWriter
from steward.journal.database import Journal, document
from steward.journal.records import Step, StepStatus
from steward.journal.tables import StepRow
from steward.market.calendar import Calendar, Session
from steward.market.clock import Clock
from steward.market.sources import QuoteSource, Sources

log = structlog.get_logger()

Steps = Mapping[Step, Callable[[StepContext], None]]

STEPS: Steps = {
    Step.PREMARKET: premarket,
    Step.MORNING: morning,
    Step.MIDDAY: review,
    Step.CLOSE_REVIEW: review,
    Step.CLOSE: close,
    Step.EVENING: evening,
    Step.LEARNING: lambda context: None,
}


class Trader:
    """The order writer and the steps of one home. Each may be driven by a thread of its own."""

    def __init__(
        self,
        settings: DaySettings,
        journal: Journal,
        clock: Clock,
        broker: Broker,
        quotes: QuoteSource,
        sources: Sources,
        mind: MindMaker,
        writer_quotes: QuoteSource | None = None,
        steps: Steps | None = None,
        mask_seed: int | None = None,
    ) -> None:
        """`writer_quotes` stand in for `quotes` where the order writer cannot wait for those.

        `steps` replace those of `STEPS`. Learning is passed in so, since it needs a home.
        """
        self._steps = {**STEPS, **(steps or {})}
        self.settings, self.journal, self.clock = settings, journal, clock
        self.calendar = Calendar(settings.market.exchange)
        self._sources = replace(sources, instruments=universe(settings, sources.instruments))
        self._quotes, self._mind, self._mask_seed = quotes, mind, mask_seed
        self.user_functions = UserFunctions()
        if settings.desks.factor_file:
            read_factor_file(settings.desks.factor_file)  # Refuses a bad one before any trade.
        # Only the part that decisions depend on: the rest can hold private addresses.
        self._recorded_settings = document(settings, DaySettings)
        self._new_writer = partial(
            OrderWriter,
            broker,
            writer_quotes or quotes,
            journal,
            clock,
            self.calendar,
            self._sources.instruments,
            settings.market.benchmark_symbol,
            settings.limits,
            settings.execution,
        )
        self.writer = self._new_writer()

    def restart_writer(self) -> None:
        """Start again from the journal, as after a crash."""
        self.writer = self._new_writer()

    def outstanding(self, session: Session) -> list[Slot]:
        """That day's steps that are neither done nor missed, in order."""
        ended = StepStatus.DONE, StepStatus.MISSED
        over = self.journal.values(StepRow.step, day=session.day, status=ended)
        slots = timetable(session, self.calendar, self.settings.morning_minutes)
        return [slot for slot in slots if slot.step not in over]

    def run(self, step: Step, session: Session) -> bool:
        """Run or resume a step, and say whether it finished."""
        resumed = self.journal.count(StepRow, day=session.day, step=step) > 0
        self.record(step, session, StepStatus.STARTED)
        context = StepContext(
            step,
            session,
            self.settings,
            self.journal,
            self.clock,
            self.calendar,
            self._sources,
            self._quotes,
            lambda: self.writer.view,
            self._mind,
            resumed,
            self.user_functions,
            mask_seed=self._mask_seed,
        )
        try:
            self._steps[step](context)
        except (NotReady, InputError) as error:
            log.warning("step_failed", step=step.value, cause=str(error))
            self.record(step, session, StepStatus.FAILED, str(error))
            return False
        self.record(step, session, StepStatus.DONE)
        return True

    def record(self, step: Step, session: Session, status: StepStatus, detail: str = "") -> None:
        row = StepRow(
            day=session.day,
            at=self.clock.now(),
            step=step,
            status=status,
            detail=detail,
            settings_hash=self._recorded_settings.hash,
            version=__version__,
        )
        # A step that is done was started, and its settings were stored then.
        self.journal.add(*([] if status is StepStatus.DONE else [self._recorded_settings]), row)


def universe(settings: DaySettings, known: dict[str, Instrument]) -> dict[str, Instrument]:
    """The symbols that the settings choose, or else all that the sources know."""
    chosen = settings.market.universe
    if missing := [symbol for symbol in chosen if symbol not in known]:
        raise InputError(
            f"market.universe names {', '.join(missing[:5])}, for which there are no prices. "
            "Add their files to the data folder, or take them out of the setting."
        )
    return {symbol: known[symbol] for symbol in sorted(chosen or known)}
