"""The JSON API, monitoring, errors and assets."""

import json
import shutil
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from steward.cli.main import app
from steward.core.orders import Cause
from steward.home import Home
from steward.journal.records import Step, StepStatus
from steward.journal.tables import StepRow
from steward.market.bars import Bar
from steward.operations.symbol_chart import prices
from steward.studies.performance.period import Span, period_of
from tests.support.console import FAILED, TRADED, serving
from tests.support.replaying import tamper
from tests.support.scripted_journal import MONDAY, Script


@pytest.fixture(scope="module")
def client(hostile):
    with serving(hostile.home) as client:
        yield client


def test_the_api_answers_as_the_command_line_does(hostile, client):
    for path, command in {
        "status": ["status"],
        f"log?date={TRADED}": ["log", str(TRADED)],
        f"symbols/{hostile.bought}": ["why", hostile.bought],
        "attribution": ["rescore"],
    }.items():
        printed = CliRunner().invoke(app, [*command, "--json", "--home", str(hostile.home.path)])
        assert client.get(f"/api/v1/{path}").json() == json.loads(printed.stdout)


def test_the_report_and_the_costs_count_the_calls_that_were_made(hostile, client):
    printed = CliRunner().invoke(app, ["costs", "--json", "--home", str(hostile.home.path)])
    charged = sum(line["calls"] for line in json.loads(printed.stdout)["trading"]["lines"])
    reported = client.get("/api/v1/performance").json()["models"]["calls"]
    assert reported == charged == len(hostile.requests)


def test_a_call_is_given_exactly_as_the_model_saw_it(hostile, client):
    calls = client.get(f"/api/v1/log?date={TRADED}").json()["calls"]
    (number,) = (call["id"] for call in calls if call["role"] == "portfolio_manager")
    call = client.get(f"/api/v1/calls/{number}").json()
    sent = next(request for request in hostile.requests if request.role == "portfolio_manager")
    assert (call["prompt"], call["message"]) == (sent.prompt, sent.message)
    assert json.loads(call["exchange"]["reply"])["targets"][0]["symbol"] == hostile.bought
    assert "calibration" in call["memory"] and "memory" not in call["input"]


def test_the_log_narrows_by_symbol_and_reason(hostile, client):
    def symbols(**query):
        log = client.get("/api/v1/log", params={"date": TRADED, **query}).json()
        return {line["symbol"] for line in log["lines"]}

    assert symbols(symbol=hostile.bought.lower(), reason="") == {hostile.bought}
    assert symbols(reason="risk_amended") == {hostile.refused}
    assert symbols(reason="risk_amended", symbol=hostile.bought) == set()


def test_a_learning_in_force_shows_its_diff_and_commit(client):
    (learning,) = client.get("/api/v1/learnings").json()["current"]
    (detail,) = client.get(f"/api/v1/learnings/{learning['key']}").json()["proposals"]
    shown = client.get(f"/research/learnings/{learning['key']}").text
    assert detail["commit"]["sha"][:12] in shown and "diff --git" in shown
    assert learning["text"] in client.get("/research").text


def test_every_answer_is_typed_and_no_page_needs_a_cdn(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {p for p in paths if not p.startswith("/api/v1/")} == {"/healthz", "/metrics"}
    for path in paths.keys() - {"/metrics"}:
        for operation in paths[path].values():
            schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
            for each in schema.get("anyOf", [schema]):
                assert "$ref" in each.get("items", each), path
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_metrics_and_health_tell_of_a_failed_model(client):
    status = client.get("/api/v1/status").json()
    gauges = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert gauges["steward_equity",] == float(status["account"]["equity"])
    assert gauges["steward_health", "degraded"] == gauges["steward_problems", "calls"] == 1
    health = client.get("/healthz").raise_for_status().json()
    assert (health["health"], health["last_step"]["date"]) == ("degraded", str(FAILED))


def test_a_live_home_without_its_daemon_is_unhealthy(hostile, tmp_path):
    home = Home(shutil.copytree(hostile.home.path, tmp_path / "home"))
    live = "UPDATE state SET value = json_set(value, '$.live', json('true')) WHERE key = ?"
    tamper(home, live, "provenance")
    with serving(home) as client:
        assert client.get("/healthz").status_code == client.head("/healthz").status_code == 503
        today = client.get("/").text
        assert today.index("No daemon is running") < today.index("Equity")


def test_bad_addresses_get_a_page_or_a_document_that_says_why(client):
    for path, code, cause in (
        ("/log?date=2025-02-09", 404, str(TRADED)),
        ("/log?date=0001-01-01", 404, str(TRADED)),
        ("/log?date=yesterday", 422, "valid date"),
        ("/log?reason=whim", 422, "risk_budget"),
        ("/calls/999999", 404, "no call 999999"),
        (f"/calls/{10**30}", 422, "less than"),
        ("/symbols/NOSUCH", 404, "not in the universe"),
        ("/symbols/<b>", 422, "like AAPL"),
    ):
        for prefix, kind in (("", "text/html"), ("/api/v1", "application/json")):
            answer = client.get(prefix + path)
            assert answer.status_code == code and cause in answer.text, path
            assert answer.headers["content-type"].startswith(kind)
            assert "default-src 'none'" in answer.headers["content-security-policy"]
            assert "unsafe" not in answer.headers["content-security-policy"]


def test_a_damaged_journal_gives_an_error_page_and_no_traceback(hostile, tmp_path):
    home = Home(shutil.copytree(hostile.home.path, tmp_path / "home"))
    tamper(home, "UPDATE closes SET snapshot = 'nonsense'")
    tamper(home, "ALTER TABLE breaker_checks RENAME TO lost")
    with serving(home) as client:
        broken, unreadable = client.get("/log"), client.get("/")
    assert (broken.status_code, unreadable.status_code) == (500, 503)
    assert "Go to Today" in broken.text and "nonsense" not in broken.text


def test_plotly_is_compressed_and_cached_and_pages_are_not_cached(client):
    script = client.get("/static/plotly.min.js")
    assert script.num_bytes_downloaded < len(script.content) / 2
    assert "immutable" in script.headers["cache-control"]
    assert client.get("/").headers["cache-control"] == "no-store"
    assert client.get("/static/..%2Fapp.py").status_code == 404


def test_a_split_does_not_look_like_a_crash_on_the_chart(tmp_path):
    script = Script(tmp_path)
    step = {"step": Step.MORNING, "status": StepStatus.DONE, "settings_hash": "", "version": ""}
    script.add(StepRow(**script.when(), **step))
    script.trade("AAA", 10, 100, stop=90)
    script.close(AAA=102)
    script.stops["AAA"] = 45
    script.close(AAA=Bar(52, 52, 52, 52, split=2))
    script.trade("AAA", -5, 46, Cause.STOP)
    script.trade("AAA", -15, 42, Cause.STOP)
    script.close(AAA=43)
    last = script.record().last
    found = prices(script.journal, "AAA", last)
    assert [(c.price, c.stop) for c in found.closes] == [(51, 45), (52, 45), (43, None)]
    assert [(t.shares, t.price) for t in found.trades] == [(10, 50), (20, 43)]


def test_quarters_follow_one_another_without_gap_or_overlap(tmp_path):
    script = Script(tmp_path)
    for _ in range(150):
        script.close(SPY=100)
    whole, seen, through = script.record(), [], None
    while found := period_of(script.journal, Span.QUARTER, through):
        seen[:0] = [day.day for day in found.record.days]
        assert (found.later is None) == (through is None)
        through = found.earlier or MONDAY - timedelta(1)
    assert seen == [day.day for day in whole.days]
