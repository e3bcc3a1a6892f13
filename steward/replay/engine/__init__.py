"""Recorded steps, decided again by the very code that decided them."""
