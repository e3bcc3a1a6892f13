"""Steward: a paper-trading daemon whose agents sit on a risk core that no model can loosen.

The public Python API is `Target`, `Inputs` and `Role` for a desk of your own, `steward.research`
and `steward.errors.InputError`. Every other module is internal, and may change in any release.
"""

__version__ = "1.1.0"
__all__ = ["Inputs", "Role", "Target"]

TYPE_CHECKING = False  # Type checkers know the name, and `typing` is slow to import.
if TYPE_CHECKING:
    from steward.agents.user.api import Inputs
    from steward.agents.user.api import UserRole as Role
    from steward.core.intents import Target

_DEFINED_IN = {
    "Inputs": ("steward.agents.user.api", "Inputs"),
    "Role": ("steward.agents.user.api", "UserRole"),
    "Target": ("steward.core.intents", "Target"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports each name when it is first used, so that `import steward` costs nothing."""
        from importlib import import_module

        if name not in _DEFINED_IN:
            raise AttributeError(f"module 'steward' has no attribute {name!r}")
        module, attribute = _DEFINED_IN[name]
        return getattr(import_module(module), attribute)
