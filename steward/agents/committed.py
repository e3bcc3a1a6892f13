"""A read-only view of what a prompt repository has committed. The working tree is never read."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from steward.errors import InputError
from steward.market.files.saved_text import check_size, decode

MAX_PROMPT_BYTES = 256 * 1024
GIT_SECONDS = 60
NO_GIT = "The prompt repository needs git, which was not found. Install git and put it on PATH."


def head(repository: Path) -> str | None:
    """The current commit, or None where there is no repository or nothing is committed yet."""
    if not (repository / ".git").exists():
        return None
    return _git(repository, "rev-parse", "--revs-only", "HEAD").decode().strip() or None


def resolve(repository: Path, name: str) -> str | None:
    """The commit that a name such as HEAD~2 or a tag stands for, if there is one."""
    if head(repository) is None or not name.isprintable():
        return None
    found = _git(repository, "cat-file", "--batch-check", stdin=f"{name}^{{commit}}\n".encode())
    words = found.decode(errors="replace").split()
    return words[0] if len(words) == 3 and words[1] == "commit" and words[2].isdigit() else None


def files_at(repository: Path, revision: str, wanted: Callable[[str], bool]) -> dict[str, str]:
    """Path to text, for the regular files of a revision whose paths are `wanted`."""
    listing = _git(repository, "ls-tree", "-r", "-l", "-z", "--end-of-options", revision)
    blobs = {}
    for entry in listing.decode(errors="replace").split("\0")[:-1]:
        about, path = entry.split("\t", 1)
        mode, _, blob, size = about.split()
        if mode.startswith("100") and wanted(path):
            check_size(int(size), f"{repository / path}, as committed,", MAX_PROMPT_BYTES)
            blobs[path] = (blob, int(size))
    request = "".join(f"{blob}\n" for blob, _ in blobs.values())
    contents = _git(repository, "cat-file", "--batch", stdin=request.encode())
    files, end = {}, 0
    for path, (blob, length) in blobs.items():
        header = f"{blob} blob {length}\n".encode()
        if not contents.startswith(header, end):
            raise git_failure(repository, f"the contents of {path} are missing")
        start = end + len(header)
        files[path] = decode(contents[start : start + length], f"{repository / path}")
        end = start + length + 1
    return files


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


def _git(repository: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    # An inherited GIT_DIR, or a search that climbs out of a damaged repository, would read
    # somebody else's files. The config variables stay: they may carry safe.directory.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG")
    } | {"GIT_CEILING_DIRECTORIES": str(repository.resolve().parent), "LC_ALL": "C"}
    try:
        done = subprocess.run(
            ["git", "-C", str(repository), *arguments],
            input=stdin,
            env=environment,
            capture_output=True,
            timeout=GIT_SECONDS,
            check=False,
        )
    except FileNotFoundError as error:
        raise InputError(NO_GIT) from error
    except subprocess.TimeoutExpired as error:
        raise git_failure(repository, f"no answer in {GIT_SECONDS} s") from error
    if done.returncode:
        raise git_failure(repository, done.stderr.decode(errors="replace"))
    return done.stdout
