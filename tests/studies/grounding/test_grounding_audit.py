import json
from datetime import date

import pytest
from typer.testing import CliRunner

from steward.agents.brief_text import render
from steward.agents.mind import AgentResult, RuleMind, Transcript
from steward.cli.main import app
from steward.errors import InputError
from steward.journal.records import MindKind, ModelCall, Outcome
from steward.operations.call import call_record
from steward.operations.day_log import day_log
from steward.research import Lab
from tests.support.console import serving
from tests.support.days import FIRST, run, small_market
from tests.support.replaying import recording  # noqa: F401

LAST = date(2025, 1, 28)


class Citing:
    """A model that follows the rules, but for its macro analyst's two true numbers and one lie.

    The second true one is in the message as it was sent, and not in the brief.
    """

    kind = MindKind.MODEL

    def answer(self, question):
        report, message = RuleMind().answer(question).report, render(question.brief)
        if question.role.name == "macro":
            vix = next(r.value for r in question.brief.readings if r.series == "VIXCLS")
            message += f"extra: {(extra := 700.25 + question.brief.day.day)}\n"
            # Another lie each day, since memory shows the analyst its own earlier words.
            oil = f"$9{question.brief.day.day}.65"
            reason = f"VIX is {vix:.2f}, the gauge {extra} and <b>oil</b> {oil}."
            report = report.model_copy(update={"reason": reason})
        transcript = Transcript("A prompt.", message, ModelCall("anthropic", "scripted", None, 1))
        return AgentResult(Outcome.REPORTED, report, transcript=transcript)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grounding")
    market = small_market(folder / "data", last=LAST, stocks=4, crash=False)
    return run(folder / "home", market.folder, last=LAST, mind=Citing(), settings={"mind": "model"})


def command(home, *args):
    return CliRunner().invoke(app, [*args, "--home", str(home.path)], catch_exceptions=False).stdout


def test_the_made_up_number_is_listed_and_the_placebo_is_another_days_input(home):
    with Lab(home.path) as lab:
        result = lab.grounding(roles="macro")
    macro = result.shares.loc["model", "macro"]
    assert (macro.cited, macro.strict, macro.derived) == (18, 2 / 3, 2 / 3)
    # Memory quotes the first day's reason on every later day, so the placebo finds just that.
    assert [day.date() for day in result.citations.dropna(subset="placebo_basis").date] == [
        FIRST
    ] * 3
    assert macro.derived_placebo == 3 / 18
    assert list(result.ungrounded.number) == [f"$9{day}.65" for day in (21, 22, 23, 24, 27, 28)]
    assert (result.citations.date != result.citations.placebo_date).all()


def test_one_day_alone_still_has_a_placebo(home):
    found = json.loads(
        command(home, "grounding", "--from", "2025-01-28", "--role", "macro", "--json")
    )
    assert [(t["mind"], t["cited"], t["strict_placebo"]) for t in found["totals"]] == [
        ("model", 3, 0)
    ]
    assert [(each["date"], each["number"]) for each in found["ungrounded"]] == [
        ("2025-01-28", "$928.65")
    ]


def test_the_log_marks_it(home):
    with home.journal() as journal:
        macro = next(call for call in day_log(journal, FIRST).calls if call.role == "macro")
        assert call_record(journal, macro.id).ungrounded == macro.ungrounded
    assert [(each.number, each.field) for each in macro.ungrounded] == [("$921.65", "reason")]
    assert "ungrounded $921.65 in reason" in command(home, "log", str(FIRST))
    calls = json.loads(command(home, "log", str(FIRST), "--json"))["calls"]
    assert "$921.65" in [each["number"] for call in calls for each in call["ungrounded"]]


def test_the_console_marks_it_as_text(home):
    with home.journal() as journal:
        macro = next(call for call in day_log(journal, FIRST).calls if call.role == "macro")
    with serving(home) as client:
        for path in f"/log?date={FIRST}", f"/calls/{macro.id}":
            page = client.get(path).text
            assert "Ungrounded</span> Its input does not account for <strong>$921.65<" in page
            assert "<b>oil" not in page


def test_rules_are_labelled_and_left_unmarked_in_the_log(recording):  # noqa: F811
    with Lab(recording.journal.path.parent) as lab:
        result = lab.grounding("2025-01-22", "2025-01-24")
    technical = result.shares.loc["rule", "technical"]
    assert technical.strict == 1
    assert technical.strict_placebo < 0.5
    assert str(result).startswith("Rules cited")
    day = result.ungrounded.date[0].date()
    assert not any(call.ungrounded for call in day_log(recording.journal, day).calls)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"roles": "oracle"}, "No role is called 'oracle'"),
        ({"roles": "bull"}, "No report by bull is recorded"),
        ({"first": "2030-01-01"}, "from 2025-01-21 to 2025-01-28"),
        ({"first": "2025-01-28", "last": "2025-01-21"}, "Swap them"),
    ],
)
def test_bad_input_names_the_fix(home, asked, message):
    with Lab(home.path) as lab, pytest.raises(InputError, match=message):
        lab.grounding(**asked)
