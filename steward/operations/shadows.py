"""The shadows of a home against its account, and the home of one of them."""

from contextlib import suppress

from steward.errors import InputError
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.provenance import read_provenance
from steward.shadows.comparison import ShadowComparison, ShadowReport, compare_shadows
from steward.shadows.folders import shadow_folders


def shadow_report(home: Home, journal: Journal, ended: bool = False) -> ShadowReport:
    """With `ended`, also the records of shadows that were removed or changed."""
    found = compare_shadows(home, journal, ended)
    started = {folder.name for folder in shadow_folders(home)}
    with suppress(InputError):  # The records stand, whatever has happened to steward.toml.
        found += [
            ShadowComparison(shadow.name, overrides=dict(shadow.overrides))
            for shadow in home.settings.enabled_shadows()
            if shadow.name not in started
        ]
    provenance = read_provenance(journal)
    return ShadowReport(found, provenance.label if provenance else "")


def shadow_home(home: Home, name: str) -> Home:
    """A shadow's folder, which commands that read a journal take as a home."""
    folders = {f.name: f for f in shadow_folders(home) if f.journal_path.is_file()}
    if name not in folders:
        home.journal().close()
        known = f"Use one of: {', '.join(folders)}." if folders else "None has traded here yet."
        raise InputError(f"No shadow called {name[:50]!r} has a record in {home.path}. {known}")
    return Home(folders[name].path)
