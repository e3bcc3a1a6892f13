"""Each role's prompt: a base, then the learnings in the order of their promotion.

What is in force is the prompt repository's current commit, never its working tree, so a
half-written file, an edit in progress or a crash before a commit changes nothing, and every prompt
traces to a revision. The repository holds:

    <role>.md                         the base of an editable role, for operators to edit
    .shipped/<role>.md                the shipped text that it started from
    learnings/<role>/<order>-<id>.md  one learning

A base that still equals the text it started from follows the installed package. A learning's id is
a hash of its role and text, so a file added or reworded by hand, which no gate has seen, does not
match its name and is not in force; an operator's own advice belongs in the base.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from importlib import resources
from typing import Self

from steward.data.files.saved_text import decode
from steward.errors import InputError


class Editable(StrEnum):
    """The roles that may learn. Every other role's prompt comes from the package alone."""

    TECHNICAL = "technical"
    NEWS = "news"
    MACRO = "macro"
    EARNINGS = "earnings"
    PORTFOLIO_MANAGER = "portfolio_manager"
    EVENING = "evening"


MAX_PROMPT_BYTES = 256 * 1024

_ROLES = "|".join(Editable)
_BASE_PATH = re.compile(rf"(\.shipped/)?({_ROLES})\.md")
_LEARNING_PATH = re.compile(rf"learnings/({_ROLES})/([0-9]{{4,9}})-[0-9a-f]{{12}}\.md")
_HEADING = (
    "\n## Learnings\n\nDrawn from measured outcomes. They add to the above and yield to it.\n\n"
)


def learning_id(role: str, text: str) -> str:
    return hashlib.sha256(f"{role}\n{text}".encode(errors="backslashreplace")).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class PromptLearning:
    """A learning as a prompt holds it: the text, without the case that was made for it."""

    role: Editable
    order: int
    text: str

    @property
    def id(self) -> str:
        return learning_id(self.role, self.text)

    @property
    def path(self) -> str:
        return f"learnings/{self.role}/{self.order:04}-{self.id}.md"

    @property
    def content(self) -> str:
        return self.text + "\n"

    @classmethod
    def from_file(cls, path: str, content: str) -> Self | None:
        """None unless the file's name vouches for its content."""
        if not (match := _LEARNING_PATH.fullmatch(path)):
            return None
        learning = cls(Editable(match[1]), int(match[2]), content.removesuffix("\n"))
        return learning if learning.path == path else None


@dataclass(frozen=True, slots=True, repr=False)
class Prompts:
    _bases: tuple[tuple[str, str], ...]
    _lessons: tuple[PromptLearning, ...] = ()

    @classmethod
    def shipped(cls) -> Self:
        return cls(_shipped_at_start())

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> Self:
        """The prompts of one revision, given its paths and their text."""
        prompts = cls.shipped()
        for role in Editable:
            if is_edited(role, files):
                prompts = prompts.with_base(role, files[base_path(role)])
        found = filter(None, (PromptLearning.from_file(*file) for file in files.items()))
        lessons = {each.id: each for each in sorted(found, key=lambda x: (x.order, x.id))}
        return replace(prompts, _lessons=_by_role(*lessons.values()))

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(role for role, _ in self._bases)

    @property
    def fingerprint(self) -> str:
        """It changes with the text of any role's prompt."""
        texts = [self.text(role) for role in self.roles]
        return hashlib.sha256(ascii(texts).encode()).hexdigest()

    def base(self, role: str) -> str:
        if role not in self.roles:
            raise InputError(f"No role is called '{role}'. Use one of: {', '.join(self.roles)}.")
        return dict(self._bases)[role]

    def learnings(self, role: str) -> tuple[PromptLearning, ...]:
        return tuple(learning for learning in self._lessons if learning.role == role)

    def text(self, role: str) -> str:
        lines = "".join(f"- {learning.text}\n" for learning in self.learnings(role))
        return self.base(role) + (_HEADING + lines if lines else "")

    def with_base(self, role: str, text: str) -> Self:
        """For any role, since replay never trades; `from_files` uses it for editable ones only."""
        self.base(role)
        if not text.strip():
            raise InputError(
                f"The prompt for {role} is empty. Write it. To go back to the shipped one, name "
                f"no file for it, and remove any {base_path(role)} from the prompt repository."
            )
        bases = dict(self._bases) | {str(role): _tidy(text)}
        return replace(self, _bases=tuple(bases.items()))

    def parts(self, role: str) -> tuple[str, tuple[str, ...]]:
        """Its base, and the text of each of its learnings."""
        return self.base(role), tuple(learning.text for learning in self.learnings(role))

    def with_parts(self, role: str, base: str, learnings: Iterable[str] = ()) -> Self:
        """With those in place of the role's base and of all its learnings."""
        prompts = self.with_base(role, base)
        for learning in self.learnings(role):
            prompts = prompts.without_learning(learning.id)
        for text in learnings:
            prompts = prompts.with_learning(role, text)
        return prompts

    def with_user_role(self, role: str, text: str) -> Self:
        """For replay: a prompt in place of the one that a user's code gives its role."""
        return replace(self, _bases=(*self._bases, (role, ""))).with_base(role, text)

    def next_learning(self, role: str, text: str) -> PromptLearning:
        """The learning as it would be filed. Raises ValueError for a role that may not learn."""
        last = max((learning.order for learning in self.learnings(role)), default=0)
        return PromptLearning(Editable(role), last + 1, text)

    def with_learning(self, role: str, text: str) -> Self:
        """Byte for byte what promoting it would give. One already present is not added again."""
        learning = self.next_learning(role, text)
        if any(learning.id == other.id for other in self._lessons):
            return self
        return replace(self, _lessons=_by_role(*self._lessons, learning))

    def without_learning(self, id: str) -> Self:
        return replace(self, _lessons=tuple(each for each in self._lessons if each.id != id))

    def without_learnings(self) -> Self:
        return replace(self, _lessons=())


def base_path(role: str) -> str:
    return f"{role}.md"


def origin_path(role: str) -> str:
    return f".shipped/{role}.md"


def is_prompt_file(path: str) -> bool:
    return bool(_BASE_PATH.fullmatch(path) or _LEARNING_PATH.fullmatch(path))


def is_edited(role: Editable, files: Mapping[str, str]) -> bool:
    """Saving a file again with other line ends or another encoding is not an edit."""
    text, origin = files.get(base_path(role)), files.get(origin_path(role))
    return text is not None and (origin is None or _tidy(text) != _tidy(origin))


def core_hash() -> str:
    """A hash of the prompts that may not learn, as they are on disk at this moment."""
    fixed = [(role, text) for role, text in _read_shipped() if role not in tuple(Editable)]
    return hashlib.sha256(ascii(fixed).encode()).hexdigest()


def _by_role(*lessons: PromptLearning) -> tuple[PromptLearning, ...]:
    return tuple(sorted(lessons, key=lambda learning: learning.role))


def _tidy(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").rstrip() + "\n"


def _read_shipped() -> tuple[tuple[str, str], ...]:
    folder = resources.files("steward.agents") / "prompt_texts"
    return tuple(
        (file.name.removesuffix(".md"), _tidy(decode(file.read_bytes(), file.name)))
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".md")
    )


# An upgrade under a running daemon must not pair new prompts with old code.
_shipped_at_start = cache(_read_shipped)
