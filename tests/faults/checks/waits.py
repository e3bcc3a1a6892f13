"""What the order writer waits for by design, in seconds."""

TICK = 5
REPRICE = 15
"""For a limit order to fill."""
DOUBT = 15
"""To repeat a check of the breaker that was in doubt, or whose loss only one reply showed."""
PATIENCE = 30
"""For an order that may be on its way, a refusal to pass or a dispute to be looked at again."""
SETTLING = 60
"""To tell a direct trade or a corporate event from a position that lags."""
LOST_SALE = 120 + PATIENCE
"""For an order that cannot be looked up to stop holding its shares back."""
