"""The journal and the seven layers of memory that derive from it."""
