"""What the journal stores about proposed learnings."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum


class Standing(StrEnum):
    REFUSED = "refused"
    """By the schema or the gate."""
    WAITING = "waiting"
    """For its first replay, or for the next checkpoint."""
    READY = "ready"
    """It has earned its place, and waits for an approval or for the gate."""
    WITHHELD = "withheld"
    """Replay has ended without a reason to promote it."""
    PROBATION = "probation"
    ACTIVE = "active"
    REVERTED = "reverted"

    @property
    def in_force(self) -> bool:
        return self in (Standing.PROBATION, Standing.ACTIVE)

    @property
    def ended(self) -> bool:
        return self in (Standing.REFUSED, Standing.WITHHELD, Standing.REVERTED)


class LearningVerdict(StrEnum):
    EFFECTIVE = "effective"
    INERT = "inert"
    HARMFUL = "harmful"
    INCONCLUSIVE = "inconclusive"
    NOT_MEASURABLE = "not measurable"
    """The learning cannot reach the figure in a replay, which says nothing of its harm."""


@dataclass(frozen=True, slots=True)
class HoldoutSplit:
    """Which days a digest saw, and which were kept from it."""

    first_seen: date
    last_seen: date
    """The last day whose decisions it covers."""
    known_until: date
    """The end of the gap, when the last of those decisions matured. It reads no later row."""
    first_withheld: date
    last_withheld: date


@dataclass(frozen=True, slots=True)
class MetricEstimate:
    """One daily figure: with the learning, less without it."""

    metric: str
    days: int
    without: float
    effect: float
    low: float | None
    high: float | None
    """Like `low`, None where the days are too few for an interval."""
    p_value: float | None
    noise: float | None
    """What running the prompt without it a second time did to the same figure."""


@dataclass(frozen=True, slots=True)
class Judgement:
    """What replay found at one checkpoint."""

    probation: bool
    checkpoint: int
    """From 1."""
    checkpoints: int
    first: date
    last: date
    days: int
    alpha: float
    """This checkpoint's share."""
    prompts_hash: str
    """Of all the prompts that it was tried against. It says nothing about any others."""
    behaviour: LearningVerdict
    outcomes: LearningVerdict
    promised: MetricEstimate | None
    excess_return: MetricEstimate | None
    """Over five days, as a fraction of equity."""
    controls_undisturbed: bool
    harm_ruled_out: bool
    harm_margin: float
    model_calls: int
    notes: tuple[str, ...] = ()
    where_met: MetricEstimate | None = None
    """For a typed learning, the agent's own answer where the condition held."""
    elsewhere: MetricEstimate | None = None
    """The same where it did not, beyond what following the learning to the letter changes."""
    together: MetricEstimate | None = None
    """`excess_return` of this and the learnings in force, against the prompts with none."""

    @property
    def unread(self) -> bool:
        """Rules filled the role and did not read the learning. 1.0.0 called that inert."""
        return any(note.startswith("rules do not read prompts") for note in self.notes)

    @property
    def harmful(self) -> bool:
        return LearningVerdict.HARMFUL in (self.behaviour, self.outcomes)

    @property
    def gist(self) -> str:
        found = f"behaviour {self.behaviour}, outcomes {self.outcomes}, over {self.days} days"
        return "; ".join((found, *self.notes))
