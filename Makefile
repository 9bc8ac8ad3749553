PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint benchmark

run: .venv/with-core
	$(BIN)/evohtm run $(ARGS)

test: .venv/with-test
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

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
