import pytest

from steward.home import Home
from tests.support.browser import browser, page  # noqa: F401
from tests.support.console import hostile  # noqa: F401


@pytest.fixture
def empty(tmp_path):
    home = Home(tmp_path / "empty")
    home.create()
    return home
