"""Recorded decisions followed through later prices, from the journal alone."""
