"""Finds management's discussion, the risk factors and the income statement in a 10-Q or 10-K.

A heading may have an item number or none, be split over lines, run into its first paragraph or
be repeated on every page. A table of contents, or a pointer to other pages, is not the section.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from steward.data.edgar.html_text import FilingLine
from steward.data.edgar.passages import FIGURE, POINTER

DISCUSSION, RISKS = "Management's Discussion and Analysis", "Risk Factors"
MAX_SECTION_CHARS = 600_000
"""The rest of a longer section is passed over, which bounds memory."""

_MOST_LINES = 30_000
_LONGEST_HEADING = 200
_LONGEST_POINTER = 1_500
_LONGEST_STATEMENT_ROWS = 70
_FULL_TITLE = "managementsdiscussionandanalysisoffinancialconditionandresultsofoperations"
_ITEM = re.compile(r"(?:part i{1,2}\W{1,4})?items? ?(\d{1,2}[a-c]?)\b\W*", re.I)
_TITLE = re.compile(
    r"(?P<discussion>(?:combined )?management(?:\W{0,2}s)? discussion(?: (?:and|&) analysis)?"
    r"(?: of(?: (?:the|consolidated|financial|conditions?|position|and|results|of|operations?)"
    r"\b)+)?"
    r"(?: ?\([^()]{3,12}\))*)"
    r"|(?P<risks>risk factors(?: \(continued\))?)"
    # These end a section that has no item number.
    r"|controls and procedures|quantitative and qualitative disclosures? about market risks?"
    r"|notes to (?:\w+ ){0,4}financial statements(?: \(\w+\))?|unresolved staff comments"
    r"|financial statements and supplement\w+ (?:data|details)|signatures?|exhibits"
    r"|report of independent registered public accounting firm|other (?:key )?information"
    r"|management\W{0,2}s (?:annual )?report on internal control over financial reporting"
    r"|unregistered sales of equity securities(?: and use of proceeds)?"
    r"|(?P<after_risks>legal proceedings|properties|cybersecurity)",
    re.I,
)
_RUN_IN = re.compile(r"(?P<stop> ?[.:\u2013\u2014-])? ?(?=[A-Z][a-z ])")
_PAGES = r"(?:pages? )?\d{1,3}(?: ?[,\u2013-] ?\d{1,3})*"
_CONTENTS_ENTRY = re.compile(rf"(?!.*\bended\b)[a-z][^$%]{{2,120}} {_PAGES}", re.I)
_PAGE_FURNITURE = re.compile(
    r"\W{0,2}\d{1,3}\W{0,2}|table of contents|part i+|md&a \d+|\(?continued\)?"
    r"|.{0,60}form 10-[qk]\W{1,3}\d+|\d+\W{1,3}.{0,60}form 10-[qk]",
    re.I,
)
_CAPTION = re.compile(r".{0,60}(?:statements? of|thousands|[mb]illions).{0,100}", re.I)
_STATEMENT_ROWS = [
    re.compile(pattern, re.I | re.M)
    for pattern in (
        r"^(?:total |net |operating )*(?:revenues?|sales)\b.*\d",
        r"^(?:consolidated )?net \(?(?:income|earnings|loss)\b.*\d",
        r"\btax(?:es)?\b.*\d",
        r"per (?:\w+ )?share|diluted",
    )
]


@dataclass(slots=True)
class SectionText:
    item: str = ""
    """Its number, such as "1a", if its heading has one."""
    lines: list[FilingLine] = field(default_factory=list)
    chars: int = 0
    contents_entries: int = 0
    """Lines with page numbers that came straight after the heading."""

    def add(self, line: FilingLine) -> None:
        if self.chars < MAX_SECTION_CHARS and len(self.lines) < _MOST_LINES:
            self.lines.append(line)
            self.chars += len(line.text)

    @property
    def is_contents(self) -> bool:
        """A numbered section may open with contents of its own."""
        return self.contents_entries > 1 and not self.item

    @property
    def is_pointer(self) -> bool:
        if self.chars > _LONGEST_POINTER:
            return False
        text = " ".join(line.text for line in self.lines)
        return bool(POINTER.search(text)) and not FIGURE.search(text)


class FilingSections:
    """Reads the lines once. What was not found is empty."""

    def __init__(self, lines: Iterable[FilingLine]) -> None:
        self.income_statement: list[FilingLine] = []
        self._all = SectionText()
        self._longest = {DISCUSSION: SectionText(), RISKS: SectionText()}
        self._name: str | None = None
        self._open = SectionText()
        for line in _join_split_headings(self._watch_tables(lines)):
            self._read(line)
        self._begin(None, "")
        self.discussion = self._longest[DISCUSSION].lines
        self.risks = self._longest[RISKS].lines
        self.outside_risks = self._all.lines
        """The document from its start, without the risk factors."""

    def _read(self, line: FilingLine) -> None:
        if len(line.text) <= _LONGEST_HEADING and _PAGE_FURNITURE.fullmatch(line.text):
            return
        if (heading := _heading(line.text)) and self._on_heading(heading):
            if not heading.run_in:
                return
            line = FilingLine(heading.run_in)
        if self._name != RISKS:
            self._all.add(line)
        if self._name is None:
            return
        if len(self._open.lines) < 3 and _CONTENTS_ENTRY.fullmatch(line.text):
            self._open.contents_entries += 1
        else:
            self._open.add(line)

    def _on_heading(self, heading: "_SectionHeading") -> bool:
        """False for a subheading, which is part of the open section's text."""
        opened = self._open
        if self._name and not opened.is_contents:
            same_item = heading.item and heading.item == opened.item and not heading.titled
            if heading.name == self._name or same_item:
                opened.item = opened.item or heading.item
                return True
            if not heading.item and (opened.item or heading.ends not in (None, self._name)):
                return False
        self._begin(heading.name, heading.item)
        return True

    def _begin(self, name: str | None, item: str) -> None:
        ended = self._open
        # "No change in risks since the 10-K" points elsewhere too, but is worth knowing.
        is_text = not ended.is_contents and (self._name == RISKS or not ended.is_pointer)
        if self._name and is_text and ended.chars > self._longest[self._name].chars:
            self._longest[self._name] = ended
        self._name, self._open = name, SectionText(item)

    def _watch_tables(self, lines: Iterable[FilingLine]) -> Iterator[FilingLine]:
        """Keeps the first table that runs from revenue to earnings per share, with its caption."""
        recent: deque[FilingLine] = deque(maxlen=_LONGEST_STATEMENT_ROWS)
        for line in lines:
            if recent and recent[-1].table not in (0, line.table):
                self.income_statement = self.income_statement or _income_statement(list(recent))
            recent.append(line)
            yield line
        if recent and recent[-1].table:
            self.income_statement = self.income_statement or _income_statement(list(recent))


