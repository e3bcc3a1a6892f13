"""The order writer's own records of the account, which all of its parts share."""

from steward.execution.balance import Balance
from steward.execution.bookkeeper import Bookkeeper
from steward.execution.corporate_actions import CorporateActions
from steward.execution.goals import Goals
from steward.execution.holdings import Holdings
from steward.execution.outbox import Outbox
from steward.execution.tracker import OrderTracker
from steward.journal.database import Journal


class AccountRecords:
    """Read from the journal at a start. Every later change goes back through `outbox`."""

    def __init__(self, journal: Journal, outbox: Outbox) -> None:
        self.outbox = outbox
        self.holdings = Holdings(journal, outbox)
        self.balance = Balance(journal, outbox, self.holdings)
        self.tracker = OrderTracker(journal, outbox, self.balance.record)
        self.goals = Goals(journal, outbox)
        self.actions = CorporateActions(outbox, self.holdings, self.balance)
        self.bookkeeper = Bookkeeper(outbox, self.holdings, self.balance, self.actions, self.goals)
