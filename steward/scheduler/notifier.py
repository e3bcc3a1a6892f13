"""Sends notifications through Apprise, and pings a dead-man switch. Neither touches trading."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from http import HTTPStatus

import structlog

from steward.deadline import Deadline
from steward.errors import InputError, SourceDown
from steward.http import HttpClient, RequestFailed
from steward.journal.database import Journal, JournalUnavailable
from steward.market.clock import Clock, is_pending
from steward.scheduler.notifications import Cursor, Notification, as_text, newest, next_notification
from steward.settings import NotificationSettings, Topic

log = structlog.get_logger()

NOTIFY_URLS, PING_URL = "STEWARD_NOTIFY_URLS", "STEWARD_PING_URL"
_MOST_URLS = 20
# Long enough for the fills of one decision to share a message.
_ROUND = timedelta(seconds=15)
_SLOWEST_RETRY = timedelta(minutes=30)
# The pause after a fourth failure in a row.
_PAUSE_TO_REPORT = timedelta(minutes=4)
_PING_EVERY = timedelta(minutes=5)
_LARGEST_PING_REPLY = 1_000_000


class Destination:
    def __init__(self, url: str, number: int, timeout_seconds: float) -> None:
        import apprise

        # Its warnings can quote the address.
        logging.getLogger("apprise").disabled = True
        self._apprise, self._timeout = apprise.Apprise(), timeout_seconds
        if not self._apprise.add(url):
            raise InputError(
                f"Address {number} in {NOTIFY_URLS} is not one that Apprise knows. Write it like "
                "tgram://BOT_TOKEN/CHAT_ID, with spaces between addresses."
            )
        self.name = f"address {number} ({url.partition(':')[0]})"
        # Too few digits to confirm a guess at a password.
        self.key = f"notified:{hashlib.sha256(url.encode()).hexdigest()[:6]}"

    def send(self, message: Notification) -> bool:
        kind = "failure" if message.is_alert else "info"
        try:
            return Deadline(self._timeout).run(
                lambda: bool(self._apprise.notify(message.body, message.title, kind, "text"))
            )
        except TimeoutError:
            return False


def destinations(environ: Mapping[str, str], settings: NotificationSettings) -> list[Destination]:
    # A comma may also be part of an address, as in a list of recipients.
    listed = re.split(r"[\s,]*\s[\s,]*|,(?=\w+://)", environ.get(NOTIFY_URLS, "")[:100_000])
    urls = list(dict.fromkeys(filter(None, listed)))
    if len(urls) > _MOST_URLS:
        raise InputError(f"{NOTIFY_URLS} holds {len(urls)} addresses. Keep at most {_MOST_URLS}.")
    return [Destination(url, n, settings.timeout_seconds) for n, url in enumerate(urls, 1)]


def ping_url(environ: Mapping[str, str]) -> str | None:
    url = environ.get(PING_URL)
    if url and not re.fullmatch(r"https?://\S{1,2000}", url):
        raise InputError(f"{PING_URL} is not a web address. Write it in full, with https://.")
    return url


@dataclass(slots=True)
class _Delivery:
    """One destination's cursor. Each has its own, so a failing one causes no repeats."""

    destination: Destination
    cursor: Cursor
    due: datetime
    pause: timedelta = _ROUND
    stored: bool = True
    warned: tuple[date, str] | None = None


class Notifier:
    def __init__(
        self,
        journal: Journal,
        clock: Clock,
        settings: NotificationSettings,
        environ: Mapping[str, str],
        report: Callable[[str], None],
    ) -> None:
        """A new destination gets only later events. `report` is called when one fails."""
        self._report = report
        self._journal, self._clock, self._topics = journal, clock, settings.topics
        self._deliveries = []
        for destination in destinations(environ, settings):
            if (stored := journal.state(destination.key)) is None:
                journal.set_state(destination.key, stored := json.dumps(newest(journal)))
            self._deliveries.append(_Delivery(destination, json.loads(stored), clock.now()))

    def send_due(self, journal_failure: str | None) -> datetime:
        """Sends to each destination that is due. Returns when the next one is due."""
        for delivery in self._deliveries:
            if is_pending(delivery.due, self._clock.now(), delivery.pause):
                continue
            delivered = self._warn(delivery, journal_failure)
            with suppress(JournalUnavailable):
                delivered = delivered and self._send_new(delivery)
            if not delivery.stored and not journal_failure:
                with suppress(JournalUnavailable):
                    self._journal.set_state(delivery.destination.key, json.dumps(delivery.cursor))
                    delivery.stored = True
            if not delivered:
                log.warning("notification_failed", destination=delivery.destination.name)
            delivery.pause = _ROUND if delivered else min(2 * delivery.pause, _SLOWEST_RETRY)
            delivery.due = self._clock.now() + delivery.pause
            if delivery.pause >= _PAUSE_TO_REPORT:
                self._report(
                    f"Notifications do not reach {delivery.destination.name}. They are kept and "
                    "tried again. Check it with `steward doctor --notify`."
                )
        return min(
            (delivery.due for delivery in self._deliveries),
            default=self._clock.now() + _SLOWEST_RETRY,
        )

    def _warn(self, delivery: _Delivery, failure: str | None) -> bool:
        """Sends the alert that the journal is down, which cannot be read from the journal."""
        occasion = self._clock.now().date(), failure or ""
        if not failure or delivery.warned == occasion or Topic.ALERTS not in self._topics:
            return True
        text = f"The journal cannot be written ({failure}). No entries are made; stops go on."
        if delivered := delivery.destination.send(
            Notification("Steward: alerts", as_text(text), True)
        ):
            delivery.warned = occasion
        return delivered

    def _send_new(self, delivery: _Delivery) -> bool:
        until = newest(self._journal)
        if message := next_notification(self._journal, delivery.cursor, until, self._topics):
            if not delivery.destination.send(message):
                return False
            delivery.stored = False
        delivery.cursor = until
        return True


class DeadManSwitch:
    """Pings while all is well, so that a service outside this machine notices the silence."""

    def __init__(
        self, url: str, clock: Clock, timeout_seconds: float, is_well: Callable[[], bool]
    ) -> None:
        self._url, self._clock, self._is_well = url, clock, is_well
        self._http = HttpClient("The dead-man switch", clock.now, timeout_seconds, rate=2)
        # Not at once, or a daemon that dies soon after every start would seem alive.
        self._due = clock.now() + _PING_EVERY

    def ping_if_due(self) -> datetime:
        """Returns when the next ping is due."""
        if is_pending(self._due, now := self._clock.now(), _PING_EVERY):
            return self._due
        # Soon again if all is not well, or three brief faults would look like a dead daemon.
        self._due = now + _ROUND
        try:
            if self._is_well():
                self._due = now + _PING_EVERY
                self._http.get(self._url, _LARGEST_PING_REPLY)
        except (SourceDown, JournalUnavailable) as error:
            status = error.status if isinstance(error, RequestFailed) else None
            if status is None or status >= HTTPStatus.MULTIPLE_CHOICES:
                log.warning("ping_failed", cause=str(error))
        return self._due
