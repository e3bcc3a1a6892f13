"""Records to replay, and models whose behaviour and noise are known."""

import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date
from functools import cache

import pytest
from typer.testing import CliRunner

from steward.agents.mind import AgentResult
from steward.agents.prompts import Prompts
from steward.cli.main import app
from steward.home import Home
from steward.journal.records import MindKind, Outcome
from steward.replay.arm import Arm
from steward.replay.days import replay_days
from steward.replay.experiment.trial import trial_of
from steward.replay.recording import Recording
from tests.support.days import run, small_market
from tests.support.model_replies import target

FIRST, LAST = date(2025, 1, 21), date(2025, 3, 14)
MANAGER = "portfolio_manager"
BOLD = "Open two more positions than you otherwise would."
IDLE = "Take care over the work."


def record(folder, last=LAST):
    """Rules on six generated stocks, with news and filings."""
    market = small_market(folder / "data", first=FIRST, last=last, stocks=6, crash=False)
    return run(folder / "home", market.folder, FIRST, last)


@cache
def _shared(base):
    home = record(base / "replayed")
    return home, Recording(home.journal())


@pytest.fixture
def recording(tmp_path_factory):
    return _shared(tmp_path_factory.getbasetemp())[1]


@pytest.fixture
def home(tmp_path_factory, tmp_path):
    """A copy of the recorded home, to spend in or to damage."""
    original = _shared(tmp_path_factory.getbasetemp())[0]
    return Home(shutil.copytree(original.path, tmp_path / "home"))


@pytest.fixture
def data(tmp_path_factory):
    """The folder on which the recorded home was simulated."""
    return _shared(tmp_path_factory.getbasetemp())[0].path.parent / "data"


def printed(home, *arguments, **options):
    """What a command prints."""
    words = [*map(str, arguments), "--home", str(home.path)]
    result = CliRunner().invoke(app, words, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def tamper(home, statement, *values):
    with closing(sqlite3.connect(home.journal_path)) as database, database:
        triggers = database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        for (name,) in triggers.fetchall():
            database.execute(f"DROP TRIGGER {name}")
        assert database.execute(statement, values).rowcount


def journal_rows(home):
    with closing(sqlite3.connect(home.journal_path)) as database:
        return list(database.iterdump())


def model_arm(role=None, learning=None, **changes):
    prompts = Prompts.shipped()
    prompts = prompts.with_learning(role, learning) if role else prompts
    return Arm(prompts, mind=MindKind.MODEL, **changes)


class NoisyMinds:
    """A MindFactory. Its models follow the rules, but the manager forgets one target in ten and
    is unsure of its weights. `role=lambda prompt, brief, report: report` scripts a role further."""

    def __init__(self, seed=0, noise=1.0, **scripts):
        self.seed, self.noise, self.scripts = seed, noise, scripts
        self.asked = []

    def __call__(self, arm, repeat):
        return _NoisyMind(self, arm, repeat)

    def count(self, role):
        return Counter(repeat for repeat, question in self.asked if question.role.name == role)


class _NoisyMind:
    kind = MindKind.MODEL

    def __init__(self, minds, arm, repeat):
        self.minds, self.arm, self.repeat = minds, arm, repeat

    def answer(self, question):
        minds, role, brief = self.minds, question.role.name, question.brief
        minds.asked.append((self.repeat, question))
        report = question.role.rule(brief)
        if role == MANAGER:
            luck = random.Random(f"{minds.seed} {self.repeat} {brief.day}")
            targets = [
                t.model_copy(update={"weight": t.weight * (1 + minds.noise * luck.gauss(0, 0.05))})
                for t in report.targets
                if luck.random() >= 0.1 * minds.noise
            ]
            report = report.model_copy(update={"targets": targets})
        if script := minds.scripts.get(role):
            report = script(self.arm.prompts.text(role), brief, report)
        return (
            AgentResult(Outcome.REPORTED, report)
            if report
            else AgentResult(Outcome.FAILED, cause="no")
        )


def noisy_manager():
    """A script for ModelServer. The manager opens one position of 3% to 5%, or three if its prompt
    holds BOLD. The same message draws anew each time that it is sent."""
    seen = Counter()

    def script(request):
        if request.role != MANAGER:
            return None
        seen[request.message] += 1
        luck = random.Random(f"{seen[request.message]} {request.brief['day']}")
        held = {row["symbol"] for row in request.brief["portfolio"]["positions"] or ()}
        free = [row["symbol"] for row in request.brief["candidates"] if row["symbol"] not in held]
        chosen = free[: 3 if BOLD in request.prompt else 1]
        targets = [target(symbol, round(luck.uniform(0.03, 0.05), 4)) for symbol in chosen]
        return {"summary": "Scripted.", "targets": targets}

    return script


def prompt_file(folder, line, role=MANAGER):
    path = folder / "edited.md"
    path.write_text(Prompts.shipped().base(role) + line + "\n", encoding="utf-8")
    return path


def run_trial(recording, days, baseline, candidate, minds, roles=()):
    """Replays the baseline twice and the candidate once, with no home and no budget."""
    arms = baseline, baseline, candidate
    return trial_of(recording, arms, roles, replay_days(recording, days, arms, minds, roles=roles))
