"""Answers for a user's desk or signal, by calling its function or reading its file."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar

from steward.agents.desks.catalogue import ROLES, runnable_sources
from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs, Evidence
from steward.agents.mind import AgentRequest, AgentResult
from steward.agents.runner import AgentRunner
from steward.agents.user import tables
from steward.agents.user.function import UserFunction
from steward.agents.user.messages import AskRole, Returned, RoleReplied, RunFunction, SourceFailed
from steward.agents.user.names import UserSource, require_file
from steward.agents.user.reports import USER_DESK, ScoresReport
from steward.agents.user.roles import brief_of, role_of
from steward.errors import InputError, SourceDown
from steward.journal.records import MindKind, Outcome
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.indicators import LOOKBACK

_MOST_CALLS = 500

BarsThrough = Callable[[list[str], date, int], Mapping[str, Bars]]
"""For some symbols, up to so many bars through a day, as they traded."""


class UserFunctions:
    """Those of one account or study. Their processes end when this object is dropped."""

    def __init__(self) -> None:
        self._functions: dict[object, UserFunction] = {}

    def of(self, source: UserSource) -> UserFunction:
        key = source.path, source.attribute, id(source.function)
        return self._functions.setdefault(key, UserFunction(source))

    def check(self, desk: str, settings: DeskSettings) -> tuple[str, ...]:
        """Loads what a morning would run, and returns the roles it defines. Raises InputError."""
        sources = runnable_sources(desk, settings)
        return tuple(role for source in sources for role in self.load(source, settings))

    def load(self, source: UserSource, settings: DeskSettings) -> tuple[str, ...]:
        """As `check`, for one desk or signal."""
        require_file(source)
        try:
            if source.path and source.is_table:
                is_signal = any(source is each for each in settings.signals.values())
                tables.settled_table(source.path, is_signal, settings.timeout_seconds)
                return ()
            return self.of(source).load(settings.timeout_seconds).roles
        except SourceFailed as failure:
            raise InputError(f"{source} cannot be used: {failure}") from None


@dataclass(frozen=True, slots=True)
class UserMind:
    """Runs the sources of one morning. The user's own roles are asked through `runner`."""

    functions: UserFunctions
    bars: BarsThrough
    calendar: Calendar
    settings: DeskSettings
    inputs: DeskInputs
    runner: AgentRunner
    kind: ClassVar[MindKind] = MindKind.RULE

    def answer(self, request: AgentRequest[Any, Any]) -> AgentResult[Any]:
        source, report_type = request.brief.source, request.role.report_type
        if not isinstance(source, UserSource):
            return AgentResult(Outcome.FAILED, cause=f"only a record names {source}: it is not run")
        scores = report_type is ScoresReport
        try:
            returned, about = (
                self._read(source, scores) if source.is_table else self._call(source, scores)
            )
        except SourceFailed as failure:
            return AgentResult(Outcome.FAILED, cause=str(failure))
        except SourceDown as error:
            return AgentResult(Outcome.FAILED, cause=f"there is no price history: {error}")
        if isinstance(returned.value, dict):
            # A score orders no trade, so one for a symbol outside the universe is passed over.
            symbols = self._symbols()
            about["scores"] = {s: score for s, score in returned.value.items() if s in symbols}
        else:
            about["targets"] = returned.value
        report = report_type(source=str(source), **about)
        return AgentResult(Outcome.REPORTED, report, dropped=returned.dropped)

    def _read(self, source: UserSource, scores: bool) -> tuple[Returned, dict[str, object]]:
        assert source.path
        path, today = source.path, self.inputs.evidence.day
        rows, version = tables.settled_table(path, scores, self.settings.timeout_seconds)
        days = tables.due(rows, self._previous_session(), today)
        returned = (
            tables.scores_in(path, days)
            if scores
            else tables.targets_in(path, days, self._symbols())
        )
        last = max((day for day in rows if day < today), default=None)
        return returned, {"source_hash": version, "last_dated": last}

    def _call(self, source: UserSource, scores: bool) -> tuple[Returned, dict[str, object]]:
        evidence, function = self.inputs.evidence, self.functions.of(source)
        traded = self.bars(list(evidence.charts), self._previous_session(), LOOKBACK)
        run = RunFunction(evidence, self._holdings(), _as_charted(traded, evidence), scores)
        asked = Counter[str]()
        with function.lock:
            version = function.load(self.settings.timeout_seconds).source_hash
            message = function.exchange(run)
            while isinstance(message, AskRole):
                asked[message.name] += 1
                try:
                    reply = self._ask(function, message, asked)
                except BaseException:
                    function.stop()  # It would wait for that reply for ever.
                    raise
                message = function.exchange(reply)
        return message, {"source_hash": version, "roles": tuple(asked)}

    def _ask(self, function: UserFunction, message: AskRole, asked: Counter[str]) -> RoleReplied:
        if message.name in (*ROLES, USER_DESK.name):
            raise function.stop(f"Steward has a role called {message.name}: choose another name")
        if asked.total() > _MOST_CALLS:
            raise function.stop(f"it asked over {_MOST_CALLS} questions in one morning")
        role, count = role_of(message, function), asked[message.name]
        report = self.runner.ask(role, brief_of(message.brief), f"call {count}" * (count > 1))
        return RoleReplied(None if report is None else report.model_dump(mode="json"))

    def _previous_session(self) -> date:
        return self.calendar.session_before(self.inputs.evidence.day).day

    def _symbols(self) -> set[str]:
        return {*self.inputs.evidence.instruments, *self._holdings()}

    def _holdings(self) -> dict[str, float]:
        return {each.symbol: each.weight for each in self.inputs.portfolio.positions}


def _as_charted(traded: Mapping[str, Bars], evidence: Evidence) -> dict[str, Bars]:
    """Adjusted to end at the chart's close, and so for a split or spin-off at today's open."""
    charted = {}
    for symbol, chart in evidence.charts.items():
        if bars := traded.get(symbol):
            ratio = bars.close.item(-1) / chart.close
            charted[symbol] = bars.adjusted(1.0 if abs(ratio - 1) < 1e-4 else ratio)
    return charted
