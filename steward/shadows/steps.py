"""A shadow's steps: the account's own code, on the evidence that the account recorded."""

from datetime import date

from steward.agents.roles.earnings import EARNINGS
from steward.day.context import StepContext
from steward.day.filings import RETRY_PERIOD, subjects_read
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
        if unread := sorted(filings and filings.keys() - subjects_read(context)):
            briefs = {subject: account.filing_brief(filings[subject]) for subject in unread}
            runner = context.runner()
            runner.each(lambda subject: runner.ask(EARNINGS, briefs[subject], subject), briefs)

    def on_morning_evidence(context: StepContext) -> None:
        morning(context, account.morning(context.day))

    def on_review_evidence(context: StepContext) -> None:
        review(context, account.review(context.day, context.step))

    return {
        Step.PREMARKET: premarket,
        Step.MORNING: on_morning_evidence,
        Step.MIDDAY: on_review_evidence,
        Step.CLOSE_REVIEW: on_review_evidence,
    }
