"""One run of one step: what it may use, and how it records what it decided."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Any

from steward.agents.call_log import JournalCallLog
from steward.agents.masking.mapping import Mask
from steward.agents.mind import Mind
from steward.agents.runner import AgentRunner
from steward.agents.user.mind import UserFunctions, UserMind
from steward.core.book import Book
from steward.core.decision import Decision
from steward.core.orders import Cause
from steward.day.gathering import SourceReader
from steward.day.settings import DaySettings
from steward.day.source_health import SourceHealth, SourceHealthLog
from steward.execution.inbox import rows_for_writer
from steward.execution.view import AccountView, fresh_prices
from steward.journal.database import Journal, document
from steward.journal.records import Input, Step
from steward.journal.tables import AdjustmentRow, DecisionRow, InputRow, Row, SourceRow, TargetRow
from steward.market.calendar import Calendar, Session
from steward.market.clock import Clock
from steward.market.sources import QuoteSource, Sources, split_ratios

MindMaker = Callable[[date, Step], Mind]

_VIEW_LIFE = timedelta(minutes=2)
# An agent's trade ends this long before the close, whatever its deadline.
_LAST_ORDERS = timedelta(minutes=5)


class NotReady(Exception):
    """The step cannot go on just now. It is tried again while its window lasts."""


@dataclass(frozen=True, slots=True)
class StepContext:
    step: Step
    session: Session
    settings: DaySettings
    journal: Journal
    clock: Clock
    calendar: Calendar
    sources: Sources
    quotes: QuoteSource
    latest_view: Callable[[], AccountView | None]
    mind: MindMaker
    """Called once a step, so that prompts and the day's spending are read afresh."""
    resumed: bool
    """An earlier run of this step began, and may have recorded part of its work."""
    user_functions: UserFunctions
    mask_seed: int | None = None
    """Given in a masked simulation."""

    @property
    def day(self) -> date:
        return self.session.day

    def when(self) -> dict[str, Any]:
        return {"day": self.day, "at": self.clock.now()}

    def reader(self, log: SourceHealthLog) -> SourceReader:
        """Of the sources as they are now."""
        now = self.clock.now()
        return SourceReader(self.sources, self.calendar, self.settings, now, log, self.quotes)

    def runner(self, closes: Mapping[str, float] | None = None) -> AgentRunner:
        """A mask rebases each symbol's prices to the first of its `closes` that it is given."""
        seed = self.mask_seed
        mask = None if seed is None else self.once(Mask, lambda: self._mask(seed, closes or {}))
        call_log = JournalCallLog(self.journal, self.clock, self.day, self.step, self.resumed)
        user_minds = partial(
            UserMind,
            self.user_functions,
            self.sources.bars.bars,
            self.calendar,
            self.settings.desks,
        )
        return AgentRunner(self.mind(self.day, self.step), call_log, user_minds, mask)

    def _mask(self, seed: int, closes: Mapping[str, float]) -> Mask:
        last = self.journal.latest(InputRow, name=Mask.journal_key)
        mask = self.journal.load(last.document_hash, Mask) if last else Mask(seed)
        if last and last.day != self.day:
            actions = self.sources.bars.corporate_actions(list(mask.aliases), self.day)
            mask = mask.after_splits(split_ratios(actions))
        marks = self.view().book.marks
        return mask.covering(self.sources.instruments.values(), {**marks, **closes})

    def view(self) -> AccountView:
        view = self.latest_view()
        if view is None or self.clock.now() - view.at > _VIEW_LIFE:
            raise NotReady("the broker has not reported the account lately")
        return view

    def prices_now(self) -> dict[str, float]:
        """The middle of each sane, fresh quote in the universe, and the benchmark's."""
        wanted = [*self.sources.instruments, self.settings.market.benchmark_symbol]
        prices = fresh_prices(self.quotes, wanted, self.clock, self.settings.limits)
        return {symbol: round(price.mid * 10_000) / 10_000 for symbol, price in prices.items()}

    def priced_book(self, symbols: Iterable[str]) -> Book:
        """The account, with fresh prices for its holdings and for `symbols`."""
        book = self.view().book
        wanted = [*book.shares, *symbols]
        prices = fresh_prices(self.quotes, wanted, self.clock, self.settings.limits)
        if wanted and book.market_open:
            failure = "" if prices else "no sane, fresh price for any symbol"
            self.record_health([SourceHealth("quotes", not failure, failure)])
        marks = book.marks | {s: prices[s].mid for s in book.shares if s in prices}
        return replace(book, prices=prices, marks=marks)

    def once(self, kind: type[Input], make: Callable[[], Input]) -> Input:
        """An input of this step, made and recorded on the first run and read back on a resumed one.

        A resumed step therefore asks the same questions, and pays for no answer twice.
        """
        stored = self.journal.recorded_input(self.day, self.step, kind) if self.resumed else None
        if stored is not None:
            return stored
        value = make()
        body = document(value)
        row = InputRow(
            **self.when(), step=self.step, name=kind.journal_key, document_hash=body.hash
        )
        self.journal.add(body, row)
        self.journal.keep(body, value)  # It may be a brief, and shadows read it next.
        return value

    def record_health(self, health: Iterable[SourceHealth]) -> None:
        when = self.when() | {"step": self.step}
        self.journal.add(
            *(SourceRow(**when, source=h.source, ok=h.ok, detail=h.detail) for h in health)
        )

    def has_decided(self) -> bool:
        return self.resumed and self.journal.count(DecisionRow, day=self.day, step=self.step) > 0

    def commit(self, decision: Decision, cause: Cause) -> None:
        """Record a decision and hand its goals and stops to the writer, in one transaction."""
        when, step, plan = self.when(), self.step, decision.plan
        allowed = timedelta(minutes=self.settings.execution.deadline_minutes)
        deadline = min(when["at"] + allowed, self.session.close - _LAST_ORDERS)
        rows: list[Row] = [
            DecisionRow(**when, step=step, desk=self.settings.desk, decision=decision)
        ]
        rows += [TargetRow(**when, symbol=t.symbol, target=t) for t in decision.targets]
        rows += [AdjustmentRow(**when, step=step, **vars(a)) for a in plan.adjustments]
        rows += rows_for_writer(plan, cause, step, self.day, when["at"], deadline)
        self.journal.add(*rows)
