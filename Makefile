PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-services lint setup

# Options go in ARGS: make demo ARGS="--images ~/photos"
demo: setup
	$(BIN)/sightjury demo $(ARGS)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The database tests and the end-to-end path again, on PostgreSQL, Redis and S3.
test-services: setup
	$(BIN)/python -m tests.support.services $(BIN)/pytest -n 2 --dist loadfile -m 'django_db or on_services' $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Sightjury needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	@touch $@
