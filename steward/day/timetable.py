"""When each step runs. Times follow the exchange's own open and close, never the host's clock."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from steward.journal.records import Step
from steward.market.calendar import Calendar, Session


@dataclass(frozen=True, slots=True)
class Slot:
    """A step is due from `start`. After downtime it catches up until `end`, and is then missed."""

    step: Step
    start: datetime
    end: datetime


def timetable(session: Session, calendar: Calendar, morning_minutes: int) -> list[Slot]:
    def after(moment: datetime, minutes: float) -> datetime:
        return moment + timedelta(minutes=minutes)

    opening, close = session.open, session.close
    midday = after(session.lunch[1], 5) if session.lunch else opening + (close - opening) / 2
    overnight = after(calendar.session_after(session.day).open, -90)
    return [
        Slot(Step.PREMARKET, after(opening, -60), after(close, -60)),
        Slot(Step.MORNING, after(opening, morning_minutes), after(close, -60)),
        Slot(Step.MIDDAY, midday, after(close, -30)),
        Slot(Step.CLOSE_REVIEW, after(close, -30), after(close, -10)),
        Slot(Step.CLOSE, close, overnight),
        # Free consolidated bars are published a quarter of an hour late.
        Slot(Step.EVENING, after(close, 30), overnight),
        Slot(Step.LEARNING, after(close, 45), overnight),
    ]
