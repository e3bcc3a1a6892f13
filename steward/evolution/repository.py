"""The git repository of prompts in the home; `steward.agents.prompts` describes its layout.

Git is the truth. After a crash, call `prepare` and reconcile the journal with `history`: a
learning was promoted if and only if it is there. Only `prepare`, `commit` and `revert` write.
"""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from steward import committed_prompts
from steward.agents.learning import DigestFigure, Learning
from steward.agents.prompts import (
    Editable,
    PromptLearning,
    Prompts,
    base_path,
    core_hash,
    is_edited,
    origin_path,
)
from steward.errors import InputError, explaining_os_errors
from steward.evolution.history import LAPSES, PromotedLearning, read_history
from steward.evolution.worktree import Worktree
from steward.market.clock import Clock
from steward.render.wording import some

if TYPE_CHECKING:
    from git import Repo

_FURNITURE = {
    ".gitattributes": "* -text\n",
    ".gitignore": "*~\n*.bak\n*.sw?\n.#*\n.DS_Store\nThumbs.db\n.idea/\n.vscode/\n.creating-*\n",
    "README.md": (
        "# Prompts\n\n"
        "Only what is committed here is in force, from the next step on.\n\n"
        "- To change a prompt, edit its file and commit. It then stops following upgrades;\n"
        "  delete the file and commit to follow them again. Leave `.shipped/` alone.\n"
        "- To undo a learning, `git revert` its commit or run `steward learnings revert`.\n"
        "- A file added to `learnings/` by hand, or reworded there, has no effect.\n"
        "- The prompts of all other roles, the Risk Manager and the Position Reviewer among\n"
        "  them, come from the package and cannot be changed here.\n"
    ),
}
_UNFINISHED = ("MERGE_HEAD", "REVERT_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True, slots=True)
class ReviewedRevision:
    """What a review saw: the repository's commit, if any, and a hash of the fixed prompts."""

    commit: str | None
    core: str


class Repository:
    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = path
        self._clock = clock
        self._tree = Worktree(path)

    def prepare(self) -> None:
        """Create the repository, recover from a crash, and let unedited prompts follow the package.

        Safe to call at any time; with nothing to do it commits nothing.
        """
        if not self._tree.git_dir.exists():
            fix = "Use a home that you can write to."
            with explaining_os_errors(f"Cannot create {self.path}", fix):
                self._tree.create()
        # Refuses another user's repository before anything is written.
        committed_prompts.head(self.path)
        with self._tree.writing():
            head = committed_prompts.head(self.path)
            changes = self._upgrades(head)
            if changes and not self._busy():
                subject = "Follow the shipped prompts" if head else "Start from the shipped prompts"
                self._tree.commit(changes, subject, self._clock.now(), head)

    def baseline(self) -> ReviewedRevision:
        return ReviewedRevision(committed_prompts.head(self.path), core_hash())

    def files(self, revision: str | None) -> dict[str, str]:
        """For `Prompts.from_files`, by commit hash. None, where nothing is committed, has none."""
        return dict(committed_prompts.prompt_files(self.path, revision)) if revision else {}

    def history(self) -> tuple[PromotedLearning, ...]:
        """Active and reverted learnings, oldest first."""
        if (head := committed_prompts.head(self.path)) is None:
            return ()
        return committed_prompts.read_objects(self.path, lambda repo: read_history(repo, head))

    def entry(self, id: str) -> PromotedLearning:
        """The latest promotion of that learning, or the one that a commit's hash names."""
        for entry in reversed(self.history()):
            if id in (entry.id, entry.promoted.sha):
                return entry
        raise InputError(f"{self.path} holds no learning {id!r}. See `steward learnings list`.")

    def diff(self, commit: str) -> str:
        options = ("--patch", "--root", "--no-commit-id", "--no-color", "--end-of-options")
        return self._tree.git("diff-tree", *options, commit)

    def faults(self) -> list[str]:
        """Why the repository is not clean; empty if it is."""
        if (head := committed_prompts.head(self.path)) is None:
            return []
        faults = self._busy()
        if dirty := [ascii(path) for path in self._uncommitted()]:
            faults.append(f"uncommitted changes to {some(dirty)}: commit or discard them")
        if strays := [ascii(path) for path in self._unexpected_files(head)]:
            faults.append(f"files that pose as prompts but are not in force: remove {some(strays)}")
        return faults

    def commit(
        self,
        learning: Learning,
        *,
        verdict: str,
        cycle: str,
        parent: str | None,
        figures: Iterable[DigestFigure] = (),
    ) -> PromotedLearning:
        """Put a learning in force on top of `parent`. Callers go through `gate.promote`."""
        with self._tree.writing():
            if committed_prompts.head(self.path) != parent:
                raise InputError(
                    f"{self.path} changed after the review. Review the learning again."
                )
            if any(entry.id == learning.id and not entry.lapsed for entry in self.history()):
                raise InputError(f"Learning {learning.id} was promoted before. Propose a new one.")
            added = Prompts.from_files(self.files(parent)).next_learning(
                learning.agent, learning.text
            )
            message = _message(learning, verdict, cycle, figures)
            self._tree.commit({added.path: added.content}, message, self._clock.now(), parent)
        return self.entry(learning.id)

    def revert(self, id: str, reason: str) -> PromotedLearning:
        """Take a learning out of force; a second call changes nothing.

        An operator's unfinished edit elsewhere does not hold it up, and is left as it is.
        """
        self.entry(id)  # refuses before any lock is made, as in a home with no repository
        with self._tree.writing():
            head, entry = committed_prompts.head(self.path), self.entry(id)
            if entry.active:
                subject = entry.promoted.message.partition("\n")[0]
                message = f'Revert "{subject}"\n\nThis reverts commit {entry.promoted.sha}.\n\n'
                message += f"Reason: {' '.join(reason.split())}"
                copies = [path for path in self.files(head) if path.endswith(f"-{entry.id}.md")]
                self._tree.commit(dict.fromkeys(copies), message, self._clock.now(), head)
        return self.entry(id)

    def dry_run_fault(self, learning: PromptLearning, revision: str | None) -> str | None:
        """Commit it as `commit` would and undo it with a real `git revert`, in a scratch copy."""
        with tempfile.TemporaryDirectory(prefix="steward-rehearsal-") as folder:
            copy = Worktree(Path(folder), durable=False)
            copy.create()
            if revision:
                alternates = copy.git_dir / "objects" / "info" / "alternates"
                alternates.write_bytes(bytes(self._tree.git_dir / "objects") + b"\n")
                copy.git("reset", "--hard", "--quiet", revision)
            else:
                copy.commit(_FURNITURE, "Start", self._clock.now(), None)
            start = copy.git("rev-parse", "HEAD")
            copy.commit({learning.path: learning.content}, "Rehearse", self._clock.now(), start)
            commits = int(copy.git("rev-list", "--count", f"{start}..HEAD"))
            touched = copy.git("diff-tree", "-r", "--name-only", start, "HEAD").splitlines()
            copy.git("revert", "--no-edit", "HEAD")
            restored = not copy.git("diff-tree", "-r", start, "HEAD")
        if (commits, touched) != (1, [learning.path]):
            return f"it took {commits} commit(s) touching {', '.join(touched)}"
        return None if restored else "reverting it did not restore the repository"

    def _upgrades(self, head: str | None) -> dict[str, str]:
        # An edited prompt keeps its old origin, so that undoing the edit makes it unedited again.
        files, dirty = self.files(head), self._uncommitted() if head else []
        changes = {} if head else dict(_FURNITURE)
        for role in Editable:
            paths, text = (base_path(role), origin_path(role)), Prompts.shipped().base(role)
            if not is_edited(role, files) and not any(path in dirty for path in paths):
                changes |= {path: text for path in paths if files.get(path) != text}
        return changes

    def _uncommitted(self) -> list[str]:
        status = self._tree.git("status", "--porcelain", "-z", "--no-renames", "-uall")
        return [line[3:] for line in status.split("\0") if line]

    def _busy(self) -> list[str]:
        marks = [*self._tree.locks(), *(self._tree.git_dir / name for name in _UNFINISHED)]
        busy = [f"a git command is unfinished ({mark.name})" for mark in marks if mark.exists()]
        return busy if self._tree.branch() else [*busy, "it is not on a branch"]

    def _unexpected_files(self, head: str) -> list[str]:
        fixed = set(Prompts.shipped().roles) - set(Editable)
        lessons = {
            path for path, text in self.files(head).items() if PromptLearning.from_file(path, text)
        }
        paths = committed_prompts.read_objects(self.path, lambda repo: _paths(repo, head))
        return [
            path
            for path in paths
            if Path(path).stem in fixed or (path.startswith("learnings/") and path not in lessons)
        ]


def _paths(repo: "Repo", revision: str) -> list[str]:
    entries = repo.commit(revision).tree.list_traverse()
    return sorted(str(entry.path) for entry in entries if entry.type != "tree")


def _message(learning: Learning, verdict: str, cycle: str, figures: Iterable[DigestFigure]) -> str:
    about = {figure.id: f" (n={figure.samples}): {figure.description}" for figure in figures}
    cited = [f"- {c.id} = {c.value:g}{about.get(c.id, '')}" for c in learning.evidence]
    effect = learning.expected_effect
    lines = [
        f"Add learning {learning.id} to {learning.agent}",
        "",
        learning.text,
        "",
        "Evidence:",
        *cited,
        f"Expected effect: {effect.measure} {effect.direction}",
        f"Verdict: {verdict}",
        "",
        f"Cycle: {cycle}",
        f"{LAPSES}: after four quarters, unless outcomes confirm it",
        f"Content-Hash: {learning.content_hash}",
    ]
    return "\n".join(re.sub(r"\s+", " ", line) for line in lines)
