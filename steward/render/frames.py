"""Renders a table as a pandas DataFrame."""

from enum import StrEnum
from typing import TYPE_CHECKING, TypeAlias

from steward.render.blocks import Table

if TYPE_CHECKING:
    from pandas import DataFrame


Frame: TypeAlias = "DataFrame"
"""For annotations, since pandas is slow to import."""


def to_frame(table: Table, *index: str) -> Frame:
    """Enums become plain strings, and columns named `date` or `*_date` become timestamps."""
    import pandas as pd

    rows = [[c.value if isinstance(c, StrEnum) else c for c in row] for row in table.rows]
    frame = pd.DataFrame(rows, columns=list(table.headings))
    dates = (name for name in frame.columns if name.split("_")[-1] == "date")
    frame = frame.assign(**{name: pd.to_datetime(frame[name]) for name in dates})
    return frame.set_index(list(index)) if index else frame
