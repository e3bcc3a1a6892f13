"""The one order writer. Each tick observes the broker, asks the planner and carries that out."""
