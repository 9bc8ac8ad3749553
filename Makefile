PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-oldest lint benchmark

run: .venv/with-core
	$(BIN)/evohtm run $(ARGS)

test: .venv/with-test
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# The same tests, with each dependency at the lowest version that pyproject.toml allows.
test-oldest:
	$(PYTHON) -m venv .venv/oldest
	sed -n 's/.*"\([a-z][a-z0-9-]*\)[^">]*>=\([0-9.]*\)".*/\1==\2/p' pyproject.toml > .venv/oldest/floors.txt
	.venv/oldest/bin/pip install --quiet --constraint .venv/oldest/floors.txt --editable '.[test]'
	.venv/oldest/bin/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/with-core
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
