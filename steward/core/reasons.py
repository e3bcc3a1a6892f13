"""Why something other than what was asked for happened. The codes are stable."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    meaning: str

    def __new__(cls, code: str, meaning: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_ = code
        member.meaning = meaning
        return member

    # The sizer
    RISK_BUDGET = "risk_budget", "the target is above the size that risks one budget to its stop"
    SMALL_CHANGE = "small_change", "the change is too small to trade"
    BOARD_LOT = "board_lot", "one board lot is more than the target or the risk budget allows"
    ONE_SHARE = "one_share", "one share is more than the target or the risk budget allows"
    NO_VOLATILITY = "no_volatility", "too little history for an ATR, so no stop can be set"
    BAD_TARGET = "bad_target", "the target is repeated or is not a weight"
    STOP_FLOOR = "stop_floor", "the stop that was asked for is nearer the price than is allowed"

    # The blocking rules
    BAD_ACCOUNT = "bad_account", "cash, equity or the value of a holding is unknown or in doubt"
    HALTED = "halted", "the breaker has halted trading for the day"
    DAILY_LOSS = "daily_loss", "the day's loss is at or past the limit"
    PAUSED = "paused", "entries are paused"
    LOCKED = "locked", "the symbol is locked"
    SET_APART = "set_apart", "the symbol has no price, or its shares or an order are in doubt"
    MARKET_CLOSED = "market_closed", "the market is closed"
    NOT_IN_UNIVERSE = "not_in_universe", "the symbol is not in the universe"
    NOT_TRADABLE = "not_tradable", "the broker does not trade the symbol"
    BAD_PRICE = "bad_price", "there is no sane, fresh price"
    NO_STOP = "no_stop", "the purchase has no stop under the market"
    CASH = "cash", "cash would go negative"
    NAME_CAP = "name_cap", "the symbol would pass its cap"
    SECTOR_CAP = "sector_cap", "the sector would pass its cap"
    NET_EXPOSURE = "net_exposure", "net exposure would pass its cap"
    SHORT_SALE = "short_sale", "more shares would be sold than are held"

    # The guards
    COOLDOWN = "cooldown", "the symbol was stopped out today, or within the cooldown"
    ALREADY_HELD = "already_held", "adding to a holding is switched off"
    LOW_CONFIDENCE = "low_confidence", "confidence is under the minimum"
    CONTRADICTION = "contradiction", "a major contradiction is unresolved"
    TRADE_COUNT = "trade_count", "the day's number of trades is used up"
    TOO_SOON = "too_soon", "the symbol was analysed too recently"
    HIGH_VIX = "high_vix", "VIX is above its limit, or unknown"
    ORDER_SIZE = "order_size", "the order is too large for the symbol's volume"
    EARNINGS_SOON = "earnings_soon", "the company is about to report earnings"

    # The Risk Manager
    RISK_REJECTED = "risk_rejected", "the Risk Manager rejected the purchase"
    RISK_SCALED = "risk_scaled", "the Risk Manager scaled purchases down"
    RISK_AMENDED = "risk_amended", "the Risk Manager cut the purchase or raised its stop"
    RISK_UNAVAILABLE = "risk_unavailable", "the Risk Manager failed, so nothing is bought"
    RAISES_RISK = "raises_risk", "ignored, because it would not lower risk"

    # Reviews and the exit policy
    NOT_HELD = "not_held", "the symbol is not held"
    ALREADY_TRIMMED = "already_trimmed", "the holding was already trimmed today"
    NO_TRIGGER = "no_trigger", "code could not confirm a trigger, so nothing was sold"

    # The order planner
    OUTSIDE_COLLAR = "outside_collar", "the price stayed outside the collar"
    DEADLINE = "deadline", "the order did not fill before its deadline"
    BROKER_REFUSED = "broker_refused", "the broker refused the order"
    NOT_SELLABLE = "not_sellable", "shares bought today cannot be sold until the next session"
    STOPPED_OUT = "stopped_out", "the stop was reached first"
    SUPERSEDED = "superseded", "a later decision replaced it"
    JOURNAL_DOWN = "journal_down", "the journal cannot be written"
