"""Simulates trading in a home: the simulated day, with that home's learning loop."""

from collections.abc import Callable
from datetime import date

from steward.data.files.folder import DataFolder
from steward.day.context import MindMaker
from steward.day.simulation import SimulationSummary, run_simulation
from steward.evolution.commands import learning_step
from steward.home import Home


def simulate(
    home: Home,
    data: DataFolder,
    first: date | None,
    last: date | None,
    seed: int,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    mind: MindMaker | None = None,
) -> SimulationSummary:
    return run_simulation(home, data, first, last, seed, on_progress, mind, learning_step(home))
