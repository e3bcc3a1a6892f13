"""A shadow's steps: the account's own code, on the evidence that the account recorded."""

from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import cast

from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import DeskInputs, Evidence, ReviewEvidence
from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.day.context import NotReady, StepContext
from steward.day.filings import RETRY_PERIOD, subjects_read
from steward.day.morning import morning
from steward.day.premarket import announce_actions
from steward.day.review import review
from steward.day.source_health import SourceHealthLog
from steward.day.trader import Steps
from steward.journal.database import Journal
from steward.journal.records import Input, Step
from steward.journal.tables import InputRow
from steward.journal.trading_queries import briefs_given


class AccountEvidence:
    """What a shadow reads from the account's journal in place of asking a source again.

    Only reads. Shadows share one, so that a document is decoded at most once for them all.
    """

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        # A recorded input never changes. A day has three.
        self._input = lru_cache(maxsize=3)(self._read_input)

    def has(self, day: date, step: Step) -> bool:
        """Whether the evidence of a morning or a review is recorded."""
        names = DeskInputs.journal_key, ReviewEvidence.journal_key
        return self.journal.count(InputRow, day=day, step=step, name=names) > 0

    def morning(self, day: date) -> Evidence:
        return cast(DeskInputs, self._input(day, Step.MORNING, DeskInputs)).evidence

    def review(self, day: date, step: Step) -> ReviewEvidence:
        return cast(ReviewEvidence, self._input(day, step, ReviewEvidence))

    def filings(self, first: date, last: date) -> dict[str, str]:
        """The last filing of each company that the account's analyst was given on those days.

        Maps the call's subject to the hash of its brief.
        """
        calls = briefs_given(self.journal, EARNINGS.name, Step.PREMARKET, first, last)
        return dict({subject.split()[0]: (subject, brief) for subject, brief in calls}.values())

    def _read_input(self, day: date, step: Step, kind: type[Input]) -> Input:
        if (value := self.journal.recorded_input(day, step, kind)) is None:
            raise NotReady("the account recorded no evidence for this step")
        return value


def shadow_steps(account: AccountEvidence, first_day: date) -> Steps:
    """For a `Trader`, in place of the steps that gather evidence. A shadow learns nothing."""

    def premarket(context: StepContext) -> None:
        health_log = SourceHealthLog(context.clock)
        announce_actions(context, context.day, health_log)
        context.record_health(health_log.health)
        filings = account.filings(max(first_day, context.day - RETRY_PERIOD), context.day)
        if EARNINGS.name in context.settings.desks.leave_out:
            return
        if unread := sorted(filings and filings.keys() - subjects_read(context)):
            briefs = {each: account.journal.load(filings[each], EarningsBrief) for each in unread}
            runner = context.runner()
            runner.each(lambda subject: runner.ask(EARNINGS, briefs[subject], subject), briefs)

    def on_morning_evidence(context: StepContext) -> None:
        # A shadow that began later in the day holds what the account's plan bought.
        if context.day >= first_day:
            morning(context, _with_excerpts(context, account.morning(context.day)))

    def on_review_evidence(context: StepContext) -> None:
        if context.day >= first_day:
            review(context, account.review(context.day, context.step))

    return {
        Step.PREMARKET: premarket,
        Step.MORNING: on_morning_evidence,
        Step.MIDDAY: on_review_evidence,
        Step.CLOSE_REVIEW: on_review_evidence,
    }


def _with_excerpts(context: StepContext, evidence: Evidence) -> Evidence:
    """The account gathers excerpts of filings only if its own desk reads them."""
    filings = {s: c.latest_filing for s, c in evidence.companies.items() if c.latest_filing}
    if not desk_of(context.settings.desk).reads_excerpts or any(
        f.excerpts for f in filings.values()
    ):
        return evidence
    health_log = SourceHealthLog(context.clock)
    read = replace(context.reader(health_log), as_of=evidence.as_of).companies(filings)
    context.record_health(health_log.health)
    added = {
        symbol: replace(evidence.companies[symbol], latest_filing=company.latest_filing)
        for symbol, company in read.items()
    }
    return replace(evidence, companies=evidence.companies | added)
