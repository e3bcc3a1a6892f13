import pytest

from steward.errors import InputError
from steward.overrides import describe, parse_assignments, sweep_of, with_overrides
from steward.settings import Settings


def swept(*texts):
    return sweep_of(Settings, parse_assignments(texts))


def test_values_are_toml_and_plain_text_needs_no_quotes():
    texts = "limits.stop_atr = 3", "desk=quartet", "guards.no_adding=true", "models.large.model=a.b"
    own = with_overrides(Settings(), swept(*texts).fixed, "--set")
    found = own.limits.stop_atr, own.desk, own.guards.no_adding, own.models.large.model
    assert found == (3, "quartet", True, "a.b")


def test_lists_give_every_combination_once():
    sweep = swept("limits.stop_atr=[2, 3, 2]", 'desk=["single", "panel"]', "morning_minutes=9")
    assert sweep.fixed == {"morning_minutes": 9}
    assert list(map(describe, sweep.points)) == [
        f'limits.stop_atr={atr}, desk="{desk}"' for atr in (2, 3) for desk in ("single", "panel")
    ]


def test_a_setting_that_is_a_list_is_swept_only_by_a_list_of_lists():
    assert swept('memory_off=["news", "reviews"]').points == ()
    assert swept('shadows.a.memory_off=["news"]').points == ()
    assert swept('memory_off=[[], ["news"]]').points == (
        {"memory_off": []},
        {"memory_off": ["news"]},
    )


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["limits.stop_atr"], "Write KEY=VALUE"),
        (["limits.stop_atr=2,3"], "Put a list in quotes"),
        (["limits.stop_atr=[]"], "empty list"),
        (["limits.stop_atr=2", "limits.stop_atr=3"], "twice"),
        ([f"limits.stop_atr={list(range(1, 202))}"], "201 points"),
        (["stop_atr=3"], "Did you mean limits.stop_atr"),
        (["limits.stop_atr=nan"], "limits.stop_atr"),
        (["models.base_url=http://127.0.0.1/made-up-token"], "is an address"),
    ],
)
def test_a_mistake_is_named(texts, message):
    with pytest.raises(InputError, match=message) as refusal:
        with_overrides(Settings(), swept(*texts).fixed, "--set")
    assert "made-up-token" not in str(refusal.value)
