import json

import pytest
from typer.testing import CliRunner

from steward.cli.backtest import commands
from steward.errors import InputError
from tests.support.environment import steward
from tests.support.histories import rough_market

VARIANTS = {"none", "matched", "core"} | {
    pattern.format(mechanism)
    for mechanism in ("sizer", "stops", "caps", "breaker")
    for pattern in ("no-{}", "{}-only")
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    for symbol, bars in rough_market(0)[0].items():
        columns = zip(bars.days, bars.open, bars.high, bars.low, bars.close, strict=True)
        rows = "".join(f"{d},{o:.2f},{h:.2f},{lo:.2f},{c:.2f}\n" for d, o, h, lo, c in columns)
        (folder / f"{symbol}.csv").write_text("date,open,high,low,close\n" + rows)
    return folder


def backtest(data, *flags):
    arguments = ["--data", str(data), *map(str, flags)]
    return CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout


def test_json_holds_every_variant_and_needs_no_home(data, tmp_path):
    flags = "--from 2024-03-01 --to 2024-09-30 --entries random --seeds 3 --json".split()  # noqa: SIM905
    home, page = tmp_path / "home", tmp_path / "page.html"

    done = steward(
        "backtest", "--data", data, *flags, "--html", page, env={"STEWARD_HOME": str(home)}
    )

    result = json.loads(done.stdout)
    assert (result["evidence"], result["seeds"]) == ("backtest", 3)
    assert "2024-03-01" <= result["first"] < result["last"] <= "2024-09-30"
    assert result["variants"].keys() == VARIANTS
    for variant in result["variants"].values():
        assert {"cagr", "sharpe", "turnover", "seeds_drawdown_fell"} < variant.keys()
        assert 0 < variant["max_drawdown"] < 1
        assert 0 < variant["exposure"] <= 1
    assert result == json.loads(backtest(data, *flags))
    assert page.read_text(encoding="utf-8").count("data-figure='") == 3
    assert not home.exists()


def test_the_table_says_what_kind_of_evidence_it_is(data):
    text = backtest(data)
    (data / "GENERATED").touch()
    generated = backtest(data)
    (data / "GENERATED").unlink()

    assert text.startswith("Backtest")
    assert all(f"\n{name} " in text for name in VARIANTS)
    assert "Survivor universe" in text
    assert "16 symbols have no sector" in text
    assert "Generated prices" in generated


def test_a_limit_flag_reaches_the_kernel(data):
    flags = "--max-net-exposure", 0.2, "--stop-atr", 0.5, "--json"

    variants = json.loads(backtest(data, *flags))["variants"]

    assert 0.15 < variants["caps-only"]["exposure"] < 0.2


def test_entries_can_come_from_a_signal_file(data, tmp_path):
    signals = tmp_path / "signals.csv"
    signals.write_text("date,symbol,score\n2024-06-03,S05,2\n2024-06-03,ZZZ,3\n")

    result = json.loads(backtest(data, "--entries", signals, "--json"))

    assert result["entries"] == "signals"
    assert "2024-06-03" < result["first"] < "2024-06-08"
    assert result["variants"]["none"]["exposure"] == pytest.approx(0.1, abs=0.01)
    assert "ZZZ" in str(result["caveats"])
    assert "scores end on 2024-06-03" in str(result["caveats"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seeds 0", "--seeds cannot be 0"),
        ("--cost-bps nan", "--cost-bps cannot be nan"),
        ("--stop-atr 0", "--stop-atr cannot be 0"),
        ("--max-daily-loss 3", "--max-daily-loss cannot be 3"),
        ("--match none", "--match cannot be none"),
        ("--entries momentun", "no ranking and no file"),
        ("--from 2024-06-01 --to 2024-05-01", "is after --to"),
        ("--html no/such/folder/page.html", "Cannot write"),
    ],
)
def test_bad_flags_are_named(data, flags, message):
    with pytest.raises(InputError, match=message):
        backtest(data, *flags.split())
