"""Writes notifications from the journal rows that are newer than a cursor."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TypeVar

from steward.core.plan import Stage
from steward.home_paths import HomePaths
from steward.journal.alerts import call_alerts, step_alerts
from steward.journal.database import Between, Journal
from steward.journal.log_queries import model_spending
from steward.journal.records import EventKind
from steward.journal.tables import (
    AdjustmentRow,
    CallRow,
    CloseRow,
    EventRow,
    FaultRow,
    FillRow,
    Row,
    SourceRow,
    StepRow,
)
from steward.settings import Topic
from steward.shadows.comparison import compare_shadows
from steward.shadows.report import digest_lines

R = TypeVar("R", bound=Row)
Cursor = dict[str, int]
"""The last id that was sent, by table."""

MOST_LINES = 20
_MOST_ROWS = 500
_LONGEST_LINE = 300
_TABLES: tuple[type[Row], ...] = (
    EventRow,
    FaultRow,
    StepRow,
    CallRow,
    CloseRow,
    FillRow,
    AdjustmentRow,
)
_ALL_CLEAR = EventKind.FLAT, EventKind.BROKER_UP, EventKind.DOUBT_ENDED
# Chat services find mentions, links and styles even in what is sent as plain text.
_LOOKALIKES = str.maketrans("<>@[]`*~|", "\u2039\u203a\uff20()'\u2217\u223c\u00a6")
_EMPHASIS = re.compile(r"(?<![^\W_])_+|_+(?![^\W_])")


@dataclass(frozen=True, slots=True)
class Notification:
    title: str
    body: str
    is_alert: bool


def newest(journal: Journal) -> Cursor:
    ids = journal.newest_ids(_TABLES)
    return {table.__name__: last for table, last in zip(_TABLES, ids, strict=True)}


def next_notification(
    journal: Journal, since: Cursor, until: Cursor, topics: Collection[Topic]
) -> Notification | None:
    """One message, however long the backlog, with alerts first."""
    feed = _NotificationFeed(journal, since, until)
    writers = {
        Topic.ALERTS: feed.alerts,
        Topic.DIGEST: feed.daily_summary,
        Topic.FILLS: feed.fills,
        Topic.REFUSALS: feed.refusals,
    }
    by_topic = {
        topic: lines
        for topic, write in writers.items()
        if topic in topics and (lines := list(dict.fromkeys(write())))
    }
    if not by_topic:
        return None
    shown: list[str] = []
    for topic, lines in by_topic.items():
        if len(lines) > (room := MOST_LINES // len(by_topic)):
            lines = [*lines[1 - room :], f"There were earlier {topic}: see steward log."]
        shown += lines
        if topic is Topic.DIGEST:
            shown += digest_lines(compare_shadows(HomePaths(journal.path.parent), journal))
    return Notification(
        f"Steward: {', '.join(by_topic)}", as_text(*shown), Topic.ALERTS in by_topic
    )


def as_text(*lines: str) -> str:
    """Joins the lines as plain text, with mentions, links and markup disabled."""
    printable = ("".join(c if c.isprintable() else " " for c in s[:_LONGEST_LINE]) for s in lines)
    text = "\n".join(printable).translate(_LOOKALIKES).replace("://", ":\u2044\u2044")
    return _EMPHASIS.sub(" ", text)


class _NotificationFeed:
    def __init__(self, journal: Journal, since: Cursor, until: Cursor) -> None:
        self._journal, self._since, self._until = journal, since, until

    def alerts(self) -> Iterator[str]:
        """The gravest come last, since a long list loses its beginning."""
        calls, steps = self._ids(CallRow), self._ids(StepRow)
        for alert in (*call_alerts(self._journal, calls), *step_alerts(self._journal, steps)):
            yield f"{alert.date}: {alert.message}"
        yield from (row.message for row in self._new(FaultRow))
        # That the journal is down was said at the time, when it could not be written.
        events = self._new(EventRow, kind=set(EventKind) - {EventKind.JOURNAL_DOWN})
        for row in sorted(events, key=lambda row: row.kind in (EventKind.BREAKER, EventKind.FLAT)):
            no_longer_set_apart = row.kind is EventKind.RECONCILED and row.symbol
            if row.alert or row.kind in _ALL_CLEAR or no_longer_set_apart:
                yield f"{row.day}: {row.message}"

    def daily_summary(self) -> Iterator[str]:
        for row in self._new(CloseRow)[-1:]:
            day, book = row.day, row.snapshot
            fills = self._journal.count(FillRow, day=day)
            spent = float(model_spending(self._journal, day, day))
            equity, previous = float(book.equity or 0), book.previous_equity
            change = f" ({equity / previous - 1:+.2%})" if previous else ""
            unprotected = sum(p.unprotected_shares > 0 for p in book.positions)
            yield f"Close of {day}, live paper account: equity {equity:,.2f}{change}."
            yield from book.caveats
            yield (
                f"Holdings {len(book.positions)} ({unprotected} short of stops), "
                f"{book.invested:.0%} invested, fills {fills}, "
                f"models US${spent:.2f}."
            )
            if names := sorted(set(self._journal.values(SourceRow.source, day=day, ok=False))):
                yield f"Sources that failed today: {', '.join(names)}."

    def fills(self) -> Iterator[str]:
        for row in self._new(FillRow):
            fill = row.fill
            yield (
                f"{fill.at:%Y-%m-%d %H:%M:%S} UTC: {fill.side} {fill.shares:,} {fill.symbol} at "
                f"{'an estimated ' * fill.estimated}{fill.price:,.2f} "
                f"({fill.cause.replace('_', ' ')})."
            )

    def refusals(self) -> Iterator[str]:
        """Refusals and cuts, except the sizer's, which trims most targets."""
        for row in self._new(AdjustmentRow, stage=set(Stage) - {Stage.SIZER}):
            detail = f" ({row.detail})" if row.detail else ""
            yield f"{row.day} {row.symbol}: {row.reason.meaning}{detail}."

    def _ids(self, table: type[Row]) -> Between:
        last = self._until[table.__name__]
        return Between(self._since.get(table.__name__, last) + 1, last)

    def _new(self, table: type[R], **conditions: object) -> list[R]:
        if (ids := self._ids(table)).first > ids.last:
            return []
        return self._journal.last_written(table, _MOST_ROWS, id=ids, **conditions)
