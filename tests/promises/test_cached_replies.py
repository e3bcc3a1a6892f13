"""Replies that a release paid for are found under the same keys, so nobody pays for them again."""

from dataclasses import replace
from pathlib import Path

from steward.llm.ledgers import research_charges
from steward.research import Lab
from tests.promises.surface import HERE, unpack
from tests.support.environment import real_data


def assert_runs_again_for_nothing(monkeypatch, server, **change):
    """`server` answered then, and is part of each key. With no API key, nothing can be sent."""
    charges = research_charges(Path("home"))
    (file,) = Path("home/research/runs").iterdir()
    stored = file.read_bytes()
    with Lab("home") as lab:
        (run_id,) = lab.runs().index
        then = lab.result(run_id).run
        for role, prompt in then.prompts.items():
            Path(f"{role}.md").write_text(prompt, encoding="utf-8")
        days = then.trial.days[0], then.trial.days[-1]
        assert lab.experiment(*days, **change).estimate().calls >= len(charges) > 0

        monkeypatch.setenv("ANTHROPIC_BASE_URL", server)
        experiment = lab.experiment(*days, **change)
        assert experiment.estimate().calls == 0
        now, again = experiment.run().run, experiment.run().run
        assert file.read_bytes() == stored and lab.result(run_id).run == then
        assert list(lab.runs().index) == [now.id, then.id] and again.id == now.id
    assert now.verdict.earlier_tests == again.verdict.earlier_tests == 0
    # Outcomes are now scored with stops and costs, and there are further figures. The rest stays.
    kept = {name: now.trial.series[name] for name in then.trial.series}
    kept |= {name: was for name, was in then.trial.series.items() if "excess_return" in name}
    added = {"only_prompts_differ": False, "cost_bps": None, "cash_rate_known": True}
    trial = replace(now.trial, series=kept, **added)
    assert (now.rescores, now.spent, trial) == (then.id, then.spent, then.trial)
    assert research_charges(Path("home")) == charges


def test_an_experiment_of_1_0_0_runs_again_from_its_cache(tmp_path, monkeypatch):
    unpack(HERE / "home-1.0.0.tar.xz", tmp_path)
    assert_runs_again_for_nothing(monkeypatch, "http://127.0.0.1:43035", without="calibration")


def test_one_on_real_days_does_too(tmp_path, monkeypatch):
    unpack(real_data("samples", "models", "home-1.0.0.tar.xz"), tmp_path)
    prompts = {"portfolio_manager": "portfolio_manager.md"}
    assert_runs_again_for_nothing(monkeypatch, "http://127.0.0.1:18540", prompts=prompts)
