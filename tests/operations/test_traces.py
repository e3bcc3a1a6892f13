"""Traces as data: exports, DataFrames, bundles as records, and a replay's reasoning."""

import csv
import io
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.errors import InputError
from steward.operations.exports import write_csv
from steward.research import Lab
from tests.promises.surface import HERE, LAST, printed, unpack
from tests.support.days import run, small_market
from tests.support.model_replies import target
from tests.support.model_server import ModelServer
from tests.support.replaying import BOLD, FIRST, MANAGER, home, noisy_manager  # noqa: F401

FORMULAS = ["=HYPERLINK(1)", "-2+3", '@SUM(A1),\n"quoted"']


def log_of(line):
    """A bundle numbers its calls afresh, so their ids are left out."""
    return json.loads(printed(line), object_hook=lambda d: {k: d[k] for k in d if k != "id"})


def table(line):
    return list(csv.DictReader(io.StringIO(printed(line))))


def test_a_models_words_stay_text_in_csv_and_raw_in_frames_and_json(tmp_path, monkeypatch):
    def script(request):
        if request.role != MANAGER:
            return None
        most = request.brief["portfolio"]["mandate"]["max_name_weight"]
        pairs = zip(request.brief["candidates"], FORMULAS, strict=False)
        targets = [target(row["symbol"], most, thesis=text) for row, text in pairs]
        return {"summary": "S", "targets": targets}

    market = small_market(tmp_path / "data", first=FIRST, last=FIRST, stocks=4, crash=False)
    with ModelServer(script) as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        run(tmp_path / "home", market.folder, FIRST, FIRST, settings={"mind": "model"})
    rows = table("export targets")
    assert [row["thesis"] for row in rows] == [f"'{text}" for text in FORMULAS]
    assert any(float(r["weight_allowed"]) < float(r["weight"]) and r["reasons"] for r in rows)
    calls = [json.loads(line) for line in printed("export calls").splitlines()]
    (call,), (sent,) = [c for c in calls if c["role"] == MANAGER], server.asked(MANAGER)
    assert (call["prompt"], call["message"]) == (sent.prompt, sent.message)
    assert json.loads(call["reply"])["targets"] == call["report"]["targets"]
    assert call["cost"] > 0 and call["input_tokens"] > 0 and call["input"]["day"] == str(FIRST)
    with Lab("home") as lab:
        assert list(lab.targets().thesis) == FORMULAS
        assert list(lab.calls().id) == [c["id"] for c in calls]
        assert list(lab.calls()) == list(call) == list(lab.calls("2030-01-01"))


def test_a_carriage_return_in_a_cell_starts_no_row():
    write_csv([["calm\r=1+1", "b"]], stream := io.StringIO())
    assert list(csv.reader(io.StringIO(stream.getvalue(), newline=""))) == [["calm\n=1+1", "b"]]


@pytest.mark.parametrize(("name", "number"), [("opinions", "score"), ("grades", "symbol_return")])
def test_an_export_and_its_frame_agree_and_negative_numbers_stay_numbers(home, name, number):  # noqa: F811
    rows = table(f"export {name} --from 2025-01-22 --to 2025-02-14")
    with Lab(home.path) as lab:
        frame = getattr(lab, name)("2025-01-22", "2025-02-14")
    assert [float(row[number]) for row in rows] == list(frame[number])
    assert frame[number].min() < 0 and list(rows[0]) == list(frame)
    assert "2025-01-22" <= rows[0]["date"] < rows[-1]["date"] <= "2025-02-14"


def test_a_bundle_gives_the_log_and_the_report_that_its_home_does(home):  # noqa: F811
    period, bundled = "--from 2025-02-03 --to 2025-02-21", "--bundle b --home nowhere --json"
    printed(f"export bundle b {period}")
    ours, theirs = (json.loads(printed(f"report {way}")) for way in (f"{period} --json", bundled))
    assert "no orders" in theirs["scope"]["caveats"].pop()
    ours["execution"]["stop_slippage_bps"] = None
    assert theirs == ours

    fill = next(row for row in table("export fills") if row["time"] > "2025-02-03")
    day = fill["time"][:10]
    ours, theirs = (log_of(f"log {day} {way}") for way in ("--json", bundled))
    assert "no orders" in theirs["lacks"] and "lacks" not in ours
    assert all(theirs[part] == ours[part] for part in ("targets", "close", "exposure"))
    assert theirs["steps"] == [step for step in ours["steps"] if step["step"] != "learning"]
    assert theirs["lines"] == [
        line for line in ours["lines"] if line["by"] != "writer" and line["kind"] != "event"
    ]
    story = printed(f"why {fill['symbol']} --date {day} --bundle b")
    assert " by " in story and "no orders" in story
    refused = {"log 2025-01-31": "No decision", "log --shadow x": "no shadows"}
    for line, cause in (refused | {"report --html b": "is the bundle"}).items():
        result = CliRunner().invoke(app, f"{line} --bundle b".split())
        assert cause in f"{result.exception} {result.output}"
    with Lab("nowhere", "b") as lab:
        assert len(lab.report().returns) == 14 and "no orders" in repr(lab.report())
    assert not Path("nowhere").exists()


