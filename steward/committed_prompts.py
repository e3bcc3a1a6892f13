"""Reads what the prompt repository has committed. The working tree is never read."""

import os
import stat
import subprocess
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, TypeVar

from steward.agents.prompts import MAX_PROMPT_BYTES, Prompts, is_prompt_file
from steward.data.files.saved_text import check_size, decode
from steward.deadline import Deadline
from steward.errors import InputError

if TYPE_CHECKING:
    from git import Repo

GIT_SECONDS = 60
NO_GIT = "The prompt repository needs git, which was not found. Install git and put it on PATH."

T = TypeVar("T")


def load_prompts(repository: Path) -> Prompts:
    """The prompts in force now. Raises InputError rather than run on a prompt nobody chose."""
    if (revision := head(repository)) is None:
        return Prompts.shipped()
    return Prompts.from_files(prompt_files(repository, revision))


@lru_cache(maxsize=16)
def prompt_files(repository: Path, revision: str) -> Mapping[str, str]:
    """The prompt files of a commit, named by its hash. Every step asks, and a commit is fixed."""
    return MappingProxyType(files_at(repository, revision, is_prompt_file))


def head(repository: Path) -> str | None:
    """The current commit, or None where there is no repository or nothing is committed yet.

    Call it before any other read. Git refuses another user's repository only when it finds the
    repository itself, with GIT_DIR unset, and GitPython cannot unset an inherited variable.
    """
    if not (repository / ".git").exists():
        return None
    # A search that climbs out of a damaged repository would read somebody else's files. The config
    # variables stay: they may carry safe.directory.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG")
    } | {"GIT_CEILING_DIRECTORIES": str(repository.resolve().parent), "LC_ALL": "C"}
    command = ["git", "-C", str(repository), "rev-parse", "--revs-only", "HEAD"]
    try:
        done = subprocess.run(command, env=environment, capture_output=True, timeout=GIT_SECONDS)
    except FileNotFoundError as error:
        raise InputError(NO_GIT) from error
    except subprocess.TimeoutExpired as error:
        raise git_failure(repository, f"no answer in {GIT_SECONDS} s") from error
    if done.returncode:
        raise git_failure(repository, done.stderr.decode(errors="replace"))
    return done.stdout.decode().strip() or None


def resolve(repository: Path, name: str) -> str | None:
    """The commit that a name such as HEAD~2 or a tag stands for, if there is one."""

    def find(repo: "Repo") -> str | None:
        try:
            # Git reads the name: `Repo.commit` knows only part of its syntax.
            found = repo.git.get_object_header(f"{name}^{{commit}}")[0]
        except ValueError:
            return None
        return os.fsdecode(found)

    return read_objects(repository, find) if head(repository) and name.isprintable() else None


def files_at(repository: Path, revision: str, wanted: Callable[[str], bool]) -> dict[str, str]:
    """Path to text, for the regular files of a revision whose paths are `wanted`."""

    def read(repo: "Repo") -> dict[str, str]:
        files = {}
        for blob in repo.commit(revision).tree.list_traverse():
            path = str(blob.path)
            if blob.type == "blob" and stat.S_ISREG(blob.mode) and wanted(path):
                check_size(blob.size, f"{repository / path}, as committed,", MAX_PROMPT_BYTES)
                files[path] = decode(blob.data_stream.read(), f"{repository / path}")
        return dict(sorted(files.items()))

    return read_objects(repository, read)


def read_objects(repository: Path, read: Callable[["Repo"], T]) -> T:
    """Calls `read` with the repository opened in GitPython, for at most `GIT_SECONDS`."""
    git = gitpython()

    def open_and_read() -> T:
        with git.Repo(repository.absolute(), expand_vars=False) as repo:
            # GitPython passes on the whole environment, so each inherited location is overruled.
            shared = repo.git_dir if "GIT_COMMON_DIR" in os.environ else repo.common_dir
            repo.git.update_environment(
                GIT_DIR=repo.git_dir,
                GIT_COMMON_DIR=shared,
                GIT_OBJECT_DIRECTORY=f"{shared}/objects",
            )
            return read(repo)

    try:
        return Deadline(GIT_SECONDS).run(open_and_read)
    except TimeoutError as error:
        raise git_failure(repository, f"no answer in {GIT_SECONDS} s") from error
    except (git.GitError, git.exc.ODBError, OSError, ValueError) as error:
        raise git_failure(repository, f"{type(error).__name__}: {error}") from error


def gitpython() -> ModuleType:
    """Imports GitPython on first use: it is slow to load, and fails where there is no git."""
    try:
        import git
    except ImportError as error:
        raise InputError(NO_GIT) from error
    return git


def git_failure(repository: Path, complaint: str) -> InputError:
    if "dubious ownership" in complaint:
        return InputError(
            f"{repository} belongs to another user, so git refuses it. Run as its owner, chown it, "
            f"or trust it with: git config --global --add safe.directory '{repository.resolve()}'"
        )
    return InputError(
        f"git failed in {repository}: {' '.join(complaint.split())[:300]}. "
        "Run `git status` and `git fsck` there and repair it, or restore it from a backup."
    )
