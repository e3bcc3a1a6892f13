"""Reads the file that `steward learnings check` is given."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from steward.errors import InputError
from steward.evolution.candidate import Candidate
from steward.market.files.saved_text import read_text

MAX_BYTES = 4 * 1024 * 1024
MAX_CANDIDATES = 2_000
_EXAMPLE = 'Write one object a line, such as {"agent": "news", "text": "..."}.'
# Blanks, comments, code fences, and the punctuation of a list for those who save a JSON array.
_BETWEEN = re.compile(r"(?:[\s\ufeff\x1a\x1e,\[\]]+|(?:#|//|```)[^\n]*)*")


def read_candidates(path: Path) -> list[tuple[int, Candidate]]:
    """Each candidate with the number of the line that it starts on.

    The file is JSON Lines; indented objects and a JSON array read the same. Values are left
    exactly as written, since they are what the gate has to judge.
    """
    candidates: list[tuple[int, Candidate]] = []
    for line, value in _values(read_text(path, MAX_BYTES), path):
        if not isinstance(value, dict):
            raise InputError(f"{path}, line {line}, is not a JSON object. {_EXAMPLE}")
        if len(candidates) == MAX_CANDIDATES:
            raise InputError(f"{path} has over {MAX_CANDIDATES:,} learnings. Split it.")
        fields = {re.sub(r"[ -]", "_", key.strip().lower()): item for key, item in value.items()}
        candidates.append((line, Candidate.of(fields)))
    if not candidates:
        raise InputError(f"{path} holds no learnings. {_EXAMPLE}")
    return candidates


def _values(text: str, path: Path) -> Iterator[tuple[int, object]]:
    # Not strict, so that a raw control character is the gate's to report and not a syntax error.
    decoder = json.JSONDecoder(strict=False)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "Too large a value"
            raise InputError(f"{path}, line {line}, is not JSON ({cause}). {_EXAMPLE}") from error
        yield line, value
