"""The one order writer, reconciliation with the broker, and the circuit breaker's latch."""
