from datetime import date

from steward.agents.prompts import Prompts
from steward.core.limits import Limits
from steward.day.trader_settings import TraderSettings
from steward.research import Lab
from steward.studies.compare.desk_run import DeskConfig
from steward.studies.compare.fingerprint import configuration_fingerprint
from steward.studies.compare.result import list_comparisons
from tests.promises.surface import HERE, unpack
from tests.support.days import small_market


class LaterLimits(Limits):
    added: float = 0.5


class LaterSettings(TraderSettings):
    limits: LaterLimits = LaterLimits()


def fingerprint_of(kind, **limits):
    settings = kind.model_validate({"limits": limits})
    return configuration_fingerprint(DeskConfig("standard"), settings, Prompts.shipped(), "")


def test_a_new_setting_makes_a_new_trial_only_when_it_is_changed():
    original = fingerprint_of(TraderSettings)
    assert fingerprint_of(LaterSettings) == fingerprint_of(LaterSettings, added=0.5) == original
    assert fingerprint_of(LaterSettings, added=0.6) != original
    assert fingerprint_of(LaterSettings, stop_atr=3) == fingerprint_of(TraderSettings, stop_atr=3)
    assert fingerprint_of(TraderSettings, stop_atr=3) != original


def test_a_configuration_that_1_0_0_tried_is_not_counted_again(tmp_path):
    unpack(HERE / "comparison-1.0.0.tar.xz", tmp_path)
    home, day = tmp_path / "home", date(2025, 1, 21)
    (earlier,) = list_comparisons(home / "research")
    data = small_market(tmp_path / "data", stocks=2, documents=False).folder

    again = Lab(home).compare(data, day, day, desks="standard", seeds=1).run(workers=1).comparison

    assert len(again.configurations) > 2
    assert set(again.configurations) <= set(earlier.configurations)
    assert again.trials == earlier.trials
