"""Desks side by side: what is read from each simulation, and what can be said of them together."""
