"""Why a symbol was not traded on a day, from the record alone.

It reports what each stage recorded. It gives no motive that a role did not give itself.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from steward.agents.desks.catalogue import DESKS
from steward.agents.inputs import DeskInputs, Evidence
from steward.core.decision import Decision, RiskInputs
from steward.core.reasons import Reason
from steward.journal.database import Journal
from steward.journal.records import Opinion, Outcome, Step
from steward.journal.tables import CallRow, DecisionRow, OpinionRow
from steward.operations.deciding_calls import DayCalls, LinkedCall, linked
from steward.operations.symbol_log import LineKind, LogLine
from steward.render.wording import counted, spaced


@dataclass(frozen=True, slots=True)
class RecordedFact:
    topic: str
    text: str
    call: LinkedCall | None = None


@dataclass(frozen=True, slots=True)
class _Morning:
    inputs: DeskInputs
    decision: Decision
    risk: RiskInputs | None
    calls: DayCalls
    opinions: dict[str, dict[str, Opinion]]
    """By role, then by symbol."""
    uses_shortlist: bool
    """False for a user's own desk, which may pick from the whole universe."""


def why_not_traded(
    journal: Journal, symbol: str, day: date, inputs: DeskInputs | None, lines: Sequence[LogLine]
) -> tuple[str, list[RecordedFact]]:
    """The answer, and for a name that the desk passed over, the facts around that choice."""
    row = journal.earliest(DecisionRow, day=day, step=Step.MORNING)
    if inputs is None or row is None:
        return "Not traded: the morning plan has made no decision.", []
    held = symbol in row.decision.books.before
    state = "Kept" if held else "Not bought"
    if row.decision.failed:
        return f"{state}: the desk failed, so there was no decision.", []
    if adjusted := [line for line in lines if line.reason]:
        causes = [x for x in adjusted if x.reason is not Reason.SMALL_CHANGE] or adjusted
        return f"{state}: {causes[-1].meaning}.", []
    calls = DayCalls(journal.rows(CallRow, day=day, step=Step.MORNING))
    if lost := [item for call in calls.rows for item in call.dropped if repr(symbol) in item]:
        state += f" (a report's entry was dropped: {lost[-1]})"
    elif silent := [x for x in lines if x.kind is LineKind.UNANSWERED and x.at <= row.at]:
        state += f" ({silent[-1].text})"
    if held:
        return f"{state}: the desk asked for no change.", []
    if symbol not in inputs.evidence.instruments:
        return f"{state}: it was not in the universe that day.", []
    if symbol not in inputs.evidence.charts:
        return f"{state}: it had no price history through the previous close.", []
    opinions: dict[str, dict[str, Opinion]] = defaultdict(dict)
    for each in journal.rows(OpinionRow, day=day, step=Step.MORNING):
        opinions[each.role][each.symbol] = each.opinion
    risk = journal.recorded_input(day, Step.MORNING, RiskInputs)
    morning = _Morning(inputs, row.decision, risk, calls, dict(opinions), row.desk in DESKS)
    answer = f"{state}: {_cause(symbol, morning)}"
    if blocks := list(_blocks(symbol, morning)):
        answer += f" A purchase would have been refused in any case: {blocks[0]}."
    analysts = DESKS[row.desk].analysts if row.desk in DESKS else ()
    return answer, list(_facts(symbol, morning, analysts, blocks))


def _cause(symbol: str, morning: _Morning) -> str:
    evidence = morning.inputs.evidence
    if symbol in evidence.non_members:
        return "it was not a member of the universe that day."
    if not morning.uses_shortlist:
        return "the desk's targets left it out."
    if symbol not in evidence.shortlist:
        return "the screen of leaders, movers and names in the news passed it over."
    rated = [(role, own[symbol]) for role, own in morning.opinions.items() if symbol in own]
    call = morning.calls.deciding(symbol)
    if call and call.outcome is Outcome.FAILED:
        return f"the {spaced(call.role)} failed, so nothing was decided about it."
    if call is None and not any(symbol in each.subject.split() for each in morning.calls.rows):
        return "it was shortlisted, but this desk examines only a few names, and it was not one."
    text = "it was shortlisted, and the desk gave it no weight."
    if rated and (best := max(rated, key=lambda each: each[1].score))[1].score > 0:
        text = f"{spaced(best[0])} rated it {_rating(best[1])}, but the desk gave it no weight."
    if call and (said := _sentences_naming(symbol, call.summary)):
        text += f" The {spaced(call.role)} said: “{said}”"
    return text


def _facts(
    symbol: str, morning: _Morning, analysts: Sequence[str], blocks: Sequence[str]
) -> Iterator[RecordedFact]:
    if morning.uses_shortlist:
        yield RecordedFact("Screen", _screen(symbol, morning))
    yield from _ratings(symbol, morning, analysts)
    call = morning.calls.deciding(symbol)
    if call and call.report and symbol in morning.inputs.evidence.shortlist:
        yield RecordedFact("Decision", f"“{call.summary}”", linked(call))
    yield RecordedFact("Chosen", _chosen(symbol, morning))
    yield RecordedFact("Room", _room(symbol, morning))
    if blocks:
        yield RecordedFact("Blocks", f"A purchase would have been refused: {'; '.join(blocks)}.")
    elif morning.risk:
        yield RecordedFact("Blocks", "No halt, pause, lock or cooldown stood in its way.")


