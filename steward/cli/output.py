"""Printing. Results go to stdout; progress and errors go to stderr."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console

if TYPE_CHECKING:
    from steward.render.blocks import Block, Document

T = TypeVar("T")

# Markup is off, so a headline that holds "[red]" prints as it is. Style with rich.text.Text.
console = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def show(blocks: "Document | Iterable[Block]") -> None:
    from steward.render.blocks import Document
    from steward.render.terminal import print_blocks

    print_blocks(console, blocks.terminal_blocks() if isinstance(blocks, Document) else blocks)


def print_json(value: object, **more_fields: object) -> None:
    """Print dataclasses, models and plain values. NaN becomes null, money a decimal string."""
    from pydantic_core import to_json, to_jsonable_python

    if more_fields:
        value = to_jsonable_python(value) | more_fields
    text = to_json(value, indent=2, inf_nan_mode="null", ensure_ascii=True)
    sys.stdout.write(text.decode() + "\n")


def print_result(
    result: T,
    as_json: bool,
    blocks: "Callable[[T], Document | Iterable[Block]]",
    summary: Callable[[T], object] = lambda result: result,
) -> None:
    """Shows its `blocks`, or with --json prints its `summary`."""
    if as_json:
        print_json(summary(result))
    else:
        show(blocks(result))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and silence elsewhere. Call what it yields with (done, total)."""
    from rich.progress import Progress

    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
