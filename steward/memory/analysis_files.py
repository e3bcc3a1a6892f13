"""Where stored analyses lie: one JSON file each, apart from the journal, indexed by its name."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, unquote

_NAME = re.compile(r"(\d{8}T\d{6}\.\d{6})_([0-9a-f]+)_(.+)\.json")


@dataclass(frozen=True, slots=True, order=True)
class AnalysisFile:
    made_at: datetime
    key: str
    symbol: str

    def path(self, home: Path) -> Path:
        moment = f"{self.made_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}"
        return _folder(home) / f"{moment}_{self.key}_{quote(self.symbol, safe='')}.json"


def analysis_files(home: Path) -> list[AnalysisFile]:
    """Newest first. Whatever else lies in the folder is passed over."""
    found = []
    for match in filter(None, (_NAME.fullmatch(p.name) for p in _folder(home).glob("*.json"))):
        try:
            made_at = datetime.fromisoformat(match[1]).replace(tzinfo=UTC)
        except ValueError:
            continue
        found.append(AnalysisFile(made_at, match[2], unquote(match[3])))
    return sorted(found, reverse=True)


def _folder(home: Path) -> Path:
    return home / "research" / "analyses"