def _screen(symbol: str, morning: _Morning) -> str:
    evidence = morning.inputs.evidence
    new = [each for each in evidence.shortlist if not morning.inputs.portfolio.weight(each)]
    of_all = f"{counted(len(new), 'name')} that the screen drew from {len(evidence.charts):,}"
    if symbol in new:
        return f"Shortlisted, {_ordinal(new.index(symbol) + 1)} of the {of_all}."
    return f"Not among the {of_all}. {_standing(symbol, evidence)}"


def _standing(symbol: str, evidence: Evidence) -> str:
    returns = {s: c.return_126d for s, c in evidence.charts.items() if c.return_126d is not None}
    named = counted(sum(symbol in each.symbols for each in evidence.headlines), "headline")
    if symbol not in returns:
        return f"It had no six-month return, and {named}."
    rank = _rank(returns[symbol], list(returns.values()))
    return f"Its six-month return of {returns[symbol]:+z.1%} ranked {rank}, and it had {named}."


def _ratings(symbol: str, morning: _Morning, analysts: Sequence[str]) -> Iterator[RecordedFact]:
    """Each role's last word on it. An analyst who was asked and gave none is listed too."""
    shortlisted = symbol in morning.inputs.evidence.shortlist
    about = [call for call in morning.calls.rows if call.subject.split()[:1] in ([], [symbol])]
    for role, call in {call.role: call for call in about}.items():
        own = morning.opinions.get(role, {})
        if opinion := own.get(symbol):
            text = _rating(opinion).capitalize()
            if len(own) > 1:
                rank = _rank(opinion.score, [each.score for each in own.values()])
                text += f", which ranked {rank} that it rated"
        elif role not in analysts or not shortlisted:
            continue
        elif call.report is None:
            text = f"{call.outcome.capitalize()}: {call.summary.removesuffix('.')}"
        else:
            text = f"No rating of {symbol} itself. In all: {call.summary.removesuffix('.')}"
        yield RecordedFact("Rating", f"{text}.", linked(call))
    for note in morning.inputs.evidence.earnings:
        if note.symbol == symbol:
            text = f"Earnings, on the filing of {note.day} ({note.score:+z.2f}): {note.text}"
            yield RecordedFact("Rating", text)


def _chosen(symbol: str, morning: _Morning) -> str:
    books = morning.decision.books
    raters = {role: own for role, own in morning.opinions.items() if symbol in own}

    def chosen(other: str) -> str:
        notes = [
            f"{spaced(r)} {own[other].score:+z.2f}" for r, own in raters.items() if other in own
        ]
        notes += [] if other in books.final else ["then refused"]
        return f"{other} at {books.intended[other]:.1%}" + f" ({', '.join(notes)})" * bool(notes)

    new = [t.symbol for t in morning.decision.targets if t.symbol in books.intended]
    new = [each for each in dict.fromkeys(new) if each not in books.before]
    kept = counted(len(books.intended) - len(new), "holding")
    return f"{', '.join(map(chosen, new)) or 'No new name'}. The desk kept {kept}."


def _room(symbol: str, morning: _Morning) -> str:
    """In the terms of the caps: leverage counts, and within a sector so does a hedge."""
    mandate, about = morning.inputs.portfolio.mandate, morning.inputs.evidence.instruments
    intended = morning.decision.books.intended
    exposures = {s: w * about[s].leverage if s in about else w for s, w in intended.items()}
    sector = about[symbol].sector
    in_sector = sum(
        abs(e) for s, e in exposures.items() if s in about and about[s].sector == sector
    )
    return (
        f"The desk's targets came to {counted(len(intended), 'name')} and a net exposure of "
        f"{sum(exposures.values()):z.0%}, against a cap of {mandate.max_net_exposure:.0%}. "
        f"Its sector, {sector}, had {in_sector:.0%} of a possible {mandate.max_sector_weight:.0%}."
    )


def _blocks(symbol: str, morning: _Morning) -> Iterator[str]:
    """What would have stopped a purchase of any size, as the rules saw the account then."""
    if morning.risk is None:
        return
    book, guards = morning.risk.book, morning.risk.circumstances
    blackout = morning.inputs.portfolio.mandate.earnings_blackout_days
    away = guards.sessions_to_earnings.get(symbol)
    applies = {
        Reason.HALTED: book.halted,
        Reason.PAUSED: book.paused,
        Reason.LOCKED: symbol in book.locked,
        Reason.COOLDOWN: symbol in guards.sessions_since_stop_out,
        Reason.BAD_ACCOUNT: bool(book.doubt),
        Reason.NOT_TRADABLE: symbol in book.untradable,
        Reason.EARNINGS_SOON: blackout is not None and away is not None and away <= blackout,
    }
    yield from (reason.meaning for reason, holds in applies.items() if holds)


def _sentences_naming(symbol: str, text: str) -> str:
    named = re.compile(rf"(?<![\w-]){re.escape(symbol)}(?![\w-])")
    return " ".join(filter(named.search, re.split(r"(?<=[.!?])\s+", text)))


def _rank(value: float, among: Sequence[float]) -> str:
    place = 1 + sum(each > value for each in among)
    return f"{'joint ' * (among.count(value) > 1)}{_ordinal(place)} of {len(among):,}"


def _ordinal(number: int) -> str:
    endings = {} if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number:,}{endings.get(number % 10, 'th')}"


def _rating(opinion: Opinion) -> str:
    return f"{spaced(opinion.label)} ({opinion.score:+z.2f})"
