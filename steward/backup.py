"""Copies a home while its daemon runs, and verifies the copy. The copy is itself a home."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from steward.atomic import atomic_path
from steward.errors import InputError
from steward.home_paths import PROMPTS_LOCK, HomePaths
from steward.journal.integrity import JournalDamaged, check_length, damage_in, peek

_LEFT_OUT = shutil.ignore_patterns(
    ".env", "*-wal", "*-shm", "*-journal", ".*.tmp", "journal.lock", PROMPTS_LOCK
)
_GIT_SECONDS = 60
_REMOVE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


def back_up(home: HomePaths, target: Path, *, check_prompts: bool = True) -> None:
    """Copies the home atomically, without secrets or caches. A damaged one is refused.

    An older journal is copied as it is, so the version that wrote it can open the copy.
    """
    home.check_exists()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Name a new folder for the backup.")
    if any(target.resolve().is_relative_to(f.resolve()) for f in _folders(home)):
        raise InputError(f"{target} is inside what is backed up. Name a folder elsewhere.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(target) as draft, _removed_if_killed(draft):
            draft.mkdir()
            _copy(home, copy := HomePaths(draft))
            if check_prompts:
                _check_repository(home.prompts, copy.prompts_path)
            _flush(draft)
    except (OSError, sqlite3.Error, subprocess.TimeoutExpired) as error:
        raise InputError(
            f"The backup to {target} failed: {getattr(error, 'strerror', None) or error}. "
            "Check the free space and the permissions. The home is unchanged."
        ) from None


def backup_bytes(home: HomePaths) -> int:
    """About how large a backup would be."""
    files = [home.journal_path, *(f for folder in _folders(home) for f in folder.rglob("*.db"))]
    return sum(file.stat().st_size for file in files)


def _folders(home: HomePaths) -> tuple[Path, ...]:
    return home.prompts_path, home.research, home.shadows


@contextmanager
def _removed_if_killed(draft: Path) -> Iterator[None]:
    """Starts a process that deletes the draft when its pipe closes, as it does if this one dies."""
    command = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_END_OF_INPUT, str(draft)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as remover:
        try:
            yield
        finally:
            remover.kill()


def _copy(home: HomePaths, copy: HomePaths) -> None:
    # First, so that no shadow is ahead of the record that it follows.
    if home.shadows.exists():
        shutil.copytree(home.shadows, copy.shadows, True, _left_out_of_shadows, _copy_file)
        for journal in home.shadows.rglob(home.journal_path.name):
            if (kept := copy.path / journal.parent.relative_to(home.path)).exists():
                _copy_record(HomePaths(journal.parent), HomePaths(kept))
    _copy_record(home, copy)
    for file in filter(Path.is_file, home.settings_files()):
        kept = copy.path / file.relative_to(home.path)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, kept)
    if (git := home.prompts_path / ".git").exists():
        lock = FileLock(git / PROMPTS_LOCK, timeout=_GIT_SECONDS)
        with lock if os.access(git, os.W_OK) else nullcontext():
            shutil.copytree(home.prompts_path, copy.prompts_path, symlinks=True, ignore=_LEFT_OUT)
    if home.research.exists():
        shutil.copytree(home.research, copy.research, True, _LEFT_OUT, _copy_file)


def _left_out_of_shadows(folder: str, names: list[str]) -> set[str]:
    """Each journal is copied afterwards, together with its account."""
    shadow = HomePaths(Path(folder))
    own = (shadow.journal_path, shadow.cache, shadow.backups) if shadow.exists else ()
    return {*_LEFT_OUT(folder, names), *(path.name for path in own)}


def _copy_record(home: HomePaths, copy: HomePaths) -> None:
    """The journal and the simulated account at one instant, just as a crash would leave them."""

    def account() -> bytes | None:
        return home.simulated_account.read_bytes() if home.simulated_account.exists() else None

    check_length(home.journal_path)
    with _opened(home.journal_path) as journal:
        while True:
            state = account()
            journal.execute("BEGIN")
            journal.execute("SELECT count(*) FROM state").fetchall()  # Fixes what it will see.
            if account() == state:
                break
            journal.rollback()
        _copy_database(journal, home.journal_path, copy.journal_path, is_journal=True)
    if state is not None:
        copy.simulated_account.write_bytes(state)


def _copy_file(source: str, target: str) -> None:
    # By its name: to open and close a database would drop this process's locks on it.
    if (path := Path(source)).suffix == ".db":
        with _opened(path) as database:
            _copy_database(database, path, Path(target), is_journal=False)
    else:
        shutil.copy2(source, target)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(peek(path)) as database:
        try:
            yield database
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise JournalDamaged(path, error) from None


def _copy_database(
    database: sqlite3.Connection, source: Path, target: Path, *, is_journal: bool
) -> None:
    with closing(sqlite3.connect(target)) as copy:
        database.backup(copy)
        if damage := damage_in(copy, is_journal=is_journal):
            raise JournalDamaged(source, damage)


def _check_repository(source: Path, copy: Path) -> None:
    if not (copy / ".git").is_dir():
        return
    environment = {name: v for name, v in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", f"--git-dir={copy / '.git'}", "fsck", "--no-dangling"]
    done = subprocess.run(command, env=environment, capture_output=True, timeout=_GIT_SECONDS)
    if done.returncode:
        raise InputError(
            f"{source} is damaged, so no backup was made. Run `git fsck` there and repair it, or "
            "copy prompts/ from an earlier backup."
        )


def _flush(folder: Path) -> None:
    """Forces the copy to disk, since older backups are deleted next."""
    for file in folder.rglob("*"):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                os.fsync(opened.fileno())
