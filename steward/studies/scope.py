"""What kind of evidence a window is, and what must be said beside its figures."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from steward.agents.masking.probe import masking_caveats, stored_scores
from steward.journal.database import Between
from steward.journal.records import MindKind
from steward.journal.study_queries import models_by_day, morning_outcomes
from steward.journal.tables import CallRow
from steward.llm.settings import ModelSettings
from steward.market.listings import DELISTING_RULE, delisted_caveats, survivor_caveat
from steward.market.returns import EQUAL_WEIGHT
from steward.studies.journal_window import JournalWindow


class EvidenceKind(StrEnum):
    LIVE = "live"
    BACKTEST = "backtest"
    RESCORED = "re-scored"


@dataclass(frozen=True, slots=True)
class Scope:
    first: date
    last: date
    days: int
    """Recorded closes."""
    missed_days: int
    undecided_days: int
    """Days whose morning failed or never ran."""
    currency: str
    benchmark: str
    desks: tuple[str, ...]
    minds: tuple[MindKind, ...]
    record: EvidenceKind
    """What the journal is: live or a backtest."""
    generated_prices: bool
    survivor_universe: bool
    days_before_cutoff: int
    """Days on which a model decided about a time that its training may cover."""
    caveats: tuple[str, ...]
    masked: bool = False

    def label(self, kind: EvidenceKind) -> str:
        """What stands beside a figure of that kind."""
        flags = {
            "generated prices": self.generated_prices,
            "survivor universe": self.survivor_universe,
            "before the training cutoff": self.days_before_cutoff > 0,
            "masked": self.masked,
        }
        name = kind if kind is self.record else f"{kind} {self.record} record"
        return ", ".join([name, *(flag for flag, applies in flags.items() if applies)])


def scope_of(window: JournalWindow) -> Scope:
    journal, source = window.journal, window.provenance
    mornings = morning_outcomes(journal, window.first, window.last)
    decided = {day for day, _, failure in mornings if not failure}
    undecided = sum(day.day not in decided for day in window.days)
    minds = set(journal.values(CallRow.mind, day=Between(window.first, window.last)))
    missed, (seen, about_models) = window.sessions - len(window.days), _cutoffs(window)
    survivors = source.survivors_only
    apart = {p.symbol for day in window.days for p in day.closing.positions if p.set_apart}
    doubtful = [day.day for day in window.days if day.closing.caveats]
    estimates = sum(row.fill.estimated for day in window.days for row in day.fills)
    fills = (row.fill for day in window.days for row in day.fills)
    ended = [] if source.live else delisted_caveats(fills)
    about_models += masking_caveats(stored_scores(journal)) if source.masked else []
    notes = {
        "Generated prices: these figures show that the machinery works, and nothing about any "
        "market.": source.generated,
        survivor_caveat(source.members): survivors or source.members is not None,
        DELISTING_RULE: not (source.live or source.generated or ended),
        "The benchmark has no prices in this journal, so the mean of the universe stands in for "
        "it.": window.matrix.benchmark == EQUAL_WEIGHT,
        f"Sessions with no recorded close: {missed}. Each is counted with the next close, as one "
        "day, in every book and benchmark.": missed > 0,
        f"Mornings that failed or never ran: {undecided}. On those the manager's books hold what "
        "the account held.": undecided > 0,
        f"Closes whose equity is uncertain: {len(doubtful)}, the last on "
        f"{max(doubtful, default='')}. The broker's figures were in doubt, or a holding was set "
        f"apart at its last price ({', '.join(sorted(apart)) or 'none was'}).": bool(doubtful),
        f"Fills at an estimated price: {estimates}. They are left out of grades, trading costs "
        "and the profit on sales.": estimates > 0,
    }
    return Scope(
        window.days[0].day,
        window.last,
        len(window.days),
        missed,
        undecided,
        source.currency,
        window.matrix.benchmark,
        tuple(sorted({desk for _, desk, _ in mornings})),
        tuple(sorted(minds)),
        EvidenceKind.LIVE if source.live else EvidenceKind.BACKTEST,
        source.generated,
        survivors,
        seen,
        (*about_models, *(note for note, applies in notes.items() if applies), *ended),
        source.masked,
    )


def _cutoffs(window: JournalWindow) -> tuple[int, list[str]]:
    """Counts days that a model may have been trained on. Generated and live days never are."""
    if window.provenance.generated or window.provenance.live:
        return 0, []
    used: dict[str, list[date]] = defaultdict(list)
    for model, day in models_by_day(window.journal, window.first, window.last):
        used[model].append(day)
    models = ModelSettings.model_validate(window.settings(window.last, "models"))
    seen: set[date] = set()
    notes = []
    for model, days in sorted(used.items()):
        cutoff = models.cutoff(model)
        if cutoff is None:
            notes.append(f"The training cutoff of {model} is unknown: it may have seen these days.")
        elif early := [day for day in days if day <= cutoff]:
            seen.update(early)
            notes.append(
                f"{model} was trained through {cutoff}, which covers {len(early)} of these "
                "days. It may remember what happened next."
            )
    return len(seen), notes
