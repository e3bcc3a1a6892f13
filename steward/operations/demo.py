"""The demo: rule minds on a generated market, in a home of its own."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from steward.data.generated.market import write_market
from steward.day.simulation import SimulationSummary, open_data
from steward.home import Home
from steward.operations.simulate import simulate
from steward.settings import Settings

# Long enough to cross a quarter's end, short enough to wait for.
_FIRST, _LAST = date(2025, 1, 2), date(2025, 4, 11)
_SEED = 1
_DATA = "generated-market"


def demo_home(path: Path) -> Home:
    """That folder if it is free or already a demo's, and otherwise `demo` inside it."""
    home = Home(path, Settings())
    while (home.exists or home.settings_path.exists()) and not (home.path / _DATA).is_dir():
        home = Home(home.path / "demo", Settings())
    return home


def run_demo(home: Home, on_progress: Callable[[int, int], None]) -> SimulationSummary:
    """Run again, it resumes, or finds that there is nothing left to do."""
    folder = home.path / _DATA
    if not home.exists:
        write_market(folder, seed=_SEED, first=_FIRST, last=_LAST)
    home.create()
    data = open_data(folder, home.settings.market)
    return simulate(home, data, _FIRST, _LAST, _SEED, on_progress)
