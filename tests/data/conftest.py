import pytest

from tests.support.sources import SourceServer


@pytest.fixture
def server():
    with SourceServer() as server:
        yield server
