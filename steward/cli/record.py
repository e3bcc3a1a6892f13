"""Opens the record that a command reads: the home's, a shadow's or a bundle's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from steward.errors import InputError

if TYPE_CHECKING:
    from steward.home import Home
    from steward.journal.database import Journal


@contextmanager
def chosen_record(home: Path, shadow: str | None, bundle: Path | None) -> Iterator["Journal"]:
    if bundle is None:
        with open_home(home, shadow).journal() as journal:
            yield journal
        return
    if shadow is not None:
        raise InputError("A bundle holds no shadows. Leave out either --shadow or --bundle.")
    from steward.operations.bundle_record import open_record
    from steward.replay.bundle import reporting_damage

    with open_record(bundle.expanduser()) as (journal, _), reporting_damage(bundle):
        yield journal


def open_home(home: Path, shadow: str | None = None) -> "Home":
    """The import waits until now, so that --help stays quick."""
    from steward.home import Home

    if shadow is None:
        return Home(home)
    from steward.operations.shadows import shadow_home

    return shadow_home(Home(home), shadow)
