# Each target installs what it needs into .venv or .cache.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(CURDIR)/.cache/uv/bin:$(PATH)
export FASTMCP_CHECK_FOR_UPDATES := off

.PHONY: demo test lint

demo: .venv/.demo
	@$(BIN)/mcp-otel demo

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.cache/uv/bin/uv:
	$(PYTHON) -m venv .cache/uv
	.cache/uv/bin/pip install --quiet uv

.venv/bin/python: | .cache/uv/bin/uv
	.cache/uv/bin/uv venv --quiet --python $(PYTHON) .venv

.venv/.demo: pyproject.toml | .venv/bin/python
	.cache/uv/bin/uv pip install --quiet --compile-bytecode --python .venv -e .
	@touch $@

.venv/.dev: pyproject.toml | .venv/bin/python
	.cache/uv/bin/uv pip install --quiet --compile-bytecode --python .venv -e . --group dev
	@touch $@
