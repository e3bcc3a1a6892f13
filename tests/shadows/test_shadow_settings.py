from pathlib import Path

import pytest

from steward.agents.desks.catalogue import user_sources
from steward.agents.user.names import user_source
from steward.errors import InputError
from steward.home import Home
from steward.overrides import with_overrides
from steward.settings import Settings, validated
from steward.shadows.folders import fingerprint
from steward.shadows.minds import check_shadow
from steward.shadows.settings import configured_shadows


def shadows(**values):
    settings = validated(values, "steward.toml")
    return {shadow.name: shadow for shadow in configured_shadows(settings, settings.shadows)}


def test_an_override_leaves_the_rest_of_its_section_alone():
    account = validated({"limits": {"max_name_weight": 0.07}}, "")
    for overrides in {"limits.stop_atr": 3}, {"limits": {"stop_atr": "3"}}:
        limits = with_overrides(account, overrides, "--set").limits
        assert (limits.stop_atr, limits.max_name_weight) == (3, 0.07)
    assert account.limits.stop_atr == Settings().limits.stop_atr


def test_a_models_id_may_hold_a_dot():
    price = {"models": {"catalogue": {"gpt-5.1": {"input": 1, "output": 2}}}}
    assert with_overrides(Settings(), price, "").models.catalogue["gpt-5.1"].output == 2


def test_model_minds_get_a_rule_shadow_unless_it_is_switched_off():
    assert shadows() == {}
    assert shadows(mind="model", desk="quartet")["rules"].settings.desk == "quartet"
    assert shadows(mind="model")["rules"].settings.mind == "rule"
    assert shadows(mind="model", shadows={"rules": {"enabled": False}}) == {}


def test_the_default_shadow_runs_no_function_of_the_users():
    named = {"paid": "tips.py:score", "free": "tips.csv"}
    signals = {name: user_source(source, Path()) for name, source in named.items()}
    desks = {"signals": signals, "leave_out": ["news"]}
    settings = shadows(mind="model", desks=desks)["rules"].settings
    assert user_sources(settings.desk, settings.desks) == {"free": "tips.csv"}
    assert "news" in settings.desks.leave_out


def test_a_shadow_whose_desk_is_missing_is_refused_before_it_runs(tmp_path):
    (tmp_path / "steward.toml").write_text('[shadows.mine]\ndesk = "gone.py:run"')
    home = Home(tmp_path)
    [shadow] = configured_shadows(home.settings, home.settings.shadows)
    with pytest.raises(InputError, match=r"\[shadows.mine\]: There is no file .*gone.py"):
        check_shadow(home, shadow)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a": {"limits": {"stop_art": 3}}}, r"\[shadows.a\]: limits.stop_art .* limits.stop_atr"),
        ({"a": {"limits": {"stop_atr": -1}}}, r"\[shadows.a\]: limits.stop_atr"),
        ({"a": {"limits": 3}}, r"\[shadows.a\]: limits"),
        ({"a": {"market": {"universe": ["A"]}}}, "market.universe cannot differ"),
        ({"a": {"alpaca": {"timeout_seconds": 3}}}, "alpaca.timeout_seconds cannot differ"),
        ({"a": {"prompts": {"nobody": "a.md"}}}, "prompts.nobody"),
        ({"../a": {}}, "cannot name a shadow"),
        ({"a": {}, "A": {}}, "capitals"),
        ({f"s{n}": {} for n in range(17)}, "The most is 16"),
    ],
)
def test_a_mistake_in_a_table_is_named(tables, message):
    with pytest.raises(InputError, match=message):
        shadows(shadows=tables)


def test_only_what_changes_its_trades_starts_a_new_record():
    def of(table, prompts=None, **account):
        return fingerprint(shadows(shadows={"a": table}, **account)["a"], prompts or {})

    plain = of({}, mind="model")
    assert of({}, mind="model", models={"daily_cap": 5}, notifications={"topics": []}) == plain
    assert of({"limits": {"stop_atr": 3}}, mind="model") != plain
    assert of({}, mind="model", limits={"stop_atr": 3}) != plain
    assert of({}, mind="model", models={"large": {"model": "claude-opus-5-5"}}) != plain
    assert of({}, {"news": "Be brief."}, mind="model") != plain
