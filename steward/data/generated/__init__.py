"""A seeded, made-up market with planted effects of known strength."""
