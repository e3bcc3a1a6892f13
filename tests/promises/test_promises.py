"""A program written for a release keeps working, and what a release stored opens in later ones."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlmodel import select

from steward.agents.desks.catalogue import role_named
from steward.agents.inputs import DeskInputs, ReviewEvidence
from steward.agents.roles.evening import EveningBrief
from steward.agents.roles.position_reviewer import ReviewBrief
from steward.committed_prompts import load_prompts
from steward.core.decision import RiskInputs
from steward.day.settings import DaySettings
from steward.home import Home
from steward.journal import tables
from steward.journal.prices import EarlierBars
from steward.market.bars import Bar
from steward.research import Lab
from steward.studies.analyze.run import stored_analyses
from tests.promises.surface import EXPORTS, HERE, PINNED, SIMULATE, SPARE, current, printed, unpack
from tests.support.checker import check_home

ARCHIVES = sorted(HERE.glob("home-*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def home(request, tmp_path):
    unpack(request.param, tmp_path)
    return Home(Path("home"))


def test_nothing_that_was_offered_is_withdrawn_and_nothing_is_offered_by_accident(tmp_path):
    unpack(ARCHIVES[0], tmp_path)
    pinned, offered = set(PINNED.read_text().splitlines()), current()
    assert sorted(pinned - offered) == [], "this breaks programs written for a release"
    assert sorted(offered - pinned) == [], "if it is meant: python -m tests.promises.surface"


def test_every_stored_row_and_document_is_read(home):
    with closing(sqlite3.connect(home.journal_path)) as stored:
        names = [
            name for (name,) in stored.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]
        counts = {
            name: stored.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0] for name in names
        }
    inputs = DeskInputs, RiskInputs, EveningBrief, ReviewBrief, ReviewEvidence, EarlierBars
    kinds = {kind.journal_key: kind for kind in inputs}
    with home.journal() as journal:
        classes = (value for value in vars(tables).values() if hasattr(value, "__table__"))
        rows = {table.__tablename__: journal.all(select(table)) for table in classes}
        del counts["alembic_version"]
        assert {name: len(rows[name]) for name in counts} == counts
        for row in rows["inputs"]:
            journal.load(row.document_hash, kinds[row.name])
        for row in rows["calls"]:
            journal.load(row.brief_hash, role_named(row.role).brief_type)
            assert row.report is None or role_named(row.role).report_type.model_validate(row.report)
        for digest in {row.settings_hash for row in rows["steps"]}:
            journal.load(digest, DaySettings)
        assert all(journal.load(row.document_hash, dict[str, Bar]) for row in rows["bars"])
        assert any(row.exchange and row.exchange.reply for row in rows["calls"])


@pytest.mark.parametrize("table", EXPORTS)
def test_the_record_exports_as_it_did(home, table):
    then = list(csv.DictReader(io.StringIO(Path(f"{table}.csv").read_text())))
    now = csv.DictReader(io.StringIO(printed(f"export {table}")))
    assert [{name: row[name] for name in then[0]} for row in now] == then


def test_its_learnings_are_in_force_and_can_be_reverted(home):
    proposals = json.loads(printed("learnings list --json"))["proposals"]
    assert proposals
    for proposal in proposals:
        assert proposal["text"] in load_prompts(home.prompts).text(proposal["agent"])
        printed(f"learnings revert {proposal['key']}")
        assert proposal["text"] not in load_prompts(home.prompts).text(proposal["agent"])


def test_a_stored_typed_learning_is_shown_with_its_when_and_then(tmp_path):
    unpack(HERE / "home-1.1.0.tar.xz", tmp_path)
    shown = json.loads(printed("learnings show 2025Q1-2 --json"))
    assert shown["when"] == [{"field": "vs_sma50", "op": "below", "value": 0}]
    assert (shown["then"], shown["standing"]) == ("rate_lower", "probation")
    assert shown["reason"].startswith("approved by the operator")
    assert shown["verdicts"][0]["where_met"]["days"]
    assert shown["life"]["days"][-1]["in_force"]
    page = " ".join(printed("learnings show 2025Q1-2").split())
    assert "Condition vs_sma50 is below 0 Adjustment rate that symbol one step lower" in page


def test_its_research_and_its_bundle_open(home):
    with Lab(home.path) as lab:
        stored = [*home.path.glob("research/runs/*"), *home.path.glob("research/closed-loop/*")]
        assert stored and sorted(lab.runs().index) == sorted(path.stem for path in stored)
        assert all(len(lab.result(run_id).effects) for run_id in lab.runs().index)
    with Lab("elsewhere", bundle="period.steward") as lab:
        assert lab.playback().days == 4
    assert [analysis.symbol for analysis in stored_analyses(home)] == ["ZORWC"]


def test_its_shadows_open(home):
    shadows = json.loads(printed("shadows --json"))["shadows"]
    stored = {path.parent.name.partition(".")[0] for path in home.path.glob("shadows/*/journal.db")}
    assert {shadow["name"] for shadow in shadows} == stored
    for name in stored:
        assert printed(f"export days --shadow {name}").startswith("date,")


def test_it_trades_on(home):
    closes = len(Path("days.csv").read_text().splitlines()) - 1
    printed(f"{SIMULATE} {SPARE}")
    assert check_home(home.path, Path("data"))["closes"] == closes + 1
