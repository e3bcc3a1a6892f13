"""Steward: a paper-trading daemon whose agents sit on a risk core that no model can loosen.

The public Python API is `steward.research` and `steward.errors.InputError`. Every other module is
internal, and may change in any release.
"""

__version__ = "1.1.0.dev0"
