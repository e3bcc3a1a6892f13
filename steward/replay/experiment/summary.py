"""A stored experiment as data: its JSON, its tables and their DataFrames."""

from dataclasses import asdict, dataclass
from datetime import date, datetime

from steward.agents.masking.probe import ProbeScore
from steward.render.blocks import Table
from steward.render.frames import Frame, to_frame
from steward.replay.experiment.conclusions import caveats, verdicts
from steward.replay.experiment.runs import ExperimentRun


@dataclass(frozen=True, slots=True)
class RunOutline:
    id: str
    finished_at: datetime
    first: date
    last: date
    days: int
    days_changed: int
    candidate: str
    behaviour: str
    outcomes: str
    spent: float
    """In US dollars."""


@dataclass(frozen=True, slots=True)
class RunSummary(RunOutline):
    """A run for scripts. Unlike the stored file, its shape is a promise."""

    format: int
    evidence: str
    record: str
    baseline: str
    days_changed_by_rerun: int
    days_before_cutoff: int
    more_days_for_behaviour: int | None
    more_days_for_outcomes: int | None
    verdict: str
    caveats: list[str]
    alpha: float
    asked: dict[str, int]
    model_calls: int
    failed_calls: int
    cutoffs: dict[str, date | None]
    prompts: dict[str, str]
    effects: list[dict[str, object]]
    differences: list[dict[str, object]]
    probe: tuple[ProbeScore, ...] | None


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
    def effects(self) -> Frame:
        """By metric: both means, the effect and its interval, the rerun noise, the p-values."""
        return to_frame(effects_table(self.run), "metric")

    @property
    def days(self) -> Frame:
        """A row for each day and metric, with the value in each arm."""
        return to_frame(days_table(self.run))

    @property
    def differences(self) -> Frame:
        """A row for each day and symbol whose weight differs between the two books."""
        return to_frame(differences_table(self.run))

    def __repr__(self) -> str:
        return "\n".join([*verdicts(self.run), *caveats(self.run)])


def outline(run: ExperimentRun) -> RunOutline:
    trial, verdict = run.trial, run.verdict
    period = trial.days[0], trial.days[-1], len(trial.days), trial.days_changed
    found = verdict.behaviour.value, verdict.outcomes.value
    return RunOutline(run.id, run.finished_at, *period, run.candidate, *found, float(run.spent))


def summary(run: ExperimentRun) -> RunSummary:
    trial, verdict = run.trial, run.verdict
    return RunSummary(
        **asdict(outline(run)),
        format=run.format,
        evidence="replayed",
        record=run.record,
        baseline=run.baseline,
        days_changed_by_rerun=trial.days_changed_by_rerun,
        days_before_cutoff=sum(_before_cutoff(run, day) for day in trial.days),
        more_days_for_behaviour=verdict.more_days_for_behaviour,
        more_days_for_outcomes=verdict.more_days_for_outcomes,
        verdict=" ".join(verdicts(run)),
        caveats=caveats(run),
        alpha=verdict.alpha,
        asked=trial.asked,
        model_calls=trial.model_calls,
        failed_calls=trial.failed_calls,
        cutoffs=run.cutoffs,
        prompts=run.prompts,
        effects=effects_table(run).records(),
        differences=differences_table(run).records(),
        probe=run.probe,
    )


def effects_table(run: ExperimentRun) -> Table:
    headings = (
        "metric kind days baseline candidate effect low high noise noise_low noise_high margin "
        "p_value adjusted_p significant"
    )
    rows = []
    for each in run.verdict.effects:
        seen, noise = each.comparison, each.noise
        means = each.metric, each.kind, seen.days, each.baseline, each.candidate
        sizes = seen.effect, seen.low, seen.high, noise.effect, noise.low, noise.high, each.margin
        rows.append((*means, *sizes, seen.p_value, each.adjusted_p, each.significant))
    return Table(headings.split(), rows)


def days_table(run: ExperimentRun) -> Table:
    rows = []
    for at, day in enumerate(run.trial.days):
        for name, paired in run.trial.series.items():
            values = paired.baseline[at], paired.rerun[at], paired.candidate[at]
            if any(value is not None for value in values):
                rows.append((day, name, *values, _before_cutoff(run, day)))
    return Table(("date", "metric", "baseline", "rerun", "candidate", "before_cutoff"), rows)


def differences_table(run: ExperimentRun) -> Table:
    rows = [(d.day, d.symbol, d.baseline, d.rerun, d.candidate) for d in run.trial.differences]
    return Table(("date", "symbol", "baseline", "rerun", "candidate"), rows)


TABLES = {"effects": effects_table, "days": days_table, "differences": differences_table}


def _before_cutoff(run: ExperimentRun, day: date) -> bool:
    """Whether a model that was asked may have read, in training, how that day turned out."""
    return any(cutoff and day <= cutoff for cutoff in run.cutoffs.values())
