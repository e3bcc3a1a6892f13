"""A shadow's mind: its own models and budget, and the answers that are already paid for."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any, ClassVar

from steward.agents.desks.catalogue import runnable_sources
from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.models.mind import build_request, parse_reply
from steward.agents.prompts import MAX_PROMPT_BYTES, Editable, Prompts
from steward.agents.role import R
from steward.agents.user.names import require_file
from steward.data.files.saved_text import read_text
from steward.day.context import MindMaker
from steward.day.minds import check_ready, rule_minds, step_prompts, trading_client
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.database import Journal, document
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import CallRow
from steward.llm.client import ModelClient
from steward.llm.ledgers import research_budget
from steward.llm.request import Reply, Request
from steward.llm.settings import ModelSettings
from steward.market.clock import WallClock
from steward.shadows.settings import Shadow

Send = Callable[[Request], Reply]


class PaidReplies:
    """The replies that the account or any of its shadows got on a day. Threads may share it."""

    def __init__(self, account: Journal, models: ModelSettings) -> None:
        self.account, self.models = account, models
        self._lock = threading.Lock()
        self._day = date.min
        self._replies: dict[tuple[object, ...], Reply] = {}
        self._asking: dict[tuple[object, ...], threading.Lock] = defaultdict(threading.Lock)

    def reply(
        self, day: date, request: Request, models: ModelSettings, send: Send
    ) -> tuple[Reply, bool]:
        """The reply, and whether another account had paid for it."""
        server = models.provider_config(request.provider_name)
        same_server = server == self.models.provider_config(request.provider_name)
        if same_server and (recorded := self._accounts_reply(day, request)):
            return recorded, True
        key = request.fingerprint, server
        with self._lock:
            if day != self._day:
                self._day, self._replies, self._asking = day, {}, defaultdict(threading.Lock)
            replies, asking = self._replies, self._asking[key]
        with asking:
            if key in replies:
                return replies[key], True
            if not (reply := send(request)).error:
                replies[key] = reply
            return reply, False

    def _accounts_reply(self, day: date, request: Request) -> Reply | None:
        """Its failures too: a second try would give the shadow a chance that the account lacked."""
        prompt, message = document(request.prompt).hash, document(request.message).hash
        calls = self.account.values(
            CallRow.exchange, role=request.role, day=day, prompt_hash=prompt, message_hash=message
        )
        model = request.provider_name, request.model, request.effort, request.max_tokens
        for call in filter(None, reversed(calls)):
            its = call.provider, call.requested_model, call.effort, call.max_tokens
            if (its, call.temperature, call.seed) == (model, request.temperature, request.seed):
                return Reply.recorded(call)
        return None


@dataclass(frozen=True, slots=True)
class _SharingMind:
    """Asks a model only what nobody has asked yet. With no `paid`, it asks everything."""

    send: Send
    settings: ModelSettings
    prompts: Prompts
    paid: PaidReplies | None
    day: date
    kind: ClassVar[MindKind] = MindKind.MODEL

    def answer(self, question: AgentRequest[Any, R]) -> AgentResult[R]:
        request = build_request(question, self.settings, self.prompts)
        if self.paid is None:
            return parse_reply(question, request, self.send(request), self.settings)
        if cause := self._never_sent_by_account(question, self.paid):
            return AgentResult(Outcome.FAILED, cause=f"as for the account: {cause}")
        reply, reused = self.paid.reply(self.day, request, self.settings, self.send)
        result = parse_reply(question, request, reply, self.settings)
        if not (reused and (transcript := result.transcript)):
            return result
        call = replace(
            transcript.exchange, cost=Decimal(0), latency_ms=0, saved=transcript.exchange.cost
        )
        return replace(result, transcript=replace(transcript, exchange=call))

    def _never_sent_by_account(self, question: AgentRequest[Any, R], paid: PaidReplies) -> str:
        """Reused answers are free, so under the same cap the shadow could ask what it could not."""
        if self.settings != paid.models:
            return ""
        asked = {"role": question.role.name, "day": self.day, "subject": question.subject}
        last = paid.account.latest(CallRow, **asked, brief_hash=document(question.brief).hash)
        return last.summary if last and last.outcome is Outcome.FAILED and not last.exchange else ""


def read_prompts(home: HomeFolder[object], shadow: Shadow) -> dict[Editable, str]:
    """The texts of the prompts that it overrides."""
    files = shadow.prompt_files.items()
    texts = {role: read_text(home.path / file, MAX_PROMPT_BYTES) for role, file in files}
    _overridden(Prompts.shipped(), texts)  # Refuses an empty one.
    return texts


def check_shadow(home: HomeFolder[DaySettings], shadow: Shadow) -> None:
    """Raises InputError for a file, a key or a price that it lacks. It asks no server."""
    try:
        read_prompts(home, shadow)
        for source in runnable_sources(shadow.settings.desk, shadow.settings.desks):
            require_file(source)
        if shadow.settings.mind is MindKind.MODEL:
            check_ready(shadow.settings.models, home.environ, home.settings, shadow.settings)
    except InputError as error:
        raise InputError(f"[shadows.{shadow.name}]: {error}") from None


def shadow_mind(
    home: HomeFolder[DaySettings],
    shadow: Shadow,
    journal: Journal,
    paid: PaidReplies,
    paced: Callable[[Send], Send] = lambda send: send,
) -> MindMaker:
    """`home` is the account's, and `journal` the shadow's own, which holds its spending.

    `paced` wraps what sends a request, to hold it back.
    """
    models, texts = shadow.settings.models, read_prompts(home, shadow)

    def prompts(step: Step) -> Prompts:
        own = _overridden(step_prompts(home, step), texts)
        return own if shadow.learnings else own.without_learnings()

    if shadow.settings.mind is MindKind.RULE:
        return rule_minds(shadow.settings, prompts)
    check_ready(models, home.environ, home.settings, shadow.settings)

    def mind(day: date, step: Step) -> Mind:
        if shadow.learnings:
            client = trading_client(models, journal, day, home.environ)
        else:
            budget = research_budget(models, home.path, WallClock(), "learning")
            client = ModelClient(models, home.environ, budget, seconds=models.step_seconds)
        send = paced(client.send)
        return _SharingMind(send, models, prompts(step), None if shadow.rerun else paid, day)

    return mind


def _overridden(prompts: Prompts, texts: Mapping[Editable, str]) -> Prompts:
    for role, text in texts.items():
        prompts = prompts.with_parts(role, text)
    return prompts
