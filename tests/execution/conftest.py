import shutil

import pytest

from steward.journal.database import Journal
from tests.support.order_writer import Account


@pytest.fixture(scope="session")
def blank_journal(tmp_path_factory):
    path = tmp_path_factory.mktemp("blank") / "journal.db"
    Journal(path).close()
    return path


@pytest.fixture
def account(blank_journal, tmp_path):
    """Makes an `Account`."""
    made = []

    def make(*args, **options):
        made.append(Account(shutil.copy(blank_journal, tmp_path / "journal.db"), *args, **options))
        return made[-1]

    yield make
    for each in made:
        each.journal.close()
