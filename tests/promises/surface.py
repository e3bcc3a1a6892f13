"""What programs may rely on, one line for each thing, and the small home that shows its shapes.

python -m tests.promises.surface          # add what is new to surface.txt; nothing is removed
python -m tests.promises.surface --home   # at a release, store a home as this version writes it
"""

import inspect
import json
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import chdir, closing
from dataclasses import fields
from datetime import date
from pathlib import Path

from fastapi import FastAPI
from typer.testing import CliRunner

import steward.research
from steward import __version__
from steward.agents.models.costs import Estimate
from steward.agents.user.names import ENTRY_POINTS
from steward.cli.main import app
from steward.core.reasons import Reason
from steward.replay.playback import Mismatch, Playback
from steward.settings_file import every_setting
from steward.web.app import ROUTERS
from tests.support.days import small_market
from tests.support.model_server import ModelServer
from tests.support.reference import every_command, flags_of

HERE = Path(__file__).parent
PINNED = HERE / "surface.txt"
FIRST, LAST, SPARE = date(2025, 1, 2), date(2025, 2, 13), date(2025, 2, 14)
EXPORTS = ("fills", "days", "positions")
SIMULATE = f"simulate --data data --from {FIRST} --to"

_JSON_COMMANDS = (
    f"{SIMULATE} {LAST}",
    f"log {FIRST}",
    "why ZORWC",
    "status",
    "holding",
    "costs",
    "report",
    "rescore",
    "grounding",
    "replay",
    "replay list",
    "learnings list",
    "learnings check candidates.jsonl",
    "learnings show 2025Q1-1",
    "data check data",
    f"analyze ZORWC --desk quartet --data data --date {FIRST}",
    f"compare --data data --desks standard,single --from {FIRST} --to 2025-01-06 --workers 1",
    "redteam --days 2",
    "doctor --home unsound",
)
_SWEEP = "--set limits.stop_atr=[1,4] --workers 1"
_NAMED_JSON = {
    "replay --closed-loop": f"replay --closed-loop --to 2025-01-06 {_SWEEP}",
    "replay --set": f"replay --to 2025-01-06 {_SWEEP}",
    "simulate --set": f"{SIMULATE} 2025-01-06 {_SWEEP} --home swept",
    "shadows": "shadows --home shadowed",
}
_SHADOW = "[shadows.wide]\nlimits.stop_atr = 4\n"


