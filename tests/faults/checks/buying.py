"""Doubt passes: a day on which nothing could be bought needs a lasting fault to excuse it."""

from datetime import UTC, datetime, timedelta

# The longest that the writer takes to believe the broker again, and that a purchase may wait.
_RECOVERY, _GOAL_LIFE = timedelta(minutes=6), timedelta(minutes=15)

# A step's rules judge the account as it was when the step last read it.
_REFUSALS = """
    select ifnull((select max(at) from inputs where day = a.day and step = a.step), at),
    symbol, reason from adjustments a
    where day = ? and reason in ('bad_account', 'daily_loss', 'halted', 'paused', 'locked')
"""
_UNSENT = """
    select goal_ends.at, goals.symbol, 'no order before its deadline' from goals
    join goal_ends on goal_key = key
    where goals.day = ? and goal ->> 'shares' > goal ->> 'held' and reason = 'deadline'
"""
_NO_MORNING = """
    select at, '', 'the morning step: ' || detail from steps
    where day = ?1 and step = 'morning' and status = 'failed' and not exists
    (select 1 from steps where day = ?1 and step = 'morning' and status = 'done')
"""


class BuyingCheck:
    def __init__(self, checker):
        self.checker = checker
        self.excused = []
        """Periods in which a lasting fault may stop all buying."""
        self.barred = set()
        """Symbols that a lost order, an unapplied split or a delisting keeps from being bought."""

    def day_began(self):
        self.bought = False

    def excuse(self, until):
        self.excused.append((self.checker.clock.now(), until + _RECOVERY))

    def day_ended(self):
        checker = self.checker
        if self.bought:
            return
        checker.seen["days with no purchase"] += 1
        for query in (_REFUSALS, _UNSENT, _NO_MORNING):
            for text, symbol, reason in checker.today(query):
                at = datetime.fromisoformat(text).replace(tzinfo=UTC)
                since = at - _GOAL_LIFE if query is _UNSENT else at
                excused = any(start <= at and since <= end for start, end in self.excused)
                excused |= symbol in self.barred and reason != "bad_account"
                excused |= reason in ("daily_loss", "halted") and checker.breaker.reached_today
                excused |= query is _UNSENT and symbol in checker.stops.stuck_today
                if not excused:
                    checker.require(False, "nothing bought", f"{symbol} {reason} ({at:%T})")
                    return
