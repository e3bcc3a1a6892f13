"""The history of the journal's schema, run by Alembic when a journal is opened."""
