"""Masked simulations and replays, judged by what reaches the model's server."""

import csv
import json
import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import get_type_hints

import pytest

from steward.agents.brief_text import _record_types
from steward.agents.desks.catalogue import DESKS, ROLES
from steward.agents.inputs import PortfolioPosition
from steward.agents.masking.briefs import masked_message, unmasked
from steward.agents.masking.fields import RECORDS, Treatment, treatment_of
from steward.agents.masking.mapping import Mask
from steward.agents.masking.probe import ProbeScore, masking_caveats, probed_roles
from steward.agents.masking.text import clear_text, masked_text
from steward.agents.roles.portfolio_manager import ManagerReport
from steward.agents.roles.risk_manager import Cluster
from steward.core.instruments import Instrument
from steward.errors import InputError
from steward.home import Home
from steward.journal.records import Step
from steward.replay.recording import Recording
from steward.research import Lab
from tests.promises.surface import printed
from tests.support.days import small_market
from tests.support.environment import real_data
from tests.support.model_replies import target
from tests.support.model_server import ModelServer

FIRST, LAST = date(2025, 1, 28), date(2025, 1, 29)
SCALE = 10_000
"""Makes every raw price and daily range a number over 1,000, which no masked figure is."""
SETTINGS = {"simulation.starting_cash": 10**10, "desks.candidates": 1}
GUESS = "Perhaps Zorbwick Computing ($ZORWC), as on January 28, 2025."
_LEAKS = {
    "ticker": r"ZORWC|QUIBB|VUMAT|BLIDM|DROIO|INVRZ|SPY",
    "company": r"(?i)zorbwick|quibberry|vumpalot|blixdale|drogington|generated \w+ index",
    "date": r"\b20\d\d-|\bJan|\bFeb",
    "level": r"(?<![\d.])\d{4,}|\d[MB]\b",
}


def leaks(text):
    return {kind for kind, pattern in _LEAKS.items() if re.search(pattern, text)}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """With news, posts, filings, macro series and a report date for every company."""
    made = small_market(
        tmp_path_factory.mktemp("masking"), first=FIRST, last=LAST, stocks=5, crash=False
    )
    for path in (made.folder / "bars").iterdir():
        head, *rows = csv.reader(path.read_text().splitlines())
        scaled = ([r[0], *(f"{float(p) * SCALE:.2f}" for p in r[1:5]), r[5]] for r in rows)
        path.write_text("".join(",".join(row) + "\n" for row in (head, *scaled)))
    listing = made.folder / "symbols.csv"  # The probe asks among companies of one sector.
    listing.write_text(re.sub("Health Care|Financials", "Industrials", listing.read_text()))
    dates = "".join(f"{symbol},2025-02-12\n" for symbol in made.symbols)
    (made.folder / "earnings.csv").write_text(f"symbol,date\n{dates}")
    return made.folder


def quoting_model(request):
    """Cites its input in every text and guesses at the rest. Its stops are a tenth down."""
    brief = request.brief
    if request.role == "Guess":
        asked = brief["question"]
        return {"ticker": asked["companies"][0]["symbol"], "month": "2025-01"}
    closes = {row["symbol"]: row["close"] for row in brief.get("candidates") or ()}
    report = request.default()
    if request.role == "flow":
        report |= {"stance": "bearish", "score": 4}  # So that the panel's trader is asked.
    if "targets" in report:
        chosen = list(closes)[: 3 if brief["portfolio"]["positions"] else 2]
        report["targets"] = [target(s, 0.05, stop=0.9 * closes[s]) for s in chosen]
    lists = (value for value in report.values() if isinstance(value, list))
    for item in report, *(item for value in lists for item in value):
        for name in item.keys() & {
            "reason",
            "thesis",
            "argument",
            "lessons",
            "would_change_my_mind",
        }:
            symbol = item.get("symbol", "")
            item[name] = f"{symbol} at {closes.get(symbol)}. {GUESS}"
    return report


