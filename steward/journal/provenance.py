"""Whether a journal is live or simulated, and the account at the order writer's last tick."""

from dataclasses import dataclass

from steward.journal.columns import adapter
from steward.journal.database import Journal
from steward.journal.records import Snapshot
from steward.market.listings import MemberCount

SURVIVORS = "backtest, survivor universe"
"""Nothing in a folder of prices says that it holds the names that failed."""


@dataclass(frozen=True, slots=True)
class Provenance:
    live: bool
    """Traded forward in time by the daemon. Otherwise it is a simulation, and so a backtest."""
    account: str
    exchange: str
    currency: str
    generated: bool = False
    """The prices are made up."""
    members: MemberCount | None = None
    """Over the whole simulation, if its data has a membership file."""
    masked: bool = False
    """Models saw no names, dates or price levels. That does not show that they recalled none."""

    @property
    def survivors_only(self) -> bool:
        """Whether names that failed may be missing from the prices."""
        complete = self.members is not None and not self.members.unpriced
        return not (self.live or self.generated or complete)

    @property
    def is_simulated(self) -> bool:
        """Whether the broker is ours, and not Alpaca."""
        return self.account.startswith("simulated-")

    @property
    def label(self) -> str:
        """The kind of evidence, to show beside any figure from this record."""
        return self._kind + ", masked" * self.masked

    @property
    def _kind(self) -> str:
        if self.live:
            return "live paper account"
        if self.generated:
            return "backtest on generated prices"
        return SURVIVORS if self.survivors_only else "backtest, point-in-time universe"


def read_provenance(journal: Journal) -> Provenance | None:
    """None until something has traded in this home."""
    text = journal.state("provenance")
    return adapter(Provenance).validate_json(text) if text else None


def record_label(journal: Journal) -> str:
    provenance = read_provenance(journal)
    return provenance.label if provenance else "record of unknown origin"


def write_provenance(journal: Journal, provenance: Provenance) -> None:
    journal.set_state("provenance", adapter(Provenance).dump_json(provenance).decode())


def read_last_snapshot(journal: Journal) -> Snapshot | None:
    """The account at the order writer's last tick."""
    text = journal.state("pulse")
    return adapter(Snapshot).validate_json(text) if text else None


def write_last_snapshot(journal: Journal, snapshot: Snapshot) -> None:
    journal.set_state("pulse", adapter(Snapshot).dump_json(snapshot).decode())
