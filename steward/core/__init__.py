"""Limits, sizer, rules, breaker, order planner and scoring. No I/O, clock, chance or model."""
