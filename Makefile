PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

# Installing compiles nothing. Python compiles what is used, and must be free to keep the result.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps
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

# Pins the dependencies anew. Needs uv.
lock:
	uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate -o requirements.txt
	uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate --all-extras -c requirements.txt -o requirements-dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Steward needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/runtime: requirements.txt pyproject.toml | $(BIN)/python
	@echo "Installing into .venv, which takes about a minute the first time."
	$(INSTALL) --requirement requirements.txt
	$(INSTALL) --editable .
	@touch $@

.venv/dev: requirements-dev.txt .venv/runtime
	$(INSTALL) --requirement requirements-dev.txt
	@touch $@
