"""Running the product as a user would, without anything inherited from this machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
_PREFIXES = (
    "ANTHROPIC_",
    "OPENAI_",
    "OPENROUTER_",
    "GEMINI_",
    "DEEPSEEK_",
    "AZURE_",
    "ALPACA_",
    "APCA_",
    "FRED_",
    "EDGAR_",
    "SEC_",
    "STEWARD_",
)
# Read before the variables are cleared.
_REAL_DATA = Path(os.environ.get("REAL_DATA_DIR", CHECKOUT.parent / "shared" / "data"))


def is_service_variable(name):
    return name.startswith(_PREFIXES) or name.upper().endswith("_PROXY")


def clean_environment(**extra):
    return {k: v for k, v in os.environ.items() if not is_service_variable(k)} | extra


def steward(*args, env=None, timeout=300, stdin=""):
    """Run the command in a process of its own and return the finished process."""
    return subprocess.run(
        [sys.executable, "-m", "steward", *map(str, args)],
        env=clean_environment(COLUMNS="160", **(env or {})),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def real_data(*parts):
    """A path among the vendors' files, which the project may not ship; skips where absent."""
    path = _REAL_DATA.joinpath(*parts)
    if not path.exists():
        pytest.skip("needs real vendor files, which are not shipped: set REAL_DATA_DIR")
    return path
