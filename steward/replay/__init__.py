"""Recorded days decided again: exact playback, experiments and bundles."""
