"""What each step of a trading day does, and the order writer."""
