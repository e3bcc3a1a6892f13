"""Asks the reflector and replays learnings, within the money and time of one run of the loop."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from steward.agents.mind import AgentRequest, AgentResult, Mind, RuleMind
from steward.agents.models.costs import Estimate
from steward.agents.models.mind import ModelMind
from steward.agents.prompts import Prompts
from steward.agents.roles.meta_reflector import META_REFLECTOR, Reflection, ReflectorBrief
from steward.agents.runner import validated_answer
from steward.agents.typed_learning import TypedLearning
from steward.day.settings import DaySettings
from steward.evolution.by_condition import ConditionTrial, condition_trial
from steward.evolution.schedule import ReviewPoint
from steward.home_folder import HomeFolder
from steward.journal.database import Journal
from steward.journal.records import MindKind
from steward.llm.client import resumable_client
from steward.replay.arm import Arm, ReplayPlan, model_minds
from steward.replay.days import replay_days
from steward.replay.experiment.experiment_runner import ExperimentRunner, RunCallbacks
from steward.replay.experiment.trial import Trial, trial_of
from steward.replay.recording import Recording

# Enough to show that rules did not read it. The quarter's end has to stay cheap in a simulation.
_UNREAD_DAYS = 5
# Far above any experiment's, so that a verdict never rests on replies that someone has picked over.
_REPEAT = 1_000_000


@dataclass(frozen=True, slots=True)
class LearningReplay:
    """The days of one checkpoint, to be run without a learning and with it."""

    point: ReviewPoint
    without: Prompts
    with_it: Prompts
    typed: TypedLearning | None
    joint: bool = False
    """It tries all learnings against none. Only its outcomes are read, so it needs no rerun."""

    def together(self) -> "LearningReplay | None":
        """It and the learnings in force, against none. None if it would be the only one."""
        bare = self.without.without_learnings()
        return None if bare == self.without else replace(self, without=bare, joint=True)


def is_read(settings: DaySettings, typed: TypedLearning | None) -> bool:
    """Whether the minds in use read a learning. Rules read only typed ones, and only if told to."""
    return settings.mind is MindKind.MODEL or (settings.rules_apply_learnings and typed is not None)


class Evaluator:
    """A replay raises InputError when out of money or time, or the provider is down.

    Replies are kept as they come, so the next run pays only for the rest.
    """

    def __init__(
        self, home: HomeFolder[DaySettings], journal: Journal, seconds: float = math.inf
    ) -> None:
        self._home, self._kind, self._models = home, home.settings.mind, home.settings.models
        self._recording = Recording(journal)
        self._client = resumable_client(
            self._models, home.environ, home.path, "learning", seconds=seconds
        )

    def reflect(
        self, brief: ReflectorBrief, prompts: Prompts, attempt: int
    ) -> AgentResult[Reflection]:
        mind: Mind = RuleMind()
        if self._kind is MindKind.MODEL:
            mind = ModelMind(self._client, self._models, prompts, attempt)
        return validated_answer(mind, AgentRequest(META_REFLECTOR, brief))

    def estimate(self, replays: Iterable[LearningReplay]) -> Estimate:
        runner = ExperimentRunner(self._home, self._recording, None, _REPEAT, False, RunCallbacks())
        return runner.estimate([self._plan(replay) for replay in replays])

    def trial(self, replay: LearningReplay) -> tuple[Trial, ConditionTrial | None]:
        """With the agent's answers by condition, if the learning is typed and was read."""
        plan, minds = self._plan(replay), model_minds(self._client)
        workers = 1 if self._kind is MindKind.RULE else self._models.concurrency
        runs = replay_days(
            self._recording, plan.days, plan.arms, minds, repeat=_REPEAT, workers=workers
        )
        # Without a rerun, the baseline stands for it.
        arms, runs = [plan.arms[at] for at in (0, -2, -1)], [runs[at] for at in (0, -2, -1)]
        trial = trial_of(self._recording, arms, (), runs)
        if replay.typed is None or not is_read(self._home.settings, replay.typed):
            return trial, None
        return trial, None if replay.joint else condition_trial(replay.typed, runs)

    def _plan(self, replay: LearningReplay) -> ReplayPlan:
        """Rules answer the same every time, so they get no rerun."""
        settings, days = self._home.settings, replay.point.days
        controls = [replay.without] * (1 if replay.joint or self._kind is MindKind.RULE else 2)
        arm = Arm(
            replay.without,
            self._models,
            self._kind,
            rules_apply_learnings=settings.rules_apply_learnings,
        )
        return ReplayPlan(
            days if is_read(settings, replay.typed) else days[-_UNREAD_DAYS:],
            [replace(arm, prompts=prompts) for prompts in (*controls, replay.with_it)],
            frozenset(),
        )
