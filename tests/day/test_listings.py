"""Halts, delistings and membership, through whole simulations under the independent checker."""

import shutil
from datetime import date

import pytest

from steward.agents.roles.portfolio_manager import Allocation
from steward.core.orders import Cause, Side
from steward.core.reasons import Reason
from steward.errors import InputError
from steward.journal.tables import AdjustmentRow, CloseRow, FillRow
from steward.market.calendar import Calendar
from tests.support.checker import check_home
from tests.support.days import Scripted, run
from tests.support.environment import real_data, steward

DAYS = [session.day for session in Calendar().sessions(date(2024, 11, 1), date(2025, 4, 30))]
START = 60


def write_prices(folder, symbol, traded, stale=()):
    """A slow rise on the `traded` sessions, and flat bars with no volume on the `stale` ones."""
    lines, price = ["date,open,high,low,close,volume"], 0
    for at in sorted({*traded, *stale}):
        price = price if at in stale else 50 + at / 10
        reach, volume = (0, 0) if at in stale else (1, 1_000_000)
        lines.append(f"{DAYS[at]},{price},{price + reach},{price - reach},{price},{volume}")
    folder.mkdir(exist_ok=True)
    (folder / f"{symbol}.csv").write_text("\n".join(lines))


def market(folder, traded, stale=(), **files):
    write_prices(folder, "SPY", range(len(DAYS)))
    write_prices(folder, "AAA", traded, stale)
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def wanting(symbol, weight=lambda day: 0.05):
    def manager(question, report):
        target = Allocation(
            symbol=symbol,
            weight=weight(question.brief.day),
            stop=None,
            confidence=0.9,
            thesis="up",
            invalidation="down",
            trigger="none",
        )
        return report.model_copy(update={"targets": [target]})

    def reviewer(question, report):
        return report.model_copy(update={"reviews": []})

    return Scripted(portfolio_manager=manager, position_reviewer=reviewer)


def simulated(path, data, sessions, mind=None):
    home = run(path, data, DAYS[START], DAYS[START + sessions], mind=mind or wanting("AAA"))
    check_home(home.path, data)
    return home


def fills(home):
    with home.journal() as journal:
        return [(row.day, row.fill) for row in journal.rows(FillRow)]


def endings(home):
    return [(day, float(f.price)) for day, f in fills(home) if f.cause is Cause.CORPORATE_ACTION]


def closes(home):
    with home.journal() as journal:
        return journal.values(CloseRow.snapshot)


def test_a_suspended_stock_is_not_bought_at_its_stale_price(tmp_path):
    data = market(tmp_path / "data", range(len(DAYS)), stale=range(START, START + 3))
    assert {day for day, _ in fills(simulated(tmp_path / "home", data, 4))} == {DAYS[START + 4]}


def test_a_halted_holding_is_set_apart_and_is_cash_after_20_sessions_whatever_follows(tmp_path):
    ended = simulated(tmp_path / "a", market(tmp_path / "ended", range(START + 2)), 23)
    assert endings(ended) == [(DAYS[START + 22], 56.1)]
    assert [bool(close.caveats) for close in closes(ended)] == [0] * 2 + [1] * 20 + [0] * 2
    assert "Holdings that ended: AAA at 56.10" in steward("report", "--home", ended.path).stdout

    back = [*range(START + 2), *range(START + 24, len(DAYS))]
    resumed = simulated(tmp_path / "b", market(tmp_path / "resumed", back), 25)
    assert closes(resumed)[:24] == closes(ended)
    assert (fills(resumed)[-1][0], fills(resumed)[-1][1].side) == (DAYS[START + 25], Side.BUY)


@pytest.mark.parametrize(("written", "price"), [("70.5", 70.5), ("2", 2), ("0", 0), ("", 56.1)])
def test_a_holding_is_paid_the_stated_price_on_the_stated_date(tmp_path, written, price):
    stated = f"symbol,date,price\nAAA,{DAYS[START + 4]},{written}\n"
    data = market(tmp_path / "data", range(START + 2), delistings=stated)
    home = simulated(tmp_path / "home", data, 10)
    assert endings(home) == [(DAYS[START + 4], price)]
    assert not any(close.caveats for close in closes(home)[4:])
    assert f"AAA at {price:.2f}" in steward("report", "--home", home.path).stdout


def test_a_name_is_bought_only_while_it_is_a_member_and_can_be_kept_afterwards(tmp_path):
    spells = f"ticker,start_date,end_date\nAAA,{DAYS[START + 2]},{DAYS[START + 3]}\nGONE,,\n"
    data = market(tmp_path / "data", range(len(DAYS)), membership=spells + "OLD,,2020-01-02\n")
    mind = wanting("AAA", lambda day: 0.02 if day <= DAYS[START + 2] else 0.06)
    home = simulated(tmp_path / "home", data, 3, mind)

    assert {(day, fill.side) for day, fill in fills(home)} == {(DAYS[START + 2], Side.BUY)}
    shown = [[each.symbol for each in b.candidates] for b in mind.briefs("portfolio_manager")]
    assert shown == [[], [], ["AAA"], ["AAA"]]
    with home.journal() as journal:
        refused = journal.values(AdjustmentRow.day, reason=Reason.NOT_IN_UNIVERSE)
    assert DAYS[START + 3] in refused
    said = " ".join(steward("report", "--home", home.path).stdout.split())
    assert "of the 2 members" in said
    assert "no prices number 1" in said


def test_a_simulation_carries_on_under_later_rows_but_not_under_another_past(tmp_path):
    data = market(tmp_path / "data", range(len(DAYS)), membership="symbol,start,end\nAAA,,\n")
    simulated(tmp_path / "home", data, 0)
    (data / "membership.csv").write_text(f"symbol,start,end\nAAA,,{DAYS[START + 1]}\n")
    simulated(tmp_path / "home", data, 1)
    (data / "delistings.csv").write_text(f"symbol,date,price\nAAA,{DAYS[START + 1]},1\n")
    with pytest.raises(InputError, match="differs in its prices"):
        simulated(tmp_path / "home", data, 2)


@pytest.mark.parametrize(
    ("symbol", "first", "last", "stated", "end"),
    [
        ("SBNY", "2023-03-10", "2023-03-29", "", None),
        ("SIVB", "2023-03-09", "2023-04-11", "", (date(2023, 4, 10), 106.04)),
        ("SIVB", "2023-03-09", "2023-03-29", "SIVB,2023-03-28,0", (date(2023, 3, 28), 0)),
        ("TWTR", "2022-10-25", "2022-11-01", "TWTR,2022-10-28,54.20", (date(2022, 10, 28), 54.2)),
    ],
)
def test_real_companies_run_through_their_end_while_held(
    tmp_path, symbol, first, last, stated, end
):
    (data := tmp_path / "data").mkdir()
    shutil.copy(real_data("events", "delisted", f"{symbol}.csv"), data)
    shutil.copy(real_data("market", "bars", "SPY.csv"), data)
    (data / "delistings.csv").write_text(f"symbol,date,price\n{stated}")
    days = date.fromisoformat(first), date.fromisoformat(last)
    settings = {"limits": {"stop_atr": 10}} if symbol != "TWTR" else {}
    home = run(
        tmp_path / "home", data, *days, mind=wanting(symbol, lambda day: 0.02), settings=settings
    )

    check_home(home.path, data)
    assert endings(home) == ([end] if end else [])
    if not end:
        day, sale = next((day, fill) for day, fill in fills(home) if fill.side is Side.SELL)
        assert (day, sale.cause, round(float(sale.price), 2)) == (
            date(2023, 3, 28),
            Cause.STOP,
            0.41,
        )
