"""The user's own desks and signals: a function, an entry point or a file."""
