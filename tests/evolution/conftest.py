import shutil

import pytest

from steward.evolution import commands
from steward.evolution.repository import Repository
from steward.home import Home
from steward.market.clock import SimulatedClock
from tests.support.model_server import ModelServer
from tests.support.prompt_repository import NOW, prepared
from tests.support.scripted_learner import EVE, Market, configured, copy_of


@pytest.fixture(scope="session")
def new_prompt_repository(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("new") / "prompts")


@pytest.fixture
def repository(new_prompt_repository, tmp_path):
    path = shutil.copytree(new_prompt_repository.path, tmp_path / "my home" / "prompts")
    return Repository(path, SimulatedClock(NOW))


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    return Market(tmp_path_factory.mktemp("market"))


@pytest.fixture(scope="session")
def eve(tmp_path_factory, market):
    """A home that rules have traded until the day before a quarter's end."""
    home = Home(tmp_path_factory.mktemp("eve") / "home")
    market.trade(home, EVE)
    return home


@pytest.fixture
def server(market):
    with ModelServer(market.script()) as running:
        yield running


@pytest.fixture(scope="session")
def first_server(market):
    """The one that `reviewed` heard from. Kept replies count only for the server that gave them."""
    with ModelServer(market.script()) as running:
        yield running


@pytest.fixture(scope="session")
def once_reviewed(tmp_path_factory, first_server, eve):
    home = copy_of(eve, tmp_path_factory.mktemp("reviewed") / "home")
    home = configured(home, first_server, promotion="manual")
    commands.propose(home)
    return home


@pytest.fixture
def reviewed(once_reviewed, server, tmp_path):
    """That home once a model has proposed five learnings, two of which wait for approval."""
    return configured(copy_of(once_reviewed, tmp_path / "home"), server, promotion="manual")
