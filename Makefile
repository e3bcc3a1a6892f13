PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

# pip installs uv, which installs the rest much faster. uv reads no setting of pip's, so it is
# handed pip's index. The list has the environment's value first, and then the files'.
PIP := $(BIN)/python -m pip --disable-pip-version-check
PIPS_INDEX := $$($(PIP) config list | sed -n "s/.*\.index-url='\(.*\)'/\1/p" | head -1)
UV := UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$(PIPS_INDEX)}" $(BIN)/uv --quiet
INSTALL := $(UV) pip install --python $(BIN)/python --no-deps

# Installing compiles nothing. Python compiles what is used, and must be free to keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long lint lock

demo: .venv/runtime
	$(BIN)/steward demo

test: .venv/dev
	$(PYTEST) -m "not long"

# A real browser, a real daemon, and whole quarters of learning.
test-long: .venv/dev
	$(PYTEST) -m long

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the dependencies anew.
lock: | $(BIN)/uv
	@$(UV) pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate -o requirements.txt
	@$(UV) pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate --all-extras -c requirements.txt -o requirements-dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Steward needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(PIP) install --quiet --constraint requirements-dev.txt uv

.venv/runtime: requirements.txt pyproject.toml | $(BIN)/uv
	@echo "Installing the pinned packages into .venv."
	@$(INSTALL) --requirement requirements.txt --editable .
	@touch $@

.venv/dev: requirements-dev.txt .venv/runtime
	@echo "Installing the pinned development tools into .venv."
	@$(INSTALL) --requirement requirements-dev.txt
	@touch $@
