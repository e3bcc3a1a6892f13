"""The seven layers of memory, derived from the journal."""
