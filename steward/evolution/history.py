"""Every learning that has been in force, read from git alone.

It is told by the files that came and went, not by messages, so a `git revert` or a `git rm` made
by hand counts like one of ours.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from steward.agents.prompts import MAX_PROMPT_BYTES, Editable, PromptLearning
from steward.data.files.saved_text import decode
from steward.errors import InputError

if TYPE_CHECKING:
    import git

LAPSES = "Lapses"
"""The trailer of a promotion that lapses unless outcomes confirm it. Those of 1.0.0 have none."""
LAPSED = "lapsed: outcomes did not confirm it in four quarters, and it may be proposed again"
"""The reason of the revert that ends it."""


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    at: datetime
    author: str
    message: str

    def trailer(self, name: str) -> str | None:
        values = re.findall(rf"^{name}: (.+)$", self.message, re.MULTILINE)
        return values[-1] if values else None


@dataclass(frozen=True, slots=True)
class PromotedLearning:
    id: str
    agent: Editable
    text: str
    path: str
    promoted: Commit
    reverted: Commit | None = None

    @property
    def active(self) -> bool:
        return self.reverted is None

    @property
    def may_lapse(self) -> bool:
        return self.promoted.trailer(LAPSES) is not None

    @property
    def lapsed(self) -> bool:
        return self.reverted is not None and self.reverted.trailer("Reason") == LAPSED

    @property
    def cycle(self) -> str | None:
        return self.promoted.trailer("Cycle")

    @property
    def content_hash(self) -> str | None:
        return self.promoted.trailer("Content-Hash")


def read_history(repo: "git.Repo", revision: str) -> tuple[PromotedLearning, ...]:
    """Lists promotions, oldest first. Undoing a revert makes one active again.

    A learning that lapsed and was promoted anew is listed once for each promotion.
    """
    entries: list[PromotedLearning] = []
    latest: dict[str, int] = {}
    read = cache(_prompt_learning)  # Most files are the same in every commit.
    for commit in repo.iter_commits(revision, "learnings", first_parent=True, reverse=True):
        found = (read(str(blob.path), blob) for blob in _learning_files(commit.tree))
        present = {learning.id: learning for learning in found if learning}
        at = datetime.fromtimestamp(commit.committed_date, UTC)
        made = Commit(commit.hexsha, at, commit.author.name or "", str(commit.message))
        for id, at_index in latest.items():
            if entries[at_index].active and id not in present:
                entries[at_index] = replace(entries[at_index], reverted=made)
        for id, learning in present.items():
            entry = PromotedLearning(id, learning.role, learning.text, learning.path, made)
            if id in latest and not (entries[latest[id]].lapsed and entry.content_hash):
                entries[latest[id]] = replace(entry, promoted=entries[latest[id]].promoted)
            else:
                latest[id] = len(entries)
                entries.append(entry)
    return tuple(entries)


def _learning_files(tree: "git.Tree") -> list["git.Blob"]:
    folders = [role for top in tree.trees if top.name == "learnings" for role in top.trees]
    return [blob for folder in folders for blob in folder.blobs]


def _prompt_learning(path: str, blob: "git.Blob") -> PromptLearning | None:
    """`path` is for the cache's key: blobs of the same content are equal wherever they lie."""
    if blob.mode == blob.link_mode or blob.size > MAX_PROMPT_BYTES:
        return None
    try:
        return PromptLearning.from_file(path, decode(blob.data_stream.read(), blob.name))
    except InputError:  # a stray file of long ago must not make the whole history unreadable
        return None
