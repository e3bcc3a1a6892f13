"""Rules that rest on what the day has recorded: fills, stop-outs and the weights shown."""

from datetime import date

import pytest
from sqlmodel import select

from steward.agents.roles.portfolio_manager import Allocation
from steward.core.intents import ReviewAction, Trigger
from steward.core.orders import Cause, Side
from steward.core.reasons import Reason
from steward.journal.tables import AdjustmentRow, FillRow
from steward.market.calendar import Calendar
from steward.research import Lab
from tests.support.days import Scripted, run

DAYS = [s.day for s in Calendar().sessions(date(2024, 6, 1), date(2025, 1, 31))]
START = DAYS.index(date(2025, 1, 15))
"""A Wednesday. The Monday after it is a holiday."""


def market(folder, price=100.0, gap_on=None, drift=0.003):
    """One stock that rises steadily. On day `gap_on` of the run it opens 6% lower."""
    folder.mkdir()
    lines = ["date,open,high,low,close,volume"]
    for n, day in enumerate(DAYS, -START):
        price *= 0.94 if n == gap_on else 1 + drift
        lines.append(f"{day},{price:.2f},{price * 1.01:.2f},{price * 0.99:.2f},{price:.2f},9000000")
    (folder / "AAA.csv").write_text("\n".join(lines))
    return folder


def days(tmp_path, count, data, **options):
    return run(tmp_path / "home", data, DAYS[START], DAYS[START + count - 1], **options)


def asking(weight, trigger="none"):
    """A manager's script. `weight` is given the weight that the brief shows."""

    def script(question, report):
        wanted = weight(question.brief.portfolio.weight("AAA"))
        words = {"thesis": "", "invalidation": "", "trigger": trigger}
        target = Allocation(symbol="AAA", weight=wanted, stop=None, confidence=0.9, **words)
        return report.model_copy(update={"targets": [target]})

    return script


def fills(home):
    """The day of the run, the side and the cause of each. Parts of one trade count once."""
    with home.journal() as journal:
        rows = journal.all(select(FillRow))
    made = ((DAYS.index(row.day) - START, row.fill.side, row.fill.cause) for row in rows)
    return list(dict.fromkeys(made))


def refused(home, reason):
    with home.journal() as journal:
        found = journal.all(select(AdjustmentRow.day).where(AdjustmentRow.reason == reason))
    return [DAYS.index(day) - START for day in found]


@pytest.mark.parametrize("script", [None, asking(lambda shown: shown or 0.065)])
def test_a_dear_holding_that_the_desk_keeps_is_not_sold_a_share_a_day(tmp_path, script):
    mind = Scripted(portfolio_manager=script)
    home = days(tmp_path, 6, market(tmp_path / "data", 850), mind=mind)
    assert fills(home) == [(0, Side.BUY, Cause.MANAGER)]


@pytest.mark.parametrize(("guards", "waits"), [({}, [2]), ({"cooldown_days": 2}, [2, 3, 4])])
def test_a_stop_out_is_not_bought_back_until_its_sessions_have_passed(tmp_path, guards, waits):
    data = market(tmp_path / "data", gap_on=2, drift=0.004)
    home = days(tmp_path, 6, data, settings={"guards": guards})
    # The manager's rule is told of the wait. This one asks all the same.
    mind = Scripted(portfolio_manager=asking(lambda shown: shown or 0.05))
    insistent = days(tmp_path / "insistent", 6, data, mind=mind, settings={"guards": guards})
    expected = [
        (0, Side.BUY, Cause.MANAGER),
        (2, Side.SELL, Cause.STOP),
        (waits[-1] + 1, Side.BUY, Cause.MANAGER),
    ]
    assert fills(home) == fills(insistent) == expected
    assert refused(insistent, Reason.COOLDOWN) == waits
    with Lab(home.path) as lab:
        assert lab.playback().mismatches == ()


def test_the_single_desk_cannot_confirm_its_own_downgrade(tmp_path):
    mind = Scripted(generalist=asking(lambda shown: 0 if shown else 0.05, Trigger.DOWNGRADE))
    settings = {"desk": "single", "limits": {"exits_need_trigger": True}}
    home = days(tmp_path, 2, market(tmp_path / "data"), mind=mind, settings=settings)
    assert (1, Side.SELL, Cause.MANAGER) not in fills(home)
    assert refused(home, Reason.NO_TRIGGER) == [1]


@pytest.mark.parametrize(("sellable", "refusals"), [(True, [0]), (False, [])])
def test_a_trim_that_never_filled_does_not_use_up_the_days_one(tmp_path, sellable, refusals):
    def reduce(question, report):
        change = {"action": ReviewAction.REDUCE}
        return report.model_copy(update={"reviews": [report.reviews[0].model_copy(update=change)]})

    # In Shanghai, what was bought this morning cannot be sold today.
    settings = {"market": {"exchange": "XNYS" if sellable else "XSHG"}}
    mind = Scripted(position_reviewer=reduce)
    home = days(tmp_path, 1, market(tmp_path / "data", 5), mind=mind, settings=settings)
    assert ((0, Side.SELL, Cause.REVIEWER) in fills(home)) == sellable
    assert refused(home, Reason.ALREADY_TRIMMED) == refusals


def test_under_the_exit_policy_the_single_desks_rule_still_sells_a_broken_trend(tmp_path):
    settings = {"desk": "single", "limits": {"exits_need_trigger": True}}
    mind = Scripted(
        generalist=lambda q, report: (
            report if q.brief.portfolio.positions else asking(lambda _: 0.05)(q, report)
        )
    )
    home = days(tmp_path, 2, market(tmp_path / "data", drift=-0.001), mind=mind, settings=settings)
    assert fills(home) == [(0, Side.BUY, Cause.MANAGER), (1, Side.SELL, Cause.MANAGER)]


@pytest.mark.parametrize(("routine", "confirmed"), [(0, True), (6, False)])
def test_one_bad_headline_among_many_is_not_bad_news_in_a_review(tmp_path, routine, confirmed):
    data, mind = tmp_path / "data", Scripted()
    (data / "news").mkdir(parents=True)
    market(data / "bars")
    texts = ["AAA delays a launch", *(f"AAA opens shop number {n}" for n in range(routine))]
    rows = [f"2025-01-15T11:0{n}:00-05:00,AAA,{text}" for n, text in enumerate(texts)]
    (data / "news" / "wire.csv").write_text("\n".join(["time,symbol,headline", *rows]))
    days(tmp_path, 1, data, mind=mind)
    brief = mind.briefs("position_reviewer")[0]
    assert len(brief.headlines) == len(texts)
    assert (Trigger.BAD_NEWS in brief.holdings[0].confirmed_triggers) == confirmed
