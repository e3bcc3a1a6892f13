"""Describes a comparison of desks as blocks, JSON and DataFrames."""

from dataclasses import dataclass

from pydantic_core import to_jsonable_python

from steward.journal.records import MindKind
from steward.render.blocks import (
    Block,
    Document,
    Emphasis,
    Heading,
    Notes,
    Paragraph,
    Table,
    TextLine,
)
from steward.render.frames import Frame, to_frame
from steward.render.wording import cell, counted, daily_bps, dollars, interval
from steward.studies.compare.desk_run import HORIZON, DeskConfig
from steward.studies.compare.ranking import (
    COSTS_BPS,
    JUDGED_BPS,
    EntryKind,
    Hypothesis,
    HypothesisTest,
    RankingEntry,
)
from steward.studies.compare.result import StoredComparison

_CONVINCING = 0.95
_SIGNAL_KINDS = EntryKind.SIGNAL, EntryKind.COMBINATION
_MARKET = f"the market held at the same mean exposure, after {JUDGED_BPS} bp of costs"
# Where the effect is above zero, below it, and too small to tell.
_ANSWERS = {
    Hypothesis.MARKET: (
        f"Ahead of {_MARKET}",
        f"Behind {_MARKET}",
        f"Inconclusive: no desk differs by more than luck from {_MARKET}.",
    ),
    Hypothesis.COMBINATION: (
        "Ahead of the plain mean of its own analysts, perhaps through its stops alone",
        "Behind the plain mean of its own analysts",
        "No desk is shown to differ from the plain mean of its own analysts.",
    ),
    Hypothesis.ROUNDS: (
        "More debate raised the return",
        "More debate lowered the return",
        "More debate is not shown to change the return.",
    ),
    Hypothesis.DISAGREEMENT: (
        "Disagreement predicted mistakes",
        "The disputed calls were wrong less often",
        "Disagreement is not shown to predict mistakes.",
    ),
    Hypothesis.BASELINE: (
        "Ahead of a baseline at the same mean exposure",
        "Behind a baseline at the same mean exposure",
        "No desk is shown to differ from a baseline held at the same mean exposure.",
    ),
}
_RETURNS = (
    "",
    *(f">{bps} bp" if bps else ">Gross" for bps in COSTS_BPS),
    ">Interest",
    ">Range",
    ">Exposure",
    ">Sharpe",
    ">Deflated",
)
_STANDING_FIELDS = (
    "worst", "best", "exposure", "turnover", "sharpe", "deflated", "calls", "dollars", "flips",
    "failures", "interest",
)  # fmt: skip
_TEST_FIELDS = ("days", "effect", "low", "high", "p_value")


@dataclass(frozen=True, slots=True, repr=False)
class ComparisonResult:
    """What `Lab.compare` finds. It prints as its verdict."""

    comparison: StoredComparison

    @property
    def standings(self) -> Frame:
        """A row for the market and each desk, noise-free rule, baseline, signal or combination."""
        returns = (f"return_{bps}bp" for bps in COSTS_BPS)
        headings = "kind", "desk", "name", *returns, *_STANDING_FIELDS, "point"
        rows = [
            (
                *(row.kind, row.entrant.desk if row.entrant else "", row.name),
                *(row.returns[bps] for bps in COSTS_BPS),
                *(getattr(row, figure) for figure in _STANDING_FIELDS),
                row.entrant.point if row.entrant else "",
            )
            for row in self.comparison.rows
        ]
        return to_frame(Table(headings, rows))

    @property
    def tests(self) -> Frame:
        """A row for each question put to each desk: the daily effect, its interval, p-values."""
        rows = [
            (
                *(test.question, test.kind, test.entrant.desk, test.entrant.name),
                *(getattr(test.comparison, figure) for figure in _TEST_FIELDS),
                test.adjusted_p,
                test.baseline,
            )
            for test in self.comparison.findings
        ]
        headings = "question", "kind", "desk", "name", *_TEST_FIELDS, "adjusted_p", "baseline"
        return to_frame(Table(headings, rows))

    def __repr__(self) -> str:
        found = self.comparison
        return "\n".join([*verdict(found), *_points(found), *caveats(found)])


def document(result: StoredComparison) -> Document:
    headline, *rest = verdict(result)
    sections = _desk_returns, _effort, _signal_returns, _differences, _mistakes
    return Document(
        f"{scope(result)} Evidence: {result.evidence}.",
        opening=[Paragraph(headline, Emphasis.STRONG), *map(TextLine, [*rest, *_points(result)])],
        body=[block for section in sections for block in section(result)],
        conclusion=[Notes(caveats(result))],
    )


