"""Loads a user's function and calls it each morning. It runs in that function's own process.

A function that was passed from Python gets a thread instead, since it may exist in no file.
"""

import faulthandler
import importlib
import inspect
import json
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from queue import SimpleQueue
from types import FrameType, MappingProxyType, ModuleType
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from steward.agents.user.api import Inputs, UserRole
from steward.agents.user.checks import checked_scores, checked_targets, within_universe
from steward.agents.user.messages import (
    AskRole,
    CheckReport,
    Loaded,
    Returned,
    RoleReplied,
    RunFunction,
    SourceFailed,
    at_line,
    read_messages,
    write_message,
)
from steward.agents.user.names import UserSource, file_of, source_hash
from steward.core.instruments import Instrument

DeskFunction = Callable[..., object]

_ABOUT = "name", "sector", "is_fund", "leverage"
_MIDNIGHT = re.compile(r'(?<=")(\d{4}-\d\d-\d\d)T00:00:00(?=")')


class FunctionHost:
    """Answers messages until it gets None."""

    def __init__(self, receive: Callable[[], Any], send: Callable[[object], None]) -> None:
        self._receive, self._send = receive, send
        self._one_call_at_a_time = threading.Lock()
        self._file, self._closed = "", False

    def serve(self, source: UserSource) -> None:
        try:
            function = self._load(source)
        except BaseException as error:  # noqa: BLE001 - the user's code may raise anything
            self._send(SourceFailed(self._described(error)))
            return
        while not self._closed and (run := self._receive()):
            try:
                self._send(self._call(function, run))
            except BaseException as error:  # noqa: BLE001
                self._send(SourceFailed(self._described(error)))

    def _load(self, source: UserSource) -> DeskFunction:
        function = source.function
        if function is not None:
            self._file = file_of(function)
            roles = _roles(getattr(function, "__globals__", {}))
            self._send(Loaded(self._file, source_hash(function), roles))
            return function
        module_name, _, name = source.attribute.rpartition(":")
        if source.path:
            self._file = str(source.path)
            version, module = source_hash(source.path), _run_file(source.path)
        else:
            module = importlib.import_module(module_name)
            self._file = module.__file__ or ""
            version = source_hash(Path(self._file))
        found: object = module
        for part in name.split("."):
            found = getattr(found, part, None)
        if not callable(found):
            raise SourceFailed(f"{Path(self._file).name} has no function {name!r}")
        self._send(Loaded(self._file, version, _roles(vars(module))))
        return found

    def _call(self, function: DeskFunction, run: RunFunction) -> Returned:
        inputs, frames = _inputs(run, self._ask), list[FrameType]()

        def keep_first_frame(frame: FrameType, *_: object) -> None:
            """A finished frame still knows the line from which it returned."""
            if frame.f_code.co_filename == self._file:
                frames.append(frame)
                sys.setprofile(None)

        sys.setprofile(keep_first_frame)
        try:
            returned = function(inputs)
            returned = list(returned) if inspect.isgenerator(returned) else returned
        finally:
            sys.setprofile(None)
        try:
            if run.wants_scores:
                return Returned(checked_scores(returned))
            symbols = {*run.evidence.instruments, *run.holdings}
            return Returned(*within_universe(checked_targets(returned), symbols))
        except ValueError as error:
            lines = [(self._file, frame.f_lineno) for frame in frames]
            raise SourceFailed(at_line(str(error), self._file, lines)) from None

    def _ask(self, role: UserRole[Any], brief: object) -> BaseModel:
        schema = json.dumps(role.report.model_json_schema())
        values = json.loads(to_json(brief, fallback=_plain, inf_nan_mode="null"))
        with self._one_call_at_a_time:
            self._send(AskRole(role.name, role.prompt, schema, str(role.tier), values))
            while not isinstance(message := self._receive(), RoleReplied):
                if message is None:
                    self._closed = True
                    raise SystemExit
                try:
                    is_check = isinstance(message, CheckReport)
                    self._send(_fault(role, message) if is_check else _by_rule(role, brief))
                except Exception as error:  # noqa: BLE001 - in the user's rule or validator
                    self._send(SourceFailed(self._described(error)))
        if message.values is None:
            raise RuntimeError(f"{role.name} gave no report")
        report: BaseModel = role.report.model_validate_json(json.dumps(message.values))
        return report

    def _described(self, error: BaseException) -> str:
        if isinstance(error, SourceFailed):
            return str(error)
        frames = [*traceback.extract_stack(), *traceback.extract_tb(error.__traceback__)]
        lines, said = [(frame.filename, frame.lineno or 0) for frame in frames], str(error)
        if isinstance(error, SyntaxError) and error.filename:
            lines, said = [*lines, (error.filename, error.lineno or 0)], error.msg
        cause = f"{type(error).__name__}: {said}".removesuffix(": ")
        return at_line(cause, self._file, lines)


