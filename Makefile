# Each target installs what it needs into .venv or .cache.
PYTHON ?= python3
VENV ?= .venv
BIN := $(CURDIR)/$(VENV)/bin
export PATH := $(CURDIR)/.cache/uv/bin:$(PATH)
export FASTMCP_CHECK_FOR_UPDATES := off
# Without bytecode, each process that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

# Tests of real servers spend time waiting, so they get one worker more than there are cores.
WORKERS ?= $(shell expr $$(nproc 2>/dev/null || sysctl -n hw.ncpu) + 1)
PYTEST = $(BIN)/pytest -q -n $(WORKERS) --dist worksteal
WITHOUT_NIGHTLY = $(addprefix --deselect=,$(shell sed 's/\#.*//' tests/nightly.txt))

.PHONY: demo test ci test-all lint coverage bench test-slow test-slow-short test-stock test-sdks
.PHONY: test-sdks-short test-stack test-stack-short test-ecosystem test-windows test-python
.PHONY: test-newest-python

demo: $(VENV)/.demo
	@$(BIN)/mcp-otel demo

# The quick loop. It builds no other environment.
test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -m "not slow"

# A new .venv gets conda-forge's Python, which starts a server a fifth sooner than pyenv's does.
ci test-all: export PYTHON := $(CURDIR)/.cache/python-3.11/bin/python

# The demo comes first, so that on a new machine it runs without the tools for development.
ci: .cache/python-3.11/bin/python demo $(VENV)/.dev
	@.ci/stages test "test-stack-short&" lint test-stock test-sdks-short test-slow-short

test-all: .cache/python-3.11/bin/python $(VENV)/.dev
	@.ci/stages demo test "test-stack&" lint test-stock test-slow test-sdks test-ecosystem \
		test-newest-python test-windows

# The conformance suite is left to test-sdks.
test-slow: $(VENV)/.dev
	$(PYTEST) -m slow --ignore tests/conformance

test-slow-short: $(VENV)/.dev
	$(PYTEST) -m slow --ignore tests/conformance $(WITHOUT_NIGHTLY)

# Ordinary programs, with and without mcp-otel.
test-stock: $(VENV)/.dev
	$(PYTEST) --timeout 600 tests/stock

# What depends most on the version of Python, which PYTHON and VENV choose.
test-python: test
	$(PYTEST) -m slow tests/process tests/calls/test_input.py \
		$(addprefix tests/telemetry/test_,answers.py application.py collector.py grpc_retries.py)
	$(PYTEST) tests/stock/test_programs.py -k instrumented_it

test-newest-python: .cache/python-3/bin/python
	$< --version
	$(MAKE) test-python PYTHON=$(CURDIR)/$< VENV=.cache/newest-venv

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
	$(PYTEST) --timeout 600 --all-sdks tests/conformance

test-sdks-short: $(VENV)/.dev
	$(PYTEST) --timeout 600 --sdk-families tests/conformance

# Published servers, the TypeScript client, and installs from a wheel, git and uvx. Needs npm.
test-ecosystem: $(VENV)/.dev
	$(PYTEST) tests/ecosystem

# Windows Python under Wine. Needs Debian and micromamba.
test-windows: | .cache/uv/bin/uv
	tests/windows/run

test-stack: $(VENV)/.dev
	tests/stack/run

test-stack-short: $(VENV)/.dev
	tests/stack/run $(WITHOUT_NIGHTLY)

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.migrate

.cache/python-%/bin/python:
	micromamba create --quiet --yes --prefix $(CURDIR)/.cache/python-$* \
		--override-channels --channel conda-forge python=$*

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