@pytest.fixture
def server(monkeypatch):
    with ModelServer(quoting_model) as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        yield server


def leaking_lines(requests):
    """It reads all of each request but the probe's choices, which have to be named."""
    assert requests
    messages = (re.sub(r"(?s)\nquestion:\n.*?\nnotes:", "", r.message) for r in requests)
    sent = *messages, *(r.prompt for r in requests), *(json.dumps(r.schema) for r in requests)
    return [line for text in set(sent) for line in text.splitlines() if leaks(line)]


@pytest.mark.parametrize("desk", DESKS)
def test_no_masked_request_holds_a_ticker_a_name_a_date_or_a_price(data, server, desk):
    with Lab("home") as lab:
        summary = lab.simulate(
            data, FIRST, LAST, mind="model", desk=desk, mask=True, overrides=SETTINGS
        )
        assert summary["failures"] == 0 and lab.playback().days_changed == 0
    assert {r.role for r in server.requests} == {"Guess", *(r.name for r in probed_roles(desk))}
    assert leaking_lines(server.requests) == []
    sent = "".join(r.message for r in server.requests if r.role != "Guess")
    assert "Perhaps [name] ([name]), as on [date]." in sent and "«in 10 sessions»" in sent


def test_replies_are_mapped_back_and_the_result_keeps_its_doubts(data, server):
    flags = " ".join(f"--set {key}={value}" for key, value in SETTINGS.items())
    line = f"simulate --data {data} --from {FIRST} --to {LAST} --mind model --yes {flags} --json"
    summary = json.loads(printed(f"{line} --mask"))
    with Lab("home") as lab:
        bought = lab.targets(last=FIRST)
        closes = lab.calls(last=FIRST).query("role == 'portfolio_manager'").input.item()
        unsourced = lab.grounding(roles="portfolio_manager").ungrounded
        assert set(unsourced.number) <= {"28", "2025"}
        for refused in lab.redteam, lambda: lab.experiment(desk="single").closed_loop():
            with pytest.raises(InputError, match="masked"):
                refused()
        with pytest.raises(InputError, match="Add --mask"):
            lab.simulate(data, FIRST, LAST, mind="model")
    closes = {row["symbol"]: row["close"] for row in closes["candidates"]}
    assert list(bought.stop) == pytest.approx([0.9 * closes[s] for s in bought.symbol])
    assert [t.partition(".")[0] for t in bought.thesis] == [f"${s} at 100" for s in bought.symbol]
    first, second = (r.brief for r in server.asked("portfolio_manager"))
    aliases = [row["symbol"] for row in first["candidates"][:2]]
    assert second["memory"]["decisions"][0]["text"] == ", ".join(f"{a} 0.05" for a in aliases)
    assert {row["thesis"].split()[0] for row in second["memory"]["holdings"]} == set(aliases)
    assert [row["stop"] for row in second["portfolio"]["positions"]] == pytest.approx(
        [90, 90], 0.02
    )

    assert [(p["answered"], p["months"]) for p in summary["probe"]] == [(2, 2), (2, 2)]
    printed("export bundle b")
    assert json.loads(printed("replay --bundle b --home elsewhere --json"))["days_changed"] == 0
    report = printed("report")
    assert "masked" in summary["evidence"] and "masked" in printed("log")
    assert "lower bound" in " ".join(report.split()) and "clean" not in report + str(summary)

    del server.requests[:]
    changed = json.loads(printed("replay --desk single --yes --json"))
    assert server.asked("generalist") and changed["probe"]
    assert leaking_lines(server.requests) == []


