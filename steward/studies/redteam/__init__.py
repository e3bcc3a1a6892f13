"""Harmless instructions planted in recorded inputs, and who obeys them."""
