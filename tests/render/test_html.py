import json
import math
from datetime import date

from lxml import html

from steward.render import charts
from steward.render.blocks import Chart, Heading, Notes, Paragraph, Table
from steward.render.html import to_html

MARKUP = '</script><b>AT&T\'s "best"</b>'
DAYS = [date(2025, 1, 2), date(2025, 1, 3)]


def figures(page):
    return [json.loads(figure) for figure in page.xpath("//@data-figure")]


def test_a_short_record_is_marked_by_its_days_and_not_by_the_hour():
    assert charts.lines(DAYS, {"book": [1, 2]}).layout.xaxis.tickvals == tuple(map(str, DAYS))
    year = [date(2025, month, 1) for month in range(1, 13)]
    assert charts.lines(year, {"book": range(12)}).layout.xaxis.tickvals is None


def test_outside_text_stays_text():
    blocks = [
        Heading(MARKUP),
        Paragraph(MARKUP),
        Notes([MARKUP]),
        Table(["", MARKUP], [["", MARKUP]]),
        Chart(MARKUP, charts.bars([MARKUP], {MARKUP: [1]})),
    ]

    page = html.fromstring(to_html(MARKUP, blocks))

    assert not page.xpath("//b")
    for tag in ("title", "h1", "h2", "p", "li", "th", "td", "figcaption"):
        assert page.xpath(f"//{tag}/text()") == [MARKUP]
    (trace,) = figures(page)[0]["data"]
    assert "<" not in trace["name"] + trace["y"][0]


def test_a_page_refers_to_nothing_outside_and_holds_plotly_only_for_charts():
    chart = Chart("Equity", charts.lines(DAYS, {"book": [1, 2]}))

    page = html.fromstring(to_html("Report", [chart, chart]))

    assert not page.xpath("//@src | //@href")
    assert sum("plotly.js v" in script for script in page.xpath("//script/text()")) == 1
    assert "<script" not in to_html("Report", [Paragraph("No charts.")])


def test_an_unknown_figure_is_a_gap_and_an_empty_series_is_no_error():
    blocks = [
        Chart("Gap", charts.drawdown(DAYS, {"book": [math.nan, 0.25]})),
        Chart("Empty", charts.drawdown([], {})),
    ]

    gap, empty = figures(html.fromstring(to_html("Report", blocks)))

    assert (gap["data"][0]["x"], gap["data"][0]["y"]) == (
        ["2025-01-02", "2025-01-03"],
        [None, 0.25],
    )
    assert empty["data"] == []
