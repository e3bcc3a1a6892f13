"""Desks side by side, simulated over the same days and seeds."""