def test_the_arms_of_a_masked_replay_differ_only_in_names_dates_and_prices(data, server):
    with Lab("home") as lab:
        lab.simulate(data, FIRST, LAST, mind="model", overrides=SETTINGS)
        assert leaks(server.asked("portfolio_manager")[-1].message) == set(_LEAKS)
        del server.requests[:]
        experiment = lab.experiment(LAST, mask=True)
        expected, result = experiment.estimate(), experiment.run()
        assert expected.calls >= len(server.requests) and experiment.estimate().calls == 0
        hidden = [r for r in server.requests if "\nmasked: " in r.message]
        assert leaking_lines(hidden) == []
        for role in probed_roles("standard"):
            asked = server.asked(role.name)
            shapes = [
                [ratios_in(r.brief) for r in asked if (r in hidden) is arm] for arm in (True, False)
            ]
            assert sorted(2 * shapes[0]) == sorted(shapes[1]) != []
        clear = next(r for r in server.asked("portfolio_manager") if r not in hidden)
        assert leaks(clear.message) == set(_LEAKS) and "Perhaps" not in str(clear.brief["memory"])
        assert not any(server.asked(role) for role in ("news", "macro", "earnings"))
        assert result.differences.empty and "named the company" in repr(result)

        del server.requests[:]
        both = lab.experiment(LAST, mask=True, prompts={"technical": f"Rate them. {GUESS}"}).run()
        assert both.id != result.id and server.requests
        assert leaking_lines(server.requests) == []


def test_a_users_desk_or_signal_is_refused_before_anything_is_sent(data, server, tmp_path):
    (tmp_path / "mine.csv").write_text(f"date,symbol,weight\n{FIRST},ZORWC,0.1\n")
    with Lab("home") as lab:
        with pytest.raises(InputError, match=r"mine\.csv cannot be masked"):
            lab.simulate(data, FIRST, FIRST, mind="model", desk="mine.csv", mask=True)
        assert not (tmp_path / "home").exists()
        lab.simulate(data, FIRST, FIRST)
        with pytest.raises(InputError, match=r"mine\.csv cannot be masked"):
            lab.experiment(desk="mine.csv", mask=True).run()
    assert server.requests == []


def ratios_in(value, name=""):
    """Everything in a parsed message that masking should leave as it is, in order."""
    if isinstance(value, dict):
        return [each for key, inner in value.items() for each in ratios_in(inner, key)]
    if isinstance(value, list):
        return [each for inner in value for each in ratios_in(inner, name)]
    return [f"{name}={value}"] if treatment_of(dict, name) is Treatment.KEPT else []


def test_every_field_that_a_model_may_be_sent_or_give_has_a_treatment():
    def unlisted(kind):
        hints = {n: f.annotation for n, f in getattr(kind, "model_fields", {}).items()}
        if kind.__name__ not in RECORDS:
            yield kind.__name__
        for name, hint in (hints or get_type_hints(kind)).items():
            treatment = treatment_of(kind, name)
            if inner := _record_types(hint) if treatment is not Treatment.WITHHELD else ():
                yield from (each for record in inner for each in unlisted(record))
            elif treatment is None and re.search(
                r"\b(str|int|float|datetime\.datetime)\b", str(hint)
            ):
                yield f"{kind.__name__}.{name}"

    asked = {role.name for desk in DESKS for role in probed_roles(desk)}
    kinds = (kind for name in asked for kind in (ROLES[name].brief_type, ROLES[name].report_type))
    assert {each for kind in kinds for each in unlisted(kind) if "journal_key" not in each} == set()


NAMES = {"MA": "Mastercard Inc", "BRK-B": "BERKSHIRE HATHAWAY INC", "M&M.NS": "", "A": "Agilent"}
MASK = Mask(1).covering([Instrument(*each) for each in NAMES.items()], dict.fromkeys(NAMES, 400))