def _run_file(path: Path) -> ModuleType:
    """As a script is run, beside the modules that it imports, but with no stale bytecode."""
    module = sys.modules["__desk__"] = ModuleType("__desk__")
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _roles(names: dict[str, object]) -> tuple[str, ...]:
    return tuple(each.name for each in names.values() if isinstance(each, UserRole))


def _fault(role: UserRole[Any], message: CheckReport) -> str | None:
    try:
        role.report.model_validate_json(json.dumps(message.values))
    except ValidationError as error:
        first = error.errors()[0]
        return f"the report is malformed: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    return None


def _by_rule(role: UserRole[Any], brief: object) -> object:
    if role.rule is None:
        raise ValueError(f'{role.name} has no rule: give it one, or set the mind to "model"')
    return role.report.model_validate(role.rule(brief)).model_dump(mode="json", by_alias=True)


def _plain(value: Any) -> object:
    if isinstance(value, pd.DataFrame | pd.Series):
        table = pd.DataFrame(value).reset_index(drop=isinstance(value.index, pd.RangeIndex))
        records = table.to_json(orient="records", date_format="iso", date_unit="s")
        return json.loads(_MIDNIGHT.sub(r"\1", records))
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, MappingProxyType) else str(value)


def _inputs(run: RunFunction, ask: Callable[[UserRole[Any], object], Any]) -> Inputs:
    evidence, held = run.evidence, run.holdings
    allowed = sorted((evidence.instruments.keys() - evidence.non_members) | held.keys())
    days = {s: pd.DatetimeIndex(bars.days, name="date") for s, bars in run.bars.items()}

    def frame(column: str, symbols: Iterable[str]) -> pd.DataFrame:
        charted = (symbol for symbol in symbols if symbol in days)
        series = {s: pd.Series(getattr(run.bars[s], column), days[s]) for s in charted}
        return pd.DataFrame(series, dtype=float, copy=True).rename_axis(columns="symbol")

    benchmark = frame("close", [evidence.benchmark]).reindex(columns=[evidence.benchmark])
    known = (evidence.instruments.get(symbol) or Instrument(symbol) for symbol in allowed)
    about = [[getattr(each, name) for name in ("symbol", *_ABOUT)] for each in known]
    headlines = [(each.known_at, each.symbols, each.text) for each in evidence.headlines]
    return Inputs(
        evidence.day,
        frame("open", allowed),
        frame("high", allowed),
        frame("low", allowed),
        frame("close", allowed),
        frame("volume", allowed),
        benchmark[evidence.benchmark],
        MappingProxyType({s: price for s in allowed if (price := evidence.price_now(s))}),
        MappingProxyType(dict(held)),
        pd.DataFrame(about, columns=["symbol", *_ABOUT]).set_index("symbol"),
        pd.DataFrame(headlines, columns=["time", "symbols", "text"]),
        MappingProxyType({each.series: each.value for each in evidence.macro if not each.stale}),
        _ask=ask,
    )


def main() -> None:
    """The process's start. Its arguments are two pipes and a file for its stack, as numbers."""
    reading, writing, stack = map(int, sys.argv[1:])
    for number in reading, writing:
        os.set_inheritable(number, False)
    # Both write the stack even from inside a C library, and then let the process die.
    faulthandler.enable(stack)
    faulthandler.register(signal.SIGTERM, stack, chain=True)
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        read_messages(os.fdopen(reading, "rb"), inbox)
        os.killpg(0, signal.SIGKILL)  # Steward has gone. This group is the process's own.

    threading.Thread(target=listen, daemon=True).start()
    with os.fdopen(writing, "wb") as pipe:
        FunctionHost(inbox.get, lambda message: write_message(pipe, message)).serve(inbox.get())
