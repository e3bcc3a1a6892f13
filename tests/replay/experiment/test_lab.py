"""Whole experiments through the real SDK, against a scripted loopback model."""

import re
from decimal import Decimal
from pathlib import Path

import pytest
import structlog

from steward import research
from steward.agents.prompts import Prompts
from steward.committed_prompts import load_prompts
from steward.errors import InputError
from steward.llm.ledgers import research_charges
from steward.replay.experiment.experiment_runner import RunCallbacks
from steward.research import Lab
from tests.support.days import small_market
from tests.support.model_server import ModelServer, Says, Status
from tests.support.prompt_repository import commit_by_hand, prepared
from tests.support.replaying import (
    BOLD,
    FIRST,
    IDLE,
    MANAGER,
    journal_rows,
    noisy_manager,
    prompt_file,
)

TWO_DAYS, TWELVE_DAYS = "2025-01-22", "2025-02-05"


@pytest.fixture
def server(monkeypatch):
    with ModelServer(noisy_manager()) as served:
        for name, value in served.environ.items():
            monkeypatch.setenv(name, value)
        yield served


@pytest.fixture
def lab(home):
    with Lab(home.path) as opened:
        yield opened


@pytest.fixture
def edit(lab, tmp_path):
    def experiment(line, last=TWO_DAYS, **options):
        prompts = {MANAGER: prompt_file(tmp_path, line)}
        return lab.experiment(FIRST, last, prompts=prompts, mind="model", **options)

    return experiment


def test_a_planted_change_is_found_and_an_inert_edit_is_called_inert(home, lab, edit, server):
    before = journal_rows(home)
    planted = edit(BOLD, TWELVE_DAYS).run()
    assert (planted.behaviour, planted.outcomes) == ("changed", "inconclusive")
    assert planted.effects.loc["names_targeted", "significant"]
    assert (
        planted.effects.loc["new_exposure", "low"]
        > planted.effects.loc["new_exposure", "noise_high"]
    )
    assert planted.days.before_cutoff.all() and "before the training cutoff" in repr(planted)
    assert len(planted.differences.date.unique()) == 12
    assert {request.role for request in server.requests} == {MANAGER, "risk_manager"}
    assert len(server.asked(MANAGER)) == 3 * 12

    inert = edit(IDLE, TWELVE_DAYS).run()
    assert inert.run.verdict.behaviour == "inert"
    assert inert.run.trial.days_changed > 0 and inert.effects.loc["input_tokens", "effect"] > 0
    # The baseline and its rerun were paid for by the first experiment.
    assert len(server.asked(MANAGER)) == 4 * 12
    assert inert.run.verdict.earlier_tests == planted.run.verdict.tests > 0

    assert list(lab.runs().behaviour) == ["inert", "changed"]
    assert lab.result(planted.id[:6]).run == planted.run
    assert journal_rows(home) == before


def test_the_estimate_needs_no_key_counts_the_calls_and_falls_to_nothing(edit, request):
    estimate = edit(BOLD).estimate()
    assert edit(BOLD, batch=True).estimate().cost == pytest.approx(
        estimate.cost / 2, abs=Decimal("0.0001")
    )
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY is not set"):
        edit(BOLD).run()

    server = request.getfixturevalue("server")
    with pytest.raises(InputError, match="nothing was spent"):
        edit(BOLD).run(max_cost=0.01)
    assert not server.requests
    spent = edit(BOLD).run().run.spent
    assert (edit(BOLD).estimate().calls, edit(BOLD).run().run.spent) == (0, spent)
    assert len(server.requests) == estimate.calls == 12
    assert edit(BOLD, repeat=1).estimate().calls == estimate.calls


def test_one_servers_replies_never_pass_for_anothers(lab, edit, server, monkeypatch):
    first = edit(BOLD, FIRST).run()
    assert "a server other than the provider's own" in repr(first)
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    assert edit(BOLD, FIRST).estimate().calls == len(server.requests)
    with ModelServer(noisy_manager()) as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        assert edit(BOLD, FIRST).run().id != first.id
    assert len(other.requests) == len(server.requests)


