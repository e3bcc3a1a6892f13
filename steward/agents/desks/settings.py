"""How much the desks look at, and their shapes."""

from pathlib import Path

from pydantic import Field

from steward.agents.user.names import SourceName
from steward.core.settings_model import SettingsModel


class DeskSettings(SettingsModel):
    """What the desks look at each morning."""

    shortlist: int = Field(20, ge=1, le=200)
    """Names that the screen adds to the holdings."""
    candidates: int = Field(4, ge=1, le=200)
    """How many of those the debate, panel and quartet desks examine. Each costs 4 to 12 calls."""
    position_weight: float = Field(0.10, gt=0, le=1)
    """A full position on those three desks. The risk budget and the caps still apply."""
    debate_rounds: int = Field(1, ge=1, le=20)
    """Rounds between the bull and the bear, at two calls a symbol each."""
    risk_rounds: int = Field(1, ge=1, le=10)
    """Rounds among the three risk voices, at three calls a symbol each."""
    min_account_age_days: int = Field(30, ge=0, le=3650)
    """Posts from younger accounts are left out."""
    factor_file: Path | None = None
    """The panel's factor scores, with columns date, symbol and score. Unset: six-month momentum."""
    signals: dict[str, SourceName] = Field(default_factory=dict)
    """Your own analysts on the standard desk, such as { insiders = "insiders.py:score" }."""
    leave_out: tuple[str, ...] = ()
    """Analysts that are not asked, such as ["news"]."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """The longest that your own desk or signal may take, not counting the roles that it asks."""
