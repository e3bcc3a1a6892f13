"""Describes a backtest as blocks and JSON."""

from pathlib import Path

import numpy as np

from steward.render import charts
from steward.render.blocks import (
    Block,
    Chart,
    Document,
    Emphasis,
    Heading,
    Notes,
    Paragraph,
    Table,
    TextLine,
)
from steward.render.html import write_html
from steward.render.wording import cell
from steward.statistics.performance import drawdowns
from steward.studies.backtest.design import Entries
from steward.studies.backtest.study import BacktestResult

_HEADINGS = (
    "Variant",
    ">Return",
    ">CAGR",
    ">Sharpe",
    ">Max drawdown",
    ">Exposure",
    ">Turnover",
    ">Below none",
    ">Below matched",
)
_KEY = (
    "Return is the total; a CAGR needs a year. "
    "Exposure is the mean share of equity invested; turnover is one-way, in multiples of equity a "
    "year. The last two columns count the runs in which drawdown was below that control's. "
    "The exposure of matched is that of one variant only, by default core."
)


def document(study: BacktestResult) -> Document:
    figures = Table(_HEADINGS, _rows(study), wrap_first_column=False)
    return Document(
        f"Backtest of the core: {study.design.entries} entries",
        opening=[TextLine(_scope(study))],
        body=[figures, TextLine(_KEY, Emphasis.FAINT)],
        conclusion=[Paragraph(finding(study)), Notes(study.caveats, Emphasis.FAINT)],
    )


def write_page(study: BacktestResult, path: Path) -> None:
    text = document(study)
    write_html(path, text.title, [*text.page_blocks(), *_charts(study)])


def summary(study: BacktestResult) -> dict[str, object]:
    return {
        "evidence": "backtest",
        "entries": study.design.entries,
        "first": str(study.days[0]),
        "last": str(study.days[-1]),
        "traded_from": str(study.traded_from),
        "days": len(study.days),
        "symbols": study.symbols,
        "seeds": study.seeds,
        "variants": study.variants,
        "caveats": study.caveats,
        "parameters": study.design,
    }


def _scope(study: BacktestResult) -> str:
    runs = f"Medians over {study.seeds} seeds" if study.seeds > 1 else "One run"
    if study.traded_from < study.days[0].item():
        runs += f", trading since {study.traded_from}"
    return (
        f"{study.days[0]} to {study.days[-1]}: {len(study.days):,} trading days, {study.symbols:,} "
        f"symbols, {study.design.names} names a week, {study.design.cost_bps:g} bp a side. {runs}."
    )


def finding(study: BacktestResult) -> str:
    name = study.design.match
    none, matched, own = (study.variants[key] for key in ("none", "matched", name))
    text = (
        f"Maximum drawdown was {none.max_drawdown:.1%} with no protection and "
        f"{own.max_drawdown:.1%} under {name}. Simply holding as little ({own.exposure:.0%} "
        f"invested) gave {matched.max_drawdown:.1%}"
    )
    if study.seeds > 1:
        text += f"; {name} beat that in {own.seeds_drawdown_below_matched} of {study.seeds} seeds"
    if own.sharpe_standard_error is None:
        return text + "."
    return (
        f"{text}. This is one history: a Sharpe ratio over it has a standard error of "
        f"{own.sharpe_standard_error:.2f}."
    )


def _rows(study: BacktestResult) -> list[tuple[str, ...]]:
    return [
        (
            name,
            f"{variant.total_return:z.1%}",
            cell(variant.cagr, ".1%"),
            cell(variant.sharpe, ".2f"),
            f"{variant.max_drawdown:.1%}",
            f"{variant.exposure:.0%}",
            f"{variant.turnover:.1f}",
            "" if name == "none" else f"{variant.seeds_drawdown_fell}/{study.seeds}",
            "" if name == "matched" else f"{variant.seeds_drawdown_below_matched}/{study.seeds}",
        )
        for name, variant in study.variants.items()
    ]


def _charts(study: BacktestResult) -> list[Block]:
    shown = {name: study.typical_returns[name] for name in (study.design.match, "matched", "none")}
    equity = {name: study.design.cash * np.cumprod(1 + daily) for name, daily in shown.items()}
    falls = {name: drawdowns(daily) for name, daily in shown.items()}
    which = f", seed {study.typical_seed}" if study.design.entries is Entries.RANDOM else ""
    days, names, variants = study.days.tolist(), list(study.variants), study.variants.values()
    earned = {"CAGR": [variant.cagr for variant in variants]}
    if None in earned["CAGR"]:
        earned = {"total return": [variant.total_return for variant in variants]}
    risked = {"Max drawdown": [variant.max_drawdown for variant in variants]}
    return [
        Heading("Through time"),
        Chart(f"Equity{which} (log scale)", charts.lines(days, equity, ",.0f", log=True)),
        Chart(f"Drawdown{which}", charts.drawdown(days, falls)),
        Heading("What each variant risked and earned"),
        Chart(
            f"Maximum drawdown and {next(iter(earned))}", charts.bars(names, {**risked, **earned})
        ),
    ]
