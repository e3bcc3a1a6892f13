"""Hides names, dates and price levels from models, so that they cannot look a day up in memory."""
