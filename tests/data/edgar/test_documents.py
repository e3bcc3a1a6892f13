"""The text of reports, and Form 4."""

import gzip
from contextlib import suppress
from datetime import UTC, date, datetime

import pytest
from hypothesis import given

from steward.data.edgar.excerpts import NEW_RISKS, RELEASE, STATEMENT, UNSECTIONED, read_excerpts
from steward.data.edgar.formats import Form4, UnreadableFiling
from steward.data.edgar.html_text import text_lines
from steward.data.edgar.passages import GAP
from steward.data.edgar.sections import DISCUSSION, MAX_SECTION_CHARS, RISKS, FilingSections
from steward.market.evidence import EXTRACT_CHARS, OUTLOOK, InsiderTrade
from tests.support.damage import damaged
from tests.support.environment import real_data
from tests.support.sources import ERROR_PAGE, form4_xml, raw_submission, report_html

NOW = datetime(2025, 4, 9, tzinfo=UTC)


def sections(document, *form, **options):
    return {excerpt.title: excerpt.text for excerpt in read_excerpts(document, *form, **options)}


def table(*rows):
    cells = ("".join(f"<td>{cell}</td>" for cell in row.split("|")) for row in rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def numbered(sentence, count):
    return "".join(f"<p>{sentence.format(n)}</p>" for n in range(count))


def page(*paragraphs):
    return "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs).encode()


def test_sections_come_from_the_body_and_not_the_table_of_contents():
    text = "Sales <b>ro</b>se.</p><script>x()</script><h3>Outlook</h3><p>We see growth.</p>"
    assert sections(report_html(text + "<h3>Liquidity</h3><p>Cash is ample.")) == {
        DISCUSSION: f"Sales rose.\n{GAP}\nLiquidity\nCash is ample.",
        OUTLOOK: "Outlook\nWe see growth.",
        RISKS: "Suppliers may fail.",
    }


@pytest.mark.parametrize("chars", [3_000, EXTRACT_CHARS])
def test_a_long_report_keeps_its_results_and_expectations_within_the_cap(chars):
    filler = numbered("Plant {} had costs and sales, as in other years.", 400)
    results = "Net income fell 12% to $40 million, due to a recall."
    text = f"{filler}<p>Results of Operations</p>{filler}<p>{results}</p><p>We expect a loss."
    found = sections(report_html(text, risks=filler), chars=chars)
    assert results in found[DISCUSSION]
    assert found[OUTLOOK] == "Results of Operations\nWe expect a loss."
    assert 0.7 * chars < sum(map(len, found.values())) <= chars


TITLE = "MANAGEMENT’S DISCUSSION AND ANALYSIS OF FINANCIAL CONDITION AND RESULTS OF OPERATIONS"
SALES, DEMAND = "Sales rose on new orders.", "Demand may fall."


@pytest.mark.parametrize(
    "paragraphs",
    [
        pytest.param(
            [f"<b>{TITLE} (MD&amp;A).</b> {SALES}", f"RISK FACTORS. {DEMAND}", "Item 2. MD&A 4-18"],
            id="run in",
        ),
        pytest.param(
            [f"Item 2. {TITLE} {SALES}", f"Item 1A: Risk Factors - {DEMAND}"], id="numbered, run in"
        ),
        pytest.param(
            ["Item 2.", TITLE[:39], TITLE[40:], SALES, "Item 1A.", "Risk Factors", DEMAND],
            id="split after of",
        ),
        pytest.param(
            [TITLE[:23], TITLE[24:], SALES, "Risk Factors", DEMAND], id="split after discussion"
        ),
        pytest.param(
            [
                *(TITLE, "Results of Operations 23", "Liquidity 35", "Leases are long. " * 50),
                *(TITLE, SALES, "Risk Factors", DEMAND, "Controls and Procedures", "They work."),
            ],
            id="unnumbered, after its entry in the contents",
        ),
        pytest.param(
            [
                f"Item 2. {TITLE}",
                "Overview 3",
                "Liquidity 9",
                SALES,
                "Item 1A Risk Factors",
                DEMAND,
            ],
            id="with contents of its own",
        ),
        pytest.param(
            [TITLE, "7", f"{TITLE} (Continued)", SALES, "MD&amp;A 8", "Risk Factors", DEMAND],
            id="repeated",
        ),
    ],
)
def test_headings_are_found_however_they_are_set(paragraphs):
    assert sections(page(*paragraphs)) == {DISCUSSION: SALES, RISKS: DEMAND}


def test_a_subheading_or_a_cross_reference_does_not_end_a_numbered_section():
    inner = ["Legal Proceedings", "A suit was lost.", "Item 1A of the last report named it."]
    found = sections(page(f"Item 2. {TITLE}", SALES, *inner, "Item 3. Market Risk", "Rates."))
    assert found == {DISCUSSION: "\n".join([SALES, *inner])}


@pytest.mark.parametrize(
    "pointer",
    [
        "This information is in our Annual Report, and is incorporated herein by reference.",
        "The discussion appears on pages 48 to 161. It is unaudited.",
        "Reference is made to the Financial Section of this report.",
    ],
)
def test_a_pointer_is_never_the_discussion_and_is_followed_to_exhibit_13(pointer):
    main = page(f"Item 7. {TITLE}", pointer, "Item 1A. Risk Factors", DEMAND)
    assert sections(main, "10-K") == {RISKS: DEMAND}
    parts = [("10-K", main), ("EX-10.1", page(TITLE, "A lease.")), ("EX-13", page(TITLE, SALES))]
    whole = raw_submission("2025-02-03T16:00:00", parts)
    assert sections(whole, "10-K") == {DISCUSSION: SALES, RISKS: DEMAND}


def test_results_under_no_known_heading_are_sent_and_not_called_the_discussion():
    results = "Net income was $14 billion, up 6%."
    assert sections(page("Our address is on the cover.", "OVERVIEW", results)) == {
        UNSECTIONED: f"OVERVIEW\n{results}"
    }


def test_a_figure_never_comes_without_its_segment_and_its_period():
    text = "<p>ENGINES. We make them.</p><p>POWER – part of Energy. We make these too.</p>"
    text += "<p>For the six months ended June 30, segment sales were up 2%.</p>"
    text += "<p>Net income rose 9% to $5 million, due to a settlement.</p>"
    found = sections(report_html(text + numbered("Plant {} had higher costs.", 300)), chars=1_000)
    assert "POWER – part of Energy\nFor the six months" in found[DISCUSSION]
    assert "up 2%.\nNet income rose 9%" in found[DISCUSSION]


def test_a_credit_rating_and_a_disclaimer_are_no_outlook():
    text = table("|Moody's|Fitch", "Outlook|Negative|Stable", "Term|P-2|F2") + "<p>Debt is due.</p>"
    text += "<p>Forward-Looking Statements</p><p>We expect sales, we say, and may be wrong.</p>"
    found = sections(report_html(text))
    assert OUTLOOK not in found
    assert "may be wrong" not in found[DISCUSSION]


STATEMENT_HTML = "<p>(In thousands)</p>" + table(
    "Net sales|$|900|$|800", "Income taxes|(5|)|4", "Net income|70|60", "Diluted|$|0.70|$|0.60"
)
STATEMENT_TEXT = (
    "(In thousands)\nNet sales $900 $800\nIncome taxes (5) 4\nNet income 70 60\nDiluted $0.70 $0.60"
)


def test_the_income_statement_comes_with_its_unit_from_outside_the_discussion():
    other = table("Cash|5|4", "Debt|3|2")
    document = (other + STATEMENT_HTML).encode() + page(f"Item 2. {TITLE}", SALES)
    assert sections(document) == {DISCUSSION: SALES, STATEMENT: STATEMENT_TEXT}


def test_long_risk_factors_are_cut_to_what_earlier_reports_lacked():
    usual = numbered("In YEAR supplier {} could fail us, as could any other.", 200)
    new = "A regulator may close our only plant."
    old = report_html("Up.", usual.replace("YEAR", "2024"))
    now = report_html("Up.", f"{usual.replace('YEAR', '2025')}<p>{new}")
    assert sections(now, earlier=[lambda: old])[NEW_RISKS] == new
    assert sections(old, earlier=[lambda: old])[NEW_RISKS] == "None."
    assert RISKS in sections(now, earlier=[lambda: b"<div>" * 501])


def test_a_release_is_its_exhibit_without_the_disclaimers():
    cover = page("Item 2.02 Results of Operations", "A press release is attached as Exhibit 99.1.")
    lead, guidance = "Sales rose 12% to $900 thousand.", "Sales of $1 million, plus or minus 2%."
    release = page(lead, "Outlook", "Fourth Quarter", guidance, "About ABC", "We make things.")
    parts = [("8-K", cover), ("EX-99.1", release + STATEMENT_HTML.encode()), ("GRAPHIC", b"x")]
    assert sections(raw_submission("2025-02-03T16:00:00", parts), "8-K") == {
        RELEASE: lead,
        OUTLOOK: f"Outlook\nFourth Quarter\n{guidance}",
        STATEMENT: STATEMENT_TEXT,
    }
    assert sections(cover, "8-K") == {}


def test_a_huge_section_is_not_held_whole_and_hides_no_later_one():
    document = report_html(f"<p>{'Sales rose. ' * 1000}</p>" * 100, DEMAND)
    found = FilingSections(text_lines(document))
    assert sum(len(line.text) for line in found.discussion) < 1.1 * MAX_SECTION_CHARS
    assert [line.text for line in found.risks] == [DEMAND]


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
    ("name", "phrase", "revenue", "has_outlook", "has_risks"),
    [
        ("aapl-10-k-2024-11-01.html", "Greater China net sales decreased", "391,035", False, True),
        ("aapl-10-q-2025-08-01.html", "Americas net sales increased", "94,036", False, True),
        ("nvda-10-q-2025-08-27.html", "Compute & Networking", "46,743", True, True),
        ("xom-10-q-2025-08-04.html", "the price of crude oil decreased", "81,506", True, False),
        ("ge-10-q-2023.html.gz", "Total revenues were $16.7 billion", "16,699", True, False),
        ("low-10-q-2023.html.gz", "comparable sales declined 1.6%", "24,956", True, True),
        ("intc-10-q-2023.html.gz", "revenue was $12.9 billion", "12,949", True, True),
    ],
)
def test_real_reports_give_their_results(name, phrase, revenue, has_outlook, has_risks):
    content = real_data("samples", "edgar", name).read_bytes()
    found = sections(gzip.decompress(content) if name.endswith(".gz") else content)
    assert phrase in found[DISCUSSION]
    assert revenue in found[STATEMENT]
    assert (OUTLOOK in found, RISKS in found) == (has_outlook, has_risks)
    assert 12_000 < sum(map(len, found.values())) <= EXTRACT_CHARS


