"""Simulates trading in a home: the simulated day, with that home's learning loop and shadows."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import date

from steward.data.files.folder import DataFolder
from steward.day.context import MindMaker
from steward.day.simulation import SimulationSummary, run_simulation
from steward.evolution.commands import learning_step
from steward.home import Home
from steward.shadows.folders import shadow_folders
from steward.shadows.settings import configured_shadows
from steward.shadows.simulated import SimulatedShadows


def simulate(
    home: Home,
    data: DataFolder,
    first: date | None,
    last: date | None,
    seed: int,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    mind: MindMaker | None = None,
) -> SimulationSummary:
    """`mind` stands in for the account's own, and for its shadows'."""
    configured = configured_shadows(home.settings, home.settings.shadows)
    learn = learning_step(home)
    with closing(SimulatedShadows(home, configured, mind)) as shadows:
        followers = shadows if configured or shadow_folders(home) else None
        summary = run_simulation(home, data, first, last, seed, on_progress, mind, learn, followers)
    return replace(summary, stopped_shadows=shadows.failures)
