"""Where learnings are tried: the minds, the money and the time that one run of the loop has."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steward.agents.mind import Answer, Mind, Question, RuleMind
from steward.agents.prompts import Prompts
from steward.agents.role import R
from steward.day.settings import DaySettings
from steward.deadline import Deadline
from steward.errors import InputError
from steward.evolution.schedule import Look
from steward.market.clock import WallClock
from steward.memory.journal import Journal
from steward.memory.records import MindKind
from steward.replay.engine.arm import Arm
from steward.replay.engine.recording import Recording
from steward.replay.experiment.purse import Purse
from steward.replay.experiment.trial import Trial, run_trial

# Rules have no noise to average out, and the quarter's end has to stay cheap in a simulation.
_RULE_DAYS = 5
# Far above any experiment's, so that a verdict never rests on replies that someone has picked over.
_REPEAT = 1_000_000


@dataclass(frozen=True, slots=True)
class _Timed:
    mind: Mind
    deadline: Deadline

    @property
    def kind(self) -> MindKind:
        return self.mind.kind

    def answer(self, question: Question[Any, R]) -> Answer[R]:
        if not self.deadline.remaining:
            raise InputError("Its time ran out. Every reply so far is kept.")
        return self.mind.answer(question)


class Bench:
    """Out of money or time, or with the provider down, it raises InputError.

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
        self._recording, self._deadline = Recording(journal), Deadline(seconds)
        # The dollars are real under a simulated clock too, so the cap goes by the real day.
        self._purse = Purse(home, self._models, environ, WallClock(), purpose="learning")

    def reflector(self, prompts: Prompts, attempt: int) -> Mind:
        return RuleMind() if self.kind is MindKind.RULE else self._mind(self._arm(prompts), attempt)

    def trial(self, look: Look, without: Prompts, with_it: Prompts) -> Trial:
        rules = self.kind is MindKind.RULE
        return run_trial(
            self._recording,
            look.days[-_RULE_DAYS:] if rules else look.days,
            self._arm(without),
            self._arm(with_it),
            self._mind,
            repeat=_REPEAT,
            workers=1 if rules else self._models.concurrency,
        )

    def _arm(self, prompts: Prompts) -> Arm:
        return Arm(prompts, self._models, self.kind)

    def _mind(self, arm: Arm, repeat: int) -> Mind:
        return _Timed(self._purse(arm, repeat), self._deadline)
