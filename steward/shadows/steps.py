"""A shadow's steps: the account's own code, on the evidence that the account recorded."""

from dataclasses import replace
from datetime import date

from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import Evidence
from steward.agents.roles.earnings import EARNINGS
from steward.day.context import StepContext
from steward.day.filings import RETRY_PERIOD, subjects_read
from steward.day.gathering import read_companies
from steward.day.morning import morning
from steward.day.premarket import announce_actions
from steward.day.review import review
from steward.day.source_health import SourceHealthLog
from steward.day.trader import Steps
from steward.journal.records import Step
from steward.shadows.evidence import AccountEvidence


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
            briefs = {subject: account.filing_brief(filings[subject]) for subject in unread}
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
    read = read_companies(
        context.sources, context.calendar, evidence.as_of, filings, context.settings, health_log
    )
    context.record_health(health_log.health)
    added = {
        symbol: replace(evidence.companies[symbol], latest_filing=company.latest_filing)
        for symbol, company in read.items()
    }
    return replace(evidence, companies=evidence.companies | added)
