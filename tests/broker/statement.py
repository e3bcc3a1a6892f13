"""Reads the simulated broker's statement."""

from datetime import UTC, datetime

from steward.broker.protocol import ActivityKind


def payments(broker):
    """The lines with cash that no fill explains."""
    lines = broker.activities(datetime.min.replace(tzinfo=UTC))
    return [line for line in lines if line.cash and line.kind is not ActivityKind.FILL]
