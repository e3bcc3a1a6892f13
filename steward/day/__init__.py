"""What each step of a trading day does, and the wiring that the daemon and simulations share."""
