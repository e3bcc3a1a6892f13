from collections import Counter
from dataclasses import replace

from steward.agents.inputs import EarningsNote, Evidence
from steward.agents.shortlist import cut_for_account, shortlist
from steward.core.instruments import Instrument
from steward.market.evidence import Headline
from steward.memory.layers import NewsChange
from tests.support.desks import DAY, NOW, trending


def market(sector=lambda n: "Energy", **changes):
    """Thirty names. The higher the number, the more it has risen; S3 halved last week."""
    charts = {f"S{n}": trending(f"S{n}", n / 100) for n in range(30)}
    charts["S3"] = replace(charts["S3"], return_5d=-0.5)
    instruments = {f"S{n}": Instrument(f"S{n}", "", sector(n)) for n in range(30)}
    return Evidence(DAY, NOW, "SPY", instruments, charts, **changes)


def test_the_shortlist_holds_every_holding_and_then_draws_from_each_screen():
    evidence = market(headlines=(Headline(NOW, "", symbols=("S1",)),))
    assert shortlist(evidence, ["S0"], [], 4) == ("S0", "S29", "S1", "S28", "S3")


def test_good_news_in_force_and_a_gap_today_each_earn_a_place():
    news = [NewsChange(DAY, "S5", 0.6, "A contract"), NewsChange(DAY, "S6", -0.6, "A recall")]
    chosen = shortlist(market(prices={"S7": 110}), [], news, 8)
    assert {"S5", "S7"} <= set(chosen)
    assert "S6" not in chosen


def test_a_leading_sector_does_not_crowd_out_the_others():
    evidence = market(lambda n: "Technology" if n >= 16 else f"Sector {n // 2}")
    sectors = Counter(evidence.instruments[s].sector for s in shortlist(evidence, [], [], 16))
    assert sectors["Technology"] == 4
    assert len(sectors) == 9


def test_evidence_cut_for_one_account_can_be_cut_for_another():
    first = cut_for_account(market(), ["S0"], [EarningsNote("S9", DAY, 1, "Up.")], [], 5)
    assert {"S0", "S9"} <= set(first.shortlist)
    assert cut_for_account(first, ["S2"], [], [], 3) == cut_for_account(market(), ["S2"], [], [], 3)
