"""Carries out the operator's commands, and the breaker's order to sell everything."""

from decimal import Decimal

from steward.core.limits import Limits
from steward.core.orders import Cause, Side
from steward.core.reasons import Reason
from steward.core.rules import Refusal
from steward.execution.account_state import AccountState
from steward.execution.corporate_actions import CorporateActions
from steward.execution.outbox import Outbox
from steward.execution.share_check import estimated_fill
from steward.journal.commands import Restrictions
from steward.journal.records import Command, EventKind
from steward.journal.tables import CommandRow


class Commands:
    def __init__(self, outbox: Outbox, actions: CorporateActions, limits: Limits) -> None:
        self._outbox, self._actions, self._limits = outbox, actions, limits
        self._waiting: list[CommandRow] = []
        self.restrictions = Restrictions()

    def receive(self, row: CommandRow, obeyed: bool) -> None:
        self.restrictions = self.restrictions.after([row])
        if not obeyed:
            self._waiting.append(row)

    def obey(self, state: AccountState) -> bool:
        """The breaker and the operator sell through the same goals as everyone else.

        Returns whether a holding was changed, so that it must be reconciled again.
        """
        if state.halted:
            self._liquidate(state, None, Cause.BREAKER, Reason.HALTED)
        changed = False
        for row in self._waiting:
            outcome = self._carry_out(row, state)
            changed |= row.command in (Command.WRITE_OFF, Command.RENAME, Command.MANAGE)
            what = [row.command.capitalize().replace("_", " "), row.symbol, row.new_symbol]
            message = f"{' '.join(filter(None, what))}: {row.reason}"
            message += f". {outcome}" if outcome else ""
            key = str(row.id)
            self._outbox.event(EventKind.COMMAND, message, row.symbol, key=key, alert=bool(outcome))
        self._waiting = []
        return changed

    def check_drawdown(self, state: AccountState, equity: float) -> None:
        """Leave the same pause that an operator would, for `resume` to lift."""
        record, limit = state.balance.record, self._limits.max_drawdown
        record.high_water = max(record.high_water, equity)
        if limit and self.restrictions.paused is None and self._is_past_drawdown(state):
            reason = (
                f"equity is {1 - equity / record.high_water:.1%} under its high of "
                f"{record.high_water:,.2f}, and limits.max_drawdown is {limit:.1%}"
            )
            row = CommandRow(**self._outbox.when(), command=Command.PAUSE, reason=reason)
            self._outbox.stage(row)
            self.restrictions = self.restrictions.after([row])
            message = f"Entries are paused until `steward resume`: {reason}."
            self._outbox.event(EventKind.DRAWDOWN, message, key=f"{record.high_water:.0f}")

    def _is_past_drawdown(self, state: AccountState) -> bool:
        limit, equity = self._limits.max_drawdown, state.balance.equity()
        return bool(limit and equity and equity <= state.balance.record.high_water * (1 - limit))

    def _carry_out(self, row: CommandRow, state: AccountState) -> str | None:
        """Says what could not be done."""
        symbol = row.symbol or ""
        held = state.holdings[symbol].shares
        if row.command is Command.FLATTEN:
            self._liquidate(state, row.symbol, Cause.OPERATOR, Reason.SUPERSEDED)
            return self._left_by_flatten(state, row.symbol)
        if row.command is Command.RESUME and self._is_past_drawdown(state):
            state.balance.record.high_water = state.balance.equity() or 0
        elif row.command is Command.MANAGE and held:
            # The old stop may be far from the price by now.
            state.holdings.restate_stop(symbol, None)
        elif row.command is Command.WRITE_OFF:
            if symbol not in state.findings.set_apart:
                return f"Nothing was done, since {symbol} is not set apart."
            _write_off(symbol, state)
        elif row.command is Command.RENAME and row.new_symbol:
            if not held:
                return f"Nothing was done, since {symbol} is not held."
            listed = (state.replies.positions or {}).get(row.new_symbol)
            if listed and listed.shares <= state.holdings[row.new_symbol].shares:
                _drop_adopted(row.new_symbol, state)
            extra = listed.shares - state.holdings[row.new_symbol].shares if listed else 0
            self._actions.exchange(symbol, row.new_symbol, extra if extra > 0 else held)
            # The broker may go on listing the old symbol, with no price.
            state.balance.record.written_off.append(symbol)
        return None

    def _liquidate(self, state: AccountState, only: str | None, cause: Cause, why: Reason) -> None:
        for s in state.symbol_states():
            if only not in (None, s.symbol) or s.left_to_owner or s.untradable:
                continue
            held = state.holdings[s.symbol].shares
            # Shares that the broker lists and the journal has yet to book go once they are agreed.
            unbooked = s.symbol in state.findings.certain
            if held or unbooked or any(order.ticket.side is Side.BUY for order in s.working):
                price = state.balance.record.prices.get(s.symbol)
                state.goals.liquidate(s.symbol, held, cause, price, state.now)
            elif s.is_buying:
                state.goals.end(s.symbol, Refusal(why))

    def _left_by_flatten(self, state: AccountState, only: str | None) -> str | None:
        for position in (state.replies.positions or {}).values():
            if position.fraction and only in (None, position.symbol):
                message = (
                    f"{position.fraction} of a share of {position.symbol} stays in the account. "
                    "Steward trades whole shares only: sell it at the broker."
                )
                self._outbox.event(EventKind.FRACTION, message, position.symbol)
        kept = [
            f"{s.symbol} ({'left to the owner' if s.left_to_owner else 'not tradable'})"
            for s in state.symbol_states()
            if only in (None, s.symbol) and (s.left_to_owner or s.untradable)
        ]
        return f"Not sold: {', '.join(kept)}." if kept else None


def _write_off(symbol: str, state: AccountState) -> None:
    """The loss is the lot's, and not today's."""
    balance, shares = state.balance, state.holdings.counts().get(symbol, 0)
    balance.exclude_from_return(-shares * balance.record.prices.get(symbol, 0), known_today=True)
    balance.record.written_off.append(symbol)
    if shares:
        state.holdings.fill(estimated_fill(symbol, -shares, Decimal(0), Cause.OPERATOR, state.now))


def _drop_adopted(symbol: str, state: AccountState) -> None:
    """Shares that were adopted as having come from nowhere are the renamed ones."""
    balance = state.balance
    adopted = state.holdings.drop_adopted(symbol)
    # Those of an earlier day are in the close that today's loss is measured from.
    earlier = sum(lot.shares for lot in adopted if balance.is_before_today(lot.opened_at))
    balance.exclude_from_return(-earlier * balance.record.prices.get(symbol, 0))
