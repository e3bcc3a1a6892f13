"""Bars, the exchange calendar, the clock, indicators and the types of evidence."""