def test_a_run_stops_at_its_cap_and_resumes_without_paying_twice(home, edit, server):
    plain = server.script
    server.script = lambda request: Says(plain(request), output_tokens=15_000)
    with pytest.raises(InputError, match=r"cap of US\$1\.50.*goes on from here"):
        edit(BOLD).run(max_cost=1.5)
    assert 0 < sum(charge.cost for charge in research_charges(home.path)) <= Decimal("1.5")

    run = edit(BOLD).run().run
    assert (len(server.requests), run.trial.failed_calls) == (run.trial.model_calls, 0)
    assert run.spent == sum(charge.cost for charge in research_charges(home.path))


def test_an_interrupted_batch_is_collected_and_not_sent_again(home, lab, edit, server):
    def interrupt(seconds):
        raise KeyboardInterrupt

    server.polls_until_ended = 2
    lab._callbacks = RunCallbacks(pause=interrupt)
    with pytest.raises(KeyboardInterrupt):
        edit(BOLD, batch=True).run()
    assert [len(batch["results"]) for batch in server.batches.values()] == [6]

    lab._callbacks = RunCallbacks(pause=lambda seconds: None)
    trial = edit(BOLD, batch=True).run().run.trial
    assert len(server.batches) == 2 and {request.api for request in server.requests} == {"batch"}
    assert len(server.requests) == trial.model_calls
    assert all(charge.settled for charge in research_charges(home.path))


@pytest.mark.parametrize("lost", ["batch", "ledger"])
def test_a_batch_that_is_gone_is_given_up_and_priced_again(home, lab, edit, server, lost):
    def interrupt(seconds):
        raise KeyboardInterrupt

    server.polls_until_ended, lab._callbacks = 2, RunCallbacks(pause=interrupt)
    whole = edit(BOLD).estimate().calls
    with pytest.raises(KeyboardInterrupt):
        edit(BOLD, batch=True).run()
    key, server.key = server.key, "another"
    with pytest.raises(InputError, match="was not read: HTTP 401"):
        edit(BOLD).run()
    assert edit(BOLD).estimate().calls < whole

    server.key = key
    server.batches.clear() if lost == "batch" else (home.research / "spending.db").unlink()
    with pytest.raises(InputError, match=r"msgbatch_1.*paid for again"):
        edit(BOLD).run()
    assert edit(BOLD).estimate().calls == whole
    assert edit(BOLD).run().run.trial.failed_calls == 0
    assert all(charge.settled for charge in research_charges(home.path))


def test_a_provider_that_refuses_every_call_stops_the_run_and_is_not_remembered(lab, edit, server):
    plain, server.script = server.script, lambda request: Status(401)
    with pytest.raises(InputError, match="call after call failed"):
        edit(BOLD).run()
    assert lab.runs().empty
    server.script = plain
    assert edit(BOLD).run().run.trial.failed_calls == 0


def test_another_model_fills_only_the_role_that_is_named(lab, server):
    lab.experiment(FIRST, FIRST, model="claude-haiku-5-5", roles="macro").run()
    assert [(r.role, r.model) for r in server.requests] == [("macro", "claude-haiku-5-5")]
    with pytest.raises(InputError, match="has no price"):
        lab.experiment(model="no-such-model")


def test_a_revision_gives_the_candidate_its_prompts(home, lab):
    commit_by_hand(prepared(home.prompts), "macro.md", "# Macro\n\nBe brief.\n")
    result = lab.experiment(FIRST, TWO_DAYS, revision="HEAD~1").run()
    assert result.run.prompts == {"macro": Prompts.shipped().text("macro")}
    assert (result.behaviour, result.outcomes) == ("not measurable",) * 2
    assert "rules do not read prompts" in repr(result)
    with pytest.raises(InputError, match="has no revision '--all'"):
        lab.experiment(revision="--all")
    with pytest.raises(InputError, match="HEAD has the prompts now in force"):
        lab.experiment(revision="HEAD", mind="model")


