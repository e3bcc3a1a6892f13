import os

import pytest
from hypothesis import settings

from tests.support.environment import is_service_variable

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")

# Keys and addresses that the machine happens to have are not the tests' to use.
for name in list(os.environ):
    if is_service_variable(name):
        del os.environ[name]


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    """No test finds a developer's .env or home, or leaves one behind."""
    monkeypatch.chdir(tmp_path)
