"""The shadow that runs on the prompts without learnings, and the account's P&L against it."""

from dataclasses import dataclass
from datetime import date

from steward.day.trader_settings import TraderSettings
from steward.errors import InputError, StorageError
from steward.home_paths import HomePaths
from steward.journal.database import Journal
from steward.shadows.comparison import daily_differences, record_span
from steward.shadows.folders import ShadowFolder, shadow_folders
from steward.shadows.settings import NO_LEARNINGS, Shadow
from steward.statistics.sequential import SequentialInterval, confidence_sequence

LAST_CHANGE = "learnings_changed"
"""The key, in the journal's state, of the promotion or revert from which the shadow starts.

It is empty until this version promotes a learning, and while none is in force.
"""
_AFTER = "after"


@dataclass(frozen=True, slots=True)
class LearningsResult:
    """What the learnings in force earned together, over one record of the shadow."""

    shadow: str
    first_day: date
    daily: SequentialInterval
    """The account's daily return less the shadow's, with the market's part taken out."""
    days_left_out: int


def shadow_without_learnings(settings: TraderSettings, account: Journal) -> Shadow | None:
    """The one that should run now. Each change gives it another fingerprint, so a new record."""
    if not (change := account.state(LAST_CHANGE)):
        return None
    return Shadow(NO_LEARNINGS, settings, {"learnings": False, _AFTER: change}, learnings=False)


def current_result(home: HomePaths, account: Journal) -> LearningsResult | None:
    """None until the shadow has started from the last promotion or revert."""
    folder, change = ShadowFolder(home, NO_LEARNINGS), account.state(LAST_CHANGE)
    record = folder.read() if change else None
    return _result(folder, account) if record and record.overrides.get(_AFTER) == change else None


def results_between(
    home: HomePaths, account: Journal, after: date, until: date
) -> list[LearningsResult]:
    """Of the records that began after one day and no later than another, oldest first."""
    results = (
        _result(folder, account)
        for folder in shadow_folders(home)
        if folder.is_without_learnings
        if (record := folder.read()) and after < record.first_day <= until
    )
    return sorted(filter(None, results), key=lambda result: result.first_day)


def _result(folder: ShadowFolder, account: Journal) -> LearningsResult | None:
    if (record := folder.read()) is None or not folder.journal_path.is_file():
        return None
    try:
        with Journal(folder.journal_path) as shadow:
            days = daily_differences(shadow, account, record_span(record, shadow))
    except StorageError as error:
        raise InputError(f"{folder.journal_path} cannot be read: {error}") from None
    daily = confidence_sequence([-difference for difference in days.compared.values()])
    return LearningsResult(folder.name, record.first_day, daily, len(days.left_out))
