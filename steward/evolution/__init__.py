"""Governed changes to the prompts: digest, gate, prompt repository and promotion."""
