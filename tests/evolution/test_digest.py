import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from statistics import fmean

import pytest
from sqlmodel import select

from steward.agents.brief_text import render
from steward.agents.prompts import Prompts
from steward.evolution import schedule
from steward.evolution.reflection import reflector_brief
from steward.journal.tables import OpinionRow
from steward.market.calendar import Calendar
from tests.support.model_replies import parse_brief
from tests.support.scripted_learner import EVE, copy_of


def split_in(home):
    with home.journal() as journal:
        return schedule.split_of(schedule.recorded_days(journal, EVE))


def brief_of(home, split):
    with home.journal() as journal:
        return reflector_brief(journal, Calendar(), "2025Q1", split, Prompts.shipped())


def erase(home, after, only=None):
    with closing(sqlite3.connect(home.journal_path)) as database, database:
        query = "SELECT tbl_name, name FROM sqlite_master WHERE name LIKE '%_no_delete'"
        for table, trigger in database.execute(query).fetchall():
            if only in (None, table):
                database.execute(f"DROP TRIGGER {trigger}")
                database.execute(f"DELETE FROM {table} WHERE day > ?", [str(after)])


def test_the_brief_is_the_same_if_the_withheld_days_never_happened(reviewed):
    split = split_in(reviewed)
    whole = brief_of(reviewed, split)
    erase(reviewed, split.known_until)
    assert brief_of(reviewed, split) == whole


def test_the_gap_gives_outcomes_but_no_decisions(eve, tmp_path):
    home, split = copy_of(eve, tmp_path / "home"), split_in(eve)
    whole = brief_of(home, split)
    for table in "opinions", "targets", "closed_lots", "closes":
        erase(home, split.last_seen, table)
    assert brief_of(home, split) == whole
    erase(home, split.last_seen, "scores")
    assert brief_of(home, split) != whole


def test_no_report_of_a_model_feeds_it(eve, tmp_path):
    home, split = copy_of(eve, tmp_path / "home"), split_in(eve)
    whole = brief_of(eve, split)
    with closing(sqlite3.connect(home.journal_path)) as database, database:
        database.execute("DROP TRIGGER calls_no_update")
        database.execute("UPDATE calls SET report = NULL, summary = ''")
    assert brief_of(home, split) == whole
    # Conditions are read from the briefs of the calls, and nothing else is.
    erase(home, "2000-01-01", "calls")
    rest = tuple(figure for figure in whole.figures if not figure.sample)
    assert brief_of(home, split) == replace(whole, figures=rest) != whole


def test_a_hit_rate_agrees_with_a_count_from_the_prices(eve, market):
    split = split_in(eve)
    with eve.journal() as journal:
        rows = journal.all(select(OpinionRow).where(OpinionRow.role == "technical"))
    calls = [row for row in rows if row.day <= split.last_seen and row.opinion.score > 0]
    figures = {figure.id: figure for figure in brief_of(eve, split).figures}
    found = figures["calls.technical.bullish.hit_rate"]
    assert found.samples == len(calls) > 10
    assert found.value == pytest.approx(
        fmean(market.excess(r.symbol, r.day) > 0 for r in calls), 1e-3
    )
    assert {"buys", "calls", "ratings"} <= {id.partition(".")[0] for id in figures}


def test_the_benchmark_is_not_counted_as_failing_to_beat_itself(eve):
    split = split_in(eve)
    with eve.journal() as journal:
        rows = journal.rows(OpinionRow, role="technical")
    rated = [row.opinion.symbol for row in rows if row.day <= split.last_seen]
    figures = brief_of(eve, split).figures
    counts = [f.samples for f in figures if re.fullmatch(r"ratings\.\w+\.hit_rate", f.id)]
    assert sum(counts) == len(rated) - rated.count("SPY") < len(rated)


def test_the_model_reads_each_figure_exactly_and_each_prompt_whole(eve):
    brief = brief_of(eve, split_in(eve))
    read = parse_brief(render(brief))
    assert [(f["id"], f["value"]) for f in read["figures"]] == [
        (figure.id, figure.value) for figure in brief.figures
    ]
    assert len(read["agents"]) == 6
    assert not any(
        row[name].endswith("…") for row in read["agents"] for name in ("prompt", "receives")
    )
