"""Which simulation a home holds and how far it has got, and whether a run may continue it."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime

from steward.data.files.folder import DataFolder
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.columns import adapter
from steward.journal.database import Journal
from steward.journal.provenance import read_provenance
from steward.journal.tables import CloseRow
from steward.market.calendar import Calendar
from steward.overrides import Overrides, describe

_STATE = "simulation"
_CASH = "starting_cash"


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Which simulation a home holds, and how far it has got."""

    first: date
    last: date
    seed: int
    prices: str
    """A fingerprint of the prices through `last`."""
    now: datetime
    broker: str | None = None
    data: str = ""
    """Where the prices were last read from."""
    overrides: dict[date, Overrides] = field(default_factory=dict)
    """Those of `--set`, by the day from which they hold."""
    masked: bool = False

    def overrides_on(self, day: date) -> Overrides:
        return next((own for since, own in reversed(self.overrides.items()) if since <= day), {})


def read_checkpoint(journal: Journal) -> Checkpoint | None:
    stored = journal.state(_STATE)
    return adapter(Checkpoint).validate_json(stored) if stored else None


def write_checkpoint(journal: Journal, checkpoint: Checkpoint) -> None:
    journal.set_state(_STATE, adapter(Checkpoint).dump_json(checkpoint).decode())


def starting_checkpoint(
    home: HomeFolder[TraderSettings], journal: Journal, data: DataFolder, new: Checkpoint
) -> Checkpoint:
    """The `new` one, or the home's own. Raises InputError if that is of another simulation."""
    first, calendar = new.first, Calendar(home.settings.market.exchange)
    provenance, checkpoint = read_provenance(journal), read_checkpoint(journal)
    if provenance and provenance.live:
        raise InputError(f"{home.path} holds a live account. Simulate in another, with --home.")
    if checkpoint is None:
        return new
    if new.masked != checkpoint.masked:
        held, fix = ("an unmasked", "Leave out") if new.masked else ("a masked", "Add")
        raise InputError(
            f"{home.path} holds {held} simulation. {fix} --mask, or use another --home."
        )
    differences = {
        "seed": new.seed != checkpoint.seed,
        "first day": not checkpoint.first <= first <= calendar.session_after(checkpoint.last).day,
        "prices": data.fingerprint(checkpoint.last) != checkpoint.prices,
        "exchange": provenance is not None and provenance.exchange != calendar.exchange,
    }
    if differing := [name for name, differs in differences.items() if differs]:
        raise InputError(
            f"{home.path} already holds a simulation from {checkpoint.first} with seed "
            f"{checkpoint.seed}, and this one differs in its {' and '.join(differing)}. Give it a "
            f"home of its own, such as --home {home.path.name}-{first.year}."
        )
    if new.last <= checkpoint.last:
        return checkpoint
    return replace(checkpoint, last=new.last, prices=new.prices)


def noting_overrides(
    checkpoint: Checkpoint,
    overrides: Overrides,
    home: HomeFolder[TraderSettings],
    journal: Journal,
    first: date,
) -> Checkpoint:
    """Other overrides begin only with days that are new, so no result passes for theirs."""
    if overrides == (before := checkpoint.overrides_on(date.max)):
        return checkpoint
    if started := read_checkpoint(journal):
        held = f"{home.path} holds a simulation through {started.last}, with "
        held += describe(before) or "no overrides"
        if first <= started.last or not journal.count(CloseRow, day=started.last):
            following = Calendar(home.settings.market.exchange).session_after(started.last).day
            raise InputError(
                f"{held}. To trade those days with other settings, use another --home, a list of "
                "values, or `steward replay --closed-loop --set`. To change them from here on, let "
                f"it finish and go on with --from {following}."
            )
        if overrides.get("simulation", {}).get(_CASH) != before.get("simulation", {}).get(_CASH):
            raise InputError(f"{held}. For other starting cash, use another --home.")
    return replace(checkpoint, overrides=checkpoint.overrides | {first: overrides})
