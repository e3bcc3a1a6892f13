from datetime import date

import pytest

from steward.errors import InputError
from steward.memory.records import Step
from steward.replay.engine.playback import play_back
from steward.replay.engine.recording import Recording
from steward.research import Lab
from tests.support.days import run, small_market
from tests.support.model_server import ModelServer, Says, Status
from tests.support.replaying import FIRST, tamper

DAY = date(2025, 1, 22)


def test_every_decision_of_a_rule_record_is_reproduced(recording):
    days = recording.days()
    played = play_back(recording, days)
    assert (played.days, played.days_changed, played.decisions) == (len(days), 0, 3 * len(days))
    assert any(recording.step(day, Step.PREMARKET) for day in days)


def test_playback_uses_the_recorded_settings_and_not_todays(home):
    home.settings_path.write_text('desk = "quartet"\n[limits]\nmax_name_weight = 0.01\n')
    with Lab(home.path) as lab:
        assert lab.playback(FIRST, DAY).days_changed == 0


@pytest.mark.parametrize("step", [Step.MORNING, Step.MIDDAY, Step.CLOSE_REVIEW])
def test_a_decision_that_the_code_would_not_make_is_found(home, step):
    edit = "UPDATE decisions SET decision = json_set(decision, '$.books.final.ZZZ', 0.5)"
    tamper(home, f"{edit} WHERE day = ? AND step = ?", str(DAY), step.value)
    with Lab(home.path) as lab:
        (found,) = lab.playback(FIRST, DAY).mismatches
    assert (found.date, found.step) == (DAY, step)
    assert found.detail == "the decision differs in its books"


def test_a_model_record_plays_back_from_raw_replies_with_its_failures(tmp_path, monkeypatch):
    faults = {"news": Status(400), "macro": Says("{", "max_tokens"), "evening": "not JSON"}
    market = small_market(tmp_path / "data", stocks=4, last=DAY, crash=False)
    with (
        ModelServer(lambda request: faults.get(request.role)) as server,
        monkeypatch.context() as m,
    ):
        for name, value in server.environ.items():
            m.setenv(name, value)
        home = run(tmp_path / "home", market.folder, FIRST, DAY, settings={"mind": "model"})

    with Lab(home.path) as lab:
        played = lab.playback()
        assert (played.days, played.days_changed) == (2, 0)
        assert all(map(server.asked, faults))
        assert played.failures == sum(len(server.asked(role)) for role in faults)
        # Only the raw reply is touched: the stored report is still the one that was acted on.
        edit = "UPDATE calls SET exchange = replace(exchange, '0.05', '0.04')"
        tamper(home, f"{edit} WHERE role = 'portfolio_manager' AND day = ?", str(FIRST))
        played = lab.playback()
    details = [mismatch.detail for mismatch in played.mismatches]
    assert played.days_changed == 1
    assert details[0] == "the report of portfolio_manager differs"
    assert details[-1].startswith("the decision differs in its plan")


def test_dates_outside_the_record_are_refused_with_the_dates_it_has(recording):
    with pytest.raises(InputError, match=f"runs from {FIRST}"):
        recording.days(date(2030, 1, 1))


def test_an_unreadable_decision_is_refused_in_words(home):
    tamper(home, "UPDATE decisions SET decision = '{}'")
    with home.journal() as journal, pytest.raises(InputError, match="cannot read"):
        play_back(Recording(journal), [DAY])
