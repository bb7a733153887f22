PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: example test lint benchmark
# The targets share one environment, which two installs must not write at once.
.NOTPARALLEL:

example: .venv/installed
	$(BIN)/psgrun run problems/backtest/backtest.txt

test: .venv/installed-test
	$(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/installed-all
	$(BIN)/python -m benchmarks

# Named for pip, since a venv whose making failed halfway already has its python.
$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Each extra includes the one above it, so its install stamps those too.
.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-all: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[all]"
	touch $@ .venv/installed

.venv/installed-test: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[test]"
	touch $@ .venv/installed .venv/installed-all

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed .venv/installed-all .venv/installed-test
