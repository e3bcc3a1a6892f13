import json
import sys
from datetime import date
from decimal import Decimal

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from steward.cli.main import app
from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.home import Home
from steward.journal.records import MindKind
from steward.llm.cache import ReplyCache
from steward.llm.ledgers import research_charges
from steward.market.clock import WallClock
from steward.replay.experiment.experiment_runner import RunCallbacks
from steward.research import Lab
from steward.studies.compare.ranking import EntryKind
from steward.studies.compare.result import list_comparisons, load_comparison
from steward.studies.compare.run import ComparisonSpec
from steward.studies.journal_window import read_window
from steward.web.access import Access
from steward.web.app import create_app
from steward.web.site import Site
from tests.support.days import FIRST, run, small_market
from tests.support.model_server import ModelServer, Status

LAST = date(2025, 1, 23)
ONE = {"desks": "standard", "seeds": 1}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market"), stocks=4).folder


def compared(home, data, last=LAST, workers=1, cluster=None, **spec):
    comparison = Lab(home).compare(data, FIRST, last, **ONE | spec)
    return comparison.run(workers=workers, cluster=cluster).comparison


def figures(result):
    return result.id, result.rows, result.findings


@pytest.fixture(scope="module")
def stored(data, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    home.create()
    before = home.journal_path.read_bytes()
    result = compared(home.path, data)
    assert home.journal_path.read_bytes() == before
    return home, result


def command(data, *flags):
    arguments = ["compare", "--data", data, "--from", FIRST, "--to", LAST, *flags]
    return CliRunner().invoke(app, list(map(str, arguments)), env={"COLUMNS": "160"})


def test_the_noise_free_rule_earns_what_a_simulation_without_costs_does(stored, data, tmp_path):
    free = {"simulation": {"spread_bps": 0, "fee_bps": 0}}
    with run(tmp_path, data, last=LAST, settings=free).journal() as journal:
        window = read_window(journal)
    noisy, rule, market, *signals = stored[1].rows
    assert (rule.kind, market.name) == (EntryKind.NOISE_FREE, "SPY")
    assert window.interest().all()
    assert rule.returns[0] == pytest.approx((1 + window.returns() + window.interest()).prod() - 1)
    assert {"equal-weight market", "50-day moving average", "MACD"} <= {r.name for r in signals}
    assert noisy.returns[0] != rule.returns[0] > rule.returns[10] > rule.returns[20]
    assert {"technical", "linear combination"} <= {row.name for row in signals}
    assert rule.calls > 0 < rule.dollars


def test_a_notebook_gets_the_figures_as_frames(stored, data):
    result = Lab(stored[0].path).compare(data, FIRST, LAST, **ONE).run()
    standings, tests = result.standings, result.tests
    assert list(standings.kind[:3]) == ["desk", "noise_free", "market"]
    assert list(standings.return_10bp) == [row.returns[10] for row in stored[1].rows]
    assert list(tests.question[:4]) == ["market", "market", "combination", "disagreement"]
    assert list(tests.baseline[4:]) == ["equal-weight market", "50-day moving average", "MACD"]
    assert tests.effect[0] == stored[1].findings[0].comparison.effect
    assert repr(result).startswith("Inconclusive")


def test_no_configuration_is_listed_twice():
    compared = ComparisonSpec(
        ("debate", "single", "debate"), 3, 0, (3, 1, 3), MindKind.RULE
    ).compared()
    assert [e.name for e in compared.desks] == ["debate, 1 round", "debate, 3 rounds", "single"]
    assert compared.noise_free == ()


def test_every_desk_runs_without_a_home_and_leaves_none(data, tmp_path):
    result = compared(tmp_path / "none", data, FIRST, desks=(), noise=0, rounds=(1, 2))
    calls = {row.name: row.calls for row in result.rows if row.kind is EntryKind.DESK}
    assert (
        calls["single"] < calls["standard"] < calls["debate, 1 round"] < calls["debate, 2 rounds"]
    )
    assert {"value", "flow", "sentiment"} <= {row.name for row in result.rows}
    assert not list(tmp_path.iterdir())


def test_a_home_keeps_runs_until_the_evidence_changes_and_counts_earlier_tries(tmp_path):
    data = small_market(tmp_path / "data", stocks=2, documents=False).folder
    (tmp_path / "steward.toml").touch()

    def again(noise):
        seen, lab = [], Lab(tmp_path)
        lab._callbacks = RunCallbacks(advance=lambda *counts: seen.append(counts))
        result = lab.compare(data, FIRST, FIRST, desks="single", seeds=1, noise=noise).run()
        return seen[0], result.comparison.trials

    assert [again(0), again(0), again(0.5)] == [((0, 1), 1), ((1, 1), 1), ((1, 2), 2)]
    next((data / "news").iterdir()).unlink()
    assert again(0) == ((0, 1), 2)


def test_baselines_buy_only_members(tmp_path):
    market = small_market(tmp_path / "data", stocks=2, documents=False)
    member = market.symbols[0]
    (market.folder / "membership.csv").write_text(f"symbol,start,end\n{member},,\n")

    result = compared(tmp_path / "none", market.folder, FIRST, desks="single", noise=0)

    bar = DataFolder(market.folder).daily[member].on(FIRST)
    equal = next(row for row in result.rows if row.name == "equal-weight market")
    assert equal.returns[0] - equal.interest == pytest.approx(bar.close / bar.open - 1)


def test_local_processes_give_identical_results(stored, data, tmp_path):
    assert figures(compared(tmp_path, data, workers=2)) == figures(stored[1])


def test_a_cluster_gives_identical_results_from_data_that_it_is_sent(data, tmp_path):
    distributed = pytest.importorskip("distributed")
    factor = tmp_path / "factor.csv"
    symbols = [file.stem for file in sorted((data / "bars").iterdir())]
    factor.write_text(
        "date,symbol,score\n" + "".join(f"2025-01-17,{s},{len(s)}\n" for s in symbols)
    )
    here, there = tmp_path / "here", tmp_path / "there"
    for home in here, there:
        home.mkdir()
        (home / "steward.toml").write_text(f"desks.factor_file = '{factor}'")
    local = compared(here, data, FIRST, desks="panel")

    class Elsewhere(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            factor.unlink(missing_ok=True)

    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    size = {"n_workers": 1, "threads_per_worker": 2, "processes": False}
    with distributed.LocalCluster(**loopback, **quiet, **size) as cluster:
        cluster.sync(cluster.workers[0].plugin_add, plugin=Elsewhere(), name="elsewhere")
        remote = compared(there, data, FIRST, cluster=cluster.scheduler_address, desks="panel")
    assert not factor.exists()
    assert figures(remote) == figures(local)


def test_a_cluster_needs_the_extra_and_an_address(data, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        compared(tmp_path, data, cluster="nonsense://127.0.0.1")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="`cluster` extra"):
        compared(tmp_path, data, cluster="nonsense://127.0.0.1")


def test_models_are_priced_first_stop_at_the_cap_and_resume(data, tmp_path, monkeypatch):
    def paid(cap=20):
        (tmp_path / "steward.toml").write_text(f"models.research_daily_cap = {cap}")
        return Lab(tmp_path).compare(data, FIRST, FIRST, desks="single", seeds=2, mind="model")

    estimate = paid().estimate()
    with ModelServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        flags = "--desks", "single", "--mind", "model", "--home", tmp_path
        assert "Nothing was spent" in str(command(data, *flags).exception)
        with pytest.raises(InputError, match="nothing was spent"):
            paid().run(max_cost=0.01)
        with pytest.raises(InputError, match=r"stopped: over the daily research cap"):
            paid(cap=0.0001).run()
        assert not server.requests
        result = paid().run().comparison
        assert len(server.asked("generalist")) == 2
        assert (paid().estimate().calls, estimate.calls) == (0, 10)
        again = paid().run(max_cost=0).comparison
    charges = research_charges(tmp_path)
    assert (len(charges), {c.purpose for c in charges}) == (len(server.requests), {"compare"})
    assert figures(again) == figures(result)
    assert again.spent == result.spent == sum(c.cost for c in charges) > Decimal(0)
    assert 2 * result.rows[0].dollars == pytest.approx(float(result.spent))


def test_a_call_that_waits_in_a_replays_batch_stops_the_comparison(data, tmp_path, monkeypatch):
    with ModelServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        compared(tmp_path / "one", data, FIRST, desks="single", mind="model")
        keys = [charge.fingerprint for charge in research_charges(tmp_path / "one")]
        ReplyCache(tmp_path / "two" / "research").await_batches(dict.fromkeys(keys, "msgbatch_1"))
        with pytest.raises(InputError, match="Finish that replay first"):
            compared(tmp_path / "two", data, FIRST, desks="single", mind="model")
    assert len(server.requests) == len(keys)


def test_a_wrong_key_is_never_taken_for_a_desk_that_holds(data, tmp_path, monkeypatch):
    with ModelServer(lambda request: Status(401)) as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(InputError, match="call after call failed"):
            compared(tmp_path, data, mind="model")
    assert list_comparisons(tmp_path / "research") == []


def test_a_stored_comparison_reads_back_and_a_newer_or_damaged_one_is_refused(stored, tmp_path):
    home, result = stored
    assert figures(load_comparison(home.research, result.id)) == figures(result)
    (tmp_path / "comparisons").mkdir()
    for text, message in (('{"format": 2}', "newer version"), ("{", "damaged")):
        (tmp_path / "comparisons" / f"{result.id}.json").write_text(text)
        with pytest.raises(InputError, match=message):
            load_comparison(tmp_path, result.id)
    with pytest.raises(InputError, match="No comparison"):
        load_comparison(home.research, f"../comparisons/{result.id}")


def test_the_command_prints_labelled_tables_or_one_json_document(stored, data):
    flags = "--desks", "standard", "--seeds", 1, "--home", stored[0].path
    text = command(data, *flags).stdout
    for words in ("Inconclusive", "Returns (backtest, generated prices)", "est. ", "market (SPY)"):
        assert words in text
    document = json.loads(command(data, *flags, "--json").stdout)
    assert document["rows"][0]["returns"]["10"] == stored[1].rows[0].returns[10]
    assert document["verdict"][0].startswith("Inconclusive")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--desks standard,penal", "no desk 'penal'"),
        ("--seeds 0", "--seeds cannot be 0"),
        ("--noise nan", "--noise cannot be nan"),
        ("--rounds 1,x", "whole numbers"),
        ("--rounds 21", "from 1 to 20"),
        ("--mind model --noise 0.2", "for rule minds"),
        ("--mind model --yes", "ANTHROPIC_API_KEY is not set"),
        ("--workers 2 --cluster nowhere", "Give one"),
    ],
)
def test_bad_flags_are_refused_before_any_run(data, flags, message):
    refusal = command(data, *flags.split()).exception
    assert isinstance(refusal, InputError)
    assert message in str(refusal)


def test_the_console_lists_and_shows_it(stored):
    home, result = stored
    with home.journal() as journal:
        site = Site(home, journal, WallClock(), Access.checked("127.0.0.1", (), {}))
        client = TestClient(create_app(site), base_url="http://127.0.0.1")
        assert f"/research/comparisons/{result.id}" in client.get("/research").text
        assert "noise-free rule" in client.get(f"/research/comparisons/{result.id}").text
        listed = client.get("/api/v1/comparisons").json()["comparisons"]
        assert [each["id"] for each in listed] == [result.id]
        assert client.get("/research/comparisons/0123456789").status_code == 404
