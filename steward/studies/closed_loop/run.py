"""Estimates and runs a closed loop: arms on rules go to the workers, arms on models stay here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, ClassVar

from steward.agents.desks.catalogue import desk_of
from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.models.costs import Estimate, estimate_day
from steward.agents.models.mind import build_request, parse_reply
from steward.agents.prompts import Prompts
from steward.agents.role import R
from steward.agents.user.mind import UserFunctions
from steward.day.minds import check_ready, rule_minds
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.records import MindKind, Step
from steward.llm.client import ModelClient, resumable_client
from steward.llm.endpoint import other_server
from steward.llm.ledgers import research_spent
from steward.llm.settings import ModelSettings
from steward.replay.bundle import reporting_damage
from steward.replay.experiment.experiment_runner import RunCallbacks
from steward.shadows.minds import PaidReplies
from steward.studies.closed_loop.arm_run import ArmJob, ArmRun
from steward.studies.closed_loop.judging import TradedArm, conclude
from steward.studies.closed_loop.plan import ArmPlan, ClosedLoopPlan
from steward.studies.closed_loop.result import ArmKind, closed_loop_store
from steward.studies.closed_loop.summary import ClosedLoopResult
from steward.studies.compare.desk_run import DeskConfig
from steward.studies.compare.fingerprint import configuration_fingerprint, fingerprint
from steward.studies.jobs.fail_fast import FailFast, RunStopped
from steward.studies.jobs.inputs import portable
from steward.studies.jobs.workers import on_workers

# As in any replay, so that the baseline finds the replies that an earlier one paid for.
_DRAWS_A_REPEAT = 3
_RERUN = "rerun"


class ClosedLoop:
    """Made by `Experiment.closed_loop` and `Lab.sweep`. Its methods work as a Comparison's do."""

    def __init__(
        self, home: HomeFolder[TraderSettings], plan: ClosedLoopPlan, callbacks: RunCallbacks
    ) -> None:
        self._home, self._plan, self._callbacks = home, plan, callbacks
        self._server = other_server(home.settings.models, home.environ)
        functions = UserFunctions()
        for arm in plan.baseline, *plan.candidates:
            functions.check(arm.settings.desk, arm.settings.desks)
        self._listed = [(ArmKind.BASELINE, self._key(plan.baseline), plan.baseline)]
        if plan.baseline.model_roles:
            self._listed.append((ArmKind.RERUN, _RERUN, plan.baseline))
        self._listed += [(ArmKind.CANDIDATE, self._key(arm), arm) for arm in plan.candidates]
        self._arms = {key: arm for _, key, arm in self._listed}
        self._done: dict[str, ArmRun] = {}
        self._requests: set[str] = set()

    def estimate(self) -> Estimate:
        """Trades each arm until it lacks a reply. From that day on, every call counts as new."""
        calls, cost, days = 0, Decimal(0), len(self._plan.days)
        for key, arm in self._on_models().items():
            traded: list[None] = []
            with suppress(RunStopped):
                self._trade(key, self._client(batch=True), lambda: traded.append(None))  # noqa: B023
                continue
            settings, left = arm.settings, max(1, days - len(traded))
            asked = desk_of(settings.desk).calls(settings.desks, 10)
            daily = estimate_day(asked, settings.models, arm.model_roles)
            calls, cost = calls + left * max(1, daily.calls), cost + left * daily.cost
        return Estimate(days, calls, cost)

    def run(
        self, max_cost: float | None = None, *, workers: int | None = 1, cluster: str | None = None
    ) -> ClosedLoopResult:
        home, plan = self._home, self._plan
        expected = self.estimate()
        paying = [arm.settings for arm in self._on_models().values()]
        for each in paying:
            check_ready(each.models, home.environ, home.settings, *paying)
        client = self._client(self._callbacks.allow(home, expected, max_cost))
        days, traded = len(plan.days), len(plan.days) * len(self._done)

        def advance(more: int = 1) -> None:
            nonlocal traded
            traded += more
            self._callbacks.advance(traded, days * len(self._arms))

        advance(0)
        free = {key: self._job(arm) for key, arm in self._arms.items() if not arm.model_roles}
        with reporting_damage(plan.bundle):
            for key, finished in on_workers(free, plan.inputs, workers, cluster):
                self._done[key] = finished
                advance(days)
        try:
            for key in self._on_models():
                self._trade(key, client, advance)
        except RunStopped as stop:
            raise InputError(str(stop)) from None
        spent = research_spent(home.path, self._requests)
        arms = [TradedArm(kind, key, arm, self._done[key]) for kind, key, arm in self._listed]
        self._done = {}
        store = closed_loop_store(home.research)
        run = conclude(plan, arms, store.load_readable(), spent, bool(self._server))
        store.save(run.id, run)
        return ClosedLoopResult(run)

    def _on_models(self) -> dict[str, ArmPlan]:
        return {k: arm for k, arm in self._arms.items() if arm.model_roles and k not in self._done}

    def _key(self, arm: ArmPlan) -> str:
        """Arms with the same key trade alike, so they run once and count as one trial."""
        own = arm.settings
        if not arm.model_roles:
            own = own.model_copy(update={"models": ModelSettings()})
        config = configuration_fingerprint(
            DeskConfig(own.desk, own.mind), own, arm.prompts, self._server
        )
        learnings = arm.prompts.fingerprint if own.rules_apply_learnings else ""
        return fingerprint(config, sorted(arm.model_roles), learnings)

    def _job(self, arm: ArmPlan) -> ArmJob:
        prompts = arm.prompts if arm.settings.rules_apply_learnings else Prompts.shipped()
        return ArmJob(portable(arm.settings), prompts, self._plan.days, self._plan.start)

    def _trade(self, key: str, client: ModelClient, on_day: Callable[[], None]) -> None:
        """The arms share their replies, and the account's too. Only the rerun has its own."""
        plan, arm = self._plan, self._arms[key]
        draw, record = plan.repeat * _DRAWS_A_REPEAT + (key == _RERUN), plan.inputs.record
        paid = (
            PaidReplies(record.journal, self._home.settings.models) if record and not draw else None
        )
        rules = rule_minds(arm.settings, lambda step: arm.prompts)

        def mind(day: date, step: Step) -> Mind:
            return FailFast(_ArmMind(arm, rules(day, step), client, paid, day, draw))

        with reporting_damage(plan.bundle):
            self._done[key] = self._job(arm).trade(plan.inputs, mind, on_day)
        self._requests |= client.fingerprints

    def _client(self, cap: Decimal | None = None, batch: bool = False) -> ModelClient:
        """With `batch` it sends nothing, since its queue is never submitted."""
        home, purpose = self._home, "replay" if self._plan.record else "sweep"
        models = home.settings.models
        return resumable_client(models, home.environ, home.path, purpose, max_cost=cap, batch=batch)


@dataclass(frozen=True, slots=True)
class _ArmMind:
    arm: ArmPlan
    rules: Mind
    client: ModelClient
    paid: PaidReplies | None
    day: date
    draw: int
    kind: ClassVar[MindKind] = MindKind.MODEL

    def answer(self, question: AgentRequest[Any, R]) -> AgentResult[R]:
        if not self.arm.asks_a_model(question.role.name):
            return self.rules.answer(question)
        models, send = self.arm.settings.models, self.client.send
        request = build_request(question, models, self.arm.prompts, self.draw)
        reply = self.paid.reply(self.day, request, models, send)[0] if self.paid else send(request)
        return parse_reply(question, request, reply, models)
