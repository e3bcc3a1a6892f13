"""The types of the journal's columns, other than those that the core defines."""

from dataclasses import astuple, dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from operator import add
from typing import Annotated, Any, ClassVar, Protocol, TypeVar

from pydantic import BeforeValidator

from steward.core.lots import ClosedLot, Lot
from steward.core.orders import Cause, Fill


class Step(StrEnum):
    PREMARKET = "premarket"
    MORNING = "morning"
    MIDDAY = "midday"
    CLOSE_REVIEW = "close_review"
    CLOSE = "close"
    EVENING = "evening"
    LEARNING = "learning"


class StepStatus(StrEnum):
    STARTED = "started"
    DONE = "done"
    FAILED = "failed"
    MISSED = "missed"


class MindKind(StrEnum):
    RULE = "rule"
    MODEL = "model"


class Outcome(StrEnum):
    """How a question to a role ended."""

    REPORTED = "reported"
    ABSTAINED = "abstained"
    FAILED = "failed"


class Stance(StrEnum):
    BULLISH = "bullish"
    NEUTRAL = "neutral"
    BEARISH = "bearish"

    @property
    def sign(self) -> int:
        return (self is Stance.BULLISH) - (self is Stance.BEARISH)


MARKET = ""
"""The symbol of an opinion about the whole market."""


@dataclass(frozen=True, slots=True)
class Opinion:
    """What any role's report says about one symbol, in terms that code can score."""

    symbol: str
    score: float
    """From -1, most bearish, to 1."""
    label: str
    """The role's own word, such as "strong_buy" or "risk_off"."""
    note: str = ""
    price_target: float | None = None
    lasts_days: int | None = None
    """For a change of state, the calendar days for which it stays in force."""

    @property
    def stance(self) -> Stance:
        return stance_of(self.score)


def stance_of(score: float) -> Stance:
    return Stance.BULLISH if score > 0 else Stance.BEARISH if score < 0 else Stance.NEUTRAL


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    """Not counting those read from or written to the cache."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True, slots=True)
class ModelCall:
    """The particulars of one call to a model, apart from the two prompt texts."""

    provider: str
    requested_model: str
    effort: str | None
    max_tokens: int
    model: str = ""
    """The one that answered."""
    reply: str = ""
    stop_reason: str = ""
    usage: Usage = Usage()
    cost: Decimal = Decimal(0)
    latency_ms: int = 0
    retries: int = 0
    temperature: float | None = None
    seed: int | None = None
    unanswered: tuple[str, ...] = ()
    """Symbols that the model was asked about, and for which its report has no usable entry."""
    saved: Decimal = Decimal(0)
    """What the reply cost another account, where a shadow reused it. `cost` is then 0."""


@dataclass(frozen=True, slots=True)
class PendingSplit:
    """A split that the broker's share count does not show yet."""

    day: date
    ratio: float
    shares: int = 0
    """Those held when it took effect."""
    price: float | None = None
    """What a new share was worth then."""


def _fill(stored: dict[str, Any]) -> dict[str, Any]:
    """Marks the estimated prices in what 1.0.0 stored, which had no field for that.

    It inferred a fill from a change in the broker's position, and stored it as an outside trade
    with no order.
    """
    return {"estimated": stored["cause"] == Cause.OUTSIDE and not stored["client_id"]} | stored


def _lot(stored: Any) -> Any:
    """The lots of 1.0.0 name no order, so each one bought or sold outside counts as estimated."""
    if not isinstance(stored, dict):
        return stored
    return {
        "estimated": not stored["goal_key"] or stored.get("closed_by") == Cause.OUTSIDE
    } | stored


StoredFill = Annotated[Fill, BeforeValidator(_fill)]
StoredLot = Annotated[Lot, BeforeValidator(_lot)]
StoredClosedLot = Annotated[ClosedLot, BeforeValidator(_lot)]


