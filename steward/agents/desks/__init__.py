"""A desk arranges roles to turn evidence and memory into targets."""
