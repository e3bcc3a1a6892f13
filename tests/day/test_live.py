"""Which account a home trades, and the simulated one on a local Yahoo."""

import sqlite3
import threading
from contextlib import closing
from datetime import timedelta

import pytest
from sqlmodel import select

from steward.backup import back_up
from steward.committed_prompts import head
from steward.day.live import check_home, live_universe, open_connections
from steward.errors import InputError
from steward.home import Home
from steward.journal.commands import leave_command
from steward.journal.provenance import Provenance, read_provenance, write_provenance
from steward.journal.records import Command
from steward.journal.tables import BreakerRow, CommandRow, EventRow, FillRow
from steward.market.bars import Bar
from steward.market.clock import SimulatedClock
from tests.support.live_home import MONDAY, Lanes, after_open, live_home, open_journal
from tests.support.sources import STALL
from tests.support.trading import buy, flat
from tests.support.yahoo import YahooSession

KEYS = "ALPACA_API_KEY=made-up\nALPACA_SECRET_KEY=made-up\n"


def make_home(path, market='universe = ["SPY"]', env=""):
    path.mkdir()
    (path / "steward.toml").write_text(
        f"[market]\n{market}\n[sources]\nfeeds = []\ntimeout_seconds = 600\n"
        "[simulation]\npartial_fill_chance = 0\nslow_cancel_chance = 0\n"
    )
    (path / ".env").write_text(env)
    return Home(path)


def test_keys_that_cannot_be_read_do_not_lead_to_the_simulated_account(tmp_path):
    home = make_home(tmp_path / "home", env="# Mine\n\n" + KEYS.replace("=", ": "))
    with pytest.raises(InputError, match=r"^Line 3 of .* cannot be read") as refusal:
        open_connections(home, SimulatedClock(after_open(MONDAY, 0)), YahooSession())
    assert "made-up" not in str(refusal.value)


def test_half_a_key_pair_is_an_error(tmp_path):
    home = make_home(tmp_path / "home", env="ALPACA_SECRET_KEY=made-up")
    with pytest.raises(InputError, match="ALPACA_SECRET_KEY is set and ALPACA_API_KEY is not"):
        open_connections(home, SimulatedClock(after_open(MONDAY, 0)), YahooSession())


@pytest.mark.parametrize(
    ("bound", "env", "words"),
    [
        (Provenance(False, "simulated-0", "XNYS", "USD"), "", "holds a simulation"),
        (Provenance(True, "simulated-0", "XNYS", "USD"), KEYS, "Unset them"),
        (Provenance(True, "simulated-0", "XNYS", "USD"), "", "Restore the home"),
        (Provenance(True, "simulated-0", "XHKG", "HKD"), "", "Set market.exchange back"),
        (Provenance(True, "an-alpaca-id", "XNYS", "USD"), "", "Set ALPACA_API_KEY"),
    ],
)
def test_a_home_refuses_what_would_mix_two_records(tmp_path, bound, env, words):
    with pytest.raises(InputError, match=words):
        check_home(make_home(tmp_path / "home", env=env), bound)


