"""When learnings are proposed, and what they must show to take effect."""

from enum import StrEnum

from pydantic import Field

from steward.agents.prompts import Editable
from steward.agents.typed_learning import TypedLearning
from steward.core.settings_model import SettingsModel
from steward.day.settings import DaySettings


class Promotion(StrEnum):
    BEHAVIOUR = "behaviour"
    OUTCOME = "outcome"
    MANUAL = "manual"
    OFF = "off"


class LearningSettings(SettingsModel):
    """Changes to the prompts. No setting skips the gate or probation."""

    quarterly: bool = True
    """Ask for proposals at each quarter's end. If false, only `learnings propose` does."""
    promotion: Promotion = Promotion.BEHAVIOUR
    """Promote on "behaviour" as promised without harm, a better "outcome", "manual" or "off"."""
    harm_margin: float = Field(0.002, gt=0, le=0.02)
    """The loss over five days, as a fraction of equity, that replay must rule out."""
    free_text_needs_approval: bool = True
    """A learning in free text waits for `learnings approve`. If false, replay can promote it."""

    def is_automatic(self, agent: str, text: str) -> bool:
        """Whether a learning of this form can take effect without a person."""
        if self.promotion not in (Promotion.BEHAVIOUR, Promotion.OUTCOME):
            return False
        # Replay cannot measure what an evening learning does to the book.
        if agent not in tuple(Editable) or agent == Editable.EVENING:
            return False
        return not self.free_text_needs_approval or bool(TypedLearning.from_text(agent, text))


class EvolutionSettings(DaySettings):
    """All that the learning loop reads: it replays days, so it needs their settings too."""

    learning: LearningSettings = LearningSettings()
