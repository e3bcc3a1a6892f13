"""How much the desks look at."""

from pydantic import Field

from steward.core.section import Section


class DeskSettings(Section):
    """What the desks look at each morning."""

    shortlist: int = Field(20, ge=1, le=200)
    """Names that the screen adds to the holdings."""
