"""One desk, one seed: the real trading day in a scratch home, read back as a `DeskRun`."""

import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import fmean
from typing import Any

from steward.agents.desks.catalogue import runnable_sources
from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.models.costs import estimate_request
from steward.agents.models.mind import build_request
from steward.agents.noise import NoisyMind
from steward.agents.prompts import Prompts
from steward.agents.role import R
from steward.agents.user.names import UserSource
from steward.day.simulation import run_simulation
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.database import Journal
from steward.journal.records import MindKind, Outcome
from steward.journal.tables import CallRow
from steward.llm.prices import find_price
from steward.llm.settings import ModelSettings
from steward.studies.compare.desk_run import DeskConfig, DeskRun, ModelCost, read_run
from steward.studies.jobs.fail_fast import FailFast, RunStopped
from steward.studies.jobs.inputs import JobInputs, SimulationFiles
from steward.studies.journal_window import read_window

# Pricing every question would take as long as the simulation.
_PRICE_EVERY = 10


@dataclass(frozen=True, slots=True)
class Rerun:
    """With the data, all that decides a run. It holds nothing private, since it may travel."""

    entrant: DeskConfig
    seed: int
    first: date
    last: date
    settings: TraderSettings

    @property
    def user_sources(self) -> list[UserSource]:
        return runnable_sources(self.settings.desk, self.settings.desks)

    def by_rule(self, inputs: JobInputs) -> DeskRun:
        assert inputs.files is not None
        mind = _PricedRuleMind(NoisyMind(self.entrant.noise, self.seed), self.settings.models)
        return self._trade(inputs.files, mind)

    def by_model(self, files: SimulationFiles, model: Mind) -> DeskRun:
        try:
            return self._trade(files, FailFast(model))
        except RunStopped as stop:
            raise InputError(str(stop)) from None

    def _trade(self, files: SimulationFiles, mind: Mind) -> DeskRun:
        with tempfile.TemporaryDirectory(prefix="steward-compare-") as scratch:
            home = HomeFolder(Path(scratch), lambda: files.with_factor_file(self.settings))
            Journal(home.journal_path).close()
            summary = run_simulation(
                home, files.data, self.first, self.last, self.seed, mind=lambda *_: mind
            )
            with home.journal() as journal, journal.batch():
                if (window := read_window(journal)) is None:
                    raise InputError(
                        f"The data has no closing price from {self.first} to {self.last}. Choose "
                        "other dates; `steward data check` shows the gaps."
                    )
                costs = journal.values(
                    CallRow.cost_micros, outcome=set(Outcome) - {Outcome.ABSTAINED}
                )
                dollars = mind.dollars() if isinstance(mind, _PricedRuleMind) else sum(costs) / 1e6
                cost = ModelCost(len(costs), dollars, summary.failures)
                return read_run(window, self.settings, cost)


class _PricedRuleMind:
    """A rule mind that notes what models would charge for the same questions."""

    kind = MindKind.RULE

    def __init__(self, mind: Mind, models: ModelSettings) -> None:
        self._mind, self._models, self._prompts = mind, models, Prompts.shipped()
        self._calls = Counter[str]()
        self._prices: dict[str, list[float]] = defaultdict(list)

    def answer(self, question: AgentRequest[Any, R]) -> AgentResult[R]:
        name = question.role.name
        if self._calls[name] % _PRICE_EVERY == 0:
            request = build_request(question, self._models, self._prompts)
            if find_price(request.model, request.provider_name, self._models):
                self._prices[name].append(float(estimate_request(request, self._models)))
        self._calls[name] += 1
        return self._mind.answer(question)

    def dollars(self) -> float | None:
        if self._calls.keys() - self._prices.keys():
            return None
        return sum(count * fmean(self._prices[name]) for name, count in self._calls.items())
