# Each target installs what it needs into .venv or .cache.
PYTHON ?= python3
VENV ?= .venv
BIN := $(CURDIR)/$(VENV)/bin
export PATH := $(CURDIR)/.cache/uv/bin:$(PATH)
export FASTMCP_CHECK_FOR_UPDATES := off

.PHONY: demo test test-slow test-stock test-python coverage lint test-sdks test-ecosystem
.PHONY: test-windows test-stack bench

demo: $(VENV)/.demo
	@$(BIN)/mcp-otel demo

# The quick loop. It builds no other environment.
test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -m "not slow"

# The conformance suite is left to test-sdks.
test-slow: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -m slow --ignore tests/conformance

# Ordinary programs, with and without mcp-otel.
test-stock: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --timeout 600 tests/stock

# What depends most on the version of Python, which PYTHON and VENV choose.
test-python: test
	$(BIN)/pytest -q -n auto -m slow tests/process tests/telemetry
	$(BIN)/pytest -q -n auto tests/stock/test_programs.py -k instrumented_it

coverage: $(VENV)/.dev
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -q -n auto
	$(BIN)/coverage combine -q
	$(BIN)/coverage report

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p mcp_otel -p grafana -p benchmarks
	$(BIN)/lint-imports

# The conformance suite on every supported SDK, each in an environment of its own.
test-sdks: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --timeout 600 --all-sdks tests/conformance

# Published servers, the TypeScript client, and installs from a wheel, git and uvx. Needs npm.
test-ecosystem: $(VENV)/.dev
	$(BIN)/pytest -q -n auto tests/ecosystem

# Windows Python under Wine. Needs Debian and micromamba.
test-windows: | .cache/uv/bin/uv
	tests/windows/run

test-stack: $(VENV)/.dev
	tests/stack/run

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.migrate

.cache/uv/bin/uv:
	$(PYTHON) -m venv .cache/uv
	.cache/uv/bin/pip install --quiet uv

$(VENV)/bin/python: | .cache/uv/bin/uv
	.cache/uv/bin/uv venv --quiet --python $(PYTHON) $(VENV)

$(VENV)/.demo: pyproject.toml | $(VENV)/bin/python
	.cache/uv/bin/uv pip install --quiet --compile-bytecode --python $(VENV) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(VENV)/bin/python
	.cache/uv/bin/uv pip install --quiet --compile-bytecode --python $(VENV) -e . --group dev
	@touch $@
