"""A home with all of its settings, and how a new one is made."""

import os
from contextlib import suppress
from os.path import normpath
from pathlib import Path

from filelock import FileLock

from steward.agents.user.names import UserSource
from steward.errors import InputError, explaining_os_errors
from steward.home_folder import HomeFolder
from steward.home_paths import PROMPTS_MADE
from steward.journal.database import Journal
from steward.journal.integrity import READ_ONLY
from steward.journal.schema import older_schema
from steward.market.clock import WallClock
from steward.settings import Settings, as_given, load_settings, validated
from steward.settings_file import template


class Home(HomeFolder[Settings]):
    def __init__(self, path: Path, settings: Settings | None = None) -> None:
        """`settings` stand in for the home's own, for this run only."""
        super().__init__(path, lambda: settings or load_settings(self.settings_path))

    def with_flags(self, **flags: object) -> "Home":
        """With the flags that were given in place of top-level settings, for this run only."""
        settings = self.settings
        if given := as_given({name: value for name, value in flags.items() if value is not None}):
            settings = validated(dict(settings) | given, "On the command line")
        return Home(self.path, settings)

    def create(self) -> None:
        """Add whatever it has never had, and change nothing that is there."""
        from steward.evolution.repository import Repository

        # First, since nothing is ours to touch beside a damaged journal or a newer version's.
        self.check_journal_not_deleted()
        if self.exists:
            older_schema(self.journal_path)
            if not os.access(self.path, os.W_OK):
                raise InputError(f"Cannot write to {self.path}. {READ_ONLY}")
        with explaining_os_errors(
            f"Cannot make a home at {self.path}", "Choose another with --home."
        ):
            self.path.mkdir(parents=True, exist_ok=True)
            if not self.settings_path.exists():
                self.settings_path.write_text(template(), encoding="utf-8")
        if not self.exists:
            with FileLock(self.path / "journal.lock"):
                Journal(self.journal_path).close()
        with self.journal() as journal:
            Repository(self.prompts, WallClock()).prepare()
            if not journal.state(PROMPTS_MADE):
                journal.set_state(PROMPTS_MADE, "yes")

    def settings_files(self) -> list[Path]:
        """With the files that the settings name, if in the home: `run` would miss them."""
        files, root = super().settings_files(), Path(normpath(self.path.absolute()))
        with suppress(InputError):  # Mistyped settings must not prevent a backup.
            shadows, accounts = self.settings.enabled_shadows(), self.settings.of_each_account()
            prompts = (file for shadow in shadows for file in shadow.prompt_files.values())
            named = (s for each in accounts for s in (each.desk, *each.desks.signals.values()))
            own = dict.fromkeys(source.path for source in named if isinstance(source, UserSource))
            for file in filter(None, (self.settings.desks.factor_file, *prompts, *own)):
                if (path := Path(normpath(root / file))).is_relative_to(root):
                    files.append(self.path / path.relative_to(root))
        return files
