"""Turns the name that a user gives a desk or a signal into something that may be run.

Only a `UserSource` is ever run or read. It is a string, and a record keeps only its text, so a
name that comes out of a journal or a bundle can start nothing. Nothing here imports user code.
"""

import hashlib
import inspect
import re
from collections.abc import Callable, Collection
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

from pydantic import WrapValidator

from steward.errors import InputError

ENTRY_POINTS = "steward.desks"
FORMS = "FILE.py:FUNCTION, FILE.csv or an installed package's entry point"

_FUNCTION = re.compile(r"(.+\.py):(\w+)")


class UserSource(str):
    """A name from this command or this home's steward.toml, with what it stands for."""

    path: Path | None = None
    """A Python file or a table."""
    attribute: str = ""
    """The function's name in that Python file, or an entry point's `module:function`."""
    function: Callable[..., object] | None = None
    """One that was passed from Python."""

    @property
    def is_table(self) -> bool:
        return not self.attribute and self.function is None


SourceName = Annotated[
    str, WrapValidator(lambda name, plain: name if isinstance(name, UserSource) else plain(name))
]
"""For settings, since pydantic would turn a `UserSource` into plain text."""
GivenSource = str | Path | Callable[..., object]


def user_source(given: GivenSource, folder: Path) -> UserSource | None:
    """None if it has none of the `FORMS`. A relative path starts at `folder`."""
    if isinstance(given, UserSource):
        return given
    if callable(given):
        return _source(getattr(given, "__name__", type(given).__name__) + "()", function=given)
    match = _FUNCTION.fullmatch(text := str(given))
    if match or text.lower().endswith(".csv"):
        path, attribute = Path(match[1] if match else text).expanduser(), match[2] if match else ""
        # The name goes into bundles, which should not show the folders of this machine.
        name = path.name if path.is_absolute() else path.as_posix()
        name += f":{attribute}" if attribute else ""
        return _source(name, path=folder.absolute() / path, attribute=attribute)
    for point in entry_points(group=ENTRY_POINTS, name=text):
        return _source(text, attribute=f"{point.module}:{point.attr or ''}")
    return None


def only_recorded(name: str) -> str:
    """Says why a desk or signal that the user has not named cannot be run."""
    return (
        f"needs the code of {name[:100]!r}, and code is never run because a record names it. "
        "If you trust it, name it in steward.toml, or with --desk or --set"
    )


def has_a_users_form(name: str) -> bool:
    return name.endswith("()") or user_source(name, Path()) is not None


def require_file(source: str) -> None:
    if isinstance(source, UserSource) and source.path and not source.path.is_file():
        raise InputError(f"There is no file {source.path}. Check the path.")


def require_distinct_names(names: Collection[str]) -> None:
    """Results go by name, and a name leaves out the folders of an absolute path."""
    for name in names:
        if any(name == other and version_of(name) != version_of(other) for other in names):
            raise InputError(f"Two desks are called {name}. Rename one file or function.")


def source_hash(source: Path | Callable[..., object]) -> str:
    """The SHA-256 of a file, or of a function's text. Empty where Python has kept no text."""
    try:
        body = (
            source.read_bytes() if isinstance(source, Path) else inspect.getsource(source).encode()
        )
    except (OSError, TypeError):
        return ""
    return hashlib.sha256(body).hexdigest()


def file_of(function: Callable[..., object]) -> str:
    """Where a function, a partial or a callable object is defined."""
    inner = inspect.unwrap(getattr(function, "func", function))
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    return code.co_filename if code else ""


def version_of(name: str | None) -> str:
    """Tells one edit of a user's desk from another, in the ids of stored results."""
    found = (name.path or name.function) if isinstance(name, UserSource) else None
    return source_hash(found) if found else ""


def _source(name: str, **where: Any) -> UserSource:
    source = UserSource(name)
    vars(source).update(where)
    return source
