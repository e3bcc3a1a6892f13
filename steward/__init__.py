"""Steward: a paper-trading daemon whose agents sit on a risk core that no model can loosen."""

__version__ = "1.0.0"
