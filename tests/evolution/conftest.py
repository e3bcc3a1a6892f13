import shutil

import pytest

from steward.evolution.repository import Repository
from steward.market.clock import SimulatedClock
from tests.support.prompt_repository import NOW, prepared


@pytest.fixture(scope="session")
def new_prompt_repository(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("new") / "prompts")


@pytest.fixture
def repository(new_prompt_repository, tmp_path):
    path = shutil.copytree(new_prompt_repository.path, tmp_path / "my home" / "prompts")
    return Repository(path, SimulatedClock(NOW))
