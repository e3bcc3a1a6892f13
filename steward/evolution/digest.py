"""The figures that the Meta Reflector is shown, computed by code from outcomes.

It covers decisions up to `last_seen`, and reads no row dated after `known_until`. No grade or
lesson written by a model is read: what agents said is only used to sort outcomes into groups.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import fmean

from steward.agents.learning import DigestFigure, rounded
from steward.agents.prompts import Editable
from steward.core.grades import HEADLINE_HORIZON, Grade
from steward.core.orders import Cause, Side
from steward.evolution.condition_outcomes import SeenDays, condition_figures
from steward.evolution.proposals import ProposalHistory
from steward.journal.database import Between, Journal
from steward.journal.learnings import HoldoutSplit
from steward.journal.prices import recorded_returns
from steward.journal.records import MARKET, Opinion, Stance
from steward.journal.study_queries import grades_matured
from steward.journal.tables import ClosedLotRow, CloseRow, OpinionRow, ScoreRow, TargetRow
from steward.market.calendar import Calendar

_BIG_MOVE = 0.05
_QUICK = timedelta(days=7)
_EXCESS = "mean five-day return over the benchmark"

Views = dict[tuple[date, str], Opinion]


@dataclass(slots=True)
class _Group:
    about: str
    hit: str
    mean: str
    samples: int = 0
    hits: int = 0
    total: float = 0.0


class _OutcomeGroups:
    """Groups of outcomes. Each gives two figures: a hit rate and a mean return."""

    def __init__(self) -> None:
        self._groups: dict[str, _Group] = {}

    def add(self, id: str, words: tuple[str, str, str], hits: int, mean: float, n: int = 1) -> None:
        group = self._groups.setdefault(id, _Group(*words))
        group.samples, group.hits = group.samples + n, group.hits + hits
        group.total += mean * n

    def figures(self) -> Iterator[DigestFigure]:
        for id, g in self._groups.items():
            yield _figure(f"{id}.hit_rate", g.hits / g.samples, g.samples, f"{g.about}: {g.hit}")
            yield _figure(f"{id}.return", g.total / g.samples, g.samples, f"{g.about}: {g.mean}")


def digest(
    journal: Journal, calendar: Calendar, split: HoldoutSplit, earlier: Iterable[ProposalHistory]
) -> tuple[DigestFigure, ...]:
    """Computes the figures. `earlier` are the proposals as of `split.known_until`."""
    tally, ratings = _OutcomeGroups(), _views(journal, split, Editable.TECHNICAL)
    _trades(tally, journal, split, ratings)
    _calls(tally, journal, split)
    returns = recorded_returns(journal, split.first_seen, split.known_until)
    sessions = [s.day for s in calendar.sessions(split.first_seen, split.known_until)]
    closes = journal.rows(CloseRow, day=_seen(split))
    held = {(row.day, p.symbol) for row in closes for p in row.snapshot.positions}
    days = SeenDays(_seen(split), sessions, returns, held)
    figures = [
        *_lots(tally, journal, split),
        *_ratings(tally, ratings, days),
        *condition_figures(journal, days),
        *_learnings(earlier),
    ]
    return tuple(sorted([*figures, *tally.figures()], key=lambda figure: figure.id))


def _figure(id: str, value: float, samples: int, description: str) -> DigestFigure:
    return DigestFigure(id, rounded(value), samples, description)


def _seen(split: HoldoutSplit) -> Between:
    return Between(split.first_seen, split.last_seen)


def _views(journal: Journal, split: HoldoutSplit, role: str) -> Views:
    rows = journal.rows(OpinionRow, role=role, day=_seen(split))
    return {(row.day, row.opinion.symbol): row.opinion for row in rows}


def _band(confidence: float) -> str:
    return "low" if confidence < 0.6 else "middling" if confidence < 0.8 else "high"


def _trades(tally: _OutcomeGroups, journal: Journal, split: HoldoutSplit, ratings: Views) -> None:
    """Calibration of purchases, and exits by who made them."""
    regimes = _views(journal, split, Editable.MACRO)
    targets = journal.rows(TargetRow, day=_seen(split))
    confidences = {(row.day, row.target.symbol): row.target.confidence for row in targets}
    for row in grades_matured(journal, split.first_seen, split.known_until):
        in_split = split.first_seen <= row.traded_on <= split.last_seen
        if row.horizon != HEADLINE_HORIZON or not in_split:
            continue
        result = row.grade is Grade.CORRECT, row.symbol_return - row.benchmark_return
        if row.side is Side.SELL:
            words = "share that then lagged the benchmark", f"{_EXCESS}, left behind"
            tally.add(f"exits.{row.cause}", (f"Sales by the {row.cause}", *words), *result)
        elif row.cause is Cause.MANAGER:
            groups, key = {"buys": "Purchases"}, (row.traded_on, row.symbol)
            if (confidence := confidences.get(key)) is not None:
                band = _band(confidence)
                groups[f"buys.confidence_{band}"] = f"Purchases made with {band} confidence"
            if rating := ratings.get(key):
                groups[f"buys.rated_{rating.label}"] = f"Purchases of names rated {rating.label}"
            if regime := regimes.get((row.traded_on, MARKET)):
                groups[f"buys.regime_{regime.label}"] = f"Purchases when macro said {regime.label}"
            for id, about in groups.items():
                tally.add(id, (about, "share that beat the benchmark", _EXCESS), *result)


def _calls(tally: _OutcomeGroups, journal: Journal, split: HoldoutSplit) -> None:
    for row in journal.rows(ScoreRow, given_on=_seen(split), day=Between(last=split.known_until)):
        mean = "mean return afterwards: a symbol's over the benchmark, or the market's own"
        words = f"The {row.stance} calls of {row.role}", "share that were right", mean
        tally.add(f"calls.{row.role}.{row.stance}", words, row.hits, row.excess_return, row.samples)


def _lots(tally: _OutcomeGroups, journal: Journal, split: HoldoutSplit) -> list[DigestFigure]:
    """Patterns among realised losses."""
    shares: dict[tuple[str, str], list[float]] = defaultdict(list)
    for lot in journal.values(ClosedLotRow.lot, day=_seen(split)):
        if lot.estimated:
            continue
        quick, value = lot.closed_at - lot.opened_at <= _QUICK, lot.realised_return
        age = ("lots.quick", "within") if quick else ("lots.slow", "after")
        for id, about in ("lots", "Closed lots"), (age[0], f"Lots closed {age[1]} a week"):
            tally.add(id, (about, "share with a profit", "mean realised return"), value > 0, value)
        if value > 0:
            shares["wins.return", "Mean realised return of winning lots"].append(value)
            continue
        stopped = lot.closed_by is Cause.STOP
        shares["losses.return", "Mean realised return of losing lots"].append(value)
        shares["losses.stopped", "Share of losing lots that a stop closed"].append(stopped)
        shares["losses.quick", "Share of losing lots closed within a week"].append(quick)
    return [_figure(id, fmean(v), len(v), about) for (id, about), v in shares.items()]


def _ratings(tally: _OutcomeGroups, ratings: Views, days: SeenDays) -> list[DigestFigure]:
    """Calibration of the technical ratings, and the big moves that the book missed."""
    sessions, returns = days.sessions, days.returns
    ends = dict(zip(sessions, sessions[HEADLINE_HORIZON:], strict=False))
    market = {day: returns.benchmark_from_open(day, end) for day, end in ends.items()}
    missed: list[Opinion] = []
    movers = 0
    for (day, symbol), view in ratings.items():
        own = returns.from_open(symbol, day, ends[day]) if day in ends else None
        if own is None or symbol == returns.benchmark or (benchmark := market[day]) is None:
            continue
        excess, owned = own - benchmark, (day, symbol) in days.held
        groups = {f"ratings.{view.label}": f"Names rated {view.label}"}
        if view.stance is Stance.BULLISH and not owned:
            groups["misses.passed_over"] = "Names rated bullish and not held"
        for id, about in groups.items():
            tally.add(id, (about, "share that beat the benchmark", _EXCESS), excess > 0, excess)
        movers += excess >= _BIG_MOVE
        missed += [view] if excess >= _BIG_MOVE and not owned else []
    return list(_misses(missed, movers))


def _misses(missed: list[Opinion], movers: int) -> Iterator[DigestFigure]:
    about = f"rated names that beat the benchmark by {_BIG_MOVE:.0%} in five days"
    if movers:
        yield _figure("misses.share", len(missed) / movers, movers, f"Of {about}: share not held")
    for stance in Stance if missed else ():
        share = fmean(view.stance is stance for view in missed)
        words = f"Of {about} and were not held: share rated {stance}"
        yield _figure(f"misses.rated_{stance}", share, len(missed), words)


def _learnings(earlier: Iterable[ProposalHistory]) -> Iterator[DigestFigure]:
    for proposal in earlier:
        if not (verdicts := [row.judgement for row in proposal.rows if row.judgement]):
            continue
        for estimate in filter(None, (verdicts[-1].promised, verdicts[-1].excess_return)):
            about = f"What proposal {proposal.key} did to the daily {estimate.metric} in replay"
            id = f"learnings.{proposal.key}.{estimate.metric}"
            yield _figure(id, estimate.effect, estimate.days, about)