@dataclass(frozen=True, slots=True)
class Holding:
    """The order writer's own account of one symbol."""

    lots: tuple[StoredLot, ...] = ()
    stop: Decimal | None = None
    priced_since: datetime | None = None
    """When it was opened or last split. A stop decided before then is about other prices."""
    split_on: date | None = None
    pending_split: PendingSplit | None = None
    restated_at: datetime | None = None
    """When a split, a spin-off or a dividend last changed its stop."""
    short: int = 0
    """Shares that the owner has sold short."""

    @property
    def shares(self) -> int:
        return sum(lot.shares for lot in self.lots)

    @property
    def ratio_to_none(self) -> float | None:
        """The ratio of an awaited reverse split that leaves no whole share."""
        split = self.pending_split
        return split.ratio if split and self.shares * split.ratio < 1 else None


@dataclass(frozen=True, slots=True)
class PositionState:
    symbol: str
    shares: int
    mark: float | None
    entry_price: float | None
    """Mean cost of a share, fees included."""
    opened_at: datetime | None
    stop_price: Decimal | None
    """The lowest stop that the broker holds."""
    stop_shares: int
    sector: str
    leverage: float
    set_apart: str | None = None
    """Why it has no price or no agreed count. `mark` is then its last known price."""
    left_to_owner: bool = False

    @property
    def unprotected_shares(self) -> int:
        """Those that should have a stop and have none."""
        return 0 if self.left_to_owner else max(0, self.shares - self.stop_shares)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The account at one tick, by our own sum. It equals the broker's unless there is doubt."""

    at: datetime
    cash: Decimal | None
    equity: Decimal | None
    previous_equity: float | None
    """What the day's loss is measured from."""
    positions: tuple[PositionState, ...]
    doubt: str | None = None
    """How the broker's cash or equity disagrees with the journal. Nothing is bought meanwhile."""
    fractions: dict[str, Decimal] = field(default_factory=dict)
    """Parts of a share, which are never traded and have no stop."""

    def weight(self, position: PositionState) -> float:
        return position.shares * (position.mark or 0) / float(self.equity) if self.equity else 0.0

    @property
    def caveats(self) -> list[str]:
        """Sentences that belong beside its equity."""
        found = [f"The broker's figures are in doubt: {self.doubt}"] if self.doubt else []
        for p in self.positions:
            if p.set_apart:
                value = f"at its last price, {p.mark:,.2f}" if p.mark else "with no known price"
                found.append(f"{p.symbol} is set apart {value}: {p.set_apart}")
        return [f"{sentence.removesuffix('.')}." for sentence in found]

    @property
    def day_return(self) -> float | None:
        equity, previous = self.equity, self.previous_equity
        return float(equity) / previous - 1 if equity and previous else None

    @property
    def invested(self) -> float:
        return sum(self.weight(position) for position in self.positions)

    @property
    def net_exposure(self) -> float:
        return sum(self.weight(position) * position.leverage for position in self.positions)


class Command(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    FLATTEN = "flatten"
    LOCK = "lock"
    UNLOCK = "unlock"
    WRITE_OFF = "write_off"
    RENAME = "rename"
    LEAVE = "leave"
    """Leave a holding to the account's owner."""
    MANAGE = "manage"
    """Undo `LEAVE`."""


class EventKind(StrEnum):
    BREAKER = "breaker"
    FLAT = "flat"
    BARE_HOLDING = "bare_holding"
    STUCK_CANCEL = "stuck_cancel"
    OUTSIDE_TRADE = "outside_trade"
    SPLIT = "split"
    BAD_ACCOUNT = "bad_account"
    DOUBT_ENDED = "doubt_ended"
    BROKER_DOWN = "broker_down"
    BROKER_UP = "broker_up"
    JOURNAL_DOWN = "journal_down"
    COMMAND = "command"
    LEARNING = "learning"
    SET_APART = "set_apart"
    RECONCILED = "reconciled"
    CORPORATE_ACTION = "corporate_action"
    CORRECTION = "correction"
    LOST_ORDER = "lost_order"
    OWNER_ORDER = "owner_order"
    STOP_MOVED = "stop_moved"
    DOUBTFUL_CHECK = "doubtful_check"
    DRAWDOWN = "drawdown"
    FRACTION = "fraction"
    LOW_DISK = "low_disk"
    CANNOT_BUY = "cannot_buy"


class RecordedInput(Protocol):
    journal_key: ClassVar[str]
    """Names the type in the `inputs` table. Journals hold it, so it never changes."""


Input = TypeVar("Input", bound=RecordedInput)
