import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.home import Home
from steward.operations.demo import QUARTER, YEAR, demo_home
from tests.support.checker import check_home
from tests.support.environment import steward
from tests.support.scripted_learner import report

pytestmark = pytest.mark.long


def test_the_demo_needs_nothing_and_what_it_suggests_works():
    result = steward("demo")
    assert result.returncode == 0, result.stderr
    assert "generated prices" in result.stdout
    said = " ".join(result.stdout.split())
    assert re.search(r'Proposed for \w+: "When .* it changed the orders on [1-9]', said)
    suggested = [
        line.split("  ")[0] for line in result.stdout.splitlines() if line.startswith("steward ")
    ]
    assert len(suggested) >= 3
    assert "generated" in Path("steward-demo/report.html").read_text()
    for line in suggested:
        if not line.startswith(("steward serve", "steward demo --year")):
            assert (
                CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).exit_code
                == 0
            )
    checked = check_home(Path("steward-demo"), Path("steward-demo/generated-market"))

    again = json.loads(CliRunner().invoke(app, ["demo", "--json"], catch_exceptions=False).stdout)
    assert again["summary"]["days"] == checked["closes"]
    assert again["summary"]["breaker_days"]
    assert check_home(Path("steward-demo"), Path("steward-demo/generated-market")) == checked

    # A second try at the learning on trial would give it a second chance on much the same days.
    CliRunner().invoke(app, ["learnings", "propose", "--home", "steward-demo"])
    first, second = report(Home(Path("steward-demo"))).proposals
    assert (first.text, first.standing, second.standing) == (second.text, "waiting", "refused")


def test_the_demo_leaves_another_home_alone(tmp_path):
    Home(tmp_path).create()
    assert demo_home(tmp_path).path == tmp_path / "demo"
    (tmp_path / QUARTER.data).mkdir()
    assert (demo_home(tmp_path).path, demo_home(tmp_path, YEAR).path) == (
        tmp_path,
        tmp_path / "year",
    )
