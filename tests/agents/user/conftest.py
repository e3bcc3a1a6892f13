from datetime import date

import pytest

from steward.research import Lab
from tests.support.days import small_market


@pytest.fixture(scope="session")
def prices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user-desks") / "data"
    small_market(folder, first=date(2025, 2, 7), last=date(2025, 2, 14), stocks=3)
    return folder


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path / "home") as opened:
        yield opened
