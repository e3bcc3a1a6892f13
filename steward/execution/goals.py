"""The desired book's open goals, and how far each has got."""

from dataclasses import dataclass
from datetime import date, datetime

from steward.core.orders import Cause, Fill, Goal, Side
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.core.rules import Refusal
from steward.core.symbol_state import Rejection
from steward.execution.outbox import Outbox
from steward.journal.database import Journal
from steward.journal.tables import AdjustmentRow, FillRow, GoalEndRow, GoalRow
from steward.journal.trading_queries import open_goals


@dataclass(slots=True)
class GoalProgress:
    goal: Goal
    filled: int = 0
    refused: Rejection | None = None
    stops_block_buying: bool = False


class Goals:
    """One goal a symbol. A later one replaces it, unless it is a protective sale."""

    def __init__(self, journal: Journal, outbox: Outbox) -> None:
        self._outbox = outbox
        self.open: dict[str, GoalProgress] = {}
        self._own: set[str] = set()
        self.equity: float | None = None
        """The latest, to say in weights what giving up a goal cost."""
        self._stopped_out: dict[str, date] = {}
        with journal.batch():
            for fill in journal.values(FillRow.fill, day=outbox.today()):
                self.note_fill(fill)
            (self.last_read,) = journal.newest_ids([GoalRow])
            for row in open_goals(journal, self.last_read):
                fills = journal.values(FillRow.fill, goal_key=row.key)
                self._take(GoalProgress(row.goal, sum(fill.shares for fill in fills)))

    def receive(self, row: GoalRow) -> None:
        self.last_read = row.id or self.last_read
        if row.key in self._own:
            self._own.remove(row.key)
        else:
            self._take(GoalProgress(row.goal))

    def liquidate(
        self, symbol: str, held: int, cause: Cause, price: float | None, now: datetime
    ) -> None:
        """Sell all of a symbol at market, for however long that takes."""
        current = self.open.get(symbol)
        if current and current.goal.deadline is None:
            return
        if current:
            why = {Cause.BREAKER: Reason.HALTED, Cause.STOP: Reason.STOPPED_OUT}
            self.end(symbol, Refusal(why.get(cause, Reason.SUPERSEDED)))
        key = f"{now:%Y-%m-%dT%H:%M:%S.%f}/{cause}/{symbol}"
        while key in self._own:
            key += "+"
        goal = Goal(key, symbol, held, 0, cause, now, price=price)
        self._own.add(key)
        self._outbox.stage(GoalRow(**self._outbox.when(), key=key, symbol=symbol, goal=goal))
        self.open[symbol] = GoalProgress(goal)

    def note_fill(self, fill: Fill) -> None:
        progress = self.open.get(fill.symbol)
        if fill.cause is Cause.STOP:
            self._stopped_out[fill.symbol] = self._outbox.calendar.day_of(fill.at)
        if progress and fill.goal_key == progress.goal.key:
            progress.filled += fill.shares
        elif progress and fill.cause is Cause.STOP and progress.goal.side is Side.BUY:
            self.end(fill.symbol, Refusal(Reason.STOPPED_OUT))

    def note_rejection(self, symbol: str, goal_key: str, rejection: Rejection) -> None:
        progress = self.open.get(symbol)
        if progress is None or progress.goal.key != goal_key:
            return
        if rejection.opposed and not progress.stops_block_buying:
            progress.stops_block_buying = True
        else:
            progress.refused = rejection.after(progress.refused)

    def refused(self) -> list[str]:
        return [symbol for symbol, progress in self.open.items() if progress.refused]

    def end(self, symbol: str, refusal: Refusal | None) -> None:
        self._record_end(self.open.pop(symbol), refusal)

    def _take(self, progress: GoalProgress) -> None:
        symbol = progress.goal.symbol
        if progress.goal.side is Side.BUY and self._stopped_out.get(symbol) == self._outbox.today():
            # The step that decided on it had not yet seen the stop fill.
            self._record_end(progress, Refusal(Reason.STOPPED_OUT))
            return
        if current := self.open.get(symbol):
            if current.goal.deadline is None:
                self._record_end(progress, Refusal(Reason.SUPERSEDED, "it is being liquidated"))
                return
            self.end(symbol, Refusal(Reason.SUPERSEDED))
        self.open[symbol] = progress

    def _record_end(self, progress: GoalProgress, refusal: Refusal | None) -> None:
        goal, when = progress.goal, self._outbox.when()
        reason = refusal.reason if refusal else None
        self._outbox.stage(
            GoalEndRow(**when, goal_key=goal.key, filled=progress.filled, reason=reason)
        )
        if refusal is None:
            return
        reached = goal.held + (progress.filled if goal.side is Side.BUY else -progress.filled)
        per_share = goal.price / self.equity if goal.price and self.equity else 0.0
        self._outbox.stage(
            AdjustmentRow(
                **when,
                symbol=goal.symbol,
                stage=Stage.EXECUTION,
                reason=refusal.reason,
                weight_before=goal.shares * per_share,
                weight_after=reached * per_share,
                detail=refusal.detail,
            )
        )
