"""The report as one self-contained HTML file."""

from pathlib import Path

from steward.memory.journal import Journal
from steward.replay.rescore.record import read_record
from steward.replay.rescore.result import Rescore, rescore
from steward.reports import document, rescore_text
from steward.reports import performance_figures as figures
from steward.reports import performance_text as text
from steward.reports.performance import Report, report

TITLE = "Steward's performance"


def write_report(journal: Journal, path: Path) -> None:
    """Score the whole journal and write its page."""
    if (record := read_record(journal)) is None:
        document.write(path, TITLE, [document.Paragraph(text.NOTHING_YET)])
    else:
        write_page(report(record), rescore(record), path)


def write_page(own: Report, rescored: Rescore, path: Path) -> None:
    blocks = [
        *text.opening(own),
        *text.returns(own),
        figures.equity(own),
        figures.drawdown(own),
        *text.costs(own),
        *rescore_text.waterfall(rescored),
        figures.return_waterfall(rescored),
        figures.exposure_waterfall(rescored),
        figures.exposure(rescored),
        *rescore_text.books(rescored),
        figures.shadow_books(rescored),
        *rescore_text.analysts(rescored),
        *figures.calibration(rescored),
        *rescore_text.refused(rescored),
        *rescore_text.sales(rescored),
        *rescore_text.feedback(rescored),
    ]
    document.write(path, TITLE, blocks)
