"""Records what was taken from each file, and gathers the problems of several files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from steward.errors import InputError

_MOST_PROBLEMS = 100

T = TypeVar("T")
R = TypeVar("R")


@dataclass(slots=True)
class FileReport:
    """How one file was read. Its table fills this in as a reader takes cells from it."""

    encoding: str
    """Or "Parquet" or "workbook"."""
    headings: list[str] = field(default_factory=list)
    """Of the columns that hold anything."""
    wanted: tuple[str, ...] = ()
    """The fields that the reader looked for."""
    taken: dict[str, str] = field(default_factory=dict)
    """The field that each heading was read as."""
    times: str = ""
    notes: list[str] = field(default_factory=list)
    cautions: dict[str, str] = field(default_factory=dict)
    """Advice by kind of caution, worded to follow the file's name."""

    @property
    def unused(self) -> list[str]:
        return [heading for heading in dict.fromkeys(self.headings) if heading not in self.taken]


ReadLog = dict[Path, FileReport]


def read_each(items: Iterable[T], read: Callable[[T], R]) -> list[R]:
    """Goes on past a bad item, and ends with one error that gives every item's problem."""
    results: list[R] = []
    problems: dict[str, None] = {}
    for item in items:
        try:
            results.append(read(item))
        except InputError as error:
            problems |= dict.fromkeys(str(error).split("\n\n"))
        except MemoryError:
            name = item if isinstance(item, Path) else "the data"
            problems[
                f"There is not enough memory to read {name}. Split it into several files, keep "
                "fewer rows or columns, or allow Steward more memory."
            ] = None
    if problems:
        shown, more = list(problems)[:_MOST_PROBLEMS], len(problems) - _MOST_PROBLEMS
        raise InputError("\n\n".join(shown) + (f"\nAnd {more:,} more." if more > 0 else ""))
    return results
