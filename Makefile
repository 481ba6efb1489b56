PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-cluster bench constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[deep,app,cluster,dev]"
	touch $@

demo: install
	$(BIN)/spectile demo --out demo-results

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Tests that need weed, chromium, docker-compose or strace skip without them.
test-cluster: install
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target build/operator dask-kubernetes==2026.3.0
	$(BIN)/pytest -m slow --numprocesses 2 --dist loadfile

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

# Pins what is installed. Run it after changing the dependencies and upgrading them in .venv.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
