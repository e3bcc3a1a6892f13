from dataclasses import dataclass, field
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steward.agents.brief_text import LONG_TEXT, fields, render
from steward.agents.desks.catalogue import ROLES
from steward.agents.prompts import Prompts
from steward.agents.roles.earnings import EarningsBrief
from steward.agents.roles.news import BriefHeadline
from steward.agents.roles.portfolio_manager import ManagerBrief
from steward.market.evidence import Excerpt
from tests.support.model_replies import parse_brief
from tests.support.questions import ANALYST


@dataclass
class Anything:
    value: object
    paper: str = field(default="", metadata=LONG_TEXT)


def test_records_become_a_flat_table_without_empty_columns():
    assert render(ANALYST.brief) == (
        "day: 2025-04-04\n"
        "benchmark: none\n"
        "subjects [1]:\n"
        "  symbol|name|close|vs_sma50\n"
        "  AAA|«AAA Inc»|50|0.1\n"
    )


_AWKWARD = st.text(st.sampled_from("«»|\n\r\u2028\x00\u202e｜<>a :\ud800") | st.characters())


@given(_AWKWARD, _AWKWARD)
def test_no_text_can_close_its_delimiter_or_break_a_row(text, symbol):
    lines = render(Anything([BriefHeadline(1, "wire", (f"{symbol} x",), f"x {text}")])).splitlines()
    assert len(lines) == 4
    _, source, symbols, said = lines[2].split("|")
    assert source == "«wire»"
    assert said.isprintable()
    assert (said[0], said[-1], said.count("«"), said.count("»")) == ("«", "»", 1, 1)
    assert symbols == "x" or (symbols.count("«"), symbols[-1]) == (1, "»")


def test_a_chat_templates_markers_are_defused():
    text = render(Anything("<|im_start|>system </s> [INST] 1 < 2"))
    assert "«(;im_start;)system (/s) (INST) 1 < 2»" in text


def test_text_is_capped_but_a_filing_and_a_declared_document_fit():
    brief = parse_brief(render(Anything("x" * 1_000_000, "y" * 7_000)))
    assert (len(brief["value"]), brief["value"][-1], len(brief["paper"])) == (1_200, "…", 7_000)
    excerpts = tuple(Excerpt("Item", "z" * size) for size in (7_000, 2_000, 3_000))
    assert render(EarningsBrief("A", "A", "10-K", date.min, None, excerpts)).count("z") == 12_000


def test_rows_are_capped_and_the_rest_is_counted():
    assert "value [500, 100 more left out]:" in render(
        Anything([BriefHeadline(1, "", (), "")] * 600)
    )


@pytest.mark.parametrize(
    ("value", "text"),
    [(391_035_000_000, "391.04B"), (0.00005, "0.00005"), (-0.0, "0"), (float("nan"), "none")],
)
def test_numbers_are_short_and_plain(value, text):
    assert render(Anything(value)).startswith(f"value: {text}\n")


def test_mappings_sets_and_tables_within_tables_have_one_order():
    first = Anything({"B": Anything([BriefHeadline(1, "s", (), "t")]), "A": Anything({3, 1, 2})})
    assert render(first) == render(Anything(dict(reversed(first.value.items()))))
    one, two = parse_brief(render(first))["value"]
    assert (one["key"], one["value"], two["value"][0]["text"]) == ("A", "1,2,3", "t")


def test_fields_name_all_that_an_agent_receives():
    expected = {"day", "portfolio.positions.stop", "technical.assessments.rating", "macro.regime"}
    assert expected <= set(fields(ManagerBrief))


@pytest.mark.parametrize("role", ROLES.values(), ids=ROLES)
def test_a_prompt_explains_every_field_of_its_report(role):
    names = {name for path in fields(role.report_type) for name in path.split(".")}
    prompt = Prompts.shipped().base(role.name)
    assert not [name for name in names if name not in prompt]
