"""`learnings check`: puts a file of proposals through the gate, and describes the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from steward.evolution.candidate import read_candidates
from steward.evolution.commands import next_gate
from steward.evolution.settings import EvolutionSettings
from steward.home_folder import HomeFolder
from steward.render.blocks import Block, Table, TextLine
from steward.render.wording import one_line


@dataclass(frozen=True, slots=True)
class CheckedLine:
    line: int
    broken: tuple[str, ...]
    why: dict[str, str]
    automatic: bool
    """A learning of its form can take effect without a person, under this home's settings."""
    sentence: str | None
    """What code writes for a typed learning."""


def check_file(home: HomeFolder[EvolutionSettings], path: Path) -> list[CheckedLine]:
    lines = read_candidates(path)
    found = next_gate(home).check_each(candidate for _, candidate in lines)
    return [
        CheckedLine(
            line,
            tuple(breaches),
            {invariant: one_line(why) for invariant, why in breaches.items()},
            not said.not_listed and home.settings.learning.is_automatic(said.agent, said.text),
            said.text if said.typed else None,
        )
        for (line, said), breaches in zip(lines, found, strict=True)
    ]


def check_blocks(checked: Sequence[CheckedLine]) -> list[Block]:
    rows = [
        (each.line, *cells)
        for each in checked
        for cells in each.why.items() or [("nothing", each.sentence or "")]
    ]
    passed = [each for each in checked if not each.broken]
    waiting = sum(not each.automatic for each in passed)
    approval = f", of which {waiting:,} would need your approval" if waiting else ""
    return [
        Table((">Line", "Breaks", "Why"), rows),
        TextLine(
            f"{len(passed):,} of {len(checked):,} pass{approval}. Only replay shows what helps."
        ),
    ]
