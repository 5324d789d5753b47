ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
PIP := $(BIN)/pip.exe
else
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip
endif
# The tests run side by side, so threads within one would only compete. They start many processes, which share bytecode.
CHECK := env -u PYTHONDONTWRITEBYTECODE OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo quick test test-services lint install setup

# Options go in ARGS: make demo ARGS="--images ~/photos"
demo: install
	$(BIN)/sightjury demo $(ARGS)

quick: setup
	$(CHECK) $(PYTEST) -m 'not live and not slow' $(ARGS)

test: setup
	$(CHECK) $(PYTEST) $(ARGS)

# The database tests and the end-to-end path again, on PostgreSQL, Redis and S3.
test-services: setup
	$(CHECK) $(BIN)/python -m tests.support.services $(PYTEST) -m 'django_db or on_services' $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(CHECK) $(BIN)/mypy
	$(BIN)/lint-imports

# The product alone.
install: .venv/installed

# The product and the development tools.
setup: .venv/installed-dev

.venv/installed: pyproject.toml | $(PIP)
	$(PIP) install --editable .
	@touch $@

# Python then compiles only the modules that get used, a small share of what pip would.
.venv/installed-dev: pyproject.toml | $(PIP)
	$(PIP) install --no-compile --editable '.[dev]'
	@touch $@ .venv/installed

$(PIP):
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Sightjury needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
