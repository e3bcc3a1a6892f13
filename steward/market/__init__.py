"""Point-in-time evidence, the exchange calendar and the clock."""
