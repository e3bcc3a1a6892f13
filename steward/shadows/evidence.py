"""What a shadow reads from the account's journal in place of asking a source again."""

from datetime import date
from functools import lru_cache
from typing import Any

from steward.agents.inputs import DeskInputs, Evidence, ReviewEvidence
from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.day.context import NotReady
from steward.journal.database import Between, Journal
from steward.journal.inputs import RecordedInput
from steward.journal.records import Step
from steward.journal.tables import CallRow, InputRow


class AccountEvidence:
    """Only reads. Shadows share one, so that each document is decoded once for all of them."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._load = lru_cache(maxsize=4)(journal.load)

    def has(self, day: date, step: Step) -> bool:
        """Whether the evidence of a morning or a review is recorded."""
        names = DeskInputs.journal_key, ReviewEvidence.journal_key
        return self.journal.count(InputRow, day=day, step=step, name=names) > 0

    def morning(self, day: date) -> Evidence:
        inputs: DeskInputs = self._input(day, Step.MORNING, DeskInputs)
        return inputs.evidence

    def review(self, day: date, step: Step) -> ReviewEvidence:
        evidence: ReviewEvidence = self._input(day, step, ReviewEvidence)
        return evidence

    def filings(self, first: date, last: date) -> dict[str, str]:
        """The last filing of each company that the account's analyst was given on those days.

        Maps the call's subject to the hash of its brief.
        """
        asked: dict[str, Any] = {"role": EARNINGS.name, "step": Step.PREMARKET}
        asked["day"] = Between(first, last)
        subjects = self.journal.values(CallRow.subject, **asked)
        briefs = zip(subjects, self.journal.values(CallRow.brief_hash, **asked), strict=False)
        return dict({subject.split()[0]: (subject, brief) for subject, brief in briefs}.values())

    def filing_brief(self, brief_hash: str) -> EarningsBrief:
        return self.journal.load(brief_hash, EarningsBrief)

    def _input(self, day: date, step: Step, kind: type[RecordedInput]) -> Any:
        row = self.journal.earliest(InputRow, day=day, step=step, name=kind.journal_key)
        if row is None:
            raise NotReady("the account recorded no evidence for this step")
        return self._load(row.document_hash, kind)
