"""Reads what the shadows of a home did."""

from datetime import date

from steward.journal.database import Journal
from steward.operations import exports
from steward.shadows.comparison import compare_shadows


def record(home, shadow=None, since=date.min):
    """Fills, days and positions, without their headers."""
    path = home.path / "shadows" / shadow / "journal.db" if shadow else home.journal_path
    with Journal(path) as journal:
        tables = [list(t(journal))[1:] for t in (exports.fills, exports.days, exports.positions)]
    return [[row for row in rows if str(row[0]) >= since.isoformat()] for rows in tables]


def comparisons(home, ended=False):
    with home.journal() as journal:
        return {each.name: each for each in compare_shadows(home, journal, ended)}
