"""Evaluates learnings by replay, within the money and the time that one run of the loop has."""

import math
from collections.abc import Mapping
from pathlib import Path

from steward.agents.mind import Mind, RuleMind
from steward.agents.models.mind import ModelMind
from steward.agents.prompts import Prompts
from steward.day.settings import DaySettings
from steward.evolution.schedule import ReviewPoint
from steward.journal.database import Journal
from steward.journal.records import MindKind
from steward.llm.client import resumable_client
from steward.replay.arm import Arm, model_minds
from steward.replay.experiment.trial import Trial, run_trial
from steward.replay.recording import Recording

# Rules have no noise to average out, and the quarter's end has to stay cheap in a simulation.
_RULE_DAYS = 5
# Far above any experiment's, so that a verdict never rests on replies that someone has picked over.
_REPEAT = 1_000_000


class Evaluator:
    """Replays learnings. Raises InputError when out of money or time, or the provider is down.

    Replies are kept as they come, so the next run pays only for the rest.
    """

    def __init__(
        self,
        home: Path,
        settings: DaySettings,
        environ: Mapping[str, str],
        journal: Journal,
        seconds: float = math.inf,
    ) -> None:
        self.kind, self._models = settings.mind, settings.models
        self._recording = Recording(journal)
        self._client = resumable_client(self._models, environ, home, "learning", seconds=seconds)

    def reflector(self, prompts: Prompts, attempt: int) -> Mind:
        if self.kind is MindKind.RULE:
            return RuleMind()
        return ModelMind(self._client, self._models, prompts, attempt)

    def trial(self, point: ReviewPoint, without: Prompts, with_it: Prompts) -> Trial:
        rules = self.kind is MindKind.RULE
        return run_trial(
            self._recording,
            point.days[-_RULE_DAYS:] if rules else point.days,
            self._arm(without),
            self._arm(with_it),
            model_minds(self._client),
            repeat=_REPEAT,
            workers=1 if rules else self._models.concurrency,
        )

    def _arm(self, prompts: Prompts) -> Arm:
        return Arm(prompts, self._models, self.kind)
