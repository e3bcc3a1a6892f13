"""What has to hold before research spends anything."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal

from steward.agents.models.endpoint import Endpoint
from steward.agents.models.settings import ModelSettings
from steward.errors import InputError
from steward.replay.experiment.estimate import Estimate


def dollar_cap(max_cost: float | None) -> Decimal | None:
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise InputError("--max-cost must be a number of dollars, zero or more.")
    return None if max_cost is None else Decimal(str(max_cost))


def seek_consent(
    expected: Estimate,
    cap: Decimal | None,
    models: ModelSettings,
    environ: Mapping[str, str],
    agree: Callable[[Estimate], None],
) -> None:
    """The estimate is under the cap, there is a key, and `agree` does not raise."""
    if cap is not None and expected.cost > cap:
        raise InputError(
            f"This would cost an estimated ${expected.cost:,.2f}, over the cap of ${cap:,.2f}, "
            "so nothing was spent. Raise --max-cost, choose fewer days, or use --batch."
        )
    if expected.calls:
        Endpoint.of(models, environ)
        agree(expected)
