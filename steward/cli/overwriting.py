"""Keeps a file that a command writes from replacing its input, or a file of any home."""

from pathlib import Path

from steward.errors import InputError

_HOME_FILES = "journal.db", "journal.db-*", "journal.trip", "*.lock", ".env"


def check_output(file: Path | None, data: Path | None = None, **inputs: Path | None) -> None:
    """`data` is a data folder or a price file. `inputs` are named as the message calls them."""
    if file is None:
        return
    for name, source in {**inputs, "data": data}.items():
        if source and _is_same(file, source.expanduser()):
            raise InputError(f"{file} is the {name}. Name another file to write.")
    # A link may lead into a home, or out of one.
    for path in file.absolute(), file.resolve():
        if data and _is_data(path, data.resolve()):
            raise InputError(f"{file} is part of the data. Name another file to write.")
        if home := next((folder for folder in path.parents if _home_needs(folder, path)), None):
            raise InputError(f"{file} belongs to the home {home}. Name another file to write.")


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def _is_data(path: Path, folder: Path) -> bool:
    """Earlier output may lie there too. Only filings have the same endings."""
    like_output = path.suffix.lower() in (".html", ".md", ".json")
    return path.exists() and path.is_relative_to(folder / "filings" if like_output else folder)


def _home_needs(folder: Path, path: Path) -> bool:
    """False if the folder is no home, and for a user's own page or notes in one."""
    from steward.home import Home

    if not (home := Home(folder)).is_set_up:
        return False
    if path.parent == folder and any(map(path.match, _HOME_FILES)):
        return True
    if path in (home.simulated_account, home.heartbeat, *home.settings_files()):
        return True
    folders = home.prompts_path, home.research, home.shadows, home.backups, home.cache
    return path.exists() and path.suffix != ".html" and any(map(path.is_relative_to, folders))
