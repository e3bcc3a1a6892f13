"""The text of reports, and Form 4."""

from contextlib import suppress
from datetime import UTC, date, datetime

import pytest
from hypothesis import given

from steward.data.edgar.form4 import Form4
from steward.data.edgar.formats import UnreadableFiling
from steward.data.edgar.sections import DISCUSSION, OUTLOOK, RISKS, read_excerpts
from steward.market.evidence import InsiderTrade
from tests.support.damage import damaged
from tests.support.environment import real_data
from tests.support.sources import ERROR_PAGE, form4_xml, report_html

NOW = datetime(2025, 4, 9, tzinfo=UTC)


def sections(document):
    return {excerpt.title: excerpt.text for excerpt in read_excerpts(document)}


def page(*paragraphs):
    return "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs).encode()


def test_sections_come_from_the_body_and_not_the_table_of_contents():
    text = "Sales <b>ro</b>se.</p><script>x()</script><h3>Outlook</h3><p>We see growth.</p>"
    assert sections(report_html(text + "<h3>Liquidity</h3><p>Cash is ample.")) == {
        DISCUSSION: "Sales rose.\nLiquidity\nCash is ample.",
        OUTLOOK: "We see growth.",
        RISKS: "Suppliers may fail.",
    }


def test_a_long_report_keeps_its_results_and_expectations_within_the_cap():
    filler = "<p>The year was as other years were, in most respects.</p>" * 400
    text = f"{filler}<p>Results of Operations</p><p>Sales fell.</p>{filler}<p>We expect a loss."
    found = sections(report_html(text, risks=filler))
    assert "Sales fell." in found[DISCUSSION]
    assert found[OUTLOOK] == "We expect a loss."
    assert 9_000 < sum(map(len, found.values())) <= 12_000


def test_a_title_on_its_own_line_and_page_headers_do_not_cut_a_section_short():
    document = page("ITEM&nbsp;7.", "MANAGEMENT’S DISCUSSION AND ANALYSIS", "One.", "31", "PART II")
    document += page("Item 7", "Two.", "Item 8. Statements", "Three.")
    assert sections(document) == {DISCUSSION: "One.\nTwo."}


def test_an_item_that_points_elsewhere_is_followed_to_its_title():
    document = page("Item 7. Management's Discussion and Analysis", "See below.", "Item 8. Other")
    document += page("Management's Discussion and Analysis", "Sales rose by a tenth.")
    assert sections(document) == {DISCUSSION: "Sales rose by a tenth."}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_the_encoding_makes_no_difference(encoding):
    document = report_html("Café’s sales rose.")
    assert sections(document.decode().encode(encoding)) == sections(document)


def test_a_report_of_many_blocks_loses_no_letter_and_no_tag():
    sentence = 'Caf<span style="x">é</span> <b>sales</b> rose. '
    document = report_html("Fine.", risks=f"<p>{sentence * 30}</p>")
    expected = sections(document)
    assert expected[RISKS].count("Café sales rose.") == 30
    start = document.index(b"Caf")
    for shift in range(len(sentence) + 1):
        assert sections(b" " * (2**18 - start - shift) + document) == expected


def test_blocks_nested_past_the_limit_are_refused():
    with pytest.raises(UnreadableFiling, match="500 deep"):
        read_excerpts(b"<div>" * 501)


def test_unclosed_styling_of_any_depth_loses_no_text():
    assert sections(b"<font>" * 5000 + report_html("Sales rose."))[DISCUSSION] == "Sales rose."


@pytest.mark.parametrize("document", [b"", b"\0", ERROR_PAGE])
def test_a_page_without_the_sections_has_no_excerpts(document):
    assert read_excerpts(document) == []


@given(damaged(report_html("Sales rose.</p><p>Outlook</p><p>We expect more.")))
def test_a_damaged_report_still_gives_plain_text(document):
    assert all(text.replace("\n", "").isprintable() for text in sections(document).values())


@pytest.mark.parametrize(
    ("name", "phrase", "has_risks"),
    [
        ("aapl-10-k-2024-11-01", "Greater China net sales decreased", True),
        ("aapl-10-q-2025-08-01", "Americas net sales increased", True),
        ("nvda-10-q-2025-08-27", "Compute & Networking", True),
        ("xom-10-q-2025-08-04", "the price of crude oil decreased", False),
    ],
)
def test_real_reports_give_their_discussion(name, phrase, has_risks):
    found = sections(real_data("samples", "edgar", f"{name}.html").read_bytes())
    assert phrase in found[DISCUSSION]
    assert (RISKS in found) == has_risks
    assert 6_000 < sum(map(len, found.values())) <= 12_000


def test_only_priced_open_market_trades_count():
    rows = [(code, "2025-04-07", 10, 5.5) for code in "SPAGFM"]
    rows += [("S", "2025-04-07", 10, ""), ("S", "2025-04-07", "nan", 5), ("P", "soon", 1, 5)]
    note = '<footnotes><footnote id="F1">Under a Rule 10b5-1 plan.</footnote></footnotes>'
    assert Form4(form4_xml(rows, title="", extra=note)).trades("ABC", NOW) == [
        InsiderTrade("ABC", NOW, date(2025, 4, 7), -10, 5.5, "Director", planned=True),
        InsiderTrade("ABC", NOW, date(2025, 4, 7), 10, 5.5, "Director", planned=False),
    ]


def test_the_tick_box_marks_a_planned_trade():
    form = Form4(
        form4_xml([("S", "2025-04-07-05:00", 1, 5)], extra="<aff10b5One>true</aff10b5One>")
    )
    assert [trade.planned for trade in form.trades("ABC", NOW)] == [True]


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "note").write_text("from a file")
    doctype = f'<!DOCTYPE x [<!ENTITY a "inline"><!ENTITY b SYSTEM "{tmp_path / "note"}">]>'
    document = doctype.encode() + form4_xml([("P", "2025-04-07", 1, 5)], title="Chief&a;&b;")
    assert [trade.role for trade in Form4(document).trades("ABC", NOW)] == ["Chief"]


@given(damaged(form4_xml([("S", "2025-04-07", 10, 5.5)])))
def test_a_damaged_form_gives_sound_trades_or_is_refused(document):
    with suppress(UnreadableFiling):
        assert all(0 < t.price < float("inf") for t in Form4(document).trades("ABC", NOW))


def test_the_real_form_shows_five_sales_and_not_the_option_exercise():
    form = Form4(real_data("samples", "edgar", "form4_SNOW.xml").read_bytes())
    trades = form.trades("SNOW", NOW)
    assert (len(trades), sum(trade.shares for trade in trades)) == (5, -200_000)
    assert (trades[0].price, trades[0].role) == (150.841, "Chief Financial Officer")
    assert form.concerns("1640147")
