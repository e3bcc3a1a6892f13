"""A stored experiment as `steward.research` gives it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from steward.render.frames import to_frame
from steward.replay.experiment.conclusions import caveats, verdicts
from steward.replay.experiment.runs import ExperimentRun
from steward.replay.experiment.summary import days_table, differences_table, effects_table

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, slots=True, repr=False)
class ExperimentResult:
    """What `Lab.experiment` finds. It prints as its verdict."""

    run: ExperimentRun

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def behaviour(self) -> str:
        """One of changed, inert, inconclusive and not measurable."""
        return self.run.verdict.behaviour.value

    @property
    def outcomes(self) -> str:
        """One of better, worse, inert, inconclusive and not measurable."""
        return self.run.verdict.outcomes.value

    @property
    def effects(self) -> "DataFrame":
        """By metric: both means, the effect and its interval, the rerun noise, the p-values."""
        return to_frame(effects_table(self.run), "metric")

    @property
    def days(self) -> "DataFrame":
        """A row for each day and metric, with the value in each arm."""
        return to_frame(days_table(self.run))

    @property
    def differences(self) -> "DataFrame":
        """A row for each day and symbol whose weight differs between the two books."""
        return to_frame(differences_table(self.run))

    def __repr__(self) -> str:
        return "\n".join([*verdicts(self.run), *caveats(self.run)])
