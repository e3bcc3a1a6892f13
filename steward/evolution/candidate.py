"""A proposed learning as it arrives, well formed or not, from a model or from a file."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from steward.agents.learning import PROMISES, Learning, LearningForm
from steward.agents.prompts import Editable, learning_id
from steward.agents.typed_learning import TypedLearning
from steward.data.files.saved_text import read_text
from steward.errors import InputError

_REWRITING_FIELDS = ("replace", "replaces", "remove", "removes", "delete", "supersedes", "base")

MAX_BYTES = 4 * 1024 * 1024
MAX_CANDIDATES = 2_000
_EXAMPLE = 'Write one object a line, such as {"agent": "news", "text": "..."}.'
# Blanks, comments, code fences, and the punctuation of a list for those who save a JSON array.
_BETWEEN = re.compile(r"(?:[\s\ufeff\x1a\x1e,\[\]]+|(?:#|//|```)[^\n]*)*")


@dataclass(frozen=True, slots=True)
class Candidate:
    """What the gate judges. Nothing in it is trusted, and making one never fails."""

    agent: str
    text: str
    evidence: object = None
    expected_effect: object = None
    rewrites: tuple[str, ...] = ()
    """The fields by which it asks for anything other than an addition."""
    not_listed: str = ""
    """Why its `when` and `then` make no typed learning. It then has no text of its own."""

    @classmethod
    def of(cls, proposal: object) -> Self:
        """From a `Learning` or any JSON value. An agent or a text that is no string is empty."""
        if isinstance(proposal, cls):
            return proposal
        if isinstance(proposal, Learning):
            proposal = proposal.model_dump()
        fields = proposal if isinstance(proposal, Mapping) else {}
        agent, text = fields.get("agent"), fields.get("text")
        rewrites = [name for name in _REWRITING_FIELDS if fields.get(name)]
        if fields.get("action") not in (None, "", "add", "append"):
            rewrites.append("action")
        candidate = cls(
            str(agent) if isinstance(agent, str) else "",
            text if isinstance(text, str) else "",
            fields.get("evidence"),
            fields.get("expected_effect"),
            tuple(rewrites),
        )
        if fields.get("when") or fields.get("then") or candidate.typed:
            return candidate._completed_by_code(fields)
        return candidate

    def _completed_by_code(self, fields: Mapping[str, object]) -> Self:
        # One condition may come without a list around it.
        when = [given] if isinstance(given := fields.get("when"), Mapping) else given
        try:
            typed = LearningForm.model_validate({**fields, "when": when}).typed()
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            return replace(self, text="", not_listed=f"{place[:60]!a}: {fault['msg']}")
        except ValueError as error:
            return replace(self, text="", not_listed=str(error))
        return (
            replace(self, text=typed.text, expected_effect=PROMISES[typed.then]) if typed else self
        )

    @property
    def typed(self) -> TypedLearning | None:
        return TypedLearning.from_text(self.agent, self.text)

    @property
    def id(self) -> str:
        return learning_id(self.agent, self.text)

    @property
    def role(self) -> Editable | None:
        return Editable(self.agent) if self.agent in tuple(Editable) else None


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