def terminal_blocks(result: StoredComparison) -> list[Block]:
    spent = TextLine(f"Its model calls cost {dollars(result.spent)} of the research budget.")
    return [*document(result).terminal_blocks(), *([spent] if result.spent else [])]


def summary(result: StoredComparison) -> dict[str, object]:
    return dict(to_jsonable_python(result)) | {"verdict": verdict(result)}


def scope(result: StoredComparison) -> str:
    return (
        f"{result.first} to {result.last}: {counted(result.days, 'trading day')}, "
        f"{counted(result.seeds, 'seed')}, {_minds(result)}"
        + (f", with {result.overrides}." if result.overrides else ".")
    )


def _points(result: StoredComparison) -> list[str]:
    configs = (row.entrant for row in result.rows if row.entrant and row.entrant.point)
    return [
        f"#{n} has {point}." for n, point in sorted({(c.point_number, c.point) for c in configs})
    ]


def _minds(result: StoredComparison) -> str:
    lead = result.rows[0].entrant
    if lead and lead.mind is MindKind.MODEL:
        return "model minds"
    return f"rule minds with noise {lead.noise:g}" if lead and lead.noise else "noise-free rules"


def verdict(result: StoredComparison) -> list[str]:
    """The headline comes first."""
    headline, *others = (_answer(result, question) for question in Hypothesis)
    return [line for line in (headline, _best(result), *others) if line]


def caveats(result: StoredComparison) -> list[str]:
    notes = list(result.caveats)
    if idle := [_label(row) for row in _desks(result) if not row.turnover]:
        notes.append(
            f"Never traded in most reruns: {'; '.join(idle)}. `steward simulate --desk NAME` and "
            "`steward log` show why."
        )
    if failed := [f"{_label(row)}: {row.failures:,}" for row in result.rows if row.failures]:
        notes.append(
            f"Calls or steps failed, and the book was left as it was. {'; '.join(failed)}."
        )
    if result.seeds == 1:
        notes.append("One seed gives no range and no flips. Use --seeds 3 or more.")
    return notes


def _section(result: StoredComparison, title: str, table: Table, key: str) -> list[Block]:
    """Empty where the table has no rows."""
    if not table.rows:
        return []
    return [Heading(title, result.evidence), table, TextLine(key, Emphasis.FAINT)]


def _desk_returns(result: StoredComparison) -> list[Block]:
    rows = [_returns(row) for row in result.rows if row.kind not in _SIGNAL_KINDS]
    key = (
        "Medians over reruns, gross and net of that cost on each side of a trade. The range "
        f"over reruns and the Sharpe ratio are at {JUDGED_BPS} bp. Deflated is the confidence "
        f"that the ratio beats the luckiest of the {result.trials:,} configurations tried. "
    )
    if result.rows[0].interest is None:
        key += "These returns hold no interest on idle cash: run the comparison again to add it."
    else:
        key += "Every return holds that interest on idle cash, which a paper account is not paid."
    if any(row.kind is EntryKind.BASELINE for row in result.rows):
        key += (
            " Baselines give each stock an equal share at each open; the two rules leave it in "
            "cash unless the last close was above its average, or MACD above its signal line."
        )
    return _section(result, "Returns", Table(_RETURNS, rows), key)


def _signal_returns(result: StoredComparison) -> list[Block]:
    headings = (*_RETURNS[:-2], ">Turnover", *_RETURNS[-2:])
    signals = [(row, _returns(row)) for row in result.rows if row.kind in _SIGNAL_KINDS]
    rows = [(*cells[:-2], f"{row.turnover:.1f}", *cells[-2:]) for row, cells in signals]
    key = (
        "From the opinions that the desk heard, at its prices: buy when bullish, sell when "
        "bearish or no longer examined, in equal weights that add up to what the desk "
        "invested, within the name cap and without stops. An analyst with no data has no row."
    )
    return _section(result, "Each signal alone", Table(headings, rows), key)


def _desks(result: StoredComparison) -> list[RankingEntry]:
    return [row for row in result.rows if row.kind in (EntryKind.DESK, EntryKind.NOISE_FREE)]


def _label(row: RankingEntry) -> str:
    if row.entrant is None:
        return f"market ({row.name})" if row.kind is EntryKind.MARKET else row.name
    if row.kind in _SIGNAL_KINDS:
        return f"{row.entrant.desk}{row.entrant.suffix}: {row.name}"
    return _name(row.kind, row.entrant)


