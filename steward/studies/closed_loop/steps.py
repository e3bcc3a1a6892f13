"""An arm's steps on a record of any version, and what they needed that it does not hold."""

from collections import defaultdict
from datetime import date, timedelta
from enum import StrEnum

from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import ReviewEvidence
from steward.agents.roles.position_reviewer import ReviewBrief
from steward.day.context import StepContext
from steward.day.review import review
from steward.day.trader import Steps
from steward.journal.records import MARKET, Step
from steward.journal.tables import DecisionRow, OpinionRow
from steward.market.evidence import Headline
from steward.replay.recording import REVIEWS
from steward.shadows.steps import AccountEvidence, shadow_steps

_DESKS_READING_COMPANIES = "debate", "panel", "quartet"


class EvidenceGap(StrEnum):
    MORNING_PRICES = "morning_prices"
    COMPANIES = "companies"
    EARNINGS_DATES = "earnings_dates"
    EXCERPTS = "excerpts"
    REVIEW_NEWS = "review_news"


class RecordedSteps:
    """A shadow's steps, which go on where the record has less than a live account's would."""

    def __init__(self, account: AccountEvidence, first_day: date, has_history: bool) -> None:
        """Without `has_history`, the sources lack the bars from which charts are made."""
        self._account, self._has_history = account, has_history
        self._shadow = shadow_steps(account, first_day)
        self.gaps: dict[EvidenceGap, dict[date, tuple[str, ...]]] = defaultdict(dict)
        """The days on which each was needed, with the symbols if it concerns only some."""

    def steps(self) -> Steps:
        return {**self._shadow, Step.MORNING: self._morning, **dict.fromkeys(REVIEWS, self._review)}

    def _morning(self, context: StepContext) -> None:
        self._shadow[Step.MORNING](context)
        day, settings = context.day, context.settings
        evidence, desk = self._account.morning(day), desk_of(settings.desk)
        if desk.reads_excerpts and context.sources.companies is None:
            filings = [c.latest_filing for c in evidence.companies.values()]
            if filings and not any(filing and filing.excerpts for filing in filings):
                self.gaps[EvidenceGap.EXCERPTS][day] = ()
        if evidence.prices is not None:
            return  # Only 1.0.0 recorded none, and the gaps below are its own.
        self.gaps[EvidenceGap.MORNING_PRICES][day] = ()
        if settings.active_guards.earnings_blackout_days is not None:
            self.gaps[EvidenceGap.EARNINGS_DATES][day] = ()
        if desk.name in _DESKS_READING_COMPANIES:
            examined = context.journal.values(OpinionRow.symbol, day=day, step=Step.MORNING)
            self._note(EvidenceGap.COMPANIES, day, set(examined) - {MARKET, *evidence.shortlist})

    def _review(self, context: StepContext) -> None:
        account, day = self._account, context.day
        if account.has(day, context.step):
            evidence = account.review(day, context.step)
        elif account.journal.count(DecisionRow, day=day, step=context.step):
            evidence = self._from_brief(context)
        else:
            return  # The account missed this review, so no arm holds it.
        from_morning = not self._has_history and account.has(day, Step.MORNING)
        review(context, evidence, account.morning(day).charts if from_morning else None)

    def _from_brief(self, context: StepContext) -> ReviewEvidence:
        """1.0.0 kept only the headlines that its reviewer was shown, on its own holdings."""
        now = context.clock.now()
        brief = self._account.journal.recorded_input(context.day, context.step, ReviewBrief)
        shown, covered = (brief.headlines, brief.holdings) if brief else ((), ())
        unseen = context.view().book.shares.keys() - {each.position.symbol for each in covered}
        self._note(EvidenceGap.REVIEW_NEWS, context.day, unseen)
        headlines = (
            Headline(now - timedelta(hours=h.hours_ago), h.text, h.source, h.symbols) for h in shown
        )
        return ReviewEvidence(now, context.prices_now(), tuple(headlines))

    def _note(self, gap: EvidenceGap, day: date, symbols: set[str]) -> None:
        if symbols:
            self.gaps[gap][day] = tuple(sorted({*self.gaps[gap].get(day, ()), *symbols}))
