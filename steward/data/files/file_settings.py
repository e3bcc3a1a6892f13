"""files.toml: what the user states about files that cannot be read without it."""

import json
import tomllib
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, PositiveInt, TypeAdapter, ValidationError

from steward.core.settings_model import SettingsModel
from steward.data.files.saved_text import read_text
from steward.errors import InputError

SETTINGS_FILE = "files.toml"
MAX_SETTINGS_BYTES = 1 << 20
_SUBFOLDERS = ("bars", "intraday", "news", "social", "macro")


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name).decode(name, "replace")
    except LookupError:
        raise ValueError("name an encoding such as utf-8, cp1252 or gb18030") from None
    return name


class FileSettings(SettingsModel):
    columns: dict[str, str | PositiveInt] = {}  # noqa: RUF012
    """Each field's heading, or its column's number counted from 1."""
    symbol: str | None = None
    zone: ZoneInfo | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    date_order: Literal["day first", "month first", "year first"] | None = None
    dividends_in_prices: bool | None = None


def settings_of(path: Path) -> FileSettings:
    """From files.toml beside the file or one folder up. A name wins over a pattern."""
    path = path.absolute()
    stated: dict[str, Any] = {}
    for folder in (path.parent.parent, path.parent):
        name = path.relative_to(folder).as_posix()
        entries, patterns = _entries(folder / SETTINGS_FILE)
        for key in [*(pattern for pattern in patterns if _covers(pattern, name)), name]:
            if entry := entries.get(key):
                stated |= {field: getattr(entry, field) for field in entry.model_fields_set}
    return FileSettings(**stated)


def unmatched_entries(folder: Path) -> list[str]:
    """The names and patterns in a folder's files.toml that are no file's."""
    entries, _ = _entries(folder / SETTINGS_FILE)
    names = {
        file.relative_to(folder).as_posix()
        for depth in (("*", "*/*") if entries else ())
        for file in folder.glob(depth)
    }
    return [key for key in entries if key not in names and not any(_covers(key, n) for n in names)]


def lines_to_paste(path: Path, **settings: str | dict[str, str | int]) -> str:
    """Ends a message: "put these lines in files.toml", and the lines."""
    folder = path.parent.parent if path.parent.name.lower() in _SUBFOLDERS else path.parent
    lines = [f"[{_toml(path.relative_to(folder).as_posix())}]"]
    lines += [f"{key} = {_toml(value)}" for key, value in settings.items()]
    intro = f"put these lines in {folder / SETTINGS_FILE}, and correct them where they are wrong:"
    return "\n".join([intro, *lines])


def _toml(value: str | int | dict[str, str | int]) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def _covers(pattern: str, name: str) -> bool:
    return pattern.count("/") == name.count("/") and fnmatch(name, pattern)


def _entries(file: Path) -> tuple[dict[str, FileSettings], list[str]]:
    if not file.is_file():
        return {}, []
    return _parsed(file, (status := file.stat()).st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)
def _parsed(file: Path, *version: int) -> tuple[dict[str, FileSettings], list[str]]:
    """The entries, and which of them are patterns."""
    try:
        tables = tomllib.loads(read_text(file, MAX_SETTINGS_BYTES))
        entries = TypeAdapter(dict[str, FileSettings]).validate_python(tables)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}. Correct it.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"{file}: {' '.join(map(str, fault['loc']))}: {fault['msg']}. Under a file's name in "
            f'quotes, like ["AAPL.csv"], give any of {", ".join(FileSettings.model_fields)}.'
        ) from None
    return entries, [key for key in entries if "*" in key or "?" in key]
