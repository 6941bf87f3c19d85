PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench dist

demo: .venv/demo-installed
	$(BIN)/flightreel demo $(ARGS)

test: .venv/dev-installed
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks $(ARGS)

dist: .venv/dev-installed
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/twine check --strict dist/*

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/%-installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[$*]'
	touch $@
