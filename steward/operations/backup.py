"""Copies a home while its daemon runs. The copy is itself a home, so restoring is copying back."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from steward.atomic import atomic_path
from steward.errors import InputError
from steward.evolution.worktree import Worktree
from steward.home import Home
from steward.shadows.folders import ShadowFolder, shadow_folders, shadows_path
from steward.shadows.settings import configured_shadows

_SQLITE_HEADER = b"SQLite format 3\0"
_LEFT_OUT = shutil.ignore_patterns(".env", "*-wal", "*-shm", "*-journal", "steward-writer")
_LOCK_WAIT_SECONDS = 10


def back_up(home: Home, target: Path) -> None:
    """Copies the home atomically, without secrets or caches."""
    home.journal().close()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Name a new folder for the backup.")
    copied = home.prompts, home.research, shadows_path(home)
    if any(target.resolve().is_relative_to(folder.resolve()) for folder in copied):
        raise InputError(f"{target} is inside what is backed up. Name a folder elsewhere.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(target) as draft:
            draft.mkdir()
            _copy(home, Home(draft))
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"The backup to {target} failed: {getattr(error, 'strerror', None) or error}. "
            "Check the free space and the permissions. The home is unchanged."
        ) from None


def _copy(home: Home, copy: Home) -> None:
    # First, so that no shadow is ahead of the record that it follows.
    for folder in shadow_folders(home):
        _copy_shadow(folder, ShadowFolder(copy, folder.name))
    _copy_record(home, copy)
    for file in (home.settings_path, home.symbols_path):
        if file.exists():
            shutil.copy2(file, copy.path)
    if (tree := Worktree(home.prompts)).git_dir.exists():
        with tree.writing():
            shutil.copytree(home.prompts, copy.prompts, symlinks=True, ignore=_LEFT_OUT)
    if home.research.exists():
        shutil.copytree(home.research, copy.research, True, _LEFT_OUT, _copy_file)
    for named in _named_files(home):
        if (home.path / named).is_file():
            (copy.path / named).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(home.path / named, copy.path / named)


def _copy_shadow(folder: ShadowFolder, copy: ShadowFolder) -> None:
    copy.path.mkdir(parents=True)
    shutil.copy2(folder.record_path, copy.record_path)
    if folder.journal_path.is_file():
        _copy_record(Home(folder.path), Home(copy.path))


def _named_files(home: Home) -> list[Path]:
    """The factor file and the shadows' prompts, if inside the home: `run` would miss them."""
    with suppress(InputError):  # Mistyped settings must not prevent a backup.
        settings, root = home.settings, Path(os.path.normpath(home.path.absolute()))
        shadows = configured_shadows(settings, settings.shadows)
        prompts = (file for shadow in shadows for file in shadow.prompt_files.values())
        files = filter(None, (settings.desks.factor_file, *prompts))
        paths = (Path(os.path.normpath(root / file)) for file in files)
        return [path.relative_to(root) for path in paths if path.is_relative_to(root)]
    return []


def _copy_record(home: Home, copy: Home) -> None:
    """The journal and the simulated account at one instant, just as a crash would leave them."""

    def account() -> bytes | None:
        return home.simulated_account.read_bytes() if home.simulated_account.exists() else None

    with closing(sqlite3.connect(home.journal_path, timeout=_LOCK_WAIT_SECONDS)) as journal:
        while True:
            state = account()
            journal.execute("BEGIN")
            journal.execute("SELECT count(*) FROM state").fetchall()  # Fixes what it will see.
            if account() == state:
                break
            journal.rollback()
        _copy_database(journal, copy.journal_path)
    if state is not None:
        copy.simulated_account.write_bytes(state)


def _copy_file(source: str, target: str) -> None:
    with Path(source).open("rb") as file:
        is_database = file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    if is_database:
        with closing(sqlite3.connect(source, timeout=_LOCK_WAIT_SECONDS)) as database:
            _copy_database(database, Path(target))
    else:
        shutil.copy2(source, target)


def _copy_database(source: sqlite3.Connection, target: Path) -> None:
    with closing(sqlite3.connect(target)) as copy:
        source.backup(copy)
        if (verdict := copy.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise InputError(f"{target.name} is damaged ({verdict}). Restore an earlier backup.")
