"""Printing. Results go to stdout; progress and errors go to stderr."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table

# Control characters other than tab and newline, and those that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_EXAMPLES = 3

# Markup is off, so a headline that holds "[red]" prints as it is. Style with rich.text.Text.
console = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def plain(text: object) -> str:
    """Outside text, unable to drive the terminal."""
    return _UNPRINTABLE.sub("", str(text))


def some(items: Sequence[str]) -> str:
    """The first few, and a count of the rest."""
    more = len(items) - _EXAMPLES
    return ", ".join(items[:_EXAMPLES]) + (f" and {more:,} more" if more > 0 else "")


def print_json(value: object) -> None:
    """Print dataclasses, models and plain values. NaN becomes null, money a decimal string."""
    from pydantic_core import to_json

    text = to_json(value, indent=2, inf_nan_mode="null", ensure_ascii=True)
    sys.stdout.write(text.decode() + "\n")


def table(*headings: str, title: str | None = None) -> Table:
    """A table in the house style. A heading that starts with ">" is a right-aligned column."""
    result = Table(title=title, title_justify="left", title_style="bold", box=None, pad_edge=False)
    for heading in headings:
        right = heading.startswith(">")
        name = heading.removeprefix(">")
        justify = "right" if right else "left"
        result.add_column(name, justify=justify, header_style="dim", overflow="fold")  # type: ignore[arg-type]
    return result


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and silence elsewhere. Call what it yields with (done, total)."""
    from rich.progress import Progress

    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
