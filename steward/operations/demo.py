"""The demo: rule minds on a generated market, in a home of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from steward.atomic import write_atomically
from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.day.simulation_summary import SimulationSummary
from steward.home import Home
from steward.operations.simulate import simulate
from steward.settings import Settings
from steward.settings_file import template

_FIRST = date(2025, 1, 2)
_APPLY = "rules_apply_learnings"


@dataclass(frozen=True, slots=True)
class Demo:
    last: date
    data: str
    """The market's folder, which also tells whose home it is."""
    subfolder: str
    """For its home, where the folder that was asked for is another's."""
    seed: int = 1


# Long enough to cross a quarter's end, short enough to wait for.
QUARTER = Demo(date(2025, 4, 11), "generated-market", "demo")
YEAR = Demo(date(2025, 12, 31), "generated-year", "year")


def demo_home(path: Path, demo: Demo = QUARTER) -> Home:
    """That folder if it is free or already this demo's, and otherwise one inside it."""
    home = Home(path, Settings())
    while (home.exists or home.settings_path.exists()) and not (home.path / demo.data).is_dir():
        home = Home(home.path / demo.subfolder, Settings())
    return home


def run_demo(home: Home, demo: Demo, on_progress: Callable[[int, int], None]) -> SimulationSummary:
    """Run again, it resumes, or finds that there is nothing left to do."""
    folder = home.path / demo.data
    if not home.exists:
        write_market(folder, seed=demo.seed, first=_FIRST, last=demo.last)
        settings = template().replace(f"# {_APPLY} = false", f"{_APPLY} = true")
        write_atomically(home.settings_path, settings.encode())
    # It reads no other setting, so it never pays for a model. A demo of 1.0.0 lacks this one.
    applies = Home(home.path).settings.rules_apply_learnings
    home = Home(home.path, Settings(rules_apply_learnings=applies))
    home.create()
    data = open_data(folder, home.settings.market)
    return simulate(home, data, _FIRST, demo.last, demo.seed, on_progress)
