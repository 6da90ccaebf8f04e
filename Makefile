PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs check-install test-oldest against-r bench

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

test-oldest: $(VENV)/.has-packaging
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct --reinstall-package deviance ".[test]"
	.venv-oldest/bin/pytest -q $(ONLY)

against-r: $(VENV)/.has-datasets
	$(BIN)/python tools/against_r/run.py $(ONLY)

bench: $(VENV)/.has-bench .venv-peers/.has-peers
	PEER_PYTHON=$(CURDIR)/.venv-peers/bin/python $(BIN)/python benchmarks/$(or $(SCRIPT),run).py $(ONLY)

# These three peers have no builds for Python 3.15. uv finds or fetches the newest Python that suits them all.
.venv-peers/.has-peers: $(VENV)/.has-packaging
	$(BIN)/uv venv --quiet --clear --no-project --python 3.13 .venv-peers
	$(BIN)/uv pip install --quiet --python .venv-peers glum rustystats ydf pandas pyarrow
	touch $@

# Installs the project with one of its extras.
$(VENV)/.has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
