"""The message that an agent read, as figures. It undoes `steward.agents.brief_text`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from steward.studies.grounding.numerals import Numeral, numerals

_LINE = re.compile(r"( *)([\w.]+)(?: \[(\d+).*\])?:(?: (.*))?")
_CELL = re.compile(r"(-?\d+(?:\.\d+)?)([MB]?)")
_TEXT = re.compile("«(.*?)»")
_SCALES = {"": 1.0, "M": 1e6, "B": 1e9}
_TABLE_UNIT = re.compile(
    r"\b(?:in|\$) ?(thousand|million|billion)s\b|\b(thousand|million|billion)s of (?:\S+ )?dollars",
    re.IGNORECASE,
)
_TABLE_SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9}
_TABLE_PERCENT = re.compile(r"%|\bpercent", re.IGNORECASE)
# Macro series come in percent. Every other ratio is a fraction.
_IN_PERCENT = frozenset({"value", "change_1m", "change_3m", "curve_10y_less_2y"})


@dataclass(slots=True)
class CitableNumbers:
    """Numbers, by the way in which they can be cited."""

    plain: list[float] = field(default_factory=list)
    percent: list[float] = field(default_factory=list)

    def add(self, value: float, name: str = "") -> None:
        self.plain.append(value)
        self.percent.append(value if name in _IN_PERCENT else 100 * value)

    def add_prose(self, prose: str) -> None:
        for numeral in numerals(prose):
            for value in (numeral.value,) if numeral.signed else (numeral.value, -numeral.value):
                self.add(value / 100 if numeral.percent else value)
                if numeral.percent:
                    self.plain.append(value)

    def add_document(self, text: str) -> None:
        """Prose with tables, whose bare numbers also count in the unit that a header states."""
        scale, in_percent = 1.0, False
        for line in text.split(" ¶ "):
            self.add_prose(line)
            is_sentence = line.endswith((".", "]"))
            if unit := _TABLE_UNIT.search(line):
                scale = _TABLE_SCALES[(unit[1] or unit[2]).lower()]
            # Often only the first row of a table of percentages has the sign.
            in_percent = bool(_TABLE_PERCENT.search(line)) or (in_percent and not is_sentence)
            if is_sentence:
                in_percent = in_percent and "table" in line
                continue
            for numeral in numerals(line):
                if numeral.text[-1].isdigit():
                    self.plain += [numeral.value * scale, -numeral.value * scale]
                    # In "(9.2)%" the bracket hides the sign from `numerals`.
                    if in_percent and "$" not in numeral.text:
                        self.percent += [numeral.value, -numeral.value]

    def includes(self, numeral: Numeral) -> bool:
        return any(map(numeral.rounds, self.percent if numeral.percent else self.plain))


@dataclass(slots=True)
class MessageRecord:
    """One row of a table, or one block of named values."""

    section: str
    symbol: str = ""
    sector: str = ""
    numbers: dict[str, float] = field(default_factory=dict)


class ParsedMessage:
    def __init__(self, text: str) -> None:
        self.figures = CitableNumbers()
        self.records: list[MessageRecord] = []
        self.row_counts: list[int] = []
        self.names: set[str] = set()
        """Symbols and companies, whose digits are no figures."""
        self._read(iter(text.splitlines()))

    def _read(self, lines: Iterator[str]) -> None:
        within = [self._open("")]
        for line in lines:
            if (found := _LINE.fullmatch(line)) is None:
                self.figures.add_prose(line)
                continue
            indent, name, rows, cell = found.groups()
            del within[len(indent) // 2 + 1 :]
            if cell is not None:
                self._take(within[-1], name, cell)
                continue
            within.append(self._open(name, within[-1].symbol))
            if rows is None:
                continue
            self.row_counts.append(int(rows))
            if (header := next(lines, "").strip()) == "1:":
                within.append(self._open(name, within[-1].symbol))
                continue
            columns = [path.rpartition(".")[2] for path in header.split("|")]
            for row in islice(lines, int(rows)):
                record = self._open(name, within[-1].symbol)
                for column, value in zip(columns, row.strip().split("|"), strict=False):
                    self._take(record, column, value)

    def _open(self, section: str, symbol: str = "") -> MessageRecord:
        self.records.append(record := MessageRecord(section, symbol))
        return record

    def _take(self, record: MessageRecord, name: str, cell: str) -> None:
        if name in ("symbol", "symbols"):
            self.names.update(cell.split(","))
            record.symbol = cell if name == "symbol" else record.symbol
        elif name in ("name", "company"):
            self.names.add(cell.strip("«»"))
        elif name == "sector":
            record.sector = cell
        elif "«" in cell:
            for prose in _TEXT.findall(cell):
                (self.figures.add_document if "¶" in prose else self.figures.add_prose)(prose)
        else:
            for part in cell.replace("; ", ",").split(","):
                if number := _CELL.fullmatch(part):
                    record.numbers[name] = value = float(number[1]) * _SCALES[number[2]]
                    self.figures.add(value, name)
