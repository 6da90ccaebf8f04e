PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST_PYTHON := 3.11
NEWEST_PYTHON := 3.15

.PHONY: demo test lint docs check-install test-oldest test-newest against-r bench

demo: $(VENV)/.has-datasets
	$(BIN)/deviance fit example:german "y ~ x1 + x2 + x3 + x5" --family binomial

test: $(VENV)/.has-test
	$(BIN)/pytest -q $(ONLY)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-docs
	$(BIN)/mkdocs build --strict

check-install: $(VENV)/.has-packaging
	$(BIN)/python tools/check_install.py $(ONLY)

# The two ends of what we support. Each tests an installed copy in a fresh environment, and uv finds or fetches its Python.
test-oldest: END_PYTHON := $(OLDEST_PYTHON)
test-oldest: RESOLUTION := lowest-direct
test-newest: END_PYTHON := $(NEWEST_PYTHON)
test-newest: RESOLUTION := highest
test-oldest test-newest: test-%: $(VENV)/.has-packaging
	$(BIN)/uv venv --quiet --clear --python $(END_PYTHON) .venv-$*
	$(BIN)/uv pip install --quiet --python .venv-$* --resolution $(RESOLUTION) --reinstall-package deviance ".[test]"
	.venv-$*/bin/pytest -q $(ONLY)

against-r: $(VENV)/.has-datasets
	$(BIN)/python tools/against_r/run.py $(ONLY)

# The peers hold NumPy back, so they get an environment of their own.
bench:
	$(MAKE) VENV=.venv-bench .venv-bench/.has-bench
	.venv-bench/bin/python benchmarks/$(or $(SCRIPT),run).py $(ONLY)

# Installs the project with one of its extras.
$(VENV)/.has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
