"""The breaker trips at a check if the true loss is past the limit, and never otherwise."""

from datetime import timedelta

from tests.faults.checks.waits import DOUBT
from tests.faults.wrong_replies import POSITIONS

DAILY_LOSS = 0.03
MARGIN = 0.001
"""A quote is not quite the last trade, and sales cost their spread."""
INTERVAL = timedelta(minutes=30)


class BreakerCheck:
    def __init__(self, checker):
        self.checker, self.account, self.clock = checker, checker.account, checker.clock
        self.run, self.require = checker.run, checker.require

    def day_began(self):
        self.previous_equity, self.halted = self.account.equity(), False
        self.due, self.reached_today = self.checker.session.open, False
        self.provable_since = None
        self.past_the_limit = False
        """Whether it was when a process died, so that the next may read back a fair trip."""
        self.not_a_return = 0
        """Today's change in equity from transfers, and from events that the broker ignores."""
        self.leeway = 0
        """Money that the day's return may fairly count or not."""

    def losses(self):
        """The least and the most that the day's loss can fairly be said to be in this tick."""
        unseen = self.checker.unseen_fills
        leeway = self.leeway + sum(
            fill.shares * abs(self.account.price(fill.symbol) - float(fill.price))
            for fill in unseen
        )
        moments = {self.checker.began, self.clock.now()}
        if self.checker.unquoted and self.run.replies.showing("positions stale"):
            moments.add(self.run.replies.active["positions stale"])
        start = self.previous_equity + self.not_a_return
        losses = [
            (start - equity + error) / base
            for equity in map(self.account.equity, moments)
            for error in (-leeway, leeway)
            for base in (start, self.previous_equity)
        ]
        return min(losses), max(losses)

    def loss_reached_the_limit(self):
        return self.halted or self.past_the_limit or self.losses()[1] > DAILY_LOSS - MARGIN

    def purchase(self, key):
        tripped = self.checker.today("select 1 from breaker_checks where tripped and day = ?")
        self.require(not tripped and not self.halted, "after the breaker", key)
        self.require(self.losses()[0] < DAILY_LOSS + MARGIN / 2, "daily loss", key)

    def tick_ended(self, wake):
        checker, view = self.checker, self.run.trader.writer.view
        session, calendar = checker.session, checker.scenario.calendar
        if self.halted or not session.open <= self.clock.now() or checker.began >= session.close:
            return
        self.reached_today = self.reached_today or self.loss_reached_the_limit()
        if view and view.book.halted and view.snapshot.at >= checker.began:
            self.note_trip()
            return
        if checker.began >= self.due and calendar.is_open(checker.began):
            self.judge_check()
        if session.lunch and session.lunch[0] <= self.due < session.lunch[1]:
            self.due = session.lunch[1]
        if self.provable_since or self.clock.now() < self.due < session.close:
            latest = max(self.due, self.clock.now() + timedelta(seconds=DOUBT))
            self.require(wake <= latest, "no trip", "sleeps past the check")

    def judge_check(self):
        """A check stays due while the loss is past the limit and the writer cannot know it."""
        checker, session, loss = self.checker, self.checker.session, self.losses()[0]
        if loss > DAILY_LOSS + MARGIN:
            unpriced = self.run.replies.showing(*POSITIONS) and checker.unquoted & set(checker.held)
            shut = not checker.scenario.calendar.is_open(self.clock.now())
            blind = checker.failed_at >= checker.began or unpriced or shut
            self.provable_since = None if blind else self.provable_since or checker.began
            late = not blind and checker.began >= self.provable_since + timedelta(seconds=DOUBT)
            self.require(not late, "no trip", f"down {loss:.2%}")
            return
        self.provable_since = None
        self.due = session.open + ((checker.began - session.open) // INTERVAL + 1) * INTERVAL

    def note_trip(self):
        loss = self.losses()[1]
        self.require(self.loss_reached_the_limit(), "false trip", f"down {loss:.2%}")
        self.halted = True
        self.checker.seen["breaker days"] += 1
        self.checker.sales.sell_out("a true loss", self.checker.scenario.daily, self.provable_since)

    def crashed(self):
        self.provable_since = None
        self.past_the_limit |= self.losses()[1] > DAILY_LOSS - MARGIN
