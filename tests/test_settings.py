import re

import pytest

from steward.errors import InputError
from steward.home import Home
from steward.settings import Settings, load_settings
from steward.settings_file import every_setting, template


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "steward.toml"
    path.write_bytes(text.encode(encoding))
    return load_settings(path)


def test_the_template_holds_the_defaults_with_its_lines_commented_or_not(tmp_path):
    assert load(tmp_path, template()) == Settings()
    assert load(tmp_path, re.sub(r"(?m)^# (\w+ = )", r"\1", template())) == Settings()


def test_every_setting_says_what_it_means():
    assert [setting.name for setting in every_setting() if not setting.meaning] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[limits]\nmax_name_wieght = 0.1",
            "max_name_wieght is not a setting. Did you mean limits.max_name_weight",
        ),
        ("[limit]\nstop_atr = 3", "limit is not a setting. Did you mean limits"),
        ("max_daily_loss = 0.02", "Did you mean limits.max_daily_loss"),
        ('[limits]\nmind = "model"', r"Did you mean mind\?"),
        ("[limits]\nmax_name_weight = 20", "limits.max_name_weight: .* less than or equal to 1"),
        ("[limits]\nmax_daily_loss = nan", "limits.max_daily_loss"),
        ("[limits]\nmax_daily_loss = 0,02", "not valid TOML.*line 2"),
        ('desk = "pannel"', "choose from standard"),
    ],
)
def test_a_mistake_names_itself_and_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_a_key_among_the_settings_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(InputError, match="belong in the environment") as error:
        load(tmp_path, '[models]\napi_key = "sk-made-up"')
    assert "sk-made-up" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_read_as_windows_saves_them(tmp_path, encoding):
    assert load(tmp_path, "# café\r\n[limits]\r\nstop_atr = 3\r\n", encoding).limits.stop_atr == 3


def test_symbols_may_be_spelt_as_a_broker_does(tmp_path):
    market = load(
        tmp_path, '[market]\nuniverse = ["brk.b", "AAPL", "aapl"]\nbenchmark = "qqq"'
    ).market
    assert (market.universe, market.benchmark_symbol) == (("BRK-B", "AAPL"), "QQQ")


def test_the_panel_turns_guards_on_unless_told_otherwise():
    def guards(**values):
        return Settings.model_validate(values).active_guards

    assert guards().max_trades_per_day is None
    assert guards(desk="panel", guards={"max_vix": 50}).max_trades_per_day == 3
    assert guards(desk="panel", guards={"max_vix": 50}).max_vix == 50
    assert not guards(desk="panel", guards={"no_adding": False}).no_adding
    assert guards(desk="panel", guards={"desk_defaults": False}).max_vix is None


def test_the_environment_wins_over_the_homes_env_file(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    text = 'FRED_API_KEY="a$b"\r\nexport ALPACA_API_KEY=file\r\nOPENAI_API_KEY=\r\n'
    (tmp_path / "home" / ".env").write_text(text, encoding="utf-16")
    monkeypatch.setenv("ALPACA_API_KEY", "environment")
    environ = Home(tmp_path / "home").environ
    assert (environ["FRED_API_KEY"], environ["ALPACA_API_KEY"]) == ("a$b", "environment")
    assert "OPENAI_API_KEY" not in environ


def test_making_a_home_again_keeps_the_operators_settings(tmp_path):
    home = Home(tmp_path / "home")
    home.create()
    home.settings_path.write_text("[limits]\nstop_atr = 3\n")
    home.create()
    assert home.settings.limits.stop_atr == 3


def test_a_relative_factor_file_starts_at_the_home(tmp_path):
    path = tmp_path / "home" / "steward.toml"
    path.parent.mkdir()
    path.write_text('[desks]\nfactor_file = "scores.csv"\n')
    assert load_settings(path).desks.factor_file == path.parent / "scores.csv"
