import pytest


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Runs share it for the blank journal that each copies."""
    return tmp_path_factory.mktemp("faults")