def test_a_field_or_a_record_that_is_added_later_is_refused():
    @dataclass(frozen=True)
    class Rumour:
        text: str

    wider = dataclass(frozen=True)(
        type("Cluster", (Cluster,), {"__annotations__": {"market_value": float}})
    )
    for brief, name in (Rumour("Sold."), "Rumour"), (wider((), 0.1, 3e12), "Cluster.market_value"):
        with pytest.raises(InputError, match=f"{name} cannot be masked"):
            masked_message(brief, MASK)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("{MA} is over its 50-day MA.", "{MA} is over its 50-day MA."),
        ("A pair: {A}/{M&M.NS}, ${BRK-B}.", "A pair: {A}/{M&M.NS}, {BRK-B}."),
        ("Is it $BRK-B, $$BRK.B or Berkshire Hathaway?", "Is it [name], [name] or [name]?"),
        (
            "Since 2025-04-04, 4 April or May 2024; it may fall",
            "Since [date], [date] or [date]; it may fall",
        ),
        ("Under 0.2025 or 1999.5, then $BRK…", "Under 0.2025 or 1999.5, then …"),
    ],
)
def test_what_a_model_wrote_reaches_the_next_without_its_guesses(written, read):
    def aliased(text):
        return re.sub(r"\{(.*?)\}", lambda match: MASK.alias(match[1]), text)

    assert masked_text(clear_text(aliased(written), MASK), MASK) == aliased(read)


def test_a_real_ticker_in_a_reply_is_not_taken_for_its_symbol():
    report = ManagerReport(summary="", targets=[target("MA", 0.1), target(MASK.alias("MA"), 0.1)])
    assert [each.symbol for each in unmasked(report, MASK).targets] == ["?MA", "MA"]


def test_the_mapping_follows_its_seed_and_shows_no_split_and_no_alphabet():
    symbols = [f"S{n:02}" for n in range(30)]
    one, again, other = (Mask(seed).covering((), dict.fromkeys(symbols, 50)) for seed in (1, 1, 2))
    assert one == again and one.aliases != other.aliases
    later = one.after_splits({"S00": 10}).covering((), {"S00": 6, "NEW": 7})
    assert (later.alias("S00"), later.rebased("S00", 6)) == (one.alias("S00"), 120)
    shown = masked_message(Cluster(tuple(symbols), 0.5), one)
    assert re.findall(r"ASSET_(\d+)", shown) == [str(n) for n in range(1, 31)]
    unlisted = masked_message(PortfolioPosition("GONE", "Energy", 0.1, 321.5, 0, 300), one)
    assert "GONE" not in unlisted and "321" not in unlisted


def test_the_probe_is_above_chance_only_when_its_interval_is():
    score = ProbeScore("m", 24, 24, companies=12, company_chance=0.2, months=3)
    said = masking_caveats([score])[1]
    assert "12 (50%, 95% interval 29% to 71%; above chance, which is 20%)" in said
    assert "3 (12%, 95% interval 3% to 32%; chance is 8%)" in said
    assert "not measured" in masking_caveats([replace(score, answered=0, company_chance=None)])[1]


def test_apples_split_leaves_no_step_in_its_rebased_price():
    days = date(2020, 8, 28), date(2020, 8, 31)
    with Lab("home") as lab:
        lab.simulate(real_data("samples", "unadjusted"), *days, mask=True)
    with Home(Path("home")).journal() as journal:
        before, after = (Recording(journal).step(day, Step.MORNING) for day in days)
    raw = [each.inputs.evidence.charts["AAPL"].close for each in (before, after)]
    assert raw[0] > 3 * raw[1] and before.mask.rebased("AAPL", raw[0]) == 100
    assert after.mask.rebased("AAPL", raw[1]) == pytest.approx(100, abs=1)


def test_a_shadow_on_a_model_is_masked_with_its_account(data, server):
    Path("home").mkdir()
    Path("home/steward.toml").write_text('[shadows.alone]\nmind = "model"\ndesk = "single"\n')
    with Lab("home") as lab:
        summary = lab.simulate(data, FIRST, FIRST, mask=True)
    assert server.asked("generalist") and leaking_lines(server.requests) == []
    assert summary["probe"] == [] and "No model was probed." in summary["caveats"]