def test_a_heading_set_in_a_table_with_its_unit_stays_above_its_text():
    driver = "Lower prices decreased earnings by $20 million."
    heading = table("Year-to-Date Drivers", "(millions of dollars)")
    filler = numbered("Office {} is open on weekdays.", 60)
    found = sections(report_html(f"Hello.</p>{filler}{heading}<p>{driver}"), chars=600)
    assert f"Year-to-Date Drivers\n(millions of dollars)\n{driver}" in found[DISCUSSION]


def test_a_heading_whose_text_was_cut_does_not_seem_to_head_the_next():
    result = "Net sales rose 5% due to higher prices."
    cut = "The weather there was " + "very " * 100 + "mild."
    text = "</p><p>".join(["Hello.", "Americas", cut, "Europe", result])
    assert (
        f"Americas\n{GAP}\nEurope\n{result}" in sections(report_html(text), chars=300)[DISCUSSION]
    )


def test_the_real_release_gives_its_results():
    content = real_data("samples", "edgar", "bke-8-k-2024-11-22-ex99.1.html").read_bytes()
    found = sections(content, "8-K")
    assert "decreased 3.2 percent" in found[RELEASE]
    assert "Thousands" in found[STATEMENT]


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


def test_a_short_extract_keeps_the_table_with_total_sales():
    margins = table(*(f"{of} gross margin|$120|$110" for of in ("Goods", "Services", "Total")))
    sales = table(*(f"{of}|$1,200|$1,100" for of in ("Americas", "Europe", "Total net sales")))
    filler = numbered("Office {} is open on weekdays.", 60)
    found = sections(report_html(f"Hello.</p>{margins}{filler}{sales}"), chars=500)
    assert "Total net sales" in found[DISCUSSION]
