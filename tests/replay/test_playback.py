import json
import zlib
from datetime import date

import pytest
from sqlmodel import select

from steward import __version__
from steward.errors import InputError
from steward.home import Home
from steward.journal.database import document
from steward.journal.records import Step
from steward.journal.tables import CallRow, DocumentRow
from steward.replay.playback import play_back
from steward.replay.recording import Recording
from steward.research import Lab
from tests.promises.surface import HERE, unpack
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


@pytest.fixture
def released(tmp_path):
    """As 1.0.0 wrote it. On 16 January it trimmed a holding whose target was all but its weight."""
    unpack(HERE / "home-1.0.0.tar.xz", tmp_path)
    return Home(tmp_path / "home")


def mismatches(home):
    with Lab(home.path) as lab:
        return lab.playback().mismatches


def test_a_corrected_rule_is_named_with_the_version_that_decided_otherwise(released):
    found = mismatches(released)
    assert {(each.date, each.version, each.corrections) for each in found} == {
        (date(2025, 1, 16), "1.0.0", ("since 1.1.0, asking for the weight held trades nothing",))
    }
    assert all("Recorded by 1.0.0, and a corrected rule" in each.detail for each in found)


@pytest.mark.parametrize("day", ["2025-01-15", "2025-01-16"])
def test_an_old_record_that_was_altered_is_not_put_down_to_a_correction(released, day):
    edit = "UPDATE decisions SET decision = json_set(decision, '$.books.final.ZZZ', 0.5)"
    tamper(released, f"{edit} WHERE day = ? AND step = 'morning'", day)
    found = [each for each in mismatches(released) if str(each.date) == day]
    assert {each.corrections for each in found} == {()}
    assert found[-1].detail.endswith(f"by 1.0.0; no rule corrected by {__version__} explains it")


def test_no_correction_excuses_a_version_that_already_had_it(released):
    tamper(released, "UPDATE steps SET version = ?", __version__)
    assert {(each.version, each.corrections) for each in mismatches(released)} == {
        (__version__, ())
    }


@pytest.mark.parametrize(
    ("version", "path", "value", "changed"),
    [
        ("1.0.0", "$.summary", "Keep 0, buy 2, sell 0, at 8.5% a name.", 0),
        ("1.0.0", "$.summary", "Sell everything.", 1),
        ("1.0.0", "$.targets[0].thesis", "A hunch.", 1),
        (__version__, "$.summary", "Keep 0, buy 2, sell 0, at 8.5% a name.", 1),
    ],
)
def test_the_summary_that_an_old_rule_manager_wrote_is_no_difference(
    home, version, path, value, changed
):
    edit = "UPDATE calls SET report = json_set(report, ?, ?) WHERE role = 'portfolio_manager'"
    tamper(home, "UPDATE steps SET version = ?", version)
    tamper(home, edit, "$.summary", "Keep 0, buy 2, sell 0, at 8.5% a name.")
    tamper(home, edit, path, value)
    with Lab(home.path) as lab:
        assert lab.playback(FIRST, FIRST).days_changed == changed


def test_a_question_recorded_before_a_field_was_added_is_the_same_question(home):
    with home.journal() as journal:
        asked = select(CallRow).where(CallRow.role == "technical", CallRow.day == FIRST)
        digest = journal.first(asked).brief_hash
        packed = journal.first(select(DocumentRow.zlib_json).where(DocumentRow.hash == digest))
        brief = json.loads(zlib.decompress(packed))
        for subject in brief["subjects"]:
            assert subject.pop("earlier_ratings") == []
        older = document(brief)
        brief["subjects"].pop()
        other = document(brief)
        hashes = older.hash, other.hash
        journal.add(older, other)
    edit = "UPDATE calls SET brief_hash = ? WHERE role = 'technical' AND day = ?"
    for digest, changed in zip(hashes, (0, 1), strict=True):
        tamper(home, edit, digest, str(FIRST))
        with Lab(home.path) as lab:
            assert lab.playback(FIRST, FIRST).days_changed == changed