def test_another_account_is_refused_before_anything_of_it_is_touched(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live:
        write_provenance(live.journal, bound := Provenance(True, "the-old-one", "XNYS", "USD"))
        live.alpaca.inject("GET /v2/account", 503)
        with live.lanes() as lanes:
            lanes.run_due()
            assert not lanes.refusals and "503" in live.status().problems[0].message
            lanes.go(live.clock.now(), 5)
        assert "the-old-one" in str(lanes.refusals[0]) and read_provenance(live.journal) == bound
        assert {request.path for request in live.alpaca.requests} == {"/v2/account"}


def test_the_universe_takes_sectors_from_the_home_and_lots_from_the_exchange(tmp_path):
    home = make_home(tmp_path / "home", 'exchange = "XHKG"\nuniverse = ["0700.HK", "0005.HK"]')
    home.symbols_path.write_text("symbol,sector,lot\n0005.HK,Financials,400\n")
    found = {s: (about.sector, about.lot) for s, about in live_universe(home).items()}
    assert found == {"0700.HK": ("unknown", 100), "0005.HK": ("Financials", 400)}
    assert len(live_universe(make_home(tmp_path / "default", ""))) == 101
    with pytest.raises(InputError, match="List its symbols"):
        live_universe(make_home(tmp_path / "abroad", 'exchange = "XHKG"'))


@pytest.fixture
def yahoo():
    with YahooSession() as session:
        session.history["SPY"] = {MONDAY - timedelta(3): flat(100), MONDAY: flat(100)}
        yield session


def look(lanes):
    """Let the account's look at Yahoo come back, and the writer see it."""
    for _ in range(4):
        lanes.tick()
        for thread in threading.enumerate():
            if thread.name == "tape":
                thread.join()
        lanes.clock.advance(15)


def holding_spy(home, journal, clock, yahoo):
    lanes = Lanes(home, journal, clock, yahoo=yahoo)
    lanes.connections.broker.quotes(["SPY"])
    look(lanes)
    lanes.connections.broker.trade_by_hand("by-hand", buy("SPY", 100))
    look(lanes)
    assert lanes.trader.writer.view.snapshot.positions[0].stop_shares == 100
    return lanes


def test_the_breaker_does_not_wait_for_a_stalled_yahoo(tmp_path, yahoo):
    home, clock = make_home(tmp_path / "home"), SimulatedClock(after_open(MONDAY, 320))
    with open_journal(home) as journal, holding_spy(home, journal, clock, yahoo) as lanes:
        yahoo.faults["*"], asked = STALL, yahoo.charts
        clock.advance_to(after_open(MONDAY, 330))
        lanes.tick()  # Waiting for Yahoo would take ten minutes.
        assert max(journal.all(select(BreakerRow.at))) == after_open(MONDAY, 330)
        (looking,) = (thread for thread in threading.enumerate() if thread.name == "tape")
        yahoo.close()
        looking.join()
        assert yahoo.charts > asked


def test_a_stop_that_was_hit_during_downtime_has_filled(tmp_path, yahoo):
    home, clock = make_home(tmp_path / "home"), SimulatedClock(after_open(MONDAY, 320))
    with open_journal(home) as journal:
        holding_spy(home, journal, clock, yahoo).close()
        yahoo.history["SPY"] |= {
            MONDAY + timedelta(1): Bar(100, 100, 50, 100),
            MONDAY + timedelta(2): flat(100),
        }
        clock.advance_to(after_open(MONDAY + timedelta(2), 30))
        with Lanes(home, journal, clock, yahoo=yahoo) as lanes:
            lanes.tick()
        sale = journal.all(select(FillRow).order_by(FillRow.id))[-1].fill
        assert (sale.cause, sale.at.date()) == ("stop", MONDAY + timedelta(1))


def test_a_backup_taken_while_running_is_a_home_that_trades_on(tmp_path, yahoo):
    home = make_home(tmp_path / "home", env="FRED_API_KEY_OF_NO_USE=hunter2")
    clock, restored = SimulatedClock(after_open(MONDAY, 320)), Home(tmp_path / "restored")
    home.create()
    home.research.mkdir()
    (home.path / "factors.csv").write_text(f"date,symbol,score\n{MONDAY},SPY,1\n")
    with home.settings_path.open("a") as settings:
        settings.write('[desks]\nfactor_file = "factors.csv"\n')
    with (
        closing(sqlite3.connect(home.research / "store.db")) as research,
        open_journal(home) as journal,
        holding_spy(home, journal, clock, yahoo) as lanes,
    ):
        research.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 7")
        back_up(home, restored.path)
        cash, events = lanes.connections.broker.account().cash, len(journal.all(select(EventRow)))
        with pytest.raises(InputError, match="exists already"):
            back_up(home, restored.path)
    kept = {"journal.db", "prompts", "research", "simulated-account.json", "steward.toml"}
    assert {path.name for path in restored.path.iterdir()} == kept | {"factors.csv"}
    assert head(restored.prompts) == head(home.prompts) is not None
    with closing(sqlite3.connect(restored.research / "store.db")) as research:
        assert research.execute("SELECT * FROM t").fetchall() == [(7,)]

    with restored.journal() as journal, Lanes(restored, journal, clock, yahoo=yahoo) as lanes:
        look(lanes)
        assert lanes.connections.broker.account().cash == cash
        assert len(journal.all(select(EventRow))) == events  # It finds nothing amiss.
        command = CommandRow(day=MONDAY, at=clock.now(), command=Command.FLATTEN, reason="done")
        leave_command(journal, command)
        look(lanes)
        assert not lanes.connections.broker.positions()
        assert journal.all(select(FillRow).order_by(FillRow.id))[-1].fill.cause == "operator"
