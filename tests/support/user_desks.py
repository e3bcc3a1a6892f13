"""For tests of a user's own desk."""

import json
import os
import textwrap
from pathlib import Path

from typer.testing import CliRunner

from steward.cli.main import app

MONDAY, TUESDAY, WEDNESDAY = "2025-02-10", "2025-02-11", "2025-02-12"
STOCK = "ZORWC"


def write(name, text):
    """A file that was finished long ago, so that nothing waits for it."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    os.utime(path, (1e9, 1e9 + len(text)))
    return path


def printed(line):
    """Runs a command on ./home, in this process."""
    env = {"STEWARD_HOME": "home", "COLUMNS": "200"}
    result = CliRunner().invoke(app, line.split(), env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def logged(day, options=""):
    return json.loads(printed(f"log {day} --json {options}"))


def weights(day, options=""):
    return {target["symbol"]: target["weight"] for target in logged(day, options)["targets"]}