def test_a_bundle_of_the_first_release_shows_its_decisions_and_claims_no_more(tmp_path):
    unpack(HERE / "home-1.0.0.tar.xz", tmp_path)
    ours, theirs = (log_of(f"log --json {b}") for b in ("", "--bundle period.steward"))
    decided = "opinion", "target", "adjustment", "goal"
    lines = [[x for x in log["lines"] if x["kind"] in decided] for log in (ours, theirs)]
    assert lines[0] == lines[1] != [] and "no orders, fills" in theirs["lacks"]
    assert "running" not in printed("log --bundle period.steward")
    story = printed("why ZORWC --bundle period.steward")
    assert str(LAST) in story and "Realised" not in story and "decisions only" in story
    assert (
        json.loads(printed("why ZORWC --bundle period.steward --json"))["realised_profit"] is None
    )
    with Lab("home", "period.steward") as lab:
        assert len(lab.targets()) and len(lab.opinions())
        for lacking in lab.report, lab.grades:
            with pytest.raises(InputError, match="holds decisions only"):
                lacking()
        with pytest.raises(InputError, match="without its reasoning"):
            lab.reasoning(lab.runs().index[0])


def test_frames_of_report_rescore_and_backtest_hold_what_the_commands_print(home, tmp_path):  # noqa: F811
    data = small_market(tmp_path / "data", first=FIRST, last=LAST, stocks=3).folder
    with Lab(home.path) as lab:
        report, rescored = lab.report(last=LAST), lab.rescore(last=LAST, cost_bps=20)
        backtest = lab.backtest(data, FIRST, names=2, lookback=5, stop_atr=3)
        with pytest.raises(InputError, match="no 'stop'"):
            lab.backtest(data, stop=3)
    assert report.summary == json.loads(printed(f"report --to {LAST} --json"))
    assert rescored.summary == json.loads(printed(f"rescore --to {LAST} --cost-bps 20 --json"))
    flags = f"--data {data} --from {FIRST} --names 2 --lookback 5 --stop-atr 3 --json"
    assert backtest.summary == json.loads(printed(f"backtest {flags}"))
    for result in report, rescored, backtest:
        compounded = (1 + result.returns).prod() - 1
        assert compounded.to_dict() == pytest.approx(result.figures.total_return.to_dict())


def test_a_prompt_may_be_text_and_the_run_keeps_both_arms_reasoning(home, monkeypatch):  # noqa: F811
    with ModelServer(noisy_manager()) as server, Lab(home.path) as lab:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        text = f"{Path('home/prompts', MANAGER + '.md').read_text()}{BOLD}\n"
        Path("my prompt").write_text(text)
        ids = {
            lab.experiment(FIRST, FIRST, prompts={MANAGER: given}, mind="model").run().id
            for given in (text, "my prompt")
        }
        for mistyped in "bolder.md", "my drafts/bolder.md", "bolder":
            with pytest.raises(InputError, match="bolder"):
                lab.experiment(prompts={MANAGER: mistyped})
        (name,) = ids
        said = lab.reasoning(name[:5]).query("role == @MANAGER and symbol != ''")
    assert (list(said.baseline != ""), list(said.candidate != "")) == (
        [True, False, False],
        [True] * 3,
    )
    assert said.candidate.str.contains("thesis: A scripted thesis").all()
    symbol = said.symbol.iloc[-1]
    rows = json.loads(printed(f"replay why {name} {symbol} --json"))["reasoning"]
    assert {row["symbol"] for row in rows} == {symbol} and symbol in printed(f"replay why {name}")
    assert said.candidate.iloc[0] in printed(f"replay export {name} --table reasoning")
