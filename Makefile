PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.has-datasets
	$(BIN)/deviance fit example:german "y ~ x1 + x2 + x3 + x5" --family binomial

test: $(VENV)/.has-test
	$(BIN)/pytest -q

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers hold NumPy back, so they get an environment of their own.
bench:
	$(MAKE) VENV=.venv-bench .venv-bench/.has-bench
	.venv-bench/bin/python benchmarks/$(or $(SCRIPT),run).py $(ONLY)

# Installs the project with one of its extras.
$(VENV)/.has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
