"""Where things are in a home, and which of them have gone missing."""

from pathlib import Path

from steward.errors import InputError
from steward.journal.integrity import JournalDamaged, has_pending_writes, has_state

PROMPTS_LOCK = "steward-writer"
"""The file in the prompt repository's `.git` that its writers lock."""
PROMPTS_MADE, PROMPTS_HEAD = "prompts_made", "prompts_head"
"""Keys of the journal's state. Either shows that the home has had a prompt repository."""


class HomePaths:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        self.settings_path = self.path / "steward.toml"
        self.journal_path = self.path / "journal.db"
        self.prompts_path = self.path / "prompts"
        self.cache = self.path / "cache"
        self.research = self.path / "research"
        self.shadows = self.path / "shadows"
        self.backups = self.path / "backups"
        self.symbols_path = self.path / "symbols.csv"
        self.simulated_account = self.path / "simulated-account.json"
        self.heartbeat = self.path / "heartbeat.json"

    @property
    def exists(self) -> bool:
        return self.journal_path.is_file()

    @property
    def is_set_up(self) -> bool:
        """It has a journal, or at least its settings."""
        return self.exists or self.settings_path.is_file()

    @property
    def prompts(self) -> Path:
        """The prompt repository, made or not yet. Raises InputError if it has been deleted."""
        if message := self.missing_prompts():
            raise InputError(message)
        return self.prompts_path

    def missing_prompts(self) -> str | None:
        """The message for a repository that this home once had. Without it, learnings lapse."""
        if (self.prompts_path / ".git").exists() or not self.exists:
            return None
        if not has_state(self.journal_path, PROMPTS_MADE, PROMPTS_HEAD):
            return None
        return (
            f"The prompt repository {self.prompts_path} is missing, and was not made again. Copy "
            f"prompts/ from the newest backup (see {self.backups}), or give up its learnings and "
            f"edits with: git init '{self.prompts_path}'"
        )

    def check_journal_not_deleted(self) -> None:
        traded = self.heartbeat.exists() or has_pending_writes(self.journal_path)
        if traded and not self.exists:
            raise JournalDamaged(self.journal_path, "the file is missing from a home that has run")

    def check_exists(self) -> None:
        self.check_journal_not_deleted()
        if not self.exists:
            raise InputError(
                f"There is no home at {self.path}. Name yours with --home or STEWARD_HOME, or make "
                "one with `steward demo`, `steward simulate` or `steward init`."
            )

    def settings_files(self) -> list[Path]:
        """The operator's own files that a run needs, apart from secrets."""
        return [self.settings_path, self.symbols_path]
