"""Runs the simulations of comparisons, closed loops and sweeps: here, on cores or on a cluster."""
