"""Options that `replay`, `redteam`, `grounding` and `compare` share."""

from pathlib import Path
from typing import Annotated

import typer

_COST = "Cost"

BundleOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use this in place of the home's record.")
]
MaxCostOption = Annotated[
    float | None,
    typer.Option(
        metavar="DOLLARS", help="The most that this command may spend.", rich_help_panel=_COST
    ),
]
EstimateOption = Annotated[
    bool, typer.Option("--estimate", help="Print the cost and stop.", rich_help_panel=_COST)
]
BatchOption = Annotated[
    bool, typer.Option("--batch", help="Half the price, and slow.", rich_help_panel=_COST)
]
RepeatOption = Annotated[
    int, typer.Option(min=0, help="Another number draws new replies.", rich_help_panel=_COST)
]