def test_without_all_leaves_the_manager_no_memory(lab, server):
    lab.experiment(TWELVE_DAYS, TWELVE_DAYS, without="all", mind="model").run()
    memories = [request.brief.get("memory") or {} for request in server.asked(MANAGER)]
    assert sorted(any(memory.values()) for memory in memories) == [False, True, True]
    assert sum(bool(memory.get("exposure_gap")) for memory in memories) == 2


def test_a_learning_is_reviewed_approved_and_reverted(home, lab):
    assert lab.learnings().empty
    assert "proposed 1" in lab.propose()[0]
    ((key, proposal),) = lab.learnings().iterrows()
    shown = lab.learning(key)
    assert (shown["verdicts"][0]["behaviour"], len(shown["checks"])) == ("not measurable", 12)
    assert lab.check(shown) == {}
    assert lab.check(shown | {"agent": "risk_manager"}).keys() == {"editable"}
    with pytest.raises(InputError, match="nothing to revert"):
        lab.revert(key)
    with pytest.raises(InputError, match="not the content hash"):
        lab.approve(key, "0" * 12)
    (stray := home.prompts / "notes.txt").write_text("Unfinished.")
    with pytest.raises(InputError, match=r"gate refused.*clean_base"):
        lab.approve(key, proposal.content_hash)
    stray.unlink()

    lab.approve(key, proposal.content_hash)
    assert proposal.text in load_prompts(home.prompts).text(proposal.agent)
    lab.revert(key, "no use")
    assert proposal.text not in load_prompts(home.prompts).text(proposal.agent)
    assert lab.learnings().reason[key] == "reverted by the operator: no use"


def test_a_proposal_that_is_put_off_raises_with_its_cause(home, lab):
    (prepared(home.prompts).path / "news.md").write_text("A draft")
    with pytest.raises(InputError, match=r"put off.*news\.md"):
        lab.propose()


def test_a_lab_records_days_in_the_home_that_the_commands_use(tmp_path, monkeypatch):
    data = small_market(tmp_path / "data", stocks=2, documents=False).folder
    monkeypatch.setenv("STEWARD_HOME", str(tmp_path / "new"))
    with Lab() as lab:
        with pytest.raises(InputError, match="no trading day"):
            lab.simulate(data, "2031-01-02", "2031-01-03")
        with pytest.raises(InputError, match=r"no home at .*new"):
            lab.playback()
        assert lab.simulate(data, FIRST, FIRST)["days"] == lab.playback().days == 1
        assert lab.simulate(data, FIRST, TWO_DAYS)["days"] == lab.playback().days == 2


def test_a_notebook_is_not_filled_with_logs(home, capsys):
    structlog.reset_defaults()
    assert Lab(home.path).propose()
    assert capsys.readouterr() == ("", "")


def test_the_manual_names_all_that_is_public():
    manual = (Path(research.__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
    for kind in research.__all__:
        members = (name for name in vars(getattr(research, kind)) if not name.startswith("_"))
        assert f"`{kind}" in manual
        assert [name for name in members if not re.search(rf"`\w+\.{name}\b", manual)] == []


def test_a_prompt_that_nobody_reads_is_not_called_inert(lab, tmp_path):
    prompts = {"bull": prompt_file(tmp_path, IDLE, "bull")}
    result = lab.experiment(FIRST, TWO_DAYS, prompts=prompts).run()
    assert result.run.verdict.behaviour == "not measurable"
    assert "bull was not tested" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"desk": "oracle"}, "no desk 'oracle'"),
        ({"without": "dreams"}, "not a layer of memory"),
        ({"mind": "hive"}, "not a mind"),
        ({"roles": ["oracle"]}, "No role is called"),
        ({"prompts": {MANAGER: "absent.md"}}, "Cannot read absent.md"),
        ({"first": "yesterday"}, "not a date"),
        ({"first": "2025-02-03", "last": "2025-01-30"}, "Swap them"),
    ],
)
def test_bad_input_is_refused_in_words(lab, options, message):
    with pytest.raises(InputError, match=message):
        lab.experiment(**options)
