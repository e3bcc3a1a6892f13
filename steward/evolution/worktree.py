"""Commits that survive a crash at any point, whatever the user's git is configured to do.

A commit is built apart from the working tree and takes effect in one move of the branch; the
files follow. A note in `.git`, written first and removed last, names the paths concerned, so
recovery brings those, and no others, in line with whichever commit won. It never has to guess
whether a change is ours or an operator's.

The user's global configuration is overridden, not hidden, because `safe.directory` lives there.
"""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from steward.agents.prompts import MAX_PROMPT_BYTES
from steward.atomic import write_atomically
from steward.committed_prompts import GIT_SECONDS, NO_GIT, files_at, git_failure, gitpython, head
from steward.data.files.saved_text import read_text
from steward.errors import InputError
from steward.home_paths import PROMPTS_LOCK

PENDING_NOTE = "steward-pending.json"
NAME, EMAIL = "Steward", "steward@localhost"
# A lock that no crash of ours explains may belong to an operator who is writing a message.
STALE_LOCK_SECONDS = 600
_OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "i18n.logOutputEncoding=UTF-8",
    "i18n.commitEncoding=UTF-8",
    f"user.name={NAME}",
    f"user.email={EMAIL}",
)
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", NAME), ("EMAIL", EMAIL))
}


class Worktree:
    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path = path.absolute()
        self.git_dir = self.path / ".git"
        self._note = self.git_dir / PENDING_NOTE
        self._settings = (*_OVERRIDES, f"core.fsync={'committed,reference' if durable else 'none'}")
        # GitPython passes on the whole environment, so each inherited location is overruled.
        self._environment = _IDENTITY | {
            "GIT_DIR": str(self.git_dir),
            "GIT_COMMON_DIR": str(self.git_dir),
            "GIT_WORK_TREE": str(self.path),
            "GIT_INDEX_FILE": str(self.git_dir / "index"),
            "GIT_OBJECT_DIRECTORY": str(self.git_dir / "objects"),
            "GIT_OPTIONAL_LOCKS": "0",
        }

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        settings = [word for setting in self._settings for word in ("-c", setting)]
        git = gitpython()
        with tempfile.TemporaryFile() as stream:
            stream.write(stdin)
            stream.seek(0)
            try:
                status, output, complaint = git.Git(self.path).execute(
                    ["git", *settings, *arguments],
                    istream=stream,
                    env=self._environment,
                    with_extended_output=True,
                    with_exceptions=False,
                )
            except git.GitCommandNotFound as error:
                raise InputError(NO_GIT) from error
        if status:
            raise git_failure(self.path, complaint or output)
        return str(output)

    def create(self) -> None:
        """Creates the repository. `.git` is built aside and moved in, so it is never half made."""
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".creating-", dir=self.path) as folder:
            draft = Worktree(Path(folder))
            draft.git("init", "--template=", "--initial-branch=main", "--object-format=sha1")
            try:
                draft.git_dir.rename(self.git_dir)
            except OSError:
                if not self.git_dir.exists():  # otherwise another process was first
                    raise

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Excludes other Steward processes, and first finishes what a dead one left."""
        try:
            with FileLock(self.git_dir / PROMPTS_LOCK, timeout=GIT_SECONDS):
                self._clear_stale_locks()
                self._settle()
                yield
        except Timeout as error:
            raise InputError(f"Another Steward is writing to {self.path}. Try again.") from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {error.filename or self.path}: {error.strerror}. "
                "Check its permissions and the free space."
            ) from error

    def commit(
        self, changes: Mapping[str, str | None], message: str, at: datetime, parent: str | None
    ) -> None:
        """Inside `writing`: one commit of these paths alone. None removes a path."""
        if locks := self.locks():
            raise InputError(
                f"Another git command is using {self.path}. Let it finish, or delete {locks[0]}."
            )
        if (branch := self.branch()) is None:
            raise InputError(f"{self.path} is not on a branch. Run `git switch main` there.")
        before = self._committed(parent, changes)
        self._write(self._note, json.dumps({path: before.get(path) for path in changes}))
        # Removals go first, so that a `git commit -a` after a crash can only ever deactivate.
        for path in (path for path, text in changes.items() if text is None):
            (self.path / path).unlink(missing_ok=True)
        # fast-import runs no editor, filter or signing, and refuses if the branch has moved on.
        try:
            self.git("fast-import", "--quiet", stdin=_stream(branch, parent, changes, message, at))
        finally:
            self._settle()

    def branch(self) -> str | None:
        return self.git("branch", "--show-current") or None

    def locks(self) -> list[Path]:
        return sorted([*self.git_dir.glob("*.lock"), *self.git_dir.glob("refs/heads/**/*.lock")])

    def _clear_stale_locks(self) -> None:
        for lock in self.locks():
            # Steward's clock may be simulated, so age is told by the file system's own.
            with tempfile.TemporaryFile(dir=self.git_dir) as fresh:
                age_seconds = os.fstat(fresh.fileno()).st_mtime - lock.stat().st_mtime
            if self._note.exists() or age_seconds > STALE_LOCK_SECONDS:
                lock.unlink(missing_ok=True)

    def _settle(self) -> None:
        if not self._note.exists():
            return
        before: dict[str, str | None] = json.loads(self._note.read_bytes())
        wanted = self._committed(head(self.path), before)
        for path, old in before.items():
            file = self.path / path
            if file.exists() and (wanted.get(path) == old or not _holds(file, old)):
                continue  # already right, or an operator's work, which is never overwritten
            if path in wanted:
                self._write(file, wanted[path])
            elif file.exists():
                file.unlink()
        self.git("reset", "--quiet", "--", *before)
        self._note.unlink()

    def _committed(self, revision: str | None, paths: Mapping[str, object]) -> dict[str, str]:
        return files_at(self.path, revision, paths.__contains__) if revision else {}

    def _write(self, file: Path, text: str) -> None:
        write_atomically(file, text.encode(), durable=True, draft_folder=self.git_dir)


def _holds(file: Path, text: str | None) -> bool:
    try:
        return read_text(file, MAX_PROMPT_BYTES) == text
    except InputError:
        return False


def _stream(
    branch: str, parent: str | None, changes: Mapping[str, str | None], message: str, at: datetime
) -> bytes:
    def data(text: str) -> str:
        return f"data {len(text.encode())}\n{text}\n"

    lines = [
        f"feature done\ncommit refs/heads/{branch}\n",
        f"committer {NAME} <{EMAIL}> {int(at.timestamp())} +0000\n",
        data(message.replace("\0", "").encode(errors="replace").decode().rstrip() + "\n"),
        f"from {parent}\n" if parent else "",
    ]
    for path, text in changes.items():
        lines.append(f"D {path}\n" if text is None else f"M 100644 inline {path}\n{data(text)}")
    return "".join([*lines, "done\n"]).encode()
