"""The journal's tables, and the queries on them."""
