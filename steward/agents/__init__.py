"""Roles, their typed reports, their prompts and minds, and the desks that arrange them."""