def _income_statement(recent: list[FilingLine]) -> list[FilingLine]:
    rows = [line for line in recent if line.table == recent[-1].table]
    text = "\n".join(row.text[:_LONGEST_HEADING] for row in rows)
    if len(rows) == _LONGEST_STATEMENT_ROWS or not all(p.search(text) for p in _STATEMENT_ROWS):
        return []
    caption = recent[: -len(rows)][-3:]
    return [line for line in caption if _CAPTION.fullmatch(line.text)] + rows


class _SectionHeading(NamedTuple):
    item: str
    name: str | None
    """None for a section that is not read, and for an entry in the table of contents."""
    titled: bool = True
    run_in: str = ""
    """The text that follows it in the same paragraph."""
    ends: str | None = None
    """The only section that it can end, where it might be a subheading of another."""


def _heading(text: str) -> _SectionHeading | None:
    numbered = _ITEM.match(text)
    item, rest = (numbered[1].lower(), text[numbered.end() :]) if numbered else ("", text)
    if title := _TITLE.match(rest):
        name = DISCUSSION if title["discussion"] else RISKS if title["risks"] else None
        ends, after = RISKS if title["after_risks"] else None, rest[title.end() :]
        if not re.search(r"\w", after) or after.strip(" -\u2013\u2014").lower() == "continued":
            return _SectionHeading(item, name, ends=ends)
        run_in = _RUN_IN.match(after)
        if run_in and (run_in["stop"] or item or title[0].isupper()) and "." in after[2:]:
            return _SectionHeading(item, name, run_in=after[run_in.end() :], ends=ends)
    # "Item 1A of our annual report describes..." is a sentence.
    if item and len(text) <= _LONGEST_HEADING and not rest[:1].islower():
        return _SectionHeading(item, None, titled=bool(rest))
    return None


def _join_split_headings(lines: Iterable[FilingLine]) -> Iterator[FilingLine]:
    held: FilingLine | None = None
    for line in lines:
        if held and _continues(held.text, line.text):
            held = FilingLine(f"{held.text} {line.text}")
            continue
        if held:
            yield held
        held = line
    if held:
        yield held


def _continues(first: str, second: str) -> bool:
    if len(first) > _LONGEST_HEADING:
        return False
    numbered = _ITEM.match(first)
    begun = _letters(first[numbered.end() :] if numbered else first)
    if not _FULL_TITLE.startswith(begun) or begun == _FULL_TITLE or not (begun or numbered):
        return False
    if not begun and _TITLE.match(second):
        return True
    more = _letters(second[:_LONGEST_HEADING])
    return bool(more) and _FULL_TITLE.startswith((begun + more)[: len(_FULL_TITLE)])


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", text.lower().replace("&", "and"))
