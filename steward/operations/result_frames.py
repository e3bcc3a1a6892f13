"""What `Lab.report`, `Lab.rescore` and `Lab.backtest` give: the results as DataFrames."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from steward.render.blocks import Table
from steward.render.frames import Frame, to_frame
from steward.statistics.performance import Performance
from steward.studies.attribution.result import Rescore
from steward.studies.backtest import report as backtest_report
from steward.studies.backtest.study import BacktestResult
from steward.studies.performance import report as performance_report
from steward.studies.performance.result import PerformanceReport


@dataclass(frozen=True, slots=True, repr=False)
class ReportTables:
    """It prints as its verdict."""

    _report: PerformanceReport
    _rescored: Rescore

    @property
    def figures(self) -> Frame:
        """A row for the account, the account with interest on its cash, and each benchmark."""
        own = self._report
        rows = {
            "account": _figures(own.performance, own.exposure),
            "account_with_interest": _figures(own.with_interest, own.exposure),
        }
        for name, blend in (*own.benchmarks.items(), *own.other_benchmarks.items()):
            rows[str(name)] = _figures(blend.performance, blend.weight)
        return _by_name(rows)

    @property
    def returns(self) -> Frame:
        """Daily, by date, with a column for each row of `figures`."""
        own = self._report
        credited = [r + interest for r, interest in zip(own.returns, own.interest, strict=True)]
        blends = (*own.benchmarks.items(), *own.other_benchmarks.items())
        columns = {"account": own.returns, "account_with_interest": credited}
        return _by_date(own.dates, columns | {name: blend.returns for name, blend in blends})

    @property
    def summary(self) -> dict[str, Any]:
        """All that `steward report --json` prints."""
        return _plain(performance_report.summary(self._report, self._rescored))

    def __repr__(self) -> str:
        return "\n".join([performance_report.verdict(self._report), *self._report.scope.caveats])


@dataclass(frozen=True, slots=True, repr=False)
class RescoreTables:
    """The books are the decisions at each stage, from the analysts' buys to the account."""

    _rescored: Rescore

    @property
    def figures(self) -> Frame:
        books = self._rescored.books.items()
        return _by_name({str(n): _figures(book.performance, book.exposure) for n, book in books})

    @property
    def returns(self) -> Frame:
        books = self._rescored.books.items()
        return _by_date(self._rescored.dates, {name: book.returns for name, book in books})

    @property
    def summary(self) -> dict[str, Any]:
        """All that `steward rescore --json` prints."""
        return _plain(self._rescored)

    def __repr__(self) -> str:
        return "\n".join([self._rescored.label, str(self.figures), *self._rescored.scope.caveats])


@dataclass(frozen=True, slots=True, repr=False)
class BacktestTables:
    """It prints as its finding."""

    _study: BacktestResult

    @property
    def figures(self) -> Frame:
        """By variant: medians over seeds."""
        return _by_name({name: asdict(each) for name, each in self._study.variants.items()})

    @property
    def returns(self) -> Frame:
        """Each variant's, in the seed with the median drawdown."""
        return _by_date(self._study.days.tolist(), self._study.typical_returns)

    @property
    def summary(self) -> dict[str, Any]:
        """All that `steward backtest --json` prints."""
        return _plain(backtest_report.summary(self._study))

    def __repr__(self) -> str:
        return "\n".join([backtest_report.finding(self._study), *self._study.caveats])


def _figures(found: Performance, exposure: float) -> dict[str, float | None]:
    sharpe = found.sharpe
    return {
        "total_return": found.total_return,
        "sharpe": sharpe.ratio if sharpe else None,
        "sharpe_low": sharpe.low if sharpe else None,
        "sharpe_high": sharpe.high if sharpe else None,
        "max_drawdown": found.max_drawdown,
        "beta": found.beta,
        "exposure": exposure,
    }


def _by_name(rows: Mapping[str, Mapping[str, object]]) -> Frame:
    headings = ["name", *next(iter(rows.values()))]
    return to_frame(Table(headings, [(name, *row.values()) for name, row in rows.items()]), "name")


def _by_date(dates: Any, columns: Mapping[Any, Any]) -> Frame:
    rows = list(zip(dates, *columns.values(), strict=True))
    return to_frame(Table(["date", *map(str, columns)], rows), "date")


def _plain(summary: object) -> dict[str, Any]:
    return dict(to_jsonable_python(summary, inf_nan_mode="null"))
