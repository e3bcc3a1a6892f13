"""Simulates trading in a home: the simulated day, with that home's learning loop and shadows."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import date

from pydantic_core import to_jsonable_python

from steward.data.files.folder import DataFolder
from steward.day.context import MindMaker
from steward.day.simulation import SimulationSummary, read_checkpoint, run_simulation
from steward.evolution.commands import learning_step
from steward.home import Home
from steward.overrides import Overrides, merged, refuse_repeated_flags, with_overrides
from steward.settings import as_given, with_flags
from steward.shadows.folders import shadow_folders
from steward.shadows.settings import configured_shadows
from steward.shadows.simulated import SimulatedShadows


def overridden(home: Home, given: Overrides, **flags: object) -> tuple[Home, Overrides]:
    """The home as `simulate` runs it, and the overrides in force. Earlier ones stay in force."""
    refuse_repeated_flags(given, **flags)
    earlier: Overrides = {}
    if home.exists:
        with home.journal() as journal:
            if checkpoint := read_checkpoint(journal):
                earlier = checkpoint.overrides_on(date.max)
    replacing = {name: value for name, value in flags.items() if value and name in earlier}
    overrides = merged(earlier, given, as_given(replacing))
    settings = with_overrides(home.settings, overrides, "--set") if overrides else home.settings
    return Home(home.path, with_flags(settings, **flags)), to_jsonable_python(overrides)


def simulate(
    home: Home,
    data: DataFolder,
    first: date | None,
    last: date | None,
    seed: int,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    mind: MindMaker | None = None,
    overrides: Overrides | None = None,
) -> SimulationSummary:
    """`mind` stands in for the account's own, and for its shadows'."""
    configured = configured_shadows(home.settings, home.settings.shadows)
    learn = learning_step(home)
    with closing(SimulatedShadows(home, configured, mind)) as shadows:
        followers = shadows if configured or shadow_folders(home) else None
        summary = run_simulation(
            home, data, first, last, seed, on_progress, mind, learn, followers, overrides
        )
    return replace(summary, stopped_shadows=shadows.failures)