def printed(line, env=None):
    """Run a command on ./home. Status 1 is an answer too."""
    variables = {"STEWARD_HOME": "home"} | (env or {})
    result = CliRunner().invoke(app, line.split(), env=variables, catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output
    return result.stdout


def unpack(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")


def current():
    """To be called inside an unpacked home."""
    lines = {f"reason {reason}" for reason in Reason}
    lines |= {f"setting {s.section}.{s.name}".replace(" .", " ") for s in every_setting()}
    for name, command in every_command():
        arguments = [p.name for p in command.params if p.param_type_name == "argument"]
        parts = ["", *flags_of(command), *(f"argument {n} {a}" for n, a in enumerate(arguments))]
        lines |= {f"command {name} {part}".strip() for part in parts}
    # With unsound settings, doctor stops before it asks any service.
    Path("unsound").mkdir(exist_ok=True)
    Path("unsound/steward.toml").write_text("no_such_setting = 1")
    backtest = json.loads(printed(f"backtest --data data --from {FIRST} --seeds 2 --json"))
    lines |= {f"json backtest {key}" for key in _keys(backtest, depth=3)}
    tables = *EXPORTS, "targets", "opinions", "grades"
    lines |= {f"export {t} {printed(f'export {t}').splitlines()[0]}" for t in tables}
    call = json.loads(printed(f"export calls --from {LAST}").splitlines()[0])
    lines |= {f"json export calls {key}" for key in call}
    for line in _JSON_COMMANDS:
        name = " ".join(word for word in line.split()[:2] if word.isalpha() and word.islower())
        lines |= {f"json {name} {key}" for key in _keys(json.loads(printed(f"{line} --json")))}
    Path("shadowed").mkdir(exist_ok=True)
    Path("shadowed/steward.toml").write_text(_SHADOW)
    printed(f"{SIMULATE} 2025-01-06 --home shadowed")
    for name, line in _NAMED_JSON.items():
        lines |= {f"json {name} {key}" for key in _keys(json.loads(printed(f"{line} --json")))}
    return lines | _routes() | _python() | _own_desk() | _results()


def _keys(value, prefix="", depth=2):
    """Fields, and the fields of the records in them. Names of symbols and the like are data."""
    if isinstance(value, list):
        return {key for item in value for key in _keys(item, prefix, depth)}
    if not isinstance(value, dict) or not depth:
        return set()
    named = {prefix + key: inner for key, inner in value.items() if key.islower()}
    return {*named, *(k for name, v in named.items() for k in _keys(v, f"{name}.", depth - 1))}


def _routes():
    site = FastAPI()
    for router in ROUTERS:
        site.include_router(router)
    lines = set()
    for path, methods in site.openapi()["paths"].items():
        for method, operation in methods.items():
            names = ["", *(parameter["name"] for parameter in operation.get("parameters", ()))]
            lines |= {f"route {method.upper()} {path} {name}".strip() for name in names}
    return lines


def _python():
    lines = set()
    for name in steward.research.__all__:
        for member, value in vars(getattr(steward.research, name)).items():
            if member.startswith("_") and (name, member) != ("Lab", "__init__"):
                continue
            if isinstance(value, property):
                lines.add(f"python {name}.{member}")
            elif inspect.isfunction(value):
                for place, p in enumerate(inspect.signature(value).parameters.values()):
                    position = "keyword" if p.kind is p.KEYWORD_ONLY else place
                    lines.add(f"python {name}.{member} {position} {p.name}")
    return lines


def _own_desk():
    lines = {f"python steward.{name}" for name in steward.__all__}
    lines |= {f"python steward.Inputs.{f.name}" for f in fields(steward.Inputs) if f.name[0] != "_"}
    calls = {"Target": steward.Target, "Role": steward.Role, "Inputs.ask": steward.Inputs.ask}
    for name, call in calls.items():
        for place, p in enumerate(inspect.signature(call).parameters.values()):
            position = "keyword" if p.kind is p.KEYWORD_ONLY else place
            lines.add(f"python steward.{name} {position} {p.name}")
    return lines | {f"entry_points {ENTRY_POINTS}"}


def _results():
    """The columns of the DataFrames, and the fields of the plain values that the manual names."""
    with steward.research.Lab("home") as lab:
        result, audit = lab.result(lab.runs().index[0]), lab.grounding()
        frames = {"runs": lab.runs(), "learnings": lab.learnings()}
        frames |= {name: getattr(result, name) for name in ("effects", "days", "differences")}
        frames |= {name: getattr(audit, name) for name in ("shares", "citations", "ungrounded")}
        frames |= {name: getattr(lab, name)(LAST) for name in ("targets", "opinions", "grades")}
        frames["reasoning"] = lab.reasoning(lab.experiment(FIRST, FIRST, desk="single").run().id)
        for name, tables in {"report": lab.report(LAST), "rescore": lab.rescore(LAST)}.items():
            frames |= {f"{name}.figures": tables.figures, f"{name}.returns": tables.returns}
    lines = {f"frame {name} {column}" for name, frame in frames.items() for column in frame}
    values = Estimate, Playback, Mismatch
    return lines | {f"python {kind.__name__}.{f.name}" for kind in values for f in fields(kind)}


def _propose_both_forms(request):
    if request.role != "meta_reflector":
        return None
    values = {figure["id"]: figure["value"] for figure in request.brief["figures"]}
    cited = "when.technical.vs_sma50.below.0"
    said = {"agent": "technical", "evidence": [{"id": cited, "value": values[cited]}]}
    effect = {"measure": "bullish_share", "direction": "down"}
    free = {"text": "Discount breakouts that come on thin volume.", "expected_effect": effect}
    typed = {"when": [{"field": "vs_sma50", "op": "below", "value": 0}], "then": "rate_lower"}
    return {"summary": "Scripted.", "learnings": [said | free, said | typed]}


def _write_home():
    """Rules, a user's desk and a scripted model; a learning of each form in force, a shadow, a
    command, an experiment, a closed loop and a bundle."""
    small_market(Path("data"), first=FIRST, last=SPARE, stocks=3)
    Path("candidates.jsonl").write_text('{"agent": "news", "text": "Always buy."}\n')
    Path("home").mkdir()
    Path("home/steward.toml").write_text(_SHADOW)
    printed(f"{SIMULATE} 2025-02-11")
    Path("gone.py").write_text(
        "from steward import Target\ndef propose(inputs): return [Target('SPY', 0.05)]\n"
    )
    printed(f"{SIMULATE} 2025-02-12 --desk gone.py:propose")
    Path("gone.py").unlink()
    printed("replay --closed-loop --to 2025-01-10 --set limits.stop_atr=1")
    with ModelServer(_propose_both_forms) as server:
        printed("learnings propose --mind model --yes", server.environ)
    for proposal in json.loads(printed("learnings list --json"))["proposals"]:
        printed(f"learnings approve {proposal['key']} --hash {proposal['content_hash']}")
    printed("lock INVRZ --reason hedges")
    printed("ack")
    with ModelServer() as server:
        printed(f"{SIMULATE} {LAST} --mind model --yes", server.environ)
        printed(f"replay --from {LAST} --without calibration --yes", server.environ)
    printed(f"analyze ZORWC --desk debate --data data --date {LAST}")
    printed("export bundle period.steward --from 2025-02-10")
    for table in EXPORTS:
        Path(f"{table}.csv").write_text(printed(f"export {table}"))
    for journal in Path("home").rglob("journal.db"):
        # A simulation notes where its data was, and this folder will be gone.
        with closing(sqlite3.connect(journal, isolation_level=None)) as database:
            database.execute("UPDATE state SET value = replace(value, ?, '')", [f"{Path.cwd()}/"])
            database.execute("VACUUM")


def _anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if entry.name.endswith((".sample", ".lock")) else entry


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if "--home" in sys.argv:
            _write_home()
            with tarfile.open(HERE / f"home-{__version__}.tar.xz", "w:xz") as files:
                files.add(".", filter=_anonymous)
            sys.exit()
        unpack(min(HERE.glob("home-*.tar.xz")), scratch)
        old = set(PINNED.read_text().splitlines()) if PINNED.exists() else set()
        PINNED.write_text("\n".join(sorted(old | current())) + "\n")
