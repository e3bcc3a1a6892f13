"""Simulates trading in a home: the simulated day, with that home's learning loop and shadows."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import date

from pydantic_core import to_jsonable_python

from steward.agents.desks.catalogue import user_sources
from steward.agents.masking.mapping import unmaskable
from steward.agents.masking.probe import masking_caveats, store_scores
from steward.agents.prompts import Prompts
from steward.data.files.folder import DataFolder
from steward.day.checkpoint import read_checkpoint
from steward.day.context import MindMaker
from steward.day.simulation import run_simulation
from steward.day.simulation_summary import SimulationSummary
from steward.day.trader import STEPS
from steward.errors import InputError
from steward.evolution.commands import learning_step
from steward.home import Home
from steward.journal.records import Step
from steward.journal.tables import DecisionRow
from steward.llm.client import resumable_client
from steward.overrides import Overrides, merged, refuse_repeated_flags, with_overrides
from steward.replay.arm import Arm
from steward.replay.masks import probe_days
from steward.replay.recording import Recording
from steward.settings import as_given
from steward.shadows.simulated import SimulatedShadows

NO_MASKED_SWEEP = (
    "A sweep cannot be masked. Simulate each value with --mask in a home of its own, or make it a "
    "shadow, which is masked with its account."
)


def overridden(
    home: Home, given: Overrides, masked: bool, **flags: object
) -> tuple[Home, Overrides]:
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
    home = Home(home.path, settings).with_flags(**flags)
    # A user's desk or signal, the account's or a shadow's, is refused before anything is recorded.
    for each in home.settings.of_each_account() if masked else ():
        if sources := user_sources(each.desk, each.desks):
            raise unmaskable(next(iter(sources.values())))
    return home, to_jsonable_python(overrides)


def simulate(
    home: Home,
    data: DataFolder,
    first: date | None,
    last: date | None,
    seed: int,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    mind: MindMaker | None = None,
    overrides: Overrides | None = None,
    masked: bool = False,
) -> SimulationSummary:
    """`mind` stands in for the account's own, and for its shadows'."""
    # The reflector's digest is of named days and symbols, and its learnings would pass them on.
    learn = STEPS[Step.LEARNING] if masked else learning_step(home)
    with closing(SimulatedShadows(home, home.settings.enabled_shadows(), mind)) as shadows:
        summary = run_simulation(
            home, data, first, last, seed, on_progress, mind, learn, shadows, overrides, masked
        )
    summary = replace(summary, stopped_shadows=shadows.failures)
    return _with_probe(home, summary, seed) if masked else summary


def _with_probe(home: Home, summary: SimulationSummary, seed: int) -> SimulationSummary:
    """It spends from the research cap, and its replies are kept, as a replay's are."""
    models, failure = home.settings.models, []
    with home.journal() as journal:
        recording, arm = Recording(journal), Arm(Prompts.shipped(), models)
        days = sorted(set(journal.values(DecisionRow.day)))
        client = resumable_client(models, home.environ, home.path, "probe")
        try:
            scores = probe_days(recording, days, [arm], seed, client.send) or ()
        except InputError as error:
            scores, failure = (), [f"The probe did not finish. {error}"]
        store_scores(journal, scores)
    caveats = *summary.caveats, *masking_caveats(scores), *failure
    return replace(summary, probe=scores, caveats=caveats)
