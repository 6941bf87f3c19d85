PYTHON ?= python3
BIN := .venv/bin
OLDEST_TESTS := $(addprefix tests/,cli control insights langgraph plain recording storage)
KERNEL_TESTS := $(addprefix tests/,calls data fence/test_files.py stores wire)

# Tests also wait, so two cores keep three workers busy.
WORKERS ?= 3
PARALLEL = -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

# The tests and the demo start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-slow test-kernel test-oldest test-newest lint bench dist

demo: .venv/demo-installed
	$(BIN)/flightreel demo $(ARGS)

test: .venv/dev-installed
	$(BIN)/pytest $(PARALLEL) -m 'not slow' $(ARGS)

test-fast: WORKERS = 2
test-fast: .venv/dev-installed
	$(BIN)/pytest $(PARALLEL) -m 'not (browser or postgres or process or slow)' $(ARGS)

test-slow: WORKERS = 2
test-slow: .venv/dev-installed
	$(BIN)/pytest $(PARALLEL) -m slow $(ARGS)

# These folders replay in the test's own process. Here they do so behind the kernel's fence, as on Linux.
test-kernel: .venv/dev-installed
	$(BIN)/pytest $(PARALLEL) --kernel -m 'not (browser or slow)' $(KERNEL_TESTS) $(ARGS)

# mcp needs a newer pydantic than the SDK does.
test-oldest: .venv/oldest/installed
	.venv/oldest/bin/pytest $(PARALLEL) --deselect tests/cli/test_without_app.py::test_mcp $(OLDEST_TESTS) $(ARGS)

# A new environment each time, without constraints.txt, so that it follows the libraries' releases.
test-newest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/newest
	$(BIN)/uv pip install --quiet --python .venv/newest --upgrade -e '.[dev]'
	.venv/newest/bin/pytest -n 2 --dist loadgroup -m 'not install' tests/conformance $(ARGS)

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

.venv/oldest/installed: pyproject.toml tests/oldest.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --resolution lowest-direct -e '.[server]' -r tests/oldest.txt
	$(BIN)/uv pip install --quiet --python $(@D) --no-deps langgraph-supervisor==0.0.31
	touch $@