def _name(kind: EntryKind, config: DeskConfig) -> str:
    if kind is EntryKind.NOISE_FREE:
        return f"{config.desk}{config.suffix}, noise-free rule"
    return config.name


def _subject(finding: HypothesisTest) -> str:
    return _name(finding.kind, finding.entrant)


def _returns(row: RankingEntry) -> tuple[str, ...]:
    worst, best = cell(row.worst, "+.1%"), cell(row.best, "+.1%")
    return (
        _label(row),
        *(cell(value, "+.1%") for value in row.returns.values()),
        cell(row.interest, "+.1%"),
        f"{worst} to {best}" if worst != best else "",
        cell(row.exposure, ".0%"),
        cell(row.sharpe, ".2f"),
        cell(row.deflated, ".0%"),
    )


def _effort(result: StoredComparison) -> list[Block]:
    def cost(row: RankingEntry) -> str:
        if row.dollars is None:
            return "no price"
        estimated = row.entrant and row.entrant.mind is MindKind.RULE
        return f"{'est. ' if estimated else ''}{row.dollars:,.2f}"

    headings = "", ">Turnover", ">Calls", ">Cost, USD", ">Flips"
    rows = [
        (_label(r), f"{r.turnover:.1f}", cell(r.calls, ",.0f"), cost(r), cell(r.flips, ".0%"))
        for r in _desks(result)
    ]
    key = (
        "For one rerun. Turnover is one way, times equity a year. Rules cost nothing: est. is what "
        "models would charge for the same calls. Flips are the proposed trades that another rerun "
        "in the same position did not propose; without noise, only the path of prices causes them."
    )
    return _section(result, "Effort and steadiness", Table(headings, rows), key)


def _differences(result: StoredComparison) -> list[Block]:
    against = {
        Hypothesis.MARKET: "the market at its exposure",
        Hypothesis.COMBINATION: "its linear combination",
        Hypothesis.ROUNDS: "the shortest debate",
        Hypothesis.BASELINE: "{} at its exposure",
    }
    headings = "", "Less", ">bp a day", ">95% interval", ">p (Holm)"
    rows = [
        (
            _subject(f),
            against[f.question].format(f.baseline),
            *daily_bps(f.comparison),
            cell(f.adjusted_p, ".3f"),
        )
        for f in result.findings
        if f.question in against
    ]
    key = (
        "Paired by day, with the reruns of a day counted as one. Each interval stands alone; p "
        f"allows for all {counted(len(result.findings), 'test')} made here."
    )
    return _section(result, f"Differences in return at {JUDGED_BPS} bp", Table(headings, rows), key)


def _mistakes(result: StoredComparison) -> list[Block]:
    headings = "", ">Days", ">More often wrong by", ">95% interval", ">p (Holm)"
    rows = [
        (
            _subject(each),
            str(each.comparison.days),
            cell(each.comparison.effect, "+.1%"),
            interval(each.comparison, "+.1%"),
            cell(each.adjusted_p, ".3f"),
        )
        for each in result.findings
        if each.question is Hypothesis.DISAGREEMENT
    ]
    key = (
        "Each day's more disputed half of the names, less the other half. The analysts' mean is "
        f"wrong if the name goes the other way against the market in {HORIZON} days. The interval "
        "counts a day once and allows for the overlap."
    )
    return _section(result, "Does disagreement predict mistakes?", Table(headings, rows), key)


def _best(result: StoredComparison) -> str:
    rated = [row for row in _desks(result) if row.sharpe is not None and row.deflated is not None]
    if not rated:
        return ""
    best = max(rated, key=lambda row: row.sharpe or 0)
    enough = "which is more than" if (best.deflated or 0) >= _CONVINCING else "short of"
    return (
        f"The best desk by Sharpe ratio is {_label(best)}, at {cell(best.sharpe, '.2f')}. With "
        f"{counted(result.trials, 'configuration')} tried, the confidence that this is not luck "
        f"is {cell(best.deflated, '.0%')}, {enough} the usual {_CONVINCING:.0%}."
    )


def _answer(result: StoredComparison, question: Hypothesis) -> str:
    """Empty where the question was not asked."""
    more, less, neither = _ANSWERS[question]
    asked = [each for each in result.findings if each.question is question]
    sides = {
        words: "; ".join(
            _subject(each) + (f" ({each.baseline})" if each.baseline else "")
            for each in asked
            if each.sign == sign
        )
        for words, sign in ((more, 1), (less, -1))
    }
    shown = [f"{words}: {names}." for words, names in sides.items() if names]
    if shown and any(not each.sign for each in asked):
        shown.append("The rest is inconclusive.")
    return " ".join(shown) or (neither if asked else "")
