"""A home with all of its settings, and how a new one is made."""

from pathlib import Path

from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.database import Journal
from steward.settings import Settings, load_settings
from steward.settings_file import template


class Home(HomeFolder[Settings]):
    def __init__(self, path: Path, settings: Settings | None = None) -> None:
        """`settings` stand in for the home's own, for this run only."""
        super().__init__(path, lambda: settings or load_settings(self.settings_path))

    def create(self) -> None:
        """Add whatever is missing, and change nothing that is there."""
        from steward.evolution.repository import Repository
        from steward.market.clock import WallClock

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not self.settings_path.exists():
                self.settings_path.write_text(template(), encoding="utf-8")
        except OSError as error:
            raise InputError(
                f"Cannot make a home at {self.path}: {error.strerror}. Choose another with --home."
            ) from None
        # First, since a journal from a newer version means that nothing here is ours to touch.
        Journal(self.journal_path).close()
        Repository(self.prompts, WallClock()).prepare()
